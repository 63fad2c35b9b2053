/* The one definition of "within r", shared by every device and instruction set.
 *
 * Each step of the formula is monotonic, rounding, overflow and underflow included. Applied to the
 * least or greatest gaps between two boxes, it therefore bounds its own value for every pair of
 * points in them, which makes pruning by it exact. */
#ifndef SHEAF_SEARCH_SHAPE_BALL_H
#define SHEAF_SEARCH_SHAPE_BALL_H

#include "core/shared.h"

/* Host code is compiled with -ffp-contract=off; the device's intrinsics are never fused. */
SHEAF_SHARED double sheaf_square_sum(double dx, double dy, double dz) {
#ifdef __CUDA_ARCH__
    return __dadd_rn(__dadd_rn(__dmul_rn(dx, dx), __dmul_rn(dy, dy)), __dmul_rn(dz, dz));
#else
    return (dx * dx + dy * dy) + dz * dz;
#endif
}

typedef struct sheaf_ball {
    double r;
    double r2; /* A pair matches exactly when sheaf_square_sum(dx, dy, dz) <= r2. */
    /* Whether the two bounds below hold. They do not where r2 is near the ends of float32's range,
     * nor for zero and infinity: such searches compare in float64. */
    bool narrow;
    /* For float32 coordinates whose differences, squares and sum are taken in float32, fused or
     * not: a sum <= inner matches, and a sum > outer does not. */
    float inner, outer;
} sheaf_ball;

static inline sheaf_ball sheaf_ball_of(double r) {
    /* A float32 sum is within five roundings (5 * 2^-24) of the true one, and its bound within one
     * more. Squares lost to underflow, under 2^-125 in all, are far below that from r = 2^-50. */
    const double margin = 0x1p-21;
    sheaf_ball ball = {r, r * r, r >= 0x1p-50 && r <= 0x1p50, 0, 0};
    if (ball.narrow) {
        ball.inner = (float)(ball.r2 * (1 - margin));
        ball.outer = (float)(ball.r2 * (1 + margin));
    }
    return ball;
}

#endif
