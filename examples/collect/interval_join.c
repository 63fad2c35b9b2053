/* For each interval of one list, a row of those in another that overlap it, and by how much.
 * Plain C: for a GPU, the producer is compiled when the program runs. */
#include "example.h"

// clang-format off
SHEAF_SOURCE(source,
    typedef struct interval { int32_t start, end; } interval; /* Without its end. */
    typedef struct overlap { int32_t with, length; } overlap;
    typedef struct join {
        const interval *left, *right; /* The right list is sorted by start. */
        int32_t right_count, longest_right;
    } join;
    typedef SHEAF_EMITTER(overlap) overlaps;

    SHEAF_PURE int32_t shared_length(interval a, interval b) {
        return (a.end < b.end ? a.end : b.end) - (a.start > b.start ? a.start : b.start);
    }

    SHEAF_PURE void find_overlaps(int64_t i, const join *in, overlaps *out) {
        interval own = in->left[i];
        int32_t low = 0, high = in->right_count;
        while (low < high) { /* Skip those that start too early to reach it. */
            int32_t middle = low + (high - low) / 2;
            if (in->right[middle].start + in->longest_right <= own.start)
                low = middle + 1;
            else
                high = middle;
        }
        for (int32_t j = low; j < in->right_count && in->right[j].start < own.end; j++) {
            overlap found = {j, shared_length(own, in->right[j])};
            if (found.length > 0)
                sheaf_emit(out, found);
        }
    }
    SHEAF_PRODUCER(joiner, find_overlaps, join, overlaps);
);
// clang-format on

enum { LEFT = 5000, RIGHT = 4000, SPACING = 100, LONGEST = 1000 };
static interval left[LEFT], right[RIGHT];

static bool matches_every_pair(const sheaf_records *rows) {
    const overlap *found = rows->records;
    int64_t k = 0;
    for (int i = 0; i < LEFT; i++) {
        for (int j = 0; j < RIGHT; j++) {
            int32_t length = shared_length(left[i], right[j]);
            if (length <= 0)
                continue;
            if (k == rows->totals.stored || found[k].with != j || found[k].length != length)
                return false;
            k++;
        }
        if (rows->offsets[i + 1] != k)
            return false;
    }
    return k == rows->totals.stored;
}

static interval starting_at(int32_t at) {
    return (interval){at, at + 1 + random_below(LONGEST)};
}

int main(void) {
    for (int i = 0; i < LEFT; i++)
        left[i] = starting_at(random_below(RIGHT * SPACING));
    for (int j = 0; j < RIGHT; j++)
        right[j] = starting_at(j * SPACING + random_below(SPACING));

    const sheaf_producer *producer = &joiner;
    sheaf_context *ctx = start_compiled(source, "joiner", &producer);
    join in = {upload(ctx, left, sizeof left), upload(ctx, right, sizeof right), RIGHT, LONGEST};

    sheaf_records rows = {0};
    check(ctx, sheaf_collect(ctx, producer,
                             &SHEAF_COLLECT(.items = LEFT, .data = &in, .rows = true), &rows));

    printf("%d and %d intervals overlap in %lld pairs, at most %lld for one.\n", LEFT, RIGHT,
           (long long)rows.totals.stored, (long long)rows.totals.max_row);
    bool agrees = matches_every_pair(&rows);
    sheaf_records_free(&rows);
    return finish(ctx, agrees);
}
