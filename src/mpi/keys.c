/* A radix sort from the lowest digit, over only the digits in which keys differ. */
#include "mpi/keys.h"

#include <inttypes.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

typedef struct entry {
    int64_t key, index;
} entry;

static void sort_by_digit(const entry *from, int64_t count, int shift, entry *to) {
    int64_t next[DIGITS + 1] = {0};
    for (int64_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        next[digit + 1] += next[digit];
    for (int64_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

static sheaf_status sort(sheaf_mpi_group *group, const int64_t *given, int64_t count,
                         entry **sorted) {
    entry *from, *to;
    SHEAF_TAKE(group, from, count, "sorting ids");
    SHEAF_TAKE(group, to, count, "sorting ids");
    int64_t differing = 0;
    for (int64_t i = 0; i < count; i++) {
        from[i] = (entry){given[i], i};
        differing |= given[i] ^ given[0];
    }
    for (int shift = 0; shift < 63; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(from, count, shift, to);
        entry *spare = from;
        from = to;
        to = spare;
    }
    sheaf_group_drop(group, to);
    *sorted = from;
    return SHEAF_OK;
}

sheaf_status sheaf_keys_make(sheaf_mpi_group *group, const int64_t *given, int64_t count,
                             sheaf_keys *keys) {
    if (count > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&group->error, SHEAF_ERROR_LIMIT,
                          "one rank would hold %" PRId64 " ids, past the limit of %d", count,
                          SHEAF_MAX_POINTS);
    int64_t in_order = 1;
    while (in_order < count && given[in_order - 1] <= given[in_order])
        in_order++;
    entry *sorted = NULL;
    if (in_order < count)
        SHEAF_TRY(sort(group, given, count, &sorted));
    SHEAF_TAKE(group, keys->distinct, count, "sorting ids");
    SHEAF_TAKE(group, keys->places, count, "sorting ids");
    keys->count = 0;
    for (int64_t i = 0; i < count; i++) {
        entry next = sorted ? sorted[i] : (entry){given[i], i};
        if (!keys->count || keys->distinct[keys->count - 1] != next.key)
            keys->distinct[keys->count++] = next.key;
        keys->places[next.index] = (int32_t)(keys->count - 1);
    }
    sheaf_group_drop(group, sorted);
    return SHEAF_OK;
}

void sheaf_keys_drop(sheaf_mpi_group *group, const sheaf_keys *keys) {
    sheaf_group_drop(group, keys->distinct);
    sheaf_group_drop(group, keys->places);
}
