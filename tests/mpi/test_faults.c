/* A failure on one rank is every rank's, hangs none, and leaks nothing. The program is linked so
 * that allocations by sheaf, but not those by MPI, come here. */
#include "harness.h"

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *data, size_t bytes), *__wrap_realloc(void *data, size_t bytes);
int __real_posix_memalign(void **data, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void **data, size_t alignment, size_t bytes);
void __real_free(void *data), __wrap_free(void *data);

static atomic_long until_failure, live_blocks;

static bool must_fail(void) {
    return until_failure > 0 && --until_failure == 0;
}

static void *counted(void *data) {
    live_blocks += data != NULL;
    return data;
}

void *__wrap_malloc(size_t bytes) {
    return must_fail() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *data, size_t bytes) {
    return !data ? __wrap_malloc(bytes) : must_fail() ? NULL : __real_realloc(data, bytes);
}

int __wrap_posix_memalign(void **data, size_t alignment, size_t bytes) {
    int error = must_fail() ? ENOMEM : __real_posix_memalign(data, alignment, bytes);
    live_blocks += !error;
    return error;
}

void __wrap_free(void *data) {
    live_blocks -= data != NULL;
    __real_free(data);
}

/* Every rank has this status, and one and the same message, which holds the words. */
static void check_refused(const team *t, sheaf_status status, const char *message,
                          sheaf_status wanted, const char *words) {
    CHECK(status == wanted && strstr(message, words), "status %d, '%s', but wanted %d, '%s'",
          status, message, wanted, words);
    sheaf_error first = {""};
    strncpy(first.message, message, sizeof first.message - 1);
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, t->comm);
    CHECK(strcmp(first.message, message) == 0, "'%s', but rank 0 has '%s'", message, first.message);
}

typedef enum question { ROWS, NEAREST, PAIRS, CLUSTERS, QUESTIONS } question;

/* With the options that allocate most often. */
static sheaf_status ask_into(const team *t, question q, const share *part, sheaf_mpi_rows *rows) {
    const double edges[] = {0.1, 0.3};
    int64_t labels[200];
    sheaf_mpi_cloud cloud = part->cloud;
    cloud.by_region = q == NEAREST;
    if (q == ROWS)
        return sheaf_mpi_search_radius(
            t->group, &cloud, &SHEAF_RADIUS(.radii = part->values, .cap = 5, .distances = true),
            rows);
    if (q == NEAREST)
        return sheaf_mpi_search_nearest(t->group, &cloud,
                                        &SHEAF_NEAREST(.k = 3, .queries = cloud.points), rows);
    if (q == PAIRS)
        return sheaf_mpi_search_pairs(
            t->group, &cloud, &SHEAF_PAIR(.edges = edges, .bins = 2, .weights = part->values), NULL,
            NULL, &rows->totals);
    return sheaf_mpi_search_clusters(
        t->group, &cloud, &SHEAF_CLUSTER(.radius = 0.15, .min_points = 3), labels, &rows->totals);
}

static sheaf_status ask(const team *t, question q, const share *part, int64_t *needed) {
    sheaf_mpi_rows rows = {0};
    sheaf_status status = ask_into(t, q, part, &rows);
    CHECK(!status || (!rows.count && !rows.offsets && !rows.ids), "a failure left rows");
    *needed = rows.totals.needed;
    sheaf_mpi_rows_free(&rows);
    return status;
}

static void each_allocation(const team *t) {
    scene s = scene_make(120, 3, 0.3, &(rng){1});
    s.sharing = SHUFFLED;
    share part = share_make(t, &s);
    for (question q = 0; q < QUESTIONS; q++) {
        int64_t wanted = 0, needed = 0, failures = 0;
        CHECK_DONE(t, ask(t, q, &part, &wanted));
        for (int reached = true, nth = 1; reached; nth++) {
            sheaf_context_trim(t->ctx);
            long before = live_blocks;
            until_failure = t->rank == 1 ? nth : 0;
            current_seed = (uint64_t)nth;
            sheaf_status status = ask(t, q, &part, &needed);
            reached = !until_failure;
            until_failure = 0;
            MPI_Bcast(&reached, 1, MPI_INT, 1, t->comm);
            failures += status != SHEAF_OK;
            /* A context may do without a block, or get it at a second try. */
            if (status)
                check_refused(t, status, sheaf_mpi_last_error(t->group), SHEAF_ERROR_MEMORY,
                              "rank 1: ");
            else
                CHECK_EQUAL(needed, wanted);
            sheaf_context_trim(t->ctx);
            CHECK_EQUAL(live_blocks, before);
        }
        CHECK(failures > 30, "only %d allocations failed", (int)failures);
    }
    share_free(&part);
    scene_free(&s);
}

/* Each search has arrays that the next has not, and the last fails. */
static void reused_rows_are_freed(const team *t) {
    scene s = scene_make(120, 3, 0.3, &(rng){3});
    share part = share_make(t, &s);
    sheaf_mpi_rows rows = {0};
    sheaf_context_trim(t->ctx);
    long before = live_blocks;
    for (int k = 0; k < 3; k++)
        CHECK_DONE(t, ask_into(t, k % 2 ? NEAREST : ROWS, &part, &rows));
    CHECK_EQUAL(sheaf_mpi_search_nearest(t->group, &part.cloud, NULL, &rows), SHEAF_ERROR_ARGUMENT);
    CHECK(!rows.count && !rows.ids && !rows.distances, "a failure left rows");
    sheaf_context_trim(t->ctx);
    CHECK_EQUAL(live_blocks, before);
    share_free(&part);
    scene_free(&s);
}

static void check_no_group(const team *t, sheaf_context *ctx, sheaf_mpi_group_options options,
                           sheaf_status wanted, const char *words) {
    sheaf_mpi_group *group = t->group;
    sheaf_error error = {""};
    sheaf_status status = sheaf_mpi_group_create(t->comm, ctx, &options, &group, &error);
    check_refused(t, status, error.message, wanted, words);
    CHECK(!group, "a failure left a group");
}

static void bad_groups(const team *t) {
    bool odd = t->rank == 1;
    sheaf_mpi_group_options plain = SHEAF_MPI_GROUP(.host_limit = 0);
    check_no_group(t, odd ? NULL : t->ctx, plain, SHEAF_ERROR_ARGUMENT, "rank 1: the context");
    check_no_group(t, t->ctx, SHEAF_MPI_GROUP(.piece_bytes = odd), SHEAF_ERROR_ARGUMENT, "piece");
    until_failure = odd;
    check_no_group(t, t->ctx, plain, SHEAF_ERROR_MEMORY, "rank 1: out of host memory");
    team none = *t;
    sheaf_error error;
    CHECK_EQUAL(sheaf_mpi_group_create(MPI_COMM_NULL, t->ctx, NULL, &none.group, &error),
                SHEAF_ERROR_ARGUMENT);
    CHECK(strstr(error.message, "MPI_COMM_NULL"), "%s", error.message);
}

static void host_limit(const team *t) {
    team tight = *t;
    CHECK(!sheaf_mpi_group_create(t->comm, t->ctx,
                                  &SHEAF_MPI_GROUP(.host_limit = t->rank == 2 ? 200000 : 0),
                                  &tight.group, NULL),
          "no group");
    scene s = scene_make(300, 3, 1, &(rng){2});
    share part = share_make(t, &s);
    sheaf_mpi_rows rows = {0};
    sheaf_status status =
        sheaf_mpi_search_radius(tight.group, &part.cloud, &SHEAF_RADIUS(.radius = 2), &rows);
    check_refused(t, status, sheaf_mpi_last_error(tight.group), SHEAF_ERROR_MEMORY,
                  "rank 2: out of host memory: the result needs 240000 bytes");
    check_rows(&tight, &s, NULL, false, SHEAF_RADIUS(.radius = 0.1));
    share_free(&part);
    scene_free(&s);
    sheaf_mpi_group_destroy(tight.group);
}

typedef struct call {
    double xyz[2][4], radii[2], table[4];
    int16_t types[2];
    int64_t ids[2];
    sheaf_tree_options tree;
    sheaf_mpi_cloud cloud;
    sheaf_radius_options options;
} call;

static void begin_call(const team *t, call *c) {
    *c = (call){.xyz = {{0}, {0.5}}, .ids = {2 * t->rank, 2 * t->rank + 1}};
    c->tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{1}});
    c->cloud =
        SHEAF_MPI_CLOUD(.points = sheaf_points_f64(*c->xyz, 2, 3), .ids = c->ids, .tree = &c->tree);
    c->cloud.points.stride = sizeof *c->xyz;
    c->options = SHEAF_RADIUS(.radius = 1);
}

static void refuse_call(const team *t, const call *c, sheaf_status wanted, const char *words) {
    sheaf_mpi_rows rows = {0};
    sheaf_status status = sheaf_mpi_search_radius(t->group, &c->cloud, &c->options, &rows);
    check_refused(t, status, sheaf_mpi_last_error(t->group), wanted, words);
}

/* The ranks for which `where` holds make a mistake in a call `c` that is otherwise right. */
#define REFUSES(where, mistake, status, words)                                                     \
    do {                                                                                           \
        call c;                                                                                    \
        begin_call(t, &c);                                                                         \
        if (where)                                                                                 \
            mistake; /* NOLINT(bugprone-macro-parentheses) */                                      \
        refuse_call(t, &c, SHEAF_ERROR_##status, words);                                           \
    } while (0)

static void bad_arguments(const team *t) {
    bool one = t->rank == 1;
    REFUSES(one, c.options.radius = NAN, ARGUMENT, "rank 1: radius is nan");
    REFUSES(one, c.options.radius = 2, ARGUMENT, "radius differs between ranks");
    REFUSES(one, c.options.half = true, ARGUMENT, "half differs");
    REFUSES(one, c.tree.cell[0][1] = 1, ARGUMENT, "cell differs");
    REFUSES(one, c.tree.cell[0][0] = 0, ARGUMENT, "rank 1: the cell is singular");
    REFUSES(one, c.tree.clouds = 1, ARGUMENT, "no batch");
    REFUSES(one, c.tree.batch = sheaf_host_array(c.ids, 2, SHEAF_INT64), ARGUMENT, "1: batch: ");
    REFUSES(one, c.tree.cells = sheaf_host_array(c.xyz, 9, SHEAF_FLOAT64), ARGUMENT, "1: cells: ");
    REFUSES(one, c.tree.periodic_axes = sheaf_host_array(c.ids, 3, SHEAF_UINT8), ARGUMENT,
            "1: periodic_axes: ");
    REFUSES(one, c.options.query_batch = sheaf_host_array(c.ids, 2, SHEAF_INT64), ARGUMENT,
            "with query_batch");
    REFUSES(one, c.options.query_offsets = c.ids, ARGUMENT, "with query_offsets");
    REFUSES(one, c.options.edges = SHEAF_EDGES_POINT_FIRST, ARGUMENT, "with edges");
    REFUSES(one, c.options.edges_only = true, ARGUMENT, "with edges_only");
    REFUSES(one, c.options.strict = true, ARGUMENT, "strict differs");
    REFUSES(one, c.options.dtype = SHEAF_FLOAT32, ARGUMENT, "dtype differs");
    REFUSES(one, c.cloud.by_region = true, ARGUMENT, "by_region differs");
    REFUSES(true, c.options.sum_radii = true, ARGUMENT, "sum_radii needs radii");
    REFUSES(one, c.tree.boxsize = c.radii, ARGUMENT, "rank 1: boxsize");
    REFUSES(one, c.options.norm = 1, ARGUMENT, "rank 1: norm is 1");
    REFUSES(one, c.cloud.size = 3, ARGUMENT, "sheaf_mpi_cloud.size");
    REFUSES(one, c.cloud.points.dims = 2, ARGUMENT, "dims is 2 on one rank and 3 on another");
    REFUSES(true, c.cloud.points.dims = 4, ARGUMENT, "takes 1, 2 or 3");
    REFUSES(one, c.cloud.points.data = NULL, ARGUMENT, "NULL");
    REFUSES(one, c.cloud.points.stride = 3, ARGUMENT, "strides");
    REFUSES(one, c.cloud.points.memory = SHEAF_MEMORY_DEVICE, ARGUMENT, "host memory");
    REFUSES(one, c.options.memory = SHEAF_MEMORY_DEVICE, ARGUMENT, "host memory");
    REFUSES(one, c.cloud.ids = NULL, ARGUMENT, "another rank gives ids");
    REFUSES(one, c.ids[1] = -4, ARGUMENT, "ids[1] is negative");
    REFUSES(one, c.ids[1] = 1, ARGUMENT, "two points have the id 1");
    REFUSES(one, c.xyz[1][0] = 1e30, LIMIT, "point 3 is too far to wrap");
    REFUSES(one, c.options.radii = sheaf_host_array(c.radii, 2, SHEAF_FLOAT64), ARGUMENT,
            "rank 0: radii: count is 0");
    REFUSES(one, c.options.size = 8, ARGUMENT, "rank 1: sheaf_radius_options.size");
    REFUSES(true, c.options.radius = 1000, LIMIT, "heights of the periodic cell");
    REFUSES(true, c.options.count_only = c.options.distances = true, ARGUMENT, "count_only");

    call c;
    begin_call(t, &c);
    int64_t labels[2];
    const char *message = sheaf_mpi_last_error(t->group);
    check_refused(t, sheaf_mpi_search_clusters(t->group, &c.cloud, NULL, one ? NULL : labels, NULL),
                  message, SHEAF_ERROR_ARGUMENT, "rank 1: labels is NULL");
    check_refused(t, sheaf_mpi_search_pairs(t->group, &c.cloud, NULL, NULL, NULL, NULL), message,
                  SHEAF_ERROR_ARGUMENT, "edges");
    sheaf_pair_options taxicab = SHEAF_PAIR(.edges = c.radii, .bins = 1, .norm = 1);
    check_refused(t, sheaf_mpi_search_pairs(t->group, &c.cloud, &taxicab, NULL, NULL, NULL),
                  message, SHEAF_ERROR_ARGUMENT, "a distributed search takes only 2");
    check_refused(t, sheaf_mpi_search_radius(t->group, &c.cloud, NULL, NULL), message,
                  SHEAF_ERROR_ARGUMENT, "rows is NULL");
    c.cloud.by_region = true;
    check_refused(t, sheaf_mpi_search_clusters(t->group, &c.cloud, NULL, labels, NULL), message,
                  SHEAF_ERROR_ARGUMENT, "by_region");
}

/* As REFUSES, in a call with a table. */
#define REFUSES_TABLE(where, mistake, status, words)                                               \
    REFUSES(true, (give_table(&c), (where) ? (void)(mistake) : (void)0), status, words)

static void give_table(call *c) {
    c->options = SHEAF_RADIUS(.table = c->table, .type_count = 2,
                              .types = sheaf_host_array(c->types, 2, SHEAF_INT16));
}

static void bad_tables(const team *t) {
    bool one = t->rank == 1;
    REFUSES_TABLE(one, c.table[0] = 1, ARGUMENT, "table differs");
    REFUSES_TABLE(true, c.table[1] = 0.1, ARGUMENT, "must be symmetric");
    REFUSES_TABLE(true, c.table[0] = NAN, ARGUMENT, "table[0][0] is nan");
    REFUSES_TABLE(one, c.options.table = NULL, ARGUMENT, "rank 1: table is NULL");
    REFUSES_TABLE(one, c.options.type_count = 2000, LIMIT, "rank 1: type_count is 2000");
    REFUSES_TABLE(one, c.types[1] = 2, ARGUMENT, "rank 1: types[1] is not from 0 to 1");
    REFUSES_TABLE(one, c.types[0] = -1, ARGUMENT, "rank 1: types[0] is not from 0 to 1");
    REFUSES_TABLE(one, c.options.types.count = 0, ARGUMENT, "rank 1: types: count is 0");
    REFUSES_TABLE(one, c.options.types.type = SHEAF_FLOAT32, ARGUMENT, "integers");
    REFUSES_TABLE(one, c.options.queries = c.cloud.points, ARGUMENT, "not separate queries");
    REFUSES_TABLE(one, c.options.radii = sheaf_host_array(c.radii, 2, SHEAF_FLOAT64), ARGUMENT,
                  "the place of radii");
}

/* The second rank asks with `odd`, and the others for two. */
static void refuse_nearest(const team *t, sheaf_nearest_options odd, const char *words) {
    call c;
    begin_call(t, &c);
    sheaf_status status = sheaf_mpi_search_nearest(
        t->group, &c.cloud, t->rank == 1 ? &odd : &SHEAF_NEAREST(.k = 2), t->rows);
    check_refused(t, status, sheaf_mpi_last_error(t->group), SHEAF_ERROR_ARGUMENT, words);
}

static void bad_nearest(const team *t) {
    refuse_nearest(t, SHEAF_NEAREST(.k = 0), "rank 1: k is 0");
    refuse_nearest(t, SHEAF_NEAREST(.k = 3), "k differs");
    refuse_nearest(t, SHEAF_NEAREST(.k = 2, .max_distance = -1), "rank 1: max_distance is -1");
    refuse_nearest(t, SHEAF_NEAREST(.k = 2, .norm = 1), "rank 1: norm is 1");
    refuse_nearest(t, SHEAF_NEAREST(.k = 2, .edges_only = true), "with edges_only");
    refuse_nearest(t, SHEAF_NEAREST(.k = 2, .query_batch.type = SHEAF_INT32), "with query_batch");
    refuse_nearest(t, SHEAF_NEAREST(.k = 2, .memory = SHEAF_MEMORY_DEVICE), "host memory");
}

const test FAULT_TESTS[] = {{"each allocation in turn may fail", each_allocation, 2},
                            {"rows that are reused leak nothing", reused_rows_are_freed, 2},
                            {"a table and its types are checked", bad_tables, 3},
                            {"what the nearest cannot take is named", bad_nearest, 3},
                            {"a group is refused on all ranks or on none", bad_groups, 3},
                            {"rows beyond one rank's limit are refused", host_limit, 3},
                            {"a mistake on any rank is named on all", bad_arguments, 3},
                            {0}};
