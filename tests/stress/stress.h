/* The library under strain. Each part repeats scenes, and compares digests of their results. */
#ifndef STRESS_STRESS_H
#define STRESS_STRESS_H

#include "../support/host.h"
#include "../support/random.h"
#include "sheaf/sheaf.h"

#include <inttypes.h>

typedef enum job {
    RADIUS,
    RADII,
    NEAREST,
    BOXES,
    CHUNKS,
    REFIT,
    CLUSTERS,
    MOMENTS,
    PAIRS,
    FILTERS, /* Outliers, or the distance from another cloud. */
    VISIT,
    VIEW, /* A producer that searches through sheaf/query.h. */
    THIN,
    SELECT,
    EXPAND,
    JOBS,
    FIRST_WITHOUT_ROWS = CLUSTERS,
    FIRST_WITHOUT_TREE = THIN
} job;
extern const char *const job_names[JOBS];

/* A cloud in host memory, and a job with all its options. */
typedef struct scene {
    job job;
    uint64_t seed;
    sheaf_points points, queries, upper;
    sheaf_tree_options tree;
    sheaf_radius_options search;
    int64_t k, offsets[3], query_offsets[3];
    double *radii, table[4];
    uint8_t *types;
    float cells[2][3][3];
    uint8_t periodic_axes[2][3];
    uint8_t *batch, *query_batch; /* What the offsets say, for each point. */
} scene;

/* About `mean_row` entries for each of `count` points, or fewer where entries are large. */
scene *scene_draw(job kind, uint64_t seed, int64_t count, double mean_row);
void scene_free(scene *s);

/* A number below `ways` that is the same in every run of a scene. */
static inline int choice(const scene *s, int ways) {
    return (int)(mix_bits(s->seed) % (uint64_t)ways);
}

/* A stream of a scene's bare indices then has about five chunks. */
static inline size_t budget_for(const scene *s) {
    return (size_t)(s->points.count * s->k) * sizeof(int32_t) / 5 + 4096;
}

/* What every device, instruction set and builder must agree on. */
typedef struct digest {
    int64_t entries;
    uint64_t hash;
} digest;

static inline bool digests_equal(digest a, digest b) {
    return a.entries == b.entries && a.hash == b.hash;
}

/* Builds, does the job and frees all that it made. `seed` varies what must not change the result:
 * the builder, the strategy, whether the tree is lazy and how a batch is given. */
sheaf_status scene_run(const scene *s, sheaf_context *ctx, uint64_t seed, digest *result);

/* Its parts for the jobs that give no rows, and for those that take no tree. */
sheaf_status digest_answer(const scene *s, sheaf_context *ctx, const sheaf_tree *tree, rng *random,
                           digest *result);
sheaf_status digest_without_tree(const scene *s, sheaf_context *ctx, digest *result);

/* Stirs element `at` of an array, if there is one, into a hash. `bytes` is a multiple of four. */
uint64_t hash_more(uint64_t hash, const void *array, int64_t at, size_t bytes);

/* These end the program on a failure. */
digest scene_digest(const scene *s, sheaf_context *ctx, uint64_t seed);
sheaf_context *context_from(sheaf_context_options options);

typedef struct settings {
    sheaf_device device;
    uint64_t seed;
    int64_t steps, entries, scenes;
} settings;

/* Each prints a line, or ends the program with what went wrong. */
void fail_each_allocation(const settings *given);
void run_many_contexts(const settings *given);
void run_many_steps(const settings *given);
void compare_with_cpu(const settings *given);

#endif
