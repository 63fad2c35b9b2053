/* Rows of each length that the library holds in its own way, with caps, and with many images of a
 * point. */
#include "draws.h"

static request with_outputs(const problem *p) {
    request ask = request_drawn(p);
    while (ask.count_only)
        ask = request_drawn(p);
    return ask;
}

/* One target of each device at the small scale, and otherwise all. */
static bool takes_part(const target *on) {
    return run.scale > SMALL || on->primary;
}

static void check_every_form(trial *t, request ask) {
    if (!trial_check(t, ask))
        return;
    if (t->problem->step == 1 && !draw(4))
        check_short_buffers(t, ask);
    if (!draw(4))
        check_streamed(t, ask);
}

/* A cloud whose density varies, so that one group has rows either side of a cap. */
static problem graded(int64_t count, double mean_row, search_kind kind) {
    problem p = {.points = cloud_of_zeros(count, 2, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64),
                 .sum_radii = kind == BY_SUM,
                 .strict = draw(2)};
    for (int64_t i = 0; i < count; i++) /* The grid makes distances tie. */
        cloud_set(&p.points, i,
                  (double[3]){round(128 * pow(rng_unit(&test_random), 2)) / 128,
                              (double)draw(128) / 128});
    p.radius = radius_for(&p.points, &p.points, mean_row);
    if (draw(2))
        p.cell = cell_of_cube(SHEAF_PERIODIC_Y, draw(2) ? 1 : 0.75);
    if (kind != BY_RADIUS) {
        p.radii = cloud_of_zeros(count, 1, SHEAF_FLOAT64);
        for (int64_t i = 0; i < count; i++)
            p.radii.at[i][0] = p.radius * (0.5 + rng_unit(&test_random)) / (p.sum_radii ? 2 : 1);
        p.radius = 0;
    }
    return p;
}

/* Frees the problem. */
static void check_caps(problem p) {
    problem_solve(&p);
    const int64_t caps[] = {1, 2, 1 + p.longest / 6, 1 + p.longest / 2, p.longest - 1, 0};
    EXPECT(p.longest > 2, "no row passes a cap");
    FOR_EACH_TARGET (on) {
        if (!takes_part(on))
            continue;
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT))
            for (int i = 0; i < COUNT_OF(caps); i++) {
                request ask = with_outputs(&p);
                ask.cap = caps[i];
                ask.strategy = draw(2) ? SHEAF_STRATEGY_AUTO : ask.strategy;
                if (run.scale > SMALL || !on->gpu || draw(2))
                    check_every_form(&t, ask);
            }
        trial_close(&t);
    }
    problem_free(&p);
}

static void capped_rows(int64_t count, double mean_row) {
    static const search_kind kinds[] = {BY_RADIUS, BY_RADII, BY_SUM};
    for (int round = 0; round < (run.scale == SMALL ? 1 : 3); round++)
        check_caps(graded(count, mean_row, kinds[run.scale == SMALL ? draw(3) : round]));
}

/* Past a tile of the GPU's sort, and past what a CPU lists under a cap. */
static void few_long_rows(void) {
    for (int round = 0; round < (run.scale == SMALL ? 1 : 4); round++) {
        problem p = graded(run.scale == SMALL ? 2400 : 9000, 1, BY_RADIUS);
        p.queries = cloud_of_shape(UNIFORM, 3, 2, SHEAF_FLOAT32);
        p.radius = 1.1;
        check_caps(p);
    }
}

/* The number of a point's images in a row steps up at each half of the cell's height. */
static void images_at(int dims, double heights) {
    problem p = {.points = cloud_of_zeros(dims == 1 ? 20 : 5, dims, SHEAF_FLOAT64),
                 .cell = draw(2) ? cell_of_cube((1u << dims) - 1, 1) : cell_drawn(dims, 1)};
    const double places[] = {0, 0.5, 1 - 0x1p-52, 0.25, draw(2) ? -3 : 0.7};
    for (int64_t i = 0; i < p.points.count; i++)
        for (int a = 0; a < dims; a++) {
            double along = places[draw(COUNT_OF(places))];
            for (int k = 0; k < dims; k++)
                p.points.at[i][k] += along * p.cell.vector[a][k];
        }
    p.radius = heights * cell_height(&p.cell);
    problem_solve(&p);
    FOR_EACH_TARGET (on) {
        if (!takes_part(on))
            continue;
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT) && trial_check(&t, (request){.shifts = true}))
            check_every_form(&t, with_outputs(&p));
        trial_close(&t);
    }
    problem_free(&p);
}

static void several_images(void) {
    static const double steps[] = {0, -0x1p-52, 0x1p-52, -1.0 / 128, -1.0 / 64, 1.0 / 64};
    for (int round = 0; round < (run.scale == SMALL ? 8 : 150); round++) {
        int dims = 1 + (int)draw(3);
        double halves = (double)(1 + draw(dims == 1 ? 40 : 9 / dims));
        images_at(dims, halves / 2 + steps[draw(COUNT_OF(steps))]);
    }
}

/* The table's greatest radius, of a type that no point has, spans 101^3 images. Times the points,
 * those fit in 31 bits, but the 103^3 shifts that a search could meet do not. */
static void images_fill_31_bits(const target *on) {
    enum { COUNT = 2000 };
    problem p = {.points = cloud_of_shape(UNIFORM, COUNT, 3, SHEAF_FLOAT32),
                 .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1),
                 .table = allocate(4, sizeof(double)),
                 .type_count = 2,
                 .types = allocate(COUNT, sizeof(int32_t))};
    p.table[0] = 0.06;
    p.table[3] = 50;
    problem_solve(&p);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT) && trial_check(&t, (request){.shifts = true}))
        trial_check(&t, EVERYTHING);
    trial_close(&t);
    problem_free(&p);
}

void test_row_lengths(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "lengths: rows of one or two, with and without caps"))
        capped_rows(small ? 200 : 1500, 2);
    if (test_begin(SMALL, "lengths: rows of dozens, with and without caps"))
        capped_rows(small ? 200 : 1000, 25);
    if (test_begin(SMALL, "lengths: rows of hundreds, with and without caps"))
        capped_rows(small ? 200 : 900, small ? 100 : 400);
    if (test_begin(SMALL, "lengths: rows of thousands, with and without caps"))
        few_long_rows();
    if (test_begin(SMALL, "lengths: radii about each half height of a cell keep images apart"))
        several_images();
    test_devices(NORMAL, "lengths: shifts where points times images nearly pass 2^31",
                 images_fill_31_bits);
}
