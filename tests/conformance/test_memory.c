/* How much memory a search takes, and what happens when there is not enough. */
#include "draws.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MEBIBYTE ((int64_t)1 << 20)

static sheaf_memory native_memory(const target *on) {
    return on->gpu ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
}

/* A limit of zero is none. The fixed number of threads keeps their scratch the same everywhere. */
static target limited(const target *model, sheaf_memory memory, int64_t limit) {
    sheaf_context_options options = model->options;
    options.threads = 4;
    *(memory == SHEAF_MEMORY_HOST ? &options.host_limit : &options.device_limit) = (size_t)limit;
    return target_with(model, options);
}

/* The first number in the message that counts bytes, or zero. */
static int64_t bytes_named(const char *message) {
    const char *at = strstr(message, " bytes");
    if (!at)
        return 0;
    while (at > message && isdigit((unsigned char)at[-1]))
        at--;
    return strtoll(at, NULL, 10);
}

static bool expect_out_of_memory(const target *on, sheaf_status status, sheaf_memory memory) {
    const char *message = sheaf_last_error(on->ctx);
    return expect_refusal(status, message, SHEAF_ERROR_MEMORY,
                          memory == SHEAF_MEMORY_HOST ? "host memory" : "device memory") &&
           EXPECT(bytes_named(message) > 0, "no size in: %s", message);
}

static void expect_usable(const target *on) {
    problem p = problem_of_shape(UNIFORM, 100, 3, SHEAF_FLOAT32, 5);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT))
        trial_check(&t, LIST);
    trial_close(&t);
    problem_free(&p);
}

static problem mixed_problem(void) {
    int64_t count = run.scale == SMALL ? 200 : 6000;
    cloud points = cloud_of_shape(NESTED, count, 3, SHEAF_FLOAT32);
    cloud queries = cloud_of_shape(UNIFORM, count / 2, 3, SHEAF_FLOAT64);
    return problem_with_queries(points, queries, cbrt(8.0 / (double)count));
}

/* Each round builds a new tree and searches it, as a program does for each frame of a sensor. */
static void reuse_allocates_nothing(const target *model, problem *p, input in) {
    target on = limited(model, SHEAF_MEMORY_HOST, 0);
    sheaf_rows rows = {0};
    int64_t after_first = 0;
    for (int round = 0; round < 3; round++) {
        trial t;
        if (trial_open(&t, &on, p, in)) {
            t.rows = rows;
            trial_check(&t, NEAREST_FIRST);
            rows = t.rows;
            t.rows = (sheaf_rows){0};
        }
        trial_close(&t);
        after_first = round ? after_first : target_allocations(&on);
    }
    EXPECT(after_first > 0, "no allocation was counted");
    EXPECT_EQUAL(target_allocations(&on), after_first);
    sheaf_rows_free(&rows);
    sheaf_context_destroy(on.ctx);
}

static void reuse(void) {
    problem apart = mixed_problem();
    problem self = problem_of_shape(OUTLIERS, apart.points.count, 3, SHEAF_FLOAT32, 20);
    FOR_EACH_TARGET (on) {
        reuse_allocates_nothing(on, &self, NATIVE_INPUT);
        reuse_allocates_nothing(on, &apart, (input){.layout = PADDED});
    }
    problem_free(&apart);
    problem_free(&self);
}

/* Returns the totals. */
static sheaf_totals check_works_within(const target *model, problem *p, request ask,
                                       int64_t bytes_a_point) {
    target on = limited(model, SHEAF_MEMORY_HOST, 0);
    trial t;
    if (trial_open(&t, &on, p, NATIVE_INPUT) && trial_check(&t, ask)) {
        int64_t entry_bytes =
            4 + ask.distances * (is_narrow(ask) ? 4 : 8) + ask.shifts * 12 + (ask.edges ? 16 : 0);
        int64_t result = t.rows.totals.stored * entry_bytes + t.rows.count * (ask.cap ? 16 : 8);
        int64_t working = (int64_t)sheaf_context_usage(on.ctx, native_memory(&on)).peak - result;
        EXPECT(working > 0, "the result was not counted");
        EXPECT_AT_MOST(working, bytes_a_point * p->points.count);
    }
    sheaf_totals totals = t.rows.totals;
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
    return totals;
}

static void check_working_memory(const target *model, problem *p, request ask) {
    check_works_within(model, p, ask, 200);
}

static void working_memory(int64_t count, sheaf_type type, double mean_row, request ask) {
    problem p = problem_of_shape(OUTLIERS, count, 3, type, mean_row);
    FOR_EACH_TARGET (on)
        if (on->gpu || on->options.simd == targets[0].options.simd)
            check_working_memory(on, &p, ask);
    problem_free(&p);
}

/* Frees the problem. */
static void check_lean(const target *model, problem p, request ask) {
    target on = *model;
    on.builder = SHEAF_BUILDER_CURVE;
    p.least_step = p.points.count / 20;
    problem_solve(&p);
    check_working_memory(&on, &p, ask);
    problem_free(&p);
}

static void every_request_is_lean(const target *on) {
    const int64_t count = run.scale == FULL ? 1000000 : 100000;
    const double radius = cbrt(30 / (4.2 * (double)count));
    const request asks[] = {{.half = true},
                            {.distances = true, .dtype = SHEAF_FLOAT32},
                            {.edges = SHEAF_EDGES_QUERY_FIRST},
                            {.cap = 32},
                            {.cap = 128},
                            {.cap = 32, .exclude_self = true, .edges = SHEAF_EDGES_POINT_FIRST}};
#define CLOUD cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32)
    for (search_kind kind = BY_RADIUS; kind <= BY_TABLE; kind++)
        check_lean(on, with_radius(kind, CLOUD, radius), LIST);
    for (int i = 0; i < COUNT_OF(asks); i++)
        check_lean(on, with_radius(BY_RADIUS, CLOUD, radius), asks[i]);
    for (int form = 0; form < 3; form++) { /* Plain, with shifts, and from unwrapped points. */
        problem p = with_radius(BY_RADIUS, CLOUD, radius);
        p.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
        p.points.at[0][0] = form == 2 ? -0.5 : 0.5;
        check_lean(on, p, (request){.shifts = form > 0});
    }
    problem heaviest =
        with_radius(BY_RADII, cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT64), 1.4 * radius);
    heaviest.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    heaviest.points.at[0][0] = -0.5;
    check_lean(on, heaviest, LIST);
    problem boxes = {.points = CLOUD, .queries = CLOUD, .upper = CLOUD};
#undef CLOUD
    for (int64_t i = 0; i < count; i++) {
        const double *lower = boxes.queries.at[i], side = 1.6 * radius;
        cloud_set(&boxes.upper, i, (double[3]){lower[0] + side, lower[1] + side, lower[2] + side});
    }
    check_lean(on, boxes, LIST);
}

/* Uniform points with rows of about that length. Those `in_order` go through a grid, a few to each
 * cell. Every `clumped`-th is moved into one ball, unless that is zero. */
static problem sampled_problem(double row, bool in_order, int64_t clumped) {
    enum { IN_A_CELL = 8 };
    const int64_t side = device_is_standin() ? 16 : 80, count = IN_A_CELL * side * side * side;
    const double radius = cbrt(row / (4.2 * (double)count));
    problem p = problem_of(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32), radius);
    for (int64_t i = 0; i < count; i++) {
        double xyz[3];
        for (int64_t a = 0, cell = i / IN_A_CELL; a < 3; a++, cell /= side) {
            xyz[a] = p.points.at[i][a];
            if (in_order)
                xyz[a] = ((double)(cell % side) + xyz[a]) / (double)side;
            if (clumped && i % clumped == 0)
                xyz[a] = 0.3 + xyz[a] * radius;
        }
        cloud_set(&p.points, i, xyz);
    }
    p.least_step = count / 200;
    problem_solve(&p);
    return p;
}

static void large_searches_are_sampled(const target *model) {
    const struct {
        double row;
        bool in_order;
        int64_t clumped, bytes_a_point;
        sheaf_strategy strategy;
    } cases[] = {{2, false, 0, 80, SHEAF_STRATEGY_APPEND},
                 {0.1, false, 300, 80, SHEAF_STRATEGY_APPEND},
                 {32, true, 0, 140, SHEAF_STRATEGY_SPECULATIVE}};
    target on = *model;
    on.builder = SHEAF_BUILDER_CURVE;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        problem p = sampled_problem(cases[i].row, cases[i].in_order, cases[i].clumped);
        sheaf_totals totals = check_works_within(&on, &p, LIST, cases[i].bytes_a_point);
        EXPECT_EQUAL(totals.strategy, cases[i].strategy);
        EXPECT_AT_MOST(totals.rerun, p.points.count / 20);
        problem_free(&p);
    }
}

/* Returns the next limit to try, or zero if the job fitted. Limits rise slowly enough that each
 * allocation which raises the peak is, in its turn, the one that fails. */
static int64_t try_limit(const target *model, problem *p, sheaf_memory memory, int64_t limit) {
    target on = limited(model, memory, limit);
    request ask = NEAREST_FIRST;
    ask.memory = memory;
    trial t;
    sheaf_status status = trial_build(&t, &on, p, (input){.layout = PADDED});
    EXPECT(!status || !t.tree, "a failed build left a tree");
    if (!status && (status = trial_search(&t, ask)))
        EXPECT(!t.rows.count && !t.rows.indices && !t.rows.offsets, "a failed search left rows");

    int64_t next = 0, peak = (int64_t)sheaf_context_usage(on.ctx, memory).peak;
    EXPECT_AT_MOST(peak, limit);
    if (!status) {
        trial_judge(&t, ask);
    } else if (expect_out_of_memory(&on, status, memory)) {
        int64_t wanted = bytes_named(sheaf_last_error(on.ctx));
        int64_t step = limit / (run.scale == SMALL ? 4 : 8) + 1;
        next = peak + wanted > limit && peak + wanted < limit + step ? peak + wanted : limit + step;
        next = wanted > next ? wanted : next;
        /* Counting needs less, so it may now fit. If it does, it must be right. */
        if (t.tree && (status = trial_search(&t, COUNTS)))
            expect_out_of_memory(&on, status, memory);
        else if (t.tree)
            trial_judge(&t, COUNTS);
    }
    trial_close(&t);
    if (expect_ok(on.ctx, sheaf_context_trim(on.ctx))) {
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST).held, 0);
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).held, 0);
    }
    sheaf_context_destroy(on.ctx);
    return next;
}

static void every_allocation_fails(void) {
    problem p = mixed_problem();
    FOR_EACH_TARGET (on)
        for (sheaf_memory memory = SHEAF_MEMORY_HOST; memory <= native_memory(on); memory++) {
            int tries = 0;
            for (int64_t limit = 1; limit && EXPECT_AT_MOST(limit, 256 * MEBIBYTE); tries++)
                limit = try_limit(on, &p, memory, limit);
            EXPECT(tries > 2, "fewer than two limits were too tight");
        }
    problem_free(&p);
}

/* Returns the peak. */
static int64_t search_under(const target *model, problem *p, sheaf_strategy strategy,
                            int64_t limit) {
    target on = limited(model, native_memory(model), limit);
    trial t;
    if (trial_open(&t, &on, p, NATIVE_INPUT))
        trial_check(&t, (request){.strategy = strategy});
    int64_t peak = (int64_t)sheaf_context_usage(on.ctx, native_memory(&on)).peak;
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
    return peak;
}

/* The rows are long, so that the search needs more than the build did. */
static void auto_fits(const target *on) {
    problem p = problem_of_shape(UNIFORM, run.scale == SMALL ? 250 : 2000, 3, SHEAF_FLOAT32, 100);
    int64_t least = search_under(on, &p, SHEAF_STRATEGY_TWO_PASS, 0);
    EXPECT(search_under(on, &p, SHEAF_STRATEGY_AUTO, 0) > least, "the limit is not tight");
    search_under(on, &p, SHEAF_STRATEGY_AUTO, least);
    problem_free(&p);
}

/* Expects a list of about `pairs` entries to be refused with its size, or a bound on that. */
static void expect_too_large(const target *model, problem *p, int64_t limit, double pairs) {
    target on = limited(model, native_memory(model), limit);
    trial t;
    if (trial_open(&t, &on, p, NATIVE_INPUT) &&
        expect_out_of_memory(&on, trial_search(&t, LIST), native_memory(&on))) {
        const sheaf_totals *totals = &t.rows.totals;
        EXPECT_AT_MOST(totals->needed * (int64_t)sizeof(int32_t),
                       bytes_named(sheaf_last_error(on.ctx)));
        EXPECT_AT_MOST(totals->needed, 1.1 * pairs);
        EXPECT_EQUAL(totals->stored, 0);
        if (!totals->cut_short) {
            EXPECT_AT_MOST(0.9 * pairs, totals->needed);
            EXPECT_AT_MOST(totals->tests, (int64_t)1 << 36);
        }
        expect_usable(&on);
    }
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
}

/* The radius is a third of the cloud's width, as if it were given in millimetres for metres. */
static void wrong_unit(int64_t count, int64_t limit) {
    const double r = 1.0 / 3;
    /* The chance that two points of the unit cube are within r, for r up to 1. */
    double chance = pow(r, 3) * (4 * M_PI / 3 - r * (3 * M_PI / 2 - r * (1.6 - r / 6)));
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32), r);
    FOR_EACH_TARGET (on)
        if (on->primary)
            expect_too_large(on, &p, limit, chance * (double)count * (double)count);
    problem_free(&p);
}

/* There and back, from and to odd addresses, with a guard byte on each side. */
static void copy_both_ways(const target *on, const uint8_t *given, size_t bytes) {
    size_t lead = 1 + (size_t)draw(MEBIBYTE);
    uint8_t *back = allocate((int64_t)(lead + bytes + 1), 1);
    void *device;
    if (expect_ok(on->ctx, sheaf_memory_allocate(on->ctx, bytes, given, &device)) &&
        expect_ok(on->ctx, sheaf_memory_copy(on->ctx, back + lead, device, bytes)))
        EXPECT(!memcmp(back + lead, given, bytes) && !back[lead - 1] && !back[lead + bytes],
               "%zu bytes came back changed", bytes);
    expect_ok(on->ctx, sheaf_memory_free(on->ctx, device));
    free(back);
}

static void large_copies(const target *model) {
    enum { LEAST = 6 << 20, MORE = 4 << 20 };
    const struct {
        int threads;
        int64_t spare, pinned; /* Mebibytes. */
    } cases[] = {{1, 0, 0}, {2, 0, 4}, {5, 0, 10}, {20, 0, 32}, {5, 9, 0}, {5, 10, 10}};
    uint8_t *given = allocate(LEAST + 2 * MORE, 1);
    for (int64_t i = 0; i < LEAST + 2 * MORE; i++)
        given[i] = (uint8_t)(1 + i % 251);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sheaf_context_options options = model->options;
        options.threads = cases[i].threads;
        options.host_spare = (size_t)(cases[i].spare * MEBIBYTE);
        target on = target_with(model, options);
        situation("%d threads, %" PRId64 " MiB spare", cases[i].threads, cases[i].spare);
        copy_both_ways(&on, given + draw(MORE), LEAST + (size_t)draw(MORE));
        sheaf_usage usage = sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST);
        EXPECT_EQUAL(usage.held, cases[i].pinned * MEBIBYTE);
        EXPECT_AT_MOST(usage.allocations, 1);
        sheaf_context_destroy(on.ctx);
    }
    free(given);
}

void test_memory(void) {
    test_gpu(SMALL, "memory: large copies are whole, and reuse their pinned buffers", large_copies);
    if (test_begin(SMALL, "memory: a reused context and result allocate nothing"))
        reuse();
    if (test_begin(NORMAL, "memory: at most 200 bytes a point beyond input and result")) {
        working_memory(100000, SHEAF_FLOAT64, 30, (request){.sort = SHEAF_SORT_DISTANCE});
        working_memory(50000, SHEAF_FLOAT32, 200, LIST);
    }
    test_devices(NORMAL, "memory: at most 200 bytes a point for every shape and output",
                 every_request_is_lean);
    test_gpu(SMALL, "memory: short rows, and rows in order, take less", large_searches_are_sampled);
    if (test_begin(FULL, "memory: at most 200 bytes a point for a million"))
        working_memory(1000000, SHEAF_FLOAT64, 30, (request){.sort = SHEAF_SORT_DISTANCE});
    if (test_begin(SMALL, "memory: whichever allocation fails names its size and leaks nothing"))
        every_allocation_fails();
    test_devices(SMALL, "memory: auto finds a list under any limit that two-pass can", auto_fits);
    if (test_begin(SMALL, "memory: a list past the limit is refused, and the context works on"))
        wrong_unit(3000, 3 * MEBIBYTE);
    if (test_begin(NORMAL, "memory: a radius in the wrong unit is refused"))
        wrong_unit(250000, 256 * MEBIBYTE);
    if (test_begin(FULL, "memory: a list larger than the machine is refused"))
        wrong_unit(4000000, 0);
}
