/* Choosing the periodic cells of a search: those of --cell or --cells, or else the file's own. */
#ifndef SHEAF_CLI_CELLS_H
#define SHEAF_CLI_CELLS_H

#include "inputs.h"

/* Puts them in `tree`, which may then borrow from `in`, and sets in->periodic. */
outcome choose_cells(const request *r, inputs *in, sheaf_tree_options *tree);

/* Whether the search takes its cells from the file, even if none of their vectors repeats. */
static inline bool has_own_cells(const inputs *in) {
    return in->details[CLOUD].has_cell && !given(CELL) && !given(CELLS) && !given(BOXES);
}

#endif
