/* The vector loops of small_cpu.h. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_LOOPS_H
#define SHEAF_SEARCH_DIRECT_SMALL_LOOPS_H

#include "rows/emit/emit_loops.h"
#include "search/direct/small_cpu.h"

_Static_assert((int)SHEAF_MOST_RANKED == (int)BLOCK, "a ranked row is one block");

/* A query among the ghosts. */
typedef struct guest {
    const sheaf_site *site;
    int32_t index;
    uint32_t image; /* What it adds to a ghost's. */
    float xyz[3];
    float inner, outer; /* As in sheaf_ball. */
} guest;

SHEAF_STEP guest guest_of(const sheaf_small_task *task, int32_t index) {
    const sheaf_scope *scope = &task->small->scope;
    const sheaf_ghosts *ghosts = task->ghosts;
    const sheaf_basis *basis = &ghosts->cell->basis;
    guest g = {.site = &task->small->queries.sites[index], .index = index};
    double at[3] = {g.site->xyz[0], g.site->xyz[1], g.site->xyz[2]}, steps[3], along[3];
    if (ghosts->cell->lattice.periodic) {
        sheaf_site_home(ghosts->cell, g.site, steps, along);
        for (int a = 0; a < 3; a++) {
            g.image += sheaf_image_in(basis, a, (int64_t)steps[a]);
            for (int k = 0; k < 3; k++)
                at[k] -= steps[a] * basis->vectors[a][k];
        }
    }
    const double own = sheaf_own_radius(scope, g.site->value);
    const double sure = sheaf_sure_radius(scope, own) * ghosts->scale - ghosts->blur;
    const double reach = sheaf_reach_radius(scope, own, task->greatest_radius);
    if (ghosts->scale == 0) { /* Every ghost is at the origin. */
        g.inner = scope->shape == SHEAF_SHAPE_BALL && scope->ball.r2 == INFINITY ? 0 : -1;
        return g;
    }
    for (int k = 0; k < 3; k++)
        g.xyz[k] = (float)((at[k] - ghosts->origin[k]) * ghosts->scale);
    g.inner = sure > 0 ? (float)(sure * sure) : -1;
    g.outer =
        (float)((reach * ghosts->scale + ghosts->blur) * (reach * ghosts->scale + ghosts->blur));
    return g;
}

/* Returns those of some ghosts, from `first` on, that match by the formula. */
SHEAF_LOOP __attribute__((noinline)) uint32_t settle(const sheaf_small_task *task, const guest *g,
                                                     int32_t first, uint32_t lanes) {
    const sheaf_ghosts *ghosts = task->ghosts;
    uint32_t hits = 0;
    for (; lanes; lanes &= lanes - 1) {
        const int32_t ghost = first + __builtin_ctz(lanes), point = ghosts->points[ghost];
        const sheaf_site *site = &task->small->points.sites[point];
        const int32_t image = (int32_t)((uint32_t)ghosts->images[ghost] + g->image);
        const double d2 =
            sheaf_entry_between(&ghosts->cell->lattice, g->site->xyz, site->xyz, 0, 0, image).d2;
        if (d2 <= sheaf_pair_limit(&task->small->scope, g->site->value, site->value))
            hits |= lanes & -lanes;
    }
    return hits;
}

typedef uint32_t unsigned_words __attribute__((vector_size(SHEAF_VECTOR_BYTES)));

/* Counts the hits among ghosts `first` to `end` - 1, on from `count`, and may list them. They are
 * the query's `own` images, or none of them is. */
SHEAF_STEP int32_t sweep_ghosts(const sheaf_small_task *task, const guest *g, int32_t first,
                                int32_t end, int32_t count, bool own, bool lists) {
    enum { STRIDE = 2 * SHEAF_FLOATS };
    const sheaf_ghosts ghosts = *task->ghosts;
    const sheaf_scope *scope = &task->small->scope;
    const sheaf_floats inner = sheaf_floats_all(g->inner), outer = sheaf_floats_all(g->outer);
    const sheaf_floats x = sheaf_floats_all(g->xyz[0]), y = sheaf_floats_all(g->xyz[1]),
                       z = sheaf_floats_all(g->xyz[2]);
    for (int32_t at = first; at < end; at += STRIDE) {
        uint32_t near = 0, hits = 0;
        SHEAF_UNROLL
        for (int lane = 0; lane < STRIDE; lane += SHEAF_FLOATS) {
            const sheaf_floats dx = sheaf_floats_load(ghosts.xyz[0] + at + lane) - x;
            const sheaf_floats dy = sheaf_floats_load(ghosts.xyz[1] + at + lane) - y;
            const sheaf_floats dz = sheaf_floats_load(ghosts.xyz[2] + at + lane) - z;
            const sheaf_floats d2 = sheaf_floats_fma(dx, dx, sheaf_floats_fma(dy, dy, dz * dz));
            near |= sheaf_floats_at_most(d2, outer) << lane;
            hits |= sheaf_floats_at_most(d2, inner) << lane;
        }
        uint32_t wanted = sheaf_first_lanes(sheaf_least(end - at, STRIDE));
        for (int lane = 0; own && lane < STRIDE; lane += SHEAF_FLOATS) {
            const sheaf_words images =
                (sheaf_words)((unsigned_words)sheaf_words_load(ghosts.images + at + lane) +
                              g->image);
            wanted &= ~(((scope->exclude_self ? sheaf_mask_of(images == 0) : 0) |
                         (scope->half ? sheaf_mask_of(images < 0) : 0))
                        << lane);
        }
        const uint32_t doubtful = (near ^ hits) & wanted;
        hits &= wanted;
        if (__builtin_expect(doubtful != 0, 0))
            hits |= settle(task, g, at, doubtful);
        SHEAF_UNROLL
        for (int lane = 0; lists && lane < STRIDE; lane += SHEAF_FLOATS)
            sheaf_pack(ghosts.hits + count + __builtin_popcount(hits & sheaf_first_lanes(lane)),
                       sheaf_words_from(at + lane), sheaf_lanes_at(hits, lane));
        count += __builtin_popcount(hits);
    }
    return count;
}

SHEAF_STEP int32_t sweep_row(const sheaf_small_task *task, const guest *g, bool lists) {
    const sheaf_scope *scope = &task->small->scope;
    const sheaf_ghosts *ghosts = task->ghosts;
    if (!scope->exclude_self && !scope->half)
        return sweep_ghosts(task, g, 0, ghosts->count, 0, false, lists);
    const int32_t *own = ghosts->firsts + (g->index - ghosts->first_point);
    int32_t count = scope->half ? 0 : sweep_ghosts(task, g, 0, own[0], 0, false, lists);
    count = sweep_ghosts(task, g, own[0], own[1], count, true, lists);
    return sweep_ghosts(task, g, own[1], ghosts->count, count, false, lists);
}

/* Loads some of the listed hits, from `first` on. */
SHEAF_STEP void load_hits(const sheaf_small_task *task, const guest *g, int32_t first, int count,
                          bool measured, block *restrict b) {
    const sheaf_ghosts *ghosts = task->ghosts;
    const sheaf_site *sites = task->small->points.sites;
    const sheaf_lattice *lattice = &ghosts->cell->lattice;
    const int32_t *hits = ghosts->hits + first, *points = ghosts->points, *images = ghosts->images;
    b->count = count;
    b->shifted = lattice->periodic;
    for (int i = 0; i < count; i++) {
        b->positions[i] = (uint32_t)(b->ids[i] = points[hits[i]]);
        b->images[i] = (int32_t)((uint32_t)images[hits[i]] + g->image);
    }
    if (!measured)
        return;
    for (int i = 0; i < count; i++) {
        const sheaf_image none = {0, {0, 0, 0}};
        const sheaf_image image = b->shifted ? sheaf_image_from(lattice, b->images[i]) : none;
        double vector[3];
        b->distances[i] =
            sheaf_vector_between(g->site->xyz, sites[b->ids[i]].xyz, image.move, vector);
        for (int a = 0; a < 3; a++)
            b->vectors[a][i] = vector[a];
    }
    for (int i = count; i % SHEAF_FLOATS; i++)
        b->distances[i] = 0;
    for (int i = 0; i < count; i += SHEAF_DOUBLES)
        sheaf_words_store(b->distances + i,
                          (sheaf_words)sheaf_doubles_sqrt(sheaf_doubles_load(b->distances + i)));
}

/* Leaves the `length` nearest of the listed hits first, in the order that is asked for. */
SHEAF_LOOP void rank_hits(const sheaf_small_task *task, const guest *g, int count, int length) {
    _Alignas(64) int32_t ranks[BLOCK], hits[BLOCK];
    block b;
    load_hits(task, g, 0, count, true, &b);
    rank_block(&b, SHEAF_SORT_DISTANCE, ranks);
    copy_words(hits, task->ghosts->hits, count);
    for (int i = 0, kept = 0; i < count; i++) {
        task->ghosts->hits[task->small->sort == SHEAF_SORT_INDEX ? kept : ranks[i]] = hits[i];
        kept += ranks[i] < length;
    }
}

SHEAF_STEP void fill_row(const sheaf_small_task *task, const sheaf_emitter *emitter, int32_t i) {
    const sheaf_row row = {.position = i, .extent = sheaf_row_extent(task->fill, i)};
    const int32_t length = (int32_t)row.extent.length;
    if (!length)
        return;
    void *const *columns = emitter->columns->data;
    const guest g = guest_of(task, i);
    const int32_t count = sweep_row(task, &g, true);
    if (count > length || task->small->sort == SHEAF_SORT_DISTANCE)
        rank_hits(task, &g, count, length);
    for (int32_t first = 0; first < length; first += BLOCK) {
        block b;
        load_hits(task, &g, first, (int)sheaf_least(length - first, BLOCK),
                  columns[SHEAF_DISTANCES] || columns[SHEAF_VECTORS], &b);
        write_block(emitter, &row, &b, row.extent.start + first);
    }
}

SHEAF_STEP uint32_t count_row(const sheaf_small_task *task, int32_t i) {
    if (isnan(task->small->queries.sites[i].xyz[0]))
        return 0;
    const guest g = guest_of(task, i);
    return (uint32_t)sweep_row(task, &g, false);
}

SHEAF_LOOP void sweep_small(const sheaf_small_task *task) {
    const sheaf_walk walk = {.scope = &task->small->scope};
    const sheaf_emitter emitter = {.walk = &walk,
                                   .columns = task->fill ? &task->fill->columns : NULL};
    for (int32_t i = task->first; i < task->end; i++)
        if (task->fill)
            fill_row(task, &emitter, i);
        else
            task->lengths[i] = count_row(task, i);
}

#endif
