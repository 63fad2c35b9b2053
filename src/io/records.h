/* Binary numbers, and coordinates taken from records of a fixed size. */
#ifndef SHEAF_IO_RECORDS_H
#define SHEAF_IO_RECORDS_H

#include "io/cloud.h"

#include <endian.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* A kind of number plus its size in bytes. */
typedef enum sheaf_scalar {
    SHEAF_SCALAR_NONE = 0,
    SHEAF_I8 = 0x11,
    SHEAF_I16 = 0x12,
    SHEAF_I32 = 0x14,
    SHEAF_I64 = 0x18,
    SHEAF_U8 = 0x21,
    SHEAF_U16 = 0x22,
    SHEAF_U32 = 0x24,
    SHEAF_U64 = 0x28,
    SHEAF_F16 = 0x42,
    SHEAF_F32 = 0x44,
    SHEAF_F64 = 0x48
} sheaf_scalar;

/* A format's word for a type. A list of them ends with a NULL name. */
typedef struct sheaf_scalar_name {
    const char *name;
    sheaf_scalar scalar;
} sheaf_scalar_name;

/* Finds `name` in any letter case. SHEAF_SCALAR_NONE if it is not there. */
sheaf_scalar sheaf_scalar_find(const sheaf_scalar_name *names, const char *name);

static inline size_t sheaf_scalar_size(sheaf_scalar scalar) {
    return scalar & 0x0F;
}

static inline bool sheaf_scalar_is_float(sheaf_scalar scalar) {
    return scalar & 0x40;
}

/* The narrower of the two types that holds every value. */
static inline sheaf_type sheaf_scalar_type(sheaf_scalar scalar) {
    return scalar == SHEAF_F32 || sheaf_scalar_size(scalar) <= 2 ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
}

/* An unsigned integer of 1 to 8 bytes, at any alignment. */
static inline uint64_t sheaf_load_bits(const unsigned char *at, size_t size, bool big_endian) {
    uint64_t bits = 0;
    memcpy(&bits, at, size);
    bits = le64toh(bits);
    return big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static inline double sheaf_double_from_bits(uint64_t bits) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float sheaf_float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* IEEE 754 binary16: a sign, 5 bits of exponent with a bias of 15, and 10 of fraction. */
static inline double sheaf_half_from_bits(uint64_t bits) {
    uint64_t sign = bits >> 15, exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 0)
        return (double)fraction * (sign ? -0x1p-24 : 0x1p-24);
    exponent = exponent == 31 ? 2047 : exponent - 15 + 1023;
    return sheaf_double_from_bits(sign << 63 | exponent << 52 | fraction << 42);
}

/* Exact, but for 64-bit integers beyond 2^53. Inlined, so that a constant type costs no switch. */
__attribute__((always_inline)) static inline double
sheaf_load(const unsigned char *at, sheaf_scalar scalar, bool big_endian) {
    switch (scalar) {
    case SHEAF_I8:
        return (int8_t)*at;
    case SHEAF_U8:
        return *at;
    case SHEAF_I16:
        return (int16_t)sheaf_load_bits(at, 2, big_endian);
    case SHEAF_U16:
        return (uint16_t)sheaf_load_bits(at, 2, big_endian);
    case SHEAF_I32:
        return (int32_t)sheaf_load_bits(at, 4, big_endian);
    case SHEAF_U32:
        return (uint32_t)sheaf_load_bits(at, 4, big_endian);
    case SHEAF_I64:
        return (double)(int64_t)sheaf_load_bits(at, 8, big_endian);
    case SHEAF_U64:
        return (double)sheaf_load_bits(at, 8, big_endian);
    case SHEAF_F16:
        return sheaf_half_from_bits(sheaf_load_bits(at, 2, big_endian));
    case SHEAF_F32:
        return sheaf_float_from_bits((uint32_t)sheaf_load_bits(at, 4, big_endian));
    default:
        return sheaf_double_from_bits(sheaf_load_bits(at, 8, big_endian));
    }
}

/* The low bytes of an integer, little-endian. */
static inline void sheaf_store_bits(unsigned char *at, size_t size, uint64_t bits) {
    bits = htole64(bits);
    memcpy(at, &bits, size);
}

/* Little-endian, in any type but SHEAF_F16. Gives false if an integer type cannot hold the value,
 * or float64 may have rounded it. */
bool sheaf_store(unsigned char *at, sheaf_scalar scalar, double value);

/* Refuses an integer coordinate that float64 may have rounded: its neighbours could be wrong. */
sheaf_status sheaf_check_integer(const sheaf_input *in, int64_t point, double value);

typedef struct sheaf_field {
    sheaf_scalar scalar; /* SHEAF_SCALAR_NONE where the record lacks this axis. */
    size_t offset;
    double scale, shift; /* Used only in a layout that is `scaled`. */
} sheaf_field;

typedef struct sheaf_layout {
    size_t size; /* Of a record: from 1 byte to SHEAF_INPUT_BUFFER. */
    bool big_endian;
    bool scaled; /* A coordinate is field * scale + shift, in a float64 cloud. */
    bool marked; /* A record that starts with `marker` is a point that is not finite. */
    unsigned char marker[12];
    sheaf_field axes[SHEAF_MAX_TABLE_WIDTH];
} sheaf_layout;

/* Makes the point NaN if its record has the marker of a layout that is `marked`. */
static inline void sheaf_apply_marker(const sheaf_layout *layout, const void *record,
                                      sheaf_cloud *cloud, int64_t point) {
    if (memcmp(record, layout->marker, sizeof layout->marker) == 0)
        for (int axis = 0; axis < cloud->points.dims; axis++)
            sheaf_cloud_set(cloud, point, axis, NAN);
}

/* Reads one record for each point of the allocated cloud, and passes over those of other parts. */
sheaf_status sheaf_read_records(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud);

/* The same where the records are stored field by field: the first of every point, then the second,
 * and so on. It passes over the fields that follow the coordinates too. */
sheaf_status sheaf_read_planes(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud);

#endif
