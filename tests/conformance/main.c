/* Checks every device, builder, instruction set, strategy and type against brute force and plain
 * loops, through the public API alone. */
#include "harness.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: conformance [OPTION]...\n"
    "  --device all|cpu|gpu       default: all\n"
    "  --scale small|normal|full  default: normal. small suits slow tools; full has clouds of\n"
    "                             millions and a result of 17 GB\n"
    "  --filter TEXT              only the tests with TEXT in their name\n"
    "  --seed N                   other random inputs; default: 0\n"
    "  --verbose                  name and time each test that passes\n"
    "Exit status: 0 passed, 1 failed, 2 could not go on, 77 nothing could run.";

static sheaf_device read_flags(int argc, char **argv) {
    static const char *const devices[] = {"all", "cpu", "gpu"};
    static const struct option flags[] = {{"device", required_argument, NULL, 'd'},
                                          {"scale", required_argument, NULL, 's'},
                                          {"filter", required_argument, NULL, 'f'},
                                          {"seed", required_argument, NULL, 'r'},
                                          {"verbose", no_argument, NULL, 'v'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    sheaf_device device = SHEAF_DEVICE_AUTO;
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        switch (flag) {
        case 'd':
            device = (sheaf_device)choose("--device", optarg, devices, COUNT_OF(devices));
            break;
        case 's':
            run.scale = (scale)choose("--scale", optarg, scale_names, COUNT_OF(scale_names));
            break;
        case 'f':
            run.filter = optarg;
            break;
        case 'r':
            run.seed = (uint64_t)whole_number("--seed", optarg, 0, UINT32_MAX);
            break;
        case 'v':
            run.verbose = true;
            break;
        case 'h':
            puts(usage);
            exit(0);
        default:
            die("%s", usage);
        }
    }
    if (optind < argc)
        die("unexpected argument '%s'\n%s", argv[optind], usage);
    return device;
}

int main(int argc, char **argv) {
    sheaf_device device = read_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    report_signals();
    if (device != SHEAF_DEVICE_GPU)
        targets_open(SHEAF_DEVICE_CPU);
    if (device != SHEAF_DEVICE_CPU)
        targets_open(SHEAF_DEVICE_GPU);
    if (target_count) {
        test_known_answers();
        test_arguments();
        test_search_arguments();
        test_random_clouds();
        test_combinations();
        test_small();
        test_boundary();
        test_shapes();
        test_row_lengths();
        test_row_forms();
        test_ties();
        test_extremes();
        test_measures();
        test_measure_limits();
        test_dimensions();
        test_buffers();
        test_sharing();
        test_stopping();
        test_memory();
        test_allocator();
        test_work();
        test_tree();
        test_tree_order();
        test_batches();
        test_search_work();
        test_nearest();
        test_clusters();
        test_centres();
        test_moments();
        test_pairs();
        test_answer_faults();
        test_thin();
        test_filters();
        test_strategy();
        test_row_streams();
        test_visitors();
        test_query();
        test_collect();
        test_collect_faults();
        test_collect_memory();
        test_cpu_producers();
        test_chunks();
        test_compile();
        test_array_select();
        test_array_sums();
        test_array_histogram();
        test_array_arguments();
        test_large();
        test_collect_stream();
    }
    targets_close();
    if (target_count)
        test_lost_device();
    return report_totals();
}
