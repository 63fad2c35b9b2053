#include "output/padding.h"

#include <string.h>

static int64_t unfilled; /* Places left in the latest row. */

outcome end_padded(const matrix_writer *to) {
    enum { PIECE = 64 };
    int32_t fill[PIECE];
    memset(fill, -1, sizeof fill);
    for (; unfilled > 0; unfilled -= PIECE)
        TRY(to->write(fill, unfilled < PIECE ? unfilled : PIECE));
    return DONE;
}

outcome write_padded(const matrix_writer *to, const result *r, const sheaf_row_chunk *chunk,
                     bool continued) {
    if (!chunk->first_row && !continued) /* A search that leaves the GPU starts again. */
        unfilled = 0;
    for (int64_t k = 0; k < chunk->rows; k++) {
        if (k || !continued) {
            TRY(end_padded(to));
            unfilled = r->width;
            TRY(to->begin_row ? to->begin_row(r, chunk, k) : DONE);
        }
        int64_t length = chunk->offsets[k + 1] - chunk->offsets[k];
        if (length)
            TRY(to->write(chunk->indices + chunk->offsets[k], length));
        unfilled -= length;
    }
    return DONE;
}
