/* The search of small clouds, which tests the pairs of each cloud directly and builds no tree.
 *
 * It takes only what it does well and can vouch for. At anything else, bad input included, it
 * *gives up* by setting `fault` in the totals, and the caller searches a tree instead. */
#ifndef SHEAF_SEARCH_DIRECT_SMALL_H
#define SHEAF_SEARCH_DIRECT_SMALL_H

#include "rows/result/rows.h"
#include "search/request.h"
#include "search/walk/images.h"
#include "tree/periodic/basis.h"

SHEAF_C_BEGIN

/* A point as it is tested: wrapped, and all NaN unless it is finite. */
typedef struct sheaf_site {
    double xyz[3];
    double value; /* As in rule.h. */
} sheaf_site;

/* The points, or the queries. Arrays are in the device's memory. */
typedef struct sheaf_side {
    sheaf_points given;
    sheaf_batch_input batch;
    sheaf_array values; /* Radii or types, if there are any. */
    sheaf_site *sites;
    int32_t *wraps; /* Three for each, or NULL if nothing can be periodic. */
} sheaf_side;

/* A cloud's lattice, and the basis in which its images are listed. */
typedef struct sheaf_small_cell {
    sheaf_lattice lattice;
    sheaf_basis basis;
} sheaf_small_cell;

typedef struct sheaf_small {
    sheaf_scope scope; /* Of its views only the wraps are set, and a position is an index. */
    sheaf_side points, queries; /* They are the same unless `separate`. */
    bool separate, nearest, must_not_wait;
    sheaf_cells cells;
    int64_t cell_count;
    sheaf_small_cell *made; /* That many. */
    uint32_t cap;
    sheaf_sort sort;
    void *work; /* Scratch that the count pass leaves for the fill. */
} sheaf_small;

/* Sets source->count unless the question needs a tree. `small` starts as zeros, and must not move.
 * The question is checked, and gets its defaults. */
sheaf_status sheaf_small_open(sheaf_context *ctx, const sheaf_tree *tree, sheaf_question *question,
                              sheaf_small *small, sheaf_row_source *source);

typedef struct sheaf_small_size {
    int64_t points;  /* In a cloud, on average. */
    int64_t queries; /* In all the clouds. */
    bool batch, periodic;
} sheaf_small_size;

/* Whether clouds with this many points, on average, may be worth a try. Larger ones are if that
 * is the `only_way` not to wait. */
bool sheaf_small_suits_cpu(const sheaf_question *question, int64_t points, int64_t queries,
                           bool periodic);
bool sheaf_small_suits_gpu(const sheaf_question *question, sheaf_small_size size, bool only_way);

/* The passes, whose data is a sheaf_small. */
sheaf_status sheaf_small_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_small_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_small_fill_cpu(sheaf_context *ctx, void *data, const sheaf_fill *fill);
sheaf_status sheaf_small_fill_gpu(sheaf_context *ctx, void *data, const sheaf_fill *fill);

SHEAF_C_END

/* Whether rows are put in order of distance, to be cut or to stay so. */
SHEAF_SHARED bool sheaf_small_ranks(const sheaf_small *small) {
    return small->cap || small->sort == SHEAF_SORT_DISTANCE;
}

/* Covers the rounding of a coordinate along a vector of any cell that is taken here. */
#define SHEAF_ALONG_SLACK 0x1p-9

/* The most cells along vector a that a pair within `radius` can be apart. */
SHEAF_SHARED double sheaf_span_in(const sheaf_small_cell *cell, int a, double radius) {
    return cell->lattice.periodic >> a & 1 ? radius * cell->basis.dual_length[a] + SHEAF_ALONG_SLACK
                                           : 0;
}

/* Returns SHEAF_OK, or why to give up. Sorted rows keep the caller's basis, in which images are
 * listed in their own order. */
SHEAF_SHARED sheaf_status sheaf_small_cell_make(const sheaf_small *small, int64_t cloud,
                                                sheaf_small_cell *cell) {
    sheaf_lattice *lattice = &cell->lattice;
    lattice->periodic = sheaf_cell_of(&small->cells, cloud, lattice->cell);
    if (sheaf_lattice_complete(lattice, small->points.given.dims, &cell->basis).flaw)
        return SHEAF_ERROR_ARGUMENT;
    if (small->sort)
        sheaf_basis_copy(lattice, &cell->basis);
    const double most_dual = sheaf_greatest_of(lattice->dual_length);
    bool mild = true; /* In its shear, and in the ratio of its length to its height. */
    for (int a = 0; a < 3; a++) {
        const double square = sheaf_inner(lattice->cell[a], lattice->cell[a]);
        mild &= square * lattice->dual_length[a] * lattice->dual_length[a] <= 0x1p20 &&
                square * most_dual * most_dual <= 0x1p40;
    }
    return mild ? SHEAF_OK : SHEAF_ERROR_LIMIT;
}

/* A bound on the images of one point that are tried within `radius`. It is infinite past the limit
 * of the lattice. */
SHEAF_SHARED double sheaf_images_tried(const sheaf_small_cell *cell, double radius) {
    if (!cell->lattice.periodic)
        return 1;
    double images = 1;
    for (int a = 0; a < 3; a++)
        images *= floor(2 * sheaf_span_in(cell, a, radius)) + 1;
    return radius * sheaf_greatest_of(cell->lattice.dual_length) <= cell->lattice.most_span
               ? images
               : (double)INFINITY;
}

/* Writes the value of site i. Returns whether it is a radius, or one of the table's types. */
SHEAF_SHARED bool sheaf_site_value(const sheaf_scope *scope, const sheaf_side *side, int64_t i,
                                   double *value) {
    if (scope->shape == SHEAF_SHAPE_TABLE) {
        const int64_t type = sheaf_integer_at(&side->values, i);
        const bool known = type >= 0 && type < scope->table.types;
        *value = known ? (double)type : 0;
        return known;
    }
    *value = side->values.count ? sheaf_float_at(&side->values, i) : scope->ball.r;
    return *value >= 0;
}

/* Makes site i and its wraps. Returns SHEAF_OK, or why to give up. */
SHEAF_SHARED sheaf_status sheaf_site_make(const sheaf_scope *scope, const sheaf_side *side,
                                          const sheaf_lattice *lattice, int64_t i,
                                          sheaf_site *site) {
    int32_t wraps[3] = {0, 0, 0};
    bool near = true;
    if (!sheaf_source_read(&side->given, i, site->xyz)) {
        site->xyz[0] = site->xyz[1] = site->xyz[2] = NAN;
    } else if (lattice->periodic) {
        near = !sheaf_is_too_far(lattice, site->xyz);
        if (near) { /* Even inside the cell, the formula may change the sign of a zero. */
            sheaf_lattice_wrap(lattice, site->xyz, wraps);
            near = sheaf_lattice_holds(lattice, site->xyz, SHEAF_WRAP_SLACK);
        }
    }
    for (int a = 0; side->wraps && a < 3; a++)
        side->wraps[3 * i + a] = wraps[a];
    return !sheaf_site_value(scope, side, i, &site->value) ? SHEAF_ERROR_ARGUMENT
           : near                                          ? SHEAF_OK
                                                           : SHEAF_ERROR_LIMIT;
}

/* Whether `half` and `exclude_self` let a row have an image of a point. */
SHEAF_SHARED bool sheaf_small_keeps(const sheaf_scope *scope, int32_t query, int32_t point,
                                    int32_t image) {
    return !(scope->exclude_self && point == query && !image) &&
           !(scope->half && point < sheaf_half_from(query, image));
}

#endif
