/* Ordering points in up to three dimensions, by splitting cells at medians. The first cell is the
 * whole cloud, or else there is one for each cloud of a batch or for each long pile. Those are cut
 * to whole leaves, and the odd points at their ends stay as they come.
 *
 * While cells are large, all threads split a whole level together, a slice of a cell each. After
 * that each cell goes to one thread. */
#include "tree/build/cell_cpu.h"
#include "tree/build/piles_cpu.h"

enum {
    SLICE = 1 << 13,
    SAMPLE = 2048,
    /* Four standard deviations of the median's rank in the sample. */
    SAMPLE_MARGIN = 90
};

/* A cell that all threads are splitting. */
typedef struct large_cell {
    sheaf_cell cell;
    int64_t children[2]; /* Their places among the cells. */
    struct slice *slices, *slices_end;
    int axis;
    double limits[2]; /* Likely to be either side of the median. */
    double median;
} large_cell;

typedef struct slice {
    large_cell *of;
    int64_t begin, end;
    sheaf_rank ranks[2]; /* Of the limits; later, the first is the median's. */
    sheaf_move move;
    sheaf_bounds moved[2]; /* Of its points on the left and on the right. */
} slice;

typedef struct kd {
    const sheaf_build *build;
    sheaf_splitter splitter;
    sheaf_cell *cells;
    sheaf_bounds *bounds; /* Of each cell. */
    int64_t cell_count;
    large_cell *large;
    slice *slices;
    const sheaf_piles *piles;
} kd;

static void *column_at(const kd *k, int side, int axis, int64_t position) {
    return sheaf_column_at(&k->splitter, side, axis, position);
}

static int64_t left_share(const kd *k, sheaf_cell c) {
    return sheaf_cell_middle(&k->splitter, c) - c.begin;
}

static sheaf_pivot select_in(const kd *k, sheaf_cell c, const void *values, int64_t count,
                             int64_t rank) {
    return sheaf_cell_select(&k->splitter, c, values, count, rank);
}

static void finish_cell(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    sheaf_cell_finish(&k->splitter, k->cells[number]);
}

/* Picks the axis, and from a sample two values that should enclose the median. */
static void bracket_median(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    large_cell *large = &k->large[number];
    const sheaf_bounds *bounds = &k->bounds[large->children[0]];
    large->axis = sheaf_widest_axis(bounds);

    sheaf_cell c = large->cell;
    bool wide = k->build->tree.wide;
    int64_t count = c.end - c.begin, rank = left_share(k, c) * SAMPLE / count;
    const void *values = column_at(k, c.side, large->axis, c.begin);
    void *sample = column_at(k, !c.side, 0, c.begin);
    for (int i = 0; i < SAMPLE; i++)
        sheaf_real_set(sample, i, wide, sheaf_real_at(values, sheaf_frame_sample(i, count), wide));
    int64_t low = sheaf_greatest(rank - SAMPLE_MARGIN, 0), high = rank + SAMPLE_MARGIN;
    large->limits[0] = select_in(k, c, sample, SAMPLE, low).value;
    large->limits[1] =
        high < SAMPLE ? select_in(k, c, sample, SAMPLE, high).value : bounds->hi[large->axis];
}

static void sift_slice(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    slice *s = &k->slices[number];
    int side = s->of->cell.side;
    k->build->loops->sift(column_at(k, side, s->of->axis, s->begin), s->end - s->begin,
                          s->of->limits, s->ranks, column_at(k, !side, 0, s->begin),
                          k->build->tree.wide);
}

static sheaf_rank rank_in_cell(const large_cell *large, int limit) {
    sheaf_rank sum = {0, 0};
    for (const slice *s = large->slices; s < large->slices_end; s++) {
        sum.below += s->ranks[limit].below;
        sum.through += s->ranks[limit].through;
    }
    return sum;
}

static int64_t kept_count(const slice *s) {
    return s->ranks[1].below - s->ranks[0].through;
}

/* Brings together copies of the values that the slices kept, and selects among them. */
static double select_among_kept(const kd *k, const large_cell *large, int64_t rank) {
    sheaf_cell c = large->cell;
    int64_t count = 0;
    for (const slice *s = large->slices; s < large->slices_end; count += kept_count(s++))
        memcpy(column_at(k, !c.side, 1, c.begin + count), column_at(k, !c.side, 0, s->begin),
               (size_t)kept_count(s) * sheaf_real_size(k->build->tree.wide));
    return select_in(k, c, column_at(k, !c.side, 1, c.begin), count, rank).value;
}

static double median_of(const kd *k, const large_cell *large) {
    sheaf_cell c = large->cell;
    int64_t rank = left_share(k, c);
    sheaf_rank low = rank_in_cell(large, 0), high = rank_in_cell(large, 1);
    if (rank < low.below || rank >= high.through) /* The sample misled. */
        return select_in(k, c, column_at(k, c.side, large->axis, c.begin), c.end - c.begin, rank)
            .value;
    if (rank < low.through)
        return large->limits[0];
    return rank >= high.below ? large->limits[1] : select_among_kept(k, large, rank - low.through);
}

static void find_median(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    k->large[number].median = median_of(k, &k->large[number]);
}

/* Between the limits, only the few kept values have to be read again. */
static void rank_median(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    slice *s = &k->slices[number];
    const large_cell *large = s->of;
    int side = large->cell.side;
    bool between = large->limits[0] < large->median && large->median < large->limits[1];
    int64_t below = between ? s->ranks[0].through : 0;
    k->build->loops->sift(
        between ? column_at(k, !side, 0, s->begin) : column_at(k, side, large->axis, s->begin),
        between ? kept_count(s) : s->end - s->begin, (double[]){large->median, large->median},
        s->ranks, column_at(k, !side, 1, s->begin), k->build->tree.wide);
    s->ranks[0].below += below;
    s->ranks[0].through += below;
}

static void plan_moves(const kd *k, const large_cell *large) {
    int64_t left = large->cell.begin, right = left + left_share(k, large->cell);
    int64_t ties = right - left - rank_in_cell(large, 0).below;
    for (slice *s = large->slices; s < large->slices_end; s++) {
        int64_t taken = sheaf_least(ties, s->ranks[0].through - s->ranks[0].below);
        int64_t to_left = s->ranks[0].below + taken, to_right = s->end - s->begin - to_left;
        s->move = (sheaf_move){large->axis,    large->median, taken,           left,
                               left + to_left, right,         right + to_right};
        ties -= taken;
        left += to_left;
        right += to_right;
    }
}

/* Measures the points too, while they are in the cache. */
static void move_slice(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    const sheaf_order_loops *loops = k->build->loops;
    slice *s = &k->slices[number];
    const sheaf_columns *to = &k->splitter.sides[!s->of->cell.side];
    loops->move(&k->splitter.sides[s->of->cell.side], s->begin, s->end, to, s->move);
    s->moved[0] = loops->measure(to, s->move.left, s->move.left_end);
    s->moved[1] = loops->measure(to, s->move.right, s->move.right_end);
}

static void measure_children(const kd *k, const large_cell *large) {
    for (int child = 0; child < 2; child++) {
        sheaf_bounds *bounds = &k->bounds[large->children[child]];
        *bounds = sheaf_bounds_empty();
        for (const slice *s = large->slices; s < large->slices_end; s++)
            sheaf_bounds_join(bounds, &s->moved[child]);
    }
}

/* Splits every large cell once. Returns whether there were any. */
static bool split_together(kd *k) {
    int64_t cells = 0, slices = 0;
    for (int64_t i = 0, before = k->cell_count; i < before; i++) {
        sheaf_cell c = k->cells[i];
        if (c.end - c.begin <= sheaf_build_share(k->build))
            continue;
        large_cell *large = &k->large[cells++];
        *large =
            (large_cell){.cell = c, .children = {i, k->cell_count}, .slices = k->slices + slices};
        for (int64_t begin = c.begin; begin < c.end; begin += SLICE)
            k->slices[slices++] =
                (slice){.of = large, .begin = begin, .end = sheaf_least(begin + SLICE, c.end)};
        large->slices_end = k->slices + slices;
        int64_t middle = sheaf_cell_middle(&k->splitter, c);
        k->cells[i] = (sheaf_cell){c.begin, middle, !c.side};
        k->cells[k->cell_count++] = (sheaf_cell){middle, c.end, !c.side};
    }

    sheaf_team *team = k->build->ctx->team;
    sheaf_team_run(team, cells, SHEAF_LONG_RUN, bracket_median, k);
    sheaf_team_run(team, slices, SHEAF_LONG_RUN, sift_slice, k);
    sheaf_team_run(team, cells, SHEAF_LONG_RUN, find_median, k);
    sheaf_team_run(team, slices, SHEAF_LONG_RUN, rank_median, k);
    for (int64_t i = 0; i < cells; i++)
        plan_moves(k, &k->large[i]);
    sheaf_team_run(team, slices, SHEAF_LONG_RUN, move_slice, k);
    for (int64_t i = 0; i < cells; i++)
        measure_children(k, &k->large[i]);
    return cells > 0;
}

static inline void store_columns(const sheaf_columns *to, const sheaf_batch *batch, int64_t first,
                                 bool wide) {
    for (int axis = 0; axis < 3; axis++) {
        void *column = to->axis[axis];
        for (int i = 0, count = batch->count; i < count; i++)
            sheaf_real_set(column, first + i, wide, batch->xyz[axis][i]);
    }
    memcpy(to->ids + first, batch->ids, (size_t)batch->count * sizeof *to->ids);
}

static void load_batch(void *data, const sheaf_batch *batch, int64_t first) {
    const sheaf_columns *columns = data;
    if (columns->wide)
        store_columns(columns, batch, first, true);
    else
        store_columns(columns, batch, first, false);
}

/* Empty if the range fills no leaf. */
static sheaf_cell whole_leaves(int64_t begin, int64_t end) {
    int64_t first = sheaf_least(sheaf_round_up(begin, SHEAF_WIDTH), end);
    return (sheaf_cell){first, sheaf_greatest(end / SHEAF_WIDTH * SHEAF_WIDTH, first), 0};
}

/* Finishes a cloud or a pile, except for whole leaves that make a large cell. */
static void start_range(void *data, int64_t begin, int64_t end) {
    const kd *k = data;
    sheaf_cell c = whole_leaves(begin, end);
    if (begin < c.begin)
        sheaf_cell_finish(&k->splitter, (sheaf_cell){begin, c.begin, 0});
    if (c.end < end)
        sheaf_cell_finish(&k->splitter, (sheaf_cell){c.end, end, 0});
    if (c.begin < c.end && c.end - c.begin <= sheaf_build_share(k->build))
        sheaf_cell_finish(&k->splitter, c);
}

static void list_if_large(kd *k, int64_t begin, int64_t end) {
    sheaf_cell c = whole_leaves(begin, end);
    if (c.end - c.begin > sheaf_build_share(k->build))
        k->cells[k->cell_count++] = c;
}

static void measure_cell(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    sheaf_cell c = k->cells[number];
    k->bounds[number] = k->build->loops->measure(&k->splitter.sides[c.side], c.begin, c.end);
}

static void start_clouds(kd *k) {
    const sheaf_build *build = k->build;
    sheaf_build_read(build, load_batch, &k->splitter.sides[0]);
    sheaf_build_each_cloud(build, start_range, k);
    for (int64_t i = 0; i < build->clouds; i++)
        list_if_large(k, build->cloud_starts[i], build->cloud_starts[i + 1]);
    sheaf_team_run(build->ctx->team, k->cell_count, SHEAF_LONG_RUN, measure_cell, k);
}

static void start_pile(void *data, int64_t pile, int thread) {
    (void)thread;
    const kd *k = data;
    if (sheaf_pile_is_long(k->piles, pile))
        start_range(data, k->piles->starts[pile], k->piles->starts[pile + 1]);
}

static void start_piles(kd *k) {
    const sheaf_piles *piles = k->piles;
    sheaf_piles_unpack_long(k->build, piles, &k->splitter.sides[0]);
    sheaf_team_run(k->build->ctx->team, piles->count, SHEAF_LONG_RUN, start_pile, k);
    for (int pile = 0; pile < piles->count; pile++)
        if (sheaf_pile_is_long(piles, pile))
            list_if_large(k, piles->starts[pile], piles->starts[pile + 1]);
    sheaf_team_run(k->build->ctx->team, k->cell_count, SHEAF_LONG_RUN, measure_cell, k);
}

static void start_whole(kd *k) {
    sheaf_build_read(k->build, load_batch, &k->splitter.sides[0]);
    k->bounds[0] = k->build->bounds;
    k->cells[k->cell_count++] = (sheaf_cell){0, k->build->tree.points, 0};
}

sheaf_status sheaf_order_kd(const sheaf_build *build, bool by_curve) {
    int64_t count = build->tree.points;
    bool wide = build->tree.wide, batch = build->clouds > 1;
    bool piled = by_curve && !batch && count >= SHEAF_FEWEST_TO_PILE;
    sheaf_piles piles;
    if (piled) {
        SHEAF_TRY(sheaf_piles_order(build, &piles));
        if (!piles.long_count)
            return SHEAF_OK;
    }
    size_t side_bytes = sheaf_side_bytes(count, wide);
    /* Every cell but one has at least a quarter of the points of the large one that it came from.
     */
    size_t most_cells = 4 * (size_t)(count / sheaf_build_share(build) + 1), bytes = 0;
    size_t side_at = sheaf_carve(&bytes, side_bytes);
    size_t cells_at = sheaf_carve(&bytes, most_cells * sizeof(sheaf_cell));
    size_t bounds_at = sheaf_carve(&bytes, most_cells * sizeof(sheaf_bounds));
    size_t large_at = sheaf_carve(&bytes, most_cells * sizeof(large_cell));
    size_t slices_at = sheaf_carve(&bytes, (most_cells + (size_t)count / SLICE) * sizeof(slice));
    char *scratch = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    /* As a block of its own, the second side wastes less when a search reuses it. */
    char *second =
        piled ? piles.points
              : sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, side_bytes, "ordering the points");
    if (!second)
        return SHEAF_ERROR_MEMORY;

    kd k = {.build = build,
            .splitter = {.build = build, .ragged = piled || batch},
            .cells = (sheaf_cell *)(scratch + cells_at),
            .bounds = (sheaf_bounds *)(scratch + bounds_at),
            .large = (large_cell *)(scratch + large_at),
            .slices = (slice *)(scratch + slices_at),
            .piles = piled ? &piles : NULL};
    k.splitter.sides[0] = sheaf_side_in(scratch + side_at, count, wide);
    k.splitter.sides[1] = sheaf_side_in(second, count, wide);
    if (piled)
        start_piles(&k);
    else if (batch)
        start_clouds(&k);
    else
        start_whole(&k);
    while (split_together(&k))
        continue;
    sheaf_team_run(build->ctx->team, k.cell_count, SHEAF_LONG_RUN, finish_cell, &k);
    return SHEAF_OK;
}
