/* Searching into the caller's buffers. */
#include "draws.h"
#include "fence.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 256 };
enum { OFFSETS, INDICES, DISTANCES, SHIFTS, VECTORS, EDGES, LENGTHS, TOTALS, ARRAYS };

/* Every array that a call could write, in one block, with guard bytes around each. */
typedef struct arena {
    space where;
    char *block;
    size_t start[ARRAYS + 1];
    sheaf_buffers buffers;
} arena;

static void arena_wipe(const arena *a) {
    space_fill(a->where, a->block, UNTOUCHED, a->start[ARRAYS]);
}

static size_t real_size(request ask) {
    return is_narrow(ask) ? sizeof(float) : sizeof(double);
}

static arena arena_create(space where, const cloud *queries, request ask, int64_t capacity) {
    const size_t rows = (size_t)queries->count, entries = (size_t)capacity;
    const size_t numbers = entries * (size_t)queries->dims;
    const size_t real = real_size(ask), sizes[ARRAYS + 1] = {8, 4, real, 4, real, 8, 8, 8};
    const size_t lengths[ARRAYS] = {rows + 1, entries,     entries, numbers,
                                    numbers,  2 * entries, rows,    sizeof(sheaf_totals) / 8};
    /* Arrays get no more alignment than their type needs. */
    arena a = {.where = where, .start = {GUARD + sizeof(int64_t)}};
    for (int i = 0; i < ARRAYS; i++)
        a.start[i + 1] =
            (a.start[i] + lengths[i] * sizes[i]) / GUARD * GUARD + 2 * GUARD + sizes[i + 1];
    a.block = space_allocate(where, a.start[ARRAYS]);
    arena_wipe(&a);
    a.buffers = SHEAF_BUFFERS(.memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT,
                              .capacity = capacity, .offsets = (void *)(a.block + a.start[OFFSETS]),
                              .indices = capacity ? (void *)(a.block + a.start[INDICES]) : NULL,
                              .shifts = (void *)(a.block + a.start[SHIFTS]),
                              .edges = (void *)(a.block + a.start[EDGES]),
                              .counts = (void *)(a.block + a.start[LENGTHS]));
    if (is_narrow(ask)) {
        a.buffers.distances_f32 = (void *)(a.block + a.start[DISTANCES]);
        a.buffers.vectors_f32 = (void *)(a.block + a.start[VECTORS]);
    } else {
        a.buffers.distances = (void *)(a.block + a.start[DISTANCES]);
        a.buffers.vectors = (void *)(a.block + a.start[VECTORS]);
    }
    return a;
}

static void expect_untouched(const char *image, size_t from, size_t to, const char *name) {
    for (size_t at = from; at < to; at++)
        if (!EXPECT((unsigned char)image[at] == UNTOUCHED, "byte %zu after %s was written",
                    at - from, name))
            return;
}

/* With no `totals`, those in the arena are used. */
static void arena_judge(const arena *a, problem *p, request ask, const sheaf_totals *totals) {
    static const char *const names[] = {
        "the offsets",        "the stored indices", "the stored distances", "the stored shifts",
        "the stored vectors", "the stored edges",   "the counts",           "the totals"};
    char *image = space_fetch(a->where, a->block, a->start[ARRAYS]);
    const sheaf_totals *on_device = (void *)(image + a->start[TOTALS]);
    sheaf_rows answer = {.count = p->queries.count,
                         .offsets = (void *)(image + a->start[OFFSETS]),
                         .indices = (void *)(image + a->start[INDICES]),
                         .distances = is_narrow(ask) ? NULL : (void *)(image + a->start[DISTANCES]),
                         .distances_f32 = (void *)(image + a->start[DISTANCES]),
                         .shifts = (void *)(image + a->start[SHIFTS]),
                         .vectors = is_narrow(ask) ? NULL : (void *)(image + a->start[VECTORS]),
                         .vectors_f32 = (void *)(image + a->start[VECTORS]),
                         .counts = (void *)(image + a->start[LENGTHS]),
                         .edges = (void *)(image + a->start[EDGES]),
                         .totals = totals ? *totals : *on_device};
    if (answer_judge(p, ask, &answer, a->buffers.capacity)) {
        size_t rows = (size_t)answer.count, stored = (size_t)answer.totals.stored;
        size_t numbers = stored * (size_t)p->points.dims;
        size_t line = (size_t)a->buffers.capacity * sizeof(int64_t);
        size_t of_line = ask.edges ? stored * sizeof(int64_t) : 0;
        const size_t written[ARRAYS] = {ask.count_only ? 0 : (rows + 1) * sizeof(int64_t),
                                        stored * sizeof(int32_t),
                                        ask.distances ? stored * real_size(ask) : 0,
                                        ask.shifts ? numbers * sizeof(int32_t) : 0,
                                        ask.vectors ? numbers * real_size(ask) : 0,
                                        line + of_line,
                                        has_counts(ask) ? rows * sizeof(int64_t) : 0,
                                        a->buffers.device_totals ? sizeof(sheaf_totals) : 0};
        expect_untouched(image, 0, a->start[0], "the start of the block");
        expect_untouched(image, a->start[EDGES] + of_line, a->start[EDGES] + line,
                         "the first line");
        for (int i = 0; i < ARRAYS; i++)
            expect_untouched(image, a->start[i] + written[i], a->start[i + 1], names[i]);
    }
    if (totals && a->buffers.device_totals)
        EXPECT(memcmp(totals, on_device, sizeof *totals) == 0, "the two totals differ");
    free(image);
}

typedef enum form { TO_HOST, TO_DEVICE, WITH_BOTH_TOTALS, WITHOUT_WAITING } form;

static arena arena_for(const target *on, const problem *p, request ask, form how,
                       int64_t capacity) {
    arena a = arena_create(target_space(on, how != TO_HOST), &p->queries, ask, capacity);
    if (how >= WITH_BOTH_TOTALS)
        a.buffers.device_totals = (void *)(a.block + a.start[TOTALS]);
    return a;
}

static void check_capacity(const trial *t, request ask, form how, int64_t capacity) {
    sheaf_context *ctx = t->target->ctx;
    arena a = arena_for(t->target, t->problem, ask, how, capacity);
    sheaf_totals kept, *totals = how == WITHOUT_WAITING ? NULL : &kept;
    memset(&kept, UNTOUCHED, sizeof kept);
    sheaf_status status = trial_search_into(t, ask, &a.buffers, totals);
    int64_t needed = problem_total(t->problem, ask, t->problem->queries.count);
    if (totals && !ask.count_only && capacity < needed)
        expect_refusal(status, sheaf_last_error(ctx), SHEAF_ERROR_CAPACITY, "capacity");
    else
        expect_ok(ctx, status);
    arena_judge(&a, t->problem, ask, totals);
    space_free(a.where, a.block);
}

static void check_capacities(const trial *t, request ask, form how) {
    int64_t rows = t->problem->queries.count;
    int64_t all = problem_total(t->problem, ask, rows),
            half = problem_total(t->problem, ask, rows / 2);
    const int64_t capacities[] = {all, half - 1, 0, half, all - 1, all + 100, 1};
    int count = ask.count_only ? 1 : run.scale == SMALL ? 3 : COUNT_OF(capacities);
    for (int i = 0; i < count; i++)
        if (capacities[i] >= 0)
            check_capacity(t, ask, how, capacities[i]);
}

void check_short_buffers(const trial *t, request ask) {
    int64_t all = problem_total(t->problem, ask, t->problem->queries.count);
    check_capacity(t, ask, t->target->gpu ? (form)draw(WITHOUT_WAITING + 1) : TO_HOST, draw(all));
}

static void into_buffers(form how) {
    bool small = run.scale == SMALL, ran = false;
    problem problems[] = {
        problem_of_shape(NONFINITE, small ? 120 : 1500, 3, SHEAF_FLOAT32, 25),
        problem_with_queries(cloud_of_shape(CLUSTERED, small ? 300 : 4000, 2, SHEAF_FLOAT64),
                             cloud_of_shape(CLUSTERED, 45, 2, SHEAF_FLOAT32), 0.03),
        problem_of(cloud_of_zeros(0, 3, SHEAF_FLOAT32), 1)};
    for (problem *p = problems; p < problems + COUNT_OF(problems); p++) {
        const request asks[] = {LIST,
                                COUNTS,
                                {.sort = SHEAF_SORT_DISTANCE, .edges = SHEAF_EDGES_POINT_FIRST},
                                {.distances = true,
                                 .sort = p->separate ? SHEAF_SORT_DISTANCE : SHEAF_SORT_INDEX,
                                 .exclude_self = !p->separate}};
        FOR_EACH_TARGET (on) {
            if (how != TO_HOST && !on->gpu)
                continue;
            trial t;
            if (trial_open(&t, on, p, NATIVE_INPUT))
                for (int i = 0; i < COUNT_OF(asks); i++)
                    check_capacities(&t, asks[i], how);
            trial_close(&t);
            ran = true;
        }
        problem_free(p);
    }
    if (!ran)
        test_skip("no GPU");
}

/* The points arrive on the builder's stream, behind a gate that opens only after the build and the
 * search have returned. The search is on another stream, and must wait for the build by itself. */
static void queue_behind_gate(const target *builder, const target *searcher, problem *p,
                              bool held) {
    situation("%s, %s", builder->name, held ? "behind the gate" : "warming up");
    void *stream = builder->options.stream;
    cloud zeros = cloud_of_zeros(p->points.count, p->points.dims, p->points.type);
    placed source = cloud_place(&p->points, PACKED, target_space(builder, true));
    placed points = cloud_place(&zeros, PACKED, source.where);
    arena a =
        arena_for(searcher, p, LIST, WITHOUT_WAITING, problem_total(p, LIST, p->points.count));
    sheaf_radius_options options = SHEAF_RADIUS(.radius = p->radius);
    sheaf_tree *tree;
    gate until = {!held, false};

    stream_hold(stream, &until);
    stream_copy(stream, points.block, source.block, source.bytes);
    if (expect_ok(builder->ctx, sheaf_tree_build(builder->ctx, points.view,
                                                 &SHEAF_TREE(.builder = SHEAF_BUILDER_KD), &tree)))
        expect_ok(searcher->ctx,
                  sheaf_search_radius_into(searcher->ctx, tree, &options, &a.buffers, NULL));
    until.open = true;
    arena_judge(&a, p, LIST, NULL);
    stream_wait(stream);
    EXPECT(!until.forced, "a call waited for the stream");

    sheaf_tree_destroy(tree);
    space_free(a.where, a.block);
    placed_free(&points);
    placed_free(&source);
    free(zeros.at);
}

static void never_waits(const target *gpu, problem *p) {
    /* CUDA may wait for the whole device when it first loads a kernel or grows a pool. */
    queue_behind_gate(gpu - 1, gpu, p, false);
    queue_behind_gate(gpu - 1, gpu, p, true);
}

/* The second replay meets the scratch memory as the first one left it. */
static void replay(const trial *t, request ask) {
    sheaf_context *ctx = t->target->ctx;
    void *stream = t->target->options.stream;
    problem *p = t->problem;
    int64_t capacity = problem_total(p, ask, p->queries.count);
    check_capacity(t, ask, WITHOUT_WAITING, capacity); /* Grows the pool, which a graph may not. */
    arena a = arena_for(t->target, p, ask, WITHOUT_WAITING, capacity);
    graph_start(stream);
    expect_ok(ctx, trial_search_into(t, ask, &a.buffers, NULL));
    void *graph = graph_end(stream);
    for (int round = 0; round < 2; round++) {
        arena_wipe(&a);
        graph_launch(graph, stream);
        arena_judge(&a, p, ask, NULL);
    }
    graph_destroy(graph);
    space_free(a.where, a.block);
}

/* Every search that does not wait: radii, types and periodic separate queries do. */
static void drawn_replays(const target *gpu) {
    static const search_kind kinds[] = {BY_RADIUS, BY_STRICT_RADIUS, BY_BOX};
    for (int round = 0; round < 60; round++) {
        problem p = problem_drawn(kinds[round % COUNT_OF(kinds)], 1 + draw(600));
        if (!p.separate || (!p.clouds && !p.cell.periodic)) {
            trial t;
            if (trial_open(&t, gpu, &p, NATIVE_INPUT))
                replay(&t, request_drawn(&p));
            trial_close(&t);
        }
        problem_free(&p);
    }
}

static void replays(const target *gpu, problem *p) {
    drawn_replays(gpu);
    trial t;
    if (trial_open(&t, gpu, p, NATIVE_INPUT)) {
        replay(&t, LIST);
        replay(&t, NEAREST_FIRST);
        t.target = gpu - 1; /* Another context's tree. */
        replay(&t, LIST);
        t.target = gpu;
    }
    trial_close(&t);

    problem apart = problem_with_queries(cloud_of_shape(UNIFORM, 3000, 3, SHEAF_FLOAT32),
                                         cloud_of_shape(UNIFORM, 500, 3, SHEAF_FLOAT64), 0.1);
    if (trial_open(&t, gpu, &apart, NATIVE_INPUT))
        replay(&t, LIST);
    trial_close(&t);
    problem_free(&apart);
}

/* The last two targets are the GPU's, if there is one. */
static void on_the_gpu(void (*test)(const target *, problem *)) {
    if (!targets[target_count - 1].gpu) {
        test_skip("no GPU");
        return;
    }
    problem p = problem_of_shape(UNIFORM, 10000, 3, SHEAF_FLOAT32, 20);
    test(&targets[target_count - 1], &p);
    problem_free(&p);
}

void test_buffers(void) {
    static const char *const forms[] = {"on the host", "on the device", "with totals on both sides",
                                        "with totals on the device only"};
    for (form how = TO_HOST; how <= WITHOUT_WAITING; how++)
        if (test_begin(SMALL, "buffers: %s, whole rows are stored and no more", forms[how]))
            into_buffers(how);
    /* Only at full scale, because under emulators and sanitizers every launch waits. */
    if (test_begin(FULL, "buffers: a kd build and a search are queued without waiting"))
        on_the_gpu(never_waits);
    if (test_begin(FULL, "buffers: a search recorded in a CUDA graph replays"))
        on_the_gpu(replays);
}
