/* The limits that a container or a batch system sets, through Linux's control groups. Every
 * function reads /proc and /sys/fs/cgroup under the folder `root`, which is "" except in tests. */
#ifndef SHEAF_CORE_CGROUP_H
#define SHEAF_CORE_CGROUP_H

#include <stddef.h>

/* `version` is that of control groups, 1 or 2. The folder may not exist. */
typedef void sheaf_cgroup_visitor(void *data, int version, const char *folder);

/* Visits the process's group for a controller, such as "memory", and each of its ancestors. */
void sheaf_cgroup_walk(const char *root, const char *controller, sheaf_cgroup_visitor *visit,
                       void *data);

/* The number after `key` on the first line of the file that starts with it, or else `unknown`. */
size_t sheaf_read_setting(const char *folder, const char *name, const char *key, size_t unknown);

/* The processors' worth of time that the process may use, rounded up, or INT_MAX. */
int sheaf_cgroup_processors(const char *root);

#endif
