/* A file read through one fixed buffer, and failures that name it. */
#ifndef SHEAF_IO_INPUT_H
#define SHEAF_IO_INPUT_H

#include "core/error.h"

#include <stddef.h>
#include <stdint.h>

/* Larger than any record, and small enough to stay in the cache while it is decoded. */
enum { SHEAF_INPUT_BUFFER = 256 * 1024 };

typedef struct sheaf_input sheaf_input;

/* Gives from 1 to `room` of the bytes at the offset in->fetched, which never falls. A stream whose
 * size was unknown ends by giving none and setting in->size. */
typedef sheaf_status sheaf_fetch(sheaf_input *in, unsigned char *to, size_t room, size_t *got);

struct sheaf_input {
    const char *path;
    sheaf_error *error;
    sheaf_fetch *fetch;
    void *source;     /* For `fetch`. */
    int fd;           /* Negative unless the bytes are a file's. */
    uint64_t size;    /* Of the file when it was opened. Nothing past that is read. */
    uint64_t fetched; /* The offset in the file that `end` stands for. */
    unsigned char *buffer;
    const unsigned char *next, *end; /* The buffer's unread bytes. Readers advance `next`. */
};

/* Opens a regular file, or standard input for "-", that is not empty. The caller closes it, after
 * a failure too. */
sheaf_status sheaf_input_open(sheaf_input *in, const char *path, sheaf_error *error);

/* The same for `size` bytes that `fetch` makes out of another input. */
sheaf_status sheaf_input_derive(sheaf_input *in, const sheaf_input *from, uint64_t size,
                                sheaf_fetch *fetch, void *source);
void sheaf_input_close(sheaf_input *in);

/* Writes "path: cause" as one line, whatever bytes either holds. */
__attribute__((format(printf, 2, 3))) void sheaf_input_explain(const sheaf_input *in,
                                                               const char *format, ...);

/* Refuses with "cannot ACTION" and the cause in errno. */
sheaf_status sheaf_input_failure(const sheaf_input *in, const char *action);

#define SHEAF_REFUSE(in, status, ...) (sheaf_input_explain(in, __VA_ARGS__), (status))
#define SHEAF_MALFORMED(in, ...) SHEAF_REFUSE(in, SHEAF_ERROR_FORMAT, __VA_ARGS__)
#define SHEAF_OUT_OF_MEMORY(in, bytes)                                                             \
    SHEAF_REFUSE(in, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes", (size_t)(bytes))

static inline size_t sheaf_input_buffered(const sheaf_input *in) {
    return (size_t)(in->end - in->next);
}

static inline uint64_t sheaf_input_offset(const sheaf_input *in) {
    return in->fetched - sheaf_input_buffered(in);
}

static inline uint64_t sheaf_input_left(const sheaf_input *in) {
    return in->size - sheaf_input_offset(in);
}

/* Moves the unread bytes to the front, and reads until the buffer is full or the file ends. A line
 * feed stands at `end`, so that a scan for the end of a line needs no other bound. */
sheaf_status sheaf_input_fill(sheaf_input *in);

/* Reads bytes that the input is known to have. Those that are not in the buffer bypass it. */
sheaf_status sheaf_input_read(sheaf_input *in, void *to, size_t bytes);

/* Makes `bytes`, at most a buffer of them, readable at `next`, or as many as the file has left. */
static inline sheaf_status sheaf_input_peek(sheaf_input *in, size_t bytes) {
    return sheaf_input_buffered(in) >= bytes || in->fetched == in->size ? SHEAF_OK
                                                                        : sheaf_input_fill(in);
}

/* Refuses the file as truncated unless it has `bytes` left. `what` is the part they belong to. */
static inline sheaf_status sheaf_input_expect(const sheaf_input *in, uint64_t bytes,
                                              const char *what) {
    if (bytes > sheaf_input_left(in))
        return SHEAF_MALFORMED(in, "truncated: the file ends inside %s", what);
    return SHEAF_OK;
}

/* The same, and makes those bytes readable at `next`. */
static inline sheaf_status sheaf_input_need(sheaf_input *in, size_t bytes, const char *what) {
    SHEAF_TRY(sheaf_input_expect(in, bytes, what));
    return sheaf_input_peek(in, bytes);
}

/* Moves to an offset within the input. Only a regular file can go back. */
static inline void sheaf_input_seek(sheaf_input *in, uint64_t offset) {
    in->fetched = offset;
    in->next = in->end = in->buffer;
}

/* Passes over bytes that the file is known to have. */
static inline void sheaf_input_skip(sheaf_input *in, uint64_t bytes) {
    if (bytes <= sheaf_input_buffered(in))
        in->next += bytes;
    else
        sheaf_input_seek(in, sheaf_input_offset(in) + bytes);
}

/* As sheaf_input_need, at any offset of a regular file. */
static inline sheaf_status sheaf_input_need_at(sheaf_input *in, uint64_t offset, size_t bytes,
                                               const char *what) {
    uint64_t held = (uint64_t)(in->end - in->buffer);
    if (offset > in->size)
        return SHEAF_MALFORMED(in, "truncated: the file ends before %s", what);
    if (offset <= in->fetched && in->fetched - offset <= held)
        in->next = in->end - (in->fetched - offset);
    else
        sheaf_input_seek(in, offset);
    return sheaf_input_need(in, bytes, what);
}

/* Refuses a header that promises `count` rows of `what`, of at least `bytes` each, if they do not
 * fit in `room` bytes. Readers call it before they allocate. */
sheaf_status sheaf_input_promise(const sheaf_input *in, uint64_t count, uint64_t bytes,
                                 uint64_t room, const char *what);

/* Refuses a file that goes on after its last row with anything but zeros or white space: it holds
 * more than its header says, or a transfer in text mode has shifted the rows. `why` is the format's
 * likeliest cause. */
sheaf_status sheaf_input_end(sheaf_input *in, const char *why);

#endif
