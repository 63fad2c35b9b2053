/* Arrays of numbers, as the oracle sees them and as the library is given them. */
#ifndef CONFORMANCE_COLUMN_H
#define CONFORMANCE_COLUMN_H

#include "job.h"

#include <float.h>

/* Holds every value of all ten types, so C's own comparisons are the oracle. */
typedef long double exact;
_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit integer");

#define FOR_EACH_NUMBER_TYPE(type)                                                                 \
    for (sheaf_type(type) = SHEAF_FLOAT32; (type) <= SHEAF_UINT64; (type)++)

typedef struct type_facts {
    const char *name;
    size_t size;
    sheaf_type wide; /* The 64-bit type of its kind. */
    exact least, most;
} type_facts;
extern const type_facts facts[SHEAF_UINT64 + 1];

static inline bool is_real(sheaf_type type) {
    return facts[type].wide == SHEAF_FLOAT64;
}

exact value_at(sheaf_type type, const void *data, int64_t i);
exact value_of(sheaf_number number);

/* An integer's two's complement in 64 bits, and the integer that a type makes of such bits. */
uint64_t bits_of(exact whole);
exact wrapped(sheaf_type type, uint64_t bits);

typedef enum flavour {
    FEW,      /* Small whole numbers, with many ties. */
    ANY_BITS, /* Floats include NaN with any payload. */
    EDGES,    /* The extremes, zeros, infinities and NaN. */
    MODERATE, /* As ANY_BITS, but floats are finite, and their sums depend on the order. */
    FLAVOURS
} flavour;

typedef struct column {
    sheaf_type type;
    int64_t count;
    void *values; /* In host memory. */
    /* Set by column_place. */
    sheaf_array view;
    space where;
    char *block;
} column;

/* Drawn from `test_random`. */
column column_create(sheaf_type type, flavour taste, int64_t count);
column column_of(sheaf_type type, const exact *values, int64_t count);

/* Integers wrap, and floats round. */
void column_set(const column *c, int64_t i, exact value);

/* Copies the values to a start of any alignment, with `spare` more that must not be read. The view
 * counts those too. Nothing follows them, so that a sanitizer sees a stray read. */
void column_place(column *c, space where, int64_t spare);

/* Now and then on a device, places the column with a `device_count` below the view's count. */
void column_place_first(column *c, space where);
void column_free(column *c);

/* Where a test's arrays are, and how many values suit it. */
typedef struct site {
    const target *on;
    space where;
    int rounds; /* Of random cases, for each type. */
} site;

/* A whole test, run with each instruction set, on the device, and on a GPU context's host. */
void test_sites(scale least, const char *name, void (*test)(const site *));

/* None, one, around a tile, or several tiles. */
int64_t draw_count(void);

/* Makes a call on a placed column the situation that failures report. */
PRINTF_LIKE(3) void column_situation(const site *at, const column *c, const char *format, ...);

#endif
