/* Verifies, then times, other forms of the radius search beside its plain rows. */
#include "bench.h"

#include "../tests/support/device.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: bench_requests cpu|gpu [OPTION]...\n"
    "  --clouds LIST    of uniform,skewed,clustered,scan; default: all\n"
    "  --requests LIST  of plain,float64,counts,distances,by-index,by-distance; avx2 on a CPU;\n"
    "                   host, from and to host memory, on a GPU; kitti, one real frame; and\n"
    "                   small, 1,000 points, as a replayed graph on a GPU. Default: all\n"
    "  --points N       default: 1e7\n"
    "  --runs N         timed runs after the verified one, and 40 times as many for kitti and\n"
    "                   small; default: 5\n"
    "  --threads N      default: every processor\n"
    "  --data DIR       the folder with lone_star_local.npy and kitti_000000.bin";

/* Those before KITTI run on each cloud. */
typedef enum request {
    PLAIN,
    FLOAT64,
    COUNTS,
    DISTANCES,
    BY_INDEX,
    BY_DISTANCE,
    AVX2,
    HOST,
    KITTI,
    SMALL,
    REQUESTS
} request;
static const char *const request_names[REQUESTS] = {
    "plain",       "float64", "counts", "distances", "by-index",
    "by-distance", "avx2",    "host",   "kitti",     "small"};

enum { SMALL_CLOUD = 1000, MORE_RUNS = 40, SECONDS_EACH = 3 };
#define KITTI_RADIUS 0.5

typedef struct settings {
    bool gpu;
    unsigned clouds, requests;
    int64_t points;
    int runs, threads;
    const char *data;
} settings;

static settings read_flags(int argc, char **argv) {
    static const char *const devices[] = {"cpu", "gpu"};
    static const struct option flags[] = {{"clouds", required_argument, NULL, 'c'},
                                          {"requests", required_argument, NULL, 'q'},
                                          {"points", required_argument, NULL, 'n'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"data", required_argument, NULL, 'f'},
                                          {0}};
    settings s = {.clouds = ~0u, .requests = ~0u, .points = 1e7, .runs = 5, .data = SHEAF_DATA};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'c')
            s.clouds = choose_some("--clouds", optarg, cloud_names, STANDARD_CLOUDS);
        else if (flag == 'q')
            s.requests = choose_some("--requests", optarg, request_names, REQUESTS);
        else if (flag == 'n')
            s.points = whole_number("--points", optarg, 1, SHEAF_MAX_POINTS);
        else if (flag == 'r')
            s.runs = (int)whole_number("--runs", optarg, 1, 100000);
        else if (flag == 't')
            s.threads = (int)whole_number("--threads", optarg, 1, SHEAF_MAX_THREADS);
        else if (flag == 'f')
            s.data = optarg;
        else
            die("%s", usage);
    }
    if (optind != argc - 1)
        die("%s", usage);
    s.gpu = choose("the device", argv[optind], devices, COUNT_OF(devices));
    return s;
}

static bool make_workload(const settings *s, cloud_kind kind, request asked, workload *w) {
    sheaf_sort sort = asked == BY_INDEX      ? SHEAF_SORT_INDEX
                      : asked == BY_DISTANCE ? SHEAF_SORT_DISTANCE
                                             : SHEAF_SORT_NONE;
    *w = (workload){.kind = kind,
                    .points = sheaf_points_f32(NULL, asked == SMALL ? SMALL_CLOUD : s->points, 3),
                    .search = SHEAF_RADIUS(.radius = KITTI_RADIUS, .count_only = asked == COUNTS,
                                           .distances = asked == DISTANCES || asked == BY_DISTANCE,
                                           .sort = sort),
                    .threads = s->threads,
                    .simd = asked == AVX2 ? SHEAF_SIMD_AVX2 : SHEAF_SIMD_AUTO};
    if (asked == FLOAT64)
        w->points.type = SHEAF_FLOAT64;
    sheaf_error error;
    bool made = asked == KITTI ? cloud_read(s->data, "kitti_000000.bin", &w->points, &error)
                               : cloud_generate(w, s->data, &error);
    if (!made)
        fprintf(stderr, "Left out a line (see --data): %s\n", error.message);
    return made;
}

/* Milliseconds to copy the points to the GPU, and as many bytes as the rows back to their place. */
static double time_to_move(const workload *w, const sheaf_rows *rows) {
    space device = {true, NULL};
    size_t in = point_bytes(w) * (size_t)w->points.count;
    size_t offsets = (size_t)rows->count * sizeof *rows->offsets;
    size_t indices = (size_t)rows->totals.stored * sizeof *rows->indices;
    char *block = space_allocate(device, in + indices);
    double start = idle_at(true);
    space_write(device, block, w->points.data, in);
    space_read(device, rows->offsets, block, offsets);
    space_read(device, rows->indices, block, indices);
    double ms = idle_at(true) - start;
    space_free(device, block);
    return ms;
}

/* Prints a line, and returns its time. The verified run is also the warm-up. */
static double measure(const settings *s, const workload *w, request asked, double plain) {
    const method *m = s->gpu && asked == SMALL ? &graph_method : &sheaf_method;
    void *state = m->open(w, s->gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU, SHEAF_BUILDER_AUTO);
    m->build(state);
    sheaf_rows rows = m->search(state);
    truth known = truth_of(w);
    const char *wrong = verify(&known, &rows, true);
    if (wrong)
        die("WRONG: %s on %s: %s", request_names[asked], cloud_names[w->kind], wrong);
    int runs = s->runs * (asked >= KITTI ? MORE_RUNS : 1);
    double ms = time_method(m, state, s->gpu, runs, SECONDS_EACH).total;
    double beside = asked == HOST ? time_to_move(w, &rows) : plain;
    char ratio[32] = "";
    if (beside > 0)
        snprintf(ratio, sizeof ratio, "%.2fx %s", ms / beside, asked == HOST ? "moving" : "plain");
    printf("| %-9s | %-11s | %9" PRId64 " | %9.3f | %-12s | %7.0f |\n",
           asked == KITTI ? "" : cloud_names[w->kind], request_names[asked], w->points.count, ms,
           ratio,
           ((double)m->peak_bytes(state) - (double)result_bytes(&rows)) / (double)w->points.count);
    m->close(state);
    return ms;
}

/* Returns zero if the request is left out. */
static double run_request(const settings *s, cloud_kind kind, request asked, double plain) {
    workload w;
    if (!(s->requests & 1u << asked) || !make_workload(s, kind, asked, &w))
        return 0;
    if (s->gpu && asked != HOST)
        cloud_upload(&w);
    double ms = measure(s, &w, asked, plain);
    cloud_unload(&w);
    free((void *)w.points.data);
    return ms;
}

int main(int argc, char **argv) {
    settings s = read_flags(argc, argv);
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = s.gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU,
                                            .threads = s.threads),
                             &ctx, &error))
        die("%s", error.message);
    setvbuf(stdout, NULL, _IOLBF, 0);
    survey_device(ctx);
    if (!s.gpu)
        s.requests &= ~(1u << HOST);
    if (s.gpu || sheaf_context_simd(ctx) != SHEAF_SIMD_AVX512)
        s.requests &= ~(1u << AVX2);
    sheaf_context_destroy(ctx);
    puts("\n| cloud     | request     |    points |        ms | beside       | B/point |\n"
         "|-----------|-------------|----------:|----------:|--------------|--------:|");
    for (cloud_kind kind = 0; kind < STANDARD_CLOUDS; kind++) {
        if (!(s.clouds & 1u << kind))
            continue;
        double plain = run_request(&s, kind, PLAIN, 0);
        for (request asked = PLAIN + 1; asked < KITTI; asked++)
            run_request(&s, kind, asked, plain);
    }
    run_request(&s, UNIFORM, KITTI, 0);
    run_request(&s, UNIFORM, SMALL, 0);
    return 0;
}
