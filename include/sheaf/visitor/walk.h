/* A visitor's kernel that walks the tree, and its launch. */
#ifndef SHEAF_VISITOR_WALK_H
#define SHEAF_VISITOR_WALK_H

#include "../kernel/atomic.h"
#include "../producer/job.h"
#include "../query/warp.h"
#include "hit.h"
#include "job.h"

namespace sheaf_detail {

SHEAF_INLINE void add_to_tally(const sheaf_fold_walk_ &job, uint32_t hits, uint32_t tests) {
    const uint64_t all_hits = sheaf_warp_sum((uint64_t)hits), longest = sheaf_warp_max(hits);
    const uint64_t all_tests = sheaf_warp_sum((uint64_t)tests);
    if (sheaf_lane())
        return;
    sheaf_atomic_add(&job.tally->hits, all_hits);
    sheaf_atomic_add(&job.tally->tests, all_tests);
    if (longest > sheaf_atomic_load(&job.tally->longest))
        sheaf_atomic_max(&job.tally->longest, longest);
    if (!blockIdx.x && !threadIdx.x) {
        job.tally->finite_points = sheaf_view_finite(&job.tree);
        job.tally->finite_queries = sheaf_view_finite(&job.queries);
    }
}

/* The position of this lane's query, or -1. */
SHEAF_INLINE int32_t query_of_lane(const sheaf_fold_walk_ &job) {
    const int64_t warp =
        ((int64_t)blockIdx.x * SHEAF_VISITOR_THREADS_ + threadIdx.x) / SHEAF_WARP_SIZE;
    const int64_t position = (warp << job.group_bits) + sheaf_lane();
    return sheaf_lane() >> job.group_bits || position >= job.queries.count ? -1 : (int32_t)position;
}

/* The greatest square that is within a radius. */
SHEAF_INLINE double limit_of(const sheaf_fold_walk_ &job, double radius) {
    return job.strict ? sheaf_square_below(radius * radius) : radius * radius;
}

SHEAF_INLINE bool obeys_rule(const sheaf_fold_walk_ &job, int32_t position,
                             const sheaf_neighbour &found) {
    const double own = job.values[position], other = job.values[found.position];
    return found.square <= limit_of(job, job.rule == SHEAF_TABLE_RULE_
                                             ? job.table[(int32_t)own * job.types + (int32_t)other]
                                         : job.rule == SHEAF_SUM_RULE_ ? own + other
                                                                       : sheaf_greater(own, other));
}

SHEAF_INLINE sheaf_hit hit_of(const sheaf_fold_walk_ &job, int32_t query,
                              const sheaf_neighbour &found) {
    sheaf_hit hit = {query, found.index, found.distance, {}, {}};
    for (int a = 0; a < 3; a++) {
        hit.vector[a] = job.vectors ? found.vector[a] : (double)NAN;
        hit.shift[a] = job.shifts ? found.shift[a] : 0;
    }
    return hit;
}

template <class Data, class Accumulator, auto OnHit>
SHEAF_INLINE void fold_walk(const sheaf_fold_walk_ &job, const Data &data) {
    __shared__ sheaf_warp_stage stages[SHEAF_VISITOR_THREADS_ / SHEAF_WARP_SIZE];
    const int32_t position = query_of_lane(job);
    sheaf_region ball = sheaf_ball_around_(
        &job.tree, &job.queries, position,
        job.values && !job.rule && position >= 0 ? job.values[position] : job.radius);
    const int32_t query = ball.index;
    ball.limit_ = limit_of(job, ball.radius_);

    Accumulator folded = *static_cast<const Accumulator *>(job.start);
    uint32_t hits = 0;
    warp_walk walk(ball, &stages[threadIdx.x / SHEAF_WARP_SIZE]);
    while (walk.advance()) {
        const int32_t least = job.half ? query + (walk.image() < 0) : 0;
        const int32_t self = job.exclude_self && !walk.image() ? query : -1;
        for (sheaf_neighbour found; walk.peek(&found); walk.pop())
            if (found.index >= least && found.index != self &&
                (!job.rule || obeys_rule(job, position, found))) {
                const sheaf_hit hit = hit_of(job, query, found);
                OnHit(&hit, &data, &folded);
                hits++;
            }
    }
    if (query >= 0)
        static_cast<Accumulator *>(job.accumulators)[query] = folded;
    if (job.tally)
        add_to_tally(job, hits, walk.candidates);
}

#ifndef __CUDACC_RTC__
/* A visitor's `on_gpu`. */
template <class Data, auto FoldRows, auto FoldWalk>
static int launch_visitor(const sheaf_producer *, int kernel, const sheaf_job_ *, const void *data,
                          unsigned blocks, void *stream) {
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(SHEAF_VISITOR_THREADS_);
    config.stream = static_cast<cudaStream_t>(stream);
    const sheaf_fold_call_ *call = static_cast<const sheaf_fold_call_ *>(data);
    const Data &own = *static_cast<const Data *>(call->data);
    return kernel == SHEAF_FOLD_ROWS_
               ? cudaLaunchKernelEx(&config, FoldRows,
                                    *static_cast<const sheaf_fold_rows_ *>(call->job), own)
               : cudaLaunchKernelEx(&config, FoldWalk,
                                    *static_cast<const sheaf_fold_walk_ *>(call->job), own);
}
#endif

} // namespace sheaf_detail

#endif
