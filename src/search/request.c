#include "search/request.h"

#include "collect/strategy.h"
#include "search/shape/rare_types.h"
#include "search/shape/shape.h"
#include "search/summary.h"
#include "tree/layout_cpu.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

sheaf_status sheaf_space_check(sheaf_context *ctx, const sheaf_tree *tree, const char *what) {
    if (tree->dims > 3)
        return REFUSE("%s need 1, 2 or 3 dimensions, but the tree has %d", what, tree->dims);
    if (tree->boxsize.data)
        return REFUSE("%s cannot go with a tree that has a boxsize", what);
    return SHEAF_OK;
}

static sheaf_status check_measure(sheaf_context *ctx, const sheaf_tree *tree,
                                  sheaf_radius_options *options) {
    if (options->norm == 0)
        options->norm = 2;
    if (!(options->norm >= 1))
        return REFUSE("norm is %g, but must be from 1 to infinity", options->norm);
    if (options->norm != 2 && (ctx->gpu || tree->lattice.periodic))
        return REFUSE("norm is %g, but %s", options->norm,
                      ctx->gpu ? "a GPU takes only 2: use the CPU"
                               : "a periodic cell takes only 2: use a boxsize");
    if (options->shifts || options->vectors)
        return sheaf_space_check(ctx, tree, options->shifts ? "shifts" : "vectors");
    return SHEAF_OK;
}

static bool has_queries(const sheaf_question *question) {
    const sheaf_points *queries = &question->options.queries;
    return question->boxes || queries->data || queries->count || queries->dims || queries->type;
}

static sheaf_status check_entries(sheaf_context *ctx, const sheaf_radius_options *options) {
    if ((unsigned)options->sort > SHEAF_SORT_DISTANCE)
        return REFUSE("sort %d is not a sheaf_sort", (int)options->sort);
    if (options->cap < 0)
        return REFUSE("cap is negative (%" PRId64 ")", options->cap);
    if (options->dtype && !sheaf_type_is_real(options->dtype))
        return REFUSE("dtype must be SHEAF_FLOAT32 or SHEAF_FLOAT64");
    if ((unsigned)options->edges > SHEAF_EDGES_POINT_FIRST)
        return REFUSE("edges %d is not a sheaf_edges", (int)options->edges);
    if (options->edges_only && !options->edges)
        return REFUSE("edges_only needs edges");
    const char *of_entries = options->distances ? "distances"
                             : options->sort    ? "sort"
                             : options->shifts  ? "shifts"
                             : options->vectors ? "vectors"
                             : options->cap     ? "cap"
                             : options->edges   ? "edges"
                                                : NULL;
    if (options->count_only && of_entries)
        return REFUSE("count_only returns no entries, so it cannot go with %s", of_entries);
    return sheaf_strategy_check(options->strategy, &ctx->error);
}

static sheaf_status check_points(sheaf_context *ctx, const sheaf_tree *tree, sheaf_points *points,
                                 const char *name) {
    SHEAF_TRY(sheaf_source_check(ctx, points, name));
    if (points->dims != tree->dims)
        return REFUSE("%s have %d dimensions (dims), but the tree has %d", name, points->dims,
                      tree->dims);
    return SHEAF_OK;
}

static sheaf_status check_boxes(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *q) {
    if (tree->lattice.periodic)
        return REFUSE("boxes cannot be searched in a periodic cell");
    SHEAF_TRY(sheaf_space_check(ctx, tree, "boxes"));
    if (q->options.sort == SHEAF_SORT_DISTANCE)
        return REFUSE("sort: a box has no distance to sort by");
    SHEAF_TRY(check_points(ctx, tree, &q->upper, "upper corners"));
    if (q->upper.count != q->options.queries.count)
        return REFUSE("there are %" PRId64
                      " lower corners, but the count of upper ones is %" PRId64,
                      q->options.queries.count, q->upper.count);
    return SHEAF_OK;
}

static sheaf_status check_queries(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *q) {
    sheaf_radius_options *options = &q->options;
    SHEAF_TRY(check_points(ctx, tree, &options->queries, q->boxes ? "lower corners" : "queries"));
    if (options->exclude_self)
        return REFUSE("exclude_self needs the tree's own points: separate queries have no self "
                      "among them");
    if (options->half)
        return REFUSE("half needs the tree's own points, not separate queries");
    const bool batched = options->query_offsets || sheaf_array_is_given(&options->query_batch);
    if (batched != sheaf_tree_is_batch(tree))
        return REFUSE("%s %s", options->query_batch.type ? "query_batch" : "query_offsets",
                      batched ? "is given, but the tree is not a batch of clouds"
                              : "is NULL, but the tree is a batch of clouds");
    q->batch = (sheaf_batch_input){
        .points = options->queries.count,
        .clouds = sheaf_tree_clouds(tree),
        .offsets = {.data = options->query_offsets, .memory = options->query_offsets_memory},
        .numbers = options->query_batch,
        .of_queries = true};
    SHEAF_TRY(sheaf_batch_check(ctx, &q->batch));
    return q->boxes ? check_boxes(ctx, tree, q) : SHEAF_OK;
}

sheaf_status sheaf_question_check(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *q) {
    sheaf_radius_options *options = &q->options;
    SHEAF_TRY(sheaf_shape_check(ctx, options, has_queries(q)));
    SHEAF_TRY(check_entries(ctx, options));
    SHEAF_TRY(check_measure(ctx, tree, options));
    if (has_queries(q))
        SHEAF_TRY(check_queries(ctx, tree, q));
    else if (options->query_offsets || sheaf_array_is_given(&options->query_batch))
        return REFUSE("%s is given, but there are no separate queries",
                      options->query_offsets ? "query_offsets" : "query_batch");
    if (options->memory == SHEAF_MEMORY_DEFAULT)
        options->memory = has_queries(q) ? options->queries.memory : tree->origin;
    /* The order in which the nearest are chosen depends on which other rows are being filled. */
    if (options->cap && !options->sort)
        options->sort = SHEAF_SORT_DISTANCE;
    options->cap = sheaf_least(options->cap, SHEAF_MAX_POINTS);
    return sheaf_memory_check(ctx, &options->memory, NULL, "the result");
}

static sheaf_status bring_to_device(sheaf_context *ctx, sheaf_points *points) {
    return points->memory == sheaf_context_memory(ctx) ? SHEAF_OK
                                                       : sheaf_source_upload(ctx, points);
}

/* Testing a query against every point of a small tree costs less than ordering it, if the test is
 * that of equal balls. */
static bool order_is_wasted(const sheaf_context *ctx, const sheaf_search *s) {
    enum { FEW_ON_CPU = 128, FEW_ON_GPU = 256 };
    const sheaf_radius_options *options = &s->question.options;
    bool few =
        ctx->gpu ? s->tree->count <= FEW_ON_GPU && !s->tree->clouds : s->tree->finite <= FEW_ON_CPU;
    return few && !s->question.boxes && !options->cap && !sheaf_array_is_given(&options->radii) &&
           !s->tree->lattice.periodic && !sheaf_measure_of(s->tree, options->norm).general;
}

/* Such queries are one group in any order. */
static bool fit_one_leaf(const sheaf_context *ctx, const sheaf_points *queries) {
    return !ctx->gpu && queries->count <= SHEAF_WIDTH;
}

static sheaf_status order_queries(sheaf_context *ctx, sheaf_search *s) {
    const sheaf_question *q = &s->question;
    sheaf_points queries = q->options.queries;
    if (q->boxes) {
        s->scope.lower = queries;
        s->scope.upper = q->upper;
        SHEAF_TRY(bring_to_device(ctx, &s->scope.lower));
        SHEAF_TRY(bring_to_device(ctx, &s->scope.upper));
    }
    int mark = ctx->scratch_count;
    if (q->boxes)
        SHEAF_TRY(sheaf_box_middles(ctx, &s->scope.lower, &s->scope.upper, &queries));
    /* On a GPU the curve builder waits to check its keys. */
    sheaf_tree_plan plan = {.builder = ctx->gpu && q->must_not_wait ? SHEAF_BUILDER_KD
                                                                    : SHEAF_BUILDER_AUTO,
                            .lattice = s->tree->lattice,
                            .clouds = s->tree->clouds,
                            .boxsize = s->tree->boxsize.data,
                            .as_given = fit_one_leaf(ctx, &queries) || order_is_wasted(ctx, s),
                            .searched = s->tree};
    SHEAF_TRY(sheaf_batch_offsets(ctx, &q->batch, &plan.offsets));
    s->queries = &s->ordered;
    SHEAF_TRY(sheaf_tree_init(ctx, queries, &plan, &s->ordered));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

static sheaf_status make_scope(sheaf_context *ctx, sheaf_search *s) {
    const sheaf_radius_options *options = &s->question.options;
    sheaf_scope *scope = &s->scope;
    scope->tree = sheaf_view_of(s->tree);
    scope->queries = sheaf_view_of(s->queries);
    scope->lattice = s->tree->lattice;
    scope->lattices = s->tree->lattices;
    scope->shape = s->question.boxes ? SHEAF_SHAPE_BOX : SHEAF_SHAPE_BALL;
    scope->exclude_self = options->exclude_self;
    scope->half = options->half;
    scope->measure = sheaf_measure_of(s->tree, options->norm);
    SHEAF_TRY(sheaf_shape_make(ctx, options, scope));
    if (scope->shape == SHEAF_SHAPE_TABLE && !sheaf_tree_is_flat(s->tree))
        SHEAF_TRY(sheaf_charge_rare_types(ctx, options, scope));
    if (ctx->gpu && options->half && (options->cap || options->count_only) &&
        !sheaf_tree_is_flat(s->tree)) {
        SHEAF_TRY(sheaf_summarise(ctx, &scope->tree, NULL, SHEAF_FOLD_LEAST, &scope->box_ids));
        SHEAF_TRY(
            sheaf_summarise(ctx, &scope->tree, NULL, SHEAF_FOLD_GREATEST, &scope->box_last_ids));
    }
    return scope->lattice.periodic ? sheaf_search_limit_images(ctx, s) : SHEAF_OK;
}

/* Leaves are cut up where that gives an idle GPU more to do. Queries that are far sparser than the
 * points would meet different ones anyway, so they go alone. */
static sheaf_grouping group_queries(const sheaf_gpu *gpu, const sheaf_search *s) {
    /* Groups on each processor, and points for each query. */
    enum { LEAF_BITS = 5, IDLE = 8, FEW = 64, SPARSE = 64 };
    if (!gpu)
        return (sheaf_grouping){.groups = s->queries->levels.size[0]};
    int64_t count = s->queries->count, processors = gpu->processors;
    sheaf_grouping by = {.compact_bits = LEAF_BITS};
    while (by.compact_bits && count >> (by.compact_bits - 1) < IDLE * processors)
        by.compact_bits--;
    by.bits = s->tree->count >= SPARSE * count ? 0 : by.compact_bits;
    if (s->question.nearest) /* It has no radius by which to judge. */
        by.compact_bits = by.bits;
    by.groups = (int32_t)sheaf_ceil_div(count, 1 << by.bits);
    by.few = by.groups < FEW * processors;
    return by;
}

/* A lazy tree that counts its own clouds takes in those that only the queries have. */
static sheaf_status open_tree(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_question *question) {
    SHEAF_TRY(sheaf_tree_check(ctx, tree));
    if (!tree->input)
        return sheaf_tree_open(ctx, tree);
    sheaf_batch_input queries = {.points = question->options.query_batch.count,
                                 .numbers = question->options.query_batch,
                                 .of_queries = true};
    int64_t clouds = 0;
    SHEAF_TRY(sheaf_batch_check(ctx, &queries));
    if (!sheaf_tree_clouds(tree))
        SHEAF_TRY(sheaf_batch_count_clouds(ctx, &queries, &clouds));
    return sheaf_tree_build_now(ctx, tree, clouds, question->must_not_wait);
}

sheaf_status sheaf_search_open(sheaf_context *ctx, const sheaf_tree *tree,
                               const sheaf_question *question, sheaf_search *search) {
    SHEAF_TRY(open_tree(ctx, tree, question));
    search->question = *question;
    search->tree = search->queries = tree;
    SHEAF_TRY(sheaf_question_check(ctx, tree, &search->question));
    if (has_queries(&search->question))
        SHEAF_TRY(order_queries(ctx, search));
    search->grouping = group_queries(ctx->gpu, search);
    return make_scope(ctx, search);
}

void sheaf_search_close(sheaf_search *search) {
    sheaf_tree_clear(&search->ordered);
}
