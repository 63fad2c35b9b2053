#include "search/request.h"

#include "collect/strategy.h"
#include "search/shape/shape.h"
#include "search/summary.h"
#include "search/walk/images.h"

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
    if (!options->query_offsets != !tree->clouds)
        return REFUSE("query_offsets %s", tree->clouds
                                              ? "is NULL, but the tree is a batch of clouds"
                                              : "is given, but the tree is not a batch of clouds");
    if (tree->clouds)
        SHEAF_TRY(sheaf_offsets_check(ctx, options->query_offsets, tree->clouds,
                                      options->queries.count, "query_offsets"));
    return q->boxes ? check_boxes(ctx, tree, q) : SHEAF_OK;
}

static sheaf_status check_question(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *q) {
    sheaf_radius_options *options = &q->options;
    SHEAF_TRY(sheaf_shape_check(ctx, options, has_queries(q)));
    SHEAF_TRY(check_entries(ctx, options));
    SHEAF_TRY(check_measure(ctx, tree, options));
    if (has_queries(q))
        SHEAF_TRY(check_queries(ctx, tree, q));
    else if (options->query_offsets)
        return REFUSE("query_offsets is given, but there are no separate queries");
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
    sheaf_tree_plan plan = {ctx->gpu && q->must_not_wait ? SHEAF_BUILDER_KD : SHEAF_BUILDER_AUTO,
                            s->tree->lattice,
                            q->options.query_offsets,
                            s->tree->clouds,
                            s->tree->boxsize.data,
                            order_is_wasted(ctx, s),
                            s->tree};
    s->queries = &s->ordered;
    SHEAF_TRY(sheaf_tree_init(ctx, queries, &plan, &s->ordered));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

static double dot(const double a[3], const double b[3]) {
    return sheaf_dot(a[0], b[0], a[1], b[1], a[2], b[2]);
}

/* The most cells along vector a between a query and any of the `wanted` nearest images of a point.
 * If the vector d to an image has d.b > wanted * b.b / 2 for a cell vector b, taking b off up to
 * `wanted` times gives as many nearer ones. And a block of that many cells about the query holds as
 * many images. */
static double span_of_nearest(const sheaf_lattice *lattice, int a, double wanted) {
    double side = ceil(pow(wanted, 1.0 / __builtin_popcount(lattice->periodic)));
    double by_steps = 0, by_block = 0;
    for (int b = 0; b < 3; b++) {
        double length2 = dot(lattice->cell[b], lattice->cell[b]);
        by_steps += fabs(dot(lattice->dual[a], lattice->dual[b])) * wanted * length2 / 2;
        by_block += side * sqrt(length2) / 2 * lattice->dual_length[a];
    }
    return fmin(by_steps, by_block);
}

void sheaf_search_spare_images(sheaf_search *search, int64_t wanted) {
    sheaf_scope *scope = &search->scope;
    for (int a = 0; a < 3; a++)
        if (scope->cell.lattice.periodic >> a & 1)
            scope->cell.span[a] =
                fmin(scope->cell.span[a], span_of_nearest(&scope->cell.lattice, a, (double)wanted));
}

sheaf_status sheaf_nearest_too_far(sheaf_context *ctx, int64_t k) {
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                      "the %" PRId64 " nearest to some query are not within a radius of %d heights "
                      "of the periodic cell, which is the limit",
                      k, SHEAF_MOST_SPAN);
}

/* The nearest are seldom as far as they may be, so the limit on images becomes their radius. Unless
 * it plainly holds too few, counting them shows whether it was enough. */
static sheaf_status cut_radius(sheaf_context *ctx, sheaf_search *s, double radius) {
    const sheaf_radius_options *options = &s->question.options;
    sheaf_scope *scope = &s->scope;
    double longest_row = (double)s->tree->count;
    scope->ball = sheaf_ball_of(radius, radius * radius);
    for (int a = 0; a < 3; a++) {
        scope->cell.span[a] =
            fmin(scope->cell.span[a], radius * scope->cell.lattice.dual_length[a]);
        longest_row *= sheaf_images_within(scope->cell.span[a]);
    }
    if (s->tree->count && !options->nearest_image && longest_row < (double)options->cap)
        return sheaf_nearest_too_far(ctx, options->cap);
    return SHEAF_OK;
}

static sheaf_status limit_images(sheaf_context *ctx, sheaf_search *s) {
    const sheaf_question *q = &s->question;
    sheaf_scope *scope = &s->scope;
    /* One more than k, since self may be left out. */
    double wanted = q->options.nearest_image ? 1 : q->nearest ? (double)q->options.cap + 1 : 0;
    double longest_row = (double)s->tree->count, most_dual = 0;
    for (int a = 0; a < 3; a++) {
        if (!(scope->cell.lattice.periodic >> a & 1))
            continue;
        double span = scope->ball.r * scope->cell.lattice.dual_length[a];
        scope->cell.span[a] =
            wanted ? fmin(span, span_of_nearest(&scope->cell.lattice, a, wanted)) : span;
        bool too_far = scope->cell.span[a] > SHEAF_MOST_SPAN + SHEAF_WRAP_SLACK;
        s->radius_was_cut |= too_far;
        if (too_far && !q->nearest)
            return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                              "%s %g heights of the periodic cell, past the limit of %d",
                              wanted ? "the nearest images may lie in a radius of"
                                     : "the radius is",
                              scope->cell.span[a], SHEAF_MOST_SPAN);
        longest_row *= sheaf_images_within(scope->cell.span[a]);
        most_dual = fmax(most_dual, scope->cell.lattice.dual_length[a]);
    }
    if (!wanted && longest_row > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "the radius spans so many periodic cells that a row could have %.0f "
                          "images, past the limit of %d",
                          longest_row, SHEAF_MAX_POINTS);
    if (s->radius_was_cut)
        SHEAF_TRY(cut_radius(ctx, s, SHEAF_MOST_SPAN / most_dual));
    /* Images of a point are at least a height apart. */
    double unique = (0.5 - SHEAF_WRAP_SLACK) / most_dual;
    scope->cell.unique2 = unique * unique;
    scope->nearest_image = q->options.nearest_image && scope->ball.r2 >= scope->cell.unique2;
    return SHEAF_OK;
}

static sheaf_status make_scope(sheaf_context *ctx, sheaf_search *s) {
    const sheaf_radius_options *options = &s->question.options;
    sheaf_scope *scope = &s->scope;
    scope->tree = sheaf_view_of(s->tree);
    scope->queries = sheaf_view_of(s->queries);
    scope->cell.lattice = s->tree->lattice;
    scope->shape = s->question.boxes ? SHEAF_SHAPE_BOX : SHEAF_SHAPE_BALL;
    scope->exclude_self = options->exclude_self;
    scope->half = options->half;
    scope->measure = sheaf_measure_of(s->tree, options->norm);
    SHEAF_TRY(sheaf_shape_make(ctx, options, scope));
    if (ctx->gpu && options->half && (options->cap || options->count_only) &&
        !sheaf_tree_is_flat(s->tree)) {
        SHEAF_TRY(sheaf_summarise(ctx, &scope->tree, NULL, SHEAF_FOLD_LEAST, &scope->box_ids));
        SHEAF_TRY(
            sheaf_summarise(ctx, &scope->tree, NULL, SHEAF_FOLD_GREATEST, &scope->box_last_ids));
    }
    return scope->cell.lattice.periodic ? limit_images(ctx, s) : SHEAF_OK;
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

sheaf_status sheaf_search_open(sheaf_context *ctx, const sheaf_tree *tree,
                               const sheaf_question *question, sheaf_search *search) {
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    search->question = *question;
    search->tree = search->queries = tree;
    SHEAF_TRY(check_question(ctx, tree, &search->question));
    if (has_queries(&search->question))
        SHEAF_TRY(order_queries(ctx, search));
    search->grouping = group_queries(ctx->gpu, search);
    return make_scope(ctx, search);
}

void sheaf_search_close(sheaf_search *search) {
    sheaf_tree_clear(&search->ordered);
}
