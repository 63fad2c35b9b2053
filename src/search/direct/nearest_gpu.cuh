/* A warp keeps the nearest of one query's hits, which come by rising index. They gather in a list
 * with room for twice the row, which is sorted and cut to the row's length whenever it is full. */
#ifndef SHEAF_SEARCH_DIRECT_NEAREST_GPU_CUH
#define SHEAF_SEARCH_DIRECT_NEAREST_GPU_CUH

#include "core/launch.cuh"

/* A list of up to this many is sorted in shared memory. */
enum { STAGED_HITS = 256 };

struct alignas(16) direct_hit {
    double distance;
    int64_t index; /* It leaves no padding, which a copy would read before it is set. */
};

struct hit_list {
    direct_hit *hits;
    uint32_t count;
    double farthest; /* Once it has been cut: a later hit must be nearer than this. NaN before. */
};

/* A bitonic network in which every exchange puts the lesser first, so that it takes any count. */
SHEAF_INLINE void sort_hits(direct_hit *hits, int64_t count, bool by_distance) {
    for (int64_t half = 1; half < count; half *= 2)
        for (uint32_t gap = (uint32_t)half; gap; gap /= 2) {
            uint32_t flip = gap == half ? 2 * gap - 1 : gap;
            for (uint32_t pair = sheaf_lane(); pair < count / 2 + gap / 2; pair += WARP) {
                uint32_t low = 2 * pair - (pair & (gap - 1)), high = low ^ flip;
                if (high >= count)
                    continue;
                const direct_hit a = hits[low], b = hits[high];
                if (by_distance && a.distance != b.distance ? b.distance < a.distance
                                                            : b.index < a.index) {
                    hits[low] = b;
                    hits[high] = a;
                }
            }
            __syncwarp();
        }
}

SHEAF_INLINE void copy_hits(direct_hit *to, const direct_hit *from, uint32_t count) {
    for (uint32_t n = sheaf_lane(); to != from && n < count; n += WARP)
        to[n] = from[n];
    __syncwarp();
}

/* Returns the list's hits, sorted by distance: in the stage if they fit there, or else in place. */
SHEAF_INLINE direct_hit *sorted_hits(const hit_list &list, direct_hit *stage) {
    direct_hit *hits = list.count <= STAGED_HITS ? stage : list.hits;
    __syncwarp(); /* The list has been written, and the stage read. */
    copy_hits(hits, list.hits, list.count);
    sort_hits(hits, list.count, true);
    return hits;
}

/* Each lane that is `live` brings a hit, for a row of `length`. */
SHEAF_INLINE void keep_nearest(hit_list *list, uint32_t length, direct_hit *stage, direct_hit hit,
                               bool live) {
    /* A hit that ties with the farthest loses by its index, since lanes go in in their order. */
    while (uint32_t lanes = __ballot_sync(ALL_LANES, live &= !(hit.distance >= list->farthest))) {
        uint32_t room = 2 * length - list->count, rank = (uint32_t)rank_in(lanes);
        if (live && rank < room) {
            list->hits[list->count + rank] = hit;
            live = false;
        }
        list->count += min((uint32_t)__popc(lanes), room);
        if (list->count < 2 * length)
            return;
        const direct_hit *sorted = sorted_hits(*list, stage);
        list->farthest = sorted[length - 1].distance;
        list->count = length;
        copy_hits(list->hits, sorted, length);
    }
}

#endif
