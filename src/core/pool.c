#include "core/pool.h"

#include "core/error.h"
#include "core/host_memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes) ((void)0)
#endif

/* Asking the system what is free takes about as long as touching this much new memory. */
#define WORTH_CHECKING ((size_t)1 << 20)

enum {
    MOST_SPARES = 64, /* Of host memory, and as many of device memory. */
    /* A smaller tree may move into an earlier one's block, but a program that keeps many must not
     * pin a large block under each. Two serve a search with separate queries. */
    MOST_OVERSIZED_TREES = 2
};

typedef struct account {
    sheaf_usage usage;
    size_t limit, total, most_spare;
} account;

/* Device blocks are kept here too, and reused in the order of the context's one stream. A CUDA pool
 * alone would remap its pages whenever large and small blocks swap places, at 1 ms a gigabyte. */
struct sheaf_pool {
    pthread_mutex_t lock;
    bool open;
    int64_t taken; /* Blocks not yet returned. */
    int oversized_trees;
    int spare_count;
    sheaf_allocation spares[2 * MOST_SPARES]; /* The longest unused is first. */
    account host, device;
    sheaf_gpu *gpu;
    /* Never called under the lock: it may wait for a thread that is freeing a tree, or free one. */
    sheaf_allocator allocator;
};

static size_t lesser(size_t a, size_t b) {
    return a < b ? a : b;
}

static account *account_of(sheaf_pool *pool, sheaf_memory memory) {
    return memory == SHEAF_MEMORY_DEVICE ? &pool->device : &pool->host;
}

/* Lets AddressSanitizer see past the first `bytes` of a host block as out of bounds. */
static void expose(const sheaf_allocation *block, size_t bytes) {
    (void)bytes;
    if (block->memory == SHEAF_MEMORY_HOST) {
        ASAN_POISON_MEMORY_REGION(block->data, block->bytes);
        ASAN_UNPOISON_MEMORY_REGION(block->data, bytes);
    }
}

static bool is_borrowed(const sheaf_allocation *block) {
    return sheaf_pool_borrows(block->pool, block->memory) && !block->in_graph;
}

static void release_to_cuda(sheaf_pool *pool, const sheaf_allocation *block) {
    bool switched;
    if (!SHEAF_ON_GPU(true) || sheaf_gpu_enter(pool->gpu, &switched, NULL))
        return;
    if (block->use == SHEAF_USE_PINNED) {
        sheaf_gpu_free_pinned(block->data);
    } else if (!pool->open) {
        sheaf_gpu_free_after_all_work(block->data);
    } else {
        sheaf_gpu_free(pool->gpu, block->data);
        /* Until a wait, CUDA's own pool would keep what is over the bound. */
        if (pool->device.most_spare < SIZE_MAX && !sheaf_gpu_is_capturing(pool->gpu))
            (void)sheaf_gpu_wait(pool->gpu, NULL);
    }
    sheaf_gpu_leave(switched);
}

static void release(sheaf_pool *pool, const sheaf_allocation *block) {
    expose(block, block->bytes);
    if (SHEAF_ON_GPU(block->memory == SHEAF_MEMORY_DEVICE || block->use == SHEAF_USE_PINNED))
        release_to_cuda(pool, block);
    else
        free(block->data);
    account_of(pool, block->memory)->usage.held -= block->bytes;
}

static sheaf_allocation remove_spare(sheaf_pool *pool, sheaf_allocation *spare) {
    sheaf_allocation removed = *spare;
    memmove(spare, spare + 1, (size_t)(pool->spares + --pool->spare_count - spare) * sizeof *spare);
    return removed;
}

static void release_spare(sheaf_pool *pool, sheaf_allocation *spare) {
    sheaf_allocation gone = remove_spare(pool, spare);
    release(pool, &gone);
}

static void release_spares(sheaf_pool *pool) {
    while (pool->spare_count)
        release(pool, &pool->spares[--pool->spare_count]);
}

/* Small and large scratch keep to blocks of their own. A small one would otherwise take the block
 * that the next large one needs. */
static bool are_far_apart(const sheaf_allocation *a, const sheaf_allocation *b) {
    enum { TIMES = 16, LARGE = 1 << 20 };
    size_t least = lesser(a->bytes, b->bytes), most = a->bytes + b->bytes - least;
    return a->use == SHEAF_USE_SCRATCH && most >= LARGE && most / TIMES > least;
}

/* Takes the smallest spare that fits. If all are too small, the largest makes way for the new
 * block, so a growing workload leaves no trail of outgrown ones. */
static bool reuse_spare(sheaf_pool *pool, sheaf_allocation *block) {
    sheaf_allocation *best = NULL, *outgrown = NULL;
    for (sheaf_allocation *spare = pool->spares; spare < pool->spares + pool->spare_count;
         spare++) {
        if (spare->memory != block->memory || spare->use != block->use ||
            are_far_apart(spare, block))
            continue;
        if (spare->bytes >= block->bytes && (!best || spare->bytes < best->bytes))
            best = spare;
        if (spare->bytes < block->bytes && (!outgrown || spare->bytes > outgrown->bytes))
            outgrown = spare;
    }
    if (best)
        outgrown = NULL;
    bool oversized = best && block->use != SHEAF_USE_SCRATCH && best->bytes / 2 > block->bytes;
    if (oversized &&
        (block->use != SHEAF_USE_TREE || pool->oversized_trees == MOST_OVERSIZED_TREES))
        best = NULL;
    /* Nor may scratch waste so much of a limit that the next block is refused. */
    if (best && block->use == SHEAF_USE_SCRATCH && best->bytes / 2 > block->bytes &&
        best->bytes - block->bytes > sheaf_pool_allowance(pool, block->memory))
        best = NULL;
    if (best) {
        *block = remove_spare(pool, best);
        block->oversized = oversized;
        pool->oversized_trees += oversized;
    } else if (outgrown) {
        release_spare(pool, outgrown);
    }
    return best != NULL;
}

/* `untouched` is the bytes of new blocks that the system does not count yet. */
static sheaf_status allocate_host(sheaf_allocation *block, size_t untouched, size_t *available) {
    /* Linux grants more than it has and kills whoever touches it, so malloc's word is not enough.
     */
    if (block->bytes >= WORTH_CHECKING) {
        size_t in_system = sheaf_host_memory_read("").available;
        *available = lesser(*available, in_system - lesser(in_system, untouched));
    }
    bool huge = block->bytes >= 2 * (size_t)SHEAF_HUGE_PAGE;
    if (block->bytes > *available)
        return SHEAF_ERROR_MEMORY;
    if (SHEAF_ON_GPU(block->use == SHEAF_USE_PINNED))
        return sheaf_gpu_allocate_pinned(block->bytes, &block->data);
    if (posix_memalign(&block->data, huge ? SHEAF_HUGE_PAGE : SHEAF_BLOCK_ALIGN, block->bytes))
        return SHEAF_ERROR_MEMORY;
    /* Rows are written at random places, which with small pages is a TLB miss each. */
    if (huge)
        (void)madvise(block->data, block->bytes / SHEAF_HUGE_PAGE * SHEAF_HUGE_PAGE, MADV_HUGEPAGE);
    return SHEAF_OK;
}

static sheaf_status borrow(sheaf_pool *pool, sheaf_allocation *block, sheaf_error *error) {
    const sheaf_allocator *from = &pool->allocator;
    pthread_mutex_unlock(&pool->lock); /* Meanwhile other threads can only return blocks. */
    block->data = from->allocate(from->data, block->bytes, &block->handle);
    bool misaligned = (uintptr_t)block->data % SHEAF_BLOCK_ALIGN;
    if (misaligned)
        from->free(from->data, block->data, block->bytes, block->handle);
    pthread_mutex_lock(&pool->lock);
    if (misaligned)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the allocator's memory is not aligned to %d bytes", SHEAF_BLOCK_ALIGN);
    return block->data ? SHEAF_OK : SHEAF_ERROR_MEMORY;
}

static sheaf_status allocate(sheaf_pool *pool, sheaf_allocation *block, size_t *untouched,
                             size_t *available, sheaf_error *error) {
    account *from = account_of(pool, block->memory);
    *available = from->limit - from->usage.held;
    if (block->bytes > *available)
        return SHEAF_ERROR_MEMORY;
    if (is_borrowed(block))
        SHEAF_TRY(borrow(pool, block, error));
    else if (SHEAF_ON_GPU(block->memory == SHEAF_MEMORY_DEVICE))
        SHEAF_TRY(sheaf_gpu_allocate(pool->gpu, block->bytes, &block->data, available, error));
    else
        SHEAF_TRY(allocate_host(block, *untouched, available));
    *untouched += block->bytes;
    from->usage.allocations++;
    from->usage.held += block->bytes;
    if (from->usage.held > from->usage.peak)
        from->usage.peak = from->usage.held;
    return SHEAF_OK;
}

static size_t or_no_bound(size_t bytes) {
    return bytes ? bytes : SIZE_MAX;
}

sheaf_pool *sheaf_pool_create(sheaf_gpu *gpu, const sheaf_context_options *options) {
    sheaf_pool *pool = calloc(1, sizeof *pool);
    if (!pool || pthread_mutex_init(&pool->lock, NULL)) {
        free(pool);
        free(gpu);
        return NULL;
    }
    pool->open = true;
    pool->gpu = gpu;
    pool->allocator = options->allocator;
    pool->host.limit = or_no_bound(options->host_limit);
    pool->host.most_spare = or_no_bound(options->host_spare);
    pool->host.total = sheaf_host_memory_read("").total;
    pool->device.limit = or_no_bound(options->device_limit);
    pool->device.most_spare = or_no_bound(options->device_spare);
    pool->device.total = gpu ? gpu->total_memory : 0;
    return pool;
}

const sheaf_gpu *sheaf_pool_gpu(const sheaf_pool *pool) {
    return pool->gpu;
}

bool sheaf_pool_borrows(const sheaf_pool *pool, sheaf_memory memory) {
    return memory == SHEAF_MEMORY_DEVICE && pool->allocator.allocate;
}

static void unlock_or_destroy(sheaf_pool *pool) {
    bool unused = !pool->open && !pool->taken;
    pthread_mutex_unlock(&pool->lock);
    if (!unused)
        return;
    pthread_mutex_destroy(&pool->lock);
    free(pool->gpu);
    free(pool);
}

void sheaf_pool_close(sheaf_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->open = false;
    release_spares(pool);
    unlock_or_destroy(pool);
}

/* SHEAF_ERROR_MEMORY comes with no message, and sets *available. */
static sheaf_status take(sheaf_allocation wanted, sheaf_allocation *taken, size_t *untouched,
                         size_t *available, sheaf_error *error) {
    sheaf_pool *pool = wanted.pool;
    sheaf_allocation block = wanted;
    sheaf_status status = SHEAF_OK;

    pthread_mutex_lock(&pool->lock);
    if (block.in_graph || !reuse_spare(pool, &block))
        status = allocate(pool, &block, untouched, available, error);
    if (status == SHEAF_ERROR_MEMORY && !block.in_graph && !is_borrowed(&block) &&
        pool->spare_count) {
        release_spares(pool);
        status = allocate(pool, &block, untouched, available, error);
    }
    pool->taken += status == SHEAF_OK;
    pthread_mutex_unlock(&pool->lock);
    SHEAF_TRY(status);
    /* A result may grow into the rest. */
    expose(&block, block.use == SHEAF_USE_RESULT ? block.bytes : wanted.bytes);
    *taken = block;
    return SHEAF_OK;
}

sheaf_status sheaf_pool_take_all(sheaf_pool *pool, sheaf_memory memory, sheaf_use use, int count,
                                 const size_t *bytes, const char *what, sheaf_allocation *blocks,
                                 sheaf_error *error) {
    bool on_device = memory == SHEAF_MEMORY_DEVICE;
    sheaf_allocation wanted = {.pool = pool, .memory = memory, .use = use};
    /* A graph replays with the addresses that it recorded, so it must own them. */
    wanted.in_graph = SHEAF_ON_GPU(on_device) && sheaf_gpu_is_capturing(pool->gpu);
    size_t untouched = 0, available = 0, total = 0, granted = 0;
    sheaf_status status = SHEAF_OK;
    for (int i = 0; i < count; i++) {
        wanted.bytes = bytes[i];
        if (status == SHEAF_OK && bytes[i] && !blocks[i].data)
            status = take(wanted, &blocks[i], &untouched, &available, error);
        total += bytes[i];
        granted += blocks[i].data ? bytes[i] : 0;
    }
    for (int i = 0; status && i < count; i++)
        sheaf_pool_return(&blocks[i]);
    if (status != SHEAF_ERROR_MEMORY)
        return status;
    const char *where = on_device ? "device" : "host";
    if (available >= total - granted)
        return SHEAF_FAIL(error, status, "out of %s memory: %s needs %zu bytes", where, what,
                          total);
    return SHEAF_FAIL(error, status, "out of %s memory: %s needs %zu bytes, and %zu are available",
                      where, what, total, granted + available);
}

sheaf_status sheaf_pool_take(sheaf_pool *pool, sheaf_memory memory, sheaf_use use, size_t bytes,
                             const char *what, sheaf_allocation *block, sheaf_error *error) {
    bytes += !bytes;
    *block = (sheaf_allocation){0};
    return sheaf_pool_take_all(pool, memory, use, 1, &bytes, what, block, error);
}

bool sheaf_pool_keeps_pinned(const sheaf_pool *pool, size_t bytes) {
    return bytes <= pool->host.most_spare;
}

/* Where a memory has its most spares, the longest unused makes way. Pinned memory is the slowest to
 * get again, so for that they also make way where they have their most bytes. */
static bool make_room_to_keep(sheaf_pool *pool, const sheaf_allocation *block) {
    bool displaces = block->use == SHEAF_USE_PINNED && sheaf_pool_keeps_pinned(pool, block->bytes);
    while (pool->open && !block->in_graph) {
        sheaf_allocation *oldest = NULL;
        size_t spare = block->bytes;
        int count = 0;
        for (int i = pool->spare_count - 1; i >= 0; i--)
            if (pool->spares[i].memory == block->memory) {
                oldest = &pool->spares[i];
                spare += oldest->bytes;
                count++;
            }
        bool fits = spare <= account_of(pool, block->memory)->most_spare;
        if (fits && count < MOST_SPARES)
            return true;
        if (!oldest || !(fits || displaces))
            break;
        release_spare(pool, oldest);
    }
    return false;
}

void sheaf_pool_return(sheaf_allocation *block) {
    sheaf_pool *pool = block->pool;
    if (!pool)
        return;
    bool borrowed = is_borrowed(block);
    if (borrowed)
        pool->allocator.free(pool->allocator.data, block->data, block->bytes, block->handle);
    pthread_mutex_lock(&pool->lock);
    if (borrowed) {
        pool->device.usage.held -= block->bytes;
    } else if (make_room_to_keep(pool, block)) {
        expose(block, 0);
        pool->spares[pool->spare_count++] = *block;
    } else {
        release(pool, block);
    }
    pool->oversized_trees -= block->oversized;
    pool->taken--;
    *block = (sheaf_allocation){0};
    unlock_or_destroy(pool);
}

size_t sheaf_pool_ceiling(sheaf_pool *pool, sheaf_memory memory) {
    const account *of = account_of(pool, memory);
    return lesser(of->limit, of->total);
}

void sheaf_pool_trim(sheaf_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    release_spares(pool);
    pthread_mutex_unlock(&pool->lock);
}

sheaf_usage sheaf_pool_usage(sheaf_pool *pool, sheaf_memory memory) {
    pthread_mutex_lock(&pool->lock);
    sheaf_usage usage = account_of(pool, memory)->usage;
    pthread_mutex_unlock(&pool->lock);
    return usage;
}
