/* The memory of a call. The group lists its blocks, so that a failure anywhere leaks none. */
#include "mpi/group.h"

#include "core/room.h"

/* The context keeps what it has used, so looking whenever a block comes or goes misses little. */
static void note_peak(sheaf_mpi_group *group) {
    size_t all = group->held;
    if (group->ctx)
        all += sheaf_context_usage(group->ctx, SHEAF_MEMORY_HOST).held;
    group->report.peak_bytes = sheaf_greatest(group->report.peak_bytes, (int64_t)all);
}

static int find_block(const sheaf_mpi_group *group, const void *data) {
    int slot = 0;
    while (slot < SHEAF_GROUP_BLOCKS && group->blocks[slot].data != data)
        slot++;
    return slot;
}

static bool is_allowed(const sheaf_mpi_group *group, size_t bytes) {
    return !group->host_limit || bytes <= group->host_limit - group->held;
}

void *sheaf_group_adopt(sheaf_mpi_group *group, void *data, size_t bytes) {
    int slot = find_block(group, NULL);
    if (!data || slot == SHEAF_GROUP_BLOCKS || !is_allowed(group, bytes)) {
        free(data);
        return NULL;
    }
    group->blocks[slot].data = data;
    group->blocks[slot].bytes = bytes;
    group->held += bytes;
    note_peak(group);
    return data;
}

void *sheaf_group_take(sheaf_mpi_group *group, int64_t count, size_t size, const char *what) {
    if (find_block(group, NULL) == SHEAF_GROUP_BLOCKS) {
        sheaf_error_set(&group->error, "internal error: no block is left for %s", what);
        return NULL;
    }
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    bool fits = is_allowed(group, bytes) && bytes <= sheaf_host_room(bytes);
    void *data = sheaf_group_adopt(group, fits ? sheaf_host_allocate(bytes) : NULL, bytes);
    if (!data)
        sheaf_error_set(&group->error, "out of host memory: %s needs %zu bytes", what, bytes);
    return data;
}

void sheaf_group_keep(sheaf_mpi_group *group, const void *data) {
    if (!data)
        return;
    int slot = find_block(group, data);
    note_peak(group);
    group->held -= group->blocks[slot].bytes;
    group->blocks[slot].data = NULL;
}

void sheaf_group_drop(sheaf_mpi_group *group, const void *data) {
    sheaf_group_keep(group, data);
    free((void *)data);
}

void sheaf_group_drop_all(sheaf_mpi_group *group) {
    for (int slot = 0; slot < SHEAF_GROUP_BLOCKS; slot++)
        sheaf_group_drop(group, group->blocks[slot].data);
}
