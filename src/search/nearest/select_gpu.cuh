/* A warp's candidate list for one query, from which it selects the first few in some order.
 *
 * A candidate has a rough *key*, which rises as the order does: the leading bits of its square, or
 * its index. Keys alone set the bound that prunes the list. Only those that are too near to tell
 * apart are ordered by the exact formula. */
#ifndef SHEAF_SEARCH_NEAREST_SELECT_GPU_CUH
#define SHEAF_SEARCH_NEAREST_SELECT_GPU_CUH

#include "rows/emit/lane_sort_gpu.cuh"
#include "search/nearest/nearest_gpu.cuh"
#include "search/walk/images.h"

extern __shared__ __align__(16) unsigned char dynamic_shared[];

enum { PLACE_BITS = 9, MOST_CANDIDATES = 1 << PLACE_BITS, NO_KEY = INT32_MAX, NO_POSITION = -1 };

/* Two keys that differ by more than 2^KEY_SLACK_BITS are in their exact order. A float32 square is
 * within five roundings of the truth. A float64 one is exact, but may share its root. */
template <class Real>
constexpr int KEY_SLACK_BITS = sizeof(Real) == sizeof(float) ? 4 : 1;

template <class Real>
constexpr int32_t KEY_SLACK = 1 << KEY_SLACK_BITS<Real>;

SHEAF_INLINE int32_t leading_bits(float square) {
    return __float_as_int(square);
}

SHEAF_INLINE int32_t leading_bits(double square) {
    return (int32_t)(__double_as_longlong(square) >> 32);
}

/* The greatest square that has a key. */
template <class Real>
SHEAF_INLINE double square_of_key(int32_t key) {
    if (key >= leading_bits((Real)INFINITY))
        return INFINITY;
    return sizeof(Real) == sizeof(float) ? (double)__int_as_float(key)
                                         : __longlong_as_double(((long long)key + 1) << 32);
}

/* One for each warp, in shared memory. The arrays of the list follow it. */
struct alignas(16) query_stage {
    double at[3], value; /* See rule.h. */
    int32_t position, id;
    sheaf_sort sort;
    /* The candidates come after `floor` in the order. They come no later than `farthest` by
     * distance, or than `highest` by index. Each may have NO_POSITION. */
    sheaf_slot floor, farthest, highest;
    sheaf_slot last;     /* Of those that were selected. */
    double first_square; /* Of the last that a first round selected. */
    sheaf_pass pass;
    sheaf_images images;
    int32_t turns[SHEAF_MAX_LEVELS][WARP];
    union {
        int32_t bins[WARP];
        vector_stage vectors;
    };
};

/* Where a warp's list is. It is small, so that the steps that are not inlined take it by value. */
struct list_room {
    uint32_t offset;
    uint16_t capacity; /* A power of two. */
    bool periodic;
};

enum list_array { KEYS, POSITIONS, SORTED, IMAGES };

SHEAF_SHARED uint32_t room_bytes(list_room room) {
    return sizeof(query_stage) + (IMAGES + room.periodic) * room.capacity * sizeof(int32_t);
}

SHEAF_INLINE query_stage *stage_in(list_room room) {
    return (query_stage *)(dynamic_shared + room.offset);
}

SHEAF_INLINE int32_t *array_in(list_room room, list_array array) {
    return (int32_t *)(stage_in(room) + 1) + array * room.capacity;
}

struct candidate_list {
    list_room room;
    int count;
    int32_t bound;   /* No greater key can be selected. */
    int32_t highest; /* Of the keys that this lane has added. */
};

/* The whole warp calls this, and each lane that is `live` adds a candidate. */
SHEAF_INLINE void add_candidate(candidate_list *list, int32_t key, int32_t position, int32_t image,
                                bool live) {
    uint32_t lanes = __ballot_sync(ALL_LANES, live);
    int place = list->count + rank_in(lanes);
    list->count += __popc(lanes);
    if (!live)
        return;
    list->highest = max(list->highest, key);
    array_in(list->room, KEYS)[place] = key;
    array_in(list->room, POSITIONS)[place] = position;
    if (list->room.periodic)
        array_in(list->room, IMAGES)[place] = image;
}

SHEAF_INLINE int32_t image_in(list_room room, int place) {
    return room.periodic ? array_in(room, IMAGES)[place] : 0;
}

SHEAF_INLINE void drop_past_bound(candidate_list *list) {
    const int count = list->count;
    list->count = 0;
#pragma unroll 1
    for (int first = 0; first < count; first += WARP) {
        const int place = min(first + (int)sheaf_lane(), count - 1);
        const int32_t key = array_in(list->room, KEYS)[place],
                      position = array_in(list->room, POSITIONS)[place],
                      image = image_in(list->room, place);
        __syncwarp(); /* These are read before they are written over. */
        add_candidate(list, key, position, image,
                      (first + (int)sheaf_lane() < count) & (key <= list->bound));
    }
    __syncwarp();
}

/* Lowers the bound to the key of the `wanted`-th candidate, or near enough to leave `goal` of them,
 * and drops the others. It is a radix select, with a bin for each lane. */
template <class Real>
SHEAF_INLINE void tighten(candidate_list *list, int wanted, int goal) {
    /* Eight bins for each doubling of the square, or else bins that span every key. */
    enum { USUAL_BITS = sizeof(Real) == sizeof(float) ? 20 : 17, ALL_BITS = 31 - WARP_BITS };
    int32_t *bins = stage_in(list->room)->bins;
    const int32_t *keys = array_in(list->room, KEYS);
    int32_t top = min(sheaf_warp_max(list->highest), list->bound);
    for (int bits = USUAL_BITS, within = list->count; within > goal && bits >= 0;) {
        bins[sheaf_lane()] = 0;
        __syncwarp();
#pragma unroll 2
        for (int place = (int)sheaf_lane(); place < list->count; place += WARP)
            if (keys[place] <= top)
                atomicAdd(bins + min((top - keys[place]) >> bits, WARP - 1), 1);
        __syncwarp();
        int32_t all, above = sheaf_warp_scan(bins[sheaf_lane()], &all);
        int bin = highest_bit(__ballot_sync(ALL_LANES, all - above >= wanted));
        within = all - __shfl_sync(ALL_LANES, above, bin);
        top -= bin << bits;
        bits = bits == USUAL_BITS && bin == WARP - 1 ? ALL_BITS : bits - WARP_BITS;
    }
    list->bound = min(list->bound - KEY_SLACK<Real>, top) + KEY_SLACK<Real>;
    __syncwarp(); /* Others read the candidates that each lane has added. */
    drop_past_bound(list);
}

template <int EACH>
SHEAF_INLINE void sort_in_lanes(list_room room, int count, int32_t base, int shift) {
    uint32_t words[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        uint32_t place = i * WARP + sheaf_lane();
        words[i] = (int)place < count ? (uint32_t)max(array_in(room, KEYS)[place] - base, 0) >>
                                                shift << PLACE_BITS |
                                            place
                                      : UINT32_MAX;
    }
    sort_in_warp<EACH>(words);
    struct alignas(EACH < 4 ? 4 * EACH : 16) run {
        uint32_t words[EACH];
    } mine;
    memcpy(mine.words, words, sizeof words);
    ((run *)array_in(room, SORTED))[sheaf_lane()] = mine;
}

/* Fills SORTED with a word for each candidate: the bits of its key less `base` that are left after
 * the shift, and then its place. */
static __device__ __noinline__ void sort_roughly(list_room room, int count, int32_t base,
                                                 int shift) {
    count <= WARP       ? sort_in_lanes<1>(room, count, base, shift)
    : count <= 2 * WARP ? sort_in_lanes<2>(room, count, base, shift)
    : count <= 4 * WARP ? sort_in_lanes<4>(room, count, base, shift)
    : count <= 8 * WARP ? sort_in_lanes<8>(room, count, base, shift)
                        : sort_in_lanes<16>(room, count, base, shift);
    __syncwarp();
}

SHEAF_INLINE int place_sorted_to(list_room room, int rank) {
    return array_in(room, SORTED)[rank] & (MOST_CANDIDATES - 1);
}

SHEAF_INLINE sheaf_entry entry_in(const gpu_search &search, list_room room, int place) {
    const int32_t position = array_in(room, POSITIONS)[place];
    const gpu_point<double> point = load_point<double>(search.tree, position);
    return sheaf_entry_between(stage_in(room)->pass.lattice, stage_in(room)->at, point.xyz,
                               point.index, position, image_in(room, place));
}

SHEAF_INLINE sheaf_slot slot_of(const sheaf_entry &entry) {
    return {entry.d2, entry.position, entry.image};
}

/* Whether the words at two ranks of SORTED may be out of their exact order. */
SHEAF_INLINE bool words_tie(list_room room, int count, int rank, int other) {
    const uint32_t *words = (const uint32_t *)array_in(room, SORTED);
    return (uint32_t)other < (uint32_t)count &&
           (words[other] >> PLACE_BITS) - (words[rank] >> PLACE_BITS) + 1 <= 2;
}

static __device__ __noinline__ int exact_rank(const gpu_search *search, list_room room, int count,
                                              int rank) {
    const sheaf_slot own = slot_of(entry_in(*search, room, place_sorted_to(room, rank)));
    return settle_ties(
        rank, [&](int other) { return words_tie(room, count, rank, other); },
        [&](int other) {
            return sheaf_slot_precedes(
                &search->scope, stage_in(room)->sort,
                slot_of(entry_in(*search, room, place_sorted_to(room, other))), own);
        });
}

/* Puts a list that has been tightened in its exact order. The whole warp calls each(rank,
 * entry, live) until every candidate has been some lane's. The stage gets the `last` of the
 * `wanted`. */
template <class Real, class Each>
SHEAF_INLINE void for_each_ranked(const gpu_search &search, const candidate_list &list, int wanted,
                                  Each each) {
    enum { WORD_BITS = 32 - PLACE_BITS };
    const list_room room = list.room;
    /* Words tell apart the squares within 16 doublings of the bound, and indices by their top. */
    const bool by_index = stage_in(room)->sort == SHEAF_SORT_INDEX;
    const int shift = by_index ? max(32 - __clz(list.bound) - WORD_BITS, 0) : KEY_SLACK_BITS<Real>;
    sort_roughly(room, list.count, by_index ? 0 : list.bound - ((1 << (WORD_BITS + shift)) - 1),
                 shift);
#pragma unroll 1
    for (int first = 0; first < list.count; first += WARP) {
        const bool live = first + (int)sheaf_lane() < list.count;
        int rank = min(first + (int)sheaf_lane(), list.count - 1);
        const int place = place_sorted_to(room, rank);
        if (live && (words_tie(room, list.count, rank, rank - 1) |
                     words_tie(room, list.count, rank, rank + 1)))
            rank = exact_rank(&search, room, list.count, rank);
        const sheaf_entry entry = entry_in(search, room, place);
        if (live && rank == wanted - 1)
            stage_in(room)->last = slot_of(entry);
        each(rank, entry, live);
    }
    __syncwarp();
}

/* Cuts a list that ties keep long to exactly the `wanted`, and makes the last of them its limit.
 * Keys say little here, so each candidate counts those that come before it. */
SHEAF_INLINE void cut_exactly(const gpu_search &search, candidate_list *list, int wanted) {
    query_stage *stage = stage_in(list->room);
    const bool by_index = stage->sort == SHEAF_SORT_INDEX;
    struct exact_key {
        double distance;
        int64_t name; /* The index, and then the image. */
    };
    auto key_at = [&](int place) {
        const sheaf_entry entry = entry_in(search, list->room, min(place, list->count - 1));
        return exact_key{by_index ? 0 : root_of(entry.d2), ((int64_t)entry.id << 32) + entry.image};
    };
#pragma unroll 1
    for (int place = (int)sheaf_lane(); place - (int)sheaf_lane() < list->count; place += WARP) {
        const exact_key own = key_at(place);
        int rank = 0;
#pragma unroll 1
        for (int first = 0; first < list->count; first += WARP) {
            const exact_key brought = key_at(first + (int)sheaf_lane());
            for (int lane = min(list->count - first, (int)WARP); lane--;) {
                const exact_key other = sheaf_detail::from_lane(brought, lane, ALL_LANES);
                rank += (other.distance < own.distance) |
                        ((other.distance == own.distance) & (other.name < own.name));
            }
        }
        if (place < list->count && rank >= wanted)
            array_in(list->room, KEYS)[place] = NO_KEY;
        if (place < list->count && rank == wanted - 1)
            (by_index ? stage->highest : stage->farthest) =
                slot_of(entry_in(search, list->room, place));
    }
    __syncwarp();
    drop_past_bound(list);
}

#endif
