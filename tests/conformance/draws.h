/* Problems and requests drawn from `test_random`, with their options in any combination. */
#ifndef CONFORMANCE_DRAWS_H
#define CONFORMANCE_DRAWS_H

#include "search.h"

/* Those from BY_RADII to BY_TABLE are strict now and then. */
typedef enum search_kind {
    BY_RADIUS,
    BY_STRICT_RADIUS,
    BY_RADII,
    BY_GREATER,
    BY_SUM,
    BY_TABLE,
    BY_NEAREST,
    BY_BOX,
    SEARCH_KINDS
} search_kind;
extern const char *const search_kind_names[SEARCH_KINDS];

/* A solved problem of about `count` points, which may have separate queries, a periodic cell, a
 * batch and a refit. Its radii are distances between its points, so that pairs lie on the edge. */
problem problem_drawn(search_kind kind, int64_t count);

/* An unsolved problem of a kind up to BY_TABLE, in which every pair has this radius. */
problem with_radius(search_kind kind, cloud points, double radius);

/* A request that is valid for the problem, with its result in the default memory. */
request request_drawn(const problem *p);

/* At the small scale, a builder whose targets may skip a problem. Otherwise AUTO, which is none. */
sheaf_builder builder_left_out(void);

/* Solves the problem, and checks that many requests, drawn anew for each target. */
void check_drawn_requests(problem *p, int count);

/* An input that every target accepts. */
input input_drawn(void);

/* Rectangular or sheared, with vectors about `size` long. */
unit_cell cell_drawn(int dims, double size);

/* Offsets that cut `count` things into `clouds` parts, some of them empty. The caller frees them.
 */
int64_t *offsets_drawn(int64_t count, int64_t clouds);

#endif
