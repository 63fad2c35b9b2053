/* Asking for host memory ahead of its use. */
#ifndef SHEAF_CORE_PREFETCH_H
#define SHEAF_CORE_PREFETCH_H

#include <stddef.h>

enum { SHEAF_CACHE_LINE = 64 };

/* Into the second-level cache, which takes more requests at once than the first. The memory need
 * not exist. GCC drops a call that only prefetches, unless it is inlined first. */
static inline __attribute__((always_inline)) void sheaf_prefetch(const void *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += SHEAF_CACHE_LINE)
        __builtin_prefetch((const char *)from + at, 0, 2);
}

#endif
