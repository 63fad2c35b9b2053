/* The walk that a warp shares, with a query in each lane. It goes in rounds of three steps:
 *
 * 1. The warp gathers candidates: see gather.h.
 * 2. Each lane sifts every *chunk* of 32 candidates for its own query, which gives it a mask.
 * 3. Each lane takes the hits of all its masks. One chunk would keep only a few lanes busy.
 *
 * Float64 points are counted from a query of the warp, and rounded to float32. */
#ifndef SHEAF_QUERY_WARP_H
#define SHEAF_QUERY_WARP_H

#include "gather.h"

namespace sheaf_detail {
enum { ROUND_CHUNKS = 16 };
} // namespace sheaf_detail

/* About 5 KB of shared memory for one warp. It needs no setting up. */
struct sheaf_warp_stage {
    sheaf_detail::warp_pass group_;
    sheaf_four_floats axes_[3][SHEAF_WARP_SIZE / 4]; /* Of the chunk that is being sifted. */
    int32_t positions_[sheaf_detail::ROUND_CHUNKS * SHEAF_WARP_SIZE];
    /* Each lane lists its masks that have hits, and then an empty one. A chunk's first candidate is
     * the top bit. */
    uint32_t masks_[sheaf_detail::ROUND_CHUNKS + 1][SHEAF_WARP_SIZE];
    unsigned char chunks_[sheaf_detail::ROUND_CHUNKS + 1][SHEAF_WARP_SIZE];
};

namespace sheaf_detail {

class warp_walk {
  public:
    uint32_t candidates = 0; /* That were tested for this lane, modulo 2^32. */

    __device__ __forceinline__ warp_walk(const sheaf_region &of, sheaf_warp_stage *in)
        : region(of), stage(in), next_image(sheaf_first_image_(&of)) {}

    /* Makes the next round, if there is one. A hit that is left over means a `break`. */
    __device__ __forceinline__ bool advance() {
        live &= !mask;
        next_image = mask ? SHEAF_NO_IMAGE_ : next_image;
        __syncwarp(); /* Everyone has finished with the last round. */
        if (!(__any_sync(SHEAF_ALL_LANES, live) && descent.has_more()) && !begin_pass())
            return false;
        const int room = ROUND_CHUNKS * LANES;
        const int count =
            view()->wide
                ? descent.gather<true>(region, live, stage->group_, stage->positions_, room)
                : descent.gather<false>(region, live, stage->group_, stage->positions_, room);
        test(count);
        slot = (int)sheaf_lane();
        load_mask();
        return true;
    }

    __device__ __forceinline__ bool peek(sheaf_neighbour *hit) const {
        if (!mask)
            return false;
        sheaf_describe_(&region, &stage->group_.pass, position_of(chunk, highest_lane(mask)), hit);
        return true;
    }

    __device__ __forceinline__ void pop() {
        mask ^= 1U << highest_lane(mask);
        if (!mask) {
            slot += LANES;
            load_mask();
        }
    }

    __device__ __forceinline__ int32_t image() const { return stage->group_.pass.image; }

  private:
    static constexpr int LANES = SHEAF_WARP_SIZE, TOP = LANES - 1;

    sheaf_region region;
    sheaf_warp_stage *stage;
    warp_descent descent;
    int32_t next_image; /* This lane's. */
    bool live = false;  /* Whether the pass is of its cloud and image, and it wants more. */
    sheaf_sieve_ sieve = {};
    /* The hits of `chunk` that the loop has not finished with, and their place in the stage. */
    uint32_t mask = 0;
    int chunk = 0, slot = 0;

    __device__ __forceinline__ const sheaf_view *view() const { return region.view_; }

    __device__ __forceinline__ int32_t position_of(int in_chunk, int bit) const {
        return stage->positions_[in_chunk * LANES + TOP - bit];
    }

    __device__ __forceinline__ void load_mask() {
        mask = reinterpret_cast<const uint32_t *>(stage->masks_)[slot];
        chunk = reinterpret_cast<const unsigned char *>(stage->chunks_)[slot];
    }

    /* Takes some lane's cloud, and the least image of it that any lane waits for. */
    __device__ __forceinline__ bool begin_pass() {
        const unsigned waiting = __ballot_sync(SHEAF_ALL_LANES, next_image != SHEAF_NO_IMAGE_);
        if (!waiting)
            return false;
        const int32_t cloud = __shfl_sync(SHEAF_ALL_LANES, region.cloud_, highest_lane(waiting));
        const int32_t own = region.cloud_ == cloud ? next_image : SHEAF_NO_IMAGE_;
        const int32_t least = sheaf_warp_min(own);
        live = own == least;
        if (live)
            next_image = sheaf_image_after_(&region, least);
        stage_pass(sheaf_pass_through_(view(), cloud, least));
        return true;
    }

    __device__ __forceinline__ void stage_pass(const sheaf_pass_ &pass) {
        const int leader = highest_lane(__ballot_sync(SHEAF_ALL_LANES, live));
        const float far = (float)SHEAF_INFINITY_;
        warp_pass group = {{}, {}, 0, pass, {0, 0, 0}};
        for (int a = 0; view()->wide && a < 3; a++) {
            const double at =
                from_lane(region.sides_.lo[a], leader, SHEAF_ALL_LANES) - pass.move[a];
            group.origin[a] = fabs(at) < SHEAF_INFINITY_ ? at : 0;
        }
        sieve = sheaf_sieve_of_(&region, region.radius_, &pass, group.origin, view()->wide);
        for (int a = 0; a < 3; a++) {
            group.lo[a] = sheaf_warp_min(live ? sieve.centre[a] : far);
            group.hi[a] = sheaf_warp_max(live ? upper_side(a, group.origin) : -far);
        }
        if (!region.is_box_)
            group.outer = sheaf_warp_max(!live ? 0.0F : sieve.serves ? sieve.outer : far);
        if (!sheaf_lane())
            stage->group_ = group;
        __syncwarp();
        descent.start(view(), pass.first < pass.end, group.outer == far);
    }

    /* A box's sides are rounded as the points are, which keeps their order. Its lower corner is the
     * sieve's centre. */
    __device__ __forceinline__ float upper_side(int axis, const double origin[3]) const {
        return region.is_box_ ? (float)(region.sides_.hi[axis] - origin[axis]) : sieve.centre[axis];
    }

    /* Calls take(x, y, z) for each candidate of the staged chunk. */
    template <class Take>
    __device__ __forceinline__ void for_each_staged(Take take) const {
#pragma unroll
        for (int four = 0; four < LANES / 4; four++) {
            const sheaf_four_floats x = stage->axes_[0][four], y = stage->axes_[1][four],
                                    z = stage->axes_[2][four];
            for (int k = 0; k < 4; k++)
                take(x.of[k], y.of[k], z.of[k]);
        }
    }

    /* This lane's likely hits in the staged chunk. Sets *doubtful if they must be confirmed. */
    __device__ __forceinline__ uint32_t sift_chunk(bool *doubtful) const {
        sheaf_sifted_ sifted = {0, 0};
        *doubtful = true;
        if (region.is_box_) {
            const float *lo = sieve.centre;
            const double *origin = stage->group_.origin;
            const float hi[3] = {upper_side(0, origin), upper_side(1, origin),
                                 upper_side(2, origin)};
            for_each_staged([&](float x, float y, float z) {
                sifted.signs = sifted.signs << 1 | ((lo[0] <= x) & (x <= hi[0]) & (lo[1] <= y) &
                                                    (y <= hi[1]) & (lo[2] <= z) & (z <= hi[2]));
            });
            return sifted.signs;
        }
        for_each_staged(
            [&](float x, float y, float z) { sheaf_sift_point_(&sifted, &sieve, x, y, z); });
        *doubtful = !sieve.serves || sheaf_is_in_doubt_(&sifted, &sieve);
        return sieve.serves ? sifted.signs : ~0U;
    }

    /* Past the last candidate, it is the last again. */
    __device__ __forceinline__ sheaf_four_floats candidate(int number, int count) const {
        const int32_t position =
            stage->positions_[min(number * LANES + (int)sheaf_lane(), count - 1)];
        return view()->wide ? local_point<true>(view(), stage->group_.origin, position)
                            : local_point<false>(view(), stage->group_.origin, position);
    }

    __device__ __forceinline__ void test(int count) {
        const unsigned lane = sheaf_lane();
        int listed = 0;
        __syncwarp(); /* Other lanes gathered the candidates. */
        for (int number = 0; number * LANES < count; number++) {
            const sheaf_four_floats point = candidate(number, count);
            for (int a = 0; a < 3; a++)
                stage->axes_[a][lane / 4].of[lane % 4] = point.of[a];
            __syncwarp();
            bool doubtful;
            uint32_t hits = sift_chunk(&doubtful);
            __syncwarp(); /* The next chunk may take its place. */
            hits &= live ? ~0U << max((number + 1) * LANES - count, 0) : 0;
            for (uint32_t left = doubtful ? hits : 0; left; left &= left - 1)
                if (!sheaf_holds_point_(&region, &stage->group_.pass,
                                        position_of(number, sheaf_lowest_bit_(left))))
                    hits ^= left & -left;
            stage->masks_[listed][lane] = hits;
            stage->chunks_[listed][lane] = (unsigned char)number;
            listed += hits != 0;
        }
        stage->masks_[listed][lane] = 0;
        candidates += live ? (uint32_t)count : 0;
    }
};

} // namespace sheaf_detail

#endif
