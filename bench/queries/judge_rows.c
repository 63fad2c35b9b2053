/* Checks every row of a result by a digest: the sum of a hash of each entry. */
#include "queries.h"

#include "../../tests/support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In float32, about one row in 100,000 has its last neighbour tie with the next. */
#define INEXACT_ROWS 1e-3

typedef struct judge {
    const input *in;
    sheaf_rows rows; /* On the host. */
    const uint64_t *digests;
    bool ranked; /* Whether the order inside a row counts. */
    int64_t wrong_rows;
} judge;

static uint64_t mix_real(uint64_t hash, double value) {
    uint64_t bits;
    value += 0.0; /* Zero has one sign. */
    memcpy(&bits, &value, sizeof bits);
    return mix_bits(hash + bits);
}

/* What the line did not ask for is ignored. */
static uint64_t entry_hash(const judge *j, int64_t row, int64_t rank, int32_t index,
                           const double *distance, const int32_t *shift, const double *vector) {
    const line *l = j->in->line;
    uint64_t hash = pair_hash(row, index);
    if (j->ranked)
        hash = mix_bits(hash + (uint64_t)rank);
    if (l->distances && distance)
        hash = mix_real(hash, *distance);
    for (int axis = 0; axis < 3 && l->shifts && shift; axis++)
        hash = mix_real(hash, shift[axis]);
    for (int axis = 0; axis < 3 && l->vectors && vector; axis++)
        hash = mix_real(hash, vector[axis]);
    return hash;
}

static bool belongs(const input *in, int64_t query, const hit *h) {
    const line *l = in->line;
    bool inside = !l->half || h->index >= query;
    for (int axis = 0; axis < 3 && l->call == BOX; axis++) {
        float x = in->xyz[3 * (int64_t)h->index + axis];
        inside &= in->lower[3 * query + axis] <= x && x <= in->upper[3 * query + axis];
    }
    if (l->radii) {
        double radius = fmaxf(in->radii[query], l->symmetric ? in->radii[h->index] : 0);
        inside &= h->square <= radius * radius;
    }
    return inside;
}

static int nearest_first(const void *a, const void *b) {
    const hit *x = a, *y = b;
    double first = sqrt(x->square), second = sqrt(y->square);
    return first != second ? (first > second) - (first < second) : x->index - y->index;
}

/* Leaves the true row at the start of the hits, and returns its length. */
static int64_t true_row(const input *in, probe *p) {
    const line *l = in->line;
    for (int times = 2; l->call == NEAREST && p->count < l->k; times++)
        probe_within(p, times * in->reach);
    if (l->k) {
        qsort(p->hits, (size_t)p->count, sizeof *p->hits, nearest_first);
        return p->count < l->k ? p->count : l->k;
    }
    int64_t length = 0;
    for (int64_t k = 0; k < p->count; k++)
        if (belongs(in, p->query, &p->hits[k]))
            p->hits[length++] = p->hits[k];
    return length;
}

static bool row_matches(const judge *j, int64_t row, int64_t length, uint64_t digest) {
    const sheaf_rows *rows = &j->rows;
    if (j->digests)
        return j->digests[row] == digest;
    int64_t first = rows->offsets[row];
    if (rows->offsets[row + 1] - first != length || first < 0 ||
        first + length > rows->totals.stored)
        return false;
    for (int64_t k = first; k < first + length; k++)
        digest -= entry_hash(j, row, k - first, rows->indices[k],
                             rows->distances ? rows->distances + k : NULL,
                             rows->shifts ? rows->shifts + 3 * k : NULL,
                             rows->vectors ? rows->vectors + 3 * k : NULL);
    return !digest;
}

static int64_t check_row(void *data, probe *p) {
    judge *j = data;
    int64_t length = true_row(j->in, p);
    uint64_t digest = 0;
    for (int64_t k = 0; k < length; k++) {
        const hit *h = &p->hits[k];
        digest +=
            entry_hash(j, p->query, k, h->index, &(double){sqrt(h->square)}, h->shift, h->vector);
    }
    if (!row_matches(j, p->query, length, digest) ||
        (j->rows.counts && j->rows.counts[p->query] != p->count))
        __atomic_fetch_add(&j->wrong_rows, 1, __ATOMIC_RELAXED);
    return length;
}

static sheaf_rows fetch_rows(const sheaf_rows *rows) {
    space from = {true, NULL};
    size_t count = (size_t)rows->count, stored = (size_t)rows->totals.stored;
    return (sheaf_rows){.totals = rows->totals,
                        .offsets = space_fetch(from, rows->offsets, (count + 1) * sizeof(int64_t)),
                        .counts = space_fetch(from, rows->counts, count * sizeof(int64_t)),
                        .indices = space_fetch(from, rows->indices, stored * sizeof(int32_t)),
                        .distances = space_fetch(from, rows->distances, stored * sizeof(double)),
                        .shifts = space_fetch(from, rows->shifts, stored * sizeof(int32_t[3])),
                        .vectors = space_fetch(from, rows->vectors, stored * sizeof(double[3]))};
}

static void free_fetched(const sheaf_rows *rows) {
    void *arrays[] = {rows->offsets,   rows->counts, rows->indices,
                      rows->distances, rows->shifts, rows->vectors};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}

static bool has_its_arrays(const input *in, const sheaf_rows *rows) {
    const line *l = in->line;
    return rows->count == in->count && rows->offsets && rows->indices &&
           !rows->distances == !l->distances && !rows->shifts == !l->shifts &&
           !rows->vectors == !l->vectors && !rows->counts == !(l->call == RADIUS && l->k);
}

const char *judge_rows(const input *in, const grid *g, const output *out, bool exact) {
    const line *l = in->line;
    bool streamed = l->call == STREAM, fetched = !streamed && out->where.device;
    if (!streamed && !has_its_arrays(in, &out->rows))
        return "its arrays are not those asked for";
    judge j = {.in = in,
               .rows = fetched ? fetch_rows(&out->rows) : out->rows,
               .digests = out->digests,
               .ranked = exact && l->call == NEAREST};
    int64_t total = grid_sum(g, check_row, &j);
    if (fetched)
        free_fetched(&j.rows);
    if (streamed && out->streamed != total)
        return "its chunks are out of turn, or do not add up";
    if (streamed && in->count == l->points && total <= (int64_t)1 << 32)
        return "the list is too short to show anything";
    if (out->rows.totals.needed != total || out->rows.totals.stored != total)
        return "its total is wrong";
    return (double)j.wrong_rows > (exact ? 0 : INEXACT_ROWS * (double)in->count) ? "a row is wrong"
                                                                                 : NULL;
}
