/* The steps of clustering that both devices share. clusters.c puts them in order. A cluster's
 * *name* is its lowest core index, so names are in the order of labels. */
#ifndef SHEAF_ANSWERS_CLUSTERS_CLUSTER_STEPS_H
#define SHEAF_ANSWERS_CLUSTERS_CLUSTER_STEPS_H

#include "answers/clusters/join.h"
#include "core/each.h"
#include "search/walk/use.h"

typedef struct clustering {
    sheaf_scope scope;
    joining sets;
    int level;        /* Of the summary that is being made. */
    bool searched;    /* Whether some leaves have searched for links. */
    int32_t *largest; /* The root of the set whose leaves need not search, or NONE. */
    double min_points;
    double *weights; /* By position, or NULL for ones. */
    const double *box_weights;
    int64_t min_size, max_size;
    bool limits_size;
    int32_t *names;     /* By position: the name of the point's cluster, or NONE. */
    int32_t *box_names; /* Summary: the least among core points. */
    /* By name: the cluster's size, then one if it is kept, and then the prefix sum of that. */
    int32_t *numbers;
    int32_t *labels;
    bool *core;
} clustering;

/* Sums that are less than min_points are then exact, and so the same in any order. */
SHEAF_INLINE void round_weights_step(const clustering *job, int64_t i) {
    double unit = ldexp(1.0, ilogb(job->min_points) - 52);
    job->weights[i] = ceil(sheaf_lesser(job->weights[i], job->min_points) / unit) * unit;
}
SHEAF_EACH(round_weights, clustering)

SHEAF_INLINE double weight_of(const clustering *job, sheaf_portion portion) {
    return !job->weights       ? portion.count
           : portion.level < 0 ? job->weights[portion.first]
                               : job->box_weights[portion.place];
}

/* The place of the least box around a position that has enough weight, or -1 if there is none in
 * its cloud. */
SHEAF_INLINE int32_t heavy_box_around(const clustering *job, int32_t position) {
    const sheaf_view *tree = &job->scope.tree;
    for (int level = 0; level < tree->levels.count; level++) {
        int32_t box = position >> SHEAF_LEAF_BITS * (level + 1);
        sheaf_run run = sheaf_run_of_box(tree, level, box);
        sheaf_portion all = {run.first, run.count, level, sheaf_summary_index(tree, level, box)};
        if (weight_of(job, all) >= job->min_points)
            return is_in_one_cloud(tree, run) ? all.place : -1;
    }
    return -1;
}

/* A leaf needs no search if each of its balls holds such a box. */
SHEAF_INLINE void choose_doubtful_step(const clustering *job, int64_t leaf) {
    int32_t heavy = heavy_box_around(job, (int32_t)leaf * SHEAF_LEAF);
    job->sets.leaves[leaf] = heavy < 0 || !boxes_are_neighbours(&job->scope, (int32_t)leaf, heavy);
}
SHEAF_EACH(choose_doubtful, clustering)

/* Nor does a query whose own ball does. */
SHEAF_INLINE bool holds_enough(const sheaf_scope *scope, const clustering *job,
                               const sheaf_query *query) {
    int32_t heavy = heavy_box_around(job, query->position);
    if (heavy < 0)
        return false;
#ifndef __CUDACC__
    if (scope->measure.general)
        return sheaf_size_to_box(scope, query->position, heavy, true) <= scope->ball.r2;
#endif
    const double still[3] = {0, 0, 0};
    double lo[3], hi[3];
    sheaf_view_box(&scope->tree, heavy, lo, hi);
    return sheaf_farthest_square(query->at, query->at, lo, hi, still) <= scope->ball.r2;
}

/* Nor one with enough neighbours in a row on either side of it in tree order. Most queries beside a
 * gap have, and a group that spans the gap would search on for as long as any one lacks them. */
SHEAF_INLINE bool is_flanked(const sheaf_scope *scope, const clustering *job, int32_t position) {
    enum { MOST = 64 };
    int64_t first = sheaf_greatest((int64_t)position - MOST, 0);
    int64_t end = sheaf_least((int64_t)position + MOST, sheaf_view_finite(&scope->tree));
    double weight = 0;
    for (int step = -1; step <= 1; step += 2)
        for (int32_t i = step < 0 ? position - 1 : position;
             i >= first && i < end && weight < job->min_points &&
             are_neighbours(scope, position, i);
             i += step)
            weight += job->weights ? job->weights[i] : 1;
    return weight >= job->min_points;
}

/* The state is the weight of the neighbours so far. */
SHEAF_INLINE bool find_cores_begin(const sheaf_scope *scope, const clustering *job,
                                   sheaf_query *query, double *weight) {
    *weight = 0;
    return !holds_enough(scope, job, query) && !is_flanked(scope, job, query->position);
}

SHEAF_INLINE void find_cores_hit(const sheaf_scope *scope, const clustering *job,
                                 sheaf_query *query, double *weight, int32_t position,
                                 const sheaf_image *image) {
    (void)scope, (void)image;
    *weight += job->weights ? job->weights[position] : 1;
    query->satisfied = *weight >= job->min_points;
}

SHEAF_INLINE void find_cores_run(const sheaf_scope *scope, const clustering *job,
                                 sheaf_query *query, double *weight, sheaf_run run,
                                 const sheaf_image *image) {
    (void)image;
    if (!job->weights)
        *weight += run.count;
    while (job->weights && run.count)
        *weight += weight_of(job, sheaf_run_take(&scope->tree, &run, scope->tree.levels.count));
    query->satisfied = *weight >= job->min_points;
}

SHEAF_INLINE void find_cores_end(const sheaf_scope *scope, const clustering *job,
                                 sheaf_query *query, const double *weight) {
    (void)scope;
    if (*weight < job->min_points)
        job->sets.parents[query->position] = NOISE;
}
SHEAF_USE_WITH_RUNS(find_cores, clustering, double)

SHEAF_INLINE bool is_core(const clustering *job, int64_t i) {
    return i < sheaf_view_finite(&job->scope.tree) &&
           sheaf_atomic_load(&job->sets.parents[i]) != NOISE;
}

/* Joins the first core point of a leaf to a neighbour at the end of the leaf before. A leaf
 * searches first unless that leaves all of it in one set with the neighbour. */
SHEAF_INLINE void link_leaves_step(const clustering *job, int64_t leaf) {
    int32_t first = (int32_t)leaf * SHEAF_LEAF, core = first, set = job->sets.box_sets[leaf];
    job->sets.leaves[leaf] = set != NONE;
    if (!leaf || set == NONE)
        return;
    while (!is_core(job, core))
        core++;
    for (int32_t before = first - 1; before >= first - LOOK_BACK; before--)
        if (is_core(job, before) && are_neighbours(&job->scope, core, before)) {
            sheaf_forest_join(job->sets.parents, core, before);
            job->sets.leaves[leaf] = set < 0;
            break;
        }
}
SHEAF_EACH(link_leaves, clustering)

/* The children of a box, in a summary. Those of a leaf are positions. */
SHEAF_INLINE sheaf_run children_of(const clustering *job, int64_t box) {
    const sheaf_view *tree = &job->scope.tree;
    if (!job->level)
        return sheaf_run_of_box(tree, 0, box);
    int32_t first = (int32_t)box * SHEAF_LEAF;
    sheaf_run children = {
        sheaf_summary_index(tree, job->level - 1, first),
        (int32_t)sheaf_least(tree->levels.size[job->level - 1] - first, SHEAF_LEAF)};
    return children;
}

/* A leaf of one set gets its root, which makes the boxes of one set equal. */
SHEAF_INLINE int32_t set_of_leaf(const clustering *job, int64_t leaf) {
    int32_t *parents = job->sets.parents, set = job->sets.box_sets[leaf];
    if (set == NONE || (set < 0 && !job->searched))
        return set;
    int32_t root = sheaf_forest_root(parents, set < 0 ? ~set : set);
    for (int64_t i = leaf * SHEAF_LEAF; set < 0 && i < (leaf + 1) * SHEAF_LEAF; i++)
        if (is_core(job, i) && !sheaf_forest_is_under(parents, (int32_t)i, root))
            return set;
    return root;
}

SHEAF_INLINE void summarise_sets_step(const clustering *job, int64_t box) {
    int32_t *sets = job->sets.box_sets, all = job->level ? (int32_t)NONE : set_of_leaf(job, box);
    sheaf_run children = children_of(job, box);
    for (int32_t k = 0; job->level && k < children.count; k++) {
        int32_t set = sets[children.first + k];
        if (set != NONE && set != all)
            all = all == NONE || set < 0 ? set : ~set;
    }
    sets[sheaf_summary_index(&job->scope.tree, job->level, (int32_t)box)] = all;
}
SHEAF_EACH(summarise_sets, clustering)

/* The leaves of one set need not search if all the others look both ways, which costs twice as
 * much as looking back. A sample shows whether some set is large enough for that to pay. */
SHEAF_INLINE void find_largest_step(const clustering *job, int64_t only) {
    enum { SAMPLES = 32 };
    (void)only;
    int64_t leaves = job->scope.tree.levels.size[0];
    int32_t sets[SAMPLES], largest = NONE, lead = 0, waiting = 0, outside = 0;
    for (int k = 0; k < SAMPLES; k++) {
        int64_t leaf = leaves * k / SAMPLES;
        sets[k] = leaves ? job->sets.box_sets[leaf] : (int32_t)NONE;
        waiting += sets[k] != NONE && !job->sets.leaves[leaf];
    }
    for (int k = 0; k < SAMPLES; k++) /* Boyer and Moore's vote. */
        if (sets[k] >= 0 && sets[k] != NONE) {
            largest = lead ? largest : sets[k];
            lead += sets[k] == largest ? 1 : -1;
        }
    for (int k = 0; k < SAMPLES; k++)
        outside += sets[k] != NONE && sets[k] != largest;
    *job->largest = 2 * outside <= waiting ? largest : (int32_t)NONE;
}
SHEAF_EACH(find_largest, clustering)

/* The leaves outside the largest set, or else those that have not searched. */
SHEAF_INLINE void choose_others_step(const clustering *job, int64_t leaf) {
    int32_t set = job->sets.box_sets[leaf], largest = *job->largest;
    job->sets.leaves[leaf] =
        set != NONE && (largest == NONE ? !job->sets.leaves[leaf] : set != largest);
}
SHEAF_EACH(choose_others, clustering)

/* The highest box that was taken joins all the core points of the leaves below it. */
SHEAF_INLINE void join_taken_step(const clustering *job, int64_t leaf) {
    const sheaf_view *tree = &job->scope.tree;
    for (int level = tree->levels.count - 1; level >= 0; level--) {
        int32_t place = sheaf_summary_index(tree, level, (int32_t)leaf >> SHEAF_LEAF_BITS * level);
        if (!job->sets.taken[place] || job->sets.box_sets[place] >= 0)
            continue;
        int32_t root = ~job->sets.box_sets[place], own = job->sets.box_sets[leaf];
        if (own >= 0 && own != NONE)
            sheaf_forest_join(job->sets.parents, root, own);
        for (int64_t i = leaf * SHEAF_LEAF; own < 0 && i < (leaf + 1) * SHEAF_LEAF; i++)
            if (is_core(job, i))
                root = sheaf_forest_join(job->sets.parents, root, (int32_t)i);
        return;
    }
}
SHEAF_EACH(join_taken, clustering)

SHEAF_INLINE void clear_names_step(const clustering *job, int64_t i) {
    job->names[i] = NONE;
}
SHEAF_EACH(clear_names, clustering)

SHEAF_INLINE void name_roots_step(const clustering *job, int64_t i) {
    if (!is_core(job, i))
        return;
    int32_t root = sheaf_forest_root(job->sets.parents, (int32_t)i);
    int32_t id = sheaf_view_id(&job->scope.tree, (int32_t)i);
#ifdef __CUDACC__
    /* One lane speaks for those of its set that arrive with it. */
    uint32_t lanes = __activemask();
    if (__match_any_sync(lanes, root) == ALL_LANES && sheaf_warp_min(id) != id)
        return;
#endif
    /* Looking first keeps a large cluster's points from queueing at one address. */
    if (id < sheaf_atomic_load(&job->names[root]))
        sheaf_atomic_min(&job->names[root], id);
}
SHEAF_EACH(name_roots, clustering)

SHEAF_INLINE void name_cores_step(const clustering *job, int64_t i) {
    if (!is_core(job, i))
        return;
    int32_t root = sheaf_forest_root(job->sets.parents, (int32_t)i), name = job->names[root];
    if (root != i)
        job->names[i] = name;
    else if (!job->limits_size)
        job->numbers[name] = 1;
}
SHEAF_EACH(name_cores, clustering)

SHEAF_INLINE void summarise_names_step(const clustering *job, int64_t box) {
    const int32_t *names = job->level ? job->box_names : job->names;
    int64_t least = NONE;
    sheaf_run children = children_of(job, box);
    for (int32_t k = 0; k < children.count; k++)
        least = sheaf_least(least, names[children.first + k]);
    job->box_names[sheaf_summary_index(&job->scope.tree, job->level, (int32_t)box)] =
        (int32_t)least;
}
SHEAF_EACH(summarise_names, clustering)

SHEAF_INLINE void choose_borders_step(const clustering *job, int64_t leaf) {
    sheaf_run points = sheaf_run_of_box(&job->scope.tree, 0, leaf);
    bool any = false;
    for (int32_t k = 0; k < points.count; k++)
        any |= job->sets.parents[points.first + k] == NOISE;
    job->sets.leaves[leaf] = any;
}
SHEAF_EACH(choose_borders, clustering)

/* The state is the least name among the core neighbours so far. */
SHEAF_INLINE bool name_borders_begin(const sheaf_scope *scope, const clustering *job,
                                     sheaf_query *query, int32_t *name) {
    (void)scope;
    *name = NONE;
    return job->sets.parents[query->position] == NOISE;
}

SHEAF_INLINE void name_borders_hit(const sheaf_scope *scope, const clustering *job,
                                   sheaf_query *query, int32_t *name, int32_t position,
                                   const sheaf_image *image) {
    (void)scope, (void)query, (void)image;
    if (job->sets.parents[position] != NOISE)
        *name = (int32_t)sheaf_least(*name, job->names[position]);
}

SHEAF_INLINE void name_borders_run(const sheaf_scope *scope, const clustering *job,
                                   sheaf_query *query, int32_t *name, sheaf_run run,
                                   const sheaf_image *image) {
    while (run.count) {
        sheaf_portion portion = sheaf_run_take(&scope->tree, &run, scope->tree.levels.count);
        if (portion.level < 0)
            name_borders_hit(scope, job, query, name, portion.first, image);
        else
            *name = (int32_t)sheaf_least(*name, job->box_names[portion.place]);
    }
}

SHEAF_INLINE void name_borders_end(const sheaf_scope *scope, const clustering *job,
                                   sheaf_query *query, const int32_t *name) {
    (void)scope;
    job->names[query->position] = *name;
}
SHEAF_USE_WITH_RUNS(name_borders, clustering, int32_t)

/* A leaf adds each stretch of one name at once, so that few queue at a large cluster's address. */
SHEAF_INLINE void count_members_step(const clustering *job, int64_t leaf) {
    for (sheaf_run left = sheaf_run_of_box(&job->scope.tree, 0, leaf); left.count;) {
        sheaf_run same = sheaf_run_take_equal(job->names, &left);
        if (job->names[same.first] != NONE)
            sheaf_atomic_add(&job->numbers[job->names[same.first]], same.count);
    }
}
SHEAF_EACH(count_members, clustering)

SHEAF_INLINE void keep_by_size_step(const clustering *job, int64_t name) {
    job->numbers[name] = job->numbers[name] >= job->min_size && job->numbers[name] <= job->max_size;
}
SHEAF_EACH(keep_by_size, clustering)

/* Non-finite points have no position, so this is their only label. */
SHEAF_INLINE void blank_labels_step(const clustering *job, int64_t id) {
    if (sheaf_view_finite(&job->scope.tree) == job->scope.tree.count)
        return;
    job->labels[id] = NOISE;
    if (job->core)
        job->core[id] = false;
}
SHEAF_EACH(blank_labels, clustering)

SHEAF_INLINE void write_labels_step(const clustering *job, int64_t i) {
    if (i >= sheaf_view_finite(&job->scope.tree))
        return;
    int32_t id = sheaf_view_id(&job->scope.tree, (int32_t)i), name = job->names[i];
    bool kept = name != NONE && (!job->limits_size || job->numbers[name + 1] > job->numbers[name]);
    job->labels[id] = kept ? job->numbers[name] : (int32_t)NOISE;
    if (job->core)
        job->core[id] = is_core(job, i);
}
SHEAF_EACH(write_labels, clustering)

#endif
