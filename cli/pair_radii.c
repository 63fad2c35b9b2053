/* --table has a row for each pair of types: the two, in either order, and their radius. The library
 * takes a square, in which the types that no point has are left at zero. */
#include "inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define BAD_TABLE(format, ...) FAIL("--table %s: " format, flags[TABLE].given, __VA_ARGS__)

static bool is_type(double value) {
    return value >= 0 && value < SHEAF_MAX_TYPES && value == floor(value);
}

outcome take_types(inputs *in) {
    const double *values = sheaf_table_values(in->tables[TYPES]);
    int64_t count = sheaf_table_rows(in->tables[TYPES]);
    int64_t first = sheaf_table_part(in->tables[TYPES]).first;
    in->types = malloc(((size_t)count + 1) * sizeof *in->types);
    if (!in->types)
        return FAIL("--types %s: out of memory", flags[TYPES].given);
    for (int64_t i = 0; i < count; i++) {
        if (!is_type(values[i]))
            return FAIL("--types %s: number %" PRId64
                        " (counting from 1) is %.15g, but a type is a "
                        "whole number from 0 to %d",
                        flags[TYPES].given, first + i + 1, values[i], SHEAF_MAX_TYPES - 1);
        in->types[i] = (int32_t)values[i];
        in->used_types[in->types[i]] = true;
    }
    return DONE;
}

/* A pair that has not been listed yet is NaN. */
static outcome take_pair(inputs *in, int64_t row) {
    const double *values = sheaf_table_values(in->tables[TABLE]) + 3 * row, radius = values[2];
    if (!is_type(values[0]) || !is_type(values[1]) || !(radius >= 0))
        return BAD_TABLE("row %" PRId64
                         " (counting from 1) is %.15g, %.15g, %.15g, but must be two "
                         "whole types from 0 to %d and their radius, from 0 to inf",
                         row + 1, values[0], values[1], radius, SHEAF_MAX_TYPES - 1);
    int32_t a = (int32_t)values[0], b = (int32_t)values[1], count = in->type_count;
    if (a >= count || b >= count)
        return DONE;
    double earlier = in->pair_radii[a * count + b];
    if (!isnan(earlier) && earlier != radius)
        return BAD_TABLE("types %d and %d have two radii, %.15g and %.15g", a, b, earlier, radius);
    in->pair_radii[a * count + b] = in->pair_radii[b * count + a] = radius;
    return DONE;
}

outcome make_pair_radii(inputs *in) {
    const bool *used = in->used_types;
    in->type_count = SHEAF_MAX_TYPES;
    while (in->type_count > 1 && !used[in->type_count - 1])
        in->type_count--;
    const int32_t count = in->type_count, pairs = count * count;
    double *radii = in->pair_radii = malloc((size_t)pairs * sizeof *radii);
    if (!radii)
        return BAD_TABLE("out of memory for %d types", count);
    for (int32_t k = 0; k < pairs; k++)
        radii[k] = NAN;
    for (int64_t row = 0; row < sheaf_table_rows(in->tables[TABLE]); row++)
        TRY(take_pair(in, row));
    for (int32_t k = 0; k < pairs; k++) {
        if (!used[k / count] || !used[k % count])
            radii[k] = 0;
        else if (isnan(radii[k]))
            return BAD_TABLE(
                "has no row for types %d and %d, which are both in %s; each row must be "
                "two types and their radius",
                k / count, k % count, flags[TYPES].given);
    }
    return DONE;
}
