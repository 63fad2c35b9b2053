/* Farthest-point sampling on a GPU, a block to a cloud. Each warp owns some of the points and all
 * that is kept about them, so a choice takes one barrier. A small cloud stays in registers. In a
 * larger one the warps take turns at owning twigs, and go down only to the leaves in reach. */
#include "answers/steps.h"
#include "sample/farthest_steps.h"
#include "sheaf/query/ball.h"
#include "tree/layout_gpu.cuh"

enum { SMALL_WARPS = 16, POINTS_A_THREAD = 8, LARGE_WARPS = 16 };
enum { SMALL_CLOUD = SMALL_WARPS * WARP * POINTS_A_THREAD };

/* A squared distance, with the point's index above its position, so that ties go by index. */
typedef sheaf_indexed<double> candidate;

SHEAF_INLINE candidate candidate_of(double square, int32_t index, int64_t position) {
    return {square, (uint64_t)(uint32_t)index << 32 | (uint32_t)position};
}

SHEAF_INLINE candidate no_candidate() {
    return {SHEAF_CHOSEN, SHEAF_NO_INDEX};
}

/* Each choice waits for the one before, so latency is all that counts. Squares are compared by
 * their bits, which is quicker than in float64. */
SHEAF_INLINE candidate farther(candidate a, candidate b) {
    const int64_t x = sheaf_bits_of(a.value), y = sheaf_bits_of(b.value);
    return (x > y) | ((x == y) & (a.index < b.index)) ? a : b;
}

/* The high word mostly decides. */
SHEAF_INLINE candidate farthest_in_warp(candidate mine) {
    const int32_t high = (int32_t)(sheaf_bits_of(mine.value) >> 32);
    uint32_t lanes = __ballot_sync(ALL_LANES, high == sheaf_warp_max(high));
    if (lanes & (lanes - 1))
        return sheaf_warp_argmax(mine.value, mine.index);
    const int lane = take_highest(&lanes);
    return {__shfl_sync(ALL_LANES, mine.value, lane), __shfl_sync(ALL_LANES, mine.index, lane)};
}

/* The latest choice. The first has no position, and reaches every box. */
struct choice {
    double at[3];
    int32_t index, position;
};

SHEAF_INLINE choice first_choice(const sheaf_sampled_cloud &cloud) {
    return {{cloud.at[0], cloud.at[1], cloud.at[2]}, cloud.first, -1};
}

/* Turns alternate between two lists, so that no warp writes one that another still reads. */
template <int WARPS>
SHEAF_INLINE int32_t choose_position(candidate warps_own, int32_t turn) {
    __shared__ candidate lists[2][WARPS];
    candidate *list = lists[turn & 1];
    if (sheaf_lane() == 0)
        list[threadIdx.x / WARP] = warps_own;
    __syncthreads();
    const candidate mine = sheaf_lane() < WARPS ? list[sheaf_lane()] : no_candidate();
    return (int32_t)farthest_in_warp(mine).index;
}

template <int WARPS>
SHEAF_INLINE choice choose(const gpu_tree &tree, candidate warps_own, int32_t turn) {
    const int32_t position = choose_position<WARPS>(warps_own, turn);
    gpu_point<double> p = load_point<double>(tree, position);
    return {{p.xyz[0], p.xyz[1], p.xyz[2]}, p.index, position};
}

SHEAF_INLINE double square_to_box(const choice &c, const gpu_box<double> &box) {
    double gap[3];
#pragma unroll
    for (int a = 0; a < 3; a++) {
        const double below = box.lo[a] - c.at[a], above = c.at[a] - box.hi[a];
        gap[a] = sheaf_bits_of(below) > 0 ? below : sheaf_bits_of(above) > 0 ? above : 0;
    }
    return sheaf_square_sum(gap[0], gap[1], gap[2]);
}

/* Whether the choice can change a box with this farthest point. */
SHEAF_INLINE bool reaches(const choice &c, const gpu_box<double> &box, candidate farthest) {
    return (c.position < 0) | ((int32_t)farthest.index == c.position) |
           (sheaf_bits_of(square_to_box(c, box)) < sheaf_bits_of(farthest.value));
}

SHEAF_INLINE double lowered(const choice &c, const gpu_point<double> &p, double square) {
    double found = sheaf_square_sum(p.xyz[0] - c.at[0], p.xyz[1] - c.at[1], p.xyz[2] - c.at[2]);
    square = p.index == c.index ? SHEAF_CHOSEN : square;
    return sheaf_bits_of(found) < sheaf_bits_of(square) ? found : square;
}

static __global__ void __launch_bounds__(SMALL_WARPS *WARP)
    sample_small(const gpu_tree tree, const sheaf_sampled_cloud *clouds, int32_t *indices) {
    const sheaf_sampled_cloud cloud = clouds[blockIdx.x];
    if (!cloud.count)
        return;
    const int64_t first =
        (int64_t)cloud.begin + threadIdx.x / WARP * (WARP * POINTS_A_THREAD) + sheaf_lane();
    gpu_point<double> points[POINTS_A_THREAD];
    double squares[POINTS_A_THREAD];
    gpu_box<double> box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
#pragma unroll
    for (int k = 0; k < POINTS_A_THREAD; k++) {
        /* A spare place repeats the last point, as if it had been chosen. */
        int64_t position = first + k * WARP;
        points[k] = load_point<double>(tree, (int32_t)sheaf_least(position, cloud.end - 1));
        squares[k] = position < cloud.end ? (double)INFINITY : SHEAF_CHOSEN;
#pragma unroll
        for (int a = 0; a < 3; a++) {
            box.lo[a] = sheaf_lesser(box.lo[a], points[k].xyz[a]);
            box.hi[a] = sheaf_greater(box.hi[a], points[k].xyz[a]);
        }
    }
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = sheaf_warp_min(box.lo[a]);
        box.hi[a] = sheaf_warp_max(box.hi[a]);
    }

    choice c = first_choice(cloud);
    candidate own = no_candidate();
    for (int32_t turn = 0;; turn++) {
        if (threadIdx.x == 0)
            indices[cloud.slot + turn] = c.index;
        if (turn + 1 == cloud.count)
            return;
        if (reaches(c, box, own)) {
            candidate found[POINTS_A_THREAD];
#pragma unroll
            for (int k = 0; k < POINTS_A_THREAD; k++) {
                squares[k] = lowered(c, points[k], squares[k]);
                found[k] = candidate_of(squares[k], points[k].index, first + k * WARP);
            }
            /* In pairs, which makes the chain of comparisons short. */
#pragma unroll
            for (int k = 0; k < POINTS_A_THREAD - 1; k++)
                found[k] =
                    farther(found[2 * k % POINTS_A_THREAD], found[(2 * k + 1) % POINTS_A_THREAD]);
            own = farthest_in_warp(found[POINTS_A_THREAD - 2]);
        }
        c = choose<SMALL_WARPS>(tree, own, turn);
    }
}

/* Each item is only ever touched by one thread. Clouds may share the boxes at their ends, so cloud
 * c keeps what it knows of box b at b + c. */
struct large_sampling {
    gpu_tree tree;
    double *squares;           /* For each position. */
    candidate *leaves, *twigs; /* Their farthest points. */
};

/* Takes a few of `lanes`, lowers their leaves, and gives each its leaf's farthest point. Their
 * points are loaded together, so that the warp waits for memory once. */
SHEAF_INLINE void lower_leaves(const large_sampling &s, const sheaf_sampled_cloud &cloud,
                               const choice &c, int32_t first_leaf, uint32_t *lanes,
                               candidate *mine) {
    enum { TOGETHER = 4 };
    int owners[TOGETHER];
    int64_t positions[TOGETHER];
    gpu_point<double> points[TOGETHER];
    double squares[TOGETHER];
#pragma unroll
    for (int k = 0; k < TOGETHER; k++) {
        owners[k] = *lanes ? take_highest(lanes) : -1;
        const int64_t position = (int64_t)(first_leaf + owners[k]) * WARP + sheaf_lane();
        const bool inside = owners[k] >= 0 && position >= cloud.begin && position < cloud.end;
        positions[k] = inside ? position : -1;
        squares[k] = inside && c.position >= 0 ? s.squares[position] : (double)INFINITY;
    }
#pragma unroll
    for (int k = 0; k < TOGETHER; k++)
        points[k] = load_point<double>(s.tree, (int32_t)sheaf_greatest(positions[k], cloud.begin));
#pragma unroll
    for (int k = 0; k < TOGETHER; k++) {
        if (owners[k] < 0)
            break;
        candidate found = no_candidate();
        if (positions[k] >= 0) {
            const double square = s.squares[positions[k]] = lowered(c, points[k], squares[k]);
            found = candidate_of(square, points[k].index, positions[k]);
        }
        found = farthest_in_warp(found);
        if (owners[k] == (int)sheaf_lane())
            *mine = found;
    }
}

/* Each lane has a box of LEVEL, or one outside the cloud. Lowers those that the choice reaches, and
 * gives each lane its box's farthest point. */
template <int LEVEL>
SHEAF_INLINE candidate lower_boxes(const large_sampling &s, const sheaf_sampled_cloud &cloud,
                                   const choice &c, int32_t box) {
    const int bits = WARP_BITS * (LEVEL + 1);
    const bool inside = box >= cloud.begin >> bits && box <= (cloud.end - 1) >> bits;
    candidate *kept = (LEVEL ? s.twigs : s.leaves) + blockIdx.x;
    candidate mine = inside && c.position >= 0 ? kept[box] : no_candidate();
    const bool reached = inside && reaches(c, load_box<double>(s.tree, LEVEL, box), mine);
    if constexpr (LEVEL == 0) {
        for (uint32_t lanes = __ballot_sync(ALL_LANES, reached); lanes;)
            lower_leaves(s, cloud, c, box - (int32_t)sheaf_lane(), &lanes, &mine);
    } else {
        for (uint32_t lanes = __ballot_sync(ALL_LANES, reached); lanes;) {
            const int lane = take_highest(&lanes);
            const int32_t leaf =
                __shfl_sync(ALL_LANES, box, lane) * (int32_t)WARP + (int32_t)sheaf_lane();
            const candidate found = farthest_in_warp(lower_boxes<0>(s, cloud, c, leaf));
            if (lane == (int)sheaf_lane())
                mine = found;
        }
    }
    if (reached)
        kept[box] = mine;
    return mine;
}

static __global__ void __launch_bounds__(LARGE_WARPS *WARP)
    sample_large(const large_sampling s, const sheaf_sampled_cloud *clouds, int32_t *indices) {
    const sheaf_sampled_cloud cloud = clouds[blockIdx.x];
    if (!cloud.count)
        return;
    /* Neighbouring twigs go to different warps, since a choice reaches them together. */
    const int32_t place = (int32_t)(sheaf_lane() * LARGE_WARPS + threadIdx.x / WARP);
    choice c = first_choice(cloud);
    for (int32_t turn = 0;; turn++) {
        if (threadIdx.x == 0)
            indices[cloud.slot + turn] = c.index;
        if (turn + 1 == cloud.count)
            return;
        candidate mine = no_candidate();
        for (int32_t twig = cloud.begin / TWIG; twig <= (cloud.end - 1) / TWIG;
             twig += LARGE_WARPS * WARP)
            mine = farther(mine, lower_boxes<1>(s, cloud, c, twig + place));
        c = choose<LARGE_WARPS>(s.tree, farthest_in_warp(mine), turn);
    }
}

sheaf_status sheaf_sample_gpu(sheaf_context *ctx, const sheaf_tree *tree, const sheaf_sampling *s) {
    const int64_t clouds = s->offsets.count;
    const gpu_tree view = gpu_tree_of(tree);
    if (s->largest <= SMALL_CLOUD)
        return sheaf_launch(ctx, sample_small, clouds * SMALL_WARPS * WARP, SMALL_WARPS * WARP,
                            view, s->clouds, s->indices);
    size_t bytes = 0;
    size_t squares = sheaf_carve(&bytes, (size_t)tree->count * sizeof(double));
    size_t leaves = sheaf_carve(&bytes, (size_t)(view.levels.size[0] + clouds) * sizeof(candidate));
    size_t twigs = sheaf_carve(&bytes, (size_t)(view.levels.size[1] + clouds) * sizeof(candidate));
    char *room = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "sampling");
    if (!room)
        return SHEAF_ERROR_MEMORY;
    large_sampling large = {view, (double *)(room + squares), (candidate *)(room + leaves),
                            (candidate *)(room + twigs)};
    return sheaf_launch(ctx, sample_large, clouds * LARGE_WARPS * WARP, LARGE_WARPS * WARP, large,
                        s->clouds, s->indices);
}

static __global__ void __launch_bounds__(LARGE_WARPS *WARP)
    sample_plainly(const __grid_constant__ sheaf_sampling s) {
    const sheaf_sampled_cloud cloud = s.clouds[blockIdx.x];
    const int64_t begin = s.offsets.offsets[blockIdx.x], end = s.offsets.offsets[blockIdx.x + 1];
    int32_t chosen = cloud.first;
    for (int32_t turn = 0; turn < cloud.count; turn++) {
        if (threadIdx.x == 0)
            s.indices[cloud.slot + turn] = chosen;
        candidate mine = no_candidate();
        for (int64_t i = begin + threadIdx.x; i < end; i += LARGE_WARPS * WARP)
            mine = farther(
                mine, candidate_of(lower_plainly(&s, (int32_t)i, chosen, turn), (int32_t)i, i));
        chosen = choose_position<LARGE_WARPS>(farthest_in_warp(mine), turn);
    }
}

sheaf_status sheaf_sample_plainly_gpu(sheaf_context *ctx, const sheaf_sampling *s) {
    return sheaf_launch(ctx, sample_plainly, (int64_t)s->offsets.count * LARGE_WARPS * WARP,
                        LARGE_WARPS * WARP, *s);
}
