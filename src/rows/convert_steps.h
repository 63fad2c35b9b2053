/* The steps of padding rows, for both devices. */
#ifndef SHEAF_ROWS_CONVERT_STEPS_H
#define SHEAF_ROWS_CONVERT_STEPS_H

#include "core/each.h"

typedef struct padding {
    const int64_t *offsets;
    const int32_t *indices;
    int64_t rows, stored, width;
    int32_t fill;
    int32_t *matrix;
    int64_t *misfit; /* The first row that is too long or outside the entries, from the end. */
} padding;

SHEAF_INLINE void find_misfit_step(const padding *job, int64_t row) {
    int64_t begin = job->offsets[row], end = job->offsets[row + 1];
    bool fits = begin >= 0 && begin <= end && end <= job->stored && end - begin <= job->width;
    if (!fits && job->rows - row > sheaf_atomic_load(job->misfit))
        sheaf_atomic_max(job->misfit, job->rows - row);
}
SHEAF_EACH(find_misfit, padding)

/* A row is shared by this many items on a GPU, so that each store fills a sector. */
enum { ITEMS_A_ROW = 8 };

SHEAF_INLINE void pad_rows_step(const padding *job, int64_t item) {
#ifdef __CUDACC__
    const int64_t step = ITEMS_A_ROW;
#else
    const int64_t step = 1;
#endif
    int64_t row = item / step, begin = job->offsets[row], length = job->offsets[row + 1] - begin;
    int32_t *to = job->matrix + row * job->width;
    for (int64_t k = item % step; k < job->width; k += step)
        to[k] = k < length ? job->indices[begin + k] : job->fill;
}
SHEAF_EACH(pad_rows, padding)

#endif
