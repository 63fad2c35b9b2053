/* Trees apart from their searches: cells and batches as arguments, the order, and refits. */
#include "search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static sheaf_status try_build(const target *on, const cloud *c, sheaf_tree_options options,
                              sheaf_tree **tree) {
    situation("%s: %" PRId64 " %d-D points in %" PRId64 " clouds, periodic %u", on->name, c->count,
              c->dims, options.clouds, options.periodic);
    placed points = cloud_place(c, (layout)draw(UNALIGNED), target_space(on, draw(2)));
    options.builder = on->builder;
    sheaf_status status = sheaf_tree_build(on->ctx, points.view, &options, tree);
    placed_free(&points);
    return status;
}

static sheaf_status try_refit(const target *on, const cloud *c, sheaf_tree *tree, bool native) {
    placed points = cloud_place(c, (layout)draw(UNALIGNED), target_space(on, native));
    sheaf_status status = sheaf_tree_refit(on->ctx, tree, points.view);
    placed_free(&points);
    return status;
}

/* Builds on the origin and one other point. No cause means success. */
static void expect_build(const target *on, int dims, const double xyz[3],
                         sheaf_tree_options options, sheaf_status expected, const char *cause) {
    cloud c = cloud_of_zeros(2, dims, SHEAF_FLOAT64);
    cloud_set(&c, 1, xyz);
    sheaf_tree *tree;
    sheaf_status status = try_build(on, &c, options, &tree);
    if (!cause)
        expect_ok(on->ctx, status);
    else if (expect_refusal(status, sheaf_last_error(on->ctx), expected, cause))
        EXPECT(!tree, "a refused build gave a tree");
    sheaf_tree_destroy(tree);
    free(c.at);
}

static void bad_cells(const target *on) {
    static const struct {
        int dims;
        uint32_t periodic;
        double cell[3][3];
        const char *cause;
    } cases[] = {
        {3, 8, {{1}}, "periodic is 8"},
        {2, 4, {{1}, {0, 1}, {0, 0, 1}}, "2 dimensions"},
        {2, 1, {{1, 0, 0.5}}, "cell[0][2]"},
        {3, 2, {{1}, {0, NAN}}, "cell[1][1]"},
        {3, 1, {{INFINITY}}, "finite"},
        {3, 7, {{1}, {0, 1}}, "singular"},
        {3, 3, {{1, 2, 3}, {2, 4, 6}}, "singular"},
        {3, 7, {{1}, {0, 1}, {1, 1}}, "singular"},
        {3, 3, {{1}, {1, 0x1p-17}}, "singular"},
        /* Parallel but for rounding, which is then all that their cross products hold. */
        {3, 7, {{0.1, 0.7, 1.3}, {0.03, 0.21, 0.39}, {0.07, 0.49, 0.91}}, "singular"},
        {3, 1, {{1e-300}}, "length"},
        {3, 1, {{1e300, 1e300}}, "length"},
        {3, 3, {{1}, {1, 0x1p-15}}, NULL},
        {3, 7, {{0x1p199}, {0, 0x1p199}, {0, 0, -0x1p199}}, NULL},
        {3, 6, {{NAN}, {0, 0x1p-199}, {0, 0, 0x1p-199}}, NULL},
        {1, 1, {{-2}, {NAN}, {0, 0, INFINITY}}, NULL},
        {1, 0, {{NAN}}, NULL},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        sheaf_tree_options options = SHEAF_TREE(.periodic = cases[i].periodic);
        memcpy(options.cell, cases[i].cell, sizeof options.cell);
        expect_build(on, cases[i].dims, (double[3]){0}, options, SHEAF_ERROR_ARGUMENT,
                     cases[i].cause);
    }
}

static void far_points(const target *on) {
    sheaf_tree_options slab = SHEAF_TREE(.periodic = 3, .cell = {{8}, {0, 1}});
    expect_build(on, 3, (double[]){-0x1p28, 0x1p28, 1e300}, slab, SHEAF_OK, NULL);
    expect_build(on, 3, (double[]){1e300, NAN, 0}, slab, SHEAF_OK, NULL);
    expect_build(on, 3, (double[]){0x1.1p28, 0, 0}, slab, SHEAF_ERROR_LIMIT, "point 1 is too far");
    expect_build(on, 3, (double[]){0, -1e300, 0}, slab, SHEAF_ERROR_LIMIT, "point 1 is too far");

    sheaf_tree_options needle =
        SHEAF_TREE(.periodic = 7,
                   .cell = {{0.3, 0.5, 0.7}, {0.30003, 0.5, 0.7}, {0.3, 0.50003, 0.7}});
    expect_build(on, 3, (double[]){0.01, 0.02, 0.03}, needle, SHEAF_OK, NULL);
    expect_build(on, 3, (double[]){3000, 3000, -3000}, needle, SHEAF_ERROR_LIMIT, "sheared");
}

static void bad_offsets(const target *on) {
    static const struct {
        int64_t offsets[4], clouds;
        const char *cause;
    } cases[] = {{{1, 2}, 1, "from 0 to 2"},   {{0, 1}, 1, "from 0 to 2"},
                 {{0, 3, 2}, 2, "offsets[2]"}, {{0, -1, 2}, 2, "offsets[1]"},
                 {{0, 2}, -1, "negative"},     {{0, 2}, 0, "clouds is 0"},
                 {{0, 0, 2, 2}, 3, NULL}};
    const double origin[3] = {0};
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect_build(on, 3, origin,
                     SHEAF_TREE(.offsets = cases[i].offsets, .clouds = cases[i].clouds),
                     SHEAF_ERROR_ARGUMENT, cases[i].cause);
    expect_build(on, 3, origin, SHEAF_TREE(.clouds = 1), SHEAF_ERROR_ARGUMENT, "offsets is NULL");
    expect_build(on, 3, origin, SHEAF_TREE(.offsets = cases[0].offsets, .clouds = INT64_MAX),
                 SHEAF_ERROR_LIMIT, "clouds");
}

/* The caller frees it. */
static int32_t *order_of(const target *on, const sheaf_tree *tree) {
    size_t bytes = (size_t)sheaf_tree_size(tree) * sizeof(int32_t);
    space where = target_space(on, draw(2));
    int32_t *written = space_allocate(where, bytes), *order = allocate(1, bytes);
    space_fill(where, written, 0xff, bytes);
    expect_ok(on->ctx, sheaf_tree_order(on->ctx, tree, written,
                                        where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT));
    space_read(where, order, written, bytes);
    space_free(where, written);
    return order;
}

/* Appends the indices in a range whose points are finite, or are not. */
static int64_t append_if(bool finite, const cloud *c, int64_t begin, int64_t end, int32_t *list,
                         int64_t length) {
    for (int64_t i = begin; i < end; i++)
        if (is_finite(c->at[i]) == finite)
            list[length++] = (int32_t)i;
    return length;
}

static bool expect_same_order(const int32_t *order, const int32_t *expected, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        if (!EXPECT(order[k] == expected[k], "position %" PRId64 " has index %d, not %d", k,
                    order[k], expected[k]))
            return false;
    return true;
}

static int by_value(const void *a, const void *b) {
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

/* Each cloud's finite points in turn, in any order, then the others by index. */
static bool expect_clouds_in_turn(const cloud *c, const int64_t *offsets, int64_t clouds,
                                  const int32_t *order) {
    int32_t *expected = allocate(2 * c->count, sizeof *expected), *sorted = expected + c->count;
    memcpy(sorted, order, (size_t)c->count * sizeof *order);
    int64_t length = 0;
    for (int64_t k = 0; k < clouds; k++) {
        int64_t start = length;
        length = append_if(true, c, offsets[k], offsets[k + 1], expected, length);
        qsort(sorted + start, (size_t)(length - start), sizeof *sorted, by_value);
    }
    append_if(false, c, 0, c->count, expected, length);
    bool right = expect_same_order(sorted, expected, c->count);
    free(expected);
    return right;
}

/* Empty, tiny and large clouds. The caller frees the offsets. */
static int64_t *draw_offsets(int64_t count, int64_t *clouds) {
    int64_t *offsets = allocate(count + 3, sizeof *offsets), longest = 2 + (count >> draw(9));
    for (*clouds = 0; *clouds <= count && (offsets[*clouds] < count || draw(2)); ++*clouds) {
        int64_t end = offsets[*clouds] + draw(draw(3) ? longest : 3);
        offsets[*clouds + 1] = end < count ? end : count;
    }
    offsets[++*clouds] = count;
    return offsets;
}

static void spoil_some(cloud *c) {
    for (int64_t left = draw(2) ? draw(2 * c->count + 1) >> draw(6) : 0; left; left--)
        c->at[draw(c->count)][draw(c->dims)] = draw(2) ? NAN : -INFINITY;
}

static cloud draw_cloud(shape kind, int64_t count, int dims) {
    cloud c = cloud_of_shape(kind, count, dims, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
    spoil_some(&c);
    return c;
}

/* In each cloud, the old order of the points that stay finite and then the newcomers. */
static int32_t *order_after_refit(const cloud *old, const cloud *moved, const int64_t *offsets,
                                  int64_t clouds, const int32_t *old_order) {
    int32_t *order = allocate(old->count, sizeof *order);
    int64_t length = 0;
    for (int64_t k = 0; k < clouds; k++) {
        for (int64_t i = offsets[k]; i < offsets[k + 1]; i++)
            if (is_finite(old->at[i]) && is_finite(moved->at[*old_order++]))
                order[length++] = old_order[-1];
        for (int64_t i = offsets[k]; i < offsets[k + 1]; i++)
            if (!is_finite(old->at[i]) && is_finite(moved->at[i]))
                order[length++] = (int32_t)i;
    }
    append_if(false, moved, 0, old->count, order, length);
    return order;
}

static void build_and_refit(const target *on, int64_t count, bool batch, bool periodic) {
    int dims = 1 + (int)draw(3);
    int64_t clouds, *offsets = draw_offsets(count, &clouds);
    if (!batch)
        offsets[clouds = 1] = count;
    cloud c = draw_cloud(periodic ? UNIFORM : (shape)draw(SHAPES), count, dims);
    sheaf_tree_options options =
        SHEAF_TREE(.periodic = periodic, .cell = {{draw(2) ? 2 : 0.3}},
                   .offsets = batch ? offsets : NULL, .clouds = batch ? clouds : 0);
    sheaf_tree *tree;
    bool right = expect_ok(on->ctx, try_build(on, &c, options, &tree));
    int32_t *order = right ? order_of(on, tree) : NULL;
    right = right && expect_clouds_in_turn(&c, offsets, clouds, order);
    for (int step = 0; step < 2 && right; step++) {
        cloud moved = draw_cloud(UNIFORM, count, dims);
        int32_t *expected = order_after_refit(&c, &moved, offsets, clouds, order);
        right = expect_ok(on->ctx, try_refit(on, &moved, tree, draw(2)));
        free(order);
        order = order_of(on, tree);
        right = right && expect_same_order(order, expected, count);
        free(expected);
        free(c.at);
        c = moved;
    }
    sheaf_tree_destroy(tree);
    free(order);
    free(offsets);
    free(c.at);
}

static void random_orders(const target *on) {
    static const int64_t counts[] = {0, 1, 32, 33, 100, 257, 1100};
    for (int round = 0; round < (run.scale == SMALL ? 1 : 8); round++)
        for (int i = 0; i < COUNT_OF(counts); i++)
            build_and_refit(on, counts[i], draw(4), !draw(3));
    if (run.scale > SMALL)
        build_and_refit(on, 40000, true, false);
}

/* Clouds in unit cubes that are `apart` from each other. With `outliers`, each has one far away. */
static int32_t *order_of_cubes(const target *on, const int64_t *offsets, int64_t clouds,
                               double apart, bool outliers) {
    cloud c = cloud_of_shape(UNIFORM, offsets[clouds], 3, SHEAF_FLOAT64);
    for (int64_t k = 0; k < clouds; k++) {
        for (int64_t i = offsets[k]; i < offsets[k + 1]; i++)
            c.at[i][k % 3] += apart * (double)k;
        c.at[offsets[k]][0] += outliers ? 1e9 : 0;
    }
    sheaf_tree *tree;
    int32_t *order = NULL;
    if (expect_ok(on->ctx,
                  try_build(on, &c, SHEAF_TREE(.offsets = offsets, .clouds = clouds), &tree))) {
        order = order_of(on, tree);
        /* By chance, one in forty of the steps from a point to the next would be this short. */
        for (int64_t k = 0; k < clouds && expect_clouds_in_turn(&c, offsets, clouds, order); k++) {
            int64_t near = 0, size = offsets[k + 1] - offsets[k];
            for (int64_t i = offsets[k] + 1; i < offsets[k + 1]; i++)
                near += square_distance(c.at[order[i - 1]], c.at[order[i]]) < 0.2 * 0.2;
            EXPECT(near > size / 8, "cloud %" PRId64 ": %" PRId64 " of %" PRId64 " steps are short",
                   k, near, size);
        }
    }
    sheaf_tree_destroy(tree);
    free(c.at);
    return order;
}

static void clouds_in_space(const target *on) {
    static const int64_t offsets[] = {0, 601, 1700, 2207};
    free(order_of_cubes(on, offsets, 3, 0, false));
    free(order_of_cubes(on, offsets, 3, 1e9, false));
    free(order_of_cubes(on, offsets, 3, 0, true));
}

/* Two of the clouds are long enough for threads to share. */
static void clouds_on_threads(const target *model) {
    static const int64_t offsets[] = {0, 1001, 41003, 50000, 70007};
    rng same = test_random;
    int32_t *orders[2];
    for (int i = 0; i < 2; i++) {
        target on = target_on_threads(model, 1 + 4 * i);
        test_random = same;
        orders[i] = order_of_cubes(&on, offsets, 4, 10, false);
        sheaf_context_destroy(on.ctx);
    }
    if (orders[0] && orders[1])
        expect_same_order(orders[1], orders[0], offsets[4]);
    free(orders[0]);
    free(orders[1]);
}

/* The CPU's curve builder moves so many points into piles, and threads share a long pile. */
static void check_piled(shape kind) {
    enum { MANY = 600000, QUERIES = 40 };
    int dims = kind == UNIFORM || draw(2) ? 3 : 1 + (int)draw(2);
    sheaf_type type = kind % 2 ? SHEAF_FLOAT64 : SHEAF_FLOAT32;
    cloud points = cloud_of_shape(kind, MANY + draw(100), dims, type);
    cloud asked = cloud_of_shape(kind, QUERIES, dims, type);
    problem p = problem_with_queries(points, asked, radius_for(&points, &asked, 100));
    int32_t *first = NULL;
    int turn = 0;
    FOR_EACH_TARGET (model) {
        if (model->gpu || model->builder != SHEAF_BUILDER_CURVE)
            continue;
        target on = target_on_threads(model, 1 + 7 * (turn++ % 2));
        trial t = {0};
        input in = {.layout = draw(2) ? PACKED : (layout)draw(LAYOUTS)};
        if (trial_open(&t, &on, &p, in) && trial_check(&t, LIST)) {
            int32_t *order = order_of(&on, t.tree);
            if (first) {
                expect_same_order(order, first, points.count);
                free(order);
            } else {
                expect_clouds_in_turn(&points, (int64_t[]){0, points.count}, 1, first = order);
            }
        }
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
    }
    free(first);
    problem_free(&p);
}

static int64_t refit_count(void) {
    return run.scale == SMALL ? 300 : 3000;
}

/* The builder and a second context take turns to refit, and the other one searches. */
static void refit_and_search(const target *on) {
    static const shape shapes[] = {CLUSTERED, NONFINITE, UNIFORM, UTM};
    sheaf_context_options options = on->options;
    options.stream = on->gpu ? stream_create() : NULL;
    target other = target_with(on, options);
    problem p = problem_of_shape(UNIFORM, refit_count(), 3, SHEAF_FLOAT32, 10);
    trial t;
    bool right = trial_open(&t, on, &p, HOST_INPUT);
    for (int i = 0; i < COUNT_OF(shapes) && right; i++) {
        problem_free(&p);
        p = problem_of_shape(shapes[i], refit_count(), 3, i % 2 ? SHEAF_FLOAT64 : SHEAF_FLOAT32,
                             10);
        const target *refitter = i % 3 ? &other : on;
        t.target = i % 3 ? on : &other;
        t.input.device_points = i % 2;
        right = expect_ok(refitter->ctx, try_refit(refitter, &p.points, t.tree, i % 2)) &&
                trial_check(&t, NEAREST_FIRST);
        sheaf_rows_free(&t.rows);
    }
    trial_close(&t);
    problem_free(&p);
    sheaf_context_destroy(other.ctx);
    stream_destroy(options.stream);
}

static void failed_refits(const target *model) {
    enum { COUNT = 300 };
    target on = target_with(model, model->options);
    problem p = problem_of_shape(UNIFORM, COUNT, 2, SHEAF_FLOAT32, 10);
    cloud fewer = cloud_of_zeros(COUNT - 1, 2, SHEAF_FLOAT32),
          deeper = cloud_of_zeros(COUNT, 3, SHEAF_FLOAT32);
    trial t;
    if (trial_open(&t, &on, &p, HOST_INPUT)) {
        expect_refused(&on, try_refit(&on, &p.points, NULL, false), "tree is NULL");
        expect_refused(&on, try_refit(&on, &fewer, t.tree, false), "count is 299");
        expect_refused(&on, try_refit(&on, &deeper, t.tree, false), "dims is 3");
        expect_refused(&on, sheaf_tree_order(on.ctx, t.tree, NULL, 0), "order is NULL");
        expect_refused(&on, sheaf_tree_order(on.ctx, NULL, &(int32_t){0}, 0), "tree is NULL");
        expect_refused(&on, sheaf_tree_order(on.ctx, t.tree, &(int32_t){0}, 9), "memory 9");

        sheaf_context_options options = model->options;
        options.host_limit = options.device_limit = 4000;
        target poor = target_with(model, options);
        sheaf_status status = try_refit(&poor, &p.points, t.tree, true);
        expect_refusal(status, sheaf_last_error(poor.ctx), SHEAF_ERROR_MEMORY, "needs");
        sheaf_context_destroy(poor.ctx);
        trial_check(&t, LIST);
    }
    trial_close(&t);
    problem_free(&p);
    free(fewer.at);
    free(deeper.at);
    sheaf_context_destroy(on.ctx);
}

/* Points leave the cell at every third step, which changes the tree's type. */
static void steady_refits(const target *model) {
    target on = target_with(model, model->options);
    cloud c = cloud_of_shape(UNIFORM, refit_count(), 3, SHEAF_FLOAT32);
    const int64_t offsets[] = {0, 100, c.count};
    sheaf_tree_options options =
        SHEAF_TREE(.periodic = 1, .cell = {{2}}, .offsets = offsets, .clouds = 2);
    sheaf_tree *tree;
    int64_t settled = 0;
    bool right = expect_ok(on.ctx, try_build(&on, &c, options, &tree));
    for (int step = 0; step < 15 && right; step++) {
        c.at[0][0] = step % 3 ? 1 : 3;
        right = expect_ok(on.ctx, try_refit(&on, &c, tree, true));
        if (step < 9)
            settled = target_allocations(&on);
    }
    EXPECT_EQUAL(target_allocations(&on), settled);
    sheaf_tree_destroy(tree);
    free(c.at);
    sheaf_context_destroy(on.ctx);
}

static void refit_without_waiting(const target *on) {
    if (device_is_standin()) {
        test_skip("the stand-in's streams do not run behind the host");
        return;
    }
    problem p = problem_of_shape(NONFINITE, refit_count(), 3, SHEAF_FLOAT32, 10);
    placed points = cloud_place(&p.points, PACKED, target_space(on, true));
    trial t;
    /* The first refits load their kernels and fill the pool, either of which may wait. */
    if (trial_open(&t, on, &p, NATIVE_INPUT) &&
        expect_ok(on->ctx, sheaf_tree_refit(on->ctx, t.tree, points.view))) {
        gate held = {0};
        stream_hold(on->options.stream, &held);
        expect_ok(on->ctx, sheaf_tree_refit(on->ctx, t.tree, points.view));
        held.open = true;
        stream_wait(on->options.stream);
        EXPECT(!held.forced, "the refit waited for the stream");
        trial_check(&t, LIST);
    }
    trial_close(&t);
    placed_free(&points);
    problem_free(&p);
}

/* With each builder. One instruction set is enough. */
static void test_builders(scale least, const char *name, void (*test)(const target *)) {
    if (test_begin(least, "%s", name))
        FOR_EACH_TARGET (on)
            if (on->gpu || on->options.simd == targets[0].options.simd)
                test(on);
}

void test_tree(void) {
    test_devices(SMALL, "tree: a bad cell is refused, with the cause", bad_cells);
    test_devices(SMALL, "tree: a point too far to wrap is refused", far_points);
    test_devices(SMALL, "tree: bad offsets are refused", bad_offsets);
    test_builders(SMALL, "tree: clouds stay in turn, and a refit keeps the order", random_orders);
    test_builders(SMALL, "tree: each cloud of a batch is ordered in space", clouds_in_space);
    test_builders(NORMAL, "tree: a batch has one order on any number of threads",
                  clouds_on_threads);
    if (test_begin(NORMAL, "tree: a large cloud has one order on any CPU"))
        for (shape kind = 0; kind < SHAPES; kind++)
            check_piled(kind);
    test_devices(SMALL, "tree: a refit gives the new points' rows", refit_and_search);
    test_devices(SMALL, "tree: a failed refit changes nothing", failed_refits);
    test_devices(SMALL, "tree: a loop of refits allocates nothing", steady_refits);
    test_gpu(SMALL, "tree: a refit of device points does not wait", refit_without_waiting);
}
