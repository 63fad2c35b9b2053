/* Comparing collected records with what plain loops over the items give. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

uint8_t true_byte(const job *j, int64_t item, int64_t k) {
    return (uint8_t)(item + item / 256 + item / 0x80000000 + 3 * k + k / 256 + j->recipe.salt);
}

bool row_matches(const job *j, int64_t item, int64_t from, int64_t count, const void *records) {
    size_t size = record_sizes[j->kind];
    const uint8_t *at = records;
    for (int64_t k = from; k < from + count; k++, at += size) {
        uint32_t words[BLOB_WORDS], word = (uint32_t)(item + (k << ITEM_BITS)) + j->recipe.salt;
        for (size_t w = 0; w * sizeof word < size; w++, word += WORD_STEP)
            words[w] = word;
        if (size == 1 ? *at != true_byte(j, item, k) : memcmp(at, words, size) != 0)
            return false;
    }
    return true;
}

static int64_t length_of(const job *j, int64_t item) {
    return j->offsets[item + 1] - j->offsets[item];
}

/* Judges as much of a row as was stored. */
static bool judge_row(const job *j, const sheaf_records *a, int64_t item, int64_t start) {
    int64_t room = a->totals.stored - start, length = length_of(j, item);
    return room <= 0 ||
           EXPECT(row_matches(j, item, 0, length < room ? length : room,
                              (char *)a->records + (size_t)start * record_sizes[j->kind]),
                  "the %" PRId64 " records of item %" PRId64 " are not at %" PRId64, length, item,
                  start);
}

static bool judge_in_order(const job *j, const sheaf_records *a) {
    for (int64_t i = 0; a->offsets && i <= j->items; i++)
        if (!EXPECT(a->offsets[i] == j->offsets[i],
                    "offset %" PRId64 " is %" PRId64 ", not %" PRId64, i, a->offsets[i],
                    j->offsets[i]))
            return false;
    for (int64_t i = 0; i < j->items; i++)
        if (!judge_row(j, a, i, j->offsets[i]))
            return false;
    return true;
}

/* The rows must cover the whole result once, stored or not. Then each ends where another starts,
 * and the hashes of those places cancel. */
static bool judge_starts(const job *j, const sheaf_records *a) {
    uint64_t ends = 0;
    for (int64_t i = 0; i < j->items; i++) {
        int64_t start = a->starts[i], length = a->counts[i];
        if (!EXPECT(length == length_of(j, i) && start >= 0 && start <= j->total - length,
                    "item %" PRId64 " has %" PRId64 " records from %" PRId64
                    ", and emitted %" PRId64,
                    i, length, start, length_of(j, i)) ||
            !judge_row(j, a, i, start))
            return false;
        ends += mix_bits((uint64_t)(start + length)) - mix_bits((uint64_t)start);
    }
    return EXPECT(ends == mix_bits((uint64_t)j->total) - mix_bits(0),
                  "rows overlap, or leave a gap");
}

/* The first record of a row names its item, and the rest of the row must follow. */
static bool judge_named_rows(const job *j, const sheaf_records *a) {
    bool *seen = allocate(j->items, sizeof *seen), right = true;
    for (int64_t at = 0; right && at < a->totals.stored;) {
        uint32_t item;
        memcpy(&item, (char *)a->records + (size_t)at * record_sizes[j->kind], sizeof item);
        item -= j->recipe.salt;
        right = EXPECT(item < j->items && length_of(j, item) && !seen[item],
                       "record %" PRId64 " does not start a new row", at) &&
                judge_row(j, a, item, at);
        if (right) {
            seen[item] = true;
            at += length_of(j, item);
        }
    }
    free(seen);
    return right;
}

/* A byte cannot name its item, but no value may come more often than it was emitted. */
static bool judge_tally(const job *j, const sheaf_records *a) {
    int64_t left[256] = {0};
    for (int64_t i = 0; i < j->items; i++)
        for (int64_t k = 0; k < length_of(j, i); k++)
            left[true_byte(j, i, k)]++;
    for (int64_t at = 0; at < a->totals.stored; at++)
        if (!EXPECT(left[((uint8_t *)a->records)[at]]-- > 0, "record %" PRId64 " is one too many",
                    at))
            return false;
    return true;
}

bool judge_totals(const job *j, order ask, const sheaf_totals *t, int64_t capacity) {
    order used = {.strategy = (sheaf_strategy)t->strategy};
    bool as_asked = ask.strategy ? used.strategy == ask.strategy
                                 : ask.count_only || is_ordered(used) == is_ordered(ask);
    return EXPECT_EQUAL(t->fault, 0) && EXPECT_EQUAL(t->needed, j->total) &&
           EXPECT_EQUAL(t->stored, ask.count_only        ? 0
                                   : capacity < j->total ? capacity
                                                         : j->total) &&
           EXPECT_EQUAL(t->max_row, j->max_row) && EXPECT_EQUAL(t->cut_short, 0) &&
           EXPECT(t->strategy >= SHEAF_STRATEGY_APPEND &&
                      t->strategy <= SHEAF_STRATEGY_SINGLE_PASS && as_asked,
                  "the totals name strategy %" PRId64, t->strategy) &&
           EXPECT(t->rerun >= 0 && t->rerun <= j->items, "rerun is %" PRId64, t->rerun) &&
           EXPECT(t->working_bytes >= 0, "working_bytes is %" PRId64, t->working_bytes) &&
           EXPECT(!t->nonfinite_points && !t->nonfinite_queries && !t->tests,
                  "totals that mean nothing here are not zero");
}

bool judge_records(const job *j, order ask, const sheaf_records *a, int64_t capacity) {
    bool ordered = is_ordered(ask), starts = ask.rows && !ordered;
    if (!judge_totals(j, ask, &a->totals, capacity) ||
        !EXPECT(!a->offsets == !(ask.rows && ordered) &&
                    (starts ? !j->items || (a->starts && a->counts) : !a->starts && !a->counts) &&
                    (a->records || !a->totals.stored),
                "the arrays are not those that were asked for"))
        return false;
    if (ask.count_only)
        return true;
    if (ordered)
        return judge_in_order(j, a);
    if (starts)
        return judge_starts(j, a);
    return record_sizes[j->kind] == 1 ? judge_tally(j, a) : judge_named_rows(j, a);
}
