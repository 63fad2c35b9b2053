/* How calls report failure, and the library's version. */
#ifndef SHEAF_STATUS_H
#define SHEAF_STATUS_H

#include "layout.h"

#define SHEAF_VERSION "0.2.0"

#define SHEAF_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is success, so calls chain with ||. Later releases may add values. */
typedef enum sheaf_status {
    SHEAF_OK = 0,
    SHEAF_ERROR_ARGUMENT = 1,    /* An argument breaks its contract. */
    SHEAF_ERROR_LIMIT = 2,       /* The input is past a stated limit. */
    SHEAF_ERROR_MEMORY = 3,      /* Out of host or device memory. The context stays usable. */
    SHEAF_ERROR_CAPACITY = 4,    /* The caller's buffers hold only part of the result. */
    SHEAF_ERROR_UNAVAILABLE = 5, /* This machine or build lacks the GPU or instruction set. */
    SHEAF_ERROR_DEVICE = 6,      /* CUDA reported a failure. */
    SHEAF_ERROR_IO = 7,          /* A file could not be read or written. */
    SHEAF_ERROR_FORMAT = 8,      /* A file's contents are malformed or unsupported. */
    SHEAF_ERROR_STOPPED = 9      /* The context's `should_stop` said so. */
} sheaf_status;

/* The cause of a failure, for calls that have no context to keep it in. The caller owns it, and
 * may pass NULL instead. It is written only on failure, as one line with no newline. */
typedef struct sheaf_error {
    char message[1024];
} sheaf_error;

#ifndef __CUDACC_RTC__
/* The version of the library that is linked, in the form of SHEAF_VERSION. Static storage. */
SHEAF_API const char *sheaf_version(void);
#endif

#ifdef __cplusplus
}
#endif
#endif
