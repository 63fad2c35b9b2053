/* Weak scaling of a distributed radius search: each rank brings the same number of points, from all
 * over the cloud, and searches on one thread. The work timed is from those points to their rows. */
#include "common/clouds.h"
#include "common/measure.h"
#include "support/random.h"

#include <sheaf/mpi.h>

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { MOST_RUNS = 99, SAMPLES = 128 };

static const char USAGE[] =
    "usage: mpirun -n RANKS bench_mpi [--clouds uniform,clustered] [--points N] [--runs N]\n"
    "                                 [--device cpu|gpu]\n"
    "--points is for each rank, and 2e6 by default. Ranks on a GPU all take the first they see.";

typedef struct settings {
    unsigned clouds;
    int64_t points;
    int runs;
    sheaf_device device;
    int rank, ranks;
} settings;

/* This rank's share of a cloud. */
typedef struct workload {
    cloud_kind kind;
    sheaf_points points;
    sheaf_radius_options search;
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

/* This rank's part of the row of point `id`, which is at `query`, by brute force. */
static uint64_t brute_force(const workload *w, int64_t first, int64_t id, const float query[3]) {
    uint64_t sum = 0;
    const float *point = w->points.data;
    for (int64_t j = 0; j < w->points.count; j++, point += 3) {
        double x = (double)point[0] - query[0], y = (double)point[1] - query[1];
        double z = (double)point[2] - query[2];
        if ((x * x + y * y) + z * z <= w->search.radius * w->search.radius)
            sum += hash_pair(id, first + j);
    }
    return sum;
}

/* Some rows are held to brute force, and every pair must be in the rows of both its points. */
static void check(const settings *s, const workload *w, const sheaf_mpi_rows *rows) {
    int64_t first = s->rank * s->points;
    uint64_t lopsided = 0;
    for (int64_t i = 0; i < rows->count; i++)
        for (int64_t k = rows->offsets[i]; k < rows->offsets[i + 1]; k++)
            lopsided += hash_pair(first + i, rows->ids[k]) - hash_pair(rows->ids[k], first + i);
    if (sum_of(lopsided))
        die("%s: some pair is in one row only", cloud_names[w->kind]);
    for (int sample = 0; sample < SAMPLES; sample++) {
        int holder = sample % s->ranks;
        int64_t i = sample * s->points / SAMPLES, id = holder * s->points + i;
        const float *own = (const float *)w->points.data + 3 * i;
        float query[3] = {own[0], own[1], own[2]};
        MPI_Bcast(query, 3, MPI_FLOAT, holder, MPI_COMM_WORLD);
        uint64_t missing = brute_force(w, first, id, query);
        for (int64_t k = rows->offsets[i]; holder == s->rank && k < rows->offsets[i + 1]; k++)
            missing -= hash_pair(id, rows->ids[k]);
        if (sum_of(missing))
            die("%s: row %lld is not that of brute force", cloud_names[w->kind], (long long)id);
    }
}

static sheaf_mpi_report search(sheaf_mpi_group *group, const workload *w, sheaf_mpi_rows *rows) {
    sheaf_mpi_rows_free(rows);
    MPI_Barrier(MPI_COMM_WORLD);
    if (sheaf_mpi_search_radius(group, &SHEAF_MPI_CLOUD(.points = w->points), &w->search, rows))
        die("%s", sheaf_mpi_last_error(group));
    return sheaf_mpi_last_report(group);
}

enum { PARTITION, EXCHANGE, SEARCH, WAIT, TOTAL, TIMES };

/* Milliseconds: the median over runs of the mean over ranks. Gives the last report. */
static sheaf_mpi_report time_runs(const settings *s, sheaf_mpi_group *group, const workload *w,
                                  sheaf_mpi_rows *rows, double medians[TIMES]) {
    double times[TIMES][MOST_RUNS] = {{0}};
    sheaf_mpi_report r = {0};
    for (int run = 0; run < s->runs; run++) {
        r = search(group, w, rows);
        const double parts[] = {r.partition_seconds, r.exchange_seconds,
                                r.build_seconds + r.search_seconds, r.wait_seconds};
        for (int t = 0; t < TOTAL; t++) {
            times[t][run] = 1000 * over_ranks(parts[t], MPI_SUM) / s->ranks;
            times[TOTAL][run] += times[t][run];
        }
    }
    for (int t = 0; t < TIMES; t++)
        medians[t] = median(times[t], s->runs);
    return r;
}

static void print_line(const settings *s, const workload *w, int64_t pairs,
                       const double times[TIMES], sheaf_mpi_report r) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double all = (double)s->points * s->ranks;
    double work =
        over_ranks((double)r.tests, MPI_MAX) * s->ranks / over_ranks((double)r.tests, MPI_SUM);
    double halo = 100 * over_ranks((double)r.halo, MPI_SUM) / all;
    double peak = over_ranks((double)r.peak_bytes, MPI_MAX) / 1e6;
    double resident = over_ranks(1024 * (double)usage.ru_maxrss, MPI_MAX) / 1e6;
    if (s->rank == 0)
        printf("%-10s %5d %6.1f %9.0f %9.0f %9.0f %9.0f %9.0f %6.2f %6.1f %8.0f %9.0f\n",
               cloud_names[w->kind], s->ranks, (double)pairs / all, times[PARTITION],
               times[EXCHANGE], times[SEARCH], times[WAIT], times[TOTAL], work, halo, peak,
               resident);
}

static void run_cloud(const settings *s, cloud_kind kind) {
    sheaf_context *ctx;
    sheaf_mpi_group *group;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = s->device, .threads = 1), &ctx, &error) ||
        sheaf_mpi_group_create(MPI_COMM_WORLD, ctx, NULL, &group, &error))
        die("%s", error.message);
    cloud whole = {.kind = kind, .count = s->points * s->ranks};
    float *xyz = allocate(s->points, sizeof(float[3]));
    cloud_fill(&whole, s->rank * s->points, s->points, xyz);
    workload w = {kind, sheaf_points_f32(xyz, s->points, 3),
                  SHEAF_RADIUS(.radius = cloud_radius(&whole))};

    sheaf_mpi_rows rows = {0};
    double times[TIMES];
    search(group, &w, &rows);
    check(s, &w, &rows);
    sheaf_mpi_report report = time_runs(s, group, &w, &rows, times);
    print_line(s, &w, rows.totals.needed, times, report);
    sheaf_mpi_rows_free(&rows);
    free(xyz);
    sheaf_mpi_group_destroy(group);
    sheaf_context_destroy(ctx);
}

static settings parse(int argc, char **argv) {
    static const struct option FLAGS[] = {{"clouds", required_argument, NULL, 'c'},
                                          {"points", required_argument, NULL, 'p'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"device", required_argument, NULL, 'd'},
                                          {0}};
    static const char *const DEVICES[] = {"cpu", "gpu"};
    settings s = {1U << UNIFORM | 1U << CLUSTERED, 2000000, 3, SHEAF_DEVICE_CPU, 0, 0};
    for (int flag; (flag = getopt_long(argc, argv, "", FLAGS, NULL)) != -1;) {
        if (flag == 'c')
            s.clouds = choose_some("--clouds", optarg, cloud_names, CLOUDS) & ~(1U << SCAN);
        else if (flag == 'p')
            s.points = whole_number("--points", optarg, 1, SHEAF_MAX_POINTS);
        else if (flag == 'r')
            s.runs = (int)whole_number("--runs", optarg, 1, MOST_RUNS);
        else if (flag == 'd')
            s.device = choose("--device", optarg, DEVICES, 2) ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU;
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
    if (s.rank == 0)
        printf("%lld points a rank. Times are in ms. `work` is the most tests of a rank over the "
               "mean.\nMemory is the most MB of a rank: in the call, and of its process so far.\n\n"
               "%-10s %5s %6s %9s %9s %9s %9s %9s %6s %6s %8s %9s\n",
               (long long)s.points, "cloud", "ranks", "row", "partition", "exchange", "search",
               "wait", "total", "work", "halo %", "memory", "resident");
    for (cloud_kind kind = 0; kind < CLOUDS; kind++)
        if (s.clouds >> kind & 1)
            run_cloud(&s, kind);
    MPI_Finalize();
    return 0;
}
