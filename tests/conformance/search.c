#include "search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

request request_number(int number) {
    int kind = number % REQUESTS_WITH_SELF;
    request ask = kind == REQUESTS_WITH_SELF - 1
                      ? COUNTS
                      : (request){.distances = kind % 2, .sort = (sheaf_sort)(kind / 2)};
    ask.exclude_self = number >= REQUESTS_WITH_SELF;
    return ask;
}

static int bits_of(const cloud *c) {
    return c->type == SHEAF_FLOAT32 ? 32 : 64;
}

static const char *when(bool condition, const char *words) {
    return condition ? words : "";
}

static void describe(const trial *t, const char *step) {
    const problem *p = t->problem;
    bool gpu = t->target->gpu;
    char queries[80] = "", nearest[40] = "", periodic[40] = "", batch[80] = "";
    if (p->separate)
        snprintf(queries, sizeof queries, ", %" PRId64 " float%d %s %s", p->queries.count,
                 bits_of(&p->queries), gpu && t->input.device_queries ? "device" : "host",
                 p->upper.at ? "boxes" : "queries");
    if (p->k)
        snprintf(nearest, sizeof nearest, ", k = %" PRId64, p->k);
    if (p->cell.periodic)
        snprintf(periodic, sizeof periodic, ", periodic %u, %.3g high", p->cell.periodic,
                 cell_height(&p->cell));
    if (p->clouds)
        snprintf(batch, sizeof batch, " in %" PRId64 " %s%sclouds%s", p->clouds,
                 when(gpu && t->input.device_batch, "device "),
                 when(t->input.numbered, "numbered "), when(p->cells, " with cells"));
    situation("%s: %" PRId64 " float%d %d-D %s %s points%s%s%s%s%s, r = %.17g%s%s%s%s%s%s: %s",
              t->target->name, p->points.count, bits_of(&p->points), p->points.dims,
              layout_names[t->input.layout], gpu && t->input.device_points ? "device" : "host",
              batch, p->before.at ? ", refitted" : when(t->input.lazy, ", lazy"), periodic, queries,
              nearest, p->radius, when(p->radii.at, ", radii"), when(p->symmetric, ", symmetric"),
              when(p->sum_radii, ", summed"), when(p->table, ", table"),
              when(p->strict, ", strict"), when(p->nearest_image, ", nearest image"), step);
}

static sheaf_array array_placed(void *values, int64_t count, sheaf_type type, size_t size,
                                space where) {
    sheaf_array array =
        sheaf_host_array(space_clone(where, values, (size_t)count * size), count, type);
    array.memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
    free(values);
    return array;
}

static void array_free(const trial *t, sheaf_array *array) {
    if (array->type)
        space_free(target_space(t->target, array->memory == SHEAF_MEMORY_DEVICE),
                   (void *)array->data);
    *array = (sheaf_array){0};
}

/* Their count chooses among the integer types that hold numbers up to `most`. */
static sheaf_array integers_placed(const int32_t *values, int64_t count, int64_t most,
                                   space where) {
    const int least = most > INT16_MAX ? SHEAF_INT32 : most > INT8_MAX ? SHEAF_INT16 : SHEAF_INT8;
    const sheaf_type type = (sheaf_type)(least + count % (SHEAF_UINT64 + 1 - least));
    const size_t size = (size_t)1 << (type - SHEAF_INT8) / 2;
    char *bytes = allocate(count, size);
    for (size_t i = 0; i < (size_t)count; i++)
        memcpy(bytes + i * size, &(int64_t){values[i]}, size); /* The low bytes come first. */
    return array_placed(bytes, count, type, size, where);
}

static placed_batch batch_placed(const int64_t *offsets, int64_t clouds, bool numbered,
                                 space where) {
    placed_batch batch = {0};
    if (offsets && numbered) {
        int32_t *numbers = allocate(offsets[clouds], sizeof *numbers);
        for (int32_t c = 0; c < clouds; c++)
            for (int64_t i = offsets[c]; i < offsets[c + 1]; i++)
                numbers[i] = c;
        batch.numbers = integers_placed(numbers, offsets[clouds], clouds, where);
        free(numbers);
    } else if (offsets) {
        void *copy = space_clone((space){0}, offsets, (size_t)(clouds + 1) * sizeof *offsets);
        batch.offsets = array_placed(copy, clouds + 1, SHEAF_INT64, sizeof *offsets, where);
    }
    return batch;
}

/* Zeros in vectors that are not periodic become NaN, since they must not be read. */
static void write_cell(const unit_cell *c, double to[3][3]) {
    for (int a = 0; a < 3; a++)
        for (int k = 0; k < 3; k++)
            to[a][k] = c->periodic >> a & 1 || c->vector[a][k] ? c->vector[a][k] : NAN;
}

static void place_cells(trial *t, space where) {
    const problem *p = t->problem;
    const int64_t count = p->cells ? p->clouds : 1;
    double(*vectors)[3][3] = allocate(count, sizeof *vectors);
    uint8_t *axes = allocate(3 * count, 1);
    for (int64_t c = 0; c < count; c++) {
        const unit_cell *cell = p->cells ? &p->cells[c] : &p->cell;
        write_cell(cell, vectors[c]);
        for (int a = 0; a < 3; a++)
            axes[3 * c + a] = cell->periodic & 1 << a;
    }
    t->cells = array_placed(vectors, 9 * count, SHEAF_FLOAT64, sizeof(double), where);
    t->periodic_axes = array_placed(axes, 3 * count, SHEAF_UINT8, 1, where);
}

static sheaf_tree_options tree_options(trial *t) {
    const problem *p = t->problem;
    const input in = t->input;
    const space where = target_space(t->target, in.device_batch);
    t->batch = batch_placed(p->offsets, p->clouds, in.numbered, where);
    t->query_batch = batch_placed(p->query_offsets, p->clouds, in.numbered && !p->upper.at,
                                  p->upper.at ? (space){0} : where);
    if (p->cells || (p->cell.periodic && in.device_batch))
        place_cells(t, where);
    const bool counts = in.uncounted && in.lazy && in.numbered && !p->upper.at && !p->before.at;
    sheaf_tree_options options =
        SHEAF_TREE(.builder = in.lazy ? SHEAF_BUILDER_AUTO : t->target->builder, .lazy = in.lazy,
                   .periodic = t->cells.type ? 0 : p->cell.periodic,
                   .offsets = t->batch.offsets.data, .offsets_memory = t->batch.offsets.memory,
                   .batch = t->batch.numbers, .clouds = counts ? 0 : p->clouds, .cells = t->cells,
                   .periodic_axes = t->periodic_axes);
    write_cell(&p->cell, options.cell);
    return options;
}

/* Half of the refitted trees begin with no cell. */
static sheaf_status build_and_refit(trial *t, const sheaf_tree_options *options) {
    const problem *p = t->problem;
    sheaf_context *ctx = t->target->ctx;
    const bool gains_cells = p->points.count % 2 && p->cell.periodic;
    sheaf_tree_options first = *options;
    if (gains_cells) {
        first.periodic = 0;
        first.periodic_axes = (sheaf_array){0};
    }
    placed before =
        cloud_place(&p->before, t->input.layout, target_space(t->target, t->input.device_points));
    sheaf_status status = sheaf_tree_build(ctx, before.view, &first, &t->tree);
    if (status == SHEAF_OK) {
        describe(t, "refit");
        status = gains_cells ? sheaf_tree_refit_cells(ctx, t->tree, t->points.view, options)
                             : sheaf_tree_refit(ctx, t->tree, t->points.view);
    }
    placed_free(&before);
    return status;
}

sheaf_status trial_build(trial *t, const target *on, problem *p, input in) {
    *t = (trial){.target = on, .problem = p, .input = in};
    describe(t, "build");
    space for_queries = target_space(on, in.device_queries);
    if (p->separate)
        t->queries = cloud_place(&p->queries, in.layout, for_queries);
    if (p->upper.at)
        t->upper = cloud_place(&p->upper, in.layout, for_queries);
    if (p->radii.at)
        t->radii = cloud_place(&p->radii, PACKED, for_queries);
    if (p->table)
        t->types = integers_placed(p->types, p->points.count, p->type_count, for_queries);
    t->points = cloud_place(&p->points, in.layout, target_space(on, in.device_points));
    sheaf_tree_options options = tree_options(t);
    sheaf_status status = p->before.at
                              ? build_and_refit(t, &options)
                              : sheaf_tree_build(on->ctx, t->points.view, &options, &t->tree);
    if (!in.lazy)
        placed_free(&t->points);
    return status;
}

bool trial_open(trial *t, const target *on, problem *p, input in) {
    return expect_ok(on->ctx, trial_build(t, on, p, in)) &&
           EXPECT_EQUAL(sheaf_tree_size(t->tree), p->points.count) &&
           (in.lazy || EXPECT_EQUAL(sheaf_tree_builder(t->tree), on->builder));
}

void trial_close(trial *t) {
    sheaf_rows_free(&t->rows);
    sheaf_tree_destroy(t->tree);
    t->tree = NULL;
    placed_free(&t->queries);
    placed_free(&t->upper);
    placed_free(&t->radii);
    placed_free(&t->points);
    sheaf_array *arrays[] = {&t->types,
                             &t->cells,
                             &t->periodic_axes,
                             &t->batch.offsets,
                             &t->batch.numbers,
                             &t->query_batch.offsets,
                             &t->query_batch.numbers};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        array_free(t, arrays[i]);
}

sheaf_radius_options trial_options(const trial *t, request ask) {
    static const char *const sorts[] = {"", " by index", " by distance"};
    static const char *const memories[] = {"", " to the host", " to the device"};
    static const char *const edges[] = {"", " with edges", " with edges, point first"};
    const problem *p = t->problem;
    char step[240];
    snprintf(step, sizeof step, "%s%s%s%s%s%s%s%s%s%s, cap %" PRId64 ", %s",
             when(ask.half, "half "), ask.count_only ? "counts" : "list",
             when(ask.distances, " with distances"), when(ask.shifts, " with shifts"),
             when(ask.vectors, " with vectors"), when(is_narrow(ask), " in float32"),
             edges[ask.edges], sorts[ask.sort], when(ask.exclude_self, " without self"),
             memories[ask.memory], ask.cap, sheaf_strategy_name(ask.strategy));
    describe(t, step);
    const sheaf_points *radii = &t->radii.view;
    ask.size = sizeof ask;
    ask.radius = p->radius;
    ask.queries = t->queries.view;
    ask.query_offsets = t->query_batch.offsets.data;
    ask.query_offsets_memory = t->query_batch.offsets.memory;
    ask.query_batch = t->query_batch.numbers;
    ask.radii = (sheaf_array){radii->data, radii->count, radii->type, radii->memory, NULL};
    ask.symmetric = p->symmetric;
    ask.sum_radii = p->sum_radii;
    ask.table = p->table;
    ask.type_count = p->type_count;
    ask.types = t->types;
    ask.strict = p->strict;
    ask.nearest_image = p->nearest_image;
    return ask;
}

sheaf_nearest_options trial_nearest_options(const trial *t, request ask) {
    ask = trial_options(t, ask);
    /* Odd and even k take the two ways to say that there is no greatest distance. */
    bool by_default = isinf(ask.radius) && t->problem->k % 2;
    return SHEAF_NEAREST(.k = t->problem->k, .max_distance = by_default ? 0 : ask.radius,
                         .queries = ask.queries, .query_offsets = ask.query_offsets,
                         .exclude_self = ask.exclude_self, .nearest_image = ask.nearest_image,
                         .distances = ask.distances, .shifts = ask.shifts, .vectors = ask.vectors,
                         .sort = ask.sort, .memory = ask.memory, .dtype = ask.dtype,
                         .query_offsets_memory = ask.query_offsets_memory,
                         .query_batch = ask.query_batch, .edges = ask.edges);
}

sheaf_box_options trial_box_options(const trial *t, request ask) {
    ask = trial_options(t, ask);
    return SHEAF_BOX(.lower = ask.queries, .upper = t->upper.view,
                     .query_offsets = ask.query_offsets, .count_only = ask.count_only,
                     .sort = ask.sort, .memory = ask.memory, .strategy = ask.strategy,
                     .edges = ask.edges);
}

sheaf_status trial_search(trial *t, request ask) {
    sheaf_context *ctx = t->target->ctx;
    if (t->problem->upper.at) {
        sheaf_box_options options = trial_box_options(t, ask);
        return sheaf_search_box(ctx, t->tree, &options, &t->rows);
    }
    if (t->problem->k) {
        sheaf_nearest_options options = trial_nearest_options(t, ask);
        return sheaf_search_nearest(ctx, t->tree, &options, &t->rows);
    }
    sheaf_radius_options options = trial_options(t, ask);
    return sheaf_search_radius(ctx, t->tree, &options, &t->rows);
}

sheaf_status trial_search_into(const trial *t, request ask, const sheaf_buffers *buffers,
                               sheaf_totals *totals) {
    sheaf_context *ctx = t->target->ctx;
    if (t->problem->upper.at) {
        sheaf_box_options options = trial_box_options(t, ask);
        return sheaf_search_box_into(ctx, t->tree, &options, buffers, totals);
    }
    if (t->problem->k) {
        sheaf_nearest_options options = trial_nearest_options(t, ask);
        return sheaf_search_nearest_into(ctx, t->tree, &options, buffers, totals);
    }
    sheaf_radius_options options = trial_options(t, ask);
    return sheaf_search_radius_into(ctx, t->tree, &options, buffers, totals);
}

sheaf_rows answer_fetch(const sheaf_rows *rows, void *stream) {
    space from = {rows->memory == SHEAF_MEMORY_DEVICE, stream};
    size_t count = (size_t)rows->count, stored = (size_t)rows->totals.stored;
    return (sheaf_rows){.count = rows->count,
                        .offsets = space_fetch(from, rows->offsets, (count + 1) * sizeof(int64_t)),
                        .indices = space_fetch(from, rows->indices, stored * sizeof(int32_t)),
                        .distances = space_fetch(from, rows->distances, stored * sizeof(double)),
                        .counts = space_fetch(from, rows->counts, count * sizeof(int64_t)),
                        .distances_f32 =
                            space_fetch(from, rows->distances_f32, stored * sizeof(float)),
                        .edges = space_fetch(from, rows->edges, 2 * stored * sizeof(int64_t)),
                        .totals = rows->totals};
}

sheaf_rows trial_fetch(const trial *t) {
    const sheaf_rows *rows = &t->rows;
    space from = {rows->memory == SHEAF_MEMORY_DEVICE, t->target->options.stream};
    size_t numbers = (size_t)(rows->totals.stored * t->problem->points.dims);
    sheaf_rows answer = answer_fetch(rows, from.stream);
    answer.shifts = space_fetch(from, rows->shifts, numbers * sizeof(int32_t));
    answer.vectors = space_fetch(from, rows->vectors, numbers * sizeof(double));
    answer.vectors_f32 = space_fetch(from, rows->vectors_f32, numbers * sizeof(float));
    return answer;
}

void answer_free(sheaf_rows *answer) {
    free(answer->offsets);
    free(answer->indices);
    free(answer->distances);
    free(answer->counts);
    free(answer->shifts);
    free(answer->vectors);
    free(answer->distances_f32);
    free(answer->vectors_f32);
    free(answer->edges);
}

bool trial_judge(const trial *t, request ask) {
    const sheaf_rows *rows = &t->rows;
    bool device_input = t->problem->separate ? t->input.device_queries : t->input.device_points;
    sheaf_memory usual = t->target->gpu && device_input ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
    bool only_what_was_asked = (ask.distances || (!rows->distances && !rows->distances_f32)) &&
                               (ask.vectors || (!rows->vectors && !rows->vectors_f32)) &&
                               (is_narrow(ask) ? !rows->distances && !rows->vectors
                                               : !rows->distances_f32 && !rows->vectors_f32) &&
                               (ask.shifts || !rows->shifts) && (ask.edges || !rows->edges) &&
                               (has_counts(ask) || !rows->counts) &&
                               (!ask.count_only || (!rows->offsets && !rows->indices));
    if (!EXPECT_EQUAL(rows->memory, ask.memory ? ask.memory : usual) ||
        !EXPECT(only_what_was_asked, "an array that was not asked for is not NULL"))
        return false;
    if (rows->memory == SHEAF_MEMORY_HOST)
        return answer_judge(t->problem, ask, rows, INT64_MAX);
    sheaf_rows answer = trial_fetch(t);
    bool right = answer_judge(t->problem, ask, &answer, INT64_MAX);
    answer_free(&answer);
    return right;
}

bool trial_check(trial *t, request ask) {
    return expect_ok(t->target->ctx, trial_search(t, ask)) && trial_judge(t, ask);
}

void check_requests(problem *p, input in, const request *asks, int count) {
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, p, in))
            for (int i = 0; i < count; i++)
                trial_check(&t, asks[i]);
        trial_close(&t);
    }
}

void check_problem(problem *p, int extra) {
    request asks[2 + REQUESTS] = {LIST, COUNTS};
    for (int i = 0; i < extra; i++)
        asks[2 + i] = request_number(
            (int)rng_below(&test_random, p->separate ? REQUESTS_WITH_SELF : REQUESTS));
    check_requests(p, rng_below(&test_random, 2) ? HOST_INPUT : NATIVE_INPUT, asks, 2 + extra);
}
