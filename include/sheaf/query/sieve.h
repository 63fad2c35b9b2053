/* A float32 test that settles nearly every pair, and leaves the rest to the formula of ball.h.
 *
 * A pair's *excess* is its float32 square less a bound. One that is not negative is a miss, and one
 * below a narrow band is a hit. As every step is monotonic, the excess of the gaps to a box is at
 * most that of any point in it. */
#ifndef SHEAF_QUERY_SIEVE_H
#define SHEAF_QUERY_SIEVE_H

#include "pass.h"

typedef struct sheaf_sieve_ {
    bool serves; /* If not, only the formula can judge. */
    float centre[3];
    float outer; /* The bound. */
    float band;  /* Negative. An excess from here up to zero is in doubt. */
} sheaf_sieve_;

/* For a ball of radius r, and points that are counted from `origin`. If `rounded`, that rounds them
 * to float32; otherwise they are float32 already, and the origin is zero. */
SHEAF_ANYWHERE_ sheaf_sieve_ sheaf_sieve_of_(const sheaf_region *ball, double r,
                                             const sheaf_pass_ *pass, const double origin[3],
                                             bool rounded) {
    sheaf_sieve_ sieve;
    double blur = 0; /* How far all the roundings of the two ends can carry a pair. */
    SHEAF_FOR_AXES_ (a) {
        /* To meet an image, the centre moves the other way. */
        const double moved = ball->sides_.lo[a] - pass->move[a], local = moved - origin[a];
        sieve.centre[a] = (float)local;
        blur += fabs(local - sieve.centre[a]);
        if (rounded)
            blur += 1 / SHEAF_TWO_TO_(23) * (fabs(local) + r);
        if (pass->move[a] != 0)
            blur += 1 / SHEAF_TWO_TO_(50) * (fabs(moved) + fabs(pass->move[a]));
    }
    const sheaf_ball most = sheaf_ball_of(r + blur, (r + blur) * (r + blur));
    const sheaf_ball least = sheaf_ball_of(r - blur, (r - blur) * (r - blur));
    sieve.serves = most.narrow && least.narrow;
    sieve.outer = most.outer;
    sieve.band = least.inner - most.outer;
    return sieve;
}

SHEAF_ANYWHERE_ float sheaf_excess_(float x, float y, float z, float outer) {
#ifdef __CUDA_ARCH__
    return fmaf(z, z, fmaf(y, y, fmaf(x, x, -outer)));
#else
    return z * z + (y * y + (x * x - outer));
#endif
}

SHEAF_ANYWHERE_ int32_t sheaf_float_bits_(float value) {
#ifdef __CUDA_ARCH__
    return __float_as_int(value);
#else
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
#endif
}

/* What some excesses came to. */
typedef struct sheaf_sifted_ {
    uint32_t signs;  /* The latest is the lowest bit. */
    int32_t closest; /* As integers, the negative float nearest to zero is the least. */
} sheaf_sifted_;

SHEAF_ANYWHERE_ void sheaf_sift_(sheaf_sifted_ *sifted, float excess) {
    const int32_t bits = sheaf_float_bits_(excess);
#ifdef __CUDA_ARCH__
    sifted->signs = __funnelshift_l((uint32_t)bits, sifted->signs, 1);
#else
    sifted->signs = sifted->signs << 1 | (uint32_t)bits >> 31;
#endif
    sifted->closest = bits < sifted->closest ? bits : sifted->closest;
}

SHEAF_ANYWHERE_ void sheaf_sift_point_(sheaf_sifted_ *sifted, const sheaf_sieve_ *sieve, float x,
                                       float y, float z) {
    const float *centre = sieve->centre;
    sheaf_sift_(sifted, sheaf_excess_(x - centre[0], y - centre[1], z - centre[2], sieve->outer));
}

SHEAF_ANYWHERE_ bool sheaf_is_in_doubt_(const sheaf_sifted_ *sifted, const sheaf_sieve_ *sieve) {
    return sifted->closest <= sheaf_float_bits_(sieve->band);
}

/* From a coordinate to the nearest one between two sides, up to its sign. */
SHEAF_ANYWHERE_ float sheaf_gap_(float at, float lo, float hi) {
#ifdef __CUDA_ARCH__
    return at - fminf(fmaxf(at, lo), hi);
#else
    const float above = at > lo ? at : lo;
    return at - (above < hi ? above : hi);
#endif
}

#endif
