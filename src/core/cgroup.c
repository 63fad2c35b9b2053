#include "core/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 256 };

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

static bool find_line(const char *folder, const char *name, const char *key,
                      char line[LINE_BYTES]) {
    FILE *file = open_in(folder, name);
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, LINE_BYTES, file))
        found = strncmp(line, key, strlen(key)) == 0;
    (void)fclose(file);
    return found;
}

size_t sheaf_read_setting(const char *folder, const char *name, const char *key, size_t unknown) {
    char line[LINE_BYTES], *start = line + strlen(key), *end;
    if (!find_line(folder, name, key, line))
        return unknown;
    size_t value = strtoull(start, &end, 10);
    return end == start ? unknown : value;
}

/* A container may see its host's name for its group while the mount starts at that group. The walk
 * then passes through folders that do not exist, and finds the limit at the top. */
static void walk_up(char *folder, size_t mount_length, int version, sheaf_cgroup_visitor *visit,
                    void *data) {
    for (;;) {
        char *slash = strrchr(folder + mount_length, '/');
        if (!slash || slash[1])
            visit(data, version, folder);
        if (!slash)
            return;
        *slash = '\0';
    }
}

static bool lists(char *controllers, const char *controller) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), controller) == 0)
            return true;
    return false;
}

void sheaf_cgroup_walk(const char *root, const char *controller, sheaf_cgroup_visitor *visit,
                       void *data) {
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return;
    /* Each line is number:controllers:group, with no controllers for version 2. */
    char line[PATH_MAX], folder[PATH_MAX];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool old = *controllers;
        if (old && !lists(controllers, controller))
            continue;
        int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s%s", root, old ? "/" : "",
                              old ? controller : "", group);
        if (length < (int)sizeof folder)
            walk_up(folder, (size_t)length - strlen(group), old ? 1 : 2, visit, data);
    }
    (void)fclose(groups);
}

/* A group may run for `quota` in each `period`. No limit is -1 in version 1, and "max" in 2. */
static void apply_quota(void *data, int version, const char *folder) {
    size_t quota = 0, period = 0;
    char line[LINE_BYTES], *rest;
    if (version == 1) {
        quota = sheaf_read_setting(folder, "cpu.cfs_quota_us", "", 0);
        period = sheaf_read_setting(folder, "cpu.cfs_period_us", "", 0);
    } else if (find_line(folder, "cpu.max", "", line)) {
        quota = strtoull(line, &rest, 10);
        period = strtoull(rest, NULL, 10);
    }
    int *processors = data;
    if (quota && period && (quota - 1) / period < (size_t)*processors)
        *processors = (int)((quota - 1) / period) + 1;
}

int sheaf_cgroup_processors(const char *root) {
    int processors = INT_MAX;
    sheaf_cgroup_walk(root, "cpu", apply_quota, &processors);
    return processors;
}
