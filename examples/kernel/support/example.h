/* What the examples share: the input, and running, checking and timing a kernel. It compiles
 * as CUDA and as C11. An example defines its kernels and the function `example`. */
#ifndef SHEAF_EXAMPLE_H
#define SHEAF_EXAMPLE_H

#include "entry.h"

#include <sheaf/kernel.h>
#include <stdio.h>
#include <time.h>

/* Every kernel's argument. */
typedef struct job {
    const uint32_t *items; /* ITEMS of them. */
    unsigned long long *result;
    unsigned long long at_launch; /* What *result starts as. */
    sheaf_append append;
    uint32_t *records;
#ifdef EXAMPLE_SEARCHES
    sheaf_view tree;
#endif
} job;

/* The right *result and, if the kernel appends that many records, their sum. */
typedef struct answer {
    unsigned long long result, record_sum;
} answer;

/* Each block takes a stretch of this many items. */
#if defined(__CUDACC__) && defined(ONE_ITEM_A_GPU_THREAD)
#define BLOCK_ITEMS BLOCK_THREADS
#else
#define BLOCK_ITEMS 4096
#endif
#define BLOCKS ((ITEMS + BLOCK_ITEMS - 1) / BLOCK_ITEMS)

static void require(bool holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "example: %s\n", otherwise);
        exit(1);
    }
}

#ifdef __CUDACC__
#include "gpu.h"
#else
#include "cpu.h"
#endif

/* This thread's items: for (i = first_item(); i < end_item(); i += blockDim.x) */
SHEAF_INLINE unsigned first_item(void) {
    return blockIdx.x * BLOCK_ITEMS + threadIdx.x;
}

SHEAF_INLINE unsigned end_item(void) {
    return blockIdx.x + 1 < BLOCKS ? (blockIdx.x + 1) * BLOCK_ITEMS : ITEMS;
}

/* Item i of the input, for the host: a scrambling of i. */
static uint32_t item(uint32_t i) {
    const uint64_t mixed = (i + UINT64_C(1)) * 0x9e3779b97f4a7c15U;
    return (uint32_t)((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U >> 32);
}

/* Lets the plain versions count and write in the same memory as sheaf's. */
static inline job into_bag(job j, const sheaf_bag *bag) {
    j.append = bag->append;
    j.records = (uint32_t *)bag->records;
    j.result = (unsigned long long *)&bag->append.tally->needed;
    return j;
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static unsigned long long sum_records(job j, size_t count) {
    unsigned long long sum = 0;
    if (!j.records || count == 0)
        return sum;
    uint32_t *records = (uint32_t *)malloc(count * sizeof *records);
    require(records, "out of memory");
    copy(records, j.records, count * sizeof *records);
    for (size_t i = 0; i < count; i++)
        sum += records[i];
    free(records);
    return sum;
}

/* Prints the kernel's result and its best time of three. Returns whether it was right each time. */
static bool attempt(const char *name, void (*kernel)(job), job j, answer right,
                    const char *if_right) {
    unsigned long long shown = right.result;
    bool is_right = true;
    double best = 0;
    for (int run = 0; run < 3; run++) {
        copy(j.result, &j.at_launch, sizeof j.at_launch);
        const double start = now_ms();
        launch(kernel, j);
        const double ms = now_ms() - start;
        best = run == 0 || ms < best ? ms : best;
        if (is_right) {
            copy(&shown, j.result, sizeof shown);
            is_right = shown == right.result && sum_records(j, shown) == right.record_sum;
        }
    }
    printf("  %-24s %20llu  %-5s %9.3f ms\n", name, shown, is_right ? if_right : "WRONG", best);
    return is_right;
}

/* The racing kernel may give anything. The other two must be right. */
static inline bool compare(const char *question, void (*racing)(job), void (*slow)(job),
                           void (*with_sheaf)(job), job j, answer right) {
    printf("%s (%d items on %s)\n", question, ITEMS, DEVICE_NAME);
    attempt("no atomics: a race", racing, j, right, "lucky");
    const bool slow_is_right = attempt("an atomic for each", slow, j, right, "right");
    return attempt("sheaf", with_sheaf, j, right, "right") && slow_is_right;
}

static bool example(job j);

int EXAMPLE_ENTRY(void) {
    if (!has_device())
        return EXAMPLE_NO_GPU;
    const size_t bytes = ITEMS * sizeof(uint32_t);
    uint32_t *made = (uint32_t *)malloc(bytes), *items = (uint32_t *)allocate(bytes);
    require(made, "out of memory");
    for (uint32_t i = 0; i < ITEMS; i++)
        made[i] = item(i);
    copy(items, made, bytes);
    free(made);

    job j;
    memset(&j, 0, sizeof j);
    j.items = items;
    j.result = (unsigned long long *)allocate(sizeof *j.result);
    const bool passed = example(j);
    release(items);
    release(j.result);
    return !passed;
}

#endif
