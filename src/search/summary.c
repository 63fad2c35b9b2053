#include "search/summary_steps.h"

#include <inttypes.h>

static double *doubles(sheaf_context *ctx, int64_t count, const char *what) {
    return sheaf_scratch(ctx, sheaf_context_memory(ctx), (size_t)count * sizeof(double), what);
}

static sheaf_status order(sheaf_context *ctx, ordering *job, sheaf_array values, const char *name) {
    if (values.count != job->tree.count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: count is %" PRId64 ", but must be %d, one for each point", name,
                          values.count, job->tree.count);
    if (values.device_count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: device_count must be NULL", name);
    job->values = (sheaf_points){values.data, values.count, 0, 0, 1, values.type, values.memory};
    SHEAF_TRY(sheaf_source_check(ctx, &job->values, name));
    job->ordered = doubles(ctx, sheaf_round_up(values.count, SHEAF_LEAF), name);
    if (!job->ordered)
        return SHEAF_ERROR_MEMORY;
    int mark = ctx->scratch_count;
    if (job->values.memory != sheaf_context_memory(ctx))
        SHEAF_TRY(sheaf_source_upload(ctx, &job->values));
    SHEAF_TRY(order_values(ctx, job, values.count));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

sheaf_status sheaf_order_values(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                const char *name, const double **ordered) {
    ordering job = {.tree = *tree};
    SHEAF_TRY(order(ctx, &job, values, name));
    *ordered = job.ordered;
    return SHEAF_OK;
}

sheaf_status sheaf_order_radii(sheaf_context *ctx, const sheaf_scope *scope, sheaf_array radii,
                               const double **squares, double *largest) {
    sheaf_memory memory = sheaf_context_memory(ctx);
    radii_found found;
    ordering job = {.tree = scope->queries,
                    .radii = sheaf_scratch(ctx, memory, sizeof found, "radii"),
                    .measure = scope->measure};
    if (!job.radii)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, memory, job.radii, sizeof found));
    SHEAF_TRY(order(ctx, &job, radii, "radii"));
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, &found, memory, job.radii, sizeof found));
    if (found.first_bad)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "radii[%" PRId64
                          "] is negative or NaN, but a radius must be zero or more",
                          radii.count - found.first_bad);
    *squares = job.ordered;
    *largest = found.largest;
    return SHEAF_OK;
}

sheaf_status sheaf_summarise(sheaf_context *ctx, const sheaf_view *tree, const double *values,
                             sheaf_fold fold, const double **summary) {
    folding job = {*tree, values, doubles(ctx, tree->levels.boxes, "the search"), fold, 0};
    if (!job.summary)
        return SHEAF_ERROR_MEMORY;
    /* A walk reads whole nodes, so the boxes that pad a level get a result too. */
    for (const sheaf_levels *levels = &tree->levels; job.level < levels->count; job.level++) {
        int32_t end = job.level + 1 < levels->count ? levels->first[job.level + 1] : levels->boxes;
        SHEAF_TRY(fold_level(ctx, &job, end - levels->first[job.level]));
    }
    *summary = job.summary;
    return SHEAF_OK;
}

sheaf_status sheaf_box_middles(sheaf_context *ctx, const sheaf_points *lower,
                               const sheaf_points *upper, sheaf_points *middles) {
    centring job = {*lower, *upper, doubles(ctx, lower->count * lower->dims, "ordering the boxes")};
    if (!job.middles)
        return SHEAF_ERROR_MEMORY;
    *middles = sheaf_points_f64(job.middles, lower->count, lower->dims);
    middles->memory = sheaf_context_memory(ctx);
    SHEAF_TRY(sheaf_source_check(ctx, middles, "boxes"));
    return centre_boxes(ctx, &job, lower->count);
}
