#include "tree/values.h"

#include <inttypes.h>

sheaf_status sheaf_values_check(sheaf_context *ctx, sheaf_array *values, sheaf_numbers kind,
                                const char *name) {
    static const struct {
        sheaf_type first, last;
        const char *words;
    } kinds[] = {[SHEAF_REALS] = {SHEAF_FLOAT32, SHEAF_FLOAT64, "SHEAF_FLOAT32 or SHEAF_FLOAT64"},
                 [SHEAF_INTEGERS] = {SHEAF_INT8, SHEAF_UINT64, "an integer type"},
                 [SHEAF_BYTES] = {SHEAF_INT8, SHEAF_UINT8, "SHEAF_INT8 or SHEAF_UINT8"}};
    if (values->device_count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: device_count must be NULL", name);
    if (values->type < kinds[kind].first || values->type > kinds[kind].last)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: type must be %s", name,
                          kinds[kind].words);
    SHEAF_TRY(sheaf_memory_check(ctx, &values->memory, NULL, name));
    return values->count ? sheaf_pointer_check(ctx, values->memory, values->data,
                                               (size_t)sheaf_type_size(values->type), name)
                         : SHEAF_OK;
}

sheaf_status sheaf_point_values_check(sheaf_context *ctx, sheaf_array *values, int64_t points,
                                      sheaf_numbers kind, const char *name) {
    if (values->count != points)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: count is %" PRId64 ", but must be %" PRId64 ", one for each point",
                          name, values->count, points);
    return sheaf_values_check(ctx, values, kind, name);
}

sheaf_status sheaf_values_bring(sheaf_context *ctx, sheaf_array *values, sheaf_memory memory,
                                const char *name) {
    if (!values->count || values->memory == memory)
        return SHEAF_OK;
    size_t bytes = (size_t)(values->count * sheaf_type_size(values->type));
    void *copy = sheaf_scratch(ctx, memory, bytes, name);
    if (!copy)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_copy(ctx, memory, copy, values->memory, values->data, bytes));
    values->data = copy;
    values->memory = memory;
    return SHEAF_OK;
}
