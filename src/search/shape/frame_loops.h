/* What the CPU's shapes share: a group of queries, and the float32 frame in which it tests points,
 * whatever their type. The frame's origin is near the queries. */
#ifndef SHEAF_SEARCH_SHAPE_FRAME_LOOPS_H
#define SHEAF_SEARCH_SHAPE_FRAME_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

enum { CHUNK_VECTORS = SHEAF_WIDTH / SHEAF_FLOATS };

/* The lower and the upper corners of a leaf's boxes. */
typedef struct corners {
    _Alignas(64) double at[2][3][SHEAF_WIDTH];
} corners;

/* Some queries of one leaf, in a pass. */
typedef struct group {
    const sheaf_walk *walk;
    const sheaf_pass *pass;
    const corners *corners;
    int32_t leaf;
    uint32_t lanes;
    sheaf_bounds box; /* Around the balls' centres, or around the boxes. */
    bool may_enclose; /* Whether to look for boxes of the tree that every query holds. */
    /* Of balls: the least and the greatest of their own radii, the limit of the greatest, and a
     * limit that every pair has at least. */
    double least, radius, outer, inner;
    sheaf_bounds common; /* Of boxes: what they all hold. */
} group;

/* How coordinates get into the frame. */
typedef enum conversion { FROM_FLOAT32_UNSCALED, FROM_FLOAT32, FROM_FLOAT64 } conversion;

typedef struct ball_frame {
    /* For each query: -2q, the values of |p|^2 - 2 p.q up to which p must or may match, and under a
     * pair rule its radius. */
    _Alignas(64) float factor[3][SHEAF_WIDTH];
    float must[SHEAF_WIDTH], may[SHEAF_WIDTH], radii[SHEAF_WIDTH];
    float half_side[3]; /* Of the queries' box. */
    float reach2;       /* No point with a greater squared distance from that box can match. */
    float radius;       /* The greatest of `radii`. */
    float slack, most;  /* What a distance from the box may be wrong by, and sheaf_frame_radius. */
} ball_frame;

typedef struct box_frame {
    _Alignas(64) float corners[2][3][SHEAF_WIDTH];
    float around[2][3];
    bool exact; /* Whether no number was rounded. */
} box_frame;

typedef struct local_frame {
    sheaf_shape test;      /* The shape whose loops serve. */
    conversion conversion; /* For the tree's points. */
    double origin[3], scale;
    union {
        ball_frame balls;
        box_frame boxes;
    };
} local_frame;

/* Points that some query may match, in the frame, and under a pair rule their values. */
typedef struct candidates {
    _Alignas(64) float xyz[3][SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    float values[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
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

/* The lanes whose number is at most `cut`, but less than `greatest`, so that some are left. */
SHEAF_STEP uint32_t lanes_below(const double numbers[SHEAF_WIDTH], double cut, double greatest) {
    uint32_t below = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        below |= (uint32_t)(numbers[lane] <= cut && numbers[lane] < greatest) << lane;
    return below;
}

/* A group is wide if it is this many times wider than the boxes of the tree that it meets. */
enum { WIDE = 8 };

#endif
