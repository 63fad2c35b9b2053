/* The calls of sheaf/answers.h and sheaf/filters.h refuse bad arguments, and survive a lack of
 * memory, with nothing written. */
#include "fence.h"
#include "search.h"

#include <stdlib.h>
#include <string.h>

enum { POINTS = 40, ROOM = 9 * POINTS };
static const double edges[] = {0.25, 0.5}, ones[POINTS] = {1};

static const target *on;
static const sheaf_tree *tree;
static double out[2][ROOM];

static void refused_as(sheaf_status status, sheaf_status expected, const char *cause) {
    expect_refusal(status, sheaf_last_error(on->ctx), expected, cause);
    EXPECT(is_untouched(out, sizeof out), "a refusal for '%s' wrote a result", cause);
}

static void refused(sheaf_status status, const char *cause) {
    refused_as(status, SHEAF_ERROR_ARGUMENT, cause);
}

static sheaf_status clusters(const sheaf_cluster_options *options) {
    return sheaf_search_clusters(on->ctx, tree, options, (int32_t *)out[0], NULL);
}

static sheaf_status moments_into(const sheaf_moment_options *options, const sheaf_moments *into) {
    return sheaf_search_moments(on->ctx, tree, options, into, NULL);
}

static sheaf_status moments(const sheaf_moment_options *options) {
    return moments_into(options, &SHEAF_MOMENTS(.normals = out[0], .covariances = out[1]));
}

static sheaf_status pairs(const sheaf_pair_options *options) {
    return sheaf_search_pairs(on->ctx, tree, options, (int64_t *)out[0], out[1], NULL);
}

#define TWO_BINS(...) (&SHEAF_PAIR(.edges = edges, .bins = 2, __VA_ARGS__))

static void bad_clusters(void) {
    refused(clusters(&SHEAF_CLUSTER(.radius = -1)), "radius");
    refused(clusters(&SHEAF_CLUSTER(.radius = NAN)), "radius");
    refused(clusters(&SHEAF_CLUSTER(.min_points = -1)), "min_points");
    refused(clusters(&SHEAF_CLUSTER(.min_size = -1)), "min_size");
    refused(clusters(&SHEAF_CLUSTER(.min_size = 3, .max_size = 2)), "max_size");
    refused(clusters(&SHEAF_CLUSTER(.norm = 0.5)), "norm");
    refused(clusters(&SHEAF_CLUSTER(.core = (bool *)out[0])), "overlap");
    refused(clusters(&SHEAF_CLUSTER(.weights = sheaf_host_array(ones, 1, SHEAF_FLOAT64))),
            "weights");
    const float weights[POINTS] = {1, 1, -1};
    refused(clusters(&SHEAF_CLUSTER(.weights = sheaf_host_array(weights, POINTS, SHEAF_FLOAT32))),
            "weights[2]");
    refused(clusters(&SHEAF_CLUSTER(.memory = (sheaf_memory)9)), "memory");
    refused(clusters(&SHEAF_CLUSTER(.memory = SHEAF_MEMORY_DEVICE)), "device memory");
    refused(clusters(&(sheaf_cluster_options){0}), "size");
    refused(sheaf_search_clusters(on->ctx, tree, NULL, NULL, NULL), "labels");
    refused(sheaf_search_clusters(on->ctx, NULL, NULL, (int32_t *)out[0], NULL), "tree");
}

static void bad_moments(void) {
    const sheaf_points queries = sheaf_points_f64(ones, 2, 3);
    refused(moments(&SHEAF_MOMENT(.radius = NAN)), "radius");
    refused(moments(&SHEAF_MOMENT(.viewpoint = (double[]){0, INFINITY, 0})), "viewpoint[1]");
    refused(moments(&SHEAF_MOMENT(.queries = queries, .exclude_self = true)), "exclude_self");
    refused(moments(&SHEAF_MOMENT(.queries = sheaf_points_f64(ones, 2, 2))), "dims");
    refused(moments(&SHEAF_MOMENT(.query_offsets = (int64_t[]){0, 0})), "query_offsets");
    refused(moments_into(NULL, NULL), "moments");
    refused(moments_into(NULL, &(sheaf_moments){.normals = out[0]}), "size");
    refused(moments_into(NULL, &SHEAF_MOMENTS(.centroids = out[0], .normals = out[0] + POINTS)),
            "centroids and normals overlap");
}

static void bad_pairs(void) {
    const sheaf_points queries = sheaf_points_f64(ones, 2, 3);
    const sheaf_array weights = sheaf_host_array(ones, POINTS, SHEAF_FLOAT64);
    refused(pairs(NULL), "bins");
    refused_as(pairs(&SHEAF_PAIR(.edges = edges, .bins = SHEAF_MAX_PAIR_BINS + 1)),
               SHEAF_ERROR_LIMIT, "bins");
    refused(pairs(&SHEAF_PAIR(.bins = 2)), "edges");
    refused(pairs(&SHEAF_PAIR(.edges = (double[]){-1, 1}, .bins = 2)), "edges[0]");
    refused(pairs(&SHEAF_PAIR(.edges = (double[]){1, NAN}, .bins = 2)), "edges[1]");
    refused(pairs(&SHEAF_PAIR(.edges = (double[]){1, 1}, .bins = 2)), "rise");
    refused(pairs(TWO_BINS(.queries = queries, .half = true)), "half");
    refused(pairs(TWO_BINS(.weights = sheaf_host_array(ones, 3, SHEAF_FLOAT64))), "weights");
    refused(pairs(TWO_BINS(.weights = sheaf_host_array(ones, POINTS, SHEAF_INT32))), "weights");
    refused(pairs(TWO_BINS(.query_weights = weights)), "no separate queries");
    refused(pairs(TWO_BINS(.queries = queries, .query_weights = weights)), "query_weights");
    refused(
        sheaf_search_pairs(on->ctx, tree, TWO_BINS(.half = true), (int64_t *)out[0], out[0], NULL),
        "overlap");
}

static void too_many_cells(void) {
    const sheaf_status limit = SHEAF_ERROR_LIMIT;
    refused_as(clusters(&SHEAF_CLUSTER(.radius = 1000)), limit, "cell");
    refused_as(moments(&SHEAF_MOMENT(.radius = 1000)), limit, "cell");
    refused_as(pairs(&SHEAF_PAIR(.edges = (double[]){1000}, .bins = 1)), limit, "cell");
}

enum { CALLS = 8 };

static sheaf_status call_number(int call) {
    const sheaf_array weights = sheaf_host_array(ones, POINTS, SHEAF_FLOAT64);
    const sheaf_points line = sheaf_points_f64(ones, POINTS, 1);
    switch (call) {
    case 0:
        return clusters(&SHEAF_CLUSTER(.radius = 0.5, .min_points = 3));
    case 1:
        return moments(&SHEAF_MOMENT(.radius = 0.5));
    case 2:
        return pairs(TWO_BINS(.weights = weights));
    case 3:
        return sheaf_points_thin(on->ctx, line, &SHEAF_THIN(.count = 5), (int32_t *)out[0],
                                 &(int64_t){0});
    case 4:
        return sheaf_points_voxels(on->ctx, line, &SHEAF_THIN(.voxel = 1),
                                   &SHEAF_VOXELS(.centroids = out[0]), &(int64_t){0});
    case 5:
        return sheaf_search_outliers(on->ctx, tree, NULL, (bool *)out[0], NULL);
    case 6:
        return sheaf_search_distance(on->ctx, tree,
                                     &SHEAF_DISTANCE(.queries = sheaf_points_f64(ones, 9, 3)),
                                     out[0], NULL, (sheaf_distance_summary *)out[1]);
    default:
        return sheaf_search_features(on->ctx, tree, &SHEAF_MOMENT(.radius = 0.5),
                                     (sheaf_features *)out[0], SHEAF_MEMORY_HOST, NULL);
    }
}

/* Raises the limit until the call fits. It then has the unlimited result, and a second call
 * allocates nothing. */
static void under_limits(const target *model, int call) {
    static double unlimited[2][ROOM];
    expect_ok(on->ctx, call_number(call));
    memcpy(unlimited, out, sizeof out);
    int refusals = 0;
    sheaf_status status = SHEAF_ERROR_MEMORY;
    for (size_t limit = 1; status == SHEAF_ERROR_MEMORY && limit < 1 << 30;
         limit += limit / 4 + 99) {
        sheaf_context_options options = model->options;
        options.threads = 1;
        *(model->gpu ? &options.device_limit : &options.host_limit) = limit;
        target limited = target_with(model, options);
        on = &limited;
        memset(out, UNTOUCHED, sizeof out);
        if ((status = call_number(call))) {
            refused_as(status, SHEAF_ERROR_MEMORY, "memory");
            refusals++;
        } else {
            EXPECT(!memcmp((char *)unlimited, (char *)out, sizeof out), "a limit changed call %d",
                   call);
        }
        sheaf_context_destroy(limited.ctx);
    }
    on = model;
    EXPECT(status == SHEAF_OK && refusals > 2, "call %d was refused %d times", call, refusals);
    int64_t allocations = target_allocations(on);
    expect_ok(on->ctx, call_number(call));
    EXPECT_EQUAL(target_allocations(on), allocations);
}

static void faults(const target *model) {
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, POINTS, 3, SHEAF_FLOAT32), 0);
    p.cell = cell_of_cube(SHEAF_PERIODIC_X, 1);
    trial t;
    if (trial_open(&t, model, &p, HOST_INPUT)) {
        on = model;
        tree = t.tree;
        memset(out, UNTOUCHED, sizeof out);
        bad_clusters();
        bad_moments();
        bad_pairs();
        too_many_cells();
        for (int call = 0; call < CALLS; call++) {
            memset(out, UNTOUCHED, sizeof out);
            under_limits(model, call);
        }
    }
    trial_close(&t);
    problem_free(&p);
}

void test_answer_faults(void) {
    test_devices(SMALL, "answers: a bad argument or a lack of memory writes nothing", faults);
}
