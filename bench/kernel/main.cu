/* bench_kernel [LOG2_ITEMS]: times short kernels written with sheaf/kernel.h on 2^28 uint32.
 *
 * Each variant must first give the host's answer. Its time is the median of up to 15 runs after
 * that one, between CUDA events. The floor is the bytes that must move, at the rate of a large
 * device-to-device copy measured in the same run. */
#include "bench.cuh"

#include <algorithm>
#include <cstdio>
#include <memory>

namespace {

constexpr int DEFAULT_LOG2 = 28, MIN_LOG2 = 10, MAX_LOG2 = 30;
constexpr size_t MAX_RUNS = 15, MIN_RUNS = 3;
constexpr float ENOUGH_MS = 100;

double bytes_per_ms;
bool all_right = true;

double median_ms(const std::function<void()> &run) {
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    std::vector<float> times;
    for (float spent = 0; times.size() < (spent < ENOUGH_MS ? MAX_RUNS : MIN_RUNS);) {
        check(cudaEventRecord(start));
        run();
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&times.emplace_back(), start, stop));
        spent += times.back();
    }
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void measure_copy_rate(const input &in) {
    const size_t bytes = in.n * sizeof(uint32_t);
    const device_array<uint32_t> copy(in.n);
    const auto run = [&] {
        check(cudaMemcpyAsync(copy.data, in.device, bytes, cudaMemcpyDeviceToDevice));
    };
    run();
    bytes_per_ms = 2.0 * bytes / median_ms(run);
}

cudaDeviceProp properties() {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    return device;
}

} // namespace

void check(cudaError_t error) {
    if (error) {
        fprintf(stderr, "bench_kernel: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

unsigned resident_blocks(const void *kernel, unsigned threads, size_t shared_bytes) {
    static const int multiprocessors = properties().multiProcessorCount;
    int each;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes));
    return each * multiprocessors;
}

std::function<void()> with_scratch(const std::function<cudaError_t(void *, size_t &)> &algorithm) {
    size_t bytes = 0;
    check(algorithm(nullptr, bytes));
    const auto scratch = std::make_shared<device_array<char>>(bytes + 1);
    return [=]() mutable { check(algorithm(scratch->data, bytes)); };
}

void compare(const workload &work, const std::vector<variant> &variants) {
    const double floor = work.bytes / bytes_per_ms;
    printf("\n%-44s %9s %9s\n  %-42s %9.3f\n", work.name.c_str(), "ms", "x floor", "floor", floor);
    for (const variant &one : variants) {
        work.spoil();
        one.run();
        check(cudaGetLastError());
        if (work.is_right()) {
            const double ms = median_ms(one.run);
            printf("  %-42s %9.3f %9.2f\n", one.name.c_str(), ms, ms / floor);
        } else {
            printf("  %-42s WRONG ANSWER\n", one.name.c_str());
            all_right = false;
        }
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    char *rest = nullptr;
    const long log2 = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_LOG2;
    if (argc > 2 || (rest && *rest) || log2 < MIN_LOG2 || log2 > MAX_LOG2) {
        fprintf(stderr, "usage: bench_kernel [LOG2_ITEMS], from %d to %d\n", MIN_LOG2, MAX_LOG2);
        return 2;
    }
    int devices = 0;
    if (cudaGetDeviceCount(&devices) || devices == 0) {
        puts("bench_kernel: skipped, because there is no GPU");
        return 0;
    }

    std::vector<uint32_t> values(size_t{1} << log2);
    const device_array<uint32_t> on_device(values.size());
    const auto make_input = [&](const char *name, auto value_at) {
        for (size_t i = 0; i < values.size(); i++)
            values[i] = value_at((uint32_t)i);
        check(cudaMemcpy(on_device.data, values.data(), values.size() * sizeof(uint32_t),
                         cudaMemcpyHostToDevice));
        return input{name, values.size(), on_device.data, values};
    };

    const input uniform = make_input("uniform", [](uint32_t i) { return scramble(i); });
    measure_copy_rate(uniform);
    printf("%s, 2^%ld uint32; a copy moves %.2f TB/s\n", properties().name, log2,
           bytes_per_ms / 1e9);
    bench_select(uniform);
    bench_reduce(uniform);
    bench_histogram(uniform);
    bench_histogram(make_input("constant", [](uint32_t) { return 0xc0ffee00U; }));
    return !all_right;
}
