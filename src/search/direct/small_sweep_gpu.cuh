/* A warp sweeps one query's cloud. Keys thin the points to candidates, the cell gives each a block
 * of images, and the lanes share those out and test them by the formula. Hits come by rising index,
 * and a point's images in the order of the basis. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_SWEEP_GPU_CUH
#define SHEAF_SEARCH_DIRECT_SMALL_SWEEP_GPU_CUH

#include "rows/emit/entry.h"
#include "search/direct/small_keys_gpu.cuh"

/* What the first kernel finds out for a query. */
struct alignas(16) small_row {
    int32_t first, end; /* The points to sweep. */
    int32_t cell, unused;
    point_key key;
};

struct alignas(8) logged_hit {
    int32_t point, image;
};

struct small_job {
    sheaf_small small;
    small_row *rows;
    uint32_t *keys;
    sheaf_totals *totals;
    uint64_t *greatest_radius; /* Its bits, for a pair rule. */
    uint32_t *lengths;         /* Before a cap, except for the nearest. */
    /* The count leaves each row's hits in this many slots, if they fit, to spare the fill a sweep.
     */
    logged_hit *log;
    uint32_t slots;
    int32_t most_points; /* In a cloud. */
};

struct sweep_stage {
    sheaf_small_cell cell;
    int32_t queue[KEY_TILE + WARP];
};

struct sweeper {
    sheaf_site query;
    int32_t index;
    small_row row;
    double limit; /* The greatest square that is still wanted. A sink may lower it. */
    bool done;    /* A sink may set it. */
};

SHEAF_INLINE sheaf_site load_site(const sheaf_site *sites, int32_t i) {
    return *(const sheaf_site *)__builtin_assume_aligned(sites + i, sizeof *sites);
}

/* Each lane that is `live` brings an image of a point. The sink gets sink(entry, hit). */
template <class Sink>
SHEAF_INLINE void test_image(const sheaf_scope &scope, const sweeper &s, int32_t point,
                             const sheaf_site &site, const sheaf_image &image, bool live,
                             Sink &sink) {
    sheaf_entry entry = {point, point, image.code, {0, 0, 0}, 0};
    entry.d2 = sheaf_vector_between(s.query.xyz, site.xyz, image.move, entry.vector);
    bool hit = live && entry.d2 <= s.limit && sheaf_small_keeps(&scope, s.index, point, image.code);
    if (sheaf_has_pair_rule(&scope))
        hit = hit && entry.d2 <= sheaf_pair_limit(&scope, s.query.value, site.value);
    sink(entry, hit);
}

/* The quotient of two numbers under 2^20. */
SHEAF_INLINE int32_t small_quotient(int32_t a, int32_t b) {
    return (int32_t)__fdividef((float)a + 0.5f, (float)b);
}

SHEAF_INLINE sheaf_image image_in(const sheaf_small_cell &cell, const int32_t steps[3]) {
    int32_t cells[3];
#pragma unroll
    for (int k = 0; k < 3; k++)
        cells[k] = steps[0] * cell.basis.shifts[0][k] + steps[1] * cell.basis.shifts[1][k] +
                   steps[2] * cell.basis.shifts[2][k];
    sheaf_image image;
    /* Only an image that is out of reach overflows. */
    image.code =
        (int32_t)(((uint32_t)cells[0] * SHEAF_IMAGE_BASE + cells[1]) * SHEAF_IMAGE_BASE + cells[2]);
    sheaf_lattice_move(&cell.lattice, cells, image.move);
    return image;
}

/* Each lane brings a point, which is one of the cloud's even if it is not `live`. */
template <bool PERIODIC, class Sink>
SHEAF_INLINE void test_points(const small_job &job, const sheaf_small_cell &cell, const sweeper &s,
                              int32_t point, bool live, Sink &sink) {
    const sheaf_scope &scope = job.small.scope;
    const sheaf_site site = load_site(job.small.points.sites, point);
    if (!PERIODIC || !cell.lattice.periodic) {
        test_image(scope, s, point, site, {0, {0, 0, 0}}, live, sink);
        return;
    }
    const double radius = sheaf_pair_radius(&scope, s.query.value, site.value);
    const double apart[3] = {site.xyz[0] - s.query.xyz[0], site.xyz[1] - s.query.xyz[1],
                             site.xyz[2] - s.query.xyz[2]};
    int32_t lo[3], size[3], count = live;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        const double beyond = sheaf_inner(cell.basis.dual[a], apart);
        const double span = sheaf_span_in(&cell, a, radius);
        const bool finite = fabs(beyond) < 0x1p30;
        lo[a] = finite ? (int32_t)ceil(-beyond - span) : 0;
        size[a] = finite ? (int32_t)floor(span - beyond) - lo[a] + 1 : 0;
        count *= size[a];
    }
    if (!__any_sync(ALL_LANES, count > 1)) {
        test_image(scope, s, point, site, image_in(cell, lo), count, sink);
        return;
    }
    int32_t total;
    const int32_t start = sheaf_warp_scan(count, &total);
    for (int32_t base = 0; base < total; base += WARP) {
        const int32_t number = min(base + (int32_t)sheaf_lane(), total - 1);
        int owner = 0; /* The last lane whose images start at or before this one. */
#pragma unroll
        for (int step = WARP / 2; step; step /= 2)
            owner += __shfl_sync(ALL_LANES, start, owner + step) <= number ? step : 0;
        int32_t left = number - __shfl_sync(ALL_LANES, start, owner), steps[3];
#pragma unroll
        for (int a = 2; a >= 0; a--) {
            const int32_t side = a ? __shfl_sync(ALL_LANES, size[a], owner) : 0;
            const int32_t rest = a ? small_quotient(left, side) : 0;
            steps[a] = __shfl_sync(ALL_LANES, lo[a], owner) + left - rest * side;
            left = rest;
        }
        const int32_t owned = __shfl_sync(ALL_LANES, point, owner);
        test_image(scope, s, owned, load_site(job.small.points.sites, owned), image_in(cell, steps),
                   base + (int32_t)sheaf_lane() < total, sink);
    }
}

/* Adds to the queue the points of a tile whose keys are within the limit. Returns how many. */
SHEAF_INLINE int32_t queue_tile(const small_job &job, const small_row &row, int32_t limit,
                                int64_t tile, int32_t *queue) {
    const int64_t own = tile + sheaf_lane() * WARP;
    const int from = (int)min(max(row.first - own, (int64_t)0), (int64_t)WARP);
    const int to = (int)min(max(row.end - own, (int64_t)from), (int64_t)WARP);
    uint32_t bits = keys_within(row.key.bytes, limit, job.keys + tile) &
                    (uint32_t)(((uint64_t)1 << to) - ((uint64_t)1 << from));
    int32_t total;
    const int32_t count = __popc(bits);
    for (queue += sheaf_warp_scan(count, &total) + count; bits;)
        *--queue = (int32_t)own + take_highest(&bits);
    return total;
}

/* Returns the greatest radius that the query has with any point. */
SHEAF_INLINE double load_query(const small_job &job, int32_t index, sweeper *s) {
    const sheaf_scope &scope = job.small.scope;
    s->index = index;
    s->row = job.rows[index];
    s->query = load_site(job.small.queries.sites, index);
    double reach = sheaf_own_radius(&scope, s->query.value);
    if (sheaf_has_pair_rule(&scope))
        reach = sheaf_reach_radius(&scope, reach, __longlong_as_double(*job.greatest_radius));
    s->limit = sheaf_limit_of(&scope, reach);
    s->done = false;
    return reach;
}

template <bool PERIODIC, class Sink>
SHEAF_INLINE void sweep(const small_job &job, sweep_stage *stage, sweeper *s, double reach,
                        Sink sink) {
    enum { FEW = 3 * WARP }; /* Points that are sooner tested than thinned. */
    const small_row &row = s->row;
    const int32_t lane = (int32_t)sheaf_lane();
    if (PERIODIC) {
        const uint64_t *from = (const uint64_t *)(job.small.made + row.cell);
        for (uint32_t k = lane; k < sizeof stage->cell / sizeof *from; k += WARP)
            ((uint64_t *)&stage->cell)[k] = from[k];
        __syncwarp();
    }
    if (row.end - row.first <= FEW || row.key.stretch == 0) {
        for (int32_t left = row.end - row.first; left > 0 && !s->done; left -= WARP)
            test_points<PERIODIC>(job, stage->cell, *s, row.end - max(left - lane, 1), lane < left,
                                  sink);
        return;
    }
    const int32_t limit = key_limit(row.key, reach);
    int32_t head = 0, tail = 0;
    for (int64_t tile = row.first / KEY_TILE * KEY_TILE; tile < row.end && !s->done;) {
        const int32_t waiting = lane < tail - head ? stage->queue[head + lane] : 0;
        __syncwarp();
        tail -= head;
        if (lane < tail)
            stage->queue[lane] = waiting;
        tail += queue_tile(job, row, limit, tile, stage->queue + tail);
        __syncwarp();
        tile += KEY_TILE;
        /* Too few for every lane wait for the next tile's. */
        const int32_t least = tile < row.end ? WARP : 1;
        for (head = 0; tail - head >= least && !s->done; head += WARP)
            test_points<PERIODIC>(job, stage->cell, *s, stage->queue[min(head + lane, tail - 1)],
                                  head + lane < tail, sink);
    }
}

/* The k-th least of the lanes' numbers, which are under 2^31. */
SHEAF_INLINE int32_t kth_in_warp(int32_t own, int k) {
    int32_t kth = 0;
#pragma unroll
    for (int32_t bit = 1 << 30; bit; bit >>= 1)
        kth |= __popc(__ballot_sync(ALL_LANES, own < (kth | bit))) < k ? bit : 0;
    return kth;
}

/* A sweep of open space for the k nearest, up to 32. Each lane keeps the least of the squares that
 * it has seen. At least k points are within the k-th of those, and few more, so only they are
 * tested. Squares are compared by their leading words. */
template <class Sink>
SHEAF_INLINE void sweep_nearest(const small_job &job, sweep_stage *stage, sweeper *s, int k,
                                Sink sink) {
    enum { NO_SQUARE = 0x7ff80000, SAME_ROOT = 1 };
    const int32_t lane = (int32_t)sheaf_lane();
    const double none[3] = {0, 0, 0};
    int32_t least = NO_SQUARE, *queue = stage->queue;
    for (int32_t left = s->row.end - s->row.first; left > 0; left -= KEY_TILE) {
        const int32_t first = s->row.end - left, count = min(left, (int32_t)KEY_TILE);
#pragma unroll 4
        for (int32_t n = lane; n < count; n += WARP) {
            double vector[3];
            const double d2 = sheaf_vector_between(
                s->query.xyz, load_site(job.small.points.sites, first + n).xyz, none, vector);
            const bool kept =
                d2 == d2 && sheaf_small_keeps(&job.small.scope, s->index, first + n, 0);
            queue[n] = kept ? (int32_t)(__double_as_longlong(d2) >> 32) : (int32_t)NO_SQUARE;
            least = min(least, queue[n]);
        }
        const int32_t bound = count > k ? kth_in_warp(least, k) + SAME_ROOT : (int32_t)NO_SQUARE;
        int32_t tail = 0;
        for (int32_t n = lane; n - lane < count; n += WARP) {
            const bool near = n < count && queue[n] <= bound;
            const uint32_t lanes = __ballot_sync(ALL_LANES, near);
            __syncwarp(); /* The points take the places of squares that have been read. */
            if (near)
                queue[tail + rank_in(lanes)] = first + n;
            tail += __popc(lanes);
        }
        __syncwarp();
        for (int32_t head = 0; head < tail; head += WARP)
            test_points<false>(job, stage->cell, *s, queue[min(head + lane, tail - 1)],
                               head + lane < tail, sink);
        __syncwarp();
    }
}

#endif
