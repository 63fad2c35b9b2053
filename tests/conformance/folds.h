/* What the test visitors are given, and what they return. */
#ifndef CONFORMANCE_FOLDS_H
#define CONFORMANCE_FOLDS_H

#include <stdint.h>

/* So large that a warp of them does not fit its shared memory. */
typedef struct digest {
    uint64_t hash; /* Of every field of every hit, in their order. */
    uint64_t mix;  /* The same in any order. */
    int64_t hits;
    double weighted; /* The sum of weight times distance. */
    int64_t unchanged[13];
} digest;

typedef struct weighing {
    const double *weights; /* One for each point, or NULL for ones. */
    uint64_t salt;
} weighing;

#endif
