/* The kd builder in more than three dimensions. Moving every coordinate at every split would cost
 * in proportion to the dimensions, so only the ids move. A split finds the widest axis of a sample
 * of the cell, reads that one coordinate of each point, and selects the median. Ids keep their
 * order on each side, so the source is always read forwards.
 *
 * Large cells are split a level at a time, by one thread each. In a batch, the whole leaves of each
 * cloud are a first cell. */
#include "tree/build/build_cpu.h"

enum { SAMPLE = 64, AXES_AT_A_TIME = 64 };

typedef struct cell {
    int64_t begin, end;
} cell;

typedef struct kd {
    const sheaf_build *build;
    double *keys, *spare[2]; /* By position. */
    cell *cells;
    int64_t cell_count;
} kd;

/* Compares halves, which cannot overflow. */
static inline int widest_axis(sheaf_points source, const int32_t *ids, int64_t count,
                              sheaf_type type) {
    source.type = type;
    int widest = 0;
    double greatest = -1;
    for (int first = 0; first < source.dims; first += AXES_AT_A_TIME) {
        int axes = (int)sheaf_least(source.dims - first, AXES_AT_A_TIME);
        double lo[AXES_AT_A_TIME], hi[AXES_AT_A_TIME];
        for (int a = 0; a < axes; a++)
            lo[a] = hi[a] = sheaf_source_at(&source, ids[0], first + a);
        for (int i = 1; i < sheaf_least(count, SAMPLE); i++) {
            int32_t id = ids[count > SAMPLE ? sheaf_frame_sample(i, count) : i];
            for (int a = 0; a < axes; a++) {
                double x = sheaf_source_at(&source, id, first + a);
                lo[a] = lo[a] < x ? lo[a] : x;
                hi[a] = hi[a] > x ? hi[a] : x;
            }
        }
        for (int a = 0; a < axes; a++) {
            double half_side = hi[a] / 2 - lo[a] / 2;
            widest = half_side > greatest ? first + a : widest;
            greatest = half_side > greatest ? half_side : greatest;
        }
    }
    return widest;
}

static inline void read_keys(sheaf_points source, const int32_t *ids, int64_t count, double *keys,
                             sheaf_type type) {
    int axis = widest_axis(source, ids, count, type);
    source.type = type;
    for (int64_t i = 0; i < count; i++)
        keys[i] = sheaf_source_at(&source, ids[i], axis);
}

static int64_t middle_of(cell c) {
    return c.begin + sheaf_kd_left(c.end - c.begin, SHEAF_WIDTH);
}

static void split(const kd *k, cell c) {
    const sheaf_points *source = k->build->source;
    int64_t count = c.end - c.begin, share = middle_of(c) - c.begin;
    int32_t *ids = k->build->tree.ids + c.begin;
    double *keys = k->keys + c.begin;
    if (source->type == SHEAF_FLOAT64)
        read_keys(*source, ids, count, keys, SHEAF_FLOAT64);
    else
        read_keys(*source, ids, count, keys, SHEAF_FLOAT32);
    void *const spare[2] = {k->spare[0] + c.begin, k->spare[1] + c.begin};
    sheaf_pivot median = k->build->loops->select(keys, count, share, spare, true);

    /* Each id is written to both sides, and only one of them moves on. */
    int32_t *right = spare[0];
    for (int64_t i = 0, left = 0, ties = share - median.below; i < count; i++) {
        bool tie = (keys[i] == median.value) & (ties > 0);
        ids[left] = right[i - left] = ids[i];
        left += (keys[i] < median.value) | tie;
        ties -= tie;
    }
    memcpy(ids + share, right, (size_t)(count - share) * sizeof *ids);
}

static void split_to_leaves(const kd *k, cell c) {
    for (; c.end - c.begin > SHEAF_WIDTH; c.begin = middle_of(c)) {
        split(k, c);
        split_to_leaves(k, (cell){c.begin, middle_of(c)});
    }
}

static bool is_large(const kd *k, cell c) {
    return c.end - c.begin > sheaf_build_share(k->build);
}

static void split_if_large(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    if (is_large(k, k->cells[number]))
        split(k, k->cells[number]);
}

/* Splits every large cell once. Returns whether there were any. */
static bool split_level(kd *k) {
    int64_t before = k->cell_count;
    sheaf_team_run(k->build->ctx->team, before, SHEAF_LONG_RUN, split_if_large, k);
    for (cell *c = k->cells; c < k->cells + before; c++)
        if (is_large(k, *c)) {
            k->cells[k->cell_count++] = (cell){middle_of(*c), c->end};
            c->end = middle_of(*c);
        }
    return k->cell_count > before;
}

static void finish_cell(void *data, int64_t number, int thread) {
    (void)thread;
    const kd *k = data;
    split_to_leaves(k, k->cells[number]);
}

static void finish_cloud(void *data, int64_t begin, int64_t end) {
    split_to_leaves(data, (cell){sheaf_round_up(begin, SHEAF_WIDTH), end & -SHEAF_WIDTH});
}

sheaf_status sheaf_order_kd_ids(const sheaf_build *build) {
    int64_t count = build->tree.points, column = sheaf_round_up(count, SHEAF_WIDTH);
    /* Every cell but the last has at least a third of the points of a large one. */
    size_t most_cells = 4 * (size_t)(count / sheaf_build_share(build) + 1), bytes = 0;
    sheaf_carve(&bytes, 3 * (size_t)column * sizeof(double));
    size_t cells_at = sheaf_carve(&bytes, most_cells * sizeof(cell));
    double *keys = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points");
    if (!keys)
        return SHEAF_ERROR_MEMORY;
    kd k = {build, keys, {keys + column, keys + 2 * column}, (cell *)((char *)keys + cells_at), 1};
    if (build->clouds > 1) {
        sheaf_build_each_cloud(build, finish_cloud, &k);
        return SHEAF_OK;
    }
    k.cells[0] = (cell){0, count};
    while (split_level(&k))
        continue;
    sheaf_team_run(build->ctx->team, k.cell_count, SHEAF_LONG_RUN, finish_cell, &k);
    return SHEAF_OK;
}
