#include "search/nearest/nearest_cpu.h"

#include "search/walk/plan_cpu.h"
#include "sheaf/kernel.h"

typedef struct seeking {
    sheaf_plan plan;
    sheaf_seeker model;
    sheaf_totals *totals;
    int64_t per_task, tasks;
    int64_t workers; /* Zero if every thread has a room. */
    char *rooms;
    size_t room_bytes;
    int64_t room; /* The candidates that a list has room for. */
} seeking;

/* Shares a room out to a seeker's lists, and returns the bytes that they take. */
static size_t share_out(const seeking *job, char *room, sheaf_seeker *s) {
    sheaf_candidates *lists[] = {&s->list, &s->spare[0], &s->spare[1]};
    const size_t words = (size_t)job->room * sizeof(int32_t);
    const bool periodic = job->plan.walk.scope->lattice.periodic;
    size_t end = 0;
    for (int i = 0; i < 3; i++) {
        size_t at = sheaf_carve(&end, (3 + periodic) * words);
        if (room)
            *lists[i] =
                (sheaf_candidates){(double *)(room + at), (int32_t *)(room + at + 2 * words),
                                   periodic ? (int32_t *)(room + at + 3 * words) : NULL};
    }
    const size_t keys = s->sweep.length ? (size_t)sheaf_sweep_room(&s->sweep) * SHEAF_WIDTH : 0;
    const size_t at = sheaf_carve(&end, keys * sizeof(double));
    if (room)
        s->sweep.keys = (double *)(room + at);
    return end;
}

static void seek_task(void *data, int64_t task, int thread) {
    const seeking *job = data;
    const sheaf_walk *walk = &job->plan.walk;
    const sheaf_nearest_use *use = job->model.use;
    sheaf_seeker s = job->model;
    s.thread = thread;
    share_out(job, job->rooms + (size_t)(job->workers ? task : thread) * job->room_bytes, &s);
    if (sheaf_is_stopping(walk->ctx, thread))
        return;
    int64_t needed = 0, max_row = 0;
    for (; task < job->tasks; task += job->workers ? job->workers : job->tasks) {
        int64_t end = sheaf_least((task + 1) * job->per_task, walk->queries.points);
        for (int64_t position = task * job->per_task; position < end; position++) {
            s.wanted = use->begin(use->job, walk->scope, (int32_t)position);
            if (!s.wanted)
                continue;
            sheaf_query_load(walk->scope, (int32_t)position, &s.query);
            job->plan.loops->seek(&s);
            if (sheaf_seeker_stops(&s))
                return;
            use->end(use->job, &s);
            needed += s.held;
            max_row = sheaf_greatest(max_row, s.held);
        }
    }
    if (job->totals) {
        sheaf_atomic_add(&job->totals->needed, needed);
        sheaf_atomic_add(&job->totals->tests, s.tests);
        sheaf_atomic_max(&job->totals->max_row, max_row);
    }
}

/* The volume that holds k points varies from one query to the next by about 1 / sqrt(k) of itself.
 * Clouds in three dimensions are mostly surfaces. In more, a guess that falls short costs a second
 * walk of much of the tree, so it is as generous. */
static double growth_for(const sheaf_measure *measure, int64_t k) {
    const double deviations = 2.4, dims = fmin(measure->dims, 2);
    return sheaf_size_of(measure, pow(1 + deviations / sqrt((double)k), 1 / dims));
}

/* Only images can make a row longer than the cloud. A cap that allows it may be far above any row,
 * so the queries are then asked what they want. */
static int64_t longest_list(const sheaf_search *search, const sheaf_nearest_use *use) {
    const sheaf_scope *scope = &search->scope;
    int64_t k = search->question.options.cap;
    if (!use->sort)
        return 0;
    if (!scope->lattice.periodic)
        return sheaf_least(sheaf_most_candidates(k), scope->tree.finite);
    if (k > scope->tree.finite) {
        k = 0;
        for (int32_t position = 0; position < scope->queries.finite; position++)
            k = sheaf_greatest(k, use->begin(use->job, scope, position));
    }
    return sheaf_most_candidates(k);
}

/* The points that a sweep keeps beyond the k nearest, since the screen's rounding may not tell them
 * apart. That grows with the dimensions, while the gaps between neighbours shrink. */
static int spare_for(int dims, int64_t k) {
    return (int)(dims * sqrt((double)k) / 256);
}

/* How every task's seeker starts. */
static sheaf_seeker first_seeker(const sheaf_walk *walk, const sheaf_nearest_use *use, int64_t k) {
    enum { SPARSE = 16 }; /* With more points for each query, one says little about the next. */
    enum { MOST_SWEPT = 200 }; /* A sweep keeps its lists in order by insertion. */
    const sheaf_scope *scope = walk->scope;
    sheaf_seeker s = {
        .walk = walk, .use = use, .last_leaf = -1, .packet = {.leaf = -1, .guess = INFINITY}};
    s.follows = walk->queries.points * SPARSE >= walk->tree.points;
    s.growth = growth_for(&scope->measure, k);
    s.filters = scope->measure.norm == SHEAF_NORM_POWERS || sheaf_has_pair_rule(scope) ||
                sheaf_scope_filters(scope);
    s.in_packets = k == 1 && use->sort && s.follows && walk->tree.points &&
                   sheaf_scope_is_plain(scope) && !scope->measure.general && !s.filters &&
                   !scope->exclude_self;
    if (sheaf_scope_is_screened(scope) && k <= MOST_SWEPT && use->sort && !s.filters &&
        !scope->values)
        s.sweep.length = (int)k + 1 + spare_for(scope->measure.dims, k);
    return s;
}

sheaf_status sheaf_seek_nearest_cpu(sheaf_context *ctx, const sheaf_search *search,
                                    const sheaf_nearest_use *use, sheaf_totals *totals) {
    enum {
        TASKS_A_THREAD = 32,
        LEAST_TASK = 512, /* Neighbours. */
        MOST_TASK = 4096, /* Queries. */
        BYTES_A_POINT = 128,
        BYTES_A_THREAD = 1 << 20
    };
    const sheaf_scope *scope = &search->scope;
    const int64_t k = search->question.options.cap;
    const int64_t points = scope->tree.finite, queries = scope->queries.finite;
    seeking job = {.plan = sheaf_plan_search(ctx, search), .totals = totals};
    job.model = first_seeker(&job.plan.walk, use, k);
    job.per_task = sheaf_least(
        sheaf_greatest(queries / ((int64_t)ctx->threads * TASKS_A_THREAD), LEAST_TASK / k + 1),
        MOST_TASK);
    if (job.model.sweep.length) /* Whole leaves, and enough that the first query matters little. */
        job.per_task = sheaf_round_up(job.per_task, 4 * (int64_t)SHEAF_WIDTH);
    job.tasks = sheaf_ceil_div(queries, job.per_task);

    job.room = sheaf_round_up(longest_list(search, use) + SHEAF_CANDIDATE_SLACK, SHEAF_WIDTH);
    job.room_bytes = share_out(&job, NULL, &job.model);
    int64_t rooms =
        (BYTES_A_POINT * points + (int64_t)BYTES_A_THREAD * ctx->threads) / (int64_t)job.room_bytes;
    if (rooms < ctx->threads)
        job.workers = sheaf_greatest(rooms, 1);

    int mark = ctx->scratch_count;
    job.rooms = sheaf_scratch(ctx, SHEAF_MEMORY_HOST,
                              (size_t)(job.workers ? job.workers : ctx->threads) * job.room_bytes,
                              "the nearest candidates");
    if (!job.rooms)
        return SHEAF_ERROR_MEMORY;
    sheaf_team_run(ctx->team, job.workers ? job.workers : job.tasks, sheaf_least_ns(&job.plan),
                   seek_task, &job);
    if (totals) {
        totals->nonfinite_points = search->tree->count - points;
        totals->nonfinite_queries = search->queries->count - queries;
    }
    sheaf_scratch_release(ctx, mark);
    return sheaf_stop_status(ctx);
}
