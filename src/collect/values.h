/* Reading arrays of any number type as the widest type of their kind. */
#ifndef SHEAF_COLLECT_VALUES_H
#define SHEAF_COLLECT_VALUES_H

#include "core/types.h"
#include "sheaf/array.h"

SHEAF_C_BEGIN

static inline bool sheaf_array_is_given(const sheaf_array *array) {
    return array->data || array->count || array->type;
}

/* X(sheaf_type, the C type, its member of sheaf_number) for each type. */
#define SHEAF_EACH_TYPE(X)                                                                         \
    X(SHEAF_FLOAT32, float, f)                                                                     \
    X(SHEAF_FLOAT64, double, f)                                                                    \
    X(SHEAF_INT8, int8_t, i)                                                                       \
    X(SHEAF_UINT8, uint8_t, u)                                                                     \
    X(SHEAF_INT16, int16_t, i)                                                                     \
    X(SHEAF_UINT16, uint16_t, u)                                                                   \
    X(SHEAF_INT32, int32_t, i)                                                                     \
    X(SHEAF_UINT32, uint32_t, u)                                                                   \
    X(SHEAF_INT64, int64_t, i)                                                                     \
    X(SHEAF_UINT64, uint64_t, u)

SHEAF_SHARED sheaf_number sheaf_value_at(const void *data, sheaf_type type, int64_t i) {
    sheaf_number number = {sheaf_type_widened(type), {0}};
#define READ(name, T, member)                                                                      \
    if (type == (name))                                                                            \
        number.member = ((const T *)data)[i]; // NOLINT: int8_t is a number
    SHEAF_EACH_TYPE(READ)
#undef READ
    return number;
}

/* CPU loops take values a batch at a time, so that each is written once for each kind of number. */
enum { SHEAF_VALUES = 512 };
typedef union sheaf_values {
    int64_t i[SHEAF_VALUES];
    uint64_t u[SHEAF_VALUES];
    double f[SHEAF_VALUES];
} sheaf_values;

/* Reads a batch from `first`, or fewer to stop at `end`, and returns how many. */
int sheaf_values_read(const void *data, sheaf_type type, int64_t first, int64_t end,
                      sheaf_values *to);

/* Integers wrap, and floats are added in a fixed order. The result has the bits of sheaf_number. */
sheaf_number sheaf_values_sum(const void *data, sheaf_type type, int64_t begin, int64_t end);

static inline sheaf_number sheaf_number_add(sheaf_number a, sheaf_number b) {
    if (b.type == SHEAF_FLOAT64)
        b.f += a.f;
    else
        b.u += a.u;
    return b;
}

SHEAF_C_END
#endif
