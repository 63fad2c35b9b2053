/* Turning hits into the lengths and the tags of rows. */
#ifndef SHEAF_ROWS_WRITE_LOOPS_H
#define SHEAF_ROWS_WRITE_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

SHEAF_LOOP void count_lanes(const sheaf_hits *hits, uint32_t lengths[SHEAF_WIDTH]) {
    enum {
        BYTES =
            SHEAF_VECTOR_BYTES < sizeof(sheaf_matches) ? SHEAF_VECTOR_BYTES : sizeof(sheaf_matches)
    };
    typedef uint16_t masks __attribute__((vector_size(BYTES), aligned(2), may_alias));
    uint16_t matches[SHEAF_WIDTH];
    for (size_t v = 0; v < sizeof matches / BYTES; v++) {
        masks sums = {0};
        for (int chunk = 0; chunk < hits->has.chunks; chunk++) {
            masks bits = ((const masks *)&hits->chunks[chunk])[v];
            bits -= bits >> 1 & 0x5555;
            bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
            sums += ((bits + (bits >> 4)) & 0x0f0f) * 0x0101 >> 8;
        }
        ((masks *)matches)[v] = sums;
    }
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        lengths[lane] += matches[lane];

    uint32_t in_runs = 0;
    for (int i = 0; i < hits->has.runs; i++)
        in_runs += (uint32_t)hits->runs[i].count;
    for (uint32_t left = in_runs ? hits->has.lanes : 0; left; left &= left - 1)
        lengths[__builtin_ctz(left)] += in_runs;
}

/* Packs 16 * parent + lane for the masked lanes, and returns how many there are. */
SHEAF_STEP int pack_numbers(int32_t *to, int32_t parent, uint32_t mask) {
    int count = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        uint32_t lanes = sheaf_lanes_at(mask, lane);
        sheaf_pack(to + count, sheaf_words_from(parent * SHEAF_WIDTH + lane), lanes);
        count += __builtin_popcount(lanes);
    }
    return count;
}

/* Lists the candidates' ids, or without `ids` their positions. May write a leaf past them. */
SHEAF_STEP void list_candidates(const sheaf_hits *hits, const int32_t *ids, int32_t *to) {
    const sheaf_piece *piece = hits->pieces;
    for (const sheaf_piece *end = piece + hits->has.pieces; piece < end; piece++)
        to += ids ? sheaf_pack_words(to, ids + (int64_t)piece->leaf * SHEAF_WIDTH, SHEAF_WIDTH,
                                     piece->lanes, false)
                  : pack_numbers(to, piece->leaf, piece->lanes);
}

/* Copies 32-bit words. What follows a row is another thread's, or the caller's, so nothing is
 * written past them: the last vector overlaps the one before. `from` has room for one vector. */
SHEAF_STEP void copy_exactly(void *to, const void *from, int count) {
    const int last = count - SHEAF_FLOATS;
    if (last < 0) {
        sheaf_pack_exactly(to, sheaf_words_load(from), sheaf_first_lanes(count));
        return;
    }
    /* Three at a time, most rows take one turn. */
    for (int i = 0; i < count; i += 3 * SHEAF_FLOATS)
#pragma GCC unroll 3
        for (int k = 0; k < 3; k++) {
            int at = i + k * SHEAF_FLOATS < last ? i + k * SHEAF_FLOATS : last;
            sheaf_words_store((int32_t *)to + at, sheaf_words_load((const int32_t *)from + at));
        }
}

SHEAF_STEP int32_t *write_run(int32_t *restrict to, sheaf_run run, const int32_t *ids,
                              int32_t offset) {
    if (ids)
        for (int32_t i = 0; i < run.count; i++)
            to[i] = ids[run.first + i] + offset;
    else
        for (int32_t i = 0; i < run.count; i++)
            to[i] = run.first + i + offset;
    return to + run.count;
}

/* A usual row takes a fixed number of steps, so that there is no branch on its length. */
SHEAF_STEP void prefetch_tags(const int32_t *tags, uint32_t length) {
    enum { A_LINE = 16, STEPS = 4, MOST = 16 * A_LINE };
    size_t step = length < (STEPS - 1) * A_LINE ? length / (STEPS - 1) : A_LINE;
#pragma GCC unroll 4
    for (size_t k = 0; k < STEPS; k++)
        __builtin_prefetch(tags + k * step, 1, 2);
    for (size_t at = STEPS * A_LINE; at < length && at < MOST; at += A_LINE)
        __builtin_prefetch(tags + at, 1, 2);
}

enum { STAGED_CHUNKS = 20 };

/* Appends the matches of up to STAGED_CHUNKS chunks. Every lane is packed before any is copied,
 * since a load that spans several fresh stores must wait for them. */
SHEAF_STEP void write_matches(sheaf_row_writer *rows, uint32_t lanes, const sheaf_matches *chunks,
                              int count, const int32_t *listed) {
    _Alignas(64) int32_t staged[(SHEAF_WIDTH * STAGED_CHUNKS + 1) * SHEAF_WIDTH];
    int32_t *ends[SHEAF_WIDTH], *at = staged;
    const sheaf_row_writer *ahead = rows->ahead;
    const uint32_t coming = ahead ? ahead->lanes : 0;
    rows->ahead = NULL;
    for (uint32_t left = lanes | coming; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (coming >> lane & 1)
            prefetch_tags(ahead->next[lane], ahead->lengths[lane]);
        if (lanes >> lane & 1)
#pragma GCC unroll 2
            for (int chunk = 0; chunk < count; chunk++)
                at += sheaf_pack_words(at, listed + chunk * SHEAF_WIDTH, SHEAF_WIDTH,
                                       chunks[chunk].matches[lane], false);
        ends[lane] = at;
    }
    at = staged;
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes), matched = (int)(ends[lane] - at);
        copy_exactly(rows->next[lane], at, matched);
        rows->next[lane] += matched;
        at += matched;
    }
}

SHEAF_LOOP void write_hits(void *data, const sheaf_hits *hits) {
    sheaf_row_writer *rows = data;
    const int32_t *ids = rows->tags->positions ? NULL : rows->tree->ids;
    const int32_t offset = hits->has.image ? sheaf_tag_offset(rows->tags, hits->has.image) : 0;
    const uint32_t lanes = hits->has.lanes & rows->lanes;
    _Alignas(64) int32_t listed[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, ids, listed);
    for (int i = 0; offset && i < hits->has.chunks * SHEAF_WIDTH; i += SHEAF_FLOATS)
        sheaf_words_store(listed + i, (sheaf_words)((sheaf_unsigned)sheaf_words_load(listed + i) +
                                                    (uint32_t)offset));
    for (int first = 0; first < hits->has.chunks; first += STAGED_CHUNKS)
        write_matches(rows, lanes, hits->chunks + first,
                      (int)sheaf_least(hits->has.chunks - first, STAGED_CHUNKS),
                      listed + first * SHEAF_WIDTH);
    for (uint32_t left = hits->has.runs ? lanes : 0; left; left &= left - 1)
        for (int i = 0, lane = __builtin_ctz(left); i < hits->has.runs; i++)
            rows->next[lane] = write_run(rows->next[lane], hits->runs[i], ids, offset);
    if (!ids && !hits->has.image)
        for (uint32_t left = lanes; left; left &= left - 1)
            rows->bare_end[__builtin_ctz(left)] = rows->next[__builtin_ctz(left)];
}

SHEAF_LOOP void spread_hits(const sheaf_hits *hits, sheaf_lane_use *use, void *data) {
    _Alignas(64) int32_t listed[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    _Alignas(64) int32_t matched[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, NULL, listed);
    for (uint32_t left = hits->has.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left), count = 0;
        for (int chunk = 0; chunk < hits->has.chunks; chunk++)
            count += sheaf_pack_words(matched + count, listed + chunk * SHEAF_WIDTH, SHEAF_WIDTH,
                                      hits->chunks[chunk].matches[lane], false);
        use(data, lane, matched, count);
    }
}

#endif
