/* sheaf, used as a program that searches frame after frame would use it. */
#include "bench.h"

#include <stdlib.h>

typedef struct state {
    sheaf_context *ctx;
    sheaf_points points;
    sheaf_builder builder;
    sheaf_radius_options search;
    sheaf_tree *tree;
    sheaf_rows rows;
} state;

static void *open_sheaf(const workload *w, sheaf_device device, sheaf_builder builder) {
    state *s = allocate(1, sizeof *s);
    *s = (state){.points = w->points, .builder = builder, .search = w->search};
    if (device == SHEAF_DEVICE_GPU && w->device_points) {
        s->points = sheaf_points_on_device(s->points);
        s->points.data = w->device_points;
        if (w->device_queries) {
            s->search.queries = sheaf_points_on_device(s->search.queries);
            s->search.queries.data = w->device_queries;
        }
    }
    sheaf_error error;
    if (sheaf_context_create(
            &SHEAF_CONTEXT(.device = device, .threads = w->threads, .simd = w->simd), &s->ctx,
            &error))
        die("%s", error.message);
    return s;
}

static void build(void *data) {
    state *s = data;
    sheaf_tree_destroy(s->tree);
    if (sheaf_tree_build(s->ctx, s->points, &SHEAF_TREE(.builder = s->builder), &s->tree))
        die("%s", sheaf_last_error(s->ctx));
}

static sheaf_rows search(void *data) {
    state *s = data;
    if (sheaf_search_radius(s->ctx, s->tree, &s->search, &s->rows))
        die("%s", sheaf_last_error(s->ctx));
    return s->rows;
}

static size_t peak_bytes(void *data) {
    const state *s = data;
    return sheaf_context_usage(s->ctx, sheaf_context_memory(s->ctx)).peak;
}

static void close_sheaf(void *data) {
    state *s = data;
    sheaf_rows_free(&s->rows);
    sheaf_tree_destroy(s->tree);
    sheaf_context_destroy(s->ctx);
    free(s);
}

const method sheaf_method = {open_sheaf, build, search, peak_bytes, close_sheaf, NULL};

const method *peer_method(bool gpu) {
    const method *peers[2] = {NULL, NULL};
#ifdef NANOFLANN_VERSION_TEXT
    peers[false] = &nanoflann_method;
#endif
#ifdef SHEAF_WITH_CUDA
    peers[true] = &cell_list_method;
#endif
    return peers[gpu];
}
