/* What the benchmarks of sheaf/kernel.h share: the input, the clock and the table. */
#ifndef SHEAF_BENCH_KERNEL_CUH
#define SHEAF_BENCH_KERNEL_CUH

#include <sheaf/kernel.h>

#include <functional>
#include <string>
#include <vector>

/* Ends the program if a CUDA call failed. */
void check(cudaError_t error);

template <class T>
struct device_array {
    T *data = nullptr;

    explicit device_array(size_t count) { check(cudaMalloc(&data, count * sizeof(T))); }
    device_array(const device_array &) = delete;
    ~device_array() { cudaFree(data); }

    std::vector<T> first(size_t count) const {
        std::vector<T> copy(count);
        check(cudaMemcpy(copy.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return copy;
    }
};

struct input {
    const char *name;
    uint64_t n;
    const uint32_t *device;
    const std::vector<uint32_t> &host; /* The same values, for the reference answers. */
};

/* One line of the table. `run` includes clearing its counters. */
struct variant {
    std::string name;
    std::function<void()> run;
};

struct workload {
    std::string name;
    double bytes;                   /* That any method must read and write. */
    std::function<void()> spoil;    /* Overwrites the last variant's answer. */
    std::function<bool()> is_right; /* Compares the answer with the host's. */
};

/* Checks each variant's answer, then times it and prints its line. */
void compare(const workload &work, const std::vector<variant> &variants);

/* The number of blocks of this kernel that the GPU can hold at once. */
unsigned resident_blocks(const void *kernel, unsigned threads, size_t shared_bytes = 0);

/* Calls a CUB algorithm with scratch memory that is allocated outside the timing. */
std::function<void()> with_scratch(const std::function<cudaError_t(void *, size_t &)> &algorithm);

constexpr unsigned THREADS = 256;

/* For kernels with a thread for each item, or for each `per_block` items. */
inline unsigned blocks_for(uint64_t n, unsigned per_block = THREADS) {
    return (unsigned)((n + per_block - 1) / per_block);
}

static __device__ inline uint64_t item_index() {
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* A bijection that scrambles its argument: the finaliser of MurmurHash3. */
static __host__ __device__ inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x85ebca6bU;
    x = (x ^ x >> 13) * 0xc2b2ae35U;
    return x ^ x >> 16;
}

void bench_select(const input &in);
void bench_reduce(const input &in);
void bench_histogram(const input &in);

#endif
