/* Keeping the values below a limit, in any order. */
#include "bench.cuh"

#include <cooperative_groups.h>
#include <cub/device/device_select.cuh>

namespace {

struct select_job {
    const uint32_t *in;
    uint64_t n;
    uint32_t limit;
    sheaf_append append;
    uint32_t *out;
};

constexpr unsigned TILE = sheaf_tile_items<uint32_t>(THREADS);

__global__ void select_each(select_job j) {
    sheaf_append_each(j.append, j.out, j.in, j.n, [&](uint32_t value, uint64_t, auto emit) {
        if (value < j.limit)
            emit(value);
    });
}

__global__ void select_per_block(select_job j) {
    const uint32_t value = item_index() < j.n ? j.in[item_index()] : j.limit;
    uint64_t slot;
    if (sheaf_reserve_block(j.append, value < j.limit, &slot))
        j.out[slot] = value;
}

__global__ void select_per_warp(select_job j) {
    const uint32_t value = item_index() < j.n ? j.in[item_index()] : j.limit;
    uint64_t slot;
    if (value < j.limit && sheaf_reserve_warp(j.append, 1, &slot))
        j.out[slot] = value;
}

__device__ unsigned long long *counter_of(select_job j) {
    return reinterpret_cast<unsigned long long *>(&j.append.tally->needed);
}

__global__ void select_naive(select_job j) {
    if (item_index() < j.n && j.in[item_index()] < j.limit)
        j.out[atomicAdd(counter_of(j), 1)] = j.in[item_index()];
}

__global__ void select_groups(select_job j) {
    if (item_index() >= j.n || j.in[item_index()] >= j.limit)
        return;
    const auto group = cooperative_groups::coalesced_threads();
    unsigned long long start = 0;
    if (group.thread_rank() == 0)
        start = atomicAdd(counter_of(j), group.size());
    j.out[group.shfl(start, 0) + group.thread_rank()] = j.in[item_index()];
}

struct is_below {
    uint32_t limit;
    __device__ bool operator()(uint32_t value) const { return value < limit; }
};

/* Equal multisets have equal sums of this, in whatever order. */
__host__ __device__ uint64_t fingerprint(uint32_t value) {
    return (uint64_t)scramble(value) << 32 | scramble(~value);
}

__global__ void add_fingerprints(const uint32_t *values, uint64_t n, unsigned long long *sum) {
    unsigned long long mine = 0;
    for (uint64_t i = item_index(); i < n; i += (uint64_t)gridDim.x * blockDim.x)
        mine += fingerprint(values[i]);
    atomicAdd(sum, mine);
}

void bench_share(const input &in, int percent) {
    const device_array<uint32_t> out(in.n);
    const device_array<sheaf_tally> tally(1);
    const device_array<unsigned long long> sum(1);
    const auto limit = (uint32_t)((uint64_t{1} << 32) * percent / 100);
    const select_job j = {in.device, in.n, limit, {tally.data, in.n}, out.data};

    uint64_t kept = 0, expected = 0;
    for (const uint32_t value : in.host) {
        const uint64_t keeps = value < limit;
        kept += keeps;
        expected += keeps * fingerprint(value);
    }
    const auto is_right = [&] {
        check(cudaMemset(sum.data, 0, sizeof *sum.data));
        add_fingerprints<<<1024, THREADS>>>(out.data, kept, sum.data);
        return tally.first(1)[0].needed == kept && sum.first(1)[0] == expected;
    };
    const auto spoil = [&] {
        check(cudaMemset(out.data, 0xff, in.n * sizeof(uint32_t)));
        check(cudaMemset(tally.data, 0xff, sizeof(sheaf_tally)));
    };
    const auto launch = [&](void (*kernel)(select_job), unsigned blocks) {
        return [=] {
            check(cudaMemsetAsync(j.append.tally, 0, sizeof(sheaf_tally)));
            kernel<<<blocks, THREADS>>>(j);
        };
    };
    compare(
        {"select, keeping " + std::to_string(percent) + "%", 4.0 * (in.n + kept), spoil, is_right},
        {{"sheaf: append_each", launch(select_each, blocks_for(in.n, TILE))},
         {"sheaf: reserve_block, an item a thread", launch(select_per_block, blocks_for(in.n))},
         {"sheaf: reserve_warp, an item a thread", launch(select_per_warp, blocks_for(in.n))},
         {"naive atomic", launch(select_naive, blocks_for(in.n))},
         {"cooperative groups", launch(select_groups, blocks_for(in.n))},
         {"CUB DeviceSelect::If (ordered)", with_scratch([=](void *scratch, size_t &bytes) {
              return cub::DeviceSelect::If(scratch, bytes, j.in, j.out, &j.append.tally->needed,
                                           (int)j.n, is_below{limit});
          })}});
}

} // namespace

void bench_select(const input &in) {
    for (const int percent : {1, 50, 99})
        bench_share(in, percent);
}
