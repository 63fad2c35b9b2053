/* The inside of a context, and the scratch memory of the call in progress. */
#ifndef SHEAF_CORE_CONTEXT_H
#define SHEAF_CORE_CONTEXT_H

#include "core/error.h"
#include "core/gpu.h"
#include "core/pool.h"
#include "core/threads.h"

#include <fenv.h>

SHEAF_C_BEGIN

enum { SHEAF_MAX_SCRATCH = 32 };

/* The unused end of a block of scratch. */
typedef struct sheaf_slack {
    char *start;
    size_t bytes;
} sheaf_slack;

struct sheaf_context {
    sheaf_gpu *gpu; /* NULL on the CPU. The pool owns it. */
    sheaf_pool *pool;
    sheaf_team *team;
    int threads;
    sheaf_simd simd;
    bool entered, switched_gpu;
    bool stopped; /* Set by the calling thread for the rest of a call, and read by its workers. */
    bool (*should_stop)(void *data);
    void *stop_data;
    fenv_t callers_mode;
    int scratch_count;
    sheaf_allocation scratch[SHEAF_MAX_SCRATCH];
    size_t scratch_bytes[SHEAF_MAX_SCRATCH + 1]; /* Asked for by the blocks before each. */
    sheaf_slack slack[SHEAF_MAX_SCRATCH + 1];    /* What those blocks have left over. */
    struct sheaf_loan *loans;                    /* What sheaf_memory_allocate has given out. */
    char name[256];
    sheaf_error no_gpu; /* Empty, unless AUTO passed over a GPU. */
    sheaf_error error;
};

/* Every public call that works runs between these two. Entering makes the context's GPU current and
 * sets the default floating-point mode, which workers inherit: flushing to zero, as -ffast-math
 * does, or another rounding would change answers. Leaving releases all scratch, restores both and
 * passes `status` through. */
sheaf_status sheaf_context_enter(sheaf_context *ctx);
sheaf_status sheaf_context_leave(sheaf_context *ctx, sheaf_status status);

/* Runs the tasks of a long pass, which `should_stop` can end. It has then left its arrays
 * unwritten, and sheaf_stop_status says so. */
void sheaf_run_stoppable(sheaf_context *ctx, int64_t count, int64_t least_ns, sheaf_task *task,
                         void *data);

/* For those tasks, which skip their work once this is true. Thread 0 is the caller's. */
static inline bool sheaf_is_stopping(sheaf_context *ctx, int thread) {
    if (!thread)
        sheaf_team_poll(ctx->team);
    if (!thread && ctx->should_stop && !ctx->stopped && ctx->should_stop(ctx->stop_data))
        __atomic_store_n(&ctx->stopped, true, __ATOMIC_RELAXED);
    return __atomic_load_n(&ctx->stopped, __ATOMIC_RELAXED);
}

static inline sheaf_status sheaf_stop_status(sheaf_context *ctx) {
    return ctx->stopped ? SHEAF_FAIL(&ctx->error, SHEAF_ERROR_STOPPED, "stopped by should_stop")
                        : SHEAF_OK;
}

/* Memory that lasts until the call ends or it is released. NULL means SHEAF_ERROR_MEMORY, with
 * the message set. Only the calling thread may ask. */
void *sheaf_scratch(sheaf_context *ctx, sheaf_memory memory, size_t bytes, const char *what);

/* Host scratch for work that only saves time. NULL is no error, and leaves the message alone. */
void *sheaf_optional_scratch(sheaf_context *ctx, size_t bytes);

static inline size_t sheaf_scratch_bytes(const sheaf_context *ctx) {
    return ctx->scratch_bytes[ctx->scratch_count];
}

/* Releases the scratch taken since ctx->scratch_count was `mark`. */
void sheaf_scratch_release(sheaf_context *ctx, int mark);

/* Checks that the context can use `data` as an array in `*memory`, and resolves its default to
 * the host. A NULL `data` passes. */
sheaf_status sheaf_memory_check(sheaf_context *ctx, sheaf_memory *memory, const void *data,
                                const char *name);

/* The same for an array that must be there, and aligned. */
sheaf_status sheaf_pointer_check(sheaf_context *ctx, sheaf_memory memory, const void *data,
                                 size_t alignment, const char *name);

/* Copies between arrays in these memories, and waits if either is the device's. */
sheaf_status sheaf_copy(sheaf_context *ctx, sheaf_memory to_memory, void *to,
                        sheaf_memory from_memory, const void *from, size_t bytes);

/* Fills with zero bytes, on a device in stream order. */
sheaf_status sheaf_zero(sheaf_context *ctx, sheaf_memory memory, void *data, size_t bytes);

/* Frees what the caller has not. */
void sheaf_loans_recall(sheaf_context *ctx);

/* For cutting one block into arrays: returns the offset of `bytes` more, and advances *end. */
static inline size_t sheaf_carve(size_t *end, size_t bytes) {
    size_t start = *end;
    *end += (size_t)sheaf_round_up((int64_t)bytes, SHEAF_BLOCK_ALIGN);
    return start;
}

SHEAF_C_END
#endif
