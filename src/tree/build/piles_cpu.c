#include "tree/build/piles_cpu.h"

#include "core/prefetch.h"
#include "sheaf/kernel.h"
#include "tree/build/cell_cpu.h"

enum {
    /* Two copies of a pile of this many points fit a core's cache. */
    USUAL_PILE = 1 << 13,
    LONG_PILE = 4, /* Times the mean. */
    SAMPLES_PER_PILE = 8,
    CELLS = 1 << SHEAF_GRID_BITS
};

typedef struct dealing {
    const sheaf_build *build;
    sheaf_frame frame;
    char *points;
    uint16_t *pile_of_cell, *by_key; /* The second is for working out the first. */
    uint16_t *labels;                /* The pile of each finite point. */
    /* For each part of the source and each pile: how many it has, then where the next one goes. */
    uint32_t *slots;
    int piles;
} dealing;

static size_t piled_size(bool wide) {
    return 3 * sheaf_real_size(wide) + sizeof(int32_t);
}

/* There may be up to twice as many. */
static int usual_piles(const sheaf_build *build) {
    return (int)sheaf_least(sheaf_ceil_div(build->tree.points, USUAL_PILE), SHEAF_MAX_PILES / 2);
}

static sheaf_frame fit_frame(const sheaf_build *build) {
    _Static_assert((int)SHEAF_FRAME_SAMPLE <= (int)SHEAF_BATCH, "the sample is one batch");
    sheaf_batch sample;
    sheaf_batch_sample(build, 0, SHEAF_FRAME_SAMPLE, &sample);
    return sheaf_frame_of(sheaf_bounds_trim(build->bounds, sheaf_batch_bounds(build, &sample)));
}

/* A pile holds from a half to one and a half times its share of the samples, unless one cell has
 * more. Within that it ends at the roundest key, which makes it a box or nearly so. */
static int end_of_pile(const uint16_t *samples, int first) {
    int end = CELLS;
    for (int key = first, held = 0; key < CELLS; key++) {
        held += samples[key];
        if (held < SAMPLES_PER_PILE / 2)
            continue;
        if (end < CELLS && held > SAMPLES_PER_PILE * 3 / 2)
            return end;
        if (end == CELLS || __builtin_ctz((unsigned)key + 1) > __builtin_ctz((unsigned)end))
            end = key + 1;
    }
    return CELLS;
}

/* Gives each pile consecutive cells, by a sample of the points. */
static void share_cells(dealing *d) {
    uint16_t *keys = d->pile_of_cell, *table = d->by_key; /* Samples at first, and then piles. */
    d->build->loops->curve_keys(&d->frame, keys);
    memset(table, 0, CELLS * sizeof *table);
    /* Every pile but the last takes half its share or more, so they cannot be too many. */
    int samples = (usual_piles(d->build) - 1) * SAMPLES_PER_PILE;
    for (int first = 0; first < samples; first += SHEAF_BATCH) {
        sheaf_batch batch;
        uint32_t cells[SHEAF_BATCH];
        sheaf_batch_sample(d->build, first, (int)sheaf_least(samples - first, SHEAF_BATCH), &batch);
        d->build->loops->grid_cells(&d->frame, &batch, cells);
        for (int i = 0; i < batch.count; i++)
            table[keys[cells[i]]]++;
    }
    for (int key = 0; key < CELLS; d->piles++)
        for (int end = end_of_pile(table, key); key < end; key++)
            table[key] = (uint16_t)d->piles;
    for (int cell = 0; cell < CELLS; cell++)
        d->pile_of_cell[cell] = table[keys[cell]];
}

static void label_batch(void *data, const sheaf_batch *batch, int64_t first) {
    const dealing d = *(const dealing *)data;
    uint32_t cells[SHEAF_BATCH], *slots = d.slots + (int64_t)batch->part * d.piles;
    d.build->loops->grid_cells(&d.frame, batch, cells);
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
        sheaf_prefetch(to + SHEAF_CACHE_LINE, 1);
    }
}

static void deal_batch(void *data, const sheaf_batch *batch, int64_t first) {
    const dealing *d = data;
    if (d->build->tree.wide)
        deal_as(*d, batch, first, true);
    else
        deal_as(*d, batch, first, false);
}

static inline void unpack_as(const char *restrict from, int64_t count, char *restrict x,
                             char *restrict y, char *restrict z, int32_t *restrict ids, bool wide) {
    size_t real = sheaf_real_size(wide);
    for (size_t i = 0; i < (size_t)count; i++) {
        const char *point = from + i * piled_size(wide);
        memcpy(x + i * real, point, real);
        memcpy(y + i * real, point + real, real);
        memcpy(z + i * real, point + 2 * real, real);
        memcpy(ids + i, point + 3 * real, sizeof *ids);
    }
}

/* Copies the points at some positions to a splitter's first columns. */
static void unpack(const char *piled, int64_t begin, int64_t end, const sheaf_splitter *to) {
    int64_t at = begin - to->origin;
    char *x = sheaf_column_at(to, 0, 0, at), *y = sheaf_column_at(to, 0, 1, at);
    char *z = sheaf_column_at(to, 0, 2, at);
    int32_t *ids = to->sides[0].ids + at;
    if (to->sides[0].wide)
        unpack_as(piled + (size_t)begin * piled_size(true), end - begin, x, y, z, ids, true);
    else
        unpack_as(piled + (size_t)begin * piled_size(false), end - begin, x, y, z, ids, false);
}

typedef struct ordering {
    const sheaf_build *build;
    const sheaf_piles *piles;
    char *rooms;
    int64_t room; /* In points. */
    int64_t next_pile;
} ordering;

/* One room serves pile after pile, and so stays in the cache. */
static void split_short_piles(void *data, int64_t room, int thread) {
    (void)thread;
    ordering *o = data;
    const uint32_t *starts = o->piles->starts;
    const bool wide = o->build->tree.wide;
    sheaf_splitter s = {.build = o->build, .ragged = true};
    for (int side = 0; side < 2; side++)
        s.sides[side] = sheaf_side_in(
            o->rooms + (size_t)(2 * room + side) * sheaf_side_bytes(o->room, wide), o->room, wide);
    for (int64_t pile; (pile = sheaf_atomic_add(&o->next_pile, 1)) < o->piles->count;) {
        int64_t begin = starts[pile], end = starts[pile + 1];
        if (begin == end || sheaf_pile_is_long(o->piles, pile))
            continue;
        s.origin = begin - begin % SHEAF_WIDTH;
        unpack(o->piles->points, begin, end, &s);
        sheaf_cell_finish(&s, (sheaf_cell){begin - s.origin, end - s.origin, 0});
    }
}

static sheaf_status deal(const sheaf_build *build, sheaf_piles *piles) {
    const size_t slots = (size_t)build->source_parts.count * 2 * (size_t)usual_piles(build);
    size_t bytes = 0;
    sheaf_carve(&bytes, sheaf_side_bytes(build->tree.points, build->tree.wide));
    size_t table_at = sheaf_carve(&bytes, 2 * CELLS * sizeof(uint16_t));
    size_t slots_at = sheaf_carve(&bytes, slots * sizeof(uint32_t));
    char *scratch = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    dealing d = {.build = build,
                 .frame = fit_frame(build),
                 .points = scratch,
                 .pile_of_cell = (uint16_t *)(scratch + table_at),
                 .by_key = (uint16_t *)(scratch + table_at) + CELLS,
                 .labels = (uint16_t *)build->tree.ids,
                 .slots = (uint32_t *)(scratch + slots_at)};
    share_cells(&d);
    memset(d.slots, 0, (size_t)build->source_parts.count * (size_t)d.piles * sizeof *d.slots);
    sheaf_build_read(build, label_batch, &d);
    place_piles(&d, piles->starts);
    sheaf_build_read(build, deal_batch, &d);
    piles->points = scratch;
    piles->count = d.piles;
    return SHEAF_OK;
}

sheaf_status sheaf_piles_order(const sheaf_build *build, sheaf_piles *piles) {
    SHEAF_TRY(deal(build, piles));
    const int64_t count = build->tree.points;
    piles->longest_short = (uint32_t)(LONG_PILE * count / usual_piles(build));
    piles->long_count = 0;
    ordering o = {.build = build, .piles = piles};
    for (int pile = 0; pile < piles->count; pile++)
        if (sheaf_pile_is_long(piles, pile))
            piles->long_count++;
        else
            o.room = sheaf_greatest(o.room, piles->starts[pile + 1] - piles->starts[pile]);
    o.room += 2 * SHEAF_WIDTH;
    /* However many threads there are, the rooms take no more than the points. */
    const int64_t rooms = sheaf_least(build->ctx->threads, count / 2 / o.room);
    const size_t bytes = 2 * (size_t)rooms * sheaf_side_bytes(o.room, build->tree.wide);
    const int mark = build->ctx->scratch_count;
    if (!(o.rooms = sheaf_scratch(build->ctx, SHEAF_MEMORY_HOST, bytes, "ordering the points")))
        return SHEAF_ERROR_MEMORY;
    sheaf_team_run(build->ctx->team, rooms, SHEAF_LONG_RUN, split_short_piles, &o);
    sheaf_scratch_release(build->ctx, mark);
    return SHEAF_OK;
}

typedef struct unpacking {
    const sheaf_piles *piles;
    sheaf_splitter to;
} unpacking;

static void unpack_long_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const unpacking *job = data;
    for (int pile = 0; pile < job->piles->count; pile++) {
        int64_t first = sheaf_greatest(job->piles->starts[pile], begin);
        int64_t past = sheaf_least(job->piles->starts[pile + 1], end);
        if (first < past && sheaf_pile_is_long(job->piles, pile))
            unpack(job->piles->points, first, past, &job->to);
    }
}

void sheaf_piles_unpack_long(const sheaf_build *build, const sheaf_piles *piles,
                             const sheaf_columns *to) {
    sheaf_parts parts = sheaf_parts_of(build->ctx, 0, build->tree.points);
    sheaf_parts_run(&parts, unpack_long_part, &(unpacking){piles, {.sides = {*to}}});
}
