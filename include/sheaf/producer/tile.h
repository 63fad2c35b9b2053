/* The bodies of a producer's kernels. A block takes one tile. Only the first has atomics. */
#ifndef SHEAF_PRODUCER_TILE_H
#define SHEAF_PRODUCER_TILE_H

#include "place.h"
#include "strip.h"

namespace sheaf_detail {

SHEAF_INLINE void prefetch_tile(const sheaf_job_ &job) {
    if (job.input)
        prefetch_ahead(job.input + job.first * job.input_stride, job.input_stride, job.items,
                       job.device_items, job.tile_items, job.ahead);
}

template <class P>
SHEAF_INLINE window<typename P::record> result_window(const sheaf_job_ &job, uint64_t start) {
    return {static_cast<typename P::record *>(job.records), (int64_t)(start - job.skip),
            job.capacity};
}

/* Append, reserve and single-pass. */
template <class P>
SHEAF_INLINE void one_pass(const sheaf_job_ &job, const typename P::data &data) {
    prefetch_tile(job);
    const int64_t tile = tile_number(job.places);
    strip s = strip_of(job, tile);
    uint32_t long_counts[P::ROUNDS];
    stage_strip<P>(job, data, s, long_counts);
    write_strip<P>(job, data, s, long_counts,
                   result_window<P>(job, place(job.places, tile, s.part)));
}

SHEAF_INLINE uint64_t record_part(const sheaf_job_ &job, sheaf_part_ whole) {
    if (sheaf_lane() == 0)
        job.parts[blockIdx.x] = whole;
    return 0;
}

/* The first pass of two-pass. */
template <class P>
SHEAF_INLINE void count_tile(const sheaf_job_ &job, const typename P::data &data) {
    prefetch_tile(job);
    strip s = strip_of(job, blockIdx.x);
    count_strip<P>(job, data, s);
    uint64_t total;
    share_out(s.part, &total, [&](sheaf_part_ whole) { return record_part(job, whole); });
}

/* Moves a saved tile into the result, and its rows' starts with it. */
template <class Record>
SHEAF_INLINE void restore_tile(const sheaf_job_ &job, const window<Record> &w, const Record *slots,
                               int64_t total) {
    write_inside(w, w.start, slots, (uint32_t)total, threadIdx.x, SHEAF_TILE_THREADS_);
    if (!job.starts)
        return;
    const int64_t first = (int64_t)blockIdx.x * job.tile_items;
    const int32_t items = items_from(job, first, job.tile_items);
#pragma unroll 4
    for (int32_t i = (int32_t)threadIdx.x; i < items; i += SHEAF_TILE_THREADS_)
        job.starts[first + i] += w.start;
}

/* Both passes of speculative, which saves each tile that fits its slots and later runs only the
 * others. With no slots, the second pass of two-pass. */
template <class P>
SHEAF_INLINE void fill_tile(const sheaf_job_ &job, const typename P::data &data) {
    using record = typename P::record;
    const int64_t tile = blockIdx.x;
    record *slots = reinterpret_cast<record *>(job.slots) + tile * job.slot_count;
    window<record> w = {slots, 0, job.slot_count};
    uint64_t counted = 0;
    if (!job.saving) {
        counted = job.parts[tile].total;
        w = result_window<P>(job, job.tile_starts[tile]);
        if (w.start > w.capacity && !job.starts)
            return;
        /* Only a run can find the row that the capacity cuts. */
        if (job.slot_count && counted <= (uint64_t)job.slot_count &&
            !w.cuts(w.start, (int64_t)counted))
            return restore_tile(job, w, slots, (int64_t)counted);
    }
    if (job.saving || !job.slot_count)
        prefetch_tile(job);
    strip s = strip_of(job, tile);
    uint32_t long_counts[P::ROUNDS];
    stage_strip<P>(job, data, s, long_counts);
    uint64_t total;
    w.start += (int64_t)share_out(s.part, &total, [&](sheaf_part_ whole) {
        return job.saving ? record_part(job, whole) : 0;
    });
    if (job.saving ? total <= (uint64_t)job.slot_count : total == counted)
        write_strip<P>(job, data, s, long_counts, w);
    else if (!job.saving)
        job.places.board->unsteady = job.first + tile * job.tile_items + 1;
}

/* Follows the pass that writes, with a block for each place in the table of segments. */
template <class P>
SHEAF_INLINE void fill_segment([[maybe_unused]] const sheaf_job_ &job,
                               [[maybe_unused]] const typename P::data &data) {
    if constexpr (P::SIZED) {
        const sheaf_segment_ segment = job.segments[blockIdx.x];
        auto *to = static_cast<typename P::record *>(job.records) + segment.position;
        /* Threads are offset so that each warp writes whole cache lines. */
        const int64_t skew = segment.position % SHEAF_WARP_SIZE;
        for (int64_t j = threadIdx.x - skew; j < segment.length; j += SHEAF_TILE_THREADS_)
            if (j >= 0)
                to[j] = P::make(segment.item, segment.first + j, &data);
    }
}

#ifndef __CUDACC_RTC__
/* A producer's `on_gpu`. Its kernels are given in the order of their numbers. */
template <class Data, auto... Kernels>
static int launch(const sheaf_producer *, int kernel, const sheaf_job_ *job, const void *data,
                  unsigned blocks, void *stream) {
    void (*const kernels[])(sheaf_job_, Data) = {Kernels...};
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(SHEAF_TILE_THREADS_);
    config.stream = static_cast<cudaStream_t>(stream);
    return cudaLaunchKernelEx(&config, kernels[kernel], *job, *static_cast<const Data *>(data));
}
#endif

} // namespace sheaf_detail

#endif
