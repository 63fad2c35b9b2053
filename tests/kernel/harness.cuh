/* A small test harness that needs only CUDA, or its stand-in. */
#ifndef SHEAF_TESTS_KERNEL_HARNESS_CUH
#define SHEAF_TESTS_KERNEL_HARNESS_CUH

#include <sheaf/kernel.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

bool add_test(const char *name, void (*body)(), bool is_large) noexcept;

#define DEFINE_TEST(name, is_large)                                                                \
    static void name();                                                                            \
    [[maybe_unused]] static const bool name##_added = add_test(#name, name, is_large);             \
    static void name()

#define TEST(name) DEFINE_TEST(name, false)
/* Too slow for the stand-in, and left out by --small for compute-sanitizer's sake. */
#define LARGE_TEST(name) DEFINE_TEST(name, true)

/* Ends the test if the condition is false. */
#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
void check(bool holds, const char *text, const char *file, int line);

#define FOR_EACH_NUMBER(function)                                                                  \
    (function<int32_t>(), function<uint32_t>(), function<int64_t>(), function<uint64_t>(),         \
     function<float>(), function<double>())

/* Reseeded before each test. */
uint64_t random_bits();

/* Device memory that lasts until the test ends. */
void *test_memory(size_t bytes);

template <class T>
T *to_device(const std::vector<T> &values) {
    T *copy = static_cast<T *>(test_memory(values.size() * sizeof(T)));
    CHECK(!cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

template <class T>
T *filled(size_t count, T value) {
    return to_device(std::vector<T>(count, value));
}

template <class T>
std::vector<T> to_host(const T *values, size_t count) {
    std::vector<T> copy(count);
    CHECK(!cudaMemcpy(copy.data(), values, count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
}

template <class T>
T value_at(const T *place) {
    return to_host(place, 1)[0];
}

template <class T>
std::vector<T> sorted(std::vector<T> values) {
    std::sort(values.begin(), values.end());
    return values;
}

/* first, first + 1, ... */
template <class T>
std::vector<T> sequence(size_t count, T first = 0) {
    std::vector<T> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

/* Integers of the whole range; floats are small integers, whose sums are exact in any order. */
template <class T>
std::vector<T> random_numbers(size_t count) {
    std::vector<T> values(count);
    for (T &value : values)
        value = std::is_integral_v<T> ? T(random_bits()) : T((int)(random_bits() % 2001) - 1000);
    return values;
}

/* Integers wrap. */
template <class T>
T plus(T a, T b) {
    if constexpr (std::is_integral_v<T>)
        return T((uint64_t)a + (uint64_t)b);
    else
        return a + b;
}

template <class T>
T sum_of(const std::vector<T> &values) {
    return std::accumulate(values.begin(), values.end(), T(0), plus<T>);
}

struct shape {
    dim3 grid, block;
    size_t blocks() const { return (size_t)grid.x * grid.y * grid.z; }
    size_t block_threads() const { return (size_t)block.x * block.y * block.z; }
    size_t threads() const { return blocks() * block_threads(); }
};

/* Blocks of one thread, with partial warps and of the greatest size; 2-D and 3-D launches. */
std::vector<shape> awkward_shapes();

static __device__ inline uint64_t grid_thread() {
    return sheaf_block() * sheaf_thread_count() + sheaf_thread();
}

template <class Body>
__global__ void __launch_bounds__(1024) each_thread(Body body) {
    body();
}

template <class Body>
cudaError_t try_launch(shape size, Body body, cudaStream_t stream = nullptr) {
    cudaLaunchConfig_t config = {};
    config.gridDim = size.grid;
    config.blockDim = size.block;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, each_thread<Body>, body);
}

template <class Body>
void launch(shape size, Body body, cudaStream_t stream = nullptr) {
    CHECK(try_launch(size, body, stream) == cudaSuccess);
}

#endif
