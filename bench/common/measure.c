#include "measure.h"

#include "support/device.h"
#ifdef SHEAF_WITH_CUDA
#include "cuda_call.h"
#endif

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

double idle_at(bool gpu) {
    if (gpu)
        stream_wait(NULL);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

#ifdef SHEAF_WITH_CUDA
static double between_events(void (*run)(void *data), void *data) {
    cudaEvent_t start, stop;
    CUDA(cudaEventCreate(&start));
    CUDA(cudaEventCreate(&stop));
    CUDA(cudaEventRecord(start, NULL));
    run(data);
    CUDA(cudaEventRecord(stop, NULL));
    CUDA(cudaEventSynchronize(stop));
    float ms;
    CUDA(cudaEventElapsedTime(&ms, start, stop));
    CUDA(cudaEventDestroy(start));
    CUDA(cudaEventDestroy(stop));
    return ms;
}
#endif

double time_once(bool gpu, void (*run)(void *data), void *data) {
#ifdef SHEAF_WITH_CUDA
    if (gpu)
        return between_events(run, data);
#endif
    double start = idle_at(gpu);
    run(data);
    return idle_at(gpu) - start;
}

static int by_time(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double median(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, by_time);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

/* Far larger than any cache. */
enum { COPY_BYTES = 1 << 29, COPY_GRAIN = 1 << 22, COPY_RUNS = 4 };

static void fill_range(void *block, int64_t begin, int64_t end) {
    memset((char *)block + begin, 1, (size_t)(end - begin));
}

static void copy_range(void *block, int64_t begin, int64_t end) {
    memcpy((char *)block + COPY_BYTES + begin, (char *)block + begin, (size_t)(end - begin));
}

static double copy_bandwidth(bool gpu, int threads) {
    space where = {gpu, NULL};
    char *block = space_allocate(where, (size_t)2 * COPY_BYTES);
    if (!gpu) /* Pages never written would all be one page of zeros, read from the cache. */
        parallel_for(threads, COPY_BYTES, COPY_GRAIN, fill_range, block);
    double best = INFINITY;
    for (int run = 0; run < COPY_RUNS; run++) {
        double start = idle_at(gpu);
        if (gpu)
            stream_copy(NULL, block + COPY_BYTES, block, COPY_BYTES);
        else
            parallel_for(threads, COPY_BYTES, COPY_GRAIN, copy_range, block);
        best = fmin(best, idle_at(gpu) - start);
    }
    space_free(where, block);
    return 2.0 * COPY_BYTES / best;
}

static void print_processor(void) {
    char line[256], name[256] = "unknown processor";
    FILE *info = fopen("/proc/cpuinfo", "r");
    while (info && fgets(line, sizeof line, info) &&
           sscanf(line, "model name : %255[^\n]", name) != 1)
        continue;
    if (info)
        fclose(info);
    printf("%s, ", name);
}

double survey_device(const sheaf_context *ctx) {
    bool gpu = sheaf_context_device(ctx) == SHEAF_DEVICE_GPU;
    double bandwidth = copy_bandwidth(gpu, sheaf_context_threads(ctx));
    printf("%s: ", gpu ? "GPU" : "CPU");
    if (!gpu)
        print_processor();
    printf("%s; copies at %.0f GB/s, read plus written.\n", sheaf_context_name(ctx),
           bandwidth / 1e6);
    return bandwidth;
}

unsigned choose_some(const char *flag, char *list, const char *const *words, int count) {
    if (strcmp(list, "all") == 0)
        return (1u << count) - 1;
    unsigned chosen = 0;
    for (const char *word; (word = strsep(&list, ","));)
        chosen |= 1u << choose(flag, word, words, count);
    return chosen;
}
