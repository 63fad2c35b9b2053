/* A query makes a *pass* over the tree for each periodic image of its cloud that it may reach.
 * These are the images, and the exact tests within a pass. */
#ifndef SHEAF_QUERY_PASS_H
#define SHEAF_QUERY_PASS_H

#include "region.h"

/* These stand before and after every image. */
enum { SHEAF_BEFORE_IMAGES_ = -0x7fffffff, SHEAF_NO_IMAGE_ = 0x7fffffff };

/* The shifts along each vector, with both ends included. */
typedef struct sheaf_shifts_ {
    int32_t lo[3], hi[3];
} sheaf_shifts_;

/* Those that can bring a point within `spans` heights of a wrapped centre. One slack is for the
 * point, and one for rounding. */
SHEAF_ANYWHERE_ sheaf_shifts_ sheaf_shifts_near_(const sheaf_lattice *lattice,
                                                 const double centre[3], const double spans[3]) {
    sheaf_shifts_ shifts;
    SHEAF_FOR_AXES_ (a) {
        const bool periodic = lattice->periodic >> a & 1;
        const double along = sheaf_lattice_along(lattice, a, centre);
        const double reach = spans[a] + 2 * SHEAF_WRAP_SLACK;
        shifts.lo[a] = periodic ? (int32_t)ceil(along - reach - 1) : 0;
        shifts.hi[a] = periodic ? (int32_t)floor(along + reach) : 0;
    }
    return shifts;
}

/* The least image among the shifts that comes after `image`, which is one of them or is before all.
 */
SHEAF_ANYWHERE_ int32_t sheaf_image_among_(const sheaf_shifts_ *shifts, int32_t image) {
    if (image == SHEAF_BEFORE_IMAGES_)
        return sheaf_image_of(shifts->lo);
    int32_t cells[3];
    sheaf_image_cells(image, cells);
    bool carry = true;
    for (int a = 2; a >= 0; a--) {
        cells[a] += carry;
        carry = cells[a] > shifts->hi[a];
        cells[a] = carry ? shifts->lo[a] : cells[a];
    }
    return carry ? SHEAF_NO_IMAGE_ : sheaf_image_of(cells);
}

/* The same among those of a live region. They are found again each time, which spares registers. */
SHEAF_ANYWHERE_ int32_t sheaf_image_after_(const sheaf_region *region, int32_t image) {
    if (!region->view_->lattices)
        return image ? 0 : SHEAF_NO_IMAGE_;
    const sheaf_lattice *lattice = sheaf_view_lattice(region->view_, region->cloud_);
    double spans[3];
    SHEAF_FOR_AXES_ (a)
        spans[a] = sheaf_span_(lattice, a, region->radius_);
    const sheaf_shifts_ shifts = sheaf_shifts_near_(lattice, region->sides_.lo, spans);
    return sheaf_image_among_(&shifts, image);
}

SHEAF_ANYWHERE_ int32_t sheaf_first_image_(const sheaf_region *region) {
    return sheaf_region_is_live_(region) ? sheaf_image_after_(region, SHEAF_BEFORE_IMAGES_)
                                         : SHEAF_NO_IMAGE_;
}

typedef struct sheaf_pass_ {
    int32_t first, end; /* The cloud's positions. */
    int32_t image;
    double move[3];
} sheaf_pass_;

SHEAF_ANYWHERE_ sheaf_pass_ sheaf_pass_through_(const sheaf_view *view, int32_t cloud,
                                                int32_t image) {
    const int32_t *starts = view->cloud_starts;
    sheaf_pass_ pass = {starts ? starts[cloud] : 0,
                        starts ? starts[cloud + 1] : sheaf_view_finite(view),
                        image,
                        {0, 0, 0}};
    if (image) {
        int32_t cells[3];
        sheaf_image_cells(image, cells);
        sheaf_lattice_move(sheaf_view_lattice(view, cloud), cells, pass.move);
    }
    return pass;
}

SHEAF_ANYWHERE_ uint32_t sheaf_pass_children_(const sheaf_view *view, const sheaf_pass_ *pass,
                                              int level, int32_t node) {
    return sheaf_children_between(sheaf_view_bits(view), pass->first, pass->end, level, node);
}

/* Whether a region reaches the pass's image of the box with these corners. */
SHEAF_ANYWHERE_ bool sheaf_reaches_(const sheaf_region *region, const sheaf_pass_ *pass,
                                    const double lo[3], const double hi[3]) {
    const sheaf_bounds *own = &region->sides_;
    if (region->is_box_)
        return (own->lo[0] <= hi[0]) & (lo[0] <= own->hi[0]) & (own->lo[1] <= hi[1]) &
               (lo[1] <= own->hi[1]) & (own->lo[2] <= hi[2]) & (lo[2] <= own->hi[2]);
    return sheaf_nearest_square(own->lo, own->lo, lo, hi, pass->move) <= region->limit_;
}

SHEAF_ANYWHERE_ bool sheaf_reaches_box_(const sheaf_region *region, const sheaf_pass_ *pass,
                                        int level, int32_t box) {
    double lo[3], hi[3];
    sheaf_view_box(region->view_, region->view_->levels.first[level] + box, lo, hi);
    return sheaf_reaches_(region, pass, lo, hi);
}

SHEAF_ANYWHERE_ bool sheaf_holds_point_(const sheaf_region *region, const sheaf_pass_ *pass,
                                        int32_t position) {
    double point[3], vector[3];
    sheaf_view_point(region->view_, position, point);
    if (region->is_box_)
        return sheaf_reaches_(region, pass, point, point);
    return sheaf_vector_between(region->sides_.lo, point, pass->move, vector) <= region->limit_;
}

SHEAF_ANYWHERE_ void sheaf_describe_(const sheaf_region *region, const sheaf_pass_ *pass,
                                     int32_t position, sheaf_neighbour *hit) {
    double point[3];
    hit->index = sheaf_view_point_and_id(region->view_, position, point);
    hit->position = position;
    hit->square = sheaf_vector_between(region->sides_.lo, point, pass->move, hit->vector);
    hit->distance = sheaf_root(hit->square);
    sheaf_image_cells(pass->image, hit->shift);
    const int32_t *wraps = region->view_->wraps;
    SHEAF_FOR_AXES_ (a)
        hit->shift[a] += region->wraps_[a] - (wraps ? wraps[3 * (int64_t)position + a] : 0);
}

#endif
