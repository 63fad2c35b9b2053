/* The distance from one cloud to another, from a search for the nearest. */
#include "answers/call.h"
#include "answers/filters/distance_steps.h"
#include "answers/filters/statistics.h"
#include "core/options.h"
#include "sheaf/filters.h"

enum { DISTANCES, NEAREST, ARRAYS };

static sheaf_status read_request(sheaf_context *ctx, const sheaf_distance_options *options,
                                 sheaf_distance_options *o) {
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, options, "sheaf_distance_options", &ctx->error));
    SHEAF_TRY(sheaf_source_check(ctx, &o->queries, "queries"));
    return sheaf_memory_check(ctx, &o->memory, NULL, "the result");
}

static sheaf_status summarise(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_distance_options *o, const double *distances,
                              sheaf_distance_summary *summaries) {
    const int64_t whole[] = {0, o->queries.count};
    sheaf_clouds clouds;
    SHEAF_TRY(sheaf_clouds_upload(ctx, sheaf_tree_clouds(tree) ? o->query_offsets : whole,
                                  sheaf_greatest(sheaf_tree_clouds(tree), 1), &clouds));
    size_t bytes = (size_t)clouds.count * sizeof(sheaf_statistics);
    sheaf_statistics *found, *copy = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "statistics");
    if (!copy)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_statistics_of(ctx, distances, o->queries.count, clouds, false, &found));
    SHEAF_TRY(sheaf_answer_read(ctx, copy, found, bytes));
    for (const sheaf_statistics *s = copy; s < copy + clouds.count; s++)
        *summaries++ =
            s->count ? (sheaf_distance_summary){s->count, sheaf_statistics_mean(s),
                                                sqrt(s->squares / (double)s->count), s->greatest}
                     : (sheaf_distance_summary){0, NAN, NAN, NAN};
    return SHEAF_OK;
}

static sheaf_status answer(sheaf_context *ctx, const sheaf_tree *tree,
                           const sheaf_distance_options *o, distance_job job,
                           sheaf_distance_summary *summaries) {
    int64_t count = o->queries.count;
    sheaf_answer arrays[ARRAYS] = {
        [DISTANCES] = {"distances", job.distances, (size_t)count * sizeof(double), NULL},
        [NEAREST] = {"nearest", job.nearest, (size_t)count * sizeof(int32_t), NULL}};
    if (job.distances)
        SHEAF_TRY(sheaf_pointer_check(ctx, o->memory, job.distances, sizeof(double), "distances"));
    SHEAF_TRY(sheaf_answers_open(ctx, o->memory, sizeof(int32_t), arrays, ARRAYS));
    job.nearest = arrays[NEAREST].data;
    if (!(job.distances = arrays[DISTANCES].data) &&
        !(job.distances = sheaf_answer_room(ctx, count, sizeof(double), "distances")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(spread_nearest(ctx, &job, count));
    if (summaries)
        SHEAF_TRY(summarise(ctx, tree, o, job.distances, summaries));
    return sheaf_answers_finish(ctx, o->memory, arrays, ARRAYS);
}

sheaf_status sheaf_search_distance(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_distance_options *options, double *distances,
                                   int32_t *nearest, sheaf_distance_summary *summaries) {
    sheaf_distance_options o = {0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    SHEAF_TRY(sheaf_context_leave(ctx, read_request(ctx, options, &o)));
    distance_job job = {.distances = distances, .nearest = nearest};
    sheaf_status status = sheaf_search_nearest(
        ctx, tree,
        &SHEAF_NEAREST(.k = 1, .queries = o.queries, .query_offsets = o.query_offsets,
                       .distances = true, .memory = sheaf_context_memory(ctx)),
        &job.rows);
    if (status == SHEAF_OK)
        status = sheaf_context_enter(ctx);
    if (status == SHEAF_OK)
        status = sheaf_context_leave(ctx, answer(ctx, tree, &o, job, summaries));
    sheaf_rows_free(&job.rows);
    return status;
}
