/* Linux lets an allocation succeed and kills the process when it touches too much, so the limits
 * are read beforehand: the machine's, and those of the control group and each of its ancestors. */
#include "core/host_memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The names that each version of control groups gives to the same things. */
typedef struct hierarchy {
    const char *mount, *limit, *usage;
    const char *page_cache[2]; /* Keys in memory.stat. These lists leave out shared memory. */
} hierarchy;

static const hierarchy VERSION_1 = {"/sys/fs/cgroup/memory",
                                    "memory.limit_in_bytes",
                                    "memory.usage_in_bytes",
                                    {"total_inactive_file ", "total_active_file "}};
static const hierarchy VERSION_2 = {
    "/sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file ", "active_file "}};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number after `key` on the first line that starts with it, or else `unknown`. */
static size_t read_number(const char *folder, const char *name, const char *key, size_t unknown) {
    FILE *file = open_in(folder, name);
    if (!file)
        return unknown;
    size_t number = unknown, skip = strlen(key);
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, skip) != 0)
            continue;
        char *end;
        size_t value = strtoull(line + skip, &end, 10);
        if (end != line + skip)
            number = value;
        break;
    }
    (void)fclose(file);
    return number;
}

static size_t read_meminfo(const char *root, const char *key) {
    size_t kibibytes = read_number(root, "proc/meminfo", key, SIZE_MAX);
    return kibibytes > SIZE_MAX / 1024 ? SIZE_MAX : kibibytes * 1024;
}

static void apply_group(const hierarchy *names, const char *folder, sheaf_host_memory *memory) {
    /* Version 1 spells "no limit" as a number just under 2^63. */
    size_t limit = read_number(folder, names->limit, "", SIZE_MAX);
    if (limit > SIZE_MAX / 4)
        return;
    size_t used = read_number(folder, names->usage, "", 0);
    for (int list = 0; list < 2; list++)
        used -= least(used, read_number(folder, "memory.stat", names->page_cache[list], 0));
    memory->total = least(memory->total, limit);
    memory->available = least(memory->available, limit - least(limit, used));
}

/* A container may see its host's name for its group while the mount starts at that group. The walk
 * then passes through folders that do not exist, and finds the limit at the top. */
static void apply_ancestors(const hierarchy *names, const char *root, const char *group,
                            sheaf_host_memory *memory) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, names->mount, group) >= (int)sizeof folder)
        return;
    char *below_mount = folder + strlen(root) + strlen(names->mount);
    for (;;) {
        char *slash = strrchr(below_mount, '/');
        if (!slash || slash[1])
            apply_group(names, folder, memory);
        if (!slash)
            return;
        *slash = '\0';
    }
}

static bool lists_memory(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "memory") == 0)
            return true;
    return false;
}

sheaf_host_memory sheaf_host_memory_read(const char *root) {
    sheaf_host_memory memory = {read_meminfo(root, "MemTotal:"),
                                read_meminfo(root, "MemAvailable:")};
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return memory;
    /* Each line is number:controllers:group, with no controllers for version 2. */
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        if (!*controllers)
            apply_ancestors(&VERSION_2, root, group, &memory);
        else if (lists_memory(controllers))
            apply_ancestors(&VERSION_1, root, group, &memory);
    }
    (void)fclose(groups);
    return memory;
}
