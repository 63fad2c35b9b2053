/* The benchmark of every query and answer: its lines, how sheaf runs them, and their checks. */
#ifndef BENCH_QUERIES_QUERIES_H
#define BENCH_QUERIES_QUERIES_H

#include "../../tests/support/device.h"
#include "../bench.h"

/* Those up to STREAM give rows. */
typedef enum call { RADIUS, NEAREST, BOX, STREAM, CLUSTERS, NORMALS, PAIRS, VISIT, ORDER } call;

/* One piece of work. The fields from `k` on are options of the search, or of the tree. */
typedef struct line {
    const char *name;
    const char *beside; /* An earlier line that this one's time is divided by. */
    call call;
    cloud_kind cloud;
    int64_t points;
    double mean_row; /* If set, the radius is that which gives a uniform cloud such rows. */
    int64_t k;       /* The nearest to find, a cap, or DBSCAN's least count. */
    int64_t cloud_size;
    bool periodic;  /* In the unit cube. */
    bool unwrapped; /* With half the points outside it. */
    bool refit;     /* Of a tree over the points as they were a little earlier. */
    bool radii, symmetric, half, nearest_image, distances, shifts, vectors, weights;
} line;

enum { MOST_LINES = 31, PAIR_BINS = 16 };
extern const line lines[];
extern const int line_count;

/* A line's input, on the host. Arrays that it does not use are NULL. */
typedef struct input {
    const line *line;
    workload cloud;
    double radius;
    double reach; /* No hit is further from its query, except among the nearest. */
    int64_t count, clouds, *offsets;
    float *xyz, *earlier, *lower, *upper, *radii, *weights;
    double edges[PAIR_BINS];
} input;

/* Makes the input with 1 / `shrink` of its points. Returns false, with the cause, as
 * cloud_generate does. */
bool input_make(input *in, const line *of, int64_t shrink, const char *data, sheaf_error *error);
void input_free(input *in);

/* What a line gives, in the device's memory unless it is part of the struct. */
typedef struct output {
    space where;
    sheaf_rows rows;  /* Its totals serve every call. */
    int32_t *numbers; /* Labels, or the order. */
    double *normals, *densities;
    int64_t bin_counts[PAIR_BINS];
    double bin_sums[PAIR_BINS];
    uint64_t *digests; /* On the host: if set, a stream sums each row's entries here. */
    int64_t streamed;  /* Entries, or -1 once a chunk has come out of turn. */
} output;

/* sheaf at work on one input. It is the state of `queries_method`, which has no `open`. */
typedef struct runner runner;
runner *runner_open(const input *in, sheaf_context_options options);
output *runner_output(runner *r);
extern const method queries_method;

/* Like allocate, for an array that is used at random: it asks for huge pages. */
void *allocate_scattered(int64_t count, size_t size);

/* A cell list over the input, wrapped if it is periodic. It shares no code with sheaf. */
typedef struct grid grid;
grid *grid_make(const input *in);
void grid_free(grid *g);

typedef struct hit {
    int32_t index, shift[3];
    double vector[3], square;
} hit;

/* One thread's view of the grid: the hits of its last query, in no order. */
typedef struct probe {
    const grid *grid;
    int64_t at; /* The query's place in the grid. */
    int32_t query;
    hit *hits;
    int32_t *found; /* Their places in the grid. */
    int64_t count, capacity;
} probe;

/* Finds every image of a point of the query's cloud that is within `reach`. */
void probe_within(probe *p, double reach);

/* Calls `visit` for every point, on all threads, with the hits within the input's reach. Returns
 * the sum of its results. Probes with the same `at / GRID_SHARE` are on one thread. */
enum { GRID_SHARE = 1 << 12 };
typedef int64_t grid_visit(void *data, probe *p);
int64_t grid_sum(const grid *g, grid_visit *visit, void *data);

/* These check the whole output against the grid, and return what is wrong with it or NULL. Rows
 * that are not `exact` may have been found in float32. */
const char *judge_rows(const input *in, const grid *g, const output *out, bool exact);
const char *judge_answer(const input *in, const grid *g, const output *out);

#endif
