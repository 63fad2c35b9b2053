/* Verifies, then times, a tree build plus a radius search of a cloud against itself. */
#include "bench.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench_radius [OPTION]...\n"
    "  --clouds LIST      of uniform,skewed,clustered,scan (the default) and\n"
    "                     outlier,plane,line,duplicates,graded; or all\n"
    "  --contenders LIST  of gpu-kd,gpu-curve,cell-list,cpu-kd,cpu-curve,nanoflann; or all\n"
    "  --strategy LIST    of auto (the default),append,reserve,two-pass,speculative,\n"
    "                     single-pass; or all\n"
    "  --default-builder  only sheaf, with the builder that it chooses on each device\n"
    "  --device all|cpu|gpu  only the contenders on that device\n"
    "  --data DIR         the folder with lone_star_local.npy, for scan\n"
    "  --points N         default: 1e7\n"
    "  --runs N           timed runs after the verified one; default: 5\n"
    "  --seconds N        start no further run of a contender after this long; default: 3\n"
    "  --threads N        default: every processor\n"
    "  --simd auto|portable|avx2|avx512";

/* A device's peer follows the two builders that are measured against it. */
enum { GPU_KD, GPU_CURVE, CELL_LIST, CPU_KD, CPU_CURVE, NANOFLANN, CONTENDERS };
enum { CONTENDERS_A_DEVICE = CPU_KD };
static const char *const contender_names[CONTENDERS] = {"gpu-kd", "gpu-curve", "cell-list",
                                                        "cpu-kd", "cpu-curve", "nanoflann"};
#define GPU_CONTENDERS ((1u << CPU_KD) - 1)
#define CPU_CONTENDERS (GPU_CONTENDERS << CPU_KD)

typedef struct settings {
    unsigned clouds, contenders, strategies; /* A bit for each. */
    bool default_builder;
    const char *data;
    int runs;
    double seconds;
    workload model;
    double bandwidth[2]; /* Of the CPU and the GPU. */
} settings;

typedef struct score {
    timing time; /* No runs unless the result was right. */
    sheaf_totals totals;
    double floor, working_bytes;
} score;

static unsigned choose_strategies(char *list) {
    const char *names[STRATEGIES];
    for (int strategy = 0; strategy < STRATEGIES; strategy++)
        names[strategy] = sheaf_strategy_name((sheaf_strategy)strategy);
    return choose_some("--strategy", list, names, STRATEGIES);
}

static void read_flag(int flag, settings *s, unsigned *allowed) {
    static const char *const devices[] = {"all", "cpu", "gpu"};
    static const unsigned on_device[] = {~0u, CPU_CONTENDERS, GPU_CONTENDERS};
    static const char *const simds[] = {"auto", "portable", "avx2", "avx512"};
    workload *w = &s->model;
    if (flag == 'c')
        s->clouds = choose_some("--clouds", optarg, cloud_names, COINCIDENT);
    else if (flag == 'w')
        s->contenders = choose_some("--contenders", optarg, contender_names, CONTENDERS);
    else if (flag == 'S')
        s->strategies = choose_strategies(optarg);
    else if (flag == 'B')
        s->default_builder = true;
    else if (flag == 'd')
        *allowed = on_device[choose("--device", optarg, devices, COUNT_OF(devices))];
    else if (flag == 'f')
        s->data = optarg;
    else if (flag == 'n')
        w->points.count = whole_number("--points", optarg, 1, SHEAF_MAX_POINTS);
    else if (flag == 'r')
        s->runs = (int)whole_number("--runs", optarg, 1, 100000);
    else if (flag == 'l')
        s->seconds = (double)whole_number("--seconds", optarg, 0, 100000);
    else if (flag == 't')
        w->threads = (int)whole_number("--threads", optarg, 1, SHEAF_MAX_THREADS);
    else if (flag == 'i')
        w->simd = (sheaf_simd)choose("--simd", optarg, simds, COUNT_OF(simds));
    else
        die("%s", usage);
}

static settings read_flags(int argc, char **argv) {
    static const struct option flags[] = {{"clouds", required_argument, NULL, 'c'},
                                          {"contenders", required_argument, NULL, 'w'},
                                          {"strategy", required_argument, NULL, 'S'},
                                          {"default-builder", no_argument, NULL, 'B'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"data", required_argument, NULL, 'f'},
                                          {"points", required_argument, NULL, 'n'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"seconds", required_argument, NULL, 'l'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"simd", required_argument, NULL, 'i'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    settings s = {.clouds = (1u << STANDARD_CLOUDS) - 1,
                  .contenders = GPU_CONTENDERS | CPU_CONTENDERS,
                  .strategies = 1u << SHEAF_STRATEGY_AUTO,
                  .data = SHEAF_DATA,
                  .runs = 5,
                  .seconds = 3,
                  .model = {.points = sheaf_points_f32(NULL, 10000000, 3),
                            .search = SHEAF_RADIUS(.radius = 0)}};
    unsigned allowed = ~0u;
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'h') {
            puts(usage);
            exit(0);
        }
        read_flag(flag, &s, &allowed);
    }
    if (optind < argc)
        die("unexpected argument '%s'\n%s", argv[optind], usage);
    s.contenders &= allowed;
    return s;
}

/* NULL for a peer that is not in this build. */
static const method *method_of(int contender) {
    bool peer = contender == CELL_LIST || contender == NANOFLANN;
    return peer ? peer_method(contender == CELL_LIST) : &sheaf_method;
}

static void leave_out(settings *s, unsigned contenders, const char *what, const char *why) {
    if (s->contenders & contenders)
        printf("Left out %s: %s.\n", what, why);
    s->contenders &= ~contenders;
}

static int default_contender(sheaf_context *ctx, bool gpu) {
    static const float point[3];
    sheaf_tree *tree;
    if (sheaf_tree_build(ctx, sheaf_points_f32(point, 1, 3), NULL, &tree))
        die("%s", sheaf_last_error(ctx));
    bool curve = sheaf_tree_builder(tree) == SHEAF_BUILDER_CURVE;
    sheaf_tree_destroy(tree);
    return (gpu ? GPU_KD : CPU_KD) + curve;
}

/* Prints a line about the device, or leaves out its contenders if it is not there. */
static void survey(settings *s, bool gpu) {
    unsigned contenders = gpu ? GPU_CONTENDERS : CPU_CONTENDERS;
    if (!(s->contenders & contenders))
        return;
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU,
                                            .threads = s->model.threads, .simd = s->model.simd),
                             &ctx, &error)) {
        leave_out(s, contenders, gpu ? "the GPU" : "the CPU", error.message);
        return;
    }
    s->model.threads = sheaf_context_threads(ctx);
    s->bandwidth[gpu] = survey_device(ctx);
    if (s->default_builder)
        s->contenders &= ~contenders | 1u << default_contender(ctx, gpu);
    sheaf_context_destroy(ctx);
}

static void print_heading(settings *s) {
    printf("sheaf %s, on %" PRId64 " float32 points.\n", sheaf_version(), s->model.points.count);
    survey(s, true);
    survey(s, false);
#ifdef NANOFLANN_VERSION_TEXT
    if (s->contenders & 1u << NANOFLANN)
        puts("nanoflann " NANOFLANN_VERSION_TEXT ".");
#else
    leave_out(s, 1u << NANOFLANN, "nanoflann", "this build did not find version 1.5 or later");
#endif
    puts("Times are median ms. The floor is input plus result at copy speed. Speed-ups are over "
         "the device's peer.\nB/point is peak memory beyond input and result.\n\n"
         "| cloud      | contender | strategy          |    build |   search |    total |  floor | "
         "speed-up | B/point "
         "| tests/point | rerun |       pairs | runs |\n"
         "|------------|-----------|-------------------|---------:|---------:|---------:|-------:|-"
         "--------:|--------:"
         "|------------:|------:|------------:|-----:|");
}

static score compete(const settings *s, int contender, truth *known) {
    const workload *w = known->workload;
    const method *m = method_of(contender);
    bool gpu = contender < CPU_KD;
    void *state = m->open(w, gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU,
                          contender % CONTENDERS_A_DEVICE ? SHEAF_BUILDER_CURVE : SHEAF_BUILDER_KD);
    sheaf_rows rows;
    timing first = first_run(m, state, gpu, known->total, s->seconds, &rows);
    score result = {.totals = rows.totals};
    const char *wrong = verify(known, &rows, m == &sheaf_method);
    if (wrong)
        printf("WRONG: %s (%s) on %s, with %" PRId64 " pairs: %s\n", contender_names[contender],
               sheaf_strategy_name(w->search.strategy), cloud_names[w->kind], rows.totals.needed,
               wrong);
    else
        result.time = first.runs ? first : time_method(m, state, gpu, s->runs, s->seconds);
    double output = (double)result_bytes(&rows);
    result.floor = ((double)point_bytes(w) * (double)rows.count + output) / s->bandwidth[gpu];
    result.working_bytes = (double)m->peak_bytes(state) - output;
    m->close(state);
    return result;
}

static void print_score(const workload *w, score scores[][STRATEGIES], int contender,
                        sheaf_strategy asked) {
    const score *own = &scores[contender][asked],
                *peer = scores[contender < CPU_KD ? CELL_LIST : NANOFLANN];
    double count = (double)w->points.count;
    char strategy[32] = "", speed_up[32] = "", tests[32] = "", rerun[32] = "";
    if (own != peer && peer->time.runs)
        snprintf(speed_up, sizeof speed_up, "%.2fx", peer->time.total / own->time.total);
    if (own != peer) {
        snprintf(strategy, sizeof strategy, "%s%s", asked ? "" : "auto: ",
                 sheaf_strategy_name(asked ? asked : (sheaf_strategy)own->totals.strategy));
        snprintf(tests, sizeof tests, "%.0f", (double)own->totals.tests / count);
        snprintf(rerun, sizeof rerun, "%.0f%%", 100 * (double)own->totals.rerun / count);
    }
    printf("| %-10s | %-9s | %-17s | %8.2f | %8.2f | %8.2f | %6.2f | %8s | %7.0f | %11s | %5s "
           "| %11" PRId64 " | %4d |\n",
           cloud_names[w->kind], contender_names[contender], strategy, own->time.build,
           own->time.search, own->time.total, own->floor, speed_up, own->working_bytes / count,
           tests, rerun, own->totals.needed, own->time.runs);
}

/* Returns whether every result was right. */
static bool run_cloud(const settings *s, cloud_kind kind) {
    workload w = s->model;
    w.kind = kind;
    sheaf_error error;
    if (!cloud_generate(&w, s->data, &error)) {
        fprintf(stderr, "Left out %s (see --data): %s\n", cloud_names[kind], error.message);
        return true;
    }
    truth known = truth_of(&w);
    if (s->contenders & GPU_CONTENDERS)
        cloud_upload(&w);

    score scores[CONTENDERS][STRATEGIES] = {0};
    bool right = true;
    for (int contender = 0; contender < CONTENDERS; contender++) {
        if (!(s->contenders & 1u << contender))
            continue;
        if (contender == CELL_LIST && defeats_cell_list(kind)) {
            fprintf(stderr, "Left out cell-list on %s: a few cells would hold every point\n",
                    cloud_names[kind]);
            continue;
        }
        unsigned strategies = method_of(contender) == &sheaf_method ? s->strategies : 1;
        for (int strategy = 0; strategy < STRATEGIES; strategy++) {
            if (!(strategies & 1u << strategy))
                continue;
            w.search.strategy = (sheaf_strategy)strategy;
            scores[contender][strategy] = compete(s, contender, &known);
            right &= scores[contender][strategy].time.runs > 0;
        }
    }
    for (int contender = 0; contender < CONTENDERS; contender++)
        for (int strategy = 0; strategy < STRATEGIES; strategy++)
            if (scores[contender][strategy].time.runs)
                print_score(&w, scores, contender, (sheaf_strategy)strategy);
    cloud_unload(&w);
    free((void *)w.points.data);
    return right;
}

int main(int argc, char **argv) {
    settings s = read_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    print_heading(&s);
    if (!s.contenders)
        die("no contender can run");
    bool right = true;
    for (cloud_kind kind = 0; kind < CLOUDS; kind++)
        if (s.clouds & 1u << kind)
            right &= run_cloud(&s, kind);
    return right ? 0 : 1;
}
