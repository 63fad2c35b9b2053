/* The kd builder. A split measures a cell, selects the median on its widest axis, and moves the
 * points to the other of two sets of columns, keeping their order on each side.
 *
 * While cells are large, all threads split a whole level together, a slice of a cell each. After
 * that each cell goes to one thread.
 *
 * In a batch, the whole leaves of each cloud are a first cell. A leaf that clouds share keeps the
 * points that it starts with. */
#include "tree/build/build_cpu.h"

enum {
    SLICE = 1 << 13,
    SAMPLE = 2048,
    /* Four standard deviations of the median's rank in the sample. */
    SAMPLE_MARGIN = 90
};

typedef struct cell {
    int64_t begin, end;
    int side; /* Which columns hold its points. */
} cell;

/* A cell that all threads are splitting. */
typedef struct large_cell {
    cell cell;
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
    sheaf_columns sides[2];
    cell *cells;
    sheaf_bounds *bounds; /* Of each cell. */
    int64_t cell_count;
    large_cell *large;
    slice *slices;
} kd;

static void *column_at(const kd *k, int side, int axis, int64_t position) {
    return (char *)k->sides[side].axis[axis] +
           (size_t)position * sheaf_real_size(k->sides[side].wide);
}

static int64_t left_share(cell c) {
    return sheaf_kd_left(c.end - c.begin, SHEAF_WIDTH);
}

static cell left_of(cell c) {
    return (cell){c.begin, c.begin + left_share(c), !c.side};
}

static cell right_of(cell c) {
    return (cell){c.begin + left_share(c), c.end, !c.side};
}

/* The cell's room in the other columns is free until its points move there. */
static sheaf_pivot select_in(const kd *k, cell c, const void *values, int64_t count, int64_t rank) {
    void *const spare[2] = {column_at(k, !c.side, 1, c.begin), column_at(k, !c.side, 2, c.begin)};
    return k->build->loops->select(values, count, rank, spare, k->build->tree.wide);
}

static void write_leaf(const kd *k, cell c) {
    const sheaf_layout *tree = &k->build->tree;
    char *leaf = sheaf_leaf_at(tree, c.begin / SHEAF_WIDTH, tree->wide);
    for (int axis = 0; axis < 3; axis++) {
        const void *from = column_at(k, c.side, axis, c.begin);
        if (tree->wide)
            memcpy((double *)leaf + axis * SHEAF_WIDTH, from, sizeof(double[SHEAF_WIDTH]));
        else
            memcpy((float *)leaf + axis * SHEAF_WIDTH, from, sizeof(float[SHEAF_WIDTH]));
    }
    memcpy(tree->ids + c.begin, k->sides[c.side].ids + c.begin, sizeof(int32_t[SHEAF_WIDTH]));
}

static void split_alone(const kd *k, cell c) {
    const sheaf_order_loops *loops = k->build->loops;
    while (c.end - c.begin > SHEAF_WIDTH) {
        sheaf_bounds bounds = loops->measure(&k->sides[c.side], c.begin, c.end);
        int axis = sheaf_widest_axis(&bounds);
        cell left = left_of(c), right = {left.end, c.end, left.side};
        int64_t share = left.end - left.begin;
        sheaf_pivot median =
            select_in(k, c, column_at(k, c.side, axis, c.begin), c.end - c.begin, share);
        loops->move(&k->sides[c.side], c.begin, c.end, &k->sides[!c.side],
                    (sheaf_move){axis, median.value, share - median.below, left.begin, left.end,
                                 right.begin, right.end});
        split_alone(k, left);
        c = right;
    }
    write_leaf(k, c);
}

static void finish_cell(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    split_alone(k, k->cells[number]);
}

/* Picks the axis, and from a sample two values that should enclose the median. */
static void bracket_median(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    large_cell *large = &k->large[number];
    const sheaf_bounds *bounds = &k->bounds[large->children[0]];
    large->axis = sheaf_widest_axis(bounds);

    cell c = large->cell;
    bool wide = k->build->tree.wide;
    int64_t count = c.end - c.begin, rank = left_share(c) * SAMPLE / count;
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
    cell c = large->cell;
    int64_t count = 0;
    for (const slice *s = large->slices; s < large->slices_end; count += kept_count(s++))
        memcpy(column_at(k, !c.side, 1, c.begin + count), column_at(k, !c.side, 0, s->begin),
               (size_t)kept_count(s) * sheaf_real_size(k->build->tree.wide));
    return select_in(k, c, column_at(k, !c.side, 1, c.begin), count, rank).value;
}

static double median_of(const kd *k, const large_cell *large) {
    cell c = large->cell;
    int64_t rank = left_share(c);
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

static void plan_moves(const large_cell *large) {
    int64_t left = large->cell.begin, right = right_of(large->cell).begin;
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
    const sheaf_columns *to = &k->sides[!s->of->cell.side];
    loops->move(&k->sides[s->of->cell.side], s->begin, s->end, to, s->move);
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
        cell c = k->cells[i];
        if (c.end - c.begin <= sheaf_build_share(k->build))
            continue;
        large_cell *large = &k->large[cells++];
        *large =
            (large_cell){.cell = c, .children = {i, k->cell_count}, .slices = k->slices + slices};
        for (int64_t begin = c.begin; begin < c.end; begin += SLICE)
            k->slices[slices++] =
                (slice){.of = large, .begin = begin, .end = sheaf_least(begin + SLICE, c.end)};
        large->slices_end = k->slices + slices;
        k->cells[i] = left_of(c);
        k->cells[k->cell_count++] = right_of(c);
    }

    sheaf_team *team = k->build->ctx->team;
    sheaf_team_run(team, cells, SHEAF_LONG_RUN, bracket_median, k);
    sheaf_team_run(team, slices, SHEAF_LONG_RUN, sift_slice, k);
    sheaf_team_run(team, cells, SHEAF_LONG_RUN, find_median, k);
    sheaf_team_run(team, slices, SHEAF_LONG_RUN, rank_median, k);
    for (int64_t i = 0; i < cells; i++)
        plan_moves(&k->large[i]);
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

/* Empty, or even inside out, if the cloud fills no leaf. */
static cell whole_leaves(int64_t begin, int64_t end) {
    return (cell){sheaf_round_up(begin, SHEAF_WIDTH), end / SHEAF_WIDTH * SHEAF_WIDTH, 0};
}

/* A shared leaf is written by the cloud that it starts in. */
static void split_short_cloud(void *data, int64_t begin, int64_t end) {
    const kd *k = data;
    cell c = whole_leaves(begin, end);
    if (c.end >= begin && c.end < end)
        write_leaf(k, (cell){c.end, end, 0});
    if (c.end > c.begin && c.end - c.begin <= sheaf_build_share(k->build))
        split_alone(k, c);
}

static void measure_cell(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    cell c = k->cells[number];
    k->bounds[number] = k->build->loops->measure(&k->sides[c.side], c.begin, c.end);
}

/* Finishes the short clouds, and lists the others as cells. */
static void start_clouds(kd *k) {
    const sheaf_build *build = k->build;
    sheaf_build_each_cloud(build, split_short_cloud, k);
    for (int64_t i = 0, share = sheaf_build_share(build); i < build->clouds; i++) {
        cell c = whole_leaves(build->cloud_starts[i], build->cloud_starts[i + 1]);
        if (c.end - c.begin > share)
            k->cells[k->cell_count++] = c;
    }
    sheaf_team_run(build->ctx->team, k->cell_count, SHEAF_LONG_RUN, measure_cell, k);
}

/* Columns of one length that start a whole number of pages apart would compete for cache sets. */
static size_t column_bytes(int64_t count, size_t size) {
    enum { PAGE = 4096, STAGGER = 512 };
    return (size_t)sheaf_round_up(count * (int64_t)size, PAGE) + STAGGER;
}

sheaf_status sheaf_order_kd(const sheaf_build *build) {
    int64_t count = build->tree.points;
    bool wide = build->tree.wide;
    size_t reals = column_bytes(count, sheaf_real_size(wide));
    size_t side_bytes = 3 * reals + column_bytes(count, sizeof(int32_t));
    /* Every cell but a cloud's last has at least a third of the points of the large one that it
     * came from. */
    size_t most_cells = 4 * (size_t)(count / sheaf_build_share(build) + 1), bytes = 0;
    size_t sides_at = sheaf_carve(&bytes, 2 * side_bytes);
    size_t cells_at = sheaf_carve(&bytes, most_cells * sizeof(cell));
    size_t bounds_at = sheaf_carve(&bytes, most_cells * sizeof(sheaf_bounds));
    size_t large_at = sheaf_carve(&bytes, most_cells * sizeof(large_cell));
    size_t slices_at = sheaf_carve(&bytes, (most_cells + (size_t)count / SLICE) * sizeof(slice));
    char *scratch = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;

    kd k = {.build = build,
            .cells = (cell *)(scratch + cells_at),
            .bounds = (sheaf_bounds *)(scratch + bounds_at),
            .large = (large_cell *)(scratch + large_at),
            .slices = (slice *)(scratch + slices_at)};
    for (int side = 0; side < 2; side++) {
        char *x = scratch + sides_at + side * side_bytes;
        k.sides[side] =
            (sheaf_columns){{x, x + reals, x + 2 * reals}, (int32_t *)(x + 3 * reals), wide};
    }
    sheaf_build_read(build, load_batch, &k.sides[0]);
    if (build->clouds > 1) {
        start_clouds(&k);
    } else {
        k.bounds[0] = build->bounds;
        k.cells[k.cell_count++] = (cell){0, count, 0};
    }
    while (split_together(&k))
        continue;
    sheaf_team_run(build->ctx->team, k.cell_count, SHEAF_LONG_RUN, finish_cell, &k);
    return SHEAF_OK;
}
