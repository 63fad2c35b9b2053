/* Reading structs that start with their own size. Header-only, like error.h. */
#ifndef SHEAF_CORE_OPTIONS_H
#define SHEAF_CORE_OPTIONS_H

#include "core/error.h"

#include <string.h>

/* Copies the caller's struct, from any release, into this release's `size` bytes at `to`. Fields
 * that the caller lacks become zero. A field that this release lacks must be zero, since ignoring
 * it would answer another question. For this to hold, no such struct may end in padding. */
static inline sheaf_status sheaf_options_read(void *to, size_t size, const void *from,
                                              const char *name, sheaf_error *error) {
    enum { LARGEST = 4096 };
    memset(to, 0, size);
    if (!from)
        return SHEAF_OK;
    size_t given = *(const size_t *)from;
    if (given < sizeof given || given > LARGEST || given % sizeof given)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s.size is %zu: set it to sizeof(%s)", name,
                          given, name);
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "%s sets a field that sheaf " SHEAF_VERSION " does not have", name);
    memcpy(to, from, given < size ? given : size);
    return SHEAF_OK;
}

#endif
