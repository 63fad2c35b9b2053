#include "search/shape/shape.h"

#include "search/shape/rule.h"
#include "search/summary.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

static bool has_table(const sheaf_radius_options *options) {
    return options->table || options->type_count || sheaf_array_is_given(&options->types);
}

static sheaf_status check_table(sheaf_context *ctx, const sheaf_radius_options *options) {
    const int32_t types = options->type_count;
    if (sheaf_array_is_given(&options->radii) || options->radius != 0)
        return REFUSE("a table takes the place of radius and radii, so it cannot go with either");
    if (!sheaf_array_is_given(&options->types))
        return REFUSE("a table needs types, one for each point");
    SHEAF_TRY(sheaf_pointer_check(ctx, SHEAF_MEMORY_HOST, options->table, sizeof(double), "table"));
    if (types < 1)
        return REFUSE("type_count is %d, but must be 1 or more", types);
    if (types > SHEAF_MAX_TYPES)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT, "type_count is %d, past the limit of %d",
                          types, SHEAF_MAX_TYPES);
    for (int a = 0; a < types; a++)
        for (int b = 0; b < types; b++) {
            double radius = options->table[a * types + b], mirrored = options->table[b * types + a];
            if (!(radius >= 0))
                return REFUSE("table[%d][%d] is %g, but a radius must be zero or more", a, b,
                              radius);
            if (b < a && radius != mirrored)
                return REFUSE("the table must be symmetric, but table[%d][%d] is %.17g and "
                              "table[%d][%d] is %.17g",
                              a, b, radius, b, a, mirrored);
        }
    return SHEAF_OK;
}

sheaf_status sheaf_shape_check(sheaf_context *ctx, const sheaf_radius_options *options,
                               bool separate_queries) {
    bool has_radii = sheaf_array_is_given(&options->radii);
    const char *rule = options->symmetric ? "symmetric" : options->sum_radii ? "sum_radii" : NULL;
    if (!(options->radius >= 0))
        return REFUSE("radius is %g, but must be zero or more", options->radius);
    if (has_radii && options->radius != 0)
        return REFUSE("radius is %g, but must be zero when there are radii", options->radius);
    if (options->symmetric && options->sum_radii)
        return REFUSE("symmetric and sum_radii are two rules for a pair's radius: choose one");
    if (rule && !has_radii)
        return REFUSE("%s needs radii", rule);
    if (options->half && has_radii && !rule)
        return REFUSE("half needs radii to be symmetric, or sum_radii: otherwise a pair may match "
                      "one way only");
    if (separate_queries && (rule || has_table(options)))
        return REFUSE("%s needs the tree's own points, not separate queries",
                      rule ? rule : "a table");
    return has_table(options) ? check_table(ctx, options) : SHEAF_OK;
}

sheaf_shape sheaf_shape_of(const sheaf_radius_options *options) {
    return has_table(options)                       ? SHEAF_SHAPE_TABLE
           : !sheaf_array_is_given(&options->radii) ? SHEAF_SHAPE_BALL
           : options->symmetric                     ? SHEAF_SHAPE_GREATER
           : options->sum_radii                     ? SHEAF_SHAPE_SUM
                                                    : SHEAF_SHAPE_RADII;
}

static sheaf_status use_radii(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope, double *greatest) {
    sheaf_value_range range;
    SHEAF_TRY(sheaf_order_and_survey(ctx, &scope->queries, options->radii, 0, "radii",
                                     &scope->values, &range));
    if (range.first_bad >= 0)
        return REFUSE("radii[%" PRId64 "] is negative or NaN, but a radius must be zero or more",
                      range.first_bad);
    scope->shape = sheaf_shape_of(options);
    scope->least_radius = range.least;
    *greatest = sheaf_reach_radius(scope, range.greatest, range.greatest);
    if (scope->shape == SHEAF_SHAPE_RADII)
        return SHEAF_OK;
    return sheaf_summarise(ctx, &scope->tree, scope->values, SHEAF_FOLD_GREATEST,
                           &scope->box_radii);
}

/* The table's three arrays share a block, in the order of their fields. */
static sheaf_radius_table table_in(const double *block, int32_t types) {
    const double *greatest = block + types * types;
    return (sheaf_radius_table){types, block, greatest, (const float *)(greatest + types)};
}

static void fill_table(const double *radii, int32_t types, double *block, double *least,
                       double *greatest) {
    const int32_t pairs = types * types;
    double *of_type = block + pairs;
    float *shares = (float *)(of_type + types);
    memset(of_type, 0, (size_t)types * sizeof *of_type);
    *least = INFINITY;
    *greatest = 0;
    for (int32_t k = 0; k < pairs; k++) {
        block[k] = radii[k];
        of_type[k / types] = fmax(of_type[k / types], radii[k]);
        *least = fmin(*least, radii[k]);
        *greatest = fmax(*greatest, radii[k]);
    }
    for (int32_t k = 0; k < pairs; k++) {
        double share = radii[k] < *greatest ? radii[k] / *greatest : 1;
        shares[k] = (float)(share * share);
    }
}

sheaf_status sheaf_table_make(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope, double *greatest) {
    const int32_t types = options->type_count;
    size_t bytes =
        (size_t)types * ((size_t)types * (sizeof(double) + sizeof(float)) + sizeof(double));
    double *made = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the table");
    double *used =
        made && ctx->gpu ? sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "the table") : made;
    if (!used)
        return SHEAF_ERROR_MEMORY;
    fill_table(options->table, types, made, &scope->least_radius, greatest);
    scope->shape = SHEAF_SHAPE_TABLE;
    scope->table = table_in(used, types);
    if (SHEAF_ON_GPU(ctx->gpu)) /* Host scratch is pageable, so it is read before this returns. */
        return sheaf_gpu_queue_copy(ctx->gpu, used, made, bytes, &ctx->error);
    return SHEAF_OK;
}

static sheaf_status use_table(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope, double *greatest) {
    const int32_t types = options->type_count;
    sheaf_value_range range;
    SHEAF_TRY(sheaf_order_and_survey(ctx, &scope->queries, options->types, types, "types",
                                     &scope->values, &range));
    if (range.first_bad >= 0)
        return REFUSE("types[%" PRId64 "] is not from 0 to %d, the types of the table",
                      range.first_bad, types - 1);
    return sheaf_table_make(ctx, options, scope, greatest);
}

sheaf_status sheaf_shape_make(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope) {
    double greatest = options->radius;
    scope->strict = options->strict;
    if (has_table(options))
        SHEAF_TRY(use_table(ctx, options, scope, &greatest));
    else if (sheaf_array_is_given(&options->radii))
        SHEAF_TRY(use_radii(ctx, options, scope, &greatest));
    scope->ball = sheaf_ball_of(greatest, sheaf_limit_of(scope, greatest));
    return SHEAF_OK;
}
