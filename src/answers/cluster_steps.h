/* The steps of clustering, for both devices. clusters.c puts them in order. */
#ifndef SHEAF_ANSWERS_CLUSTER_STEPS_H
#define SHEAF_ANSWERS_CLUSTER_STEPS_H

#include "answers/forest.h"
#include "answers/steps.h"
#include "core/each.h"
#include "search/walk/use.h"

enum {
    NOISE = -1,         /* The label of no cluster, and the parent of a point that is not core. */
    NO_MARK = INT32_MAX /* Above every position and label, and the least of nothing. */
};

typedef enum cluster_pass { FIND_CORES, JOIN_CORES, LABEL_BORDERS } cluster_pass;

typedef struct clustering {
    sheaf_view tree;
    cluster_pass pass;
    int64_t min_points;
    int32_t *parents; /* By position. */
    int32_t *lowest;  /* By position: a root's lowest core index. */
    int32_t *taken;   /* By box: whether some core point has all of it for neighbours. */
    int32_t *numbers; /* By index: one for each lowest, and then the prefix sum of that. */
    int32_t *labels;
    /* NULL if every point is core. A core point's mark is its position, and later its label. */
    double *marks;
    const double *box_marks; /* Summary: the least. */
} clustering;

/* A query's number of neighbours, its latest root, or its least label, as the pass requires. */
typedef int32_t cluster_state;

SHEAF_INLINE void plant_points_step(const clustering *job, int64_t i) {
    job->parents[i] = (int32_t)i;
    job->lowest[i] = NO_MARK;
}
SHEAF_EACH(plant_points, clustering)

SHEAF_INLINE int32_t first_core(const clustering *job, int32_t place, int32_t first) {
    return job->marks ? (int32_t)job->box_marks[place] : first;
}

SHEAF_INLINE void join_point(const clustering *job, int32_t *root, int32_t position) {
    int32_t parent = sheaf_atomic_load(&job->parents[position]);
    if (parent == *root || parent == NOISE)
        return;
    *root = sheaf_forest_join(job->parents, *root, parent);
    /* The next query of this set then needs only the load above. */
    if (parent != *root && parent != position)
        sheaf_atomic_store(&job->parents[position], *root);
}

/* One core point stands for the box, and join_boxes joins the others to it. */
SHEAF_INLINE void join_box(const clustering *job, int32_t *root, sheaf_portion box) {
    int32_t core = first_core(job, box.place, box.first);
    if (core == NO_MARK)
        return;
    join_point(job, root, core);
    if (!sheaf_atomic_load(&job->taken[box.place]))
        sheaf_atomic_store(&job->taken[box.place], 1);
}

SHEAF_INLINE bool cluster_begin(const sheaf_scope *scope, const clustering *job, sheaf_query *query,
                                cluster_state *state) {
    (void)scope;
    int32_t parent = sheaf_atomic_load(&job->parents[query->position]);
    *state = job->pass == FIND_CORES ? 0 : job->pass == JOIN_CORES ? parent : (int32_t)NO_MARK;
    return (parent == NOISE) == (job->pass == LABEL_BORDERS);
}

SHEAF_INLINE void cluster_hit(const sheaf_scope *scope, const clustering *job, sheaf_query *query,
                              cluster_state *state, int32_t position, const sheaf_image *image) {
    (void)scope, (void)query, (void)image;
    if (job->pass == JOIN_CORES)
        join_point(job, state, position);
    else if (job->pass == FIND_CORES)
        ++*state;
    else
        *state = (int32_t)sheaf_least(*state, (int32_t)job->marks[position]);
}

SHEAF_INLINE void cluster_run(const sheaf_scope *scope, const clustering *job, sheaf_query *query,
                              cluster_state *state, sheaf_run run, const sheaf_image *image) {
    if (job->pass == FIND_CORES) {
        *state += run.count;
        return;
    }
    while (run.count) {
        sheaf_portion portion = sheaf_run_take(&job->tree, &run, job->tree.levels.count);
        if (portion.level < 0)
            cluster_hit(scope, job, query, state, portion.first, image);
        else if (job->pass == JOIN_CORES)
            join_box(job, state, portion);
        else
            *state = (int32_t)sheaf_least(*state, (int32_t)job->box_marks[portion.place]);
    }
}

SHEAF_INLINE void cluster_end(const sheaf_scope *scope, const clustering *job, sheaf_query *query,
                              const cluster_state *state) {
    (void)scope;
    int32_t position = query->position;
    if (job->pass == FIND_CORES) {
        bool core = *state >= job->min_points;
        job->parents[position] = core ? position : (int32_t)NOISE;
        job->marks[position] = core ? position : (int32_t)NO_MARK;
    } else if (job->pass == LABEL_BORDERS && *state != NO_MARK) {
        job->labels[query->id] = *state;
    }
}
SHEAF_USE_WITH_RUNS(cluster, clustering, cluster_state)

SHEAF_INLINE bool is_core(const clustering *job, int64_t i) {
    return i < sheaf_view_finite(&job->tree) && sheaf_atomic_load(&job->parents[i]) != NOISE;
}

/* The highest box that was taken joins all the core points of those below it. */
SHEAF_INLINE void join_boxes_step(const clustering *job, int64_t i) {
    if (!is_core(job, i))
        return;
    for (int level = job->tree.levels.count - 1; level >= 0; level--) {
        int32_t box = (int32_t)(i >> SHEAF_LEAF_BITS * (level + 1));
        int32_t place = sheaf_summary_index(&job->tree, level, box);
        if (job->taken[place]) {
            int32_t core = first_core(job, place, (int32_t)sheaf_box_start(level, box));
            sheaf_forest_join(job->parents, core, (int32_t)i);
            return;
        }
    }
}
SHEAF_EACH(join_boxes, clustering)

SHEAF_INLINE void find_lowest_step(const clustering *job, int64_t i) {
    if (!is_core(job, i))
        return;
    int32_t *lowest = &job->lowest[sheaf_forest_root(job->parents, (int32_t)i)];
    int32_t id = sheaf_view_id(&job->tree, (int32_t)i);
    /* Looking first keeps a large cluster's points from queueing at one address. */
    if (id < sheaf_atomic_load(lowest))
        sheaf_atomic_min(lowest, id);
}
SHEAF_EACH(find_lowest, clustering)

/* Items are positions in `lowest` and indices in `labels`. Non-finite points have no position, so
 * this is their only label. */
SHEAF_INLINE void flag_lowest_step(const clustering *job, int64_t i) {
    if (job->lowest[i] != NO_MARK)
        job->numbers[job->lowest[i]] = 1;
    job->labels[i] = NOISE;
}
SHEAF_EACH(flag_lowest, clustering)

SHEAF_INLINE void label_cores_step(const clustering *job, int64_t i) {
    if (!is_core(job, i))
        return;
    int32_t label = job->numbers[job->lowest[sheaf_forest_root(job->parents, (int32_t)i)]];
    job->labels[sheaf_view_id(&job->tree, (int32_t)i)] = label;
    if (job->marks)
        job->marks[i] = label;
}
SHEAF_EACH(label_cores, clustering)

#endif
