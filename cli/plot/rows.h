/* The picture of a result that is rows. It is gathered as they stream past. */
#ifndef SHEAF_CLI_PLOT_ROWS_H
#define SHEAF_CLI_PLOT_ROWS_H

#include "commands/commands.h"

/* These keep the job's `amounts`, and do nothing without --plot. */
outcome amounts_begin(job *j);
void amounts_add_rows(const job *j, const sheaf_row_chunk *chunk);
void amounts_set_counts(const job *j, int64_t first_row, int64_t rows, const int64_t *counts);

outcome plot_rows(const job *j, FILE *png);

#endif
