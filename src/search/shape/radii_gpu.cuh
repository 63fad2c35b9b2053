/* Balls of different radii as the shape of the GPU's walk: a radius for each query, or a pair rule.
 *
 * A query's own radius goes into its row of the matrix product, which costs nothing. Under a pair
 * rule the product gives plain squares, and each pair's radius is taken off afterwards. Boxes are
 * judged by the formula itself. */
#ifndef SHEAF_SEARCH_SHAPE_RADII_GPU_CUH
#define SHEAF_SEARCH_SHAPE_RADII_GPU_CUH

#include "search/shape/group_gpu.cuh"

template <class Real, passes PASSES>
struct radii : group<Real, PASSES> {
    static constexpr bool EQUAL_BALLS = false, FRAMED = true;
    local_queries<Real> local;
    /* In the frame: this lane's radius, or with a table its type; the greatest of the queries' own
     * radii; and the radius past which a pair is loose. */
    float own, greatest, most;
};

template <class Real, passes PASSES>
SHEAF_INLINE double own_value(const gpu_search &search, const radii<Real, PASSES> &s) {
    return s.live ? search.scope.values[own_position(s)] : 0;
}

template <class Real, passes PASSES>
SHEAF_INLINE double own_radius(const gpu_search &search, const radii<Real, PASSES> &s) {
    return s.live ? sheaf_own_radius(&search.scope, own_value(search, s)) : 0;
}

template <class Real, passes PASSES>
SHEAF_INLINE bool load_group(const gpu_search &search, radii<Real, PASSES> *s,
                             gpu_point<Real> query) {
    double greatest = sheaf_warp_max(own_radius(search, *s));
    if (!sheaf_lane())
        s->stage->radius = greatest;
    set_own_box(*s, warp_box(query));
    return __any_sync(ALL_LANES, s->live);
}

/* A radius in the frame, or a type as the bits of a float. */
template <class Real, passes PASSES>
SHEAF_INLINE float value_in_frame(const gpu_search &search, const radii<Real, PASSES> &s,
                                  double value) {
    return search.scope.shape == SHEAF_SHAPE_TABLE ? __int_as_float((int)value)
                                                   : (float)(value * s.local.map->scale);
}

template <class Real>
SHEAF_INLINE double diagonal_square(const gpu_box<Real> &box) {
    double size[3] = {box.hi[0] - box.lo[0], box.hi[1] - box.lo[1], box.hi[2] - box.lo[2]};
    return square_sum(size);
}

/* A box about which the greatest radius still covers every query's ball. A smaller ball may stick
 * out of it by the radius that it has to spare, which on each axis is a little under 1 / sqrt(3) of
 * that. It admits fewer candidates than the box around the queries would. */
template <class Real, passes PASSES>
SHEAF_INLINE gpu_box<Real> core_box(const gpu_search &search, const radii<Real, PASSES> &s) {
    if (search.scope.shape != SHEAF_SHAPE_RADII && search.scope.shape != SHEAF_SHAPE_SUM)
        return own_box(s);
    gpu_point<Real> query = own_query(search, s);
    Real spare = (Real)(0.57 * (s.stage->radius - own_value(search, s)));
    gpu_box<Real> box = empty_box<Real>();
#pragma unroll
    for (int a = 0; s.live && a < 3; a++) { /* Rounding may carry a side too far. */
        Real x = query.xyz[a], lo = x + spare, hi = x - spare;
        box.lo[a] = lo - x <= spare * (Real)1.01 ? lo : x;
        box.hi[a] = x - hi <= spare * (Real)1.01 ? hi : x;
    }
    return warp_box(box);
}

template <class Real, passes PASSES>
SHEAF_INLINE void begin_pass(const gpu_search &search, radii<Real, PASSES> *s) {
    const sheaf_scope *scope = &search.scope;
    const gpu_box<Real> &box = own_box(*s);
    Real widest = fmax(fmax(box.hi[0] - box.lo[0], box.hi[1] - box.lo[1]), box.hi[2] - box.lo[2]);
    /* A table's shares are of its greatest radius. */
    double most = scope->shape == SHEAF_SHAPE_TABLE
                      ? scope->ball.r
                      : sheaf_frame_radius(scope, s->stage->radius, widest / 2);
    gpu_ball ball = gpu_ball_of(sheaf_ball_of(most, most * most));
    if (sizeof(Real) == sizeof(float) && !ball.ball.narrow)
        ball.scale = 0;
    float growth;
    float3 q = fit_frame(search, *s, ball, core_box(search, *s), &s->local, &growth);
    s->own = value_in_frame(search, *s, own_value(search, *s));
    s->greatest = (float)(s->stage->radius * s->local.map->scale);
    /* The margin covers the roundings of a pair that has exactly this radius. */
    s->most = ball.r * growth * (1 + 0x1p-22f);
    set_rows(&s->local, q, scope->shape == SHEAF_SHAPE_RADII ? s->own * s->own : 0, s->live,
             &s->stage->factors);
}

template <class Real, passes PASSES>
SHEAF_INLINE double images_radius(const gpu_search &search, const radii<Real, PASSES> &s) {
    return sheaf_reach_to_any(&search.scope, s.stage->radius);
}

/* The greatest square between a node's points and queries with at most this own radius. */
template <class Real, passes PASSES>
SHEAF_INLINE double limit_to_node(const gpu_search &search, const radii<Real, PASSES> &s,
                                  double own, int level, int32_t node) {
    const sheaf_scope *scope = &search.scope;
    double radius = sheaf_charged_reach(scope, sheaf_reach_to_box(scope, own, level, node), s.leaf,
                                        sheaf_summary_index(&scope->tree, level, node));
    return sheaf_limit_of(scope, radius);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool group_reaches(const gpu_search &search, const radii<Real, PASSES> &s, int level,
                                int32_t node, const gpu_box<Real> &box) {
    return exactly_reaches(s, own_box(s), box,
                           limit_to_node(search, s, s.stage->radius, level, node));
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_small(const gpu_search &search, const radii<Real, PASSES> &s,
                           const gpu_box<Real> &box) {
    double radius = sheaf_reach_radius(&search.scope, s.stage->radius, s.stage->radius);
    radius = sheaf_charged_reach(&search.scope, radius, s.leaf, s.leaf);
    return diagonal_square(box) <= radius * radius;
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_wide(const gpu_search &search, const radii<Real, PASSES> &s) {
    return !is_small(search, s, own_box(s));
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_reaches(const gpu_search &search, const radii<Real, PASSES> &s, int level,
                                int32_t node, const gpu_box<Real> &box) {
    return exactly_reaches(s, box_of(own_query(search, s)), box,
                           limit_to_node(search, s, own_radius(search, s), level, node));
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_encloses(const gpu_search &search, const radii<Real, PASSES> &s,
                                 const gpu_box<Real> &box) {
    double radius = sheaf_sure_radius(&search.scope, own_radius(search, s));
    return exact_square<true>(s, box_of(own_query(search, s)), box) <=
           sheaf_limit_of(&search.scope, radius);
}

/* The greatest radius that a point has with any of the queries, in the frame. */
template <class Real, passes PASSES>
SHEAF_INLINE float reach_to(const gpu_search &search, const radii<Real, PASSES> &s,
                            int32_t position) {
    if (!search.scope.box_radii)
        return s.greatest;
    float radius = (float)(search.scope.values[position] * s.local.map->scale);
    return search.scope.shape == SHEAF_SHAPE_SUM ? s.greatest + radius : fmaxf(s.greatest, radius);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool admit(const gpu_search &search, const radii<Real, PASSES> &s,
                        gpu_point<Real> point, int32_t position, float3 *local) {
    float reach = reach_to(search, s, position);
    *local = to_local(*s.local.map, point.xyz);
    return may_reach(*s.local.map, *local, 2 * reach * s.local.map->per_diameter) |
           ((reach > s.most) & (point.xyz[0] == point.xyz[0]));
}

template <class Real, passes PASSES>
SHEAF_INLINE bool admit_unframed(const gpu_search &search, const radii<Real, PASSES> &s,
                                 int32_t position) {
    const sheaf_scope *scope = &search.scope;
    double radius = sheaf_reach_radius(scope, s.stage->radius, sheaf_point_value(scope, position));
    return exactly_reaches(s, own_box(s), box_of(load_point<Real>(search.tree, position)),
                           sheaf_limit_of(scope, radius));
}

template <class Real, passes PASSES>
SHEAF_INLINE uint32_t likely_pairs(const gpu_search &search, const radii<Real, PASSES> &s,
                                   candidate mine, bool present, uint32_t *doubtful) {
    const sheaf_scope *scope = &search.scope;
    float value = present ? value_in_frame(search, s, scope->values[mine.position]) : 0;
    float queries[4], points[8];
#pragma unroll
    for (int i = 0; i < 4; i++)
        queries[i] = __shfl_sync(ALL_LANES, s.own, (int)sheaf_lane() / 4 * 4 + i);
#pragma unroll
    for (int k = 0; k < 8; k++)
        points[k] = __shfl_sync(ALL_LANES, value, (int)sheaf_lane() % 4 * 8 + k);
    auto hits = [&](auto less_radius) {
        return likely_hits(s.local, mine.local, present, &s.stage->factors, doubtful, less_radius);
    };
    if (scope->shape == SHEAF_SHAPE_GREATER)
        return hits([&](float excess, int i, int k) {
            float r = fmaxf(queries[i], points[k]);
            return fmaf(-r, r, excess);
        });
    if (scope->shape == SHEAF_SHAPE_SUM)
        return hits([&](float excess, int i, int k) {
            float r = queries[i] + points[k];
            return fmaf(-r, r, excess);
        });
    const float r2 = s.most * s.most;
    return hits([&](float excess, int i, int k) {
        int pair = __float_as_int(queries[i]) * scope->table.types + __float_as_int(points[k]);
        return fmaf(-r2, __ldg(scope->table.shares + pair), excess);
    });
}

template <class Real, passes PASSES>
SHEAF_INLINE uint32_t test_candidates(const gpu_search &search, const radii<Real, PASSES> &s,
                                      candidate mine, bool present) {
    const sheaf_scope *scope = &search.scope;
    uint32_t mask = 0, doubtful = ALL_LANES;
    if (serves(s.local) && scope->shape == SHEAF_SHAPE_RADII)
        mask = likely_hits(s.local, mine.local, present, &s.stage->factors, &doubtful);
    else if (serves(s.local) &&
             !__any_sync(ALL_LANES, present && reach_to(search, s, mine.position) > s.most))
        mask = likely_pairs(search, s, mine, present, &doubtful);
    if (!doubtful)
        return mask;
    double query = own_value(search, s), point = sheaf_point_value(scope, mine.position);
    return exact_hits(search, s, mine.position, present, doubtful, mask, [&](int owner) {
        return sheaf_pair_limit(scope, __shfl_sync(ALL_LANES, query, owner), point);
    });
}

#endif
