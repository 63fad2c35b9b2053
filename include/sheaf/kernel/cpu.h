/* The forms for CPU threads, in C11 or C++. atomic.h, block.h and grid.h give their contracts. A
 * thread is a block of one, so block operations return their argument and SHEAF_IN_BLOCK is
 * ignored. These use the compiler's __atomic functions, which unlike <stdatomic.h> work on plain
 * numbers. */
#ifndef SHEAF_KERNEL_CPU_H
#define SHEAF_KERNEL_CPU_H

#include "base.h"

#include <math.h>

SHEAF_INLINE int sheaf_order_(int how) {
    if (how & SHEAF_ACQUIRE)
        return how & SHEAF_RELEASE ? __ATOMIC_ACQ_REL : __ATOMIC_ACQUIRE;
    return how & SHEAF_RELEASE ? __ATOMIC_RELEASE : __ATOMIC_RELAXED;
}

SHEAF_INLINE unsigned sheaf_thread(void) {
    return 0;
}

SHEAF_INLINE unsigned sheaf_thread_count(void) {
    return 1;
}

#ifdef __cplusplus
#define SHEAF_NAME_(name, suffix) sheaf_##name##_
#define SHEAF_FOR_(name, value) sheaf_##name##_
#else
#define SHEAF_NAME_(name, suffix) sheaf_##name##_##suffix##_
/* clang-format off */
#define SHEAF_FOR_(name, value) _Generic((value),                                                  \
    int: sheaf_##name##_i_,          unsigned: sheaf_##name##_u_,                                  \
    long: sheaf_##name##_l_,         unsigned long: sheaf_##name##_ul_,                            \
    long long: sheaf_##name##_ll_,   unsigned long long: sheaf_##name##_ull_,                      \
    float: sheaf_##name##_f_,        double: sheaf_##name##_d_)
/* clang-format on */
#endif

#define SHEAF_T_ int
#define SHEAF_F_(name) SHEAF_NAME_(name, i)
#include "cpu_number.h"
#define SHEAF_T_ unsigned
#define SHEAF_F_(name) SHEAF_NAME_(name, u)
#include "cpu_number.h"
#define SHEAF_T_ long
#define SHEAF_F_(name) SHEAF_NAME_(name, l)
#include "cpu_number.h"
#define SHEAF_T_ unsigned long
#define SHEAF_F_(name) SHEAF_NAME_(name, ul)
#include "cpu_number.h"
#define SHEAF_T_ long long
#define SHEAF_F_(name) SHEAF_NAME_(name, ll)
#include "cpu_number.h"
#define SHEAF_T_ unsigned long long
#define SHEAF_F_(name) SHEAF_NAME_(name, ull)
#include "cpu_number.h"
#define SHEAF_T_ float
#define SHEAF_F_(name) SHEAF_NAME_(name, f)
#define SHEAF_REAL_
#include "cpu_number.h"
#define SHEAF_T_ double
#define SHEAF_F_(name) SHEAF_NAME_(name, d)
#define SHEAF_REAL_
#include "cpu_number.h"

/* These take their arguments up to `how`. Callers add zeros, which makes `how` optional. */
#define SHEAF_CALL2_(name, place, how, ...) SHEAF_FOR_(name, *(place))(place, how)
#define SHEAF_CALL3_(name, place, a, how, ...) SHEAF_FOR_(name, *(place))(place, a, how)
#define SHEAF_CALL4_(name, place, a, b, how, ...) SHEAF_FOR_(name, *(place))(place, a, b, how)

#define sheaf_fence(...) __atomic_thread_fence(__ATOMIC_ACQ_REL)
#define sheaf_atomic_load(...) SHEAF_CALL2_(load, __VA_ARGS__, 0, 0)
#define sheaf_atomic_store(...) SHEAF_CALL3_(store, __VA_ARGS__, 0, 0)
#define sheaf_atomic_exchange(...) SHEAF_CALL3_(exchange, __VA_ARGS__, 0, 0)
#define sheaf_atomic_add(...) SHEAF_CALL3_(add, __VA_ARGS__, 0, 0)
#define sheaf_atomic_min(...) SHEAF_CALL3_(min, __VA_ARGS__, 0, 0)
#define sheaf_atomic_max(...) SHEAF_CALL3_(max, __VA_ARGS__, 0, 0)
#define sheaf_atomic_compare_swap(...) SHEAF_CALL4_(compare_swap, __VA_ARGS__, 0, 0)
#define sheaf_atomic_update(...) SHEAF_CALL4_(update, __VA_ARGS__, 0, 0)

#define sheaf_block_sum(value) (value)
#define sheaf_block_min(value) (value)
#define sheaf_block_max(value) (value)
#define sheaf_block_scan(value, total) SHEAF_FOR_(scan, *(total))(value, total)

#define sheaf_grid_sum(total, value) ((void)sheaf_atomic_add(total, value))
#define sheaf_grid_min(least, value) ((void)sheaf_atomic_min(least, value))
#define sheaf_grid_max(greatest, value) ((void)sheaf_atomic_max(greatest, value))
#define sheaf_grid_argmin(best, values, index) SHEAF_FOR_(arg, *(values))(best, values, index, 0)
#define sheaf_grid_argmax(best, values, index) SHEAF_FOR_(arg, *(values))(best, values, index, 1)

#endif
