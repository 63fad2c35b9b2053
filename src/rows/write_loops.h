/* Turning hits into the tags of rows. */
#ifndef SHEAF_ROWS_WRITE_LOOPS_H
#define SHEAF_ROWS_WRITE_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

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
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        int at = i < last ? i : last;
        sheaf_words_store((int32_t *)to + at, sheaf_words_load((const int32_t *)from + at));
    }
}

SHEAF_STEP int32_t *write_matches(int32_t *to, const sheaf_hits *hits, int lane,
                                  const int32_t *listed) {
    const sheaf_matches *chunk = hits->chunks, *end = chunk + hits->has.chunks;
    if (SHEAF_CHEAP_EXACT_PACK) {
        for (; chunk < end; chunk++, listed += SHEAF_WIDTH)
            to += sheaf_pack_words(to, listed, SHEAF_WIDTH, chunk->matches[lane], true);
        return to;
    }
    _Alignas(64) int32_t staged[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    int32_t *at = staged;
    for (; chunk < end; chunk++, listed += SHEAF_WIDTH)
        at += sheaf_pack_words(at, listed, SHEAF_WIDTH, chunk->matches[lane], false);
    copy_exactly(to, staged, (int)(at - staged));
    return to + (at - staged);
}

SHEAF_STEP int32_t *write_run(int32_t *to, sheaf_run run, const int32_t *ids) {
    if (ids)
        memcpy(to, ids + run.first, (size_t)run.count * sizeof *to);
    else
        for (int32_t i = 0; i < run.count; i++)
            to[i] = run.first + i;
    return to + run.count;
}

SHEAF_LOOP void write_hits(void *data, const sheaf_hits *hits) {
    sheaf_row_writer *rows = data;
    const int32_t *ids = rows->tags->positions ? NULL : rows->tree->ids;
    const int32_t offset = hits->has.image ? sheaf_tag_offset(rows->tags, hits->has.image) : 0;
    _Alignas(64) int32_t listed[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, ids, listed);
    for (uint32_t left = hits->has.lanes & rows->lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        int32_t *to = write_matches(rows->next[lane], hits, lane, listed);
        for (int i = 0; i < hits->has.runs; i++)
            to = write_run(to, hits->runs[i], ids);
        for (int32_t *tag = rows->next[lane]; offset && tag < to; tag++)
            *tag += offset;
        if (!hits->has.image)
            rows->bare_end[lane] = to;
        rows->next[lane] = to;
    }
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
