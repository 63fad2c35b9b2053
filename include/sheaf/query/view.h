/* A tree's points and boxes, as code that serves both devices reads them: one at a time. A point's
 * place in tree order is its position, and the finite points come first, except among the separate
 * queries of a GPU's search. Programs carry this layout, so it counts towards SHEAF_LAYOUT. */
#ifndef SHEAF_QUERY_VIEW_H
#define SHEAF_QUERY_VIEW_H

#include "lattice.h"

/* A leaf has 2^bits points, and a node as many boxes. Seven levels hold 2^31 points. */
enum { SHEAF_CPU_LEAF_BITS = 4, SHEAF_GPU_LEAF_BITS = 5, SHEAF_MAX_LEVELS = 7 };

typedef struct sheaf_levels {
    int count;                       /* At least 1. Level 0 boxes the leaves. */
    int32_t size[SHEAF_MAX_LEVELS];  /* Boxes in a level: at most a node's in the top one. */
    int32_t first[SHEAF_MAX_LEVELS]; /* Where a level starts among all boxes: whole nodes in. */
    int32_t boxes;                   /* All levels, each padded to at least one whole node. */
} sheaf_levels;

/* Its pointers are to the memory of the tree's device. */
typedef struct sheaf_view {
    const void *reals, *boxes;
    const int32_t *ids;
    const int32_t *device_finite;        /* NULL on the CPU, which has `finite`. */
    const int32_t *wraps, *cloud_starts; /* Or NULL. */
    const sheaf_lattice *lattices;       /* NULL if nothing is periodic. */
    int32_t count, finite, clouds;
    bool own_lattices; /* Whether each cloud has one, or all have the first. */
    bool on_gpu;
    bool wide; /* Whether coordinates are float64. */
    short dims;
    short axes; /* On the CPU, those that a leaf holds. */
    sheaf_levels levels;
} sheaf_view;

/* Code reads only the trees of the device that it runs on, so this is a constant. The exception is
 * the tests' stand-in for CUDA, where one function may serve both. */
SHEAF_ANYWHERE_ bool sheaf_view_on_gpu(const sheaf_view *view) {
#if defined(__CUDA_ARCH__)
    return (void)view, true;
#elif defined(SHEAF_STANDIN)
    return view->on_gpu;
#else
    return (void)view, false;
#endif
}

SHEAF_ANYWHERE_ int sheaf_view_bits(const sheaf_view *view) {
    return sheaf_view_on_gpu(view) ? SHEAF_GPU_LEAF_BITS : SHEAF_CPU_LEAF_BITS;
}

/* How many positions there are. On a GPU only a kernel can ask. */
SHEAF_ANYWHERE_ int32_t sheaf_view_finite(const sheaf_view *view) {
    return view->device_finite ? *view->device_finite : view->finite;
}

/* No position from this one on holds a finite point, even among queries. */
SHEAF_ANYWHERE_ int32_t sheaf_view_end(const sheaf_view *view) {
    return view->device_finite ? view->count : view->finite;
}

/* The caller's index of the point at a position. */
SHEAF_ANYWHERE_ int32_t sheaf_view_id(const sheaf_view *view, int32_t position) {
    return view->ids[(int64_t)position * (!sheaf_view_on_gpu(view) ? 1 : view->wide ? 8 : 4)];
}

/* Where a coordinate is among `reals`. A GPU's point is x, y, z and its index. A CPU's leaf is 16
 * x, 16 y and so on. */
SHEAF_ANYWHERE_ int64_t sheaf_view_place(const sheaf_view *view, int32_t position, int axis) {
    if (sheaf_view_on_gpu(view))
        return (int64_t)position * 4 + axis;
    return ((int64_t)(position >> SHEAF_CPU_LEAF_BITS) * view->axes + axis) << SHEAF_CPU_LEAF_BITS |
           (position & 15);
}

/* `wide` repeats the view's, so that a loop can make it constant. */
SHEAF_ANYWHERE_ double sheaf_view_real(const sheaf_view *view, int64_t place, bool wide) {
    return wide ? ((const double *)view->reals)[place] : ((const float *)view->reals)[place];
}

/* These take the position of a finite point. In a periodic cell or box it is wrapped. */
SHEAF_ANYWHERE_ double sheaf_view_at(const sheaf_view *view, int32_t position, int axis) {
    return sheaf_view_real(view, sheaf_view_place(view, position, axis), view->wide);
}

SHEAF_ANYWHERE_ void sheaf_view_point(const sheaf_view *view, int32_t position, double xyz[3]) {
    SHEAF_FOR_AXES_ (axis)
        xyz[axis] = sheaf_view_at(view, position, axis);
}

/* What a GPU moves with one instruction. */
typedef struct __attribute__((aligned(16), may_alias)) sheaf_four_floats {
    float of[4];
} sheaf_four_floats;

/* The same, and the point's index. */
SHEAF_ANYWHERE_ int32_t sheaf_view_point_and_id(const sheaf_view *view, int32_t position,
                                                double xyz[3]) {
#ifdef __CUDA_ARCH__
    if (!view->wide) {
        const sheaf_four_floats point = ((const sheaf_four_floats *)view->reals)[position];
        SHEAF_FOR_AXES_ (axis)
            xyz[axis] = point.of[axis];
        return __float_as_int(point.of[3]);
    }
#endif
    sheaf_view_point(view, position, xyz);
    return sheaf_view_id(view, position);
}

/* Where a side is among `boxes`, for a box's number among those of all levels. A GPU's sides have
 * the type of the points, and a CPU's are float64. */
SHEAF_ANYWHERE_ int64_t sheaf_view_side_place(const sheaf_view *view, int32_t box, int axis,
                                              int upper) {
    if (sheaf_view_on_gpu(view))
        return ((int64_t)(box >> SHEAF_GPU_LEAF_BITS) * 6 + upper * 3 + axis) * 32 + (box & 31);
    int64_t sides = (int64_t)(box >> SHEAF_CPU_LEAF_BITS) * view->axes + axis;
    return (sides * 2 + upper) * 16 + (box & 15);
}

SHEAF_ANYWHERE_ double sheaf_view_side(const sheaf_view *view, int32_t box, int axis, bool upper) {
    int64_t place = sheaf_view_side_place(view, box, axis, upper);
    return view->wide || !sheaf_view_on_gpu(view) ? ((const double *)view->boxes)[place]
                                                  : ((const float *)view->boxes)[place];
}

SHEAF_ANYWHERE_ void sheaf_view_box(const sheaf_view *view, int32_t box, double lo[3],
                                    double hi[3]) {
    SHEAF_FOR_AXES_ (axis) {
        lo[axis] = sheaf_view_side(view, box, axis, false);
        hi[axis] = sheaf_view_side(view, box, axis, true);
    }
}

/* A bit for each child of a node that has some of the positions from `first` up to `end`. The
 * children are boxes of `level`, or at level -1 a leaf's points. */
SHEAF_ANYWHERE_ uint32_t sheaf_children_between(int bits, int32_t first, int32_t end, int level,
                                                int32_t node) {
    const int shift = bits * (level + 1);
    const int32_t width = 1 << bits, base = node << bits;
    int32_t from = (first >> shift) - base, to = ((end - 1) >> shift) + 1 - base;
    from = from < 0 ? 0 : from > width ? width : from;
    to = to < from ? from : to > width ? width : to;
    return (uint32_t)(((uint64_t)1 << to) - ((uint64_t)1 << from));
}

/* The cloud of an index, given a batch's offsets, or of a position, given its starts. */
SHEAF_ANYWHERE_ int32_t sheaf_cloud_at(const int32_t *firsts, int32_t clouds, int32_t at) {
    int32_t low = 0, high = clouds;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        if (firsts[middle] <= at)
            low = middle;
        else
            high = middle;
    }
    return low;
}

SHEAF_ANYWHERE_ int32_t sheaf_view_cloud(const sheaf_view *view, int32_t position) {
    return sheaf_cloud_at(view->cloud_starts, view->clouds, position);
}

/* For a view that has lattices. */
SHEAF_ANYWHERE_ const sheaf_lattice *sheaf_view_lattice(const sheaf_view *view, int32_t cloud) {
    return view->lattices + (view->own_lattices ? cloud : 0);
}

#endif
