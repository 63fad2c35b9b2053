/* The search's vector loops, compiled once for each instruction set into the table that
 * SHEAF_SEARCH_LOOPS names. */
#ifndef SHEAF_SEARCH_SEARCH_LOOPS_H
#define SHEAF_SEARCH_SEARCH_LOOPS_H

#include "rows/emit/emit_loops.h"
#include "rows/write_loops.h"
#include "search/direct/small_loops.h"
#include "search/nearest/descent_loops.h"
#include "search/walk/pass_loops.h"

#define SHEAF_SEARCH_LOOPS                                                                         \
    { walk_group, count_lanes, spread_hits, seek_nearest, write_hits, emit_row, sweep_small }

#endif
