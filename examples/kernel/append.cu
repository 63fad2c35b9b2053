/* A whole program that returns an unknown number of results from its own kernel.
 *
 *     nvcc -Iinclude examples/kernel/append.cu && ./a.out */
#include <sheaf/kernel.h>

#include <algorithm>
#include <cstdio>
#include <vector>

__global__ void find_above(const float *x, int n, float limit, sheaf_append out, int *hits) {
    sheaf_append_each(out, hits, x, n, [&](float value, int i, auto emit) {
        if (value > limit)
            emit(i); /* Never past the end of `hits`. */
    });
}

static sheaf_status find(const float *x, int n, float limit, sheaf_bag *hits) {
    if (sheaf_bag_create(hits, sizeof(int), 1000, NULL)) /* Any guess will do. */
        return hits->status;
    do
        find_above<<<n / 4096 + 1, 256>>>(x, n, limit, hits->append, (int *)hits->records);
    while (sheaf_bag_retry(hits, NULL)); /* If it overflowed, run again at the right size. */
    return hits->status;                 /* hits->stored says how many there are. */
}

static void check(cudaError_t error) {
    if (error) {
        fprintf(stderr, "append: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

int main() {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) || devices == 0) {
        puts("Skipped: there is no GPU");
        return 77;
    }

    const int n = 1000000;
    const float limit = 0.99F;
    std::vector<float> values(n);
    std::vector<int> expected;
    for (int i = 0; i < n; i++) {
        values[i] = sinf((float)i);
        if (values[i] > limit)
            expected.push_back(i);
    }
    float *x;
    check(cudaMalloc(&x, n * sizeof *x));
    check(cudaMemcpy(x, values.data(), n * sizeof *x, cudaMemcpyHostToDevice));

    sheaf_bag hits;
    if (find(x, n, limit, &hits)) {
        fprintf(stderr, "append: %s\n", hits.cause);
        return 1;
    }
    std::vector<int> found(hits.stored);
    check(cudaMemcpy(found.data(), hits.records, hits.stored * sizeof(int), cudaMemcpyDefault));
    sheaf_bag_destroy(&hits);
    check(cudaFree(x));

    std::sort(found.begin(), found.end()); /* Blocks append in any order. */
    printf("%zu of %d values are above %g: %s\n", found.size(), n, limit,
           found == expected ? "right" : "WRONG");
    return found != expected;
}
