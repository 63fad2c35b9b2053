/* Each kind of ball, with pairs on its very edge: in open space, across a cell's faces, and among
 * radii that differ too much for one float32 frame. */
#include "draws.h"

#include <float.h>
#include <string.h>

enum { TYPES = 3, TRIPLE = 3 };

/* Where pairs are planted. Radii are up to one `unit`. */
typedef struct bed {
    search_kind kind;
    sheaf_type type;
    bool strict;
    /* With a unit that is a power of two, every number is round and pairs are exactly r apart. */
    double unit;
    double side; /* Of a periodic cube, in units. Zero for open space. */
} bed;

/* A multiple of 63, so that a seventh and a ninth of it are round. */
static double radius_drawn(const bed *b) {
    return b->unit * 63 / 64 * (double)(8 + draw(9)) / 16;
}

static problem problem_for(const bed *b, int64_t count) {
    problem p = {.points = cloud_of_zeros(count, 3, b->type),
                 .symmetric = b->kind == BY_GREATER,
                 .sum_radii = b->kind == BY_SUM,
                 .strict = b->strict};
    if (b->side)
        p.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, b->side * b->unit);
    if (b->kind == BY_RADIUS) {
        p.radius = radius_drawn(b);
    } else if (b->kind == BY_TABLE) {
        p.type_count = TYPES;
        p.table = allocate(TYPES * TYPES, sizeof *p.table);
        p.types = allocate(count, sizeof *p.types);
        for (int i = 0; i < TYPES; i++)
            for (int j = 0; j <= i; j++)
                p.table[i * TYPES + j] = p.table[j * TYPES + i] = radius_drawn(b);
    } else {
        p.radii = cloud_of_zeros(count, 1, SHEAF_FLOAT64);
    }
    return p;
}

/* Gives radii or types to point i and the next two, and returns the radius from it to them. */
static double give_radius(const bed *b, problem *p, int64_t i) {
    if (b->kind == BY_RADIUS)
        return p->radius;
    if (b->kind == BY_TABLE) {
        p->types[i] = (int32_t)draw(TYPES);
        p->types[i + 1] = p->types[i + 2] = (int32_t)draw(TYPES);
        return p->table[p->types[i] * TYPES + p->types[i + 1]];
    }
    double radius = radius_drawn(b), other = radius * (double)draw(9) / 8;
    p->radii.at[i][0] = p->sum_radii ? radius - other : radius;
    p->radii.at[i + 1][0] = p->radii.at[i + 2][0] = other;
    return p->sum_radii ? p->radii.at[i][0] + other : radius;
}

/* To the image of `point` that is one cell further along x. */
static double square_across(const problem *p, const double centre[3], const double point[3]) {
    if (!p->cell.periodic)
        return square_distance(centre, point);
    const wrapped from = cell_wrap(&p->cell, centre), to = cell_wrap(&p->cell, point);
    int32_t shift[3];
    double vector[3];
    for (int a = 0; a < 3; a++)
        shift[a] = (a == 0) + to.cells[a] - from.cells[a];
    cell_vector(&p->cell, &from, &to, shift, vector);
    return square_distance(vector, (double[3]){0});
}

static bool is_inside(const problem *p, const double centre[3], const double point[3], double r) {
    double square = square_across(p, centre, point);
    return p->strict ? square < r * r : square <= r * r;
}

/* Point i is a centre. The next is the last number along x that is within its radius, and the one
 * after is the first that is not. Returns whether one of them is exactly at the radius. */
static bool plant(const bed *b, problem *p, int64_t i) {
    static const double triangles[][4] = {{6, 2, 3, 7}, {8, -4, 1, 9}, {7, 4, -4, 9}, {1, 0, 0, 1}};
    const double *sides = triangles[draw(COUNT_OF(triangles))], r = give_radius(b, p, i);
    const double face = p->cell.vector[0][0];
    double *centre = p->points.at[i], *in = p->points.at[i + 1], *out = p->points.at[i + 2];
    for (int a = 0; a < 3; a++) {
        double place = b->unit * (1 + (double)draw(512) / 64);
        centre[a] = round_to(b->type, a || !face ? place : face - place / 32);
        in[a] = out[a] = round_to(b->type, centre[a] + r / sides[3] * sides[a]);
    }
    in[0] = round_to(b->type, centre[0] - face);
    out[0] = round_to(b->type, in[0] + 2 * r);
    for (;;) {
        const double middle[3] = {round_to(b->type, (in[0] + out[0]) / 2), in[1], in[2]};
        if (middle[0] == in[0] || middle[0] == out[0])
            break;
        (is_inside(p, centre, middle, r) ? in : out)[0] = middle[0];
    }
    EXPECT(is_inside(p, centre, in, r) && !is_inside(p, centre, out, r),
           "the planted points do not straddle the edge");
    return square_across(p, centre, p->strict ? out : in) == r * r;
}

/* With many `copies` of each point, whole boxes lie on the edge. Returns the exact pairs. */
static int check_bed(bed b, int copies) {
    const int64_t triples = (run.scale == SMALL ? 24 : 120) / copies + 1;
    problem p = problem_for(&b, TRIPLE * triples * copies);
    int exact = 0;
    for (int64_t i = 0; i < p.points.count; i++) {
        if (i < TRIPLE * triples) {
            exact += i % TRIPLE == 0 && plant(&b, &p, i);
            continue;
        }
        const int64_t first = i % (TRIPLE * triples);
        memcpy(p.points.at[i], p.points.at[first], sizeof *p.points.at);
        if (p.radii.at)
            p.radii.at[i][0] = p.radii.at[first][0];
        if (p.types)
            p.types[i] = p.types[first];
    }
    check_drawn_requests(&p, run.scale == SMALL ? 1 : 3);
    problem_free(&p);
    return exact;
}

/* At the small scale, each bed has one type and one way to treat the edge. */
static void planted(search_kind kind, bool periodic) {
    for (int form = 0; form < 4; form++) {
        bed b = {
            .kind = kind, .type = form / 2 ? SHEAF_FLOAT32 : SHEAF_FLOAT64, .strict = form % 2};
        const double huge = b.type == SHEAF_FLOAT32 ? 0x1p14 : 0x1p42;
        const double sides[] = {12, huge, huge / 64, 1.5};
        for (int n = 0; n < COUNT_OF(sides); n++) {
            if (run.scale == SMALL && n != (form + (int)kind) % COUNT_OF(sides))
                continue;
            b.side = periodic ? sides[n] : 0;
            b.unit = ldexp(1, (int)draw(40) - 20);
            EXPECT(check_bed(b, 1) > 0, "no pair is exactly at its radius");
            b.unit *= 1 + rng_unit(&test_random);
            check_bed(b, n == 2 ? 40 : 1);
        }
    }
}

/* Gives point i the radius at which it just reaches some other, after moving it `away`. */
static void make_giant(problem *p, int64_t i, double away) {
    const int64_t other = draw(p->points.count);
    double *at = p->points.at[i];
    cloud_set(&p->points, i, (double[3]){at[0] + away, at[1] - away / 2, at[2]});
    double distance = sqrt(square_distance(at, p->points.at[other]));
    p->radii.at[i][0] = fmax(distance - (p->sum_radii ? p->radii.at[other][0] : 0), 0);
}

static void few_giants(search_kind kind, sheaf_type type, double usual) {
    static const double endless[] = {INFINITY, DBL_MAX, 1e200, 1e39, FLT_MAX};
    static const double distances[] = {0, 0, 30, 1e6, 1e30};
    const int64_t count = run.scale == SMALL ? 130 : 1200;
    problem p = problem_for(&(bed){.kind = kind, .type = type, .strict = draw(2)}, count);
    for (int64_t i = 0; i < count; i++) {
        cloud_set(&p.points, i, (double[3]){rng_unit(&test_random), rng_unit(&test_random)});
        if (i && !draw(8))
            cloud_set(&p.points, i, p.points.at[i - 1]);
        p.radii.at[i][0] = usual * rng_unit(&test_random);
    }
    for (int64_t giants = 1 + draw(4); giants--;)
        make_giant(&p, draw(count), distances[draw(COUNT_OF(distances))]);
    if (draw(2))
        p.radii.at[draw(count)][0] = endless[draw(COUNT_OF(endless))];
    check_drawn_requests(&p, 2);
    problem_free(&p);
}

static void giants(search_kind kind) {
    static const double usual[] = {0.05, 0, 1e-200, 1e-7};
    for (int round = 0; round < (run.scale == SMALL ? 3 : 16); round++)
        few_giants(kind, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64, usual[round % COUNT_OF(usual)]);
}

/* Squares of radii and of distances underflow and overflow, in float32 or in float64. */
static void extreme_radii(search_kind kind, sheaf_type type, double size) {
    const double radii[] = {0,    -0.0,     DBL_TRUE_MIN, size * 1e-9, size / 8, size / 3,
                            size, size / 2, 1e154,        DBL_MAX,     INFINITY};
    const int64_t count = run.scale == SMALL ? 50 : 150, most = draw(2) ? 8 : COUNT_OF(radii);
    problem p = problem_for(&(bed){.kind = kind, .type = type, .strict = draw(2)}, count);
    for (int64_t i = 0; i < count; i++) {
        double xyz[3];
        for (int a = 0; a < 3; a++)
            xyz[a] = size * (i % 2 ? rng_signed(&test_random) : (double)(draw(3) - 1) / 2);
        cloud_set(&p.points, i, xyz);
        if (p.radii.at)
            p.radii.at[i][0] = radii[draw(draw(4) ? 6 : most)];
        if (p.types)
            p.types[i] = (int32_t)draw(TYPES);
    }
    for (int i = 0; i < p.type_count; i++)
        for (int j = 0; j <= i; j++)
            p.table[i * TYPES + j] = p.table[j * TYPES + i] = radii[draw(most)];
    p.radius = kind == BY_RADIUS ? radii[draw(most)] : 0;
    check_drawn_requests(&p, 1 + (run.scale > SMALL));
    problem_free(&p);
}

static void extremes(search_kind kind) {
    static const double narrow[] = {1e-44, 1e-25, 1e-19, 1e-12, 1, 1e12, 3e19, 1e25, FLT_MAX};
    static const double wide[] = {1e-320, 1e-200, 1e-161, 1e-154, 1e-120,
                                  1e120,  3e153,  3e154,  1e200,  DBL_MAX};
    for (int round = 0; round < (run.scale == SMALL ? 2 : 30); round++) {
        extreme_radii(kind, SHEAF_FLOAT32, narrow[draw(COUNT_OF(narrow))]);
        extreme_radii(kind, SHEAF_FLOAT64, wide[draw(COUNT_OF(wide))]);
    }
}

void test_shapes(void) {
    static const search_kind kinds[] = {BY_RADIUS, BY_RADII, BY_GREATER, BY_SUM, BY_TABLE};
    for (const search_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const char *name = search_kind_names[*kind];
        if (test_begin(SMALL, "shapes: pairs on the edge and either side of it, for %s", name))
            planted(*kind, false);
        if (test_begin(SMALL, "shapes: the same across the face of a cell, for %s", name))
            planted(*kind, true);
        if (test_begin(SMALL, "shapes: radii from zero to infinity at any size, for %s", name))
            extremes(*kind);
        if (*kind != BY_RADIUS && *kind != BY_TABLE &&
            test_begin(SMALL, "shapes: giants among small radii, for %s", name))
            giants(*kind);
    }
}
