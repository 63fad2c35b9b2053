/* A point's *key* holds its place along three axes in 9 bits each, modulo 512, so that four integer
 * instructions rule out most pairs of a cloud. A periodic axis is a vector of the basis, and one
 * turn of its number is one cell. An open one is an axis that no periodic vector moves along. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_KEYS_GPU_CUH
#define SHEAF_SEARCH_DIRECT_SMALL_KEYS_GPU_CUH

#include "core/launch.cuh"
#include "search/direct/small.h"

enum {
    KEY_TURN = 512,
    KEY_FIELD = 10, /* The top bit of each takes a carry. */
    KEY_ONES = 1 | 1 << KEY_FIELD | 1 << 2 * KEY_FIELD,
    KEY_STEPS = 32,        /* In the greatest radius, on an open axis. */
    KEY_TILE = WARP * WARP /* Each lane tests 32 consecutive keys of a tile. */
};

/* Keys are stored so that the lanes read theirs side by side, four at a time. */
SHEAF_INLINE int64_t key_place(int64_t point) {
    const int lane = (int)(point / WARP % WARP), bit = (int)(point % WARP);
    return point / KEY_TILE * KEY_TILE + bit / 4 * (4 * WARP) + lane * 4 + bit % 4;
}

SHEAF_INLINE bool axis_is_open(const sheaf_lattice &lattice, int a) {
    return !(lattice.periodic >> a & 1) && lattice.cell[0][a] == 0 && lattice.cell[1][a] == 0 &&
           lattice.cell[2][a] == 0;
}

/* Squares that underflow are within any radius, and every square is within one that overflows. */
SHEAF_INLINE uint32_t key_of(const sheaf_small_cell &cell, const sheaf_site &site, double radius) {
    const double scale = radius < 0x1p500 ? KEY_STEPS / fmax(radius, 0x1p-500) : 0;
    uint32_t key = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        const double place = axis_is_open(cell.lattice, a)
                                 ? site.xyz[a] * scale
                                 : sheaf_inner(cell.basis.dual[a], site.xyz) * KEY_TURN;
        const double bounded = fmin(fmax(place, -0x1p40), 0x1p40);
        key |= (uint32_t)((int64_t)floor(bounded) & (KEY_TURN - 1)) << a * KEY_FIELD;
    }
    return key;
}

/* The keys that are near one query's. */
struct key_window {
    uint32_t to_start, past_end;
};

SHEAF_INLINE key_window window_of(const sheaf_small_cell &cell, uint32_t key, double radius) {
    key_window window = {0, 0};
#pragma unroll
    for (int a = 0; a < 3; a++) {
        const double steps = cell.lattice.periodic >> a & 1
                                 ? sheaf_span_in(&cell, a, radius) * KEY_TURN
                                 : (double)KEY_STEPS;
        const int reach = (int)fmin(steps, (double)KEY_TURN) + 2;
        window.to_start |= ((reach - (key >> a * KEY_FIELD)) & (KEY_TURN - 1)) << a * KEY_FIELD;
        window.past_end |= (uint32_t)max(KEY_TURN - 1 - 2 * reach, 0) << a * KEY_FIELD;
    }
    return window;
}

SHEAF_INLINE bool is_in(key_window window, uint32_t key) {
    const uint32_t from_start = (key + window.to_start) & (KEY_TURN - 1) * KEY_ONES;
    return !((from_start + window.past_end) & KEY_TURN * KEY_ONES);
}

struct alignas(16) four_keys {
    uint32_t keys[4];
};

/* A bit for each of this lane's points in a tile whose key is in the window. */
SHEAF_INLINE uint32_t keys_in(key_window window, const uint32_t *tile) {
    uint32_t bits = 0;
#pragma unroll
    for (int bit = 0; bit < WARP; bit += 4) {
        const four_keys four = ((const four_keys *)tile)[bit / 4 * WARP + sheaf_lane()];
#pragma unroll
        for (int k = 0; k < 4; k++)
            bits |= is_in(window, four.keys[k]) ? 1u << (bit + k) : 0;
    }
    return bits;
}

#endif
