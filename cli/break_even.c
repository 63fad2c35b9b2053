#include "break_even.h"

#include "sample.h"

/* Seconds, fitted to the uniform and skewed clouds of docs/performance.md. The CPU's are for one
 * thread. */
static const double CPU_POINT = 160e-9, CPU_PAIR = 6e-9, GPU_POINT = 0.26e-9, GPU_PAIR = 0.0065e-9;
static const double COPIED_BYTE = 0.065e-9;
/* On the same machine. `sheaf compare` measures it on another. */
static const double CUDA_START = 0.21;

enum { MOST_SAMPLES = 2048 };

typedef struct reach {
    double lower[MAX_DIMS], upper[MAX_DIMS], radius; /* A box, grown by the radius. */
} reach;

static reach reach_of(const request *r, const inputs *in, int64_t row) {
    reach of = {.radius = r->bins ? r->edges[r->bins - 1] : r->radius};
    if (given(RADII))
        of.radius = sheaf_table_values(in->tables[RADII])[row] * (given(SUM_RADII) ? 2 : 1);
    if (given(TABLE)) /* That between two points of the row's type. */
        of.radius = in->pair_radii[in->types[row] * (in->type_count + 1)];
    sheaf_points queries = input_points(in, query_input());
    const double *box =
        given(BOXES) ? sheaf_table_values(in->tables[BOXES]) + row * 2 * in->dims : NULL;
    for (int axis = 0; axis < in->dims; axis++) {
        of.lower[axis] = box ? box[axis] : coordinate(&queries, row, axis);
        of.upper[axis] = box ? box[in->dims + axis] : of.lower[axis];
    }
    return of;
}

static bool reaches(const reach *from, const double place[MAX_DIMS]) {
    double sum = 0;
    for (int axis = 0; axis < MAX_DIMS; axis++) {
        double below = from->lower[axis] - place[axis], above = place[axis] - from->upper[axis];
        double gap = below > above ? below : above;
        sum += gap <= 0 ? 0 : gap * gap;
    }
    return sum <= from->radius * from->radius;
}

/* So that the estimate takes no longer than reading did. */
static int64_t samples_of(int64_t all) {
    return (int64_t)fmin(ceil(sqrt((double)all)), MOST_SAMPLES);
}

/* The share of all points in a row, by brute force on samples. It leaves out periodic images. */
static double estimate_share(const request *r, const inputs *in) {
    int64_t points = samples_of(in->points), rows = samples_of(in->rows), hits = 0;
    sheaf_points cloud = input_points(in, CLOUD);
    double places[MOST_SAMPLES][MAX_DIMS];
    for (int64_t k = 0; k < points; k++)
        load_point(&cloud, sample_index(k, points, in->points, 0), places[k]);
    for (int64_t i = 0; i < rows; i++) {
        reach from = reach_of(r, in, sample_index(i, rows, in->rows, 1));
        for (int64_t k = 0; k < points; k++)
            hits += reaches(&from, places[k]);
    }
    return hits ? (double)hits / (double)(rows * points) : 0;
}

/* A row's work, in listed pairs. Batches are taken to overlap. */
static double estimate_work(const request *r, const inputs *in, bool lists) {
    enum { NEAREST_PAIRS = 8, SURFACE = 5 };
    double cloud = (double)in->points / fmax((double)in->batches, 1);
    if (r->k)
        return NEAREST_PAIRS * fmin((double)r->k, cloud);
    double share = estimate_share(r, in), row = share * cloud;
    /* With no list, no bins and no half, only the points near the edge of the reach are tested. */
    double edge = given(HALF) ? row : fmin(row, SURFACE * pow(row, 2.0 / 3) * (1 - share));
    if (given(CAP))
        return edge + NEAREST_PAIRS * fmin((double)r->cap, row);
    return lists || r->bins ? row : edge;
}

bool gpu_pays(const request *r, const inputs *in, int threads, bool lists) {
    /* The fit is for points that are also the queries. */
    double points = (double)(in->points + in->rows) / 2;
    double pairs = (double)in->rows * estimate_work(r, in, lists);
    int64_t longest = r->k ? r->k : r->cap;
    double listed = lists ? fmin(pairs, longest ? (double)in->rows * (double)longest : pairs) : 0;
    double bytes =
        points * (double)(in->dims * sizeof(float) + sizeof(int64_t)) + listed * sizeof(int32_t);
    double cpu = (points * CPU_POINT + pairs * CPU_PAIR) / threads;
    return CUDA_START + bytes * COPIED_BYTE + points * GPU_POINT + pairs * GPU_PAIR < cpu;
}
