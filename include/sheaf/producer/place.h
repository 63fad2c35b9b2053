/* How a warp that has counted its records learns where they go. Whole warps make these calls, in
 * one-dimensional blocks. */
#ifndef SHEAF_PRODUCER_PLACE_H
#define SHEAF_PRODUCER_PLACE_H

#include "../kernel/atomic.h"
#include "../kernel/block.h"
#include "job.h"

namespace sheaf_detail {

struct tile_state {
    unsigned has;
    uint64_t sum;
};

struct word_states {
    uint64_t *words;

    __device__ tile_state load(int64_t tile) const {
        const uint64_t word = sheaf_atomic_load(&words[tile]);
        return {(unsigned)(word >> 62), word & SHEAF_TOO_MANY_};
    }

    __device__ void store(int64_t tile, tile_state state) const {
        sheaf_atomic_store(&words[tile], sheaf_state_word_(state.has, state.sum));
    }
};

/* Publishes a tile's sum, and returns that of all the tiles before it. It waits only for them to
 * have counted, so they must have started: number tiles with take_ticket. */
template <class States>
SHEAF_INLINE uint64_t look_back(States states, int64_t tile, uint64_t own) {
    /* Reading states that are still to be written delays the writes. So where tiles are many, each
     * gives those before it about two trips to memory first. */
    constexpr unsigned FEW_TILES = 256, PAUSE_NS = 2000;
    const unsigned lane = sheaf_lane();
    if (lane == 0)
        states.store(tile, {SHEAF_OWN_SUM_, own});
    if (tile >= FEW_TILES)
        __nanosleep(PAUSE_NS);
    uint64_t sum = 0;
    unsigned running = 0;
    for (int64_t at = tile - 1 - lane; !running; at -= SHEAF_WARP_SIZE) {
        tile_state seen = {(unsigned)(at < 0 ? SHEAF_RUNNING_SUM_ : SHEAF_NO_SUM_), 0};
        while (__any_sync(SHEAF_ALL_LANES, seen.has == SHEAF_NO_SUM_))
            if (seen.has == SHEAF_NO_SUM_)
                seen = states.load(at);
        running = __ballot_sync(SHEAF_ALL_LANES, seen.has == SHEAF_RUNNING_SUM_);
        if (!lanes_below(running))
            sum += seen.sum;
    }
    sum = sheaf_warp_sum(sum);
    if (lane == 0)
        states.store(tile, {SHEAF_RUNNING_SUM_, sum + own});
    return sum;
}

/* Numbers blocks in the order that they start, which is the only one that CUDA promises progress
 * in. The whole block calls it, once. */
SHEAF_INLINE int64_t take_ticket(uint64_t *tickets) {
    __shared__ uint64_t ticket;
    if (threadIdx.x == 0)
        ticket = sheaf_atomic_add(tickets, 1);
    __syncthreads();
    return (int64_t)ticket;
}

/* A block that waits for its start has no loads in flight, so its last warp asks for the input of a
 * later tile. That is near enough to a ticket for the block's own number to serve. */
SHEAF_INLINE void prefetch_ahead(const void *input, unsigned stride, int64_t most,
                                 const int64_t *device_items, unsigned tile_items, int32_t ahead) {
    if (threadIdx.x < blockDim.x - SHEAF_WARP_SIZE || !ahead)
        return;
    const int64_t items = sheaf_true_count_(most, device_items);
    for (int64_t tile = blockIdx.x + ((int64_t)blockIdx.x < ahead ? 0 : ahead);
         tile <= (int64_t)blockIdx.x + ahead && tile * tile_items < items; tile += ahead) {
        const int64_t left = items - tile * tile_items;
        /* The input may be one member of larger elements, so the last one ends early. */
        prefetch(static_cast<const char *>(input) + tile * tile_items * stride,
                 (left <= tile_items ? (unsigned)left - 1 : tile_items) * stride);
    }
}

SHEAF_INLINE int64_t tile_number(const sheaf_places_ &places) {
    return places.scope == SHEAF_IN_ORDER_ ? take_ticket(&places.board->tickets) : blockIdx.x;
}

/* Adds up the warps' parts, has the first warp ask start_of(whole) for the tile's start, and
 * returns each warp's own. The whole block calls it, once. *total gets the tile's. */
template <class StartOf>
SHEAF_INLINE uint64_t share_out(sheaf_part_ mine, uint64_t *total, StartOf start_of) {
    __shared__ sheaf_part_ parts[SHEAF_WARP_SIZE];
    __shared__ uint64_t tile_total;
    const unsigned lane = sheaf_lane(), warp = threadIdx.x / SHEAF_WARP_SIZE;
    if (lane == 0)
        parts[warp] = mine;
    __syncthreads();
    if (warp == 0) {
        const sheaf_part_ part = lane < blockDim.x / SHEAF_WARP_SIZE ? parts[lane] : sheaf_part_{};
        sheaf_part_ whole = {0, sheaf_warp_max(part.longest), sheaf_warp_sum(part.rerun)};
        const uint64_t before = sheaf_warp_scan(part.total, &whole.total);
        parts[lane].total = start_of(whole) + before;
        if (lane == 0)
            tile_total = whole.total;
    }
    __syncthreads();
    *total = tile_total;
    return parts[warp].total;
}

/* Enters a part on the board, and returns its start. */
SHEAF_INLINE uint64_t claim(const sheaf_places_ &places, int64_t tile, sheaf_part_ part) {
    sheaf_board_ *board = places.board;
    const bool enters = sheaf_lane() == 0 && (part.total || part.longest);
    uint64_t start = 0;
    if (places.scope == SHEAF_IN_ORDER_) {
        start = look_back(word_states{places.states}, tile, part.total);
        if (enters)
            sheaf_atomic_add(&board->needed, part.total);
    } else {
        if (enters)
            start = sheaf_atomic_add(&board->needed, part.total);
        start = __shfl_sync(SHEAF_ALL_LANES, start, 0);
    }
    if (enters) {
        sheaf_atomic_max(&board->longest,
                         start + part.total < SHEAF_TOO_MANY_ ? part.longest : ~0U);
        if (part.rerun)
            sheaf_atomic_add(&board->rerun, part.rerun);
    }
    return start;
}

/* The start of this warp's records. The whole block calls it, once. */
SHEAF_INLINE uint64_t place(const sheaf_places_ &places, int64_t tile, sheaf_part_ mine) {
    if (places.scope == SHEAF_BY_WARP_)
        return claim(places, tile, mine);
    uint64_t total;
    return share_out(mine, &total, [&](sheaf_part_ whole) { return claim(places, tile, whole); });
}

} // namespace sheaf_detail

#endif
