/* How the command fails: one line on standard error, and an exit status. */
#ifndef SHEAF_CLI_FAIL_H
#define SHEAF_CLI_FAIL_H

#include <stdio.h>

typedef enum outcome { DONE = 0, FAILED = 1, BAD_USAGE = 2 } outcome;

/* Prints "sheaf: message" as one line, whatever bytes the names in it hold. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

/* Until this is called with NULL, a complaint is not printed but left in *message, which starts as
 * NULL, for the caller to free. It is NULL if memory ran out. */
void hold_complaint(char **message);

#define FAIL(...) (complain(__VA_ARGS__), FAILED)
#define MISUSE(...) (complain(__VA_ARGS__), BAD_USAGE)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        outcome outcome_ = (call);                                                                 \
        if (outcome_ != DONE)                                                                      \
            return outcome_;                                                                       \
    } while (0)

/* Writes text with each control character as '?', so that it stays on its line. */
void put_on_one_line(const char *text, FILE *stream);

/* Fails unless everything printed has reached standard output. */
outcome flush_stdout(void);

#endif
