/* Any number of dimensions, any norm and a periodic box, on the CPU. */
#include "search.h"
#include "spaces.h"

#include <stdlib.h>
#include <string.h>

typedef struct match {
    double key, distance;
    int32_t index;
} match;

static int by_key_then_index(const void *first, const void *second) {
    const match *a = first, *b = second;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->index - b->index;
}

static int by_index(const void *first, const void *second) {
    return ((const match *)first)->index - ((const match *)second)->index;
}

static double pair_radius(const sheaf_radius_options *ask, int64_t i, int64_t j) {
    const double *radii = ask->radii.data;
    const int32_t *types = ask->types.data;
    return types            ? ask->table[types[i] * ask->type_count + types[j]]
           : !radii         ? ask->radius
           : ask->sum_radii ? radii[i] + radii[j]
           : ask->symmetric ? fmax(radii[i], radii[j])
                            : radii[i];
}

static bool is_within(double size, double limit, bool strict) {
    return strict ? size < limit : size <= limit;
}

/* Row i in the order of its sort, or of its indices. Returns its length before the cap. */
static int64_t solve_row(const space_problem *p, const sheaf_radius_options *ask, int64_t i,
                         match *row) {
    const double *sizes = p->sizes + i * p->points.view.count;
    double radius = NAN, limit = NAN;
    int64_t count = 0;
    for (int32_t j = ask->half ? (int32_t)i : 0; j < p->points.view.count; j++) {
        if (pair_radius(ask, i, j) != radius) /* A power is slow. */
            limit = size_of_length(radius = pair_radius(ask, i, j), p->norm);
        if (is_within(sizes[j], limit, ask->strict) && !(ask->exclude_self && j == i))
            row[count++] = (match){p->norm == 2 ? sqrt(sizes[j]) : sizes[j], sizes[j], j};
    }
    int64_t kept = ask->cap && ask->cap < count ? ask->cap : count;
    if (ask->cap || ask->sort == SHEAF_SORT_DISTANCE)
        qsort(row, (size_t)count, sizeof *row, by_key_then_index);
    if (ask->cap && ask->sort == SHEAF_SORT_INDEX)
        qsort(row, (size_t)kept, sizeof *row, by_index);
    for (int64_t n = 0; ask->distances && n < kept; n++)
        row[n].distance = round_to(ask->dtype, distance_of_size(row[n].distance, p->norm));
    return count;
}

static bool judge_row(const sheaf_radius_options *ask, const sheaf_rows *rows, int64_t i,
                      const match *truth, int64_t count, match *found) {
    if (rows->counts && !EXPECT_EQUAL(rows->counts[i], count))
        return false;
    if (ask->count_only)
        return EXPECT(rows->counts, "there are no counts");
    int64_t first = rows->offsets[i], kept = ask->cap && ask->cap < count ? ask->cap : count;
    if (!EXPECT_EQUAL(rows->offsets[i + 1] - first, kept))
        return false;
    for (int64_t n = 0, at = first; n < kept; n++, at++) {
        found[n] = (match){.index = rows->indices[at]};
        if (ask->distances)
            found[n].distance = is_narrow(*ask) ? rows->distances_f32[at] : rows->distances[at];
    }
    if (!ask->sort && !ask->cap)
        qsort(found, (size_t)kept, sizeof *found, by_index);
    for (int64_t n = 0; n < kept; n++)
        if (!EXPECT(found[n].index == truth[n].index &&
                        (!ask->distances || found[n].distance == truth[n].distance),
                    "entry %d of row %d is %d at %a, not %d at %a", (int)n, (int)i, found[n].index,
                    found[n].distance, truth[n].index, truth[n].distance))
            return false;
    return true;
}

/* A problem's tree on each target of the CPU. */
typedef struct forest {
    const space_problem *problem;
    sheaf_tree *trees[MAX_TARGETS];
} forest;

#define FOR_EACH_TREE(f, on, tree)                                                                 \
    FOR_EACH_TARGET (on)                                                                           \
        for (const sheaf_tree *(tree) = (f)->trees[(on)-targets]; tree; (tree) = NULL)

static sheaf_radius_options options_for(const space_problem *p, double radius) {
    return SHEAF_RADIUS(.radius = radius, .norm = p->norm,
                        .queries = p->separate ? p->queries.view : (sheaf_points){0},
                        .query_offsets = p->separate && p->clouds ? p->query_offsets : NULL,
                        .exclude_self = !p->separate && draw(2));
}

static bool compare_chunk(void *data, const sheaf_row_chunk *chunk) {
    const sheaf_rows *rows = data;
    size_t bytes = (size_t)chunk->count * sizeof *chunk->indices;
    return EXPECT_AT_MOST(chunk->first + chunk->count, rows->totals.stored) &&
           EXPECT(!bytes || memcmp(chunk->indices, rows->indices + chunk->first, bytes) == 0,
                  "a chunk differs from the whole result");
}

static sheaf_status search(const target *on, const sheaf_tree *tree,
                           const sheaf_radius_options *ask, bool nearest, sheaf_rows *rows) {
    if (nearest)
        return sheaf_search_nearest(
            on->ctx, tree,
            &SHEAF_NEAREST(.k = ask->cap, .max_distance = ask->radius, .norm = ask->norm,
                           .queries = ask->queries, .query_offsets = ask->query_offsets,
                           .exclude_self = ask->exclude_self, .distances = ask->distances,
                           .sort = ask->sort, .dtype = ask->dtype, .edges = ask->edges),
            rows);
    sheaf_status status = sheaf_search_radius(on->ctx, tree, ask, rows);
    if (status || ask->count_only || !on->primary)
        return status;
    sheaf_totals totals;
    sheaf_row_stream stream =
        SHEAF_ROW_STREAM(.consume = compare_chunk, .data = rows, .budget = 1 << 16);
    status = sheaf_search_radius_chunks(on->ctx, tree, ask, &stream, &totals);
    EXPECT_EQUAL(totals.stored, rows->totals.stored);
    return status;
}

static void check_rows(const forest *f, sheaf_radius_options ask, bool nearest) {
    const space_problem *p = f->problem;
    int64_t points = p->points.view.count;
    sheaf_rows rows[MAX_TARGETS] = {{0}};
    bool sound = true;
    FOR_EACH_TREE (f, on, tree) {
        situation("%s: %s", on->name, p->name);
        sheaf_rows *own = &rows[on - targets];
        sound &= expect_ok(on->ctx, search(on, tree, &ask, nearest, own)) &&
                 (!ask.edges || edges_judge(own, ask.edges, own->edges, own->totals.stored));
    }
    match *truth = allocate(2 * points, sizeof *truth);
    for (int64_t i = 0; sound && i < p->queries.view.count; i++) {
        int64_t count = solve_row(p, &ask, i, truth);
        FOR_EACH_TREE (f, on, tree)
            if (sound && !judge_row(&ask, &rows[on - targets], i, truth, count, truth + points)) {
                situation("%s: %s", on->name, p->name);
                fail("with r = %a, cap %d, sort %d", ask.radius, (int)ask.cap, (int)ask.sort);
                sound = false;
            }
    }
    free(truth);
    FOR_EACH_TARGET (on)
        sheaf_rows_free(&rows[on - targets]);
}

/* Mostly a pair's own distance, so that the boundary is met. */
static double radius_drawn(const space_problem *p) {
    int64_t kind = draw(16);
    return kind > 1 ? space_radius(p, kind > 5 ? 8 : 150) : kind ? INFINITY : 0;
}

static void check_radius(const forest *f) {
    const space_problem *p = f->problem;
    int64_t queries = p->queries.view.count;
    sheaf_radius_options ask = options_for(p, radius_drawn(p));
    double *radii = allocate(queries, sizeof *radii), by_types[4] = {ask.radius};
    int32_t *types = allocate(queries, sizeof *types);
    if (draw(2)) {
        for (int64_t i = 0; i < queries; i++)
            radii[i] = draw(2) ? ask.radius : radius_drawn(p);
        ask.radius = 0;
        ask.radii = sheaf_host_array(radii, queries, SHEAF_FLOAT64);
        ask.symmetric = !p->separate && !draw(3);
        ask.sum_radii = !p->separate && !ask.symmetric && draw(2);
    } else if (!p->separate && draw(2)) {
        for (int64_t i = 0; i < queries; i++)
            types[i] = (int32_t)draw(2);
        by_types[1] = by_types[2] = radius_drawn(p);
        by_types[3] = radius_drawn(p);
        ask.radius = 0;
        ask.table = by_types;
        ask.type_count = 2;
        ask.types = sheaf_host_array(types, queries, SHEAF_INT32);
    }
    ask.strict = draw(3) == 0;
    ask.half = !p->separate && (ask.symmetric || ask.sum_radii || !ask.radii.data) && draw(3) == 0;
    ask.strategy = (sheaf_strategy)draw(SHEAF_STRATEGY_SINGLE_PASS + 1);
    ask.count_only = draw(5) == 0;
    if (!ask.count_only) {
        ask.distances = draw(2);
        ask.sort = (sheaf_sort)draw(3);
        ask.cap = draw(4) ? 0 : 1 + draw(20);
        ask.dtype = (sheaf_type)draw(SHEAF_FLOAT64 + 1);
        ask.edges = (sheaf_edges)draw(SHEAF_EDGES_POINT_FIRST + 1);
    }
    check_rows(f, ask, false);
    free(radii);
    free(types);
}

static void check_nearest(const forest *f, int64_t k) {
    const space_problem *p = f->problem;
    double radius = draw(3) ? 0 : radius_drawn(p);
    sheaf_radius_options ask = options_for(p, radius > 0 ? radius : INFINITY);
    ask.cap = k;
    ask.distances = true;
    ask.dtype = (sheaf_type)draw(SHEAF_FLOAT64 + 1);
    ask.edges = (sheaf_edges)draw(SHEAF_EDGES_POINT_FIRST + 1);
    ask.sort = (sheaf_sort)draw(3);
    check_rows(f, ask, true);
}

enum { BINS = 3 };

static void check_pairs(const forest *f) {
    const space_problem *p = f->problem;
    int64_t points = p->points.view.count, truth[BINS] = {0}, bins = 0;
    double edges[BINS], true_sums[BINS] = {0}, *weights = allocate(points, sizeof *weights);
    for (int b = 0; b < BINS; b++) {
        edges[bins] = space_radius(p, 2 << 4 * b);
        bins += !bins || edges[bins] > edges[bins - 1];
    }
    double limits[BINS];
    for (int b = 0; b < bins; b++)
        limits[b] = size_of_length(edges[b], p->norm);
    for (int64_t j = 0; j < points; j++)
        weights[j] = (double)draw(5);
    sheaf_radius_options ask = options_for(p, 0);
    bool half = !p->separate && draw(2), strict = draw(2);
    for (int64_t i = 0; i < p->queries.view.count; i++)
        for (int64_t j = half ? i : 0; j < points; j++) {
            int b = 0;
            while (b < bins && !is_within(p->sizes[i * points + j], limits[b], strict))
                b++;
            if (b == bins || (ask.exclude_self && i == j))
                continue;
            truth[b]++;
            true_sums[b] += weights[j] * (p->separate ? 1 : weights[i]);
        }
    sheaf_pair_options options =
        SHEAF_PAIR(.edges = edges, .bins = bins, .norm = p->norm, .queries = ask.queries,
                   .query_offsets = ask.query_offsets, .exclude_self = ask.exclude_self,
                   .half = half, .strict = strict,
                   .weights = sheaf_host_array(weights, points, SHEAF_FLOAT64));
    FOR_EACH_TREE (f, on, tree) {
        int64_t counts[BINS];
        double sums[BINS];
        situation("%s: pairs of %s", on->name, p->name);
        if (expect_ok(on->ctx, sheaf_search_pairs(on->ctx, tree, &options, counts, sums, NULL)))
            for (int b = 0; b < bins; b++) {
                EXPECT_EQUAL(counts[b], truth[b]);
                EXPECT_EQUAL(sums[b], true_sums[b]);
            }
    }
    free(weights);
}

/* Floods each cluster from its lowest core point. */
static void check_clusters(const forest *f, int64_t min_points) {
    const space_problem *p = f->problem;
    int32_t count = (int32_t)p->points.view.count, clusters = 0;
    double radius = space_radius(p, 2 * min_points), limit = size_of_length(radius, p->norm);
    int32_t *truth = allocate(3 * count, sizeof *truth), *room = truth + count,
            *rows = room + count;
    memset(truth, -1, (size_t)count * sizeof *truth);
    for (int64_t pair = 0; pair < (int64_t)count * count; pair++)
        rows[pair / count] += p->sizes[pair] <= limit;
    for (int32_t first = 0; first < count; first++) {
        int32_t waiting = truth[first] < 0 && rows[first] >= min_points;
        if (waiting)
            truth[room[0] = first] = clusters++;
        while (waiting)
            for (int32_t i = room[--waiting], j = 0; rows[i] >= min_points && j < count; j++)
                if (truth[j] < 0 && p->sizes[(int64_t)i * count + j] <= limit)
                    truth[room[waiting++] = j] = truth[first];
    }
    const sheaf_cluster_options options =
        SHEAF_CLUSTER(.radius = radius, .min_points = min_points, .norm = p->norm);
    FOR_EACH_TREE (f, on, tree) {
        situation("%s: clusters of %s, with min_points %" PRId64, on->name, p->name, min_points);
        if (expect_ok(on->ctx, sheaf_search_clusters(on->ctx, tree, &options, room, NULL)))
            EXPECT(memcmp(room, truth, (size_t)count * sizeof *room) == 0, "the labels differ");
    }
    free(truth);
}

static void check_space(int64_t points, int64_t queries, int dims, double norm, bool periodic) {
    space_problem p = space_problem_drawn(points, queries, dims, norm, periodic);
    forest f = {&p, {0}};
    FOR_EACH_TARGET (on)
        if (!on->gpu && (dims <= 3 || on->builder == SHEAF_BUILDER_KD))
            f.trees[on - targets] = space_tree(&p, on);
    check_radius(&f);
    check_radius(&f);
    check_nearest(&f, 1 + draw(draw(2) ? 3 : 40));
    /* From 256 a sieve sorts, and past 8,192 the nearest are a heap. */
    if (points > 256)
        check_nearest(&f, points > 8200 && draw(2) ? 8193 : 256 + draw(points / 4));
    check_pairs(&f);
    if (!p.separate) {
        check_clusters(&f, 1);
        check_clusters(&f, 2 + draw(40));
    }
    FOR_EACH_TARGET (on)
        sheaf_tree_destroy(f.trees[on - targets]);
    space_problem_free(&p);
}

static void check_norm(double norm) {
    static const int some_dims[] = {1, 2, 3, 4, 5, 8, 13};
    for (int round = 0; round < (run.scale == SMALL ? 2 : run.scale == NORMAL ? 8 : 200); round++) {
        int dims = some_dims[draw(COUNT_OF(some_dims))];
        bool periodic = draw(2) || (norm == 2 && dims <= 3);
        if (round % 8 == 7)
            check_space(8300 + draw(200), 1 + draw(6), dims, norm, periodic);
        else
            check_space(1 + draw(run.scale == SMALL ? 100 : 300), round % 2 * (1 + draw(100)), dims,
                        norm, periodic);
    }
}

void test_measures(void) {
    static const double norms[] = {1, 2, 3, INFINITY, 1.01, 2.5, 60, 1e9};
    if (targets[0].gpu)
        return;
    for (int i = 0; i < COUNT_OF(norms); i++)
        if (test_begin(SMALL, "measures: norm %g agrees with brute force", norms[i]))
            check_norm(norms[i]);
    if (test_begin(SMALL, "measures: the float32 screen of many dimensions loses nothing"))
        for (int round = 0; round < (run.scale == SMALL    ? 8
                                     : run.scale == NORMAL ? 40
                                                           : 1000);
             round++)
            check_space(40 + draw(run.scale == SMALL ? 150 : 400), round % 2 * (5 + draw(100)),
                        round % 8 ? 8 + (int)draw(12) : 128, 2, false);
    if (test_begin(SMALL, "measures: hundreds of dimensions, and the most there can be")) {
        check_space(70, 9, 200, 2, false);
        check_space(20, 0, 131, 1, true);
        check_space(18, 2, run.scale == SMALL ? 1000 : SHEAF_MAX_DIMS, 2, false);
    }
}
