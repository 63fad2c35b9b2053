/* Splitting the arguments among flags, and converting a flag's text. */
#ifndef SHEAF_CLI_ARGS_ARGUMENTS_H
#define SHEAF_CLI_ARGS_ARGUMENTS_H

#include "fail.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct flag {
    const char *name;
    const char *takes; /* What its value is, as the help shows it. NULL for a switch. */
    const char *help;
    const char *known_as; /* Optional: other programs' names for it, which get it suggested. */
    const char *given;    /* The value, or a switch's name. NULL if the flag was not given. */
} flag;

/* One word that a flag accepts. A list of them ends with a NULL word. */
typedef struct choice {
    const char *word;
    int value;
} choice;

/* Sets `given` in flags, and *cloud to the one other argument, if there is one. Both lists end with
 * NULL. It stops at a flag that is not among them, and leaves that in *unknown. */
outcome parse_arguments(char **arguments, flag *const *flags, const char **cloud,
                        const char **unknown);

/* The flag that the argument names, with or without "=value", or NULL. */
flag *find_flag(flag *const *flags, const char *argument);

/* Whether -h or --help is among the flags. It wins over any mistake in the others. */
bool asks_for_help(char **arguments);

/* Each leaves the result alone if the flag was not given. */
outcome parse_length(const flag *f, double *length);
outcome parse_whole(const flag *f, int64_t least, int64_t most, int64_t *value);
outcome parse_bytes(const flag *f, size_t *bytes);
outcome parse_choice(const flag *f, const choice *choices, int *value);

/* Up to `most` numbers with commas between them. They may be infinite, but not NaN. */
outcome parse_list(const flag *f, int most, double *values, int *count);

const char *choice_word(const choice *choices, int value);

#endif
