#include "rows/list.h"

#include "search/summary.h"
#include "tree/layout_cpu.h"

static bool needs_images(const sheaf_list *list) {
    return list->positions && list->search.scope.lattice.periodic;
}

static sheaf_status fill_rows(sheaf_context *ctx, void *data, const sheaf_fill_pass *pass,
                              const sheaf_fill_extras *extras, const sheaf_regrouping *parked) {
    const sheaf_list *list = data;
    sheaf_fill fill = {*pass, *extras, NULL, list->search.question.options.sort, list->source.dims};
    if (needs_images(list)) {
        size_t bytes = (size_t)(pass->capacity - extras->first) * sizeof *fill.images;
        fill.images = sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, "the periodic images");
        if (!fill.images)
            return SHEAF_ERROR_MEMORY;
        SHEAF_TRY(sheaf_zero(ctx, sheaf_context_memory(ctx), fill.images, bytes));
    }
    if (list->source.cap)
        return sheaf_nearest_fill(ctx, list, &fill);
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_list_fill_gpu(ctx, list, &fill, parked);
    if (parked)
        sheaf_arena_regroup_cpu(ctx, parked);
    return sheaf_list_fill_cpu(ctx, list, &fill);
}

/* Parking spares the cache misses of rows that are written to random places. A GPU parks those of
 * each group that has short ones, once its cache is too small for a typical result. On a CPU only
 * very short rows repay the copy. */
static sheaf_strategy usual_strategy(sheaf_context *ctx, const sheaf_list *list) {
    if (!ctx->gpu)
        return sheaf_list_rows_are_short(ctx, list) ? SHEAF_STRATEGY_RESERVE
                                                    : SHEAF_STRATEGY_SPECULATIVE;
    int64_t bytes = list->search.queries->count * SHEAF_GPU_ARENA * (int64_t)sizeof(int32_t);
    return bytes > ctx->gpu->cache_bytes / 2 ? SHEAF_STRATEGY_APPEND : SHEAF_STRATEGY_SPECULATIVE;
}

static sheaf_strategy choose_strategy(sheaf_context *ctx, const sheaf_list *list) {
    const sheaf_radius_options *options = &list->search.question.options;
    /* The nearest are chosen in a walk of their own. */
    if (options->cap || (options->count_only && !options->strategy))
        return SHEAF_STRATEGY_TWO_PASS;
    if (options->strategy == SHEAF_STRATEGY_TWO_PASS)
        return options->strategy;
    if (needs_images(list)) /* An arena has no room for them. */
        return SHEAF_STRATEGY_SPECULATIVE;
    if (!options->strategy)
        return usual_strategy(ctx, list);
    /* Only the kernel of a plain search takes places by the block. */
    bool by_warp = ctx->gpu && !sheaf_scope_is_plain(&list->search.scope);
    return by_warp && sheaf_strategy_is_one_pass(options->strategy) ? SHEAF_STRATEGY_APPEND
                                                                    : options->strategy;
}

/* A GPU sorts indices as they are, which is quicker, unless images may repeat them. */
static bool needs_positions(const sheaf_context *ctx, const sheaf_search *search) {
    const sheaf_radius_options *options = &search->question.options;
    if (options->distances || options->shifts || options->vectors || options->cap)
        return true;
    return options->sort == SHEAF_SORT_INDEX ? !ctx->gpu || search->scope.lattice.periodic
                                             : options->sort == SHEAF_SORT_DISTANCE;
}

sheaf_status sheaf_list_open(sheaf_context *ctx, const sheaf_tree *tree,
                             const sheaf_question *question, sheaf_list *list) {
    const sheaf_search *search = &list->search;
    const sheaf_radius_options *options = &search->question.options;
    SHEAF_TRY(sheaf_search_open(ctx, tree, question, &list->search));
    if (options->cap && ctx->gpu)
        SHEAF_TRY(
            sheaf_summarise(ctx, &search->scope.tree, NULL, SHEAF_FOLD_LEAST, &list->box_ids));
    else if (options->cap)
        list->box_ids = sheaf_layout_of(tree).least_ids;
    list->mark = ctx->scratch_count;
    list->positions = needs_positions(ctx, search);
    list->source = (sheaf_row_source){.rows = search->queries->count,
                                      .dims = tree->dims,
                                      .count_only = options->count_only,
                                      .distances = options->distances,
                                      .shifts = options->shifts,
                                      .vectors = options->vectors,
                                      .cap = options->cap,
                                      .true_counts = options->cap && !question->nearest,
                                      .strategy = choose_strategy(ctx, list),
                                      .most_tiles = (int64_t)search->grouping.groups + 1,
                                      .fixed_arena = !options->strategy,
                                      .fill_bytes = needs_images(list) ? sizeof(int32_t) : 0,
                                      .count = sheaf_list_count_cpu,
                                      .fill = fill_rows,
                                      .data = list};
    if (question->nearest)
        list->source.count = sheaf_nearest_count;
    else if (SHEAF_ON_GPU(ctx->gpu))
        list->source.count = sheaf_list_count_gpu;
    return SHEAF_OK;
}

bool sheaf_list_retry(sheaf_context *ctx, sheaf_list *list, sheaf_status status) {
    if (status != SHEAF_ERROR_MEMORY || list->search.question.options.strategy ||
        list->source.strategy == SHEAF_STRATEGY_TWO_PASS)
        return false;
    sheaf_scratch_release(ctx, list->mark);
    sheaf_pool_trim(ctx->pool);
    list->saved = list->parked = NULL;
    list->lengths = NULL;
    list->source.strategy = SHEAF_STRATEGY_TWO_PASS;
    return true;
}
