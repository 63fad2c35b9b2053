/* The squares between queries and points of flat trees: bounds on a tile of them by a matrix
 * product, as tree/flat_gpu.cuh proves, and one at a time by the formula.
 *
 * A tile is 16 queries by 32 points. Lane 4 g + t has queries g and 8 + g, each with the 8 points
 * that tile_point names. It *holds* query 8 (t % 2) + g, so each query has two holders. */
#ifndef SHEAF_SEARCH_DIRECT_PAIRS_GPU_CUH
#define SHEAF_SEARCH_DIRECT_PAIRS_GPU_CUH

#include "search/shape/matrix_gpu.cuh"
#include "tree/flat_gpu.cuh"

enum { TILE_QUERIES = 16, TILE_POINTS = WARP, LANE_POINTS = 8 };

SHEAF_INLINE int query_held_by(int lane) {
    return lane % 2 * 8 + lane / 4;
}

/* This lane's point n, from the first of the tile. */
SHEAF_INLINE int tile_point(int n) {
    return n / 2 * 8 + n % 2 + (int)sheaf_lane() % 4 * 2;
}

/* What a holder has for this lane's query h. */
template <class T>
SHEAF_INLINE T from_holder(T value, int h) {
    return __shfl_sync(ALL_LANES, value, h, 4);
}

/* Joins the lanes' masks of points for their two queries, and gives each to its holders. */
SHEAF_INLINE uint32_t to_holders(const uint32_t masks[2]) {
    bool odd = sheaf_lane() % 2;
    uint32_t mask = odd ? masks[1] : masks[0];
    mask |= __shfl_xor_sync(ALL_LANES, odd ? masks[0] : masks[1], 1);
    return mask | __shfl_xor_sync(ALL_LANES, mask, 2);
}

/* Calls take(h, n, lower, upper) for this lane's query h and point n, in the tile that starts at
 * `query` and `point`. Both bounds are NaN if either point is not finite. */
template <class Take>
SHEAF_INLINE void bound_tile(const flat_tree &queries, int64_t query, const flat_tree &points,
                             int64_t point, Take take) {
    const int lane = (int)sheaf_lane();
    float dots[4][4] = {};
#pragma unroll 2
    for (int slice = 0; slice < points.slices; slice++) {
        flat_factors rows[2], columns[4];
#pragma unroll
        for (int h = 0; h < 2; h++)
            rows[h] = factors_of(queries, slice, query)[h * WARP + lane];
#pragma unroll
        for (int j = 0; j < 4; j++)
            columns[j] = factors_of(points, slice, point)[j * WARP + lane];
#pragma unroll
        for (int step = 0; step < 4; step += 2) {
            uint32_t a[4], b[4][2];
            float c[4][4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                a[i] = rows[i % 2].pairs[step + i / 2];
                b[i][0] = columns[i].pairs[step];
                b[i][1] = columns[i].pairs[step + 1];
            }
            multiply_tiles(a, b, c);
#pragma unroll
            for (int i = 0; i < 16; i++)
                dots[i / 4][i % 4] += c[i / 4][i % 4];
        }
    }
    const flat_norm own[2] = {queries.norms[query + lane / 4], queries.norms[query + lane / 4 + 8]};
#pragma unroll
    for (int n = 0; n < LANE_POINTS; n++) {
        const flat_norm other = points.norms[point + tile_point(n)];
#pragma unroll
        for (int h = 0; h < 2; h++) {
            float dot = dots[n / 2][2 * h + n % 2] * other.scale, times = -2 * own[h].scale;
            take(h, n, fmaf(dot, times, own[h].lower + other.lower),
                 fmaf(dot, times, own[h].upper + other.upper));
        }
    }
}

/* Host code is compiled with -ffp-contract=off; the device's intrinsics are never fused. */
SHEAF_INLINE double add_square(double sum, double gap) {
#ifdef __CUDA_ARCH__
    return __dadd_rn(sum, __dmul_rn(gap, gap));
#else
    return sum + gap * gap;
#endif
}

template <class Query, class Point>
SHEAF_INLINE double sum_squares(const flat_tree &queries, int64_t query, const flat_tree &points,
                                int64_t point) {
    const auto *from = (const flat_quad<Query> *)queries.coordinates + query * points.quads;
    const auto *to = (const flat_quad<Point> *)points.coordinates + point * points.quads;
    double sum = 0;
#pragma unroll 4
    for (int quad = 0; quad < points.quads; quad++) {
        const flat_quad<Query> x = from[quad];
        const flat_quad<Point> y = to[quad];
#pragma unroll
        for (int a = 0; a < QUAD; a++)
            sum = add_square(sum, (double)y.at[a] - (double)x.at[a]);
    }
    return sum;
}

/* The formula of shape/measure.h. */
SHEAF_INLINE double exact_square(const flat_tree &queries, int64_t query, const flat_tree &points,
                                 int64_t point) {
    if (queries.float64)
        return points.float64 ? sum_squares<double, double>(queries, query, points, point)
                              : sum_squares<double, float>(queries, query, points, point);
    return points.float64 ? sum_squares<float, double>(queries, query, points, point)
                          : sum_squares<float, float>(queries, query, points, point);
}

#endif
