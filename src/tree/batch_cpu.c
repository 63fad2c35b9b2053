/* Reading the caller's points a batch at a time, which keeps their type and strides out of the
 * builders' loops. */
#include "tree/build_cpu.h"

static inline void read_points(sheaf_points source, sheaf_batch *batch, sheaf_type type) {
    source.type = type;
    for (int i = 0, count = batch->count; i < count; i++)
        for (int axis = 0; axis < 3; axis++)
            batch->xyz[axis][i] =
                axis < source.dims ? sheaf_source_at(&source, batch->ids[i], axis) : 0;
}

static void copy_point(sheaf_batch *batch, int to, int from) {
    for (int axis = 0; axis < 3; axis++)
        batch->xyz[axis][to] = batch->xyz[axis][from];
    batch->ids[to] = batch->ids[from];
}

static void pad(sheaf_batch *batch) {
    for (int i = batch->count; i % SHEAF_WIDTH; i++)
        copy_point(batch, i, i - 1);
}

void sheaf_batch_read(const sheaf_points *source, sheaf_batch *batch) {
    if (source->type == SHEAF_FLOAT64)
        read_points(*source, batch, SHEAF_FLOAT64);
    else
        read_points(*source, batch, SHEAF_FLOAT32);
    for (int i = 0; source->dims > 3 && i < batch->count; i++)
        if (!sheaf_source_rest_is_finite(source, batch->ids[i]))
            batch->xyz[0][i] = NAN;
    pad(batch);
}

/* Zero for a finite point, and otherwise NaN. */
static double flaw(const sheaf_batch *batch, int i) {
    return batch->xyz[0][i] * 0 + batch->xyz[1][i] * 0 + batch->xyz[2][i] * 0;
}

static bool all_finite(const sheaf_batch *batch) {
    double flaws[SHEAF_WIDTH] = {0}, sum = 0;
    for (int first = 0; first < batch->count; first += SHEAF_WIDTH)
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            flaws[lane] += flaw(batch, first + lane);
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        sum += flaws[lane];
    return sum == 0;
}

void sheaf_batch_keep_finite(sheaf_batch *batch) {
    if (all_finite(batch))
        return;
    int kept = 0;
    for (int i = 0; i < batch->count; i++) {
        bool finite = flaw(batch, i) == 0;
        copy_point(batch, kept, i);
        kept += finite;
    }
    batch->count = kept;
    pad(batch);
}

sheaf_bounds sheaf_batch_bounds(const sheaf_build *build, sheaf_batch *batch) {
    sheaf_columns columns = {{batch->xyz[0], batch->xyz[1], batch->xyz[2]}, batch->ids, true};
    return build->loops->measure(&columns, 0, batch->count);
}
