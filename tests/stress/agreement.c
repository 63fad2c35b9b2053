/* Large random scenes give the CPU's result on the GPU. With no GPU, the portable loops on another
 * number of threads take its place. */
#include "stress.h"

#include <math.h>
#include <stdio.h>

/* A scene's entries are at most this share of all, and this many. */
#define LARGEST_SHARE 0.05
#define LARGEST_SCENE 2e8
#define MOST_POINTS 4e6
#define LONGEST_MEAN_ROW 2000.0

void compare_with_cpu(const settings *given) {
    bool gpu = given->device == SHEAF_DEVICE_GPU;
    sheaf_context *cpu = context_from(SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
    sheaf_context *other =
        context_from(gpu ? SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU)
                         : SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .simd = SHEAF_SIMD_PORTABLE,
                                         .threads = sheaf_context_threads(cpu) + 1));
    double size = fmin(LARGEST_SHARE * (double)given->entries, LARGEST_SCENE);
    int64_t entries = 0, scenes = 0;
    for (; entries < given->entries; scenes++) {
        uint64_t seed = given->seed + (uint64_t)scenes;
        rng random = rng_stream(seed, JOBS + 2);
        /* Radius rows are the main job. A refit to unrelated places makes a search quadratic. */
        job kind = scenes % 2 ? RADIUS : (job)(scenes / 2 % JOBS);
        double mean_row = pow(fmin(LONGEST_MEAN_ROW, sqrt(size)), rng_unit(&random));
        double most = kind == REFIT ? MOST_POINTS / 200 : MOST_POINTS;
        scene *s =
            scene_draw(kind, seed, 1 + (int64_t)fmin(size / fmax(mean_row, 30), most), mean_row);
        digest right = scene_digest(s, cpu, rng_bits(&random));
        digest found = scene_digest(s, other, rng_bits(&random));
        if (!digests_equal(found, right))
            die("%s, scene %" PRIu64 ": %s and %s differ, with %" PRId64 " and %" PRId64 " entries",
                job_names[kind], seed, sheaf_context_name(cpu), sheaf_context_name(other),
                right.entries, found.entries);
        entries += right.entries;
        scene_free(s);
    }
    printf("agreement: %" PRId64 " entries of %" PRId64 " scenes are the same on %s and on %s\n",
           entries, scenes, sheaf_context_name(cpu), sheaf_context_name(other));
    sheaf_context_destroy(other);
    sheaf_context_destroy(cpu);
}
