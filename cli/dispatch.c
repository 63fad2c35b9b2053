/* From a program's start to its command. Nothing calls setlocale, so numbers read and print the
 * same everywhere. */
#include "args/help.h"

#include <sheaf/sheaf.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const command *const SHEAF_COMMANDS[] = {&RADIUS_COMMAND,
                                         &KNN_COMMAND,
                                         &BOX_COMMAND,
                                         &CLUSTER_COMMAND,
                                         &NORMALS_COMMAND,
                                         &PAIRCOUNT_COMMAND,
                                         &THIN_COMMAND,
                                         &OUTLIERS_COMMAND,
                                         &DISTANCE_COMMAND,
                                         &INFO_COMMAND,
                                         &COMPARE_COMMAND,
                                         &DEVICES_COMMAND,
                                         NULL};

outcome prepare_process(void) {
    /* A message then leaves in one write, and does not mix with those of other runs. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    /* These would kill the process in a write. Ignored, they become errors, and get cleaned up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If it is closed, the next file to be opened would take its place and get the report. */
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        return FAIL("cannot write to standard output: %s", strerror(errno));
    return DONE;
}

static const command *find_command(const command *const *c, const char *name) {
    while (*c && strcmp(name, (*c)->name) != 0)
        c++;
    return *c;
}

outcome dispatch(int argc, char **argv) {
    if (argc < 2)
        return MISUSE("no command; try '%s radius CLOUD -r R' or '%s --help'", PROGRAM.name,
                      PROGRAM.name);
    char **arguments = argv + 1;
    if (strcmp(arguments[0], "--version") == 0) {
        printf("%s %s\n", PROGRAM.name, sheaf_version());
        return flush_stdout();
    }
    bool help_first =
        strcmp(arguments[0], "help") == 0 || asks_for_help((char *[]){*arguments, NULL});
    if (help_first && (!arguments[1] || arguments[1][0] == '-'))
        return print_overview();
    const command *c = find_command(PROGRAM.commands, arguments[help_first]);
    if (!c && find_command(SHEAF_COMMANDS, arguments[help_first]))
        return MISUSE("%s: is a command of sheaf, but not of %s", arguments[help_first],
                      PROGRAM.name);
    if (!c)
        return refuse_command(arguments[help_first]);
    return help_first || asks_for_help(arguments) ? print_help(c) : PROGRAM.run(c, arguments + 1);
}
