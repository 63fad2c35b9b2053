/* A GPU's tree in more than three dimensions is flat: it keeps the points in the caller's order,
 * with no boxes, for src/search/direct to test every pair. Each point is there twice: as given, for
 * the formula, and in float16, for a matrix product that bounds the formula's square s.
 *
 * Let u and v be two points less their cloud's centre, and U and V their squared lengths, raised to
 * LEAST_SQUARE. Then s = U + V - 2 u.v, but for these errors, as shares of U + V >= 2 |u| |v|:
 *
 *     2^-10   Each factor is rounded to float16, by 2^-11 of itself.
 *     2^-20   A point is scaled to a length of 2^14, so nothing overflows, and the at most 2^14
 *             factors that are flushed to zero have a length under 2^-7. That is for each point.
 *     2^-18   A tensor core sums 16 exact products, cutting each to 23 bits or more.
 *     2^-14   At most 2^10 such sums are added in float32.
 *     2^-20   All the other roundings: of the centring, the scales, the bounds and the formula.
 *
 * and at most 3 LEAST_SQUARE for the raising and for underflow. BAND leaves over 2^-13 to spare, so
 * a bound still holds against a limit that is rounded to float32, and for squares whose roots tie.
 * The centre decides only how tight the bounds are. */
#ifndef SHEAF_TREE_FLAT_GPU_CUH
#define SHEAF_TREE_FLAT_GPU_CUH

#include "core/launch.cuh"
#include "tree/tree.h"

constexpr double FLAT_BAND = 0x1.4p-10, FLAT_LENGTH = 0x1p14;
constexpr double FLAT_LEAST_SQUARE = 0x1p-100, FLAT_MOST_SQUARE = 0x1p120;
static_assert(SHEAF_MAX_DIMS <= 1 << 14, "the band is for at most so many dimensions");

/* Coordinates are padded with zeros to whole quads, and factors to whole slices. */
enum { QUAD = 4, SLICE = 32 };

template <class Real>
struct alignas(16) flat_quad {
    Real at[QUAD];
};

/* A quarter of a point's slice, as pairs of float16. */
struct alignas(16) flat_factors {
    uint32_t pairs[SLICE / 2 / QUAD];
};

/* A point's terms in the lower and upper bounds: U less and plus its part of the band. Both are NaN
 * if it is not finite. Past MOST_SQUARE they are infinite, which leaves its pairs to the formula.
 */
struct alignas(16) flat_norm {
    float lower, upper;
    float scale; /* u is this times its factors. */
    int32_t index;
};

struct flat_tree {
    void *coordinates;     /* [point][quad] */
    flat_factors *factors; /* [slice][point][quarter] */
    flat_norm *norms;
    sheaf_clouds clouds;
    int32_t count, quads, slices;
    bool float64;
};

/* Factors and norms go on past the last point, as those of non-finite ones, so that a tile may
 * start at any point. */
SHEAF_SHARED int64_t padded_points(const flat_tree &tree) {
    return (int64_t)tree.count + WARP;
}

SHEAF_INLINE flat_factors *factors_of(const flat_tree &tree, int slice, int64_t point) {
    return tree.factors + (slice * padded_points(tree) + point) * QUAD;
}

/* The cloud that an index is in, and the first index of a cloud. With no batch there is one. */
SHEAF_INLINE int32_t cloud_of(const flat_tree &tree, int32_t index) {
    return sheaf_cloud_at(tree.clouds.offsets, tree.clouds.count, index);
}

SHEAF_INLINE int32_t cloud_start(const flat_tree &tree, int32_t cloud) {
    return tree.clouds.offsets ? tree.clouds.offsets[cloud] : cloud * tree.count;
}

/* *bytes, if given, gets the size of its storage. */
static inline flat_tree flat_tree_of(const sheaf_tree *tree, size_t *bytes = NULL) {
    flat_tree view = {};
    view.clouds = sheaf_clouds_of(tree);
    view.count = (int32_t)tree->count;
    view.quads = (int32_t)sheaf_ceil_div(tree->dims, QUAD);
    view.slices = (int32_t)sheaf_ceil_div(tree->dims, SLICE);
    view.float64 = tree->type == SHEAF_FLOAT64;
    size_t end = 0, padded = (size_t)padded_points(view);
    size_t point = (size_t)view.quads * QUAD * sheaf_real_size(view.float64);
    uintptr_t base = (uintptr_t)tree->storage.data;
    view.coordinates = (void *)(base + sheaf_carve(&end, (size_t)view.count * point));
    view.factors = (flat_factors *)(base + sheaf_carve(&end, padded * (size_t)view.slices * QUAD *
                                                                 sizeof(flat_factors)));
    view.norms = (flat_norm *)(base + sheaf_carve(&end, padded * sizeof(flat_norm)));
    if (bytes)
        *bytes = end;
    return view;
}

#endif
