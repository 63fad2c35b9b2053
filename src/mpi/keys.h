/* Ordering and finding 64-bit keys that are not negative, on one rank. */
#ifndef SHEAF_MPI_KEYS_H
#define SHEAF_MPI_KEYS_H

#include "mpi/group.h"

typedef struct sheaf_keys {
    int64_t count;
    int64_t *distinct; /* `count` of them, rising. */
    int32_t *places;   /* For each key that was given, where it is among those. */
} sheaf_keys;

sheaf_status sheaf_keys_make(sheaf_mpi_group *group, const int64_t *given, int64_t count,
                             sheaf_keys *keys);
void sheaf_keys_drop(sheaf_mpi_group *group, const sheaf_keys *keys);

/* The place of the last of `count` sorted values that is at most `value`, or -1. */
static inline int64_t sheaf_last_at_most(const int64_t *sorted, int64_t count, int64_t value) {
    int64_t below = -1;
    for (int64_t above = count; above - below > 1;) {
        int64_t middle = below + (above - below) / 2;
        if (sorted[middle] <= value)
            below = middle;
        else
            above = middle;
    }
    return below;
}

#endif
