#include "sweep.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: bench_sweep cpu|gpu [OPTION]...\n"
    "  --clouds LIST  of uniform,skewed,clustered,scan,outlier,plane,line,duplicates,graded,\n"
    "                 coincident; default: all\n"
    "  --points N     the largest cloud; default: 1e8. Rows vary in a hundredth of it, and 100\n"
    "                 queries or points meet a tenth\n"
    "  --results N    the largest result; default: 4e9\n"
    "  --runs N       timed runs after the verified one, and 10 times as many under 1 ms;\n"
    "                 default: 5\n"
    "  --data DIR     the folder with lone_star_local.npy, for scan\n"
    "  --plot FILE    an SVG chart of time against points plus results";

enum { FEW = 100, USUAL_ROW = 32, PROBES = 2000, FIT_POINTS = 10000000, HALVINGS = 10 };
#define LEAST_RADIUS 1e-9
#define MOST_RADIUS 1e3
#define RADIUS_STEP pow(10, 0.75)
#define SECONDS_EACH 0.3

/* A case under a millisecond is noisy, and more runs of it cost little. */
enum { QUICK_MS = 1, MORE_RUNS = 10 };

typedef struct settings {
    sheaf_device device;
    unsigned clouds;
    int64_t points, results;
    int runs;
    const char *data, *plot;
    sheaf_context *cpu;
} settings;

static settings read_flags(int argc, char **argv) {
    static const char *const devices[] = {"cpu", "gpu"};
    static const struct option flags[] = {{"clouds", required_argument, NULL, 'c'},
                                          {"points", required_argument, NULL, 'n'},
                                          {"results", required_argument, NULL, 'e'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"data", required_argument, NULL, 'f'},
                                          {"plot", required_argument, NULL, 'p'},
                                          {0}};
    settings s = {.clouds = ~0u, .points = 1e8, .results = 4e9, .runs = 5, .data = SHEAF_DATA};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'c')
            s.clouds = choose_some("--clouds", optarg, cloud_names, CLOUDS);
        else if (flag == 'n')
            s.points = whole_number("--points", optarg, FEW * FEW, SHEAF_MAX_POINTS);
        else if (flag == 'e')
            s.results = whole_number("--results", optarg, 1, (int64_t)1 << 50);
        else if (flag == 'r')
            s.runs = (int)whole_number("--runs", optarg, 1, 100000);
        else if (flag == 'f')
            s.data = optarg;
        else if (flag == 'p')
            s.plot = optarg;
        else
            die("%s", usage);
    }
    if (optind != argc - 1)
        die("%s", usage);
    s.device = SHEAF_DEVICE_CPU + choose("the device", argv[optind], devices, COUNT_OF(devices));
    return s;
}

/* The points are shuffled, so the first of them stand for the rest. */
typedef struct fitting {
    sheaf_context *ctx;
    sheaf_tree *tree;
    sheaf_radius_options probe;
    sheaf_rows rows;
    double self, thinning;
} fitting;

static double mean_row(fitting *f, double radius) {
    f->probe.radius = radius;
    if (sheaf_search_radius(f->ctx, f->tree, &f->probe, &f->rows))
        die("%s", sheaf_last_error(f->ctx));
    double row = (double)f->rows.totals.needed / (double)f->rows.count;
    return f->self + (row - f->self) * f->thinning;
}

/* Sets the radius at which the first queries have about `wanted` neighbours besides themselves, or
 * as few as they can. Returns the mean row. It climbs, since a radius far too large is slow. */
static double fit_radius(const settings *s, workload *w, double wanted) {
    sheaf_points some = w->points;
    some.count = some.count < FIT_POINTS ? some.count : FIT_POINTS;
    fitting f = {.ctx = s->cpu,
                 .probe = SHEAF_RADIUS(.queries = *queries_of(w), .count_only = true),
                 .self = !w->search.queries.data,
                 .thinning = (double)w->points.count / (double)some.count};
    f.probe.queries.count = (int64_t)fmin((double)f.probe.queries.count, PROBES * f.thinning);
    if (sheaf_tree_build(s->cpu, some, NULL, &f.tree))
        die("%s", sheaf_last_error(s->cpu));
    double low = LEAST_RADIUS, high = low * RADIUS_STEP, row = mean_row(&f, low);
    double enough = fmax(f.self + wanted, row + wanted / 2);
    while (high < MOST_RADIUS && mean_row(&f, high) < enough) {
        low = high;
        high *= RADIUS_STEP;
    }
    for (int i = 0; i < HALVINGS; i++) {
        w->search.radius = sqrt(low * high);
        row = mean_row(&f, w->search.radius);
        *(row < enough ? &low : &high) = w->search.radius;
    }
    sheaf_rows_free(&f.rows);
    sheaf_tree_destroy(f.tree);
    return row;
}

/* A peer that rounds away the smallest radii has no time. */
static double time_of(const settings *s, const method *m, truth *known) {
    bool gpu = s->device == SHEAF_DEVICE_GPU;
    void *state = m->open(known->workload, s->device, SHEAF_BUILDER_AUTO);
    sheaf_rows rows;
    timing time = first_run(m, state, gpu, known->total, SECONDS_EACH, &rows);
    const char *wrong = verify(known, &rows, m == &sheaf_method);
    if (wrong && m == &sheaf_method)
        die("WRONG on %s: %s", cloud_names[known->workload->kind], wrong);
    if (wrong) {
        fprintf(stderr, "Left out the peer on %s, at radius %g: %s\n",
                cloud_names[known->workload->kind], known->workload->search.radius, wrong);
        m->close(state);
        return 0;
    }
    if (!time.runs)
        time = time_method(m, state, gpu, s->runs, SECONDS_EACH);
    if (time.total < QUICK_MS)
        time = time_method(m, state, gpu, MORE_RUNS * s->runs, SECONDS_EACH);
    m->close(state);
    return time.total;
}

static sample measure(const settings *s, workload *w) {
    bool gpu = s->device == SHEAF_DEVICE_GPU;
    if (gpu)
        cloud_upload(w);
    truth known = truth_of(w);
    sample made = {.points = w->points.count, .queries = w->search.queries.count};
    made.ms = time_of(s, &sheaf_method, &known);
    made.results = known.total;
    if (peer_method(gpu) && !(gpu && defeats_cell_list(w->kind)))
        made.peer_ms = time_of(s, peer_method(gpu), &known);
    cloud_unload(w);
    return made;
}

/* Points and queries come from one cloud. */
static sample take_sample(const settings *s, cloud_kind kind, int64_t points, int64_t queries,
                          double row) {
    workload w = {.kind = kind,
                  .points = sheaf_points_f32(NULL, points + queries, 3),
                  .search = SHEAF_RADIUS(.radius = 0),
                  .threads = sheaf_context_threads(s->cpu)};
    sheaf_error error;
    /* Half the queries meet half the points at any radius. */
    double least =
        kind == COINCIDENT ? (double)points * (double)(queries ? queries : points) / 4 : 0;
    if (points > s->points || 2 * row > (double)points || least > (double)s->results ||
        !cloud_generate(&w, s->data, &error))
        return (sample){0};
    w.points.count = points;
    if (queries)
        w.search.queries = sheaf_points_f32((const float *)w.points.data + 3 * points, queries, 3);
    double results = fit_radius(s, &w, row) * (double)queries_of(&w)->count;
    sample made = results <= (double)s->results ? measure(s, &w) : (sample){0};
    free((void *)w.points.data);
    return made;
}

static void sweep_cloud(const settings *s, cloud_kind kind, sample samples[SERIES][MOST_STEPS]) {
    for (int step = 0; step < MOST_STEPS; step++) {
        double scale = pow(10, step), row = scale / 10;
        samples[BY_SIZE][step] = take_sample(s, kind, FEW * (int64_t)scale, 0, USUAL_ROW);
        /* Rows run to 10,000, in fewer points if need be. */
        double points = fmin((double)s->points / FEW, (double)s->results / (1.25 * row));
        if (step < MOST_STEPS - 1)
            samples[BY_ROW][step] = take_sample(s, kind, (int64_t)points, 0, row);
    }
    samples[FEW_QUERIES][0] = take_sample(s, kind, s->points / 10, FEW, USUAL_ROW);
    samples[FEW_POINTS][0] = take_sample(s, kind, FEW, s->points / 10, 1);
}

int main(int argc, char **argv) {
    static sweep samples;
    settings s = read_flags(argc, argv);
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = s.device), &ctx, &error) ||
        sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU), &s.cpu, &error))
        die("%s", error.message);
    survey_device(ctx);
    for (cloud_kind kind = 0; kind < CLOUDS; kind++)
        if (s.clouds & 1u << kind)
            sweep_cloud(&s, kind, samples[kind]);
    print_sweep(samples);
    if (s.plot)
        plot_sweep(samples, sheaf_context_name(ctx), s.plot);
    sheaf_context_destroy(s.cpu);
    sheaf_context_destroy(ctx);
    return 0;
}
