/* The CPU emits a row in *blocks*: a few vectors of entries, held as columns in the first-level
 * cache. Rows differ in length, so a loop's end is hard to predict. Each loop here therefore runs
 * over the same number of whole vectors, and only the first mispredicts. */
#ifndef SHEAF_ROWS_EMIT_BLOCK_LOOPS_H
#define SHEAF_ROWS_EMIT_BLOCK_LOOPS_H

#include "rows/write_loops.h"
#include "search/shape/measure_loops.h"

enum { BLOCK = 96 };

typedef struct block {
    _Alignas(64) double vectors[3][BLOCK];
    double distances[BLOCK]; /* For a norm other than 2, sizes. */
    uint32_t positions[BLOCK + SHEAF_FLOATS];
    int32_t ids[BLOCK];
    int32_t images[BLOCK];
    int count;
    bool shifted; /* Whether `images` is set. If not, all are zero. */
} block;

/* What to load beside the ids. Each includes those before it. */
typedef enum detail { IDS_ONLY, DISTANCES, VECTORS_TOO } detail;

/* Like copy_exactly, for at least one word, and it reads none past them either. A few are moved one
 * by one: they were just stored so, and a vector's load would have to wait for that. */
SHEAF_STEP void copy_words(void *to, const void *from, int count) {
    if (count >= SHEAF_FLOATS) {
        copy_exactly(to, from, count);
        return;
    }
    for (int i = 0; i < SHEAF_FLOATS - 1; i++) {
        size_t at = (size_t)sheaf_least(i, count - 1) * sizeof(int32_t);
        memcpy((char *)to + at, (const char *)from + at, sizeof(int32_t));
    }
}

/* The positions have been made up to a whole vector. */
SHEAF_STEP void load_unshifted(const sheaf_layout *tree, const double query[3], block *restrict b,
                               detail wanted, bool wide) {
    const uint32_t *positions = b->positions;
    for (int first = 0; first < b->count; first += SHEAF_FLOATS) {
        sheaf_words ids = {0};
        for (int lane = 0; lane < SHEAF_FLOATS; lane++)
            ids[lane] = tree->ids[positions[first + lane]];
        sheaf_words_store(b->ids + first, ids);
        for (int half = 0; wanted && half < 2; half++) {
            const int at = first + half * SHEAF_DOUBLES;
            size_t places[SHEAF_DOUBLES];
            for (int lane = 0; lane < SHEAF_DOUBLES; lane++)
                places[lane] =
                    positions[at + lane] + 2 * (size_t)(positions[at + lane] & -SHEAF_WIDTH);
            sheaf_doubles d[3];
            for (int a = 0; a < 3; a++) {
                d[a] = gather_axis(tree->leaves, places, a, wide) - query[a];
                if (wanted == VECTORS_TOO) /* Adding the shift of zero clears a -0. */
                    sheaf_words_store(b->vectors[a] + at, (sheaf_words)(d[a] + 0.0));
            }
            sheaf_doubles d2 = (d[0] * d[0] + d[1] * d[1]) + d[2] * d[2];
            sheaf_words_store(b->distances + at, (sheaf_words)sheaf_doubles_sqrt(d2));
        }
    }
}

/* Finding a tag's image takes divisions, but the walk lists hits image by image. So the image of
 * the last entry is tried first: it is right if it has the tag's number and puts the point within
 * reach, since no two such images have one number. */
SHEAF_LOOP void load_shifted(const sheaf_emitter *e, const sheaf_row *row, const int32_t *tags,
                             int first, detail wanted, block *restrict b) {
    const sheaf_scope *scope = e->walk->scope;
    const double reach2 = scope->nearest_image ? scope->unique2 : scope->ball.r2;
    const sheaf_lattice *lattice = sheaf_lattice_at(scope, row->position);
    const sheaf_image none = {0, {0, 0, 0}};
    sheaf_image image = none;
    int32_t offset = 0;
    memset(b->images, 0, sizeof b->images);
    for (int i = first; i < b->count; i++) {
        bool same_number = (uint32_t)(tags[i] - offset) < (uint32_t)e->tags->points;
        if (!same_number)
            offset = tags[i] - sheaf_tag_point(e->tags, tags[i]);
        double point[3], vector[3];
        sheaf_view_point(&scope->tree, tags[i] - offset, point);
        double d2 = sheaf_vector_between(row->query, point, image.move, vector);
        if (!same_number || !(d2 < reach2)) {
            const double unshifted[3] = {point[0] - row->query[0], point[1] - row->query[1],
                                         point[2] - row->query[2]};
            int32_t code = sheaf_image_of_tag(lattice, e->tags, tags[i], unshifted);
            image = code ? sheaf_image_from(lattice, code) : none;
            d2 = sheaf_vector_between(row->query, point, image.move, vector);
        }
        b->positions[i] = (uint32_t)(tags[i] - offset);
        b->ids[i] = sheaf_view_id(&scope->tree, tags[i] - offset);
        b->images[i] = image.code;
        b->distances[i] = wanted ? sqrt(d2) : 0;
        for (int a = 0; a < 3; a++)
            b->vectors[a][i] = vector[a];
    }
}

/* The first `bare` tags are known to be positions of points with no shift. */
SHEAF_LOOP void load_block(const sheaf_emitter *e, const sheaf_row *row, const int32_t *tags,
                           int count, int bare, detail wanted, block *restrict b) {
    const sheaf_layout *tree = &e->walk->tree;
    const sheaf_measure *measure = &e->walk->scope->measure;
    if (bare)
        copy_words(b->positions, tags, bare);
    sheaf_words_store(b->positions + bare, tags[0] + (sheaf_words){0});
    b->count = bare;
    /* A general measure has no images, and vectors only in up to three dimensions. */
    if (wanted == VECTORS_TOO)
        tree->wide ? load_unshifted(tree, row->query, b, VECTORS_TOO, true)
                   : load_unshifted(tree, row->query, b, VECTORS_TOO, false);
    else if (wanted && !measure->general)
        tree->wide ? load_unshifted(tree, row->query, b, DISTANCES, true)
                   : load_unshifted(tree, row->query, b, DISTANCES, false);
    else
        load_unshifted(tree, row->query, b, IDS_ONLY, false);
    b->count = count;
    b->shifted = bare < count;
    if (b->shifted)
        load_shifted(e, row, tags, bare, wanted, b);
    if (!wanted || !measure->general)
        return;
    sheaf_sizes_to_points(e->walk->scope, row->position, tags, count, b->distances);
    for (int i = 0; measure->norm == SHEAF_NORM_SQUARES && i < count; i++)
        b->distances[i] = sqrt(b->distances[i]);
}

SHEAF_STEP void write_distances(const sheaf_emitter *e, block *b, int64_t at) {
    const sheaf_measure *measure = &e->walk->scope->measure;
    void *to = e->columns->data[SHEAF_DISTANCES];
    for (int i = 0; measure->norm == SHEAF_NORM_POWERS && i < b->count; i++)
        b->distances[i] = sheaf_distance_of(measure, b->distances[i]);
    if (e->columns->wide) {
        copy_words((double *)to + at, b->distances, 2 * b->count);
        return;
    }
    _Alignas(64) float narrow[BLOCK];
    for (int i = 0; i < b->count; i += SHEAF_FLOATS)
        sheaf_floats_store(narrow + i,
                           sheaf_narrow(sheaf_doubles_load(b->distances + i),
                                        sheaf_doubles_load(b->distances + i + SHEAF_DOUBLES)));
    copy_words((float *)to + at, narrow, b->count);
}

SHEAF_STEP void write_vectors(const block *restrict b, void *to, int64_t at, int dims, bool wide) {
    for (int i = 0; i < b->count; i++)
        for (int a = 0; a < dims; a++)
            sheaf_real_set(to, (at + i) * dims + a, wide, b->vectors[a][i]);
}

/* A shift and a spare number. A CPU's wraps end in one too. It can hold anything, so the sums are
 * unsigned. */
typedef uint32_t padded_shift __attribute__((vector_size(16), aligned(4), may_alias));

SHEAF_STEP padded_shift wraps_at(const int32_t *wraps, uint32_t position) {
    return wraps ? *(const padded_shift *)(wraps + (size_t)position * 3) : (padded_shift){0};
}

/* sheaf_image_cells with no branch. */
SHEAF_STEP padded_shift cells_of(int32_t image) {
    enum { HALF = SHEAF_IMAGE_BASE / 2 };
    const uint32_t digits = (uint32_t)(image + sheaf_image_of((const int32_t[]){HALF, HALF, HALF}));
    const padded_shift places = {2 * SHEAF_IMAGE_BITS, SHEAF_IMAGE_BITS, 0, 0};
    return ((digits + (padded_shift){0}) >> places & (SHEAF_IMAGE_BASE - 1)) - HALF;
}

/* sheaf_entry_shift for a block. Each shift overwrites the spare numbers of the one before. */
SHEAF_STEP void write_shifts(const sheaf_emitter *e, const sheaf_row *row, const block *b,
                             int64_t at) {
    const sheaf_scope *scope = e->walk->scope;
    const int32_t *wraps = scope->tree.wraps, dims = e->columns->dims, count = b->count;
    const padded_shift own = wraps_at(scope->queries.wraps, (uint32_t)row->position);
    const bool shifted = b->shifted;
    _Alignas(64) int32_t shifts[3 * BLOCK + 1];
    for (int i = 0; i < count; i++) {
        const padded_shift cells = shifted ? cells_of(b->images[i]) : (padded_shift){0};
        *(padded_shift *)(shifts + i * dims) = own + cells - wraps_at(wraps, b->positions[i]);
    }
    copy_words((int32_t *)e->columns->data[SHEAF_SHIFTS] + at * dims, shifts, count * dims);
}

/* Writes the entries from place `at` of the columns on. */
SHEAF_LOOP void write_block(const sheaf_emitter *e, const sheaf_row *row, block *b, int64_t at) {
    const sheaf_columns *to = e->columns;
    void *vectors = to->data[SHEAF_VECTORS];
    copy_words((int32_t *)to->data[SHEAF_INDICES] + at, b->ids, b->count);
    if (to->data[SHEAF_DISTANCES])
        write_distances(e, b, at);
    if (vectors && to->dims == 3)
        to->wide ? write_vectors(b, vectors, at, 3, true) : write_vectors(b, vectors, at, 3, false);
    else if (vectors)
        write_vectors(b, vectors, at, to->dims, to->wide);
    if (to->data[SHEAF_SHIFTS])
        write_shifts(e, row, b, at);
}

#endif
