/* What a query covers. */
#ifndef SHEAF_QUERY_REGION_H
#define SHEAF_QUERY_REGION_H

#include "../status.h"
#include "view.h"

/* The compiler drops the work for the fields that are not read. A box is measured from its lower
 * corner. Numbers are zero on the axes that the points lack. */
typedef struct sheaf_neighbour {
    int32_t index;    /* The caller's. */
    int32_t position; /* In the tree's order. */
    double square, distance;
    double vector[3]; /* From the query to the point. */
    int32_t shift[3]; /* The periodic image. */
} sheaf_neighbour;

typedef struct sheaf_region {
    /* SHEAF_ERROR_ARGUMENT for a cloud that the tree lacks, a radius that is negative or NaN, or a
     * box in a periodic cell. SHEAF_ERROR_LIMIT past the limits of a periodic cell. */
    sheaf_status status;
    int32_t index; /* From sheaf_region_around, the caller's index of its point. Otherwise -1. */

    const sheaf_view *view_;
    bool is_box_, is_empty_;
    bool is_too_wide_; /* Whether its radius is the only fault. The nearest can do without it. */
    int32_t cloud_, wraps_[3];
    sheaf_bounds sides_;    /* Both corners of a ball are its centre, wrapped into the cell. */
    double radius_, limit_; /* The limit is the greatest square that is within the radius. */
} sheaf_region;

#ifdef __CUDACC_RTC__
#define SHEAF_INFINITY_ __longlong_as_double(0x7ffLL << 52)
#else
#define SHEAF_INFINITY_ HUGE_VAL
#endif

SHEAF_ANYWHERE_ sheaf_region sheaf_no_region_(const sheaf_view *view) {
    const sheaf_region none = {
        SHEAF_OK, -1, view, false, true, false, 0, {0, 0, 0}, {{0, 0, 0}, {0, 0, 0}}, 0, 0};
    return none;
}

SHEAF_ANYWHERE_ bool sheaf_region_is_live_(const sheaf_region *region) {
    return region->status == SHEAF_OK && !region->is_empty_;
}

SHEAF_ANYWHERE_ void sheaf_set_cloud_(sheaf_region *region, int32_t cloud) {
    region->cloud_ = cloud;
    if (cloud < 0 || cloud >= (region->view_->clouds ? region->view_->clouds : 1))
        region->status = SHEAF_ERROR_ARGUMENT;
}

SHEAF_ANYWHERE_ void sheaf_set_centre_(sheaf_region *ball, const double centre[3]) {
    ball->is_empty_ = false;
    SHEAF_FOR_AXES_ (a) {
        ball->sides_.lo[a] = ball->sides_.hi[a] = centre[a];
        ball->is_empty_ |= !(fabs(centre[a]) < SHEAF_INFINITY_);
    }
}

SHEAF_ANYWHERE_ void sheaf_wrap_centre_(sheaf_region *ball) {
    const sheaf_lattice *lattice = sheaf_view_lattice(ball->view_, ball->cloud_);
    double *centre = ball->sides_.lo;
    if (sheaf_is_too_far(lattice, centre)) {
        ball->status = SHEAF_ERROR_LIMIT;
        return;
    }
    sheaf_lattice_wrap(lattice, centre, ball->wraps_);
    if (!sheaf_lattice_holds(lattice, centre, SHEAF_WRAP_SLACK))
        ball->status = SHEAF_ERROR_LIMIT;
    SHEAF_FOR_AXES_ (a)
        ball->sides_.hi[a] = centre[a];
}

/* How many heights of the cell a length is, along vector a. */
SHEAF_ANYWHERE_ double sheaf_span_(const sheaf_lattice *lattice, int a, double length) {
    return lattice->periodic >> a & 1 ? length * lattice->dual_length[a] : 0;
}

SHEAF_ANYWHERE_ void sheaf_set_radius_(sheaf_region *ball, double radius) {
    ball->radius_ = radius;
    ball->limit_ = radius * radius;
    if (!(radius >= 0))
        ball->status = SHEAF_ERROR_ARGUMENT;
    if (!ball->view_->lattices || !sheaf_region_is_live_(ball))
        return;
    const sheaf_lattice *lattice = sheaf_view_lattice(ball->view_, ball->cloud_);
    SHEAF_FOR_AXES_ (a)
        ball->is_too_wide_ |=
            sheaf_span_(lattice, a, radius) > lattice->most_span + SHEAF_WRAP_SLACK;
    if (ball->is_too_wide_)
        ball->status = SHEAF_ERROR_LIMIT;
}

SHEAF_ANYWHERE_ sheaf_region sheaf_ball_at_(const sheaf_view *view, int32_t cloud,
                                            const double *centre, double radius) {
    sheaf_region ball = sheaf_no_region_(view);
    double xyz[3];
    SHEAF_FOR_AXES_ (a)
        xyz[a] = a < view->dims ? centre[a] : 0;
    sheaf_set_cloud_(&ball, cloud);
    sheaf_set_centre_(&ball, xyz);
    if (view->lattices && sheaf_region_is_live_(&ball))
        sheaf_wrap_centre_(&ball);
    sheaf_set_radius_(&ball, radius);
    return ball;
}

SHEAF_ANYWHERE_ void sheaf_set_point_(sheaf_region *ball, const sheaf_view *queries,
                                      int32_t position) {
    double xyz[3];
    ball->index = sheaf_view_point_and_id(queries, position, xyz);
    ball->cloud_ = sheaf_view_cloud(queries, position);
    SHEAF_FOR_AXES_ (a)
        ball->wraps_[a] = queries->wraps ? queries->wraps[3 * (int64_t)position + a] : 0;
    sheaf_set_centre_(ball, xyz);
}

/* Around a point of `queries`, which has the same clouds and cells as `view`. A negative position
 * is no point. With a second `return`, nvcc would forget that the view is a kernel's argument. */
SHEAF_ANYWHERE_ sheaf_region sheaf_ball_around_(const sheaf_view *view, const sheaf_view *queries,
                                                int64_t position, double radius) {
    sheaf_region ball = sheaf_no_region_(view);
    if (position >= 0)
        sheaf_set_point_(&ball, queries, (int32_t)position);
    sheaf_set_radius_(&ball, radius);
    return ball;
}

SHEAF_ANYWHERE_ sheaf_region sheaf_box_between_(const sheaf_view *view, int32_t cloud,
                                                const double *lower, const double *upper) {
    sheaf_region box = sheaf_no_region_(view);
    box.is_box_ = true;
    box.is_empty_ = false;
    SHEAF_FOR_AXES_ (a) {
        box.sides_.lo[a] = a < view->dims ? lower[a] : 0;
        box.sides_.hi[a] = a < view->dims ? upper[a] : 0;
        box.is_empty_ |= !(box.sides_.lo[a] <= box.sides_.hi[a]);
    }
    sheaf_set_cloud_(&box, cloud);
    if (view->lattices)
        box.status = SHEAF_ERROR_ARGUMENT;
    return box;
}

#endif
