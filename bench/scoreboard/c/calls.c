/* Each job through sheaf's C interface. Calls and arguments have the names that lines.py uses. */
#include "density.h"
#include "own_counts.h"
#include "run.h"
#include "sheaf/io.h"

#include <stdlib.h>
#include <string.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        sheaf_status status_ = (call);                                                             \
        if (status_ != SHEAF_OK)                                                                   \
            return status_;                                                                        \
    } while (0)

static const char *const BUILDERS[] = {"auto", "kd", "curve"};
static const char *const SORTS[] = {"none", "index", "distance"};
static const char *const STRATEGIES[] = {"auto",     "append",      "reserve",
                                         "two-pass", "speculative", "single-pass"};
static const char *const DTYPES[] = {"default", "float32", "float64"};
#define CHOICE(r, name, words) choice(r, name, words, COUNT_OF(words))

/* A tree that serves one search is lazy, as the manual advises. */
static sheaf_status build_over(run *r, const char *name, bool lazy) {
    double side = number(r, "cell");
    value offsets = on_host(r, "offsets");
    sheaf_tree_options options =
        SHEAF_TREE(.builder = CHOICE(r, "builder", BUILDERS),
                   .for_nearest = r->for_nearest || flag(r, "k"),
                   .periodic = side > 0 ? SHEAF_PERIODIC_XYZ : 0,
                   .cell = {{side, 0, 0}, {0, side, 0}, {0, 0, side}}, .offsets = offsets.data,
                   .clouds = offsets.data ? offsets.count - 1 : 0,
                   .boxsize = on_host(r, "boxsize").data, .lazy = lazy);
    sheaf_tree_destroy(r->tree);
    return sheaf_tree_build(r->ctx, points(r, name), &options, &r->tree);
}

/* With `built`, the tree is made once. With `earlier` points, it is made once of those, and refit.
 */
static sheaf_status build(run *r) {
    if (!on_host(r, "earlier").data)
        return flag(r, "built") && r->tree ? SHEAF_OK : build_over(r, "points", !flag(r, "built"));
    if (!r->tree)
        TRY(build_over(r, "earlier", false));
    return sheaf_tree_refit(r->ctx, r->tree, points(r, "points"));
}

static sheaf_status give_rows(run *r) {
    const sheaf_rows *rows = &r->rows;
    int64_t entries = rows->totals.stored;
    give(r, "offsets", rows->offsets, rows->count + 1, 1, SHEAF_INT64);
    give(r, "counts", rows->counts, rows->count, 1, SHEAF_INT64);
    give(r, "indices", rows->indices, entries, 1, SHEAF_INT32);
    give(r, "distances", rows->distances, entries, 1, SHEAF_FLOAT64);
    give(r, "shifts", rows->shifts, entries, 3, SHEAF_INT32);
    give(r, "vectors", rows->vectors, entries, 3, SHEAF_FLOAT64);
    give(r, "distances", rows->distances_f32, entries, 1, SHEAF_FLOAT32);
    give(r, "vectors", rows->vectors_f32, entries, 3, SHEAF_FLOAT32);
    give(r, "edges", rows->edges, 2 * entries, 1, SHEAF_INT64);
    return SHEAF_OK;
}

static sheaf_radius_options radius_options(run *r) {
    value table = on_host(r, "table");
    return SHEAF_RADIUS(.radius = number(r, "r"), .table = table.data,
                        .type_count = (int32_t)table.count, .types = array(r, "types"),
                        .sum_radii = flag(r, "sum_radii"), .strict = flag(r, "strict"),
                        .dtype = CHOICE(r, "dtype", DTYPES),
                        .edges = flag(r, "edges") ? SHEAF_EDGES_QUERY_FIRST : SHEAF_EDGES_NONE,
                        .radii = array(r, "radii"), .queries = points(r, "queries"),
                        .symmetric = flag(r, "symmetric"), .half = flag(r, "half"),
                        .exclude_self = flag(r, "exclude_self"),
                        .nearest_image = flag(r, "nearest_image"), .cap = (int64_t)number(r, "cap"),
                        .norm = number(r, "p"), .distances = flag(r, "distances"),
                        .shifts = flag(r, "shifts"), .vectors = flag(r, "vectors"),
                        .sort = CHOICE(r, "sort", SORTS),
                        .strategy = CHOICE(r, "strategy", STRATEGIES));
}

static sheaf_status search_radius(run *r, bool count_only) {
    sheaf_radius_options options = radius_options(r);
    options.count_only = count_only;
    TRY(build(r));
    TRY(sheaf_search_radius(r->ctx, r->tree, &options, &r->rows));
    return give_rows(r);
}

static sheaf_status radius(run *r) {
    return search_radius(r, false);
}

static sheaf_status radius_counts(run *r) {
    return search_radius(r, true);
}

/* Without `edges`, the list is made afterwards from plain rows. */
static sheaf_status edge_index(run *r) {
    TRY(radius(r));
    if (r->rows.edges)
        return SHEAF_OK;
    return sheaf_rows_edges(r->ctx, &r->rows, 0, SHEAF_EDGES_QUERY_FIRST,
                            output(r, "edges", 2 * r->rows.totals.stored, 1, SHEAF_INT64));
}

static sheaf_status padded(run *r) {
    int width = (int)number(r, "width");
    TRY(radius(r));
    return sheaf_rows_pad(r->ctx, &r->rows, width, -1,
                          output(r, "padded", r->rows.count, width, SHEAF_INT32));
}

static bool add_lengths(void *data, const sheaf_row_chunk *chunk) {
    int64_t *counts = (int64_t *)data + chunk->first_row;
    for (int64_t k = 0; k < chunk->rows; k++)
        counts[k] += chunk->offsets[k + 1] - chunk->offsets[k];
    return true;
}

static sheaf_status radius_chunks(run *r) {
    sheaf_radius_options options = radius_options(r);
    int64_t count = on_host(r, "points").count;
    if (!r->state) {
        r->state = allocate(count, sizeof(int64_t));
        r->release = free;
    }
    give(r, "counts", memset(r->state, 0, (size_t)count * sizeof(int64_t)), count, 1, SHEAF_INT64);
    TRY(build(r));
    return sheaf_search_radius_chunks(r->ctx, r->tree, &options,
                                      &SHEAF_ROW_STREAM(.consume = add_lengths, .data = r->state),
                                      NULL);
}

static sheaf_nearest_options nearest_options(run *r) {
    return SHEAF_NEAREST(.k = (int64_t)number(r, "k"), .queries = points(r, "queries"),
                         .exclude_self = flag(r, "exclude_self"), .distances = flag(r, "distances"),
                         .norm = number(r, "p"));
}

static sheaf_status nearest(run *r) {
    sheaf_nearest_options options = nearest_options(r);
    options.distances = true;
    int64_t rows = options.queries.data ? options.queries.count : on_host(r, "points").count;
    sheaf_buffers to = SHEAF_BUFFERS(.memory = r->memory, .capacity = rows * options.k);
    to.indices = output(r, "indices", rows, (int)options.k, SHEAF_INT32);
    to.distances = output(r, "distances", rows, (int)options.k, SHEAF_FLOAT64);
    TRY(build(r));
    return sheaf_search_nearest_dense(r->ctx, r->tree, &options, &to, &(sheaf_totals){0});
}

static sheaf_status knn(run *r) {
    sheaf_nearest_options options = nearest_options(r);
    TRY(build(r));
    TRY(sheaf_search_nearest(r->ctx, r->tree, &options, &r->rows));
    return give_rows(r);
}

static sheaf_status box(run *r) {
    sheaf_box_options options = SHEAF_BOX(.lower = points(r, "lower"), .upper = points(r, "upper"));
    TRY(build(r));
    TRY(sheaf_search_box(r->ctx, r->tree, &options, &r->rows));
    return give_rows(r);
}

static void *for_each_point(run *r, const char *name, int width, sheaf_type type) {
    return output(r, name, on_host(r, "points").count, width, type);
}

static sheaf_status order(run *r) {
    TRY(build(r));
    return sheaf_tree_order(r->ctx, r->tree, for_each_point(r, "order", 1, SHEAF_INT32), r->memory);
}

static sheaf_status cluster(run *r) {
    sheaf_cluster_options options =
        SHEAF_CLUSTER(.radius = number(r, "r"), .memory = r->memory,
                      .min_points = (int64_t)number(r, "min_points"),
                      .min_size = (int64_t)number(r, "min_size"), .norm = number(r, "p"),
                      .weights = array(r, "weights"));
    TRY(build(r));
    return sheaf_search_clusters(r->ctx, r->tree, &options,
                                 for_each_point(r, "labels", 1, SHEAF_INT32), NULL);
}

static sheaf_status normals(run *r) {
    sheaf_moment_options options =
        SHEAF_MOMENT(.radius = number(r, "r"), .k = (int64_t)number(r, "k"));
    sheaf_moments wanted = SHEAF_MOMENTS(.memory = r->memory,
                                         .normals = for_each_point(r, "normals", 3, SHEAF_FLOAT64));
    TRY(build(r));
    return sheaf_search_moments(r->ctx, r->tree, &options, &wanted, NULL);
}

static sheaf_status pair_counts(run *r) {
    value edges = on_host(r, "edges");
    sheaf_pair_options options = SHEAF_PAIR(.edges = edges.data, .bins = edges.count,
                                            .weights = array(r, "weights"), .memory = r->memory);
    bool weighted = options.weights.data;
    TRY(build(r));
    return sheaf_search_pairs(r->ctx, r->tree, &options,
                              weighted ? NULL : output(r, "counts", edges.count, 1, SHEAF_INT64),
                              weighted ? output(r, "sums", edges.count, 1, SHEAF_FLOAT64) : NULL,
                              NULL);
}

static sheaf_status thin(run *r) {
    value offsets = on_host(r, "offsets");
    sheaf_thin_options options =
        SHEAF_THIN(.voxel = number(r, "voxel"), .spacing = number(r, "spacing"),
                   .count = (int64_t)number(r, "count"), .offsets = offsets.data,
                   .clouds = offsets.data ? offsets.count - 1 : 0, .memory = r->memory);
    int32_t *indices = for_each_point(r, "indices", 1, SHEAF_INT32);
    int64_t kept;
    TRY(sheaf_points_thin(r->ctx, points(r, "points"), &options, indices, &kept));
    give(r, "indices", indices, kept, 1, SHEAF_INT32);
    return SHEAF_OK;
}

static sheaf_status outliers(run *r) {
    sheaf_outlier_options options =
        SHEAF_OUTLIER(.k = (int64_t)number(r, "k"), .std = number(r, "std"), .memory = r->memory);
    TRY(build(r));
    return sheaf_search_outliers(r->ctx, r->tree, &options,
                                 for_each_point(r, "outliers", 1, SHEAF_UINT8), NULL);
}

static sheaf_status distance(run *r) {
    sheaf_distance_options options =
        SHEAF_DISTANCE(.queries = points(r, "queries"), .memory = r->memory);
    double *distances = output(r, "distances", options.queries.count, 1, SHEAF_FLOAT64);
    r->for_nearest = true;
    TRY(build(r));
    return sheaf_search_distance(r->ctx, r->tree, &options, distances, NULL,
                                 &(sheaf_distance_summary){0});
}

static sheaf_status features(run *r) {
    TRY(build(r));
    return sheaf_search_features(r->ctx, r->tree, &SHEAF_MOMENT(.radius = number(r, "r")),
                                 for_each_point(r, "features", 4, SHEAF_FLOAT64), r->memory, NULL);
}

static sheaf_status visit(run *r) {
    sheaf_radius_options search = radius_options(r);
    particles data = {array(r, "masses").data, 1 / search.radius};
    sheaf_visit_options options =
        SHEAF_VISIT(.data = &data, .memory = r->memory,
                    .accumulators = for_each_point(r, "densities", 1, SHEAF_FLOAT64));
    TRY(build(r));
    return sheaf_search_visit(r->ctx, r->tree, &search, &density, &options, NULL);
}

#ifdef SHEAF_WITH_CUDA
static sheaf_status own_counts(run *r) {
    sheaf_view view;
    TRY(build(r));
    TRY(sheaf_tree_view(r->ctx, r->tree, &view));
    count_in_own_kernel(&view, sheaf_tree_size(r->tree), number(r, "r"), flag(r, "warp"),
                        for_each_point(r, "counts", 1, SHEAF_INT64));
    return SHEAF_OK;
}
#endif

static void release_cloud(void *cloud) {
    sheaf_cloud_destroy(cloud);
}

static sheaf_status read_file(run *r) {
    sheaf_cloud *cloud;
    sheaf_cloud_destroy(r->state);
    sheaf_status status = sheaf_cloud_read(on_host(r, "path").data, NULL, &cloud, &r->error);
    r->state = cloud;
    r->release = release_cloud;
    TRY(status);
    sheaf_points read = sheaf_cloud_points(cloud);
    give(r, "points", read.data, read.count, read.dims, read.type);
    return SHEAF_OK;
}

call *find_call(const char *name) {
    static const struct {
        const char *name;
        call *work;
    } CALLS[] = {
        {"radius", radius},
        {"radius_counts", radius_counts},
        {"radius_chunks", radius_chunks},
        {"edge_index", edge_index},
        {"padded", padded},
        {"graph", graph_radius},
        {"knn", knn},
        {"nearest", nearest},
        {"box", box},
        {"order", order},
        {"cluster", cluster},
        {"normals", normals},
        {"pair_counts", pair_counts},
        {"thin", thin},
        {"outliers", outliers},
        {"distance", distance},
        {"features", features},
        {"visit", visit},
        {"read", read_file},
#ifdef SHEAF_WITH_CUDA
        {"cell_list_radius", cell_list_radius},
        {"plain_thin", plain_thin},
        {"own_counts", own_counts},
#endif
#ifdef WITH_NANOFLANN
        {"nanoflann_radius", nanoflann_radius},
        {"nanoflann_knn", nanoflann_knn},
        {"nanoflann_nearest", nanoflann_knn},
#endif
    };
    for (int at = 0; at < COUNT_OF(CALLS); at++)
        if (strcmp(CALLS[at].name, name) == 0)
            return CALLS[at].work;
    return NULL;
}
