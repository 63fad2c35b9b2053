/* Comparing a result with the oracle's. */
#include "search.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct verdict {
    problem *problem;
    request ask;
    const sheaf_rows *answer;
    int64_t
        *slot;   /* For each point, its first place in the true row being judged, if it has one. */
    entry *room; /* For that row. */
    bool *seen;  /* Which of its entries have been met. */
} verdict;

static int64_t row_length(const verdict *v, int64_t row) {
    const sheaf_rows *a = v->answer;
    return v->ask.count_only ? a->counts[row] : a->offsets[row + 1] - a->offsets[row];
}

/* Checks what must hold before any entry can be read, and the totals against the lengths. */
static bool judge_frame(const verdict *v, int64_t capacity) {
    const sheaf_rows *a = v->answer;
    const problem *p = v->problem;
    const bool list = !v->ask.count_only, narrow = is_narrow(v->ask);
    const bool distances = narrow ? !!a->distances_f32 : !!a->distances;
    const bool vectors = narrow ? !!a->vectors_f32 : !!a->vectors;
    if (!EXPECT_EQUAL(a->count, p->queries.count) || !EXPECT(!list || a->offsets, "no offsets") ||
        !EXPECT(!has_counts(v->ask) || a->counts || !a->count, "no counts") ||
        (list && !EXPECT_EQUAL(a->offsets[0], 0)))
        return false;
    int64_t needed = 0, stored = 0, max_row = 0;
    for (int64_t row = 0; row < a->count; row++) {
        int64_t length = row_length(v, row);
        if (!EXPECT(length >= 0 && (length <= p->points.count || p->cell.periodic),
                    "row %" PRId64 " has a length of %" PRId64, row, length))
            return false;
        needed += length;
        stored = list && needed <= capacity ? needed : stored;
        max_row = length > max_row ? length : max_row;
    }
    return EXPECT_EQUAL(a->totals.needed, needed) && EXPECT_EQUAL(a->totals.stored, stored) &&
           EXPECT_EQUAL(a->totals.max_row, max_row) && EXPECT_EQUAL(a->totals.cut_short, 0) &&
           EXPECT_EQUAL(a->totals.nonfinite_points, p->nonfinite_points) &&
           EXPECT_EQUAL(a->totals.nonfinite_queries, p->nonfinite_queries) &&
           EXPECT(!stored || (a->indices && (distances || !v->ask.distances) &&
                              (a->edges || !v->ask.edges) && (a->shifts || !v->ask.shifts) &&
                              (vectors || !v->ask.vectors)),
                  "an array of entries is NULL");
}

static double distance_at(const verdict *v, int64_t at) {
    return is_narrow(v->ask) ? v->answer->distances_f32[at] : v->answer->distances[at];
}

static double component_at(const verdict *v, int64_t at) {
    return is_narrow(v->ask) ? v->answer->vectors_f32[at] : v->answer->vectors[at];
}

/* Entry `at` of the answer, with zeros for what was not asked for. */
static entry entry_at(const verdict *v, int64_t at) {
    const sheaf_rows *a = v->answer;
    const int dims = v->problem->points.dims;
    entry e = {.index = a->indices[at], .distance = v->ask.distances ? distance_at(v, at) : 0};
    for (int axis = 0; axis < dims; axis++) {
        e.shift[axis] = v->ask.shifts ? a->shifts[at * dims + axis] : 0;
        e.vector[axis] = v->ask.vectors ? component_at(v, at * dims + axis) : 0;
    }
    return e;
}

typedef struct text {
    char chars[200];
} text;

static text text_of(const entry *e) {
    text t;
    snprintf(t.chars, sizeof t.chars, "point %d at %a, shift (%d, %d, %d), vector (%a, %a, %a)",
             e->index, e->distance, e->shift[0], e->shift[1], e->shift[2], e->vector[0],
             e->vector[1], e->vector[2]);
    return t;
}

static bool fail_pair(const verdict *v, int64_t row, const char *what, const entry *e,
                      const char *relation, const entry *other) {
    const double *q = v->problem->queries.at[row], *p = v->problem->points.at[e->index];
    fail("row %" PRId64 " %s %s%s%s\n    (%.17g, %.17g, %.17g) to (%.17g, %.17g, %.17g) is %a "
         "squared, and r is %a squared",
         row, what, text_of(e).chars, other ? relation : "", other ? text_of(other).chars : "",
         q[0], q[1], q[2], p[0], p[1], p[2], square_distance(q, p),
         v->problem->radius * v->problem->radius);
    return false;
}

static bool same_bits(const verdict *v, double given, double truth) {
    truth = round_to(v->ask.dtype, truth);
    return given == truth && !signbit(given) == !signbit(truth);
}

static bool agrees(const verdict *v, int64_t at, const entry *truth) {
    const sheaf_rows *a = v->answer;
    const int dims = v->problem->points.dims;
    bool same = !v->ask.distances || same_bits(v, distance_at(v, at), truth->distance);
    for (int axis = 0; v->ask.shifts && axis < dims; axis++)
        same = same && a->shifts[at * dims + axis] == truth->shift[axis];
    for (int axis = 0; v->ask.vectors && axis < dims; axis++)
        same = same && same_bits(v, component_at(v, at * dims + axis), truth->vector[axis]);
    return same;
}

/* Of the images that entry `at` could be and that are not yet seen, the first in the row's order.
 */
static const entry *match(const verdict *v, const true_row *truth, int64_t at) {
    const int32_t index = v->answer->indices[at];
    const entry *best = NULL;
    for (int64_t n = v->slot[index]; n < truth->length && truth->by_index[n].index == index; n++) {
        const entry *e = &truth->by_index[n];
        if (!v->seen[n] && agrees(v, at, e) && (!best || entry_precedes(v->ask.sort, e, best)))
            best = e;
    }
    return best;
}

static bool fail_entry(const verdict *v, int64_t row, const true_row *truth, int64_t at) {
    const entry given = entry_at(v, at);
    int64_t n = v->slot[given.index];
    bool known = n < truth->length && truth->by_index[n].index == given.index;
    return fail_pair(v, row, "repeats or wrongly holds", &given, "; its first is ",
                     known ? &truth->by_index[n] : NULL);
}

/* Both orders are strict and total, so a row with the right entries in one has the right bytes. */
static bool judge_entries(const verdict *v, int64_t row, const true_row *truth) {
    for (int64_t n = truth->length - 1; n >= 0; n--) {
        v->slot[truth->by_index[n].index] = n;
        v->seen[n] = false;
    }
    const entry *previous = NULL;
    for (int64_t at = v->answer->offsets[row]; at < v->answer->offsets[row + 1]; at++) {
        int32_t index = v->answer->indices[at];
        if (!EXPECT(index >= 0 && index < v->problem->points.count,
                    "row %" PRId64 " holds the index %d", row, index))
            return false;
        const entry *found = match(v, truth, at);
        if (!found)
            return fail_entry(v, row, truth, at);
        if (previous && v->ask.sort && !entry_precedes(v->ask.sort, previous, found))
            return fail_pair(v, row, "has", found, " after ", previous);
        v->seen[found - truth->by_index] = true;
        previous = found;
    }
    for (int64_t n = 0; n < truth->length; n++)
        if (!v->seen[n])
            return fail_pair(v, row, "lacks", &truth->by_index[n], NULL, NULL);
    return true;
}

static bool judge_count(int64_t row, int64_t given, int64_t count) {
    return EXPECT(given == count, "row %" PRId64 " counts %" PRId64 ", not %" PRId64, row, given,
                  count);
}

static bool judge_row(const verdict *v, int64_t row) {
    const sheaf_rows *a = v->answer;
    int64_t count;
    true_row truth = problem_row(v->problem, v->ask, row, v->room, &count);
    bool stored = !v->ask.count_only && a->offsets[row + 1] <= a->totals.stored;
    bool right =
        stored ? judge_entries(v, row, &truth) : judge_count(row, row_length(v, row), truth.length);
    return right && (!v->ask.cap || judge_count(row, a->counts[row], count));
}

static bool judge_checksum(const verdict *v) {
    const sheaf_rows *a = v->answer;
    if (v->problem->step == 1 || v->ask.count_only || v->ask.half || v->ask.cap ||
        a->totals.stored < a->totals.needed)
        return true;
    uint64_t *first = &v->problem->checksum[v->ask.exclude_self];
    uint64_t checksum = rows_checksum(a->count, a->offsets, a->indices);
    *first = *first ? *first : checksum;
    return EXPECT(checksum == *first, "the rows differ from those of the first search");
}

bool edges_judge(const sheaf_rows *rows, sheaf_edges order, const int64_t *edges, int64_t line) {
    const int64_t *queries = edges + (order == SHEAF_EDGES_QUERY_FIRST ? 0 : line);
    const int64_t *points = edges + (order == SHEAF_EDGES_QUERY_FIRST ? line : 0);
    for (int64_t at = 0, row = 0; at < rows->totals.stored; at++) {
        while (rows->offsets[row + 1] <= at)
            row++;
        if (!EXPECT(queries[at] == row && points[at] == rows->indices[at],
                    "edge %" PRId64 " joins query %" PRId64 " and point %" PRId64 ", not %" PRId64
                    " and %d",
                    at, queries[at], points[at], row, rows->indices[at]))
            return false;
    }
    return true;
}

bool answer_judge(problem *p, request ask, const sheaf_rows *answer, int64_t capacity) {
    if ((p->k || ask.cap) && !ask.sort)
        ask.sort = SHEAF_SORT_DISTANCE;
    verdict v = {p,
                 ask,
                 answer,
                 allocate(p->points.count, sizeof *v.slot),
                 allocate(p->longest, sizeof *v.room),
                 allocate(p->longest, sizeof *v.seen)};
    bool right = judge_frame(&v, capacity);
    for (int64_t row = 0; right && row < answer->count; row += p->step)
        right = judge_row(&v, row);
    if (right && ask.edges && answer->totals.stored)
        right = edges_judge(answer, ask.edges, answer->edges,
                            capacity == INT64_MAX ? answer->totals.stored : capacity);
    free(v.slot);
    free(v.room);
    free(v.seen);
    return right && judge_checksum(&v);
}
