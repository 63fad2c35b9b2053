/* A CPU thread's loop over a sized producer.
 *
 * Making one row after another would mispredict a branch at the end of most short rows. So a batch
 * of items is counted first. Then every row gets its first record, and then its second, from a list
 * of the unfinished rows that is kept with no branch. Only longer rows take a loop of their own. */
#ifndef SHEAF_PRODUCER_SIZED_CPU_H
#define SHEAF_PRODUCER_SIZED_CPU_H

#include "job.h"

typedef int64_t sheaf_count_row_(int64_t item, const void *data);
/* Stores record j of an item as records[at]. */
typedef void sheaf_put_record_(int64_t item, int64_t j, const void *data, void *records,
                               uint64_t at);

/* Returns the longest row. The two functions are constants, and are inlined. */
static inline __attribute__((always_inline)) uint64_t
sheaf_sized_rows_(sheaf_count_row_ *count, sheaf_put_record_ *put, const void *data,
                  sheaf_item_range_ s, uint64_t room) {
    enum { BATCH = 256, SHORT_ROW = 2 };
    uint64_t longest = 0;
    for (int64_t done = 0; done < s.items; done += BATCH) {
        const int64_t first = s.first + done, items = sheaf_clamp_(s.items - done, BATCH);
        uint64_t starts[BATCH + 1];
        int64_t empty = 0;
        starts[0] = s.position;
        for (int64_t k = 0; k < items; k++) {
            const uint64_t length = (uint64_t)count(first + k, data);
            longest = length > longest ? length : longest;
            s.ends[done + k] = starts[k + 1] = s.position += length;
            empty += !length;
        }
        if (!room || longest > SHEAF_LONGEST_ROW_)
            continue;

        const bool all_fit = starts[0] <= s.position && s.position <= room;
        uint16_t unfinished[BATCH];
        int64_t listed = 0;
        /* With no empty row, the first records need no list. */
        int64_t made = all_fit && !empty;
        for (int64_t k = 0; k < items; k++) {
            unfinished[listed] = (uint16_t)k;
            listed += starts[k] + (uint64_t)made != starts[k + 1];
            if (made)
                put(first + k, 0, data, s.records, starts[k]);
        }
        for (; all_fit && made < SHORT_ROW; made++) {
            const int64_t rows = listed;
            listed = 0;
            for (int64_t row = 0; row < rows; row++) {
                const uint16_t k = unfinished[row];
                const uint64_t at = starts[k] + (uint64_t)made;
                unfinished[listed] = k;
                listed += at + 1 < starts[k + 1];
                put(first + k, made, data, s.records, at);
            }
        }
        for (int64_t row = 0; row < listed; row++) {
            const uint16_t k = unfinished[row];
            const int64_t start = (int64_t)starts[k];
            const int64_t end = sheaf_clamp_((int64_t)starts[k + 1], (int64_t)room) - start;
            for (int64_t j = start < 0 ? -start : made; j < end; j++)
                put(first + k, j, data, s.records, (uint64_t)(start + j));
        }
    }
    return longest;
}

#endif
