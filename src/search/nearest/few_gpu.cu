/* Rows of up to 48 nearest, from the top-k lists of few_gpu.cuh. A query is left to many_gpu.cu if
 * its list ends in a tie or at the radius, if it may reach a periodic image, or if its warp gave
 * up. */
#include "search/nearest/few_gpu.cuh"

#include "rows/emit/deal_gpu.cuh"
#include "search/nearest/nearest_gpu.cuh"
#include "search/walk/pass_gpu.cuh"

/* Past this many, a warp for each query is quicker. */
enum { MOST_FEW = 48 };

/* A row whose entries are dealt to the lanes. An entry's number is added to `start` and `place`. */
struct alignas(16) dealt_list {
    int64_t start;
    int32_t place, lane;
};

/* A block is one warp. The spare word in each line of keys spreads a list over the banks. */
template <class Real, int SIZE>
struct list_stage {
    int32_t leaves[MOST_LEAVES];
    union {
        few_stage<Real> walk;
        struct {
            uint32_t keys[SIZE - 1][WARP + 1];
            dealt_list rows[WARP];
            vector_stage vectors;
        };
    };
};

SHEAF_INLINE int32_t position_of(const int32_t *leaves, uint32_t key) {
    return leaves[key % KEY_STEP / WARP] * WARP + (int32_t)(key % WARP);
}

/* Whether an image of the `tree`'s box may be as near to a query as the square that has this key.
 */
SHEAF_INLINE bool reaches_images(const gpu_search &search, const sheaf_bounds &tree,
                                 int32_t position, uint32_t key) {
    const sheaf_lattice *lattice = sheaf_lattice_at(&search.scope, position);
    const double r2 = __uint_as_float(min(step_of(key) + 2 * KEY_STEP, __float_as_uint(INFINITY)));
    const sheaf_bounds query = bounds_of(box_of(load_point<double>(search.queries, position)));
    sheaf_images images = sheaf_images_start();
    while (sheaf_images_widen(&search.scope, lattice, &query, sqrt(r2), &images))
        for (sheaf_image image; sheaf_images_next(lattice, &images, &image);)
            if (sheaf_nearest_square(query.lo, query.hi, tree.lo, tree.hi, image.move) <= r2)
                return true;
    return false;
}

/* Moves each key whose bit is in `places` down to its exact place, as an insertion sort would. */
template <class Stage>
SHEAF_INLINE void insert_exactly(const gpu_search &search, Stage *stage, int32_t position,
                                 sheaf_sort sort, int first, uint64_t places) {
    sheaf_query query;
    sheaf_query_load(&search.scope, position, &query);
    auto slot_of = [&](uint32_t key) {
        int32_t point = position_of(stage->leaves, key);
        return sheaf_slot{sheaf_entry_at(&search.scope, &query, point, 0).d2, point, 0};
    };
    for (; places; places &= places - 1) {
        int place = __ffsll((long long)places) - 1;
        const uint32_t key = stage->keys[place][sheaf_lane()];
        const sheaf_slot own = slot_of(key);
        for (; place > first; place--) {
            const uint32_t before = stage->keys[place - 1][sheaf_lane()];
            if (!sheaf_slot_precedes(&search.scope, sort, own, slot_of(before)))
                break;
            stage->keys[place][sheaf_lane()] = before;
        }
        stage->keys[place][sheaf_lane()] = key;
    }
}

/* Puts the keys of this lane's row in the stage, in their exact order. Returns the first's place.
 */
template <class Real, int SIZE>
SHEAF_INLINE int stage_list(const gpu_search &search, const nearest_job &job,
                            list_stage<Real, SIZE> *stage, const uint32_t list[SIZE],
                            int32_t position, int length) {
    enum { END = SIZE - SPARE_PLACES };
    const int first = END - length;
    uint64_t places = 0;
    __syncwarp(); /* The keys take the place of the queues. */
#pragma unroll
    for (int i = 0; i < SIZE - 1; i++) {
        stage->keys[i][sheaf_lane()] = list[i];
        if (i && !is_surely_nearer(list[i ? i - 1 : 0], list[i]))
            places |= (uint64_t)1 << i;
    }
    const uint64_t after_first = length ? ~(uint64_t)1 << first : 0;
#pragma unroll 1
    for (sheaf_sort sort = SHEAF_SORT_DISTANCE;; sort = job.sort) {
        insert_exactly(search, stage, position, sort, first, places & after_first);
        if (sort == job.sort)
            return first;
        places = ((uint64_t)1 << END) - 1;
    }
}

template <class Real>
struct fetched_point {
    gpu_point<Real> point;
    int32_t position;
};

/* Rows lie at random places, so neighbouring lanes write neighbouring entries. */
template <class Real, int SIZE>
SHEAF_INLINE void write_rows(const gpu_search &search, const nearest_job &job,
                             list_stage<Real, SIZE> *stage, int32_t leaf, sheaf_extent extent,
                             int first) {
    enum { AT_ONCE = 2 };
    row_deal deal = deal_rows(extent.length, 0);
    if (extent.length)
        stage->rows[deal.rank] = {extent.start - deal.first, first - (int32_t)deal.first,
                                  (int32_t)sheaf_lane()};
    deal_entries<AT_ONCE>(
        deal,
        [&](int rank, uint32_t entry, bool live) {
            const dealt_list row = stage->rows[rank];
            uint32_t key = live ? stage->keys[row.place + (int32_t)entry][row.lane] : 0;
            const int32_t position = position_of(stage->leaves, key);
            return fetched_point<Real>{load_point<Real>(search.tree, position), position};
        },
        [&](int rank, uint32_t entry, bool live, const fetched_point<Real> &fetched) {
            const auto &[point, position] = fetched;
            const dealt_list row = stage->rows[rank];
            const gpu_point<Real> query = load_point<Real>(search.queries, leaf * WARP + row.lane);
            const double from[3] = {query.xyz[0], query.xyz[1], query.xyz[2]},
                         to[3] = {point.xyz[0], point.xyz[1], point.xyz[2]};
            put_entry<ANY_COLUMNS>(&search.scope, job.fill.columns, &stage->vectors,
                                   leaf * WARP + row.lane, row.start + entry,
                                   sheaf_entry_between(NULL, from, to, point.index, position, 0),
                                   live);
        });
}

/* In a count: how many of the wanted keys are not surely within the radius, or -1 if in doubt. */
template <class Real, int SIZE>
SHEAF_INLINE int count_lacking(const few_walk<Real, SIZE> &w, uint32_t free_key) {
    int lacking = 0;
    bool doubtful = !w.enough;
#pragma unroll
    for (int i = 0; i < SIZE - SPARE_PLACES; i++) {
        lacking += w.list[i] >= w.enough;
        doubtful |= (w.list[i] >= w.enough) & (w.list[i] < free_key);
    }
    return doubtful ? -1 : lacking;
}

/* Pairs of warps on each processor, which hold a kernel to the registers that its walk needs. */
template <class Real, int MOST>
constexpr int few_blocks = (MOST <= 16   ? 16
                            : MOST <= 32 ? 12
                                         : 10) -
                           (sizeof(Real) == sizeof(float) ? 0 : 4);

/* A block is one warp. The bound is for two, since some GPUs hold only 16 blocks. */
template <class Real, int MOST>
static __global__ void __launch_bounds__(2 * WARP, few_blocks<Real, MOST>)
    find_few(const __grid_constant__ gpu_search search, const __grid_constant__ nearest_job job,
             bool *left) {
    enum { SIZE = MOST + SPARE_PLACES };
    __shared__ list_stage<Real, SIZE> stage;
    const int32_t position = (int32_t)grid_thread();
    sheaf_extent extent = extent_at(search, job, position);
    if (!extent.length)
        left[position] = false;
    if (!__any_sync(ALL_LANES, extent.length))
        return;

    /* Free places hold a key that is surely past the radius. */
    const double value = sheaf_query_value(&search.scope, extent.length ? position : 0);
    const uint32_t radius = step_of(__float_as_uint((float)sheaf_limit_of(&search.scope, value)));
    const uint32_t free_key = min(radius + 3 * KEY_STEP, __float_as_uint(INFINITY));
    few_walk<Real, SIZE> w = {};
    w.stage = &stage.walk;
    w.leaves = stage.leaves;
    w.excluded = KEY_STEP;
    w.enough = job.lengths && search.ball.ball.narrow ? radius - KEY_STEP : 0;
#pragma unroll
    for (int i = 0; i < SIZE; i++)
        w.list[i] = i < MOST - (int)extent.length ? 0 : free_key;
    for_each_cloud(search, position / WARP, extent.length, [&](const sheaf_pass &pass, bool mine) {
        walk_few(search, &w, position, pass, mine);
    });

    const uint32_t last = w.list[MOST - 1];
    const int lacking = job.lengths ? count_lacking(w, free_key) : 0;
    bool done =
        extent.length && w.leaves_met < MOST_LEAVES &&
        (job.lengths ? lacking >= 0 : is_surely_nearer(last, min(w.list[SIZE - 1], radius)));
    if (search.scope.lattice.periodic) {
        const sheaf_bounds tree = tree_bounds<Real>(search);
        if (done && (lacking || !job.lengths))
            done = !reaches_images(search, tree, position, last);
    }
    if (done && lacking)
        end_count(search, job, position, extent.length - lacking);
    if (extent.length)
        left[position] = !done;
    if (job.lengths)
        return;
    extent.length = done ? extent.length : 0;
    int first = stage_list(search, job, &stage, w.list, position, (int)extent.length);
    write_rows(search, job, &stage, position / WARP, extent, first);
}

/* The kernel with the shortest lists that hold k. */
template <class Real>
static auto kernel_for(int32_t k) {
    return k <= 2    ? find_few<Real, 2>
           : k <= 8  ? find_few<Real, 8>
           : k <= 16 ? find_few<Real, 16>
           : k <= 24 ? find_few<Real, 24>
           : k <= 32 ? find_few<Real, 32>
           : k <= 40 ? find_few<Real, 40>
                     : find_few<Real, MOST_FEW>;
}

sheaf_status sheaf_few_nearest_gpu(sheaf_context *ctx, const gpu_search &search, nearest_job *job) {
    const sheaf_scope *scope = &search.scope;
    /* Queries that are few, or far apart, gain nothing by sharing a warp. */
    if (job->k > MOST_FEW || search.group_bits < WARP_BITS || sheaf_has_pair_rule(scope) ||
        sheaf_scope_filters(scope))
        return SHEAF_OK;
    /* Its count goes by the ball to tell whether float32 can judge the radius. */
    if (job->lengths && scope->values)
        return SHEAF_OK;
    bool *left = (bool *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE,
                                       (size_t)search.queries.leaves * WARP, "the search");
    if (!left)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_launch(
        ctx, points_are_float32(search) ? kernel_for<float>(job->k) : kernel_for<double>(job->k),
        (int64_t)search.queries.leaves * WARP, WARP, search, *job, left));
    job->wanted = left;
    return SHEAF_OK;
}
