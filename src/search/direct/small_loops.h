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

/* The first ghost of a point, or of a later one. */
SHEAF_STEP int32_t first_ghost(const sheaf_ghosts *ghosts, int32_t point) {
    const int32_t *low = ghosts->points;
    for (int32_t count = ghosts->count + 1; count > 1; count -= count / 2)
        low += low[count / 2 - 1] < point ? count / 2 : 0;
    return (int32_t)(low - ghosts->points);
}

/* Counts the hits among ghosts `first` to `end` - 1, on from `count`, and may list them. They are
 * the query's `own` images, or none of them is. */
SHEAF_STEP int32_t sweep_ghosts(const sheaf_small_task *task, const guest *g, int32_t first,
                                int32_t end, int32_t count, bool own, bool lists) {
    const sheaf_ghosts ghosts = *task->ghosts;
    const sheaf_scope *scope = &task->small->scope;
    const sheaf_floats inner = sheaf_floats_all(g->inner), outer = sheaf_floats_all(g->outer);
    const float x = g->xyz[0], y = g->xyz[1], z = g->xyz[2];
    const uint32_t added = g->image;
    for (int32_t at = first; at < end; at += SHEAF_FLOATS) {
        const sheaf_floats dx = sheaf_floats_load(ghosts.xyz[0] + at) - x;
        const sheaf_floats dy = sheaf_floats_load(ghosts.xyz[1] + at) - y;
        const sheaf_floats dz = sheaf_floats_load(ghosts.xyz[2] + at) - z;
        const sheaf_floats d2 = sheaf_floats_fma(dx, dx, sheaf_floats_fma(dy, dy, dz * dz));
        const sheaf_words images =
            (sheaf_words)((unsigned_words)sheaf_words_load(ghosts.images + at) + added);
        uint32_t near = sheaf_floats_at_most(d2, outer);
        if (end - at < SHEAF_FLOATS)
            near &= sheaf_first_lanes(end - at);
        if (own)
            near &= ~((scope->exclude_self ? sheaf_mask_of(images == 0) : 0) |
                      (scope->half ? sheaf_mask_of(images < 0) : 0));
        uint32_t hits = near & sheaf_floats_at_most(d2, inner);
        if (__builtin_expect(hits != near, 0))
            hits |= settle(task, g, at, near ^ hits);
        if (lists) {
            sheaf_pack(ghosts.hit_points + count, sheaf_words_load(ghosts.points + at), hits);
            sheaf_pack(ghosts.hit_images + count, images, hits);
        }
        count += __builtin_popcount(hits);
    }
    return count;
}

SHEAF_STEP int32_t sweep_row(const sheaf_small_task *task, int32_t row, bool lists) {
    const sheaf_scope *scope = &task->small->scope;
    const sheaf_ghosts *ghosts = task->ghosts;
    if (isnan(task->small->queries.sites[row].xyz[0]))
        return 0;
    const guest g = guest_of(task, row);
    if (!scope->exclude_self && !scope->half)
        return sweep_ghosts(task, &g, 0, ghosts->count, 0, false, lists);
    const int32_t own = first_ghost(ghosts, row), later = first_ghost(ghosts, row + 1);
    int32_t count = scope->half ? 0 : sweep_ghosts(task, &g, 0, own, 0, false, lists);
    count = sweep_ghosts(task, &g, own, later, count, true, lists);
    return sweep_ghosts(task, &g, later, ghosts->count, count, false, lists);
}

/* Loads some of the listed hits, from `first` on. */
SHEAF_STEP void load_hits(const sheaf_small_task *task, const sheaf_row *row, int32_t first,
                          int count, bool measured, block *restrict b) {
    const sheaf_ghosts *ghosts = task->ghosts;
    const sheaf_site *sites = task->small->points.sites;
    const sheaf_lattice lattice = ghosts->cell->lattice;
    b->count = count;
    b->shifted = lattice.periodic;
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_words_store(b->ids + i, sheaf_words_load(ghosts->hit_points + first + i));
        sheaf_words_store(b->positions + i, sheaf_words_load(ghosts->hit_points + first + i));
        sheaf_words_store(b->images + i, sheaf_words_load(ghosts->hit_images + first + i));
    }
    if (!measured)
        return;
    for (int i = 0; i < count; i++) {
        const sheaf_image none = {0, {0, 0, 0}};
        const sheaf_image image = b->shifted ? sheaf_image_from(&lattice, b->images[i]) : none;
        double vector[3];
        b->distances[i] =
            sheaf_vector_between(row->query, sites[b->ids[i]].xyz, image.move, vector);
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
SHEAF_LOOP void rank_hits(const sheaf_small_task *task, const sheaf_row *row, int32_t count) {
    _Alignas(64) int32_t ranks[BLOCK];
    block b;
    load_hits(task, row, 0, count, true, &b);
    rank_block(&b, SHEAF_SORT_DISTANCE, ranks);
    for (int i = 0, kept = 0; i < count; i++) {
        const int to = task->small->sort == SHEAF_SORT_INDEX ? kept : ranks[i];
        task->ghosts->hit_points[to] = b.ids[i];
        task->ghosts->hit_images[to] = b.images[i];
        kept += ranks[i] < (int32_t)row->extent.length;
    }
}

SHEAF_LOOP void sweep_small(const sheaf_small_task *task) {
    const sheaf_small *small = task->small;
    for (int32_t i = task->first; !task->fill && i < task->end; i++)
        task->lengths[i] = (uint32_t)sweep_row(task, i, false);
    if (!task->fill)
        return;
    const sheaf_columns *columns = &task->fill->columns;
    const sheaf_walk walk = {.scope = &small->scope};
    const sheaf_emitter emitter = {.walk = &walk, .columns = columns};
    const bool measured = columns->data[SHEAF_DISTANCES] || columns->data[SHEAF_VECTORS];
    for (int32_t i = task->first; i < task->end; i++) {
        sheaf_row row = {.position = i, .extent = sheaf_row_extent(task->fill, i)};
        const int32_t length = (int32_t)row.extent.length;
        if (!length)
            continue;
        memcpy(row.query, small->queries.sites[i].xyz, sizeof row.query);
        const int32_t count = sweep_row(task, i, true);
        if (count > length || small->sort == SHEAF_SORT_DISTANCE)
            rank_hits(task, &row, count);
        for (int32_t first = 0; first < length; first += BLOCK) {
            block b;
            load_hits(task, &row, first, (int)sheaf_least(length - first, BLOCK), measured, &b);
            write_block(&emitter, &row, &b, row.extent.start + first);
        }
    }
}

#endif
