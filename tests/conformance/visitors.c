/* The test visitors. This text is compiled as C11, as CUDA (visitors.cu), and at run time with
 * folds.h pasted in front. */
#include "sheaf/visitor.h"

#ifndef CONFORMANCE_FOLDS_H
#include "folds.h"
#endif

#ifndef NAMED
#define NAMED(name) c_##name
#endif

SHEAF_PURE uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* Every NaN gives 1. */
SHEAF_PURE uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value == value ? bits : 1;
}

SHEAF_PURE void add_to_digest(const sheaf_hit *hit, const weighing *in, digest *sum) {
    uint64_t hash = stir(in->salt, (uint64_t)hit->query << 32 | (uint32_t)hit->point);
    hash = stir(hash, bits_of(hit->distance));
    for (int axis = 0; axis < 3; axis++)
        hash = stir(stir(hash, bits_of(hit->vector[axis])), (uint32_t)hit->shift[axis]);
    sum->hash = stir(sum->hash, hash);
    sum->mix += hash;
    sum->hits++;
    sum->weighted += (in->weights ? in->weights[hit->point] : 1) * hit->distance;
}
SHEAF_VISITOR(NAMED(digester), add_to_digest, weighing, digest);

/* The smallest data and accumulator. */
#ifndef ONLY_DIGESTER
SHEAF_PURE void add_step(const sheaf_hit *hit, const uint8_t *step, uint8_t *sum) {
    *sum = (uint8_t)(*sum + *step + hit->point);
}
SHEAF_VISITOR(NAMED(stepper), add_step, uint8_t, uint8_t);
#endif
