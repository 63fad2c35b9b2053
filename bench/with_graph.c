/* sheaf on a GPU, as a CUDA graph of one build and one search into fixed buffers. */
#include "bench.h"

#include "../tests/support/device.h"

#include <stdlib.h>

enum { LONGEST_MEAN_ROW = 64 };

typedef struct state {
    sheaf_context *ctx;
    space where;
    sheaf_buffers buffers;
    sheaf_rows rows;
    void *graph;
} state;

static void record(state *s, const workload *w) {
    sheaf_points points = sheaf_points_on_device(w->points);
    points.data = w->device_points;
    sheaf_tree *tree;
    graph_start(s->where.stream);
    /* The curve builder would wait for the host. */
    if (sheaf_tree_build(s->ctx, points, &SHEAF_TREE(.builder = SHEAF_BUILDER_KD), &tree) ||
        sheaf_search_radius_into(s->ctx, tree, &w->search, &s->buffers, NULL))
        die("%s", sheaf_last_error(s->ctx));
    sheaf_tree_destroy(tree);
    s->graph = graph_end(s->where.stream);
}

static void *open_graph(const workload *w, sheaf_device device, sheaf_builder builder) {
    (void)builder;
    state *s = allocate(1, sizeof *s);
    space where = {true, stream_create()};
    size_t count = (size_t)w->points.count, room = LONGEST_MEAN_ROW * count;
    *s = (state){.where = where};
    s->buffers = SHEAF_BUFFERS(.memory = SHEAF_MEMORY_DEVICE, .capacity = (int64_t)room,
                               .offsets = space_allocate(where, (count + 1) * sizeof(int64_t)),
                               .indices = space_allocate(where, room * sizeof(int32_t)),
                               .device_totals = space_allocate(where, sizeof(sheaf_totals)));
    s->rows = (sheaf_rows){.count = w->points.count,
                           .memory = SHEAF_MEMORY_DEVICE,
                           .offsets = s->buffers.offsets,
                           .indices = s->buffers.indices};
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = device, .stream = where.stream), &s->ctx,
                             &error))
        die("%s", error.message);
    record(s, w);
    graph_launch(s->graph, where.stream);
    space_read(where, &s->rows.totals, s->buffers.device_totals, sizeof s->rows.totals);
    /* What is verified must come from a replay. */
    space_fill(where, s->buffers.indices, 0, room * sizeof(int32_t));
    stream_wait(where.stream);
    return s;
}

static void build(void *data) {
    (void)data;
}

static sheaf_rows replay(void *data) {
    const state *s = data;
    graph_launch(s->graph, NULL);
    return s->rows;
}

static size_t peak_bytes(void *data) {
    const state *s = data;
    return sheaf_context_usage(s->ctx, SHEAF_MEMORY_DEVICE).peak + result_bytes(&s->rows);
}

static void close_graph(void *data) {
    state *s = data;
    graph_destroy(s->graph);
    sheaf_context_destroy(s->ctx);
    space_free(s->where, s->buffers.offsets);
    space_free(s->where, s->buffers.indices);
    space_free(s->where, s->buffers.device_totals);
    stream_destroy(s->where.stream);
    free(s);
}

const method graph_method = {open_graph, build, replay, peak_bytes, close_graph, NULL};
