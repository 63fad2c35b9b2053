#include "core/context.h"

#include "core/host_memory.h"
#include "core/options.h"

#include <stdlib.h>
#include <unistd.h>

/* With less, CUDA has hardly room to load the kernels and start its pool. */
#define LEAST_FREE_FOR_AUTO ((size_t)128 << 20)
/* A call to the program's allocator may take microseconds, so smaller scratch shares one block. */
#define SHARED_SCRATCH ((size_t)16 << 20)

#ifdef __aarch64__
#define PORTABLE_NAME "NEON"
#else
#define PORTABLE_NAME "portable C"
#endif

static const char *const SIMD_NAMES[] = {[SHEAF_SIMD_PORTABLE] = PORTABLE_NAME,
                                         [SHEAF_SIMD_AVX2] = "AVX2",
                                         [SHEAF_SIMD_AVX512] = "AVX-512"};

const char *sheaf_version(void) {
    return SHEAF_VERSION;
}

static sheaf_simd widest_simd(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
        bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
        return wide ? SHEAF_SIMD_AVX512 : SHEAF_SIMD_AVX2;
    }
#endif
    return SHEAF_SIMD_PORTABLE;
}

static sheaf_status check_options(const sheaf_context_options *options, sheaf_error *error) {
    if ((unsigned)options->device > SHEAF_DEVICE_GPU)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "device %d is not a sheaf_device",
                          (int)options->device);
    if (options->gpu < 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "gpu is %d: GPUs are numbered from 0",
                          options->gpu);
    if (options->threads < 0 || options->threads > SHEAF_MAX_THREADS)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "threads is %d: it must be from 1 to %d, or 0 for the default",
                          options->threads, SHEAF_MAX_THREADS);
    if ((unsigned)options->simd > SHEAF_SIMD_AVX512)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "simd %d is not a sheaf_simd",
                          (int)options->simd);
    if (options->simd > widest_simd())
        return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE, "this processor does not have %s",
                          SIMD_NAMES[options->simd]);
    if (!options->allocator.allocate != !options->allocator.free)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "an allocator needs both allocate and free");
    return SHEAF_OK;
}

static sheaf_status without_cuda(sheaf_error *error) {
    return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                      "no usable GPU: this sheaf was built without CUDA; build it again with the "
                      "toolkit's nvcc on the path");
}

sheaf_status sheaf_count_gpus(int32_t *count, sheaf_error *error) {
    if (!count)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "count is NULL");
    *count = 0;
    if (SHEAF_ON_GPU(true))
        return sheaf_gpu_count(count, error);
    return without_cuda(error);
}

static sheaf_status open_gpu(const sheaf_context_options *options, sheaf_gpu **gpu,
                             sheaf_error *error) {
    if (SHEAF_ON_GPU(true))
        return sheaf_gpu_open(options->gpu, options->stream, gpu, error);
    return without_cuda(error);
}

/* Whether the machine offers a GPU, usable or not. Without CUDA, only the driver's file can say. */
static bool gpu_is_present(void) {
    if (SHEAF_ON_GPU(true))
        return sheaf_gpu_is_present();
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return !(visible && (!*visible || *visible == '-')) && access("/dev/nvidiactl", F_OK) == 0;
}

/* An allocator may have memory in its cache while the device has none. */
static sheaf_gpu *open_gpu_if_usable(const sheaf_context_options *options, sheaf_error *why_not) {
    sheaf_gpu *gpu = NULL;
    bool switched;
    if (!gpu_is_present() || open_gpu(options, &gpu, why_not) != SHEAF_OK ||
        !SHEAF_ON_GPU(!options->allocator.allocate))
        return gpu;
    bool has_room =
        !sheaf_gpu_enter(gpu, &switched, NULL) && sheaf_gpu_free_memory() >= LEAST_FREE_FOR_AUTO;
    sheaf_gpu_leave(switched);
    if (has_room)
        return gpu;
    sheaf_error_set(why_not, "no usable GPU: its memory is full");
    free(gpu);
    return NULL;
}

sheaf_status sheaf_context_create_(int layout, const sheaf_context_options *options,
                                   sheaf_context **ctx, sheaf_error *error) {
    if (!ctx)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "ctx is NULL");
    *ctx = NULL;
    SHEAF_TRY(sheaf_headers_check(layout, "program", error));
    sheaf_context_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_context_options", error));
    SHEAF_TRY(check_options(&given, error));

    sheaf_gpu *gpu = NULL;
    sheaf_error no_gpu = {0};
    if (given.device == SHEAF_DEVICE_GPU)
        SHEAF_TRY(open_gpu(&given, &gpu, error));
    else if (given.device == SHEAF_DEVICE_AUTO)
        gpu = open_gpu_if_usable(&given, &no_gpu);

    int threads = given.threads ? given.threads
                                : (int)sheaf_least(sheaf_processor_count(), SHEAF_MAX_THREADS);
    sheaf_pool *pool = sheaf_pool_create(gpu, &given);
    sheaf_team *team = sheaf_team_create(threads);
    sheaf_context *made = pool && team ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        if (team)
            sheaf_team_destroy(team);
        if (pool)
            sheaf_pool_close(pool);
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY,
                          "out of host memory: a context needs %zu bytes", sizeof *made);
    }
    made->gpu = gpu;
    made->no_gpu = no_gpu;
    made->pool = pool;
    made->team = team;
    made->threads = threads;
    made->should_stop = given.should_stop;
    made->stop_data = given.stop_data;
    made->simd = given.simd ? given.simd : widest_simd();
    if (gpu)
        (void)snprintf(made->name, sizeof made->name, "%s", gpu->name);
    else
        (void)snprintf(made->name, sizeof made->name, "%d thread%s, %s", threads,
                       threads == 1 ? "" : "s", SIMD_NAMES[made->simd]);
    *ctx = made;
    return SHEAF_OK;
}

void sheaf_context_destroy(sheaf_context *ctx) {
    if (!ctx)
        return;
    sheaf_loans_recall(ctx);
    (void)sheaf_context_trim(ctx);
    if (SHEAF_ON_GPU(ctx->gpu))
        sheaf_gpu_free_mailbox(ctx->gpu);
    sheaf_team_destroy(ctx->team);
    sheaf_pool_close(ctx->pool);
    free(ctx);
}

const char *sheaf_last_error(const sheaf_context *ctx) {
    return ctx ? ctx->error.message : "the context is NULL";
}

sheaf_status sheaf_context_wait(sheaf_context *ctx) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_status status = SHEAF_OK;
    if (SHEAF_ON_GPU(ctx->gpu))
        status = sheaf_gpu_wait(ctx->gpu, &ctx->error);
    return sheaf_context_leave(ctx, status);
}

sheaf_status sheaf_context_trim(sheaf_context *ctx) {
    if (ctx)
        sheaf_pool_trim(ctx->pool);
    return sheaf_context_wait(ctx);
}

sheaf_device sheaf_context_device(const sheaf_context *ctx) {
    return ctx->gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU;
}

sheaf_memory sheaf_context_memory(const sheaf_context *ctx) {
    return ctx->gpu ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
}

sheaf_simd sheaf_context_simd(const sheaf_context *ctx) {
    return ctx->simd;
}

int32_t sheaf_context_threads(const sheaf_context *ctx) {
    return ctx->threads;
}

const char *sheaf_context_name(const sheaf_context *ctx) {
    return ctx->name;
}

const char *sheaf_context_no_gpu(const sheaf_context *ctx) {
    return *ctx->no_gpu.message ? ctx->no_gpu.message : NULL;
}

sheaf_usage sheaf_context_usage(const sheaf_context *ctx, sheaf_memory memory) {
    return sheaf_pool_usage(ctx->pool, memory);
}

sheaf_progress sheaf_context_progress(const sheaf_context *ctx) {
    return sheaf_team_progress(ctx->team);
}

static bool is_stopping(void *ctx, int thread) {
    return sheaf_is_stopping(ctx, thread);
}

void sheaf_run_stoppable(sheaf_context *ctx, int64_t count, int64_t least_ns, sheaf_task *task,
                         void *data) {
    sheaf_team_run_stoppable(ctx->team, count, least_ns, task, data, is_stopping, ctx);
}

sheaf_status sheaf_context_enter(sheaf_context *ctx) {
    if (!ctx)
        return SHEAF_ERROR_ARGUMENT;
    if (ctx->entered)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "the context is busy with another call, such as a consumer's own");
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_gpu_enter(ctx->gpu, &ctx->switched_gpu, &ctx->error));
    ctx->entered = true;
    ctx->stopped = false;
    (void)fegetenv(&ctx->callers_mode);
    (void)fesetenv(FE_DFL_ENV);
    return SHEAF_OK;
}

sheaf_status sheaf_context_leave(sheaf_context *ctx, sheaf_status status) {
    ctx->entered = false;
    (void)fesetenv(&ctx->callers_mode);
    sheaf_scratch_release(ctx, 0);
    if (SHEAF_ON_GPU(ctx->gpu))
        sheaf_gpu_leave(ctx->switched_gpu);
    return status;
}

/* Cuts device scratch from the slack, or else from a new `block`. NULL if there is no room for one.
 * Scratch is released last in, first out, so a block outlasts the pieces that are cut from it. */
static void *share_block(sheaf_context *ctx, sheaf_allocation *block, sheaf_slack *slack,
                         size_t bytes) {
    bytes = (size_t)sheaf_round_up((int64_t)(bytes + !bytes), SHEAF_BLOCK_ALIGN);
    if (bytes > slack->bytes) {
        if (sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_DEVICE) < SHARED_SCRATCH ||
            sheaf_pool_take(ctx->pool, SHEAF_MEMORY_DEVICE, SHEAF_USE_SCRATCH, SHARED_SCRATCH,
                            "scratch", block, NULL))
            return NULL;
        *slack = (sheaf_slack){block->data, SHARED_SCRATCH};
    }
    *slack = (sheaf_slack){slack->start + bytes, slack->bytes - bytes};
    return slack->start - bytes;
}

void *sheaf_scratch(sheaf_context *ctx, sheaf_memory memory, size_t bytes, const char *what) {
    if (ctx->scratch_count == SHEAF_MAX_SCRATCH) {
        sheaf_error_set(&ctx->error, "internal error: no scratch slot is left for %s", what);
        return NULL;
    }
    int slot = ctx->scratch_count;
    sheaf_allocation *block = &ctx->scratch[slot];
    sheaf_slack slack = ctx->slack[slot];
    void *data = sheaf_pool_borrows(ctx->pool, memory) && bytes < SHARED_SCRATCH
                     ? share_block(ctx, block, &slack, bytes)
                     : NULL;
    if (!data &&
        sheaf_pool_take(ctx->pool, memory, SHEAF_USE_SCRATCH, bytes, what, block, &ctx->error))
        return NULL;
    ctx->slack[slot + 1] = slack;
    ctx->scratch_bytes[slot + 1] = ctx->scratch_bytes[slot] + bytes;
    ctx->scratch_count++;
    return data ? data : block->data;
}

void *sheaf_optional_scratch(sheaf_context *ctx, size_t bytes) {
    sheaf_error last_error = ctx->error;
    void *scratch = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "saving time");
    ctx->error = last_error;
    return scratch;
}

void sheaf_scratch_release(sheaf_context *ctx, int mark) {
    while (ctx->scratch_count > mark)
        sheaf_pool_return(&ctx->scratch[--ctx->scratch_count]);
}

size_t sheaf_host_memory_available(void) {
    return sheaf_host_memory_read("").available;
}
