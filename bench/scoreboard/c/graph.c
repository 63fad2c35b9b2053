/* One build and one search into fixed buffers, recorded once as a CUDA graph and then replayed. */
#include "run.h"
#include "support/device.h"

#include <stdlib.h>

enum { LONGEST_MEAN_ROW = 64 };

typedef struct recording {
    sheaf_context *ctx; /* On a stream of its own, since stream 0 cannot be recorded. */
    void *stream, *graph;
} recording;

static void release(void *state) {
    recording *s = state;
    graph_destroy(s->graph);
    sheaf_context_destroy(s->ctx);
    stream_destroy(s->stream);
    free(s);
}

static recording *record(run *r) {
    sheaf_points cloud = points(r, "points");
    int64_t room = LONGEST_MEAN_ROW * cloud.count, words = sizeof(sheaf_totals) / sizeof(int64_t);
    sheaf_buffers buffers =
        SHEAF_BUFFERS(.memory = SHEAF_MEMORY_DEVICE, .capacity = room,
                      .offsets = output(r, "offsets", cloud.count + 1, 1, SHEAF_INT64),
                      .indices = output(r, "indices", room, 1, SHEAF_INT32),
                      .device_totals = output(r, "totals", words, 1, SHEAF_INT64));
    recording *s = allocate(1, sizeof *s);
    s->stream = stream_create();
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU, .stream = s->stream),
                             &s->ctx, &r->error))
        die("%s", r->error.message);

    sheaf_tree *tree;
    graph_start(s->stream);
    /* The curve builder would wait for the host. */
    if (sheaf_tree_build(s->ctx, cloud, &SHEAF_TREE(.builder = SHEAF_BUILDER_KD), &tree) ||
        sheaf_search_radius_into(s->ctx, tree, &SHEAF_RADIUS(.radius = number(r, "r")), &buffers,
                                 NULL))
        die("%s", sheaf_last_error(s->ctx));
    sheaf_tree_destroy(tree);
    s->graph = graph_end(s->stream);
    return s;
}

sheaf_status graph_radius(run *r) {
    if (!r->state) {
        r->state = record(r);
        r->release = release;
    }
    graph_launch(((recording *)r->state)->graph, NULL);
    return SHEAF_OK;
}
