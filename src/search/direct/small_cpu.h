/* Small clouds on the CPU. A cloud's *ghosts* are the images of its points that a query in its cell
 * can reach, in the order of their indices. Vectors test every ghost in float32, and the formula
 * settles those that are too close to call. That gives a row a bit for each ghost, which the count
 * pass logs for the fill if there is room. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_CPU_H
#define SHEAF_SEARCH_DIRECT_SMALL_CPU_H

#include "search/direct/small.h"

/* The longest row that is put in order of distance: the emitter's block. */
enum { SHEAF_MOST_RANKED = 96 };

enum { SHEAF_MASK_GHOSTS = 32 }; /* Those in one mask, which are whole vectors. */

/* One thread's. Each array has room for the most ghosts of any cloud, and for a mask's more. */
typedef struct sheaf_ghosts {
    _Alignas(64) int64_t cloud; /* Or -1. */
    const sheaf_small_cell *cell;
    int32_t count;
    double origin[3], scale; /* Of the float32 coordinates. */
    double blur;             /* Their greatest error in a distance. */
    float *xyz[3];
    int32_t *points, *images;
    int32_t first_point,
        *firsts; /* The first ghost of each point from that one on, and the count. */
    /* One row's hits: as masks if there is no log, and as a list. */
    uint32_t *masks;
    int32_t *hit_points, *hit_images;
} sheaf_ghosts;

/* Rows `first` to `end` - 1 of the ghosts' cloud. It either counts them or fills them. */
typedef struct sheaf_small_task {
    const sheaf_small *small;
    sheaf_ghosts *ghosts;
    int32_t first, end;
    double greatest_radius; /* Of any point's own. */
    uint32_t *lengths;
    const sheaf_fill *fill;
    uint32_t *log; /* NULL, or `row_masks` for each row. */
    int64_t row_masks;
} sheaf_small_task;

/* Gives the whole vectors of the basis that a finite site is from their cell, and its coordinates
 * along them once those are taken off. */
static inline void sheaf_site_home(const sheaf_small_cell *cell, const sheaf_site *site,
                                   double steps[3], double along[3]) {
    for (int a = 0; a < 3; a++) {
        along[a] = sheaf_inner(cell->basis.dual[a], site->xyz);
        steps[a] = floor(along[a]);
        along[a] -= steps[a];
    }
}

/* The image that is this many vectors of the basis. Images add up, and a sum may overflow on its
 * way to that of a hit. */
static inline uint32_t sheaf_image_in(const sheaf_basis *basis, int a, int64_t steps) {
    const int32_t *shift = basis->shifts[a];
    return (uint32_t)steps *
           (((uint32_t)shift[0] * SHEAF_IMAGE_BASE + (uint32_t)shift[1]) * SHEAF_IMAGE_BASE +
            (uint32_t)shift[2]);
}

#endif
