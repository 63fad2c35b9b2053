/* Outliers, from the counts of a radius search or the distances of the nearest. */
#include "answers/call.h"
#include "answers/filters/outlier_steps.h"
#include "core/options.h"
#include "search/nearest/nearest_cpu.h"

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

enum { USUAL_K = 8, USUAL_STD = 2 };

static sheaf_status read_rule(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_outlier_options *options, sheaf_outlier_options *o) {
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, options, "sheaf_outlier_options", &ctx->error));
    if (o->k < 0 || o->min_points < 0)
        return REFUSE("%s is negative", o->k < 0 ? "k" : "min_points");
    if (!(o->std >= 0) || isinf(o->std))
        return REFUSE("std is %g, but must be positive and finite", o->std);
    if (o->min_points && (o->k || o->std != 0))
        return REFUSE("k and std cannot go with min_points");
    if (o->min_points && !(o->radius > 0))
        return REFUSE("radius is %g, but must be positive", o->radius);
    if (!o->min_points && o->radius != 0)
        return REFUSE("radius needs min_points");
    o->k = o->k ? sheaf_least(o->k, SHEAF_MAX_POINTS) : USUAL_K;
    o->std = o->std != 0 ? o->std : USUAL_STD;
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    return sheaf_memory_check(ctx, &o->memory, NULL, "the result");
}

/* In open space, a CPU thread sums the nearest as soon as it has them. */
static bool needs_rows(const sheaf_context *ctx, const sheaf_tree *tree) {
    return ctx->gpu || tree->lattice.periodic;
}

static int64_t begin_average(const void *data, const sheaf_scope *scope, int32_t position) {
    const outlier_job *job = data;
    __builtin_prefetch(&job->means[sheaf_view_id(&scope->queries, position)], 1);
    return sheaf_least(job->options.k + 1, scope->tree.finite);
}

static void end_average(const void *data, const sheaf_seeker *s) {
    double sum = 0;
    for (int64_t i = 0; i < s->held; i++)
        sum += sqrt(s->list.squares[i]);
    ((const outlier_job *)data)->means[s->query.id] = mean_to_others(sum, s->held);
}

static sheaf_status average_nearest(sheaf_context *ctx, const sheaf_tree *tree, outlier_job *job) {
    for (int64_t i = 0; tree->finite < tree->count && i < tree->count; i++)
        job->means[i] = NAN;
    const sheaf_question question = {
        .options = SHEAF_RADIUS(.radius = INFINITY, .cap = job->options.k + 1), .nearest = true};
    const sheaf_nearest_use use = {begin_average, end_average, job, SHEAF_SORT_DISTANCE};
    sheaf_search nearest = {0};
    sheaf_status status = sheaf_search_open(ctx, tree, &question, &nearest);
    if (status == SHEAF_OK)
        status = sheaf_seek_nearest_cpu(ctx, &nearest, &use, &job->rows.totals);
    sheaf_search_close(&nearest);
    return status;
}

static sheaf_status find_rows(sheaf_context *ctx, const sheaf_tree *tree, outlier_job *job) {
    const sheaf_outlier_options *o = &job->options;
    sheaf_memory memory = sheaf_context_memory(ctx);
    if (o->min_points)
        return sheaf_search_radius(
            ctx, tree, &SHEAF_RADIUS(.radius = o->radius, .count_only = true, .memory = memory),
            &job->rows);
    if (!needs_rows(ctx, tree))
        return SHEAF_OK;
    return sheaf_search_nearest(
        ctx, tree, &SHEAF_NEAREST(.k = o->k + 1, .distances = true, .memory = memory), &job->rows);
}

static sheaf_status measure_spread(sheaf_context *ctx, const sheaf_tree *tree, outlier_job *job) {
    job->clouds = sheaf_clouds_of(tree);
    if (!tree->clouds)
        SHEAF_TRY(sheaf_clouds_upload(ctx, (int64_t[]){0, tree->count}, 1, &job->clouds));
    if (!(job->means = sheaf_answer_room(ctx, tree->count, sizeof *job->means, "outliers")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(needs_rows(ctx, tree) ? average_rows(ctx, job, tree->count)
                                    : average_nearest(ctx, tree, job));
    return sheaf_statistics_of(ctx, job->means, tree->count, job->clouds, true, &job->statistics);
}

static sheaf_status mark(sheaf_context *ctx, const sheaf_tree *tree, outlier_job *job,
                         bool *outliers, sheaf_totals *totals) {
    if (!outliers && tree->count)
        return REFUSE("outliers is NULL");
    sheaf_answer out = {"outliers", outliers, (size_t)tree->count * sizeof *outliers, NULL};
    SHEAF_TRY(sheaf_answers_open(ctx, job->options.memory, sizeof *outliers, &out, 1));
    job->outliers = out.data;
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *job->count, "outliers", &job->count));
    if (!job->options.min_points)
        SHEAF_TRY(measure_spread(ctx, tree, job));
    SHEAF_TRY(mark_outliers(ctx, job, tree->count));
    sheaf_totals found = job->rows.totals;
    found.stored = found.max_row = 0;
    SHEAF_TRY(sheaf_answer_read(ctx, &found.needed, job->count, sizeof found.needed));
    SHEAF_TRY(sheaf_answers_deliver(ctx, job->options.memory, &out, 1));
    if (totals)
        *totals = found;
    return SHEAF_OK;
}

sheaf_status sheaf_search_outliers(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_outlier_options *options, bool *outliers,
                                   sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    outlier_job job = {0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    SHEAF_TRY(sheaf_context_leave(ctx, read_rule(ctx, tree, options, &job.options)));
    sheaf_status status = find_rows(ctx, tree, &job);
    if (status == SHEAF_OK)
        status = sheaf_context_enter(ctx);
    if (status == SHEAF_OK)
        status = sheaf_context_leave(ctx, mark(ctx, tree, &job, outliers, totals));
    sheaf_rows_free(&job.rows);
    return status;
}
