/* Checking that the caller has this library's headers, and reading its option structs. Header-only,
 * like error.h. */
#ifndef SHEAF_CORE_OPTIONS_H
#define SHEAF_CORE_OPTIONS_H

#include "core/error.h"

#include <string.h>

/* `layout` is the SHEAF_LAYOUT that `what`, a program or a producer, was compiled with. */
static inline sheaf_status sheaf_headers_check(int layout, const char *what, sheaf_error *error) {
    if (layout == SHEAF_LAYOUT)
        return SHEAF_OK;
    return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                      "the %s was compiled with sheaf headers of layout %d, but the library "
                      "(sheaf " SHEAF_VERSION ") has layout %d: compile it again with this "
                      "library's headers",
                      what, layout, SHEAF_LAYOUT);
}

/* Copies the caller's struct, which starts with its own size. NULL gives all defaults. */
static inline sheaf_status sheaf_options_read(void *to, size_t size, const void *from,
                                              const char *name, sheaf_error *error) {
    if (!from) {
        memset(to, 0, size);
        memcpy(to, &size, sizeof size);
        return SHEAF_OK;
    }
    size_t given = *(const size_t *)from;
    if (given != size)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "%s.size is %zu: set it to sizeof(%s), which is %zu in this library's "
                          "headers",
                          name, given, name, size);
    memcpy(to, from, size);
    return SHEAF_OK;
}

#endif
