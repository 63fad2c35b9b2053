/* Sorting and finishing short rows, 32 to a warp.
 *
 * Each row gets a team of lanes with a slot for every entry, and the teams that fill a warp are a
 * batch. Teams only sort. To read, measure and write, the lanes take the batch's entries in turn,
 * whichever rows they are in, so that none idles and many rows are in flight at once.
 *
 * An entry that is more than an index is sorted by one word, its rough key and then its slot. The
 * few that share a rough key are put in their exact order as they are written. */
#ifndef SHEAF_ROWS_EMIT_SHORT_ROWS_GPU_CUH
#define SHEAF_ROWS_EMIT_SHORT_ROWS_GPU_CUH

#include "rows/emit/finish_gpu.cuh"
#include "rows/emit/lane_sort_gpu.cuh"

enum {
    LANE_SLOTS = SHORT_ROW / WARP,
    SLOT_BITS = 32 - ROUGH_BITS,
    SLOT_MASK = (1 << SLOT_BITS) - 1
};
static_assert(SHORT_ROW <= SLOT_MASK + 1, "a key has room for a slot");

/* For the slots that a row leaves empty. No key is greater, so they stay behind it. */
#define NO_KEY UINT32_MAX

/* Where a row's slots are. */
struct row_slots {
    int64_t origin; /* Slot s is for this place in the result, plus s. */
    int32_t first, end;
};

/* One for each warp, in shared memory. */
struct batch_stage {
    row_slots slots[WARP];
    const int32_t *tags[WARP];              /* Of each row, less its first slot. */
    uint32_t keys[WARP * (LANE_SLOTS + 1)]; /* Tags at first. See key_at. */
    uint16_t turns[SHORT_ROW];              /* For each entry, its row and then its slot. */
    uint8_t rows[WARP];                     /* Of each lane's team. */
};

/* What a finish keeps beside that. Entries are by slot. */
template <class Finish>
struct entry_stage {};

template <>
struct entry_stage<measured_finish> {
    double queries[WARP][3];
    double distances[SHORT_ROW];
    int32_t indices[SHORT_ROW];

    __device__ void put_row(const row &r) {
        memcpy(queries[sheaf_lane()], r.query, sizeof r.query);
    }
    __device__ row row_at(int i) const {
        return {{queries[i][0], queries[i][1], queries[i][2]}, 0, 0, 0};
    }
    __device__ void put(int slot, measured_finish::entry entry) {
        distances[slot] = entry.distance;
        indices[slot] = entry.index;
    }
    __device__ measured_finish::entry at(uint32_t slot) const {
        return {distances[slot], indices[slot], 0};
    }
};

template <>
struct entry_stage<rich_finish> {
    row rows[WARP];
    sheaf_slot entries[SHORT_ROW];

    __device__ void put_row(const row &r) { rows[sheaf_lane()] = r; }
    __device__ row row_at(int i) const { return rows[i]; }
    __device__ void put(int slot, sheaf_slot entry) { entries[slot] = entry; }
    __device__ sheaf_slot at(uint32_t slot) const { return entries[slot]; }
};

/* A spare word after each lane's slots keeps the lanes in different banks. */
SHEAF_INLINE uint32_t *key_at(batch_stage *stage, int slot) {
    return &stage->keys[(uint32_t)slot + (uint32_t)slot / LANE_SLOTS];
}

/* The least power of two of lanes that have slots for a row. */
SHEAF_INLINE int team_for(int length) {
    return length ? 1 << (32 - __clz((length - 1) / LANE_SLOTS)) : 0;
}

/* Lines up the teams, largest first, which aligns each and lets none straddle two batches. Returns
 * how many lanes come before this one's team. */
SHEAF_INLINE int line_up(int team, int *lanes) {
    int before = 0;
    *lanes = 0;
#pragma unroll
    for (int size = WARP; size; size /= 2) {
        uint32_t peers = __ballot_sync(ALL_LANES, team == size);
        before = team == size ? *lanes + size * rank_in(peers) : before;
        *lanes += size * __popc(peers);
    }
    return before;
}

/* A lane's part in a batch. */
struct batch {
    int team, held; /* The size of its team, and how many of its slots are used. */
    int entries;    /* Of all lanes. */
};

/* Lists the entries of the first `lanes` lanes, whose rows are in the stage. */
SHEAF_INLINE batch list_turns(batch_stage *stage, int lanes) {
    batch b = {0, 0, 0};
    int slot = (int)sheaf_lane() * LANE_SLOTS, owner = 0;
    if ((int)sheaf_lane() < lanes) {
        owner = stage->rows[sheaf_lane()];
        row_slots slots = stage->slots[owner];
        b.team = team_for(slots.end - slots.first);
        b.held = min(max(slots.end - slot, 0), (int)LANE_SLOTS);
    }
    int turn = sheaf_warp_scan(b.held, &b.entries);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        if (i < b.held)
            stage->turns[turn + i] = (uint16_t)((owner << SLOT_BITS) + slot + i);
    __syncwarp();
    return b;
}

/* Calls step(row, slot) for this lane's turns. */
template <class Step>
SHEAF_INLINE void take_turns(const batch_stage *stage, const batch &b, Step step) {
    for (int turn = (int)sheaf_lane(); turn < b.entries; turn += WARP)
        step(stage->turns[turn] >> SLOT_BITS, stage->turns[turn] & SLOT_MASK);
    __syncwarp();
}

/* A lane asks for several tags before it waits for one. Past the last, it asks for that again. */
SHEAF_INLINE void fetch_tags(batch_stage *stage, const batch &b) {
    enum { AT_ONCE = 6 };
    for (int first = (int)sheaf_lane(); first < b.entries; first += AT_ONCE * WARP) {
        int32_t slots[AT_ONCE], tags[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            int turn = stage->turns[min(first + i * WARP, b.entries - 1)];
            slots[i] = turn & SLOT_MASK;
            tags[i] = stage->tags[turn >> SLOT_BITS][slots[i]];
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * WARP < b.entries)
                *key_at(stage, slots[i]) = (uint32_t)tags[i] & INT32_MAX;
    }
    __syncwarp();
}

SHEAF_INLINE void sort_keys(batch_stage *stage, const batch &b) {
    uint32_t keys[LANE_SLOTS], *own = key_at(stage, (int)sheaf_lane() * LANE_SLOTS);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        keys[i] = i < b.held ? own[i] : NO_KEY;
    sort_in_teams<LANE_SLOTS>(keys, (uint32_t)b.team);
#pragma unroll
    for (int i = 0; i < LANE_SLOTS; i++)
        own[i] = keys[i];
    __syncwarp();
}

/* The slot that an entry belongs in, given the one to which its key was sorted. */
template <class Finish>
SHEAF_INLINE int exact_slot(const Finish &f, batch_stage *stage, const entry_stage<Finish> *kept,
                            row_slots slots, int slot, typename Finish::entry entry) {
    uint32_t key = *key_at(stage, slot);
    auto ties = [&](int other) { return (*key_at(stage, other) ^ key) <= SLOT_MASK; };
    auto entry_in = [&](int other) { return kept->at(*key_at(stage, other) & SLOT_MASK); };
    int exact = slot;
    for (int other = slot - 1; other >= slots.first && ties(other); other--)
        exact -= precedes(f, entry, entry_in(other));
    for (int other = slot + 1; other < slots.end && ties(other); other++)
        exact += precedes(f, entry_in(other), entry);
    return exact;
}

SHEAF_INLINE void finish_batch(const plain_finish &f, batch_stage *stage,
                               entry_stage<plain_finish> *, const batch &b) {
    sort_keys(stage, b);
    take_turns(stage, b, [&](int owner, int slot) {
        store(f, stage->slots[owner].origin + slot, (int32_t)*key_at(stage, slot));
    });
}

template <class Finish>
SHEAF_INLINE void finish_batch(const Finish &f, batch_stage *stage, entry_stage<Finish> *kept,
                               const batch &b) {
    take_turns(stage, b, [&](int owner, int slot) {
        uint32_t *key = key_at(stage, slot);
        auto entry =
            entry_of(f, kept->row_at(owner), stage->slots[owner].origin + slot, (int32_t)*key);
        kept->put(slot, entry);
        *key = rough_key(f, entry) << SLOT_BITS | (uint32_t)slot;
    });
    sort_keys(stage, b);
    take_turns(stage, b, [&](int owner, int slot) {
        row_slots slots = stage->slots[owner];
        auto entry = kept->at(*key_at(stage, slot) & SLOT_MASK);
        emit(f, kept->row_at(owner), slots.origin + exact_slot(f, stage, kept, slots, slot, entry),
             entry);
    });
}

template <class Finish>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    sort_short_rows(const __grid_constant__ Finish f) {
    __shared__ batch_stage stages[SHORT_WARPS];
    __shared__ entry_stage<Finish> entries[SHORT_WARPS];
    int warp = block_warp<SHORT_WARPS>();
    if ((int32_t)blockIdx.x * SHORT_WARPS + warp >= f.queries.leaves)
        return;
    batch_stage *stage = &stages[warp];
    row mine = take_short_row(f);
    if constexpr (needs_points<Finish>)
        entries[warp].put_row(mine);

    int length = (int)mine.length;
    int team = team_for(length), lanes, before = line_up(team, &lanes);
    int first = before % WARP * LANE_SLOTS;
    stage->slots[sheaf_lane()] = {mine.start - first, first, first + length};
    if (length)
        stage->tags[sheaf_lane()] = tags_of(f, mine) - first;
    for (; lanes > 0; lanes -= WARP, before -= WARP) {
        if (before >= 0 && before < WARP)
            for (int i = 0; i < team; i++)
                stage->rows[before + i] = (uint8_t)sheaf_lane();
        __syncwarp();
        batch b = list_turns(stage, lanes);
        fetch_tags(stage, b);
        finish_batch(f, stage, &entries[warp], b);
    }
}

#endif
