/* A warp splits up to 32 * EACH points in shared memory at a given rank on their widest axis.
 *
 * The coordinates on that axis stay in registers, where a guess at the median costs two
 * instructions a point. Once a guess has the right number below it, the points that are on the
 * wrong side trade places. Point k * 32 + lane is a lane's k-th. */
#ifndef SHEAF_TREE_BUILD_MEDIAN_GPU_CUH
#define SHEAF_TREE_BUILD_MEDIAN_GPU_CUH

#include "tree/build/build_gpu.cuh"

/* Interpolation takes about five guesses where the density is smooth. */
enum { INTERPOLATED_GUESSES = 8 };

/* The finite points come first, with the clouds of a batch in turn. Splits keep that so. */
template <class Real>
struct twig_room {
    gpu_point<Real> points[TWIG];
    uint16_t strays[TWIG]; /* Positions. A split has the same stretch of both. */
};

/* Its ends are rounded, so they serve only for guessing. */
template <class Real>
struct axis_span {
    int axis;
    Real lo, hi;
};

/* About the greatest of the lanes' values, of which one is not negative. Such numbers have the
 * order of their leading 32 bits, which one instruction reduces. */
SHEAF_INLINE float rough_max(float value) {
    return __int_as_float(sheaf_warp_max(__float_as_int(value)));
}

SHEAF_INLINE double rough_max(double value) {
    return __longlong_as_double((long long)sheaf_warp_max((int)(__double_as_longlong(value) >> 32))
                                << 32);
}

/* Measures from the first point, in half lengths so that no difference overflows. The axis is -1
 * if the points coincide. */
template <int EACH, bool WHOLE, class Real>
SHEAF_INLINE axis_span<Real> widest_span(const gpu_point<Real> *points, int count) {
    const gpu_point<Real> origin = points[0];
    const int at = (int)sheaf_lane();
    gpu_box<Real> box = box_of(origin);
#pragma unroll 8
    for (int k = 0; k < EACH; k++)
        box_add(&box, box_of(points[WHOLE ? at + k * WARP : min(at + k * WARP, count - 1)]));
    axis_span<Real> widest = {-1, 0, 0};
    Real most = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        Real below = rough_max(origin.xyz[a] / 2 - box.lo[a] / 2);
        Real above = rough_max(box.hi[a] / 2 - origin.xyz[a] / 2);
        if (below + above > most) {
            most = below + above;
            widest = {a, origin.xyz[a] - 2 * below, origin.xyz[a] + 2 * above};
        }
    }
    return widest;
}

/* Counting in floats moves the additions off the pipe that compares. */
template <int EACH, class Real>
SHEAF_INLINE int count_up_to(const Real (&keys)[EACH], Real pivot) {
    if (EACH <= 2)
        return sheaf_warp_sum((keys[0] <= pivot) + (keys[EACH - 1] <= pivot));
    float counts[2] = {0, 0};
#pragma unroll
    for (int k = 0; k < EACH; k++)
        counts[k % 2] += keys[k] <= pivot ? 1.0f : 0.0f;
    return sheaf_warp_sum((int)(counts[0] + counts[1]));
}

/* The nearest key above the pivot, or at or below it. */
template <bool ABOVE, int EACH, class Real>
SHEAF_INLINE Real nearest_key(const Real (&keys)[EACH], Real pivot) {
    Real nearest = ABOVE ? (Real)INFINITY : -(Real)INFINITY;
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if ((keys[k] > pivot) == ABOVE)
            nearest = ABOVE ? min(nearest, keys[k]) : max(nearest, keys[k]);
    return ABOVE ? sheaf_warp_min(nearest) : sheaf_warp_max(nearest);
}

/* Sends right all but the first `keep` keys that equal the pivot. */
template <int EACH, class Real>
SHEAF_INLINE void break_ties(Real (&keys)[EACH], Real pivot, int keep) {
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        uint32_t tied = __ballot_sync(ALL_LANES, keys[k] == pivot);
        if (keys[k] == pivot && rank_in(tied) >= keep)
            keys[k] = (Real)NAN;
        keep -= __popc(tied);
    }
}

/* Returns a pivot with exactly `left` keys at or below it. The greatest of those is a key from `lo`
 * to `hi`. Each guess halves that span and shrinks it to keys, so they end even among ties. */
template <int EACH, class Real>
SHEAF_INLINE Real bisect(Real (&keys)[EACH], int left, Real lo, Real hi) {
#pragma unroll 1
    while (lo < hi) {
        Real middle = lo / 2 + hi / 2, pivot = middle > lo && middle < hi ? middle : lo;
        int found = count_up_to(keys, pivot);
        if (found == left)
            return pivot;
        if (found < left)
            lo = nearest_key<true>(keys, pivot);
        else
            hi = nearest_key<false>(keys, pivot);
    }
    int below = 0;
#pragma unroll
    for (int k = 0; k < EACH; k++)
        below += keys[k] < lo;
    break_ties(keys, lo, left - sheaf_warp_sum(below));
    return lo;
}

/* The same from any start, and usually sooner. */
template <int EACH, class Real>
SHEAF_INLINE Real find_pivot(Real (&keys)[EACH], int count, int left, Real lo, Real hi) {
    int at_lo = 0, at_hi = count;
#pragma unroll 1
    for (int guess = 0; guess < INTERPOLATED_GUESSES; guess++) {
        Real pivot = lo + (hi - lo) * __fdividef((float)(left - at_lo), (float)(at_hi - at_lo));
        int found = count_up_to(keys, pivot);
        if (found == left)
            return pivot;
        if (found < left)
            lo = pivot, at_lo = found;
        else
            hi = pivot, at_hi = found;
    }
    return bisect(keys, left, nearest_key<true>(keys, at_lo ? lo : -(Real)INFINITY),
                  nearest_key<false>(keys, at_hi < count ? hi : (Real)INFINITY));
}

/* Each side has as many strays as the other, so the list's halves pair them off. */
template <int EACH, bool WHOLE, class Real>
SHEAF_INLINE void trade_strays(twig_room<Real> *room, int begin, const Real (&keys)[EACH],
                               Real pivot, int left) {
    gpu_point<Real> *points = room->points;
    uint16_t *strays = room->strays + begin;
    int listed = 0, mine = begin + (int)sheaf_lane();
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        bool stray =
            (keys[k] <= pivot) != (WHOLE ? k < EACH / 2 : k * WARP < left - (int)sheaf_lane());
        uint32_t lanes = __ballot_sync(ALL_LANES, stray);
        if (stray)
            strays[listed + rank_in(lanes)] = (uint16_t)(mine + k * WARP);
        listed += __popc(lanes);
    }
    __syncwarp(); /* The list is whole, and every key has been read. */
#pragma unroll 1
    for (int pair = (int)sheaf_lane(); pair < listed / 2; pair += WARP) {
        int a = strays[pair], b = strays[listed / 2 + pair];
        gpu_point<Real> first = points[a], second = points[b];
        points[a] = second;
        points[b] = first;
    }
}

/* The points are finite, and 0 < left < count. WHOLE says that `left` is half of 32 * EACH, and
 * that any other points up to that number are NaN, which widens no box and is at or below no pivot.
 */
template <int EACH, bool WHOLE, class Real>
SHEAF_INLINE void split_points(twig_room<Real> *room, int begin, int count, int left) {
    const gpu_point<Real> *points = room->points + begin;
    axis_span<Real> span = widest_span<EACH, WHOLE>(points, count);
    if (span.axis < 0)
        return;
    const gpu_point<Real> *mine = points + sheaf_lane();
    Real keys[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        keys[k] = WHOLE || k * WARP < count - (int)sheaf_lane() ? mine[k * WARP].xyz[span.axis]
                                                                : (Real)NAN;
    Real pivot = find_pivot(keys, count, left, span.lo, span.hi);
    trade_strays<EACH, WHOLE>(room, begin, keys, pivot, left);
}

#endif
