#include "sheaf/points.h"
#include "tree/batch_steps.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

static const char *offsets_name(const sheaf_batch_input *batch) {
    return batch->of_queries ? "query_offsets" : "offsets";
}

static const char *numbers_name(const sheaf_batch_input *batch) {
    return batch->of_queries ? "query_batch" : "batch";
}

sheaf_status sheaf_batch_check(sheaf_context *ctx, sheaf_batch_input *batch) {
    if (batch->clouds < 0)
        return REFUSE("clouds is negative (%" PRId64 ")", batch->clouds);
    if (batch->clouds > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "clouds is %" PRId64 ", past the limit of %d", batch->clouds,
                          SHEAF_MAX_POINTS);
    if (sheaf_array_is_given(&batch->numbers)) {
        if (batch->offsets.data)
            return REFUSE("%s takes the place of %s, so it cannot go with them",
                          numbers_name(batch), offsets_name(batch));
        return sheaf_point_values_check(ctx, &batch->numbers, batch->points, SHEAF_INTEGERS,
                                        numbers_name(batch));
    }
    if (!batch->clouds)
        return batch->offsets.data && batch->points
                   ? REFUSE("there are %s, but clouds is 0", offsets_name(batch))
                   : SHEAF_OK;
    batch->offsets.count = batch->clouds + 1;
    batch->offsets.type = SHEAF_INT64;
    return sheaf_values_check(ctx, &batch->offsets, SHEAF_INTEGERS, offsets_name(batch));
}

sheaf_status sheaf_batch_count_clouds(sheaf_context *ctx, const sheaf_batch_input *batch,
                                      int64_t *clouds) {
    if (!sheaf_batch_is_numbered(batch))
        return SHEAF_OK;
    int64_t number = 0;
    if (batch->points) {
        sheaf_array last = batch->numbers;
        last.data = (const char *)last.data + (last.count - 1) * sheaf_type_size(last.type);
        last.count = 1;
        int mark = ctx->scratch_count;
        SHEAF_TRY(sheaf_values_bring(ctx, &last, SHEAF_MEMORY_HOST, numbers_name(batch)));
        number = sheaf_greatest(sheaf_integer_at(&last, 0), 0);
        sheaf_scratch_release(ctx, mark);
    }
    if (number >= SHEAF_MAX_POINTS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "%s ends in %" PRId64 ", past the limit of %d clouds",
                          numbers_name(batch), number, SHEAF_MAX_POINTS);
    *clouds = sheaf_greatest(*clouds, number + 1);
    return SHEAF_OK;
}

sheaf_status sheaf_offsets_check(sheaf_context *ctx, const int64_t *offsets, int64_t clouds,
                                 int64_t count, const char *name) {
    sheaf_error *error = &ctx->error;
    SHEAF_TRY(sheaf_pointer_check(ctx, SHEAF_MEMORY_HOST, offsets, sizeof *offsets, name));
    if (offsets[0] || offsets[clouds] != count)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "%s run from %" PRId64 " to %" PRId64 ", but must run from 0 to %" PRId64,
                          name, offsets[0], offsets[clouds], count);
    for (int64_t c = 0; c < clouds; c++)
        if (offsets[c + 1] < offsets[c])
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "%s[%" PRId64 "] is less than the one before it", name, c + 1);
    return SHEAF_OK;
}

static sheaf_status offsets_of_numbers(sheaf_context *ctx, const sheaf_batch_input *batch,
                                       const int64_t **offsets) {
    const sheaf_memory memory = sheaf_context_memory(ctx);
    const char *name = numbers_name(batch);
    const size_t bytes = (size_t)(batch->clouds + 2) * sizeof(int64_t);
    int64_t *found = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, name);
    int mark = ctx->scratch_count;
    sheaf_batch_job job = {batch->numbers, batch->clouds,
                           found && ctx->gpu ? sheaf_scratch(ctx, memory, bytes, name) : found};
    if (!job.bad)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_values_bring(ctx, &job.numbers, memory, name));
    SHEAF_TRY(sheaf_zero(ctx, memory, job.bad, sizeof *job.bad));
    SHEAF_TRY(find_offsets(ctx, &job, sheaf_greatest(batch->points, batch->clouds + 1)));
    if (found != job.bad)
        SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, found, memory, job.bad, bytes));
    sheaf_scratch_release(ctx, mark);
    if (found[0] > batch->points)
        return REFUSE("%s[%" PRId64 "] is out of place: the numbers must be sorted, but it is less "
                      "than the one before it",
                      name, 2 * batch->points - found[0]);
    if (found[0])
        return REFUSE("%s[%" PRId64 "] is out of place: the numbers must be sorted, and from 0 to "
                      "%" PRId64,
                      name, batch->points - found[0], batch->clouds - 1);
    *offsets = found + 1;
    return SHEAF_OK;
}

sheaf_status sheaf_batch_offsets(sheaf_context *ctx, const sheaf_batch_input *batch,
                                 const int64_t **offsets) {
    *offsets = NULL;
    if (!batch->clouds)
        return SHEAF_OK;
    if (sheaf_batch_is_numbered(batch))
        return offsets_of_numbers(ctx, batch, offsets);
    sheaf_array given = batch->offsets;
    SHEAF_TRY(sheaf_values_bring(ctx, &given, SHEAF_MEMORY_HOST, offsets_name(batch)));
    *offsets = given.data;
    return sheaf_offsets_check(ctx, *offsets, batch->clouds, batch->points, offsets_name(batch));
}
