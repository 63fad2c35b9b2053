/* Counts, sums and extremes in two kernels, whose order is fixed. */
#include "array/array.h"
#include "core/launch.cuh"

#include <type_traits>

enum { BLOCK = 256, LAST_BLOCK = 1024 };

using ranked = sheaf_indexed<uint64_t>;

template <class T, class Visit>
SHEAF_INLINE void visit_values(const sheaf_array &values, Visit visit) {
    sheaf_for_each((const T *)values.data,
                   (uint64_t)sheaf_true_count_(values.count, values.device_count), visit);
}

template <class Bits>
static __global__ void count_kept(sheaf_reduce_job job, void *parts) {
    uint32_t kept = 0; /* No thread sees 2^32 values. */
    visit_values<Bits>(job.values, [&](Bits bits, uint64_t) {
        kept += sheaf_keeps(&job.keying, bits, sizeof bits);
    });
    sheaf_grid_part((uint64_t *)parts, kept, sheaf_sum_op());
}

template <class T>
static __global__ void add_values(sheaf_reduce_job job, void *parts) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    Sum sum = 0;
    visit_values<T>(job.values, [&](T value, uint64_t) { sum += (Sum)value; });
    sheaf_grid_part((Sum *)parts, sum, sheaf_sum_op());
}

/* If no value beats the worst rank, all have it, and the first wins. */
template <class Bits>
static __global__ void find_extreme(sheaf_reduce_job job, void *parts) {
    using Rank = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
    Rank best = ~(Rank)0;
    uint64_t index = 0;
    visit_values<Bits>(job.values, [&](Bits bits, uint64_t i) {
        Rank rank = (Rank)sheaf_rank_of(&job.keying, bits, sizeof bits);
        index = rank < best ? i : index;
        best = min(rank, best);
    });
    sheaf_grid_part((ranked *)parts, {best, index}, sheaf_min_op());
}

static __global__ void __launch_bounds__(LAST_BLOCK)
    conclude_reduction(sheaf_reduce_job job, void *parts, uint64_t count) {
    uint64_t sum = 0, best = 0;
    if (job.by != SHEAF_SUM)
        best = sheaf_grid_finish((const ranked *)parts, count, sheaf_min_op()).index;
    else if (job.result && sheaf_type_is_real(job.values.type))
        sum = (uint64_t)__double_as_longlong(
            sheaf_grid_finish((const double *)parts, count, sheaf_sum_op()));
    else
        sum = sheaf_grid_finish((const uint64_t *)parts, count, sheaf_sum_op());
    if (!threadIdx.x)
        sheaf_reduce_conclude(&job, sum, (int64_t)best);
}

using kernel = void (*)(sheaf_reduce_job, void *);

template <class... Bits>
static kernel kernel_for(const sheaf_reduce_job &job) {
    const kernel counts[] = {count_kept<Bits>...}, extremes[] = {find_extreme<Bits>...};
#define SUM(name, T, member)                                                                       \
    if (job.result && job.by == SHEAF_SUM && job.values.type == (name))                            \
        return add_values<T>;
    SHEAF_EACH_TYPE(SUM)
    return (job.count ? counts : extremes)[sheaf_size_place(job.values.type)];
}

sheaf_status sheaf_reduce_gpu(sheaf_context *ctx, const sheaf_reduce_job *job) {
    int64_t blocks = sheaf_blocks_to_read(ctx, sheaf_array_span(&job->values).bytes, BLOCK);
    void *parts =
        sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, (size_t)blocks * sizeof(ranked), "a reduction");
    if (!parts)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_launch(ctx, kernel_for<uint8_t, uint16_t, uint32_t, uint64_t>(*job),
                           blocks * BLOCK, BLOCK, *job, parts));
    return sheaf_launch(ctx, conclude_reduction, LAST_BLOCK, LAST_BLOCK, *job, parts,
                        (uint64_t)blocks);
}
