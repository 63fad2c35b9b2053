#include "tree/build/piles_cpu.h"

enum {
    /* With its keys, a pile of this many points fits a core's cache. */
    USUAL_PILE = 1 << 13,
    SAMPLES_PER_PILE = 8,
    CELLS = 1 << SHEAF_COARSE_BITS,
    CACHE_LINE = 64
};

typedef struct dealing {
    const sheaf_build *build;
    const sheaf_frame *frame;
    char *points;
    uint16_t *pile_of_cell;
    uint16_t *labels; /* The pile of each finite point. */
    /* For each part of the source and each pile: how many it has, then where the next one goes. */
    uint32_t *slots;
    int piles;
} dealing;

static size_t piled_size(bool wide) {
    return 3 * sheaf_real_size(wide) + sizeof(int32_t);
}

static int most_piles(const sheaf_build *build) {
    return (int)sheaf_least(sheaf_ceil_div(build->tree.points, USUAL_PILE), SHEAF_MAX_PILES);
}

typedef struct scratch_plan {
    size_t points, pile_of_cell, slots, bytes;
} scratch_plan;

static scratch_plan plan_scratch(const sheaf_build *build) {
    size_t slots = (size_t)build->source_parts.count * (size_t)most_piles(build);
    scratch_plan plan = {0};
    plan.points =
        sheaf_carve(&plan.bytes, (size_t)build->tree.points * piled_size(build->tree.wide));
    plan.pile_of_cell = sheaf_carve(&plan.bytes, CELLS * sizeof(uint16_t));
    plan.slots = sheaf_carve(&plan.bytes, slots * sizeof(uint32_t));
    return plan;
}

size_t sheaf_piles_bytes(const sheaf_build *build) {
    return plan_scratch(build).bytes;
}

/* Gives each pile consecutive cells that hold about the same share of a sample. */
static void share_cells(dealing *d) {
    uint16_t *table = d->pile_of_cell; /* Until a cell has its pile, it has its samples. */
    memset(table, 0, CELLS * sizeof *table);
    /* Every pile but the last takes its share or more, so they cannot be too many. */
    int samples = (most_piles(d->build) - 1) * SAMPLES_PER_PILE;
    for (int first = 0; first < samples; first += SHEAF_BATCH) {
        sheaf_batch batch;
        uint32_t cells[SHEAF_BATCH];
        sheaf_batch_sample(d->build, first, (int)sheaf_least(samples - first, SHEAF_BATCH), &batch);
        d->build->loops->coarse_keys(d->frame, &batch, cells);
        for (int i = 0; i < batch.count; i++)
            table[cells[i]]++;
    }
    int pile = 0;
    for (int cell = 0, held = 0; cell < CELLS; cell++) {
        held += table[cell];
        table[cell] = (uint16_t)pile;
        pile += held >= SAMPLES_PER_PILE;
        held = held >= SAMPLES_PER_PILE ? 0 : held;
    }
    d->piles = pile + 1;
}

static void label_batch(void *data, const sheaf_batch *batch, int64_t first) {
    const dealing d = *(const dealing *)data;
    uint32_t cells[SHEAF_BATCH], *slots = d.slots + (int64_t)batch->part * d.piles;
    d.build->loops->coarse_keys(d.frame, batch, cells);
    for (int i = 0, count = batch->count; i < count; i++)
        slots[d.labels[first + i] = d.pile_of_cell[cells[i]]]++;
}

static void place_piles(const dealing *d, uint32_t *starts) {
    uint32_t next = 0;
    for (int pile = 0; pile < d->piles; pile++) {
        starts[pile] = next;
        for (int64_t part = 0; part < d->build->source_parts.count; part++) {
            uint32_t *slot = &d->slots[part * d->piles + pile], count = *slot;
            *slot = next;
            next += count;
        }
    }
    starts[d->piles] = next;
}

static inline void deal_as(dealing d, const sheaf_batch *batch, int64_t first, bool wide) {
    uint32_t *slots = d.slots + (int64_t)batch->part * d.piles;
    size_t real = sheaf_real_size(wide);
    for (int i = 0, count = batch->count; i < count; i++) {
        char *to = d.points + slots[d.labels[first + i]]++ * piled_size(wide);
        for (int axis = 0; axis < 3; axis++) {
            float narrow = (float)batch->xyz[axis][i];
            memcpy(to + axis * real, wide ? (const void *)&batch->xyz[axis][i] : &narrow, real);
        }
        memcpy(to + 3 * real, &batch->ids[i], sizeof(int32_t));
        /* There are too many piles for the processor to foresee where each goes next. */
        __builtin_prefetch(to + CACHE_LINE, 1, 2);
    }
}

static void deal_batch(void *data, const sheaf_batch *batch, int64_t first) {
    const dealing *d = data;
    if (d->build->tree.wide)
        deal_as(*d, batch, first, true);
    else
        deal_as(*d, batch, first, false);
}

void sheaf_piles_deal(const sheaf_build *build, const sheaf_frame *frame, char *scratch,
                      sheaf_piles *piles) {
    scratch_plan plan = plan_scratch(build);
    dealing d = {.build = build,
                 .frame = frame,
                 .pile_of_cell = (uint16_t *)(scratch + plan.pile_of_cell),
                 .labels = (uint16_t *)build->tree.ids,
                 .slots = (uint32_t *)(scratch + plan.slots)};
    d.points = scratch + plan.points;
    share_cells(&d);
    memset(d.slots, 0, (size_t)build->source_parts.count * (size_t)d.piles * sizeof *d.slots);
    sheaf_build_read(build, label_batch, &d);
    place_piles(&d, piles->starts);
    sheaf_build_read(build, deal_batch, &d);

    bool wide = build->tree.wide;
    piles->count = d.piles;
    piles->points = (sheaf_points){.data = d.points,
                                   .count = build->tree.points,
                                   .dims = 3,
                                   .type = build->source->type,
                                   .stride = (int64_t)piled_size(wide),
                                   .axis_stride = (int64_t)sheaf_real_size(wide)};
}

static inline void unpack_as(sheaf_layout tree, const char *piled, int64_t begin, int64_t end,
                             bool wide) {
    size_t real = sheaf_real_size(wide);
    tree.axes = 3;
    for (uint32_t position = (uint32_t)begin; position < end; position++) {
        const char *from = piled + (size_t)tree.ids[position] * piled_size(wide);
        char *to = sheaf_leaf_at(&tree, position / SHEAF_WIDTH, wide);
        for (size_t axis = 0; axis < 3; axis++)
            memcpy(to + (axis * SHEAF_WIDTH + position % SHEAF_WIDTH) * real, from + axis * real,
                   real);
        memcpy(&tree.ids[position], from + 3 * real, sizeof(int32_t));
    }
}

void sheaf_piles_unpack(const sheaf_layout *tree, const sheaf_points *piled, int64_t begin,
                        int64_t end) {
    if (tree->wide)
        unpack_as(*tree, piled->data, begin, end, true);
    else
        unpack_as(*tree, piled->data, begin, end, false);
}
