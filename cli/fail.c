#include "fail.h"

#include "commands/commands.h"
#include "progress.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static char **held;

void hold_complaint(char **message) {
    held = message;
}

void put_on_one_line(const char *text, FILE *stream) {
    for (; *text; text++)
        putc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
}

void complain(const char *format, ...) {
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    if (held) {
        free(*held);
        *held = message;
        return;
    }
    progress_stop();
    fprintf(stderr, "%s: ", PROGRAM.name);
    put_on_one_line(message ? message : "out of memory", stderr);
    putc('\n', stderr);
    free(message);
}

outcome flush_stdout(void) {
    if (fflush(stdout) || ferror(stdout))
        return FAIL("cannot write to standard output: %s", strerror(errno));
    return DONE;
}
