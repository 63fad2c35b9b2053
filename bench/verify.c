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
/* Shorter rows are checked in less time than it takes to start threads. */
#define LONG_ROW 5000

static void point_at(const sheaf_points *of, int64_t i, double xyz[3]) {
    for (int axis = 0; axis < 3; axis++)
        xyz[axis] = of->type == SHEAF_FLOAT64 ? ((const double *)of->data)[3 * i + axis]
                                              : ((const float *)of->data)[3 * i + axis];
}

static double square_between(const double a[3], const double b[3]) {
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    return (dx * dx + dy * dy) + dz * dz;
}

_Static_assert((SAMPLES & (SAMPLES - 1)) == 0, "first_within halves them");

static int first_within(double queries[SAMPLES][3], double x, double reach) {
    int s = 0;
    for (int step = SAMPLES / 2; step; step /= 2)
        s += step * (x - queries[s + step - 1][0] > reach);
    return s;
}

/* Each point meets every sample that is not already too far away along x. */
static void count_within(void *data, int64_t begin, int64_t end) {
    truth *known = data;
    double queries[SAMPLES][3], point[3], reach = sqrt(known->bounds[POSSIBLY]) * (1 + ROUNDING);
    int64_t within[BOUNDS][SAMPLES] = {0};
    for (int s = 0; s < SAMPLES; s++)
        point_at(queries_of(known->workload), known->rows[s], queries[s]);
    for (int64_t i = begin; i < end; i++) {
        point_at(&known->workload->points, i, point);
        int s = first_within(queries, point[0], reach);
        for (; s < SAMPLES && queries[s][0] - point[0] <= reach; s++) {
            double square = square_between(queries[s], point);
            for (int b = 0; b < BOUNDS; b++)
                within[b][s] += square <= known->bounds[b];
        }
    }
    for (int b = 0; b < BOUNDS; b++)
        for (int s = 0; s < SAMPLES; s++)
            __atomic_fetch_add(&known->within[b][s], within[b][s], __ATOMIC_RELAXED);
}

static int by_x(const void *a, const void *b, void *points) {
    double first[3], second[3];
    point_at(points, *(const int64_t *)a, first);
    point_at(points, *(const int64_t *)b, second);
    return (first[0] > second[0]) - (first[0] < second[0]);
}

truth truth_of(const workload *w) {
    double r2 = w->search.radius * w->search.radius;
    truth known = {.workload = w, .bounds = {r2 * (1 - ROUNDING), r2, r2 * (1 + ROUNDING)}};
    for (int s = 0; s < SAMPLES; s++) /* The points are shuffled, so these are anywhere. */
        known.rows[s] = (queries_of(w)->count - 1) * s / (SAMPLES - 1);
    qsort_r(known.rows, SAMPLES, sizeof *known.rows, by_x, (void *)queries_of(w));
    parallel_for(0, w->points.count, 1 << 16, count_within, &known);
    return known;
}

static int by_value(const void *a, const void *b) {
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    return (first > second) - (first < second);
}

/* A long row would be slow to sort, and a bit for each point slow to clear for a short one. */
static bool has_repeat(int32_t *indices, int64_t length, int64_t points) {
    bool repeat = false;
    if (length < points / 1000) {
        qsort(indices, (size_t)length, sizeof *indices, by_value);
        for (int64_t k = 1; k < length; k++)
            repeat |= indices[k] == indices[k - 1];
        return repeat;
    }
    uint8_t *seen = allocate(points / 8 + 1, sizeof *seen);
    for (int64_t k = 0; k < length; k++) {
        repeat |= seen[indices[k] / 8] >> indices[k] % 8 & 1;
        seen[indices[k] / 8] |= 1 << indices[k] % 8;
    }
    free(seen);
    return repeat;
}

/* A row is right if it has as many distinct points inside the lower bound as brute force found,
 * and none outside the upper. This may sort `indices`. */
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
    if (has_repeat(indices, length, w->points.count))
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

typedef struct sampling {
    const truth *known;
    const sheaf_rows *rows;
    bool exact;
    const char *wrong[SAMPLES];
} sampling;

static void verify_rows(void *data, int64_t begin, int64_t end) {
    sampling *job = data;
    for (int64_t s = begin; s < end; s++)
        job->wrong[s] = verify_row(job->known, job->rows, (int)s, job->exact);
}

const char *verify(truth *known, const sheaf_rows *rows, bool exact) {
    if (rows->count != queries_of(known->workload)->count)
        return "the number of rows is wrong";
    sampling job = {known, rows, exact, {NULL}};
    bool long_rows = rows->totals.needed / rows->count > LONG_ROW;
    parallel_for(long_rows ? 0 : 1, SAMPLES, 1, verify_rows, &job);
    for (int s = 0; s < SAMPLES; s++)
        if (job.wrong[s])
            return job.wrong[s];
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
