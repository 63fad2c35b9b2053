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
/* A job that returns no rows costs many times as much an entry, so it gets a smaller scene. */
#define COSTLY_SHARE 0.1

static bool has_columns(const scene *s) {
    const sheaf_radius_options *ask = &s->search;
    return s->job < FIRST_WITHOUT_ROWS &&
           (ask->edges || (s->job != BOXES &&
                           (ask->distances || ask->shifts || (ask->vectors && s->job != NEAREST))));
}

/* Unsorted indices within one radius, in one open cloud. */
static bool is_plain(const scene *s) {
    const sheaf_radius_options *ask = &s->search;
    return (s->job == RADIUS || s->job == CHUNKS || s->job == REFIT) && !has_columns(s) &&
           !ask->sort && !ask->cap && !ask->half && !s->tree.periodic && !s->tree.clouds;
}

static scene *draw_scene(int64_t number, uint64_t seed, double size) {
    rng random = rng_stream(seed, JOBS + 2);
    /* Radius rows are the main job. A refit to unrelated places makes a search quadratic. */
    job kind = number % 2 ? RADIUS : (job)(number / 2 % JOBS);
    double mean_row = pow(fmin(LONGEST_MEAN_ROW, sqrt(size)), rng_unit(&random));
    double count = fmin(size / fmax(mean_row, 30), kind == REFIT ? MOST_POINTS / 200 : MOST_POINTS);
    count *= kind < FIRST_WITHOUT_ROWS ? 1 : COSTLY_SHARE;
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
    int64_t entries = 0, plain = 0, with_columns = 0, scenes = 0;
    for (int64_t number = 0; entries < given->entries; number++) {
        uint64_t seed = given->seed + (uint64_t)number;
        rng random = rng_stream(seed, JOBS + 3);
        scene *s = draw_scene(number, seed, size);
        /* Left to chance, most entries would be bare indices. */
        if (s->job < FIRST_WITHOUT_ROWS && !has_columns(s) && 3 * with_columns < 2 * entries) {
            scene_free(s);
            continue;
        }
        digest right = scene_digest(s, cpu, rng_bits(&random));
        digest found = scene_digest(s, other, rng_bits(&random));
        if (!digests_equal(found, right))
            die("%s, scene %" PRIu64 ": %s and %s differ, with %" PRId64 " and %" PRId64 " entries",
                job_names[s->job], seed, sheaf_context_name(cpu), sheaf_context_name(other),
                right.entries, found.entries);
        entries += right.entries;
        plain += is_plain(s) ? right.entries : 0;
        with_columns += has_columns(s) ? right.entries : 0;
        scenes++;
        scene_free(s);
    }
    printf("agreement: %" PRId64 " entries of %" PRId64 " scenes, of which %" PRId64
           " are plain and %" PRId64 " have more columns, are the same on %s and on %s\n",
           entries, scenes, plain, with_columns, sheaf_context_name(cpu),
           sheaf_context_name(other));
    sheaf_context_destroy(other);
    sheaf_context_destroy(cpu);
}
