/* Pairs on the very edge of the ball, and numbers on the edge of their type. */
#include "search.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Three points: `inside` and `outside` differ by one unit in the last place of one coordinate. */
typedef struct planted {
    double centre[3], inside[3], outside[3];
} planted;

/* Bisects one coordinate of `inside`, away from the centre, to the last value that is within r. */
static void push_to_edge(planted *p, int axis, sheaf_type type, double radius) {
    memcpy(p->outside, p->inside, sizeof p->outside);
    double away = copysign(3 * radius, p->inside[axis] - p->centre[axis]);
    double *in = &p->inside[axis], *out = &p->outside[axis];
    *out = round_to(type, *in + away);
    for (;;) {
        double middle = round_to(type, (*in + *out) / 2), known = *in;
        if (middle == *in || middle == *out)
            return;
        *in = middle;
        if (square_distance(p->centre, p->inside) > radius * radius) {
            *in = known;
            *out = middle;
        }
    }
}

/* Each axis takes up the slack that the one before left. Near the origin, where numbers are dense,
 * that brings even float32 points to within one float64 rounding of the edge. */
static planted plant(double origin, double spread, int dims, sheaf_type type, double radius) {
    planted p = {{0}, {0}, {0}};
    double shortfall = DBL_EPSILON / 4; /* Grows until rounding cannot carry the pair past r. */
    do {
        double reach = radius * (1 - shortfall), length = 0, direction[3] = {0};
        for (int axis = 0; axis < dims; axis++) {
            direction[axis] = rng_signed(&test_random);
            length = hypot(length, direction[axis]);
        }
        for (int axis = 0; axis < dims; axis++) {
            p.inside[axis] = round_to(type, radius * (origin + spread * rng_signed(&test_random)));
            p.centre[axis] = round_to(type, p.inside[axis] + reach * direction[axis] / length);
        }
        shortfall *= 2;
    } while (square_distance(p.centre, p.inside) > radius * radius);
    for (int axis = 0; axis < dims; axis++)
        push_to_edge(&p, axis, type, radius);
    return p;
}

static bool fusing_changes(const double a[3], const double b[3], double radius) {
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2], bound = radius * radius;
    return (fma(dz, dz, fma(dy, dy, dx * dx)) <= bound) != (square_distance(a, b) <= bound);
}

/* With many `copies` of each point, whole boxes lie on the edge, which tests the pruning. Returns
 * how many of the pairs a fused multiply-add would put on the other side. */
static int check_planted(sheaf_type type, int dims, double origin, double spread, int copies) {
    int triples = (run.scale == SMALL ? 70 : 200) / copies + 2, fused = 0;
    double radius = exp(6 * rng_signed(&test_random));
    cloud c = cloud_of_zeros((int64_t)3 * triples * copies, dims, type);
    for (int64_t i = 0; i < c.count;) {
        planted p = plant(origin, spread, dims, type, radius);
        EXPECT(square_distance(p.centre, p.inside) <= radius * radius &&
                   square_distance(p.centre, p.outside) > radius * radius,
               "the planted points do not straddle the edge");
        fused += fusing_changes(p.centre, p.inside, radius);
        fused += fusing_changes(p.centre, p.outside, radius);
        for (int copy = 0; copy < copies; copy++) {
            cloud_set(&c, i++, p.centre);
            cloud_set(&c, i++, p.inside);
            cloud_set(&c, i++, p.outside);
        }
    }
    cloud_shuffle(&c);
    problem p = problem_of(c, radius);
    check_requests(&p, NATIVE_INPUT, (request[]){LIST, COUNTS, NEAREST_FIRST}, 3);
    problem_free(&p);
    return fused;
}

static void planted_everywhere(sheaf_type type) {
    for (int dims = run.scale == SMALL ? 3 : 1; dims <= 3; dims++) {
        check_planted(type, dims, 0, 20, 1);
        check_planted(type, dims, type == SHEAF_FLOAT32 ? 1e4 : 1e9, 5, 1);
    }
    /* Leaves that are far wider than the radius. */
    check_planted(type, 3, 0, 200, 1);
    check_planted(type, 3, 0, 3e4, 1);
}

/* Float64 queries on the edge of a float32 tree's points: narrowing them would move them across. */
static void planted_queries(void) {
    enum { COUNT = 100 };
    const double radius = 0.07;
    cloud points = cloud_of_shape(UNIFORM, COUNT, 3, SHEAF_FLOAT32);
    cloud queries = cloud_of_zeros(2 * COUNT, 3, SHEAF_FLOAT64);
    for (int i = 0; i < COUNT; i++) {
        planted p;
        for (int axis = 0; axis < 3; axis++) {
            p.centre[axis] = points.at[i][axis];
            p.inside[axis] = p.centre[axis] + radius / 2 * rng_signed(&test_random);
        }
        push_to_edge(&p, i % 3, SHEAF_FLOAT64, radius);
        cloud_set(&queries, i, p.inside);
        cloud_set(&queries, COUNT + i, p.outside);
    }
    problem p = problem_with_queries(points, queries, radius);
    check_problem(&p, 1);
    problem_free(&p);
}

static void radius_either_side(sheaf_type type) {
    for (int round = 0; round < (run.scale == SMALL ? 1 : 6); round++) {
        problem p = problem_of_shape(round % 2 ? UTM : LATTICE, 343, 3, type, 6 + 9 * round);
        const double radii[] = {nextafter(p.radius, 0), p.radius, nextafter(p.radius, INFINITY)};
        for (int i = 0; i < COUNT_OF(radii); i++) {
            problem_set_radius(&p, radii[i]);
            check_problem(&p, 0);
        }
        problem_free(&p);
    }
}

static void at_magnitudes(sheaf_type type, const double *sizes, int count) {
    for (int i = 0; i < count; i++) {
        problem p = problem_of(cloud_of_size(sizes[i], run.scale == SMALL ? 70 : 300, type),
                               0.4 * sizes[i]);
        check_requests(&p, NATIVE_INPUT, (request[]){COUNTS, NEAREST_FIRST}, 2);
        const double others[] = {0, 1, 1e154, INFINITY};
        for (int k = 0; k < COUNT_OF(others) && run.scale > SMALL; k++) {
            problem_set_radius(&p, others[k]);
            check_problem(&p, 0);
        }
        problem_free(&p);
    }
}

/* Every other point is huge or tiny, so that single leaves span the whole range of the type. */
static void mixed_magnitudes(sheaf_type type, sheaf_type query_type) {
    cloud clouds[2] = {cloud_of_size(1, 150, type), cloud_of_size(1, 90, query_type)};
    for (int k = 0; k < 2; k++)
        for (int64_t i = 0; i < clouds[k].count; i += 2) {
            double *at = clouds[k].at[i];
            double widest = clouds[k].type == SHEAF_FLOAT32 ? FLT_MAX : DBL_MAX;
            at[i % 3] = i < 12 ? copysign(widest, at[0]) : at[0] * pow(widest, at[1]);
            cloud_set(&clouds[k], i, at);
        }
    problem p = problem_with_queries(clouds[0], clouds[1], 0);
    const double radii[] = {0.5, 1e30, 1e100, DBL_MAX};
    for (int i = 0; i < COUNT_OF(radii); i++) {
        problem_set_radius(&p, radii[i]);
        check_problem(&p, run.scale > SMALL);
    }
    problem_free(&p);
}

/* A small leaf whose place, in radii, is beyond the range of its type. */
static void far_in_radii(sheaf_type type) {
    const double far = type == SHEAF_FLOAT32 ? 1e30 : 1e300, radius = 1e-10;
    cloud c = cloud_of_size(2 * radius, 70, type);
    for (int64_t i = 0; i < c.count; i++)
        cloud_set(&c, i, (double[3]){far, c.at[i][1], c.at[i][2]});
    problem p = problem_of(c, radius);
    check_problem(&p, 0);
    problem_free(&p);
}

static void radius_at_its_ends(sheaf_type type) {
    const double radii[] = {0, -0.0, DBL_TRUE_MIN, FLT_TRUE_MIN, INFINITY};
    const shape kinds[] = {ZEROS, NONFINITE};
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        problem p = problem_of(cloud_of_shape(kinds[k], run.scale == SMALL ? 90 : 400, 3, type), 0);
        for (int i = 0; i < COUNT_OF(radii); i++) {
            problem_set_radius(&p, radii[i]);
            check_requests(&p, HOST_INPUT, (request[]){COUNTS, {.exclude_self = true}}, 2);
        }
        problem_free(&p);
    }
}

void test_boundary(void) {
    /* Where the numbers or their squares leave float32 and float64. */
    static const double narrow[] = {1e-44, 1e-38, 1e-25, 1e-22, 1e-19, 2e-15,
                                    3e-15, 2e15,  3e15,  3e19,  1e25,  FLT_MAX};
    static const double wide[] = {1e-320, 1e-200, 1e-161, 1e-154, 1e-45, 1e-22,
                                  3e19,   1e39,   1e154,  3e154,  1e200, DBL_MAX};
    if (test_begin(SMALL, "edge: points one unit in the last place either side of r"))
        FOR_EACH_TYPE (type)
            planted_everywhere(type);
    if (test_begin(SMALL, "edge: whole leaves one unit in the last place either side of r"))
        FOR_EACH_TYPE (type) {
            check_planted(type, 3, 0, 20, 64);
            if (run.scale > SMALL)
                check_planted(type, 3, 0, 0x1p-30, 64);
        }
    if (test_begin(SMALL, "edge: pairs that a fused multiply-add would move across r"))
        FOR_EACH_TYPE (type)
            EXPECT(check_planted(type, 3, 0, 0x1p-30, 1) > 0, "no such pair was planted");
    if (test_begin(SMALL, "edge: float64 queries either side of r from float32 points"))
        planted_queries();
    if (test_begin(SMALL, "edge: r one unit in the last place either side of a distance"))
        FOR_EACH_TYPE (type)
            radius_either_side(type);
    if (test_begin(SMALL, "range: float32 from denormal to greatest"))
        at_magnitudes(SHEAF_FLOAT32, narrow, COUNT_OF(narrow));
    if (test_begin(SMALL, "range: float64 from denormal to greatest"))
        at_magnitudes(SHEAF_FLOAT64, wide, COUNT_OF(wide));
    if (test_begin(SMALL, "range: all magnitudes in one cloud, in mixed precision"))
        FOR_EACH_TYPE (type)
            FOR_EACH_TYPE (query_type)
                mixed_magnitudes(type, query_type);
    if (test_begin(SMALL, "range: near points that are far from the origin"))
        FOR_EACH_TYPE (type)
            far_in_radii(type);
    if (test_begin(SMALL, "range: r from zero to infinity"))
        FOR_EACH_TYPE (type)
            radius_at_its_ends(type);
}
