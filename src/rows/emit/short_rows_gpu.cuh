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
template <tag_kind KIND>
struct batch_stage {
    row rows[WARP];
    int32_t firsts[WARP];                          /* The first slot of each row. */
    uint32_t keys[WARP * (LANE_SLOTS + 1)];        /* Tags at first. See key_at. */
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

/* Calls step(row, slot, live) for this lane's turns, and past the last until every lane's are over.
 */
template <class Stage, class Step>
SHEAF_INLINE void take_turns(const Stage *stage, const batch &b, Step step) {
    for (int turn = (int)sheaf_lane(); turn - (int)sheaf_lane() < b.entries; turn += WARP) {
        int taken = stage->turns[min(turn, b.entries - 1)];
        step(taken >> SLOT_BITS, taken & SLOT_MASK, turn < b.entries);
    }
    __syncwarp();
}

/* A lane asks for several tags before it waits for one. Past the last, it asks for that again. */
template <class Stage>
SHEAF_INLINE void fetch_tags(Stage *stage, const batch &b) {
    enum { AT_ONCE = 6 };
    for (int first = (int)sheaf_lane(); first < b.entries; first += AT_ONCE * WARP) {
        int32_t slots[AT_ONCE], tags[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            int turn = stage->turns[min(first + i * WARP, b.entries - 1)];
            slots[i] = turn & SLOT_MASK;
            tags[i] =
                stage->rows[turn >> SLOT_BITS].tags[slots[i] - stage->firsts[turn >> SLOT_BITS]];
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * WARP < b.entries)
                *key_at(stage, slots[i]) = (uint32_t)tags[i] & INT32_MAX;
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

/* Never falls by more than one as an entry comes later in the sort. It may fall by one, since two
 * squares can share a root. */
template <tag_kind KIND>
SHEAF_INLINE uint32_t rough_key(const emit_job &job, const row &r, int32_t tag) {
    return job.sort == SHEAF_SORT_DISTANCE
               ? __float_as_uint((float)entry_of<KIND>(job, r, tag).d2) >> (31 - ROUGH_BITS)
               : (uint32_t)point_of<KIND>(job, tag).index >> job.index_shift;
}

/* How far an entry belongs from the slot to which its key was sorted. */
template <tag_kind KIND>
SHEAF_INLINE int exact_move(const emit_job &job, batch_stage<KIND> *stage, int owner, int slot) {
    const row &r = stage->rows[owner];
    const int first = stage->firsts[owner], end = first + (int)r.held;
    const int rough = (int)(*key_at(stage, slot) >> SLOT_BITS),
              slack = job.sort == SHEAF_SORT_DISTANCE;
    auto ties = [&](int other) {
        return other >= first && other < end &&
               abs((int)(*key_at(stage, other) >> SLOT_BITS) - rough) <= slack;
    };
    if (!(ties(slot - 1) | ties(slot + 1)))
        return 0;
    auto key_in = [&](int at) {
        return key_of<KIND>(job, r, stage->tags[*key_at(stage, at) & SLOT_MASK]);
    };
    const sort_key own = key_in(slot);
    int move = 0;
#pragma unroll 1
    for (int step = -1; step <= 1; step += 2)
        for (int other = slot + step; ties(other); other += step)
            move += precedes<KIND>(job, r, key_in(other), own) - (step < 0);
    return move;
}

template <tag_kind KIND>
SHEAF_INLINE void emit_batch(const emit_job &job, batch_stage<KIND> *stage, const batch &b) {
    if constexpr (KIND != INDICES)
        take_turns(stage, b, [&](int owner, int slot, bool live) {
            if (!live)
                return;
            uint32_t *key = key_at(stage, slot);
            stage->tags[slot] = (int32_t)*key;
            *key = rough_key<KIND>(job, stage->rows[owner], (int32_t)*key) << SLOT_BITS |
                   (uint32_t)slot;
        });
    sort_keys(stage, b);
    take_turns(stage, b, [&](int owner, int slot, bool live) {
        int32_t tag = (int32_t)*key_at(stage, slot), k = slot - stage->firsts[owner];
        if constexpr (KIND != INDICES) {
            tag = stage->tags[tag & SLOT_MASK];
            k += exact_move(job, stage, owner, slot);
        }
        const row &r = stage->rows[owner];
        emit<KIND>(job, &stage->vectors, r, (uint32_t)k, tag, live && (uint32_t)k < r.length);
    });
}

template <tag_kind KIND>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    sort_short_rows(const __grid_constant__ emit_job job) {
    __shared__ batch_stage<KIND> stages[SHORT_WARPS];
    int warp = block_warp<SHORT_WARPS>();
    if ((int32_t)blockIdx.x * SHORT_WARPS + warp >= job.queries.leaves)
        return;
    batch_stage<KIND> *stage = &stages[warp];
    row mine = take_short_row<KIND>(job);
    int size = subwarp_for((int)mine.held), lanes, before = line_up(size, &lanes);
    stage->rows[sheaf_lane()] = mine;
    stage->firsts[sheaf_lane()] = before % WARP * LANE_SLOTS;
    for (; lanes > 0; lanes -= WARP, before -= WARP) {
        if (before >= 0 && before < WARP)
            for (int i = 0; i < size; i++)
                stage->owners[before + i] = (uint8_t)sheaf_lane();
        __syncwarp();
        batch b = list_turns(stage, lanes);
        fetch_tags(stage, b);
        emit_batch(job, stage, b);
    }
}

#endif
