/* Counts, centroids, covariances and normals of neighbourhoods, in one search. */
#include "answers/call.h"
#include "answers/moment_steps.h"
#include "core/options.h"

typedef struct moment_request {
    const double *viewpoint;
    sheaf_moments moments;
} moment_request;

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
    if (scope->cell.lattice.periodic && exponent < PAST_ANY_IMAGE)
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

static sheaf_status answer(sheaf_context *ctx, sheaf_search *search, const void *request,
                           sheaf_totals *totals) {
    const moment_request *asked = request;
    const sheaf_moments *wanted = &asked->moments;
    sheaf_memory memory = search->question.options.memory;
    SHEAF_TRY(sheaf_space_check(ctx, search->tree, "moments"));
    describing job = {
        .tree = search->scope.tree, .queries = search->scope.queries, .dims = search->tree->dims};
    SHEAF_TRY(read_viewpoint(ctx, asked->viewpoint, &job));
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
    sheaf_use_plan plan = {0};
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
    SHEAF_TRY(choose_scale(ctx, &search->scope, &job));
    SHEAF_TRY(summarise_boxes(ctx, &job));

    SHEAF_TRY(blank_moments(ctx, &job, job.queries.count));
    SHEAF_TRY(describe(ctx, search, &job, plan));
    SHEAF_TRY(sheaf_answer_totals(ctx, plan.totals, totals));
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
    moment_request asked = {.viewpoint = given.viewpoint};
    sheaf_moments *wanted = &asked.moments;
    SHEAF_TRY(sheaf_options_read(wanted, sizeof *wanted, moments, "sheaf_moments", &ctx->error));
    sheaf_radius_options radius =
        SHEAF_RADIUS(.radius = given.radius, .queries = given.queries,
                     .query_offsets = given.query_offsets, .exclude_self = given.exclude_self,
                     .nearest_image = given.nearest_image, .memory = wanted->memory);
    return sheaf_answer_question(ctx, tree, radius, answer, &asked, totals);
}

sheaf_status sheaf_search_moments(sheaf_context *ctx, const sheaf_tree *tree,
                                  const sheaf_moment_options *options, const sheaf_moments *moments,
                                  sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, search_moments(ctx, tree, options, moments, totals));
}
