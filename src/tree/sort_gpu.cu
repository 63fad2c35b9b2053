/* The builders' one use of CUB: a radix sort of words that carry an index under their key. */
#include "tree/build_gpu.cuh"

#include <cub/device/device_radix_sort.cuh>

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
    SHEAF_TRY(radix_sort(ctx, sorter, count, 0, 64)); /* With no work area, CUB only sizes it. */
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
    return count ? radix_sort(ctx, sorter, count, first_bit, end_bit) : SHEAF_OK;
}
