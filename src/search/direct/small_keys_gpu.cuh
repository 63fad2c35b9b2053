/* A point's *key* holds its place along three axes in a byte each, modulo 256. Three integer
 * instructions then bound a pair's square, which rules out most pairs of a cloud. A periodic axis
 * is a vector of the basis, whose byte turns a whole number of times in a cell. An open one is an
 * axis that no periodic vector moves along. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_KEYS_GPU_CUH
#define SHEAF_SEARCH_DIRECT_SMALL_KEYS_GPU_CUH

#include "core/launch.cuh"
#include "search/direct/small.h"

enum { KEY_TILE = WARP * WARP }; /* Each lane tests 32 consecutive keys of a tile. */

/* Keys are stored so that the lanes read theirs side by side, four at a time. */
SHEAF_INLINE int64_t key_place(int64_t point) {
    const int lane = (int)(point / WARP % WARP), bit = (int)(point % WARP);
    return point / KEY_TILE * KEY_TILE + bit / 4 * (4 * WARP) + lane * 4 + bit % 4;
}

/* The key of a point that is d away differs from this by at most d * stretch + blur steps. */
struct point_key {
    uint32_t bytes;
    float blur;
    double stretch;
};

SHEAF_INLINE bool axis_is_open(const sheaf_lattice &lattice, int a) {
    return !(lattice.periodic >> a & 1) && lattice.cell[0][a] == 0 && lattice.cell[1][a] == 0 &&
           lattice.cell[2][a] == 0;
}

/* The axes get about equal steps. With no cell, `radius` sets them: squares that underflow are
 * within any, and every square is within one that overflows. */
SHEAF_INLINE point_key key_of(const sheaf_small_cell &cell, const sheaf_site &site, double radius) {
    enum { TURN = 256, MOST_TURNS = 8, STEPS_IN_RADIUS = 24 };
    const double most_dual = sheaf_greatest_of(cell.basis.dual_length);
    const double scale = cell.lattice.periodic ? TURN * most_dual
                         : radius < 0x1p500    ? STEPS_IN_RADIUS / fmax(radius, 0x1p-500)
                                               : 0;
    point_key key = {0, 0, 0};
    double axes[3][3];
#pragma unroll
    for (int a = 0; a < 3; a++) {
        const double turns =
            cell.lattice.periodic >> a & 1
                ? fmin(floor(most_dual / cell.basis.dual_length[a]), (double)MOST_TURNS)
                : 0;
#pragma unroll
        for (int k = 0; k < 3; k++)
            axes[a][k] = k == a && axis_is_open(cell.lattice, a)
                             ? scale
                             : cell.basis.dual[a][k] * turns * TURN;
        const double place = fmin(fmax(sheaf_inner(axes[a], site.xyz), -0x1p46), 0x1p46);
        key.bytes |= (uint32_t)((int64_t)floor(place) & (TURN - 1)) << 8 * a;
        /* Rounding down, and the borrow from the byte below, each cost a step. */
        const float blur = 2.1f + (float)(turns * (TURN * SHEAF_ALONG_SLACK));
        key.blur += blur * blur;
    }
#pragma unroll
    for (int a = 0; a < 3; a++) /* Gershgorin's bound. */
        key.stretch = fmax(key.stretch, fabs(sheaf_inner(axes[a], axes[0])) +
                                            fabs(sheaf_inner(axes[a], axes[1])) +
                                            fabs(sheaf_inner(axes[a], axes[2])));
    key.stretch = sqrt(key.stretch);
    key.blur = sqrtf(key.blur);
    return key;
}

/* A square of steps that is more than that of any point within `radius`. The fourth byte of a
 * difference may hold a borrow. */
SHEAF_INLINE int32_t key_limit(point_key key, double radius) {
    const double steps = fmin(fmax(radius, 0x1p-500) * key.stretch + key.blur, 0x1p10);
    return (int32_t)(steps * steps) + 2;
}

struct alignas(16) four_keys {
    uint32_t keys[4];
};

/* A bit for each of this lane's points in a tile whose key is within the limit of `own`. */
SHEAF_INLINE uint32_t keys_within(uint32_t own, int32_t limit, const uint32_t *tile) {
    uint32_t bits = 0;
#pragma unroll
    for (int quad = WARP / 4 - 1; quad >= 0; quad--) {
        const four_keys four = ((const four_keys *)tile)[quad * WARP + sheaf_lane()];
#pragma unroll
        for (int k = 3; k >= 0; k--) {
            const int apart = (int)(four.keys[k] - own);
            bits = __funnelshift_l((uint32_t)__dp4a(apart, apart, -limit), bits, 1);
        }
    }
    return bits;
}

#endif
