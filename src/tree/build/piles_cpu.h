/* The curve builder's first step for a cloud that is too large for the caches. Ordering ids alone
 * would leave every point to be fetched from a random place. So the points themselves are dealt
 * into *piles*, each a short stretch of the curve, and one thread then orders a pile and writes its
 * leaves within the cache. */
#ifndef SHEAF_TREE_BUILD_PILES_CPU_H
#define SHEAF_TREE_BUILD_PILES_CPU_H

#include "tree/build/build_cpu.h"

enum { SHEAF_FEWEST_TO_PILE = 1 << 19, SHEAF_MAX_PILES = 2048 };

typedef struct sheaf_piles {
    sheaf_points points; /* The finite ones, pile by pile. Each is followed by its id. */
    int count;
    uint32_t starts[SHEAF_MAX_PILES + 1];
} sheaf_piles;

size_t sheaf_piles_bytes(const sheaf_build *build);

/* The piles last as long as `scratch`, which has sheaf_piles_bytes. Spoils the tree's ids. */
void sheaf_piles_deal(const sheaf_build *build, const sheaf_frame *frame, char *scratch,
                      sheaf_piles *piles);

/* At these positions the tree's ids are indices into `piled`. Writes those points to the leaves,
 * and gives them their own ids. */
void sheaf_piles_unpack(const sheaf_layout *tree, const sheaf_points *piled, int64_t begin,
                        int64_t end);

#endif
