/* One breadth-first step: the unvisited neighbours of a frontier, in a graph with a few hubs.
 *
 * A vertex knows its degree, so the producer has the sized form, and a whole warp shares a hub's
 * edges. Built by nvcc, it runs on a GPU or CPU threads; built as C, on CPU threads. */
#include "example.h"

typedef struct step {
    const int32_t *frontier;
    const int32_t *first_edge, *targets; /* The graph, as CSR. */
    const bool *visited;
} step;

SHEAF_PURE int64_t degree(int64_t i, const step *in) {
    int32_t vertex = in->frontier[i];
    return in->first_edge[vertex + 1] - in->first_edge[vertex];
}

/* Each edge must give a record, so one to a visited vertex gives -1. */
SHEAF_PURE int32_t follow_edge(int64_t i, int64_t j, const step *in) {
    int32_t target = in->targets[in->first_edge[in->frontier[i]] + j];
    return in->visited[target] ? -1 : target;
}
SHEAF_SIZED_PRODUCER(edge_follower, degree, follow_edge, step, int32_t);

enum { VERTICES = 200000, FRONTIER = 20000, HUBS = 4, HUB_DEGREE = 100000, USUAL_DEGREE = 8 };
static int32_t first_edge[VERTICES + 1], targets[VERTICES * USUAL_DEGREE + HUBS * HUB_DEGREE];
static int32_t frontier[FRONTIER];
static bool visited[VERTICES];

static void make_graph(void) {
    int32_t edges = 0;
    for (int vertex = 0; vertex < VERTICES; vertex++) {
        bool hub = vertex % (VERTICES / HUBS) == 0;
        for (int left = hub ? HUB_DEGREE : random_below(USUAL_DEGREE + 1); left > 0; left--)
            targets[edges++] = random_below(VERTICES);
        first_edge[vertex + 1] = edges;
    }
    for (int i = 0; i < FRONTIER; i++) {
        frontier[i] = i * (VERTICES / FRONTIER);
        visited[frontier[i]] = true;
    }
}

static bool matches_plain_loop(const int32_t *reached, int64_t count) {
    int64_t k = 0;
    for (int i = 0; i < FRONTIER; i++)
        for (int32_t edge = first_edge[frontier[i]]; edge < first_edge[frontier[i] + 1]; edge++)
            if (!visited[targets[edge]] && (k == count || reached[k++] != targets[edge]))
                return false;
    return k == count;
}

int main(void) {
    make_graph();
    sheaf_context *ctx = start(NULL);
    step in = {(const int32_t *)upload(ctx, frontier, sizeof frontier),
               (const int32_t *)upload(ctx, first_edge, sizeof first_edge),
               (const int32_t *)upload(ctx, targets, sizeof targets),
               (const bool *)upload(ctx, visited, sizeof visited)};

    /* The far end of every edge, left where it was made. */
    sheaf_collect_options follow = {sizeof follow};
    follow.items = FRONTIER;
    follow.data = &in;
    follow.memory = sheaf_context_memory(ctx);
    sheaf_records ends = {0};
    check(ctx, sheaf_collect(ctx, &edge_follower, &follow, &ends));

    /* Those that are not -1, on the host. A vertex comes once for each edge to it. */
    sheaf_array all = {ends.records, ends.totals.stored, SHEAF_INT32, ends.memory};
    sheaf_select_options unvisited = {sizeof unvisited};
    unvisited.keep = SHEAF_GREATER_EQUAL;
    unvisited.than = sheaf_int(0);
    unvisited.memory = SHEAF_MEMORY_HOST;
    sheaf_records reached = {0};
    check(ctx, sheaf_array_select(ctx, all, &unvisited, &reached));

    printf("%d vertices have %lld edges, at most %lld from one; %lld reach an unvisited vertex.\n",
           FRONTIER, (long long)ends.totals.stored, (long long)ends.totals.max_row,
           (long long)reached.totals.stored);
    bool agrees = matches_plain_loop((const int32_t *)reached.records, reached.totals.stored);
    sheaf_records_free(&reached);
    sheaf_records_free(&ends);
    return finish(ctx, agrees);
}
