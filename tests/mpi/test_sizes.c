/* How much ranks do, hold and send. */
#include "harness.h"

#include "core/host_memory.h"
#include "mpi/messages.h"

#include <math.h>
#include <string.h>

static double most_over_mean(const team *t, int64_t value) {
    int64_t most = value, sum = value;
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT64_T, MPI_MAX, t->comm);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, t->comm);
    return (double)most * t->ranks / (double)sum;
}

/* A fifth of the points, in one corner, have nine tenths of the pairs. */
static void balance(const team *t) {
    scene s = scene_make(20000, 3, 1, &(rng){1});
    for (int64_t i = 0; i < s.count / 5; i++)
        for (int a = 0; a < 3; a++)
            s.points[i][a] *= 0.15;
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.035));
    sheaf_mpi_report report = sheaf_mpi_last_report(t->group);
    double work = most_over_mean(t, report.tests), points = most_over_mean(t, report.owned);
    CHECK(work < 1.3, "one rank does %.2f times the mean work", work);
    CHECK(points > 1.5, "the points are shared evenly (%.2f), so the cloud is too easy", points);
    scene_free(&s);
}

static void heap_of_duplicates(const team *t) {
    scene s = scene_make(20000, 3, 1, &(rng){2});
    memset(s.points, 0, 4000 * sizeof *s.points);
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.01, .count_only = true));
    double points = most_over_mean(t, sheaf_mpi_last_report(t->group).owned);
    CHECK(points < 4.5, "one rank owns %.2f times its share", points);
    scene_free(&s);
}

/* Ranks with many points own a little of a heap, and have the rest in their halos. The context is
 * new, since one keeps the memory of earlier searches. */
static void heap_in_a_halo(const team *t) {
    enum { EVERY = 91, HEAP = 1500, COUNT = EVERY * HEAP };
    scene s = scene_make(COUNT, 1, 1, &(rng){7});
    for (int64_t i = 0; i < COUNT; i++)
        s.points[i][0] = i % EVERY ? (double)i : COUNT / 2.0 + 0.5;
    team fresh = *t;
    CHECK(!sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 1),
                                &fresh.ctx, NULL) &&
              !sheaf_mpi_group_create(t->comm, fresh.ctx, NULL, &fresh.group, NULL),
          "no group");
    sheaf_mpi_rows rows = {0};
    share part = share_make(t, &s);
    CHECK_DONE(&fresh, sheaf_mpi_search_radius(fresh.group, &part.cloud, NULL, &rows));
    CHECK_EQUAL(rows.totals.needed, HEAP * HEAP + COUNT - HEAP);
    double most =
        most_over_mean(t, (int64_t)sheaf_context_usage(fresh.ctx, SHEAF_MEMORY_HOST).peak);
    CHECK(most < 1.35, "one rank's search takes %.2f times the mean memory", most);
    sheaf_mpi_rows_free(&rows);
    sheaf_mpi_group_destroy(fresh.group);
    sheaf_context_destroy(fresh.ctx);
    share_free(&part);
    scene_free(&s);
}

/* All but a few queries are in one corner, and the box around the others holds every point. */
static void scattered_queries(const team *t) {
    scene s = scene_make(10000, 3, 1, &(rng){5}), queries = scene_make(1000, 3, 1, &(rng){6});
    for (int64_t i = 50; i < queries.count; i++)
        for (int a = 0; a < 3; a++)
            queries.points[i][a] *= 0.02;
    check_rows(t, &s, &queries, false, SHEAF_RADIUS(.radius = 0.01));
    int64_t held = sheaf_mpi_last_report(t->group).halo;
    CHECK(held < 1.5 * s.count / t->ranks, "one rank holds %lld points", (long long)held);
    scene_free(&s);
    scene_free(&queries);
}

/* With points at whole numbers, a region has `radius` of them within reach on each side. */
static void thin_halo(const team *t) {
    scene s = scene_make(5000, 1, 1, &(rng){3});
    for (int64_t i = 0; i < s.count; i++)
        s.points[i][0] = (double)i;
    s.sharing = SHUFFLED;
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 7));
    sheaf_mpi_report report = sheaf_mpi_last_report(t->group);
    CHECK_EQUAL(report.halo, 7 * ((t->rank > 0) + (t->rank + 1 < t->ranks)));
    CHECK(report.sent_bytes > 0 && report.peak_bytes > 15 * 8 * report.owned, "sizes are missing");
    CHECK(report.partition_seconds > 0 && report.exchange_seconds > 0 && report.build_seconds > 0 &&
              report.search_seconds > 0 && report.wait_seconds > 0,
          "times are missing");
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{5000}});
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 7.5));
    CHECK_EQUAL(sheaf_mpi_last_report(t->group).halo, 14);
    scene_free(&s);
}

static void outlier_among_nearest(const team *t) {
    scene s = scene_make(5000, 1, 1, &(rng){8});
    for (int64_t i = 0; i < s.count; i++)
        s.points[i][0] = i == 99 ? -1e9 : (double)i;
    check_nearest(t, &s, NULL, SHEAF_NEAREST(.k = 7));
    CHECK_EQUAL(sheaf_mpi_last_report(t->group).halo,
                6 * ((t->rank > 0) + (t->rank + 1 < t->ranks)));
    scene_free(&s);
}

/* Some regions have queries and no points, which bound nothing. */
static void queries_beside_the_cloud(const team *t) {
    scene s = scene_make(5000, 1, 1, &(rng){9}), queries = scene_make(2000, 1, 1, &(rng){10});
    for (int64_t i = 0; i < queries.count; i++)
        queries.points[i][0] += 2;
    check_nearest(t, &s, &queries, SHEAF_NEAREST(.k = 2));
    int64_t halo = sheaf_mpi_last_report(t->group).halo;
    CHECK(halo <= 2, "one rank drew %lld points", (long long)halo);
    scene_free(&s);
    scene_free(&queries);
}

static void rows_by_region(const team *t) {
    scene s = scene_make(2000, 3, 1, &(rng){11});
    int64_t sent[2];
    s.by_region = true;
    for (int k = 0; k < 2; k++) {
        check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.1, .count_only = k, .vectors = !k));
        sent[k] = sheaf_mpi_last_report(t->group).sent_bytes;
    }
    CHECK_EQUAL(sent[0], sent[1]);
    scene_free(&s);
}

static void reused_rows(const team *t) {
    scene s = scene_make(2000, 3, 1, &(rng){12});
    sheaf_mpi_rows_free(t->rows);
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.1));
    sheaf_mpi_rows first = *t->rows;
    check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.095));
    CHECK(t->rows->ids == first.ids &&
              !memcmp(t->rows->capacities, first.capacities, sizeof first.capacities),
          "the memory was not reused");
    scene_free(&s);
}

static void least_pieces(const team *t) {
    team slow = *t;
    CHECK(!sheaf_mpi_group_create(t->comm, t->ctx,
                                  &SHEAF_MPI_GROUP(.piece_bytes = t->rank ? 64 : 0), &slow.group,
                                  NULL),
          "no group");
    CHECK_EQUAL(slow.group->piece_bytes, 64);
    scene s = scene_make(100, 3, 1, &(rng){4});
    s.sharing = LAST_HAS_ALL;
    check_rows(&slow, &s, NULL, false, SHEAF_RADIUS(.radius = 0.3, .vectors = true));
    check_clusters(&slow, &s, SHEAF_CLUSTER(.radius = 0.15));
    scene_free(&s);
    sheaf_mpi_group_destroy(slow.group);
}

/* Nothing is allocated. The margins allow for other programs. */
static void shared_machine(const team *t) {
    double each = 0.5 * (double)sheaf_host_memory_read("").available;
    for (int refused = 0; refused < 2; refused++) {
        sheaf_group_enter(t->group);
        sheaf_status status = sheaf_check_machines(t->group, refused || !t->rank ? each : 0, "it");
        CHECK_EQUAL(sheaf_group_leave(t->group, status), refused ? SHEAF_ERROR_MEMORY : SHEAF_OK);
    }
}

/* A piece holds the number of its first item, in its first and last bytes. */
static void mark_piece(const sheaf_end *end, int rank, int64_t first, int64_t count, void *piece) {
    (void)end;
    CHECK_EQUAL(rank, 1);
    memcpy(piece, &first, sizeof first);
    memcpy((char *)piece + count - sizeof first, &first, sizeof first);
}

static void check_piece(const sheaf_end *end, int rank, int64_t first, int64_t count, void *piece) {
    CHECK_EQUAL(rank, 0);
    int64_t *arrived = end->data, marks[2];
    memcpy(&marks[0], piece, sizeof first);
    memcpy(&marks[1], (char *)piece + count - sizeof first, sizeof first);
    CHECK(marks[0] == first && marks[1] == first && first == *arrived, "a piece is out of place");
    *arrived += count;
}

/* Bytes are made and checked as they go, so this takes no memory. */
static void long_message(const team *t) {
    const int64_t bytes = (1LL << 31) + 3000000, none[] = {0, 0, 0};
    const int64_t to_second[] = {0, 0, bytes}, from_first[] = {0, bytes, bytes};
    int64_t arrived = 0;
    sheaf_group_enter(t->group);
    sheaf_status status =
        sheaf_exchange(t->group, 1, (sheaf_end){t->rank ? none : to_second, NULL, NULL, mark_piece},
                       (sheaf_end){t->rank ? from_first : none, &arrived, NULL, check_piece});
    CHECK_DONE(t, sheaf_group_leave(t->group, status));
    CHECK_EQUAL(t->rank ? arrived : sheaf_mpi_last_report(t->group).sent_bytes, bytes);
}

/* The second rank brings every point, and the first returns half their rows. Ids pass 32 bits, and
 * it takes 7 GB. */
static void long_rows(const team *t) {
    enum { COUNT = 23400 };
    static const float ZEROS[COUNT];
    static int64_t ids[COUNT];
    for (int64_t i = 0; i < COUNT; i++)
        ids[i] = i << 20;
    sheaf_mpi_rows rows = {0};
    sheaf_mpi_cloud cloud =
        SHEAF_MPI_CLOUD(.points = sheaf_points_f32(ZEROS, t->rank * COUNT, 1), .ids = ids);
    CHECK_DONE(t, sheaf_mpi_search_radius(t->group, &cloud, NULL, &rows));
    CHECK(t->rank || sheaf_mpi_last_report(t->group).sent_bytes > 1LL << 31, "too little was sent");
    CHECK_EQUAL(rows.totals.needed, (int64_t)COUNT * COUNT);
    uint64_t wanted = 0;
    for (int64_t i = 0; i < COUNT; i++)
        wanted += mix_bits((uint64_t)ids[i] + 1);
    for (int64_t i = 0; i < rows.count; i++) {
        uint64_t sum = 0;
        for (int64_t k = rows.offsets[i]; k < rows.offsets[i + 1]; k++)
            sum += mix_bits((uint64_t)rows.ids[k] + 1);
        CHECK_EQUAL(sum, wanted);
    }
    sheaf_mpi_rows_free(&rows);
}

const test SIZE_TESTS[] = {
    {"work is balanced on a clustered cloud", balance, 5},
    {"duplicates do not drive the rest to one rank", heap_of_duplicates, 5},
    {"a few scattered queries do not gather the cloud", scattered_queries, 5},
    {"a heap in a halo is left to its owners", heap_in_a_halo, 5},
    {"the halo is only what is within reach", thin_halo, 5},
    {"an outlier draws no more than its nearest", outlier_among_nearest, 5},
    {"queries beside the cloud ask only its nearest part", queries_beside_the_cloud, 5},
    {"rows by region send no entries", rows_by_region, 3},
    {"a result's memory is reused", reused_rows, 2},
    {"the least piece that any rank asks for is used", least_pieces, 3},
    {"ranks on one machine share its memory", shared_machine, 5},
    {"a message may pass 2^31 bytes", long_message, 2},
    {0}};

const test LARGE_TESTS[] = {{"rows of more than 2^31 bytes come back", long_rows, 2}, {0}};
