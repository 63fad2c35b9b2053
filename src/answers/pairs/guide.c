#include "answers/pairs/guide.h"

#include "answers/call.h"

#include <float.h>

enum {
    SLICES_A_BIN = 8,
    MOST_SLICES = 1 << 14,
    MOST_OCTAVES = 64 /* Edges this far below the last share a slice, and spare the others. */
};

/* Spreads the slices from the first edge that is not zero to the last that is not infinite. */
static void cut_slices(const double *edges2, int32_t bins, int64_t slices, sheaf_guide *guide) {
    int64_t top =
        sheaf_bits_of(edges2[bins > 1 && edges2[bins - 1] >= DBL_MAX ? bins - 2 : bins - 1]);
    top = sheaf_greatest(top, 0); /* A strict edge of zero has a negative limit. */
    int64_t bottom = sheaf_least(sheaf_bits_of(edges2[bins > 1 && edges2[0] <= 0]), top);
    bottom = sheaf_greatest(bottom, top - ((int64_t)MOST_OCTAVES << (DBL_MANT_DIG - 1)));
    while ((top - bottom) >> guide->shift > slices - 2)
        guide->shift++;
    /* The first slice ends below `bottom`, so that a zero edge has it to itself. */
    guide->least_bits = sheaf_greatest(bottom - ((int64_t)1 << guide->shift), 0);
    guide->last_slice = (top - guide->least_bits) >> guide->shift;
}

static void list_first_bins(const double *edges2, int32_t bins, uint16_t *first_bins,
                            sheaf_guide *guide) {
    int32_t bin = 0;
    for (int64_t slice = 0; slice <= guide->last_slice; slice++) {
        int64_t end = slice < guide->last_slice ? guide->least_bits + ((slice + 1) << guide->shift)
                                                : INT64_MAX;
        first_bins[slice] = (uint16_t)bin;
        while (bin < bins - 1 && sheaf_bits_of(edges2[bin]) < end)
            bin++;
        while (guide->width <= bin - first_bins[slice])
            guide->width *= 2;
    }
}

sheaf_status sheaf_guide_make(sheaf_context *ctx, const sheaf_scope *scope, const double *edges,
                              int32_t bins, sheaf_guide *guide) {
    /* A search starts at a bin, and its width is under twice their number. */
    int64_t padded = 3 * (int64_t)bins;
    int64_t slices = sheaf_least(SLICES_A_BIN * ((int64_t)bins + MOST_OCTAVES), MOST_SLICES);
    size_t bytes = (size_t)padded * sizeof(double) + (size_t)slices * sizeof(uint16_t);
    double *made = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the edges");
    double *used = made && ctx->gpu ? sheaf_answer_room(ctx, 1, bytes, "the edges") : made;
    if (!used)
        return SHEAF_ERROR_MEMORY;
    for (int64_t b = 0; b < padded; b++)
        made[b] = b < bins ? sheaf_limit_of(scope, edges[b]) : INFINITY;
    *guide = (sheaf_guide){.edges2 = used, .first_bins = (uint16_t *)(used + padded), .width = 1};
    cut_slices(made, bins, slices, guide);
    list_first_bins(made, bins, (uint16_t *)(made + padded), guide);
    return used == made
               ? SHEAF_OK
               : sheaf_copy(ctx, SHEAF_MEMORY_DEVICE, used, SHEAF_MEMORY_HOST, made, bytes);
}
