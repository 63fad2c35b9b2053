/* The formula of measure.h, for one point or box at a time. */
#include "search/scope.h"
#include "tree/layout_cpu.h"

sheaf_measure sheaf_measure_of(const sheaf_tree *tree, double p) {
    sheaf_measure measure = {.general = p != 2 || tree->dims > 3 || tree->boxsize.data,
                             .norm = p == 2          ? SHEAF_NORM_SQUARES
                                     : p == 1        ? SHEAF_NORM_SUM
                                     : p == INFINITY ? SHEAF_NORM_GREATEST
                                                     : SHEAF_NORM_POWERS,
                             .dims = tree->dims,
                             .p = p,
                             .slack = SHEAF_SAME_ROOT,
                             .boxsize = tree->boxsize.data,
                             .nodes = tree->gpu < 0 ? sheaf_layout_of(tree).nodes : NULL};
    if (measure.norm == SHEAF_NORM_POWERS) {
        measure.slack = exp2(2 * (p * SHEAF_LOG_MARGIN + SHEAF_EXPONENT_MARGIN));
        measure.floor = measure.slack * ldexp(tree->dims, 2 - SHEAF_MOST_EXPONENT);
    }
    return measure;
}

static inline double fold(const sheaf_measure *measure, double size, double gap) {
    double term = sheaf_size_of(measure, gap);
    return measure->norm == SHEAF_NORM_GREATEST ? sheaf_greater(size, term) : size + term;
}

/* Axis by axis, so that the sums of different points overlap. */
static inline __attribute__((always_inline)) void
measure_points(const sheaf_scope *scope, int32_t from, const int32_t *positions, int64_t count,
               double *restrict sizes, sheaf_norm norm) {
    const sheaf_measure measure = {.general = true, .norm = norm, .p = scope->measure.p};
    const double *boxsize = scope->measure.boxsize;
    for (int axis = 0; axis < scope->measure.dims; axis++) {
        double query = sheaf_view_at(&scope->queries, from, axis);
        double length = boxsize ? boxsize[axis] : 0;
        for (int64_t i = 0; i < count; i++) {
            double gap = fabs(sheaf_view_at(&scope->tree, positions[i], axis) - query);
            if (length > 0)
                gap = sheaf_lesser(gap, length - gap);
            sizes[i] = fold(&measure, axis ? sizes[i] : 0, gap);
        }
    }
}

void sheaf_sizes_to_points(const sheaf_scope *scope, int32_t from, const int32_t *positions,
                           int64_t count, double *sizes) {
    enum { AT_A_TIME = 64 }; /* Their leaves stay in the cache from one axis to the next. */
    for (int64_t i = 0; i < count; i += AT_A_TIME) {
        int64_t some = sheaf_least(count - i, AT_A_TIME);
        if (scope->measure.norm == SHEAF_NORM_SQUARES)
            measure_points(scope, from, positions + i, some, sizes + i, SHEAF_NORM_SQUARES);
        else
            measure_points(scope, from, positions + i, some, sizes + i, scope->measure.norm);
    }
}

double sheaf_size_to_box(const sheaf_scope *scope, int32_t from, int32_t index, bool farthest) {
    const sheaf_measure *measure = &scope->measure;
    const sheaf_sides *node = measure->nodes + (int64_t)(index / SHEAF_WIDTH) * scope->tree.axes;
    double size = 0;
    for (int axis = 0; axis < measure->dims; axis++) {
        double query = sheaf_view_at(&scope->queries, from, axis);
        double above = node[axis].lo[index % SHEAF_WIDTH] - query;
        double below = query - node[axis].hi[index % SHEAF_WIDTH];
        double near = sheaf_greater(sheaf_greater(above, below), 0);
        double far = -sheaf_lesser(above, below), gap = farthest ? far : near;
        double length = measure->boxsize ? measure->boxsize[axis] : 0;
        if (length > 0)
            gap = sheaf_lesser(sheaf_lesser(gap, length - (farthest ? near : far)), length / 2);
        size = fold(measure, size, gap);
    }
    return size;
}
