/* A tree's points as code that is shared between devices reads them, one at a time. A point's place
 * in tree order is its position, and the finite points come first, except among a GPU's queries. */
#ifndef SHEAF_TREE_VIEW_H
#define SHEAF_TREE_VIEW_H

#include "tree/tree.h"

SHEAF_C_BEGIN

/* Its pointers are to the memory of the tree's device. */
typedef struct sheaf_view {
    const void *reals, *boxes;
    const int32_t *ids;
    const int32_t *device_finite;        /* NULL on the CPU, which has `finite`. */
    const int32_t *wraps, *cloud_starts; /* Or NULL. */
    int32_t count, finite, clouds;
    bool wide;    /* Whether coordinates are float64. */
    int16_t axes; /* On the CPU, those that a leaf holds. */
    sheaf_levels levels;
} sheaf_view;

sheaf_view sheaf_view_of(const sheaf_tree *tree);
void sheaf_view_fill_gpu(const sheaf_tree *tree, sheaf_view *view);

SHEAF_C_END

/* A file reads only the trees of the device that it is compiled for. A leaf has 2^bits points, and
 * a node as many boxes. */
#ifdef __CUDACC__
enum { SHEAF_LEAF_BITS = 5 };

SHEAF_SHARED int64_t sheaf_view_place(const sheaf_view *, int32_t position, int axis) {
    return (int64_t)position * 4 + axis;
}

SHEAF_SHARED int32_t sheaf_view_id(const sheaf_view *view, int32_t position) {
    return view->ids[(int64_t)position * (view->wide ? 8 : 4)];
}

SHEAF_SHARED double sheaf_view_side(const sheaf_view *view, int32_t box, int axis, bool upper) {
    int64_t place = ((int64_t)(box >> SHEAF_LEAF_BITS) * 6 + upper * 3 + axis) * 32 + (box & 31);
    return view->wide ? ((const double *)view->boxes)[place] : ((const float *)view->boxes)[place];
}
#else
enum { SHEAF_LEAF_BITS = 4 };

SHEAF_SHARED int64_t sheaf_view_place(const sheaf_view *view, int32_t position, int axis) {
    return ((int64_t)(position >> SHEAF_LEAF_BITS) * view->axes + axis) << SHEAF_LEAF_BITS |
           (position & 15);
}

SHEAF_SHARED int32_t sheaf_view_id(const sheaf_view *view, int32_t position) {
    return view->ids[position];
}

SHEAF_SHARED double sheaf_view_side(const sheaf_view *view, int32_t box, int axis, bool upper) {
    int64_t sides = (int64_t)(box >> SHEAF_LEAF_BITS) * view->axes + axis;
    return ((const double *)view->boxes)[(sides * 2 + upper) * 16 + (box & 15)];
}
#endif

enum { SHEAF_LEAF = 1 << SHEAF_LEAF_BITS };

/* How many positions there are. On a GPU only a kernel can ask. */
SHEAF_SHARED int32_t sheaf_view_finite(const sheaf_view *view) {
    return view->device_finite ? *view->device_finite : view->finite;
}

/* No position from this one on holds a finite point, even among queries. */
SHEAF_SHARED int32_t sheaf_view_end(const sheaf_view *view) {
    return view->device_finite ? view->count : view->finite;
}

/* These take the position of a finite point. In a periodic cell or box it is wrapped. */
SHEAF_SHARED double sheaf_view_at(const sheaf_view *view, int32_t position, int axis) {
    int64_t place = sheaf_view_place(view, position, axis);
    return view->wide ? ((const double *)view->reals)[place] : ((const float *)view->reals)[place];
}

SHEAF_SHARED void sheaf_view_point(const sheaf_view *view, int32_t position, double xyz[3]) {
    for (int axis = 0; axis < 3; axis++)
        xyz[axis] = sheaf_view_at(view, position, axis);
}

/* The corners of a box, by its number among those of all levels. */
SHEAF_SHARED void sheaf_view_box(const sheaf_view *view, int32_t box, double lo[3], double hi[3]) {
    for (int axis = 0; axis < 3; axis++) {
        lo[axis] = sheaf_view_side(view, box, axis, false);
        hi[axis] = sheaf_view_side(view, box, axis, true);
    }
}

SHEAF_SHARED int32_t sheaf_view_cloud(const sheaf_view *view, int32_t position) {
    return sheaf_cloud_at(view->cloud_starts, view->clouds, position);
}

#endif
