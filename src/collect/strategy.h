/* What the strategies mean, for producers and for searches alike. */
#ifndef SHEAF_COLLECT_STRATEGY_H
#define SHEAF_COLLECT_STRATEGY_H

#include "core/context.h"
#include "sheaf/producer/job.h"
#include "sheaf/totals.h"

SHEAF_C_BEGIN

sheaf_status sheaf_strategy_check(sheaf_strategy strategy, sheaf_error *error);

SHEAF_SHARED bool sheaf_strategy_is_unordered(sheaf_strategy strategy) {
    return strategy == SHEAF_STRATEGY_APPEND || strategy == SHEAF_STRATEGY_RESERVE;
}

/* Whether work learns its place while it runs, and not from a prefix sum between two passes. */
SHEAF_SHARED bool sheaf_strategy_is_one_pass(sheaf_strategy strategy) {
    return sheaf_strategy_is_unordered(strategy) || strategy == SHEAF_STRATEGY_SINGLE_PASS;
}

/* The scratch in which `tiles` tiles claim their places, and its size. */
size_t sheaf_places_bytes(sheaf_strategy strategy, int64_t tiles);
sheaf_places_ sheaf_places_in(void *scratch, sheaf_strategy strategy);

/* The CPU's form of `claim` in sheaf/producer/place.h. In order, tiles are a team's tasks. */
uint64_t sheaf_claim_cpu(const sheaf_places_ *places, int64_t tile, sheaf_part_ part);

/* In order, a claim waits until every earlier tile has published its total. So a tile may publish
 * that first, and put off its claim until its start is known. */
void sheaf_publish_cpu(const sheaf_places_ *places, int64_t tile, uint64_t total);
bool sheaf_start_is_known(const sheaf_places_ *places, int64_t tile);

SHEAF_C_END
#endif
