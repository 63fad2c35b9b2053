/* Setting and passing on a status. Header-only, because the I/O library uses it too. */
#ifndef SHEAF_CORE_ERROR_H
#define SHEAF_CORE_ERROR_H

#include "sheaf/status.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 3))) static inline void sheaf_error_set(sheaf_error *error,
                                                                         const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

/* Writes the message and yields the status: `return SHEAF_FAIL(error, status, format, ...)`. */
#define SHEAF_FAIL(error, status, ...) (sheaf_error_set(error, __VA_ARGS__), (status))

#define SHEAF_TRY(call)                                                                            \
    do {                                                                                           \
        sheaf_status tried_ = (call);                                                              \
        if (tried_ != SHEAF_OK)                                                                    \
            return tried_;                                                                         \
    } while (0)

#endif
