/* The CPU's loops for the array operations, which are compiled for each instruction set. */
#ifndef SHEAF_ARRAY_LOOPS_H
#define SHEAF_ARRAY_LOOPS_H

#include "array/array.h"

typedef struct sheaf_array_loops {
    /* Returns how many of a range's items pass. With no room, it writes nothing. */
    uint64_t (*count)(const sheaf_selection *selection, const sheaf_item_range_ *range);
    /* Producers' CPU forms, for a sheaf_selection and a sheaf_expansion. */
    uint64_t (*select)(const void *selection, const sheaf_item_range_ *range);
    uint64_t (*expand)(const void *expansion, const sheaf_item_range_ *range);
    /* Counts some values. The table serves the first `slots` bins, and has one more place, for the
     * values in none. Other bins go straight to the job's counts. */
    void (*bin)(const sheaf_histogram_job *job, int64_t begin, int64_t end, uint32_t *table,
                uint32_t slots);
} sheaf_array_loops;

extern const sheaf_array_loops sheaf_array_portable, sheaf_array_avx2, sheaf_array_avx512;

static inline const sheaf_array_loops *sheaf_array_loops_for(const sheaf_context *ctx) {
#if defined(__x86_64__)
    if (ctx->simd != SHEAF_SIMD_PORTABLE)
        return ctx->simd == SHEAF_SIMD_AVX512 ? &sheaf_array_avx512 : &sheaf_array_avx2;
#endif
    (void)ctx;
    return &sheaf_array_portable;
}

/* These loops take values in batches of this many, and ask for them early. The processor's own
 * prefetching stops at each page, which leaves a core idle for half its time. */
enum { SHEAF_ARRAY_BATCH = 64 };

static inline __attribute__((always_inline)) void sheaf_prefetch_batch(const void *data,
                                                                       int64_t first, size_t size) {
    enum { AHEAD = 4096, CACHE_LINE = 64, INTO_L2 = 2 };
    /* As an integer, since it may be past the array's end. */
    uintptr_t from = (uintptr_t)data + (size_t)first * size + AHEAD;
    SHEAF_UNROLL
    for (size_t at = 0; at < SHEAF_ARRAY_BATCH * size; at += CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)(from + at), 0, INTO_L2);
}

#endif
