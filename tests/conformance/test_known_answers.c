/* Small inputs whose answers are known without the oracle, and so check the oracle too. */
#include "search.h"

#include <math.h>
#include <string.h>

static const double corners[][3] = {{-1, -1}, {-1, 1}, {1, -1}, {1, 1}};

static cloud evenly_spaced(int count, double spacing, sheaf_type type) {
    cloud c = cloud_of_zeros(count, 1, type);
    for (int i = 0; i < count; i++)
        cloud_set(&c, i, (double[3]){spacing * i});
    return c;
}

/* Frees the problem. */
static void expect_totals(problem p, request ask, int64_t pairs, int64_t max_row) {
    FOR_EACH_TARGET (on) {
        trial t;
        request counts = {.count_only = true, .exclude_self = ask.exclude_self, .half = ask.half};
        if (trial_open(&t, on, &p, NATIVE_INPUT) && (p.k || trial_check(&t, counts)) &&
            trial_check(&t, ask)) {
            EXPECT_EQUAL(t.rows.totals.needed, pairs);
            EXPECT_EQUAL(t.rows.totals.max_row, max_row);
        }
        trial_close(&t);
    }
    problem_free(&p);
}

static void far_query_has_an_empty_row(sheaf_type type) {
    static const double queries[][3] = {{10, 0}, {1, 0}};
    problem p =
        problem_with_queries(cloud_from(corners, 4, 2, type), cloud_from(queries, 2, 2, type), 1.5);
    EXPECT_EQUAL(p.truth[0].length, 0);
    expect_totals(p, LIST, 2, 2);
}

static void empty_inputs_give_empty_rows(sheaf_type type) {
    for (int points = 0; points <= 5; points += 5)
        for (int queries = 0; queries <= 5 - points; queries += 5)
            expect_totals(problem_with_queries(evenly_spaced(points, 1, type),
                                               evenly_spaced(queries, 1, type), INFINITY),
                          NEAREST_FIRST, 0, 0);
    expect_totals(problem_of(cloud_of_zeros(0, 3, type), 1), LIST, 0, 0);
}

static void nothing_finite_gives_empty_rows(sheaf_type type) {
    enum { COUNT = 70 };
    cloud c = cloud_of_zeros(COUNT, 3, type);
    for (int i = 0; i < COUNT; i++)
        c.at[i][i % 3] = i % 2 ? NAN : INFINITY;
    expect_totals(problem_of(c, INFINITY), LIST, 0, 0);
}

/* No points may come as a NULL pointer, which is not the same as leaving the queries out. */
static void null_views_are_empty(const target *on) {
    situation("%s", on->name);
    const float x[] = {1, 2};
    sheaf_points none = sheaf_points_f32(NULL, 0, 1), two = sheaf_points_f32(x, 2, 1);
    for (int swap = 0; swap < 2; swap++) {
        sheaf_tree *tree = NULL;
        sheaf_rows rows = {0};
        sheaf_radius_options options = SHEAF_RADIUS(.radius = 5, .queries = swap ? two : none);
        if (expect_ok(on->ctx, sheaf_tree_build(on->ctx, swap ? none : two, NULL, &tree)) &&
            expect_ok(on->ctx, sheaf_search_radius(on->ctx, tree, &options, &rows)) &&
            EXPECT_EQUAL(rows.count, options.queries.count))
            EXPECT_EQUAL(rows.offsets[rows.count], 0);
        sheaf_rows_free(&rows);
        sheaf_tree_destroy(tree);
    }
}

static problem solved(problem p) {
    problem_solve(&p);
    return p;
}

static void cap_keeps_the_nearest(sheaf_type type) {
    static const int32_t nearest[] = {1, 0, 0, 1};
    const request ask = {.exclude_self = true, .cap = 1};
    problem p = problem_of(cloud_from(corners, 4, 2, type), 100);
    for (int row = 0; row < 4; row++) {
        entry room[4];
        int64_t count;
        EXPECT_EQUAL(problem_row(&p, ask, row, room, &count).by_index[0].index, nearest[row]);
        EXPECT_EQUAL(count, 3);
    }
    expect_totals(p, ask, 4, 1);
}

static void many_nearest(sheaf_type type) {
    const int64_t queries = run.scale == SMALL ? 2 : 10;
    expect_totals(solved((problem){.points = cloud_of_shape(DUPLICATES, 4000, 3, type),
                                   .queries = cloud_of_shape(UNIFORM, queries, 3, type),
                                   .k = 3000,
                                   .radius = INFINITY}),
                  EVERYTHING, 3000 * queries, 3000);
}

/* A CPU keeps up to 8,192 in a sieve, and more as a heap. */
static void most_in_a_sieve(const target *on) {
    for (int round = 0; round < 4 && !on->gpu; round++) {
        bool periodic = round / 2;
        problem p = solved(
            (problem){.points = cloud_of_shape(DUPLICATES, periodic ? 200 : 9000, 3, SHEAF_FLOAT32),
                      .queries = cloud_of_shape(UNIFORM, 2, 3, SHEAF_FLOAT64),
                      .cell = cell_of_cube(periodic ? SHEAF_PERIODIC_XYZ : 0, 1),
                      .k = 8192 + round % 2,
                      .radius = INFINITY});
        expect_totals(p, EVERYTHING, 2 * p.k, p.k);
    }
}

static void too_few_nearest(sheaf_type type) {
    cloud c = evenly_spaced(6, 1, type);
    c.at[2][0] = NAN;
    expect_totals(solved((problem){.points = c, .k = 9, .radius = INFINITY}),
                  (request){.exclude_self = true}, 20, 4);
    expect_totals(solved((problem){.points = evenly_spaced(5, 1, type), .k = 9, .radius = 1}), LIST,
                  13, 3);
}

static problem in_cube(cloud points, double side, double radius) {
    return solved((problem){
        .points = points, .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, side), .radius = radius});
}

static void own_images(sheaf_type type) {
    static const double radii[] = {1.1, 1.5, 1.8}, place[][3] = {{0.3, 0.6, 0.9}};
    static const int64_t images[] = {6, 18, 26};
    for (int i = 0; i < 2 * COUNT_OF(radii); i++) {
        request ask = {.exclude_self = true, .half = i % 2, .shifts = true, .vectors = true};
        int64_t length = images[i / 2] >> ask.half;
        expect_totals(in_cube(cloud_from(place, 1, 3, type), 1, radii[i / 2]), ask, length, length);
    }
}

static void strict_images(sheaf_type type) {
    for (int strict = 0; strict < 2; strict++) {
        problem p = {.points = cloud_from((const double[][3]){{0.3, 0.6, 0.9}}, 1, 3, type),
                     .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 3),
                     .radius = 6,
                     .strict = strict};
        expect_totals(solved(p), (request){.exclude_self = true, .shifts = true}, 32 - 6 * strict,
                      32 - 6 * strict);
    }
}

/* The lattice is that of a cube of 4. The radius is 97 of this cell's least height. */
static void much_sheared_cell(const target *on) {
    static const double vectors[3][3] = {{4, 0, 0}, {200, 4, 0}, {0, 4, 4}};
    static const double atoms[][3] = {{0.5, 1, 3.25}, {2.5, 3, 0.25}};
    problem cube = in_cube(cloud_from(atoms, 2, 3, SHEAF_FLOAT64), 4, 5.5);
    problem p = solved((problem){.points = cloud_from(atoms, 2, 3, SHEAF_FLOAT64),
                                 .cell = cell_of(SHEAF_PERIODIC_XYZ, vectors),
                                 .radius = cube.radius});
    for (int row = 0; row < 2 && EXPECT_EQUAL(p.truth[row].length, cube.truth[row].length); row++)
        for (int64_t n = 0; n < p.truth[row].length; n++) {
            const entry *e = &p.truth[row].by_index[n], *in = cube.truth[row].by_index;
            const int32_t *s = e->shift, reduced[3] = {s[0] + 50 * s[1], s[1] + s[2], s[2]};
            int found = 0;
            for (int64_t k = 0; k < cube.truth[row].length; k++)
                found += in[k].index == e->index && in[k].distance == e->distance &&
                         !compare_shifts(in[k].shift, reduced);
            EXPECT_EQUAL(found, 1);
        }
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT))
        trial_check(&t, EVERYTHING);
    trial_close(&t);
    problem_free(&cube);
    problem_free(&p);
}

/* Point 1 moves by the first vector less the third. */
static void moving_changes_only_shifts(sheaf_type type) {
    static const double vectors[3][3] = {{1, 0, 0}, {0.375, 1.125, 0}, {-0.25, 0.5, 0.875}};
    static const double before[][3] = {{0.125, 0.25, 0.5}, {0.75, 0.875, 0.125}, {0, 0, 0}};
    static const double after[][3] = {{0.125, 0.25, 0.5}, {2, 0.375, -0.75}, {0, 0, 0}};
    static const int32_t moved[3] = {1, 0, -1};
    const unit_cell sheared = cell_of(SHEAF_PERIODIC_XYZ, vectors);
    problem p = solved(
        (problem){.points = cloud_from(before, 3, 3, type), .cell = sheared, .radius = 1.25});
    problem q =
        solved((problem){.points = cloud_from(after, 3, 3, type), .cell = sheared, .radius = 1.25});
    for (int row = 0; row < 3 && EXPECT_EQUAL(q.truth[row].length, p.truth[row].length); row++)
        for (int64_t n = 0; n < p.truth[row].length; n++) {
            const entry *was = &p.truth[row].by_index[n], *is = &q.truth[row].by_index[n];
            EXPECT(is->index == was->index && is->distance == was->distance, "an entry changed");
            for (int a = 0; a < 3; a++)
                EXPECT_EQUAL(is->shift[a] - was->shift[a],
                             moved[a] * ((row == 1) - (is->index == 1)));
        }
    int64_t pairs = problem_total(&p, LIST, 3), longest = p.longest;
    EXPECT(pairs > 9, "no image is within the radius");
    expect_totals(p, EVERYTHING, pairs, longest);
    expect_totals(q, EVERYTHING, pairs, longest);
}

static void cell_without_periodic_axis(sheaf_type type) {
    problem p = {.points = cloud_from((const double[][3]){{0.1}, {1.6}}, 2, 3, type),
                 .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1),
                 .radius = 1};
    p.cell.periodic = 0;
    expect_totals(solved(p), (request){.exclude_self = true}, 0, 0);
}

static void faces_are_wrapped(sheaf_type type) {
    static const double xyz[][3] = {{-1e-17}, {1}, {0}, {0.5}};
    expect_totals(in_cube(cloud_from(xyz, 4, 3, type), 1, 0.25), EVERYTHING, 10, 3);
}

static void wide_cell_takes_little_memory(const target *model) {
    static const double atoms[][3] = {{0.25, 650, 0.25}, {1299.75, 650, 1299.75}};
    sheaf_context_options options = model->options;
    options.host_limit = options.device_limit = 4 << 20;
    target on = target_with(model, options);
    problem p = in_cube(cloud_from(atoms, 2, 3, SHEAF_FLOAT64), 1300, 1);
    trial t;
    if (trial_open(&t, &on, &p, NATIVE_INPUT) && trial_check(&t, EVERYTHING))
        EXPECT_EQUAL(t.rows.totals.stored, 4);
    trial_close(&t);
    problem_free(&p);
    sheaf_context_destroy(on.ctx);
}

static int64_t *three_clouds(int64_t first, int64_t second, int64_t third) {
    int64_t *offsets = allocate(4, sizeof *offsets);
    offsets[1] = first;
    offsets[2] = first + second;
    offsets[3] = first + second + third;
    return offsets;
}

/* Every point and query is at the origin. */
static void clouds_do_not_meet(sheaf_type type) {
    for (int separate = 0; separate < 2; separate++) {
        problem p = {.points = cloud_of_zeros(43, 3, type),
                     .radius = 1,
                     .clouds = 3,
                     .offsets = three_clouds(40, 0, 3)};
        if (separate) {
            p.queries = cloud_of_zeros(7, 3, type);
            p.query_offsets = three_clouds(1, 4, 2);
        }
        expect_totals(solved(p), LIST, separate ? 40 + 2 * 3 : 40 * 40 + 3 * 3, 40);
    }
}

/* The points are 0, 1, 2, 3 and 4, and only the middle one has a radius. */
static void one_point_with_a_radius(sheaf_type type) {
    for (int form = 0; form < 3; form++) {
        problem p = {.points = evenly_spaced(5, 1, type),
                     .radii = cloud_of_zeros(5, 1, type),
                     .symmetric = form > 0};
        p.radii.at[2][0] = 1;
        expect_totals(solved(p), (request){.exclude_self = true, .half = form == 2},
                      form == 1 ? 4 : 2, form == 2 ? 1 : 2);
    }
}

/* The points are 0, 1, 2, 3 and 4. The pairs of 1 and 2, and of 2 and 4, are exactly at their
 * radius. */
static void pair_rules(sheaf_type type) {
    static const double radii[][3] = {{0}, {0.25}, {0.75}, {0}, {1.25}};
    static const double table[] = {0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 2, 0, 0, 2, 0};
    static const int32_t types[] = {0, 1, 2, 0, 3};
    for (int form = 0; form < 4; form++) {
        problem p = {
            .points = evenly_spaced(5, 1, type), .sum_radii = form < 2, .strict = form % 2};
        if (p.sum_radii) {
            p.radii = cloud_from(radii, 5, 1, type);
        } else {
            p.type_count = 4;
            p.table = memcpy(allocate(1, sizeof table), table, sizeof table);
            p.types = memcpy(allocate(1, sizeof types), types, sizeof types);
        }
        /* The sphere of 4 also holds 3. */
        expect_totals(solved(p), (request){.exclude_self = true, .half = true},
                      (p.strict ? 0 : 2) + p.sum_radii, !p.strict || p.sum_radii);
    }
}

static void boxes_include_their_faces(sheaf_type type) {
    static const double lower[][3] = {{-1, -1}, {-INFINITY, 0}, {1, 1}, {1, -1}, {NAN, -1}};
    static const double upper[][3] = {{1, 1}, {INFINITY, INFINITY}, {1, 1}, {-1, 1}, {1, 1}};
    expect_totals(solved((problem){.points = cloud_from(corners, 4, 2, type),
                                   .queries = cloud_from(lower, 5, 2, type),
                                   .upper = cloud_from(upper, 5, 2, type)}),
                  LIST, 4 + 2 + 1, 4);
}

static void other_kinds_of_search(void) {
    test_types("known: a cap keeps the nearest, and gives the true counts", cap_keeps_the_nearest);
    test_types("known: the 3,000 nearest", many_nearest);
    test_devices(NORMAL, "known: k = 8,192 and one more, in open space and in a cell",
                 most_in_a_sieve);
    test_types("known: rows are short where there are fewer than k", too_few_nearest);
    test_types("known: a point in a periodic cube has 6, 18 and 26 images", own_images);
    test_types("known: moving a point by whole cells changes only shifts",
               moving_changes_only_shifts);
    test_types("known: a cell with no periodic axis joins nothing", cell_without_periodic_axis);
    test_types("known: points on a cell's faces are wrapped", faces_are_wrapped);
    test_types("known: the clouds of a batch overlap and do not meet", clouds_do_not_meet);
    test_types("known: a radius goes one way unless it is symmetric", one_point_with_a_radius);
    test_types("known: a sum of radii and a table join a pair that touches, unless strict",
               pair_rules);
    test_types("known: a point in a cube of 3 has 32 images within 6, and 26 if strict",
               strict_images);
    test_devices(SMALL, "known: a much sheared cell has the list of its reduced basis",
                 much_sheared_cell);
    test_types("known: boxes include their faces", boxes_include_their_faces);
    test_devices(SMALL, "known: a cell 1,300 radii wide takes little memory",
                 wide_cell_takes_little_memory);
}

void test_known_answers(void) {
    const request no_self = {.exclude_self = true};
    if (test_begin(SMALL, "known: rows have no cap"))
        FOR_EACH_TYPE (type)
            expect_totals(problem_of(cloud_of_shape(UNIFORM, 100, 3, type), 2), LIST, 10000, 100);
    if (test_begin(SMALL, "known: zero distances and those equal to r are entries"))
        FOR_EACH_TYPE (type)
            expect_totals(problem_of(evenly_spaced(5, 1, type), 1), (request){.distances = true},
                          13, 3);
    /* 3 * 0.1 - 2 * 0.1 and 6 * 0.1 - 5 * 0.1 round to more than 0.1. */
    if (test_begin(SMALL, "known: steps of 0.1 give 8 pairs within 0.1, not 10")) {
        expect_totals(problem_of(evenly_spaced(11, 0.1, SHEAF_FLOAT64), 0.1), no_self, 16, 2);
        expect_totals(problem_of(evenly_spaced(11, 0.1, SHEAF_FLOAT64), 0.1),
                      (request){.exclude_self = true, .half = true}, 8, 1);
    }
    if (test_begin(SMALL, "known: one point is one pair"))
        FOR_EACH_TYPE (type) {
            expect_totals(problem_of(cloud_of_zeros(1, 3, type), 0), LIST, 1, 1);
            expect_totals(problem_of(cloud_of_zeros(1, 3, type), 1), no_self, 0, 0);
        }
    if (test_begin(SMALL, "known: self is the same index, not the same position"))
        FOR_EACH_TYPE (type)
            expect_totals(problem_of(cloud_of_zeros(100, 3, type), 0), no_self, 9900, 99);
    if (test_begin(SMALL, "known: a far query has an empty row"))
        FOR_EACH_TYPE (type)
            far_query_has_an_empty_row(type);
    if (test_begin(SMALL, "known: no points or no queries give empty rows")) {
        FOR_EACH_TYPE (type)
            empty_inputs_give_empty_rows(type);
        FOR_EACH_TARGET (on)
            null_views_are_empty(on);
    }
    if (test_begin(SMALL, "known: an infinite radius does not reach non-finite points"))
        FOR_EACH_TYPE (type)
            nothing_finite_gives_empty_rows(type);
    other_kinds_of_search();
}
