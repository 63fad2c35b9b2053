/* The one definition of "within r", shared by every device and instruction set.
 *
 * Each step of the formula is monotonic, rounding, overflow and underflow included. Applied to the
 * least or greatest gaps between two boxes, it therefore bounds its own value for every pair of
 * points in them, which makes pruning by it exact. */
#ifndef SHEAF_QUERY_BALL_H
#define SHEAF_QUERY_BALL_H

#include "../kernel/base.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

/* 2^n, for n below 64. C++11 has no hexadecimal floating constants. */
#define SHEAF_TWO_TO_(n) ((double)(1ULL << (n)))

/* A loop over the axes. At -O2, GCC would leave it rolled and its arrays in memory. */
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#if defined(__GNUC__) && !defined(__CUDACC__) && !defined(__clang__)
#define SHEAF_FOR_AXES_(a) _Pragma("GCC unroll 3") for (int a = 0; a < 3; a++)
#else
#define SHEAF_FOR_AXES_(a) for (int a = 0; a < 3; a++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

/* A product that is rounded before anything is added to it. The library's own compiler is told not
 * to fuse the two, and says so with SHEAF_UNFUSED_. A program's must lose sight of the product. */
SHEAF_ANYWHERE_ double sheaf_product(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    double product = a * b;
#if !defined(SHEAF_UNFUSED_) && defined(__x86_64__)
    __asm__("" : "+x"(product));
#elif !defined(SHEAF_UNFUSED_)
    __asm__("" : "+m"(product));
#endif
    return product;
#endif
}

SHEAF_ANYWHERE_ double sheaf_dot(double a0, double b0, double a1, double b1, double a2, double b2) {
    return (sheaf_product(a0, b0) + sheaf_product(a1, b1)) + sheaf_product(a2, b2);
}

SHEAF_ANYWHERE_ double sheaf_square_sum(double dx, double dy, double dz) {
    return sheaf_dot(dx, dx, dy, dy, dz, dz);
}

/* A square's root. A program's sqrt may set errno, so its compiler keeps one that nothing reads. */
SHEAF_ANYWHERE_ double sheaf_root(double square) {
#if defined(__CUDA_ARCH__) || !defined(__x86_64__)
    return sqrt(square);
#elif defined(__AVX__)
    __asm__("vsqrtsd %0, %0, %0" : "+x"(square));
    return square;
#else
    __asm__("sqrtsd %0, %0" : "+x"(square));
    return square;
#endif
}

typedef struct sheaf_bounds {
    double lo[3], hi[3]; /* lo > hi when empty. */
} sheaf_bounds;

/* Unlike fmin and fmax, these are one instruction on a CPU. Their operands are not NaN. */
SHEAF_ANYWHERE_ double sheaf_lesser(double a, double b) {
    return a < b ? a : b;
}

SHEAF_ANYWHERE_ double sheaf_greater(double a, double b) {
    return a > b ? a : b;
}

/* The squares from a box of queries to the nearest and the farthest place in a box that is moved by
 * `move`. A point is a box whose corners are the same. */
SHEAF_ANYWHERE_ double sheaf_nearest_square(const double from_lo[3], const double from_hi[3],
                                            const double lo[3], const double hi[3],
                                            const double move[3]) {
    double gap[3];
    SHEAF_FOR_AXES_ (a)
        gap[a] = sheaf_greater(
            sheaf_greater((lo[a] - from_hi[a]) + move[a], -((hi[a] - from_lo[a]) + move[a])), 0);
    return sheaf_square_sum(gap[0], gap[1], gap[2]);
}

SHEAF_ANYWHERE_ double sheaf_farthest_square(const double from_lo[3], const double from_hi[3],
                                             const double lo[3], const double hi[3],
                                             const double move[3]) {
    return sheaf_nearest_square(from_hi, from_lo, hi, lo, move);
}

/* The vector from a query to a point that is moved by `move`. Returns its square. */
SHEAF_ANYWHERE_ double sheaf_vector_between(const double query[3], const double point[3],
                                            const double move[3], double vector[3]) {
    SHEAF_FOR_AXES_ (a)
        vector[a] = (point[a] - query[a]) + move[a];
    return sheaf_square_sum(vector[0], vector[1], vector[2]);
}

/* A square that is greater than this times another has a greater root too. */
#define SHEAF_SAME_ROOT (1 + 1 / SHEAF_TWO_TO_(50))

/* Rows are sorted by distance, which only close squares can share. */
SHEAF_ANYWHERE_ bool sheaf_roots_differ(double a, double b) {
    return a != b && (a > b * SHEAF_SAME_ROOT || b > a * SHEAF_SAME_ROOT || sqrt(a) != sqrt(b));
}

/* Being less than a square is being at most the number before it, so this is all that `strict`
 * changes. It is negative if nothing is less. */
SHEAF_ANYWHERE_ double sheaf_square_below(double square) {
    if (square == 0)
        return -1;
    uint64_t bits;
    memcpy(&bits, &square, sizeof bits);
    bits--;
    memcpy(&square, &bits, sizeof square);
    return square;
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

/* `r2` is the greatest square that is within the radius. */
SHEAF_ANYWHERE_ sheaf_ball sheaf_ball_of(double r, double r2) {
    /* A float32 sum is within five roundings (5 * 2^-24) of the true one, and its bound within one
     * more. Squares lost to underflow, under 2^-125 in all, are far below that from r = 2^-50. */
    const double margin = 1 / SHEAF_TWO_TO_(21);
    sheaf_ball ball = {r, r2, r >= 1 / SHEAF_TWO_TO_(50) && r <= SHEAF_TWO_TO_(50), 0, 0};
    if (ball.narrow) {
        ball.inner = (float)(r2 * (1 - margin));
        ball.outer = (float)(r2 * (1 + margin));
    }
    return ball;
}

#endif
