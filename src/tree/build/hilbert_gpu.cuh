/* Keys along a three-dimensional Hilbert curve from a table, two levels a step. It is a third of
 * the work of curve.h's, where a table can be had in shared memory. The curve is that of
 * C. Hamilton, "Compact Hilbert indices" (2006), whose state is the corner at which it enters a
 * cube and the axis along which it leaves. */
#ifndef SHEAF_TREE_BUILD_HILBERT_GPU_CUH
#define SHEAF_TREE_BUILD_HILBERT_GPU_CUH

#include "tree/build/build_gpu.cuh"

enum { HILBERT_STATES = 8 * 3, STEP_BITS = 6, STEP_CELLS = 1 << STEP_BITS };

/* For a state and two bits of each axis: the next state times STEP_CELLS, plus the key's bits. */
struct alignas(16) hilbert_table {
    uint16_t steps[HILBERT_STATES * STEP_CELLS];
};

constexpr int rotate_corner(int corner, int by) {
    return (corner << by % 3 | corner >> (3 - by % 3)) & 7;
}

/* Goes down into an octant, and returns its place along the curve. */
constexpr int enter_octant(int *state, int octant) {
    constexpr int entry_of[8] = {0, 0, 0, 3, 3, 6, 6, 5}, axis_of[8] = {0, 1, 1, 2, 2, 1, 1, 0};
    int entry = *state % 8, axis = *state / 8;
    int gray = rotate_corner(octant ^ entry, 2 - axis), place = gray ^ gray >> 1 ^ gray >> 2;
    *state =
        (entry ^ rotate_corner(entry_of[place], axis + 1)) + (axis + axis_of[place] + 1) % 3 * 8;
    return place;
}

constexpr hilbert_table make_hilbert_table() {
    hilbert_table table = {};
    for (int at = 0; at < HILBERT_STATES * STEP_CELLS; at++) {
        int state = at / STEP_CELLS, key = 0;
        for (int bit = 1; bit >= 0; bit--) {
            int cell = at >> bit;
            key = key << 3 | enter_octant(&state, (cell & 1) | (cell >> 1 & 2) | (cell >> 2 & 4));
        }
        table.steps[at] = (uint16_t)(state * STEP_CELLS + key);
    }
    return table;
}

static __device__ const hilbert_table hilbert_steps = make_hilbert_table();

/* The block copies the table. A barrier must follow. */
SHEAF_INLINE void load_hilbert_table(hilbert_table *table) {
    for (unsigned at = threadIdx.x; at < sizeof *table / sizeof(uint4); at += blockDim.x)
        ((uint4 *)table)[at] = ((const uint4 *)&hilbert_steps)[at];
}

/* Has the properties of sheaf_curve_key, though in three dimensions not its values. */
SHEAF_INLINE uint64_t table_key(const hilbert_table &table, const sheaf_frame &frame,
                                const double xyz[3]) {
    enum { STEPS = (SHEAF_KEY_BITS + STEP_BITS - 1) / STEP_BITS };
    if (frame.dims < 3)
        return sheaf_curve_key(&frame, xyz);
    uint32_t cell[3], step = 0;
#pragma unroll
    for (int a = 0; a < 3; a++)
        cell[a] = sheaf_frame_cell(&frame, a, xyz[a], 2 * STEPS) << 2 * a;
    uint64_t key = 0;
#pragma unroll
    for (int k = STEPS - 1; k >= 0; k--) {
        uint32_t bits = (cell[0] >> 2 * k & 3) | (cell[1] >> 2 * k & 12) | (cell[2] >> 2 * k & 48);
        step = table.steps[step / STEP_CELLS * STEP_CELLS | bits];
        key |= (uint64_t)(step % STEP_CELLS) << STEP_BITS * k;
    }
    return key >> (STEPS * STEP_BITS - SHEAF_KEY_BITS);
}

#endif
