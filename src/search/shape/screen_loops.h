/* In many dimensions a ball reaches most leaves, and matches nothing in most of those. The screen
 * finds the queries of a group that are sure to match nothing in a leaf, by a small float32 matrix
 * product: with p and q measured from one of the queries, a square is p.p + q.q - 2 p.q.
 *
 * Rounding moves that by less than 3 (dims + 4) 2^-24 (p.p + q.q), and underflow by less than
 * SCREEN_FLOOR. While q.q and the limit are under SCREEN_CEILING, only a point that is far outside
 * can overflow. */
#ifndef SHEAF_SEARCH_SHAPE_SCREEN_LOOPS_H
#define SHEAF_SEARCH_SHAPE_SCREEN_LOOPS_H

#include "search/shape/measure_loops.h"

/* With fewer queries, the formula itself is as quick. */
enum { SCREEN_LEAST_LANES = 5, FLOAT_VECTORS = SHEAF_WIDTH / SHEAF_FLOATS };

#define SCREEN_FLOOR 0x1p-100
#define SCREEN_CEILING 0x1p100

typedef struct screen {
    int dims;       /* Zero if there is no screen. */
    float slack;    /* A little less than one, to cover the rounding. */
    uint32_t blind; /* The lanes that are past the ceiling, and so are never ruled out. */
    double origin[SHEAF_SCREEN_MOST_DIMS];
    double squares[SHEAF_WIDTH];                                     /* q.q */
    _Alignas(64) float queries[SHEAF_SCREEN_MOST_DIMS][SHEAF_WIDTH]; /* -2 q */
    float limits[SHEAF_WIDTH];                                       /* For p.p - 2 p.q. */
    float products[SHEAF_WIDTH]
                  [SHEAF_WIDTH]; /* That, for each point of the last leaf and each lane. */
} screen;

/* Sets the greatest square that a lane matches. */
SHEAF_STEP void limit_screen(screen *s, int lane, double limit) {
    const double slack = (double)s->slack, square = s->squares[lane];
    const bool blind = !(square < SCREEN_CEILING && fabs(limit) < SCREEN_CEILING);
    s->blind = (s->blind & ~(1u << lane)) | (uint32_t)blind << lane;
    s->limits[lane] = blind ? 0 : (float)(limit / slack - square * slack + SCREEN_FLOOR);
}

/* For some lanes of a leaf of queries, with their limits. */
SHEAF_LOOP void open_screen(screen *s, const sheaf_walk *walk, int32_t leaf, uint32_t lanes,
                            const double limits[SHEAF_WIDTH]) {
    s->dims = 0;
    if (!sheaf_scope_is_screened(walk->scope) || __builtin_popcount(lanes) < SCREEN_LEAST_LANES)
        return;
    const uint32_t first = (uint32_t)leaf * SHEAF_WIDTH;
    s->dims = walk->scope->measure.dims;
    s->slack = 1 - (float)(s->dims + 4) * 0x1p-21F;
    s->blind = 0;
    for (int axis = 0; axis < s->dims; axis++)
        s->origin[axis] = sheaf_coordinate(&walk->queries, first + __builtin_ctz(lanes), axis);
    for (int lane = 0; lane < SHEAF_WIDTH; lane++) {
        const bool live = lanes >> lane & 1;
        double square = 0;
        for (int axis = 0; axis < s->dims; axis++) {
            const double q =
                live ? sheaf_coordinate(&walk->queries, first + lane, axis) - s->origin[axis] : 0;
            square += q * q;
            s->queries[axis][lane] = square < SCREEN_CEILING ? (float)(-2 * q) : 0;
        }
        s->squares[lane] = square;
        limit_screen(s, lane, live ? limits[lane] : 0);
    }
}

/* Gives p for each point of a leaf, and p.p less the slack. It prefetches the next leaf, since a
 * search that is worth screening streams much of the cloud through the cache. */
SHEAF_STEP void centre_leaf(const screen *s, const void *leaf, bool wide,
                            float points[][SHEAF_WIDTH], float squares[SHEAF_WIDTH]) {
    sheaf_floats sums[FLOAT_VECTORS] = {{0}};
    for (int axis = 0; axis < s->dims; axis++) {
        const size_t line = SHEAF_WIDTH * (wide ? sizeof(double) : sizeof(float));
        const char *next = (const char *)leaf + (size_t)(s->dims + axis) * line;
        __builtin_prefetch(next);
        __builtin_prefetch(next + line - 1);
        sheaf_doubles gaps[VECTORS];
        gaps_to_points(leaf, axis, wide, s->origin[axis], 0, true, gaps);
        SHEAF_UNROLL
        for (int v = 0; v < FLOAT_VECTORS; v++) {
            const sheaf_floats p = sheaf_narrow(gaps[2 * v], gaps[2 * v + 1]);
            sums[v] = sheaf_floats_fma(p, p, sums[v]);
            sheaf_floats_store(points[axis] + v * SHEAF_FLOATS, p);
        }
    }
    for (int v = 0; v < FLOAT_VECTORS; v++)
        sheaf_floats_store(squares + v * SHEAF_FLOATS, sums[v] * s->slack);
}

/* The lanes that may match some point of a leaf. */
SHEAF_LOOP uint32_t screen_leaf(screen *s, const void *leaf, bool wide) {
    enum { SUMS = 8 }; /* So many at a time hide the latency of each. */
    _Alignas(64) float points[SHEAF_SCREEN_MOST_DIMS][SHEAF_WIDTH], squares[SHEAF_WIDTH];
    if (wide)
        centre_leaf(s, leaf, true, points, squares);
    else
        centre_leaf(s, leaf, false, points, squares);
    uint32_t lanes = s->blind;
    for (int first = 0; first < SHEAF_WIDTH; first += SUMS / FLOAT_VECTORS) {
        sheaf_floats sums[SUMS];
        SHEAF_UNROLL
        for (int i = 0; i < SUMS; i++)
            sums[i] = sheaf_floats_all(squares[first + i / FLOAT_VECTORS]);
        for (int axis = 0; axis < s->dims; axis++) {
            SHEAF_UNROLL
            for (int i = 0; i < SUMS; i++)
                sums[i] = sheaf_floats_fma(
                    sheaf_floats_load(s->queries[axis] + i % FLOAT_VECTORS * SHEAF_FLOATS),
                    sheaf_floats_all(points[axis][first + i / FLOAT_VECTORS]), sums[i]);
        }
        SHEAF_UNROLL
        for (int i = 0; i < SUMS; i++)
            sheaf_floats_store(
                s->products[first + i / FLOAT_VECTORS] + i % FLOAT_VECTORS * SHEAF_FLOATS, sums[i]);
        SHEAF_UNROLL
        for (int v = 0; v < FLOAT_VECTORS; v++) {
            sheaf_floats least = sheaf_floats_all(INFINITY);
            SHEAF_UNROLL
            for (int i = v; i < SUMS; i += FLOAT_VECTORS)
                least = sheaf_floats_min(sums[i], least); /* It passes over a NaN. */
            lanes |= sheaf_floats_at_most(least, sheaf_floats_load(s->limits + v * SHEAF_FLOATS))
                     << v * SHEAF_FLOATS;
        }
    }
    return lanes;
}

/* The lanes that may match one point of the last leaf. It says nothing of those that are blind. */
SHEAF_STEP uint32_t lanes_near_point(const screen *s, int point) {
    uint32_t lanes = 0;
    for (int first = 0; first < SHEAF_WIDTH; first += SHEAF_FLOATS)
        lanes |= sheaf_floats_at_most(sheaf_floats_load(s->products[point] + first),
                                      sheaf_floats_load(s->limits + first))
                 << first;
    return lanes;
}

/* The square of such a pair is at least this, and seldom much more. */
SHEAF_STEP double least_square(const screen *s, int point, int lane) {
    const double slack = (double)s->slack, product = (double)s->products[point][lane];
    return sheaf_greater((product + s->squares[lane] * slack - SCREEN_FLOOR) * slack, 0);
}

#endif
