#include "collect/strategy.h"

#include "sheaf/kernel.h"

const char *sheaf_strategy_name(sheaf_strategy strategy) {
    static const char *const names[] = {"auto",     "append",      "reserve",
                                        "two-pass", "speculative", "single-pass"};
    return (unsigned)strategy <= SHEAF_STRATEGY_SINGLE_PASS ? names[strategy] : NULL;
}

sheaf_status sheaf_strategy_check(sheaf_strategy strategy, sheaf_error *error) {
    if (sheaf_strategy_name(strategy))
        return SHEAF_OK;
    return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "strategy %d is not a sheaf_strategy",
                      (int)strategy);
}

size_t sheaf_places_bytes(sheaf_strategy strategy, int64_t tiles) {
    return sizeof(sheaf_board_) +
           (strategy == SHEAF_STRATEGY_SINGLE_PASS ? (size_t)tiles * sizeof(uint64_t) : 0);
}

sheaf_places_ sheaf_places_in(void *scratch, sheaf_strategy strategy) {
    sheaf_board_ *board = scratch;
    int32_t scope = strategy == SHEAF_STRATEGY_APPEND        ? SHEAF_BY_WARP_
                    : strategy == SHEAF_STRATEGY_SINGLE_PASS ? SHEAF_IN_ORDER_
                                                             : SHEAF_BY_BLOCK_;
    return (sheaf_places_){board, (uint64_t *)(board + 1), scope};
}

void sheaf_publish_cpu(const sheaf_places_ *places, int64_t tile, uint64_t total) {
    sheaf_atomic_store(&places->states[tile], sheaf_state_word_(SHEAF_OWN_SUM_, total));
}

bool sheaf_start_is_known(const sheaf_places_ *places, int64_t tile) {
    uint64_t has = SHEAF_OWN_SUM_;
    while (has == SHEAF_OWN_SUM_ && tile-- > 0)
        has = sheaf_atomic_load(&places->states[tile]) >> 62;
    return has != SHEAF_NO_SUM_;
}

static uint64_t look_back(const sheaf_places_ *places, int64_t tile, uint64_t own) {
    uint64_t *states = places->states, sum = 0;
    sheaf_publish_cpu(places, tile, own);
    for (uint64_t word = 0, *at = states + tile; at > states && word >> 62 != SHEAF_RUNNING_SUM_;) {
        word = sheaf_await_word(--at);
        sum += word & SHEAF_TOO_MANY_;
    }
    sheaf_atomic_store(&states[tile], sheaf_state_word_(SHEAF_RUNNING_SUM_, sum + own));
    return sum;
}

uint64_t sheaf_claim_cpu(const sheaf_places_ *places, int64_t tile, sheaf_part_ part) {
    sheaf_board_ *board = places->board;
    uint64_t start = places->scope == SHEAF_IN_ORDER_ ? look_back(places, tile, part.total) : 0;
    uint64_t reserved = sheaf_atomic_add(&board->needed, part.total);
    if (places->scope != SHEAF_IN_ORDER_)
        start = reserved;
    sheaf_atomic_max(&board->longest, start + part.total < SHEAF_TOO_MANY_ ? part.longest : ~0U);
    if (part.rerun)
        sheaf_atomic_add(&board->rerun, part.rerun);
    return start;
}
