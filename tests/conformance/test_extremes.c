/* Boxes, radii, the nearest and periodic cells with numbers on the edge of their type or range. */
#include "draws.h"

#include <float.h>
#include <string.h>

static int64_t some_points(void) {
    return run.scale == SMALL ? 50 : 150;
}

static void check_and_free(problem p) {
    check_drawn_requests(&p, 2);
    problem_free(&p);
}

/* Float64 values that float32 cannot hold become its zero or infinity. */
static const double specials[] = {
    -INFINITY,    -DBL_MAX,     -FLT_MAX, -1,      -FLT_TRUE_MIN, -1e-200, -0.0,     0,
    DBL_TRUE_MIN, FLT_TRUE_MIN, 1,        FLT_MAX, 1e200,         DBL_MAX, INFINITY, NAN};
enum { SPECIALS = COUNT_OF(specials) };

static double special(int i, sheaf_type type) {
    bool too_large = type == SHEAF_FLOAT32 && fabs(specials[i]) > FLT_MAX;
    return too_large ? copysign(INFINITY, specials[i]) : specials[i];
}

/* Every pair of special sides on one axis, against heaps of points at the same values. */
static void special_sides(sheaf_type type, sheaf_type side_type) {
    const int axis = (int)draw(3), copies = run.scale == SMALL ? 3 : 40;
    problem p = {.points = cloud_of_zeros(SPECIALS * copies, 3, type),
                 .queries = cloud_of_zeros(SPECIALS * SPECIALS, 3, side_type),
                 .upper = cloud_of_zeros(SPECIALS * SPECIALS, 3, side_type)};
    for (int i = 0; i < p.points.count; i++)
        p.points.at[i][axis] = round_to(type, special(i % SPECIALS, type));
    for (int i = 0; i < p.queries.count; i++) {
        double lower[3] = {0, -INFINITY, -1}, upper[3] = {-0.0, INFINITY, 0};
        lower[axis] = special(i / SPECIALS, side_type);
        upper[axis] = special(i % SPECIALS, side_type);
        cloud_set(&p.queries, i, lower);
        cloud_set(&p.upper, i, upper);
    }
    problem_solve(&p);
    check_problem(&p, 0);
    problem_free(&p);
}

/* Each side is on a point or one float64 step from it: narrowing it would move it across. */
static void sides_next_to_points(sheaf_type type, double size) {
    const int64_t count = some_points();
    problem p = {.points = cloud_of_size(size, count, type),
                 .queries = cloud_of_zeros(count, 3, SHEAF_FLOAT64),
                 .upper = cloud_of_zeros(count, 3, SHEAF_FLOAT64)};
    for (int64_t i = 0; i < count; i++) {
        const double *a = p.points.at[i], *b = p.points.at[draw(2) ? i : draw(count)];
        for (int k = 0; k < 3; k++) {
            double least = fmin(a[k], b[k]), greatest = fmax(a[k], b[k]);
            p.queries.at[i][k] = draw(3) ? least : nextafter(least, draw(2) ? DBL_MAX : -DBL_MAX);
            p.upper.at[i][k] =
                draw(3) ? greatest : nextafter(greatest, draw(2) ? DBL_MAX : -DBL_MAX);
        }
    }
    check_and_free(p);
}

static cloud radii_up_to(double most, int64_t count, sheaf_type type) {
    static const double ends[] = {0, -0.0, DBL_TRUE_MIN, FLT_TRUE_MIN, FLT_MAX, INFINITY};
    cloud radii = cloud_of_zeros(count, 1, type);
    for (int64_t i = 0; i < count; i++)
        cloud_set(
            &radii, i,
            (double[3]){draw(10) ? most * rng_unit(&test_random) : ends[draw(COUNT_OF(ends))]});
    return radii;
}

/* Where every square is zero or infinite, all distances tie and the lowest indices are nearest. */
static void at_magnitude(sheaf_type type, double size) {
    const int64_t count = some_points();
    check_and_free((problem){.points = cloud_of_size(size, count, type),
                             .k = 1 + draw(12),
                             .radius = draw(3) ? INFINITY : size / 2});
    check_and_free((problem){.points = cloud_of_size(size, count, type),
                             .radii = radii_up_to(size / 2, count, type),
                             .symmetric = draw(2)});
    check_and_free((problem){.points = cloud_of_size(size, count, type),
                             .radius = size / 2,
                             .clouds = 3,
                             .offsets = offsets_drawn(count, 3)});
    sides_next_to_points(type, size);
}

static void cell_of_magnitude(sheaf_type type, double size, double cell_size) {
    problem p = {.points = cloud_of_size(size, some_points() / 2, type),
                 .cell = cell_drawn(3, cell_size),
                 .radius = cell_size / 3};
    check_drawn_requests(&p, 2);
    p.k = 1 + draw(12);
    p.nearest_image = draw(2);
    p.radius = INFINITY;
    check_and_free(p);
}

/* The axis that is not periodic has no limit. */
static void far_along_the_open_axis(void) {
    problem p = {.points = cloud_of_size(1, some_points(), SHEAF_FLOAT64),
                 .cell = cell_of_cube(SHEAF_PERIODIC_X | SHEAF_PERIODIC_Y, 1),
                 .radius = 0.6};
    for (int64_t i = 0; i < p.points.count; i++)
        p.points.at[i][2] = i % 3 ? 1e200 * (double)(draw(3) - 1) : i % 2 ? DBL_MAX : -DBL_MAX;
    check_and_free(p);
}

static void radius_of_100_cells(void) {
    problem p = {.points = cloud_of_shape(UNIFORM, 3, 2, SHEAF_FLOAT64),
                 .cell = cell_of_cube(SHEAF_PERIODIC_Y, 0.25),
                 .radius = 25};
    problem_solve(&p);
    EXPECT_EQUAL(p.truth[0].length / 10, 60);
    check_requests(&p, NATIVE_INPUT, (request[]){COUNTS, EVERYTHING}, 2);
    problem_free(&p);
}

/* The nearest image is then many cells from the one that rounding each coordinate gives. */
static void nearest_image_in_a_thin_cell(void) {
    static const double vectors[3][3] = {{1, 0, 0}, {7.3, 1, 0}, {0, 0, 0}};
    problem p = {.points = cloud_of_shape(UNIFORM, 20, 2, SHEAF_FLOAT64),
                 .cell = cell_of(SHEAF_PERIODIC_X | SHEAF_PERIODIC_Y, vectors),
                 .nearest_image = true,
                 .radius = INFINITY};
    problem_solve(&p);
    EXPECT_EQUAL(problem_total(&p, LIST, 20), 400);
    check_requests(&p, NATIVE_INPUT, &EVERYTHING, 1);
    p.nearest_image = false;
    p.k = 2;
    check_and_free(p);
}

/* The limit on images cuts the first cloud's radius to 0.1, within which the others have few. The
 * second's rows are short if the radius is. */
static void nearest_beside_a_thin_cell(double radius) {
    static const double thin[3][3] = {{0}, {0}, {0, 0, 0.001}};
    static const int64_t offsets[] = {0, 2, 5, 7};
    const unit_cell cells[] = {cell_of(SHEAF_PERIODIC_Z, thin), cell_of_cube(SHEAF_PERIODIC_XYZ, 3),
                               cell_of_cube(0, 1)};
    problem p = {.points = cloud_of_shape(UNIFORM, offsets[3], 3, SHEAF_FLOAT32),
                 .cell = cells[0],
                 .cells = memcpy(allocate(1, sizeof cells), cells, sizeof cells),
                 .offsets = memcpy(allocate(1, sizeof offsets), offsets, sizeof offsets),
                 .clouds = 3,
                 .k = 210,
                 .radius = radius};
    cloud_set(&p.points, 1, p.points.at[0]);
    problem_solve(&p);
    check_requests(&p, NATIVE_INPUT, &EVERYTHING, 1);
    problem_free(&p);
}

/* Differences overflow, and no box can be taken whole for a half list. */
static void opposite_ends(void) {
    problem p = problem_of(cloud_of_size(DBL_MAX, some_points(), SHEAF_FLOAT64), INFINITY);
    check_requests(&p, NATIVE_INPUT, (request[]){{.half = true}, {.exclude_self = true}}, 2);
    problem_free(&p);
}

void test_extremes(void) {
    static const double narrow[] = {1e-25, 1e25, 1e-44, 1e-19, 3e19, FLT_MAX};
    static const double wide[] = {1e-200, 1e200, 1e-320, 1e-161, 3e154, DBL_MAX};
    if (test_begin(SMALL, "extremes: box sides that are infinite, NaN or a signed zero"))
        FOR_EACH_TYPE (type)
            FOR_EACH_TYPE (side_type)
                if (run.scale > SMALL || type != side_type)
                    special_sides(type, side_type);
    if (test_begin(SMALL, "extremes: every kind of search where squares leave their type"))
        for (int i = 0; i < (run.scale == SMALL ? 2 : COUNT_OF(wide)); i++) {
            at_magnitude(SHEAF_FLOAT32, narrow[i]);
            at_magnitude(SHEAF_FLOAT64, wide[i]);
        }
    if (test_begin(SMALL, "extremes: an infinite radius joins points at opposite ends of float64"))
        opposite_ends();
    if (test_begin(SMALL, "extremes: periodic cells that are tiny, huge or far away")) {
        cell_of_magnitude(SHEAF_FLOAT32, 1e-25, 1e-25);
        cell_of_magnitude(SHEAF_FLOAT32, 1e25, 1e25);
        cell_of_magnitude(SHEAF_FLOAT64, 1e-59, 1e-59);
        cell_of_magnitude(SHEAF_FLOAT64, 1e59, 1e59);
        cell_of_magnitude(SHEAF_FLOAT64, 1e-200, 1);
        far_along_the_open_axis();
    }
    if (test_begin(SMALL, "extremes: a radius of 100 cells"))
        radius_of_100_cells();
    if (test_begin(SMALL, "extremes: the nearest in a much sheared cell"))
        nearest_image_in_a_thin_cell();
    if (test_begin(SMALL, "extremes: a thin cell does not cut the other clouds' nearest")) {
        nearest_beside_a_thin_cell(INFINITY);
        nearest_beside_a_thin_cell(6);
    }
}
