#include "rows/result/columns.h"

static const struct {
    size_t number_bytes;
    const char *buffer;
} kinds[SHEAF_COLUMNS] = {{sizeof(int32_t), "buffers.indices"},
                          {sizeof(double), "buffers.distances"},
                          {sizeof(int32_t), "buffers.shifts"},
                          {sizeof(double), "buffers.vectors"}};

sheaf_columns sheaf_columns_of(const sheaf_row_source *source) {
    const int32_t numbers[SHEAF_COLUMNS] = {1, source->distances, source->shifts * source->dims,
                                            source->vectors * source->dims};
    sheaf_columns columns = {0};
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        columns.width[c] = (size_t)numbers[c] * kinds[c].number_bytes;
    return columns;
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
    void *const given[SHEAF_COLUMNS] = {buffers->indices, buffers->distances, buffers->shifts,
                                        buffers->vectors};
    for (int c = 0; buffers->capacity && c < SHEAF_COLUMNS; c++) {
        if (!columns->width[c])
            continue;
        SHEAF_TRY(sheaf_pointer_check(ctx, buffers->memory, given[c], kinds[c].number_bytes,
                                      kinds[c].buffer));
        columns->data[c] = given[c];
    }
    return SHEAF_OK;
}

sheaf_columns sheaf_columns_from(const sheaf_columns *columns, int64_t entry) {
    sheaf_columns later = *columns;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (later.width[c])
            later.data[c] = (char *)later.data[c] + (size_t)entry * later.width[c];
    return later;
}

sheaf_status sheaf_columns_queue_copy(sheaf_context *ctx, const sheaf_columns *to,
                                      const sheaf_columns *from, int64_t entries) {
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        if (SHEAF_ON_GPU(from->width[c]))
            SHEAF_TRY(sheaf_gpu_queue_copy(ctx->gpu, to->data[c], from->data[c],
                                           (size_t)entries * from->width[c], &ctx->error));
    return SHEAF_OK;
}
