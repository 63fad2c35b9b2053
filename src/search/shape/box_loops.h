/* Boxes as the shape of the CPU's walk.
 *
 * Rounding into the frame keeps the order of numbers, though it may make two equal. So a point that
 * is strictly inside a box there is inside it, and only one on a face is in doubt. */
#ifndef SHEAF_SEARCH_SHAPE_BOX_LOOPS_H
#define SHEAF_SEARCH_SHAPE_BOX_LOOPS_H

#include "search/shape/frame_loops.h"

/* Reads the boxes of some lanes of a leaf, and returns those that are not empty. They lie at random
 * places, so it prefetches the next leaf's. On an axis that the points lack, a box holds zero. */
SHEAF_STEP uint32_t load_corners(const sheaf_walk *walk, int32_t leaf, uint32_t lanes,
                                 corners *to) {
    const sheaf_points *sides[2] = {&walk->scope->lower, &walk->scope->upper};
    const int32_t *ids = walk->queries.ids + (int64_t)leaf * SHEAF_WIDTH;
    const int next = leaf + 1 < walk->queries.levels.size[0] ? SHEAF_WIDTH : 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++) {
        for (int side = 0; side < 2; side++) {
            __builtin_prefetch((const char *)sides[side]->data +
                               ids[next + lane] * sides[side]->stride);
            for (int axis = 0; axis < 3; axis++)
                to->at[side][axis][lane] = axis < sides[side]->dims
                                               ? sheaf_source_at(sides[side], ids[lane], axis)
                                               : 2 * side - 1;
        }
        for (int axis = 0; axis < 3; axis++)
            lanes &= ~((uint32_t)(to->at[0][axis][lane] > to->at[1][axis][lane]) << lane);
    }
    return lanes;
}

SHEAF_STEP void measure_boxes(group *g) {
    g->common = (sheaf_bounds){{-INFINITY, -INFINITY, -INFINITY}, {INFINITY, INFINITY, INFINITY}};
    g->may_enclose = true;
    for (int axis = 0; axis < 3; axis++) {
        for (uint32_t left = g->lanes; left; left &= left - 1) {
            double lo = g->corners->at[0][axis][__builtin_ctz(left)];
            double hi = g->corners->at[1][axis][__builtin_ctz(left)];
            sheaf_bounds_cover(&g->box, axis, lo, hi);
            g->common.lo[axis] = sheaf_greater(g->common.lo[axis], lo);
            g->common.hi[axis] = sheaf_lesser(g->common.hi[axis], hi);
        }
        g->may_enclose &= g->common.lo[axis] <= g->common.hi[axis];
    }
}

/* The boxes of a node that meet a box, or that lie `inside` it. */
SHEAF_STEP uint32_t boxes_meeting(const sheaf_sides *node, const sheaf_bounds *box, bool inside) {
    uint32_t meeting = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        uint32_t all = ~0u;
        for (int axis = 0; axis < 3; axis++) {
            sheaf_doubles lo = sheaf_doubles_load(node[axis].lo + lane);
            sheaf_doubles hi = sheaf_doubles_load(node[axis].hi + lane);
            all &= sheaf_doubles_at_most(sheaf_doubles_all(box->lo[axis]), inside ? lo : hi) &
                   sheaf_doubles_at_most(inside ? hi : lo, sheaf_doubles_all(box->hi[axis]));
        }
        meeting |= all << lane;
    }
    return meeting;
}

/* Splits a group of boxes by the face whose place varies most, if any varies widely. */
SHEAF_STEP uint32_t boxes_to_split(const group *g, const sheaf_bounds *typical) {
    double widest = 0;
    uint32_t lanes = 0;
    for (int axis = 0; axis < 3; axis++)
        for (int side = 0; side < 2; side++) {
            double least = side ? g->common.hi[axis] : g->box.lo[axis];
            double greatest = side ? g->box.hi[axis] : g->common.lo[axis];
            double half_width = least < greatest ? greatest / 2 - least / 2 : 0;
            bool wide = g->common.lo[axis] > g->common.hi[axis] ||
                        half_width / WIDE > sheaf_half_width(typical);
            if (wide && half_width > widest) {
                widest = half_width;
                lanes = lanes_below(g->corners->at[side][axis], least / 2 + greatest / 2, greatest);
            }
        }
    return lanes;
}

SHEAF_STEP void fit_boxes(local_frame *frame, const group *g) {
    const sheaf_walk *walk = g->walk;
    box_frame *to = &frame->boxes;
    to->exact = !walk->tree.wide && !walk->queries.wide;
    frame->test = SHEAF_SHAPE_BOX;
    frame->conversion = to->exact         ? FROM_FLOAT32_UNSCALED
                        : walk->tree.wide ? FROM_FLOAT64
                                          : FROM_FLOAT32;
    frame->scale = 1;
    sheaf_query_at(&walk->queries, g->leaf, __builtin_ctz(g->lanes), frame->origin);
    for (int axis = 0; axis < 3; axis++) {
        double origin = frame->origin[axis] = to->exact ? 0 : frame->origin[axis];
        to->around[0][axis] = (float)(g->box.lo[axis] - origin);
        to->around[1][axis] = (float)(g->box.hi[axis] - origin);
        for (int side = 0; side < 2; side++)
            for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS)
                sheaf_floats_store(
                    to->corners[side][axis] + lane,
                    to_frame(g->corners->at[side][axis], lane, origin, 1, FROM_FLOAT64));
    }
}

/* The points that are in a box or on its faces. NaN is not. A corner's numbers are `step` apart. */
SHEAF_STEP uint32_t points_in_box(const sheaf_floats p[3], const float *lo, const float *hi,
                                  int step) {
    sheaf_words inside = ~(sheaf_words){0};
    for (int axis = 0; axis < 3; axis++)
        inside &= (lo[axis * step] <= p[axis]) & (p[axis] <= hi[axis * step]);
    return sheaf_mask_of(inside);
}

/* Of the points that are in a box, those on its faces. */
SHEAF_STEP uint32_t points_on_faces(const sheaf_floats p[3], const float *lo, const float *hi) {
    sheaf_words on = {0};
    for (int axis = 0; axis < 3; axis++)
        on |= (p[axis] == lo[axis * SHEAF_WIDTH]) | (p[axis] == hi[axis * SHEAF_WIDTH]);
    return sheaf_mask_of(on);
}

/* Sets some lanes of each chunk's masks. */
SHEAF_STEP void test_boxes(const box_frame *frame, uint32_t lanes, const candidates *from,
                           int count, bool exact, sheaf_matches *must, sheaf_matches *may) {
    for (int first = 0; first < count; first += SHEAF_WIDTH, must++, may++) {
        sheaf_floats p[CHUNK_VECTORS][3];
        for (int v = 0; v < CHUNK_VECTORS; v++)
            for (int axis = 0; axis < 3; axis++)
                p[v][axis] = sheaf_floats_load(from->xyz[axis] + first + v * SHEAF_FLOATS);
        for (uint32_t left = lanes; left; left &= left - 1) {
            int lane = __builtin_ctz(left);
            const float *lo = (const float *)frame->corners[0] + lane,
                        *hi = (const float *)frame->corners[1] + lane;
            uint32_t inside = 0, on_faces = 0;
            for (int v = 0; v < CHUNK_VECTORS; v++) {
                inside |= points_in_box(p[v], lo, hi, SHEAF_WIDTH) << v * SHEAF_FLOATS;
                on_faces |= exact ? 0 : points_on_faces(p[v], lo, hi) << v * SHEAF_FLOATS;
            }
            must->matches[lane] = (uint16_t)(inside & ~on_faces);
            may->matches[lane] = (uint16_t)inside;
        }
    }
}

SHEAF_STEP bool box_holds(const group *g, int lane, int32_t position) {
    bool inside = true;
    for (int axis = 0; axis < 3; axis++) {
        double x = sheaf_coordinate(&g->walk->tree, (uint32_t)position, axis);
        inside &= g->corners->at[0][axis][lane] <= x && x <= g->corners->at[1][axis][lane];
    }
    return inside;
}

#endif
