/* How many cells a periodic search spans. A batch takes the most that any of its cells needs. */
#include "search/request.h"
#include "search/summary.h"
#include "search/walk/images.h"
#include "tree/periodic/basis.h"

#include <inttypes.h>

typedef struct lattice_list {
    const sheaf_lattice *first, *end;
} lattice_list;

static lattice_list lattices_of(const sheaf_tree *tree) {
    const sheaf_lattice *each = tree->host_lattices;
    return each ? (lattice_list){each, each + tree->clouds}
                : (lattice_list){&tree->lattice, &tree->lattice + 1};
}

/* The most cells along vector a between a query and any of the `wanted` nearest images of a point.
 * If the vector d to an image has d.b > wanted * b.b / 2 for a cell vector b, taking b off up to
 * `wanted` times gives as many nearer ones. And a block of that many cells about the query holds as
 * many images. */
static double span_of_nearest(const sheaf_lattice *lattice, int a, double wanted) {
    double side = ceil(pow(wanted, 1.0 / __builtin_popcount(lattice->periodic)));
    double by_steps = 0, by_block = 0;
    for (int b = 0; b < 3; b++) {
        double length2 = sheaf_inner(lattice->cell[b], lattice->cell[b]);
        by_steps += fabs(sheaf_inner(lattice->dual[a], lattice->dual[b])) * wanted * length2 / 2;
        by_block += side * sqrt(length2) / 2 * lattice->dual_length[a];
    }
    return fmin(by_steps, by_block);
}

/* Along vector a, within a radius, and unless `wanted` is zero among that many nearest. */
static double span_of(const sheaf_lattice *lattice, int a, double radius, double wanted) {
    if (!(lattice->periodic >> a & 1))
        return 0;
    const double span = radius * lattice->dual_length[a];
    return wanted ? fmin(span, span_of_nearest(lattice, a, wanted)) : span;
}

/* The span along the first vector where it passes the cell's limit, or else zero. */
static double excess_span(const sheaf_lattice *lattice, double radius, double wanted) {
    for (int a = 0; a < 3; a++)
        if (span_of(lattice, a, radius, wanted) > lattice->most_span + SHEAF_WRAP_SLACK)
            return span_of(lattice, a, radius, wanted);
    return 0;
}

/* The nearest are seldom as far as they may be, so for them the limit only cuts the radius. */
static double radius_in(const sheaf_search *s, const sheaf_lattice *lattice, double wanted) {
    return s->question.nearest && excess_span(lattice, s->scope.ball.r, wanted)
               ? lattice->most_span / sheaf_greatest_of(lattice->dual_length)
               : s->scope.ball.r;
}

/* Returns the most images that a point can then have within reach. */
static double narrow_spans(sheaf_search *s, double wanted) {
    const lattice_list list = lattices_of(s->tree);
    double images = 1, spans[3] = {0, 0, 0};
    for (const sheaf_lattice *lattice = list.first; lattice < list.end; lattice++) {
        const double radius = radius_in(s, lattice, wanted);
        for (int a = 0; a < 3; a++)
            spans[a] = fmax(spans[a], span_of(lattice, a, radius, wanted));
    }
    for (int a = 0; a < 3; a++) {
        s->scope.span[a] = fmin(s->scope.span[a], spans[a]);
        images *= sheaf_images_within(s->scope.span[a]);
    }
    return images;
}

void sheaf_search_spare_images(sheaf_search *search, int64_t wanted) {
    narrow_spans(search, (double)wanted);
}

sheaf_status sheaf_nearest_too_far(sheaf_context *ctx, int64_t k) {
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                      "the %" PRId64 " nearest to some query are not within a radius of %d heights "
                      "of the periodic cell, which is the limit",
                      k, SHEAF_MOST_SPAN);
}

static sheaf_status check_spans(sheaf_context *ctx, const sheaf_search *s,
                                const sheaf_lattice *lattice, double wanted) {
    const double span = excess_span(lattice, s->scope.ball.r, wanted);
    if (!span)
        return SHEAF_OK;
    char whose[40] = "";
    if (s->tree->host_lattices)
        (void)snprintf(whose, sizeof whose, "cloud %td: ", lattice - s->tree->host_lattices);
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                      "%s%s %g heights of the periodic cell, past the limit of %g", whose,
                      wanted ? "the nearest images may lie in a radius of" : "the radius is", span,
                      lattice->most_span);
}

/* Gives each query the radius of its own cell, so that a thin one does not cut the others'. */
static sheaf_status cut_radii(sheaf_context *ctx, sheaf_search *s, double wanted) {
    const lattice_list list = lattices_of(s->tree);
    const int64_t cells = list.end - list.first;
    double *radii = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)cells * sizeof *radii, "cells");
    if (!radii)
        return SHEAF_ERROR_MEMORY;
    for (int64_t c = 0; c < cells; c++)
        radii[c] = radius_in(s, list.first + c, wanted);
    s->scope.shape = SHEAF_SHAPE_RADII;
    return sheaf_spread_over_clouds(ctx, &s->scope.queries, radii, cells, &s->scope.values);
}

/* Lowers a bound on a batch's rows, by taking each cloud with its own cell. On a GPU it waits. */
static sheaf_status bound_rows_by_cloud(sheaf_context *ctx, const sheaf_search *s,
                                        double *longest_row) {
    const sheaf_clouds clouds = sheaf_clouds_of(s->tree);
    const size_t bytes = ((size_t)clouds.count + 1) * sizeof *clouds.offsets;
    const int mark = ctx->scratch_count;
    int32_t *offsets = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the batch");
    if (!offsets)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, offsets, sheaf_context_memory(ctx), clouds.offsets,
                         bytes));
    *longest_row = 0;
    for (int32_t c = 0; c < clouds.count; c++) {
        const sheaf_lattice *lattice =
            lattices_of(s->tree).first + (s->tree->host_lattices ? c : 0);
        double row = offsets[c + 1] - offsets[c];
        for (int a = 0; a < 3; a++)
            row *= sheaf_images_within(span_of(lattice, a, s->scope.ball.r, 0));
        *longest_row = fmax(*longest_row, row);
    }
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

sheaf_status sheaf_search_limit_images(sheaf_context *ctx, sheaf_search *search) {
    const sheaf_radius_options *options = &search->question.options;
    const lattice_list list = lattices_of(search->tree);
    sheaf_scope *scope = &search->scope;
    /* One more than k, since self may be left out. */
    const double wanted = options->nearest_image     ? 1
                          : search->question.nearest ? (double)options->cap + 1
                                                     : 0;
    double most_dual = 0;
    for (const sheaf_lattice *lattice = list.first; lattice < list.end; lattice++) {
        if (search->question.nearest)
            search->radius_was_cut |= radius_in(search, lattice, wanted) < scope->ball.r;
        else
            SHEAF_TRY(check_spans(ctx, search, lattice, wanted));
        most_dual = fmax(most_dual, sheaf_greatest_of(lattice->dual_length));
    }
    if (search->radius_was_cut)
        SHEAF_TRY(cut_radii(ctx, search, wanted));
    scope->span[0] = scope->span[1] = scope->span[2] = INFINITY;
    double longest_row = (double)search->tree->count * narrow_spans(search, wanted);
    const bool may_wait = !(ctx->gpu && search->question.must_not_wait);
    if (!wanted && longest_row > SHEAF_MAX_POINTS && search->tree->clouds && may_wait)
        SHEAF_TRY(bound_rows_by_cloud(ctx, search, &longest_row));
    if (!wanted && longest_row > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "the radius spans so many periodic cells that a row could have %.0f "
                          "images, past the limit of %d",
                          longest_row, SHEAF_MAX_POINTS);
    /* Unless a cut radius plainly holds too few, counting them shows whether it was enough. */
    if (search->radius_was_cut && search->tree->count && !options->nearest_image &&
        longest_row < (double)options->cap)
        return sheaf_nearest_too_far(ctx, options->cap);
    /* Images of a point are at least a height apart. */
    const double unique = (0.5 - SHEAF_WRAP_SLACK) / most_dual;
    scope->unique2 = unique * unique;
    scope->nearest_image = options->nearest_image && scope->ball.r2 >= scope->unique2;
    return SHEAF_OK;
}
