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

static bool is_shuffled(const scene *s) {
    return s->sharing == SHUFFLED || s->sharing == SHUFFLED_32;
}

static int64_t id_step(const scene *s) {
    return !is_shuffled(s) ? 1 : (s->sharing == SHUFFLED ? INT64_MAX : UINT32_MAX) / (s->count + 1);
}

/* It rises with the index, in steps of every size. */
static int64_t id_of(const scene *s, int64_t i) {
    return i * id_step(s) + (int64_t)(mix_bits((uint64_t)i) % (uint64_t)id_step(s));
}

/* In a new array, as int64 or else as uint8. With no `members`, of every point. */
static sheaf_array types_of(const int64_t *members, int64_t count, bool wide) {
    void *types = allocate(count, sizeof(int64_t));
    for (int64_t i = 0; i < count; i++) {
        uint8_t type = (uint8_t)(mix_bits((uint64_t)(members ? members[i] : i) + 7) % SCENE_TYPES);
        if (wide)
            ((int64_t *)types)[i] = type;
        else
            ((uint8_t *)types)[i] = type;
    }
    return sheaf_host_array(types, count, wide ? SHEAF_INT64 : SHEAF_UINT8);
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
    for (int64_t i = 0; i < count && is_shuffled(s); i++) {
        int64_t other = rng_below(&random, i + 1), held = part.members[i];
        part.members[i] = part.members[other];
        part.members[other] = held;
    }
    double *values = allocate(count, sizeof *values);
    int64_t *ids = is_shuffled(s) ? allocate(count, sizeof *ids) : NULL;
    for (int64_t i = 0; i < count; i++) {
        values[i] = s->values[part.members[i]];
        if (ids)
            ids[i] = id_of(s, part.members[i]);
    }
    part.cloud.points = store_points(t, s, part.members, count);
    part.cloud.ids = ids;
    part.values = sheaf_host_array(values, count, SHEAF_FLOAT64);
    part.types = types_of(part.members, count, t->rank % 2);
    return part;
}

void share_free(share *part) {
    free((void *)part->cloud.points.data);
    free((void *)part->cloud.ids);
    free((void *)part->values.data);
    free((void *)part->types.data);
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

/* The arrays of a result beside its ids, and the size of an entry in each. */
typedef struct columns {
    const void *arrays[5];
    size_t sizes[5];
} columns;

#define COLUMNS_OF(rows, dims)                                                                     \
    ((columns){{(rows)->distances, (rows)->distances_f32, (rows)->shifts, (rows)->vectors,         \
                (rows)->vectors_f32},                                                              \
               {8, 4, 4 * (size_t)(dims), 8 * (size_t)(dims), 4 * (size_t)(dims)}})

static uint64_t entry_hash(int64_t id, int64_t k, columns c) {
    uint64_t hash = mix_bits((uint64_t)id + 1);
    for (int a = 0; a < COUNT_OF(c.arrays); a++) {
        uint64_t words[3] = {0};
        if (c.arrays[a])
            memcpy(words, (const char *)c.arrays[a] + (size_t)k * c.sizes[a], c.sizes[a]);
        hash = mix_bits(hash + words[0] + 3 * words[1] + 5 * words[2] + 1);
    }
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
            entry_hash(got->ids[at], at, COLUMNS_OF(got, s->dims)) -
            entry_hash(id_of(s, wanted->indices[theirs]), theirs, COLUMNS_OF(wanted, s->dims));
        CHECK(!difference || (!sorted && k + 1 < length), "row %lld differs by entry %lld",
              (long long)row, (long long)k);
    }
}

/* Collective. The index in the scene of each query, by its number: rank after rank. */
static int64_t *number_queries(const team *t, const scene *queries, const share *askers) {
    int64_t *indices = allocate(queries->count, sizeof *indices);
    int64_t count = askers->cloud.points.count, end = 0;
    MPI_Scan(&count, &end, 1, MPI_INT64_T, MPI_SUM, t->comm);
    memset(indices, 0, (size_t)queries->count * sizeof *indices);
    memcpy(indices + end - count, askers->members, (size_t)count * sizeof *indices);
    MPI_Allreduce(MPI_IN_PLACE, indices, (int)queries->count, MPI_INT64_T, MPI_SUM, t->comm);
    return indices;
}

/* Collective. Makes the members of `askers` those whose rows this rank was left, and checks that
 * each is on one rank. */
static void follow_row_ids(const team *t, const scene *s, const scene *queries, share *askers) {
    const sheaf_mpi_rows *got = t->rows;
    int64_t *numbered = queries ? number_queries(t, queries, askers) : NULL;
    int64_t all = (queries ? queries : s)->count, owned = sheaf_mpi_last_report(t->group).owned;
    uint64_t missing = 0;
    for (int64_t i = 0; i < got->count; i++) {
        int64_t id = got->row_ids[i], index = queries ? id : id / id_step(s);
        CHECK(index >= 0 && index < all && (queries || id == id_of(s, index)), "an unknown id");
        CHECK(!i || i >= owned || got->row_ids[i - 1] < id, "the ids do not rise");
        askers->members[i] = queries ? numbered[id] : index;
        missing -= mix_bits((uint64_t)index + 1);
    }
    MPI_Allreduce(MPI_IN_PLACE, &missing, 1, MPI_UINT64_T, MPI_SUM, t->comm);
    for (int64_t i = 0; i < all; i++)
        missing += mix_bits((uint64_t)i + 1);
    CHECK(!missing, "some row is on no rank, or on two");
    free(numbered);
}

/* One search, on one machine and on the team. Each is NULL or the options. */
typedef struct row_search {
    sheaf_radius_options *radius;
    sheaf_nearest_options *nearest;
} row_search;

static sheaf_totals compare_rows(const team *t, const scene *s, const scene *queries, bool valued,
                                 row_search search) {
    sheaf_radius_options o = search.radius ? *search.radius : SHEAF_RADIUS(.radius = 0);
    sheaf_points *asked = search.radius ? &o.queries : &search.nearest->queries;
    sheaf_tree *tree = whole_tree(t, s);
    sheaf_rows wanted = {0};
    *asked = all_points(queries);
    o.radii = all_values(queries ? queries : s, valued);
    o.types = o.table ? types_of(NULL, s->count, true) : (sheaf_array){0};
    CHECK_REFERENCE(t, search.radius
                           ? sheaf_search_radius(t->reference, tree, &o, &wanted)
                           : sheaf_search_nearest(t->reference, tree, search.nearest, &wanted));
    free((void *)o.types.data);

    share part = share_make(t, s), askers = share_make(t, queries ? queries : s);
    sheaf_mpi_rows *got = t->rows;
    part.cloud.by_region = s->by_region;
    *asked = queries ? askers.cloud.points : (sheaf_points){0};
    o.radii = valued ? askers.values : (sheaf_array){0};
    o.types = o.table ? part.types : (sheaf_array){0};
    CHECK_DONE(t, search.radius
                      ? sheaf_mpi_search_radius(t->group, &part.cloud, &o, got)
                      : sheaf_mpi_search_nearest(t->group, &part.cloud, search.nearest, got));
    CHECK_EQUAL(!got->row_ids, !s->by_region);
    if (s->by_region)
        follow_row_ids(t, s, queries, &askers);
    else
        CHECK_EQUAL(got->count, askers.cloud.points.count);
    CHECK_EQUAL(!got->offsets, o.count_only);
    CHECK_EQUAL(!got->counts, !o.count_only && !o.cap);
    CHECK(!got->offsets || got->offsets[0] == 0, "the offsets do not start at zero");
    for (int64_t i = 0; i < got->count; i++) {
        if (got->counts)
            CHECK_EQUAL(got->counts[i], wanted.counts[askers.members[i]]);
        if (got->offsets)
            compare_row(s, got, i, &wanted, askers.members[i], o.sort || o.cap || search.nearest);
    }
    compare_totals(&got->totals, &wanted.totals);
    CHECK_EQUAL(got->totals.stored, wanted.totals.stored);
    CHECK_EQUAL(got->totals.max_row, wanted.totals.max_row);
    sheaf_rows_free(&wanted);
    sheaf_tree_destroy(tree);
    share_free(&part);
    share_free(&askers);
    return got->totals;
}

sheaf_totals check_rows(const team *t, const scene *s, const scene *queries, bool valued,
                        sheaf_radius_options options) {
    return compare_rows(t, s, queries, valued, (row_search){.radius = &options});
}

sheaf_totals check_nearest(const team *t, const scene *s, const scene *queries,
                           sheaf_nearest_options options) {
    return compare_rows(t, s, queries, false, (row_search){.nearest = &options});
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
