/* The radius benchmark: clouds, the contenders that search them, and the checks on their answers.
 */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "measure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first STANDARD_CLOUDS run by default. The others are there to trouble a tree. */
typedef enum cloud_kind {
    UNIFORM,
    SKEWED,
    CLUSTERED,
    SCAN,
    OUTLIER,
    PLANE,
    LINE,
    DUPLICATES,
    GRADED,
    COINCIDENT, /* Half its points are one, so its result grows as their square. */
    CLOUDS,
    STANDARD_CLOUDS = OUTLIER
} cloud_kind;
extern const char *const cloud_names[CLOUDS];

/* One cloud, searched against itself, or by `search.queries` of its own type on the host. */
typedef struct workload {
    cloud_kind kind;
    sheaf_points points;                        /* Packed 3-D points on the host. */
    const void *device_points, *device_queries; /* Copies. Without them, a GPU reads the host's. */
    sheaf_radius_options search;
    int threads;
    sheaf_simd simd;
} workload;

/* Given the kind and the points' count and type, sets their data, which the caller frees, and the
 * radius. Returns false, with the cause, if the scan is not in the folder `data`. */
bool cloud_generate(workload *w, const char *data, sheaf_error *error);

/* Reads a file of the folder `data`. The caller frees the points' data. */
bool cloud_read(const char *data, const char *name, sheaf_points *points, sheaf_error *error);

/* Like cloud_generate, for `count` of the points, which become the workload's only ones. Not for
 * the scan. */
void cloud_generate_part(workload *w, int64_t first, int64_t count);

/* Makes the workload's copies on the GPU, and frees any that it has. */
void cloud_upload(workload *w);
void cloud_unload(workload *w);

static inline size_t point_bytes(const workload *w) {
    return 3 * (w->points.type == SHEAF_FLOAT64 ? sizeof(double) : sizeof(float));
}

static inline const sheaf_points *queries_of(const workload *w) {
    return w->search.queries.data ? &w->search.queries : &w->points;
}

static inline size_t result_bytes(const sheaf_rows *rows) {
    size_t entry = sizeof(int32_t) + (rows->distances ? sizeof(double) : 0);
    return (size_t)rows->count * sizeof(int64_t) + (size_t)rows->totals.stored * entry;
}

/* A way to do the work. Each keeps its memory from run to run, and takes its input and leaves its
 * result in its own device's memory. GPU work is on stream 0 and need not have finished. */
typedef struct method {
    void *(*open)(const workload *w, sheaf_device device, sheaf_builder builder);
    void (*build)(void *state);
    /* Sets `count`, `memory`, the arrays, and `stored` and `needed` in the totals. */
    sheaf_rows (*search)(void *state);
    size_t (*peak_bytes)(void *state); /* With the result, without the input. */
    void (*close)(void *state);
    /* May be NULL. Touches the memory for so many results, as an earlier run would have. */
    void (*reserve)(void *state, int64_t results);
} method;
extern const method sheaf_method, graph_method, cell_list_method, nanoflann_method;
extern const method nanoflann_nearest_method; /* It finds as many as the search's `cap`. */

/* The device's peer: the cell list or nanoflann. NULL if it is not in this build. */
const method *peer_method(bool gpu);

/* Whether a few cells would hold every point. */
static inline bool defeats_cell_list(cloud_kind kind) {
    return kind == OUTLIER || kind == LINE || kind == GRADED;
}

/* What brute force in float64 says of some rows, and what sheaf's first result was. */
enum { SAMPLES = 128 };
enum { SURELY, EXACTLY, POSSIBLY, BOUNDS }; /* Within r, give or take rounding to float32. */
typedef struct truth {
    const workload *workload;
    int64_t rows[SAMPLES]; /* In the order of their queries' x. */
    double bounds[BOUNDS];
    int64_t within[BOUNDS][SAMPLES];
    int64_t total;
    uint64_t checksum;
} truth;

truth truth_of(const workload *w);

/* Returns what is wrong with a result, or NULL. One that is not `exact` may round in float32. */
const char *verify(truth *known, const sheaf_rows *rows, bool exact);

/* rows_checksum for device arrays. */
uint64_t gpu_checksum(int64_t rows, const int64_t *offsets, const int32_t *indices);

/* Times are in milliseconds, and end when the device is idle. */
typedef struct timing {
    int runs;
    double build, search, total; /* Medians. A short `total` has no wait between its steps. */
} timing;

/* Makes the run that is to be verified. It is a warm-up, with no `runs`, unless the method could
 * reserve its `results` (zero if they are unknown) and the run is long and uses up `seconds`. */
timing first_run(const method *m, void *state, bool gpu, int64_t results, double seconds,
                 sheaf_rows *rows);

/* Makes `runs` runs, or fewer if they have taken `seconds`. */
timing time_method(const method *m, void *state, bool gpu, int runs, double seconds);

#ifdef __cplusplus
}
#endif
#endif
