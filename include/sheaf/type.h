/* The types of numbers. */
#ifndef SHEAF_TYPE_H
#define SHEAF_TYPE_H

#include <stdint.h>

/* Points take only the two float types. */
typedef enum sheaf_type {
    SHEAF_TYPE_NONE = 0,
    SHEAF_FLOAT32 = 1,
    SHEAF_FLOAT64 = 2,
    SHEAF_INT8 = 3,
    SHEAF_UINT8 = 4,
    SHEAF_INT16 = 5,
    SHEAF_UINT16 = 6,
    SHEAF_INT32 = 7,
    SHEAF_UINT32 = 8,
    SHEAF_INT64 = 9,
    SHEAF_UINT64 = 10
} sheaf_type;

/* One number, in the widest type of its kind. All zero bytes stands for 0. */
typedef struct sheaf_number {
    sheaf_type type; /* SHEAF_INT64, SHEAF_UINT64 or SHEAF_FLOAT64: which member holds it. */
    union {
        int64_t i;
        uint64_t u;
        double f;
    };
} sheaf_number;

static inline sheaf_number sheaf_int(int64_t value) {
    sheaf_number number = {SHEAF_INT64, {value}};
    return number;
}

static inline sheaf_number sheaf_uint(uint64_t value) {
    sheaf_number number = {SHEAF_UINT64, {0}};
    number.u = value;
    return number;
}

static inline sheaf_number sheaf_real(double value) {
    sheaf_number number = {SHEAF_FLOAT64, {0}};
    number.f = value;
    return number;
}

#endif
