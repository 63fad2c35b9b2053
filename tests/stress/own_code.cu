/* This is C11, and is compiled as that where there is no CUDA. */
#include "own_code.h"

#include "sheaf/visitor.h"

#undef SHEAF_PRODUCER_BLOCKS
#define SHEAF_PRODUCER_BLOCKS 2

SHEAF_PURE uint64_t hash_of(int32_t query, int32_t point, double distance, const int32_t *shift) {
    uint64_t bits;
    memcpy(&bits, &distance, sizeof bits);
    const uint64_t words[] = {(uint64_t)query << 32 | (uint32_t)point, bits,
                              (uint64_t)((shift[0] * 1024LL + shift[1]) * 1024 + shift[2])};
    uint64_t hash = 1;
    for (int k = 0; k < 3; k++) {
        hash = (hash ^ words[k]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash;
}

SHEAF_PURE void add_hash(const sheaf_hit *hit, const char *unused, uint64_t *sum) {
    (void)unused;
    *sum += hash_of(hit->query, hit->point, hit->distance, hit->shift);
}
SHEAF_VISITOR(hashing_visitor, add_hash, char, uint64_t);

typedef SHEAF_EMITTER(uint64_t) hashes;

SHEAF_PURE void emit_hashes(int64_t position, const own_search *in, hashes *out) {
    const sheaf_region ball = sheaf_region_around(&in->tree, position, in->radius);
    sheaf_neighbour nearest[MOST_NEAREST];
    const int found = sheaf_region_nearest(ball, in->k, nearest);
    for (int n = 0; n < found; n++)
        sheaf_emit(out,
                   hash_of(ball.index, nearest[n].index, nearest[n].distance, nearest[n].shift));
    SHEAF_FOR_NEIGHBOURS (hit, sheaf_region_if(!in->k, ball))
        sheaf_emit(out, hash_of(ball.index, hit.index, hit.distance, hit.shift));
}
SHEAF_PRODUCER(hashing_producer, emit_hashes, own_search, hashes);
