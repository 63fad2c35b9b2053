/* One warp's share of a tile: a strip of consecutive items, taken in rounds of 32.
 *
 * The producer runs once, and a round whose rows are all short is packed into the warp's stage in
 * shared memory. When the strip's start is known, the stage is copied out in whole lines, and the
 * other rounds are made again in the gaps. */
#ifndef SHEAF_PRODUCER_STRIP_H
#define SHEAF_PRODUCER_STRIP_H

#include "round.h"

namespace sheaf_detail {

constexpr unsigned TILE_WARPS = SHEAF_TILE_THREADS_ / SHEAF_WARP_SIZE;

struct strip {
    int64_t first; /* This lane's item in round 0, counted from the job's first. */
    int32_t items;
    unsigned warp;
    uint32_t long_rounds; /* A bit for each. */
    sheaf_part_ part;
};

/* For each warp, in shared memory. */
template <class P>
struct strip_stage {
    __align__(SHEAF_MOST_ALIGN_) unsigned char bytes[P::STAGE_BYTES];
    /* A long round's total. For a short one, the lanes with a record and, above, those with two. */
    uint64_t rounds[P::ROUNDS];

    __device__ typename P::record *records() {
        return reinterpret_cast<typename P::record *>(bytes);
    }
};

template <class P>
SHEAF_INLINE strip_stage<P> &own_stage(const strip &s) {
    static_assert(P::ROUNDS * P::SHORT * SHEAF_WARP_SIZE * sizeof(typename P::record) <=
                  P::STAGE_BYTES);
    __shared__ strip_stage<P> stages[TILE_WARPS];
    return stages[s.warp];
}

/* Where some records go: the first has position `start`. */
template <class Record>
struct window {
    Record *records;
    int64_t start, capacity;

    __device__ bool cuts(int64_t from, int64_t count) const {
        return sheaf_is_cut_(from, count, capacity);
    }
};

/* Copies those of `count` records, meant for position `at`, that are inside the window. */
template <class Record>
SHEAF_INLINE void write_inside(const window<Record> &w, int64_t at, const Record *from,
                               uint32_t count, unsigned thread, unsigned threads) {
    const int64_t begin = sheaf_clamp_(at, w.capacity), end = sheaf_clamp_(at + count, w.capacity);
    if (begin < end)
        write_lines(w.records + begin, from + (begin - at), (unsigned)(end - begin), thread,
                    threads);
}

/* How many of the `length` items from `first` exist. */
SHEAF_INLINE int32_t items_from(const sheaf_job_ &job, int64_t first, int64_t length) {
    return (int32_t)sheaf_clamp_(sheaf_true_count_(job.items, job.device_items) - first, length);
}

/* Shows the compiler that all lanes hold one value, so it drops its checks for divergence. */
template <class T>
SHEAF_INLINE T uniform(T value) {
    return __shfl_sync(SHEAF_ALL_LANES, value, 0);
}

SHEAF_INLINE strip strip_of(const sheaf_job_ &job, int64_t tile) {
    const uint32_t length = job.tile_items / TILE_WARPS;
    const unsigned warp = uniform(threadIdx.x / SHEAF_WARP_SIZE);
    const int64_t first = tile * job.tile_items + warp * length;
    return {first + sheaf_lane(), uniform(items_from(job, first, length)), warp, 0, {0, 0, 0}};
}

SHEAF_INLINE bool has_item(const strip &s, int round) {
    return round * (int32_t)SHEAF_WARP_SIZE < s.items - (int32_t)sheaf_lane();
}

/* Adds a row to one lane's part, and returns its length, which is zero if it is over the limit. */
SHEAF_INLINE uint32_t add_row(const sheaf_job_ &job, const strip &s, int round, uint64_t count,
                              sheaf_part_ &part) {
    const bool valid = count <= SHEAF_LONGEST_ROW_;
    if (!valid)
        job.places.board->faulty = job.first + s.first + round * SHEAF_WARP_SIZE + 1;
    part.longest = max(part.longest, valid ? (uint32_t)count : ~0U);
    part.total += valid ? count : 0;
    return valid ? (uint32_t)count : 0;
}

/* Runs the producer over a strip, and hands use(round, count, kept) each round in order. Rounds in
 * which every lane has an item go in groups, with no branch to keep their loads apart. */
template <class P, unsigned Keep, class Use>
SHEAF_INLINE void run_rounds(const sheaf_job_ &job, const typename P::data &data, const strip &s,
                             Use use) {
    int64_t item = job.first + s.first;
    int round = 0;
#pragma unroll 1
    for (; (round + P::GROUP) * (int32_t)SHEAF_WARP_SIZE <= s.items; round += P::GROUP) {
        uint64_t counts[P::GROUP];
        typename P::record kept[P::GROUP][2] = {};
#pragma unroll
        for (int k = 0; k < P::GROUP; k++, item += SHEAF_WARP_SIZE)
            counts[k] = count_item<P, Keep>(item, data, kept[k]);
#pragma unroll
        for (int k = 0; k < P::GROUP; k++)
            use(round + k, counts[k], kept[k]);
    }
#pragma unroll 1
    for (; round * (int32_t)SHEAF_WARP_SIZE < s.items; round++, item += SHEAF_WARP_SIZE) {
        typename P::record kept[2] = {};
        use(round, has_item(s, round) ? count_item<P, Keep>(item, data, kept) : 0, kept);
    }
}

/* Sets the part of a strip, and keeps no records. */
template <class P>
SHEAF_INLINE void count_strip(const sheaf_job_ &job, const typename P::data &data, strip &s) {
    sheaf_part_ mine = {0, 0, 0};
    run_rounds<P, 0>(job, data, s, [&](int round, uint64_t count, const typename P::record *) {
        add_row(job, s, round, count, mine);
    });
    s.part = {sheaf_warp_sum(mine.total), sheaf_warp_max(mine.longest), 0};
}

/* Packs a short round into the stage after `staged` records, and returns its summary. */
template <class P>
SHEAF_INLINE uint64_t stage_round(typename P::record *stage, uint32_t &staged, uint32_t count,
                                  const typename P::record *kept) {
    const unsigned one = __ballot_sync(SHEAF_ALL_LANES, count > 0);
    const unsigned two = P::SHORT > 1 ? __ballot_sync(SHEAF_ALL_LANES, count > 1) : 0;
    stage += staged + __popc(lanes_below(one)) + __popc(lanes_below(two));
#pragma unroll
    for (int j = 0; j < (int)P::SHORT; j++)
        if ((uint32_t)j < count)
            stage[j] = kept[j];
    staged += __popc(one) + __popc(two);
    return one | (uint64_t)two << 32;
}

/* Sets the part of a strip, stages its short rounds, and keeps this lane's count in the others. */
template <class P>
SHEAF_INLINE void stage_strip(const sheaf_job_ &job, const typename P::data &data, strip &s,
                              uint32_t *long_counts) {
    strip_stage<P> &stage = own_stage<P>(s);
    uint32_t staged = 0, any_two = 0;
    run_rounds<P, P::SHORT>(
        job, data, s, [&](int round, uint64_t count, const typename P::record *kept) {
            uint64_t summary;
            if (!P::FILTER && __any_sync(SHEAF_ALL_LANES, count > P::SHORT)) {
                sheaf_part_ mine = {0, s.part.longest, 0};
                long_counts[round] = add_row(job, s, round, count, mine);
                s.part.longest = mine.longest;
                s.part.total += summary = sheaf_warp_sum(mine.total);
                s.long_rounds |= 1U << round;
            } else {
                summary = stage_round<P>(stage.records(), staged, (uint32_t)count, kept);
                any_two |= (uint32_t)(summary >> 32);
            }
            if (!P::FILTER && sheaf_lane() == 0)
                stage.rounds[round] = summary;
        });
    s.part.total += staged;
    s.part.longest = max(sheaf_warp_max(s.part.longest), any_two ? 2U : min(staged, 1U));
    s.part.rerun = P::SIZED ? 0 : min(s.items, __popc(s.long_rounds) * (int32_t)SHEAF_WARP_SIZE);
    __syncwarp(); /* Lanes read what others staged. */
}

/* Calls visit(round, offset, count) for this lane's row in each round. Offsets are in the strip. */
template <class P, class Offset, class Visit>
SHEAF_INLINE void for_each_row(const strip &s, const uint32_t *long_counts, Visit visit) {
    const strip_stage<P> &stage = own_stage<P>(s);
    Offset start = 0;
    const auto short_round = [&](int r) {
        const unsigned one = (unsigned)stage.rounds[r], two = (unsigned)(stage.rounds[r] >> 32);
        visit(r, start + (unsigned)(__popc(lanes_below(one)) + __popc(lanes_below(two))),
              (one >> sheaf_lane() & 1) + (two >> sheaf_lane() & 1));
        start += (unsigned)(__popc(one) + __popc(two));
    };
#pragma unroll 1
    for (int r = 0; r * (int32_t)SHEAF_WARP_SIZE < s.items;) {
        if (sizeof(Offset) == 4 && (r + P::GROUP) * (int32_t)SHEAF_WARP_SIZE <= s.items &&
            !(s.long_rounds >> r & ((1U << P::GROUP) - 1))) {
#pragma unroll
            for (int k = 0; k < P::GROUP; k++)
                short_round(r + k);
            r += P::GROUP;
        } else if (s.long_rounds >> r & 1) {
            Offset total;
            visit(r, start + sheaf_warp_scan((Offset)long_counts[r], &total), long_counts[r]);
            start += total;
            r++;
        } else {
            short_round(r++);
        }
    }
}

/* Writes the rows' starts, and finds the one that the capacity cuts. */
template <class P>
SHEAF_INLINE void describe_rows(const sheaf_job_ &job, const strip &s, const uint32_t *long_counts,
                                const window<typename P::record> &w) {
    const bool cut = w.cuts(w.start, (int64_t)s.part.total);
    if (!job.starts && !cut)
        return;
    if (!job.counts && !cut && s.part.total <= ~0U && s.items % SHEAF_WARP_SIZE == 0) {
        int64_t *starts = job.starts + s.first;
        return for_each_row<P, uint32_t>(s, long_counts, [&](int r, uint32_t offset, uint32_t) {
            starts[r * (int)SHEAF_WARP_SIZE] = w.start + offset;
        });
    }
    for_each_row<P, int64_t>(s, long_counts, [&](int r, int64_t offset, uint32_t count) {
        const int64_t item = s.first + r * SHEAF_WARP_SIZE;
        if (job.starts && has_item(s, r))
            job.starts[item] = w.start + offset;
        if (job.counts && has_item(s, r))
            job.counts[item] = count;
        if (cut && w.cuts(w.start + offset, count)) {
            job.places.board->cut_item = item;
            job.places.board->cut_start = w.start + offset;
            job.places.board->cut_length = count;
        }
    });
}

template <class P>
SHEAF_INLINE void write_long_round(const sheaf_job_ &job, const typename P::data &data,
                                   const strip &s, const window<typename P::record> &w, int round,
                                   int64_t start, uint32_t count) {
    const int64_t item = job.first + s.first + round * SHEAF_WARP_SIZE;
    int64_t total;
    start += sheaf_warp_scan((int64_t)count, &total);
    const int64_t begin = sheaf_clamp_(start, w.capacity),
                  end = sheaf_clamp_(start + count, w.capacity);
    const cut_row row = {item, begin, (uint32_t)(begin - start), (uint32_t)(end - begin), count};
    if constexpr (P::SIZED)
        make_round<P>(job, data, w.records, row);
    else
        emit_round<P>(job, data, w.records, own_stage<P>(s).records(), row);
}

/* Lane r works out where round r starts, in the stage and in the strip. The stage goes out a piece
 * between each two long rounds, which leaves it free for them. */
template <class P>
SHEAF_INLINE void write_with_gaps(const sheaf_job_ &job, const typename P::data &data,
                                  const strip &s, const uint32_t *long_counts,
                                  const window<typename P::record> &w) {
    strip_stage<P> &stage = own_stage<P>(s);
    const unsigned lane = sheaf_lane();
    const bool is_long = s.long_rounds >> lane & 1;
    const uint64_t summary = (int32_t)(lane * SHEAF_WARP_SIZE) < s.items ? stage.rounds[lane] : 0;
    uint32_t staged;
    int64_t gaps;
    const uint32_t in_stage = sheaf_warp_scan(is_long ? 0U : __popcll(summary), &staged);
    const int64_t shift = w.start + sheaf_warp_scan(is_long ? (int64_t)summary : 0, &gaps);

    uint32_t done = 0;
    for (uint32_t rounds = s.long_rounds;; rounds &= rounds - 1) {
        const int round = __ffs((int)rounds) - 1;
        const uint32_t end = rounds ? __shfl_sync(SHEAF_ALL_LANES, in_stage, round) : staged;
        const int64_t by = rounds ? __shfl_sync(SHEAF_ALL_LANES, shift, round) : w.start + gaps;
        write_inside(w, by + done, stage.records() + done, end - done, lane, SHEAF_WARP_SIZE);
        done = end;
        if (!rounds)
            break;
    }
    __syncwarp(); /* The stage has been read. */
#pragma unroll 1
    for (uint32_t rounds = s.long_rounds; rounds; rounds &= rounds - 1) {
        const int round = __ffs((int)rounds) - 1;
        write_long_round<P>(job, data, s, w, round,
                            __shfl_sync(SHEAF_ALL_LANES, shift + in_stage, round),
                            long_counts[round]);
    }
}

template <class P>
SHEAF_INLINE void write_strip(const sheaf_job_ &job, const typename P::data &data, const strip &s,
                              const uint32_t *long_counts, const window<typename P::record> &w) {
    if ((uint64_t)w.start + job.skip >= SHEAF_TOO_MANY_)
        return;
    if constexpr (!P::FILTER)
        describe_rows<P>(job, s, long_counts, w);
    if (w.start >= w.capacity)
        return;
    if (!P::FILTER && s.long_rounds)
        write_with_gaps<P>(job, data, s, long_counts, w);
    else
        write_inside(w, w.start, own_stage<P>(s).records(), (uint32_t)s.part.total, sheaf_lane(),
                     SHEAF_WARP_SIZE);
}

} // namespace sheaf_detail

#endif
