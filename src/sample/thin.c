/* The public calls of thinning: checking a request, and handing it on. */
#include "sample/thin.h"

#include "core/options.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

static sheaf_status check_rule(sheaf_context *ctx, const sheaf_thin_options *o) {
    if (!(o->voxel >= 0) || isinf(o->voxel))
        return REFUSE("voxel is %g, but must be positive and finite", o->voxel);
    if (!(o->spacing >= 0))
        return REFUSE("spacing is %g, but must be positive", o->spacing);
    if (o->count < 0 || o->start < 0)
        return REFUSE("%s is negative", o->count < 0 ? "count" : "start");
    if ((o->voxel > 0) + (o->spacing > 0) + (o->count > 0) + (o->counts != NULL) != 1)
        return REFUSE("exactly one of voxel, spacing and count must be positive, or counts given");
    if (o->start && o->starts)
        return REFUSE("start and starts do not go together");
    if ((o->start || o->starts) && !o->count && !o->counts)
        return REFUSE("start goes only with count");
    return SHEAF_OK;
}

static sheaf_status check_batch(sheaf_context *ctx, const sheaf_thin_options *o, int64_t count) {
    if (o->clouds < 0 || o->clouds > SHEAF_MAX_POINTS || (o->offsets && !o->clouds && count))
        return REFUSE("clouds is %" PRId64 ", but a batch has from 1 to %d", o->clouds,
                      SHEAF_MAX_POINTS);
    return o->clouds ? sheaf_offsets_check(ctx, o->offsets, o->clouds, count, "offsets") : SHEAF_OK;
}

sheaf_status sheaf_thinning_upload(sheaf_context *ctx, sheaf_thinning *t, sheaf_clouds *clouds) {
    if (ctx->gpu && t->points.memory == SHEAF_MEMORY_HOST)
        SHEAF_TRY(sheaf_source_upload(ctx, &t->points));
    return sheaf_clouds_upload(ctx, t->offsets, t->clouds, clouds);
}

sheaf_status sheaf_thinning_tree(sheaf_context *ctx, const sheaf_thinning *t, sheaf_tree *tree) {
    sheaf_tree_plan plan = {.offsets = t->offsets, .clouds = t->clouds > 1 ? t->clouds : 0};
    return sheaf_tree_init(ctx, t->points, &plan, tree);
}

static sheaf_status thin(sheaf_context *ctx, sheaf_points points, const sheaf_thin_options *options,
                         const sheaf_voxels *arrays, bool voxels_only, int64_t *kept) {
    const int64_t whole[] = {0, points.count};
    sheaf_thinning t = {.points = points};
    sheaf_thin_options *o = &t.options;
    sheaf_voxels out;
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, options, "sheaf_thin_options", &ctx->error));
    SHEAF_TRY(sheaf_options_read(&out, sizeof out, arrays, "sheaf_voxels", &ctx->error));
    SHEAF_TRY(check_rule(ctx, o));
    if (voxels_only && o->voxel == 0)
        return REFUSE("voxel is 0, but must be positive");
    if (points.dims > 3 && !o->count && !o->counts)
        return REFUSE(
            "thinning by voxel or spacing needs 1, 2 or 3 dimensions, but the points have %d",
            points.dims);
    SHEAF_TRY(sheaf_source_check(ctx, &t.points, "points"));
    SHEAF_TRY(check_batch(ctx, o, points.count));
    SHEAF_TRY(sheaf_memory_check(ctx, &o->memory, NULL, "the result"));
    if (!kept || (!voxels_only && !out.indices && points.count))
        return REFUSE("%s is NULL", kept ? "indices" : voxels_only ? "cells" : "kept");
    t.offsets = o->clouds ? o->offsets : whole;
    t.clouds = o->clouds ? (int32_t)o->clouds : 1;
    if (o->count || o->counts)
        return sheaf_thin_by_count(ctx, &t, out.indices, kept);
    if (!points.count)
        return SHEAF_OK;
    return o->voxel > 0 ? sheaf_thin_by_voxel(ctx, &t, &out, kept)
                        : sheaf_thin_by_spacing(ctx, &t, out.indices, kept);
}

sheaf_status sheaf_points_thin(sheaf_context *ctx, sheaf_points points,
                               const sheaf_thin_options *options, int32_t *indices, int64_t *kept) {
    if (kept)
        *kept = 0;
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(
        ctx, thin(ctx, points, options, &SHEAF_VOXELS(.indices = indices), false, kept));
}

sheaf_status sheaf_points_voxels(sheaf_context *ctx, sheaf_points points,
                                 const sheaf_thin_options *options, const sheaf_voxels *voxels,
                                 int64_t *cells) {
    if (cells)
        *cells = 0;
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, thin(ctx, points, options, voxels, true, cells));
}
