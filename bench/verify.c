/* No result is timed until sampled rows agree with brute force, and the whole with the others. */
#include "bench.h"

#include "../tests/support/device.h"
#include "../tests/support/random.h"

#include <math.h>
#include <stdlib.h>

/* Well above the five roundings of a float32 sum of squares, and one of its bound. */
#define ROUNDING 1e-6
/* Points that round across r are a few in a million, or more where many distances are equal. */
#define TOTAL_TOLERANCE 1e-5

static void point_at(const sheaf_points *of, int64_t i, double xyz[3]) {
    for (int axis = 0; axis < 3; axis++)
        xyz[axis] = of->type == SHEAF_FLOAT64 ? ((const double *)of->data)[3 * i + axis]
                                              : ((const float *)of->data)[3 * i + axis];
}

static double square_between(const double a[3], const double b[3]) {
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    return (dx * dx + dy * dy) + dz * dz;
}

static void count_within(void *data, int64_t begin, int64_t end) {
    truth *known = data;
    double queries[SAMPLES][3], point[3], widest = known->bounds[POSSIBLY];
    for (int s = 0; s < SAMPLES; s++)
        point_at(queries_of(known->workload), known->rows[s], queries[s]);
    for (int64_t i = begin; i < end; i++) {
        point_at(&known->workload->points, i, point);
        for (int s = 0; s < SAMPLES; s++) {
            double square = square_between(queries[s], point);
            if (square <= widest)
                for (int b = 0; b < BOUNDS; b++)
                    __atomic_fetch_add(&known->within[b][s], square <= known->bounds[b],
                                       __ATOMIC_RELAXED);
        }
    }
}

truth truth_of(const workload *w) {
    double r2 = w->search.radius * w->search.radius;
    truth known = {.workload = w, .bounds = {r2 * (1 - ROUNDING), r2, r2 * (1 + ROUNDING)}};
    for (int s = 0; s < SAMPLES; s++) /* The points are shuffled, so these are anywhere. */
        known.rows[s] = (queries_of(w)->count - 1) * s / (SAMPLES - 1);
    parallel_for(0, w->points.count, 1 << 16, count_within, &known);
    return known;
}

static int by_value(const void *a, const void *b) {
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    return (first > second) - (first < second);
}

/* A row is right if it has as many distinct points inside the lower bound as brute force found,
 * and none outside the upper. This sorts `indices`. */
static const char *verify_entries(const truth *known, int s, int lower, int upper, int64_t length,
                                  int32_t *indices, const double *distances) {
    const workload *w = known->workload;
    double query[3], point[3], previous = 0;
    point_at(queries_of(w), known->rows[s], query);
    int64_t inside = 0;
    for (int64_t k = 0; k < length; k++) {
        if (indices[k] < 0 || indices[k] >= w->points.count)
            return "an index is out of range";
        point_at(&w->points, indices[k], point);
        double square = square_between(query, point), distance = sqrt(square);
        double key = w->search.sort == SHEAF_SORT_DISTANCE ? distance : 0;
        if (square > known->bounds[upper])
            return "a row holds a point beyond the radius";
        if (w->search.distances && (!distances || distances[k] != distance))
            return "a distance is wrong";
        if (w->search.sort && k && (key == previous ? indices[k] < indices[k - 1] : key < previous))
            return "a row is out of order";
        previous = key;
        inside += square <= known->bounds[lower];
    }
    qsort(indices, (size_t)length, sizeof *indices, by_value);
    for (int64_t k = 1; k < length; k++)
        if (indices[k] == indices[k - 1])
            return "a row repeats a point";
    return inside == known->within[lower][s] ? NULL : "a row lacks a point";
}

static const char *verify_row(const truth *known, const sheaf_rows *rows, int s, bool exact) {
    space from = {rows->memory == SHEAF_MEMORY_DEVICE, NULL};
    int lower = exact ? EXACTLY : SURELY, upper = exact ? EXACTLY : POSSIBLY;
    int64_t ends[2] = {0, 0};
    if (rows->counts)
        space_read(from, &ends[1], rows->counts + known->rows[s], sizeof ends[1]);
    else
        space_read(from, ends, rows->offsets + known->rows[s], sizeof ends);
    int64_t length = ends[1] - ends[0];
    if (length < known->within[lower][s] || length > known->within[upper][s])
        return "a row has the wrong length";
    if (rows->counts)
        return NULL;
    if (ends[0] < 0 || ends[1] > rows->totals.stored)
        return "a row lies outside the result";

    int32_t *indices = space_fetch(from, rows->indices + ends[0], (size_t)length * sizeof *indices);
    double *distances = space_fetch(from, rows->distances ? rows->distances + ends[0] : NULL,
                                    (size_t)length * sizeof *distances);
    const char *wrong = verify_entries(known, s, lower, upper, length, indices, distances);
    free(indices);
    free(distances);
    return wrong;
}

static uint64_t checksum_of(const sheaf_rows *rows) {
    space from = {rows->memory == SHEAF_MEMORY_DEVICE, NULL};
    if (rows->counts) {
        int64_t *counts = space_fetch(from, rows->counts, (size_t)rows->count * sizeof *counts);
        uint64_t sum = 0;
        for (int64_t row = 0; row < rows->count; row++)
            sum += pair_hash(row, (int32_t)counts[row]);
        free(counts);
        return sum;
    }
#ifdef SHEAF_WITH_CUDA
    if (from.device)
        return gpu_checksum(rows->count, rows->offsets, rows->indices);
#endif
    return rows_checksum(rows->count, rows->offsets, rows->indices);
}

const char *verify(truth *known, const sheaf_rows *rows, bool exact) {
    if (rows->count != queries_of(known->workload)->count)
        return "the number of rows is wrong";
    for (int s = 0; s < SAMPLES; s++) {
        const char *wrong = verify_row(known, rows, s, exact);
        if (wrong)
            return wrong;
    }
    int64_t total = rows->totals.needed;
    if (!exact) {
        double slack = TOTAL_TOLERANCE * (double)known->total + 2; /* One pair, in a small cloud. */
        bool close = !known->total || (double)llabs(total - known->total) <= slack;
        return close ? NULL : "its total is further from sheaf's than rounding explains";
    }
    uint64_t checksum = checksum_of(rows);
    if (!known->total) {
        known->total = total;
        known->checksum = checksum;
    }
    bool same = total == known->total && checksum == known->checksum;
    return same ? NULL : "its total or checksum differs from sheaf's first result";
}
