/* The search's vector loops, compiled once for each instruction set into the table that
 * SHEAF_SEARCH_LOOPS names. */
#ifndef SHEAF_SEARCH_SEARCH_LOOPS_H
#define SHEAF_SEARCH_SEARCH_LOOPS_H

#include "search/pass_loops.h"
#include "search/sieve_loops.h"
#include "search/sort_loops.h"
#include "search/write_loops.h"

#define SHEAF_SEARCH_LOOPS                                                                         \
    { walk_group, spread_hits, sift_leaf, drain_sieve, write_hits, finish_row }

#endif
