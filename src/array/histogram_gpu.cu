/* Even histograms in shared memory. Bins that outnumber it a few times take a pass over the values
 * for each window of them, which costs less than an atomic in global memory for each value. */
#include "array/array.h"
#include "core/launch.cuh"

#include <type_traits>

enum {
    BLOCK = 1024,
    MOST_WINDOWS = 4,
    BLOCKS_PER_PROCESSOR = 2,
    FEW_VALUES = 4,
    /* For each thread. */ USUAL_SHARED_BYTES = 48
                                                << 10 /* That a kernel may have without asking. */
};

extern __shared__ unsigned char dynamic_shared[];

template <class T>
SHEAF_INLINE uint32_t bin_of(const sheaf_histogram_job &job, T value) {
    if constexpr (std::is_floating_point_v<T>)
        return sheaf_bin_real(value, job.low, job.high, job.bins);
    else
        return sheaf_bin(job.whole, (int64_t)(sizeof(T) == 8 ? value ^ job.flip : value));
}

template <class T>
static __global__ void __launch_bounds__(BLOCK)
    fill_bins(sheaf_histogram_job job, uint32_t slots, uint32_t window) {
    uint64_t count = (uint64_t)sheaf_true_count_(job.values.count, job.values.device_count);
    for (uint32_t first = 0; first < job.bins; first += window) {
        auto h = sheaf_histogram_begin((uint32_t *)dynamic_shared, slots, job.counts + first,
                                       min(window, job.bins - first));
        const T *values = (const T *)job.values.data;
        auto add = [&](T value, uint64_t) { sheaf_histogram_add(&h, bin_of(job, value) - first); };
        /* A short array is spread thinly, since its time is that of the busiest thread. */
        const uint64_t threads = (uint64_t)gridDim.x * BLOCK;
        if (count <= threads * FEW_VALUES)
            for (uint64_t i = (uint64_t)grid_thread(); i < count; i += threads)
                add(values[i], i);
        else
            sheaf_for_each(values, count, add);
        sheaf_histogram_merge(&h);
    }
}

sheaf_status sheaf_histogram_gpu(sheaf_context *ctx, const sheaf_histogram_job *job) {
    void (*kernel)(sheaf_histogram_job, uint32_t, uint32_t) = NULL;
#define BIN(name, T, member) kernel = job->values.type == (name) ? fill_bins<T> : kernel;
    SHEAF_EACH_TYPE(BIN)
    int most_bytes = ctx->gpu->most_shared_bytes;
    uint32_t slots = (uint32_t)sheaf_least(job->bins, most_bytes / (int)sizeof(uint32_t));
    uint32_t window = job->bins <= MOST_WINDOWS * slots ? slots : job->bins;
    /* A block should have more values than it has slots to clear and merge. */
    int64_t blocks = sheaf_least(
        job->values.count / sheaf_greatest(2 * BLOCK, sheaf_least(slots, 16 * BLOCK)) + 1,
        (int64_t)ctx->gpu->processors * BLOCKS_PER_PROCESSOR);
    if (slots * sizeof(uint32_t) > USUAL_SHARED_BYTES)
        SHEAF_TRY(sheaf_gpu_status(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes),
            &ctx->error));
    return sheaf_launch_as(ctx, kernel, {blocks * BLOCK, BLOCK, slots * sizeof(uint32_t), false},
                           *job, slots, window);
}
