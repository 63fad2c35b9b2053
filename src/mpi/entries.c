/* Ids are most of what ranks send each other. If all fit 32 bits they travel so. */
#include "mpi/entries.h"

#include <string.h>

#include "core/prefetch.h"

static const char WHAT[] = "returning results";

/* Where a run's next piece starts. */
typedef struct sheaf_row_cursor {
    int64_t next;    /* In the list: the first row that has not been begun. */
    int64_t at, end; /* In the result: what is left of those that have. */
} cursor;

typedef enum copying { PACK, PACK_IDS, UNPACK, UNPACK_NARROW_IDS } copying;

/* Every entry reads the id of its index at a random place, so the table must be small. Ids rise
 * with the index, and each is kept as a step from the first of its block. */
typedef struct id_table {
    int bits; /* A block has 2^bits ids. */
    int64_t *firsts;
    uint16_t *steps;
} id_table;

/* An array of entries, as one end of an exchange. */
typedef struct column {
    const sheaf_row_list *list;
    copying how;
    char *array;
    size_t size;    /* Of an entry in the array. */
    id_table table; /* This and the next are for an array of indices. */
    int64_t entries;
} column;

sheaf_status sheaf_row_list_measure(sheaf_mpi_group *group, sheaf_row_list *list) {
    SHEAF_TAKE(group, list->entry_starts, group->ranks + 1, WHAT);
    SHEAF_TAKE(group, list->cursors, group->ranks, WHAT);
    int64_t entries = list->entry_starts[0] = 0;
    for (int rank = 0; rank < group->ranks; rank++) {
        for (int64_t k = list->starts[rank]; k < list->starts[rank + 1]; k++)
            entries += list->offsets[list->rows[k] + 1] - list->offsets[list->rows[k]];
        list->entry_starts[rank + 1] = entries;
    }
    return SHEAF_OK;
}

static bool steps_fit(const sheaf_index_ids *of, int bits) {
    for (int64_t first = 0; first < of->count; first += 1 << bits)
        if (of->ids[sheaf_least(first + (1 << bits), of->count) - 1] - of->ids[first] > UINT16_MAX)
            return false;
    return true;
}

static sheaf_status make_table(sheaf_mpi_group *group, const sheaf_index_ids *of, id_table *table) {
    enum { MOST_BITS = 12 };
    int bits = MOST_BITS;
    while (!steps_fit(of, bits))
        bits--;
    table->bits = bits;
    SHEAF_TAKE(group, table->firsts, (of->count >> bits) + 1, WHAT);
    SHEAF_TAKE(group, table->steps, of->count, WHAT);
    for (int64_t i = 0; i < of->count; i++) {
        int64_t first = table->firsts[i >> bits] = of->ids[i >> bits << bits];
        table->steps[i] = (uint16_t)(of->ids[i] - first);
    }
    return SHEAF_OK;
}

static inline void put_id(const id_table *table, uint32_t index, bool narrow, void *ids,
                          int64_t k) {
    int64_t id = table->firsts[index >> table->bits] + table->steps[index];
    if (narrow)
        ((uint32_t *)ids)[k] = (uint32_t)id;
    else
        ((int64_t *)ids)[k] = id;
}

/* The table's places are asked for ahead. The indices are read once, and are kept from pushing it
 * out of the cache. */
static inline void look_up(const column *c, bool narrow, int64_t first, int64_t count, void *ids) {
    enum { LINE = 16, AHEAD = 4 * LINE, FAR_AHEAD = 16 * LINE };
    const uint32_t *indices = (const uint32_t *)c->array + first;
    const id_table table = c->table;
    int64_t k = 0;
    for (int64_t end = sheaf_least(count - LINE, c->entries - first - FAR_AHEAD); k <= end;
         k += LINE) {
        __builtin_prefetch(indices + k + FAR_AHEAD, 0, 0);
        SHEAF_UNROLL
        for (int64_t at = k; at < k + LINE; at++) {
            __builtin_prefetch(table.steps + indices[at + AHEAD], 0, 2);
            put_id(&table, indices[at], narrow, ids, at);
        }
    }
    for (; k < count; k++)
        put_id(&table, indices[k], narrow, ids, k);
}

static inline void widen(const uint32_t *narrow, int64_t count, int64_t *ids) {
    for (int64_t k = 0; k < count; k++)
        ids[k] = narrow[k];
}

static inline void copy_span(const column *c, int64_t at, int64_t count, char *piece,
                             int64_t done) {
    char *entries = c->array + (size_t)at * c->size;
    if (c->how == PACK)
        memcpy(piece + (size_t)done * c->size, entries, (size_t)count * c->size);
    else if (c->how == UNPACK)
        memcpy(entries, piece + (size_t)done * c->size, (size_t)count * c->size);
    else if (c->how == PACK_IDS)
        look_up(c, false, at, count, piece + 8 * done);
    else
        widen((const uint32_t *)piece + done, count, (int64_t *)entries);
}

/* A rank's rows are scattered over the result, so their offsets and then their lines are asked for
 * ahead. The list goes on to `last`. */
static inline __attribute__((always_inline)) void
look_ahead(const column *c, const sheaf_row_list *list, int64_t next, int64_t last) {
    enum { OFFSETS_AHEAD = 16, ROWS_AHEAD = 4, MOST_BYTES = 16 * SHEAF_CACHE_LINE };
    if (next + OFFSETS_AHEAD >= last)
        return;
    __builtin_prefetch(list->offsets + list->rows[next + OFFSETS_AHEAD]);
    const int64_t *ends = list->offsets + list->rows[next + ROWS_AHEAD], size = (int64_t)c->size;
    const char *row = c->array + ends[0] * size;
    for (int64_t at = sheaf_least((ends[1] - ends[0]) * size, MOST_BYTES) - 1; at > 0;
         at -= SHEAF_CACHE_LINE)
        __builtin_prefetch(row + at);
    __builtin_prefetch(row);
}

/* Rows that follow each other in the result are copied as one span. */
static void move_entries(const sheaf_end *end, int rank, int64_t first, int64_t count,
                         void *piece) {
    const column c = *(const column *)end->data;
    const sheaf_row_list list = *c.list;
    const int64_t last = list.starts[rank + 1];
    cursor now =
        first == end->starts[rank] ? (cursor){.next = list.starts[rank]} : list.cursors[rank];
    for (int64_t done = 0; done < count;) {
        if (now.at == now.end) {
            look_ahead(&c, &list, now.next, last);
            int32_t row = list.rows[now.next++];
            now.at = list.offsets[row];
            for (; now.next < last && list.rows[now.next] == row + 1; now.next++)
                row++;
            now.end = list.offsets[row + 1];
        }
        int64_t span = sheaf_least(now.end - now.at, count - done);
        copy_span(&c, now.at, span, piece, done);
        now.at += span;
        done += span;
    }
    list.cursors[rank] = now;
}

static sheaf_status move_column(sheaf_mpi_group *group, size_t size, column from, column to) {
    return sheaf_exchange(group, size,
                          (sheaf_end){from.list->entry_starts, &from, NULL, move_entries},
                          (sheaf_end){to.list->entry_starts, &to, NULL, move_entries});
}

sheaf_status sheaf_move_entries(sheaf_mpi_group *group, size_t size, const sheaf_row_list *from,
                                void *source, const sheaf_row_list *to, void *target) {
    return move_column(group, size, (column){from, PACK, source, .size = size},
                       (column){to, UNPACK, target, .size = size});
}

sheaf_status sheaf_move_ids(sheaf_mpi_group *group, const sheaf_row_list *from,
                            const sheaf_rows *found, const sheaf_index_ids *of,
                            const sheaf_row_list *to, int64_t *ids) {
    bool narrow = of->greatest <= UINT32_MAX;
    column source = {from, narrow ? PACK : PACK_IDS, (char *)found->indices, sizeof *found->indices,
                     .entries = found->totals.stored};
    column target = {to, narrow ? UNPACK_NARROW_IDS : UNPACK, (char *)ids, .size = sizeof *ids};
    SHEAF_TRY(make_table(group, of, &source.table));
    /* In a pass of its own, the table does not have to share the cache with the messages. */
    if (narrow)
        look_up(&source, true, 0, source.entries, found->indices);
    SHEAF_TRY(move_column(group, narrow ? sizeof(uint32_t) : sizeof *ids, source, target));
    sheaf_group_drop(group, source.table.firsts);
    sheaf_group_drop(group, source.table.steps);
    return SHEAF_OK;
}
