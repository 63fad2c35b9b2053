/* The rows of a search for the nearest as a matrix, whose places need no prefix sum. */
#ifndef SHEAF_ROWS_RESULT_MATRIX_H
#define SHEAF_ROWS_RESULT_MATRIX_H

#include "rows/list.h"

/* Counts the rows, into scratch. Both results are in the memory of the context's device. */
sheaf_status sheaf_matrix_count(sheaf_context *ctx, const sheaf_list *list, sheaf_matrix *matrix,
                                sheaf_totals **totals);

/* Into the caller's buffers, which this checks, with short rows padded. `totals` may be NULL. */
sheaf_status sheaf_matrix_collect(sheaf_context *ctx, const sheaf_list *list,
                                  const sheaf_buffers *buffers, sheaf_totals *totals);

#endif
