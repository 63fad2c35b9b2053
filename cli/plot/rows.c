#include "plot/rows.h"

#include "plot/picture.h"

#include <math.h>
#include <stdlib.h>

outcome amounts_begin(job *j) {
    if (!given(PLOT))
        return DONE;
    j->amounts = calloc((size_t)input_points(&j->in, query_input()).count + 1, sizeof *j->amounts);
    return j->amounts ? DONE : FAIL("--plot: out of memory for a value of each point");
}

void amounts_set_counts(const job *j, int64_t first_row, int64_t rows, const int64_t *counts) {
    for (int64_t row = 0; j->amounts && counts && row < rows; row++)
        j->amounts[first_row + row] = (double)counts[row];
}

void amounts_add_rows(const job *j, const sheaf_row_chunk *chunk) {
    for (int64_t row = 0; j->amounts && row < chunk->rows; row++) {
        int64_t first = chunk->offsets[row], end = chunk->offsets[row + 1];
        int64_t query = chunk->first_row + row;
        if (given(BOXES))
            for (int64_t k = first; k < end; k++)
                j->amounts[chunk->indices[k]]++;
        else if (given(K))
            for (int64_t k = first; k < end; k++)
                j->amounts[query] =
                    fmax(j->amounts[query],
                         chunk->distances ? chunk->distances[k] : chunk->distances_f32[k]);
        else
            j->amounts[query] += (double)(end - first);
    }
    amounts_set_counts(j, chunk->first_row, chunk->rows, chunk->counts);
}

outcome plot_rows(const job *j, FILE *png) {
    const char *counted = given(HALF) ? "neighbours in the half list" : "neighbours";
    char title[TITLE_BYTES] = "boxes that hold the point";
    if (given(K))
        snprintf(title, sizeof title, "distance to the farthest of the %s nearest", flags[K].given);
    else if (given(RADIUS))
        snprintf(title, sizeof title, "%s within %g", counted, j->request->radius);
    else if (given(RADII) || given(TABLE))
        snprintf(title, sizeof title, "%s", counted);
    return picture_amounts(png, input_points(&j->in, query_input()), title, j->amounts);
}
