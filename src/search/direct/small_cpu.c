#include "search/direct/small_cpu.h"

#include "core/parts.h"
#include "rows/emit/regroup.h"
#include "search/walk/plan_cpu.h"
#include "sheaf/kernel.h"

enum {
    /* A query repays a tree once it must test this many points, for each point or query that the
     * tree would have to order. Images add tests, and ranking takes longer than testing. */
    MOST_TESTS = 192,
    MOST_IN_CELL = 80,
    MOST_FOR_NEAREST = 64,
    MOST_GHOSTS = 1 << 16,
    MOST_QUERIES = 1 << 16, /* Beside more, a small tree costs nothing, and it needs less memory. */
    GHOST_ARRAYS = 9,
    SPARE = SHEAF_MASK_GHOSTS,
    /* A log may take the greater of these. */
    LOG_BYTES = 1 << 20,
    LOG_BYTES_A_ROW = 128,
    TASK_TESTS = 1 << 17,
    TESTS_A_NS = 8
};

bool sheaf_small_suits_cpu(const sheaf_question *question, int64_t points, int64_t queries,
                           bool periodic) {
    return points <= (question->nearest ? MOST_FOR_NEAREST : MOST_GHOSTS) &&
           queries <= MOST_QUERIES &&
           points * queries <= (periodic ? MOST_IN_CELL : MOST_TESTS) * (points + queries);
}

typedef struct work {
    sheaf_context *ctx;
    const sheaf_small *small;
    int64_t clouds;
    const int64_t *offsets, *query_offsets;
    int64_t whole[2][2]; /* Those, if it is not a batch. */
    double greatest_radius;
    int64_t tests, task_rows;
    sheaf_ghosts *ghosts; /* For each thread. */
    uint32_t *lengths;
    const sheaf_fill *fill;
    uint32_t *log;
    int64_t row_masks;
} work;

static const sheaf_small_cell *cell_of(const work *w, int64_t cloud) {
    return &w->small->made[w->small->cell_count > 1 ? cloud : 0];
}

/* The cloud that holds item i, by the offsets of the points or of the queries. */
static int64_t cloud_at(const work *w, const int64_t *offsets, int64_t i) {
    const sheaf_array array = sheaf_host_array(offsets, w->clouds + 1, SHEAF_INT64);
    return sheaf_first_at_least(&array, i + 1) - 1;
}

static double reach_of(const work *w) {
    return sheaf_reach_radius(&w->small->scope, w->greatest_radius, w->greatest_radius);
}

static void widen(sheaf_bounds *box, const sheaf_site *sites, int64_t first, int64_t end) {
    for (const sheaf_site *site = sites + first; site < sites + end; site++)
        for (int k = 0; k < 3; k++) { /* NaN changes neither. */
            box->lo[k] = sheaf_lesser(site->xyz[k], box->lo[k]);
            box->hi[k] = sheaf_greater(site->xyz[k], box->hi[k]);
        }
}

/* Sets the frame, whose unit is the greatest radius. Where float32 would blur too much of that, the
 * scale is zero, and the formula tests every ghost. */
static void frame_ghosts(const work *w, int64_t cloud, sheaf_ghosts *ghosts) {
    const sheaf_small_cell *cell = ghosts->cell;
    const double reach = reach_of(w);
    sheaf_bounds box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    widen(&box, w->small->points.sites, w->offsets[cloud], w->offsets[cloud + 1]);
    if (w->small->separate)
        widen(&box, w->small->queries.sites, w->query_offsets[cloud], w->query_offsets[cloud + 1]);
    /* Bounds on a coordinate in the frame, and on any float64 that it was made from. */
    double size = reach, farthest = 0;
    for (int k = 0; k < 3; k++) {
        ghosts->origin[k] = box.lo[k] / 2 + box.hi[k] / 2;
        size += box.hi[k] - box.lo[k];
        farthest += fabs(box.lo[k]) + fabs(box.hi[k]);
    }
    double terms = cell->lattice.periodic ? farthest : 0;
    for (int a = 0; cell->lattice.periodic && a < 3; a++) {
        const double span = sheaf_span_in(cell, a, reach);
        double steps = span + 2;
        for (int k = 0; k < 3; k++) {
            const double *vector = cell->lattice.cell[k];
            size += (span + 1) * fabs(cell->basis.vectors[a][k]) + fabs(vector[a]);
            steps += fabs(cell->basis.dual[a][k]) * fmax(fabs(box.lo[k]), fabs(box.hi[k]));
        }
        for (int b = 0; b < 3; b++)
            for (int k = 0; k < 3; k++)
                terms += steps * fabs(cell->basis.shifts[a][b] * cell->lattice.cell[b][k]);
    }
    ghosts->blur = (0x1p-21 * size + 0x1p-48 * terms) / reach;
    ghosts->scale = ghosts->blur < 1 && reach > 0x1p-400 && reach < 0x1p400 ? 1 / reach : 0;
}

static inline void add_ghost(sheaf_ghosts *ghosts, const double xyz[3], int32_t point,
                             uint32_t image) {
    for (int k = 0; k < 3; k++)
        ghosts->xyz[k][ghosts->count] = (float)xyz[k];
    ghosts->points[ghosts->count] = point;
    ghosts->images[ghosts->count++] = (int32_t)image;
}

/* `vectors` are the basis in the frame. */
static inline void add_images(sheaf_ghosts *ghosts, const sheaf_site *site, int32_t point,
                              const double span[3], const double vectors[3][3]) {
    const sheaf_basis *basis = &ghosts->cell->basis;
    double steps[3], along[3], corner[3];
    int size[3];
    uint32_t image = 0, strides[3];
    sheaf_site_home(ghosts->cell, site, steps, along);
    for (int a = 0; a < 3; a++) {
        const double lo = ceil(-span[a] - along[a]);
        size[a] = span[a] > 0 ? (int)(floor(1 + span[a] - along[a]) - lo) + 1 : 1;
        steps[a] = lo - steps[a];
        strides[a] = sheaf_image_in(basis, a, 1);
        image += sheaf_image_in(basis, a, (int64_t)steps[a]);
    }
    for (int k = 0; k < 3; k++) {
        const double x = site->xyz[k] + steps[0] * basis->vectors[0][k] +
                         steps[1] * basis->vectors[1][k] + steps[2] * basis->vectors[2][k];
        corner[k] = ghosts->scale > 0 ? (x - ghosts->origin[k]) * ghosts->scale : 0;
    }
    for (int a = 0; a < size[0]; a++)
        for (int b = 0; b < size[1]; b++) {
            double xyz[3];
            for (int k = 0; k < 3; k++)
                xyz[k] = corner[k] + a * vectors[0][k] + b * vectors[1][k];
            uint32_t next = image + (uint32_t)a * strides[0] + (uint32_t)b * strides[1];
            for (int c = 0; c < size[2]; c++, next += strides[2]) {
                add_ghost(ghosts, xyz, point, next);
                for (int k = 0; k < 3; k++)
                    xyz[k] += vectors[2][k];
            }
        }
}

static void make_ghosts(const work *w, int64_t cloud, sheaf_ghosts *to) {
    sheaf_ghosts ghosts = *to;
    ghosts.cloud = cloud;
    ghosts.cell = cell_of(w, cloud);
    ghosts.count = 0;
    frame_ghosts(w, cloud, &ghosts);
    double span[3], vectors[3][3];
    for (int a = 0; a < 3; a++) {
        span[a] = sheaf_span_in(ghosts.cell, a, reach_of(w));
        for (int k = 0; k < 3; k++)
            vectors[a][k] = ghosts.cell->basis.vectors[a][k] * ghosts.scale;
    }
    int32_t *first = ghosts.firsts;
    ghosts.first_point = (int32_t)w->offsets[cloud];
    for (int32_t i = ghosts.first_point; i < w->offsets[cloud + 1]; i++) {
        *first++ = ghosts.count;
        const sheaf_site *site = &w->small->points.sites[i];
        if (isnan(site->xyz[0]))
            continue;
        if (ghosts.cell->lattice.periodic) {
            add_images(&ghosts, site, i, span, (const double(*)[3])vectors);
            continue;
        }
        double xyz[3] = {0, 0, 0};
        for (int k = 0; ghosts.scale > 0 && k < 3; k++)
            xyz[k] = (site->xyz[k] - ghosts.origin[k]) * ghosts.scale;
        add_ghost(&ghosts, xyz, i, 0);
    }
    *first = ghosts.count;
    for (int k = 0; k < 3; k++) /* The last vectors are read whole. */
        memset(ghosts.xyz[k] + ghosts.count, 0, SPARE * sizeof(float));
    *to = ghosts;
}

static void run_task(void *data, int64_t task, int thread) {
    const work *w = data;
    const int64_t end = sheaf_least((task + 1) * w->task_rows, w->small->queries.given.count);
    sheaf_small_task sweep = {.small = w->small,
                              .ghosts = &w->ghosts[thread],
                              .end = (int32_t)(task * w->task_rows),
                              .greatest_radius = w->greatest_radius,
                              .lengths = w->lengths,
                              .fill = w->fill,
                              .log = w->log,
                              .row_masks = w->row_masks};
    for (int64_t cloud = cloud_at(w, w->query_offsets, sweep.end);
         sweep.end < end && !sheaf_is_stopping(w->ctx, thread); cloud++) {
        sweep.first = sweep.end;
        sweep.end = (int32_t)sheaf_least(w->query_offsets[cloud + 1], end);
        if (sweep.first == sweep.end)
            continue;
        if (sweep.ghosts->cloud != cloud)
            make_ghosts(w, cloud, sweep.ghosts);
        sheaf_loops_for(w->ctx->simd)->sweep(&sweep);
    }
}

static sheaf_status run_pass(work *w) {
    const int64_t tasks = sheaf_ceil_div(w->small->queries.given.count, w->task_rows);
    sheaf_run_stoppable(w->ctx, tasks, w->tests / TESTS_A_NS, run_task, w);
    return sheaf_stop_status(w->ctx);
}

static sheaf_status read_batches(work *w) {
    sheaf_batch_input points = w->small->points.batch, queries = w->small->queries.batch;
    if (!points.clouds) {
        SHEAF_TRY(sheaf_batch_count_clouds(w->ctx, &points, &points.clouds));
        SHEAF_TRY(sheaf_batch_count_clouds(w->ctx, &queries, &points.clouds));
    }
    queries.clouds = points.clouds;
    w->clouds = sheaf_greatest(points.clouds, 1);
    w->whole[0][1] = w->small->points.given.count;
    w->whole[1][1] = w->small->queries.given.count;
    w->offsets = w->whole[0];
    w->query_offsets = w->whole[1];
    if (!points.clouds)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_batch_offsets(w->ctx, &points, &w->offsets));
    w->query_offsets = w->offsets;
    return w->small->separate ? sheaf_batch_offsets(w->ctx, &queries, &w->query_offsets) : SHEAF_OK;
}

/* A few periodic clouds above the usual size do not yet repay a tree for the whole batch. */
static bool clouds_are_small(const work *w) {
    const sheaf_question question = {.nearest = w->small->nearest};
    for (int64_t c = 0; c < w->clouds; c++)
        if (!sheaf_small_suits_cpu(&question, w->offsets[c + 1] - w->offsets[c],
                                   w->query_offsets[c + 1] - w->query_offsets[c], false))
            return false;
    return true;
}

/* The making of one side's sites. */
typedef struct siting {
    work *work;
    const sheaf_side *side;
    const int64_t *offsets;
    int64_t nonfinite;
    int32_t gave_up;
} siting;

static void make_some_sites(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    siting *job = data;
    const work *w = job->work;
    const sheaf_scope scope = w->small->scope;
    const sheaf_side side = *job->side;
    const bool has_radii = side.values.count || scope.shape == SHEAF_SHAPE_BALL;
    int64_t nonfinite = 0;
    double greatest = 0;
    for (int64_t c = cloud_at(w, job->offsets, begin), i = begin; i < end; c++)
        for (const int64_t stop = sheaf_least(job->offsets[c + 1], end); i < stop; i++) {
            sheaf_site *site = &side.sites[i];
            if (sheaf_site_make(&scope, &side, &cell_of(w, c)->lattice, i, site)) {
                sheaf_atomic_store(&job->gave_up, 1);
                return;
            }
            nonfinite += isnan(site->xyz[0]) != 0;
            if (has_radii)
                greatest = sheaf_greater(greatest, sheaf_own_radius(&scope, site->value));
        }
    sheaf_atomic_add(&job->nonfinite, nonfinite);
    sheaf_atomic_max(&job->work->greatest_radius, greatest);
}

/* This and `prepare` return whether to go on. */
static bool make_sites(work *w, const sheaf_side *side, const int64_t *offsets,
                       int64_t *nonfinite) {
    siting job = {.work = w, .side = side, .offsets = offsets};
    const sheaf_parts parts = sheaf_parts_of(w->ctx, 0, side->given.count);
    sheaf_parts_run(&parts, make_some_sites, &job);
    *nonfinite = job.nonfinite;
    return !job.gave_up;
}

/* Whether an image holds the shift from any query to any ghost. */
static bool images_fit(const sheaf_small_cell *cell, double reach) {
    bool fit = !isinf(sheaf_images_tried(cell, reach));
    for (int k = 0; k < 3; k++) {
        double cells = 3;
        for (int a = 0; a < 3; a++)
            cells += (sheaf_span_in(cell, a, reach) + 1) * fabs((double)cell->basis.shifts[a][k]);
        fit &= 2 * cells < SHEAF_IMAGE_BASE;
    }
    return fit;
}

static bool prepare(work *w, sheaf_totals *totals, int64_t *most_ghosts) {
    const sheaf_small *small = w->small;
    if (!clouds_are_small(w))
        return false;
    for (int64_t c = 0; c < small->cell_count; c++)
        if (sheaf_small_cell_make(small, c, &small->made[c]))
            return false;
    if (!make_sites(w, &small->points, w->offsets, &totals->nonfinite_points) ||
        (small->separate &&
         !make_sites(w, &small->queries, w->query_offsets, &totals->nonfinite_queries)))
        return false;
    if (!small->separate)
        totals->nonfinite_queries = totals->nonfinite_points;
    for (int64_t c = 0; c < w->clouds; c++) {
        double most = (double)(w->offsets[c + 1] - w->offsets[c]), likely = most;
        for (int a = 0; a < 3; a++) {
            const double span = sheaf_span_in(cell_of(w, c), a, reach_of(w));
            most *= span > 0 ? floor(2 * span + SHEAF_ALONG_SLACK) + 2 : 1;
            likely *= 2 * span + 1;
        }
        if (!(most <= MOST_GHOSTS) || !images_fit(cell_of(w, c), reach_of(w)))
            return false;
        *most_ghosts = sheaf_greatest(*most_ghosts, (int64_t)most);
        w->tests += (int64_t)likely * (w->query_offsets[c + 1] - w->query_offsets[c]);
    }
    totals->tests = w->tests;
    return true;
}

static sheaf_status take_ghosts(work *w, int64_t most) {
    const int threads = w->ctx->threads;
    const size_t room = (size_t)sheaf_round_up(most, SPARE) + SPARE;
    w->ghosts =
        sheaf_scratch(w->ctx, SHEAF_MEMORY_HOST,
                      (size_t)threads * (sizeof *w->ghosts + GHOST_ARRAYS * room * sizeof(int32_t)),
                      "the search");
    if (!w->ghosts)
        return SHEAF_ERROR_MEMORY;
    int32_t *words = (int32_t *)(w->ghosts + threads);
    for (int t = 0; t < threads; t++, words += GHOST_ARRAYS * room)
        w->ghosts[t] = (sheaf_ghosts){
            .cloud = -1,
            .xyz = {(float *)words, (float *)words + room, (float *)words + 2 * room},
            .points = words + 3 * room,
            .images = words + 4 * room,
            .firsts = words + 5 * room,
            .masks = (uint32_t *)words + 6 * room,
            .hit_points = words + 7 * room,
            .hit_images = words + 8 * room};
    return SHEAF_OK;
}

static void take_log(work *w, int64_t rows, int64_t most_ghosts) {
    w->row_masks = sheaf_ceil_div(most_ghosts, SHEAF_MASK_GHOSTS);
    const int64_t bytes = rows * w->row_masks * (int64_t)sizeof *w->log;
    if (bytes <= sheaf_greatest(LOG_BYTES, LOG_BYTES_A_ROW * rows))
        w->log = sheaf_optional_scratch(w->ctx, (size_t)bytes);
}

sheaf_status sheaf_small_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    enum { ROW_TESTS = 512 }; /* What a row costs beside its tests. */
    sheaf_small *small = data;
    const int64_t rows = small->queries.given.count;
    work *w = small->work = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, sizeof *w, "the search");
    if (!w)
        return SHEAF_ERROR_MEMORY;
    *w = (work){.ctx = ctx, .small = small, .lengths = pass->lengths};
    SHEAF_TRY(read_batches(w));
    int64_t most_ghosts = 0;
    bool going = prepare(w, pass->totals, &most_ghosts);
    if (going) {
        w->tests += ROW_TESTS * rows;
        w->task_rows = sheaf_ceil_div(rows, sheaf_ceil_div(w->tests, TASK_TESTS));
        SHEAF_TRY(take_ghosts(w, most_ghosts));
        if (pass->will_fill)
            take_log(w, rows, most_ghosts);
        SHEAF_TRY(run_pass(w));
    }
    for (int64_t i = 0; going && sheaf_small_ranks(small) && i < rows; i++) {
        const uint32_t length = pass->lengths[i];
        going = length <= SHEAF_MOST_RANKED ||
                (small->sort == SHEAF_SORT_INDEX && length <= small->cap);
        pass->lengths[i] = small->nearest && length > small->cap ? small->cap : length;
    }
    if (!going) {
        memset(pass->lengths, 0, (size_t)rows * sizeof *pass->lengths);
        pass->totals->fault = SHEAF_ERROR_LIMIT;
        small->work = NULL;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_small_fill_cpu(sheaf_context *ctx, void *data, const sheaf_fill *fill) {
    work *w = ((sheaf_small *)data)->work;
    if (!w)
        return SHEAF_OK;
    w->fill = fill;
    SHEAF_TRY(run_pass(w));
    if (fill->columns.edges)
        sheaf_add_columns_cpu(ctx, &(sheaf_regrouping){.fill = *fill});
    return SHEAF_OK;
}
