/* A program's own code, which the library runs: a visitor, and a producer that searches a view.
 * Each reduces a hit to a hash that is the same on every device. */
#ifndef STRESS_OWN_CODE_H
#define STRESS_OWN_CODE_H

#include "sheaf/collect.h"
#include "sheaf/query.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_NEAREST = 8 };

typedef struct own_search {
    sheaf_view tree;
    double radius;
    int k; /* Zero for every hit. */
} own_search;

/* Its data is not read, and its accumulator is a uint64_t. */
extern const sheaf_producer hashing_visitor;
/* Its items are positions, and its records uint64_t. */
extern const sheaf_producer hashing_producer;

#ifdef __cplusplus
}
#endif
#endif
