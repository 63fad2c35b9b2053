#include "args/help.h"

#include "args/suggest.h"

#include <string.h>

static void print_flag(const flag *f) {
    enum { HELP_COLUMN = 25 };
    int used = printf("  %s%s%s", f->name, f->takes ? " " : "", f->takes ? f->takes : "");
    if (used >= HELP_COLUMN) {
        putchar('\n');
        used = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - used, "", f->help);
}

static void print_flags(const flag_id *ids) {
    for (; *ids; ids++)
        if (*ids != CLOUD)
            print_flag(&flags[*ids]);
}

outcome print_overview(void) {
    const char *name = PROGRAM.name;
    printf("%s: %s\n\nUsage: %s COMMAND CLOUD [FLAGS]\n\n", name, PROGRAM.purpose, name);
    for (const command *const *c = PROGRAM.commands; *c; c++)
        printf("  %-11s%s\n", (*c)->name, (*c)->purpose);
    printf("\n%s\n\nExamples:\n", PROGRAM.clouds);
    for (const command *const *c = PROGRAM.commands; *c; c++)
        printf("%.*s\n", (int)strcspn((*c)->examples, "\n"), (*c)->examples);
    printf("\n%s COMMAND --help lists a command's flags. %s --version prints the version.\n", name,
           name);
    return flush_stdout();
}

static void print_reading_flags(const flag_id *ids) {
    while (*ids == CLOUD || *ids >= INPUT_END)
        ids++;
    printf("\nWhere CLOUD cannot say how it is laid out");
    if (*ids)
        printf(" (for another file, put its flag first,\nas in %s)",
               reading_flags[*ids][SKIP].name);
    puts(":");
    for (int i = 0; i < READING_FLAGS; i++)
        print_flag(&reading_flags[CLOUD][i]);
}

outcome print_help(const command *c) {
    printf("Usage: %s %s%s%s [FLAGS]\n\n%s\n\n", PROGRAM.name, c->name, takes_cloud(c) ? " " : "",
           c->usage, c->purpose);
    print_flags(c->flags);
    if (takes_cloud(c))
        print_reading_flags(c->flags);
    printf("\n%s\n\nExamples:\n%s\n", c->details, c->examples);
    return flush_stdout();
}

outcome refuse_command(const char *typed) {
    suggestion s = {.typed = typed};
    for (const command *const *c = PROGRAM.commands; *c; c++)
        suggest(&s, (*c)->name, (*c)->known_as);
    suggest(&s, "--help", NULL);
    suggest(&s, "--version", "v");
    if (s.best)
        return MISUSE("%s: unknown command; did you mean '%s %s'?", typed, PROGRAM.name, s.best);
    return MISUSE("%s: unknown command; try '%s %s' or '%s --help'", typed, PROGRAM.name,
                  PROGRAM.first_try, PROGRAM.name);
}

static const command *command_with_flag(const char *typed) {
    for (const command *const *c = PROGRAM.commands; *c; c++) {
        flag_list list = list_flags((*c)->flags);
        if (find_flag(list.flags, typed))
            return *c;
    }
    return NULL;
}

outcome refuse_flag(const command *c, const char *typed) {
    for (const absent_flag *absent = c->absent; absent && absent->flag; absent++) {
        flag_list own = list_flags((flag_id[]){absent->flag, NO_FLAG});
        if (find_flag(own.flags, typed))
            return MISUSE("%s: is not a flag of %s %s, since %s", typed, PROGRAM.name, c->name,
                          absent->why);
    }
    flag_list list = list_flags(c->flags);
    suggestion s = {.typed = typed};
    for (flag *const *f = list.flags; *f; f++)
        suggest(&s, (*f)->name, (*f)->known_as);
    suggest(&s, "--help", NULL);

    const command *other = command_with_flag(typed);
    if (other && (!s.best || s.cost > 0))
        return MISUSE("%s: is a flag of %s %s, but not of %s %s", typed, PROGRAM.name, other->name,
                      PROGRAM.name, c->name);
    if (s.best)
        return MISUSE("%s: unknown flag; did you mean %s?", typed, s.best);
    return MISUSE("%s: unknown flag; %s %s --help lists the flags", typed, PROGRAM.name, c->name);
}
