/* Counting the values in the lower half of the range, and finding the greatest. */
#include "bench.cuh"

#include <algorithm>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/device/device_reduce.cuh>

namespace cg = cooperative_groups;

namespace {

/* A task says what an item is worth and how each library combines two worths. */
struct counting {
    using type = unsigned long long;
    using sheaf_op = sheaf_sum_op;
    using group_op = cg::plus<type>;
    __host__ __device__ type operator()(uint32_t value) const { return value < 1U << 31; }
    static type on_host(type a, type b) { return a + b; }
    static __device__ void to_grid(type *total, type mine) { sheaf_grid_sum(total, mine); }
    static __device__ void atomic(type *total, type mine) { atomicAdd(total, mine); }
    /* A constant 1 lets the compiler merge a warp's atomics, which is the naive form at its best.
     */
    static __device__ void naive(type *total, uint32_t value) {
        if (counting()(value))
            atomicAdd(total, 1);
    }
    static cudaError_t cub(void *scratch, size_t &bytes, const uint32_t *in, int n, type *out) {
        return cub::DeviceReduce::TransformReduce(scratch, bytes, in, out, n,
                                                  cuda::std::plus<type>(), counting(), type(0));
    }
};

struct maximum {
    using type = uint32_t;
    using sheaf_op = sheaf_max_op;
    using group_op = cg::greater<type>;
    __host__ __device__ type operator()(uint32_t value) const { return value; }
    static type on_host(type a, type b) { return std::max(a, b); }
    static __device__ void to_grid(type *greatest, type mine) { sheaf_grid_max(greatest, mine); }
    static __device__ void atomic(type *greatest, type mine) { atomicMax(greatest, mine); }
    static __device__ void naive(type *greatest, uint32_t value) { atomic(greatest, value); }
    static cudaError_t cub(void *scratch, size_t &bytes, const uint32_t *in, int n, type *out) {
        return cub::DeviceReduce::Max(scratch, bytes, in, out, n);
    }
};

template <class Task, class T = typename Task::type>
struct reduce_job {
    const uint32_t *in;
    uint64_t n;
    T *result, *parts;
    uint64_t *arrivals;
};

template <class Task>
__device__ auto own_share(reduce_job<Task> j) {
    typename Task::type mine = 0;
    sheaf_for_each(j.in, j.n, [&](uint32_t value, uint64_t) {
        mine = typename Task::sheaf_op()(mine, Task()(value));
    });
    return mine;
}

template <class Task>
__global__ void atomic_per_block(reduce_job<Task> j) {
    Task::to_grid(j.result, own_share(j));
}

template <class Task>
__global__ void write_parts(reduce_job<Task> j) {
    sheaf_grid_part(j.parts, own_share(j), typename Task::sheaf_op());
}

template <class Task>
__global__ void finish_parts(reduce_job<Task> j, unsigned count) {
    const auto result = sheaf_grid_finish(j.parts, count, typename Task::sheaf_op());
    if (threadIdx.x == 0)
        *j.result = result;
}

template <class Task>
__global__ void last_block(reduce_job<Task> j) {
    sheaf_grid_reduce(j.result, own_share(j), typename Task::sheaf_op(), j.parts, j.arrivals);
}

template <class Task>
__global__ void naive(reduce_job<Task> j) {
    if (item_index() < j.n)
        Task::naive(j.result, j.in[item_index()]);
}

template <class Task>
__global__ void groups(reduce_job<Task> j) {
    const typename Task::group_op op;
    typename Task::type mine = 0;
    for (uint64_t i = item_index(); i < j.n; i += (uint64_t)gridDim.x * blockDim.x)
        mine = op(mine, Task()(j.in[i]));
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    mine = cg::reduce(warp, mine, op);
    if (warp.thread_rank() == 0)
        Task::atomic(j.result, mine);
}

template <class Task>
void bench_task(const char *name, const input &in) {
    using T = typename Task::type;
    /* A few blocks for each place on the GPU, so that none idles long at the end. */
    const unsigned blocks = 4 * resident_blocks((void *)last_block<Task>, THREADS);
    const device_array<T> result(1), parts(blocks);
    const device_array<uint64_t> arrivals(1);
    check(cudaMemset(arrivals.data, 0, sizeof(uint64_t)));
    const reduce_job<Task> j = {in.device, in.n, result.data, parts.data, arrivals.data};

    T expected = 0;
    for (const uint32_t value : in.host)
        expected = Task::on_host(expected, Task()(value));
    const auto from_zero = [=](void (*kernel)(reduce_job<Task>), unsigned grid) {
        return [=] {
            check(cudaMemsetAsync(j.result, 0, sizeof(T)));
            kernel<<<grid, THREADS>>>(j);
        };
    };
    const auto two_kernels = [=] {
        write_parts<<<blocks, THREADS>>>(j);
        finish_parts<<<1, 1024>>>(j, blocks);
    };
    compare({name, 4.0 * in.n, [&] { check(cudaMemset(j.result, 0x55, sizeof(T))); },
             [&] { return result.first(1)[0] == expected; }},
            {{"sheaf: one atomic a block", from_zero(atomic_per_block<Task>, blocks)},
             {"sheaf: two kernels, no atomics", two_kernels},
             {"sheaf: last block finishes", [=] { last_block<<<blocks, THREADS>>>(j); }},
             {"naive atomic", from_zero(naive<Task>, blocks_for(in.n))},
             {"cooperative groups, grid-stride loop", from_zero(groups<Task>, blocks)},
             {"CUB DeviceReduce", with_scratch([=](void *scratch, size_t &bytes) {
                  return Task::cub(scratch, bytes, j.in, (int)j.n, j.result);
              })}});
}

} // namespace

void bench_reduce(const input &in) {
    bench_task<counting>("count matches (half)", in);
    bench_task<maximum>("maximum", in);
}
