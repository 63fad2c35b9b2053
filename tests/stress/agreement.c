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
/* Any other job than a list of bare indices costs many times as much an entry, so it gets a smaller
 * scene, and the two kinds take about the same time. */
#define COSTLY_SHARE 0.1

static bool is_bare_list(const scene *s) {
    const sheaf_radius_options *ask = &s->search;
    return s->job == RADIUS && !ask->sort && !ask->distances && !ask->shifts && !ask->vectors &&
           !ask->cap && !ask->nearest_image;
}

static scene *draw_scene(int64_t number, uint64_t seed, double size) {
    rng random = rng_stream(seed, JOBS + 2);
    /* Radius rows are the main job. A refit to unrelated places makes a search quadratic. */
    job kind = number % 2 ? RADIUS : (job)(number / 2 % JOBS);
    double mean_row = pow(fmin(LONGEST_MEAN_ROW, sqrt(size)), rng_unit(&random));
    double count = fmin(size / fmax(mean_row, 30), kind == REFIT ? MOST_POINTS / 200 : MOST_POINTS);
    scene *s = scene_draw(kind, seed, 1 + (int64_t)(COSTLY_SHARE * count), mean_row);
    if (!is_bare_list(s))
        return s;
    scene_free(s);
    return scene_draw(kind, seed, 1 + (int64_t)count, mean_row);
}

void compare_with_cpu(const settings *given) {
    bool gpu = given->device == SHEAF_DEVICE_GPU;
    sheaf_context *cpu = context_from(SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
    sheaf_context *other =
        context_from(gpu ? SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU)
                         : SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .simd = SHEAF_SIMD_PORTABLE,
                                         .threads = sheaf_context_threads(cpu) + 1));
    double size = fmin(LARGEST_SHARE * (double)given->entries, LARGEST_SCENE);
    int64_t entries = 0, bare = 0, scenes = 0;
    for (; entries < given->entries; scenes++) {
        uint64_t seed = given->seed + (uint64_t)scenes;
        rng random = rng_stream(seed, JOBS + 3);
        scene *s = draw_scene(scenes, seed, size);
        digest right = scene_digest(s, cpu, rng_bits(&random));
        digest found = scene_digest(s, other, rng_bits(&random));
        if (!digests_equal(found, right))
            die("%s, scene %" PRIu64 ": %s and %s differ, with %" PRId64 " and %" PRId64 " entries",
                job_names[s->job], seed, sheaf_context_name(cpu), sheaf_context_name(other),
                right.entries, found.entries);
        entries += right.entries;
        bare += is_bare_list(s) ? right.entries : 0;
        scene_free(s);
    }
    printf("agreement: %" PRId64 " entries of %" PRId64 " scenes, %" PRId64
           " of them bare indices, are the same on %s and on %s\n",
           entries, scenes, bare, sheaf_context_name(cpu), sheaf_context_name(other));
    sheaf_context_destroy(other);
    sheaf_context_destroy(cpu);
}
