/* Farthest-point sampling of one cloud on one CPU thread. Lanes outside the cloud count as chosen,
 * so that no loop needs a mask. */
#ifndef SHEAF_SAMPLE_FARTHEST_LOOPS_H
#define SHEAF_SAMPLE_FARTHEST_LOOPS_H

#include "sample/around_loops.h"

typedef struct sampler {
    sheaf_sampler own; /* Its arrays are moved to the task's place. */
    around around;
    int32_t chosen; /* The latest choice's position. */
} sampler;

SHEAF_STEP double *squares_in(const sampler *s, int level, int64_t node) {
    return s->own.squares[level + 1] + node * SHEAF_WIDTH;
}

SHEAF_STEP int32_t position_in(const sampler *s, int level, int64_t node, int lane) {
    int64_t member = node * SHEAF_WIDTH + lane;
    return level < 0 ? (int32_t)member : s->own.positions[level + 1][member];
}

/* Gives the position of a node's farthest point, and its square in *most. */
SHEAF_STEP int32_t farthest_in(const sampler *s, int level, int64_t node, double *most) {
    const double *squares = squares_in(s, level, node);
    sheaf_doubles greatest = sheaf_doubles_load(squares);
    SHEAF_UNROLL
    for (int lane = SHEAF_DOUBLES; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        greatest = sheaf_doubles_max(greatest, sheaf_doubles_load(squares + lane));
    SHEAF_UNROLL
    for (int apart = SHEAF_DOUBLES; apart > 1; apart /= 2)
        greatest = sheaf_doubles_max(greatest,
                                     (sheaf_doubles)sheaf_swap_lanes((sheaf_words)greatest, apart));
    uint32_t tied = 0;
    SHEAF_UNROLL
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        tied |= sheaf_doubles_at_most(greatest, sheaf_doubles_load(squares + lane)) << lane;
    *most = greatest[0];
    int32_t best = position_in(s, level, node, __builtin_ctz(tied));
    while ((tied &= tied - 1) && *most != SHEAF_CHOSEN) {
        int32_t other = position_in(s, level, node, __builtin_ctz(tied));
        best = s->around.tree.ids[other] < s->around.tree.ids[best] ? other : best;
    }
    return best;
}

/* Tells the box around a node of that node's farthest point. */
SHEAF_STEP void report(const sampler *s, int level, int64_t node) {
    s->own.positions[level + 2][node] =
        farthest_in(s, level, node, &s->own.squares[level + 2][node]);
}

SHEAF_STEP void lower_leaf(const sampler *s, int64_t leaf) {
    double *squares = squares_in(s, -1, leaf);
    SHEAF_UNROLL
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        /* Every set's minimum gives its second operand for the NaN of a spare lane. */
        sheaf_doubles least = sheaf_doubles_min(squares_to(&s->around, -1, leaf, lane),
                                                sheaf_doubles_load(squares + lane));
        sheaf_words_store(squares + lane, (sheaf_words)least);
    }
    report(s, -1, leaf);
}

/* Takes the latest choice into account in all the boxes of a node. */
SHEAF_LOOP void lower_node(const sampler *s, int level, int64_t node) {
    int64_t first = node * SHEAF_WIDTH, own = box_holding(s->chosen, level) - first;
    uint32_t reached = own >= 0 && own < SHEAF_WIDTH ? 1U << own : 0;
    SHEAF_UNROLL
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        reached |= lanes_less(squares_to(&s->around, level, node, lane),
                              sheaf_doubles_load(squares_in(s, level, node) + lane))
                   << lane;
    for (; reached; reached &= reached - 1) {
        int64_t child = first + __builtin_ctz(reached);
        if (level > 0) {
            lower_node(s, level - 1, child);
            report(s, level - 1, child);
        } else {
            lower_leaf(s, child);
        }
    }
}

/* Measures every point from the first choice, whose index is given. */
SHEAF_STEP void start_cloud(const sampler *s, int32_t first) {
    const around *a = &s->around;
    for (int level = -1; level < a->tree.levels.count; level++) {
        double *squares = squares_in(s, level, 0);
        int64_t begin = box_holding(a->begin, level), end = box_holding(a->end - 1, level) + 1;
        for (int64_t spare = begin - begin % SHEAF_WIDTH; spare < begin; spare++)
            squares[spare] = SHEAF_CHOSEN;
        for (int64_t spare = end; spare % SHEAF_WIDTH; spare++)
            squares[spare] = SHEAF_CHOSEN;
        for (int64_t at = begin; level < 0 && at < end; at++)
            squares[at] = a->tree.ids[at] == first ? SHEAF_CHOSEN : (double)INFINITY;
        for (int64_t leaf = begin; level == 0 && leaf < end; leaf++)
            lower_leaf(s, leaf);
        for (int64_t node = begin; level > 0 && node < end; node++)
            report(s, level - 1, node);
    }
}

SHEAF_STEP void sample_cloud(sampler *s, int64_t c, int thread) {
    enum { CHOICES_BETWEEN_STOPS = 256 };
    const sheaf_sampling *sampling = s->own.sampling;
    const sheaf_sampled_cloud *cloud = &sampling->clouds[c];
    if (!cloud->count)
        return;
    int32_t *indices = sampling->indices + cloud->slot;
    int top = s->around.tree.levels.count - 1;
    s->around.begin = cloud->begin;
    s->around.end = cloud->end;
    memcpy(s->around.at, cloud->at, sizeof cloud->at);
    start_cloud(s, indices[0] = cloud->first);
    for (int32_t n = 1; n < cloud->count; n++) {
        if (n % CHOICES_BETWEEN_STOPS == 1 && sheaf_is_stopping(s->own.ctx, thread))
            return;
        s->chosen = farthest_in(s, top, 0, &(double){0});
        indices[n] = s->around.tree.ids[s->chosen];
        s->own.squares[0][s->chosen] = SHEAF_CHOSEN;
        move_to(&s->around, s->chosen);
        lower_node(s, top, 0);
    }
}

SHEAF_LOOP void sample_clouds(void *data, int64_t task, int thread) {
    const sheaf_sampler *job = data;
    sampler s = {.own = *job, .around.tree = job->tree};
    for (int i = 0; i <= job->tree.levels.count; i++) {
        s.own.squares[i] += task * SHEAF_WIDTH;
        s.own.positions[i] = i ? job->positions[i] + task * SHEAF_WIDTH : NULL;
    }
    int64_t clouds = job->sampling->offsets.count;
    for (int64_t c = clouds * task / job->tasks; c < clouds * (task + 1) / job->tasks; c++)
        sample_cloud(&s, c, thread);
}

#endif
