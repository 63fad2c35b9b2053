/* What a builder's order promises beyond right answers: kd cells, and near points kept together. */
#include "search.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* The caller frees it. NULL after a failure. */
static int32_t *build_order(const target *on, const cloud *c, sheaf_builder builder) {
    placed points = cloud_place(c, PACKED, target_space(on, true));
    int32_t *order = allocate(c->count, sizeof *order);
    sheaf_tree *tree;
    if (!expect_ok(on->ctx, sheaf_tree_build(on->ctx, points.view, &SHEAF_TREE(.builder = builder),
                                             &tree)) ||
        !expect_ok(on->ctx, sheaf_tree_order(on->ctx, tree, order, SHEAF_MEMORY_HOST))) {
        free(order);
        order = NULL;
    }
    sheaf_tree_destroy(tree);
    placed_free(&points);
    return order;
}

typedef struct span {
    double lo, hi;
} span;

static span span_of(const cloud *c, const int32_t *order, int64_t count, int axis) {
    span s = {INFINITY, -INFINITY};
    for (int64_t k = 0; k < count; k++)
        if (is_finite(c->at[order[k]]))
            s = (span){fmin(s.lo, c->at[order[k]][axis]), fmax(s.hi, c->at[order[k]][axis])};
    return s;
}

enum { GPU_LEAF = 32 };

/* Each cell is cut between whole subtrees, on an axis that is the widest but for rounding. */
static bool expect_kd_cells(const cloud *c, const int32_t *order, int64_t count) {
    if (count <= GPU_LEAF)
        return true;
    int64_t subtree = GPU_LEAF;
    while (subtree * GPU_LEAF < count)
        subtree *= GPU_LEAF;
    int64_t left = (count + subtree - 1) / subtree / 2 * subtree;
    double widest = 0, widest_cut = -1;
    for (int axis = 0; axis < c->dims; axis++) {
        span whole = span_of(c, order, count, axis);
        double width = fmax(whole.hi - whole.lo, 0);
        widest = fmax(widest, width);
        if (span_of(c, order, left, axis).hi <= span_of(c, order + left, count - left, axis).lo)
            widest_cut = fmax(widest_cut, width);
    }
    /* Among denormals, rounding is not relative. */
    double grain = c->type == SHEAF_FLOAT32 ? 4 * FLT_TRUE_MIN : DBL_MIN;
    return EXPECT(widest <= grain || widest_cut >= 0.999 * widest - grain,
                  "a cell of %" PRId64 " points is %g wide, and cut on an axis of %g", count,
                  widest, widest_cut) &&
           expect_kd_cells(c, order, left) && expect_kd_cells(c, order + left, count - left);
}

static void kd_cells(const target *on) {
    static const int64_t counts[] = {33, 700, 1024, 1025, 2100, 5200, 32769, 100000};
    for (shape kind = 0; kind < SHAPES; kind++)
        for (int i = 0; i < COUNT_OF(counts); i++) {
            if (run.scale == SMALL && (counts[i] > 10000 || (i + kind) % 3))
                continue;
            int dims = draw(2) ? 3 : 1 + (int)draw(2);
            situation("%s: %" PRId64 " %d-D points, %s", on->name, counts[i], dims,
                      shape_names[kind]);
            cloud c =
                cloud_of_shape(kind, counts[i], dims, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
            int32_t *order = build_order(on, &c, SHEAF_BUILDER_KD);
            if (order)
                expect_kd_cells(&c, order, c.count);
            free(order);
            free(c.at);
        }
}

/* Half of the points fill the unit cube, and the others a cube of this side. Every index must come
 * once, in the same place each time, and few steps may be long for their cube. */
static void expect_short_steps(const target *on, int64_t count, double side, sheaf_type type) {
    situation("%s: %" PRId64 " points, half of them within %g", on->name, count, side);
    cloud c = cloud_of_shape(UNIFORM, count, 3, type);
    for (int64_t i = 0; i < count; i += 2)
        cloud_set(&c, i, (double[3]){c.at[i][0] * side, c.at[i][1] * side, c.at[i][2] * side});
    int32_t *order = build_order(on, &c, SHEAF_BUILDER_CURVE);
    int32_t *again = build_order(on, &c, SHEAF_BUILDER_CURVE);
    bool *seen = allocate(count, sizeof *seen);
    int64_t distinct = 0, far = 0;
    for (int64_t k = 0; order && k < count; k++) {
        double reach = (order[k] % 2 ? 1 : side) * cbrt(150.0 / (double)count);
        far += k && square_distance(c.at[order[k - 1]], c.at[order[k]]) > reach * reach;
        distinct += !seen[order[k]];
        seen[order[k]] = true;
    }
    if (order && again && EXPECT_EQUAL(distinct, count)) {
        EXPECT(!memcmp(order, again, (size_t)count * sizeof *order), "two builds differ");
        EXPECT_AT_MOST(far, count / 5);
    }
    free(seen);
    free(again);
    free(order);
    free(c.at);
}

/* Keys are cut short after they are made, and finite points at the curve's end must still come
 * before the others. */
static void corners_before_nonfinite(const target *on) {
    const int64_t count = run.scale == SMALL ? 5000 : 300000;
    cloud c = cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32);
    for (int i = 0; i < 8; i++) {
        cloud_set(&c, i, (double[3]){NAN, 0, 0});
        cloud_set(&c, count - 1 - i,
                  (double[3]){(i & 1) * 2 - 0.5, (i & 2) - 0.5, (i >> 2) * 2 - 0.5});
    }
    int32_t *order = build_order(on, &c, SHEAF_BUILDER_CURVE);
    for (int i = 0; order && i < 8; i++)
        EXPECT_EQUAL(order[count - 8 + i], i);
    free(order);
    free(c.at);
}

/* The sort changes its method with the size, at a point that depends on the device. */
static void medium_clouds(const target *on) {
    static const int64_t small[] = {2047, 4096, 4097}, normal[] = {2049, 131071, 262143, 400001};
    for (int i = 0; i < (run.scale == SMALL ? COUNT_OF(small) : COUNT_OF(normal)); i++)
        expect_short_steps(on, run.scale == SMALL ? small[i] : normal[i], 1, SHEAF_FLOAT32);
}

static void crowded_key(const target *on) {
    FOR_EACH_TYPE (type)
        expect_short_steps(on, run.scale == SMALL ? 16000 : 100000, 1e-9, type);
}

/* Too large for a GPU's cache. The sides call for keys of each length. */
static void large_clouds(const target *on) {
    expect_short_steps(on, 5000001, 1, SHEAF_FLOAT32);
    expect_short_steps(on, 2500001, 0.05, SHEAF_FLOAT64);
    expect_short_steps(on, 5000001, 1e-9, SHEAF_FLOAT32);
}

void test_tree_order(void) {
    test_gpu(SMALL, "tree: the kd builder cuts every cell at its median", kd_cells);
    test_gpu(SMALL, "tree: points that share a curve key are ordered again", crowded_key);
    test_gpu(SMALL, "tree: corners come before non-finite points", corners_before_nonfinite);
    test_gpu(SMALL, "tree: thousands of points keep their neighbours near", medium_clouds);
    test_gpu(FULL, "tree: millions of points keep their neighbours near", large_clouds);
}
