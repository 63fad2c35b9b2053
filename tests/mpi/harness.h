/* The tests of libsheaf_mpi. Every rank makes the whole of a small cloud, brings its share, and
 * compares what comes back with one machine's answer, which the conformance program judges. */
#ifndef TESTS_MPI_HARNESS_H
#define TESTS_MPI_HARNESS_H

#include "../support/host.h"
#include "../support/random.h"

#include <sheaf/mpi.h>

/* The ranks that a test runs on. */
typedef struct team {
    MPI_Comm comm;
    int rank, ranks;
    sheaf_context *ctx, *reference; /* The second is on the CPU. */
    sheaf_mpi_group *group;
    sheaf_mpi_rows *rows; /* Every comparison reuses them. */
} team;

typedef struct test {
    const char *name;
    void (*run)(const team *t);
    int ranks; /* Zero for each of 1, 2, 3 and 5. */
} test;

/* Each ends with a NULL name. */
extern const test ANSWER_TESTS[], FAULT_TESTS[], SIZE_TESTS[], LARGE_TESTS[], DEVICE_TESTS[];

void random_options(const team *t), random_options_on_gpu(const team *t);

/* Ends the whole job. */
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
#define CHECK(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK_EQUAL(a, b)                                                                          \
    CHECK((a) == (b), #a " is %lld, but " #b " is %lld", (long long)(a), (long long)(b))
#define CHECK_DONE(t, call) CHECK((call) == SHEAF_OK, "%s", sheaf_mpi_last_error((t)->group))

/* Shown with a failure. */
extern uint64_t current_seed;

typedef enum sharing {
    IN_TURN,     /* Consecutive runs, with default ids. */
    FIRST_EMPTY, /* The same, but the first of several ranks brings nothing. */
    LAST_HAS_ALL,
    SHUFFLED,    /* In any order, with ids of up to 63 bits. */
    SHUFFLED_32, /* The same with ids of up to 32 bits. */
    SHARINGS
} sharing;

/* A whole cloud. Points have three numbers each, and a number that may be a radius or a weight. */
typedef struct scene {
    int64_t count;
    int32_t dims;
    double (*points)[3], *values;
    bool narrow; /* Coordinates are float32 values, and most ranks bring them as such. */
    sharing sharing;
    bool by_region;
    sheaf_tree_options tree;
} scene;

/* In the unit cube, with values from 0 to `most_value`. */
scene scene_make(int64_t count, int32_t dims, double most_value, rng *random);
void scene_free(scene *s);

enum { SCENE_TYPES = 5 };

/* One rank's part of a scene. */
typedef struct share {
    sheaf_mpi_cloud cloud;
    sheaf_array values, types;
    int64_t *members; /* Each point's index in the scene. */
} share;

share share_make(const team *t, const scene *s);
void share_free(share *part);

/* Each is collective, and gives the whole cloud's totals. `queries` may be NULL, and `valued` is
 * whether the scenes' values are radii or weights. A table is for SCENE_TYPES types. */
sheaf_totals check_rows(const team *t, const scene *s, const scene *queries, bool valued,
                        sheaf_radius_options options);
sheaf_totals check_nearest(const team *t, const scene *s, const scene *queries,
                           sheaf_nearest_options options);
sheaf_totals check_pairs(const team *t, const scene *s, const scene *queries, bool valued,
                         sheaf_pair_options options);
sheaf_totals check_clusters(const team *t, const scene *s, sheaf_cluster_options options);

#endif
