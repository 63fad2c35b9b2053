/* Sorting and emitting short rows, 32 to a warp.
 *
 * Each row gets a subwarp of lanes with a slot for every entry, and the subwarps that fill a warp
 * are a batch. Subwarps only sort. To read, measure and write, the lanes take the batch's entries
 * in turn, whichever rows they are in, so that none idles and many rows are in flight at once.
 *
 * An entry that is more than an index is sorted by one word, its rough key and then its slot. The
 * few that share a rough key are put in their exact order as they are written. */
#ifndef SHEAF_ROWS_EMIT_SHORT_ROWS_GPU_CUH
#define SHEAF_ROWS_EMIT_SHORT_ROWS_GPU_CUH

#include "rows/emit/emit_gpu.cuh"
#include "rows/emit/lane_sort_gpu.cuh"
#include "search/shape/gaps_gpu.cuh"

enum {
    ROUGH_BITS = 23,
    LANE_SLOTS = SHORT_ROW / WARP,
    SLOT_BITS = 32 - ROUGH_BITS,
    SLOT_MASK = (1 << SLOT_BITS) - 1
};
static_assert(SHORT_ROW <= SLOT_MASK + 1, "a key has room for a slot");

/* For the slots that a row leaves empty. No key is greater, so they stay behind it. */
#define NO_KEY UINT32_MAX

/* One for each warp, in shared memory. */
template <emit_kind KIND>
struct batch_stage {
    row rows[WARP];       /* With `tags`, `start` and `length` as if each started in slot 0. */
    int32_t firsts[WARP]; /* The first slot of each row. */
    uint32_t keys[WARP * (LANE_SLOTS + 1)];        /* See key_at. */
    uint16_t turns[SHORT_ROW];                     /* For each entry, its row and then its slot. */
    uint8_t owners[WARP];                          /* The row of each lane's subwarp. */
    int32_t tags[KIND == INDICES ? 1 : SHORT_ROW]; /* By the slot that they started in. */
    vector_stage vectors;
};

/* A spare word after each lane's slots keeps the lanes in different banks. */
template <class Stage>
SHEAF_INLINE uint32_t *key_at(Stage *stage, int slot) {
    return &stage->keys[(uint32_t)slot + (uint32_t)slot / LANE_SLOTS];
}

/* The least power of two of lanes that have slots for a row. */
SHEAF_INLINE int subwarp_for(int length) {
    return length ? 1 << (32 - __clz((length - 1) / LANE_SLOTS)) : 0;
}

/* Lines up the subwarps, largest first, which aligns each and lets none straddle two batches.
 * Returns how many lanes come before this one's subwarp. */
SHEAF_INLINE int line_up(int subwarp, int *lanes) {
    int before = 0;
    *lanes = 0;
#pragma unroll
    for (int size = WARP; size; size /= 2) {
        uint32_t peers = __ballot_sync(ALL_LANES, subwarp == size);
        before = subwarp == size ? *lanes + size * rank_in(peers) : before;
        *lanes += size * __popc(peers);
    }
    return before;
}

/* A lane's part in a batch. */
struct batch {
    int subwarp, held; /* The size of its subwarp, and how many of its slots are used. */
    int entries;       /* Of all lanes. */
};

/* Lists the entries of the first `lanes` lanes, whose rows are in the stage. */
template <class Stage>
SHEAF_INLINE batch list_turns(Stage *stage, int lanes) {
    batch b = {0, 0, 0};
    int slot = (int)sheaf_lane() * LANE_SLOTS, owner = 0;
    if ((int)sheaf_lane() < lanes) {
        owner = stage->owners[sheaf_lane()];
        int length = (int)stage->rows[owner].held;
        b.subwarp = subwarp_for(length);
        b.held = min(max(stage->firsts[owner] + length - slot, 0), (int)LANE_SLOTS);
    }
    int turn = sheaf_warp_scan(b.held, &b.entries);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        if (i < b.held)
            stage->turns[turn + i] = (uint16_t)((owner << SLOT_BITS) + slot + i);
    __syncwarp();
    return b;
}

/* Never falls by more than one as an entry comes later in the sort. It may fall by one, since two
 * squares can share a root, and since float32 points are measured in float32 here. */
template <emit_kind KIND>
SHEAF_INLINE uint32_t rough_key(const emit_job &job, const batch_stage<KIND> *stage, int owner,
                                int32_t tag) {
    if (job.sort == SHEAF_SORT_INDEX)
        return (uint32_t)point_of<KIND>(job, tag).index >> job.index_shift;
    float square;
    if (KIND == ANY_COLUMNS_IN_CELL || job.tree.float64 || job.queries.float64) {
        square = (float)entry_of<KIND>(job, stage->rows[owner], tag).d2;
    } else {
        gpu_point<float> point = load_point<float>(job.tree, tag);
        gpu_point<float> query =
            load_point<float>(job.queries, (int32_t)grid_thread() / WARP * WARP + owner);
        const float d[3] = {point.xyz[0] - query.xyz[0], point.xyz[1] - query.xyz[1],
                            point.xyz[2] - query.xyz[2]};
        square = square_sum(d);
    }
    return __float_as_uint(square) >> (31 - ROUGH_BITS);
}

/* Puts a key in the slot of each of this lane's turns. It asks for several tags before it waits for
 * one, and past the last it asks for that again. */
template <emit_kind KIND>
SHEAF_INLINE void fetch_keys(const emit_job &job, batch_stage<KIND> *stage, const batch &b) {
    enum { AT_ONCE = KIND == ANY_COLUMNS_IN_CELL ? 3 : 6 };
    for (int first = (int)sheaf_lane(); first < b.entries; first += AT_ONCE * WARP) {
        int32_t turns[AT_ONCE], tags[AT_ONCE];
        uint32_t keys[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            turns[i] = stage->turns[min(first + i * WARP, b.entries - 1)];
            tags[i] = __ldcs(stage->rows[turns[i] >> SLOT_BITS].tags + (turns[i] & SLOT_MASK)) &
                      INT32_MAX;
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            keys[i] = KIND == INDICES
                          ? (uint32_t)tags[i]
                          : rough_key(job, stage, turns[i] >> SLOT_BITS, tags[i]) << SLOT_BITS |
                                (turns[i] & SLOT_MASK);
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * WARP < b.entries) {
                *key_at(stage, turns[i] & SLOT_MASK) = keys[i];
                if (KIND != INDICES)
                    stage->tags[turns[i] & SLOT_MASK] = tags[i];
            }
    }
    __syncwarp();
}

template <class Stage>
SHEAF_INLINE void sort_keys(Stage *stage, const batch &b) {
    uint32_t keys[LANE_SLOTS], *own = key_at(stage, (int)sheaf_lane() * LANE_SLOTS);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        keys[i] = i < b.held ? own[i] : NO_KEY;
    sort_in_subwarps<LANE_SLOTS>(keys, (uint32_t)b.subwarp);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        own[i] = keys[i];
    __syncwarp();
}

/* Whether a key's neighbours may be out of their exact order with it. They may be another row's. */
template <class Stage>
SHEAF_INLINE bool may_tie(Stage *stage, int slot, uint32_t key) {
    uint32_t before = *key_at(stage, (slot - 1) & SLOT_MASK),
             after = *key_at(stage, (slot + 1) & SLOT_MASK);
    return min(key - before, after - key) < 2 << SLOT_BITS;
}

/* The slot that an entry belongs in, given the one to which its key was sorted. */
template <emit_kind KIND>
static __device__ __noinline__ int exact_slot(const emit_job *job, batch_stage<KIND> *stage,
                                              int owner, int slot) {
    const row &r = stage->rows[owner];
    const int first = stage->firsts[owner], end = first + (int)r.held;
    const int rough = (int)(*key_at(stage, slot) >> SLOT_BITS),
              slack = job->sort == SHEAF_SORT_DISTANCE;
    auto ties = [&](int other) {
        return other >= first && other < end &&
               abs((int)(*key_at(stage, other) >> SLOT_BITS) - rough) <= slack;
    };
    if (!ties(slot - 1) && !ties(slot + 1))
        return slot;
    auto key_in = [&](int at) {
        return key_of<KIND>(*job, r, stage->tags[*key_at(stage, at) & SLOT_MASK]);
    };
    const sort_key own = key_in(slot);
    return settle_ties(slot, ties,
                       [&](int other) { return precedes<KIND>(*job, r, key_in(other), own); });
}

template <emit_kind KIND>
SHEAF_INLINE void emit_batch(const emit_job &job, batch_stage<KIND> *stage, const batch &b) {
    for (int first = 0; first < b.entries; first += WARP) {
        int turn = stage->turns[min(first + (int)sheaf_lane(), b.entries - 1)];
        int owner = turn >> SLOT_BITS, slot = turn & SLOT_MASK;
        int32_t tag = (int32_t)*key_at(stage, slot);
        if constexpr (KIND != INDICES) {
            if (may_tie(stage, slot, (uint32_t)tag))
                slot = exact_slot(&job, stage, owner, slot);
            tag = stage->tags[tag & SLOT_MASK];
        }
        const row &r = stage->rows[owner];
        bool live = (first + (int)sheaf_lane() < b.entries) & ((uint32_t)slot < r.length);
        if (!job.only_cuts)
            emit<KIND>(job, &stage->vectors, r, (uint32_t)slot, tag, live);
        else if (live)
            r.tags[slot] = tag;
    }
    __syncwarp();
}

template <emit_kind KIND>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    sort_short_rows(const __grid_constant__ emit_job job) {
    __shared__ batch_stage<KIND> stages[SHORT_WARPS];
    int warp = block_warp<SHORT_WARPS>();
    if ((int32_t)blockIdx.x * SHORT_WARPS + warp >= job.queries.leaves)
        return;
    batch_stage<KIND> *stage = &stages[warp];
    row mine = take_short_row<KIND>(job);
    int size = subwarp_for((int)mine.held), lanes, before = line_up(size, &lanes);
    int first = stage->firsts[sheaf_lane()] = before % WARP * LANE_SLOTS;
    stage->rows[sheaf_lane()] = {{mine.query[0], mine.query[1], mine.query[2]},
                                 mine.held ? mine.tags - first : NULL,
                                 mine.start - first,
                                 mine.held,
                                 mine.length + first,
                                 mine.number};
    for (; lanes > 0; lanes -= WARP, before -= WARP) {
        if (before >= 0 && before < WARP)
            for (int i = 0; i < size; i++)
                stage->owners[before + i] = (uint8_t)sheaf_lane();
        __syncwarp();
        batch b = list_turns(stage, lanes);
        fetch_keys(job, stage, b);
        sort_keys(stage, b);
        emit_batch(job, stage, b);
    }
}

#endif
