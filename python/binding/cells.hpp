/* The options that make a tree periodic. */
#ifndef SHEAF_BINDING_CELLS_HPP
#define SHEAF_BINDING_CELLS_HPP

#include "arguments.hpp"

/* Gives whether any axis may be periodic. */
bool read_cells(sheaf_tree_options &options, Any cell, Any periodic, int dims, Inputs &inputs);

const double *read_boxsize(Any boxsize, int dims, Inputs &inputs);

#endif
