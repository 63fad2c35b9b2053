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

/* For free(). With small pages, faulting the memory in takes longer than filling it. It is
 * not aligned to a huge page, since malloc would then map even a modest block afresh each time. */
static inline void *sheaf_host_allocate(size_t bytes) {
    char *data = (char *)malloc(bytes ? bytes : 1);
    size_t skipped = -(uintptr_t)data % SHEAF_HUGE_PAGE;
    if (data && bytes >= skipped + SHEAF_HUGE_PAGE)
        (void)madvise(data + skipped, (bytes - skipped) / SHEAF_HUGE_PAGE * SHEAF_HUGE_PAGE,
                      MADV_HUGEPAGE);
    return data;
}

#endif
