/* Facts about each sheaf_type. */
#ifndef SHEAF_CORE_TYPES_H
#define SHEAF_CORE_TYPES_H

#include "core/shared.h"
#include "sheaf/type.h"

SHEAF_SHARED bool sheaf_type_is_real(sheaf_type type) {
    return type == SHEAF_FLOAT32 || type == SHEAF_FLOAT64;
}

/* Of an integer type. Each signed one is followed by its unsigned twin. */
SHEAF_SHARED bool sheaf_type_is_signed(sheaf_type type) {
    return type >= SHEAF_INT8 && (type - SHEAF_INT8) % 2 == 0;
}

SHEAF_SHARED int64_t sheaf_type_size(sheaf_type type) {
    if (type < SHEAF_INT8)
        return type == SHEAF_FLOAT64 ? (int64_t)sizeof(double) : (int64_t)sizeof(float);
    return (int64_t)1 << (type - SHEAF_INT8) / 2;
}

/* The widest type of the same kind. */
SHEAF_SHARED sheaf_type sheaf_type_widened(sheaf_type type) {
    return sheaf_type_is_real(type)     ? SHEAF_FLOAT64
           : sheaf_type_is_signed(type) ? SHEAF_INT64
                                        : SHEAF_UINT64;
}

/* Arrays of floats, which are float64 if `wide` and otherwise float32. */
SHEAF_SHARED size_t sheaf_real_size(bool wide) {
    return wide ? sizeof(double) : sizeof(float);
}

SHEAF_SHARED double sheaf_real_at(const void *reals, int64_t i, bool wide) {
    return wide ? ((const double *)reals)[i] : ((const float *)reals)[i];
}

SHEAF_SHARED void sheaf_real_set(void *reals, int64_t i, bool wide, double value) {
    if (wide)
        ((double *)reals)[i] = value;
    else
        ((float *)reals)[i] = (float)value;
}

#endif
