/* Making a periodic cell's lattice. sheaf/query/lattice.h has the formulas that use one. */
#ifndef SHEAF_TREE_PERIODIC_LATTICE_H
#define SHEAF_TREE_PERIODIC_LATTICE_H

#include "core/shared.h"
#include "sheaf/query/lattice.h"
#include "sheaf/tree.h"

/* Checks a cell, and makes its lattice. `cloud` is for the message, and may be -1. */
sheaf_status sheaf_lattice_make(const double cell[3][3], uint32_t periodic, int dims, int64_t cloud,
                                sheaf_lattice *lattice, sheaf_error *error);

#endif
