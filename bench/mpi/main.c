/* Weak scaling of a distributed radius search: each rank brings the same number of points, from all
 * over the cloud, and searches on one thread. The work timed is from those points to their rows,
 * in a result that is reused. With --threads, one process does the same with no MPI. */
#include "common/clouds.h"
#include "common/measure.h"
#include "support/random.h"

#include <sheaf/mpi.h>

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_RUNS = 999, SAMPLES = 128 };

static const char USAGE[] =
    "usage: mpirun -n RANKS bench_mpi [--clouds uniform,clustered] [--points N] [--runs N]\n"
    "                                 [--device cpu|gpu] [--by-region] [-k K]\n"
    "       bench_mpi --threads N [--clouds uniform,clustered] [--points N] [--runs N] [-k K]\n"
    "--points is for each rank or thread, and 2e6 by default. -k seeks the nearest. Ranks on a\n"
    "GPU all take the first they see.";

typedef struct settings {
    unsigned clouds;
    int64_t points;
    int runs;
    sheaf_device device;
    bool by_region;
    int64_t k;
    int threads;
    int rank, ranks;
} settings;

/* This rank's share of a cloud, and what searches it. */
typedef struct workload {
    cloud_kind kind;
    sheaf_points points;
    double radius;
    sheaf_context *ctx;
    sheaf_mpi_group *group; /* NULL with --threads, and then the rows are in `whole`. */
    sheaf_mpi_rows rows;
    sheaf_rows whole;
} workload;

static uint64_t hash_pair(int64_t i, int64_t j) {
    return mix_bits(mix_bits((uint64_t)i + 1) + (uint64_t)j);
}

static uint64_t sum_of(uint64_t value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

static double over_ranks(double value, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
}

static double square_between(const float *a, const float *b) {
    double x = (double)a[0] - b[0], y = (double)a[1] - b[1], z = (double)a[2] - b[2];
    return (x * x + y * y) + z * z;
}

static int64_t id_of_row(const settings *s, const sheaf_mpi_rows *rows, int64_t i) {
    return rows->row_ids ? rows->row_ids[i] : s->rank * s->points + i;
}

static void check_symmetry(const settings *s, const workload *w) {
    const sheaf_mpi_rows *rows = &w->rows;
    uint64_t lopsided = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        int64_t id = id_of_row(s, rows, i);
        for (int64_t k = rows->offsets[i]; k < rows->offsets[i + 1]; k++)
            lopsided += hash_pair(id, rows->ids[k]) - hash_pair(rows->ids[k], id);
    }
    if (sum_of(lopsided))
        die("%s: some pair is in one row only", cloud_names[w->kind]);
}

/* Collective. Holds row `i` of the rank `holder` to brute force. A row of the nearest must have
 * all that come before its last entry. */
static void check_row(const settings *s, const workload *w, int holder, int64_t i) {
    const sheaf_mpi_rows *rows = &w->rows;
    int64_t ends[2] = {0};
    uint64_t missing = 0;
    if (holder == s->rank) {
        ends[0] = id_of_row(s, rows, i);
        ends[1] = rows->ids[rows->offsets[i + 1] - 1];
        for (int64_t k = rows->offsets[i]; k < rows->offsets[i + 1]; k++)
            missing -= hash_pair(ends[0], rows->ids[k]);
    }
    MPI_Bcast(ends, 2, MPI_INT64_T, holder, MPI_COMM_WORLD);
    float query[3], last[3];
    cloud whole = {.kind = w->kind, .count = s->points * s->ranks};
    cloud_fill(&whole, ends[0], 1, query);
    cloud_fill(&whole, ends[1], 1, last);
    double bound = s->k ? square_between(last, query) : w->radius * w->radius;
    for (int64_t j = 0, id = s->rank * s->points; j < s->points; j++, id++) {
        double square = square_between((const float *)w->points.data + 3 * j, query);
        if (square < bound || (square == bound && (!s->k || id <= ends[1])))
            missing += hash_pair(ends[0], id);
    }
    if (sum_of(missing))
        die("%s: row %lld is not that of brute force", cloud_names[w->kind], (long long)ends[0]);
}

static void check(const settings *s, const workload *w) {
    if (!s->k)
        check_symmetry(s, w);
    else if (w->rows.totals.needed != s->k * s->points * s->ranks)
        die("%s: some row is short", cloud_names[w->kind]);
    for (int sample = 0; sample < SAMPLES; sample++)
        check_row(s, w, sample % s->ranks, sample * w->rows.count / SAMPLES);
}

static sheaf_mpi_report search_on_ranks(const settings *s, workload *w) {
    sheaf_mpi_cloud share = SHEAF_MPI_CLOUD(.points = w->points, .by_region = s->by_region);
    if (s->k ? sheaf_mpi_search_nearest(w->group, &share, &SHEAF_NEAREST(.k = s->k), &w->rows)
             : sheaf_mpi_search_radius(w->group, &share, &SHEAF_RADIUS(.radius = w->radius),
                                       &w->rows))
        die("%s", sheaf_mpi_last_error(w->group));
    return sheaf_mpi_last_report(w->group);
}

static sheaf_mpi_report search_on_threads(const settings *s, workload *w) {
    double start = MPI_Wtime();
    sheaf_tree *tree;
    if (sheaf_tree_build(w->ctx, w->points, &SHEAF_TREE(.for_nearest = s->k), &tree) ||
        (s->k ? sheaf_search_nearest(w->ctx, tree, &SHEAF_NEAREST(.k = s->k), &w->whole)
              : sheaf_search_radius(w->ctx, tree, &SHEAF_RADIUS(.radius = w->radius), &w->whole)))
        die("%s", sheaf_last_error(w->ctx));
    sheaf_tree_destroy(tree);
    return (sheaf_mpi_report){.search_seconds = MPI_Wtime() - start,
                              .peak_bytes =
                                  (int64_t)sheaf_context_usage(w->ctx, SHEAF_MEMORY_HOST).peak};
}

enum { PARTITION, EXCHANGE, SEARCH, WAIT, TOTAL, CPU, TIMES };

/* Milliseconds, as means over ranks: those of the quickest run, and the least CPU time of any.
 * Gives the last report. */
static sheaf_mpi_report time_runs(const settings *s, workload *w, double best[TIMES]) {
    sheaf_mpi_report r = {0};
    for (int t = 0; t < TIMES; t++)
        best[t] = INFINITY;
    for (int run = 0; run < s->runs; run++) {
        MPI_Barrier(MPI_COMM_WORLD);
        clock_t start = clock();
        r = w->group ? search_on_ranks(s, w) : search_on_threads(s, w);
        double cpu = (double)(clock() - start) / CLOCKS_PER_SEC / sheaf_context_threads(w->ctx);
        double times[TIMES] = {r.partition_seconds, r.exchange_seconds,
                               r.build_seconds + r.search_seconds, r.wait_seconds, [CPU] = cpu};
        for (int t = 0; t < TOTAL; t++)
            times[TOTAL] += times[t];
        for (int t = 0; t < TIMES; t++)
            times[t] = 1000 * over_ranks(times[t], MPI_SUM) / s->ranks;
        for (int t = 0; t <= TOTAL; t++)
            best[t] = times[TOTAL] < best[TOTAL] ? times[t] : best[t];
        best[CPU] = fmin(best[CPU], times[CPU]);
    }
    return r;
}

static void print_line(const settings *s, const workload *w, const double times[TIMES],
                       sheaf_mpi_report r) {
    double all = (double)w->points.count * s->ranks, tests = over_ranks((double)r.tests, MPI_SUM);
    double pairs = (double)(w->group ? w->rows.totals : w->whole.totals).needed;
    double work = tests ? over_ranks((double)r.tests, MPI_MAX) * s->ranks / tests : 1;
    double halo = 100 * over_ranks((double)r.halo, MPI_SUM) / all;
    double peak = over_ranks((double)r.peak_bytes, MPI_MAX) / 1e6;
    if (s->rank == 0)
        printf("%-10s %5d %6.1f %9.0f %9.0f %9.0f %9.0f %9.0f %9.0f %6.2f %6.1f %8.0f\n",
               cloud_names[w->kind], s->ranks, pairs / all, times[PARTITION], times[EXCHANGE],
               times[SEARCH], times[WAIT], times[TOTAL], times[CPU], work, halo, peak);
}

static void run_cloud(const settings *s, cloud_kind kind) {
    int threads = s->threads ? s->threads : 1;
    int64_t count = s->points * threads;
    cloud whole = {.kind = kind, .count = count * s->ranks};
    float *xyz = allocate(count, sizeof(float[3]));
    cloud_fill(&whole, s->rank * count, count, xyz);
    workload w = {
        .kind = kind, .points = sheaf_points_f32(xyz, count, 3), .radius = cloud_radius(&whole)};
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = s->device, .threads = threads), &w.ctx,
                             &error) ||
        (!s->threads && sheaf_mpi_group_create(MPI_COMM_WORLD, w.ctx, NULL, &w.group, &error)))
        die("%s", error.message);

    if (w.group) {
        search_on_ranks(s, &w);
        check(s, &w);
    }
    double times[TIMES];
    sheaf_mpi_report report = time_runs(s, &w, times);
    print_line(s, &w, times, report);
    sheaf_mpi_rows_free(&w.rows);
    sheaf_rows_free(&w.whole);
    free(xyz);
    sheaf_mpi_group_destroy(w.group);
    sheaf_context_destroy(w.ctx);
}

static settings parse(int argc, char **argv) {
    static const struct option FLAGS[] = {{"clouds", required_argument, NULL, 'c'},
                                          {"points", required_argument, NULL, 'p'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"by-region", no_argument, NULL, 'b'},
                                          {0}};
    static const char *const DEVICES[] = {"cpu", "gpu"};
    settings s = {.clouds = 1U << UNIFORM | 1U << CLUSTERED,
                  .points = 2000000,
                  .runs = 5,
                  .device = SHEAF_DEVICE_CPU};
    for (int flag; (flag = getopt_long(argc, argv, "k:", FLAGS, NULL)) != -1;) {
        if (flag == 'c')
            s.clouds = choose_some("--clouds", optarg, cloud_names, CLOUDS) & ~(1U << SCAN);
        else if (flag == 'p')
            s.points = whole_number("--points", optarg, 1000, SHEAF_MAX_POINTS);
        else if (flag == 'r')
            s.runs = (int)whole_number("--runs", optarg, 1, MOST_RUNS);
        else if (flag == 'd')
            s.device = choose("--device", optarg, DEVICES, 2) ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU;
        else if (flag == 't')
            s.threads = (int)whole_number("--threads", optarg, 1, SHEAF_MAX_THREADS);
        else if (flag == 'k')
            s.k = whole_number("-k", optarg, 1, 1000);
        else if (flag == 'b')
            s.by_region = true;
        else
            die("%s", USAGE);
    }
    if (optind < argc || !s.clouds)
        die("%s", USAGE);
    return s;
}

int main(int argc, char **argv) {
    settings s = parse(argc, argv);
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &s.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &s.ranks);
    if (s.threads && s.ranks > 1)
        die("%s", USAGE);
    if (s.rank == 0)
        printf(
            "%lld points a rank or thread. Times are the ms of the quickest run, and `cpu` is the "
            "least CPU time\nof a thread. `work` is the most tests of a rank over the mean, and "
            "`memory` the most MB of one.\n\n%-10s %5s %6s %9s %9s %9s %9s %9s %9s %6s %6s %8s\n",
            (long long)s.points, "cloud", "ranks", "row", "partition", "exchange", "search", "wait",
            "total", "cpu", "work", "halo %", "memory");
    for (cloud_kind kind = 0; kind < CLOUDS; kind++)
        if (s.clouds >> kind & 1)
            run_cloud(&s, kind);
    MPI_Finalize();
    return 0;
}
