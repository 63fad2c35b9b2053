/* The comment line of extended XYZ, which is key=value pairs. `Properties` lists the columns,
 * `Lattice` has the cell's three vectors in turn, and `pbc` says which of them repeat. */
#ifndef SHEAF_IO_XYZ_KEYS_H
#define SHEAF_IO_XYZ_KEYS_H

#include "io/columns.h"

/* The values of the keys that matter. `at` is NULL for one that is missing. */
typedef struct sheaf_xyz_keys {
    sheaf_span properties, lattice, pbc;
} sheaf_xyz_keys;

sheaf_xyz_keys sheaf_xyz_find_keys(sheaf_span comment);

/* Each gives false for a value that does not have its form. */

/* Three vectors, or three lengths. `cell` starts as zeros. */
bool sheaf_xyz_read_lattice(sheaf_span value, double cell[SHEAF_AXES * SHEAF_AXES]);

/* A truth value for each vector, or one for all. */
bool sheaf_xyz_read_pbc(sheaf_span value, uint32_t *periodic);

/* Triples of name:type:columns. Gives the width of a row, and the first column of the positions. */
bool sheaf_xyz_read_properties(sheaf_span value, int *width, int *first);

#endif
