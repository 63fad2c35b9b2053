/* The judges' own search: points sorted into hashed cells, and the float64 formula.
 *
 * A column runs along x, and is as wide and high as the input's reach. Its cells are thin and
 * follow each other in memory, so a ball's part of a column is one run of points with few to spare.
 */
#include "queries.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CELLS_A_REACH = 4, GRAIN = 1 << 16 };

/* Of a reach: far more than the rounding of a place in the grid. */
#define MARGIN 1e-6

typedef struct member {
    double xyz[3];
    int32_t index, column;
    int8_t wraps[3];
} member;

struct grid {
    const input *in;
    double low[3], per_length;
    int64_t size[3];
    int64_t mask; /* Columns start at buckets up to this, and may overlap. */
    int32_t *starts;
    member *members;
};

void *allocate_scattered(int64_t count, size_t size) {
    char *block = allocate(count, size);
    size_t into_page = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise(block - into_page, (size_t)count * size, MADV_HUGEPAGE);
    return block;
}

static int64_t cloud_of(const input *in, int64_t index) {
    return in->clouds ? index / in->line->cloud_size : 0;
}

/* In reaches from the low corner. */
static double place_of(const grid *g, double x, int axis) {
    return (x - g->low[axis]) * g->per_length;
}

static int64_t cell_at(const grid *g, double place, int axis) {
    int64_t cell = (int64_t)(axis ? place : place * CELLS_A_REACH);
    return cell < 0 ? 0 : cell < g->size[axis] ? cell : g->size[axis] - 1;
}

static int32_t column_at(const grid *g, int64_t cloud, int64_t y, int64_t z) {
    return (int32_t)((cloud * g->size[2] + z) * g->size[1] + y);
}

static int32_t *starts_of(const grid *g, int32_t column) {
    return g->starts + (column * g->size[0] & g->mask);
}

/* Returns its bucket. In the unit cube, a coordinate's whole part is what wrapping takes off. */
static int32_t *make_member(const grid *g, int64_t index, member *m) {
    const input *in = g->in;
    int64_t cell[3];
    for (int axis = 0; axis < 3; axis++) {
        float x = in->xyz[3 * index + axis];
        m->wraps[axis] = (int8_t)(in->line->unwrapped ? floorf(x) : 0);
        m->xyz[axis] = (double)x - m->wraps[axis];
        cell[axis] = cell_at(g, place_of(g, m->xyz[axis], axis), axis);
    }
    m->index = (int32_t)index;
    m->column = column_at(g, cloud_of(in, index), cell[1], cell[2]);
    return starts_of(g, m->column) + cell[0];
}

static void count_members(void *g, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        __atomic_fetch_add(make_member(g, i, &(member){0}), 1, __ATOMIC_RELAXED);
}

static void place_members(void *data, int64_t begin, int64_t end) {
    const grid *g = data;
    for (int64_t i = begin; i < end; i++) {
        member m;
        int32_t at = __atomic_sub_fetch(make_member(g, i, &m), 1, __ATOMIC_RELAXED);
        g->members[at] = m;
    }
}

static void fit_box(grid *g) {
    const input *in = g->in;
    float low[3] = {0, 0, 0}, high[3] = {1, 1, 1}; /* Wrapped points are in here. */
    for (int64_t i = 0; i < in->count && !in->line->periodic; i++)
        for (int axis = 0; axis < 3; axis++) {
            float x = in->xyz[3 * i + axis];
            low[axis] = x < low[axis] ? x : low[axis];
            high[axis] = x > high[axis] ? x : high[axis];
        }
    for (int axis = 0; axis < 3; axis++) {
        g->low[axis] = low[axis];
        g->size[axis] = (int64_t)(place_of(g, high[axis], axis) * (axis ? 1 : CELLS_A_REACH)) + 1;
    }
    g->size[0] |= 1; /* So that columns start at every bucket. */
}

grid *grid_make(const input *in) {
    grid *g = allocate(1, sizeof *g);
    *g = (grid){.in = in, .per_length = 1 / in->reach};
    fit_box(g);
    while (g->mask < 2 * in->count)
        g->mask = 2 * g->mask + 1;
    int64_t buckets = g->mask + g->size[0];
    g->starts = allocate_scattered(buckets + 1, sizeof *g->starts);
    g->members = allocate_scattered(in->count, sizeof *g->members);
    parallel_for(0, in->count, GRAIN, count_members, g);
    for (int64_t b = 0; b < buckets; b++)
        g->starts[b + 1] += g->starts[b];
    parallel_for(0, in->count, GRAIN, place_members, g);
    return g;
}

void grid_free(grid *g) {
    free(g->starts);
    free(g->members);
    free(g);
}

static void make_room(probe *p, int64_t count) {
    if (count <= p->capacity)
        return;
    p->capacity = 2 * count;
    p->hits = realloc(p->hits, (size_t)p->capacity * sizeof *p->hits);
    p->found = realloc(p->found, (size_t)p->capacity * sizeof *p->found);
    if (!p->hits || !p->found)
        die("out of memory");
}

static inline hit hit_on(const member *m, const member *query, const int32_t image[3]) {
    hit h = {.index = m->index};
    for (int axis = 0; axis < 3; axis++) {
        h.shift[axis] = image[axis] - m->wraps[axis] + query->wraps[axis];
        h.vector[axis] = (m->xyz[axis] - query->xyz[axis]) + image[axis];
    }
    h.square = (h.vector[0] * h.vector[0] + h.vector[1] * h.vector[1]) + h.vector[2] * h.vector[2];
    return h;
}

/* Every point is noted and only hits are kept, since a branch could not be predicted. */
static void search_run(probe *p, int32_t column, int64_t first, int64_t last,
                       const int32_t *restrict image, double reach) {
    const int32_t *starts = starts_of(p->grid, column), end = starts[last + 1];
    const member *members = p->grid->members, query = members[p->at];
    int64_t count = p->count;
    make_room(p, count + end - starts[first]);
    for (int32_t at = starts[first]; at < end; at++) {
        p->found[count] = at;
        count += (hit_on(&members[at], &query, image).square <= reach * reach) &
                 (members[at].column == column);
    }
    p->count = count;
}

static double gap_squared(double place, int64_t cell) {
    double gap = fabs(place - ((double)cell + 0.5)) - 0.5;
    return gap > 0 ? gap * gap : 0;
}

static void search_image(probe *p, const int32_t image[3], double reach) {
    const grid *g = p->grid;
    const double wide = reach * g->per_length + MARGIN;
    const member query = g->members[p->at];
    double centre[3];
    int64_t cloud = cloud_of(g->in, p->query), before = p->count, first[3], last[3];
    for (int axis = 0; axis < 3; axis++) {
        centre[axis] = place_of(g, query.xyz[axis] - image[axis], axis);
        first[axis] = cell_at(g, centre[axis] - wide, axis);
        last[axis] = cell_at(g, centre[axis] + wide, axis);
    }
    for (int64_t z = first[2]; z <= last[2]; z++)
        for (int64_t y = first[1]; y <= last[1]; y++) {
            double left = wide * wide - gap_squared(centre[1], y) - gap_squared(centre[2], z);
            if (left >= 0)
                search_run(p, column_at(g, cloud, y, z), cell_at(g, centre[0] - sqrt(left), 0),
                           cell_at(g, centre[0] + sqrt(left), 0), image, reach);
        }
    for (int64_t k = before; k < p->count; k++)
        p->hits[k] = hit_on(&g->members[p->found[k]], &query, image);
}

/* The reach of a periodic line is under half the cell. */
void probe_within(probe *p, double reach) {
    const double *xyz = p->grid->members[p->at].xyz, wide = reach * (1 + MARGIN);
    int32_t least[3] = {0, 0, 0}, most[3] = {0, 0, 0}, image[3];
    for (int axis = 0; axis < 3 && p->grid->in->line->periodic; axis++) {
        least[axis] = -(xyz[axis] - wide <= 0);
        most[axis] = xyz[axis] + wide >= 1;
    }
    p->count = 0;
    for (image[0] = least[0]; image[0] <= most[0]; image[0]++)
        for (image[1] = least[1]; image[1] <= most[1]; image[1]++)
            for (image[2] = least[2]; image[2] <= most[2]; image[2]++)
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
    free(p.found);
    __atomic_fetch_add(&s->sum, sum, __ATOMIC_RELAXED);
}

int64_t grid_sum(const grid *g, grid_visit *visit, void *data) {
    summing s = {g, visit, data, 0};
    parallel_for(0, g->in->count, GRID_SHARE, sum_range, &s);
    return s.sum;
}
