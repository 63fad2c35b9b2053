/* Padding the short rows of a matrix, for both devices. */
#ifndef SHEAF_ROWS_RESULT_MATRIX_STEPS_H
#define SHEAF_ROWS_RESULT_MATRIX_STEPS_H

#include "core/each.h"
#include "core/types.h"
#include "rows/result/rows.h"

#include <math.h>

/* An item is a row. With no lengths, all of it is padded. */
SHEAF_INLINE void pad_matrix_step(const sheaf_fill *fill, int64_t row) {
    const sheaf_columns *to = &fill->columns;
    const sheaf_matrix *matrix = &fill->matrix;
    int64_t first = row * matrix->width + (matrix->lengths ? matrix->lengths[row] : 0);
    int64_t end = (row + 1) * matrix->width;
    for (int64_t at = first; at < end; at++)
        sheaf_fill_indices(fill)[at] = -1;
    for (int64_t at = first; to->data[SHEAF_DISTANCES] && at < end; at++)
        sheaf_real_set(to->data[SHEAF_DISTANCES], at, to->wide, INFINITY);
    for (int64_t at = first * to->dims; to->data[SHEAF_SHIFTS] && at < end * to->dims; at++)
        ((int32_t *)to->data[SHEAF_SHIFTS])[at] = 0;
    for (int64_t at = first * to->dims; to->data[SHEAF_VECTORS] && at < end * to->dims; at++)
        sheaf_real_set(to->data[SHEAF_VECTORS], at, to->wide, INFINITY);
}
SHEAF_EACH(pad_matrix, sheaf_fill)

#endif
