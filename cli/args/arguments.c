#include "args/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

flag *find_flag(flag *const *flags, const char *argument) {
    size_t length = strcspn(argument, "=");
    for (; *flags; flags++)
        if (strlen((*flags)->name) == length && memcmp((*flags)->name, argument, length) == 0)
            return *flags;
    return NULL;
}

/* In "-o --json" the folder was forgotten. But "-r -1" has a value, if a bad one. */
static bool is_value(flag *const *flags, const char *argument) {
    return argument && strncmp(argument, "--", 2) != 0 && !find_flag(flags, argument);
}

/* Takes the flag at arguments[*at], and moves *at to its value if that stands apart. */
static outcome take_flag(char **arguments, int *at, flag *const *flags, flag *f) {
    const char *equals = strchr(arguments[*at], '=');
    const char *value = equals ? equals + 1 : NULL;
    if (!f->takes && value)
        return MISUSE("%s: takes no value", f->name);
    if (!f->takes)
        value = f->name;
    else if (!value && is_value(flags, arguments[*at + 1]))
        value = arguments[++*at];
    if (!value || !*value)
        return MISUSE("%s: needs a value (%s)", f->name, f->takes);
    if (f->given && strcmp(f->given, value) != 0)
        return MISUSE("%s: given twice, as '%s' and '%s'", f->name, f->given, value);
    f->given = value;
    return DONE;
}

outcome parse_arguments(char **arguments, flag *const *flags, const char **cloud,
                        const char **unknown) {
    bool flags_ended = false;
    for (int at = 0; arguments[at] && !*unknown; at++) {
        const char *argument = arguments[at];
        bool is_flag = !flags_ended && argument[0] == '-' && argument[1];
        flag *f = is_flag ? find_flag(flags, argument) : NULL;
        if (f)
            TRY(take_flag(arguments, &at, flags, f));
        else if (is_flag && strcmp(argument, "--") == 0)
            flags_ended = true;
        else if (is_flag)
            *unknown = argument;
        else if (*cloud)
            return MISUSE("%s: unexpected argument; the cloud is already '%s'", argument, *cloud);
        else
            *cloud = argument;
    }
    return DONE;
}

bool asks_for_help(char **arguments) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--help") == 0 || strcmp(*arguments, "-h") == 0)
            return true;
    return false;
}

/* The first `length` characters of text must be one decimal number. */
static outcome parse_real(const flag *f, const char *text, int length, double *value) {
    char *end = NULL;
    errno = 0;
    *value = strtod(text, &end);
    if (!length || end != text + length || isnan(*value) || isspace((unsigned char)*text) ||
        strcspn(text, "xX") < (size_t)length)
        return MISUSE("%s: '%.*s' is not a number", f->name, length, text);
    if (errno == ERANGE && (*value == 0 || isinf(*value)))
        return MISUSE("%s: '%.*s' is outside the range of float64", f->name, length, text);
    *value += 0.0; /* Minus zero is zero. */
    return DONE;
}

outcome parse_length(const flag *f, double *length) {
    const char *text = f->given;
    if (!text)
        return DONE;
    if (strchr(text, ','))
        return MISUSE("%s: '%s' has a comma; write one number, with a decimal point", f->name,
                      text);
    TRY(parse_real(f, text, (int)strlen(text), length));
    return *length < 0 ? MISUSE("%s: '%s' is negative", f->name, text) : DONE;
}

outcome parse_list(const flag *f, int most, double *values, int *count) {
    for (const char *text = f->given; text;) {
        if (*count == most)
            return MISUSE("%s: has more than %d numbers", f->name, most);
        text += strspn(text, " ");
        const char *comma = strchr(text, ',');
        int length = (int)strcspn(text, ",");
        while (length && text[length - 1] == ' ')
            length--;
        if (!length || memchr(text, ' ', (size_t)length))
            return MISUSE("%s: '%s' needs one comma between each two numbers", f->name, f->given);
        TRY(parse_real(f, text, length, &values[(*count)++]));
        text = comma ? comma + 1 : NULL;
    }
    return DONE;
}

outcome parse_whole(const flag *f, int64_t least, int64_t most, int64_t *value) {
    if (!f->given)
        return DONE;
    char *end = NULL;
    errno = 0;
    *value = strtoll(f->given, &end, 10);
    if (errno || *end || !isdigit((unsigned char)*f->given) || *value < least || *value > most)
        return MISUSE("%s: '%s' is not a whole number from %" PRId64 " to %" PRId64, f->name,
                      f->given, least, most);
    return DONE;
}

/* As in dd and sort, K and KiB are 1,024 bytes, and KB is 1,000. Zero for anything else. */
static double unit_bytes(const char *unit) {
    static const char PREFIXES[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(PREFIXES, toupper((unsigned char)*unit++));
    double base = !*unit || strcasecmp(unit, "iB") == 0 ? 1024 : strcasecmp(unit, "B") ? 0 : 1000;
    return prefix ? pow(base, (double)(prefix - PREFIXES + 1)) : 0;
}

outcome parse_bytes(const flag *f, size_t *bytes) {
    if (!f->given)
        return DONE;
    char *unit = NULL;
    double value = strtod(f->given, &unit);
    value *= unit_bytes(unit + strspn(unit, " "));
    if (!(value >= 1 && value < 0x1p62) || strpbrk(f->given, "xX"))
        return MISUSE("%s: '%s' is not a size such as 65536, 512M or 1.5G", f->name, f->given);
    *bytes = (size_t)value;
    return DONE;
}

outcome parse_choice(const flag *f, const choice *choices, int *value) {
    if (!f->given)
        return DONE;
    for (const choice *c = choices; c->word; c++) {
        if (strcasecmp(c->word, f->given) == 0) {
            *value = c->value;
            return DONE;
        }
    }
    return MISUSE("%s: '%s' is not one of %s", f->name, f->given, f->takes);
}

const char *choice_word(const choice *choices, int value) {
    while (choices->word && choices->value != value)
        choices++;
    return choices->word;
}
