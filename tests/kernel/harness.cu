/* Usage: PROGRAM [--small] [PART_OF_A_NAME]. Exits with 77 if there is no GPU. */
#include "harness.cuh"

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>

namespace {

constexpr int SKIPPED = 77;

struct test {
    const char *name;
    void (*body)();
    bool is_large;
};

std::vector<test> &tests() {
    static std::vector<test> all;
    return all;
}

std::vector<void *> &allocations() {
    static std::vector<void *> all;
    return all;
}

std::mt19937_64 &generator() {
    static std::mt19937_64 only; // NOLINT(cert-msc32-c, cert-msc51-cpp): tests must repeat.
    return only;
}

bool passes(const test &one) {
    bool passed = true;
    generator().seed(); // NOLINT(cert-msc32-c, cert-msc51-cpp)
    try {
        one.body();
        CHECK(cudaDeviceSynchronize() == cudaSuccess);
        printf("ok      %s\n", one.name);
    } catch (const std::exception &failure) {
        printf("FAILED  %s\n        %s\n", one.name, failure.what());
        passed = false;
    }
    fflush(stdout);
    for (void *memory : allocations())
        cudaFree(memory);
    allocations().clear();
    return passed;
}

} // namespace

bool add_test(const char *name, void (*body)(), bool is_large) noexcept {
    tests().push_back({name, body, is_large});
    return true;
}

void check(bool holds, const char *text, const char *file, int line) {
    if (!holds)
        throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " + text);
}

uint64_t random_bits() {
    return generator()();
}

void *test_memory(size_t bytes) {
    void *memory = nullptr;
    CHECK(cudaMalloc(&memory, bytes) == cudaSuccess);
    allocations().push_back(memory);
    return memory;
}

std::vector<shape> awkward_shapes() {
    return {{5, 1},   {3, 31},   {3, 33},          {2, 256},
            {1, 993}, {2, 1024}, {{2, 3}, {7, 9}}, {{2, 1, 3}, {5, 3, 7}}};
}

int main(int argc, char **argv) {
    int devices = 0;
    if (const cudaError_t error = cudaGetDeviceCount(&devices); error || devices == 0) {
        printf("Skipped: there is no GPU (%s)\n", cudaGetErrorString(error));
        return SKIPPED;
    }
    bool small = false;
#ifdef SHEAF_STANDIN
    small = true;
#endif
    const char *wanted = "";
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--small") == 0)
            small = true;
        else
            wanted = argv[i];
    }
    int passed = 0, failed = 0, skipped = 0;
    for (const test &one : tests()) {
        if (!strstr(one.name, wanted))
            continue;
        if (one.is_large && small) {
            printf("skipped %s (large)\n", one.name);
            skipped++;
        } else {
            (passes(one) ? passed : failed)++;
        }
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed || !passed;
}
