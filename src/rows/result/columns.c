#include "rows/result/columns.h"

#include "core/types.h"

sheaf_columns sheaf_columns_for(const sheaf_radius_options *options, int32_t dims) {
    bool wide = options->dtype != SHEAF_FLOAT32;
    size_t real = sheaf_real_size(wide), line = options->edges ? sizeof(int64_t) : 0;
    return (sheaf_columns){
        .width = {[SHEAF_INDICES] = sizeof(int32_t),
                  [SHEAF_DISTANCES] = options->distances ? real : 0,
                  [SHEAF_SHIFTS] = options->shifts ? (size_t)dims * sizeof(int32_t) : 0,
                  [SHEAF_VECTORS] = options->vectors ? (size_t)dims * real : 0,
                  [SHEAF_FIRST_LINE] = line,
                  [SHEAF_SECOND_LINE] = line},
        .dims = dims,
        .wide = wide,
        .edges = options->edges};
}

size_t sheaf_columns_entry_bytes(const sheaf_columns *columns) {
    size_t bytes = 0;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        bytes += columns->width[c];
    return bytes;
}

size_t sheaf_columns_padding(const sheaf_columns *columns) {
    size_t bytes = 0;
    for (int c = SHEAF_INDICES + 1; c < SHEAF_COLUMNS; c++)
        bytes += columns->width[c] ? SHEAF_BLOCK_ALIGN : 0;
    return bytes;
}

void sheaf_columns_place(sheaf_columns *columns, void *block, int64_t entries) {
    size_t end = 0;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (columns->width[c])
            columns->data[c] =
                (char *)block + sheaf_carve(&end, (size_t)entries * columns->width[c]);
}

void sheaf_columns_place_edges(sheaf_columns *columns, int64_t *edges, int64_t entries) {
    columns->data[SHEAF_FIRST_LINE] = edges;
    columns->data[SHEAF_SECOND_LINE] = edges ? edges + entries : NULL;
}

sheaf_status sheaf_columns_take(sheaf_context *ctx, sheaf_columns *columns, int64_t entries,
                                const char *what) {
    size_t bytes =
        (size_t)entries * sheaf_columns_entry_bytes(columns) + sheaf_columns_padding(columns);
    void *block = sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, what);
    if (!block)
        return SHEAF_ERROR_MEMORY;
    sheaf_columns_place(columns, block, entries);
    return SHEAF_OK;
}

sheaf_status sheaf_columns_borrow(sheaf_context *ctx, sheaf_columns *columns,
                                  const sheaf_buffers *buffers) {
    const bool wide = columns->wide;
    const struct {
        void *data;
        size_t alignment;
        const char *name;
    } given[SHEAF_SECOND_LINE] = {
        {buffers->indices, sizeof(int32_t), "buffers.indices"},
        {wide ? (void *)buffers->distances : buffers->distances_f32, sheaf_real_size(wide),
         wide ? "buffers.distances" : "buffers.distances_f32"},
        {buffers->shifts, sizeof(int32_t), "buffers.shifts"},
        {wide ? (void *)buffers->vectors : buffers->vectors_f32, sheaf_real_size(wide),
         wide ? "buffers.vectors" : "buffers.vectors_f32"},
        {buffers->edges, sizeof(int64_t), "buffers.edges"}};
    for (int c = 0; buffers->capacity && c < SHEAF_SECOND_LINE; c++) {
        if (!columns->width[c])
            continue;
        SHEAF_TRY(sheaf_pointer_check(ctx, buffers->memory, given[c].data, given[c].alignment,
                                      given[c].name));
        columns->data[c] = given[c].data;
    }
    sheaf_columns_place_edges(columns, columns->data[SHEAF_FIRST_LINE], buffers->capacity);
    return SHEAF_OK;
}

sheaf_columns sheaf_columns_from(const sheaf_columns *columns, int64_t entry) {
    sheaf_columns later = *columns;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (later.data[c])
            later.data[c] = (char *)later.data[c] + (size_t)entry * later.width[c];
    return later;
}

sheaf_status sheaf_columns_fetch(sheaf_context *ctx, const sheaf_columns *to,
                                 const sheaf_columns *from, int64_t entries) {
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (from->width[c])
            SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, to->data[c], SHEAF_MEMORY_DEVICE,
                                 from->data[c], (size_t)entries * from->width[c]));
    return SHEAF_OK;
}

sheaf_status sheaf_columns_queue_copy(sheaf_context *ctx, const sheaf_columns *to,
                                      const sheaf_columns *from, int64_t entries) {
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (SHEAF_ON_GPU(from->width[c]))
            SHEAF_TRY(sheaf_gpu_queue_copy(ctx->gpu, to->data[c], from->data[c],
                                           (size_t)entries * from->width[c], &ctx->error));
    return SHEAF_OK;
}
