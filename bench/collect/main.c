/* Verifies, then times, sheaf_collect_into with each strategy, and the array operations. Prints
 * Markdown. */
#include "trial.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: bench_collect [OPTION]...\n"
    "  --device all|cpu|gpu\n"
    "  --workloads LIST  of the producers skewed,costly,dense,rare,long; scaling (CPU threads);\n"
    "                    and select,scan,reduce,histogram,expand. Default: all\n"
    "  --auto-only       only the auto strategy, and no peers\n"
    "  --size N          2^N items, and 2^(N + 2) values in an array. Default: 26 on the GPU,\n"
    "                    24 on the CPU. Slow workloads take fewer; the tables say how many\n"
    "  --runs N          most timed runs after the verified one; slow work gets fewer. Default: 9\n"
    "  --threads N       default: every processor";

static const char *const topic_names[TOPICS] = {"skewed", "costly",    "dense",  "rare",
                                                "long",   "scaling",   "select", "scan",
                                                "reduce", "histogram", "expand"};

enum { MIN_SIZE = 10, MAX_SIZE = 27, GPU_SIZE = 26, CPU_SIZE = 24 };

typedef struct request {
    settings settings;
    sheaf_device device; /* AUTO for both. */
    int size, threads;
} request;

static request read_flags(int argc, char **argv) {
    static const char *const devices[] = {"all", "cpu", "gpu"};
    static const struct option flags[] = {
        {"device", required_argument, NULL, 'd'}, {"workloads", required_argument, NULL, 'w'},
        {"auto-only", no_argument, NULL, 'a'},    {"size", required_argument, NULL, 'n'},
        {"runs", required_argument, NULL, 'r'},   {"threads", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},         {0}};
    request r = {.settings = {.topics = (1u << TOPICS) - 1, .runs = 9}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'd') {
            r.device = (sheaf_device)choose("--device", optarg, devices, COUNT_OF(devices));
        } else if (flag == 'w') {
            r.settings.topics = choose_some("--workloads", optarg, topic_names, TOPICS);
        } else if (flag == 'a') {
            r.settings.auto_only = true;
        } else if (flag == 'n') {
            r.size = (int)whole_number("--size", optarg, MIN_SIZE, MAX_SIZE);
        } else if (flag == 'r') {
            r.settings.runs = (int)whole_number("--runs", optarg, 1, 100000);
        } else if (flag == 't') {
            r.threads = (int)whole_number("--threads", optarg, 1, SHEAF_MAX_THREADS);
        } else if (flag == 'h') {
            puts(usage);
            exit(0);
        } else {
            die("%s", usage);
        }
    }
    if (optind < argc)
        die("unexpected argument '%s'\n%s", argv[optind], usage);
    return r;
}

static void run_device(const request *r, sheaf_device device) {
    trial t = {.settings = &r->settings, .gpu = device == SHEAF_DEVICE_GPU};
    t.size = r->size ? r->size : t.gpu ? GPU_SIZE : CPU_SIZE;
    sheaf_error error;
    putchar('\n');
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = device, .threads = r->threads), &t.ctx,
                             &error)) {
        if (r->device || !t.gpu)
            die("%s", error.message);
        printf("Left out the GPU: %s\n", error.message);
        return;
    }
    t.bandwidth = survey_device(t.ctx);
    t.has_peers = !r->settings.auto_only;
#ifdef SHEAF_WITH_CUDA
    if (t.gpu && t.has_peers && !cub_runs_here()) {
        puts("Left out CUB: put this GPU's architecture last in CMAKE_CUDA_ARCHITECTURES");
        t.has_peers = false;
    }
    if (t.gpu && t.has_peers)
        print_cub_version();
#endif
    trial_open(&t);
    compare_strategies(&t);
    if (!t.gpu)
        compare_threads(&t);
    compare_arrays(&t);
    trial_close(&t);
    sheaf_context_destroy(t.ctx);
}

int main(int argc, char **argv) {
    request r = read_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("sheaf %s. Times are medians, after a verified run. The floor is input plus result at "
           "copy speed.\n",
           sheaf_version());
    if (r.device != SHEAF_DEVICE_CPU)
        run_device(&r, SHEAF_DEVICE_GPU);
    if (r.device != SHEAF_DEVICE_GPU)
        run_device(&r, SHEAF_DEVICE_CPU);
    compare_devices();
    return failures() ? 1 : 0;
}
