/* Balls as the shape of the CPU's walk: with one radius, a radius each, or a pair rule.
 *
 * Boxes are judged by the distance formula itself. Points are judged in the frame, whose unit suits
 * the queries' reach. There |p - q|^2 <= r^2 becomes |p|^2 - 2 p.q <= r^2 - |q|^2: three
 * multiply-adds for sixteen points, and under a pair rule one more for the radius. The rare pair
 * that is within the rounding error of the limit is left to the formula. */
#ifndef SHEAF_SEARCH_SHAPE_BALL_LOOPS_H
#define SHEAF_SEARCH_SHAPE_BALL_LOOPS_H

#include "search/shape/frame_loops.h"

#include <float.h>

SHEAF_STEP double value_of(const group *g, int lane) {
    return sheaf_query_value(g->walk->scope, g->leaf * SHEAF_WIDTH + lane);
}

SHEAF_STEP void measure_balls(group *g) {
    const sheaf_scope *scope = g->walk->scope;
    if (g->lanes == SHEAF_ALL_LANES)
        g->box = sheaf_box_at(&g->walk->queries, 0, g->leaf);
    for (uint32_t left = g->lanes == SHEAF_ALL_LANES ? 0 : g->lanes; left; left &= left - 1) {
        double query[3];
        sheaf_query_at(&g->walk->queries, g->leaf, __builtin_ctz(left), query);
        for (int axis = 0; axis < 3; axis++)
            sheaf_bounds_cover(&g->box, axis, query[axis], query[axis]);
    }
    g->least = g->radius = scope->ball.r;
    g->outer = g->inner = scope->ball.r2;
    if (scope->values) {
        g->radius = 0;
        for (uint32_t left = g->lanes; left; left &= left - 1) {
            double own = sheaf_own_radius(scope, value_of(g, __builtin_ctz(left)));
            g->least = sheaf_lesser(g->least, own);
            g->radius = sheaf_greater(g->radius, own);
        }
        g->outer = sheaf_limit_of(scope, g->radius);
        g->inner = sheaf_limit_of(scope, sheaf_sure_radius(scope, g->least));
    }
    /* Balls have too little in common to look for boxes in unless each holds all the centres. */
    const double *lo = g->box.lo, *hi = g->box.hi;
    g->may_enclose = sheaf_square_sum(hi[0] - lo[0], hi[1] - lo[1], hi[2] - lo[2]) <= g->inner;
}

/* sheaf_nearest_square, or sheaf_farthest_square, for one vector of a node's boxes. `move` is NULL
 * for no shift. */
SHEAF_STEP sheaf_doubles box_squares(const sheaf_sides *node, int lane, const sheaf_bounds *from,
                                     const double *move, bool farthest) {
    sheaf_doubles gap[3];
    for (int axis = 0; axis < 3; axis++) {
        sheaf_doubles lo = sheaf_doubles_load(node[axis].lo + lane);
        sheaf_doubles hi = sheaf_doubles_load(node[axis].hi + lane);
        sheaf_doubles above = farthest ? hi - from->lo[axis] : lo - from->hi[axis];
        sheaf_doubles below = farthest ? from->hi[axis] - lo : from->lo[axis] - hi;
        gap[axis] = move ? sheaf_doubles_max(above + move[axis], below - move[axis])
                         : sheaf_doubles_max(above, below);
        if (!farthest)
            gap[axis] = sheaf_doubles_max(gap[axis], sheaf_doubles_all(0));
    }
    return (gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2];
}

/* The boxes of a node whose nearest, or farthest, place is within a limit. */
SHEAF_STEP uint32_t boxes_within(const sheaf_sides *node, const sheaf_bounds *from,
                                 const double *move, bool farthest, double limit) {
    uint32_t within = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        within |= sheaf_doubles_at_most(box_squares(node, lane, from, move, farthest),
                                        sheaf_doubles_all(limit))
                  << lane;
    return within;
}

/* The boxes of a node that the group may reach, where their `radii` widen its `own`. */
SHEAF_STEP uint32_t boxes_within_pair_rule(const group *g, const sheaf_sides *node, double own,
                                           const double *radii) {
    const sheaf_scope *scope = g->walk->scope;
    uint32_t within = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        sheaf_doubles d2 = box_squares(node, lane, &g->box, g->pass->image.move, false);
        sheaf_doubles r = sheaf_doubles_load(radii + lane);
        r = scope->shape == SHEAF_SHAPE_SUM ? r + own
                                            : sheaf_doubles_max(r, sheaf_doubles_all(own));
        within |=
            (scope->strict ? sheaf_doubles_at_most(r * r, d2) ^ sheaf_first_lanes(SHEAF_DOUBLES)
                           : sheaf_doubles_at_most(d2, r * r))
            << lane;
    }
    return within;
}

/* A ball that is far larger than the others reaches far more than they do, and so does a group that
 * spans a gap, or whose queries are sparser than the tree. */
SHEAF_STEP uint32_t balls_to_split(const group *g, const sheaf_bounds *typical) {
    enum { UNEVEN = 4 };
    double numbers[SHEAF_WIDTH];
    int axis = sheaf_widest_axis(&g->box);
    double half_width = sheaf_half_side(&g->box, axis);
    if (g->walk->scope->shape == SHEAF_SHAPE_RADII && half_width < g->radius &&
        g->least < g->radius / UNEVEN) {
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            numbers[lane] = value_of(g, lane);
        return lanes_below(numbers, g->radius / 2, g->radius);
    }
    if (half_width <= sheaf_reach_radius(g->walk->scope, g->radius, g->radius) &&
        half_width / WIDE <= sheaf_half_width(typical))
        return 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        numbers[lane] = sheaf_coordinate(&g->walk->queries, g->leaf * SHEAF_WIDTH + lane, axis);
    return lanes_below(numbers, g->box.lo[axis] + half_width, g->box.hi[axis]);
}

SHEAF_STEP sheaf_floats square_length(const sheaf_floats v[3]) {
    return sheaf_floats_fma(v[0], v[0], sheaf_floats_fma(v[1], v[1], v[2] * v[2]));
}

/* Sets the origin to the middle of the queries, moved against the image, and their half sides about
 * it. Returns how far the roundings of the move can carry a point, here or in the formula. */
SHEAF_STEP double centre_frame(local_frame *frame, const group *g, double half_side[3]) {
    double blur = 0;
    for (int axis = 0; axis < 3; axis++) {
        double move = g->pass->image.move[axis];
        double lo = g->box.lo[axis] - move, hi = g->box.hi[axis] - move, middle = lo / 2 + hi / 2;
        bool narrow = !g->walk->queries.wide && fabs(middle) <= FLT_MAX;
        frame->origin[axis] = narrow ? (float)middle : middle;
        half_side[axis] = sheaf_greater(hi - frame->origin[axis], frame->origin[axis] - lo);
        if (move != 0)
            blur += 0x1p-50 * (fabs(move) + fabs(middle) + half_side[axis]);
    }
    return blur;
}

/* With u = 2^-24, H the half diagonal of the queries and R the reach, a point's distance from the
 * box is wrong by under 5u(R + H). The two sides of the test are wrong by under 11u(R + 2H)^2: 2u
 * from rounding p and q, 3u from |p|^2, 4u from the multiply-adds and 2u from the limit. A radius
 * that is worked out in float32 adds 7u, so a search with radii allows twice this. */
#define SHEAF_FRAME_ERROR 0x1p-20f

/* Where squares may overflow, every point is put at the origin, and is a candidate. From any other
 * origin a difference could overflow, and zero times that is NaN. */
SHEAF_STEP void fit_no_frame(local_frame *frame, const group *g) {
    *frame = (local_frame){.test = SHEAF_SHAPE_BALL,
                           .conversion = g->walk->tree.wide ? FROM_FLOAT64 : FROM_FLOAT32};
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        frame->balls.must[lane] = g->inner == INFINITY ? 0 : -1;
}

/* The values of one vector of points, which are radii in the frame, or types. */
SHEAF_STEP sheaf_floats values_in_frame(const local_frame *frame, const double *values, int lane) {
    return to_frame(values, lane, 0, frame->test == SHEAF_SHAPE_TABLE ? 1 : frame->scale,
                    FROM_FLOAT64);
}

SHEAF_STEP void put_queries_in_frame(local_frame *frame, const group *g, float doubt) {
    const sheaf_walk *walk = g->walk;
    const void *points = sheaf_leaf_at(&walk->queries, g->leaf, walk->queries.wide);
    const double *values = walk->scope->values;
    conversion how = frame->conversion == FROM_FLOAT32_UNSCALED && !g->pass->image.code
                         ? FROM_FLOAT32_UNSCALED
                     : walk->queries.wide ? FROM_FLOAT64
                                          : FROM_FLOAT32;
    ball_frame *to = &frame->balls;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        sheaf_floats q[3], r = sheaf_floats_all(to->radius), zero = sheaf_floats_all(0);
        for (int axis = 0; axis < 3; axis++) {
            q[axis] = to_frame(points, axis * SHEAF_WIDTH + lane,
                               frame->origin[axis] + g->pass->image.move[axis], frame->scale, how);
            sheaf_floats_store(to->factor[axis] + lane, -2 * q[axis]);
        }
        if (values)
            r = values_in_frame(frame, values + (int64_t)g->leaf * SHEAF_WIDTH, lane);
        sheaf_floats_store(to->radii + lane, frame->test == SHEAF_SHAPE_TABLE ? zero : r);
        sheaf_floats r2 = frame->test == SHEAF_SHAPE_BALL ? r * r : zero;
        sheaf_floats_store(to->must + lane, (r2 - doubt) - square_length(q));
        sheaf_floats_store(to->may + lane, (r2 + doubt) - square_length(q));
    }
}

SHEAF_STEP void fit_balls(local_frame *frame, const group *g) {
    const sheaf_walk *walk = g->walk;
    const sheaf_scope *scope = walk->scope;
    /* The formula's squares lose up to 2^-1073 to underflow, which widens a ball by less than this
     * length, and moves its surface by less than the error allowed for. */
    const double underflow = 0x1p-520, overflow = 0x1p511;
    double half_side[3], blur = centre_frame(frame, g, half_side);
    double widest = sheaf_greater(sheaf_greater(half_side[0], half_side[1]), half_side[2]);
    /* The leaf's radius serves all the groups that it is cut into. */
    double own = scope->box_radii ? scope->box_radii[g->leaf] : g->radius;
    double most = sheaf_frame_radius(scope, own, widest);
    if (!(most < overflow)) {
        fit_no_frame(frame, g);
        return;
    }
    double slack = underflow + 2 * blur, span = sheaf_greater(most + slack, widest);
    bool unscaled = !walk->tree.wide && !walk->queries.wide && span > 0x1p-40 && span < 0x1p40;
    frame->test = sheaf_has_pair_rule(scope) ? scope->shape : SHEAF_SHAPE_BALL;
    frame->scale = unscaled ? 1 : 1 / span;
    frame->conversion = unscaled          ? FROM_FLOAT32_UNSCALED
                        : walk->tree.wide ? FROM_FLOAT64
                                          : FROM_FLOAT32;

    ball_frame *to = &frame->balls;
    float diagonal2 = 0, error = scope->values ? 2 * SHEAF_FRAME_ERROR : SHEAF_FRAME_ERROR;
    for (int axis = 0; axis < 3; axis++) {
        to->half_side[axis] = (float)(half_side[axis] * frame->scale);
        diagonal2 += to->half_side[axis] * to->half_side[axis];
    }
    float extent = (float)((most + slack) * frame->scale) + 2 * __builtin_sqrtf(diagonal2);
    to->radius = (float)(g->radius * frame->scale);
    to->slack = (float)(slack * frame->scale) + error * extent;
    to->most = most < scope->ball.r ? (float)(most * frame->scale) : INFINITY;
    to->reach2 = (to->radius + to->slack) * (to->radius + to->slack);
    put_queries_in_frame(frame, g, extent * (error * extent + 8 * (float)(blur * frame->scale)));
}

/* Whether a point's radius widens a query's reach. */
SHEAF_STEP bool radii_widen(sheaf_shape test) {
    return test == SHEAF_SHAPE_GREATER || test == SHEAF_SHAPE_SUM;
}

SHEAF_STEP sheaf_floats pair_radii(sheaf_shape test, float query, sheaf_floats points) {
    return test == SHEAF_SHAPE_GREATER ? sheaf_floats_max(points, sheaf_floats_all(query))
                                       : points + query;
}

SHEAF_STEP uint32_t loose_points(const ball_frame *frame, sheaf_shape test, sheaf_floats values) {
    return sheaf_floats_at_most(pair_radii(test, frame->radius, values),
                                sheaf_floats_all(frame->most)) ^
           sheaf_first_lanes(SHEAF_FLOATS);
}

/* The points that are within reach of the queries' box. NaN is not, unless it is loose. */
SHEAF_STEP uint32_t near_balls(const ball_frame *frame, const sheaf_floats p[3],
                               sheaf_floats values, sheaf_shape test) {
    sheaf_floats gap[3];
    for (int axis = 0; axis < 3; axis++)
        gap[axis] = p[axis] - sheaf_floats_clamp(p[axis], frame->half_side[axis]);
    if (!radii_widen(test))
        return sheaf_floats_at_most(square_length(gap), sheaf_floats_all(frame->reach2));
    sheaf_floats reach = pair_radii(test, frame->radius, values) + frame->slack;
    return sheaf_floats_at_most(square_length(gap), reach * reach) |
           loose_points(frame, test, values);
}

/* Sixteen candidates, with their squared lengths. */
typedef struct chunk_points {
    sheaf_floats xyz[CHUNK_VECTORS][3], length2[CHUNK_VECTORS], radii[CHUNK_VECTORS];
} chunk_points;

SHEAF_STEP void test_query(const ball_frame *frame, int query, const chunk_points *points,
                           sheaf_shape test, sheaf_matches *must, sheaf_matches *may) {
    uint32_t must_match = 0, may_match = 0;
    for (int v = 0; v < CHUNK_VECTORS; v++) {
        sheaf_floats sum = points->length2[v];
        for (int axis = 0; axis < 3; axis++)
            sum = sheaf_floats_fma(points->xyz[v][axis],
                                   sheaf_floats_all(frame->factor[axis][query]), sum);
        if (test != SHEAF_SHAPE_BALL) {
            sheaf_floats r = pair_radii(test, frame->radii[query], points->radii[v]);
            sum = sheaf_floats_fma(-r, r, sum);
        }
        must_match |= sheaf_floats_at_most(sum, sheaf_floats_all(frame->must[query]))
                      << v * SHEAF_FLOATS;
        may_match |= sheaf_floats_at_most(sum, sheaf_floats_all(frame->may[query]))
                     << v * SHEAF_FLOATS;
    }
    /* Otherwise GCC gathers a chunk's masks into a vector, which costs more than the tests. */
    *(volatile uint16_t *)&must->matches[query] = (uint16_t)must_match;
    *(volatile uint16_t *)&may->matches[query] = (uint16_t)may_match;
}

/* Sets some lanes of each chunk's masks. `radii` are the candidates', under a pair rule. */
SHEAF_STEP void test_balls(const ball_frame *frame, uint32_t lanes, const candidates *from,
                           const float *radii, int count, sheaf_shape test, sheaf_matches *must,
                           sheaf_matches *may) {
    for (int first = 0; first < count; first += SHEAF_WIDTH, must++, may++) {
        chunk_points points;
        uint32_t loose = 0;
        for (int v = 0; v < CHUNK_VECTORS; v++) {
            int at = first + v * SHEAF_FLOATS;
            for (int axis = 0; axis < 3; axis++)
                points.xyz[v][axis] = sheaf_floats_load(from->xyz[axis] + at);
            points.length2[v] = square_length(points.xyz[v]);
            if (test != SHEAF_SHAPE_BALL)
                points.radii[v] = sheaf_floats_load(radii + at);
            if (radii_widen(test))
                loose |= loose_points(frame, test, points.radii[v]) << v * SHEAF_FLOATS;
        }
        if (lanes == SHEAF_ALL_LANES) {
#pragma GCC unroll 16
            for (int query = 0; query < SHEAF_WIDTH; query++)
                test_query(frame, query, &points, test, must, may);
        } else {
            for (uint32_t left = lanes; left; left &= left - 1)
                test_query(frame, __builtin_ctz(left), &points, test, must, may);
        }
        loose &= sheaf_live_lanes(count - first);
        for (uint32_t left = loose ? lanes : 0; left; left &= left - 1) {
            must->matches[__builtin_ctz(left)] &= (uint16_t)~loose;
            may->matches[__builtin_ctz(left)] |= (uint16_t)loose;
        }
    }
}

/* To the queries of one type, a table is a radius for each candidate, to which they add nothing. */
SHEAF_STEP void test_by_table(const local_frame *frame, const group *g, const candidates *from,
                              int count, sheaf_matches *must, sheaf_matches *may) {
    const sheaf_radius_table *table = &g->walk->scope->table;
    _Alignas(64) float radii[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    for (uint32_t left = g->lanes, lanes; left; left ^= lanes) {
        double type = value_of(g, __builtin_ctz(left));
        const double *of_type = table->radii + (int32_t)type * table->types;
        lanes = 0;
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            lanes |= left & (uint32_t)(value_of(g, lane) == type) << lane;
        for (int i = 0; i < sheaf_round_up(count, SHEAF_WIDTH); i++)
            radii[i] = (float)(of_type[(int32_t)from->values[i]] * frame->scale);
        test_balls(&frame->balls, lanes, from, radii, count, SHEAF_SHAPE_TABLE, must, may);
    }
}

SHEAF_STEP bool ball_holds(const group *g, int lane, int32_t position) {
    const sheaf_scope *scope = g->walk->scope;
    double query[3], vector[3];
    sheaf_query_at(&g->walk->queries, g->leaf, lane, query);
    return sheaf_vector_to(scope, query, position, &g->pass->image, vector) <=
           sheaf_pair_limit(scope, value_of(g, lane), sheaf_point_value(scope, position));
}

#endif
