#include "io/input.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A longer path loses its start, so that the cause always fits in the message. */
enum { PATH_SHOWN = 600, CAUSE_SHOWN = 400, ASCII_DELETE = 0x7F };

static const char *path_tail(const char *path) {
    size_t length = strlen(path);
    if (length <= PATH_SHOWN)
        return path;
    const char *tail = path + length - PATH_SHOWN;
    while ((*tail & 0xC0) == 0x80) /* Inside a UTF-8 character. */
        tail++;
    return tail;
}

/* A cause may quote the file, whose bytes need not be text, or may only look like a space. */
static void escape(const char *cause, char shown[CAUSE_SHOWN]) {
    size_t length = 0;
    *shown = '\0';
    for (; *cause && length + sizeof "\\xFF" <= CAUSE_SHOWN; cause++) {
        unsigned char byte = (unsigned char)*cause;
        length += (size_t)snprintf(shown + length, CAUSE_SHOWN - length,
                                   byte >= ' ' && byte < ASCII_DELETE ? "%c" : "\\x%02X", byte);
    }
}

void sheaf_input_explain(const sheaf_input *in, const char *format, ...) {
    if (!in->error)
        return;
    char cause[CAUSE_SHOWN];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    char shown[CAUSE_SHOWN];
    escape(cause, shown);

    const char *tail = path_tail(in->path);
    sheaf_error_set(in->error, "%s%s: %s", tail == in->path ? "" : "...", tail, shown);
    for (char *c = in->error->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == ASCII_DELETE)
            *c = '?';
}

sheaf_status sheaf_input_failure(const sheaf_input *in, const char *action) {
    char text[CAUSE_SHOWN];
    return SHEAF_REFUSE(in, SHEAF_ERROR_IO, "cannot %s: %s", action,
                        strerror_r(errno, text, sizeof text));
}

static sheaf_status fetch_from_file(sheaf_input *in, unsigned char *to, size_t room, size_t *got) {
    ssize_t bytes = TEMP_FAILURE_RETRY(pread(in->fd, to, room, (off_t)in->fetched));
    if (bytes < 0)
        return sheaf_input_failure(in, "read");
    *got = (size_t)bytes;
    return bytes ? SHEAF_OK
                 : SHEAF_REFUSE(in, SHEAF_ERROR_IO, "the file shrank while it was being read");
}

static sheaf_status fetch_from_stdin(sheaf_input *in, unsigned char *to, size_t room, size_t *got) {
    ssize_t bytes = TEMP_FAILURE_RETRY(read(STDIN_FILENO, to, room));
    if (bytes < 0)
        return sheaf_input_failure(in, "read");
    *got = (size_t)bytes;
    if (!bytes)
        in->size = in->fetched;
    return SHEAF_OK;
}

static sheaf_status start(sheaf_input *in) {
    in->next = in->end = in->buffer = malloc(SHEAF_INPUT_BUFFER + 1);
    return in->buffer ? sheaf_input_fill(in) : SHEAF_OUT_OF_MEMORY(in, SHEAF_INPUT_BUFFER);
}

static sheaf_status open_file(sheaf_input *in) {
    /* Without O_NONBLOCK, opening a pipe waits for a writer. */
    in->fd = open(in->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat file;
    if (in->fd < 0 || fstat(in->fd, &file))
        return sheaf_input_failure(in, "open");
    if (!S_ISREG(file.st_mode))
        return SHEAF_REFUSE(in, SHEAF_ERROR_IO, "is a %s, not a regular file",
                            S_ISDIR(file.st_mode)    ? "directory"
                            : S_ISFIFO(file.st_mode) ? "pipe"
                                                     : "device");
    in->size = (uint64_t)file.st_size;
    return SHEAF_OK;
}

sheaf_status sheaf_input_open(sheaf_input *in, const char *path, sheaf_error *error) {
    bool is_file = strcmp(path, "-") != 0;
    *in = (sheaf_input){.path = is_file ? path : "standard input",
                        .error = error,
                        .fetch = is_file ? fetch_from_file : fetch_from_stdin,
                        .fd = -1,
                        .size = UINT64_MAX};
    if (is_file)
        SHEAF_TRY(open_file(in));
    SHEAF_TRY(start(in));
    return in->size ? SHEAF_OK : SHEAF_MALFORMED(in, "the file is empty");
}

sheaf_status sheaf_input_derive(sheaf_input *in, const sheaf_input *from, uint64_t size,
                                sheaf_fetch *fetch, void *source) {
    *in = (sheaf_input){.path = from->path,
                        .error = from->error,
                        .fetch = fetch,
                        .source = source,
                        .fd = -1,
                        .size = size};
    return start(in);
}

void sheaf_input_close(sheaf_input *in) {
    if (in->fd >= 0)
        close(in->fd);
    free(in->buffer);
}

sheaf_status sheaf_input_fill(sheaf_input *in) {
    size_t held = sheaf_input_buffered(in);
    memmove(in->buffer, in->next, held);
    in->next = in->buffer;
    in->end = in->buffer + held;
    while (held < SHEAF_INPUT_BUFFER && in->fetched < in->size) {
        uint64_t left = in->size - in->fetched;
        size_t room = SHEAF_INPUT_BUFFER - held, got = 0;
        SHEAF_TRY(in->fetch(in, in->buffer + held, left < room ? left : room, &got));
        held += got;
        in->end += got;
        in->fetched += got;
    }
    in->buffer[held] = '\n';
    return SHEAF_OK;
}

sheaf_status sheaf_input_read(sheaf_input *in, void *to, size_t bytes) {
    size_t done = sheaf_input_buffered(in) < bytes ? sheaf_input_buffered(in) : bytes;
    memcpy(to, in->next, done);
    in->next += done;
    while (done < bytes) {
        size_t got = 0;
        SHEAF_TRY(in->fetch(in, (unsigned char *)to + done, bytes - done, &got));
        done += got;
        sheaf_input_seek(in, in->fetched + got);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_input_promise(const sheaf_input *in, uint64_t count, uint64_t bytes,
                                 uint64_t room, const char *what) {
    if (bytes && count > room / bytes)
        return SHEAF_MALFORMED(in,
                               "truncated: the header promises %" PRIu64
                               " %s, but the file has room for at most %" PRIu64,
                               count, what, room / bytes);
    return SHEAF_OK;
}

sheaf_status sheaf_input_end(sheaf_input *in, const char *why) {
    uint64_t extra = sheaf_input_left(in);
    for (; sheaf_input_left(in); in->next++) {
        SHEAF_TRY(sheaf_input_peek(in, 1));
        if (*in->next && !isspace(*in->next))
            return SHEAF_MALFORMED(
                in, "%" PRIu64 " bytes follow the rows that the header declares: %s", extra, why);
    }
    return SHEAF_OK;
}
