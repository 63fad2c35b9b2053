#include "search/shape/rare_types.h"

#include "search/summary.h"
#include "sheaf/search.h"

/* The greatest radius of a type with any that is at least as common. */
static double charge_of(const sheaf_radius_table *table, const int32_t *counts, int32_t type) {
    double charge = 0;
    for (int32_t other = 0; other < table->types; other++)
        if (counts[other] >= counts[type])
            charge = sheaf_greater(charge, table->radii[type * table->types + other]);
    return charge;
}

sheaf_status sheaf_charge_rare_types(sheaf_context *ctx, const sheaf_scope *scope,
                                     const double **box_charges) {
    enum { LEAST_GAIN = 2 }; /* Some type's greatest radius, over its charge. */
    const sheaf_radius_table *table = &scope->table;
    const int32_t points = scope->tree.finite;
    int32_t counts[SHEAF_MAX_TYPES] = {0};
    for (int32_t i = 0; i < points; i++)
        counts[(int32_t)scope->values[i]]++;

    double of_type[SHEAF_MAX_TYPES] = {0};
    bool pays = false;
    for (int32_t type = 0; type < table->types; type++)
        if (counts[type]) {
            of_type[type] = charge_of(table, counts, type);
            pays |= table->greatest[type] > LEAST_GAIN * of_type[type];
        }
    if (!pays)
        return SHEAF_OK;

    double *charges =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)points * sizeof *charges, "the table");
    if (!charges)
        return SHEAF_ERROR_MEMORY;
    for (int32_t i = 0; i < points; i++)
        charges[i] = of_type[(int32_t)scope->values[i]];
    return sheaf_summarise(ctx, &scope->tree, charges, SHEAF_FOLD_GREATEST, box_charges);
}
