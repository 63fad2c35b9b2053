/* Filling rows out to one width as they stream. A row may span chunks, so it is filled out only
 * when the next begins or the rows end. */
#ifndef SHEAF_CLI_OUTPUT_PADDING_H
#define SHEAF_CLI_OUTPUT_PADDING_H

#include "output/formats.h"

/* How a format writes a matrix. */
typedef struct matrix_writer {
    /* Optional: what comes before the indices of the chunk's row k. */
    outcome (*begin_row)(const result *r, const sheaf_row_chunk *chunk, int64_t k);
    outcome (*write)(const int32_t *indices, int64_t count);
} matrix_writer;

/* No row is longer than the result's width. `continued` is as for a format's write_rows. */
outcome write_padded(const matrix_writer *to, const result *r, const sheaf_row_chunk *chunk,
                     bool continued);
outcome end_padded(const matrix_writer *to);

#endif
