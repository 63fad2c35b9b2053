/* Writing a visitor for sheaf/visit.h: one function that is given a hit of a radius search and your
 * data, and updates the accumulator of the hit's query.
 *
 *     typedef struct stars { const float *masses; } stars;
 *
 *     SHEAF_PURE void add_potential(const sheaf_hit *hit, const stars *in, double *sum) {
 *         *sum -= in->masses[hit->point] / hit->distance;
 *     }
 *     SHEAF_VISITOR(potential, add_potential, stars, double);
 *
 * A visitor is a kind of producer, and is compiled in the three ways that sheaf/producer.h gives.
 * One thread takes all the hits of a query in turn, so the function needs no atomics. It must write
 * nowhere but to the accumulator, which has the limits of a producer's record. visitor/hit.h has
 * the fields of a sheaf_hit. */
#ifndef SHEAF_VISITOR_H
#define SHEAF_VISITOR_H

/* The blocks of 128 threads that one GPU processor should hold. Define it lower for a visitor that
 * needs more than 64 registers, most of which are the walk's. */
#ifndef SHEAF_VISITOR_BLOCKS
#define SHEAF_VISITOR_BLOCKS 8
#endif

#include "visitor/define.h"

#ifndef __CUDACC_RTC__
#include "visit.h"
#endif

/* Defines `const sheaf_producer name`, with C linkage, from
 *
 *     void on_hit(const sheaf_hit *hit, const Data *data, Accumulator *accumulator) */
#define SHEAF_VISITOR(name, on_hit, Data, Accumulator)                                             \
    SHEAF_VISITOR_(name, on_hit, Data, Accumulator)

#endif
