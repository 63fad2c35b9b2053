/* What passes between the CPU's walk of a tree and the uses of its hits. */
#ifndef SHEAF_SEARCH_WALK_HITS_CPU_H
#define SHEAF_SEARCH_WALK_HITS_CPU_H

#include "rows/emit/entry.h"
#include "tree/layout_cpu.h"

/* These keep a set of hits, and the walk's buffers, within the first-level cache. */
enum {
    SHEAF_MAX_CHUNKS = 40,
    SHEAF_MAX_CANDIDATES = SHEAF_MAX_CHUNKS * SHEAF_WIDTH,
    SHEAF_MAX_RUNS = 128,
    SHEAF_MAX_LISTED = 64
};

/* Queries that walk together: some lanes of one leaf of the queries' tree. */
typedef struct sheaf_group {
    int32_t leaf;
    uint32_t lanes;
} sheaf_group;

/* Some points of one leaf. */
typedef struct sheaf_piece {
    int32_t leaf;
    uint32_t lanes;
} sheaf_piece;

/* For each query's lane, a bit for each of sixteen candidates. */
typedef struct sheaf_matches {
    uint16_t matches[SHEAF_WIDTH];
} sheaf_matches;

typedef struct sheaf_hit_counts {
    uint16_t lanes, chunks, pieces, runs;
    int32_t image;
} sheaf_hit_counts;

/* Some of the hits of some lanes of a group. The pieces, end to end, are the candidates, and the
 * chunks say which of them each query matches. Every one of the queries matches every run. */
typedef struct sheaf_hits {
    sheaf_hit_counts has;
    const sheaf_matches *chunks;
    const sheaf_piece *pieces;
    const sheaf_run *runs;
} sheaf_hits;

typedef struct sheaf_walk {
    sheaf_context *ctx; /* To ask whether to stop. */
    sheaf_layout tree, queries;
    const sheaf_scope *scope;
} sheaf_walk;

/* The sixteen leaves of queries in one node would each find much the same in the upper levels, so
 * the first to walk leaves this for the rest. */
typedef struct sheaf_node_list {
    int32_t owner;                        /* The node of queries, or -1 at first. */
    int count;                            /* Or -1 if there are too many. */
    int32_t nodes[SHEAF_MAX_LISTED];      /* Of level 0. */
    int32_t reached_by[SHEAF_MAX_LISTED]; /* A bit for each leaf of queries. */
} sheaf_node_list;

/* Returns those of a node's boxes that some lanes still need. `data` is that of the hits' use. */
typedef uint32_t sheaf_pruner(void *data, uint32_t lanes, int level, int32_t node, uint32_t boxes);

/* What one task's walks share. */
typedef struct sheaf_walker {
    int thread;
    sheaf_node_list nodes;
    /* The use of the hits may set these two, also during a walk. */
    sheaf_pruner *prune;
    uint32_t satisfied; /* Lanes that need no more hits. */
} sheaf_walker;

#define SHEAF_WALKER(on) ((sheaf_walker){.thread = (on), .nodes.owner = -1})

/* The hits last only for the call. */
typedef void sheaf_hits_use(void *data, const sheaf_hits *hits);

typedef void sheaf_lane_use(void *data, int lane, const int32_t *positions, int count);

/* The rows of a group, as they are written. */
typedef struct sheaf_row_writer {
    const sheaf_layout *tree;
    const sheaf_tags *tags;
    uint32_t lanes; /* Those whose rows are wanted. */
    int32_t *next[SHEAF_WIDTH];
    int32_t *bare_end[SHEAF_WIDTH]; /* Of the hits with no shift, which a walk lists first. */
    uint32_t lengths[SHEAF_WIDTH];
    /* Optional. The rows that come next, which are prefetched a lane at a time among the writes. */
    const struct sheaf_row_writer *ahead;
} sheaf_row_writer;

typedef struct sheaf_emitter {
    const sheaf_walk *walk;
    const sheaf_tags *tags; /* They hold positions. */
    const sheaf_columns *columns;
    sheaf_sort sort;
    int thread;
} sheaf_emitter;

/* A whole row of tags. They are in the row's own indices, or with a cap they may be elsewhere. */
typedef struct sheaf_row {
    int32_t position; /* The query's. */
    double query[3];
    int32_t *tags;
    int64_t length;
    sheaf_extent extent;
    int64_t bare; /* This many leading tags are the positions of points with no shift. */
} sheaf_row;

struct sheaf_seeker;
struct sheaf_small_task;

/* The vector loops of search_loops.h. */
typedef struct sheaf_search_loops {
    /* Hands each hit to `use` once, in an order that only the walk and the group decide. Returns
     * the number of tests. */
    int64_t (*walk)(const sheaf_walk *walk, sheaf_group group, sheaf_walker *walker,
                    sheaf_hits_use *use, void *data);
    /* Adds each lane's number of hits to its length. */
    void (*count)(const sheaf_hits *hits, uint32_t lengths[SHEAF_WIDTH]);
    /* Lists the positions that each lane matches among the candidates, and hands them to `use`. */
    void (*spread)(const sheaf_hits *hits, sheaf_lane_use *use, void *data);
    /* Finds the nearest to a seeker's query. */
    void (*seek)(struct sheaf_seeker *seeker);
    /* Appends hits to the rows of a sheaf_row_writer. */
    sheaf_hits_use *write;
    /* Sorts a row, cuts it to its extent, and writes its indices and measured columns. */
    void (*emit)(const sheaf_emitter *emitter, sheaf_row *row);
    /* Counts or fills some rows of a small cloud. */
    void (*sweep)(const struct sheaf_small_task *task);
} sheaf_search_loops;

extern const sheaf_search_loops sheaf_search_portable, sheaf_search_avx2, sheaf_search_avx512;
const sheaf_search_loops *sheaf_loops_for(sheaf_simd simd);

static inline void sheaf_query_at(const sheaf_layout *queries, int32_t leaf, int lane,
                                  double query[3]) {
    for (int axis = 0; axis < 3; axis++)
        query[axis] = sheaf_coordinate(queries, leaf * SHEAF_WIDTH + lane, axis);
}

enum { SHEAF_SCREEN_LEAST_DIMS = 8, SHEAF_SCREEN_MOST_DIMS = 128 };

/* Whether shape/screen_loops.h serves a search. */
static inline bool sheaf_scope_is_screened(const sheaf_scope *scope) {
    const sheaf_measure *measure = &scope->measure;
    return measure->dims >= SHEAF_SCREEN_LEAST_DIMS && measure->dims <= SHEAF_SCREEN_MOST_DIMS &&
           measure->norm == SHEAF_NORM_SQUARES && !measure->boxsize && !scope->box_radii;
}

#endif
