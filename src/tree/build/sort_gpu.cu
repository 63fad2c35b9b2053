/* A radix sort of words that carry an index under their key: the builders' one use of CUB. */
#include "tree/build/build_gpu.cuh"
#include "tree/build/short_sort_gpu.cuh"

#include <cub/device/device_radix_sort.cuh>

#include <algorithm>

/* Each tile of a short sort reads the counts of all, so it must have few. */
static int64_t most_short_tiles(const sheaf_context *ctx) {
    return ctx->gpu->processors;
}

static bool is_short(const sheaf_context *ctx, int64_t count) {
    return count <= most_short_tiles(ctx) * SORT_TILE;
}

static sheaf_status sort_at_once(sheaf_context *ctx, word_sorter *sorter, int64_t count,
                                 int first_bit, int end_bit) {
    sort_board *board = (sort_board *)sorter->work;
    uint32_t tiles = (uint32_t)sheaf_ceil_div(count, SORT_TILE);
    uint32_t passes = (uint32_t)sheaf_ceil_div(end_bit - first_bit, DIGIT_BITS);
    short_sort sort = {sorter->words,
                       sorter->spare,
                       board,
                       (digit_counts *)(board + 1),
                       (uint32_t)count,
                       tiles,
                       2 * passes * tiles,
                       first_bit,
                       end_bit};
    if (passes % 2)
        std::swap(sorter->words, sorter->spare);
    SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, board, sizeof *board, &ctx->error));
    return sheaf_launch(ctx, sort_short, (int64_t)tiles * SORT_BLOCK, SORT_BLOCK, sort);
}

static sheaf_status radix_sort(sheaf_context *ctx, word_sorter *sorter, int64_t count,
                               int first_bit, int end_bit) {
    cub::DoubleBuffer<uint64_t> buffers(sorter->words, sorter->spare);
    cudaError_t code =
        cub::DeviceRadixSort::SortKeys(sorter->work, sorter->work_bytes, buffers, (uint32_t)count,
                                       first_bit, end_bit, sheaf_stream(ctx->gpu));
    sorter->words = buffers.Current();
    sorter->spare = buffers.Alternate();
    return sheaf_gpu_status(code, &ctx->error);
}

sheaf_status sheaf_sorter_create(sheaf_context *ctx, int64_t count, word_sorter *sorter) {
    *sorter = word_sorter();
    if (!is_short(ctx, count)) /* With no work area, CUB only sizes it. */
        SHEAF_TRY(radix_sort(ctx, sorter, count, 0, 64));
    /* A later run may be short even if the first is not. */
    int64_t tiles = sheaf_least(sheaf_ceil_div(count, SORT_TILE), most_short_tiles(ctx));
    sorter->work_bytes =
        std::max(sorter->work_bytes, sizeof(sort_board) + (size_t)tiles * sizeof(digit_counts));
    size_t bytes = 0;
    size_t words_at = sheaf_carve(&bytes, (size_t)count * sizeof *sorter->words);
    size_t spare_at = sheaf_carve(&bytes, (size_t)count * sizeof *sorter->spare);
    size_t work_at = sheaf_carve(&bytes, sorter->work_bytes);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "sorting the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    sorter->words = (uint64_t *)(scratch + words_at);
    sorter->spare = (uint64_t *)(scratch + spare_at);
    sorter->work = scratch + work_at;
    return SHEAF_OK;
}

sheaf_status sheaf_sorter_run(sheaf_context *ctx, word_sorter *sorter, int64_t count, int first_bit,
                              int end_bit) {
    auto sort = is_short(ctx, count) ? sort_at_once : radix_sort;
    return sort(ctx, sorter, count, first_bit, end_bit);
}
