/* Work that a count pass saves for the fill pass, within a fixed budget. Each item of work has a
 * chain of records, or none if they did not all fit: the fill pass then does that item again.
 *
 * Threads reserve slabs of one arena and fill them alone, so a record costs no atomic. */
#ifndef SHEAF_ROWS_HOLD_SAVED_CPU_H
#define SHEAF_ROWS_HOLD_SAVED_CPU_H

#include "core/context.h"

enum { SHEAF_SAVED_SLAB = 1 << 15 };

typedef struct sheaf_record {
    struct sheaf_record *next;
    char bytes[];
} sheaf_record;

typedef struct sheaf_saved sheaf_saved;

/* One thread's place in the arena. With only `free` and `room` set, it fills that buffer alone. */
typedef struct sheaf_saver {
    _Alignas(64) sheaf_saved *saved; /* NULL once there are no more slabs. */
    char *free;
    size_t room;
    sheaf_record **first, **link; /* `link` is NULL once the item has been dropped. */
} sheaf_saver;

/* Takes about `budget` bytes of scratch, or less under a tight memory limit. Saving is never
 * needed, so a lack of memory gives NULL and is no error. */
sheaf_saved *sheaf_saved_create(sheaf_context *ctx, int64_t items, size_t budget);

/* Starts an item's chain, once for each item that will be asked for. */
sheaf_saver *sheaf_saved_begin(sheaf_saved *saved, int64_t item, int thread);

/* Starts a chain of the caller's. */
static inline sheaf_saver *sheaf_saver_begin(sheaf_saver *saver, sheaf_record **first) {
    saver->first = saver->link = first;
    *first = NULL;
    return saver;
}

/* Room for the item's next record, which must be well under a slab, aligned to 8 bytes. NULL means
 * that the item is not saved. */
void *sheaf_saver_add(sheaf_saver *saver, size_t bytes);

/* The item's first record, or NULL. `saved` may be NULL. */
const sheaf_record *sheaf_saved_first(const sheaf_saved *saved, int64_t item);

/* Starts to bring the item's records into the cache. Needs the next item to have been begun. */
void sheaf_saved_prefetch(const sheaf_saved *saved, int64_t item);

#endif
