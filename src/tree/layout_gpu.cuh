/* A tree in device memory: the points in tree order, then the boxes in groups of 32 siblings, both
 * in the type that the caller gave. A warp reads a leaf, or a group, with one lane for each member.
 *
 * Points that are non-finite or only pad the last group are NaN, and boxes with no point are
 * inside out, so both fail every test by themselves. */
#ifndef SHEAF_TREE_LAYOUT_GPU_CUH
#define SHEAF_TREE_LAYOUT_GPU_CUH

#include "core/launch.cuh"
#include "tree/tree.h"

/* A twig is the parent of 32 leaves. */
enum { WARP_BITS = 5, TWIG = WARP * WARP };

template <class Real>
struct alignas(16) gpu_point {
    Real xyz[3];
    int32_t index; /* The caller's. */
};

template <class Real>
SHEAF_INLINE gpu_point<Real> no_point(int32_t index) {
    return {{(Real)NAN, (Real)NAN, (Real)NAN}, index};
}

template <class Real>
struct gpu_box {
    Real lo[3], hi[3];
};

template <class Real>
struct box_group {
    Real lo[3][WARP], hi[3][WARP];
};

struct gpu_tree {
    void *points;    /* gpu_point */
    void *groups;    /* box_group */
    int32_t *finite; /* How many of the leading points are finite. */
    int32_t count;
    int32_t leaves; /* Those that hold a point. */
    bool float64;
    sheaf_levels levels;
};

/* Leaves, those that pad the last group included. */
static inline int64_t padded_leaves(const gpu_tree &tree) {
    return sheaf_round_up(sheaf_greatest(tree.leaves, 1), WARP);
}

/* The view of a tree whose levels are set. *bytes, if given, gets the size of its storage. */
static inline gpu_tree gpu_tree_of(const sheaf_tree *tree, size_t *bytes = NULL) {
    gpu_tree view = {};
    view.count = (int32_t)tree->count;
    view.leaves = tree->levels.size[0];
    view.float64 = tree->type == SHEAF_FLOAT64;
    view.levels = tree->levels;
    size_t point = view.float64 ? sizeof(gpu_point<double>) : sizeof(gpu_point<float>);
    size_t box = view.float64 ? sizeof(gpu_box<double>) : sizeof(gpu_box<float>);
    size_t end = 0;
    uintptr_t base = (uintptr_t)tree->storage.data;
    view.points = (void *)(base + sheaf_carve(&end, (size_t)padded_leaves(view) * WARP * point));
    view.groups = (void *)(base + sheaf_carve(&end, (size_t)view.levels.boxes * box));
    view.finite = (int32_t *)(base + sheaf_carve(&end, sizeof *view.finite));
    if (bytes)
        *bytes = end;
    return view;
}

/* The loads below read a tree as Real. Float64 code reads either type, which keeps the mixed cases
 * out of the templates; float32 code reads only its own. */
template <class Real>
SHEAF_INLINE bool stored_as(const gpu_tree &tree) {
    return sizeof(Real) == sizeof(float) || tree.float64;
}

template <class Real>
SHEAF_INLINE gpu_point<Real> load_point(const gpu_tree &tree, int32_t position) {
    if (stored_as<Real>(tree))
        return ((const gpu_point<Real> *)tree.points)[position];
    gpu_point<float> p = ((const gpu_point<float> *)tree.points)[position];
    gpu_point<Real> widened = {{p.xyz[0], p.xyz[1], p.xyz[2]}, p.index};
    return widened;
}

template <class Real, class Stored>
SHEAF_INLINE gpu_box<Real> load_member(const box_group<Stored> &group, uint32_t member) {
    gpu_box<Real> box;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = group.lo[a][member];
        box.hi[a] = group.hi[a][member];
    }
    return box;
}

/* The box of a parent's child. The top level's parent is 0. */
template <class Real>
SHEAF_INLINE gpu_box<Real> load_box(const gpu_tree &tree, int level, int32_t parent,
                                    uint32_t child) {
    uint32_t group = (uint32_t)tree.levels.first[level] / WARP + (uint32_t)parent;
    if (stored_as<Real>(tree))
        return load_member<Real>(((const box_group<Real> *)tree.groups)[group], child);
    return load_member<Real>(((const box_group<float> *)tree.groups)[group], child);
}

template <class Real>
SHEAF_INLINE gpu_box<Real> load_box(const gpu_tree &tree, int level, int32_t node) {
    return load_box<Real>(tree, level, node >> WARP_BITS, (uint32_t)node % WARP);
}

#endif
