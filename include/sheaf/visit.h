/* A radius search that calls your own function on each hit, and returns one accumulator for each
 * query and no list. sheaf/visitor.h says how to write the function. */
#ifndef SHEAF_VISIT_H
#define SHEAF_VISIT_H

#include "sheaf/collect.h"
#include "sheaf/search.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sheaf_visit_options {
    size_t size;
    /* The visitor's own struct, in host memory, copied by the call. Pointers in it must be to the
     * memory of the context's device. Default: all zero. */
    const void *data;
    /* One accumulator, in host memory, that every query starts from. Default: all zero. */
    const void *start;
    /* Gets one for each query, in the caller's order. The visitor must not read them. */
    void *accumulators;
    /* For a visit that needs whole rows, such as a sorted one: the most bytes of hits to hold at
     * once, on the context's device. Scratch comes on top, in proportion to the points and to the
     * longest row. Default: 1 GiB, or less if memory is. */
    size_t budget;
    sheaf_memory memory; /* Where the accumulators are. Default: host. */
} sheaf_visit_options;

#define SHEAF_VISIT(...) ((sheaf_visit_options){.size = sizeof(sheaf_visit_options), __VA_ARGS__})

/* Gives the visitor the entries of each row of that search, in an order that is the same on every
 * run, and is the row's with `sort` or `cap`. A float sum therefore repeats bit for bit on one
 * device, whatever the budget. `search` has no use for `memory`, always has `distances`, and cannot
 * be `count_only`.
 *
 * The call blocks until the accumulators are whole. `totals` may be NULL. Its `needed` is the
 * number of hits, and `stored` is zero. */
SHEAF_API sheaf_status sheaf_search_visit(sheaf_context *ctx, const sheaf_tree *tree,
                                          const sheaf_radius_options *search,
                                          const sheaf_producer *visitor,
                                          const sheaf_visit_options *options, sheaf_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
