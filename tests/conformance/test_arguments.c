/* Bad arguments are refused with their cause, and so are the headers of another release. */
#include "search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 3 };
static const float xyz[POINTS * 3] = {0, 0, 0, 1, 0, 0, 1, 0, 0};

/* A host view of `xyz` with some fields changed. */
#define VIEW(count_, dims_, ...)                                                                   \
    ((sheaf_points){.data = xyz, .count = (count_), .dims = (dims_), __VA_ARGS__})
#define GOOD_VIEW VIEW(POINTS, 3, .type = SHEAF_FLOAT32)

static sheaf_context *ctx;
static sheaf_tree *tree;

static void refused(sheaf_status status, const char *cause) {
    expect_refusal(status, sheaf_last_error(ctx), SHEAF_ERROR_ARGUMENT, cause);
}

static void bad_context(const sheaf_context_options *options, sheaf_status expected,
                        const char *cause) {
    sheaf_error error = {""};
    sheaf_context *made = (void *)&error;
    expect_refusal(sheaf_context_create(options, &made, &error), error.message, expected, cause);
    EXPECT(!made, "a failure left a context");
    EXPECT_EQUAL(sheaf_context_create(options, &made, NULL), expected);
}

static void bad_build(sheaf_points points, const sheaf_tree_options *options, sheaf_status expected,
                      const char *cause) {
    sheaf_tree *made = tree;
    sheaf_status status = sheaf_tree_build(ctx, points, options, &made);
    expect_refusal(status, sheaf_last_error(ctx), expected, cause);
    EXPECT(!made, "a failure left a tree");
}

/* A good search comes first, to show that the context works on and that no stale rows stay. */
static void bad_search(const sheaf_radius_options *options, sheaf_status expected,
                       const char *cause) {
    sheaf_rows rows = {0};
    expect_ok(ctx, sheaf_search_radius(ctx, tree, NULL, &rows));
    sheaf_status status = sheaf_search_radius(ctx, tree, options, &rows);
    expect_refusal(status, sheaf_last_error(ctx), expected, cause);
    EXPECT(!rows.count && !rows.offsets && !rows.indices, "a failure left rows");
    sheaf_rows_free(&rows);
}

static void bad_view(sheaf_points view, sheaf_status expected, const char *cause) {
    bad_build(view, NULL, expected, cause);
    bad_search(&SHEAF_RADIUS(.queries = view), expected, cause);
}

static void bad_contexts(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    bad_context(&SHEAF_CONTEXT(.device = (sheaf_device)3), wrong, "device");
    bad_context(&SHEAF_CONTEXT(.simd = (sheaf_simd)99), wrong, "simd");
    bad_context(&SHEAF_CONTEXT(.threads = -1), wrong, "threads");
    bad_context(&SHEAF_CONTEXT(.threads = SHEAF_MAX_THREADS + 1), wrong, "threads");
    bad_context(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU, .gpu = -1), wrong, "gpu");
    bad_context(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU, .gpu = 9999), SHEAF_ERROR_UNAVAILABLE,
                "GPU");
    EXPECT_EQUAL(sheaf_context_create(&on->options, NULL, NULL), wrong);
    EXPECT_EQUAL(sheaf_count_gpus(NULL, NULL), wrong);
}

static void bad_views(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    const sheaf_type f32 = SHEAF_FLOAT32;
    bad_view(VIEW(POINTS, 0, .type = f32), wrong, "dims");
    bad_view(VIEW(1, SHEAF_MAX_DIMS + 1, .type = f32), SHEAF_ERROR_LIMIT, "dims");
    bad_view(VIEW(-1, 3, .type = f32), wrong, "count");
    bad_view(VIEW(POINTS, 3, .type = SHEAF_TYPE_NONE), wrong, "type");
    bad_view(VIEW(POINTS, 3, .type = (sheaf_type)99), wrong, "type");
    bad_view(VIEW(POINTS, 3, .type = f32, .stride = 3), wrong, "stride");
    bad_view(VIEW(POINTS, 3, .type = f32, .memory = (sheaf_memory)3), wrong, "memory");
    bad_view(sheaf_points_f32(NULL, 1, 3), wrong, "NULL");
    bad_view(VIEW((int64_t)SHEAF_MAX_POINTS + 1, 3, .type = f32), SHEAF_ERROR_LIMIT, "2147483647");
    if (!on->gpu) {
        bad_view(sheaf_points_on_device(GOOD_VIEW), wrong, "device memory");
        return;
    }
    space device = target_space(on, true);
    char *block = space_allocate(device, sizeof xyz);
    sheaf_points view = sheaf_points_f32((void *)block, 1, 3);
    bad_view(view, wrong, "device memory");
    view.data = block + 2;
    bad_view(sheaf_points_on_device(view), wrong, "aligned");
    space_free(device, block);
}

static void bad_options(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    bad_build(GOOD_VIEW, &SHEAF_TREE(.builder = (sheaf_builder)3), wrong, "builder");
    refused(sheaf_tree_build(ctx, GOOD_VIEW, NULL, NULL), "tree");

    bad_search(&SHEAF_RADIUS(.radius = -1), wrong, "radius");
    bad_search(&SHEAF_RADIUS(.radius = -INFINITY), wrong, "radius");
    bad_search(&SHEAF_RADIUS(.radius = NAN), wrong, "radius");
    bad_search(&SHEAF_RADIUS(.sort = (sheaf_sort)3), wrong, "sort");
    bad_search(&SHEAF_RADIUS(.memory = (sheaf_memory)3), wrong, "memory");
    bad_search(&SHEAF_RADIUS(.strategy = (sheaf_strategy)6), wrong, "strategy");
    bad_search(&SHEAF_RADIUS(.count_only = true, .distances = true), wrong, "distances");
    bad_search(&SHEAF_RADIUS(.count_only = true, .sort = SHEAF_SORT_INDEX), wrong, "sort");
    bad_search(&SHEAF_RADIUS(.queries = GOOD_VIEW, .exclude_self = true), wrong, "self");
    bad_search(&SHEAF_RADIUS(.queries = sheaf_points_f32(xyz, 2, 2)), wrong, "dimensions");
    if (!on->gpu)
        bad_search(&SHEAF_RADIUS(.memory = SHEAF_MEMORY_DEVICE), wrong, "device memory");

    sheaf_rows rows = {0};
    refused(sheaf_search_radius(ctx, tree, NULL, NULL), "rows");
    refused(sheaf_search_radius(ctx, NULL, NULL, &rows), "tree");
    EXPECT_EQUAL(sheaf_search_radius(NULL, tree, NULL, &rows), wrong);
    FOR_EACH_TARGET (other)
        if (other->gpu != on->gpu) {
            sheaf_status status = sheaf_search_radius(other->ctx, tree, NULL, &rows);
            expect_refusal(status, sheaf_last_error(other->ctx), wrong, "device");
        }
}

static void bad_into(request ask, const sheaf_buffers *buffers, const char *cause) {
    sheaf_totals totals;
    ask.size = sizeof ask;
    refused(sheaf_search_radius_into(ctx, tree, &ask, buffers, &totals), cause);
}

static void bad_buffers(const target *on) {
    int64_t offsets[POINTS + 1];
    int32_t indices[POINTS * POINTS];
    const sheaf_buffers good = SHEAF_BUFFERS(.capacity = 9, .offsets = offsets, .indices = indices);
    bad_into(LIST, NULL, "buffers");
    bad_into(LIST, &(sheaf_buffers){.offsets = offsets}, "size");
    bad_into(LIST, &SHEAF_BUFFERS(.capacity = 9, .indices = indices), "offsets");
    bad_into(LIST, &SHEAF_BUFFERS(.capacity = 9, .offsets = offsets), "indices");
    bad_into(LIST, &SHEAF_BUFFERS(.capacity = -1, .offsets = offsets), "capacity");
    bad_into(NEAREST_FIRST, &good, "distances");
    bad_into(COUNTS, &good, "counts");
    if (!on->gpu)
        bad_into(LIST, &SHEAF_BUFFERS(.memory = SHEAF_MEMORY_DEVICE, .offsets = offsets),
                 "device memory");
    refused(sheaf_search_radius_into(ctx, tree, NULL, &good, NULL), "totals");
}

static void expect_pairs(const sheaf_tree *searched, const void *options, int64_t pairs) {
    sheaf_rows rows = {0};
    if (expect_ok(ctx, sheaf_search_radius(ctx, searched, options, &rows)))
        EXPECT_EQUAL(rows.totals.stored, pairs);
    sheaf_rows_free(&rows);
}

static void other_headers(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    sheaf_context *made = ctx;
    sheaf_error error;
    if (EXPECT_EQUAL(sheaf_context_create_(SHEAF_LAYOUT + 1, NULL, &made, &error), wrong))
        EXPECT(!made && strstr(error.message, "compile it again"), "%s", error.message);
    for (int change = -8; change <= 8; change += 16) {
        sheaf_radius_options search = SHEAF_RADIUS(.radius = 1);
        search.size += (size_t)change;
        bad_search(&search, wrong, "size");
    }
    bad_context(&(sheaf_context_options){.threads = 1}, wrong, "size");
    bad_build(GOOD_VIEW, &(sheaf_tree_options){.builder = on->builder}, wrong, "size");
    bad_search(&(sheaf_radius_options){.radius = 1}, wrong, "size");
}

static void defaults(const target *on) {
    expect_pairs(tree, NULL, POINTS + 2); /* A radius of zero finds the repeated point. */
    EXPECT(sheaf_tree_builder(tree) != SHEAF_BUILDER_AUTO, "the builder is not reported");
    EXPECT(strcmp(sheaf_version(), SHEAF_VERSION) == 0, "the library is %s", sheaf_version());
    EXPECT_EQUAL(sheaf_context_device(ctx), on->options.device);
    if (!on->gpu)
        EXPECT_EQUAL(sheaf_context_simd(ctx), on->options.simd);
    sheaf_context *chosen;
    if (on->gpu && EXPECT_EQUAL(sheaf_context_create(NULL, &chosen, NULL), SHEAF_OK)) {
        EXPECT_EQUAL(sheaf_context_device(chosen), SHEAF_DEVICE_GPU);
        sheaf_context_destroy(chosen);
    }
    sheaf_context_destroy(NULL);
    sheaf_tree_destroy(NULL);
    sheaf_rows_free(NULL);
}

static void on_each_device(void (*test)(const target *)) {
    FOR_EACH_TARGET (on) {
        if (!on->primary)
            continue;
        situation("%s", on->name);
        ctx = on->ctx;
        if (expect_ok(ctx, sheaf_tree_build(ctx, GOOD_VIEW, NULL, &tree)))
            test(on);
        sheaf_tree_destroy(tree);
    }
}

void test_arguments(void) {
    if (test_begin(SMALL, "arguments: NULL options are the defaults"))
        on_each_device(defaults);
    if (test_begin(SMALL, "arguments: bad context options are named"))
        on_each_device(bad_contexts);
    if (test_begin(SMALL, "arguments: bad points and queries are named"))
        on_each_device(bad_views);
    if (test_begin(SMALL, "arguments: bad tree and search options are named"))
        on_each_device(bad_options);
    if (test_begin(SMALL, "arguments: bad buffers are named"))
        on_each_device(bad_buffers);
    if (test_begin(SMALL, "arguments: the headers of another release are refused"))
        on_each_device(other_headers);
}
