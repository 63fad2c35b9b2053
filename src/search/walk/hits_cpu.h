/* What passes between the CPU's walk of a tree and the uses of its hits. */
#ifndef SHEAF_SEARCH_WALK_HITS_CPU_H
#define SHEAF_SEARCH_WALK_HITS_CPU_H

#include "rows/emit/entry.h"
#include "search/nearest/sieve_cpu.h"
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
    bool singly; /* Whether each query that probes the tree measures every node for itself. */
} sheaf_walk;

/* The sheaf_bound of each lane, which the use of the hits may tighten as the walk goes on. */
typedef struct sheaf_lane_bounds {
    double d2[SHEAF_WIDTH], id[SHEAF_WIDTH];
    /* Such a walk hands over one whole leaf at a time, with each lane's squared distances. */
    double squares[SHEAF_WIDTH][SHEAF_WIDTH];
    int32_t wanted; /* Zero, or how many of its nearest hits are all that a lane needs. */
} sheaf_lane_bounds;

/* The sixteen leaves of queries in one node would each find much the same in the upper levels, so
 * the first to walk leaves this for the rest. */
typedef struct sheaf_node_list {
    int32_t owner;                        /* The node of queries, or -1 at first. */
    int count;                            /* Or -1 if there are too many. */
    int32_t nodes[SHEAF_MAX_LISTED];      /* Of level 0. */
    int32_t reached_by[SHEAF_MAX_LISTED]; /* A bit for each leaf of queries. */
} sheaf_node_list;

/* What one task's walks share. */
typedef struct sheaf_walker {
    int thread;
    sheaf_node_list nodes;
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
    int32_t position, id; /* The query's. */
    double query[3];
    int32_t *tags;
    int64_t length;
    sheaf_extent extent;
} sheaf_row;

/* The vector loops of search_loops.h. */
typedef struct sheaf_search_loops {
    /* Hands each hit to `use` once, in an order that only the walk and the group decide. Returns
     * the number of tests. `bounds` is read if the scope has box_ids. */
    int64_t (*walk)(const sheaf_walk *walk, sheaf_group group, sheaf_walker *walker,
                    sheaf_lane_bounds *bounds, sheaf_hits_use *use, void *data);
    /* Lists the positions that each lane matches among the candidates, and hands them to `use`. */
    void (*spread)(const sheaf_hits *hits, sheaf_lane_use *use, void *data);
    /* Adds a leaf's hits to the lanes' sieves, and tightens their bounds. Returns the lanes whose
     * sieves are full of ties, and must be drained. */
    uint32_t (*sift)(sheaf_sieve *sieves, const sheaf_hits *hits, sheaf_lane_bounds *bounds);
    /* Takes out the hits that may be among the nearest, and returns how many they are. `to` has
     * room for k more than the sieve. */
    int (*drain)(sheaf_sieve *sieve, sheaf_slot *to);
    /* Appends hits to the rows of a sheaf_row_writer. */
    sheaf_hits_use *write;
    /* Sorts a row, cuts it to its extent, and writes its indices and measured columns. */
    void (*emit)(const sheaf_emitter *emitter, const sheaf_row *row);
} sheaf_search_loops;

extern const sheaf_search_loops sheaf_search_portable, sheaf_search_avx2, sheaf_search_avx512;

static inline void sheaf_query_at(const sheaf_layout *queries, int32_t leaf, int lane,
                                  double query[3]) {
    for (int axis = 0; axis < 3; axis++)
        query[axis] = sheaf_coordinate(queries, leaf * SHEAF_WIDTH + lane, axis);
}

#endif
