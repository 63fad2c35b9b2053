/* Verifies, then times, a tree build plus each query and answer. */
#include "queries.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench_queries [OPTION]...\n"
    "  --lines LIST          of the names below, with commas; default: all\n"
    "  --device all|cpu|gpu  default: all\n"
    "  --data DIR            the folder with lone_star_local.npy, for normals\n"
    "  --shrink N            use 1/N of each line's points, up to 1000; default: 1\n"
    "  --runs N              timed runs after the verified one; default: 5\n"
    "  --seconds N           start no further run of a line after this long; default: 3\n"
    "  --threads N           default: every processor\n"
    "  --simd auto|portable|avx2|avx512\n"
    "lines:";

enum { CPU, GPU, NANOFLANN, CONTENDERS };
static const char *const contender_names[CONTENDERS] = {"cpu", "gpu", "nanoflann"};

typedef struct settings {
    unsigned lines;
    bool on[CONTENDERS];
    const char *data;
    int64_t shrink;
    int runs;
    double seconds;
    sheaf_context_options context;
} settings;

typedef struct score {
    timing time; /* No runs unless the result was right. */
    sheaf_totals totals;
    size_t peak_bytes;
} score;

static void read_flag(int flag, settings *s) {
    static const char *const devices[] = {"cpu", "gpu", "all"};
    static const char *const simds[] = {"auto", "portable", "avx2", "avx512"};
    const char *names[MOST_LINES];
    for (int i = 0; i < line_count; i++)
        names[i] = lines[i].name;
    if (flag == 'L') {
        s->lines = choose_some("--lines", optarg, names, line_count);
    } else if (flag == 'd') {
        int device = choose("--device", optarg, devices, COUNT_OF(devices));
        s->on[CPU] = device != GPU;
        s->on[GPU] = device != CPU;
    } else if (flag == 'f') {
        s->data = optarg;
    } else if (flag == 'n') {
        s->shrink = whole_number("--shrink", optarg, 1, 1000);
    } else if (flag == 'r') {
        s->runs = (int)whole_number("--runs", optarg, 1, 100000);
    } else if (flag == 'l') {
        s->seconds = (double)whole_number("--seconds", optarg, 0, 100000);
    } else if (flag == 't') {
        s->context.threads = (int)whole_number("--threads", optarg, 1, SHEAF_MAX_THREADS);
    } else if (flag == 'i') {
        s->context.simd = (sheaf_simd)choose("--simd", optarg, simds, COUNT_OF(simds));
    } else if (flag == 'h') {
        fputs(usage, stdout);
        for (int i = 0; i < line_count; i++)
            printf("%s%s", i % 8 ? " " : "\n  ", names[i]);
        puts("");
        exit(0);
    } else {
        die("try bench_queries --help");
    }
}

static settings read_flags(int argc, char **argv) {
    static const struct option flags[] = {
        {"lines", required_argument, NULL, 'L'},   {"device", required_argument, NULL, 'd'},
        {"data", required_argument, NULL, 'f'},    {"shrink", required_argument, NULL, 'n'},
        {"runs", required_argument, NULL, 'r'},    {"seconds", required_argument, NULL, 'l'},
        {"threads", required_argument, NULL, 't'}, {"simd", required_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},          {0}};
    settings s = {.lines = ~0u,
                  .on = {true, true},
                  .data = SHEAF_DATA,
                  .shrink = 1,
                  .runs = 5,
                  .seconds = 3,
                  .context = SHEAF_CONTEXT(.threads = 0)};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;)
        read_flag(flag, &s);
    if (optind < argc)
        die("unexpected argument '%s'; try bench_queries --help", argv[optind]);
    return s;
}

static sheaf_context_options context_for(const settings *s, int device) {
    sheaf_context_options options = s->context;
    options.device = device == GPU ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU;
    return options;
}

/* Prints a line about the device, or leaves it out if it is not there. */
static void survey(settings *s, int device) {
    sheaf_context_options options = context_for(s, device);
    sheaf_context *ctx;
    sheaf_error error;
    if (!s->on[device])
        return;
    if (sheaf_context_create(&options, &ctx, &error)) {
        printf("Left out the %s: %s\n", device == GPU ? "GPU" : "CPU", error.message);
        s->on[device] = false;
        return;
    }
    s->context.threads = sheaf_context_threads(ctx);
    survey_device(ctx);
    sheaf_context_destroy(ctx);
}

static void print_heading(settings *s) {
    printf("sheaf %s, on float32 points. Each line includes its tree's build.\n", sheaf_version());
    survey(s, GPU);
    survey(s, CPU);
    if (!s->on[CPU] && !s->on[GPU])
        die("no device can run");
#ifdef NANOFLANN_VERSION_TEXT
    s->on[NANOFLANN] = s->on[CPU];
    if (s->on[NANOFLANN])
        puts("nanoflann " NANOFLANN_VERSION_TEXT ".");
#else
    puts("Left out nanoflann: this build did not find version 1.5 or later");
#endif
    puts(
        "Times are median ms. Results are entries, pairs or clusters. MB is the library's peak.\n\n"
        "| line          | on        |   points |    build |   search |    total | beside          "
        "  "
        "|     MB | tests/point |     results | runs |\n"
        "|---------------|-----------|---------:|---------:|---------:|---------:|-----------------"
        "--"
        "|-------:|------------:|------------:|-----:|");
}

/* The verified run is also the warm-up. */
static score measure(const settings *s, const input *in, const grid *g, int contender,
                     const method *m, void *state, output *out) {
    call made = in->line->call;
    if (made == STREAM)
        out->digests = allocate(in->count, sizeof *out->digests);
    m->build(state);
    out->rows = m->search(state);
    const char *wrong =
        made <= STREAM ? judge_rows(in, g, out, contender != NANOFLANN) : judge_answer(in, g, out);
    free(out->digests);
    out->digests = NULL;
    score result = {.totals = out->rows.totals};
    if (wrong)
        printf("WRONG: %s on %s, with %" PRId64 " results: %s\n", in->line->name,
               contender_names[contender], result.totals.needed, wrong);
    else
        result.time = time_method(m, state, contender == GPU, s->runs, s->seconds);
    result.peak_bytes = m->peak_bytes(state);
    m->close(state);
    return result;
}

static score compete(const settings *s, const input *in, const grid *g, int contender) {
#ifdef NANOFLANN_VERSION_TEXT
    if (contender == NANOFLANN) {
        workload w = in->cloud;
        w.threads = s->context.threads;
        w.search.cap = in->line->k;
        const method *m = &nanoflann_nearest_method;
        return measure(s, in, g, contender, m, m->open(&w, SHEAF_DEVICE_CPU, SHEAF_BUILDER_KD),
                       &(output){0});
    }
#endif
    runner *r = runner_open(in, context_for(s, contender));
    return measure(s, in, g, contender, &queries_method, r, runner_output(r));
}

static void print_score(const input *in, score scores[][CONTENDERS], int number, int contender) {
    const score *own = &scores[number][contender], *other = NULL;
    const char *beside = contender == NANOFLANN ? "cpu" : in->line->beside;
    if (contender == NANOFLANN)
        other = &scores[number][CPU];
    for (int i = 0; i < number && beside; i++)
        if (strcmp(lines[i].name, beside) == 0)
            other = &scores[i][contender];
    char ratio[48] = "";
    if (other && other->time.runs)
        snprintf(ratio, sizeof ratio, "%5.2fx %s", own->time.total / other->time.total, beside);
    printf("| %-13s | %-9s | %8" PRId64
           " | %8.2f | %8.2f | %8.2f | %-17s | %6.0f | %11.0f | %11" PRId64 " | %4d |\n",
           in->line->name, contender_names[contender], in->count, own->time.build, own->time.search,
           own->time.total, ratio, (double)own->peak_bytes / 1e6,
           (double)own->totals.tests / (double)in->count, own->totals.needed, own->time.runs);
}

/* Returns whether every result was right. */
static bool run_line(const settings *s, int number, score scores[][CONTENDERS]) {
    const line *l = &lines[number];
    input in;
    sheaf_error error;
    if (!input_make(&in, l, s->shrink, s->data, &error)) {
        fprintf(stderr, "Left out %s (see --data): %s\n", l->name, error.message);
        return true;
    }
    grid *g = grid_make(&in);
    bool right = true;
    for (int contender = 0; contender < CONTENDERS; contender++) {
        if (!s->on[contender] || (contender == NANOFLANN && (l->call != NEAREST || l->distances)))
            continue;
        scores[number][contender] = compete(s, &in, g, contender);
        if (scores[number][contender].time.runs)
            print_score(&in, scores, number, contender);
        else
            right = false;
    }
    grid_free(g);
    input_free(&in);
    return right;
}

int main(int argc, char **argv) {
    static score scores[MOST_LINES][CONTENDERS];
    settings s = read_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    print_heading(&s);
    bool right = true;
    for (int number = 0; number < line_count; number++)
        if (s.lines >> number & 1)
            right &= run_line(&s, number, scores);
    return right ? 0 : 1;
}
