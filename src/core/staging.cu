/* A GPU reaches only pinned memory, so CUDA passes other host memory through a buffer of its own.
 * One thread does that, far slower than the bus, and it also takes the faults of fresh pages.
 *
 * Here several *channels* share a large copy. Each is a task with its own stream, and takes the
 * host's array a huge page at a time, so that no two fault the same one. It has two pinned buffers,
 * and copies one while the bus has the other. With one buffer the bus would always write to lines
 * that a core has just read, and it then goes at half its speed. */
#include "core/staging.h"

#include "core/host_memory.h"
#include "core/launch.cuh"

#include <string.h>

enum {
    MOST_CHANNELS = 16,               /* Enough to fill the bus. */
    BUFFER_BYTES = 1 << 20,           /* Less is slower, and pinned memory is slow to get. */
    LEAST_BYTES = 3 * SHEAF_HUGE_PAGE /* Less does not repay waking the threads. */
};

struct channel {
    sheaf_gpu side;
    char *buffers; /* Two. */
    sheaf_status status;
    sheaf_error error;
};

struct staging {
    char *to;
    const char *from;
    int64_t bytes;
    bool to_host;
    int64_t page_offset; /* Of the host's array, in its first huge page. */
    int64_t next_page;
    channel channels[MOST_CHANNELS];
};

/* Bytes of the arrays, and the buffer that they go through. */
struct piece {
    int64_t at, bytes;
    char *buffer;
};

/* A channel's next piece, in its other buffer. It is empty at the end of the array. */
static piece piece_after(staging *s, const channel *own, piece last) {
    char *buffer = own->buffers + (last.buffer == own->buffers ? BUFFER_BYTES : 0);
    int64_t at = last.at + last.bytes;
    if (!last.buffer || (s->page_offset + at) % SHEAF_HUGE_PAGE == 0) {
        const int64_t page = __atomic_fetch_add(&s->next_page, 1, __ATOMIC_RELAXED);
        at = sheaf_greatest(page * SHEAF_HUGE_PAGE - s->page_offset, 0);
    }
    const int64_t end = sheaf_round_up(s->page_offset + at + 1, BUFFER_BYTES) - s->page_offset;
    return {at, sheaf_greatest(sheaf_least(end, s->bytes) - at, 0), buffer};
}

static sheaf_status download(staging *s, channel *own) {
    piece arrived = {};
    do {
        const piece next = piece_after(s, own, arrived);
        if (next.bytes)
            SHEAF_TRY(sheaf_gpu_queue_copy(&own->side, next.buffer, s->from + next.at,
                                           (size_t)next.bytes, &own->error));
        if (arrived.bytes)
            memcpy(s->to + arrived.at, arrived.buffer, (size_t)arrived.bytes);
        SHEAF_TRY(sheaf_gpu_wait(&own->side, &own->error));
        arrived = next;
    } while (arrived.bytes);
    return SHEAF_OK;
}

static sheaf_status upload(staging *s, channel *own) {
    for (piece p = piece_after(s, own, {}); p.bytes; p = piece_after(s, own, p)) {
        memcpy(p.buffer, s->from + p.at, (size_t)p.bytes);
        SHEAF_TRY(sheaf_gpu_wait(&own->side, &own->error));
        SHEAF_TRY(
            sheaf_gpu_queue_copy(&own->side, s->to + p.at, p.buffer, (size_t)p.bytes, &own->error));
    }
    return sheaf_gpu_wait(&own->side, &own->error);
}

static void run_channel(void *data, int64_t task, int) {
    staging *s = (staging *)data;
    channel *own = &s->channels[task];
    bool switched;
    own->status = sheaf_gpu_enter(&own->side, &switched, &own->error);
    if (own->status == SHEAF_OK)
        own->status = s->to_host ? download(s, own) : upload(s, own);
    sheaf_gpu_leave(switched);
}

/* Uses as many of the channels as get a stream. With none, CUDA makes the copy. */
static sheaf_status run_channels(sheaf_context *ctx, staging *s, char *buffers, int64_t wanted) {
    int64_t count = 0;
    for (; count < wanted && !sheaf_gpu_open_side(ctx->gpu, &s->channels[count].side, NULL);
         count++)
        s->channels[count].buffers = buffers + count * 2 * BUFFER_BYTES;
    if (!count)
        return sheaf_gpu_copy(ctx->gpu, s->to, s->from, (size_t)s->bytes, &ctx->error);
    sheaf_team_run(ctx->team, count, SHEAF_LONG_RUN, run_channel, s);
    sheaf_status status = SHEAF_OK;
    for (channel *own = s->channels; own < s->channels + count; own++) {
        sheaf_gpu_close_side(&own->side);
        if (own->status && !status) {
            status = own->status;
            ctx->error = own->error;
        }
    }
    return status;
}

static bool is_of_type(const void *data, cudaMemoryType type) {
    cudaPointerAttributes attributes;
    if (cudaPointerGetAttributes(&attributes, data) == cudaSuccess)
        return attributes.type == type;
    (void)cudaGetLastError();
    return false;
}

/* Memory that is pinned already, or managed, gains nothing. */
static bool are_pageable_and_device(const void *host, const void *device) {
    return is_of_type(host, cudaMemoryTypeUnregistered) && is_of_type(device, cudaMemoryTypeDevice);
}

/* The block has one size for each context, so that the pool's spare serves every later copy. One
 * that the pool would not keep costs more than it saves. */
static bool take_buffers(sheaf_context *ctx, int64_t channels, sheaf_allocation *buffers) {
    const size_t bytes = (size_t)channels * 2 * BUFFER_BYTES;
    return bytes <= sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_HOST) &&
           sheaf_pool_keeps_pinned(ctx->pool, bytes) &&
           !sheaf_pool_take(ctx->pool, SHEAF_MEMORY_HOST, SHEAF_USE_PINNED, bytes, "saving time",
                            buffers, NULL);
}

sheaf_status sheaf_staged_copy(sheaf_context *ctx, void *to, const void *from, size_t bytes) {
    const int64_t channels = sheaf_least(ctx->threads, MOST_CHANNELS);
    const bool pays = bytes >= LEAST_BYTES && channels > 1 && !sheaf_gpu_is_capturing(ctx->gpu);
    const bool to_host = pays && are_pageable_and_device(to, from);
    const bool to_device = pays && !to_host && are_pageable_and_device(from, to);
    sheaf_allocation buffers;
    if (!(to_host || to_device) || !take_buffers(ctx, channels, &buffers))
        return sheaf_gpu_copy(ctx->gpu, to, from, bytes, &ctx->error);

    const int64_t page_offset = (int64_t)((uintptr_t)(to_host ? to : from) % SHEAF_HUGE_PAGE);
    staging s = {(char *)to, (const char *)from, (int64_t)bytes, to_host, page_offset, 0, {}};
    const int64_t pages = sheaf_ceil_div(page_offset + s.bytes, SHEAF_HUGE_PAGE);
    /* This wait, and each channel's own, put the copy in the order of the context's stream. */
    sheaf_status status = sheaf_gpu_wait(ctx->gpu, &ctx->error);
    if (status == SHEAF_OK)
        status = run_channels(ctx, &s, (char *)buffers.data, sheaf_least(channels, pages));
    sheaf_pool_return(&buffers);
    return status;
}
