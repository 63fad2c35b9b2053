/* The judges' own search: points sorted into hashed cells, and the float64 formula. */
#include "queries.h"

#include <math.h>
#include <stdlib.h>

typedef struct member {
    double xyz[3];
    int32_t index, cloud;
} member;

struct grid {
    const input *in;
    double per_length; /* Cells. */
    int64_t buckets;   /* A power of two. */
    int32_t *starts;
    member *members;
};

/* In the unit cube, a coordinate's whole part is the number of cells that wrapping takes off. */
static int32_t wraps_of(const input *in, int64_t index, int axis) {
    return in->line->unwrapped ? (int32_t)floorf(in->xyz[3 * index + axis]) : 0;
}

static member member_of(const input *in, int64_t index) {
    member m = {.index = (int32_t)index,
                .cloud = in->clouds ? (int32_t)(index / in->line->cloud_size) : 0};
    for (int axis = 0; axis < 3; axis++)
        m.xyz[axis] = (double)in->xyz[3 * index + axis] - wraps_of(in, index, axis);
    return m;
}

static int64_t cell_of(const grid *g, double x) {
    return (int64_t)floor(x * g->per_length);
}

/* Cells that follow each other along x do so in memory. */
static int64_t bucket_at(const grid *g, const int64_t cell[3], int64_t cloud) {
    return (cell[0] + 1021 * cell[1] + 350377 * cell[2] + 7368787 * cloud) & (g->buckets - 1);
}

static int64_t bucket_of(const grid *g, member m) {
    const int64_t cell[3] = {cell_of(g, m.xyz[0]), cell_of(g, m.xyz[1]), cell_of(g, m.xyz[2])};
    return bucket_at(g, cell, m.cloud);
}

grid *grid_make(const input *in) {
    grid *g = allocate(1, sizeof *g);
    *g = (grid){.in = in, .per_length = 1 / in->reach, .buckets = 1};
    while (g->buckets < 2 * in->count)
        g->buckets *= 2;
    g->starts = allocate(g->buckets + 1, sizeof *g->starts);
    g->members = allocate(in->count, sizeof *g->members);
    for (int64_t i = 0; i < in->count; i++)
        g->starts[bucket_of(g, member_of(in, i))]++;
    for (int64_t b = 0; b < g->buckets; b++)
        g->starts[b + 1] += g->starts[b];
    for (int64_t i = 0; i < in->count; i++) {
        member m = member_of(in, i);
        g->members[--g->starts[bucket_of(g, m)]] = m;
    }
    return g;
}

void grid_free(grid *g) {
    free(g->starts);
    free(g->members);
    free(g);
}

static void add_hit(probe *p, hit h, const int32_t image[3]) {
    const input *in = p->grid->in;
    if (p->count == p->capacity) {
        p->capacity = 2 * p->capacity + 64;
        p->hits = realloc(p->hits, (size_t)p->capacity * sizeof *p->hits);
        if (!p->hits)
            die("out of memory");
    }
    for (int axis = 0; axis < 3; axis++)
        h.shift[axis] = image[axis] - wraps_of(in, h.index, axis) + wraps_of(in, p->query, axis);
    p->hits[p->count++] = h;
}

static void search_cell(probe *p, const int64_t cell[3], const int32_t image[3], double reach) {
    const grid *g = p->grid;
    const member query = g->members[p->at];
    const double move[3] = {image[0], image[1], image[2]};
    int64_t bucket = bucket_at(g, cell, query.cloud);
    const member *end = g->members + g->starts[bucket + 1];
    for (const member *m = g->members + g->starts[bucket]; m < end; m++) {
        double dx = (m->xyz[0] - query.xyz[0]) + move[0], dy = (m->xyz[1] - query.xyz[1]) + move[1],
               dz = (m->xyz[2] - query.xyz[2]) + move[2];
        double square = (dx * dx + dy * dy) + dz * dz;
        /* Other cells share the bucket. */
        if (square <= reach * reach && m->cloud == query.cloud &&
            cell_of(g, m->xyz[0]) == cell[0] && cell_of(g, m->xyz[1]) == cell[1] &&
            cell_of(g, m->xyz[2]) == cell[2])
            add_hit(p, (hit){m->index, {0}, {dx, dy, dz}, square}, image);
    }
}

static void search_image(probe *p, const int32_t image[3], double reach) {
    const grid *g = p->grid;
    const double margin = reach * (1 + 1e-9);
    int64_t first[3], last[3], cell[3];
    for (int axis = 0; axis < 3; axis++) {
        double centre = g->members[p->at].xyz[axis] - image[axis];
        if (image[axis] && (centre + margin < 0 || centre - margin > 1))
            return;
        first[axis] = cell_of(g, centre - margin);
        last[axis] = cell_of(g, centre + margin);
    }
    for (cell[2] = first[2]; cell[2] <= last[2]; cell[2]++)
        for (cell[1] = first[1]; cell[1] <= last[1]; cell[1]++)
            for (cell[0] = first[0]; cell[0] <= last[0]; cell[0]++)
                search_cell(p, cell, image, reach);
}

/* The reach of a periodic line is under half the cell. */
void probe_within(probe *p, double reach) {
    int32_t most = p->grid->in->line->periodic, image[3];
    p->count = 0;
    for (image[0] = -most; image[0] <= most; image[0]++)
        for (image[1] = -most; image[1] <= most; image[1]++)
            for (image[2] = -most; image[2] <= most; image[2]++)
                search_image(p, image, reach);
}

typedef struct summing {
    const grid *grid;
    grid_visit *visit;
    void *data;
    int64_t sum;
} summing;

static void sum_range(void *data, int64_t begin, int64_t end) {
    summing *s = data;
    probe p = {.grid = s->grid};
    int64_t sum = 0;
    for (p.at = begin; p.at < end; p.at++) {
        p.query = s->grid->members[p.at].index;
        probe_within(&p, s->grid->in->reach);
        sum += s->visit(s->data, &p);
    }
    free(p.hits);
    __atomic_fetch_add(&s->sum, sum, __ATOMIC_RELAXED);
}

int64_t grid_sum(const grid *g, grid_visit *visit, void *data) {
    summing s = {g, visit, data, 0};
    parallel_for(0, g->in->count, 1 << 12, sum_range, &s);
    return s.sum;
}
