/* Balls as the shape of a walk: which boxes they reach or enclose, and which points they hold.
 *
 * Boxes are judged by the distance formula itself. Points are judged in float32, whatever their
 * type, in a frame whose origin is the middle of the queries and whose unit suits their reach.
 * There |p - q|^2 <= r^2 becomes |p|^2 - 2 p.q <= r^2 - |q|^2: three multiply-adds for sixteen
 * points. The rare pair that is within the rounding error of the limit is left to the formula. */
#ifndef SHEAF_SEARCH_SHAPE_BALL_LOOPS_H
#define SHEAF_SEARCH_SHAPE_BALL_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

SHEAF_STEP uint32_t gaps_within(const sheaf_doubles gap[3], const sheaf_ball *ball) {
    return sheaf_doubles_at_most((gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2],
                                 sheaf_doubles_all(ball->r2));
}

/* The boxes that a ball about some point of `queries` may reach. */
SHEAF_STEP uint32_t boxes_reached(const sheaf_sides *node, const sheaf_bounds *queries,
                                  const sheaf_ball *ball) {
    uint32_t reached = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        sheaf_doubles gap[3];
        for (int axis = 0; axis < 3; axis++) {
            sheaf_doubles above = sheaf_doubles_load(node[axis].lo + lane) - queries->hi[axis];
            sheaf_doubles below = queries->lo[axis] - sheaf_doubles_load(node[axis].hi + lane);
            gap[axis] = sheaf_doubles_max(sheaf_doubles_max(above, below), sheaf_doubles_all(0));
        }
        reached |= gaps_within(gap, ball) << lane;
    }
    return reached;
}

/* The boxes that a ball about every point of `queries` encloses. */
SHEAF_STEP uint32_t boxes_enclosed(const sheaf_sides *node, const sheaf_bounds *queries,
                                   const sheaf_ball *ball) {
    uint32_t enclosed = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        sheaf_doubles gap[3];
        for (int axis = 0; axis < 3; axis++)
            gap[axis] =
                sheaf_doubles_max(sheaf_doubles_load(node[axis].hi + lane) - queries->lo[axis],
                                  queries->hi[axis] - sheaf_doubles_load(node[axis].lo + lane));
        enclosed |= gaps_within(gap, ball) << lane;
    }
    return enclosed;
}

/* Balls have too little in common to look for boxes in unless each holds all the centres. */
SHEAF_STEP bool balls_overlap_well(const sheaf_bounds *queries, const sheaf_ball *ball) {
    return sheaf_square_sum(queries->hi[0] - queries->lo[0], queries->hi[1] - queries->lo[1],
                            queries->hi[2] - queries->lo[2]) <= ball->r2;
}

/* How coordinates get into the frame. */
typedef enum conversion { FROM_FLOAT32_UNSCALED, FROM_FLOAT32, FROM_FLOAT64 } conversion;

typedef struct local_frame {
    conversion conversion; /* For the tree's points. */
    double origin[3], scale;
    float half_side[3]; /* Of the queries' box. */
    float reach2;       /* No point with a greater squared distance from that box can match. */
    /* For each query: -2q, and the values of |p|^2 - 2 p.q up to which p must or may match. */
    _Alignas(64) float factor[3][SHEAF_WIDTH];
    float must[SHEAF_WIDTH], may[SHEAF_WIDTH];
} local_frame;

/* Points that some query may match, in the frame. */
typedef struct candidates {
    _Alignas(64) float xyz[3][SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
} candidates;

/* One vector of a leaf's 48 coordinates. Either way the only error that matters is one rounding to
 * float32. Points that overflow are far out of reach. */
SHEAF_STEP sheaf_floats to_frame(const void *leaf, int first, double origin, double scale,
                                 conversion how) {
    const float *narrow = (const float *)leaf + first;
    if (how == FROM_FLOAT32_UNSCALED)
        return sheaf_floats_load(narrow) - (float)origin;
    sheaf_doubles halves[2];
    for (int half = 0; half < 2; half++) {
        int skip = half * SHEAF_DOUBLES;
        halves[half] = how == FROM_FLOAT64 ? sheaf_doubles_load((const double *)leaf + first + skip)
                                           : sheaf_widen(narrow + skip);
    }
    return sheaf_narrow((halves[0] - origin) * scale, (halves[1] - origin) * scale);
}

SHEAF_STEP sheaf_floats square_length(const sheaf_floats v[3]) {
    return sheaf_floats_fma(v[0], v[0], sheaf_floats_fma(v[1], v[1], v[2] * v[2]));
}

/* Sets the origin and half sides, and returns the greatest length that the frame must hold. */
SHEAF_STEP double centre_frame(local_frame *frame, const sheaf_bounds *queries, double reach,
                               bool narrow, double half_side[3]) {
    double span = reach;
    for (int axis = 0; axis < 3; axis++) {
        double middle = queries->lo[axis] / 2 + queries->hi[axis] / 2;
        frame->origin[axis] = narrow ? (float)middle : middle;
        double above = queries->hi[axis] - frame->origin[axis];
        double below = frame->origin[axis] - queries->lo[axis];
        half_side[axis] = above > below ? above : below;
        span = span > half_side[axis] ? span : half_side[axis];
    }
    return span;
}

/* With u = 2^-24, H the half diagonal of the queries and R the reach, a point's distance from the
 * box is wrong by under 5u(R + H). The two sides of the test are wrong by under 11u(R + 2H)^2: 2u
 * from rounding p and q, 3u from |p|^2, 4u from the multiply-adds and 2u from the limit. */
#define SHEAF_FRAME_ERROR 0x1p-20f

SHEAF_STEP void fit_frame(local_frame *frame, const sheaf_walk *walk, int32_t leaf,
                          const sheaf_bounds *queries) {
    /* The formula's squares lose up to 2^-1073 to underflow, which widens a ball by less than this
     * length, and moves its surface by less than the error allowed for. */
    const double underflow = 0x1p-520;
    double half_side[3], reach = walk->ball.r + underflow;
    double span = centre_frame(frame, queries, reach, !walk->queries.wide, half_side);
    bool unscaled = !walk->tree.wide && !walk->queries.wide && span > 0x1p-40 && span < 0x1p40;
    frame->scale = unscaled ? 1 : 1 / span;
    frame->conversion = unscaled          ? FROM_FLOAT32_UNSCALED
                        : walk->tree.wide ? FROM_FLOAT64
                                          : FROM_FLOAT32;
    float r = (float)(walk->ball.r * frame->scale), outer = (float)(reach * frame->scale);
    if (walk->ball.r2 == INFINITY) {
        /* Everything matches, as it does when all points are at the origin. From any other origin a
         * difference could overflow, and zero times that is NaN. */
        frame->origin[0] = frame->origin[1] = frame->origin[2] = frame->scale = 0;
        r = outer = 1;
    }

    float diagonal2 = 0;
    for (int axis = 0; axis < 3; axis++) {
        frame->half_side[axis] = (float)(half_side[axis] * frame->scale);
        diagonal2 += frame->half_side[axis] * frame->half_side[axis];
    }
    float extent = outer + 2 * __builtin_sqrtf(diagonal2);
    float doubt = SHEAF_FRAME_ERROR * extent * extent;
    outer += SHEAF_FRAME_ERROR * extent;
    frame->reach2 = outer * outer;

    const void *points = sheaf_leaf_at(&walk->queries, leaf, walk->queries.wide);
    conversion how = unscaled             ? FROM_FLOAT32_UNSCALED
                     : walk->queries.wide ? FROM_FLOAT64
                                          : FROM_FLOAT32;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        sheaf_floats q[3];
        for (int axis = 0; axis < 3; axis++) {
            q[axis] =
                to_frame(points, axis * SHEAF_WIDTH + lane, frame->origin[axis], frame->scale, how);
            sheaf_floats_store(frame->factor[axis] + lane, -2 * q[axis]);
        }
        sheaf_floats_store(frame->must + lane, (r * r - doubt) - square_length(q));
        sheaf_floats_store(frame->may + lane, (r * r + doubt) - square_length(q));
    }
}

/* Appends the wanted points of a leaf that are within reach of the queries' box, and returns which
 * they are. The NaN in spare lanes carries through to fail the test. */
SHEAF_STEP uint32_t add_candidates(const local_frame *restrict frame, const void *leaf,
                                   uint32_t wanted, candidates *restrict to, int count,
                                   conversion how) {
    uint32_t added = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        sheaf_floats p[3], gap[3];
        for (int axis = 0; axis < 3; axis++) {
            p[axis] =
                to_frame(leaf, axis * SHEAF_WIDTH + lane, frame->origin[axis], frame->scale, how);
            gap[axis] = p[axis] - sheaf_floats_clamp(p[axis], frame->half_side[axis]);
        }
        uint32_t near = sheaf_floats_at_most(square_length(gap), sheaf_floats_all(frame->reach2)) &
                        wanted >> lane;
        for (int axis = 0; axis < 3; axis++)
            sheaf_pack(to->xyz[axis] + count, (sheaf_words)p[axis], near);
        count += __builtin_popcount(near);
        added |= near << lane;
    }
    return added;
}

/* Sixteen candidates, with their squared lengths. */
typedef struct chunk_points {
    sheaf_floats xyz[SHEAF_WIDTH / SHEAF_FLOATS][3], length2[SHEAF_WIDTH / SHEAF_FLOATS];
} chunk_points;

SHEAF_STEP void test_query(const local_frame *frame, int query, const chunk_points *points,
                           sheaf_matches *must, sheaf_matches *may) {
    uint32_t must_match = 0, may_match = 0;
    for (int v = 0; v < SHEAF_WIDTH / SHEAF_FLOATS; v++) {
        sheaf_floats sum = points->length2[v];
        for (int axis = 0; axis < 3; axis++)
            sum = sheaf_floats_fma(points->xyz[v][axis],
                                   sheaf_floats_all(frame->factor[axis][query]), sum);
        must_match |= sheaf_floats_at_most(sum, sheaf_floats_all(frame->must[query]))
                      << v * SHEAF_FLOATS;
        may_match |= sheaf_floats_at_most(sum, sheaf_floats_all(frame->may[query]))
                     << v * SHEAF_FLOATS;
    }
    must->matches[query] = (uint16_t)must_match;
    may->matches[query] = (uint16_t)may_match;
}

/* For each chunk of candidates, finds the pairs that must match and those that may. */
SHEAF_STEP void test_candidates(const local_frame *frame, uint32_t lanes, candidates *from,
                                int count, sheaf_matches *must, sheaf_matches *may) {
    /* NaN fills the last chunk, and fails both comparisons. */
    for (int axis = 0; axis < 3; axis++)
        for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS)
            sheaf_floats_store(from->xyz[axis] + count + lane, sheaf_floats_all(NAN));

    for (int first = 0; first < count; first += SHEAF_WIDTH, must++, may++) {
        chunk_points points;
        for (int v = 0; v < SHEAF_WIDTH / SHEAF_FLOATS; v++) {
            for (int axis = 0; axis < 3; axis++)
                points.xyz[v][axis] = sheaf_floats_load(from->xyz[axis] + first + v * SHEAF_FLOATS);
            points.length2[v] = square_length(points.xyz[v]);
        }
        if (lanes == SHEAF_ALL_LANES) {
#pragma GCC unroll 16
            for (int query = 0; query < SHEAF_WIDTH; query++)
                test_query(frame, query, &points, must, may);
        } else {
            *must = *may = (sheaf_matches){{0}};
            for (uint32_t left = lanes; left; left &= left - 1)
                test_query(frame, __builtin_ctz(left), &points, must, may);
        }
    }
}

SHEAF_STEP bool pair_matches(const sheaf_walk *walk, int32_t leaf, int lane, int32_t position) {
    double query[3];
    sheaf_query_at(&walk->queries, leaf, lane, query);
    return sheaf_square_distance(query, &walk->tree, position) <= walk->ball.r2;
}

#endif
