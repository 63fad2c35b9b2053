/* The public searches: each kind of question, into each kind of result. */
#include "core/options.h"
#include "rows/result/matrix.h"
#include "search/direct/small.h"

#include <inttypes.h>

/* Turns the caller's options into a question that starts as zeros. */
typedef sheaf_status reader(sheaf_context *ctx, const void *options, sheaf_question *question);

static sheaf_status read_radius(sheaf_context *ctx, const void *options, sheaf_question *question) {
    return sheaf_options_read(&question->options, sizeof question->options, options,
                              "sheaf_radius_options", &ctx->error);
}

static sheaf_status read_nearest(sheaf_context *ctx, const void *options,
                                 sheaf_question *question) {
    const char *name = "sheaf_nearest_options";
    sheaf_nearest_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, name, &ctx->error));
    if (given.k < 1)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "k is %" PRId64 ", but must be 1 or more", given.k);
    if (!(given.max_distance >= 0))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "max_distance is %g, but must be zero or more", given.max_distance);
    question->nearest = true;
    question->options =
        SHEAF_RADIUS(.radius = given.max_distance > 0 ? given.max_distance : INFINITY,
                     .cap = given.k, .queries = given.queries, .query_offsets = given.query_offsets,
                     .exclude_self = given.exclude_self, .nearest_image = given.nearest_image,
                     .distances = given.distances, .shifts = given.shifts, .vectors = given.vectors,
                     .sort = given.sort ? given.sort : SHEAF_SORT_DISTANCE, .memory = given.memory,
                     .norm = given.norm, .dtype = given.dtype, .edges = given.edges,
                     .query_offsets_memory = given.query_offsets_memory,
                     .query_batch = given.query_batch, .edges_only = given.edges_only);
    return SHEAF_OK;
}

static sheaf_status read_box(sheaf_context *ctx, const void *options, sheaf_question *question) {
    const char *name = "sheaf_box_options";
    sheaf_box_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, name, &ctx->error));
    question->boxes = true;
    question->upper = given.upper;
    question->options =
        SHEAF_RADIUS(.queries = given.lower, .query_offsets = given.query_offsets,
                     .count_only = given.count_only, .sort = given.sort, .memory = given.memory,
                     .strategy = given.strategy, .edges = given.edges);
    return SHEAF_OK;
}

/* Puts an open list's rows in a `destination`. */
typedef sheaf_status collector(sheaf_context *ctx, sheaf_list *list, void *destination,
                               sheaf_totals *totals);

/* Small clouds of a lazy tree are searched directly, unless that gives up. `totals` is NULL only if
 * the question must not wait. */
static sheaf_status answer(sheaf_context *ctx, const sheaf_tree *tree,
                           const sheaf_question *question, collector *collect, void *destination,
                           sheaf_totals *totals) {
    sheaf_list list = {.search.question = *question};
    if (tree && tree->input) {
        sheaf_small small = {0};
        SHEAF_TRY(sheaf_small_open(ctx, tree, &list.search.question, &small, &list.source));
        if (list.source.count) {
            sheaf_status status = collect(ctx, &list, destination, totals);
            if (!totals || !totals->fault)
                return status;
            *totals = (sheaf_totals){0};
            sheaf_scratch_release(ctx, 0);
        }
    }
    sheaf_status status = sheaf_list_open(ctx, tree, question, &list);
    if (status == SHEAF_OK)
        status = collect(ctx, &list, destination, totals);
    sheaf_search_close(&list.search);
    return status;
}

static sheaf_status search(sheaf_context *ctx, const sheaf_tree *tree, reader *read,
                           const void *options, collector *collect, void *destination,
                           sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_question question = {.must_not_wait = !totals};
    sheaf_status status = read(ctx, options, &question);
    if (status == SHEAF_OK)
        status = answer(ctx, tree, &question, collect, destination, totals);
    return sheaf_context_leave(ctx, status);
}

static sheaf_status collect_rows(sheaf_context *ctx, sheaf_list *list, void *destination,
                                 sheaf_totals *totals) {
    const sheaf_memory memory = list->search.question.options.memory;
    const bool edges_only = list->search.question.options.edges_only;
    sheaf_status status;
    do
        status = sheaf_rows_collect(ctx, &list->source, memory, edges_only, destination);
    while (!sheaf_rows_are_hopeless(ctx, &list->source, memory, totals->needed) &&
           sheaf_list_retry(ctx, list, status));
    if (totals->fault) {
        sheaf_rows_reset(destination);
        totals->fault = SHEAF_ERROR_LIMIT;
    }
    return status;
}

static sheaf_status to_rows(sheaf_context *ctx, const sheaf_tree *tree, reader *read,
                            const void *options, sheaf_rows *rows) {
    if (!rows) {
        SHEAF_TRY(sheaf_context_enter(ctx));
        return sheaf_context_leave(ctx,
                                   SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "rows is NULL"));
    }
    sheaf_rows_reset(rows);
    return search(ctx, tree, read, options, collect_rows, rows, &rows->totals);
}

static sheaf_status collect_into(sheaf_context *ctx, sheaf_list *list, void *buffers,
                                 sheaf_totals *totals) {
    sheaf_status status;
    do
        status = sheaf_rows_collect_into(ctx, &list->source, buffers, totals);
    while (sheaf_list_retry(ctx, list, status));
    return status;
}

static sheaf_status to_buffers(sheaf_context *ctx, const sheaf_tree *tree, reader *read,
                               const void *options, const sheaf_buffers *buffers,
                               sheaf_totals *totals) {
    return search(ctx, tree, read, options, collect_into, (void *)buffers, totals);
}

static sheaf_status to_stream(sheaf_context *ctx, const sheaf_tree *tree, reader *read,
                              const void *options, const sheaf_row_stream *stream,
                              sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_question question = {0};
    sheaf_list list = {0};
    sheaf_status status = read(ctx, options, &question);
    if (status == SHEAF_OK)
        status = sheaf_list_open(ctx, tree, &question, &list);
    if (status == SHEAF_OK)
        status = sheaf_rows_stream(ctx, &list.source, stream, totals);
    sheaf_search_close(&list.search);
    return sheaf_context_leave(ctx, status);
}

sheaf_status sheaf_search_radius(sheaf_context *ctx, const sheaf_tree *tree,
                                 const sheaf_radius_options *options, sheaf_rows *rows) {
    return to_rows(ctx, tree, read_radius, options, rows);
}

sheaf_status sheaf_search_radius_into(sheaf_context *ctx, const sheaf_tree *tree,
                                      const sheaf_radius_options *options,
                                      const sheaf_buffers *buffers, sheaf_totals *totals) {
    return to_buffers(ctx, tree, read_radius, options, buffers, totals);
}

sheaf_status sheaf_search_radius_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                        const sheaf_radius_options *options,
                                        const sheaf_row_stream *stream, sheaf_totals *totals) {
    return to_stream(ctx, tree, read_radius, options, stream, totals);
}

sheaf_status sheaf_search_nearest(sheaf_context *ctx, const sheaf_tree *tree,
                                  const sheaf_nearest_options *options, sheaf_rows *rows) {
    return to_rows(ctx, tree, read_nearest, options, rows);
}

sheaf_status sheaf_search_nearest_into(sheaf_context *ctx, const sheaf_tree *tree,
                                       const sheaf_nearest_options *options,
                                       const sheaf_buffers *buffers, sheaf_totals *totals) {
    return to_buffers(ctx, tree, read_nearest, options, buffers, totals);
}

sheaf_status sheaf_search_nearest_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                         const sheaf_nearest_options *options,
                                         const sheaf_row_stream *stream, sheaf_totals *totals) {
    return to_stream(ctx, tree, read_nearest, options, stream, totals);
}

static sheaf_status read_dense(sheaf_context *ctx, const void *options, sheaf_question *question) {
    SHEAF_TRY(read_nearest(ctx, options, question));
    question->dense = true;
    if (question->options.cap > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "k is %" PRId64 ", past the limit of %d for a dense result",
                          question->options.cap, SHEAF_MAX_POINTS);
    return SHEAF_OK;
}

static sheaf_status collect_matrix(sheaf_context *ctx, sheaf_list *list, void *buffers,
                                   sheaf_totals *totals) {
    return sheaf_matrix_collect(ctx, list, buffers, totals);
}

sheaf_status sheaf_search_nearest_dense(sheaf_context *ctx, const sheaf_tree *tree,
                                        const sheaf_nearest_options *options,
                                        const sheaf_buffers *buffers, sheaf_totals *totals) {
    sheaf_totals unwanted; /* Only a GPU is spared anything without them. */
    return search(ctx, tree, read_dense, options, collect_matrix, (void *)buffers,
                  totals || (ctx && ctx->gpu) ? totals : &unwanted);
}

sheaf_status sheaf_search_box(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_box_options *options, sheaf_rows *rows) {
    return to_rows(ctx, tree, read_box, options, rows);
}

sheaf_status sheaf_search_box_into(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_box_options *options, const sheaf_buffers *buffers,
                                   sheaf_totals *totals) {
    return to_buffers(ctx, tree, read_box, options, buffers, totals);
}

sheaf_status sheaf_search_box_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                     const sheaf_box_options *options,
                                     const sheaf_row_stream *stream, sheaf_totals *totals) {
    return to_stream(ctx, tree, read_box, options, stream, totals);
}
