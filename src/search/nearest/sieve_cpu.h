/* A sieve stands between a CPU's walk and a query that keeps its k nearest. Putting a hit in order
 * costs a mispredicted branch, and most hits are pushed out again. So hits wait here unsorted,
 * while vectors keep only their k least keys in order, which is enough to bound the walk. Those
 * still within the bound at the end are passed on, nearly sorted.
 *
 * Keeping many keys in order would cost more than that saves. A long sieve has only its last key,
 * which it finds by sorting its hits whenever it is full. */
#ifndef SHEAF_SEARCH_NEAREST_SIEVE_CPU_H
#define SHEAF_SEARCH_NEAREST_SIEVE_CPU_H

#include "search/walk/query.h"

/* One query's. A key is the leading bits of a squared distance, as a float that orders the same. */
typedef struct sheaf_sieve {
    int k, held;
    float *keys;                 /* sheaf_sieve_keys of them, rising. */
    sheaf_slot *waiting, *spare; /* Room for sheaf_sieve_room. Sieves share the second. */
} sheaf_sieve;

enum { SHEAF_LONG_SIEVE = 256 };

/* Sorts a long sieve's hits by key, and sets its last key if it has enough. */
void sheaf_sieve_sort(sheaf_sieve *sieve);

/* Whole vectors, and room for a leaf's hits several times over. */
static inline int sheaf_sieve_keys(int k) {
    return (int)sheaf_round_up(k, SHEAF_LEAF);
}

static inline int sheaf_sieve_room(int k) {
    return 2 * k + 4 * SHEAF_LEAF;
}

enum { SHEAF_KEY_SHIFT = 33 };

static inline float sheaf_key_of(double d2) {
    uint64_t bits;
    memcpy(&bits, &d2, sizeof bits);
    uint32_t leading = (uint32_t)(bits >> SHEAF_KEY_SHIFT);
    float key;
    memcpy(&key, &leading, sizeof key);
    return key;
}

/* No hit that is farther than this is among the k nearest, even by a tie. */
static inline double sheaf_sieve_bound(const sheaf_sieve *sieve) {
    uint32_t leading;
    memcpy(&leading, &sieve->keys[sieve->k - 1], sizeof leading);
    uint64_t bits = (uint64_t)(leading + 2) << SHEAF_KEY_SHIFT;
    double bound;
    memcpy(&bound, &bits, sizeof bound);
    return bound < INFINITY ? bound : INFINITY; /* Two steps past infinity is NaN. */
}

static inline void sheaf_sieve_reset(sheaf_sieve *sieve) {
    sieve->held = 0;
    for (int i = 0; i < sheaf_sieve_keys(sieve->k); i++)
        sieve->keys[i] = sheaf_key_of(INFINITY);
}

#endif
