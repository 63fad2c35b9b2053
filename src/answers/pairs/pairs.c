/* Pair counts in bins of distance, with or without weights. */
#include "sheaf/answers.h"

#include "answers/call.h"
#include "answers/pairs/pairs.h"
#include "answers/pairs/table_steps.h"
#include "core/options.h"
#include "search/summary.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

typedef struct pair_request {
    sheaf_pair_options options;
    int64_t *counts;
    double *sums;
} pair_request;

enum { COUNTS, SUMS, ARRAYS };

static sheaf_status check_edges(sheaf_context *ctx, const double *edges, int64_t bins) {
    if (bins < 1)
        return REFUSE("bins is %" PRId64 ", but must be at least 1", bins);
    if (bins > SHEAF_MAX_PAIR_BINS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "bins is %" PRId64 ", past the limit of %d", bins, SHEAF_MAX_PAIR_BINS);
    SHEAF_TRY(sheaf_pointer_check(ctx, SHEAF_MEMORY_HOST, edges, sizeof *edges, "edges"));
    for (int b = 0; b < bins; b++) {
        if (!(edges[b] >= 0))
            return REFUSE("edges[%d] is %g, but a radius must be zero or more", b, edges[b]);
        if (b && edges[b] <= edges[b - 1])
            return REFUSE("edges must rise, but edges[%d] is %g and edges[%d] is %g", b - 1,
                          edges[b - 1], b, edges[b]);
    }
    return SHEAF_OK;
}

static sheaf_status set_weights(sheaf_context *ctx, const sheaf_search *search,
                                const sheaf_pair_options *options, pairing *job) {
    const sheaf_scope *scope = &search->scope;
    bool separate = search->queries != search->tree;
    if (sheaf_array_is_given(&options->weights)) {
        SHEAF_TRY(
            sheaf_order_values(ctx, &scope->tree, options->weights, "weights", &job->weights));
        SHEAF_TRY(
            sheaf_summarise(ctx, &scope->tree, job->weights, SHEAF_FOLD_SUM, &job->box_weights));
    }
    job->query_weights = separate ? NULL : job->weights;
    if (!sheaf_array_is_given(&options->query_weights))
        return SHEAF_OK;
    if (!separate)
        return REFUSE("query_weights is given, but there are no separate queries");
    return sheaf_order_values(ctx, &scope->queries, options->query_weights, "query_weights",
                              &job->query_weights);
}

static int64_t bin_cells(const sheaf_context *ctx) {
    return ctx->gpu ? (int64_t)SHEAF_GPU_LANES : (int64_t)CPU_BIN_CELLS;
}

/* How many tables to have in about `bytes`. The order of sums follows from it, so it must not
 * depend on the threads or the free memory. */
static int32_t tables_within(const sheaf_context *ctx, int64_t queries, int32_t bins,
                             int64_t bytes) {
    enum { MOST_ON_CPU = 256, MOST_ON_GPU = 8192 };
    int64_t leaves = sheaf_ceil_div(queries, sheaf_group_lanes(ctx));
    int64_t fit = bytes / (bins * bin_cells(ctx) * (int64_t)sizeof(double));
    return (int32_t)sheaf_greatest(
        sheaf_least(sheaf_least(leaves, fit), ctx->gpu ? MOST_ON_GPU : MOST_ON_CPU), 1);
}

static sheaf_status make_tables(sheaf_context *ctx, int64_t queries, bool weighted, pairing *job,
                                sheaf_use_plan *plan) {
    /* Counts stay in a GPU's cache. Its sums need a table for each warp that is to run. */
    enum { COUNT_BYTES = 8 << 20, SUM_BYTES_A_QUERY = 256, MOST_SUM_BYTES = 256 << 20 };
    int64_t table = job->bins * bin_cells(ctx);
    int64_t sum_bytes = sheaf_least(COUNT_BYTES + queries * SUM_BYTES_A_QUERY, MOST_SUM_BYTES);
    job->count_tables = tables_within(ctx, queries, job->bins, COUNT_BYTES);
    plan->workers = !ctx->gpu  ? job->count_tables
                    : weighted ? tables_within(ctx, queries, job->bins, sum_bytes)
                               : 0;
    if (weighted)
        SHEAF_TRY(
            sheaf_answer_zeros(ctx, plan->workers * table, sizeof(double), "sums", &job->sums));
    return sheaf_answer_zeros(ctx, job->count_tables * table, sizeof(int64_t), "counts",
                              &job->counts);
}

/* Adds tables of one type in place, a few at a time, and then the cells of each bin. */
static sheaf_status add_tables(sheaf_context *ctx, adding result, int64_t tables, int32_t bins) {
    enum { AT_A_TIME = 32 };
    int64_t cells = bin_cells(ctx), table = bins * cells;
    adding fold = {result.counts,
                   result.sums,
                   (int64_t *)result.counts,
                   (double *)result.sums,
                   1,
                   0,
                   AT_A_TIME,
                   0};
    for (fold.end = tables * table; fold.end > table; fold.end = fold.step) {
        fold.step = sheaf_ceil_div(fold.end / table, AT_A_TIME) * table;
        SHEAF_TRY(add_cells(ctx, &fold, fold.step));
    }
    result.spacing = result.terms = cells;
    result.step = 1;
    result.end = table;
    return add_cells(ctx, &result, bins);
}

/* A search that meets each pair once does not know their number. */
static sheaf_status total_pairs(sheaf_context *ctx, const int64_t *counts, int32_t bins,
                                sheaf_totals *totals) {
    adding all = {
        .counts = counts, .to_counts = &totals->needed, .step = 1, .terms = bins, .end = bins};
    return add_cells(ctx, &all, 1);
}

/* Halves the work. The steps also take over the two filters, which would bar whole boxes. */
static void meet_pairs_once(sheaf_scope *scope, pairing *job) {
    job->times = scope->half ? 1 : 2;
    job->with_self = !scope->exclude_self && scope->ball.r2 >= 0;
    scope->half = scope->exclude_self = false;
    scope->earlier_only = true;
}

static sheaf_status answer(sheaf_context *ctx, sheaf_search *search, const void *request,
                           sheaf_totals *totals) {
    const pair_request *asked = request;
    const sheaf_pair_options *options = &asked->options;
    sheaf_scope *scope = &search->scope;
    sheaf_memory memory = search->question.options.memory;
    pairing job = {.bins = (int32_t)options->bins, .times = 1};
    /* The two ends of a pair may break a tie for the nearest image in different bins. */
    if (search->queries == search->tree && !scope->nearest_image)
        meet_pairs_once(scope, &job);

    size_t bytes = (size_t)job.bins * sizeof(double);
    sheaf_answer arrays[ARRAYS] = {[COUNTS] = {"counts", asked->counts, bytes, NULL},
                                   [SUMS] = {"sums", asked->sums, bytes, NULL}};
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(double), arrays, ARRAYS));
    int64_t *counts = arrays[COUNTS].data;
    if (!counts && !(counts = sheaf_answer_room(ctx, 1, bytes, "counts")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_guide_make(ctx, scope, options->edges, job.bins, &job.guide));
    SHEAF_TRY(set_weights(ctx, search, options, &job));
    bool weighted = asked->sums && (job.weights || job.query_weights);
    sheaf_use_plan plan = {0};
    SHEAF_TRY(sheaf_answer_zeros(ctx, 1, sizeof *totals, "the totals", &plan.totals));
    SHEAF_TRY(make_tables(ctx, scope->queries.count, weighted, &job, &plan));

    SHEAF_TRY(SHEAF_ON_GPU(ctx->gpu) ? sheaf_pair_up_gpu(ctx, search, &job, plan)
                                     : sheaf_pair_up_cpu(ctx, search, &job, plan));
    double *sums = arrays[SUMS].data;
    adding of_counts = {
        .counts = job.counts, .to_counts = counts, .to_sums = weighted ? NULL : sums};
    SHEAF_TRY(add_tables(ctx, of_counts, job.count_tables, job.bins));
    if (weighted)
        SHEAF_TRY(
            add_tables(ctx, (adding){.sums = job.sums, .to_sums = sums}, plan.workers, job.bins));
    SHEAF_TRY(total_pairs(ctx, counts, job.bins, plan.totals));
    SHEAF_TRY(sheaf_answer_totals(ctx, plan.totals, totals));
    totals->max_row = 0;
    return sheaf_answers_deliver(ctx, memory, arrays, ARRAYS);
}

static sheaf_status search_pairs(sheaf_context *ctx, const sheaf_tree *tree,
                                 const sheaf_pair_options *options, pair_request asked,
                                 sheaf_totals *totals) {
    const char *name = "sheaf_pair_options";
    sheaf_pair_options *given = &asked.options;
    SHEAF_TRY(sheaf_options_read(given, sizeof *given, options, name, &ctx->error));
    SHEAF_TRY(check_edges(ctx, given->edges, given->bins));
    sheaf_radius_options radius =
        SHEAF_RADIUS(.radius = given->edges[given->bins - 1], .queries = given->queries,
                     .query_offsets = given->query_offsets, .exclude_self = given->exclude_self,
                     .half = given->half, .nearest_image = given->nearest_image,
                     .strict = given->strict, .memory = given->memory, .norm = given->norm);
    return sheaf_answer_question(ctx, tree, radius, answer, &asked, totals);
}

sheaf_status sheaf_search_pairs(sheaf_context *ctx, const sheaf_tree *tree,
                                const sheaf_pair_options *options, int64_t *counts, double *sums,
                                sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(
        ctx,
        search_pairs(ctx, tree, options, (pair_request){.counts = counts, .sums = sums}, totals));
}
