/* The macro behind sheaf/visitor.h, for each compiler. */
#ifndef SHEAF_VISITOR_DEFINE_H
#define SHEAF_VISITOR_DEFINE_H

#include "../producer.h"
#include "hit.h"
#include "job.h"

#ifdef __CUDACC__
#include "walk.h"
#endif

SHEAF_ANYWHERE_ sheaf_hit sheaf_hit_at_(const sheaf_fold_rows_ *rows, int64_t row, int64_t at) {
    sheaf_hit hit = {(int32_t)(rows->first_query + row),
                     rows->indices[at],
                     rows->distances[at],
                     {NAN, NAN, NAN},
                     {0, 0, 0}};
    SHEAF_FOR_AXES_ (axis) {
        if (rows->vectors)
            hit.vector[axis] = axis < rows->dims ? rows->vectors[at * rows->dims + axis] : 0;
        if (rows->shifts && axis < rows->dims)
            hit.shift[axis] = rows->shifts[at * rows->dims + axis];
    }
    return hit;
}

/* The hit is measured here, so that the compiler drops what the visitor does not read, and the rest
 * overlaps the visitor's own loads. The flags repeat the tree's and the job's, so that a loop can
 * make them constant. */
SHEAF_ANYWHERE_ sheaf_hit sheaf_hit_among_(const sheaf_fold_hits_ *hits, int32_t n, bool wide,
                                           bool plain) {
    const double no_move[3] = {-0.0, -0.0,
                               -0.0}; /* Adding these changes nothing, so is left out. */
    const sheaf_view *tree = hits->tree;
    const int32_t position = hits->positions[n];
    const int64_t x = plain ? position + 2 * (int64_t)(position & -(1 << SHEAF_CPU_LEAF_BITS))
                            : sheaf_view_place(tree, position, 0);
    double point[3], vector[3];
    SHEAF_FOR_AXES_ (a)
        point[a] = sheaf_view_real(tree, x + (a << SHEAF_CPU_LEAF_BITS), wide);
    const double square =
        sheaf_vector_between(hits->centre, point, plain ? no_move : hits->move, vector);
    sheaf_hit hit = {hits->query,
                     tree->ids[position],
                     !plain && hits->distances ? hits->distances[n] : sheaf_root(square),
                     {NAN, NAN, NAN},
                     {0, 0, 0}};
    SHEAF_FOR_AXES_ (a) {
        if (!plain && hits->vectors)
            hit.vector[a] = vector[a];
        if (hits->shifts)
            hit.shift[a] =
                hits->shift[a] - (tree->wraps ? tree->wraps[3 * (int64_t)position + a] : 0);
    }
    return hit;
}

// NOLINTBEGIN(bugprone-macro-parentheses): many arguments are types.

#define SHEAF_FOLD_ROW_(name, on_hit, Data, Accumulator)                                           \
    SHEAF_ANYWHERE_ void name##_fold_row_(const sheaf_fold_rows_ *rows_, int64_t row_,             \
                                          Data const *data_) {                                     \
        const int64_t end_ = rows_->offsets[row_ + 1] - rows_->first_entry;                        \
        Accumulator folded_ = *(Accumulator const *)rows_->start;                                  \
        for (int64_t at_ = rows_->offsets[row_] - rows_->first_entry; at_ < end_; at_++) {         \
            const sheaf_hit hit_ = sheaf_hit_at_(rows_, row_, at_);                                \
            on_hit(&hit_, data_, &folded_);                                                        \
        }                                                                                          \
        ((Accumulator *)rows_->accumulators)[row_] = folded_;                                      \
    }

#define SHEAF_FOLD_ON_CPU_(name, on_hit, Data, Accumulator)                                        \
    static inline void name##_fold_hits_(const sheaf_fold_hits_ *hits_, Data const *data_,         \
                                         bool wide_, bool plain_) {                                \
        Accumulator folded_ = *(Accumulator const *)hits_->start;                                  \
        for (int32_t n_ = 0; n_ < hits_->count; n_++) {                                            \
            const sheaf_hit hit_ = sheaf_hit_among_(hits_, n_, wide_, plain_);                     \
            on_hit(&hit_, data_, &folded_);                                                        \
        }                                                                                          \
        *(Accumulator *)hits_->accumulator = folded_;                                              \
    }                                                                                              \
    __attribute__((flatten)) static uint64_t name##_on_cpu_(const void *given_,                    \
                                                            const sheaf_item_range_ *none_) {      \
        const sheaf_fold_call_ *call_ = (const sheaf_fold_call_ *)given_;                          \
        const sheaf_fold_rows_ *rows_ = (const sheaf_fold_rows_ *)call_->job;                      \
        const sheaf_fold_hits_ *hits_ = (const sheaf_fold_hits_ *)call_->job;                      \
        Data const *data_ = (Data const *)call_->data;                                             \
        if (call_->kind == SHEAF_FOLD_ROWS_)                                                       \
            for (int64_t row_ = 0; row_ < rows_->queries; row_++)                                  \
                name##_fold_row_(rows_, row_, data_);                                              \
        else if (!hits_->plain)                                                                    \
            name##_fold_hits_(hits_, data_, hits_->tree->wide, false);                             \
        else if (hits_->tree->wide)                                                                \
            name##_fold_hits_(hits_, data_, true, true);                                           \
        else                                                                                       \
            name##_fold_hits_(hits_, data_, false, true);                                          \
        return (void)none_, 0;                                                                     \
    }

#define SHEAF_FOLD_KERNELS_(name, on_hit, Data, Accumulator)                                       \
    SHEAF_KERNEL_LINKAGE_ __global__ void __launch_bounds__(SHEAF_VISITOR_THREADS_)                \
        name##_sheaf_fold_rows(const __grid_constant__ sheaf_fold_rows_ rows_,                     \
                               __grid_constant__ Data const data_) {                               \
        const int64_t row_ = (int64_t)blockIdx.x * SHEAF_VISITOR_THREADS_ + threadIdx.x;           \
        if (row_ < rows_.queries)                                                                  \
            name##_fold_row_(&rows_, row_, &data_);                                                \
    }                                                                                              \
    SHEAF_KERNEL_LINKAGE_ __global__ void __launch_bounds__(SHEAF_VISITOR_THREADS_,                \
                                                            SHEAF_VISITOR_BLOCKS)                  \
        name##_sheaf_fold_walk(const __grid_constant__ sheaf_fold_walk_ job_,                      \
                               __grid_constant__ Data const data_) {                               \
        sheaf_detail::fold_walk<Data, Accumulator, on_hit>(job_, data_);                           \
    }

#if defined(__CUDACC_RTC__)
#define SHEAF_VISITOR_(name, on_hit, Data, Accumulator)                                            \
    SHEAF_FOLD_ROW_(name, on_hit, Data, Accumulator)                                               \
    SHEAF_FOLD_KERNELS_(name, on_hit, Data, Accumulator)                                           \
    extern "C" __device__ const sheaf_form_ name##_sheaf_form =                                    \
        SHEAF_FORM_(SHEAF_VISITS_, Data, Accumulator)
#elif defined(__CUDACC__)
#define SHEAF_VISITOR_(name, on_hit, Data, Accumulator)                                            \
    SHEAF_FOLD_ROW_(name, on_hit, Data, Accumulator)                                               \
    SHEAF_FOLD_ON_CPU_(name, on_hit, Data, Accumulator)                                            \
    SHEAF_FOLD_KERNELS_(name, on_hit, Data, Accumulator)                                           \
    extern "C" const sheaf_producer name = {                                                       \
        SHEAF_FORM_(SHEAF_VISITS_, Data, Accumulator), name##_on_cpu_,                             \
        sheaf_detail::launch_visitor<Data, name##_sheaf_fold_rows, name##_sheaf_fold_walk>}
#else
#define SHEAF_VISITOR_(name, on_hit, Data, Accumulator)                                            \
    SHEAF_FOLD_ROW_(name, on_hit, Data, Accumulator)                                               \
    SHEAF_FOLD_ON_CPU_(name, on_hit, Data, Accumulator)                                            \
    SHEAF_EXTERN_ const sheaf_producer name = {SHEAF_FORM_(SHEAF_VISITS_, Data, Accumulator),      \
                                               name##_on_cpu_, NULL}
#endif

// NOLINTEND(bugprone-macro-parentheses)
#endif
