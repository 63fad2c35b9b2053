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
 * nowhere but to the accumulator, which has the limits of a producer's record. */
#ifndef SHEAF_VISITOR_H
#define SHEAF_VISITOR_H

#include "producer.h"

#include <math.h>

#ifndef __CUDACC_RTC__
#include "visit.h"
#endif

/* An entry of a row. Numbers are zero on the axes that the points lack. */
typedef struct sheaf_hit {
    int32_t query, point; /* The caller's indices. */
    double distance;
    double vector[3]; /* From the query to the point. NaN unless the search asks for `vectors`. */
    int32_t shift[3]; /* Zero unless the search asks for `shifts`. */
} sheaf_hit;

/* Defines `const sheaf_producer name`, with C linkage, from
 *
 *     void on_hit(const sheaf_hit *hit, const Data *data, Accumulator *accumulator) */
#define SHEAF_VISITOR(name, on_hit, Data, Accumulator)                                             \
    SHEAF_VISITOR_(name, on_hit, Data, Accumulator)

/* The rest is private. A visitor is a sized producer whose item is a query, and whose one record is
 * the fold of that query's row. */

SHEAF_ANYWHERE_ sheaf_hit sheaf_hit_at_(const sheaf_visited_ *rows, int64_t query, int64_t at) {
    sheaf_hit hit = {
        (int32_t)query, rows->indices[at], rows->distances[at], {NAN, NAN, NAN}, {0, 0, 0}};
    for (int axis = 0; axis < 3; axis++) {
        if (rows->vectors)
            hit.vector[axis] = axis < rows->dims ? rows->vectors[at * rows->dims + axis] : 0;
        if (rows->shifts && axis < rows->dims)
            hit.shift[axis] = rows->shifts[at * rows->dims + axis];
    }
    return hit;
}

// NOLINTBEGIN(bugprone-macro-parentheses): many arguments are types.
#define SHEAF_VISITOR_(name, on_hit, Data, Accumulator)                                            \
    typedef struct name##_data_ {                                                                  \
        sheaf_visited_ rows_;                                                                      \
        Data own_;                                                                                 \
    } name##_data_;                                                                                \
    SHEAF_ANYWHERE_ int64_t name##_one_(int64_t query_, const name##_data_ *in_) {                 \
        (void)query_, (void)in_;                                                                   \
        return 1;                                                                                  \
    }                                                                                              \
    SHEAF_ANYWHERE_ Accumulator name##_fold_(int64_t query_, int64_t j_,                           \
                                             const name##_data_ *in_) {                            \
        (void)j_;                                                                                  \
        const sheaf_visited_ *rows_ = &in_->rows_;                                                 \
        const int64_t end_ = rows_->offsets[query_ + 1] - rows_->first;                            \
        Accumulator folded_ = *(Accumulator const *)rows_->start;                                  \
        for (int64_t at_ = rows_->offsets[query_] - rows_->first; at_ < end_; at_++) {             \
            const sheaf_hit hit_ = sheaf_hit_at_(rows_, query_, at_);                              \
            on_hit(&hit_, &in_->own_, &folded_);                                                   \
        }                                                                                          \
        return folded_;                                                                            \
    }                                                                                              \
    SHEAF_DEFINE_(name, name##_data_, (1, Data, Accumulator),                                      \
                  SHEAF_SIZED_ROW_(name, name##_one_, name##_fold_, name##_data_, Accumulator),    \
                  folding<name##_data_, Accumulator, name##_one_, name##_fold_>)
// NOLINTEND(bugprone-macro-parentheses)

#endif
