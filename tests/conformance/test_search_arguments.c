/* What sheaf/search.h refuses, in each of a search's three forms, and the cause that it names. */
#include "harness.h"

#include <math.h>

enum { POINTS = 3, ROOM = 64 };
static const float xyz[POINTS * 3] = {0, 0, 0, 0.5f, 0, 0, 0.5f, 0, 0};
static const double good_radii[POINTS] = {1, 0, 2};
static const int64_t offsets[] = {0, 1, POINTS};

#define OWN sheaf_points_f32(xyz, POINTS, 3)
#define RADII sheaf_host_array(good_radii, POINTS, SHEAF_FLOAT64)
#define CUBE .periodic = SHEAF_PERIODIC_XYZ, .cell = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}

static sheaf_context *ctx;
static sheaf_tree *plain, *periodic, *batch;

/* The options of one kind of search. */
typedef struct question {
    const sheaf_radius_options *radius;
    const sheaf_nearest_options *nearest;
    const sheaf_box_options *box;
} question;

#define RADIUS(...) ((question){.radius = &SHEAF_RADIUS(__VA_ARGS__)})
#define NEAREST(...) ((question){.nearest = &SHEAF_NEAREST(__VA_ARGS__)})
#define BOX(...) ((question){.box = &SHEAF_BOX(__VA_ARGS__)})

static sheaf_status ask_owned(const sheaf_tree *tree, question q, sheaf_rows *rows) {
    return q.box       ? sheaf_search_box(ctx, tree, q.box, rows)
           : q.nearest ? sheaf_search_nearest(ctx, tree, q.nearest, rows)
                       : sheaf_search_radius(ctx, tree, q.radius, rows);
}

static sheaf_status ask_into(const sheaf_tree *tree, question q, const sheaf_buffers *buffers) {
    sheaf_totals totals;
    return q.box       ? sheaf_search_box_into(ctx, tree, q.box, buffers, &totals)
           : q.nearest ? sheaf_search_nearest_into(ctx, tree, q.nearest, buffers, &totals)
                       : sheaf_search_radius_into(ctx, tree, q.radius, buffers, &totals);
}

static bool no_chunk(void *data, const sheaf_row_chunk *chunk) {
    (void)data;
    return EXPECT(false, "a refused search gave a chunk of %" PRId64, chunk->count);
}

static sheaf_status ask_chunks(const sheaf_tree *tree, question q) {
    const sheaf_row_stream *stream = &SHEAF_ROW_STREAM(.consume = no_chunk);
    return q.box       ? sheaf_search_box_chunks(ctx, tree, q.box, stream, NULL)
           : q.nearest ? sheaf_search_nearest_chunks(ctx, tree, q.nearest, stream, NULL)
                       : sheaf_search_radius_chunks(ctx, tree, q.radius, stream, NULL);
}

static void expect_cause(sheaf_status status, sheaf_status expected, const char *cause) {
    expect_refusal(status, sheaf_last_error(ctx), expected, cause);
}

/* A good search comes first, to show that the context works on and that no stale rows stay. */
static void refused_as(sheaf_status expected, const sheaf_tree *tree, question q,
                       const char *cause) {
    sheaf_rows rows = {0};
    expect_ok(ctx, ask_owned(plain, RADIUS(.shifts = true, .vectors = true, .cap = 1), &rows));
    expect_cause(ask_owned(tree, q, &rows), expected, cause);
    EXPECT(!rows.count && !rows.offsets && !rows.indices && !rows.counts && !rows.shifts &&
               !rows.vectors,
           "a failure left rows");
    sheaf_rows_free(&rows);

    int64_t starts[POINTS + 1] = {-1}, counts[POINTS] = {-1};
    int32_t indices[ROOM] = {-1};
    sheaf_buffers buffers =
        SHEAF_BUFFERS(.capacity = ROOM, .offsets = starts, .indices = indices, .counts = counts);
    expect_cause(ask_into(tree, q, &buffers), expected, cause);
    EXPECT(starts[0] == -1 && counts[0] == -1 && indices[0] == -1, "a failure wrote to buffers");
    expect_cause(ask_chunks(tree, q), expected, cause);
}

static void refused(const sheaf_tree *tree, question q, const char *cause) {
    refused_as(SHEAF_ERROR_ARGUMENT, tree, q, cause);
}

static void bad_radius_options(const target *on) {
    (void)on;
    refused(plain, RADIUS(.cap = -1), "cap");
    refused(plain, RADIUS(.count_only = true, .cap = 1), "cap");
    refused(plain, RADIUS(.count_only = true, .shifts = true), "shifts");
    refused(plain, RADIUS(.count_only = true, .vectors = true), "vectors");
    refused(plain, RADIUS(.half = true, .queries = OWN), "half");
    refused(plain, RADIUS(.half = true, .radii = RADII), "symmetric");
    refused(plain, RADIUS(.symmetric = true), "radii");
    refused(plain, RADIUS(.symmetric = true, .radii = RADII, .queries = OWN), "symmetric");
    refused(plain, RADIUS(.sum_radii = true), "radii");
    refused(plain, RADIUS(.sum_radii = true, .radii = RADII, .queries = OWN), "sum_radii");
    refused(plain, RADIUS(.sum_radii = true, .symmetric = true, .radii = RADII), "choose one");
    refused(plain, RADIUS(.count_only = true, .edges = SHEAF_EDGES_QUERY_FIRST), "edges");
    refused(plain, RADIUS(.edges = (sheaf_edges)3), "edges");
    refused(plain, RADIUS(.edges_only = true), "edges_only");
    refused(plain, RADIUS(.distances = true, .dtype = SHEAF_INT32), "dtype");
    refused(plain, RADIUS(.radius = NAN), "radius");
    refused(NULL, RADIUS(.radius = 1), "tree");
}

static void bad_radii(const target *on) {
    refused(plain, RADIUS(.radius = 1, .radii = RADII), "radius");
    refused(plain, RADIUS(.radii = sheaf_host_array(good_radii, 2, SHEAF_FLOAT64)), "radii");
    refused(plain, RADIUS(.radii = RADII, .queries = sheaf_points_f32(xyz, 2, 3)), "radii");
    refused(plain, RADIUS(.radii = sheaf_host_array(good_radii, POINTS, SHEAF_INT64)), "type");
    refused(plain, RADIUS(.radii = sheaf_host_array(NULL, POINTS, SHEAF_FLOAT64)), "NULL");
    if (!on->gpu)
        refused(plain, RADIUS(.radii = sheaf_device_array(good_radii, POINTS, SHEAF_FLOAT64)),
                "device memory");

    const float wrong[] = {-1, NAN, -INFINITY};
    space native = target_space(on, true);
    for (int i = 0; i < POINTS; i++) {
        float radii[POINTS] = {1, 1, 1};
        radii[i] = wrong[i];
        sheaf_array array = sheaf_host_array(radii, POINTS, SHEAF_FLOAT32);
        refused(plain, RADIUS(.radii = array), "radi");
        void *copy = space_clone(native, radii, sizeof radii);
        array.data = copy;
        array.memory = native.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
        refused(plain, RADIUS(.radii = array, .symmetric = true), "radi");
        space_free(native, copy);
    }
}

static void bad_tables(const target *on) {
    static const double good[] = {1, 2, 2, 0};
    static const double wrong[][4] = {{1, 2, 2, -1}, {NAN, 2, 2, 0}, {1, 2, 2.5, 0}};
    static const int64_t numbers[][POINTS] = {{0, 1, 0}, {0, 2, 0}, {0, 1, -1}, {(int64_t)1 << 32}};
    const sheaf_array types = sheaf_host_array(numbers[0], POINTS, SHEAF_INT64);
#define TABLE .table = good, .type_count = 2
    refused(plain, RADIUS(TABLE), "types");
    refused(plain, RADIUS(.types = types, .type_count = 2), "table");
    refused(plain, RADIUS(.table = good, .types = types), "type_count");
    refused(plain, RADIUS(TABLE, .types = types, .radius = 1), "radius");
    refused(plain, RADIUS(TABLE, .types = types, .radii = RADII), "radii");
    refused(plain, RADIUS(TABLE, .types = types, .symmetric = true), "symmetric");
    refused(plain, RADIUS(TABLE, .types = types, .queries = OWN), "queries");
    refused(plain, RADIUS(TABLE, .types = RADII), "integer");
    refused(plain, RADIUS(TABLE, .types = sheaf_host_array(numbers, 2, SHEAF_INT64)), "count");
    refused_as(SHEAF_ERROR_LIMIT, plain,
               RADIUS(.table = good, .type_count = SHEAF_MAX_TYPES + 1, .types = types), "1024");
    for (int i = 0; i < COUNT_OF(wrong); i++)
        refused(plain, RADIUS(.table = wrong[i], .type_count = 2, .types = types), "table[");
    space native = target_space(on, true);
    for (int i = 1; i < COUNT_OF(numbers); i++) {
        sheaf_array array = types;
        array.data = space_clone(native, numbers[i], sizeof numbers[i]);
        array.memory = native.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
        refused(plain, RADIUS(TABLE, .types = array),
                (const char *[]){"types[0]", "types[1]", "types[2]"}[i % 3]);
        space_free(native, (void *)array.data);
    }
#undef TABLE
}

static void bad_nearest_options(const target *on) {
    refused(plain, NEAREST(.k = 0), "k is");
    refused(plain, NEAREST(.k = -1), "k is");
    refused(plain, NEAREST(.k = 1, .max_distance = -1), "max_distance");
    refused(plain, NEAREST(.k = 1, .max_distance = NAN), "max_distance");
    refused(plain, NEAREST(.k = 1, .queries = OWN, .exclude_self = true), "self");
    refused(plain, NEAREST(.k = 1, .queries = sheaf_points_f32(xyz, 2, 2)), "dimensions");
    refused(plain, NEAREST(.k = 1, .sort = (sheaf_sort)3), "sort");
    refused(plain, NEAREST(.k = 1, .dtype = SHEAF_INT8), "dtype");
    refused(plain, NEAREST(.k = 1, .edges = (sheaf_edges)3), "edges");
    refused(plain, (question){.nearest = &(sheaf_nearest_options){.k = 1}}, "size");
    refused(NULL, NEAREST(.k = 1), "tree");

    sheaf_rows rows = {0};
    expect_refused(on, sheaf_search_nearest(ctx, plain, NULL, &rows), "k is");
    expect_refused(on, ask_owned(plain, NEAREST(.k = 1), NULL), "rows");
    expect_refused(on, ask_owned(plain, NEAREST(.k = 1, .memory = (sheaf_memory)3), &rows),
                   "memory");
    EXPECT_EQUAL(sheaf_search_nearest(NULL, plain, &SHEAF_NEAREST(.k = 1), &rows),
                 SHEAF_ERROR_ARGUMENT);
}

static void bad_box_options(const target *on) {
    const sheaf_points flat = sheaf_points_f32(xyz, POINTS, 2);
    refused(periodic, BOX(.lower = OWN, .upper = OWN), "periodic");
    refused(plain, BOX(.lower = OWN), "upper");
    refused(plain, BOX(.upper = OWN), "lower");
    refused(plain, BOX(.lower = OWN, .upper = sheaf_points_f32(xyz, 2, 3)), "count");
    refused(plain, BOX(.lower = flat, .upper = OWN), "dimensions");
    refused(plain, BOX(.lower = OWN, .upper = flat), "dimensions");
    refused(plain, BOX(.lower = OWN, .upper = OWN, .sort = SHEAF_SORT_DISTANCE), "distance");
    refused(plain, BOX(.lower = OWN, .upper = OWN, .count_only = true, .sort = SHEAF_SORT_INDEX),
            "sort");
    refused(plain, BOX(.lower = OWN, .upper = OWN, .strategy = (sheaf_strategy)6), "strategy");
    refused(plain, (question){.box = &(sheaf_box_options){.lower = OWN, .upper = OWN}}, "size");
    refused(NULL, BOX(.lower = OWN, .upper = OWN), "tree");

    sheaf_rows rows = {0};
    expect_refused(on, sheaf_search_box(ctx, plain, NULL, &rows), "lower");
    expect_refused(on, ask_owned(plain, BOX(.lower = OWN, .upper = OWN), NULL), "rows");
}

static void refused_offsets(const sheaf_tree *tree, const int64_t *starts) {
    refused(tree, RADIUS(.queries = OWN, .query_offsets = starts), "query_offsets");
    refused(tree, NEAREST(.k = 1, .queries = OWN, .query_offsets = starts), "query_offsets");
    refused(tree, BOX(.lower = OWN, .upper = OWN, .query_offsets = starts), "query_offsets");
}

static void bad_query_offsets(const target *on) {
    static const int64_t wrong[][3] = {{1, 1, 3}, {0, 1, 2}, {0, 1, 4}, {0, 4, 3}, {0, -1, 3}};
    (void)on;
    for (int i = 0; i < COUNT_OF(wrong); i++)
        refused_offsets(batch, wrong[i]);
    refused_offsets(batch, NULL);
    refused_offsets(plain, offsets);
    refused(batch, RADIUS(.query_offsets = offsets), "query_offsets");
}

static void past_periodic_limits(const target *on) {
    const sheaf_status limit = SHEAF_ERROR_LIMIT;
    const double radii[POINTS] = {1, 1000, 1}, far[3] = {0, 1e30, 0};
    refused_as(limit, periodic, RADIUS(.radius = 101), "radius");
    refused_as(limit, periodic, RADIUS(.radius = 1000, .cap = 1), "radius");
    refused_as(limit, periodic, RADIUS(.radius = INFINITY), "radius");
    refused_as(limit, periodic, RADIUS(.radii = sheaf_host_array(radii, POINTS, SHEAF_FLOAT64)),
               "radius");
    refused_as(limit, periodic, NEAREST(.k = INT64_MAX), "cell");
    refused_as(limit, periodic, RADIUS(.queries = sheaf_points_f64(far, 1, 3)), "too far");

    sheaf_tree *made;
    sheaf_tree_options singular =
        SHEAF_TREE(.periodic = SHEAF_PERIODIC_XYZ, .cell = {{1, 0, 0}, {0, 1, 0}, {1, 1, 0}});
    expect_refused(on, sheaf_tree_build(ctx, OWN, &singular, &made), "singular");

    /* On a line, a lone point has two images in each height. */
    sheaf_tree_options line = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{1}});
    if (!expect_ok(ctx, sheaf_tree_build(ctx, sheaf_points_f32(xyz, 1, 1), &line, &made)))
        return;
    sheaf_rows rows = {0};
    expect_ok(ctx, ask_owned(made, NEAREST(.k = 201), &rows));
    EXPECT_EQUAL(rows.totals.needed, 201);
    sheaf_rows_free(&rows);
    refused_as(limit, made, NEAREST(.k = 202), "100 heights");
    refused_as(limit, made, NEAREST(.k = 201, .exclude_self = true), "100 heights");
    sheaf_tree_destroy(made);
}

/* In this cell the nearest image of a point is one of 451,673. */
static void too_many_images(const target *on) {
    enum { COUNT = 5000 };
    static const float heap[3 * COUNT];
    sheaf_tree_options sheared =
        SHEAF_TREE(.periodic = SHEAF_PERIODIC_XYZ, .cell = {{1, 0, 0}, {0, 1, 0}, {10, 10, 1}});
    sheaf_tree *made;
    if (!expect_ok(on->ctx,
                   sheaf_tree_build(ctx, sheaf_points_f32(heap, COUNT, 3), &sheared, &made)))
        return;
    refused_as(SHEAF_ERROR_LIMIT, made,
               RADIUS(.radius = INFINITY, .nearest_image = true, .shifts = true), "nearest images");
    sheaf_tree_destroy(made);
}

static void missing_buffers(const target *on) {
    int64_t starts[POINTS + 1];
    int32_t indices[ROOM];
    const sheaf_buffers *few =
        &SHEAF_BUFFERS(.capacity = ROOM, .offsets = starts, .indices = indices);
    expect_refused(on, ask_into(plain, RADIUS(.shifts = true), few), "shifts");
    expect_refused(on, ask_into(plain, RADIUS(.vectors = true), few), "vectors");
    expect_refused(on, ask_into(plain, RADIUS(.cap = 1), few), "counts");
    expect_refused(on, ask_into(plain, RADIUS(.edges = SHEAF_EDGES_POINT_FIRST), few), "edges");
    sheaf_buffers wide = *few;
    wide.distances = wide.vectors = (double[3 * ROOM]){0};
    expect_refused(on, ask_into(plain, RADIUS(.distances = true, .dtype = SHEAF_FLOAT32), &wide),
                   "distances_f32");
    expect_refused(on, ask_into(plain, RADIUS(.vectors = true, .dtype = SHEAF_FLOAT32), &wide),
                   "vectors_f32");
    expect_refused(on, ask_into(plain, NEAREST(.k = 1, .distances = true), few), "distances");
    expect_refused(on, ask_into(plain, NEAREST(.k = 1), NULL), "buffers");
    expect_refused(on, ask_into(plain, BOX(.lower = OWN, .upper = OWN, .count_only = true), few),
                   "counts");
    expect_ok(ctx, ask_into(plain, NEAREST(.k = 1), few));
}

static void test_with_trees(const char *name, void (*test)(const target *)) {
    if (!test_begin(SMALL, "arguments: %s", name))
        return;
    FOR_EACH_TARGET (on) {
        if (!on->primary)
            continue;
        situation("%s", on->name);
        ctx = on->ctx;
        plain = periodic = batch = NULL;
        if (expect_ok(ctx, sheaf_tree_build(ctx, OWN, NULL, &plain)) &&
            expect_ok(ctx, sheaf_tree_build(ctx, OWN, &SHEAF_TREE(CUBE), &periodic)) &&
            expect_ok(ctx, sheaf_tree_build(ctx, OWN, &SHEAF_TREE(.offsets = offsets, .clouds = 2),
                                            &batch)))
            test(on);
        sheaf_tree_destroy(plain);
        sheaf_tree_destroy(periodic);
        sheaf_tree_destroy(batch);
    }
}

void test_search_arguments(void) {
    test_with_trees("radius options that cannot go together are named", bad_radius_options);
    test_with_trees("bad radii are named", bad_radii);
    test_with_trees("bad tables and types are named", bad_tables);
    test_with_trees("nearest images among more than 2^31 are refused", too_many_images);
    test_with_trees("bad options for the nearest are named", bad_nearest_options);
    test_with_trees("bad boxes are named", bad_box_options);
    test_with_trees("bad query offsets are named", bad_query_offsets);
    test_with_trees("a singular cell, and too many cells, are refused", past_periodic_limits);
    test_with_trees("a missing buffer for shifts, vectors or counts is named", missing_buffers);
}
