/* Writing a result's arrays in NumPy's NPY format, version 1.0: for a folder, and on the way to an
 * archive. The functions of a result are those of a format. */
#ifndef SHEAF_CLI_OUTPUT_NPY_H
#define SHEAF_CLI_OUTPUT_NPY_H

#include "output/formats.h"

/* The values start at a multiple of 64 bytes, and the longest dictionary ends before 128. */
enum { NPY_HEADER = 128 };

/* `kind` is NumPy's letter for the type, and `size` is that of one value in bytes. */
void npy_header(char header[NPY_HEADER], char kind, size_t size, const int64_t *shape, int rank);

disk_use npy_disk_use(const result *r);
outcome npy_begin_rows(const result *r, int64_t entries);
outcome npy_write_rows(const result *r, const sheaf_row_chunk *chunk, bool continued);
outcome npy_end_rows(const result *r, int64_t entries);

#endif
