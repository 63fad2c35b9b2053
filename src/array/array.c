/* Checking arrays, and the public prefix sum. */
#include "array/array.h"

#include "collect/scan.h"
#include "core/options.h"

#include <inttypes.h>

sheaf_status sheaf_array_check(sheaf_context *ctx, sheaf_array *array, const char *name) {
    if (array->type < SHEAF_FLOAT32 || array->type > SHEAF_UINT64)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: type %d is not a number type",
                          name, (int)array->type);
    char count_name[32] = "";
    if (array->count < 0 || array->count > SHEAF_MAX_ITEMS) /* It is slow beside a short call. */
        (void)snprintf(count_name, sizeof count_name, "%s.count", name);
    SHEAF_TRY(sheaf_memory_check(ctx, &array->memory, NULL, name));
    SHEAF_TRY(sheaf_items_check(ctx, array->count, array->device_count, count_name));
    if (array->device_count && array->memory != SHEAF_MEMORY_DEVICE)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: device_count needs a device array", name);
    return array->count ? sheaf_pointer_check(ctx, array->memory, array->data,
                                              (size_t)sheaf_type_size(array->type), name)
                        : SHEAF_OK;
}

sheaf_status sheaf_array_check_beside(sheaf_context *ctx, sheaf_array *array, const char *name,
                                      const sheaf_array *first) {
    if (!sheaf_array_is_given(array))
        return SHEAF_OK;
    SHEAF_TRY(sheaf_array_check(ctx, array, name));
    if (array->memory != first->memory)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: all the arrays of a call must be in the same memory", name);
    if (array->count != first->count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s has a count of %" PRId64 ", but the first array has %" PRId64, name,
                          array->count, first->count);
    if (array->device_count && array->device_count != first->device_count)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: only the first array's device_count is used", name);
    return SHEAF_OK;
}

sheaf_status sheaf_number_check(sheaf_context *ctx, sheaf_number number, const char *name) {
    if (number.type == SHEAF_INT64 || number.type == SHEAF_UINT64 || number.type == SHEAF_FLOAT64 ||
        (number.type == SHEAF_TYPE_NONE && !number.u))
        return SHEAF_OK;
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                      "%s has type %d: make it with sheaf_int, sheaf_uint or sheaf_real", name,
                      (int)number.type);
}

static sheaf_status scan(sheaf_context *ctx, sheaf_array values, const sheaf_scan_options *options,
                         void *sums) {
    sheaf_scan_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_scan_options", &ctx->error));
    SHEAF_TRY(sheaf_array_check(ctx, &values, "values"));
    sheaf_array out = {sums, values.count,
                       given.wide ? sheaf_type_widened(values.type) : values.type, values.memory,
                       NULL};
    SHEAF_TRY(sheaf_array_check(ctx, &out, "sums"));
    if ((sums != values.data || out.type != values.type) &&
        sheaf_spans_overlap(sheaf_array_span(&values), sheaf_array_span(&out)))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "the sums overlap the values, and are not exactly in their place");

    sheaf_scan_job job = {values, sums, given.wide, given.inclusive, false};
    if (SHEAF_ON_GPU(values.memory == SHEAF_MEMORY_DEVICE))
        return sheaf_scan_gpu(ctx, &job);
    sheaf_scan_cpu(ctx, &job);
    return SHEAF_OK;
}

sheaf_status sheaf_array_scan(sheaf_context *ctx, sheaf_array values,
                              const sheaf_scan_options *options, void *sums) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, scan(ctx, values, options, sums));
}
