/* Even bins over the whole range of uint32, counted and weighted. */
#include "bench.cuh"

#include <cooperative_groups.h>
#include <cub/device/device_histogram.cuh>

namespace {

constexpr unsigned SLOTS = 8192, WIDE_BLOCK = 1024;

/* The bins are 32-bit, which is CUB's fastest form. */
struct bins_job {
    const uint32_t *in;
    uint64_t n;
    uint32_t *bins;
    uint32_t bin_count;
    sheaf_bins edges;
};

__host__ __device__ uint32_t bin_of(uint32_t value, uint32_t bin_count) {
    return (uint32_t)((uint64_t)value * bin_count >> 32);
}

__host__ __device__ uint32_t weight_of(uint32_t value) {
    return value % 4 + 1;
}

template <bool Weighted, bool Edges = false>
__global__ void __launch_bounds__(WIDE_BLOCK) private_bins(bins_job j) {
    __shared__ uint32_t slots[SLOTS];
    sheaf_histogram h = sheaf_histogram_begin(slots, SLOTS, j.bins, j.bin_count);
    sheaf_for_each(j.in, j.n, [&](uint32_t value, uint64_t) {
        if (Weighted)
            sheaf_histogram_weigh(&h, bin_of(value, j.bin_count), weight_of(value));
        else
            sheaf_histogram_add(&h, Edges ? sheaf_bin(j.edges, value) : bin_of(value, j.bin_count));
    });
    sheaf_histogram_merge(&h);
}

/* Bins that outnumber shared memory only a few times: a pass over the input for each window. */
__global__ void __launch_bounds__(WIDE_BLOCK) windows(bins_job j, uint32_t window) {
    extern __shared__ uint32_t window_slots[];
    for (uint32_t first = 0; first < j.bin_count; first += window) {
        const uint32_t count = min(window, j.bin_count - first);
        sheaf_histogram h = sheaf_histogram_begin(window_slots, count, j.bins + first, count);
        sheaf_for_each(j.in, j.n, [&](uint32_t value, uint64_t) {
            sheaf_histogram_add(&h, bin_of(value, j.bin_count) - first);
        });
        sheaf_histogram_merge(&h);
    }
}

/* With all the shared memory that a block may have. */
variant in_windows(bins_job j) {
    int bytes;
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    check(cudaFuncSetAttribute(windows, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    const uint32_t window = bytes / sizeof(uint32_t);
    const unsigned blocks = resident_blocks((void *)windows, WIDE_BLOCK, bytes);
    return {"sheaf, in " + std::to_string(blocks_for(j.bin_count, window)) + " windows", [=] {
                check(cudaMemsetAsync(j.bins, 0, j.bin_count * sizeof(uint32_t)));
                windows<<<blocks, WIDE_BLOCK, bytes>>>(j, window);
            }};
}

template <bool Weighted>
__global__ void bins_naive(bins_job j) {
    if (item_index() < j.n) {
        const uint32_t value = j.in[item_index()];
        atomicAdd(&j.bins[bin_of(value, j.bin_count)], Weighted ? weight_of(value) : 1);
    }
}

__global__ void bins_groups(bins_job j) {
    namespace cg = cooperative_groups;
    if (item_index() >= j.n)
        return;
    const uint32_t bin = bin_of(j.in[item_index()], j.bin_count);
    const auto peers = cg::labeled_partition(cg::coalesced_threads(), bin);
    if (peers.thread_rank() == 0)
        atomicAdd(&j.bins[bin], (uint32_t)peers.size());
}

template <bool Weighted>
void bench_bins(const input &in, uint32_t bin_count) {
    const device_array<uint32_t> bins(bin_count);
    const size_t bin_bytes = bin_count * sizeof(uint32_t);
    constexpr int64_t RANGE = int64_t{1} << 32;
    const bins_job j = {in.device, in.n, bins.data, bin_count,
                        sheaf_bins_over(0, RANGE, bin_count)};
    std::vector<uint32_t> expected(bin_count);
    for (const uint32_t value : in.host)
        expected[bin_of(value, bin_count)] += Weighted ? weight_of(value) : 1;

    const auto launch = [=](void (*kernel)(bins_job), unsigned blocks, unsigned threads) {
        return [=] {
            check(cudaMemsetAsync(j.bins, 0, bin_bytes));
            kernel<<<blocks, threads>>>(j);
        };
    };
    const auto resident = [=](void (*kernel)(bins_job)) {
        return launch(kernel, resident_blocks((void *)kernel, WIDE_BLOCK), WIDE_BLOCK);
    };
    std::vector<variant> variants = {
        {"sheaf", resident(private_bins<Weighted>)},
        {"naive atomic", launch(bins_naive<Weighted>, blocks_for(in.n), THREADS)}};
    if (bin_count > SLOTS)
        variants.insert(variants.begin() + 1, in_windows(j));
    if (!Weighted) {
        variants.insert(variants.begin() + 1,
                        {"sheaf, any range (sheaf_bin)", resident(private_bins<false, true>)});
        variants.push_back({"cooperative groups", launch(bins_groups, blocks_for(in.n), THREADS)});
        variants.push_back({"CUB HistogramEven", with_scratch([=](void *scratch, size_t &bytes) {
                                return cub::DeviceHistogram::HistogramEven(
                                    scratch, bytes, j.in, j.bins, (int)bin_count + 1, int64_t{0},
                                    RANGE, (int)j.n);
                            })});
    }
    compare({std::to_string(bin_count) + (Weighted ? " weighted bins, " : " bins, ") + in.name,
             4.0 * in.n + bin_bytes, [&] { check(cudaMemset(j.bins, 0xff, bin_bytes)); },
             [&] { return bins.first(bin_count) == expected; }},
            variants);
}

} // namespace

void bench_histogram(const input &in) {
    for (const uint32_t bin_count : {256, 4096, 65536})
        bench_bins<false>(in, bin_count);
    bench_bins<true>(in, 256);
}
