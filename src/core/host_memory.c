/* Linux lets an allocation succeed and kills the process when it touches too much, so the limits
 * are read beforehand: the machine's, and those of the control group and each of its ancestors. */
#include "core/host_memory.h"

#include "core/cgroup.h"

#include <stdint.h>

/* The names that each version of control groups gives to the same things. */
typedef struct hierarchy {
    const char *limit, *usage;
    const char *page_cache[2]; /* Keys in memory.stat. These lists leave out shared memory. */
} hierarchy;

static const hierarchy VERSION_1 = {"memory.limit_in_bytes",
                                    "memory.usage_in_bytes",
                                    {"total_inactive_file ", "total_active_file "}};
static const hierarchy VERSION_2 = {
    "memory.max", "memory.current", {"inactive_file ", "active_file "}};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t read_meminfo(const char *root, const char *key) {
    size_t kibibytes = sheaf_read_setting(root, "proc/meminfo", key, SIZE_MAX);
    return kibibytes > SIZE_MAX / 1024 ? SIZE_MAX : kibibytes * 1024;
}

static void apply_group(void *data, int version, const char *folder) {
    const hierarchy *names = version == 1 ? &VERSION_1 : &VERSION_2;
    sheaf_host_memory *memory = data;
    /* Version 1 spells "no limit" as a number just under 2^63. */
    size_t limit = sheaf_read_setting(folder, names->limit, "", SIZE_MAX);
    if (limit > SIZE_MAX / 4)
        return;
    size_t used = sheaf_read_setting(folder, names->usage, "", 0);
    for (int list = 0; list < 2; list++)
        used -= least(used, sheaf_read_setting(folder, "memory.stat", names->page_cache[list], 0));
    memory->total = least(memory->total, limit);
    memory->available = least(memory->available, limit - least(limit, used));
}

sheaf_host_memory sheaf_host_memory_read(const char *root) {
    sheaf_host_memory memory = {read_meminfo(root, "MemTotal:"),
                                read_meminfo(root, "MemAvailable:")};
    sheaf_cgroup_walk(root, "memory", apply_group, &memory);
    return memory;
}
