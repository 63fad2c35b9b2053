/* Testing a chunk of 32 candidates against the 32 queries of a warp.
 *
 * Both are moved to a float32 frame that is centred on the queries. There the excess of a pair,
 * |q - c|^2 - r^2 = (-2q).c + |c|^2 + (|q|^2 - r^2), is a dot product, so a chunk is a matrix
 * product. With each number split into two float16, tensor cores give it to 22 bits. Its sign is
 * the answer unless it falls within the error band, and the queries for which one did are tested
 * again by the float64 formula. */
#ifndef SHEAF_SEARCH_SHAPE_FRAME_GPU_CUH
#define SHEAF_SEARCH_SHAPE_FRAME_GPU_CUH

#include "search/shape/gaps_gpu.cuh"
#include "search/shape/matrix_gpu.cuh"

/* The frame's longest vector is from 1 to 2 of these, and a square is held divided by it. That
 * keeps every factor within float16's range, and makes its subnormals too small to matter. */
#define FRAME_UNIT 1024.0f
#define FRAME_UNIT_TWICE 0x64006400u /* As a pair of float16. */
/* A square, so divided, that makes a pair miss. */
#define NEVER 0x1p15f

struct gpu_ball {
    sheaf_ball ball;
    double scale; /* A power of two near 1 / r, or zero where the local frame cannot serve. */
    float r, r2, per_diameter; /* At that scale. */
};

SHEAF_SHARED gpu_ball gpu_ball_of(sheaf_ball ball) {
    gpu_ball scaled = {ball, 0, 0, 0, 0};
    /* Outside this range the formula's own squares can overflow or underflow. */
    if (ball.r >= 0x1p-400 && ball.r <= 0x1p400) {
        scaled.scale = ldexp(1.0, -ilogb(ball.r));
        scaled.r = (float)(ball.r * scaled.scale);
        scaled.r2 = (float)(ball.r2 * scaled.scale * scaled.scale);
        scaled.per_diameter = (float)(0.5 / (ball.r * scaled.scale));
    }
    return scaled;
}

/* A pair of float16 for each axis of a vector, and one for its square. */
struct alignas(16) factors {
    uint32_t pairs[4];
};

/* The warp's own shared memory. The gap after every eighth lane spreads reads over the banks. */
struct factor_stage {
    factors of[WARP + WARP / 4];
};

SHEAF_INLINE int factors_at(int lane) {
    return lane + lane / 8 * 2;
}

/* What takes a point into the frame. Every lane reads it, so it is in shared memory. */
template <class Real>
struct alignas(16) frame_map {
    Real scale, shift[3];
    float per_diameter, half_size[3]; /* Of the queries' box, in diameters and rounded up. */
};

template <class Real>
struct local_queries {
    frame_map<Real> *map;
    uint32_t rows[2][4]; /* Row 8 h + g of matrix m is query 4 g + 2 m + h. */
    float band;          /* Zero: use the formula for every pair. */
};

template <class Real>
SHEAF_INLINE bool serves(const local_queries<Real> &local) {
    return local.band > 0;
}

template <class Real>
SHEAF_INLINE float3 to_local(const frame_map<Real> &map, const Real xyz[3]) {
    return make_float3((float)fma(xyz[0], map.scale, map.shift[0]),
                       (float)fma(xyz[1], map.scale, map.shift[1]),
                       (float)fma(xyz[2], map.scale, map.shift[2]));
}

/* True for a point that is within a `share` of the radius from the queries' box, and false for NaN.
 * Saturation is free, and takes the place of a maximum. */
template <class Real>
SHEAF_INLINE bool may_reach(const frame_map<Real> &map, float3 c, float share = 1) {
    float x = fmaf(fabsf(c.x), map.per_diameter, -map.half_size[0]);
    float y = __saturatef(fmaf(fabsf(c.y), map.per_diameter, -map.half_size[1]));
    float z = __saturatef(fmaf(fabsf(c.z), map.per_diameter, -map.half_size[2]));
    return fmaf(x, __saturatef(x), fmaf(y, y, z * z)) <= 0.25f * share * share + 0x1.2p-21f;
}

SHEAF_INLINE float square_of(float3 v) {
    const float xyz[3] = {v.x, v.y, v.z};
    return square_sum(xyz);
}

/* A number's leading 11 bits, and the rest. */
SHEAF_INLINE uint32_t split(float x) {
    float leading = __uint_as_float(__float_as_uint(x) & 0xffffe000u);
    return pack_halves(leading, x - leading);
}

SHEAF_INLINE void offer_factors(factor_stage *stage, float3 v, float square, bool present) {
    factors mine = {{0, 0, 0, split(NEVER)}};
    if (present)
        mine = {{split(v.x), split(v.y), split(v.z), split(square * (1 / FRAME_UNIT))}};
    stage->of[factors_at((int)sheaf_lane())] = mine;
    __syncwarp();
}

/* Lane 4 g + t has the factors of axis t, or with t = 3 those of the squares. */
SHEAF_INLINE bool has_squares() {
    return sheaf_lane() % 4 == 3;
}

/* Each part of a query's coordinate meets both parts of a candidate's. */
SHEAF_INLINE void take_rows(const factor_stage *stage, uint32_t rows[2][4]) {
    const factors *quad = &stage->of[factors_at((int)sheaf_lane() & ~3)];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        uint32_t pair = quad[i].pairs[sheaf_lane() % 4];
        rows[i / 2][i % 2] = has_squares() ? FRAME_UNIT_TWICE : __byte_perm(pair, 0, 0x1010);
        rows[i / 2][2 + i % 2] = has_squares() ? pair : __byte_perm(pair, 0, 0x3232);
    }
}

/* Column 2 t + e of matrix j is candidate 8 t + 2 j + e. */
SHEAF_INLINE void take_columns(const factor_stage *stage, uint32_t columns[4][2]) {
    int lane = (int)sheaf_lane();
    const factors *first = &stage->of[factors_at(lane & ~7) + lane / 4 % 2];
#pragma unroll
    for (int j = 0; j < 4; j++) {
        columns[j][0] = first[2 * j].pairs[lane % 4];
        columns[j][1] = has_squares() ? FRAME_UNIT_TWICE : columns[j][0];
    }
}

/* Where a frame is, in the tree's coordinates. */
template <class Real>
struct frame_site {
    Real centre[3];
    float half[3]; /* The sides of the queries' box about the centre, at the ball's scale. */
    float blur;    /* How far the roundings of an image's move can carry a point, at that scale. */
};

template <class Real>
SHEAF_INLINE frame_site<Real> site_of(const gpu_ball &ball, const gpu_box<Real> &box) {
    frame_site<Real> site;
    site.blur = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        site.centre[a] = box.lo[a] / 2 + box.hi[a] / 2;
        site.half[a] = (float)(fmax(box.hi[a] - site.centre[a], site.centre[a] - box.lo[a]) *
                               (Real)ball.scale);
    }
    return site;
}

/* To meet an image, the queries move the other way. Candidates then enter the frame as always. */
template <class Real>
SHEAF_INLINE frame_site<Real> site_of(const gpu_ball &ball, const gpu_box<Real> &box,
                                      const double move[3]) {
    frame_site<Real> site;
    site.blur = 0;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        double lo = box.lo[a] - move[a], hi = box.hi[a] - move[a];
        site.centre[a] = (Real)(lo / 2 + hi / 2);
        site.half[a] = (float)(fmax(hi - site.centre[a], site.centre[a] - lo) * ball.scale);
        if (move[a] != 0)
            site.blur += (float)(0x1p-50 * (fabs(move[a]) + fabs(lo) + fabs(hi)) * ball.scale);
    }
    return site;
}

/* Sets the map, and returns the band. Candidates will have passed may_reach. *growth gets the
 * frame's unit over the ball's. */
template <class Real>
SHEAF_INLINE float frame_at(const gpu_ball &ball, const frame_site<Real> &site,
                            frame_map<Real> &map, float *growth) {
    /* No local vector is longer than `reach`. `unit` is the power of two at or below it. */
    float reach = sqrtf(square_sum(site.half)) + ball.r;
    uint32_t unit = __float_as_uint(reach) & 0x7f800000u;
    *growth = FRAME_UNIT * __uint_as_float(0x7f000000u - unit);
    bool fits = ball.scale > 0 && reach < 0x1p20f && site.blur <= 0x1p-26f * reach;

    map.scale = (Real)ball.scale * *growth;
    map.per_diameter = ball.per_diameter * (__uint_as_float(unit) / FRAME_UNIT);
#pragma unroll
    for (int a = 0; a < 3; a++) {
        map.shift[a] = -site.centre[a] * map.scale;
        map.half_size[a] = fmaf(0x1p-21f, reach, site.half[a]) * ball.per_diameter;
        fits &= fabs(map.shift[a]) < (Real)INFINITY;
    }
    /* In units of 2^-24 reach^2, rounding the coordinates moves an excess by at most 8, the squares
     * by 9, splitting by 24, and subnormals by 10 if they are flushed. PTX promises float32 sums
     * but no order or rounding, so each of 16 may lose 8. An image adds 2, and radii that are
     * worked out in float32 add 24. That makes 205 of the band's 256. */
    reach *= *growth;
    return fits ? 0x1p-16f * reach * reach : 0;
}

/* `q` is this lane's query in the frame, and `r2` what its excess is counted from. */
template <class Real>
SHEAF_INLINE void set_rows(local_queries<Real> *local, float3 q, float r2, bool live,
                           factor_stage *stage) {
    offer_factors(stage, make_float3(-2 * q.x, -2 * q.y, -2 * q.z),
                  square_of(q) - (r2 + local->band), live);
    take_rows(stage, local->rows);
    __syncwarp(); /* Candidates take their place. */
}

/* Lane 4 g + t gets, as its byte i, byte t of lane 4 g + i. */
SHEAF_INLINE uint32_t transpose_bytes(uint32_t word) {
    word =
        __byte_perm(word, __shfl_xor_sync(ALL_LANES, word, 1), sheaf_lane() & 1 ? 0x3715 : 0x6240);
    return __byte_perm(word, __shfl_xor_sync(ALL_LANES, word, 2),
                       sheaf_lane() & 2 ? 0x3276 : 0x5410);
}

/* Each lane brings a candidate, if `present`, and gets the lanes whose candidates its query is
 * likely to match. *doubtful gets a lane of each four whose masks may be wrong. A barrier must
 * come before the stage is used again.
 *
 * less_radius(excess, i, k) takes off what a pair rule gives query 4 g + i and candidate 8 t + k.
 */
template <class Real, class LessRadius>
SHEAF_INLINE uint32_t likely_hits(const local_queries<Real> &local, float3 candidate, bool present,
                                  factor_stage *stage, uint32_t *doubtful, LessRadius less_radius) {
    uint32_t columns[4][2], signs[2] = {0, 0};
    offer_factors(stage, candidate, square_of(candidate), present);
    take_columns(stage, columns);
    int closest = 0; /* As integers, the negative float nearest to zero is the least. */
#pragma unroll
    for (int m = 0; m < 2; m++) {
        float excess[4][4];
        multiply_tiles(local.rows[m], columns, excess);
#pragma unroll
        for (int pair = 7; pair >= 0; pair--) {
            const int j = pair % 4, h = pair / 4;
            const float two[2] = {less_radius(excess[j][2 * h], 2 * m + h, 2 * j),
                                  less_radius(excess[j][2 * h + 1], 2 * m + h, 2 * j + 1)};
            signs[m] = __funnelshift_l(__float_as_uint(two[1]), signs[m], 1);
            signs[m] = __funnelshift_l(__float_as_uint(two[0]), signs[m], 1);
            closest = min(closest, min(__float_as_int(two[0]), __float_as_int(two[1])));
        }
    }
    *doubtful = __ballot_sync(ALL_LANES, closest <= __float_as_int(-2 * local.band));
    return transpose_bytes(signs[0] | signs[1] << 16);
}

/* The same where the rows hold the radii. */
template <class Real>
SHEAF_INLINE uint32_t likely_hits(const local_queries<Real> &local, float3 candidate, bool present,
                                  factor_stage *stage, uint32_t *doubtful) {
    return likely_hits(local, candidate, present, stage, doubtful,
                       [](float excess, int, int) { return excess; });
}

#endif
