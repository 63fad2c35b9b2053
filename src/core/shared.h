/* Spelling for code that compiles as C11 for the host and as CUDA for the device. */
#ifndef SHEAF_CORE_SHARED_H
#define SHEAF_CORE_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define SHEAF_SHARED static inline __host__ __device__
#define SHEAF_UNROLL
#else
#define SHEAF_SHARED static inline
/* GCC vectorises a loop only once the loops inside it are gone. nvcc needs no telling. */
#define SHEAF_UNROLL _Pragma("GCC unroll 32")
#endif

#ifdef __cplusplus
#define SHEAF_C_BEGIN extern "C" {
#define SHEAF_C_END }
#else
#define SHEAF_C_BEGIN
#define SHEAF_C_END
#endif

SHEAF_SHARED int64_t sheaf_ceil_div(int64_t count, int64_t unit) {
    return (count + unit - 1) / unit;
}

SHEAF_SHARED int64_t sheaf_round_up(int64_t count, int64_t unit) {
    return sheaf_ceil_div(count, unit) * unit;
}

SHEAF_SHARED int64_t sheaf_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

SHEAF_SHARED int64_t sheaf_greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

#endif
