/* The CPU's side of join.h. A query's state is the latest root that it has seen for its set. */
#include "answers/clusters/join.h"

#include "core/parts.h"
#include "search/walk/use.h"

typedef struct seeding {
    const sheaf_scope *scope;
    const joining *job;
} seeding;

/* Each core point goes to the set of a neighbour just before it, or starts one. */
static void seed_leaf(const sheaf_scope *scope, const joining *job, int64_t leaf) {
    int32_t *parents = job->parents, set = NONE;
    sheaf_run points = sheaf_run_of_box(&scope->tree, 0, leaf);
    bool tight = is_in_one_cloud(&scope->tree, points) &&
                 boxes_are_neighbours(scope, (int32_t)leaf, (int32_t)leaf);
    for (int32_t i = points.first; i < points.first + points.count; i++) {
        if (!job->all_core && parents[i] == NOISE)
            continue;
        int32_t parent = tight && set != NONE ? set : i;
        for (int32_t j = i - 1; parent == i && j >= points.first && j >= i - LOOK_BACK; j--)
            if (parents[j] != NOISE && are_neighbours(scope, i, j))
                parent = parents[j];
        parents[i] = parent;
        set = set == NONE || set == parent ? parent : ~parent;
    }
    job->box_sets[leaf] = set;
}

static void seed_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const seeding *s = data;
    for (int64_t first = begin; first < end; first += SHEAF_LEAF)
        seed_leaf(s->scope, s->job, first / SHEAF_LEAF);
}

sheaf_status sheaf_seed_leaves_cpu(sheaf_context *ctx, const sheaf_search *search,
                                   const joining *job) {
    _Static_assert((int)SHEAF_PART_ALIGN == (int)SHEAF_LEAF, "parts are whole leaves");
    sheaf_parts parts = sheaf_parts_of(ctx, 0, search->tree->finite);
    sheaf_parts_run(&parts, seed_part, &(seeding){&search->scope, job});
    return SHEAF_OK;
}

static int32_t *root_of(sheaf_turn *turn) {
    return (int32_t *)(void *)turn->state;
}

static bool begin(sheaf_turn *turn) {
    const joining *job = turn->job;
    *root_of(turn) = sheaf_atomic_load(&job->parents[turn->query.position]);
    return *root_of(turn) != NOISE;
}

static inline int32_t join_point(int32_t *parents, int32_t root, int32_t position) {
    int32_t parent = sheaf_atomic_load(&parents[position]);
    if (parent == root || parent == NOISE)
        return root;
    root = sheaf_forest_join(parents, root, parent);
    /* The next query of this set then needs only the load above. */
    if (parent != root && parent != position)
        sheaf_atomic_store(&parents[position], root);
    return root;
}

static void join_hits(sheaf_turn *turn, const int32_t *positions, int count,
                      const sheaf_image *image) {
    (void)image;
    int32_t *parents = ((const joining *)turn->job)->parents, root = *root_of(turn);
    for (int i = 0; i < count; i++)
        root = join_point(parents, root, positions[i]);
    *root_of(turn) = root;
}

static void join_run(sheaf_turn *turn, sheaf_run run, const sheaf_image *image) {
    (void)image;
    const joining *job = turn->job;
    const sheaf_view *tree = &turn->scope->tree;
    while (run.count) {
        int32_t core = take_portion(job, sheaf_run_take(tree, &run, tree->levels.count));
        if (core != NONE)
            *root_of(turn) = join_point(job->parents, *root_of(turn), core);
    }
}

/* The root of the lanes' set, or NONE if they are in several. */
static int32_t common_root(sheaf_turn *turns, uint32_t lanes) {
    int32_t *parents = ((const joining *)turns->job)->parents;
    int32_t root = sheaf_forest_root(parents, *root_of(&turns[__builtin_ctz(lanes)]));
    for (; lanes; lanes &= lanes - 1) {
        int32_t *own = root_of(&turns[__builtin_ctz(lanes)]);
        if (!sheaf_forest_is_under(parents, *own, root))
            return NONE;
        *own = root;
    }
    return root;
}

static uint32_t prune(sheaf_turn *turns, uint32_t lanes, int level, int32_t node, uint32_t boxes) {
    int32_t root = common_root(turns, lanes);
    int32_t first = sheaf_summary_index(&turns->scope->tree, level, node * SHEAF_LEAF);
    for (uint32_t left = root == NONE ? 0 : boxes; left; left &= left - 1)
        if (!box_adds_to(turns->job, first + __builtin_ctz(left), root))
            boxes ^= left & -left;
    return boxes;
}

sheaf_status sheaf_join_cpu(sheaf_context *ctx, const sheaf_search *search, const joining *job,
                            sheaf_totals *totals) {
    static const sheaf_steps steps = {
        .begin = begin, .hits = join_hits, .run = join_run, .prune = prune};
    return sheaf_use_cpu(ctx, search, job, &steps,
                         (sheaf_use_plan){.totals = totals, .leaves = job->leaves});
}
