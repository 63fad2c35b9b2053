#include "stress.h"

#include <getopt.h>
#include <stdio.h>

static const char usage[] =
    "usage: stress cpu|gpu [OPTION]...\n"
    "  --scenes N   in which each allocation fails in turn; default: 200\n"
    "  --steps N    of one context, and of 16 threads together; default: 1e5\n"
    "  --entries N  to compare with the CPU's; default: 1e11\n"
    "  --seed N     other scenes; default: 0\n"
    "Zero leaves a part out. Exit status: 0 passed, 2 failed, 77 no such device.";

enum { EXIT_SKIPPED = 77 };

static settings read_flags(int argc, char **argv) {
    static const char *const devices[] = {"cpu", "gpu"};
    static const struct option flags[] = {{"scenes", required_argument, NULL, 0},
                                          {"steps", required_argument, NULL, 0},
                                          {"entries", required_argument, NULL, 0},
                                          {"seed", required_argument, NULL, 0},
                                          {0}};
    int64_t values[] = {200, 100000, 100000000000, 0};
    for (int flag, at; (flag = getopt_long(argc, argv, "", flags, &at)) != -1;) {
        if (flag)
            die("%s", usage);
        values[at] = whole_number(flags[at].name, optarg, 0, (int64_t)1 << 50);
    }
    if (optind != argc - 1)
        die("%s", usage);
    return (settings){SHEAF_DEVICE_CPU + choose("the device", argv[optind], devices, 2),
                      (uint64_t)values[3], values[1], values[2], values[0]};
}

int main(int argc, char **argv) {
    settings given = read_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    sheaf_error error;
    if (given.device == SHEAF_DEVICE_GPU && sheaf_count_gpus(&(int32_t){0}, &error)) {
        printf("skipped: %s\n", error.message);
        return EXIT_SKIPPED;
    }
    if (given.scenes)
        fail_each_allocation(&given);
    if (given.steps) {
        run_many_contexts(&given);
        run_many_steps(&given);
    }
    if (given.entries)
        compare_with_cpu(&given);
    return 0;
}
