/* A context is where work runs: CPU threads or one GPU stream, and the memory pooled for it.
 * It serves one thread at a time, which needs 128 KB of stack. Trees and results may outlive it.
 * Calls, with their producers and consumers, run in the default floating-point mode. */
#ifndef SHEAF_CONTEXT_H
#define SHEAF_CONTEXT_H

#include "sheaf/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHEAF_MAX_THREADS 1024

typedef struct sheaf_context sheaf_context;

typedef enum sheaf_device {
    SHEAF_DEVICE_AUTO = 0, /* The GPU if one is usable and not full, otherwise the CPU. */
    SHEAF_DEVICE_CPU = 1,  /* Never starts CUDA. */
    SHEAF_DEVICE_GPU = 2   /* Where none is usable, an error that says why. */
} sheaf_device;

/* The instruction set of the CPU loops. All give the same answer. */
typedef enum sheaf_simd {
    SHEAF_SIMD_AUTO = 0,     /* The widest that the processor has. */
    SHEAF_SIMD_PORTABLE = 1, /* What every processor has: NEON on aarch64, or plain C. */
    SHEAF_SIMD_AVX2 = 2,
    SHEAF_SIMD_AVX512 = 3
} sheaf_simd;

/* Where an array lives. Each field of this type says what its default is. */
typedef enum sheaf_memory {
    SHEAF_MEMORY_DEFAULT = 0,
    SHEAF_MEMORY_HOST = 1,
    SHEAF_MEMORY_DEVICE = 2 /* On the context's GPU; managed memory counts. */
} sheaf_memory;

/* The program's own source of device memory, such as a framework's caching allocator. A context
 * that has one keeps no device memory between calls. While a CUDA graph is recorded, the graph
 * allocates instead. */
typedef struct sheaf_allocator {
    /* Returns memory that is aligned to 256 bytes and ready in the order of the context's stream,
     * or NULL if there is none. It may set *handle, which starts as NULL. It runs on the thread
     * that made the call, with the context's GPU current, and must not use the context. */
    void *(*allocate)(void *data, size_t bytes, void **handle);
    /* Work queued on the context's stream may still use the memory, so free it in that order. It
     * runs on any thread that frees a tree or a result, also after the context has ended. */
    void (*free)(void *data, void *memory, size_t bytes, void *handle);
    void *data;
} sheaf_allocator;

typedef struct sheaf_context_options {
    size_t size;
    sheaf_device device;
    int32_t gpu; /* CUDA device number. */
    /* CPU threads, at most SHEAF_MAX_THREADS. Default: the least that the affinity mask, a
     * container's CPU quota and OMP_NUM_THREADS allow. */
    int32_t threads;
    sheaf_simd simd;     /* A set that the processor lacks is an error. */
    void *stream;        /* A cudaStream_t, borrowed for the context's life. Default: stream 0. */
    size_t host_limit;   /* Most bytes of host memory to hold. Default: what the system allows. */
    size_t device_limit; /* The same for device memory. */
    size_t host_spare;   /* Most bytes of unused host memory to keep for reuse. Default: all. */
    size_t
        device_spare; /* The same for device memory. Giving back the rest waits for the stream. */
    sheaf_allocator allocator; /* Default: CUDA's stream-ordered allocator. */
    /* Optional: ends a search or a collect on CPU threads with SHEAF_ERROR_STOPPED, by returning
     * true. The calling thread asks every few queries, so it should be quick. It must not use the
     * context. A build, and work on a GPU, run to their end. */
    bool (*should_stop)(void *data);
    void *stop_data;
} sheaf_context_options;

#define SHEAF_CONTEXT(...)                                                                         \
    ((sheaf_context_options){.size = sizeof(sheaf_context_options), __VA_ARGS__})

/* The memory of a context, with that of the trees and results made by it. */
typedef struct sheaf_usage {
    size_t held;         /* Bytes taken from the system and not yet given back. */
    size_t peak;         /* The most that `held` has been. */
    int64_t allocations; /* How many times `held` has grown. */
} sheaf_usage;

/* How far a pass over the work has come. Both are zero between passes. */
typedef struct sheaf_progress {
    int64_t begun, steps;
} sheaf_progress;

/* The number of GPUs that CUDA lists, usable or not. With none it is SHEAF_ERROR_UNAVAILABLE, and
 * the message says why. */
SHEAF_API sheaf_status sheaf_count_gpus(int32_t *count, sheaf_error *error);

SHEAF_API sheaf_status sheaf_context_create_(int layout, const sheaf_context_options *options,
                                             sheaf_context **ctx, sheaf_error *error);

/* The bytes of host memory that are free or reclaimable now, within a container's limit. */
SHEAF_API size_t sheaf_host_memory_available(void);

/* Makes a context, which the caller destroys. On failure *ctx is NULL. It is an error if these
 * headers are not those of the library. */
static inline sheaf_status sheaf_context_create(const sheaf_context_options *options,
                                                sheaf_context **ctx, sheaf_error *error) {
    return sheaf_context_create_(SHEAF_LAYOUT, options, ctx, error);
}

/* Waits for the context's work, then frees it. NULL is allowed. Its stream may then be gone, so
 * freeing one of its trees or results later waits for the whole GPU, unless it had an allocator. */
SHEAF_API void sheaf_context_destroy(sheaf_context *ctx);

/* The cause of the context's latest failure, or "". Valid until the next call on the context. */
SHEAF_API const char *sheaf_last_error(const sheaf_context *ctx);

/* Blocks until everything queued on the context's stream is done. Returns at once on the CPU. */
SHEAF_API sheaf_status sheaf_context_wait(sheaf_context *ctx);

/* Gives pooled memory that no tree or result uses back to the system, and waits. */
SHEAF_API sheaf_status sheaf_context_trim(sheaf_context *ctx);

/* What the context chose; never AUTO. */
SHEAF_API sheaf_device sheaf_context_device(const sheaf_context *ctx);
SHEAF_API sheaf_memory sheaf_context_memory(const sheaf_context *ctx); /* Its device's own. */
SHEAF_API sheaf_simd sheaf_context_simd(const sheaf_context *ctx);
SHEAF_API int32_t sheaf_context_threads(const sheaf_context *ctx);

/* The choice in words: the GPU's name, or "16 threads, AVX-512". The context owns the text. */
SHEAF_API const char *sheaf_context_name(const sheaf_context *ctx);

/* Why SHEAF_DEVICE_AUTO took the CPU on a machine that has a GPU, such as a driver that is too old
 * for this build. NULL if it did not. The context owns the text. */
SHEAF_API const char *sheaf_context_no_gpu(const sheaf_context *ctx);

/* Memory of the context's device, for programs that have no CUDA of their own. It starts as a copy
 * of `from`, in host memory, unless that is NULL. It lasts until it is freed or the context ends.
 * On failure *data is NULL. Freeing is in the order of the stream, and allows NULL. */
SHEAF_API sheaf_status sheaf_memory_allocate(sheaf_context *ctx, size_t bytes, const void *from,
                                             void **data);
SHEAF_API sheaf_status sheaf_memory_free(sheaf_context *ctx, void *data);

/* Copies between any two of host memory and the context's device, after its queued work. Blocks. */
SHEAF_API sheaf_status sheaf_memory_copy(sheaf_context *ctx, void *to, const void *from,
                                         size_t bytes);

/* One array of a result that the library owns, with a life of its own. */
typedef struct sheaf_detached sheaf_detached;
struct sheaf_storage;

/* Takes `array` out of the result whose `storage` this is, with no copy. The array then lasts until
 * the block is freed, whatever becomes of the result. Returns NULL if the result does not hold it,
 * or if the host is out of memory. */
SHEAF_API sheaf_detached *sheaf_storage_detach(struct sheaf_storage *storage, const void *array);

/* What the context's allocator set for the block's memory, or NULL. */
SHEAF_API void *sheaf_detached_handle(const sheaf_detached *block);

/* From any thread, and on a GPU in the order of the stream that filled it. NULL is allowed. */
SHEAF_API void sheaf_detached_free(sheaf_detached *block);

/* Use of host (the default) or device memory. Does not block. */
SHEAF_API sheaf_usage sheaf_context_usage(const sheaf_context *ctx, sheaf_memory memory);

/* The pass that the context's CPU threads are making. A call may make several, and a GPU's work
 * shows as none. Any thread may ask, also while another is in a call. Does not block. */
SHEAF_API sheaf_progress sheaf_context_progress(const sheaf_context *ctx);

#ifdef __cplusplus
}
#endif
#endif
