/* Which images of a periodic cloud a search walks, and which of a point's it keeps. */
#ifndef SHEAF_SEARCH_WALK_IMAGES_H
#define SHEAF_SEARCH_WALK_IMAGES_H

#include "search/walk/pass.h"

/* The most images of one point that are within `span` cells of a query, along one vector. */
static inline double sheaf_images_within(double span) {
    return floor(2 * span + SHEAF_WRAP_SLACK) + 1;
}

SHEAF_SHARED sheaf_image sheaf_image_at(const sheaf_lattice *lattice, const int32_t cells[3]) {
    sheaf_image image;
    image.code = sheaf_image_of(cells);
    sheaf_lattice_move(lattice, cells, image.move);
    return image;
}

SHEAF_SHARED sheaf_image sheaf_image_from(const sheaf_lattice *lattice, int32_t code) {
    int32_t cells[3];
    sheaf_image_cells(code, cells);
    return sheaf_image_at(lattice, cells);
}

/* A block of shifts that is gone through in rising order, less those within `inner` of none. */
typedef struct sheaf_images {
    int32_t lo[3], hi[3], next[3];
    int32_t inner, outer;
} sheaf_images;

/* The image with no shift. */
SHEAF_SHARED sheaf_images sheaf_images_start(void) {
    sheaf_images images = {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, -1, 0};
    return images;
}

SHEAF_SHARED bool sheaf_images_next(const sheaf_lattice *lattice, sheaf_images *images,
                                    sheaf_image *image) {
    int32_t *next = images->next;
    while (next[0] <= images->hi[0]) {
        const int32_t cells[3] = {next[0], next[1], next[2]};
        if (++next[2] > images->hi[2]) {
            next[2] = images->lo[2];
            if (++next[1] > images->hi[1]) {
                next[1] = images->lo[1];
                next[0]++;
            }
        }
        bool outside = false;
        for (int a = 0; a < 3; a++)
            outside |= cells[a] > images->inner || -cells[a] > images->inner;
        if (outside) {
            *image = sheaf_image_at(lattice, cells);
            return true;
        }
    }
    return false;
}

typedef struct sheaf_shift_range {
    int32_t lo, hi;
} sheaf_shift_range;

/* The shifts along vector a that can bring within `r` a point that is from `least` to `greatest`
 * cells beyond the query. */
SHEAF_SHARED sheaf_shift_range sheaf_shifts_within(const sheaf_scope *scope,
                                                   const sheaf_lattice *lattice, int a, double r,
                                                   double least, double greatest) {
    sheaf_shift_range range = {0, 0};
    if (lattice->periodic >> a & 1) {
        double span = sheaf_lesser(r * lattice->dual_length[a], scope->span[a]);
        range.lo = (int32_t)ceil(-greatest - span - SHEAF_WRAP_SLACK);
        range.hi = (int32_t)floor(-least + span + SHEAF_WRAP_SLACK);
    }
    return range;
}

/* The same for any point of the cell, and any query in a box. */
SHEAF_SHARED sheaf_shift_range sheaf_shifts_reached(const sheaf_scope *scope,
                                                    const sheaf_lattice *lattice, int a, double r,
                                                    const sheaf_bounds *queries) {
    double least = 0, greatest = 0;
    for (int k = 0; k < 3; k++) {
        double dual = lattice->dual[a][k];
        least += dual * (dual > 0 ? queries->lo[k] : queries->hi[k]);
        greatest += dual * (dual > 0 ? queries->hi[k] : queries->lo[k]);
    }
    /* The corners of the box may lie far outside a sheared cell, but the queries do not. */
    return sheaf_shifts_within(scope, lattice, a, r,
                               -sheaf_lesser(greatest, 1) - 2 * SHEAF_WRAP_SLACK,
                               1 - sheaf_greater(least, 0) + 2 * SHEAF_WRAP_SLACK);
}

/* Moves on to the next shell of images within `r` of the queries, if there is one. Shells double,
 * so that the bounds of the nearest tighten on near images before far ones are listed. */
SHEAF_SHARED bool sheaf_images_widen(const sheaf_scope *scope, const sheaf_lattice *lattice,
                                     const sheaf_bounds *queries, double r, sheaf_images *images) {
    if (r < 0)
        return false;
    images->inner = images->outer;
    images->outer = images->outer ? 2 * images->outer : 1;
    bool more = false;
    for (int a = 0; a < 3; a++) {
        sheaf_shift_range range = sheaf_shifts_reached(scope, lattice, a, r, queries);
        more |= -range.lo > images->inner || range.hi > images->inner;
        images->next[a] = images->lo[a] = (int32_t)sheaf_greatest(range.lo, -images->outer);
        images->hi[a] = (int32_t)sheaf_least(range.hi, images->outer);
    }
    return more;
}

/* Whether the pass's image of the point at a position is its nearest to the query. */
SHEAF_SHARED bool sheaf_image_is_nearest(const sheaf_scope *scope, const sheaf_pass *pass,
                                         const double query[3], int32_t position) {
    const sheaf_lattice *lattice = pass->lattice;
    const sheaf_image *image = &pass->image;
    double point[3], vector[3];
    sheaf_view_point(&scope->tree, position, point);
    double d2 = sheaf_vector_between(query, point, image->move, vector);
    if (d2 < scope->unique2)
        return true;
    double distance = sqrt(d2);
    sheaf_images rivals = sheaf_images_start();
    bool listed = true;
    int32_t cells[3];
    sheaf_image_cells(image->code, cells);
    for (int a = 0; a < 3; a++) {
        double beyond =
            sheaf_lattice_along(lattice, a, point) - sheaf_lattice_along(lattice, a, query);
        sheaf_shift_range range = sheaf_shifts_within(scope, lattice, a, distance, beyond, beyond);
        rivals.next[a] = rivals.lo[a] = range.lo;
        rivals.hi[a] = range.hi;
        listed &= cells[a] >= rivals.lo[a] && cells[a] <= rivals.hi[a];
    }
    for (sheaf_image rival; listed && sheaf_images_next(lattice, &rivals, &rival);) {
        double other = sqrt(sheaf_vector_between(query, point, rival.move, vector));
        if (other < distance || (other == distance && rival.code < image->code))
            return false;
    }
    return listed;
}

/* The least index that a half list has in a query's row, for one image. */
SHEAF_SHARED int32_t sheaf_half_from(int32_t query_id, int32_t image) {
    return query_id + (image < 0);
}

#endif
