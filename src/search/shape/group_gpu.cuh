/* What the GPU's shapes share: a warp's group of queries, in one pass.
 *
 * A shape is a struct that extends `group`, and these functions of (search, shape, ...). The whole
 * warp calls each.
 *
 *     load_group(query)                Measures the group. Returns whether it can match anything.
 *     begin_pass()                     Prepares the tests for the pass's image.
 *     images_radius()                  Within which images are walked.
 *     group_reaches(level, node, box)  For this lane's box: whether some query may reach it.
 *     is_small(box)                    Whether queries are likely to hold it whole or miss it.
 *     is_wide()                        Whether the group reaches far more than its queries do.
 *     query_reaches(level, node, box)  For one box, and this lane's query: the exact tests of its
 *     query_encloses(box)              nearest and its farthest place.
 *     admit(point, position, &local)   Whether this lane's point is a candidate.
 *     admit_unframed(position)         The same, for a FRAMED shape whose frame cannot serve.
 *     test_candidates(mine, present)   The lanes whose candidates this lane's query matches. */
#ifndef SHEAF_SEARCH_SHAPE_GROUP_GPU_CUH
#define SHEAF_SEARCH_SHAPE_GROUP_GPU_CUH

#include "search/walk/search_gpu.cuh"

/* The passes that a kernel can make. One over the whole tree pays nothing for the others. */
enum passes { ONE_PASS, BY_CLOUD, BY_IMAGE };

struct alignas(16) candidate {
    float3 local;
    int32_t position;
};

/* One for each warp, in shared memory. Registers are too scarce for what all lanes share. */
struct group_stage {
    union alignas(16) { /* A chunk, as the step in hand needs it. */
        factor_stage factors;
        double axes[3][WARP];
        int32_t words[WARP];
    };
    union alignas(16) { /* Around the live queries. */
        gpu_box<float> narrow;
        gpu_box<double> wide;
    } box;
    frame_map<double> map; /* Or one of floats. */
    sheaf_pass pass;
    double radius; /* Of radii: the greatest of the queries' own. */
    int32_t tag_offset;
};

/* Real is float when all coordinates are, and otherwise double. */
template <class RealType, passes KIND>
struct group {
    typedef RealType Real;
    static constexpr passes PASSES = KIND;
    group_stage *stage;
    int32_t leaf;
    bool live; /* Whether this lane has a query, which is then finite. */
    bool shifted;
};

template <class Real, passes PASSES>
SHEAF_INLINE gpu_box<Real> &own_box(const group<Real, PASSES> &g) {
    if constexpr (sizeof(Real) == sizeof(float))
        return g.stage->box.narrow;
    else
        return g.stage->box.wide;
}

template <class Real, passes PASSES>
SHEAF_INLINE void set_own_box(const group<Real, PASSES> &g, const gpu_box<Real> &box) {
    if (!sheaf_lane())
        own_box(g) = box;
    __syncwarp();
}

template <class Real, passes PASSES>
SHEAF_INLINE int32_t own_position(const group<Real, PASSES> &g) {
    return g.leaf * WARP + (int)sheaf_lane();
}

/* It is seldom needed, so it takes no registers. */
template <class Real, passes PASSES>
SHEAF_INLINE gpu_point<Real> own_query(const gpu_search &search, const group<Real, PASSES> &g) {
    gpu_point<Real> query = load_point<Real>(search.queries, own_position(g));
    return g.live ? query : no_point<Real>(-1);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_shifted(const group<Real, PASSES> &g) {
    return PASSES == BY_IMAGE && g.shifted;
}

/* The formula, from one box to the nearest or the FARTHEST place in the pass's image of another. */
template <bool FARTHEST, class Real, passes PASSES>
SHEAF_INLINE double exact_square(const group<Real, PASSES> &g, const gpu_box<Real> &from,
                                 const gpu_box<Real> &to) {
    const double none[3] = {-0.0, -0.0, -0.0}; /* It changes no number, so the compiler drops it. */
    const double *move = PASSES == BY_IMAGE ? g.stage->pass.image.move : none;
    sheaf_bounds a = bounds_of(from), b = bounds_of(to);
    return FARTHEST ? sheaf_farthest_square(a.lo, a.hi, b.lo, b.hi, move)
                    : sheaf_nearest_square(a.lo, a.hi, b.lo, b.hi, move);
}

/* Whether a box of queries reaches the pass's image of another, within a limit. Padding is inside
 * out or NaN, and is never reached. */
template <class Real, passes PASSES>
SHEAF_INLINE bool exactly_reaches(const group<Real, PASSES> &g, const gpu_box<Real> &from,
                                  const gpu_box<Real> &to, double limit) {
    return (from.lo[0] <= from.hi[0]) & (to.lo[0] <= to.hi[0]) &
           (exact_square<false>(g, from, to) <= limit);
}

/* Fits a frame for a ball about a box to the pass, and returns this lane's query in it. */
template <class Real, passes PASSES>
SHEAF_INLINE float3 fit_frame(const gpu_search &search, const group<Real, PASSES> &g,
                              const gpu_ball &ball, const gpu_box<Real> &box,
                              local_queries<Real> *local, float *growth) {
    const double *move = g.stage->pass.image.move;
    frame_site<Real> site = is_shifted(g) ? site_of(ball, box, move) : site_of(ball, box);
    frame_map<Real> map;
    local->band = frame_at(ball, site, map, growth);
    local->map = (frame_map<Real> *)&g.stage->map;
    __syncwarp(); /* Everyone has read the last. */
    if (!sheaf_lane())
        *local->map = map;
    __syncwarp();
    gpu_point<Real> query = own_query(search, g);
    if (!is_shifted(g))
        return to_local(map, query.xyz);
    float q[3];
#pragma unroll
    for (int a = 0; a < 3; a++)
        q[a] = (float)(((query.xyz[a] - move[a]) - site.centre[a]) * map.scale);
    return make_float3(q[0], q[1], q[2]);
}

/* Replaces the masks of each four lanes of which one is `doubtful`. The whole warp tests one query
 * at a time by the formula, against limit(the query's lane). */
template <class Real, passes PASSES, class Limit>
SHEAF_INLINE uint32_t exact_hits(const gpu_search &search, const group<Real, PASSES> &g,
                                 int32_t position, bool present, uint32_t doubtful, uint32_t mask,
                                 Limit limit) {
    gpu_point<Real> query = own_query(search, g), point = load_point<Real>(search.tree, position);
    doubtful |= doubtful >> 1;
    for (doubtful = ((doubtful | doubtful >> 2) & 0x11111111u) * 15; doubtful;) {
        int owner = take_highest(&doubtful);
        double d[3], r2 = limit(owner);
#pragma unroll
        for (int a = 0; a < 3; a++) {
            d[a] = (double)point.xyz[a] - (double)__shfl_sync(ALL_LANES, query.xyz[a], owner);
            if (PASSES == BY_IMAGE)
                d[a] += g.stage->pass.image.move[a];
        }
        uint32_t hits = __ballot_sync(ALL_LANES, present && square_sum(d) <= r2);
        mask = owner == (int)sheaf_lane() ? hits : mask;
    }
    return mask;
}

#endif
