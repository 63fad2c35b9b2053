/* The public search that hands its hits to a visitor. */
#include "visit/visit.h"

#include "answers/call.h"
#include "collect/engine.h"
#include "core/options.h"

static sheaf_status open_hits(sheaf_context *ctx, const sheaf_tree *tree,
                              const sheaf_radius_options *search, sheaf_list *list) {
    sheaf_question question = {0};
    SHEAF_TRY(sheaf_options_read(&question.options, sizeof question.options, search,
                                 "sheaf_radius_options", &ctx->error));
    if (question.options.count_only)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "count_only finds no hits, so it cannot go with a visitor");
    if (question.options.edges || question.options.dtype == SHEAF_FLOAT32)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "a visitor gets each hit in float64, so it cannot go with %s",
                          question.options.edges ? "edges" : "a dtype of float32");
    question.options.distances = true;
    return sheaf_list_open(ctx, tree, &question, list);
}

static sheaf_status read_options(sheaf_visit *v, const sheaf_visit_options *given,
                                 sheaf_visit_options *options) {
    sheaf_context *ctx = v->ctx;
    SHEAF_TRY(sheaf_producer_check(ctx, v->visitor, true));
    SHEAF_TRY(
        sheaf_options_read(options, sizeof *options, given, "sheaf_visit_options", &ctx->error));
    sheaf_memory host = SHEAF_MEMORY_HOST;
    SHEAF_TRY(sheaf_memory_check(ctx, &host, options->data, "data"));
    SHEAF_TRY(sheaf_memory_check(ctx, &host, options->start, "start"));
    SHEAF_TRY(sheaf_memory_check(ctx, &options->memory, NULL, "accumulators"));
    if (v->list->source.rows)
        SHEAF_TRY(sheaf_pointer_check(ctx, options->memory, options->accumulators,
                                      v->visitor->form.record_align, "accumulators"));
    if (options->data)
        memcpy(v->data, options->data, v->visitor->form.data_bytes);
    v->budget = options->budget;
    return SHEAF_OK;
}

static size_t bytes_for(const sheaf_visit *v, int64_t accumulators) {
    return (size_t)accumulators * v->visitor->form.record_bytes;
}

/* The accumulators are the caller's own, or scratch if those are in another memory. */
static sheaf_status place_accumulators(sheaf_visit *v, const sheaf_visit_options *options) {
    sheaf_context *ctx = v->ctx;
    sheaf_memory memory = sheaf_context_memory(ctx);
    bool staged = options->memory != memory;
    size_t bytes = 0;
    sheaf_carve(&bytes, bytes_for(v, 1));
    size_t stage_at = sheaf_carve(&bytes, staged ? bytes_for(v, v->list->source.rows) : 0);
    char *start = sheaf_scratch(ctx, memory, bytes, "the array of accumulators");
    if (!start)
        return SHEAF_ERROR_MEMORY;
    v->start = start;
    v->accumulators = staged ? start + stage_at : options->accumulators;
    return options->start
               ? sheaf_copy(ctx, memory, start, SHEAF_MEMORY_HOST, options->start, bytes_for(v, 1))
               : sheaf_zero(ctx, memory, start, bytes_for(v, 1));
}

sheaf_status sheaf_visit_launch(const sheaf_visit *v, int kernel, const void *job,
                                int64_t threads) {
    if (SHEAF_ON_GPU(v->ctx->gpu)) {
        const sheaf_fold_call_ call = {kernel, job, v->data};
        const int64_t blocks = sheaf_ceil_div(sheaf_greatest(threads, 1), SHEAF_VISITOR_THREADS_);
        return sheaf_gpu_status(v->visitor->on_gpu(v->visitor, kernel, NULL, &call,
                                                   (unsigned)blocks, v->ctx->gpu->stream),
                                &v->ctx->error);
    }
    return SHEAF_OK;
}

/* A row must be whole before it is sorted or cut. A GPU's visitor walks as sheaf/query.h does, in
 * at most three dimensions and with no look at a point's other images. Under a pair rule it walks
 * the greatest ball, which is too slow if some pairs have a far smaller one. */
static bool needs_rows(const sheaf_context *ctx, const sheaf_search *search) {
    enum { MOST_TIMES = 2 };
    const sheaf_scope *scope = &search->scope;
    const bool uneven = sheaf_has_pair_rule(scope) &&
                        scope->ball.r > MOST_TIMES * sheaf_sure_radius(scope, scope->least_radius);
    return search->question.options.sort ||
           (ctx->gpu && (uneven || scope->nearest_image || sheaf_tree_is_flat(search->tree)));
}

static sheaf_status run_visit(sheaf_visit *v, const sheaf_visit_options *given,
                              sheaf_totals *totals) {
    sheaf_context *ctx = v->ctx;
    sheaf_visit_options options;
    SHEAF_TRY(read_options(v, given, &options));
    SHEAF_TRY(place_accumulators(v, &options));
    if (needs_rows(ctx, &v->list->search)) {
        SHEAF_TRY(sheaf_visit_rows(v, totals));
    } else {
        SHEAF_TRY(ctx->gpu ? sheaf_visit_walk_gpu(v, totals) : sheaf_visit_walk_cpu(v, totals));
        if (totals)
            totals->working_bytes = (int64_t)sheaf_scratch_bytes(ctx);
    }
    const sheaf_answer made = {"accumulators", options.accumulators,
                               bytes_for(v, v->list->source.rows), v->accumulators};
    return sheaf_answers_finish(ctx, options.memory, &made, 1);
}

sheaf_status sheaf_search_visit(sheaf_context *ctx, const sheaf_tree *tree,
                                const sheaf_radius_options *search, const sheaf_producer *visitor,
                                const sheaf_visit_options *options, sheaf_totals *totals) {
    SHEAF_TRY(sheaf_enter_for_totals(ctx, totals));
    sheaf_list list = {0};
    sheaf_visit v = {.ctx = ctx, .list = &list, .visitor = visitor};
    sheaf_status status = open_hits(ctx, tree, search, &list);
    if (status == SHEAF_OK)
        status = run_visit(&v, options, totals);
    sheaf_search_close(&list.search);
    return sheaf_context_leave(ctx, status);
}
