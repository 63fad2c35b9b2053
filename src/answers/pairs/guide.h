/* Finds the bin of a squared distance in a few steps, none of which is a branch. The top bits of a
 * square number a slice of all squares. A table has the first bin of each slice, and a binary
 * search of fixed length goes on from there. */
#ifndef SHEAF_ANSWERS_PAIRS_GUIDE_H
#define SHEAF_ANSWERS_PAIRS_GUIDE_H

#include "answers/steps.h"

/* Its pointers are to the device's memory. */
typedef struct sheaf_guide {
    const double *edges2; /* Their limits, followed by enough infinities for any search. */
    const uint16_t *first_bins;
    /* The first slice also has all that is below it, and the last all that is above. */
    int64_t least_bits, last_slice;
    int32_t shift;
    int32_t width; /* A power of two, and no slice has more bins. */
} sheaf_guide;

/* The edges are rising radii in host memory. The guide is in scratch. */
sheaf_status sheaf_guide_make(sheaf_context *ctx, const sheaf_scope *scope, const double *edges,
                              int32_t bins, sheaf_guide *guide);

/* The first edge that a square is within. It is within the last. */
SHEAF_SHARED int32_t sheaf_guide_bin(const sheaf_guide *guide, double d2) {
    int64_t slice = sheaf_greatest(sheaf_bits_of(d2) - guide->least_bits, 0) >> guide->shift;
    uint32_t bin = guide->first_bins[sheaf_least(slice, guide->last_slice)];
    for (uint32_t half = (uint32_t)guide->width / 2; half; half /= 2)
        bin += half & -(uint32_t)(guide->edges2[bin + half - 1] < d2);
    return (int32_t)bin;
}

#endif
