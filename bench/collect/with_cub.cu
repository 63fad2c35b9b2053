/* The GPU's peers: CUB's algorithms, and count, scan, fill built on its prefix sum. */
#include "common/gpu.cuh"
#include "trial.h"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include <cstdio>

namespace {

void *scratch;
size_t scratch_bytes;

/* Only the first, untimed run of an algorithm can make the scratch memory grow. */
template <class Algorithm>
sheaf_status with_scratch(Algorithm algorithm) {
    size_t bytes = 0;
    CUDA(algorithm(nullptr, bytes));
    if (bytes >= scratch_bytes) {
        CUDA(cudaFree(scratch));
        scratch_bytes = bytes + 1;
        CUDA(cudaMalloc(&scratch, scratch_bytes));
    }
    CUDA(algorithm(scratch, bytes));
    return SHEAF_OK;
}

template <shape Shape>
__device__ uint32_t length_of(uint32_t value) {
    return Shape == COSTLY ? costly_length(value) : skewed_length(value);
}

template <shape Shape>
__global__ void count(const uint32_t *values, int64_t items, uint32_t *lengths) {
    const int64_t i = thread_number();
    if (i < items)
        lengths[i] = length_of<Shape>(values[i]);
}

void scan_lengths(const trial *t, const uint32_t *lengths) {
    with_scratch([=](void *room, size_t &bytes) {
        return cub::DeviceScan::ExclusiveScan(
            room, bytes, lengths, t->places, cuda::std::plus<int64_t>(), int64_t{0}, (int)t->items);
    });
}

/* Record j is `first` + j * `step`. The last item also closes the offsets. */
__device__ void fill_row(const trial &t, int64_t i, uint32_t length, uint32_t first,
                         uint32_t step) {
    const int64_t start = t.places[i];
    uint32_t *row = t.records + start;
    for (uint32_t j = 0; j < length; j++)
        row[j] = first + j * step;
    if (i == t.items - 1)
        t.places[t.items] = t.totals->needed = start + length;
}

template <shape Shape>
__global__ void fill(trial t) {
    const int64_t i = thread_number();
    if (i < t.items)
        fill_row(t, i, length_of<Shape>(t.values[i]), (uint32_t)i, 1);
}

__global__ void repeat(trial t) {
    const int64_t i = thread_number();
    if (i < t.items)
        fill_row(t, i, t.lengths[i], t.values[i], 0);
}

struct is_below {
    uint32_t limit;
    __host__ __device__ bool operator()(uint32_t value) const { return value < limit; }
};

template <class T>
sheaf_status scan(const trial *t) {
    return with_scratch([=](void *room, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(room, bytes, (const T *)t->values, (T *)t->records,
                                             (int)t->items);
    });
}

} // namespace

bool cub_runs_here(void) {
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, repeat);
    return cudaGetLastError() == cudaSuccess;
}

void print_cub_version(void) {
    printf("CUB is version %d.%d.\n", CUB_MAJOR_VERSION, CUB_MINOR_VERSION);
}

sheaf_status cub_count_scan_fill(const trial *t) {
    const bool costly = t->shape == COSTLY;
    auto *lengths = (uint32_t *)t->counts; /* Ordered rows leave this array free. */
    const auto count_kernel = costly ? count<COSTLY> : count<SKEWED>;
    const auto fill_kernel = costly ? fill<COSTLY> : fill<SKEWED>;
    count_kernel<<<blocks_for(t->items), BLOCK>>>(t->values, t->items, lengths);
    scan_lengths(t, lengths);
    fill_kernel<<<blocks_for(t->items), BLOCK>>>(*t);
    CUDA(cudaGetLastError());
    return SHEAF_OK;
}

sheaf_status cub_expand(const trial *t) {
    scan_lengths(t, t->lengths);
    repeat<<<blocks_for(t->items), BLOCK>>>(*t);
    CUDA(cudaGetLastError());
    return SHEAF_OK;
}

sheaf_status cub_select(const trial *t) {
    return with_scratch([=](void *room, size_t &bytes) {
        return cub::DeviceSelect::If(room, bytes, t->values, t->records, &t->totals->needed,
                                     (int)t->items, is_below{t->limit});
    });
}

sheaf_status cub_count(const trial *t) {
    return with_scratch([=](void *room, size_t &bytes) {
        return cub::DeviceReduce::TransformReduce(room, bytes, t->values, &t->totals->needed,
                                                  (int)t->items, cuda::std::plus<int64_t>(),
                                                  is_below{t->limit}, int64_t{0});
    });
}

sheaf_status cub_scan(const trial *t) {
    if (t->type == SHEAF_FLOAT32)
        return scan<float>(t);
    return t->type == SHEAF_INT64 ? scan<uint64_t>(t) : scan<uint32_t>(t); /* So that they wrap. */
}

sheaf_status cub_reduce(const trial *t) {
    const int n = (int)t->items;
    uint64_t *sum = &t->reduction->value.u;
    auto *extreme = (uint32_t *)sum;
    if (t->by == SHEAF_ARGMAX) {
#if CUB_VERSION >= 200800
        return with_scratch([=](void *room, size_t &bytes) {
            return cub::DeviceReduce::ArgMax(room, bytes, t->values, extreme, &t->reduction->index,
                                             n);
        });
#else
        return SHEAF_ERROR_UNAVAILABLE;
#endif
    }
    return with_scratch([=](void *room, size_t &bytes) {
        if (t->by == SHEAF_SUM)
            return cub::DeviceReduce::Sum(room, bytes, t->values, sum, n);
        return t->by == SHEAF_MIN ? cub::DeviceReduce::Min(room, bytes, t->values, extreme, n)
                                  : cub::DeviceReduce::Max(room, bytes, t->values, extreme, n);
    });
}

/* With 32-bit levels and counts, which suit CUB best. The bins are sheaf's for every value but
 * UINT32_MAX, which no input holds. */
sheaf_status cub_histogram(const trial *t) {
    return with_scratch([=](void *room, size_t &bytes) {
        return cub::DeviceHistogram::HistogramEven(room, bytes, t->values, t->records, t->bins + 1,
                                                   0u, UINT32_MAX, (int)t->items);
    });
}
