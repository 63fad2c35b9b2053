/* The vector loops of a sheaf_sieve. */
#ifndef SHEAF_SEARCH_NEAREST_SIEVE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_SIEVE_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

/* Each key becomes the middle one of itself, the one before it and the new one. */
SHEAF_STEP void add_key(float *keys, int count, float key) {
    sheaf_floats before = sheaf_floats_all(0), added = sheaf_floats_all(key);
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_floats here = sheaf_floats_load(keys + i);
        sheaf_floats shifted = (sheaf_floats)sheaf_shift_in((sheaf_words)before, (sheaf_words)here);
        sheaf_floats_store(keys + i, sheaf_floats_min(here, sheaf_floats_max(shifted, added)));
        before = here;
    }
}

SHEAF_STEP void drop_beyond_bound(sheaf_sieve *sieve) {
    if (sieve->k >= SHEAF_LONG_SIEVE)
        sheaf_sieve_sort(sieve);
    double bound = sheaf_sieve_bound(sieve);
    sheaf_slot *waiting = sieve->waiting, *kept = waiting;
    for (int i = 0, held = sieve->held; i < held; i++) {
        sheaf_slot hit = waiting[i];
        *kept = hit;
        kept += hit.d2 <= bound;
    }
    sieve->held = (int)(kept - waiting);
}

SHEAF_STEP void add_hits(sheaf_sieve *sieve, const sheaf_hits *hits, int lane,
                         const double *squares, int keys) {
    float *restrict least = sieve->keys;
    sheaf_slot *restrict to = sieve->waiting + sieve->held;
    int32_t first = hits->pieces->leaf * SHEAF_WIDTH, image = hits->has.image;
    uint32_t left = hits->chunks->matches[lane];
    for (sieve->held += __builtin_popcount(left); left; left &= left - 1) {
        int point = __builtin_ctz(left);
        *to++ = (sheaf_slot){squares[point], first + point, image};
        add_key(least, keys, sheaf_key_of(squares[point]));
    }
}

SHEAF_LOOP uint32_t sift_leaf(sheaf_sieve *sieves, const sheaf_hits *hits,
                              sheaf_lane_bounds *bounds) {
    const int k = sieves->k;
    const bool is_long = k >= SHEAF_LONG_SIEVE;
    uint32_t clogged = 0;
    for (uint32_t left = hits->has.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        sheaf_sieve *sieve = &sieves[lane];
        float last = sieve->keys[k - 1];
        if (k <= SHEAF_WIDTH)
            add_hits(sieve, hits, lane, bounds->squares[lane], SHEAF_WIDTH);
        else
            add_hits(sieve, hits, lane, bounds->squares[lane], is_long ? 0 : k);
        /* A whole leaf that leaves the keys as they were is likely one of many such. */
        clogged |= (uint32_t)(hits->chunks->matches[lane] == SHEAF_ALL_LANES && !is_long &&
                              last == sieve->keys[k - 1] && last < sheaf_key_of(INFINITY))
                   << lane;
        if (sieve->held > sheaf_sieve_room(k) - SHEAF_WIDTH ||
            (is_long && sieve->held >= k && last == sheaf_key_of(INFINITY))) {
            drop_beyond_bound(sieve);
            clogged |= (uint32_t)(sieve->held > k + SHEAF_WIDTH) << lane;
        }
        /* Once a query has set its own bound, the sieve's may be the looser. */
        double bound = sheaf_sieve_bound(sieve);
        bounds->id[lane] = bound < bounds->d2[lane] ? INT32_MAX : bounds->id[lane];
        bounds->d2[lane] = sheaf_lesser(bound, bounds->d2[lane]);
    }
    return clogged;
}

SHEAF_STEP int drain_keys(sheaf_sieve *sieve, sheaf_slot *to, int keys) {
    drop_beyond_bound(sieve);
    const int k = sieve->k, held = sieve->held;
    sieve->held = 0;
    /* A hit's place is the number of keys below its own. Those whose place is taken go last. */
    int count = k, filled = 0;
    for (int i = 0; i < k; i++)
        to[i].position = -1;
    for (int i = 0; i < held; i++) {
        sheaf_floats key = sheaf_floats_all(sheaf_key_of(sieve->waiting[i].d2));
        int place = keys;
        for (int first = 0; first < keys; first += SHEAF_FLOATS)
            place -= __builtin_popcount(
                sheaf_floats_at_most(key, sheaf_floats_load(sieve->keys + first)));
        to[place < k && to[place].position < 0 ? place : count++] = sieve->waiting[i];
    }
    if (count == held)
        return count;
    for (int i = 0; i < count; i++)
        if (to[i].position >= 0)
            to[filled++] = to[i];
    return filled;
}

SHEAF_LOOP int drain_sieve(sheaf_sieve *sieve, sheaf_slot *to) {
    if (sieve->k >= SHEAF_LONG_SIEVE) {
        drop_beyond_bound(sieve);
        int held = sieve->held;
        memcpy(to, sieve->waiting, (size_t)held * sizeof *to);
        sieve->held = 0;
        return held;
    }
    return sieve->k <= SHEAF_WIDTH ? drain_keys(sieve, to, SHEAF_WIDTH)
                                   : drain_keys(sieve, to, sheaf_sieve_keys(sieve->k));
}

#endif
