#include "rows/hold/saved_cpu.h"

#include "core/prefetch.h"
#include "sheaf/kernel.h"

enum { MOST_PREFETCHED = 2048 };

struct sheaf_saved {
    sheaf_tally tally;
    uint64_t slabs;
    char *arena;
    sheaf_record **first;
    sheaf_saver savers[];
};

sheaf_saved *sheaf_saved_create(sheaf_context *ctx, int64_t items, size_t budget) {
    /* Each thread leaves its last slab part empty. */
    size_t slabs = budget / SHEAF_SAVED_SLAB + (size_t)sheaf_least(ctx->threads, items);
    size_t most = sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_HOST);
    if (slabs > most / SHEAF_SAVED_SLAB)
        slabs = most / SHEAF_SAVED_SLAB;
    if (!slabs)
        return NULL;

    size_t bytes = 0;
    sheaf_carve(&bytes, sizeof(sheaf_saved) + (size_t)ctx->threads * sizeof(sheaf_saver));
    size_t first_at = sheaf_carve(&bytes, (size_t)items * sizeof(sheaf_record *));
    size_t arena_at = sheaf_carve(&bytes, slabs * SHEAF_SAVED_SLAB);
    sheaf_saved *saved = sheaf_optional_scratch(ctx, bytes);
    if (!saved)
        return NULL;
    saved->tally = (sheaf_tally){0, 0};
    saved->slabs = slabs;
    saved->arena = (char *)saved + arena_at;
    saved->first = (sheaf_record **)((char *)saved + first_at);
    for (int thread = 0; thread < ctx->threads; thread++)
        saved->savers[thread] = (sheaf_saver){.saved = saved};
    return saved;
}

sheaf_saver *sheaf_saved_begin(sheaf_saved *saved, int64_t item, int thread) {
    return sheaf_saver_begin(&saved->savers[thread], &saved->first[item]);
}

static bool take_slab(sheaf_saver *saver) {
    sheaf_saved *saved = saver->saved;
    uint64_t slab;
    if (!saved || !sheaf_reserve((sheaf_append){&saved->tally, saved->slabs}, 1, &slab)) {
        saver->saved = NULL;
        return false;
    }
    saver->free = saved->arena + slab * SHEAF_SAVED_SLAB;
    saver->room = SHEAF_SAVED_SLAB;
    return true;
}

static inline __attribute__((always_inline)) void prefetch(const char *from, int64_t bytes) {
    sheaf_prefetch(from, (size_t)sheaf_greatest(sheaf_least(bytes, MOST_PREFETCHED), 0));
}

void sheaf_saved_prefetch(const sheaf_saved *saved, int64_t item) {
    /* An item's records usually end where the next item's begin. */
    if (saved && saved->first[item] && saved->first[item + 1])
        prefetch((char *)saved->first[item],
                 (char *)saved->first[item + 1] - (char *)saved->first[item] + SHEAF_CACHE_LINE);
}

void *sheaf_saver_add(sheaf_saver *saver, size_t bytes) {
    bytes = sizeof(sheaf_record) + (size_t)sheaf_round_up((int64_t)bytes, _Alignof(sheaf_record));
    if (!saver->link || (bytes > saver->room && !take_slab(saver))) {
        saver->link = NULL;
        *saver->first = NULL;
        return NULL;
    }
    sheaf_record *record = (sheaf_record *)saver->free;
    saver->free += bytes;
    saver->room -= bytes;
    prefetch(saver->free, sheaf_least((int64_t)bytes + SHEAF_CACHE_LINE, (int64_t)saver->room));
    record->next = NULL;
    *saver->link = record;
    saver->link = &record->next;
    return record->bytes;
}

const sheaf_record *sheaf_saved_first(const sheaf_saved *saved, int64_t item) {
    return saved ? saved->first[item] : NULL;
}
