/* The memory of one context. Blocks keep their pool alive, so they may outlive the context. */
#ifndef SHEAF_CORE_POOL_H
#define SHEAF_CORE_POOL_H

#include "core/gpu.h"

SHEAF_C_BEGIN

typedef struct sheaf_pool sheaf_pool;

/* Blocks are reused only for the same purpose: a long-lived block that took the place of scratch
 * would make the next call allocate. */
typedef enum sheaf_use {
    SHEAF_USE_SCRATCH,
    SHEAF_USE_TREE,
    SHEAF_USE_RESULT,
    SHEAF_USE_PINNED /* Host memory that a GPU can copy to while it computes. */
} sheaf_use;

/* Blocks start on a multiple of this. Their contents are undefined. */
enum { SHEAF_BLOCK_ALIGN = 256 };

typedef struct sheaf_allocation {
    void *data;
    size_t bytes;
    sheaf_pool *pool;
    sheaf_memory memory;
    sheaf_use use;
    void *handle;   /* The program's allocator's own. */
    bool oversized; /* Reused for far less than it holds. */
    bool in_graph;  /* Made while a CUDA graph was recorded, and so not ours to keep. */
} sheaf_allocation;

/* Takes over `gpu`, which may be NULL. Returns NULL when out of memory. */
sheaf_pool *sheaf_pool_create(sheaf_gpu *gpu, const sheaf_context_options *options);

const sheaf_gpu *sheaf_pool_gpu(const sheaf_pool *pool);

/* Whether such memory comes from the program's allocator, and so goes back to it at once. */
bool sheaf_pool_borrows(const sheaf_pool *pool, sheaf_memory memory);

/* Drops the context's hold. The pool goes with its last block. */
void sheaf_pool_close(sheaf_pool *pool);

/* `what` completes the message "out of host memory: <what> needs N bytes". */
sheaf_status sheaf_pool_take(sheaf_pool *pool, sheaf_memory memory, sheaf_use use, size_t bytes,
                             const char *what, sheaf_allocation *block, sheaf_error *error);

/* Fills each of `count` blocks that is empty and whose `bytes` are not zero. They are checked
 * against the free memory together, and a failure returns them all. */
sheaf_status sheaf_pool_take_all(sheaf_pool *pool, sheaf_memory memory, sheaf_use use, int count,
                                 const size_t *bytes, const char *what, sheaf_allocation *blocks,
                                 sheaf_error *error);

/* Returns a block, from any thread, and zeroes it. A zeroed block is allowed. */
void sheaf_pool_return(sheaf_allocation *block);

/* A size that no allocation can exceed, whatever is freed first. */
size_t sheaf_pool_ceiling(sheaf_pool *pool, sheaf_memory memory);

/* The most that work may take which only saves time. The result needs the memory more. */
static inline size_t sheaf_pool_allowance(sheaf_pool *pool, sheaf_memory memory) {
    return sheaf_pool_ceiling(pool, memory) / 8;
}

/* Whether a pinned block of this size is kept for reuse when it is returned. */
bool sheaf_pool_keeps_pinned(const sheaf_pool *pool, size_t bytes);

/* Gives the spare blocks back. */
void sheaf_pool_trim(sheaf_pool *pool);
sheaf_usage sheaf_pool_usage(sheaf_pool *pool, sheaf_memory memory);

SHEAF_C_END
#endif
