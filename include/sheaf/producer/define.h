/* The macros behind sheaf/producer.h, for each compiler. */
#ifndef SHEAF_PRODUCER_DEFINE_H
#define SHEAF_PRODUCER_DEFINE_H

#include "job.h"

#ifdef __CUDACC__
#include "tile.h"
#endif
#ifndef __CUDACC_RTC__
#include "../collect.h"
#include "sized_cpu.h"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): many arguments are types.

#ifdef __cplusplus
#define SHEAF_TYPE_OF_(member) decltype(member)
#define SHEAF_EXTERN_ extern "C"
#else
#define SHEAF_TYPE_OF_(member) __typeof__(member)
#define SHEAF_EXTERN_
#endif

/* Each loop uses only some members, and the compiler drops the work for the others. A CPU writes
 * the records whose position is below `room_`. A GPU's first run keeps the last two, which takes no
 * test. Its second run writes those whose place is below `row_room_`, which 32 bits can count. */
#define SHEAF_EMITTER_(T)                                                                          \
    struct {                                                                                       \
        T *to_;                                                                                    \
        uint64_t position_, room_;                                                                 \
        uint32_t place_, row_room_;                                                                \
        T last_;                                                                                   \
        T before_last_;                                                                            \
    }

/* A record that is not wanted lands where the next one will. */
#define SHEAF_EMIT_(out, wanted, ...)                                                              \
    do {                                                                                           \
        const bool sheaf_wanted_ = (wanted);                                                       \
        SHEAF_TYPE_OF_((out)->last_) const sheaf_record_ = __VA_ARGS__;                            \
        if ((out)->position_ < (out)->room_)                                                       \
            (out)->to_[(out)->position_] = sheaf_record_;                                          \
        if ((out)->place_ < (out)->row_room_)                                                      \
            (out)->to_[(out)->place_] = sheaf_record_;                                             \
        (out)->before_last_ = sheaf_wanted_ ? (out)->last_ : (out)->before_last_;                  \
        (out)->last_ = sheaf_wanted_ ? sheaf_record_ : (out)->last_;                               \
        (out)->position_ += sheaf_wanted_;                                                         \
        (out)->place_ += sheaf_wanted_;                                                            \
    } while (0)

enum { SHEAF_EMITS_, SHEAF_VISITS_, SHEAF_MAKES_ };
#define SHEAF_FORM_(kind, Data, Record)                                                            \
    {                                                                                              \
        SHEAF_LAYOUT, (kind) == SHEAF_VISITS_, (kind) == SHEAF_MAKES_, sizeof(Record),             \
            __alignof__(Record), sizeof(Data), SHEAF_ROUNDS_(sizeof(Record))                       \
    }

/* name##_rows_ runs a range, and returns its longest row. Names here end in an underscore so that
 * they hide none of the user's. */
#define SHEAF_PLAIN_ROW_(name, produce, Data, Emitter)                                             \
    static inline uint64_t name##_rows_(Data data_, sheaf_item_range_ s_, uint64_t room_) {        \
        uint64_t longest_ = 0;                                                                     \
        for (int64_t k_ = 0; k_ < s_.items; k_++) {                                                \
            Emitter out_;                                                                          \
            memset(&out_, 0, sizeof out_);                                                         \
            out_.to_ = (SHEAF_TYPE_OF_(out_.to_))s_.records;                                       \
            out_.position_ = s_.position;                                                          \
            out_.room_ = room_;                                                                    \
            produce(s_.first + k_, &data_, &out_);                                                 \
            const uint64_t length_ = out_.position_ - s_.position;                                 \
            longest_ = length_ > longest_ ? length_ : longest_;                                    \
            s_.ends[k_] = s_.position = out_.position_;                                            \
        }                                                                                          \
        return longest_;                                                                           \
    }

#define SHEAF_SIZED_ROW_(name, count, make, Data, Record)                                          \
    __attribute__((flatten)) static inline int64_t name##_count_(int64_t item_,                    \
                                                                 const void *data_) {              \
        return count(item_, (Data const *)data_);                                                  \
    }                                                                                              \
    __attribute__((flatten)) static inline void name##_put_(                                       \
        int64_t item_, int64_t j_, const void *data_, void *to_, uint64_t at_) {                   \
        ((Record *)to_)[at_] = make(item_, j_, (Data const *)data_);                               \
    }                                                                                              \
    static inline uint64_t name##_rows_(Data data_, sheaf_item_range_ s_, uint64_t room_) {        \
        return sheaf_sized_rows_(name##_count_, name##_put_, &data_, s_, room_);                   \
    }

/* The copies tell the compiler that no record overwrites the data or the range. */
#define SHEAF_ON_CPU_(name, Data)                                                                  \
    __attribute__((flatten)) static uint64_t name##_on_cpu_(const void *data_,                     \
                                                            const sheaf_item_range_ *s_) {         \
        return s_->room ? name##_rows_(*(Data const *)data_, *s_, s_->room)                        \
                        : name##_rows_(*(Data const *)data_, *s_, 0);                              \
    }

#define SHEAF_KERNEL_(kernel, body, Data, ...)                                                     \
    SHEAF_KERNEL_LINKAGE_ __global__ void __launch_bounds__(SHEAF_TILE_THREADS_,                   \
                                                            SHEAF_PRODUCER_BLOCKS)                 \
        kernel(const __grid_constant__ sheaf_job_ job_, __grid_constant__ Data const data_) {      \
        sheaf_detail::body<sheaf_detail::__VA_ARGS__>(job_, data_);                                \
    }

#define SHEAF_KERNELS_OF_(name, Data, ...)                                                         \
    SHEAF_KERNEL_(name##_sheaf_one_pass, one_pass, Data, __VA_ARGS__)                              \
    SHEAF_KERNEL_(name##_sheaf_count, count_tile, Data, __VA_ARGS__)                               \
    SHEAF_KERNEL_(name##_sheaf_fill, fill_tile, Data, __VA_ARGS__)                                 \
    SHEAF_KERNEL_(name##_sheaf_segments, fill_segment, Data, __VA_ARGS__)

/* `row` defines name##_rows_, and the last argument is the producer's description for strip.h. */
#if defined(__CUDACC_RTC__)
#define SHEAF_KERNEL_LINKAGE_ extern "C"
#define SHEAF_DEFINE_(name, Data, form, row, ...)                                                  \
    SHEAF_KERNELS_OF_(name, Data, __VA_ARGS__)                                                     \
    extern "C" __device__ const sheaf_form_ name##_sheaf_form = SHEAF_FORM_ form
#elif defined(__CUDACC__)
#define SHEAF_KERNEL_LINKAGE_ static
#define SHEAF_DEFINE_(name, Data, form, row, ...)                                                  \
    row SHEAF_ON_CPU_(name, Data)                                                                  \
        SHEAF_KERNELS_OF_(name, Data, __VA_ARGS__) extern "C" const sheaf_producer name = {        \
            SHEAF_FORM_ form, name##_on_cpu_,                                                      \
            sheaf_detail::launch<Data, name##_sheaf_one_pass, name##_sheaf_count,                  \
                                 name##_sheaf_fill, name##_sheaf_segments>}
#else
#define SHEAF_DEFINE_(name, Data, form, row, ...)                                                  \
    row SHEAF_ON_CPU_(name, Data)                                                                  \
    SHEAF_EXTERN_ const sheaf_producer name = {SHEAF_FORM_ form, name##_on_cpu_, NULL}
#endif

#define SHEAF_PLAIN_(name, produce, Data, Emitter)                                                 \
    SHEAF_DEFINE_(name, Data, (SHEAF_EMITS_, Data, SHEAF_TYPE_OF_(((Emitter *)0)->last_)),         \
                  SHEAF_PLAIN_ROW_(name, produce, Data, Emitter), plain<Data, Emitter, produce>)

#define SHEAF_SIZED_(name, count, make, Data, Record)                                              \
    SHEAF_DEFINE_(name, Data, (SHEAF_MAKES_, Data, Record),                                        \
                  SHEAF_SIZED_ROW_(name, count, make, Data, Record),                               \
                  sized<Data, Record, count, make>)

// NOLINTEND(bugprone-macro-parentheses)
#endif
