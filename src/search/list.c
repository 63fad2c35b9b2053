#include "search/list.h"

#include "search/summary.h"
#include "tree/layout_cpu.h"

static bool needs_images(const sheaf_list *list) {
    return list->positions && list->search.scope.lattice.periodic;
}

static sheaf_status fill_rows(sheaf_context *ctx, void *data, const sheaf_fill_pass *pass,
                              const sheaf_fill_extras *extras) {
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
        return sheaf_list_fill_gpu(ctx, list, &fill);
    return sheaf_list_fill_cpu(ctx, list, &fill);
}

/* Saved masks take less memory than the rows, and are written out once. But on a CPU short rows are
 * so cheap to copy that it pays to park them, which saves two cache misses for each. */
static sheaf_strategy choose_strategy(sheaf_context *ctx, const sheaf_list *list) {
    const sheaf_radius_options *options = &list->search.question.options;
    /* The nearest are chosen in a walk of their own. */
    if (options->cap || (options->count_only && !options->strategy))
        return SHEAF_STRATEGY_TWO_PASS;
    /* An arena has no room for images, and a GPU parks only the rows of a plain search. */
    bool may_park = ctx->gpu ? sheaf_scope_is_plain(&list->search.scope) : !needs_images(list);
    if (!may_park && options->strategy != SHEAF_STRATEGY_TWO_PASS)
        return SHEAF_STRATEGY_SPECULATIVE;
    if (options->strategy)
        return options->strategy;
    return !ctx->gpu && sheaf_list_rows_are_short(ctx, list) ? SHEAF_STRATEGY_RESERVE
                                                             : SHEAF_STRATEGY_SPECULATIVE;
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
                                      .most_tiles = search->queries->shape.size[0] + 1,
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
