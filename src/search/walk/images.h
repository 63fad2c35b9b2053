/* Which images of a periodic cloud a search walks, and which of a point's it keeps. */
#ifndef SHEAF_SEARCH_WALK_IMAGES_H
#define SHEAF_SEARCH_WALK_IMAGES_H

#include "search/scope.h"

enum { SHEAF_MOST_SPAN = 100 };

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

/* Sets the shifts along vector a that can bring within `r` a point that is from `least` to
 * `greatest` cells beyond the query. */
SHEAF_SHARED void sheaf_images_limit(const sheaf_scope *scope, sheaf_images *images, int a,
                                     double r, double least, double greatest) {
    images->lo[a] = images->hi[a] = 0;
    if (!(scope->lattice.periodic >> a & 1))
        return;
    double span = sheaf_lesser(r * scope->lattice.dual_length[a], scope->span[a]);
    images->lo[a] = (int32_t)ceil(-greatest - span - SHEAF_WRAP_SLACK);
    images->hi[a] = (int32_t)floor(-least + span + SHEAF_WRAP_SLACK);
}

/* Moves on to the next shell of images that the queries can reach, if there is one. Shells double,
 * so that bounds tighten on near images before far ones are listed. */
SHEAF_SHARED bool sheaf_images_widen(const sheaf_scope *scope, const sheaf_reach *reach,
                                     sheaf_images *images) {
    double r2 = sheaf_lesser(scope->box_r2 ? scope->ball.r2 : reach->r2, reach->bound);
    if (r2 < 0)
        return false;
    images->inner = images->outer;
    images->outer = images->outer ? 2 * images->outer : 1;
    bool more = false;
    for (int a = 0; a < 3; a++) {
        double least = 0, greatest = 0;
        for (int k = 0; k < 3; k++) {
            double dual = scope->lattice.dual[a][k];
            least += dual * (dual > 0 ? reach->box.lo[k] : reach->box.hi[k]);
            greatest += dual * (dual > 0 ? reach->box.hi[k] : reach->box.lo[k]);
        }
        /* The corners of the queries' box may lie far outside a sheared cell. They do not. */
        sheaf_images_limit(scope, images, a, sqrt(r2),
                           -sheaf_lesser(greatest, 1) - 2 * SHEAF_WRAP_SLACK,
                           1 - sheaf_greater(least, 0) + 2 * SHEAF_WRAP_SLACK);
        more |= -images->lo[a] > images->inner || images->hi[a] > images->inner;
        images->next[a] = images->lo[a] = (int32_t)sheaf_greatest(images->lo[a], -images->outer);
        images->hi[a] = (int32_t)sheaf_least(images->hi[a], images->outer);
    }
    return more;
}

SHEAF_SHARED bool sheaf_image_is_nearest(const sheaf_scope *scope, const double query[3],
                                         int32_t position, const sheaf_image *image) {
    double point[3], vector[3];
    sheaf_view_point(&scope->tree, position, point);
    double d2 = sheaf_vector_between(query, point, image, vector);
    if (d2 < scope->unique2)
        return true;
    double distance = sqrt(d2);
    sheaf_images rivals = sheaf_images_start();
    bool listed = true;
    int32_t cells[3];
    sheaf_image_cells(image->code, cells);
    for (int a = 0; a < 3; a++) {
        double beyond = sheaf_lattice_along(&scope->lattice, a, point) -
                        sheaf_lattice_along(&scope->lattice, a, query);
        sheaf_images_limit(scope, &rivals, a, distance, beyond, beyond);
        rivals.next[a] = rivals.lo[a];
        listed &= cells[a] >= rivals.lo[a] && cells[a] <= rivals.hi[a];
    }
    for (sheaf_image rival; listed && sheaf_images_next(&scope->lattice, &rivals, &rival);) {
        double other = sqrt(sheaf_vector_between(query, point, &rival, vector));
        if (other < distance || (other == distance && rival.code < image->code))
            return false;
    }
    return listed;
}

/* The least index that a half list has in a query's row, for one image. */
SHEAF_SHARED int32_t sheaf_half_from(int32_t query_id, const sheaf_image *image) {
    return query_id + (image->code < 0);
}

#endif
