/* Dealing the entries of a warp's 32 rows to its lanes in turn, so that none idles whatever the
 * lengths. Entries are numbered through the rows, and taken a window of 32 at a time. */
#ifndef SHEAF_ROWS_EMIT_DEAL_GPU_CUH
#define SHEAF_ROWS_EMIT_DEAL_GPU_CUH

#include "core/launch.cuh"

struct row_deal {
    uint32_t least, total; /* The first entry's number, and how many there are. */
    uint32_t first;        /* That of this lane's row. */
    int rank;              /* Of this lane's row among those with entries, or -1. */
    int begun;             /* Rows that start before the next window. */
};

SHEAF_INLINE row_deal deal_rows(uint32_t length, uint32_t least) {
    row_deal deal = {least, 0, 0, rank_in(__ballot_sync(ALL_LANES, length)), 0};
    deal.first = least + sheaf_warp_scan(length, &deal.total);
    deal.rank = length ? deal.rank : -1;
    return deal;
}

/* Calls fetch(rank, number, live) for AT_ONCE of this lane's entries, so that their loads overlap,
 * and then use(rank, number, live, what was fetched). The whole warp calls both. `live` says
 * whether there is such an entry. Past the last one, the rank is the last row's. */
template <int AT_ONCE, class Fetch, class Use>
SHEAF_INLINE void deal_entries(row_deal deal, Fetch fetch, Use use) {
    __syncwarp(); /* Lanes have put their rows where others will look for them. */
    for (uint32_t first = 0; first < deal.least + deal.total; first += AT_ONCE * WARP) {
        decltype(fetch(0, 0u, true)) fetched[AT_ONCE];
        int ranks[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            uint32_t window = first + k * WARP, entry = window + sheaf_lane(),
                     at = deal.first - window;
            uint32_t starts = sheaf_warp_sum(deal.rank >= 0 && at < WARP ? 1u << at : 0);
            ranks[k] = deal.begun + __popc(starts << (WARP - 1 - sheaf_lane())) - 1;
            deal.begun += __popc(starts);
            fetched[k] = fetch(ranks[k], entry, entry - deal.least < deal.total);
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            uint32_t entry = first + k * WARP + sheaf_lane();
            use(ranks[k], entry, entry - deal.least < deal.total, fetched[k]);
        }
    }
}

#endif
