#include "collect/storage.h"

#include "core/parts.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PAGE_BYTES = 4096, WORTH_MAPPING = 32 << 20 };

sheaf_status sheaf_storage_open(sheaf_context *ctx, sheaf_storage **storage) {
    if (!*storage)
        *storage = calloc(1, sizeof **storage);
    if (!*storage)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_MEMORY,
                          "out of host memory: a result needs %zu bytes", sizeof **storage);
    return SHEAF_OK;
}

enum { BLOCKS = SHEAF_MOST_HEADS + SHEAF_MOST_COLUMNS };

static sheaf_allocation *block_at(sheaf_storage *storage, int i) {
    return i < SHEAF_MOST_HEADS ? &storage->heads[i] : &storage->columns[i - SHEAF_MOST_HEADS];
}

void sheaf_storage_free(sheaf_storage *storage) {
    for (int i = 0; storage && i < BLOCKS; i++)
        sheaf_pool_return(block_at(storage, i));
    free(storage);
}

struct sheaf_detached {
    sheaf_allocation allocation;
};

sheaf_detached *sheaf_storage_detach(sheaf_storage *storage, const void *array) {
    for (int i = 0; storage && array && i < BLOCKS; i++) {
        sheaf_allocation *held = block_at(storage, i);
        sheaf_detached *block = held->data == array ? malloc(sizeof *block) : NULL;
        if (block) {
            block->allocation = *held;
            *held = (sheaf_allocation){0};
            return block;
        }
    }
    return NULL;
}

void *sheaf_detached_handle(const sheaf_detached *block) {
    return block->allocation.handle;
}

void sheaf_detached_free(sheaf_detached *block) {
    if (block)
        sheaf_pool_return(&block->allocation);
    free(block);
}

/* Device blocks are in the stream order of their own context, so another's are not reused. */
size_t sheaf_storage_room(const sheaf_context *ctx, const sheaf_allocation *block,
                          sheaf_memory memory) {
    return block->pool == ctx->pool && block->memory == memory ? block->bytes : 0;
}

sheaf_status sheaf_storage_fit(sheaf_context *ctx, sheaf_allocation *block, sheaf_memory memory,
                               size_t bytes, const char *what) {
    size_t room = sheaf_storage_room(ctx, block, memory);
    if (room && room >= bytes)
        return SHEAF_OK;
    sheaf_pool_return(block);
    return sheaf_pool_take(ctx->pool, memory, SHEAF_USE_RESULT, bytes, what, block, &ctx->error);
}

static sheaf_memory tightest_memory(const sheaf_context *ctx, sheaf_route route) {
    return sheaf_pool_ceiling(ctx->pool, route.made_in) <
                   sheaf_pool_ceiling(ctx->pool, route.kept_in)
               ? route.made_in
               : route.kept_in;
}

static size_t entry_bytes(sheaf_route route) {
    size_t bytes = 0;
    for (int c = 0; c < SHEAF_MOST_COLUMNS; c++)
        bytes += route.width[c];
    return bytes;
}

int64_t sheaf_route_most(const sheaf_context *ctx, sheaf_route route) {
    size_t ceiling = sheaf_pool_ceiling(ctx->pool, tightest_memory(ctx, route));
    return (int64_t)((ceiling < PTRDIFF_MAX ? ceiling : PTRDIFF_MAX) / entry_bytes(route));
}

int64_t sheaf_storage_capacity(const sheaf_context *ctx, const sheaf_storage *storage,
                               sheaf_route route) {
    int64_t entries = INT64_MAX;
    for (int c = 0; c < SHEAF_MOST_COLUMNS; c++) {
        size_t room = sheaf_storage_room(ctx, &storage->columns[c], route.kept_in);
        if (route.width[c])
            entries = sheaf_least(entries, (int64_t)(room / route.width[c]));
    }
    return entries;
}

static void touch_pages(void *block, int part, int64_t begin, int64_t end) {
    (void)part;
    for (int64_t at = begin; at < end; at += PAGE_BYTES)
        ((volatile char *)block)[at] = 0;
}

/* A copy from a GPU would take the page faults of new memory on one thread, and they would cost
 * twice as much as the copy. Mapping pages is parallel work, and the CPU's threads are idle. */
static void map_pages(sheaf_context *ctx, const sheaf_allocation *block, size_t bytes) {
    if (bytes >= WORTH_MAPPING) {
        sheaf_parts parts = sheaf_parts_of(ctx, 0, (int64_t)bytes);
        sheaf_parts_run(&parts, touch_pages, block->data);
    }
}

/* Blocks that do not serve go first, since the new ones may need their memory. */
static sheaf_status fit_columns(sheaf_context *ctx, sheaf_storage *storage, sheaf_route route,
                                int64_t entries, const char *what) {
    size_t bytes[SHEAF_MOST_COLUMNS];
    for (int c = 0; c < SHEAF_MOST_COLUMNS; c++) {
        bytes[c] = (size_t)sheaf_greatest(entries, 1) * route.width[c];
        if (!bytes[c] || sheaf_storage_room(ctx, &storage->columns[c], route.kept_in) < bytes[c])
            sheaf_pool_return(&storage->columns[c]);
    }
    SHEAF_TRY(sheaf_pool_take_all(ctx->pool, route.kept_in, SHEAF_USE_RESULT, SHEAF_MOST_COLUMNS,
                                  bytes, what, storage->columns, &ctx->error));
    if (route.made_in == SHEAF_MEMORY_DEVICE && route.kept_in == SHEAF_MEMORY_HOST)
        for (int c = 0; c < SHEAF_MOST_COLUMNS; c++)
            map_pages(ctx, &storage->columns[c], bytes[c]);
    return SHEAF_OK;
}

sheaf_status sheaf_storage_fit_entries(sheaf_context *ctx, sheaf_storage *storage,
                                       sheaf_route route, const sheaf_totals *totals) {
    const char *bound = totals->cut_short ? "at least " : "";
    char what[64];
    (void)snprintf(what, sizeof what, "a result of %s%" PRId64 " entries", bound, totals->needed);
    if (totals->needed <= sheaf_route_most(ctx, route))
        return fit_columns(ctx, storage, route, totals->needed, what);
    sheaf_memory memory = tightest_memory(ctx, route);
    /* In floating point, since 2^62 entries take more bytes than 64 bits count. */
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_MEMORY,
                      "out of %s memory: %s needs %s%.0f bytes, and there are %zu in all",
                      memory == SHEAF_MEMORY_DEVICE ? "device" : "host", what, bound,
                      (double)totals->needed * (double)entry_bytes(route),
                      sheaf_pool_ceiling(ctx->pool, memory));
}

sheaf_status sheaf_destination_check(sheaf_context *ctx, const char *name, sheaf_memory *memory,
                                     int64_t capacity, const sheaf_totals *device_totals,
                                     const sheaf_totals *totals) {
    SHEAF_TRY(sheaf_memory_check(ctx, memory, NULL, name));
    if (capacity < 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s.capacity is negative (%" PRId64 ")", name, capacity);
    if (!totals && !(device_totals && *memory == SHEAF_MEMORY_DEVICE))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "totals is NULL, which needs device arrays and device_totals");
    return device_totals ? sheaf_pointer_check(ctx, SHEAF_MEMORY_DEVICE, device_totals,
                                               sizeof(int64_t), "device_totals")
                         : SHEAF_OK;
}

sheaf_status sheaf_destination_status(sheaf_context *ctx, int64_t capacity,
                                      const sheaf_totals *totals) {
    if (totals->stored == totals->needed)
        return SHEAF_OK;
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_CAPACITY,
                      "the result has %" PRId64 " entries, and a capacity of %" PRId64
                      " stored %" PRId64,
                      totals->needed, capacity, totals->stored);
}
