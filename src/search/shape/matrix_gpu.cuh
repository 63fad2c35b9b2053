/* A warp's matrix product on the tensor cores, with float16 factors and float32 sums. The tests'
 * host stand-in for CUDA brings its own forms of these. */
#ifndef SHEAF_SEARCH_SHAPE_MATRIX_GPU_CUH
#define SHEAF_SEARCH_SHAPE_MATRIX_GPU_CUH

#include "core/launch.cuh"

#ifdef SHEAF_STANDIN
#include <standin/matrix.h>
#else

/* Rounds each to the nearest float16. */
SHEAF_INLINE uint32_t pack_halves(float low, float high) {
    uint32_t pair;
    asm("{ .reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
        : "=r"(pair)
        : "f"(low), "f"(high));
    return pair;
}

/* Multiplies a 16 by 16 matrix by four of 16 by 8. Each word is a pair of factors, and 8 pairs make
 * a row of `a` or a column of `b`. Lane 4 g + t has:
 *
 *     a[2 k + h]      Pair 4 k + t of row 8 h + g.
 *     b[j][k]         Pair 4 k + t of column g, in matrix j.
 *     c[j][2 h + e]   Row 8 h + g of column 2 t + e, in product j. */
SHEAF_INLINE void multiply_tiles(const uint32_t a[4], const uint32_t b[4][2], float c[4][4]) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
#if __CUDA_ARCH__ >= 800
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%10, %10, %10, %10};"
                     : "=f"(c[j][0]), "=f"(c[j][1]), "=f"(c[j][2]), "=f"(c[j][3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[j][0]), "r"(b[j][1]),
                       "f"(0.0f));
#else
        c[j][0] = c[j][1] = c[j][2] = c[j][3] = 0;
#pragma unroll
        for (int k = 0; k < 2; k++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                         "{%4, %5}, {%6}, {%0, %1, %2, %3};"
                         : "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
                         : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(b[j][k]));
#endif
    }
}

#endif
#endif
