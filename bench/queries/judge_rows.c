/* Checks every row of a result by a digest: the sum of a hash of each entry. */
#include "queries.h"

#include "../../tests/support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In float32, about one row in 100,000 has its last neighbour tie with the next. */
#define INEXACT_ROWS 1e-3

/* Rows that a thread fetches at a time: few enough to stay in its cache. */
enum { ROWS_A_FETCH = 1 << 13 };

typedef struct true_row {
    uint64_t digest;
    int32_t length, hits; /* A cap makes the first less than the second. */
} true_row;

typedef struct judge {
    const input *in;
    const output *out;
    true_row *known;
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
static inline uint64_t entry_hash(const judge *j, int64_t row, int64_t rank, int32_t index,
                                  const double *distance, const int32_t *shift,
                                  const double *vector) {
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
        inside &= (in->lower[3 * query + axis] <= x) & (x <= in->upper[3 * query + axis]);
    }
    if (l->radii) {
        double own = in->radii[query], other = l->symmetric ? in->radii[h->index] : 0;
        inside &= (h->square <= own * own) | (h->square <= other * other);
    }
    return inside;
}

static int nearest_first(const void *a, const void *b) {
    const hit *x = a, *y = b;
    double first = sqrt(x->square), second = sqrt(y->square);
    return first != second ? (first > second) - (first < second) : x->index - y->index;
}

/* Leaves the true row at the start of the hits, and returns its length. */
static int64_t select_row(const input *in, probe *p) {
    const line *l = in->line;
    for (int times = 2; l->call == NEAREST && p->count < l->k; times++)
        probe_within(p, times * in->reach);
    if (l->k) {
        qsort(p->hits, (size_t)p->count, sizeof *p->hits, nearest_first);
        return p->count < l->k ? p->count : l->k;
    }
    if (!l->half && !l->radii && l->call != BOX)
        return p->count;
    int64_t length = 0;
    for (int64_t k = 0; k < p->count; k++) { /* A branch here could not be predicted. */
        bool kept = belongs(in, p->query, &p->hits[k]);
        p->hits[length] = p->hits[k];
        length += kept;
    }
    return length;
}

static int64_t digest_true_row(void *data, probe *p) {
    const judge *j = data;
    int64_t length = select_row(j->in, p);
    uint64_t digest = 0;
    for (int64_t k = 0; k < length; k++) {
        const hit *h = &p->hits[k];
        double distance = j->in->line->distances ? sqrt(h->square) : 0;
        digest += entry_hash(j, p->query, k, h->index, &distance, h->shift, h->vector);
    }
    j->known[p->query] = (true_row){digest, (int32_t)length, (int32_t)p->count};
    return length;
}

static void *fetch_part(const judge *j, const void *array, int64_t begin, int64_t end,
                        size_t size) {
    const char *from = array ? (const char *)array + (size_t)begin * size : NULL;
    return space_fetch(j->out->where, from, (size_t)(end - begin) * size);
}

/* Returns how many are wrong. `offsets` are those of these rows, and are in order. */
static int64_t compare_rows(const judge *j, int64_t begin, int64_t end, const int64_t *offsets) {
    const sheaf_rows *rows = &j->out->rows;
    int64_t first = offsets[0], last = offsets[end - begin], wrong = 0;
    int64_t *counts = fetch_part(j, rows->counts, begin, end, sizeof *counts);
    int32_t *indices = fetch_part(j, rows->indices, first, last, sizeof *indices);
    double *distances = fetch_part(j, rows->distances, first, last, sizeof *distances);
    int32_t *shifts = fetch_part(j, rows->shifts, first, last, sizeof(int32_t[3]));
    double *vectors = fetch_part(j, rows->vectors, first, last, sizeof(double[3]));
    for (int64_t i = 0; i < end - begin; i++) {
        int64_t start = offsets[i] - first, length = offsets[i + 1] - offsets[i];
        uint64_t digest = 0;
        for (int64_t k = start; k < start + length; k++)
            digest +=
                entry_hash(j, begin + i, k - start, indices[k], distances ? distances + k : NULL,
                           shifts ? shifts + 3 * k : NULL, vectors ? vectors + 3 * k : NULL);
        true_row known = j->known[begin + i];
        wrong +=
            digest != known.digest || length != known.length || (counts && counts[i] != known.hits);
    }
    void *arrays[] = {counts, indices, distances, shifts, vectors};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    return wrong;
}

static void check_rows(void *data, int64_t begin, int64_t end) {
    judge *j = data;
    const sheaf_rows *rows = &j->out->rows;
    int64_t *offsets = fetch_part(j, rows->offsets, begin, end + 1, sizeof *offsets);
    bool inside = offsets[0] >= 0 && offsets[end - begin] <= rows->totals.stored;
    for (int64_t i = 0; i < end - begin; i++)
        inside &= offsets[i] <= offsets[i + 1];
    int64_t wrong = inside ? compare_rows(j, begin, end, offsets) : j->in->count;
    __atomic_fetch_add(&j->wrong_rows, wrong, __ATOMIC_RELAXED);
    free(offsets);
}

static bool has_its_arrays(const input *in, const sheaf_rows *rows) {
    const line *l = in->line;
    return rows->count == in->count && rows->offsets && rows->indices &&
           !rows->distances == !l->distances && !rows->shifts == !l->shifts &&
           !rows->vectors == !l->vectors && !rows->counts == !(l->call == RADIUS && l->k);
}

const char *judge_rows(const input *in, const grid *g, const output *out, bool exact) {
    const line *l = in->line;
    bool streamed = l->call == STREAM;
    if (!streamed && !has_its_arrays(in, &out->rows))
        return "its arrays are not those asked for";
    judge j = {.in = in,
               .out = out,
               .known = allocate_scattered(in->count, sizeof *j.known),
               .ranked = exact && l->call == NEAREST};
    int64_t total = grid_sum(g, digest_true_row, &j);
    if (streamed)
        for (int64_t row = 0; row < in->count; row++)
            j.wrong_rows += out->digests[row] != j.known[row].digest;
    else
        parallel_for(0, in->count, ROWS_A_FETCH, check_rows, &j);
    free(j.known);
    if (streamed && out->streamed != total)
        return "its chunks are out of turn, or do not add up";
    if (streamed && in->count == l->points && total <= (int64_t)1 << 32)
        return "the list is too short to show anything";
    if (out->rows.totals.needed != total || out->rows.totals.stored != total)
        return "its total is wrong";
    return (double)j.wrong_rows > (exact ? 0 : INEXACT_ROWS * (double)in->count) ? "a row is wrong"
                                                                                 : NULL;
}
