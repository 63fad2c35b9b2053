/* More than three dimensions on a GPU. Its rows must be those of the CPU, which shares no search
 * code with it there, and which test_measures.c holds to brute force. */
#include "spaces.h"

#include <stdlib.h>
#include <string.h>

typedef enum spread { EVEN, WHOLE, HEAPED, FLAWED, FAR, SCALED, MIXED, IN_ORDER, SPREADS } spread;
static const char *const spread_names[] = {"even", "whole",  "heaped", "flawed",
                                           "far",  "scaled", "mixed",  "ordered"};

typedef struct cloud_form {
    spread kind;
    int dims;
    double unit;
    bool narrow; /* Whether float32 can hold it. */
} cloud_form;

/* Squares underflow or overflow at these scales, in float32 or in float64. */
static cloud_form form_drawn(spread kind, int dims) {
    static const int exponents[] = {-1070, -535, -140, -70, -52, 58, 64, 125, 510, 1021};
    int exponent = kind == SCALED ? exponents[draw(COUNT_OF(exponents))] : 0;
    return (cloud_form){kind, dims, ldexp(1, exponent), abs(exponent) <= 140};
}

static table points_drawn(cloud_form form, int64_t count) {
    int dims = form.dims;
    double *at = allocate(count * dims, sizeof *at);
    for (int64_t i = 0; i < count; i++) {
        double unit = form.kind == MIXED && draw(2) ? ldexp(1, (int)draw(160) - 80) : form.unit;
        double origin = form.kind != FAR ? 0 : draw(8) ? 1e6 : -3e5;
        for (int a = 0; a < dims; a++) {
            double x = form.kind == WHOLE ? (double)draw(3) : 4 * rng_signed(&test_random);
            if (form.kind == IN_ORDER)
                x = (double)(i * (a % 3));
            if (form.kind == FLAWED && draw(6 * dims) == 0)
                x = draw(2) ? NAN : draw(2) ? INFINITY : -INFINITY;
            at[i * dims + a] =
                form.kind == HEAPED && i > 2 && i % 8 ? at[i % 3 * dims + a] : origin + unit * x;
        }
    }
    return table_of(at, count, dims, form.narrow && draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
}

/* The same tree on both devices. */
typedef struct twins {
    const target *gpu;
    target cpu;
    sheaf_tree *on_gpu, *on_cpu;
} twins;

static bool twins_open(twins *t, const target *on, sheaf_points points,
                       sheaf_tree_options options) {
    *t = (twins){.gpu = on,
                 .cpu = target_with(on, SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 2))};
    return expect_ok(on->ctx, sheaf_tree_build(on->ctx, points, &options, &t->on_gpu)) &&
           expect_ok(t->cpu.ctx, sheaf_tree_build(t->cpu.ctx, points, &options, &t->on_cpu));
}

static void twins_close(twins *t) {
    sheaf_tree_destroy(t->on_gpu);
    sheaf_tree_destroy(t->on_cpu);
    sheaf_context_destroy(t->cpu.ctx);
}

/* With `nearest` the cap is k. Rows go to the one of the last three that is not NULL. */
static sheaf_status search(sheaf_context *ctx, const sheaf_tree *tree,
                           const sheaf_radius_options *ask, bool nearest, sheaf_rows *rows,
                           const sheaf_buffers *buffers, const sheaf_row_stream *stream) {
    sheaf_totals totals;
    sheaf_nearest_options k =
        SHEAF_NEAREST(.k = ask->cap, .max_distance = ask->radius, .queries = ask->queries,
                      .query_offsets = ask->query_offsets, .exclude_self = ask->exclude_self,
                      .distances = ask->distances, .sort = ask->sort, .dtype = ask->dtype,
                      .edges = ask->edges);
    if (buffers)
        return nearest ? sheaf_search_nearest_into(ctx, tree, &k, buffers, &totals)
                       : sheaf_search_radius_into(ctx, tree, ask, buffers, &totals);
    if (stream)
        return nearest ? sheaf_search_nearest_chunks(ctx, tree, &k, stream, &totals)
                       : sheaf_search_radius_chunks(ctx, tree, ask, stream, &totals);
    return nearest ? sheaf_search_nearest(ctx, tree, &k, rows)
                   : sheaf_search_radius(ctx, tree, ask, rows);
}

#define EXPECT_SAME(found, truth, count)                                                           \
    EXPECT((count) == 0 || !(truth) ||                                                             \
               ((found) && memcmp(found, truth, (size_t)(count) * sizeof *(truth)) == 0),          \
           #found " differ from the CPU's")

typedef struct streamed {
    const sheaf_rows *truth;
    int64_t entries;
} streamed;

static bool compare_chunk(void *data, const sheaf_row_chunk *chunk) {
    streamed *seen = data;
    seen->entries += chunk->count;
    return EXPECT_AT_MOST(chunk->first + chunk->count, seen->truth->totals.stored) &&
           (!chunk->count ||
            EXPECT_SAME(chunk->indices, &seen->truth->indices[chunk->first], chunk->count));
}

static void check_other_forms(const twins *t, sheaf_radius_options ask, bool nearest,
                              const sheaf_rows *truth) {
    sheaf_context *ctx = t->gpu->ctx;
    int64_t all = truth->totals.stored, capacity = draw(2) ? all : draw(all + 1), stored = 0;
    streamed seen = {truth, 0};
    sheaf_row_stream stream =
        SHEAF_ROW_STREAM(.consume = compare_chunk, .data = &seen, .budget = (1 << 16) + 16 * all);
    if (expect_ok(ctx, search(ctx, t->on_gpu, &ask, nearest, NULL, NULL, &stream)))
        EXPECT_EQUAL(seen.entries, all);

    ask.distances = false;
    ask.edges = SHEAF_EDGES_NONE;
    space where = target_space(t->gpu, true);
    size_t heads = (size_t)(truth->count + 1) * sizeof(int64_t);
    size_t bytes = (size_t)capacity * sizeof(int32_t);
    sheaf_buffers to = SHEAF_BUFFERS(.memory = SHEAF_MEMORY_DEVICE, .capacity = capacity,
                                     .offsets = space_allocate(where, heads),
                                     .counts = space_allocate(where, heads),
                                     .indices = space_allocate(where, bytes));
    for (int64_t i = 0; i <= truth->count && truth->offsets[i] <= capacity; i++)
        stored = truth->offsets[i];
    if (EXPECT_EQUAL(search(ctx, t->on_gpu, &ask, nearest, NULL, &to, NULL),
                     capacity < all ? SHEAF_ERROR_CAPACITY : SHEAF_OK)) {
        int32_t *indices = space_fetch(where, to.indices, (size_t)stored * sizeof *indices);
        EXPECT_SAME(indices, truth->indices, stored);
        free(indices);
    }
    space_free(where, to.offsets);
    space_free(where, to.counts);
    space_free(where, to.indices);
}

/* Returns the distance of one of the entries if there are any, so that a radius can meet it. */
static double check_rows(const twins *t, sheaf_radius_options ask, bool nearest) {
    sheaf_rows truth = {0}, found = {0};
    sheaf_radius_options sorted = ask;
    if (!ask.sort && !ask.cap && !ask.count_only) /* As it happens, the GPU's are by index. */
        sorted.sort = SHEAF_SORT_INDEX;
    double distance = 1;
    if (expect_ok(t->cpu.ctx,
                  search(t->cpu.ctx, t->on_cpu, &sorted, nearest, &truth, NULL, NULL)) &&
        expect_ok(t->gpu->ctx, search(t->gpu->ctx, t->on_gpu, &ask, nearest, &found, NULL, NULL)) &&
        EXPECT_EQUAL(found.count, truth.count) &&
        EXPECT_EQUAL(found.totals.needed, truth.totals.needed)) {
        int64_t entries = truth.totals.stored;
        EXPECT_EQUAL(found.totals.max_row, truth.totals.max_row);
        EXPECT_EQUAL(found.totals.nonfinite_points, truth.totals.nonfinite_points);
        EXPECT_EQUAL(found.totals.nonfinite_queries, truth.totals.nonfinite_queries);
        EXPECT_SAME(found.offsets, truth.offsets, truth.count + 1);
        EXPECT_SAME(found.counts, truth.counts, truth.count);
        EXPECT_SAME(found.indices, truth.indices, entries);
        EXPECT_SAME(found.distances, truth.distances, entries);
        EXPECT_SAME(found.distances_f32, truth.distances_f32, entries);
        EXPECT_SAME(found.edges, truth.edges, 2 * entries);
        if (!ask.count_only && draw(4) == 0)
            check_other_forms(t, ask, nearest, &truth);
        if (entries && truth.distances)
            distance = truth.distances[draw(entries)];
    }
    sheaf_rows_free(&truth);
    sheaf_rows_free(&found);
    return distance;
}

static void check_dense(const twins *t, const sheaf_radius_options *ask, int64_t rows, int64_t k) {
    sheaf_nearest_options options =
        SHEAF_NEAREST(.k = k, .max_distance = ask->radius, .queries = ask->queries,
                      .query_offsets = ask->query_offsets, .exclude_self = ask->exclude_self);
    int32_t *found = allocate(2 * rows * k, sizeof *found), *truth = found + rows * k;
    sheaf_buffers to = SHEAF_BUFFERS(.capacity = rows * k, .indices = truth);
    expect_ok(t->cpu.ctx, sheaf_search_nearest_dense(t->cpu.ctx, t->on_cpu, &options, &to, NULL));
    to.indices = found;
    if (expect_ok(t->gpu->ctx,
                  sheaf_search_nearest_dense(t->gpu->ctx, t->on_gpu, &options, &to, NULL)))
        EXPECT(memcmp(found, truth, (size_t)(rows * k) * sizeof *found) == 0,
               "the matrices differ");
    free(found);
}

static sheaf_radius_options with_columns(sheaf_radius_options ask) {
    ask.distances = draw(2);
    ask.dtype = draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
    ask.sort = (sheaf_sort)draw(3);
    ask.edges = (sheaf_edges)draw(3);
    return ask;
}

static void check_radius(const twins *t, sheaf_radius_options ask, int64_t rows, double radius) {
    enum { ONE, RADII, GREATER, SUM, TABLE };
    int64_t rule = draw(2) ? ONE : draw(ask.queries.dims ? GREATER : TABLE + 1);
    double *radii = allocate(rows, sizeof *radii), by_types[] = {radius, radius / 2, radius / 2, 0};
    int32_t *types = allocate(rows, sizeof *types);
    for (int64_t i = 0; i < rows; i++) {
        types[i] = (int32_t)draw(2);
        radii[i] = by_types[draw(4)];
    }
    if (rule == ONE) {
        ask.radius = radius;
    } else if (rule == TABLE) {
        ask.table = by_types;
        ask.type_count = 2;
        ask.types = sheaf_host_array(types, rows, SHEAF_INT32);
    } else {
        ask.radii = sheaf_host_array(radii, rows, SHEAF_FLOAT64);
    }
    ask.symmetric = rule == GREATER;
    ask.sum_radii = rule == SUM;
    ask.strict = draw(3) == 0;
    ask.half = !ask.queries.dims && rule != RADII && draw(3) == 0;
    ask.count_only = draw(5) == 0;
    if (!ask.count_only) {
        ask = with_columns(ask);
        ask.cap = draw(3) ? 0 : 1 + draw(80);
    }
    check_rows(t, ask, false);
    free(radii);
    free(types);
}

/* Clouds are of uneven sizes, and some are empty. */
static int64_t *offsets_drawn(int64_t count, int64_t clouds) {
    int64_t *offsets = allocate(clouds + 1, sizeof *offsets);
    for (int64_t c = 1; c < clouds; c++)
        offsets[c] = draw(6) ? (c * count + draw(count + 1)) / clouds : offsets[c - 1];
    offsets[clouds] = count;
    return offsets;
}

/* With negative `queries`, the points are their own. */
static void check_cloud(const target *on, cloud_form form, int64_t count, int64_t queries,
                        int64_t clouds, int64_t k) {
    table points = points_drawn(form, count),
          others = points_drawn(form, queries > 0 ? queries : 0);
    int64_t *offsets = offsets_drawn(count, clouds);
    int64_t *query_offsets = offsets_drawn(others.view.count, clouds);
    situation("%d %s points of unit %a, %d queries, %d clouds, %d-D, k = %d", (int)count,
              spread_names[form.kind], form.unit, (int)queries, (int)clouds, form.dims, (int)k);
    twins t;
    if (twins_open(&t, on, points.view,
                   SHEAF_TREE(.offsets = clouds ? offsets : NULL, .clouds = clouds))) {
        if (draw(4) == 0) {
            table_free(&points);
            points = points_drawn(form, count);
            expect_ok(on->ctx, sheaf_tree_refit(on->ctx, t.on_gpu, points.view));
            expect_ok(t.cpu.ctx, sheaf_tree_refit(t.cpu.ctx, t.on_cpu, points.view));
        }
        sheaf_radius_options ask = SHEAF_RADIUS(.exclude_self = queries < 0 && draw(2));
        if (queries >= 0) {
            ask.queries = others.view;
            ask.query_offsets = clouds ? query_offsets : NULL;
        }
        sheaf_radius_options nearest = ask;
        nearest.cap = k;
        nearest.distances = true;
        double radius = check_rows(&t, nearest, true);
        nearest.radius = draw(2) ? radius : 0;
        check_rows(&t, with_columns(nearest), true);
        check_dense(&t, &nearest, queries < 0 ? count : queries, k < 500 ? k : 500);
        for (int round = 0; round < 3; round++)
            check_radius(&t, ask, queries < 0 ? count : queries,
                         draw(8)   ? radius
                         : draw(2) ? INFINITY
                                   : 0);
    }
    twins_close(&t);
    table_free(&points);
    table_free(&others);
    free(offsets);
    free(query_offsets);
}

static void check_spread(const target *on, spread kind) {
    static const int some_dims[] = {4, 5, 8, 13, 32, 33, 64, 70};
    for (int round = 0; round < (run.scale == SMALL ? 2 : run.scale == NORMAL ? 12 : 100); round++)
        check_cloud(on, form_drawn(kind, some_dims[draw(COUNT_OF(some_dims))]),
                    1 + draw(run.scale == SMALL ? 150 : 500), round % 2 ? 1 + draw(60) : -1,
                    draw(2) ? 0 : 1 + draw(5), 1 + draw(draw(2) ? 8 : 80));
    if (run.scale > SMALL) /* Enough queries to fill the tiles of a real GPU. */
        check_cloud(on, form_drawn(kind, 6), 20000, draw(2) ? -1 : 20000, 200, 1 + draw(24));
}

static void extreme_sizes(const target *on) {
    check_cloud(on, form_drawn(EVEN, 4), 0, -1, 0, 3);
    check_cloud(on, form_drawn(EVEN, 4), 0, 5, 2, 3);
    check_cloud(on, form_drawn(EVEN, 4), 5, 0, 2, 3);
    check_cloud(on, form_drawn(EVEN, 9), 40, -1, 0, INT32_MAX);
    check_cloud(on, form_drawn(WHOLE, 7), 1500, 3, 0, 300);
    check_cloud(on, form_drawn(EVEN, SHEAF_MAX_DIMS), 20, 2, 0, 4);
}

/* The float16 factors of a pair all round the same way, which is the worst case of the band. The
 * other points hold the centre at the origin. */
static void the_band_holds_at_its_worst(const target *on) {
    enum { DIMS = 64, PAIRS = 48, COUNT = 8 * PAIRS };
    double *at = allocate(COUNT * DIMS, sizeof *at), *radii = allocate(COUNT, sizeof *radii);
    int64_t offsets[PAIRS + 1] = {0};
    for (int pair = 0; pair < PAIRS; pair++) {
        /* At a length of 2^14, all but one of the factors are next to a tie between two float16. */
        double factor = 2049 + (pair % 2 ? 0x1p-6 : -0x1p-6), sign = pair % 4 < 2 ? 1 : -1;
        double *x = at + (8 * pair + 2) * DIMS, *y = x + DIMS, square = 0;
        for (int a = 0; a < DIMS; a++) {
            x[a] = (a ? factor : sqrt(0x1p28 - (DIMS - 1) * factor * factor)) *
                   (1 + floor(pair / 4.0));
            y[a] = sign * x[a];
            square += (x[a] - y[a]) * (x[a] - y[a]);
        }
        radii[8 * pair + 2] = sqrt(square) * (1 + 0x1p-50);
        radii[8 * pair + 3] = sqrt(square) * (1 - 0x1p-50);
        offsets[pair + 1] = 8 * (pair + 1);
    }
    twins t;
    if (twins_open(&t, on, sheaf_points_f64(at, COUNT, DIMS),
                   SHEAF_TREE(.offsets = offsets, .clouds = PAIRS)))
        check_rows(&t, SHEAF_RADIUS(.radii = sheaf_host_array(radii, COUNT, SHEAF_FLOAT64)), false);
    twins_close(&t);
    free(at);
    free(radii);
}

/* Sorted rows are filled a window at a time, and these take two. */
static void a_large_result(const target *on) {
    if (device_is_standin()) {
        test_skip("too slow on the stand-in");
        return;
    }
    table points = points_drawn(form_drawn(EVEN, 4), 3000);
    twins t;
    if (twins_open(&t, on, points.view, SHEAF_TREE(.clouds = 0))) {
        check_rows(&t, SHEAF_RADIUS(.radius = INFINITY, .sort = SHEAF_SORT_DISTANCE), false);
        check_rows(&t, SHEAF_RADIUS(.cap = 2900), true);
    }
    twins_close(&t);
    table_free(&points);
}

static void the_rest_is_refused(const target *on) {
    static const double point[4] = {1, 2, 3, 4};
    sheaf_context *ctx = on->ctx;
    sheaf_tree *tree;
    int32_t label;
    int64_t count;
    sheaf_pair_options pairs = SHEAF_PAIR(.edges = point, .bins = 1);
    if (!expect_ok(ctx, sheaf_tree_build(ctx, sheaf_points_f64(point, 1, 4), NULL, &tree)))
        return;
    expect_refused(on, sheaf_search_clusters(ctx, tree, &SHEAF_CLUSTER(.radius = 1), &label, NULL),
                   "clusters");
    expect_refused(on, sheaf_search_pairs(ctx, tree, &pairs, &count, NULL, NULL), "pair counts");
    expect_refused(on, sheaf_tree_order(ctx, tree, &label, SHEAF_MEMORY_HOST), "order");
    sheaf_tree_destroy(tree);
}

void test_dimensions(void) {
    FOR_EACH_TARGET (on)
        for (spread kind = 0; on->gpu && on->primary && kind < SPREADS; kind++)
            if (test_begin(SMALL, "dimensions: a GPU gives the CPU's rows for %s points",
                           spread_names[kind]))
                check_spread(on, kind);
    test_gpu(SMALL, "dimensions: no points, any k and the most dimensions", extreme_sizes);
    test_gpu(SMALL, "dimensions: the error band holds at its worst", the_band_holds_at_its_worst);
    test_gpu(NORMAL, "dimensions: a result of several windows", a_large_result);
    test_gpu(SMALL, "dimensions: a GPU refuses the rest by name", the_rest_is_refused);
}
