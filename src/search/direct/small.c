/* Deciding whether to try a search with no tree, and putting its arrays on the device. */
#include "search/direct/small.h"

#include "search/shape/shape.h"

static bool is_on_host(const sheaf_array *array) {
    return array->data && array->memory != SHEAF_MEMORY_DEVICE;
}

/* A call that must not wait cannot search a tree after all. So it comes here only if it can report
 * a fault, reads nothing from the host, and has no row to sort that may be of any length. */
static bool can_go_unwatched(const sheaf_tree_input *input, const sheaf_question *question) {
    const sheaf_radius_options *options = &question->options;
    const sheaf_array arrays[] = {
        {.data = input->points.data, .memory = input->points.memory},
        {.data = options->queries.data, .memory = options->queries.memory},
        {.data = options->query_offsets, .memory = options->query_offsets_memory},
        input->batch.offsets,
        input->batch.numbers,
        input->cells.cells,
        input->cells.periodic_axes,
        options->query_batch,
        options->radii};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        if (is_on_host(&arrays[i]))
            return false;
    return !question->dense && !options->table &&
           (options->cap || options->sort != SHEAF_SORT_DISTANCE);
}

static bool suits(const sheaf_context *ctx, const sheaf_tree *tree,
                  const sheaf_question *question) {
    const sheaf_tree_input *input = tree->input;
    const sheaf_radius_options *options = &question->options;
    const bool periodic = sheaf_cells_may_repeat(&input->cells);
    const int64_t queries = options->queries.type ? options->queries.count : tree->count;
    if (input->builder || options->strategy || input->boxsize || tree->dims > 3 ||
        question->boxes || (options->norm != 0 && options->norm != 2) ||
        (periodic && (question->nearest || options->nearest_image)) || !tree->count || queries < 1)
        return false;
    int64_t clouds = input->batch.clouds;
    if (!clouds && options->query_offsets)
        return false;
    if (!clouds && sheaf_batch_is_numbered(&input->batch))
        clouds = sheaf_cells_vary(&input->cells) ? sheaf_cells_count(&input->cells) : tree->count;
    if (!sheaf_cells_fit(&input->cells.cells, 9, clouds) ||
        !sheaf_cells_fit(&input->cells.periodic_axes, 3, clouds))
        return false;
    clouds = sheaf_greatest(clouds, 1);
    if (!SHEAF_ON_GPU(ctx->gpu))
        return sheaf_small_suits_cpu(question, tree->count / clouds, queries / clouds, periodic);
    const sheaf_small_size size = {tree->count / clouds, queries, sheaf_tree_is_batch(tree),
                                   periodic};
    if (!question->must_not_wait)
        return sheaf_small_suits_gpu(question, size, false);
    const bool tree_would_wait = periodic || size.batch || options->radii.count;
    return can_go_unwatched(input, question) &&
           sheaf_small_suits_gpu(question, size, tree_would_wait);
}

/* The call waits for its totals later, so a copy from the host need not. */
static sheaf_status place(sheaf_context *ctx, sheaf_array *array) {
    if (!SHEAF_ON_GPU(ctx->gpu && array->count && is_on_host(array)))
        return SHEAF_OK;
    const size_t bytes = (size_t)(array->count * sheaf_type_size(array->type));
    const void *given = array->data;
    void *copy = sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "the search");
    array->data = copy;
    return copy ? sheaf_gpu_queue_copy(ctx->gpu, copy, given, bytes, &ctx->error)
                : SHEAF_ERROR_MEMORY;
}

static sheaf_status place_side(sheaf_context *ctx, bool periodic, sheaf_side *side) {
    const size_t count = (size_t)side->given.count;
    size_t bytes = 0;
    sheaf_carve(&bytes, count * sizeof *side->sites);
    const size_t wraps_at = sheaf_carve(&bytes, periodic ? (3 * count + 1) * sizeof(int32_t) : 0);
    char *scratch = sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, "the search");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    side->sites = (sheaf_site *)scratch;
    side->wraps = periodic ? (int32_t *)(scratch + wraps_at) : NULL;
    if (side->given.memory != sheaf_context_memory(ctx))
        SHEAF_TRY(sheaf_source_upload(ctx, &side->given));
    SHEAF_TRY(place(ctx, &side->batch.offsets));
    SHEAF_TRY(place(ctx, &side->batch.numbers));
    return place(ctx, &side->values);
}

static sheaf_status place_all(sheaf_context *ctx, sheaf_small *small) {
    const bool periodic = sheaf_cells_may_repeat(&small->cells);
    SHEAF_TRY(place_side(ctx, periodic, &small->points));
    if (small->separate)
        SHEAF_TRY(place_side(ctx, periodic, &small->queries));
    else
        small->queries = small->points;
    small->scope.tree.wraps = small->points.wraps;
    small->scope.queries.wraps = small->queries.wraps;
    SHEAF_TRY(place(ctx, &small->cells.cells));
    SHEAF_TRY(place(ctx, &small->cells.periodic_axes));
    small->made = sheaf_scratch(ctx, sheaf_context_memory(ctx),
                                (size_t)small->cell_count * sizeof *small->made, "cells");
    return small->made ? SHEAF_OK : SHEAF_ERROR_MEMORY;
}

static sheaf_status read_shape(sheaf_context *ctx, const sheaf_radius_options *options,
                               sheaf_small *small) {
    sheaf_scope *scope = &small->scope;
    sheaf_side *valued = small->separate ? &small->queries : &small->points;
    scope->shape = sheaf_shape_of(options);
    scope->strict = options->strict;
    scope->exclude_self = options->exclude_self;
    scope->half = options->half;
    double greatest = options->radius;
    if (scope->shape == SHEAF_SHAPE_TABLE) {
        valued->values = options->types;
        SHEAF_TRY(sheaf_point_values_check(ctx, &valued->values, valued->given.count,
                                           SHEAF_INTEGERS, "types"));
        SHEAF_TRY(sheaf_table_make(ctx, options, scope, &greatest));
    } else if (scope->shape != SHEAF_SHAPE_BALL) {
        valued->values = options->radii;
        SHEAF_TRY(sheaf_point_values_check(ctx, &valued->values, valued->given.count, SHEAF_REALS,
                                           "radii"));
        greatest = INFINITY;
    }
    scope->ball = sheaf_ball_of(greatest, sheaf_limit_of(scope, greatest));
    return SHEAF_OK;
}

sheaf_status sheaf_small_open(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *question,
                              sheaf_small *small, sheaf_row_source *source) {
    const sheaf_radius_options *options = &question->options;
    SHEAF_TRY(sheaf_tree_check(ctx, tree));
    if (!tree->input || !suits(ctx, tree, question))
        return SHEAF_OK;
    SHEAF_TRY(sheaf_question_check(ctx, tree, question));
    small->points = (sheaf_side){.given = tree->input->points, .batch = tree->input->batch};
    small->queries = (sheaf_side){.given = options->queries, .batch = question->batch};
    small->separate = options->queries.type != SHEAF_TYPE_NONE;
    small->nearest = question->nearest;
    small->must_not_wait = question->must_not_wait && ctx->gpu;
    small->cells = tree->input->cells;
    small->cell_count = sheaf_cells_vary(&small->cells) ? sheaf_cells_count(&small->cells) : 1;
    if (!sheaf_cells_may_repeat(&small->cells))
        small->cells.cells = (sheaf_array){0};
    if (small->cell_count > 1)
        small->points.batch.clouds = small->queries.batch.clouds = small->cell_count;
    small->cap = (uint32_t)options->cap;
    small->sort = options->sort;
    SHEAF_TRY(read_shape(ctx, options, small));
    SHEAF_TRY(place_all(ctx, small));
    *source = (sheaf_row_source){
        .rows = small->queries.given.count,
        .columns = sheaf_columns_for(options, tree->dims),
        .count_only = options->count_only,
        .cap = options->cap,
        .true_counts = options->cap && !question->nearest,
        .strategy = SHEAF_STRATEGY_TWO_PASS,
        .count = SHEAF_ON_GPU(ctx->gpu) ? sheaf_small_count_gpu : sheaf_small_count_cpu,
        .fill = SHEAF_ON_GPU(ctx->gpu) ? sheaf_small_fill_gpu : sheaf_small_fill_cpu,
        .data = small};
    return SHEAF_OK;
}
