#include "search/walk/use.h"

#include "search/walk/images.h"
#include "search/walk/plan_cpu.h"

/* Workers take this many groups at a time, which share a node_list. */
enum { GROUPS_AT_A_TIME = SHEAF_WIDTH };

typedef struct usage {
    sheaf_context *ctx;
    sheaf_plan walk;
    const void *job;
    const sheaf_steps *steps;
    sheaf_use_plan plan;
} usage;

/* One task's. */
typedef struct worker {
    const usage *use;
    sheaf_walker walker;
    sheaf_image image;
    sheaf_totals totals;
    int64_t found[SHEAF_WIDTH];
    sheaf_turn turns[SHEAF_WIDTH];
} worker;

static void use_lane(void *data, int lane, const int32_t *positions, int count) {
    worker *t = data;
    t->use->steps->hits(&t->turns[lane], positions, count, &t->image);
    t->found[lane] += count;
    t->walker.satisfied |= (uint32_t)t->turns[lane].query.satisfied << lane;
}

static uint32_t prune(void *data, uint32_t lanes, int level, int32_t node, uint32_t boxes) {
    worker *t = data;
    return t->use->steps->prune(t->turns, lanes, level, node, boxes);
}

static void use_hits(void *data, const sheaf_hits *hits) {
    worker *t = data;
    const sheaf_plan *s = &t->use->walk;
    const sheaf_scope *scope = s->walk.scope;
    if (hits->has.lanes && (hits->has.image != t->image.code || scope->lattices)) {
        const int32_t position = t->turns[__builtin_ctz(hits->has.lanes)].query.position;
        t->image = sheaf_image_from(sheaf_lattice_at(scope, position), hits->has.image);
    }
    if (hits->has.chunks)
        s->loops->spread(hits, use_lane, t);
    for (uint32_t left = hits->has.runs ? hits->has.lanes : 0; left; left &= left - 1)
        for (int i = 0, lane = __builtin_ctz(left); i < hits->has.runs; i++) {
            t->use->steps->run(&t->turns[lane], hits->runs[i], &t->image);
            t->found[lane] += hits->runs[i].count;
            t->walker.satisfied |= (uint32_t)t->turns[lane].query.satisfied << lane;
        }
}

static void use_group(worker *t, sheaf_group group) {
    const sheaf_plan *s = &t->use->walk;
    if (t->use->plan.leaves && !t->use->plan.leaves[group.leaf])
        return;
    for (uint32_t left = group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        sheaf_query_load(s->walk.scope, group.leaf * SHEAF_WIDTH + lane, &t->turns[lane].query);
        if (!t->use->steps->begin(&t->turns[lane]))
            group.lanes ^= 1u << lane;
        t->found[lane] = 0;
    }
    t->walker.satisfied = 0;
    t->totals.tests += s->loops->walk(&s->walk, group, &t->walker, use_hits, t);
    for (uint32_t left = group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (t->use->steps->end)
            t->use->steps->end(&t->turns[lane]);
        t->totals.needed += t->found[lane];
        t->totals.max_row = sheaf_greatest(t->totals.max_row, t->found[lane]);
    }
}

static void use_task(void *data, int64_t task, int thread) {
    const usage *use = data;
    const sheaf_plan *s = &use->walk;
    worker t;
    memset(&t, 0, sizeof t);
    t.use = use;
    t.walker = SHEAF_WALKER(thread);
    t.walker.prune = use->steps->prune ? prune : NULL;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++) {
        t.turns[lane].scope = s->walk.scope;
        t.turns[lane].job = use->job;
        t.turns[lane].query.lane_number = (int32_t)task * SHEAF_WIDTH + lane;
    }
    int64_t tasks = sheaf_task_count(s), step = use->plan.workers ? use->plan.workers : tasks;
    for (int64_t next = task; next < tasks; next += step)
        for (int64_t g = next * s->groups_per_task; g < sheaf_task_end(s, next); g++)
            if (!sheaf_is_stopping(use->ctx, thread))
                use_group(&t, sheaf_group_at(s, g));
    if (use->plan.totals) {
        sheaf_atomic_add(&use->plan.totals->needed, t.totals.needed);
        sheaf_atomic_add(&use->plan.totals->tests, t.totals.tests);
        sheaf_atomic_max(&use->plan.totals->max_row, t.totals.max_row);
    }
}

sheaf_status sheaf_use_cpu(sheaf_context *ctx, const sheaf_search *search, const void *job,
                           const sheaf_steps *steps, sheaf_use_plan plan) {
    usage use = {ctx, sheaf_plan_search(ctx, search), job, steps, plan};
    /* Which queries share a lane number must not depend on the number of threads. */
    if (plan.workers)
        use.walk.groups_per_task =
            sheaf_least(sheaf_greatest(use.walk.groups / plan.workers, 1), GROUPS_AT_A_TIME);
    int64_t tasks = sheaf_task_count(&use.walk);
    sheaf_run_stoppable(ctx, plan.workers ? sheaf_least(plan.workers, tasks) : tasks,
                        sheaf_least_ns(&use.walk), use_task, &use);
    if (plan.totals) {
        plan.totals->nonfinite_points = search->tree->count - search->tree->finite;
        plan.totals->nonfinite_queries = search->queries->count - search->queries->finite;
    }
    return sheaf_stop_status(ctx);
}
