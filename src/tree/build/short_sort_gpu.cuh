/* A stable radix sort in one launch, for so few words that CUB's dozen launches would take several
 * times as long as its work.
 *
 * The words are cut into tiles, and each pass has two steps for every tile: counting a digit, and
 * moving the words by it. Blocks take these by ticket, and wait for the step before. Its tickets
 * are all with blocks that have started, so the blocks need not run together. */
#ifndef SHEAF_TREE_BUILD_SHORT_SORT_GPU_CUH
#define SHEAF_TREE_BUILD_SHORT_SORT_GPU_CUH

#include "core/launch.cuh"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    DIGIT_PAIRS = DIGITS / 2,
    SORT_BLOCK = 512,
    SORT_WARPS = SORT_BLOCK / WARP,
    WORDS_EACH = 4,
    SORT_TILE = WORDS_EACH * SORT_BLOCK
};

/* Zero at the start. */
struct sort_board {
    alignas(SHEAF_BLOCK_ALIGN) uint32_t tickets;
    alignas(SHEAF_BLOCK_ALIGN) uint32_t finished;
};

/* How many of a tile's words have each digit, in 16 bits. */
struct digit_counts {
    uint32_t pairs[DIGIT_PAIRS];
};

struct short_sort {
    uint64_t *words, *spare; /* They trade places at each pass. */
    sort_board *board;
    digit_counts *counts; /* For each tile. */
    uint32_t count, tiles, tickets;
    int first_bit, end_bit;
};

SHEAF_INLINE uint32_t digit_of(const short_sort &sort, uint32_t pass, uint64_t word) {
    word &= UINT64_MAX >> (64 - sort.end_bit);
    return (uint32_t)(word >> (sort.first_bit + pass * DIGIT_BITS)) % DIGITS;
}

SHEAF_INLINE void count_digits(const uint32_t (&digits)[WORDS_EACH], digit_counts *counts) {
    __shared__ digit_counts held;
    if (threadIdx.x < DIGIT_PAIRS)
        held.pairs[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < WORDS_EACH; k++)
        atomicAdd(&held.pairs[digits[k] / 2], 1u << digits[k] % 2 * 16);
    __syncthreads();
    if (threadIdx.x < DIGIT_PAIRS)
        counts->pairs[threadIdx.x] = held.pairs[threadIdx.x];
}

/* Returns to the thread for each digit where this tile's words with that digit go. */
SHEAF_INLINE uint32_t start_of_digit(const short_sort &sort, uint32_t tile) {
    enum { SHARES = SORT_BLOCK / DIGIT_PAIRS };
    __shared__ uint2 sums[SHARES][DIGITS]; /* Over all tiles, and over those before. */
    uint32_t pair = threadIdx.x % DIGIT_PAIRS, share = threadIdx.x / DIGIT_PAIRS;
    uint2 even = {0, 0}, odd = {0, 0}, sum = {0, 0};
#pragma unroll 16
    for (uint32_t other = share; other < sort.tiles; other += SHARES) {
        uint32_t both = sort.counts[other].pairs[pair], before = other < tile ? both : 0;
        even = {even.x + (both & 0xffff), even.y + (before & 0xffff)};
        odd = {odd.x + (both >> 16), odd.y + (before >> 16)};
    }
    sums[share][2 * pair] = even;
    sums[share][2 * pair + 1] = odd;
    __syncthreads();
    for (int k = 0; k < SHARES && threadIdx.x < DIGITS; k++)
        sum = {sum.x + sums[k][threadIdx.x].x, sum.y + sums[k][threadIdx.x].y};
    uint32_t all;
    return sheaf_block_scan(sum.x, &all) + sum.y;
}

/* Adds the warp's digits to its `tally`. Returns how many like this lane's came before it. */
SHEAF_INLINE uint32_t rank_in_warp(uint32_t *tally, uint32_t digit) {
    uint32_t peers = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        uint32_t set = __ballot_sync(ALL_LANES, digit >> bit & 1);
        peers &= digit >> bit & 1 ? set : ~set;
    }
    uint32_t before = tally[digit];
    __syncwarp();
    if (!rank_in(peers))
        tally[digit] = before + (uint32_t)__popc(peers);
    __syncwarp();
    return before + (uint32_t)rank_in(peers);
}

/* Finds where a tile's words go. */
SHEAF_INLINE void place_words(const short_sort &sort, uint32_t tile,
                              const uint32_t (&digits)[WORDS_EACH],
                              uint32_t (&places)[WORDS_EACH]) {
    __shared__ uint32_t tallies[SORT_WARPS][DIGITS];
    uint32_t *tally = tallies[threadIdx.x / WARP];
    for (uint32_t digit = sheaf_lane(); digit < DIGITS; digit += WARP)
        tally[digit] = 0;
    uint32_t start = start_of_digit(sort, tile);
#pragma unroll
    for (int k = 0; k < WORDS_EACH; k++)
        places[k] = rank_in_warp(tally, digits[k]);
    __syncthreads();
    if (threadIdx.x < DIGITS)
#pragma unroll
        for (int warp = 0; warp < SORT_WARPS; warp++) {
            uint32_t count = tallies[warp][threadIdx.x];
            tallies[warp][threadIdx.x] = start;
            start += count;
        }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < WORDS_EACH; k++)
        places[k] += tally[digits[k]];
}

SHEAF_INLINE void run_step(const short_sort &sort, uint32_t step, uint32_t tile) {
    uint32_t pass = step / 2;
    const uint64_t *from = pass % 2 ? sort.spare : sort.words;
    uint32_t first = tile * SORT_TILE + threadIdx.x / WARP * WORDS_EACH * WARP + sheaf_lane();
    uint64_t words[WORDS_EACH];
    uint32_t digits[WORDS_EACH], places[WORDS_EACH];
#pragma unroll
    for (int k = 0; k < WORDS_EACH; k++) /* Padding stays behind every word. */
        words[k] = first + k * WARP < sort.count ? from[first + k * WARP] : UINT64_MAX;
#pragma unroll
    for (int k = 0; k < WORDS_EACH; k++)
        digits[k] = digit_of(sort, pass, words[k]);
    if (step % 2 == 0) {
        count_digits(digits, &sort.counts[tile]);
    } else {
        place_words(sort, tile, digits, places);
#pragma unroll
        for (int k = 0; k < WORDS_EACH; k++)
            if (places[k] < sort.count)
                (pass % 2 ? sort.words : sort.spare)[places[k]] = words[k];
    }
}

/* Returns a ticket once the steps before its own are finished. */
SHEAF_INLINE uint32_t await_ticket(const short_sort &sort) {
    __shared__ uint32_t ticket;
    if (!threadIdx.x) {
        ticket = sheaf_atomic_add(&sort.board->tickets, 1);
        uint32_t before = ticket < sort.tickets ? ticket - ticket % sort.tiles : 0;
        while (sheaf_atomic_load(&sort.board->finished) < before)
            continue;
        sheaf_fence();
    }
    __syncthreads();
    return ticket;
}

static __global__ void __launch_bounds__(SORT_BLOCK) sort_short(short_sort sort) {
    admit_next_kernel();
    for (uint32_t ticket; (ticket = await_ticket(sort)) < sort.tickets;) {
        run_step(sort, ticket / sort.tiles, ticket % sort.tiles);
        __syncthreads(); /* The release is for the whole block's writes. */
        if (!threadIdx.x)
            sheaf_atomic_add(&sort.board->finished, 1, SHEAF_RELEASE);
    }
}

#endif
