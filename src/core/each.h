/* A step that is written once and run for every item, on the context's device.
 *
 *     SHEAF_INLINE void NAME_step(const Job *job, int64_t i) { ... }
 *     SHEAF_EACH(NAME, Job)
 *
 * goes in a header that one C file and one CUDA file include. The C file gets
 *
 *     static sheaf_status NAME(sheaf_context *ctx, const Job *job, int64_t count);
 *
 * which runs the items in no order, and on a GPU does not wait for them. The job is copied, and its
 * pointers are to the device's memory. A step may use the atomics of sheaf/kernel.h. */
#ifndef SHEAF_CORE_EACH_H
#define SHEAF_CORE_EACH_H

#include "core/context.h"
#include "sheaf/kernel.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#ifdef __CUDACC__
#include "core/launch.cuh"

#define SHEAF_EACH(name, Job)                                                                      \
    static __global__ void name##_kernel(const __grid_constant__ Job job, int64_t count) {         \
        if (grid_thread() < count)                                                                 \
            name##_step(&job, grid_thread());                                                      \
    }                                                                                              \
    extern "C" sheaf_status sheaf_##name##_gpu(sheaf_context *ctx, const Job *job,                 \
                                               int64_t count) {                                    \
        return sheaf_launch(ctx, name##_kernel, count, 8 * WARP, *job, count);                     \
    }
#else
#include "core/parts.h"

#define SHEAF_EACH(name, Job)                                                                      \
    sheaf_status sheaf_##name##_gpu(sheaf_context *ctx, const Job *job, int64_t count);            \
    static void name##_part(void *data, int part, int64_t begin, int64_t end) {                    \
        (void)part;                                                                                \
        const Job job = *(const Job *)data;                                                        \
        for (int64_t i = begin; i < end; i++)                                                      \
            name##_step(&job, i);                                                                  \
    }                                                                                              \
    static sheaf_status name(sheaf_context *ctx, const Job *job, int64_t count) {                  \
        if (SHEAF_ON_GPU(ctx->gpu))                                                                \
            return sheaf_##name##_gpu(ctx, job, count);                                            \
        sheaf_parts parts = sheaf_parts_of(ctx, 0, count);                                         \
        sheaf_parts_run(&parts, name##_part, (void *)job);                                         \
        return SHEAF_OK;                                                                           \
    }
#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
