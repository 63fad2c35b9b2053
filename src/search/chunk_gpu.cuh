/* Testing a chunk of 32 candidates against the 32 queries of a warp.
 *
 * Both are moved to a float32 frame centred on the queries and scaled to the radius. There
 * |q - c|^2 - r^2 = q.(-2c) + |c|^2 + (|q|^2 - r^2) takes four instructions a pair, for either
 * input type. Its sign is the answer unless it falls within the error band, and the queries for
 * which one did are tested again by the float64 formula. */
#ifndef SHEAF_SEARCH_CHUNK_GPU_CUH
#define SHEAF_SEARCH_CHUNK_GPU_CUH

#include "search/ball.h"
#include "tree/layout_gpu.cuh"

enum { HALF_WARP = WARP / 2 };

/* A value that makes a pair miss, and is far from overflow. */
#define NEVER 0x1p100f

struct gpu_ball {
    sheaf_ball ball;
    double scale; /* A power of two near 1 / r, or zero where the local frame cannot serve. */
    float r;      /* In the local frame. */
    float r2;
};

static inline gpu_ball gpu_ball_of(sheaf_ball ball) {
    gpu_ball scaled = {ball, 0, 0, 0};
    /* Outside this range the formula's own squares can overflow or underflow. */
    if (ball.r >= 0x1p-400 && ball.r <= 0x1p400) {
        scaled.scale = ldexp(1, -ilogb(ball.r));
        scaled.r = (float)(ball.r * scaled.scale);
        scaled.r2 = (float)(ball.r2 * scaled.scale * scaled.scale);
    }
    return scaled;
}

/* A lane tests two queries against half of the chunk, which halves the loads from shared memory. */
template <class Real>
struct local_queries {
    Real centre[3], scale;
    float4 query[2]; /* q, and |q|^2 - r^2 - band. */
    float band;      /* Zero: use the formula for every pair. */
};

template <class Real>
SHEAF_INLINE float4 to_local(const local_queries<Real> &local, const Real xyz[3]) {
    float x = (float)((xyz[0] - local.centre[0]) * local.scale);
    float y = (float)((xyz[1] - local.centre[1]) * local.scale);
    float z = (float)((xyz[2] - local.centre[2]) * local.scale);
    return make_float4(x, y, z, fmaf(x, x, fmaf(y, y, z * z)));
}

/* `box` holds the live queries, and candidates will be within the radius of it. */
template <class Real>
SHEAF_INLINE local_queries<Real> localise(const gpu_ball &ball, const gpu_box<Real> &box,
                                          const Real query[3], bool live) {
    local_queries<Real> local;
    local.scale = (Real)ball.scale;
    float corner = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        Real centre = local.centre[a] = box.lo[a] / 2 + box.hi[a] / 2;
        float half = (float)(fmax(box.hi[a] - centre, centre - box.lo[a]) * local.scale);
        corner = fmaf(half, half, corner);
    }
    /* No local vector is longer than `reach`. In units of 2^-24 reach^2, rounding the coordinates
     * moves the result by at most 8, |c|^2 by 3, the query's term by 6 and the sum by 13. */
    float reach = sqrtf(corner) + ball.r;
    local.band = ball.scale > 0 && reach < 0x1p20f ? 0x1p-19f * reach * reach : 0;

    float4 mine = to_local(local, query);
    mine.w -= ball.r2 + local.band;
    if (!live)
        mine = make_float4(0, 0, 0, NEVER);
#pragma unroll
    for (int k = 0; k < 2; k++) {
        int owner = (int)sheaf_lane() % HALF_WARP + k * HALF_WARP;
        local.query[k] = make_float4(
            __shfl_sync(ALL_LANES, mine.x, owner), __shfl_sync(ALL_LANES, mine.y, owner),
            __shfl_sync(ALL_LANES, mine.z, owner), __shfl_sync(ALL_LANES, mine.w, owner));
    }
    return local;
}

/* Returns this lane's mask of likely hits. *doubtful gets the lanes whose mask may be wrong. */
template <class Real>
SHEAF_INLINE uint32_t local_mask(const local_queries<Real> &local, const float4 chunk[WARP],
                                 uint32_t *doubtful) {
    bool upper = sheaf_lane() >= HALF_WARP;
    const float4 *half = chunk + (upper ? HALF_WARP : 0);
    uint32_t signs[2] = {0, 0};
    int closest = 0; /* As integers, the negative float nearest to zero is the least. */
#pragma unroll
    for (int j = HALF_WARP - 1; j >= 0; j--) {
        float4 c = half[j];
        int excess[2];
#pragma unroll
        for (int k = 0; k < 2; k++) {
            float4 q = local.query[k];
            excess[k] = __float_as_int(fmaf(q.x, c.x, fmaf(q.y, c.y, fmaf(q.z, c.z, c.w))) + q.w);
            signs[k] = __funnelshift_l((uint32_t)excess[k], signs[k], 1);
        }
        closest = min(closest, min(excess[0], excess[1]));
    }
    uint32_t unsure = __ballot_sync(ALL_LANES, closest <= __float_as_int(-2 * local.band));
    *doubtful = unsure | unsure << HALF_WARP | unsure >> HALF_WARP;
    uint32_t partners = __shfl_xor_sync(ALL_LANES, upper ? signs[0] : signs[1], HALF_WARP);
    return upper ? partners | signs[1] << HALF_WARP : signs[0] | partners << HALF_WARP;
}

/* Replaces the masks of the `doubtful` lanes: the whole warp tests one query at a time. */
template <class Real>
SHEAF_INLINE uint32_t exact_mask(double r2, const Real query[3], const Real candidate[3],
                                 bool present, uint32_t doubtful, uint32_t mask) {
    while (doubtful) {
        int owner = take_highest(&doubtful);
        double d[3];
#pragma unroll
        for (int a = 0; a < 3; a++)
            d[a] = (double)__shfl_sync(ALL_LANES, query[a], owner) - (double)candidate[a];
        uint32_t hits =
            __ballot_sync(ALL_LANES, present && sheaf_square_sum(d[0], d[1], d[2]) <= r2);
        mask = owner == (int)sheaf_lane() ? hits : mask;
    }
    return mask;
}

/* Each lane brings its query and, if `present`, a candidate. It gets the lanes whose candidates
 * its query matches. `chunk` is the warp's own shared memory, and a barrier follows its last use.
 */
template <class Real>
SHEAF_INLINE uint32_t hit_mask(const gpu_ball &ball, const local_queries<Real> &local,
                               const Real query[3], const Real candidate[3], bool present,
                               float4 chunk[WARP]) {
    uint32_t mask = 0, doubtful = ALL_LANES;
    if (local.band > 0) {
        float4 c = to_local(local, candidate);
        chunk[sheaf_lane()] =
            present ? make_float4(-2 * c.x, -2 * c.y, -2 * c.z, c.w) : make_float4(0, 0, 0, NEVER);
        __syncwarp();
        mask = local_mask(local, chunk, &doubtful);
    }
    __syncwarp();
    return exact_mask(ball.ball.r2, query, candidate, present, doubtful, mask);
}

#endif
