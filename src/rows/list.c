#include "rows/list.h"

#include "search/direct/direct.h"
#include "search/summary.h"

static sheaf_status count_rows(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_list *list = data;
    if (list->search.question.nearest)
        return SHEAF_ON_GPU(ctx->gpu) ? sheaf_nearest_count_gpu(ctx, data, pass)
                                      : sheaf_nearest_count_cpu(ctx, data, pass);
    if (list->source.cap &&
        !(list->overlong = sheaf_scratch(ctx, sheaf_context_memory(ctx),
                                         (size_t)list->source.rows + 1, "the search")))
        return SHEAF_ERROR_MEMORY;
    return SHEAF_ON_GPU(ctx->gpu) ? sheaf_list_count_gpu(ctx, data, pass)
                                  : sheaf_list_count_cpu(ctx, data, pass);
}

static sheaf_status fill_listed(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill) {
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_list_fill_gpu(ctx, list, fill);
    if (fill->arena.entries)
        sheaf_unpark_cpu(ctx, fill);
    return sheaf_list_fill_cpu(ctx, list, fill);
}

static sheaf_status fill_rows(sheaf_context *ctx, void *data, const sheaf_fill *whole) {
    sheaf_list *list = data;
    sheaf_regrouping rest = {*whole, list->tags,
                             whole->columns.data[SHEAF_SHIFTS] && !list->tags.positions, 0};
    sheaf_fill measured = *whole;
    if (rest.shifts)
        measured.columns.data[SHEAF_SHIFTS] = NULL;
    measured.columns.data[SHEAF_FIRST_LINE] = measured.columns.data[SHEAF_SECOND_LINE] = NULL;

    bool nearest = list->search.question.nearest;
    if (!nearest)
        SHEAF_TRY(fill_listed(ctx, list, &measured));
    /* Overlong rows are among those that are run again. */
    if (nearest || (list->overlong && (!whole->totals || whole->totals->rerun)))
        SHEAF_TRY(SHEAF_ON_GPU(ctx->gpu) ? sheaf_nearest_fill_gpu(ctx, list, &measured)
                                         : sheaf_nearest_fill_cpu(ctx, list, &measured));
    rest.fill.arena = measured.arena;
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_regroup_gpu(ctx, &rest);
    if (sheaf_regrouping_adds_columns(&rest))
        sheaf_add_columns_cpu(ctx, &rest);
    return SHEAF_OK;
}

/* The bytes of a GPU's log of the usual size. */
static int64_t gpu_log_bytes(const sheaf_search *search) {
    return search->queries->count * SHEAF_GPU_LOG * (int64_t)sizeof(int32_t);
}

/* A forecast costs a wait, which only a large search hides. It measures balls with no shift, and
 * says nothing of the long logs of queries that are sparser than the points. */
static bool is_worth_a_forecast(const sheaf_context *ctx, const sheaf_search *search) {
    enum { CACHES = 4 };
    const sheaf_question *question = &search->question;
    const double *span = search->scope.span;
    return gpu_log_bytes(search) > (int64_t)CACHES * ctx->gpu->cache_bytes &&
           search->tree->count <= 2 * search->queries->count && !question->must_not_wait &&
           !question->boxes && !question->options.count_only && !question->options.strategy &&
           fmax(span[0], fmax(span[1], span[2])) < 0.5;
}

/* Parking spares the cache misses of rows that are written to random places. A CPU has bins for
 * that. A GPU parks the short rows of any result that outgrows its cache, and cuts rows to a cap in
 * the arena. But rows that are in order go straight to the result, unless they are short or a later
 * step must move them anyway. */
static sheaf_strategy usual_strategy(sheaf_context *ctx, const sheaf_list *list) {
    const sheaf_radius_options *options = &list->search.question.options;
    if (!ctx->gpu)
        return SHEAF_STRATEGY_SPECULATIVE;
    bool moved = list->tags.positions || options->sort || options->shifts || options->edges;
    if (list->forecast.in_order && !list->forecast.short_rows && !moved)
        return SHEAF_STRATEGY_SPECULATIVE;
    return options->cap || gpu_log_bytes(&list->search) > ctx->gpu->cache_bytes / 2
               ? SHEAF_STRATEGY_APPEND
               : SHEAF_STRATEGY_SPECULATIVE;
}

static sheaf_strategy choose_strategy(sheaf_context *ctx, const sheaf_list *list) {
    const sheaf_question *question = &list->search.question;
    sheaf_strategy asked = question->options.strategy;
    if (question->nearest || (question->options.count_only && !asked))
        return SHEAF_STRATEGY_TWO_PASS;
    if (!asked)
        return usual_strategy(ctx, list);
    if (!sheaf_strategy_is_one_pass(asked))
        return asked;
    if (!ctx->gpu) /* Its arena is moved to the result, which has no room past a cap. */
        return question->options.cap ? SHEAF_STRATEGY_SPECULATIVE : asked;
    /* Only the kernel of a plain search takes places by the block. */
    return sheaf_scope_is_plain(&list->search.scope) ? asked : SHEAF_STRATEGY_APPEND;
}

/* A GPU's arena or log takes what is forecast, within what the rest leaves of the 200 bytes a point
 * that a search may work in. The rest is the trees, and what building them and ordering the values
 * leave in the pool. */
static int64_t gpu_arena_entries(const sheaf_list *list, bool log) {
    enum { BUDGET = 200, LEAST = 16, MOST = 40, EMPTY_LOG = 8 };
    enum { NARROW_TREE = 17, BUILD = 17, WRAPS = 48, VALUES = 16, PAIR_RULE = 8, BOXES = 15 };
    const sheaf_search *search = &list->search;
    const sheaf_scope *scope = &search->scope;
    int trees = (scope->queries.wide ? 2 : 1) * (search->queries == search->tree ? 1 : 2);
    int rest = trees * NARROW_TREE + BUILD + (scope->queries.wraps ? WRAPS : 0) +
               (scope->values ? VALUES : 0) + (sheaf_has_pair_rule(scope) ? PAIR_RULE : 0) +
               (search->question.boxes ? BOXES : 0);
    int64_t most = sheaf_least(sheaf_greatest((BUDGET - rest) / (int)sizeof(int32_t), LEAST), MOST);
    int64_t likely = list->forecast.entries;
    if (!likely)
        return most;
    /* A log grows with the candidates, of which even an empty row has some. */
    return sheaf_least(log ? EMPTY_LOG + likely / 3 : likely, most);
}

/* Sets the periods, and returns whether every tag then fits. See tags.h. */
static bool record_images(const sheaf_scope *scope, sheaf_tags *tags) {
    double count = tags->points;
    for (int a = 0; a < 3; a++) {
        /* Wrapped points are at most a cell apart, and a little more. */
        double farthest = floor(scope->span[a] + 1 + 4 * SHEAF_WRAP_SLACK);
        double period = tags->positions ? sheaf_images_within(scope->span[a]) : 2 * farthest + 1;
        tags->periods[a] = scope->lattice.periodic >> a & 1 ? (int32_t)period : 1;
        count *= tags->periods[a];
    }
    return count <= SHEAF_MAX_POINTS;
}

/* Indices are the quicker tags, since they need no step in tree order. A GPU can sort them too. */
static sheaf_status choose_tags(sheaf_context *ctx, const sheaf_search *search, sheaf_tags *tags) {
    const sheaf_radius_options *options = &search->question.options;
    const sheaf_scope *scope = &search->scope;
    bool measured = options->distances || options->vectors || options->cap ||
                    options->sort == SHEAF_SORT_DISTANCE || (options->sort && !ctx->gpu);
    *tags = (sheaf_tags){measured, (int32_t)search->tree->count, {1, 1, 1}};
    if (!scope->lattice.periodic || search->question.nearest || !(measured || options->shifts))
        return SHEAF_OK;
    tags->positions |= options->sort || scope->tree.wraps || scope->queries.wraps;
    if (!tags->positions && record_images(scope, tags))
        return SHEAF_OK;
    tags->positions = true;
    if (record_images(scope, tags))
        return SHEAF_OK;
    return SHEAF_FAIL(
        &ctx->error, SHEAF_ERROR_LIMIT,
        "%s more than %d, the limit for rows with shifts, distances, vectors, a sort or a cap",
        options->nearest_image
            ? "the nearest images are sought among"
            : "the batch's points, times the images that its thinnest cells need, are",
        SHEAF_MAX_POINTS);
}

sheaf_status sheaf_list_open(sheaf_context *ctx, const sheaf_tree *tree,
                             const sheaf_question *question, sheaf_list *list) {
    const sheaf_search *search = &list->search;
    const sheaf_radius_options *options = &search->question.options;
    SHEAF_TRY(sheaf_search_open(ctx, tree, question, &list->search));
    if (SHEAF_ON_GPU(sheaf_tree_is_flat(tree))) {
        list->source = sheaf_direct_source_gpu(&list->search);
        return SHEAF_OK;
    }
    if (search->scope.half && !ctx->gpu)
        SHEAF_TRY(sheaf_summarise(ctx, &search->scope.tree, NULL, SHEAF_FOLD_GREATEST,
                                  &list->search.scope.last_ids));
    SHEAF_TRY(choose_tags(ctx, search, &list->tags));
    bool capped = options->cap && !question->nearest;
    if (SHEAF_ON_GPU(ctx->gpu && !question->nearest))
        SHEAF_TRY(sheaf_list_prepare_gpu(ctx, list, is_worth_a_forecast(ctx, search)));
    list->log_entries = gpu_arena_entries(list, true);
    list->mark = ctx->scratch_count;
    sheaf_strategy strategy = choose_strategy(ctx, list);
    list->source = (sheaf_row_source){
        .rows = search->queries->count,
        .columns = sheaf_columns_for(options, tree->dims),
        .count_only = options->count_only,
        .cap = options->cap,
        .true_counts = capped,
        .strategy = strategy,
        .most_tiles = (int64_t)search->grouping.groups + 1,
        .arena_entries = ctx->gpu ? gpu_arena_entries(list, false) : SHEAF_USUAL_ARENA,
        .fills_once = capped || (list->tags.positions && sheaf_strategy_is_one_pass(strategy)),
        .count = count_rows,
        .fill = fill_rows,
        .data = list};
    return SHEAF_OK;
}

bool sheaf_list_retry(sheaf_context *ctx, sheaf_list *list, sheaf_status status) {
    if (status != SHEAF_ERROR_MEMORY || list->search.question.options.strategy ||
        list->source.strategy == SHEAF_STRATEGY_TWO_PASS)
        return false;
    sheaf_scratch_release(ctx, list->mark);
    sheaf_pool_trim(ctx->pool);
    list->saved = list->parked = NULL;
    list->bins = NULL;
    list->source.strategy = SHEAF_STRATEGY_TWO_PASS;
    return true;
}
