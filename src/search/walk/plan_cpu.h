/* Listing rows on CPU threads. The count pass walks the tree for each group of queries. It saves
 * the hits, which are bit masks and so far smaller than the rows, or it parks the rows. The fill
 * pass writes the rows from the hits, and walks again only for the groups that were not kept. */
#ifndef SHEAF_SEARCH_WALK_PLAN_CPU_H
#define SHEAF_SEARCH_WALK_PLAN_CPU_H

#include "rows/hold/saved_cpu.h"
#include "rows/list.h"
#include "search/walk/hits_cpu.h"

typedef struct sheaf_plan {
    sheaf_walk walk;
    const sheaf_search_loops *loops;
    sheaf_saved *saved;
    bool *parked;
    const sheaf_tags *tags;
    /* Groups set the order inside rows, so they must not depend on the number of threads. */
    int group_size;
    int64_t groups, groups_per_task;
} sheaf_plan;

/* With nothing about rows, and with it. */
sheaf_plan sheaf_plan_search(sheaf_context *ctx, const sheaf_search *search);
sheaf_plan sheaf_plan_list(sheaf_context *ctx, const sheaf_list *list);

static inline size_t sheaf_saved_bytes(const sheaf_hits *hits) {
    return sizeof hits->has + hits->has.chunks * sizeof *hits->chunks +
           hits->has.pieces * sizeof *hits->pieces + hits->has.runs * sizeof *hits->runs;
}

void sheaf_save_hits(sheaf_saver *saver, const sheaf_hits *hits);

/* Appends a chain of saved hits to the rows. */
void sheaf_write_saved(const sheaf_plan *s, const sheaf_record *record, sheaf_row_writer *writer);

static inline int64_t sheaf_task_count(const sheaf_plan *s) {
    return sheaf_ceil_div(s->groups, s->groups_per_task);
}

/* The least time that one thread takes over a pass. */
static inline int64_t sheaf_least_ns(const sheaf_plan *s) {
    enum { NS_A_QUERY = 20 };
    return s->walk.queries.points * NS_A_QUERY;
}

static inline int64_t sheaf_task_end(const sheaf_plan *s, int64_t task) {
    return sheaf_least((task + 1) * s->groups_per_task, s->groups);
}

static inline sheaf_group sheaf_group_at(const sheaf_plan *s, int64_t number) {
    int64_t first = number * s->group_size;
    int64_t count = sheaf_least(s->group_size, s->walk.queries.points - first);
    return (sheaf_group){(int32_t)(first / SHEAF_WIDTH), sheaf_live_lanes(count)
                                                             << first % SHEAF_WIDTH};
}

/* The row of each lane of the group's leaf. */
static inline const int32_t *sheaf_rows_of(const sheaf_plan *s, sheaf_group group) {
    return s->walk.queries.ids + (int64_t)group.leaf * SHEAF_WIDTH;
}

#endif
