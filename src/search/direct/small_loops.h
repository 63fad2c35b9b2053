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
SHEAF_LOOP __attribute__((noinline)) uint32_t settle(const sheaf_small_task *task, guest g,
                                                     int32_t first, uint32_t lanes) {
    const sheaf_ghosts *ghosts = task->ghosts;
    uint32_t hits = 0;
    for (; lanes; lanes &= lanes - 1) {
        const int32_t ghost = first + __builtin_ctz(lanes), point = ghosts->points[ghost];
        const sheaf_site *site = &task->small->points.sites[point];
        const int32_t image = (int32_t)((uint32_t)ghosts->images[ghost] + g.image);
        const double d2 =
            sheaf_entry_between(&ghosts->cell->lattice, g.site->xyz, site->xyz, 0, 0, image).d2;
        if (d2 <= sheaf_pair_limit(&task->small->scope, g.site->value, site->value))
            hits |= lanes & -lanes;
    }
    return hits;
}

/* The lanes, of a mask that starts at ghost `at`, that come before ghost `end`. */
SHEAF_STEP uint32_t lanes_before(int32_t end, int32_t at) {
    return sheaf_first_lanes(sheaf_least(sheaf_greatest(end - at, 0), SHEAF_MASK_GHOSTS));
}

/* The query's own ghosts, if `half` or `exclude_self` needs them. */
SHEAF_STEP sheaf_run own_ghosts(const sheaf_small_task *task, int32_t index) {
    if (!task->small->scope.exclude_self && !task->small->scope.half)
        return (sheaf_run){0, 0};
    const int32_t *own = task->ghosts->firsts + (index - task->ghosts->first_point);
    return (sheaf_run){own[0], own[1] - own[0]};
}

/* The ghost at which a row's first mask starts. */
SHEAF_STEP int32_t row_start(const sheaf_small_task *task, int32_t index) {
    return task->small->scope.half ? own_ghosts(task, index).first & -SHEAF_MASK_GHOSTS : 0;
}

/* The lanes that `half` and `exclude_self` rule out, in a mask that has some `own` ghosts. */
SHEAF_STEP uint32_t lanes_ruled_out(const sheaf_small_task *task, const guest *g, sheaf_run own,
                                    int32_t at) {
    const sheaf_scope *scope = &task->small->scope;
    uint32_t selves = 0, earlier = 0;
    SHEAF_UNROLL
    for (int lane = 0; lane < SHEAF_MASK_GHOSTS; lane += SHEAF_FLOATS) {
        const sheaf_words images =
            (sheaf_words)((sheaf_unsigned)sheaf_words_load(task->ghosts->images + at + lane) +
                          g->image);
        selves |= sheaf_mask_of(images == 0) << lane;
        earlier |= sheaf_mask_of(images < 0) << lane;
    }
    const uint32_t before = lanes_before(own.first, at);
    const uint32_t among = lanes_before(own.first + own.count, at) ^ before;
    return (scope->exclude_self ? among & selves : 0) |
           (scope->half ? before | (among & earlier) : 0);
}

SHEAF_STEP uint32_t *masks_of(const sheaf_small_task *task, int32_t index) {
    return task->log ? task->log + index * task->row_masks : task->ghosts->masks;
}

/* Writes the masks of a finite query, and returns its hits. */
SHEAF_STEP uint32_t sweep_row(const sheaf_small_task *task, int32_t index) {
    const sheaf_ghosts ghosts = *task->ghosts;
    const guest g = guest_of(task, index);
    const sheaf_run own = own_ghosts(task, index);
    const sheaf_floats inner = sheaf_floats_all(g.inner), outer = sheaf_floats_all(g.outer);
    const sheaf_floats x = sheaf_floats_all(g.xyz[0]), y = sheaf_floats_all(g.xyz[1]),
                       z = sheaf_floats_all(g.xyz[2]);
    uint32_t *masks = masks_of(task, index), count = 0;
    for (int32_t at = row_start(task, index); at < ghosts.count; at += SHEAF_MASK_GHOSTS) {
        uint32_t near = 0, hits = 0;
        SHEAF_UNROLL
        for (int lane = 0; lane < SHEAF_MASK_GHOSTS; lane += SHEAF_FLOATS) {
            const sheaf_floats dx = sheaf_floats_load(ghosts.xyz[0] + at + lane) - x;
            const sheaf_floats dy = sheaf_floats_load(ghosts.xyz[1] + at + lane) - y;
            const sheaf_floats dz = sheaf_floats_load(ghosts.xyz[2] + at + lane) - z;
            const sheaf_floats d2 = sheaf_floats_fma(dx, dx, sheaf_floats_fma(dy, dy, dz * dz));
            near |= sheaf_floats_at_most(d2, outer) << lane;
            hits |= sheaf_floats_at_most(d2, inner) << lane;
        }
        uint32_t wanted = sheaf_first_lanes(sheaf_least(ghosts.count - at, SHEAF_MASK_GHOSTS));
        if ((at < own.first + own.count) & (own.first < at + SHEAF_MASK_GHOSTS))
            wanted &= ~lanes_ruled_out(task, &g, own, at);
        const uint32_t doubtful = (near ^ hits) & wanted;
        hits &= wanted;
        if (__builtin_expect(doubtful != 0, 0))
            hits |= settle(task, g, at, doubtful);
        *masks++ = hits;
        count += (uint32_t)__builtin_popcount(hits);
    }
    return count;
}

/* Packs one of the ghosts' arrays by a row's masks. Returns how many numbers that leaves. */
SHEAF_STEP int32_t list_hits(const sheaf_small_task *task, int32_t index, const int32_t *from,
                             int32_t *to, bool exactly) {
    const uint32_t *masks = masks_of(task, index);
    const int32_t end = task->ghosts->count;
    int32_t count = 0;
    for (int32_t at = row_start(task, index); at < end; at += SHEAF_MASK_GHOSTS)
        count += sheaf_pack_words(to + count, from + at, SHEAF_MASK_GHOSTS, *masks++, exactly);
    return count;
}

/* Loads some of the listed hits, from `first` on. */
SHEAF_STEP void load_hits(const sheaf_small_task *task, const guest *g, int32_t first, int count,
                          bool measured, block *restrict b) {
    const sheaf_ghosts *ghosts = task->ghosts;
    const sheaf_site *sites = task->small->points.sites;
    const sheaf_lattice *lattice = &ghosts->cell->lattice;
    b->count = count;
    b->shifted = lattice->periodic;
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        const sheaf_words points = sheaf_words_load(ghosts->hit_points + first + i);
        sheaf_words_store(b->positions + i, points);
        sheaf_words_store(b->ids + i, points);
        sheaf_words images = {0};
        if (b->shifted)
            images =
                (sheaf_words)((sheaf_unsigned)sheaf_words_load(ghosts->hit_images + first + i) +
                              g->image);
        sheaf_words_store(b->images + i, images);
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
    _Alignas(64) int32_t ranks[BLOCK];
    int32_t *points = task->ghosts->hit_points, *images = task->ghosts->hit_images;
    const bool by_index = task->small->sort == SHEAF_SORT_INDEX;
    block b;
    load_hits(task, g, 0, count, true, &b);
    rank_block(&b, SHEAF_SORT_DISTANCE, ranks);
    for (int i = 0, kept = 0; i < count; i++) {
        const int place = by_index ? kept : ranks[i];
        points[place] = b.ids[i];
        images[place] = (int32_t)((uint32_t)b.images[i] - g->image);
        kept += ranks[i] < length;
    }
}

SHEAF_STEP void fill_row(const sheaf_small_task *task, const sheaf_emitter *emitter, int32_t i) {
    const sheaf_ghosts *ghosts = task->ghosts;
    const sheaf_row row = {.position = i, .extent = sheaf_row_extent(task->fill, i)};
    const int32_t length = (int32_t)row.extent.length;
    if (!length)
        return;
    if (!task->log)
        sweep_row(task, i);
    void *const *columns = emitter->columns->data;
    const bool measured = columns[SHEAF_DISTANCES] || columns[SHEAF_VECTORS];
    if (!measured && !columns[SHEAF_SHIFTS] && !sheaf_small_ranks(task->small)) {
        list_hits(task, i, ghosts->points, sheaf_fill_indices(task->fill) + row.extent.start, true);
        return;
    }
    const guest g = guest_of(task, i);
    const int32_t count = list_hits(task, i, ghosts->points, ghosts->hit_points, false);
    if (ghosts->cell->lattice.periodic)
        list_hits(task, i, ghosts->images, ghosts->hit_images, false);
    if (count > length || task->small->sort == SHEAF_SORT_DISTANCE)
        rank_hits(task, &g, count, length);
    for (int32_t first = 0; first < length; first += BLOCK) {
        block b;
        load_hits(task, &g, first, (int)sheaf_least(length - first, BLOCK), measured, &b);
        write_block(emitter, &row, &b, row.extent.start + first);
    }
}

/* The task is copied, so that the stores to the result cannot alias it. */
SHEAF_LOOP void sweep_small(const sheaf_small_task *given) {
    const sheaf_small_task task = *given;
    const sheaf_walk walk = {.scope = &task.small->scope};
    const sheaf_emitter emitter = {.walk = &walk,
                                   .columns = task.fill ? &task.fill->columns : NULL};
    for (int32_t i = task.first; task.fill && i < task.end; i++)
        fill_row(&task, &emitter, i);
    for (int32_t i = task.first; !task.fill && i < task.end; i++)
        task.lengths[i] = isnan(task.small->queries.sites[i].xyz[0]) ? 0 : sweep_row(&task, i);
}

#endif
