/* Equal distances, where only the index and the shift decide, and pairs on the edge of the ball
 * that lie across the face of a periodic cell. */
#include "draws.h"

/* Whole numbers in a shuffled order, so that distances tie exactly and indices are scattered. */
static cloud whole_lattice(int side, sheaf_type type) {
    cloud c = cloud_of_zeros(side * side * side, 3, type);
    for (int i = 0; i < c.count; i++) {
        int x = i % side, y = i / side % side, z = i / side / side;
        cloud_set(&c, i, (double[3]){x, y, z});
    }
    cloud_shuffle(&c);
    return c;
}

/* Both the nearest and a cap cut a row after `most` entries. */
static void check_cut(problem *p, int64_t most, double radius) {
    request ask = EVERYTHING;
    ask.exclude_self = !p->separate && draw(2);
    p->k = most;
    problem_set_radius(p, INFINITY);
    check_requests(p, NATIVE_INPUT, &ask, 1);
    ask.cap = most;
    p->k = 0;
    problem_set_radius(p, radius);
    check_requests(p, NATIVE_INPUT, &ask, 1);
}

/* Shells of a cubic lattice end after 1, 7, 19, 27 and 33 points. In a cell of side 2, images of
 * one point tie too. */
static void cuts_inside_shells(sheaf_type type) {
    static const int64_t cuts[] = {2, 7, 12, 19, 20, 32};
    for (int i = 0; i < COUNT_OF(cuts); i += run.scale == SMALL ? 2 : 1) {
        int side = i % 3 == 1 ? 2 : run.scale == SMALL ? 4 : 6;
        problem p = {.points = whole_lattice(side, type),
                     .cell = cell_of_cube(i % 3 ? 1 + (uint32_t)draw(7) : 0, side)};
        problem_solve(&p);
        check_cut(&p, cuts[i], 2);
        problem_free(&p);
    }
}

/* Heaps at squared distances of 1 and of the next float64, whose roots are both 1. */
static void squares_with_one_root(sheaf_type type) {
    cloud points = cloud_of_zeros(200, 2, type);
    for (int i = 0; i < points.count; i++)
        cloud_set(&points, i, i < 100 ? (double[3]){1, 0x1p-26} : (double[3]){-1, 0});
    problem p = problem_with_queries(points, cloud_of_zeros(1, 2, type), 2);
    const entry *row = p.truth[0].by_index;
    EXPECT(square_distance(points.at[0], p.queries.at[0]) > 1 && row[0].distance == 1,
           "the squares do not differ, or their roots do");
    check_cut(&p, 3, 2);
    check_cut(&p, 120, 2);
    check_cut(&p, 3, 1); /* The radius tests the square, and so leaves the first heap out. */
    problem_free(&p);
}

/* Queries at the origin: one, or enough that a GPU gives each a lane and not a warp. */
static cloud origins(bool many, sheaf_type type) {
    return cloud_of_zeros(!many ? 1 : run.scale == SMALL ? 256 : 20000, 2, type);
}

/* The first point ties with the next by its root, and has the lower index, but it is past r. */
static void root_shared_across_the_radius(sheaf_type type) {
    for (int many = 0; many < 2; many++) {
        cloud points = cloud_of_zeros(4, 2, type);
        cloud_set(&points, 0, (double[3]){1, 0x1p-26});
        cloud_set(&points, 1, (double[3]){-1, 0});
        cloud_set(&points, 2, (double[3]){0.5, 0});
        cloud_set(&points, 3, (double[3]){0, 3});
        problem p = problem_with_queries(points, origins(many, type), 1);
        p.k = 2;
        problem_set_radius(&p, 1);
        check_requests(&p, NATIVE_INPUT, &EVERYTHING, 1);
        problem_free(&p);
    }
}

/* Shells of one to four points, whose squares differ by less than float32 can tell. */
static void check_thin_shells(sheaf_type type, bool many) {
    static const int64_t cuts[] = {1, 2, 4, 5, 7, 8, 9, 16, 17, 32, 33, 40, 48, 49};
    cloud points = cloud_of_zeros(60, 2, type);
    for (int i = 0, shell = 0; i < points.count; shell++)
        for (int k = 0; k <= shell % 4; k++)
            cloud_set(&points, i++, (double[3]){1 + shell, k * 0x1p-16});
    cloud_shuffle(&points);
    problem p = problem_with_queries(points, origins(many, type), 1);
    for (int i = 0; i < COUNT_OF(cuts); i += many ? 3 : 1)
        check_cut(&p, cuts[i], 4 + 0x1p-33);
    problem_free(&p);
}

static void shells_too_thin_for_float32(sheaf_type type) {
    check_thin_shells(type, false);
    check_thin_shells(type, true);
}

/* Rows on either side of each power of two, in one leaf of queries. Points come in pairs, and
 * dozens share the leading bits of their distance. */
static void rows_of_close_distances(sheaf_type type) {
    enum { POWERS = 10 };
    const double step = 0x1p-21;
    cloud points = cloud_of_zeros((1 << POWERS) + 3, 1, type);
    cloud queries = cloud_of_zeros(3 * POWERS, 1, type);
    for (int i = 0; i < points.count; i++)
        cloud_set(&points, i, (double[3]){step * (i - i % 2)});
    for (int i = 0; i < queries.count; i++)
        cloud_set(&queries, i, (double[3]){step * ((2 << i / 3) + 2 * (i % 3) - 4) - 1});
    cloud_shuffle(&points);
    problem p = problem_with_queries(points, queries, 1);
    const request asks[] = {NEAREST_FIRST,
                            {.sort = SHEAF_SORT_INDEX},
                            {.distances = true},
                            {.distances = true, .sort = SHEAF_SORT_INDEX},
                            {.vectors = true, .sort = SHEAF_SORT_DISTANCE}};
    check_requests(&p, NATIVE_INPUT, asks, COUNT_OF(asks));
    problem_free(&p);
}

/* Points within a few roundings of half a cell from the query, and far off to one side. The nearer
 * image by the square is often no nearer by the root, and the lower shift then wins. */
static void images_half_a_cell_away(void) {
    cloud points = cloud_of_zeros(200, 2, SHEAF_FLOAT64);
    for (int i = 0; i < points.count; i++)
        cloud_set(&points, i, (double[3]){0.5 + 0x1p-50 * (double)(draw(17) - 8), (double)draw(9)});
    problem p = {.points = points,
                 .queries = cloud_of_zeros(1, 2, SHEAF_FLOAT64),
                 .cell = cell_of_cube(SHEAF_PERIODIC_X, 1),
                 .nearest_image = true,
                 .radius = 20};
    problem_solve(&p);
    check_cut(&p, 150, 20);
    check_requests(&p, NATIVE_INPUT, &EVERYTHING, 1);
    problem_free(&p);
}

/* On, next to and halfway between the faces of the cell and of its neighbours. */
static cloud cloud_on_faces(const unit_cell *c, int64_t count, sheaf_type type) {
    static const double places[] = {0, -0.0, 1, -1, 0.5, 2, -1e-17, 1 - 0x1p-53, 0x1p-24, 0.25};
    cloud points = cloud_of_zeros(count, 3, type);
    for (int64_t i = 0; i < count; i++) {
        double xyz[3] = {0};
        for (int a = 0; a < 3; a++) {
            double along = draw(4) ? places[draw(COUNT_OF(places))] : rng_unit(&test_random);
            for (int k = 0; k < 3; k++)
                xyz[k] += along * c->vector[a][k];
        }
        cloud_set(&points, i, xyz);
    }
    return points;
}

/* The greatest distance to a shifted image in the first row that has one. */
static double distance_across_a_face(const problem *p) {
    double distance = 0;
    for (int64_t row = 0; row < p->queries.count && !distance; row++)
        for (int64_t n = 0; n < p->truth[row].length; n++) {
            const entry *e = &p->truth[row].by_index[n];
            if (e->shift[0] || e->shift[1] || e->shift[2])
                distance = fmax(distance, e->distance);
        }
    return distance;
}

static void radius_across_a_face(sheaf_type type) {
    for (int round = 0; round < (run.scale == SMALL ? 1 : 5); round++) {
        problem p = {.cell = cell_drawn(3, 1), .nearest_image = round % 3 == 2};
        p.points = cloud_on_faces(&p.cell, run.scale == SMALL ? 40 : 90, type);
        problem_set_radius(&p, 0.55 * cell_height(&p.cell));
        double edge = distance_across_a_face(&p);
        EXPECT(edge > 0, "no pair lies across a face");
        const double radii[] = {nextafter(edge, 0), edge, nextafter(edge, INFINITY), 0};
        for (int i = 0; i < COUNT_OF(radii); i++) {
            p.radius = radii[i];
            check_drawn_requests(&p, 2);
        }
        problem_free(&p);
    }
}

/* Whole leaves are exactly the radius apart, across a face, or one rounding more. */
static void heaps_across_a_face(sheaf_type type) {
    problem p = {.points = cloud_of_zeros(140, 3, type),
                 .cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1)};
    for (int i = 0; i < p.points.count; i++)
        p.points.at[i][1] = i % 2 ? 0.125 : 0.875;
    for (int within = 0; within < 2; within++) {
        problem_set_radius(&p, within ? 0.25 : nextafter(0.25, 0));
        EXPECT_EQUAL(p.longest, within ? 140 : 70);
        check_requests(&p, NATIVE_INPUT, (request[]){COUNTS, {.half = true, .shifts = true}}, 2);
    }
    problem_free(&p);
}

void test_ties(void) {
    test_types("ties: k and a cap cut a lattice's shells by index and shift", cuts_inside_shells);
    test_types("ties: distances are compared after the square root", squares_with_one_root);
    test_types("ties: the nearest are within r by their squares", root_shared_across_the_radius);
    test_types("ties: k and a cap cut shells too thin for float32", shells_too_thin_for_float32);
    test_types("ties: rows of every size with close distances", rows_of_close_distances);
    if (test_begin(SMALL, "ties: images half a cell away go by root, then shift"))
        images_half_a_cell_away();
    test_types("ties: r one unit in the last place either side of an image", radius_across_a_face);
    test_types("ties: whole leaves a radius apart across a face", heaps_across_a_face);
}
