/* The curve builder's first step, for a cloud that is too large for the caches. Each level of
 * splits would move all of it through memory. So the points are dealt once into *piles*, each a
 * short piece of a Hilbert curve, and one thread then splits a pile within its cache. */
#ifndef SHEAF_TREE_BUILD_PILES_CPU_H
#define SHEAF_TREE_BUILD_PILES_CPU_H

#include "tree/build/build_cpu.h"

enum { SHEAF_FEWEST_TO_PILE = 1 << 19, SHEAF_MAX_PILES = 4096 };

typedef struct sheaf_piles {
    char *points; /* Pile by pile, each followed by its id. It has sheaf_side_bytes for them all. */
    int count, long_count;
    uint32_t longest_short;
    uint32_t starts[SHEAF_MAX_PILES + 1];
} sheaf_piles;

/* The curve's cells are coarse, so a dense spot makes a long pile. */
static inline bool sheaf_pile_is_long(const sheaf_piles *piles, int64_t pile) {
    return piles->starts[pile + 1] - piles->starts[pile] > piles->longest_short;
}

/* Takes scratch, deals the points into it, and writes the short piles to the tree. */
sheaf_status sheaf_piles_order(const sheaf_build *build, sheaf_piles *piles);

/* Copies the long piles to their positions in the columns. Their scratch is then free. */
void sheaf_piles_unpack_long(const sheaf_build *build, const sheaf_piles *piles,
                             const sheaf_columns *to);

#endif
