/* How much host memory this process can touch before the system kills it. */
#ifndef SHEAF_CORE_HOST_MEMORY_H
#define SHEAF_CORE_HOST_MEMORY_H

#include <stddef.h>

enum { SHEAF_HUGE_PAGE = 2 << 20 };

typedef struct sheaf_host_memory {
    size_t total;     /* The machine's memory, or the tightest limit of a control group. */
    size_t available; /* What of that is free or reclaimable now. */
} sheaf_host_memory;

/* Reads /proc and /sys/fs/cgroup under the folder `root`, which is "" except in tests. A figure
 * that cannot be learnt is SIZE_MAX. */
sheaf_host_memory sheaf_host_memory_read(const char *root);

#endif
