/* The nearest on CPU threads. Each query walks the tree alone (descent_loops.h) and keeps a list of
 * candidates (candidate_loops.h), which it hands to a use when they are its nearest, in order.
 * Queries for one nearest first walk in packets (packet_loops.h), and in many dimensions the
 * queries of a leaf may sweep the tree together (sweep_loops.h). */
#ifndef SHEAF_SEARCH_NEAREST_NEAREST_CPU_H
#define SHEAF_SEARCH_NEAREST_NEAREST_CPU_H

#include "search/request.h"
#include "search/walk/hits_cpu.h"

/* Work on a list longer than this asks between its parts whether to stop. */
enum { SHEAF_LONG_LIST = 4096 };

/* Vectors may read and write this many entries past the end of a list. */
enum { SHEAF_CANDIDATE_SLACK = 3 * SHEAF_WIDTH };

typedef struct sheaf_candidates {
    double *squares;
    int32_t *positions;
    int32_t *images; /* NULL unless the cell is periodic. */
} sheaf_candidates;

/* A list is cut back to the nearest `wanted` once it has this many. */
static inline int64_t sheaf_most_candidates(int64_t wanted) {
    return wanted + sheaf_greatest(wanted, SHEAF_WIDTH);
}

typedef struct sheaf_nearest_use sheaf_nearest_use;

/* What the walk of a leaf of queries has found for each: see packet_loops.h. */
typedef struct sheaf_packet {
    int32_t leaf;
    uint32_t settled;            /* The lanes whose nearest is surely in their leaf. */
    int64_t leaves[SHEAF_WIDTH]; /* Or -1. */
    double limits[SHEAF_WIDTH];  /* The squares that tie with the nearest. */
    double guess;                /* A limit for the next leaf's. */
} sheaf_packet;

/* What a sweep has found for some lanes of a leaf of queries: see sweep_loops.h. */
typedef struct sheaf_sweep {
    int length; /* Of each lane's list. Zero if the search never sweeps. */
    bool pays;  /* As far as the last query shows. */
    int32_t leaf;
    uint32_t lanes;
    double *keys; /* sheaf_sweep_room for each lane. */
} sheaf_sweep;

/* A list fills whole vectors, and has one more before it. */
static inline int sheaf_sweep_room(const sheaf_sweep *sweep) {
    enum { WIDEST = 8 };
    return (int)sheaf_round_up(sweep->length, WIDEST) + WIDEST;
}

/* One task's search. It takes queries in tree order, so each tells something about the next. */
typedef struct sheaf_seeker {
    const sheaf_walk *walk;
    const sheaf_nearest_use *use;
    int thread;
    int64_t tests, next_question; /* See sheaf_seeker_stops. */
    bool stopped;

    sheaf_query query;
    int64_t wanted, held;
    sheaf_candidates list, spare[2];

    bool follows;  /* Whether queries are close enough for that. */
    double growth; /* From the square to one query's last, to a guess at the next one's bound. */
    /* Of the query before: the leaf of its nearest or -1, and the square to its last. */
    int32_t last_leaf;
    double last_square;

    bool filters; /* Whether a point within the limit may yet fail to match. */
    bool in_packets;
    sheaf_packet packet;
    sheaf_sweep sweep;
} sheaf_seeker;

/* Whether to give up, which it asks the caller after every so many tests. */
static inline bool sheaf_seeker_stops(sheaf_seeker *s) {
    enum { BETWEEN_QUESTIONS = 1024 };
    if (s->tests >= s->next_question) {
        s->stopped = sheaf_is_stopping(s->walk->ctx, s->thread);
        s->next_question = s->tests + BETWEEN_QUESTIONS;
    }
    return s->stopped;
}

/* Both steps are called from any thread. */
struct sheaf_nearest_use {
    /* How many the finite query at a position wants, at most the search's cap. Zero skips it.
     * With a sort, it may be asked twice. */
    int64_t (*begin)(const void *job, const sheaf_scope *scope, int32_t position);
    /* Takes the seeker's `held` candidates. */
    void (*end)(const void *job, const sheaf_seeker *seeker);
    const void *job;
    sheaf_sort sort; /* With none, only the number held is meant. */
};

/* `totals` may be NULL. Its `needed` and `tests` are added to, `max_row` is raised, and the
 * non-finite points and queries are set. */
sheaf_status sheaf_seek_nearest_cpu(sheaf_context *ctx, const sheaf_search *search,
                                    const sheaf_nearest_use *use, sheaf_totals *totals);

#endif
