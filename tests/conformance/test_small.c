/* Small clouds, which a lazy tree searches with no build. */
#include "draws.h"

static input lazy_input(void) {
    input in = input_drawn();
    in.lazy = true;
    in.uncounted = draw(2);
    return in;
}

/* Returns whether the search was made with no tree. */
static bool check_lazily(const target *on, problem *p, request ask) {
    trial t;
    ask.strategy = SHEAF_STRATEGY_AUTO;
    bool direct = trial_open(&t, on, p, lazy_input()) && trial_check(&t, ask) &&
                  sheaf_tree_builder(t.tree) == SHEAF_BUILDER_NONE;
    if (direct && p->step == 1 && !draw(3))
        check_short_buffers(&t, ask);
    trial_close(&t);
    return direct;
}

static void drawn_clouds(search_kind kind) {
    static const int problems[] = {30, 200, 2000};
    static const int64_t sizes[] = {4, 12, 40, 70, 70, 200, 300, 1500};
    int searches = 0, direct = 0;
    for (int i = 0; i < problems[run.scale]; i++) {
        problem p = problem_drawn(kind, draw(sizes[draw(COUNT_OF(sizes) - (run.scale == SMALL))]));
        FOR_EACH_TARGET (on)
            if (on->builder == SHEAF_BUILDER_KD) {
                direct += check_lazily(on, &p, request_drawn(&p));
                searches++;
            }
        problem_free(&p);
    }
    EXPECT(direct > searches / 10, "only %d of %d searches were direct", direct, searches);
}

static void expect_direct(problem *p) {
    const request asks[] = {EVERYTHING,
                            {.half = true, .exclude_self = true, .shifts = true},
                            {.exclude_self = true, .edges = SHEAF_EDGES_QUERY_FIRST}};
    problem_solve(p);
    FOR_EACH_TARGET (on)
        for (int i = 0; on->builder == SHEAF_BUILDER_KD && i < COUNT_OF(asks); i++)
            EXPECT(check_lazily(on, p, asks[i]), "a tree was built");
    problem_free(p);
}

/* Each vector is the one before it several times over, plus a short step aside. */
static void skewed_cells(void) {
    for (int round = 0; round < (run.scale == SMALL ? 4 : 40); round++) {
        const double a = (double)draw(13) - 6, b = (double)draw(13) - 6, c = (double)draw(5) - 2;
        problem p = {
            .points = cloud_of_shape(round % 2 ? UNIFORM : LATTICE, 1 + draw(12), 3, SHEAF_FLOAT64),
            .radius = 0.25 * (double)(1 + draw(5)),
            .cell = cell_of(round % 4 ? SHEAF_PERIODIC_XYZ : 3,
                            (const double[3][3]){{1, 0, 0}, {a, 1, 0}, {b, c, 1.25}})};
        expect_direct(&p);
    }
}

/* A GPU's keys come in tiles of 1,024, which these clouds straddle. */
static void clouds_across_tiles(sheaf_type type) {
    static const int64_t offsets[] = {0, 350, 700, 700, 1050, 1051, 1200, 1300, 1350, 1400};
    enum { CLOUDS = COUNT_OF(offsets) - 1 };
    problem p = {.points = cloud_of_shape(UNIFORM, offsets[CLOUDS], 3, type),
                 .radius = 0.1,
                 .least_step = run.scale == SMALL ? 10 : 1,
                 .clouds = CLOUDS,
                 .offsets = space_clone((space){0}, offsets, sizeof offsets),
                 .cells = allocate(CLOUDS, sizeof(unit_cell))};
    p.cell = p.cells[0] = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    p.cells[3] = cell_of_cube(SHEAF_PERIODIC_Y, 1);
    expect_direct(&p);
}

static sheaf_status search_edges_only(trial *t, request ask) {
    if (t->problem->k) {
        sheaf_nearest_options options = trial_nearest_options(t, ask);
        options.edges_only = true;
        return sheaf_search_nearest(t->target->ctx, t->tree, &options, &t->rows);
    }
    sheaf_radius_options options = trial_options(t, ask);
    options.edges_only = true;
    return sheaf_search_radius(t->target->ctx, t->tree, &options, &t->rows);
}

/* The other arrays are judged with the rows of a whole search. */
static void check_edges_only(trial *t, request ask) {
    sheaf_rows whole = trial_fetch(t);
    if (expect_ok(t->target->ctx, search_edges_only(t, ask))) {
        sheaf_rows part = trial_fetch(t), joined = part;
        EXPECT(!t->rows.offsets && !t->rows.indices && !t->rows.counts, "it has rows");
        joined.offsets = whole.offsets;
        joined.indices = whole.indices;
        joined.counts = whole.counts;
        answer_judge(t->problem, ask, &joined, INT64_MAX);
        answer_free(&part);
    }
    answer_free(&whole);
}

static void edges_only(void) {
    for (int i = 0; i < (run.scale == SMALL ? 40 : 400); i++) {
        problem p = problem_drawn((search_kind)draw(BY_BOX), draw(i % 4 ? 70 : 600));
        request ask = request_drawn(&p);
        ask.edges = (sheaf_edges)(1 + draw(2));
        FOR_EACH_TARGET (on) {
            trial t;
            if (ask.count_only || on->builder != SHEAF_BUILDER_KD)
                continue;
            if (trial_open(&t, on, &p, i % 2 ? lazy_input() : input_drawn()) &&
                trial_check(&t, ask))
                check_edges_only(&t, ask);
            trial_close(&t);
        }
        problem_free(&p);
    }
}

/* A GPU bounds the nearest afresh in each tile. The points of a lattice tie. */
static void nearest_across_tiles(const target *on) {
    static const int64_t ks[] = {1, 20, 32, 33};
    for (int i = 0; i < COUNT_OF(ks); i++) {
        const shape kind = i % 2 ? LATTICE : NONFINITE;
        problem p = {.points = cloud_of_shape(kind, 2100, 3, SHEAF_FLOAT32),
                     .queries = cloud_of_shape(kind, 40, 3, SHEAF_FLOAT64),
                     .radius = INFINITY,
                     .k = ks[i]};
        problem_solve(&p);
        EXPECT(check_lazily(on, &p, EVERYTHING), "a tree was built");
        problem_free(&p);
    }
}

/* A GPU logs the short rows of so many queries, and sweeps again for the long ones. */
static void many_clouds(void) {
    enum { CLOUDS = 60, EACH = 70 };
    problem p = {.points = cloud_of_shape(UNIFORM, CLOUDS * EACH, 3, SHEAF_FLOAT64),
                 .radius = 0.75,
                 .least_step = 11,
                 .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1),
                 .clouds = CLOUDS,
                 .offsets = allocate(CLOUDS + 1, sizeof(int64_t))};
    for (int c = 0; c <= CLOUDS; c++)
        p.offsets[c] = c * EACH;
    problem_solve(&p);
    FOR_EACH_TARGET (on)
        if (on->primary) {
            EXPECT(check_lazily(on, &p, EVERYTHING), "a tree was built");
            check_lazily(on, &p, (request){.cap = 20, .shifts = true});
        }
    problem_free(&p);
}

void test_small(void) {
    test_gpu(SMALL, "small: the nearest across tiles", nearest_across_tiles);
    if (test_begin(SMALL, "small: thousands of queries, with rows short and long"))
        many_clouds();
    for (search_kind kind = 0; kind < BY_BOX; kind++)
        if (test_begin(SMALL, "small: %s, with no tree", search_kind_names[kind]))
            drawn_clouds(kind);
    if (test_begin(SMALL, "small: skewed cells"))
        skewed_cells();
    if (test_begin(SMALL, "small: edges with no rows"))
        edges_only();
    test_types("small: clouds across tiles of keys", clouds_across_tiles);
}
