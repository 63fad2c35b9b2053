#include "search/summary_steps.h"

enum { WIDEST_LEAF = 32 };

static double *doubles(sheaf_context *ctx, int64_t count, const char *what) {
    return sheaf_scratch(ctx, sheaf_context_memory(ctx), (size_t)count * sizeof(double), what);
}

static sheaf_status order(sheaf_context *ctx, ordering *job, bool integers, const char *name) {
    sheaf_array *values = &job->values;
    SHEAF_TRY(sheaf_point_values_check(ctx, values, job->tree.count,
                                       integers ? SHEAF_INTEGERS : SHEAF_REALS, name));
    int64_t padded = sheaf_round_up(values->count, WIDEST_LEAF);
    job->ordered = doubles(ctx, padded, name);
    if (!job->ordered)
        return SHEAF_ERROR_MEMORY;
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_values_bring(ctx, values, sheaf_context_memory(ctx), name));
    SHEAF_TRY(order_values(ctx, job, padded));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

sheaf_status sheaf_order_values(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                const char *name, const double **ordered) {
    ordering job = {.tree = *tree, .values = values};
    SHEAF_TRY(order(ctx, &job, false, name));
    *ordered = job.ordered;
    return SHEAF_OK;
}

sheaf_status sheaf_order_and_survey(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                    int32_t types, const char *name, const double **ordered,
                                    sheaf_value_range *range) {
    sheaf_memory memory = sheaf_context_memory(ctx);
    findings found;
    ordering job = {.tree = *tree,
                    .values = values,
                    .found = sheaf_scratch(ctx, memory, sizeof found, name),
                    .most = types ? types - 1 : (double)INFINITY};
    if (!job.found)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, memory, job.found, sizeof found));
    SHEAF_TRY(order(ctx, &job, types, name));
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, &found, memory, job.found, sizeof found));
    *ordered = job.ordered;
    *range = (sheaf_value_range){0, found.greatest, found.bad ? values.count - found.bad : -1};
    uint64_t bits = found.least ? ~found.least : 0;
    memcpy(&range->least, &bits, sizeof bits);
    return SHEAF_OK;
}

static sheaf_status fold_levels(sheaf_context *ctx, folding job, const double **summary) {
    job.summary = doubles(ctx, job.tree.levels.boxes, "the search");
    if (!job.summary)
        return SHEAF_ERROR_MEMORY;
    /* A walk reads whole nodes, so the boxes that pad a level get a result too. */
    for (const sheaf_levels *levels = &job.tree.levels; job.level < levels->count; job.level++) {
        int32_t end = job.level + 1 < levels->count ? levels->first[job.level + 1] : levels->boxes;
        SHEAF_TRY(fold_level(ctx, &job, end - levels->first[job.level]));
    }
    *summary = job.summary;
    return SHEAF_OK;
}

sheaf_status sheaf_summarise(sheaf_context *ctx, const sheaf_view *tree, const double *values,
                             sheaf_fold fold, const double **summary) {
    return fold_levels(ctx, (folding){.tree = *tree, .values = values, .fold = fold}, summary);
}

static sheaf_status bring(sheaf_context *ctx, const double *on_host, int64_t count,
                          const double **on_device) {
    sheaf_array array = sheaf_host_array(on_host, count, SHEAF_FLOAT64);
    SHEAF_TRY(sheaf_values_bring(ctx, &array, sheaf_context_memory(ctx), "the search"));
    *on_device = array.data;
    return SHEAF_OK;
}

sheaf_status sheaf_summarise_types(sheaf_context *ctx, const sheaf_scope *scope,
                                   const double *of_type, const double **summary) {
    folding job = {.tree = scope->tree, .values = scope->values, .fold = SHEAF_FOLD_GREATEST};
    SHEAF_TRY(bring(ctx, of_type, scope->table.types, &job.of_type));
    return fold_levels(ctx, job, summary);
}

sheaf_status sheaf_spread_over_clouds(sheaf_context *ctx, const sheaf_view *tree,
                                      const double *of_cloud, int64_t count,
                                      const double **ordered) {
    const int64_t padded = sheaf_round_up(tree->count, WIDEST_LEAF);
    spreading job = {*tree, NULL, count > 1, doubles(ctx, padded, "the search")};
    if (!job.ordered)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(bring(ctx, of_cloud, count, &job.of_cloud));
    *ordered = job.ordered;
    return spread_values(ctx, &job, padded);
}

sheaf_status sheaf_box_middles(sheaf_context *ctx, const sheaf_points *lower,
                               const sheaf_points *upper, sheaf_points *middles) {
    bool wide = lower->type == SHEAF_FLOAT64 || upper->type == SHEAF_FLOAT64;
    size_t bytes = (size_t)(lower->count * lower->dims) * sheaf_real_size(wide);
    centring job = {*lower, *upper,
                    sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, "ordering the boxes"),
                    wide};
    if (!job.middles)
        return SHEAF_ERROR_MEMORY;
    *middles = wide ? sheaf_points_f64(job.middles, lower->count, lower->dims)
                    : sheaf_points_f32(job.middles, lower->count, lower->dims);
    middles->memory = sheaf_context_memory(ctx);
    SHEAF_TRY(sheaf_source_check(ctx, middles, "boxes"));
    return centre_boxes(ctx, &job, lower->count);
}
