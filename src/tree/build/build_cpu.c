/* Building a tree on the CPU: survey the points, let a builder order them, and box each level. */
#include "tree/build/piles_cpu.h"

static const sheaf_order_loops *loops_for(sheaf_simd simd) {
#if defined(__x86_64__)
    if (simd != SHEAF_SIMD_PORTABLE)
        return simd == SHEAF_SIMD_AVX512 ? &sheaf_order_avx512 : &sheaf_order_avx2;
#endif
    (void)simd;
    return &sheaf_order_portable;
}

typedef struct survey {
    sheaf_build *build;
    sheaf_bounds bounds[SHEAF_MAX_PARTS];
} survey;

static void survey_part(void *data, int part, int64_t begin, int64_t end) {
    survey *s = data;
    sheaf_bounds bounds = sheaf_bounds_empty();
    int64_t finite = 0;
    sheaf_batch batch;
    for (int64_t first = begin; first < end; first += SHEAF_BATCH) {
        sheaf_batch_read_from(s->build, first, end, &batch);
        sheaf_batch_keep_finite(s->build, &batch);
        sheaf_bounds of_batch = sheaf_batch_bounds(s->build, &batch);
        sheaf_bounds_join(&bounds, &of_batch);
        finite += batch.count;
    }
    s->bounds[part] = bounds;
    s->build->finite_before[part + 1] = finite;
}

/* Finds the bounds of the finite points, and returns their number. */
static int64_t survey_source(sheaf_build *build) {
    survey s;
    s.build = build;
    build->source_parts = sheaf_parts_of(build->ctx, 0, build->source->count);
    sheaf_parts_run(&build->source_parts, survey_part, &s);
    build->bounds = sheaf_bounds_empty();
    for (int part = 0; part < build->source_parts.count; part++) {
        sheaf_bounds_join(&build->bounds, &s.bounds[part]);
        build->finite_before[part + 1] += build->finite_before[part];
    }
    return build->finite_before[build->source_parts.count];
}

typedef struct reading {
    const sheaf_build *build;
    sheaf_batch_use *use;
    void *data;
} reading;

static void read_part(void *data, int part, int64_t begin, int64_t end) {
    const reading *r = data;
    int64_t before = r->build->finite_before[part];
    bool all_finite = r->build->finite_before[part + 1] - before == end - begin;
    sheaf_batch batch;
    batch.part = part;
    for (int64_t first = begin; first < end; first += SHEAF_BATCH) {
        sheaf_batch_read_from(r->build, first, end, &batch);
        if (!all_finite)
            sheaf_batch_keep_finite(r->build, &batch);
        r->use(r->data, &batch, before);
        before += batch.count;
    }
}

void sheaf_build_read(const sheaf_build *build, sheaf_batch_use *use, void *data) {
    sheaf_parts_run(&build->source_parts, read_part, &(reading){build, use, data});
}

typedef struct cloud_visit {
    const sheaf_build *build;
    sheaf_cloud_use *use;
    void *data;
} cloud_visit;

/* A part takes the clouds that start in it. */
static void visit_clouds(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const cloud_visit *v = data;
    const int32_t *start = v->build->cloud_starts;
    for (start += sheaf_cloud_at(start, v->build->clouds, (int32_t)begin); *start < end; start++)
        if (start[0] >= begin && start[1] > start[0])
            v->use(v->data, start[0], start[1]);
}

void sheaf_build_each_cloud(const sheaf_build *build, sheaf_cloud_use *use, void *data) {
    sheaf_parts parts = sheaf_parts_of(build->ctx, 0, build->tree.points);
    sheaf_parts_run(&parts, visit_clouds, &(cloud_visit){build, use, data});
}

/* Three axes of a leaf, from `axis` on or else the last three. Loops that take three at a time thus
 * serve any number, and at worst do one or two of them again. */
static int three_from(const sheaf_layout *tree, int axis) {
    return (int)sheaf_least(axis, tree->axes - 3);
}

static inline void store_leaves(const sheaf_layout *tree, int64_t first, int first_axis,
                                const sheaf_batch *batch, bool wide) {
    for (int i = 0; i < batch->count; i += SHEAF_WIDTH) {
        void *leaf = sheaf_leaf_at(tree, (first + i) / SHEAF_WIDTH, wide);
        for (int axis = 0; axis < 3; axis++)
            for (int lane = 0; lane < SHEAF_WIDTH; lane++)
                sheaf_real_set(leaf, (first_axis + axis) * SHEAF_WIDTH + lane, wide,
                               batch->xyz[axis][i + lane]);
    }
}

/* Copies a batch of points from the source to the positions that their ids have. */
static void fetch_leaves(const sheaf_build *build, int64_t first, int64_t end) {
    const sheaf_layout *tree = &build->tree;
    sheaf_batch batch;
    batch.count = (int)(end - first);
    memcpy(batch.ids, tree->ids + first, (size_t)batch.count * sizeof *batch.ids);
    for (int done = 0; done < tree->axes; done += 3) {
        int axis = three_from(tree, done);
        sheaf_points three = *build->source;
        three.data = (const char *)three.data + axis * three.axis_stride;
        three.dims = (int32_t)sheaf_least(three.dims, 3);
        sheaf_batch_read(&three, &batch);
        if (tree->wide)
            store_leaves(tree, first, axis, &batch, true);
        else
            store_leaves(tree, first, axis, &batch, false);
    }
}

/* The same for three dimensions and points that stay in their order. */
static void copy_leaves(const sheaf_build *build, int64_t first, int64_t end) {
    const sheaf_layout *tree = &build->tree;
    sheaf_batch batch;
    sheaf_batch_read_from(build, first, end, &batch);
    memcpy(tree->ids + first, batch.ids, (size_t)batch.count * sizeof *batch.ids);
    if (tree->wide)
        store_leaves(tree, first, 0, &batch, true);
    else
        store_leaves(tree, first, 0, &batch, false);
}

static void pad_last_leaf(const sheaf_layout *tree) {
    uint32_t last = (uint32_t)tree->points - 1;
    void *leaf = sheaf_leaf_at(tree, last / SHEAF_WIDTH, tree->wide);
    for (uint32_t spare = last + 1; spare % SHEAF_WIDTH; spare++) {
        tree->ids[spare] = tree->ids[last];
        for (int axis = 0; axis < tree->axes; axis++)
            sheaf_real_set(leaf, axis * SHEAF_WIDTH + spare % SHEAF_WIDTH, tree->wide, NAN);
    }
}

static sheaf_bounds bounds_below(const sheaf_build *build, int level, int64_t box, int first_axis) {
    const sheaf_layout *tree = &build->tree;
    if (level == 0) {
        size_t row = SHEAF_WIDTH * sheaf_real_size(tree->wide);
        char *x = (char *)sheaf_leaf_at(tree, box, tree->wide) + first_axis * row;
        sheaf_columns columns = {{x, x + row, x + 2 * row}, NULL, tree->wide};
        return build->loops->measure(&columns, 0,
                                     sheaf_least(tree->points - box * SHEAF_WIDTH, SHEAF_WIDTH));
    }
    const sheaf_sides *node = sheaf_node_at(tree, level - 1, box) + first_axis;
    sheaf_bounds bounds = sheaf_bounds_empty();
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        for (int axis = 0; axis < 3; axis++)
            sheaf_bounds_cover(&bounds, axis, node[axis].lo[lane], node[axis].hi[lane]);
    return bounds;
}

static int32_t least_id_below(const sheaf_layout *tree, int level, int64_t box) {
    int32_t least = INT32_MAX;
    for (int64_t i = box * SHEAF_WIDTH; i < (box + 1) * SHEAF_WIDTH; i++) {
        int32_t id =
            level ? (int32_t)tree->least_ids[tree->levels.first[level - 1] + i] : tree->ids[i];
        least = id < least ? id : least;
    }
    return least;
}

/* Spare lanes repeat the last box. */
static void write_node(const sheaf_build *build, int level, int64_t number) {
    const sheaf_layout *tree = &build->tree;
    sheaf_sides *node = sheaf_node_at(tree, level, number);
    const int64_t first = number * SHEAF_WIDTH, ids = tree->levels.first[level] + first;
    const int boxes = (int)sheaf_least(tree->levels.size[level] - first, SHEAF_WIDTH);
    for (int lane = 0; lane < boxes; lane++) {
        tree->least_ids[ids + lane] = least_id_below(tree, level, first + lane);
        for (int done = 0; done < tree->axes; done += 3) {
            int first_axis = three_from(tree, done);
            sheaf_bounds bounds = bounds_below(build, level, first + lane, first_axis);
            for (int axis = 0; axis < 3; axis++) {
                node[first_axis + axis].lo[lane] = bounds.lo[axis];
                node[first_axis + axis].hi[lane] = bounds.hi[axis];
            }
        }
    }
    for (int lane = boxes; lane < SHEAF_WIDTH; lane++) {
        tree->least_ids[ids + lane] = tree->least_ids[ids + boxes - 1];
        for (int axis = 0; axis < tree->axes; axis++) {
            node[axis].lo[lane] = node[axis].lo[boxes - 1];
            node[axis].hi[lane] = node[axis].hi[boxes - 1];
        }
    }
}

void sheaf_build_box_early(const sheaf_build *build, int64_t node) {
    if (build->boxed) {
        write_node(build, 0, node);
        build->boxed[node] = true;
    }
}

/* What is yet to be copied from the source: nothing, the points that the ids list, or all of the
 * points as they come, with their ids. */
typedef enum fetching { FETCH_NONE, FETCH_BY_ID, FETCH_ALL } fetching;

typedef struct boxing {
    const sheaf_build *build;
    fetching fetch;
    int level;
} boxing;

/* The range is of the level's boxes. */
static void box_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const boxing *b = data;
    const sheaf_layout *tree = &b->build->tree;
    for (int64_t box = begin; box < end; box += SHEAF_WIDTH) {
        if (b->level == 0) {
            if (b->build->boxed && b->build->boxed[box / SHEAF_WIDTH])
                continue;
            int64_t first = box * SHEAF_WIDTH,
                    past = sheaf_least(first + SHEAF_BATCH, tree->points);
            if (b->fetch == FETCH_BY_ID)
                fetch_leaves(b->build, first, past);
            else if (b->fetch == FETCH_ALL)
                copy_leaves(b->build, first, past);
            if (past == tree->points)
                pad_last_leaf(tree);
        }
        write_node(b->build, b->level, box / SHEAF_WIDTH);
    }
}

static void box_levels(const sheaf_build *build, fetching fetch) {
    const sheaf_levels *levels = &build->tree.levels;
    for (int level = 0; level < levels->count; level++) {
        /* The work is in the sixteen entries under each box. */
        sheaf_parts parts =
            sheaf_parts_of(build->ctx, 0, (int64_t)levels->size[level] * SHEAF_WIDTH);
        parts.end = levels->size[level];
        sheaf_parts_run(&parts, box_part, &(boxing){build, fetch, level});
    }
}

static sheaf_build build_of(sheaf_context *ctx, const sheaf_points *points) {
    return (sheaf_build){.ctx = ctx, .source = points, .loops = loops_for(ctx->simd)};
}

static sheaf_status take_storage(sheaf_build *build, sheaf_tree *tree) {
    tree->levels = sheaf_levels_of(tree->finite, SHEAF_WIDTH);
    SHEAF_TRY(sheaf_pool_take(build->ctx->pool, SHEAF_MEMORY_HOST, SHEAF_USE_TREE,
                              sheaf_storage_plan_of(tree).bytes, "the tree", &tree->storage,
                              &build->ctx->error));
    build->tree = sheaf_layout_of(tree);
    build->cloud_starts = tree->cloud_starts.data;
    build->clouds = (int32_t)tree->clouds;
    return SHEAF_OK;
}

static void list_ids(void *data, const sheaf_batch *batch, int64_t first) {
    memcpy((int32_t *)data + first, batch->ids, (size_t)batch->count * sizeof *batch->ids);
}

sheaf_status sheaf_tree_build_cpu(sheaf_context *ctx, const sheaf_points *points,
                                  sheaf_tree *tree) {
    sheaf_build build = build_of(ctx, points);
    tree->finite = survey_source(&build);
    SHEAF_TRY(take_storage(&build, tree));
    /* The builders order each cloud where it stands. In up to three dimensions, ids are read only
     * to skip non-finite points. */
    bool many_axes = tree->dims > 3, by_curve = tree->builder == SHEAF_BUILDER_CURVE;
    bool all_finite = tree->finite == tree->count;
    bool by_id = many_axes || (tree->as_given && !all_finite);
    if (by_id || (tree->clouds && !all_finite))
        sheaf_build_read(&build, list_ids, build.tree.ids);
    SHEAF_TRY(sheaf_clouds_find_starts(ctx, tree));
    if (!tree->finite)
        return SHEAF_OK;
    if (tree->finite >= SHEAF_FEWEST_TO_PILE) {
        size_t nodes = (size_t)sheaf_ceil_div(tree->finite, SHEAF_BATCH);
        if (!(build.boxed = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, nodes, "ordering the points")))
            return SHEAF_ERROR_MEMORY;
        memset(build.boxed, 0, nodes);
    }
    if (!tree->as_given)
        SHEAF_TRY(many_axes ? sheaf_order_kd_ids(&build) : sheaf_order_kd(&build, by_curve));
    box_levels(&build, by_id ? FETCH_BY_ID : tree->as_given ? FETCH_ALL : FETCH_NONE);
    return SHEAF_OK;
}

int64_t sheaf_count_finite_cpu(sheaf_context *ctx, const sheaf_points *points) {
    sheaf_build build = build_of(ctx, points);
    return survey_source(&build);
}

sheaf_status sheaf_tree_fill_cpu(sheaf_context *ctx, const sheaf_points *points,
                                 const int32_t *order, sheaf_tree *tree) {
    sheaf_build build = build_of(ctx, points);
    SHEAF_TRY(take_storage(&build, tree));
    if (tree->finite) {
        memcpy(build.tree.ids, order, (size_t)tree->finite * sizeof *order);
        box_levels(&build, FETCH_BY_ID);
    }
    return sheaf_clouds_find_starts(ctx, tree);
}
