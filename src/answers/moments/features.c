/* Linearity, planarity, scattering and verticality, from the results of a search for moments. */
#include "answers/call.h"
#include "answers/moments/feature_steps.h"
#include "core/options.h"

static sheaf_status count_queries(sheaf_context *ctx, const sheaf_tree *tree,
                                  const sheaf_moment_options *options, int64_t *count) {
    sheaf_moment_options o;
    SHEAF_TRY(sheaf_options_read(&o, sizeof o, options, "sheaf_moment_options", &ctx->error));
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    if (tree->dims != 3)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "features need 3 dimensions, but the tree has %d", tree->dims);
    bool separate = o.queries.data || o.queries.count || o.queries.dims || o.queries.type;
    *count = separate ? o.queries.count : tree->count;
    return separate ? sheaf_source_check(ctx, &o.queries, "queries") : SHEAF_OK;
}

static sheaf_status answer(sheaf_context *ctx, feature_job job, int64_t count,
                           sheaf_memory memory) {
    sheaf_answer out = {"features", job.features, (size_t)count * sizeof *job.features, NULL};
    if (!job.features && count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "features is NULL");
    SHEAF_TRY(sheaf_memory_check(ctx, &memory, NULL, "the result"));
    SHEAF_TRY(sheaf_answers_open(ctx, memory, sizeof(double), &out, 1));
    job.features = out.data;
    SHEAF_TRY(find_features(ctx, &job, count));
    return sheaf_answers_finish(ctx, memory, &out, 1);
}

sheaf_status sheaf_search_features(sheaf_context *ctx, const sheaf_tree *tree,
                                   const sheaf_moment_options *options, sheaf_features *features,
                                   sheaf_memory memory, sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    int64_t count = 0;
    SHEAF_TRY(sheaf_context_enter(ctx));
    SHEAF_TRY(sheaf_context_leave(ctx, count_queries(ctx, tree, options, &count)));
    void *block;
    size_t bytes = (size_t)(count + 1) * (sizeof(int64_t) + 9 * sizeof(double));
    SHEAF_TRY(sheaf_memory_allocate(ctx, bytes, NULL, &block));
    feature_job job = {block, (double *)block + count, features};
    sheaf_status status =
        sheaf_search_moments(ctx, tree, options,
                             &SHEAF_MOMENTS(.memory = sheaf_context_memory(ctx),
                                            .counts = job.counts, .covariances = job.covariances),
                             totals);
    if (status == SHEAF_OK)
        status = sheaf_context_enter(ctx);
    if (status == SHEAF_OK)
        status = sheaf_context_leave(ctx, answer(ctx, job, count, memory));
    sheaf_status freed = sheaf_memory_free(ctx, block);
    return status ? status : freed;
}
