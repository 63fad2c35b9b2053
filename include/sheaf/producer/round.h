/* The two kinds of producer, and how each writes a round of 32 items whose rows may be long. */
#ifndef SHEAF_PRODUCER_ROUND_H
#define SHEAF_PRODUCER_ROUND_H

#include "../kernel/stage.h"
#include "job.h"

namespace sheaf_detail {

template <class Data, class Record, int Group = 4>
struct kind {
    using data = Data;
    using record = Record;
    static constexpr unsigned STAGE_BYTES = SHEAF_STAGE_BYTES_;
    static constexpr int ROUNDS = SHEAF_ROUNDS_(sizeof(Record));
    /* This many rounds run back to back, so that their loads overlap. */
    static constexpr int GROUP = ROUNDS < Group ? ROUNDS : Group;
    /* A row is short, and kept from the first run, up to this length. */
    static constexpr unsigned SHORT = STAGE_BYTES / SHEAF_WARP_SIZE / sizeof(Record) < 2
                                          ? STAGE_BYTES / SHEAF_WARP_SIZE / sizeof(Record)
                                          : 2;
    /* Set by the library's own selections: no row is longer than one, and none is described. */
    static constexpr bool FILTER = false;
    /* Whether a record may be made for any item, so that its loads need not wait for the count. */
    static constexpr bool EAGER = false;
};

/* These are the P of the kernels. The loops in a plain producer keep its rounds apart anyway, and
 * more copies of a costly one would not fit the instruction cache. */
template <class Data, class Emitter, auto Produce>
struct plain : kind<Data, decltype(Emitter::last_), 2> {
    using emitter = Emitter;
    static constexpr bool SIZED = false;
    SHEAF_INLINE void produce(int64_t item, const Data *in, Emitter *out) {
        Produce(item, in, out);
    }
};

template <class Data, class Record, auto Count, auto Make>
struct sized : kind<Data, Record> {
    static constexpr bool SIZED = true;
    SHEAF_INLINE int64_t count(int64_t item, const Data *in) { return Count(item, in); }
    SHEAF_INLINE Record make(int64_t item, int64_t j, const Data *in) { return Make(item, j, in); }
};

/* Returns an item's count. If that is at most Keep, `kept` gets its records. */
template <class P, unsigned Keep>
SHEAF_INLINE uint64_t count_item(int64_t item, const typename P::data &data,
                                 typename P::record kept[2]) {
    if constexpr (P::SIZED) {
        const uint64_t count = (uint64_t)P::count(item, &data);
#pragma unroll
        for (int j = 0; j < (int)Keep; j++)
            if (P::EAGER || j < (int64_t)count)
                kept[j] = P::make(item, j, &data);
        return count;
    } else {
        typename P::emitter out = {};
        P::produce(item, &data, &out);
        kept[0] = (uint32_t)out.position_ == 2 ? out.before_last_ : out.last_;
        kept[1] = out.last_;
        return out.position_;
    }
}

/* The part of one lane's row that is inside the window. */
struct cut_row {
    int64_t item;
    int64_t position; /* Of the part. */
    uint32_t skipped, length, whole;
};

/* Each lane runs its item again. Rows that are written a lane each touch 32 sectors at every step,
 * so a round that fits goes through shared memory. */
template <class P>
SHEAF_INLINE void emit_round(const sheaf_job_ &job, const typename P::data &data,
                             typename P::record *records, typename P::record *stage, cut_row row) {
    const int64_t first = __shfl_sync(SHEAF_ALL_LANES, row.position, 0);
    const int64_t total =
        __shfl_sync(SHEAF_ALL_LANES, row.position + row.length, SHEAF_WARP_SIZE - 1) - first;
    const bool staged = total <= (int64_t)(P::STAGE_BYTES / sizeof *stage);
    if (row.length) {
        typename P::emitter out = {};
        out.to_ = staged ? stage + (row.position - first) : records + row.position;
        out.place_ = 0 - row.skipped;
        out.row_room_ = row.length;
        P::produce(row.item, &data, &out);
        if (out.place_ + row.skipped != row.whole)
            job.places.board->unsteady = row.item + 1;
    }
    if (staged) {
        __syncwarp();
        write_lines(records + first, stage, (unsigned)total, sheaf_lane(), SHEAF_WARP_SIZE);
        __syncwarp(); /* The next round reuses the stage. */
    }
}

/* Leaves a huge row for fill_segment. Every lane has the same row. */
SHEAF_INLINE void post_segments(const sheaf_job_ &job, cut_row row) {
    const uint32_t size = 1U << job.segment_bits, count = row.length >> job.segment_bits;
    sheaf_segment_ *segments = job.segments + (row.position >> job.segment_bits);
    for (uint32_t k = sheaf_lane(); k < count; k += SHEAF_WARP_SIZE)
        segments[k] = {row.item, row.position + k * size, row.skipped + k * size,
                       k + 1 < count ? size : row.length - k * size};
}

/* Lanes take records, not rows, so writes are consecutive whatever the lengths. A row of a warp's
 * width or more is shared out directly; in the rest, each lane searches for the row of its record.
 */
template <class P>
SHEAF_INLINE void make_round(const sheaf_job_ &job, const typename P::data &data,
                             typename P::record *records, cut_row row) {
    const unsigned lane = sheaf_lane();
    const bool wide = row.length >= SHEAF_WARP_SIZE;
    for (unsigned rows = __ballot_sync(SHEAF_ALL_LANES, wide); rows; rows &= rows - 1) {
        const int owner = __ffs((int)rows) - 1;
        const cut_row shared = {row.item - lane + owner,
                                __shfl_sync(SHEAF_ALL_LANES, row.position, owner),
                                __shfl_sync(SHEAF_ALL_LANES, row.skipped, owner),
                                __shfl_sync(SHEAF_ALL_LANES, row.length, owner), 0};
        if (job.segments && shared.length >> job.segment_bits) {
            post_segments(job, shared);
            continue;
        }
        typename P::record *to = records + shared.position;
        for (uint32_t j = lane; j < shared.length; j += SHEAF_WARP_SIZE)
            to[j] = P::make(shared.item, shared.skipped + j, &data);
    }

    uint32_t total;
    const uint32_t before = sheaf_warp_scan(wide ? 0 : row.length, &total);
    /* What to add to a record's number among the narrow rows, for its j and for its position. */
    const uint32_t to_j = row.skipped - before;
    const int64_t to_position = row.position - before;
    for (uint32_t k = lane; k - lane < total; k += SHEAF_WARP_SIZE) {
        int owner = 0;
#pragma unroll
        for (int step = SHEAF_WARP_SIZE / 2; step; step /= 2)
            owner += __shfl_sync(SHEAF_ALL_LANES, before, owner + step) <= k ? step : 0;
        const uint32_t j = k + __shfl_sync(SHEAF_ALL_LANES, to_j, owner);
        const int64_t position = k + __shfl_sync(SHEAF_ALL_LANES, to_position, owner);
        if (k < total)
            records[position] = P::make(row.item - lane + owner, j, &data);
    }
}

} // namespace sheaf_detail

#endif
