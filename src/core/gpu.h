/* What the C code needs from CUDA. */
#ifndef SHEAF_CORE_GPU_H
#define SHEAF_CORE_GPU_H

#include "core/shared.h"
#include "sheaf/context.h"

SHEAF_C_BEGIN

/* Guards every call into GPU code. Without CUDA it is the constant false, so the compiler drops
 * the call, even unoptimised, and nothing has to stand in for it. */
#define SHEAF_ON_GPU(condition) (SHEAF_BUILT_WITH_CUDA && (condition))

typedef struct sheaf_gpu {
    int number;
    int device;    /* The driver's CUdevice. */
    void *primary; /* Its CUcontext, which is kept until the process ends, as the runtime does. */
    int processors;
    int architecture; /* Such as 90. */
    int cache_bytes;
    int most_shared_bytes; /* For one block. */
    size_t total_memory;
    bool starts_early;      /* Whether a kernel can start before the one ahead of it has ended. */
    void *stream;           /* cudaStream_t */
    void *mailbox, *posted; /* Pinned memory and an event, or NULL until they are needed. */
    char name[256];
} sheaf_gpu;

/* How many tiles early a kernel prefetches its input: enough to cover the memory's latency, and
 * little enough to stay in L2 while results stream through. */
static inline int32_t sheaf_gpu_tiles_ahead(const sheaf_gpu *gpu, size_t tile_bytes) {
    enum { CACHE_SHARE = 128 };
    return (int32_t)((size_t)gpu->cache_bytes / CACHE_SHARE / tile_bytes);
}

/* Leaves *count alone on failure. */
sheaf_status sheaf_gpu_count(int32_t *count, sheaf_error *error);

/* Whether there is a driver, and it has a GPU to show or is too old to say. */
bool sheaf_gpu_is_present(void);

/* SHEAF_ERROR_UNAVAILABLE, with the reason, unless this build's kernels run on that device. The
 * caller frees *gpu. */
sheaf_status sheaf_gpu_open(int number, void *stream, sheaf_gpu **gpu, sheaf_error *error);

/* Make the device current for this thread, and restore what was. Every other call here that uses
 * the device runs between the two, or CUDA would start on device 0. They may nest. */
sheaf_status sheaf_gpu_enter(const sheaf_gpu *gpu, bool *switched, sheaf_error *error);
void sheaf_gpu_leave(bool switched);

/* The bytes that no process holds. */
size_t sheaf_gpu_free_memory(void);

sheaf_status sheaf_gpu_wait(sheaf_gpu *gpu, sheaf_error *error);

/* Copies in either direction in stream order, and waits. */
sheaf_status sheaf_gpu_copy(sheaf_gpu *gpu, void *to, const void *from, size_t bytes,
                            sheaf_error *error);

/* The same without the wait. */
sheaf_status sheaf_gpu_queue_copy(sheaf_gpu *gpu, void *to, const void *from, size_t bytes,
                                  sheaf_error *error);

/* A mailbox is a few bytes of host memory in which a kernel leaves an answer. Unlike a copy, that
 * lets the host queue more work before it waits, so the device does not idle meanwhile. Open it,
 * which zeroes it; launch the kernel; post; and receive before it is opened again. */
enum { SHEAF_MAILBOX_BYTES = 256 };
sheaf_status sheaf_gpu_open_mailbox(sheaf_gpu *gpu, void **mailbox, sheaf_error *error);
sheaf_status sheaf_gpu_post(sheaf_gpu *gpu, sheaf_error *error);
sheaf_status sheaf_gpu_receive(sheaf_gpu *gpu, void *to, size_t bytes, sheaf_error *error);
void sheaf_gpu_free_mailbox(sheaf_gpu *gpu);

/* Queues a fill of device memory with zero bytes. */
sheaf_status sheaf_gpu_zero(sheaf_gpu *gpu, void *data, size_t bytes, sheaf_error *error);

/* Whether code on the host, or on this device, may use the pointer. */
bool sheaf_gpu_reaches(const sheaf_gpu *gpu, sheaf_memory memory, const void *data);

/* In stream order. SHEAF_ERROR_MEMORY comes with no message, and sets *available. */
sheaf_status sheaf_gpu_allocate(sheaf_gpu *gpu, size_t bytes, void **data, size_t *available,
                                sheaf_error *error);

/* In stream order. The device gets the memory back at the next wait. */
void sheaf_gpu_free(sheaf_gpu *gpu, void *data);

/* For when the stream may have been destroyed, or may still have work: waits for the device. */
void sheaf_gpu_free_after_all_work(void *data);

/* SHEAF_ERROR_MEMORY comes with no message. */
sheaf_status sheaf_gpu_allocate_pinned(size_t bytes, void **data);
void sheaf_gpu_free_pinned(void *data);

/* The same GPU with a new stream, for copies that overlap its work. Closing waits for them. */
sheaf_status sheaf_gpu_open_side(const sheaf_gpu *gpu, sheaf_gpu *side, sheaf_error *error);
void sheaf_gpu_close_side(sheaf_gpu *side);

/* The status and message for a cudaError_t. */
sheaf_status sheaf_gpu_status(int code, sheaf_error *error);

/* Whether the stream is recording a CUDA graph. */
bool sheaf_gpu_is_capturing(const sheaf_gpu *gpu);

/* An event after the work queued so far, which other streams can be made to follow. */
sheaf_status sheaf_gpu_mark(sheaf_gpu *gpu, void **event, sheaf_error *error);
sheaf_status sheaf_gpu_follow(sheaf_gpu *gpu, void *event, sheaf_error *error);
void sheaf_gpu_unmark(void *event);

SHEAF_C_END
#endif
