#include "search/shape/rare_types.h"

#include "array/array.h"
#include "search/summary.h"

enum { LEAST_GAIN = 2 }; /* Some type's greatest radius, over its charge. */

/* The greatest radius of a type with any that has at least `least` points. */
static double greatest_with(const sheaf_radius_options *options, int32_t type,
                            const int64_t *counts, int64_t least) {
    double greatest = 0;
    for (int32_t other = 0; other < options->type_count; other++)
        if (counts[other] >= least)
            greatest = sheaf_greater(greatest, options->table[type * options->type_count + other]);
    return greatest;
}

/* A type's radius with itself is always charged to it, so most tables need no count. */
static bool may_pay(const sheaf_radius_options *options) {
    const int32_t types = options->type_count;
    for (int32_t a = 0; a < types; a++)
        for (int32_t b = 0; b < types; b++)
            if (options->table[a * types + b] > LEAST_GAIN * options->table[a * types + a])
                return true;
    return false;
}

static sheaf_status count_types(sheaf_context *ctx, const sheaf_scope *scope, int64_t *counts) {
    const sheaf_memory memory = sheaf_context_memory(ctx);
    const int32_t types = scope->table.types;
    const size_t bytes = (size_t)types * sizeof *counts;
    const int mark = ctx->scratch_count;
    sheaf_histogram_job job = {
        .values = sheaf_host_array(scope->values, sheaf_view_end(&scope->tree), SHEAF_FLOAT64),
        .low = -0.5,
        .high = types - 0.5,
        .bins = (uint32_t)types,
        .counts = sheaf_scratch(ctx, memory, bytes, "the table")};
    job.values.memory = memory;
    if (!job.counts)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_histogram_run(ctx, &job));
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, counts, memory, job.counts, bytes));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

sheaf_status sheaf_charge_rare_types(sheaf_context *ctx, const sheaf_radius_options *options,
                                     sheaf_scope *scope) {
    if (!may_pay(options))
        return SHEAF_OK;
    int64_t counts[SHEAF_MAX_TYPES];
    SHEAF_TRY(count_types(ctx, scope, counts));
    double charges[SHEAF_MAX_TYPES] = {0};
    bool pays = false;
    for (int32_t type = 0; type < options->type_count; type++)
        if (counts[type]) {
            charges[type] = greatest_with(options, type, counts, counts[type]);
            pays |= greatest_with(options, type, counts, 0) > LEAST_GAIN * charges[type];
        }
    return pays ? sheaf_summarise_types(ctx, scope, charges, &scope->box_charges) : SHEAF_OK;
}
