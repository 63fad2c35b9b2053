/* Sharing a scene among ranks, and comparing their answers with one machine's. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_REFERENCE(t, call) CHECK((call) == SHEAF_OK, "%s", sheaf_last_error((t)->reference))

scene scene_make(int64_t count, int32_t dims, double most_value, rng *random) {
    scene s = {.count = count,
               .dims = dims,
               .points = allocate(count, sizeof *s.points),
               .values = allocate(count, sizeof *s.values),
               .tree = SHEAF_TREE(.periodic = 0)};
    for (int64_t i = 0; i < count; i++) {
        for (int a = 0; a < dims; a++)
            s.points[i][a] = rng_unit(random);
        s.values[i] = most_value * rng_unit(random);
    }
    return s;
}

void scene_free(scene *s) {
    free(s->points);
    free(s->values);
}

/* It rises with the index, in steps of every size. */
static int64_t id_of(const scene *s, int64_t i) {
    int64_t step = INT64_MAX / (s->count + 1);
    return s->sharing == SHUFFLED ? i * step + (int64_t)(mix_bits((uint64_t)i) % (uint64_t)step)
                                  : i;
}

static int rank_of(const scene *s, int ranks, int64_t i) {
    switch (s->sharing) {
    case IN_TURN:
        return (int)(i * ranks / s->count);
    case FIRST_EMPTY:
        return (ranks > 1) + (int)(i * (ranks - 1) / s->count);
    case LAST_HAS_ALL:
        return ranks - 1;
    default:
        return (int)(mix_bits((uint64_t)i + 1) % (uint64_t)ranks);
    }
}

/* Odd ranks store the points by axis, and the third always brings float64. */
static sheaf_points store_points(const team *t, const scene *s, const int64_t *members,
                                 int64_t count) {
    bool narrow = s->narrow && t->rank != 2, by_axis = t->rank % 2;
    int64_t size = narrow ? sizeof(float) : sizeof(double);
    void *data = allocate(count * s->dims, (size_t)size);
    for (int64_t i = 0; i < count; i++)
        for (int a = 0; a < s->dims; a++) {
            int64_t at = by_axis ? a * count + i : i * s->dims + a;
            if (narrow)
                ((float *)data)[at] = (float)s->points[members[i]][a];
            else
                ((double *)data)[at] = s->points[members[i]][a];
        }
    return (sheaf_points){.data = data,
                          .count = count,
                          .stride = by_axis ? size : 0,
                          .axis_stride = by_axis ? count * size : 0,
                          .dims = s->dims,
                          .type = narrow ? SHEAF_FLOAT32 : SHEAF_FLOAT64};
}

share share_make(const team *t, const scene *s) {
    share part = {.cloud = SHEAF_MPI_CLOUD(.tree = &s->tree),
                  .members = allocate(s->count, sizeof(int64_t))};
    int64_t count = 0;
    for (int64_t i = 0; i < s->count; i++)
        if (rank_of(s, t->ranks, i) == t->rank)
            part.members[count++] = i;
    if (!count && s->count) /* It need not even know the dimensions. */
        return part;
    rng random = rng_stream(1, (uint64_t)t->rank);
    for (int64_t i = 0; i < count && s->sharing == SHUFFLED; i++) {
        int64_t other = rng_below(&random, i + 1), held = part.members[i];
        part.members[i] = part.members[other];
        part.members[other] = held;
    }
    double *values = allocate(count, sizeof *values);
    int64_t *ids = s->sharing == SHUFFLED ? allocate(count, sizeof *ids) : NULL;
    for (int64_t i = 0; i < count; i++) {
        values[i] = s->values[part.members[i]];
        if (ids)
            ids[i] = id_of(s, part.members[i]);
    }
    part.cloud.points = store_points(t, s, part.members, count);
    part.cloud.ids = ids;
    part.values = sheaf_host_array(values, count, SHEAF_FLOAT64);
    return part;
}

void share_free(share *part) {
    free((void *)part->cloud.points.data);
    free((void *)part->cloud.ids);
    free((void *)part->values.data);
    free(part->members);
}

static sheaf_points all_points(const scene *s) {
    if (!s)
        return (sheaf_points){0};
    sheaf_points points = sheaf_points_f64(*s->points, s->count, s->dims);
    points.stride = sizeof *s->points;
    return points;
}

static sheaf_array all_values(const scene *s, bool valued) {
    return s && valued ? sheaf_host_array(s->values, s->count, SHEAF_FLOAT64) : (sheaf_array){0};
}

static sheaf_tree *whole_tree(const team *t, const scene *s) {
    sheaf_tree *tree;
    CHECK_REFERENCE(t, sheaf_tree_build(t->reference, all_points(s), &s->tree, &tree));
    return tree;
}

static void compare_totals(const sheaf_totals *got, const sheaf_totals *wanted) {
    CHECK_EQUAL(got->needed, wanted->needed);
    CHECK_EQUAL(got->nonfinite_points, wanted->nonfinite_points);
    CHECK_EQUAL(got->nonfinite_queries, wanted->nonfinite_queries);
}

/* Of one entry, in all its arrays. */
static uint64_t entry_hash(int64_t id, int64_t k, int dims, const double *distances,
                           const int32_t *shifts, const double *vectors) {
    uint64_t words[8] = {(uint64_t)id}, hash = 0;
    if (distances)
        memcpy(&words[1], &distances[k], sizeof *distances);
    if (shifts)
        memcpy(&words[2], &shifts[k * dims], (size_t)dims * sizeof *shifts);
    if (vectors)
        memcpy(&words[5], &vectors[k * dims], (size_t)dims * sizeof *vectors);
    for (int w = 0; w < COUNT_OF(words); w++)
        hash = mix_bits(hash + words[w] + 1);
    return hash;
}

/* Sorted rows must agree entry by entry, and others as sets. */
static void compare_row(const scene *s, const sheaf_mpi_rows *got, int64_t i,
                        const sheaf_rows *wanted, int64_t row, bool sorted) {
    int64_t length = wanted->offsets[row + 1] - wanted->offsets[row];
    CHECK_EQUAL(got->offsets[i + 1] - got->offsets[i], length);
    uint64_t difference = 0;
    for (int64_t k = 0; k < length; k++) {
        int64_t at = got->offsets[i] + k, theirs = wanted->offsets[row] + k;
        difference +=
            entry_hash(got->ids[at], at, s->dims, got->distances, got->shifts, got->vectors) -
            entry_hash(id_of(s, wanted->indices[theirs]), theirs, s->dims, wanted->distances,
                       wanted->shifts, wanted->vectors);
        CHECK(!difference || (!sorted && k + 1 < length), "row %lld differs by entry %lld",
              (long long)row, (long long)k);
    }
}

sheaf_totals check_rows(const team *t, const scene *s, const scene *queries, bool valued,
                        sheaf_radius_options options) {
    sheaf_tree *tree = whole_tree(t, s);
    sheaf_rows wanted = {0};
    options.queries = all_points(queries);
    options.radii = all_values(queries ? queries : s, valued);
    CHECK_REFERENCE(t, sheaf_search_radius(t->reference, tree, &options, &wanted));

    share part = share_make(t, s), askers = share_make(t, queries ? queries : s);
    options.queries = queries ? askers.cloud.points : (sheaf_points){0};
    options.radii = valued ? askers.values : (sheaf_array){0};
    sheaf_mpi_rows got = {0};
    CHECK_DONE(t, sheaf_mpi_search_radius(t->group, &part.cloud, &options, &got));
    CHECK_EQUAL(got.count, askers.cloud.points.count);
    CHECK_EQUAL(!got.offsets, options.count_only);
    CHECK(!got.offsets || got.offsets[0] == 0, "the offsets do not start at zero");
    for (int64_t i = 0; i < got.count; i++) {
        if (options.count_only || options.cap)
            CHECK_EQUAL(got.counts[i], wanted.counts[askers.members[i]]);
        if (got.offsets)
            compare_row(s, &got, i, &wanted, askers.members[i], options.sort || options.cap);
    }
    sheaf_totals totals = got.totals;
    compare_totals(&totals, &wanted.totals);
    CHECK_EQUAL(totals.stored, wanted.totals.stored);
    CHECK_EQUAL(totals.max_row, wanted.totals.max_row);
    sheaf_mpi_rows_free(&got);
    sheaf_rows_free(&wanted);
    sheaf_tree_destroy(tree);
    share_free(&part);
    share_free(&askers);
    return totals;
}

sheaf_totals check_pairs(const team *t, const scene *s, const scene *queries, bool valued,
                         sheaf_pair_options options) {
    enum { MOST_BINS = 16 };
    int64_t counts[2][MOST_BINS];
    double sums[2][MOST_BINS];
    sheaf_totals got, wanted;
    sheaf_tree *tree = whole_tree(t, s);
    options.queries = all_points(queries);
    options.weights = all_values(s, valued);
    options.query_weights = all_values(queries, valued);
    CHECK_REFERENCE(t, sheaf_search_pairs(t->reference, tree, &options, *counts, *sums, &wanted));

    share part = share_make(t, s), askers = queries ? share_make(t, queries) : (share){0};
    options.queries = askers.cloud.points;
    options.weights = valued ? part.values : (sheaf_array){0};
    options.query_weights = valued ? askers.values : (sheaf_array){0};
    CHECK_DONE(t,
               sheaf_mpi_search_pairs(t->group, &part.cloud, &options, counts[1], sums[1], &got));
    for (int b = 0; b < options.bins; b++) {
        CHECK_EQUAL(counts[1][b], counts[0][b]);
        CHECK(fabs(sums[1][b] - sums[0][b]) <= valued * 1e-12 * sums[0][b],
              "bin %d sums to %.17g, not %.17g", b, sums[1][b], sums[0][b]);
    }
    compare_totals(&got, &wanted);
    sheaf_tree_destroy(tree);
    share_free(&part);
    share_free(&askers);
    return got;
}

sheaf_totals check_clusters(const team *t, const scene *s, sheaf_cluster_options options) {
    sheaf_totals got, wanted;
    sheaf_tree *tree = whole_tree(t, s);
    int32_t *labels = allocate(s->count, sizeof *labels);
    CHECK_REFERENCE(t, sheaf_search_clusters(t->reference, tree, &options, labels, &wanted));
    int64_t *sizes = allocate(s->count, sizeof *sizes), members = 0, largest = 0;
    for (int64_t i = 0; i < s->count; i++) {
        members += labels[i] >= 0;
        largest += labels[i] >= 0 && ++sizes[labels[i]] > largest;
    }

    share part = share_make(t, s);
    int64_t *own = allocate(part.cloud.points.count, sizeof *own);
    CHECK_DONE(t, sheaf_mpi_search_clusters(t->group, &part.cloud, &options, own, &got));
    for (int64_t i = 0; i < part.cloud.points.count; i++)
        CHECK_EQUAL(own[i], labels[part.members[i]]);
    compare_totals(&got, &wanted);
    CHECK_EQUAL(got.stored, members);
    CHECK_EQUAL(got.max_row, largest);
    sheaf_tree_destroy(tree);
    share_free(&part);
    free(labels);
    free(sizes);
    free(own);
    return got;
}
