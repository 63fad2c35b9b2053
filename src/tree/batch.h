/* A batch as the caller gives it: by offsets, or by the cloud of each point. */
#ifndef SHEAF_TREE_BATCH_H
#define SHEAF_TREE_BATCH_H

#include "tree/values.h"

SHEAF_C_BEGIN

typedef struct sheaf_batch_input {
    int64_t points;
    int64_t clouds;               /* With `numbers`, zero until it is known. */
    sheaf_array offsets, numbers; /* At most one is given. */
    bool of_queries;              /* For the names in messages. */
} sheaf_batch_input;

static inline bool sheaf_batch_is_numbered(const sheaf_batch_input *batch) {
    return batch->numbers.type != SHEAF_TYPE_NONE;
}

/* Checks all but the values in the arrays. The count of `offsets` is filled in. */
sheaf_status sheaf_batch_check(sheaf_context *ctx, sheaf_batch_input *batch);

/* Raises *clouds past the last of the numbers, if there are any. It waits for the device's. */
sheaf_status sheaf_batch_count_clouds(sheaf_context *ctx, const sheaf_batch_input *batch,
                                      int64_t *clouds);

/* Checks the values of a batch whose clouds have been counted, and gives its offsets in host
 * memory, which may be scratch. They are NULL if it has no clouds. */
sheaf_status sheaf_batch_offsets(sheaf_context *ctx, const sheaf_batch_input *batch,
                                 const int64_t **offsets);

/* Checks the `clouds` + 1 host offsets of a batch of `count` points. `name` is the option's. */
sheaf_status sheaf_offsets_check(sheaf_context *ctx, const int64_t *offsets, int64_t clouds,
                                 int64_t count, const char *name);

SHEAF_C_END

/* Whether number i is negative, less than the one before it, or not below `clouds`. */
SHEAF_SHARED bool sheaf_number_is_bad(const sheaf_array *numbers, int64_t i, int64_t clouds) {
    const int64_t number = sheaf_integer_at(numbers, i);
    return number < 0 || number >= clouds || (i && number < sheaf_integer_at(numbers, i - 1));
}

/* The first place whose number is at least `least`, if they never fall. */
SHEAF_SHARED int64_t sheaf_first_at_least(const sheaf_array *numbers, int64_t least) {
    int64_t low = 0, high = numbers->count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (sheaf_integer_at(numbers, middle) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
