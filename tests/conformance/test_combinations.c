/* Every kind of search with its options drawn in combination, against the oracle. */
#include "draws.h"

#include <string.h>

static bool same_bytes(const void *a, const void *b, int64_t count, size_t size) {
    return !a || !count || memcmp(a, b, (size_t)count * size) == 0;
}

static void expect_same_rows(const trial *first, const trial *again) {
    sheaf_rows a = trial_fetch(first), b = trial_fetch(again);
    int64_t stored = a.totals.stored, numbers = stored * first->problem->points.dims;
    EXPECT(stored == b.totals.stored &&
               same_bytes(a.offsets, b.offsets, a.count, sizeof(int64_t)) &&
               same_bytes(a.counts, b.counts, a.count, sizeof(int64_t)) &&
               same_bytes(a.indices, b.indices, stored, sizeof(int32_t)) &&
               same_bytes(a.distances, b.distances, stored, sizeof(double)) &&
               same_bytes(a.shifts, b.shifts, numbers, sizeof(int32_t)) &&
               same_bytes(a.vectors, b.vectors, numbers, sizeof(double)) &&
               same_bytes(a.distances_f32, b.distances_f32, stored, sizeof(float)) &&
               same_bytes(a.vectors_f32, b.vectors_f32, numbers, sizeof(float)),
           "the rows are not those of the run before");
    answer_free(&a);
    answer_free(&b);
}

/* A second tree, on another number of threads and with another strategy, gives the same bytes. */
static void check_repeats(const trial *first, request ask) {
    target other = target_on_threads(first->target, draw(2) ? 1 : 5);
    trial again;
    if (!first->problem->k && !first->input.lazy) /* A strategy makes a lazy tree be built. */
        ask.strategy = (sheaf_strategy)draw(SHEAF_STRATEGY_SINGLE_PASS + 1);
    if (trial_open(&again, &other, first->problem, first->input) &&
        expect_ok(other.ctx, trial_search(&again, ask)))
        expect_same_rows(first, &again);
    trial_close(&again);
    sheaf_context_destroy(other.ctx);
}

/* Each target gets requests of its own, and reuses one result for them. */
static void check_on(const target *on, problem *p, int requests, bool repeat) {
    trial t;
    input in = input_drawn();
    in.uncounted = draw(2);
    bool right = trial_open(&t, on, p, in);
    for (int i = 0; right && i < requests; i++) {
        request ask = request_drawn(p);
        if (i == 0 && repeat)
            ask.sort = SHEAF_SORT_NONE;
        ask.memory = (sheaf_memory)draw(1 + (on->gpu ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST));
        right = trial_check(&t, ask);
        if (right && i == 0 && repeat)
            check_repeats(&t, ask);
        ask.memory = SHEAF_MEMORY_DEFAULT;
        if (right && p->step == 1 && !draw(3))
            check_short_buffers(&t, ask);
    }
    trial_close(&t);
}

static void small_problems(search_kind kind) {
    static const int problems[] = {6, 80, 1000};
    static const int64_t sizes[] = {4, 12, 70, 70, 200, 200, 600};
    for (int i = 0; i < problems[run.scale]; i++) {
        int64_t most = sizes[draw(COUNT_OF(sizes) - (run.scale == SMALL))];
        problem p = problem_drawn(kind, draw(most));
        const sheaf_builder left_out = builder_left_out();
        FOR_EACH_TARGET (on)
            if (on->builder != left_out)
                check_on(on, &p, 2, !draw(target_count));
        problem_free(&p);
    }
}

/* Enough points for several levels of nodes, and for every thread to have work. */
static void large_problems(search_kind kind) {
    static const int problems[] = {1, 2, 30};
    static const int64_t sizes[] = {1100, 9000, 70000};
    for (int i = 0; i < problems[run.scale]; i++) {
        problem p = problem_drawn(kind, sizes[run.scale] + draw(sizes[run.scale] / 2));
        const target *repeated = &targets[draw(target_count)];
        FOR_EACH_TARGET (on)
            if (run.scale > SMALL || on == repeated)
                check_on(on, &p, 1, on == repeated);
        problem_free(&p);
    }
}

/* A CPU sends these through bins, except under two-pass. */
static void scattered_rows(const target *on, problem *p, request ask) {
    trial binned, straight;
    bool opened = trial_open(&binned, on, p, NATIVE_INPUT);
    if (trial_open(&straight, on, p, NATIVE_INPUT) && opened) {
        ask.strategy = SHEAF_STRATEGY_SPECULATIVE;
        bool right = trial_check(&binned, ask);
        ask.strategy = SHEAF_STRATEGY_TWO_PASS;
        if (right && expect_ok(on->ctx, trial_search(&straight, ask)))
            expect_same_rows(&straight, &binned);
    }
    trial_close(&straight);
    trial_close(&binned);
}

static void many_scattered_rows(void) {
    enum { POINTS = 330000 };
    problem p = {.least_step = POINTS / 30, .radius = 0.017};
    p.queries = p.points = cloud_of_shape(UNIFORM, POINTS, 3, SHEAF_FLOAT32);
    for (int64_t i = 0; i < POINTS; i += 1 + draw(100))
        p.points.at[i][0] = NAN;
    p.cell = cell_of_cube(SHEAF_PERIODIC_X, 1);
    problem_solve(&p);
    target on = target_with(&(target){.name = "cpu", .builder = SHEAF_BUILDER_CURVE},
                            SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 3));
    scattered_rows(&on, &p, (request){.exclude_self = true});
    if (run.scale > SMALL) {
        scattered_rows(&on, &p, EVERYTHING);
        scattered_rows(&on, &p, (request){.cap = 5});
    }
    sheaf_context_destroy(on.ctx);
    problem_free(&p);
}

/* A GPU searches the leaves by the border in one kernel, and the rest in another. */
static void mostly_inside_cell(sheaf_type type) {
    problem p = {.points = cloud_of_shape(UNIFORM, run.scale == SMALL ? 1000 : 2000, 2, type),
                 .radius = 0.03,
                 .cell = cell_drawn(2, 1)};
    problem_solve(&p);
    check_requests(&p, NATIVE_INPUT,
                   (request[]){LIST, {.strategy = SHEAF_STRATEGY_APPEND}, {.shifts = true}}, 3);
    problem_free(&p);
}

void test_combinations(void) {
    if (test_begin(SMALL, "combinations: a cell with most leaves far from its border"))
        FOR_EACH_TYPE (type)
            mostly_inside_cell(type);
    if (test_begin(SMALL, "combinations: many short rows in a scattered order")) {
        if (targets[0].gpu)
            test_skip("a test of the CPU");
        else
            many_scattered_rows();
    }
    for (search_kind kind = 0; kind < SEARCH_KINDS; kind++) {
        if (test_begin(SMALL, "combinations: %s, in small clouds", search_kind_names[kind]))
            small_problems(kind);
        if (test_begin(SMALL, "combinations: %s, in large clouds", search_kind_names[kind]))
            large_problems(kind);
    }
}
