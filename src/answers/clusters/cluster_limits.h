/* The counts among the options of clusters. Header-only, so that the distributed search shares it.
 */
#ifndef SHEAF_ANSWERS_CLUSTERS_CLUSTER_LIMITS_H
#define SHEAF_ANSWERS_CLUSTERS_CLUSTER_LIMITS_H

#include "core/error.h"
#include "sheaf/answers.h"

#include <inttypes.h>

/* Checks them, and fills in their defaults. */
static inline sheaf_status sheaf_cluster_limits_read(sheaf_cluster_options *options,
                                                     sheaf_error *error) {
    const struct {
        const char *name;
        int64_t *value, unset;
    } limits[] = {{"min_points", &options->min_points, 1},
                  {"min_size", &options->min_size, 1},
                  {"max_size", &options->max_size, INT64_MAX}};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        if (*limits[i].value < 0)
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s is negative (%" PRId64 ")",
                              limits[i].name, *limits[i].value);
        if (!*limits[i].value)
            *limits[i].value = limits[i].unset;
    }
    if (options->min_size > options->max_size)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "min_size (%" PRId64 ") is more than max_size (%" PRId64 ")",
                          options->min_size, options->max_size);
    return SHEAF_OK;
}

#endif
