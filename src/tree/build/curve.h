/* Keys along a Hilbert curve, for the curve builder of every device.
 *
 * A key has few bits, so points far closer together than the frame is wide share one. The builders
 * therefore fit the first frame to the bulk of the cloud. A GPU orders each long run of equal keys
 * again in a frame of its own, and a CPU splits it at medians. */
#ifndef SHEAF_TREE_BUILD_CURVE_H
#define SHEAF_TREE_BUILD_CURVE_H

#include "core/shared.h"
#include "sheaf/query/ball.h"

#include <float.h>
#include <math.h>

enum {
    SHEAF_KEY_BITS = 39,     /* With a 24-bit index this sorts as one word, in five passes. */
    SHEAF_FRAME_SAMPLE = 256 /* Points that show where the bulk of a cloud is. */
};

/* Differences below this square to zero, so no search can tell such points apart. Runs of them
 * need no order, and every other run has a frame that splits it. */
#define SHEAF_COINCIDENT 0x1p-600

/* A cube cut into cells. Lengths are halved, so that no difference overflows. */
typedef struct sheaf_frame {
    double half_origin[3];
    double scale; /* From half lengths to [0, 1]. */
    /* The curve runs through the first `dims` of `axis`. Flat and straight clouds get a curve of
     * their own dimension, which has finer cells and does not leave them. */
    int dims;
    int axis[3];
} sheaf_frame;

/* The k-th of SHEAF_FRAME_SAMPLE indices spread over `count` points, out of step with any period
 * that the input has. */
SHEAF_SHARED int64_t sheaf_frame_sample(int k, int64_t count) {
    return (int64_t)((uint64_t)((uint32_t)(k + 1) * 0x9e3779b9u) * (uint64_t)count >> 32);
}

/* Cuts far outliers off `all`, given the bounds of a sample. They go to the frame's edge cells. */
SHEAF_SHARED sheaf_bounds sheaf_bounds_trim(sheaf_bounds all, sheaf_bounds sample) {
    double width = 0;
    for (int a = 0; a < 3; a++)
        width = fmax(width, sample.hi[a] - sample.lo[a]);
    for (int a = 0; a < 3 && width > 0; a++) {
        if (all.lo[a] < sample.lo[a] - 4 * width)
            all.lo[a] = sample.lo[a] - width / 8;
        if (all.hi[a] > sample.hi[a] + 4 * width)
            all.hi[a] = sample.hi[a] + width / 8;
    }
    return all;
}

SHEAF_SHARED sheaf_frame sheaf_frame_of(sheaf_bounds bounds) {
    /* An axis is dropped only if it is thinner than any curve's cell. Otherwise keys would differ
     * while every leaf spanned that axis. */
    const double flat = 0x1p-31;
    sheaf_frame frame = {{0, 0, 0}, 0, 0, {0, 0, 0}};
    double half[3], widest = 0;
    for (int a = 0; a < 3; a++) {
        half[a] = bounds.hi[a] / 2 - bounds.lo[a] / 2;
        widest = fmax(widest, half[a]);
    }
    for (int a = 0; a < 3 && widest > 0; a++)
        if (half[a] > widest * flat) {
            frame.half_origin[frame.dims] = bounds.lo[a] / 2;
            frame.axis[frame.dims++] = a;
        }
    frame.scale = widest > 0 ? fmin(1 / widest, DBL_MAX) : 0;
    return frame;
}

/* The cell, of 2^bits, of a finite coordinate on the frame's k-th axis. */
SHEAF_SHARED uint32_t sheaf_frame_cell(const sheaf_frame *frame, int k, double x, int bits) {
    double cells = (double)((uint64_t)1 << bits);
    double at = (x / 2 - frame->half_origin[k]) * frame->scale * cells;
    at = at > 0 ? at : 0;
    return (uint32_t)(int32_t)(at < cells - 1 ? at : cells - 1);
}

/* Turns a cell into its place on the curve, whose bits are left spread over the axes, by the
 * method of J. Skilling, "Programming the Hilbert curve" (2004). Has no branch on the data. */
SHEAF_SHARED void sheaf_hilbert_transpose(uint32_t cell[3], int dims, int bits) {
    SHEAF_UNROLL
    for (int bit = bits - 1; bit > 0; bit--) {
        SHEAF_UNROLL
        for (int a = 0; a < dims; a++) {
            uint32_t low = (1u << bit) - 1, reflect = 0 - (cell[a] >> bit & 1);
            uint32_t exchange = (cell[0] ^ cell[a]) & low & ~reflect;
            cell[0] ^= exchange | (low & reflect);
            cell[a] ^= exchange;
        }
    }
    for (int a = 1; a < dims; a++)
        cell[a] ^= cell[a - 1];
    uint32_t parity = cell[dims - 1] >> 1;
    SHEAF_UNROLL
    for (int doubling = 0; doubling < 5; doubling++)
        parity ^= parity >> (1 << doubling);
    for (int a = 0; a < dims; a++)
        cell[a] ^= parity;
}

/* Bit i moves to bit 2i. */
SHEAF_SHARED uint64_t sheaf_spread2(uint64_t x) {
    x = (x | x << 16) & 0x0000ffff0000ffff;
    x = (x | x << 8) & 0x00ff00ff00ff00ff;
    x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
    x = (x | x << 2) & 0x3333333333333333;
    return (x | x << 1) & 0x5555555555555555;
}

/* Bit i, below 16, moves to bit 3i. */
SHEAF_SHARED uint64_t sheaf_spread3(uint64_t x) {
    x = (x | x << 16) & 0x0000ff0000ff;
    x = (x | x << 8) & 0x00f00f00f00f;
    x = (x | x << 4) & 0x0c30c30c30c3;
    return (x | x << 2) & 0x249249249249;
}

/* The key of a finite point, below 2^SHEAF_KEY_BITS. Its leading bits are a coarser key. */
SHEAF_SHARED uint64_t sheaf_curve_key(const sheaf_frame *frame, const double xyz[3]) {
    enum { BITS1 = 31, BITS2 = SHEAF_KEY_BITS / 2, BITS3 = SHEAF_KEY_BITS / 3 };
    uint32_t cell[3] = {0, 0, 0};
    if (frame->dims == 3) {
        SHEAF_UNROLL
        for (int k = 0; k < 3; k++)
            cell[k] = sheaf_frame_cell(frame, k, xyz[k], BITS3);
        sheaf_hilbert_transpose(cell, 3, BITS3);
        return sheaf_spread3(cell[0]) << 2 | sheaf_spread3(cell[1]) << 1 | sheaf_spread3(cell[2]);
    }
    double first = frame->axis[0] == 0 ? xyz[0] : frame->axis[0] == 1 ? xyz[1] : xyz[2];
    if (frame->dims < 2)
        return (uint64_t)sheaf_frame_cell(frame, 0, first, BITS1) << (SHEAF_KEY_BITS - BITS1);
    cell[0] = sheaf_frame_cell(frame, 0, first, BITS2);
    cell[1] = sheaf_frame_cell(frame, 1, frame->axis[1] == 1 ? xyz[1] : xyz[2], BITS2);
    sheaf_hilbert_transpose(cell, 2, BITS2);
    return (sheaf_spread2(cell[0]) << 1 | sheaf_spread2(cell[1])) << (SHEAF_KEY_BITS - 2 * BITS2);
}

#endif
