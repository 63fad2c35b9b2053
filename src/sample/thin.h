/* A request to thin, once it is checked, and the three ways of doing so. */
#ifndef SHEAF_SAMPLE_THIN_H
#define SHEAF_SAMPLE_THIN_H

#include "sheaf/filters.h"
#include "tree/tree.h"

SHEAF_C_BEGIN

typedef struct sheaf_thinning {
    sheaf_points points;
    sheaf_thin_options options;
    const int64_t *offsets; /* In host memory. A lone cloud has them too. */
    int32_t clouds;
} sheaf_thinning;

/* Puts the points and the offsets in the device's memory. */
sheaf_status sheaf_thinning_upload(sheaf_context *ctx, sheaf_thinning *t, sheaf_clouds *clouds);

/* The caller ends with sheaf_tree_clear, whatever the status. */
sheaf_status sheaf_thinning_tree(sheaf_context *ctx, const sheaf_thinning *t, sheaf_tree *tree);

/* These write to the caller's arrays. */
sheaf_status sheaf_thin_by_voxel(sheaf_context *ctx, sheaf_thinning *t, const sheaf_voxels *voxels,
                                 int64_t *kept);
sheaf_status sheaf_thin_by_spacing(sheaf_context *ctx, sheaf_thinning *t, int32_t *indices,
                                   int64_t *kept);
sheaf_status sheaf_thin_by_count(sheaf_context *ctx, sheaf_thinning *t, int32_t *indices,
                                 int64_t *kept);

SHEAF_C_END
#endif
