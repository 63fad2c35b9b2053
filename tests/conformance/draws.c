#include "draws.h"

#include <stdlib.h>
#include <string.h>

const char *const search_kind_names[] = {
    "one radius",       "a strict radius",  "a radius each", "the greater radius",
    "the sum of radii", "a table of radii", "the nearest",   "boxes"};

static bool one_in(int64_t chances) {
    return draw(chances) == 0;
}

static double between(double least, double greatest) {
    return least + (greatest - least) * rng_unit(&test_random);
}

static sheaf_type type_drawn(void) {
    return one_in(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
}

static bool is_open_enough(const unit_cell *c, double size) {
    for (int a = 0; a < 3; a++)
        if (!is_finite(c->dual[a]))
            return false;
    return cell_height(c) > size / 5;
}

/* Round numbers put the points of a lattice on the faces, and their images at equal distances. */
unit_cell cell_drawn(int dims, double size) {
    const uint32_t all = (1u << dims) - 1;
    for (;;) {
        double vectors[3][3] = {{0}}, shear = one_in(3) ? 0 : one_in(2) ? 0.4 : 1.2;
        double grid = one_in(2) ? 0 : one_in(2) ? 0.1 : 0.125;
        for (int a = 0; a < dims; a++)
            for (int k = 0; k < dims; k++) {
                double x = a != k ? between(-shear, shear) : between(0.4, 1.3) * (draw(6) ? 1 : -1);
                vectors[a][k] = size * (grid ? grid * round(x / grid) : x);
            }
        unit_cell c =
            cell_of(one_in(2) ? all : 1 + (uint32_t)draw(all), (const double(*)[3])vectors);
        if (is_open_enough(&c, size))
            return c;
    }
}

static int rising(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t *offsets_drawn(int64_t count, int64_t clouds) {
    int64_t *offsets = allocate(clouds + 1, sizeof *offsets);
    offsets[clouds] = count;
    for (int64_t c = 1; c < clouds; c++) {
        int64_t after = offsets[c - 1] + draw(3);
        offsets[c] = one_in(3) && after <= count ? after : one_in(12) ? count : draw(count + 1);
    }
    qsort(offsets, (size_t)clouds + 1, sizeof *offsets, rising);
    return offsets;
}

/* Returns whether they may have gone far. */
static bool unwrap_some(cloud *c, const unit_cell *in) {
    const int64_t most = one_in(4) ? 1000 : 2;
    for (int64_t i = 0; i < c->count; i++)
        for (int a = 0; a < 3; a++) {
            double cells = one_in(4) ? (double)(draw(2 * most + 1) - most) : 0, xyz[3];
            for (int k = 0; k < 3; k++)
                xyz[k] = c->at[i][k] + cells * in->vector[a][k];
            if (cells)
                cloud_set(c, i, xyz);
        }
    return most > 2;
}

static double side_drawn(const cloud *points, const double *near, int axis, double reach) {
    if (one_in(12))
        return one_in(12) ? NAN : copysign(INFINITY, one_in(8) ? -reach : reach);
    /* Most sides are some point's coordinate, to put it on the face. */
    double wanted = near[axis] + reach * between(-0.1, 1), side = one_in(4) ? near[axis] : wanted;
    double gap = one_in(3) ? 0 : INFINITY;
    for (int tries = 0; tries < 20 && points->count; tries++) {
        double other = points->at[draw(points->count)][axis];
        if (fabs(other - wanted) < gap) {
            gap = fabs(other - wanted);
            side = other;
        }
    }
    return side;
}

/* Turns each query into a box about it, or about a point. */
static void make_boxes(problem *p, double reach) {
    p->upper = cloud_of_zeros(p->queries.count, p->queries.dims, type_drawn());
    for (int64_t i = 0; i < p->queries.count; i++) {
        const double *near =
            p->points.count && one_in(2) ? p->points.at[draw(p->points.count)] : p->queries.at[i];
        double lower[3], upper[3], size = one_in(10) ? 10 * reach : reach;
        for (int axis = 0; axis < 3; axis++) {
            lower[axis] = side_drawn(&p->points, near, axis, -size);
            upper[axis] = side_drawn(&p->points, near, axis, size);
        }
        cloud_set(&p->queries, i, lower);
        cloud_set(&p->upper, i, upper);
    }
}

/* The greatest radius at which rows of images stay short enough to hold. */
static double affordable_radius(const problem *p) {
    if (!p->cell.periodic || p->nearest_image)
        return p->points.count < 1000 ? INFINITY : p->radius;
    if (p->points.count >= 1000)
        return p->radius;
    double images = fmin(200.0 / (double)(p->points.count + 1), 60);
    const int vectors = p->cells ? p->points.dims : __builtin_popcount(p->cell.periodic);
    return cell_height(&p->cell) * fmax(0.6, pow(images, 1.0 / vectors) / 2);
}

static double first_radius(problem *p, double mean_row) {
    cloud points = cloud_of_zeros(p->points.count, p->points.dims, SHEAF_FLOAT64);
    for (int64_t i = 0; i < points.count; i++)
        cloud_set(&points, i, cell_wrap(&p->cell, p->points.at[i]).at);
    p->radius = radius_for(&points, &points, mean_row);
    free(points.at);
    bool widest = points.count < 100 && one_in(3);
    return fmin(widest ? INFINITY : p->radius, affordable_radius(p));
}

static double distance_in_row(const problem *p, int64_t row, int tries) {
    const true_row *truth = &p->truth[row / p->step];
    double distance = truth->length ? 0 : p->radius;
    while (truth->length && tries--)
        distance = fmax(distance, truth->by_index[draw(truth->length)].distance);
    return distance;
}

/* Makes the sum of some pairs' radii their distance. */
static void make_spheres_touch(problem *p) {
    for (int64_t i = 0; i < p->points.count; i += p->step) {
        const true_row *truth = &p->truth[i / p->step];
        const entry *e = truth->length && one_in(2) ? &truth->by_index[draw(truth->length)] : NULL;
        if (e && e->distance >= p->radii.at[e->index][0] &&
            e->distance <= p->radius / 2 + p->radii.at[e->index][0] && isfinite(e->distance))
            cloud_set(&p->radii, i, (double[3]){e->distance - p->radii.at[e->index][0]});
    }
}

/* This and the next take a problem that is solved for one radius. */
static void make_radii(problem *p) {
    const double giant = affordable_radius(p), share = p->sum_radii ? 0.5 : 1;
    const bool some_giant = one_in(2);
    p->radii = cloud_of_zeros(p->queries.count, 1, type_drawn());
    for (int64_t i = 0; i < p->queries.count; i++)
        cloud_set(
            &p->radii, i,
            (double[3]){share * (some_giant && one_in(60) ? giant : distance_in_row(p, i, 2))});
    if (p->sum_radii)
        make_spheres_touch(p);
    p->radius = 0;
}

static void set_in_table(problem *p, int64_t a, int64_t b, double radius) {
    p->table[a * p->type_count + b] = p->table[b * p->type_count + a] = radius;
}

/* Most pairs of types take the distance of two points that have them. */
static void make_table(problem *p) {
    const int64_t count = p->points.count,
                  types = one_in(30) ? SHEAF_MAX_TYPES : 1 + draw(one_in(3) ? 40 : 4);
    p->type_count = (int32_t)types;
    p->table = allocate(types * types, sizeof *p->table);
    p->types = allocate(count, sizeof *p->types);
    for (int64_t i = 0; i < count; i++)
        p->types[i] = (int32_t)draw(types);
    for (int64_t a = 0; a < types; a++)
        for (int64_t b = 0; b <= a; b++)
            set_in_table(p, a, b, one_in(4) ? 0 : p->radius * between(0.1, 1));
    for (int64_t i = 0; i < count; i += p->step) {
        const true_row *truth = &p->truth[i / p->step];
        const entry *e = truth->length && one_in(2) ? &truth->by_index[draw(truth->length)] : NULL;
        if (e)
            set_in_table(p, p->types[i], p->types[e->index], e->distance);
    }
    if (one_in(4))
        set_in_table(p, draw(types), draw(types), affordable_radius(p));
    p->radius = 0;
}

static int64_t k_drawn(const problem *p) {
    static const int64_t borders[] = {1, 2, 8, 16, 32, 64, 128};
    const int64_t count = p->points.count;
    if (count >= 1000)
        return 1 + draw(40);
    if (p->cell.periodic &&
        !p->nearest_image) /* The k-th image of a lone point is k / 2 cells off. */
        return 1 + draw(one_in(3) ? 70 : 20);
    if (count < 300 && one_in(5))
        return one_in(4) ? INT64_MAX - draw(2) : 1 + draw(2) + (count ? count - 1 : 0);
    return one_in(2) ? borders[draw(COUNT_OF(borders))] + draw(2) : 1 + draw(20);
}

/* Some clouds have no cell, and the rest are periodic along vectors of their own choosing. */
static void give_clouds_cells(problem *p, double size) {
    const int64_t sure = draw(p->clouds);
    p->cells = allocate(p->clouds, sizeof *p->cells);
    p->cells[sure] = p->cell;
    for (int64_t c = 0; c < p->clouds; c++) {
        if (c == sure || one_in(4))
            continue;
        p->cells[c] = cell_drawn(p->points.dims, size);
        if (cell_height(&p->cells[c]) < cell_height(&p->cell))
            p->cell = p->cells[c];
    }
}

static void make_clouds(problem *p, int64_t count, bool separate, bool periodic) {
    static const shape earlier[] = {UNIFORM, CLUSTERED, DUPLICATES, NONFINITE};
    const int dims = one_in(2) ? 3 : 1 + (int)draw(3);
    shape kind = (shape)draw(SHAPES);
    if (periodic && kind == OUTLIERS) /* They would be too many cells away. */
        kind = LATTICE;
    if (count >= 1000 && (kind == ZEROS || kind == UTM)) /* Their ties make rows of thousands. */
        kind = UNIFORM;
    p->queries = p->points = cloud_of_shape(kind, count, dims, type_drawn());
    if (separate)
        p->queries =
            cloud_of_shape(kind, one_in(4) ? draw(40) : draw(count + 1), dims, type_drawn());
    if (periodic)
        p->cell = cell_drawn(dims, kind == UTM ? 40 : 1);
    bool far = false; /* Another cell might not wrap them back, which the oracle cannot afford. */
    if (periodic && one_in(2)) {
        far = unwrap_some(&p->points, &p->cell);
        far |= unwrap_some(&p->queries, &p->cell);
    }
    if (count < 1000 && one_in(5))
        p->before = cloud_of_shape(earlier[draw(COUNT_OF(earlier))], count, dims, type_drawn());
    if (one_in(3)) {
        p->clouds = 1 + draw(one_in(3) ? count / 3 + 1 : 6);
        p->offsets = offsets_drawn(count, p->clouds);
        p->query_offsets = separate ? offsets_drawn(p->queries.count, p->clouds) : NULL;
        if (periodic && !one_in(3) && !far)
            give_clouds_cells(p, kind == UTM ? 40 : 1);
    }
}

problem problem_drawn(search_kind kind, int64_t count) {
    static const double mean_rows[] = {1.5, 8, 20, 70};
    const bool has_rule = kind >= BY_GREATER && kind <= BY_TABLE;
    problem p = {.least_step = count < 1000 ? 0 : count / 100};
    make_clouds(&p, count, kind == BY_BOX || (!has_rule && one_in(3)), kind != BY_BOX && one_in(2));
    p.nearest_image = kind != BY_BOX && one_in(p.cell.periodic ? 3 : 10);
    p.radius = first_radius(&p, mean_rows[draw(COUNT_OF(mean_rows) - (count >= 1000))]);
    if (kind == BY_BOX) {
        make_boxes(&p, isinf(p.radius) ? 1 : p.radius);
        p.radius = 0;
    } else if (kind == BY_NEAREST && !one_in(3)) {
        p.radius = INFINITY;
    } else {
        problem_solve(&p);
        p.symmetric = kind == BY_GREATER;
        p.sum_radii = kind == BY_SUM;
        if (kind == BY_TABLE)
            make_table(&p);
        else if (kind == BY_RADII || has_rule)
            make_radii(&p);
        else if (p.queries.count && !one_in(4))
            p.radius = distance_in_row(&p, draw(p.queries.count), 50);
    }
    p.strict = kind == BY_STRICT_RADIUS || ((kind == BY_RADII || has_rule) && one_in(3));
    if (kind == BY_NEAREST) {
        p.k = k_drawn(&p);
        p.radius = p.radius ? p.radius : INFINITY; /* Which is what zero would ask for. */
    }
    problem_solve(&p);
    return p;
}

problem with_radius(search_kind kind, cloud points, double radius) {
    problem p = {.points = points,
                 .symmetric = kind == BY_GREATER,
                 .sum_radii = kind == BY_SUM,
                 .strict = kind == BY_STRICT_RADIUS};
    if (kind == BY_TABLE) {
        p.type_count = 2;
        p.table = allocate(4, sizeof *p.table);
        p.table[0] = p.table[1] = p.table[2] = p.table[3] = radius;
        p.types = allocate(points.count, sizeof *p.types);
        for (int64_t i = 0; i < points.count; i++)
            p.types[i] = (int32_t)(i % 2);
    } else if (kind >= BY_RADII) {
        p.radii = cloud_of_zeros(points.count, 1, SHEAF_FLOAT64);
        for (int64_t i = 0; i < points.count; i++)
            p.radii.at[i][0] = p.sum_radii ? radius / 2 : radius;
    } else {
        p.radius = radius;
    }
    return p;
}

request request_drawn(const problem *p) {
    const bool box = p->upper.at, by_radius = !box && !p->k;
    request ask = {0};
    ask.exclude_self = !p->separate && one_in(2);
    ask.half = by_radius && problem_is_mutual(p) && one_in(2);
    ask.strategy =
        p->k ? SHEAF_STRATEGY_AUTO : (sheaf_strategy)draw(SHEAF_STRATEGY_SINGLE_PASS + 1);
    ask.count_only = !p->k && one_in(5);
    if (ask.count_only)
        return ask;
    ask.sort = one_in(3) ? SHEAF_SORT_NONE : (sheaf_sort)draw(box ? 2 : 3);
    ask.edges = one_in(3) ? (sheaf_edges)(1 + draw(2)) : SHEAF_EDGES_NONE;
    if (box || one_in(5))
        return ask;
    ask.dtype = (sheaf_type)draw(SHEAF_FLOAT64 + 1);
    ask.distances = one_in(2);
    ask.shifts = one_in(2);
    ask.vectors = one_in(2);
    if (by_radius && one_in(3))
        ask.cap = one_in(10) ? INT64_MAX : 1 + draw(one_in(2) ? 4 : p->longest + 1);
    return ask;
}

input input_drawn(void) {
    input in = {.layout = one_in(2) ? PACKED : (layout)draw(LAYOUTS)};
    in.device_points = in.layout != UNALIGNED && !one_in(3);
    in.device_queries = in.layout != UNALIGNED && !one_in(3);
    in.numbered = one_in(2);
    in.lazy = one_in(3);
    in.device_batch = one_in(2);
    return in;
}

sheaf_builder builder_left_out(void) {
    return run.scale > SMALL ? SHEAF_BUILDER_AUTO
           : one_in(2)       ? SHEAF_BUILDER_KD
                             : SHEAF_BUILDER_CURVE;
}

void check_drawn_requests(problem *p, int count) {
    const sheaf_builder left_out = builder_left_out();
    problem_solve(p);
    FOR_EACH_TARGET (on) {
        if (on->builder == left_out)
            continue;
        trial t;
        if (trial_open(&t, on, p, NATIVE_INPUT))
            for (int i = 0; i < count; i++)
                trial_check(&t, request_drawn(p));
        trial_close(&t);
    }
}
