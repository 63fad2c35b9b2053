/* What the test searches through sheaf/query.h are given, and what they return. */
#ifndef CONFORMANCE_SEEKING_H
#define CONFORMANCE_SEEKING_H

#include "sheaf/query.h"

enum { MOST_NEAREST = 130 };

/* The arrays are by query, with three numbers for a place. */
typedef struct seeking {
    sheaf_view view;
    const double *centres; /* Or the lower corners, or NULL for the tree's own points. */
    const double *upper;   /* NULL for balls. */
    const double *radii;
    const int32_t *clouds;
    int32_t k;    /* Zero for every hit. */
    int32_t most; /* The loop is left after this many. */
} seeking;

/* One hit, with no padding. A fault gives one whose index is minus its status. */
typedef struct sighting {
    int32_t query, index, position, shift[3];
    double square, distance, vector[3];
} sighting;

/* These fill rows whose offsets are known, by SHEAF_WARP_FOR_NEIGHBOURS, and count them again. */
#ifndef __cplusplus
void c_seek_by_warp(const seeking *in, int64_t items, const int64_t *offsets, sighting *to,
                    int64_t *counts);
int cuda_seek_by_warp(const seeking *in, int64_t items, const int64_t *offsets, sighting *to,
                      int64_t *counts, void *stream);
#endif

#endif
