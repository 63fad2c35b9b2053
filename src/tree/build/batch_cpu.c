/* Reading the caller's points a batch at a time, which keeps their type and strides out of the
 * builders' loops. */
#include "tree/build/build_cpu.h"

#include "core/prefetch.h"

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

void sheaf_batch_read_from(const sheaf_build *build, int64_t first, int64_t end,
                           sheaf_batch *batch) {
    const sheaf_points *source = build->source;
    int count = batch->count = (int)sheaf_least(end - first, SHEAF_BATCH);
    for (int i = 0; i < count; i++)
        batch->ids[i] = (int32_t)first + i;
    int64_t real = sheaf_type_size(source->type);
    if (source->dims != 3 || source->axis_stride != real || source->stride != 3 * real) {
        sheaf_batch_read(source, batch);
        return;
    }
    const char *from = (const char *)source->data + first * source->stride;
    build->loops->read(from, batch, source->type == SHEAF_FLOAT64);
    const size_t bytes = SHEAF_BATCH * (size_t)source->stride;
    if (first + 3 * SHEAF_BATCH <= end)
        sheaf_prefetch(from + 2 * bytes, bytes);
    pad(batch);
}

/* Zero for a finite point, and otherwise NaN. */
static double flaw(const sheaf_batch *batch, int i) {
    return batch->xyz[0][i] * 0 + batch->xyz[1][i] * 0 + batch->xyz[2][i] * 0;
}

void sheaf_batch_keep_finite(const sheaf_build *build, sheaf_batch *batch) {
    if (build->loops->all_finite(batch))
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

void sheaf_batch_sample(const sheaf_build *build, int first, int count, sheaf_batch *batch) {
    batch->count = count;
    for (int k = 0; k < count; k++)
        batch->ids[k] = (int32_t)sheaf_frame_sample(first + k, build->source->count);
    sheaf_batch_read(build->source, batch);
    sheaf_batch_keep_finite(build, batch);
}

sheaf_bounds sheaf_batch_bounds(const sheaf_build *build, sheaf_batch *batch) {
    sheaf_columns columns = {{batch->xyz[0], batch->xyz[1], batch->xyz[2]}, batch->ids, true};
    return build->loops->measure(&columns, 0, batch->count);
}
