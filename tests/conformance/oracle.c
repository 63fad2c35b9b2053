#include "oracle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The most pairs that brute force tries for one problem, at each scale. */
static const int64_t pair_budget[] = {(int64_t)1 << 25, (int64_t)1 << 27, (int64_t)1 << 29};

static int nearest_first(const void *a, const void *b) {
    return entry_precedes(SHEAF_SORT_DISTANCE, b, a) - entry_precedes(SHEAF_SORT_DISTANCE, a, b);
}

static true_row copy_of(true_row row) {
    entry *copy = allocate(row.length, sizeof *copy);
    return (true_row){row.length, memcpy(copy, row.by_index, (size_t)row.length * sizeof *copy)};
}

/* Cuts a row to its `most` nearest entries. Returns the distance of the last, if any were cut. */
static double keep_nearest(true_row *row, int64_t most) {
    if (row->length <= most)
        return INFINITY;
    true_row sorted = copy_of(*row);
    qsort(sorted.by_index, (size_t)sorted.length, sizeof(entry), nearest_first);
    const entry last = sorted.by_index[most - 1];
    row->length = 0;
    for (int64_t n = 0; n < sorted.length; n++)
        if (!entry_precedes(SHEAF_SORT_DISTANCE, &last, &row->by_index[n]))
            row->by_index[row->length++] = row->by_index[n];
    free(sorted.by_index);
    return last.distance;
}

/* One query, the points of its cloud, and what has been found among them. */
typedef struct scan {
    const problem *p;
    int64_t row, begin, end;
    const unit_cell *cell;
    true_row found;
    int64_t room;
} scan;

static entry *add(scan *s) {
    if (s->found.length == s->room) {
        s->room *= 2;
        s->found.by_index = realloc(s->found.by_index, (size_t)s->room * sizeof(entry));
        if (!s->found.by_index)
            die("out of memory");
    }
    return &s->found.by_index[s->found.length++];
}

static bool has_nan(const double xyz[3]) {
    return isnan(xyz[0]) || isnan(xyz[1]) || isnan(xyz[2]);
}

static bool is_query(const problem *p, int64_t row) {
    const double *at = p->queries.at[row];
    return p->upper.at ? !has_nan(at) && !has_nan(p->upper.at[row]) : is_finite(at);
}

static void scan_box(scan *s) {
    const double *lower = s->p->queries.at[s->row], *upper = s->p->upper.at[s->row];
    for (int64_t j = s->begin; j < s->end; j++) {
        const double *at = s->p->points.at[j];
        bool inside = is_finite(at);
        for (int axis = 0; axis < 3; axis++)
            inside = inside && lower[axis] <= at[axis] && at[axis] <= upper[axis];
        if (inside)
            *add(s) = (entry){.index = (int32_t)j};
    }
}

static inline double pair_radius(const problem *p, int64_t row, int64_t j) {
    if (p->table)
        return p->table[p->types[row] * p->type_count + p->types[j]];
    if (!p->radii.at)
        return p->radius;
    if (p->sum_radii)
        return p->radii.at[row][0] + p->radii.at[j][0];
    return p->symmetric ? fmax(p->radii.at[row][0], p->radii.at[j][0]) : p->radii.at[row][0];
}

static inline bool is_within(const problem *p, double sum, double radius) {
    return p->strict ? sum < radius * radius : sum <= radius * radius;
}

static void scan_open(scan *s) {
    const problem p = *s->p;
    const int64_t row = s->row, end = s->end;
    const double query[3] = {p.queries.at[row][0], p.queries.at[row][1], p.queries.at[row][2]};
    double farthest = INFINITY; /* Spares a search for the nearest from sorting every point. */
    for (int64_t j = s->begin; j < end; j++) {
        const double *at = p.points.at[j];
        double sum = square_distance(query, at), radius = pair_radius(&p, row, j);
        if (!is_within(&p, sum, radius) || !is_finite(at) || sqrt(sum) > farthest)
            continue;
        entry *e = add(s);
        *e = (entry){.distance = sqrt(sum), .index = (int32_t)j};
        for (int axis = 0; axis < 3; axis++) /* Adding a shift of zero turns -0 into 0. */
            e->vector[axis] = (at[axis] - query[axis]) + 0.0;
        if (p.k && s->found.length / 2 > p.k)
            farthest = keep_nearest(&s->found, p.k + 1);
    }
}

static void try_image(scan *s, int64_t j, const wrapped *from, const wrapped *to,
                      const int32_t shift[3]) {
    entry e = {.index = (int32_t)j};
    cell_vector(s->cell, from, to, shift, e.vector);
    double sum = square_distance(e.vector, (double[3]){0}), radius = pair_radius(s->p, s->row, j);
    if (!is_within(s->p, sum, radius))
        return;
    e.distance = sqrt(sum);
    for (int a = 0; a < 3; a++)
        e.shift[a] = shift[a] - to->cells[a] + from->cells[a];
    entry *last = s->found.length ? &s->found.by_index[s->found.length - 1] : NULL;
    if (!s->p->nearest_image || !last || last->index != j)
        *add(s) = e;
    else if (entry_precedes(SHEAF_SORT_DISTANCE, &e, last))
        *last = e;
}

/* Finds at least the images that are within `horizon`. */
static void scan_images(scan *s, double horizon) {
    const unit_cell *c = s->cell;
    const wrapped from = cell_wrap(c, s->p->queries.at[s->row]);
    s->found.length = 0;
    for (int64_t j = s->begin; j < s->end; j++) {
        if (!is_finite(s->p->points.at[j]))
            continue;
        const wrapped to = cell_wrap(c, s->p->points.at[j]);
        double reach = fmin(horizon, pair_radius(s->p, s->row, j));
        if (s->p->nearest_image)
            reach = fmin(reach, cell_near_distance(c, &from, &to));
        int32_t least[3], greatest[3], shift[3];
        cell_shifts(c, &from, &to, reach, least, greatest);
        for (shift[0] = least[0]; shift[0] <= greatest[0]; shift[0]++)
            for (shift[1] = least[1]; shift[1] <= greatest[1]; shift[1]++)
                for (shift[2] = least[2]; shift[2] <= greatest[2]; shift[2]++)
                    try_image(s, j, &from, &to, shift);
    }
}

/* Images never run out, so the horizon widens until the nearest are inside it. */
static void scan_nearest_images(scan *s) {
    bool any = false;
    for (int64_t j = s->begin; j < s->end; j++)
        any = any || is_finite(s->p->points.at[j]);
    double horizon = cell_height(s->cell) / 8;
    while (any) {
        horizon *= 1.5;
        scan_images(s, horizon);
        if (horizon >= s->p->radius || keep_nearest(&s->found, s->p->k + 1) < horizon)
            return;
    }
}

int64_t problem_cloud(const problem *p, int64_t row) {
    const int64_t *starts = p->separate ? p->query_offsets : p->offsets;
    int64_t c = 0;
    while (c + 1 < p->clouds && starts[c + 1] <= row)
        c++;
    return c;
}

static void scan_row(scan *s) {
    const problem *p = s->p;
    const int64_t c = problem_cloud(p, s->row);
    s->begin = p->clouds ? p->offsets[c] : 0;
    s->end = p->clouds ? p->offsets[c + 1] : p->points.count;
    s->cell = problem_cell(p, s->row);
    if (p->upper.at)
        scan_box(s);
    else if (!s->cell->periodic)
        scan_open(s);
    else if (p->k && !p->nearest_image)
        scan_nearest_images(s);
    else
        scan_images(s, INFINITY);
    if (p->k && p->k < s->found.length)
        keep_nearest(&s->found, p->k + 1);
}

static void solve_rows(void *data, int64_t begin, int64_t end) {
    scan s = {.p = data, .room = 64};
    s.found.by_index = allocate(s.room, sizeof(entry));
    for (int64_t n = begin; n < end; n++) {
        s.row = n * s.p->step;
        s.found.length = 0;
        if (is_query(s.p, s.row))
            scan_row(&s);
        s.p->truth[n] = copy_of(s.found);
    }
    free(s.found.by_index);
}

static int64_t known_rows(const problem *p) {
    return (p->queries.count + p->step - 1) / p->step;
}

static void forget_truth(problem *p) {
    for (int64_t n = 0; p->truth && n < known_rows(p); n++)
        free(p->truth[n].by_index);
    free(p->truth);
    p->checksum[0] = p->checksum[1] = 0;
}

void problem_solve(problem *p) {
    forget_truth(p);
    if (!p->queries.at)
        p->queries = p->points;
    p->separate = p->queries.at != p->points.at;
    p->nonfinite_points = p->nonfinite_queries = 0;
    for (int64_t j = 0; j < p->points.count; j++)
        p->nonfinite_points += !is_finite(p->points.at[j]);
    for (int64_t row = 0; row < p->queries.count; row++)
        p->nonfinite_queries += !is_query(p, row);
    p->step = 1 + p->points.count * p->queries.count / pair_budget[run.scale];
    p->step = p->step < p->least_step ? p->least_step : p->step;
    p->truth = allocate(known_rows(p), sizeof *p->truth);
    int64_t grain = 16 + (1 << 20) / (p->points.count + 1);
    parallel_for(0, known_rows(p), grain, solve_rows, p);
    p->longest = 0;
    for (int64_t n = 0; n < known_rows(p); n++)
        p->longest = p->truth[n].length > p->longest ? p->truth[n].length : p->longest;
}

static bool is_wanted(request ask, int64_t row, const entry *e) {
    int side = e->index == row  ? compare_shifts(e->shift, (int32_t[3]){0})
               : e->index < row ? -1
                                : 1;
    return !(ask.exclude_self && side == 0) && !(ask.half && side < 0);
}

true_row problem_row(const problem *p, request ask, int64_t row, entry *room, int64_t *count) {
    const true_row *all = &p->truth[row / p->step];
    *count = all->length;
    if (!ask.exclude_self && !ask.half && !ask.cap && !p->k)
        return *all;
    true_row kept = {0, room};
    for (int64_t n = 0; n < all->length; n++)
        if (is_wanted(ask, row, &all->by_index[n]))
            kept.by_index[kept.length++] = all->by_index[n];
    *count = kept.length;
    if (p->k || ask.cap)
        keep_nearest(&kept, p->k ? p->k : ask.cap);
    return kept;
}

int64_t problem_total(const problem *p, request ask, int64_t rows) {
    int64_t total = 0, count;
    entry *room = allocate(p->longest, sizeof *room);
    for (int64_t row = 0; row < rows; row++)
        total += problem_row(p, ask, row, room, &count).length;
    free(room);
    return total;
}

void problem_set_radius(problem *p, double radius) {
    p->radius = radius;
    problem_solve(p);
}

problem problem_with_queries(cloud points, cloud queries, double radius) {
    problem p = {.points = points, .queries = queries, .radius = radius};
    problem_solve(&p);
    return p;
}

problem problem_of(cloud points, double radius) {
    return problem_with_queries(points, points, radius);
}

problem problem_unsolved(cloud points, double radius) {
    return (problem){.points = points, .queries = points, .radius = radius};
}

problem problem_of_shape(shape kind, int64_t count, int dims, sheaf_type type, double mean_row) {
    cloud points = cloud_of_shape(kind, count, dims, type);
    return problem_of(points, radius_for(&points, &points, mean_row));
}

void problem_free(problem *p) {
    forget_truth(p);
    if (p->separate)
        free(p->queries.at);
    free(p->points.at);
    free(p->upper.at);
    free(p->radii.at);
    free(p->table);
    free(p->types);
    free(p->before.at);
    free(p->cells);
    free(p->offsets);
    free(p->query_offsets);
}

/* Keeps the `count` least values seen, with the greatest of them first. */
static void keep_least(double *heap, int64_t count, double value) {
    if (!(value < heap[0]))
        return;
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = value;
}

double radius_for(const cloud *points, const cloud *queries, double mean_row) {
    enum { SAMPLES = 48 };
    int64_t kept = 1 + (int64_t)(mean_row * SAMPLES);
    double *heap = allocate(kept, sizeof *heap);
    for (int64_t k = 0; k < kept; k++)
        heap[k] = INFINITY;
    for (int s = 0; s < SAMPLES && queries->count; s++) {
        const double *query = queries->at[rng_below(&test_random, queries->count)];
        for (int64_t j = 0; j < points->count; j++)
            keep_least(heap, kept, square_distance(query, points->at[j]));
    }
    double radius = sqrt(heap[0]);
    free(heap);
    return radius;
}
