/* Batches with a cell for each cloud, given by offsets or by numbers, to lazy and built trees. */
#include "draws.h"

#include <string.h>

enum { POINTS = 6, CLOUDS = 3, MOST_COPIES = 32 };

/* Each cloud is a pair. With no self and the cubes below, within RADIUS the first has 2 entries
 * across a face, the second has none, and the third has 2 across a face and 2 inside. */
#define RADIUS 1.25
static const double points[POINTS][3] = {{0.5, 1, 1}, {3.5, 1, 1}, {0.5, 1, 1},
                                         {3.5, 1, 1}, {0.5, 1, 1}, {1.5, 1, 1}};
static const double cubes[CLOUDS][3][3] = {{{4, 0, 0}, {0, 4, 0}, {0, 0, 4}},
                                           {{8, 0, 0}, {0, 8, 0}, {0, 0, 8}},
                                           {{2, 0, 0}, {0, 2, 0}, {0, 0, 2}}};
static const int64_t offsets[CLOUDS + 1] = {0, 2, 4, 6}, row_lengths[POINTS] = {1, 1, 0, 0, 2, 2};
static const int64_t numbers[POINTS] = {0, 0, 1, 1, 2, 2};

/* One way to give a batch, and the arrays that have been copied for it. */
typedef struct setting {
    const target *on;
    space where;
    bool lazy;
    int copy_count;
    void *copies[MOST_COPIES];
} setting;

static void in_each_setting(const char *name, void (*test)(setting *)) {
    if (!test_begin(SMALL, "batches: %s", name))
        return;
    FOR_EACH_TARGET (on)
        for (int way = 0; on->primary && way < (on->gpu ? 4 : 2); way++) {
            setting s = {.on = on, .where = target_space(on, way / 2), .lazy = way % 2};
            situation("%s: a %s tree, with arrays on the %s", on->name, s.lazy ? "lazy" : "built",
                      s.where.device ? "device" : "host");
            test(&s);
            while (s.copy_count)
                space_free(s.where, s.copies[--s.copy_count]);
        }
}

static sheaf_array place(setting *s, const void *values, int64_t count, sheaf_type type) {
    const size_t size = type == SHEAF_UINT8 ? 1 : type == SHEAF_FLOAT32 ? 4 : 8;
    if (s->copy_count == MOST_COPIES)
        die("a test of batches has over %d arrays", MOST_COPIES);
    void *copy = s->copies[s->copy_count++] = space_clone(s->where, values, (size_t)count * size);
    sheaf_array array = sheaf_host_array(copy, count, type);
    array.memory = s->where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
    return array;
}

static sheaf_points place_points(setting *s, const double (*xyz)[3], int64_t count) {
    const sheaf_array array = place(s, xyz, 3 * count, SHEAF_FLOAT64);
    sheaf_points placed_points = sheaf_points_f64(array.data, count, 3);
    placed_points.memory = array.memory;
    return placed_points;
}

static sheaf_array place_cells(setting *s, const void *cells, int64_t count) {
    return place(s, cells, 9 * count, SHEAF_FLOAT64);
}

static sheaf_tree_options sound_options(setting *s) {
    return SHEAF_TREE(.lazy = s->lazy, .periodic = SHEAF_PERIODIC_XYZ, .clouds = CLOUDS,
                      .batch = place(s, numbers, POINTS, SHEAF_INT64),
                      .cells = place_cells(s, cubes, CLOUDS));
}

static sheaf_tree *tree_of(setting *s, sheaf_points given, sheaf_tree_options options) {
    sheaf_tree *tree;
    expect_ok(s->on->ctx, sheaf_tree_build(s->on->ctx, given, &options, &tree));
    return tree;
}

static void expect_row_lengths(const setting *s, const sheaf_tree *tree,
                               const int64_t lengths[POINTS]) {
    sheaf_rows rows = {0};
    const sheaf_radius_options ask =
        SHEAF_RADIUS(.radius = RADIUS, .exclude_self = true, .memory = SHEAF_MEMORY_HOST);
    if (expect_ok(s->on->ctx, sheaf_search_radius(s->on->ctx, tree, &ask, &rows)))
        for (int i = 0; i < POINTS; i++)
            EXPECT_EQUAL(rows.offsets[i + 1] - rows.offsets[i], lengths[i]);
    sheaf_rows_free(&rows);
}

/* A lazy tree may leave the refusal to its searches, each of which must then make it. */
static void expect_refused_with(const setting *s, sheaf_tree_options options,
                                sheaf_radius_options ask, const char *cause) {
    sheaf_context *ctx = s->on->ctx;
    sheaf_tree *tree;
    sheaf_rows rows = {0};
    sheaf_status status =
        sheaf_tree_build(ctx, sheaf_points_f64(*points, POINTS, 3), &options, &tree);
    if (status != SHEAF_OK || !(s->lazy || ask.queries.count)) {
        expect_refused(s->on, status, cause);
    } else {
        const sheaf_nearest_options nearest =
            SHEAF_NEAREST(.k = 2, .queries = ask.queries, .query_batch = ask.query_batch,
                          .query_offsets = ask.query_offsets,
                          .query_offsets_memory = ask.query_offsets_memory);
        expect_refused(s->on, sheaf_search_radius(ctx, tree, &ask, &rows), cause);
        expect_refused(s->on, sheaf_search_nearest(ctx, tree, &nearest, &rows), cause);
        EXPECT_EQUAL(rows.count, 0);
    }
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
}

static void expect_refused_tree(const setting *s, sheaf_tree_options options, const char *cause) {
    expect_refused_with(s, options, SHEAF_RADIUS(.radius = RADIUS), cause);
}

static void bad_cells(setting *s) {
    static const struct {
        int cloud, vector;
        double becomes[3];
        const char *cause;
    } faults[] = {{0, 2, {0, 0, 0}, "cloud 0: the cell is singular"},
                  {1, 1, {16, 0, 0}, "cloud 1: the cell is singular"},
                  {2, 0, {2, NAN, 0}, "cloud 2: cell[0][1] is nan"},
                  {2, 1, {0, 1e-80, 0}, "cloud 2: cell[1] has length 1e-80"}};
    sheaf_tree_options options = sound_options(s);
    for (int i = 0; i < COUNT_OF(faults); i++) {
        double cells[CLOUDS][3][3];
        memcpy(cells, cubes, sizeof cells);
        memcpy(cells[faults[i].cloud][faults[i].vector], faults[i].becomes, sizeof(double[3]));
        options.cells = place_cells(s, cells, CLOUDS);
        expect_refused_tree(s, options, faults[i].cause);
    }
}

static void wrong_counts_of_cells(setting *s) {
    static const uint8_t axes[3 * CLOUDS] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    const sheaf_tree_options sound = sound_options(s);
    sheaf_tree_options options = sound;
    options.cells.count = 18;
    expect_refused_tree(s, options, "cells: count is 18");
    options.cells.count = 10;
    expect_refused_tree(s, options, "cells: count is 10");
    options.cells.count = 0;
    expect_refused_tree(s, options, "cells: count is 0");
    options.cells = place(s, offsets, CLOUDS + 1, SHEAF_INT64);
    expect_refused_tree(s, options, "cells: type must be");
    options = SHEAF_TREE(.lazy = s->lazy, .periodic = SHEAF_PERIODIC_XYZ, .cells = sound.cells);
    expect_refused_tree(s, options, "cells: count is 27");
    options = sound;
    options.periodic_axes = place(s, axes, 6, SHEAF_UINT8);
    expect_refused_tree(s, options, "periodic_axes takes the place of periodic");
    options.periodic = 0;
    expect_refused_tree(s, options, "periodic_axes: count is 6");
}

/* As the tree's, and then as those of queries. */
static void expect_refused_numbers(setting *s, const sheaf_tree_options *sound, sheaf_array bad,
                                   const char *cause) {
    sheaf_tree_options options = *sound;
    options.batch = bad;
    expect_refused_tree(s, options, cause + strlen("query_"));
    expect_refused_with(s, *sound,
                        SHEAF_RADIUS(.radius = RADIUS, .query_batch = bad,
                                     .queries = sheaf_points_f64(*points, POINTS, 3)),
                        cause);
}

static void bad_numbers(setting *s) {
    static const struct {
        int64_t numbers[POINTS], count;
        sheaf_type type;
        const char *cause;
    } faults[] = {{{0, 1, 0, 1, 2, 2}, POINTS, SHEAF_INT64, "query_batch[2] is out of place"},
                  {{0, 0, 1, 1, 2, 0}, POINTS, SHEAF_INT64, "query_batch[5] is out of place"},
                  {{-1, 0, 1, 1, 2, 2}, POINTS, SHEAF_INT64, "query_batch[0] is out of place"},
                  {{0, 0, 1, 1, 3, 3}, POINTS, SHEAF_INT64, "query_batch[4] is out of place"},
                  {{0, 0, 1, 1, 2, -1}, POINTS, SHEAF_UINT64, "query_batch[5] is out of place"},
                  {{0, 0, 1, 1, 2, 0x100000002}, POINTS, SHEAF_INT64, "query_batch[5] is out"},
                  {{0, 0, 1, 1, 2}, POINTS - 1, SHEAF_INT64, "query_batch: count is 5"},
                  {{0}, POINTS, SHEAF_FLOAT64, "query_batch: type must be an integer"}};
    sheaf_tree_options options = sound_options(s);
    for (int i = 0; i < COUNT_OF(faults); i++)
        expect_refused_numbers(s, &options,
                               place(s, faults[i].numbers, faults[i].count, faults[i].type),
                               faults[i].cause);
    options.offsets = offsets;
    expect_refused_tree(s, options, "batch takes the place of offsets");
    options =
        SHEAF_TREE(.lazy = s->lazy, .batch = place(s, faults[1].numbers, POINTS, SHEAF_INT64));
    expect_refused_tree(s, options, "batch[5] is out of place");
}

static void bad_offsets(setting *s) {
    static const struct {
        int64_t offsets[CLOUDS + 1];
        const char *cause;
    } faults[] = {{{1, 2, 4, 6}, "query_offsets run from 1 to 6"},
                  {{0, 2, 4, 5}, "query_offsets run from 0 to 5"},
                  {{0, 2, 4, 1000000}, "query_offsets run from 0 to 1000000"},
                  {{0, 4, 2, 6}, "query_offsets[2] is less"},
                  {{0, -1000000, 4, 6}, "query_offsets[1] is less"},
                  {{0, 2, INT64_MAX, 6}, "query_offsets[3] is less"}};
    const sheaf_tree_options sound = sound_options(s);
    for (int i = 0; i < COUNT_OF(faults); i++) {
        const sheaf_array bad = place(s, faults[i].offsets, CLOUDS + 1, SHEAF_INT64);
        sheaf_tree_options options = sound;
        options.batch = (sheaf_array){0};
        options.offsets = bad.data;
        options.offsets_memory = bad.memory;
        expect_refused_tree(s, options, faults[i].cause + strlen("query_"));
        expect_refused_with(s, sound,
                            SHEAF_RADIUS(.radius = RADIUS, .query_offsets = bad.data,
                                         .query_offsets_memory = bad.memory,
                                         .queries = sheaf_points_f64(*points, POINTS, 3)),
                            faults[i].cause);
    }
}

static void float32_cells(setting *s) {
    float narrow[9 * CLOUDS];
    for (int i = 0; i < 9 * CLOUDS; i++)
        narrow[i] = (float)cubes[i / 9][i / 3 % 3][i % 3];
    sheaf_tree_options options = sound_options(s);
    for (int count = 9; count <= 9 * CLOUDS; count *= CLOUDS) {
        options.cells = place(s, narrow, count, SHEAF_FLOAT32);
        sheaf_tree *tree = tree_of(s, place_points(s, points, POINTS), options);
        expect_row_lengths(s, tree, count > 9 ? row_lengths : (int64_t[]){1, 1, 1, 1, 1, 1});
        sheaf_tree_destroy(tree);
    }
}

/* The first two clouds have a cluster across a face of their cells. The last has no cell. */
static void centres(setting *s) {
    static const double ends[POINTS][3] = {{0.25, 1, 1}, {3.25, 1, 1}, {1, 1, 7.75},
                                           {1, 9, 0.75}, {-5, 1, 1},   {-5, 1, 2}};
    static const double truth[CLOUDS][3] = {{3.75, 1, 1}, {1, 1, 0.25}, {-5, 1, 1.5}};
    static const uint8_t axes[3 * CLOUDS] = {1, 0, 0, 1, 1, 1, 0, 0, 0};
    sheaf_context *ctx = s->on->ctx;
    sheaf_tree_options options = sound_options(s);
    options.periodic = 0;
    options.periodic_axes = place(s, axes, COUNT_OF(axes), SHEAF_UINT8);
    const sheaf_points given = place_points(s, ends, POINTS);
    int32_t labels[POINTS] = {0};
    double found[CLOUDS][3];
    sheaf_tree *tree = tree_of(s, given, options);
    expect_ok(ctx,
              sheaf_search_clusters(ctx, tree, &SHEAF_CLUSTER(.radius = RADIUS), labels, NULL));
    for (int i = 0; i < POINTS; i++)
        EXPECT_EQUAL(labels[i], numbers[i]);
    sheaf_tree_destroy(tree);
    tree = tree_of(s, given, options);
    if (expect_ok(ctx, sheaf_measure_clusters(ctx, tree, labels, CLOUDS,
                                              &SHEAF_CLUSTER_MEASURES(.centres = *found))))
        for (int i = 0; i < 3 * CLOUDS; i++)
            EXPECT(found[i / 3][i % 3] == truth[i / 3][i % 3], "centre %d has %g on axis %d", i / 3,
                   found[i / 3][i % 3], i % 3);
    sheaf_tree_destroy(tree);
}

/* Each answer is the first use of its tree. */
static void outliers_and_distances(setting *s) {
    static const double queries[CLOUDS][3] = {{7.25, 1, 1}, {7.25, 1, 1}, {7, 1, 1}};
    static const double truth[CLOUDS] = {0.25, 1.25, 0.5};
    sheaf_context *ctx = s->on->ctx;
    const sheaf_points given = place_points(s, points, POINTS);
    sheaf_tree *tree = tree_of(s, given, sound_options(s));
    bool outliers[POINTS];
    if (expect_ok(ctx, sheaf_search_outliers(ctx, tree,
                                             &SHEAF_OUTLIER(.radius = RADIUS, .min_points = 2),
                                             outliers, NULL)))
        for (int i = 0; i < POINTS; i++)
            EXPECT_EQUAL(outliers[i], !row_lengths[i]);
    sheaf_tree_destroy(tree);

    tree = tree_of(s, given, sound_options(s));
    sheaf_distance_summary summaries[CLOUDS] = {0};
    const sheaf_distance_options ask =
        SHEAF_DISTANCE(.queries = sheaf_points_f64(*queries, CLOUDS, 3),
                       .query_offsets = (const int64_t[]){0, 1, 2, 3});
    if (expect_ok(ctx, sheaf_search_distance(ctx, tree, &ask, NULL, NULL, summaries)))
        for (int c = 0; c < CLOUDS; c++)
            EXPECT(summaries[c].mean == truth[c], "cloud %d is %g away, not %g", c,
                   summaries[c].mean, truth[c]);
    sheaf_tree_destroy(tree);
}

static void failed_refits(setting *s) {
    sheaf_context *ctx = s->on->ctx;
    const sheaf_tree_options sound = sound_options(s);
    const sheaf_points given = place_points(s, points, POINTS);
    sheaf_tree *tree = tree_of(s, given, sound);
    double cells[CLOUDS][3][3], moved[POINTS][3] = {{0}};
    memcpy(cells, cubes, sizeof cells);
    memcpy(cells[0], cubes[1], sizeof cells[0]);
    sheaf_tree_options options = sound;
    const sheaf_array wider = place_cells(s, cells, CLOUDS);
    cells[2][1][1] = 0;
    options.cells = place_cells(s, cells, CLOUDS);
    const sheaf_points heap = sheaf_points_f64(*moved, POINTS, 3);
    expect_refused(s->on, sheaf_tree_refit_cells(ctx, tree, heap, &options), "cloud 2: ");
    expect_row_lengths(s, tree, row_lengths);
    options.cells.count = 18;
    expect_refused(s->on, sheaf_tree_refit_cells(ctx, tree, heap, &options), "cells: count is 18");
    expect_row_lengths(s, tree, row_lengths);
    options.cells = wider;
    moved[5][0] = 1e30;
    const sheaf_status status = sheaf_tree_refit_cells(ctx, tree, heap, &options);
    expect_refusal(status, sheaf_last_error(ctx), SHEAF_ERROR_LIMIT, "point 5 is too far");
    expect_row_lengths(s, tree, row_lengths);

    expect_ok(ctx, sheaf_tree_refit_cells(ctx, tree, given, &options));
    expect_row_lengths(s, tree, (int64_t[]){0, 0, 0, 0, 2, 2});
    expect_ok(ctx, sheaf_tree_refit(ctx, tree, given));
    expect_row_lengths(s, tree, (int64_t[]){0, 0, 0, 0, 2, 2});
    expect_ok(ctx, sheaf_tree_refit_cells(ctx, tree, given, NULL));
    expect_row_lengths(s, tree, (int64_t[]){0, 0, 0, 0, 1, 1});
    sheaf_tree_destroy(tree);
}

/* Finds an entry of a row in the skewed cell among those of a row in the cube, and strikes it out
 * there. The skewed vectors are a, 50 a + b and b + c, for the cube's sides a, b and c. */
static bool strike_entry(sheaf_rows *rows, int64_t row, int64_t at, int32_t index) {
    const int32_t *shift = rows->shifts + 3 * at;
    const int32_t reduced[3] = {shift[0] + 50 * shift[1], shift[1] + shift[2], shift[2]};
    for (int64_t other = rows->offsets[row]; other < rows->offsets[row + 1]; other++)
        if (rows->indices[other] == index && !compare_shifts(rows->shifts + 3 * other, reduced)) {
            rows->indices[other] = -1;
            return rows->distances[other] == rows->distances[at];
        }
    return false;
}

static void compare_bases(const setting *s, const sheaf_tree *tree, sheaf_sort sort) {
    const int32_t atoms = (int32_t)sheaf_tree_size(tree) / 2;
    const sheaf_radius_options ask = SHEAF_RADIUS(.radius = 6, .shifts = true, .distances = true,
                                                  .sort = sort, .memory = SHEAF_MEMORY_HOST);
    sheaf_rows rows = {0};
    bool right = expect_ok(s->on->ctx, sheaf_search_radius(s->on->ctx, tree, &ask, &rows));
    for (int64_t row = 0; right && row < atoms; row++) {
        const int64_t *skewed = rows.offsets + row, *reduced = skewed + atoms;
        /* An atom has 19 images of itself within a cell and a half. */
        right = EXPECT(skewed[1] - skewed[0] >= 19, "row %" PRId64 " is too short", row) &&
                EXPECT_EQUAL(skewed[1] - skewed[0], reduced[1] - reduced[0]);
        for (int64_t at = skewed[0]; right && at < skewed[1]; at++)
            right = EXPECT(strike_entry(&rows, atoms + row, at, atoms + rows.indices[at]),
                           "entry %" PRId64 " is not in the reduced cell's list", at);
    }
    sheaf_rows_free(&rows);
}

/* Two clouds of the same points. They are eighths, so both bases give exact distances. */
static void skewed_cell(setting *s) {
    enum { ATOMS = 4 };
    static const double cells[2][3][3] = {{{4, 0, 0}, {200, 4, 0}, {0, 4, 4}},
                                          {{4, 0, 0}, {0, 4, 0}, {0, 0, 4}}};
    double atoms[2 * ATOMS][3];
    for (int i = 0; i < 3 * ATOMS; i++)
        atoms[i / 3][i % 3] = atoms[ATOMS + i / 3][i % 3] = (double)(draw(64) - 16) / 8;
    sheaf_tree *tree =
        tree_of(s, place_points(s, (const double(*)[3])atoms, COUNT_OF(atoms)),
                SHEAF_TREE(.lazy = s->lazy, .periodic = SHEAF_PERIODIC_XYZ, .clouds = 2,
                           .offsets = (const int64_t[]){0, ATOMS, COUNT_OF(atoms)},
                           .cells = place_cells(s, cells, 2)));
    for (sheaf_sort sort = SHEAF_SORT_NONE; sort <= SHEAF_SORT_DISTANCE; sort++)
        compare_bases(s, tree, sort);
    sheaf_tree_destroy(tree);
}

/* Each of the cell's vectors falls along z, so wrapping takes -0 off a point that is inside. */
static void signed_zeros(setting *s) {
    static const double pair[2][3] = {{0, 0, 0}, {0, 0, -0.0}};
    sheaf_tree *tree = tree_of(s, place_points(s, pair, 2),
                               SHEAF_TREE(.lazy = s->lazy, .periodic = SHEAF_PERIODIC_XYZ,
                                          .cell = {{4, 0, -1}, {0, 4, -1}, {0, 0, -4}}));
    const sheaf_radius_options ask =
        SHEAF_RADIUS(.radius = 1, .vectors = true, .memory = SHEAF_MEMORY_HOST);
    sheaf_rows rows = {0};
    if (expect_ok(s->on->ctx, sheaf_search_radius(s->on->ctx, tree, &ask, &rows)) &&
        EXPECT_EQUAL(rows.totals.stored, 4))
        for (int i = 0; i < 12; i++)
            EXPECT(!signbit(rows.vectors[i]), "vectors[%d] is %g", i, rows.vectors[i]);
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
}

void test_batches(void) {
    in_each_setting("a bad cell is refused with its cloud's number", bad_cells);
    in_each_setting("a wrong count or type of cells is refused", wrong_counts_of_cells);
    in_each_setting("bad numbers of clouds are refused", bad_numbers);
    in_each_setting("bad offsets are refused", bad_offsets);
    in_each_setting("cells may be float32", float32_cells);
    in_each_setting("each cluster's centre is in its own cloud's cell", centres);
    in_each_setting("outliers and distances go by each cloud's cell", outliers_and_distances);
    in_each_setting("a refit to new cells that fails leaves the tree as it was", failed_refits);
    in_each_setting("a skewed cell gives the list of its reduced basis", skewed_cell);
    in_each_setting("a vector between coincident points has no sign", signed_zeros);
}
