/* Counts, centroids, covariances and normals of neighbourhoods, in one search. */
#include "answers/call.h"
#include "answers/moments/nearest_moment_steps.h"
#include "core/options.h"
#include "rows/result/matrix.h"
#include "search/nearest/nearest_cpu.h"

#include <inttypes.h>

enum { COUNTS, CENTROIDS, COVARIANCES, EIGENVALUES, NORMALS, ARRAYS };

static sheaf_status read_viewpoint(sheaf_context *ctx, const double *viewpoint, describing *job) {
    job->has_viewpoint = viewpoint != NULL;
    if (!viewpoint)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_pointer_check(ctx, SHEAF_MEMORY_HOST, viewpoint, sizeof(double), "viewpoint"));
    for (int a = 0; a < job->dims; a++) {
        if (!isfinite(viewpoint[a]))
            return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                              "viewpoint[%d] is %g, but must be finite", a, viewpoint[a]);
        job->viewpoint[a] = viewpoint[a];
    }
    return SHEAF_OK;
}

/* Brings the longest vector between neighbours near the top of what can be squared and summed,
 * which leaves the most room for short ones. */
static sheaf_status choose_scale(sheaf_context *ctx, const sheaf_scope *scope, describing *job) {
    enum { TOP = 400, MOST = 1000, PAST_ANY_IMAGE = 210 };
    /* A square that underflows is within every radius. */
    int32_t exponent = ilogb(fmax(scope->ball.r, 0x1p-537));
    if (isinf(scope->ball.r2)) {
        SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof exponent, "moments", &job->exponent));
        SHEAF_TRY(measure_points(ctx, job, job->tree.count));
        SHEAF_TRY(sheaf_answer_read(ctx, &exponent, job->exponent, sizeof exponent));
        exponent -= DBL_MAX_EXP - 1;
    }
    /* Between images, rounding alone can leave a vector far longer than the radius. */
    if (scope->lattice.periodic && exponent < PAST_ANY_IMAGE)
        exponent = PAST_ANY_IMAGE;
    job->scale = ldexp(1, (int)sheaf_least(TOP - exponent, MOST));
    job->unscale = 1 / job->scale;
    return SHEAF_OK;
}

static sheaf_status summarise_boxes(sheaf_context *ctx, describing *job) {
    const sheaf_levels *levels = &job->tree.levels;
    job->boxes = sheaf_answer_room(ctx, levels->boxes, sizeof *job->boxes, "moments");
    if (!job->boxes)
        return SHEAF_ERROR_MEMORY;
    for (job->level = 0; job->level < levels->count; job->level++)
        SHEAF_TRY(sum_boxes(ctx, job, levels->size[job->level]));
    return SHEAF_OK;
}

/* Summarising the boxes takes a pass over the whole tree. A few queries are tried without it, and
 * may spend on their runs what that pass would. */
static sheaf_status describe_balls(sheaf_context *ctx, const sheaf_search *search, describing *job,
                                   sheaf_totals *totals) {
    enum { FEW = 256 }; /* Points of the tree for each query. */
    SHEAF_TRY(choose_scale(ctx, &search->scope, job));
    job->most_unboxed = job->tree.count / sheaf_greatest(job->queries.count, 1);
    int32_t needs_boxes = job->most_unboxed < FEW;
    sheaf_use_plan plan = {0};
    if (!needs_boxes) {
        SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof needs_boxes, "moments", &job->needs_boxes));
        SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
        SHEAF_TRY(describe(ctx, search, job, plan));
        SHEAF_TRY(sheaf_answer_read(ctx, &needs_boxes, job->needs_boxes, sizeof needs_boxes));
    }
    if (needs_boxes) {
        SHEAF_TRY(summarise_boxes(ctx, job));
        SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
        SHEAF_TRY(describe(ctx, search, job, plan));
    }
    return sheaf_answer_totals(ctx, plan.totals, totals);
}

static sheaf_status describe_by_matrix(sheaf_context *ctx, const sheaf_list *list,
                                       const describing *job, sheaf_totals *totals) {
    /* The matrix takes this much for each point or query, but always a little and one row. */
    enum { BYTES_A_POINT = 112, LEAST_BYTES = 1 << 16 };
    const sheaf_row_source *source = &list->source;
    describing_rows rows = {.job = *job,
                            .scope = list->search.scope,
                            .fill = {.rows = source->rows, .columns = source->columns}};
    sheaf_fill *fill = &rows.fill;
    fill->columns.by_position = true;
    fill->columns.width[SHEAF_SHIFTS] = rows.scope.lattice.periodic ? sizeof(int32_t) : 0;
    SHEAF_TRY(sheaf_matrix_count(ctx, list, &fill->matrix, &rows.totals));
    int64_t k = source->cap, queries = sheaf_view_end(&job->queries);
    if (!list->search.tree->lattice.periodic || list->search.question.options.nearest_image)
        k = fill->matrix.width = sheaf_least(k, sheaf_greatest(job->tree.count, 1));
    int64_t bytes = BYTES_A_POINT * sheaf_greatest(queries, job->tree.count) + LEAST_BYTES;
    int64_t row_bytes =
        k * (int64_t)(sheaf_columns_entry_bytes(&fill->columns) + source->fill_bytes);
    int64_t lines = sheaf_greatest(sheaf_least(bytes / row_bytes, queries), 1);
    SHEAF_TRY(sheaf_columns_take(ctx, &fill->columns, lines * k, "the nearest"));
    fill->matrix.lines = rows.lines =
        sheaf_answer_room(ctx, source->rows + 1, sizeof *rows.lines, "the nearest");
    if (!rows.lines)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(number_lines(ctx, &rows, queries));
    for (int64_t first = 0; first < queries; first += lines) {
        int64_t end = sheaf_least(first + lines, queries);
        int mark = ctx->scratch_count;
        fill->first = first * k;
        fill->end = end * k;
        SHEAF_TRY(source->fill(ctx, source->data, fill));
        sheaf_scratch_release(ctx, mark);
        SHEAF_TRY(describe_rows(ctx, &rows, end - first));
    }
    SHEAF_TRY(sheaf_answer_totals(ctx, rows.totals, totals));
    totals->needed += queries * k;
    return SHEAF_OK;
}

typedef struct describing_nearest {
    const describing *job;
    sheaf_matrix counted; /* It may have no lengths. */
} describing_nearest;

static int64_t begin_nearest(const void *data, const sheaf_scope *scope, int32_t position) {
    const describing_nearest *d = data;
    int32_t id = sheaf_view_id(&scope->queries, position);
    expect_moments(d->job, id);
    return d->counted.lengths ? sheaf_greatest(d->counted.lengths[id], 1) : d->counted.width;
}

/* Inlining lets the sums be compiled for positions in open space. */
static __attribute__((flatten)) void end_nearest(const void *data, const sheaf_seeker *s) {
    const describing *job = ((const describing_nearest *)data)->job;
    neighbour_list list = {(int32_t)s->held, s->list.positions, s->list.images};
    describe_list(s->walk->scope, job, &s->query, &list);
}

static sheaf_status describe_nearest(sheaf_context *ctx, const sheaf_list *list,
                                     const describing *job, sheaf_totals *totals) {
    if (ctx->gpu)
        return describe_by_matrix(ctx, list, job, totals);
    const sheaf_search *search = &list->search;
    describing_nearest d = {job, {.width = list->source.cap}};
    /* Only a count refuses rows that the limit on images leaves short. It also keeps a k that is
     * far above any row from taking memory. */
    if (search->radius_was_cut ||
        (search->tree->lattice.periodic && list->source.cap > job->tree.finite))
        SHEAF_TRY(sheaf_matrix_count(ctx, list, &d.counted, &(sheaf_totals *){NULL}));
    const sheaf_nearest_use use = {begin_nearest, end_nearest, &d, SHEAF_SORT_DISTANCE};
    return sheaf_seek_nearest_cpu(ctx, search, &use, totals);
}

static sheaf_status answer(sheaf_context *ctx, const sheaf_list *list, const double *viewpoint,
                           const sheaf_moments *wanted, sheaf_totals *totals) {
    const sheaf_search *search = &list->search;
    sheaf_memory memory = search->question.options.memory;
    describing job = {
        .tree = search->scope.tree, .queries = search->scope.queries, .dims = search->tree->dims};
    SHEAF_TRY(read_viewpoint(ctx, viewpoint, &job));
    size_t count = (size_t)job.queries.count, vectors = count * (size_t)job.dims * sizeof(double);
    sheaf_answer arrays[ARRAYS] = {
        [COUNTS] = {"counts", wanted->counts, count * sizeof(int64_t), NULL},
        [CENTROIDS] = {"centroids", wanted->centroids, vectors, NULL},
        [COVARIANCES] = {"covariances", wanted->covariances, vectors * (size_t)job.dims, NULL},
        [EIGENVALUES] = {"eigenvalues", wanted->eigenvalues, vectors, NULL},
        [NORMALS] = {"normals", wanted->normals, vectors, NULL}};
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(double), arrays, ARRAYS));
    job.out = (sheaf_moments){.counts = arrays[COUNTS].data,
                              .centroids = arrays[CENTROIDS].data,
                              .covariances = arrays[COVARIANCES].data,
                              .eigenvalues = arrays[EIGENVALUES].data,
                              .normals = arrays[NORMALS].data};
    SHEAF_TRY(blank_moments(ctx, &job, job.queries.count));
    SHEAF_TRY(search->question.nearest ? describe_nearest(ctx, list, &job, totals)
                                       : describe_balls(ctx, search, &job, totals));
    return sheaf_answers_deliver(ctx, memory, arrays, ARRAYS);
}

static sheaf_status search_moments(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_moment_options *options,
                                   const sheaf_moments *moments, sheaf_totals *totals) {
    const char *name = "sheaf_moment_options";
    sheaf_moment_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, name, &ctx->error));
    if (!moments)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "moments is NULL");
    sheaf_moments wanted;
    SHEAF_TRY(sheaf_options_read(&wanted, sizeof wanted, moments, "sheaf_moments", &ctx->error));
    SHEAF_TRY(sheaf_memory_check(ctx, &wanted.memory, NULL, "the result"));
    if (given.k < 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "k is negative (%" PRId64 ")",
                          given.k);
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    SHEAF_TRY(sheaf_space_check(ctx, tree, "moments"));
    sheaf_question question = {
        .options = SHEAF_RADIUS(.radius = given.k && given.radius == 0 ? INFINITY : given.radius,
                                .queries = given.queries, .query_offsets = given.query_offsets,
                                .exclude_self = given.exclude_self, .cap = given.k,
                                .nearest_image = given.nearest_image, .memory = wanted.memory),
        .nearest = given.k};
    sheaf_list list = {0};
    sheaf_totals found = {0};
    sheaf_status status = given.k ? sheaf_list_open(ctx, tree, &question, &list)
                                  : sheaf_search_open(ctx, tree, &question, &list.search);
    if (status == SHEAF_OK)
        status = answer(ctx, &list, given.viewpoint, &wanted, &found);
    sheaf_search_close(&list.search);
    if (status == SHEAF_OK && totals)
        *totals = found;
    return status;
}

sheaf_status sheaf_search_moments(sheaf_context *ctx, const sheaf_tree *tree,
                                  const sheaf_moment_options *options, const sheaf_moments *moments,
                                  sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, search_moments(ctx, tree, options, moments, totals));
}
