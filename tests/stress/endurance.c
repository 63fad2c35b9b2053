/* Many contexts at once, and one context for a long time. */
#include "../support/device.h"
#include "stress.h"

#include <malloc.h>
#include <stdio.h>

enum {
    CONTEXTS = 16,
    MEAN_ROW = 12,
    FEWEST_POINTS = 50,
    MORE_POINTS = 40,
    SCENES = JOBS + JOBS / 2
};

typedef struct repertoire {
    const settings *given;
    scene *scenes[SCENES];
    digest right[SCENES];
} repertoire;

static repertoire repertoire_draw(const settings *given) {
    repertoire r = {.given = given};
    sheaf_context *cpu = context_from(SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
    for (int i = 0; i < SCENES; i++) {
        r.scenes[i] = scene_draw(i % JOBS, given->seed + (uint64_t)i,
                                 FEWEST_POINTS + i * MORE_POINTS, MEAN_ROW);
        r.right[i] = scene_digest(r.scenes[i], cpu, 0);
    }
    sheaf_context_destroy(cpu);
    return r;
}

static void repertoire_free(const repertoire *r) {
    for (int i = 0; i < SCENES; i++)
        scene_free(r->scenes[i]);
}

static void perform(const repertoire *r, sheaf_context *ctx, int64_t step) {
    int64_t i = step % SCENES;
    if (!digests_equal(scene_digest(r->scenes[i], ctx, (uint64_t)i), r->right[i]))
        die("%s, scene %" PRIu64 ": the result of step %" PRId64 " is wrong",
            job_names[r->scenes[i]->job], r->scenes[i]->seed, step);
}

static void use_own_context(void *data, int64_t number, int64_t end) {
    (void)end;
    const repertoire *r = data;
    void *stream = r->given->device == SHEAF_DEVICE_GPU ? stream_create() : NULL;
    sheaf_context *ctx =
        context_from(SHEAF_CONTEXT(.device = r->given->device, .threads = 2, .stream = stream));
    for (int64_t step = 0; step < r->given->steps / CONTEXTS; step++)
        perform(r, ctx, number + step);
    sheaf_context_destroy(ctx);
    stream_destroy(stream);
}

void run_many_contexts(const settings *given) {
    repertoire r = repertoire_draw(given);
    parallel_for(CONTEXTS, CONTEXTS, 1, use_own_context, &r);
    repertoire_free(&r);
    printf("contexts: %d threads made %" PRId64 " steps each\n", CONTEXTS, given->steps / CONTEXTS);
}

static size_t pooled(const sheaf_context *ctx) {
    return sheaf_context_usage(ctx, SHEAF_MEMORY_HOST).peak +
           sheaf_context_usage(ctx, SHEAF_MEMORY_DEVICE).peak;
}

/* The heap also holds whatever the pool does not count, CUDA's own objects among it. */
static size_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

void run_many_steps(const settings *given) {
    /* The least leak, a block in each round of the scenes, passes this by 100,000 steps. */
    enum { WARM_UP = 3 * SCENES, HEAP_SLACK = 128 << 10 };
    repertoire r = repertoire_draw(given);
    sheaf_context *ctx = context_from(SHEAF_CONTEXT(.device = given->device));
    for (int64_t step = 0; step < WARM_UP; step++)
        perform(&r, ctx, step);
    size_t pool = pooled(ctx), heap = heap_in_use();
    int64_t steps = (given->steps + SCENES - 1) / SCENES * SCENES;
    for (int64_t step = 0; step < steps; step++)
        perform(&r, ctx, step);
    if (pooled(ctx) > pool || heap_in_use() > heap + HEAP_SLACK)
        die("memory grew: the pool from %zu to %zu bytes, and the heap from %zu to %zu", pool,
            pooled(ctx), heap, heap_in_use());
    printf("steps: over %" PRId64 ", the pool's peak stayed at %zu bytes, and the heap went from "
           "%zu to %zu\n",
           steps, pool, heap, heap_in_use());
    sheaf_context_destroy(ctx);
    repertoire_free(&r);
}
