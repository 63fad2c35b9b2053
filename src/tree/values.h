/* The caller's arrays that go with points or with clouds. */
#ifndef SHEAF_TREE_VALUES_H
#define SHEAF_TREE_VALUES_H

#include "collect/values.h"
#include "core/context.h"

SHEAF_C_BEGIN

typedef enum sheaf_numbers { SHEAF_REALS, SHEAF_INTEGERS, SHEAF_BYTES } sheaf_numbers;

/* Checks all but the count and the values, and fills in the default memory. */
sheaf_status sheaf_values_check(sheaf_context *ctx, sheaf_array *values, sheaf_numbers kind,
                                const char *name);

/* The same for an array with a number for each of `points`. */
sheaf_status sheaf_point_values_check(sheaf_context *ctx, sheaf_array *values, int64_t points,
                                      sheaf_numbers kind, const char *name);

/* Redirects a checked array to a copy in scratch, unless it is in `memory` already. */
sheaf_status sheaf_values_bring(sheaf_context *ctx, sheaf_array *values, sheaf_memory memory,
                                const char *name);

SHEAF_C_END

/* A uint64 that int64 does not hold comes out negative. */
SHEAF_SHARED int64_t sheaf_integer_at(const sheaf_array *values, int64_t i) {
    if (values->type == SHEAF_INT64) /* The usual type is spared the tests for the others. */
        return ((const int64_t *)values->data)[i];
    return sheaf_value_at(values->data, values->type, i).i;
}

SHEAF_SHARED double sheaf_float_at(const sheaf_array *values, int64_t i) {
    return values->type == SHEAF_FLOAT64 ? ((const double *)values->data)[i]
                                         : ((const float *)values->data)[i];
}

#endif
