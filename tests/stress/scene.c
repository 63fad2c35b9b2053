/* Drawing scenes. */
#include "stress.h"

#include <math.h>
#include <stdlib.h>

const char *const job_names[] = {"radius", "radii",    "nearest", "boxes",  "chunks",
                                 "refit",  "clusters", "moments", "pairs",  "filters",
                                 "visit",  "view",     "thin",    "select", "expand"};

typedef struct cloud_form {
    int dims;
    bool uneven, flat, holes;
    double grid;   /* Coordinates are multiples of it, which puts many pairs at exactly r. */
    double origin; /* Far from zero, float32 has few digits left. */
} cloud_form;

static bool one_in(rng *random, int64_t chances) {
    return rng_below(random, chances) == 0;
}

static sheaf_points points_draw(const cloud_form *form, rng random, int64_t count, double shift,
                                bool wide) {
    void *data = allocate(count * form->dims, wide ? sizeof(double) : sizeof(float));
    for (int64_t i = 0; i < count * form->dims; i++) {
        double x = form->flat && i % form->dims == 2 ? 0.5 : rng_unit(&random);
        x = form->uneven ? x * (0.2 + 0.8 * x) : x;
        x = (form->grid > 0 ? form->grid * round(x / form->grid) : x) + form->origin + shift;
        if (form->holes && one_in(&random, 300))
            x = i % 2 ? NAN : INFINITY;
        if (wide)
            ((double *)data)[i] = x;
        else
            ((float *)data)[i] = (float)x;
    }
    return wide ? sheaf_points_f64(data, count, form->dims)
                : sheaf_points_f32(data, count, form->dims);
}

static double radius_for(const cloud_form *form, int64_t count, double mean_row) {
    static const double unit_balls[] = {0, 2, M_PI, 4 * M_PI / 3};
    int dims = form->dims - (form->flat && form->dims == 3);
    return fmin(pow(mean_row / (unit_balls[dims] * (double)count), 1.0 / dims), 0.45);
}

static bool is_periodic(const scene *s) {
    return s->tree.periodic || s->tree.periodic_axes.count;
}

static void draw_entries(scene *s, rng *random) {
    sheaf_radius_options *ask = &s->search;
    ask->sort = one_in(random, 4) ? (sheaf_sort)(1 + rng_below(random, 2)) : SHEAF_SORT_NONE;
    ask->distances = one_in(random, 5);
    ask->shifts = is_periodic(s) && one_in(random, 4);
    ask->vectors = one_in(random, 12);
    ask->cap = one_in(random, 12) ? 1 + rng_below(random, 80) : 0;
    ask->dtype = one_in(random, 2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
    ask->edges = one_in(random, 8) ? (sheaf_edges)(1 + rng_below(random, 2)) : SHEAF_EDGES_NONE;
    ask->strict = one_in(random, 4);
}

/* A radius for each query, or any of the pair rules. */
static void draw_radii(scene *s, rng *random, int64_t rows, bool own) {
    sheaf_radius_options *ask = &s->search;
    const double r = ask->radius;
    const int64_t rule = own ? rng_below(random, ask->half ? 3 : 4) : 3;
    ask->radius = 0;
    if (rule == 0) {
        s->types = allocate(rows, sizeof *s->types);
        for (int64_t i = 0; i < rows; i++)
            s->types[i] = one_in(random, 2);
        s->table[0] = 0.6 * r;
        s->table[1] = s->table[2] = r;
        s->table[3] = 1.2 * r;
        ask->table = s->table;
        ask->type_count = 2;
        ask->types = sheaf_host_array(s->types, rows, SHEAF_UINT8);
        return;
    }
    ask->sum_radii = rule == 1;
    ask->symmetric = rule == 2;
    s->radii = allocate(rows, sizeof *s->radii);
    for (int64_t i = 0; i < rows; i++)
        s->radii[i] = r * (0.5 + rng_unit(random)) / (ask->sum_radii ? 2 : 1);
    ask->radii = sheaf_host_array(s->radii, rows, SHEAF_FLOAT64);
}

/* Each cloud has its own size, shear and periodic vectors, which may be none. */
static void draw_cells(scene *s, rng *random, int dims) {
    for (int c = 0; c < 2; c++) {
        for (int a = 0; a < dims; a++) {
            s->cells[c][a][a] = 1 + (float)rng_below(random, 3) / 4;
            s->periodic_axes[c][a] = !one_in(random, 3);
        }
        s->cells[c][1][0] = one_in(random, 2) ? 0.375f : 0;
    }
    s->tree.periodic = 0;
    s->tree.cells = sheaf_host_array(s->cells, 18, SHEAF_FLOAT32);
    s->tree.periodic_axes = sheaf_host_array(s->periodic_axes, 6, SHEAF_UINT8);
}

static uint8_t *batch_of(const int64_t offsets[3]) {
    uint8_t *batch = allocate(offsets[2], sizeof *batch);
    for (int64_t i = offsets[1]; i < offsets[2]; i++)
        batch[i] = 1;
    return batch;
}

static void draw_tree(scene *s, rng *random, int dims, int64_t count, int64_t queries) {
    s->tree = SHEAF_TREE(.cell = {{1}, {dims > 1 && one_in(random, 2) ? 0.25 : 0, 1}, {0, 0, 1}});
    if (s->job != BOXES && one_in(random, 4))
        s->tree.periodic = 1 + (uint32_t)rng_below(random, (1 << dims) - 1);
    if (!one_in(random, 4))
        return;
    s->offsets[1] = rng_below(random, (s->offsets[2] = count) + 1);
    s->query_offsets[1] = rng_below(random, (s->query_offsets[2] = queries) + 1);
    s->tree.offsets = s->offsets;
    s->tree.clouds = 2;
    s->search.query_offsets = queries ? s->query_offsets : NULL;
    s->batch = batch_of(s->offsets);
    s->query_batch = batch_of(s->query_offsets);
    if (s->job != BOXES && one_in(random, 2))
        draw_cells(s, random, dims);
}

scene *scene_draw(job kind, uint64_t seed, int64_t count, double mean_row) {
    rng random = rng_stream(seed, kind);
    scene *s = allocate(1, sizeof *s);
    *s = (scene){.job = kind, .seed = seed, .search = SHEAF_RADIUS(.radius = 0)};
    cloud_form form = {.dims = one_in(&random, 4) ? 1 + (int)rng_below(&random, 2) : 3};
    form.uneven = one_in(&random, 2);
    form.flat = one_in(&random, 6);
    form.holes = one_in(&random, 4);
    form.origin = form.dims == 3 && one_in(&random, 6) ? 100 : 0;
    bool own = kind == CLUSTERS || kind == VIEW || (kind != BOXES && !one_in(&random, 4));
    int64_t queries = own ? 0 : 1 + rng_below(&random, count);
    draw_tree(s, &random, form.dims, count, queries);
    draw_entries(s, &random);

    sheaf_radius_options *ask = &s->search;
    double r = radius_for(&form, count,
                          ask->vectors || ask->shifts || ask->edges ? mean_row / 8 : mean_row);
    form.grid = one_in(&random, 4) ? r / 5 : 0;
    s->points = points_draw(&form, rng_stream(seed, JOBS), count, 0, one_in(&random, 3));
    if (queries)
        s->queries = points_draw(&form, rng_stream(seed, JOBS + 1), queries, 0, one_in(&random, 3));
    if (kind == BOXES)
        s->upper = points_draw(&form, rng_stream(seed, JOBS + 1), queries, 1.6 * r, true);
    s->k = 1 + (int64_t)fmin(mean_row, 200);
    ask->radius = r;
    ask->queries = s->queries;
    ask->exclude_self = own && one_in(&random, 3);
    ask->half = own && one_in(&random, 5);
    ask->nearest_image = is_periodic(s) && one_in(&random, 4);
    if (kind == RADII || (kind == VISIT && one_in(&random, 3)))
        draw_radii(s, &random, own ? count : queries, own);
    return s;
}

void scene_free(scene *s) {
    free((void *)s->points.data);
    free((void *)s->queries.data);
    free((void *)s->upper.data);
    free(s->radii);
    free(s->types);
    free(s->batch);
    free(s->query_batch);
    free(s);
}
