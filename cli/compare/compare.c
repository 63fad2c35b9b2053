/* sheaf compare: one range search on one thread, on all, and on the GPU. */
#include "compare/comparison.h"
#include "progress.h"
#include "sample.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static comparison measured;

static outcome find_gpu(const job *j) {
    sheaf_context *ctx = NULL;
    sheaf_error error = {"left out by --device cpu"};
    double start = now();
    if (j->request->device != SHEAF_DEVICE_CPU)
        measured.has_gpu =
            !sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU), &ctx, &error);
    measured.start_seconds = now() - start;
    snprintf(measured.gpu, sizeof measured.gpu, "%s",
             ctx ? sheaf_context_name(ctx) : error.message);
    sheaf_context_destroy(ctx);
    if (j->request->device == SHEAF_DEVICE_GPU && !measured.has_gpu)
        return FAIL("--device gpu: %s", error.message);
    return DONE;
}

static void add_way(sheaf_device device, int32_t threads, int builder, int strategy) {
    way *w = &measured.ways[measured.way_count++];
    *w = (way){device, threads, builder, strategy, ""};
    const char *tree = builder == SHEAF_BUILDER_KD ? "kd-tree" : "curve";
    if (device == SHEAF_DEVICE_CPU)
        snprintf(w->name, sizeof w->name, "CPU %s, %d thread%s", tree, threads,
                 threads == 1 ? "" : "s");
    else
        snprintf(w->name, sizeof w->name, "GPU %s, %s", tree, sheaf_strategy_name(strategy));
}

static void list_ways(int32_t threads) {
    add_way(SHEAF_DEVICE_CPU, 1, SHEAF_BUILDER_KD, SHEAF_STRATEGY_AUTO);
    if (threads > 1)
        add_way(SHEAF_DEVICE_CPU, threads, SHEAF_BUILDER_KD, SHEAF_STRATEGY_AUTO);
    add_way(SHEAF_DEVICE_CPU, threads, SHEAF_BUILDER_CURVE, SHEAF_STRATEGY_AUTO);
    if (!measured.has_gpu)
        return;
    if (given(SWEEP))
        add_way(SHEAF_DEVICE_GPU, threads, SHEAF_BUILDER_KD, SHEAF_STRATEGY_AUTO);
    else
        for (int s = SHEAF_STRATEGY_APPEND; s <= SHEAF_STRATEGY_SINGLE_PASS; s++)
            add_way(SHEAF_DEVICE_GPU, threads, SHEAF_BUILDER_KD, s);
    add_way(SHEAF_DEVICE_GPU, threads, SHEAF_BUILDER_CURVE, SHEAF_STRATEGY_AUTO);
}

static outcome measure(job *j, sheaf_points points) {
    measured.sizes[measured.size_count] = points.count;
    return run_trials(j, points, measured.ways, measured.way_count,
                      measured.timings[measured.size_count++]);
}

static int by_index(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* A stretch from the middle of the tree's order is a compact piece of the cloud, as dense as it was
 * there. Its points go back into the file's order. Each stretch holds the one before, so sorting it
 * in place spoils none that follows. */
static outcome measure_piece(job *j, sheaf_points cloud, int32_t *chosen, int64_t count) {
    qsort(chosen, (size_t)count, sizeof *chosen, by_index);
    char *piece = malloc((size_t)(count * cloud.stride));
    if (!piece)
        return FAIL("--sweep: out of memory for %" PRId64 " points", count);
    for (int64_t i = 0; i < count; i++)
        memcpy(piece + i * cloud.stride, (const char *)cloud.data + chosen[i] * cloud.stride,
               (size_t)cloud.stride);
    cloud.data = piece;
    cloud.count = count;
    outcome done = measure(j, cloud);
    free(piece);
    return done;
}

/* 100, 300, 1,000 and so on, while that is well short of the whole. */
static outcome measure_pieces(job *j, sheaf_points cloud) {
    enum { LEAF = 32 }; /* The points within a leaf are in no order, so a piece starts with one. */
    int32_t *order = j->owned[INDICES] = calloc((size_t)cloud.count + 1, sizeof *order);
    if (!order)
        return FAIL("--sweep: out of memory for %" PRId64 " points", cloud.count);
    TRY(check_search(j, sheaf_tree_build(j->ctx, cloud, NULL, &j->tree)));
    TRY(check_search(j, sheaf_tree_order(j->ctx, j->tree, order, SHEAF_MEMORY_HOST)));
    int64_t finite = cloud.count;
    while (finite > 0 && !is_finite(&cloud, order[finite - 1]))
        finite--;
    for (int64_t count = 100; count * 3 / 2 <= finite;
         count = count % 3 ? count * 3 : count / 3 * 10)
        TRY(measure_piece(j, cloud, order + (finite - count) / 2 / LEAF * LEAF, count));
    return DONE;
}

static outcome search(job *j) {
    sheaf_points cloud = input_points(&j->in, CLOUD);
    if (given(SWEEP) && j->in.batches)
        return FAIL("--sweep: cuts pieces from one cloud, but %s has %" PRId64 " frames",
                    flags[CLOUD].given, j->in.batches);
    TRY(find_gpu(j));
    list_ways(sheaf_context_threads(j->ctx));
    if (given(SWEEP))
        TRY(measure_pieces(j, cloud));
    TRY(measure(j, cloud));
    j->totals = measured.timings[measured.size_count - 1][0].totals;
    return DONE;
}

static void describe(const job *j) {
    describe_comparison(j, &measured);
}

static outcome plot(const job *j, FILE *svg) {
    plot_comparison(j, &measured, svg);
    return DONE;
}

const command COMPARE_COMMAND = {
    .name = "compare",
    .known_as = "bench benchmark time",
    .usage = "CLOUD -r R",
    .purpose = "Times one search on one thread, on all of them and on the GPU.",
    .details = "Every way must give the same rows. Times are medians, after a run to warm up.\n"
               "A usable GPU is timed unless --device is cpu. --plot draws an .svg chart.",
    .examples = "  sheaf compare scan.laz -r 0.5 --plot times.svg\n"
                "  sheaf compare scan.laz -r 0.5 --sweep\n"
                "  sheaf compare city.las --boxes plots.csv --json",
    .flags = (const flag_id[]){CLOUD, RADIUS, BOXES, QUERY_BATCHES, CELL, PERIODIC, SWEEP, PLOT,
                               JSON, DEVICE, THREADS, NO_FLAG},
    .required = {{RADIUS, "the radius"}},
    .own_trees = true,
    .search = search,
    .describe = describe,
    .plot_format = &SVG_PLOT,
    .plot = plot};
