#include "spaces.h"

#include <stdio.h>
#include <stdlib.h>

table table_of(double *at, int64_t count, int dims, sheaf_type type) {
    int64_t size = type == SHEAF_FLOAT64 ? sizeof(double) : sizeof(float);
    bool columns = count && draw(3) == 0;
    table t = {at, allocate(count * dims, (size_t)size), {0}};
    t.view = (sheaf_points){t.block, count, columns ? size : 0, columns ? count * size : 0,
                            dims,    type,  SHEAF_MEMORY_HOST};
    for (int64_t i = 0; i < count * dims; i++) {
        int64_t place = columns ? i % dims * count + i / dims : i;
        at[i] = round_to(type, at[i]);
        if (type == SHEAF_FLOAT64)
            ((double *)t.block)[place] = at[i];
        else
            ((float *)t.block)[place] = (float)at[i];
    }
    return t;
}

void table_free(table *t) {
    free(t->at);
    free(t->block);
}

double size_of_length(double length, double norm) {
    return norm == 2 ? length * length : norm == 1 || isinf(norm) ? length : pow(length, norm);
}

double distance_of_size(double size, double norm) {
    return norm == 2 ? sqrt(size) : norm == 1 || isinf(norm) ? size : pow(size, 1 / norm);
}

typedef enum spread { EVEN, WHOLE, HEAPED, FLAWED, TINY, HUGE_SIZED, SPREADS } spread;
static const char *const spread_names[] = {"even", "whole", "heaped", "flawed", "tiny", "huge"};

/* From 0 to 4 units. Squares of the last two underflow and overflow. */
static double unit_of(spread kind) {
    return kind == TINY ? 0x1p-535 : kind == HUGE_SIZED ? 0x1p511 : 1;
}

static table table_drawn(spread kind, int64_t count, int dims, bool stray) {
    double *at = allocate(count * dims, sizeof *at);
    for (int64_t i = 0; i < count * dims; i++) {
        at[i] = kind == WHOLE ? (double)draw(4) : 4 * rng_unit(&test_random);
        at[i] = unit_of(kind) * (at[i] + (stray ? 4 * (double)(draw(7) - 3) : 0));
        if (kind == HEAPED && i >= 3 * dims && i / dims % 8)
            at[i] = at[i % (3 * dims)];
        if (kind == FLAWED && draw(8 * dims) == 0)
            at[i] = draw(2) ? NAN : -INFINITY;
    }
    return table_of(at, count, dims, kind >= TINY || draw(2) ? SHEAF_FLOAT64 : SHEAF_FLOAT32);
}

/* NaN for a coordinate that is not finite. */
static double *wrapped_copy(const table *t, const double *boxsize) {
    double *copy = allocate(t->view.count * t->view.dims, sizeof *copy);
    for (int64_t i = 0; i < t->view.count * t->view.dims; i++) {
        double length = boxsize ? boxsize[i % t->view.dims] : 0;
        double x = length > 0 ? fmod(t->at[i], length) : t->at[i];
        copy[i] = !isfinite(x) ? NAN : x < 0 ? x + length : x;
    }
    return copy;
}

static double size_between(const space_problem *p, const double *x, const double *y) {
    double size = 0;
    for (int a = 0; a < p->points.view.dims; a++) {
        double gap = fabs(x[a] - y[a]);
        if (isnan(gap))
            return NAN;
        if (p->boxsize && p->boxsize[a] > 0)
            gap = fmin(gap, p->boxsize[a] - gap);
        size = isinf(p->norm) ? fmax(size, gap) : size + size_of_length(gap, p->norm);
    }
    return size;
}

static int cloud_in(const int64_t offsets[4], int64_t i) {
    return (i >= offsets[1]) + (i >= offsets[2]);
}

static void solve(space_problem *p) {
    int64_t points = p->points.view.count, queries = p->queries.view.count;
    int dims = p->points.view.dims;
    double *x = wrapped_copy(&p->queries, p->boxsize), *y = wrapped_copy(&p->points, p->boxsize);
    const int64_t *query_offsets = p->separate ? p->query_offsets : p->offsets;
    p->sizes = allocate(points * queries, sizeof *p->sizes);
    for (int64_t i = 0; i < queries; i++)
        for (int64_t j = 0; j < points; j++)
            p->sizes[i * points + j] =
                p->clouds && cloud_in(query_offsets, i) != cloud_in(p->offsets, j)
                    ? NAN
                    : size_between(p, x + i * dims, y + j * dims);
    free(x);
    free(y);
}

static void draw_offsets(int64_t offsets[4], int64_t count) {
    offsets[1] = draw(count + 1);
    offsets[2] = offsets[1] + draw(count - offsets[1] + 1);
    offsets[3] = count;
}

space_problem space_problem_drawn(int64_t points, int64_t queries, int dims, double norm,
                                  bool periodic) {
    spread kind = (spread)draw(SPREADS);
    space_problem p = {.separate = queries > 0, .norm = norm, .clouds = draw(4) ? 0 : 3};
    p.points = table_drawn(kind, points, dims, periodic && draw(2));
    p.queries = p.separate ? table_drawn(kind, queries, dims, periodic && draw(2)) : p.points;
    p.boxsize = periodic ? allocate(dims, sizeof *p.boxsize) : NULL;
    for (int a = 0; periodic && a < dims; a++)
        p.boxsize[a] = unit_of(kind) * (draw(4) ? 4 : draw(2) ? 0 : 4.3);
    draw_offsets(p.offsets, points);
    draw_offsets(p.query_offsets, queries);
    snprintf(p.name, sizeof p.name, "%d %s points, %d queries, %d-D, norm %g%s%s", (int)points,
             spread_names[kind], (int)queries, dims, norm, periodic ? ", boxsize" : "",
             p.clouds ? ", batch" : "");
    solve(&p);
    return p;
}

void space_problem_free(space_problem *p) {
    table_free(&p->points);
    if (p->separate)
        table_free(&p->queries);
    free(p->boxsize);
    free(p->sizes);
}

sheaf_tree *space_tree(const space_problem *p, const target *on) {
    sheaf_points points = p->points.view;
    sheaf_tree_options options =
        SHEAF_TREE(.builder = points.dims > 3 ? SHEAF_BUILDER_AUTO : on->builder,
                   .offsets = p->clouds ? p->offsets : NULL, .clouds = p->clouds,
                   .boxsize = p->boxsize);
    bool refit = draw(4) == 0;
    table before = refit ? table_drawn(FLAWED, points.count, points.dims, false) : p->points;
    sheaf_tree *tree;
    situation("%s: %s%s", on->name, p->name, refit ? ", refitted" : "");
    if (expect_ok(on->ctx, sheaf_tree_build(on->ctx, before.view, &options, &tree)) && refit)
        expect_ok(on->ctx, sheaf_tree_refit(on->ctx, tree, points));
    if (refit)
        table_free(&before);
    return tree;
}

double space_radius(const space_problem *p, double mean_row) {
    int64_t points = p->points.view.count, pairs = points * p->queries.view.count;
    double least = INFINITY;
    for (int64_t n = 0; (double)n * mean_row < (double)points; n++)
        least = fmin(least, p->sizes[draw(pairs)]);
    return distance_of_size(least, p->norm);
}
