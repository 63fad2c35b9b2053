/* An array for the library to write, with guard bytes on both sides. */
#ifndef CONFORMANCE_FENCE_H
#define CONFORMANCE_FENCE_H

#include "harness.h"

enum { UNTOUCHED = 0xa5 };

typedef struct fenced {
    space where;
    char *block;
    void *data;
    size_t bytes;
} fenced;

/* The array starts `skew` bytes past an aligned address, and every byte is UNTOUCHED. */
fenced fenced_create(space where, int64_t count, size_t size, size_t skew);
void fenced_wipe(const fenced *f);
void fenced_free(fenced *f);

/* A host copy of the array, which the caller frees. The test fails if anything but its first
 * `written` bytes has changed. One that was never created gives NULL. */
void *fenced_fetch(const fenced *f, size_t written, const char *name);

/* Checks the guards alone. */
void fenced_check(const fenced *f, const char *name);

bool is_untouched(const void *data, size_t bytes);

#endif
