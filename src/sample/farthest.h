/* Farthest-point sampling. Each point keeps its squared distance to the nearest that was chosen,
 * and each box of the tree its farthest point. A new choice can change only the boxes that are
 * nearer to it than their farthest point is to an earlier one.
 *
 * In over 3 dimensions there is no tree, and each choice measures every point of its cloud. */
#ifndef SHEAF_SAMPLE_FARTHEST_H
#define SHEAF_SAMPLE_FARTHEST_H

#include "sample/thin.h"
#include "tree/view.h"

SHEAF_C_BEGIN

/* In place of the squared distance of a point that has been chosen. */
#define SHEAF_CHOSEN (-1.0)

typedef struct sheaf_sampled_cloud {
    int32_t begin, end; /* Its positions. */
    int32_t count;      /* Its choices. */
    int32_t slot;       /* Where they start among the indices. */
    int32_t first;      /* The index of the first choice. */
    double at[3];       /* That point. */
} sheaf_sampled_cloud;

typedef struct sheaf_sampling {
    sheaf_points points;
    sheaf_view tree;
    sheaf_clouds offsets;
    int32_t largest; /* The points of the largest cloud. */
    sheaf_sampled_cloud *clouds;
    int32_t *too_few; /* One more than the last cloud with too few finite points, or zero. */
    int32_t *indices;
    double *squares; /* One for each point with no tree, and otherwise NULL. */
} sheaf_sampling;

sheaf_status sheaf_sample_gpu(sheaf_context *ctx, const sheaf_tree *tree, const sheaf_sampling *s);
sheaf_status sheaf_sample_plainly_gpu(sheaf_context *ctx, const sheaf_sampling *s);

SHEAF_C_END
#endif
