/* Large host blocks for the libraries that have no context to take them from. Header-only. */
#ifndef SHEAF_CORE_ROOM_H
#define SHEAF_CORE_ROOM_H

#include "core/host_memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* What a block of about `wanted` bytes may take. The system grants memory that it does not have,
 * and kills the process that then fills it. */
static inline size_t sheaf_host_room(size_t wanted) {
    return wanted < SHEAF_HUGE_PAGE ? SIZE_MAX : sheaf_host_memory_read("").available;
}

/* For free(). With small pages, faulting the memory in takes longer than filling it. */
static inline void *sheaf_host_allocate(size_t bytes) {
    if (bytes < SHEAF_HUGE_PAGE)
        return malloc(bytes ? bytes : 1);
    void *data = NULL;
    if (posix_memalign(&data, SHEAF_HUGE_PAGE, bytes))
        return NULL;
    (void)madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

#endif
