/* Host forms of the inline PTX in src/search/matrix_gpu.cuh. They flush subnormal factors to zero,
 * which PTX allows. */
#ifndef SHEAF_STANDIN_MATRIX_H
#define SHEAF_STANDIN_MATRIX_H

#include <cuda_runtime.h>

namespace standin {

constexpr uint32_t HALF_BIAS = (127 - 15) << 10, HALF_LEAST = 0x400, HALF_INFINITY = 0x7c00;

inline uint32_t to_half(float x) {
    const uint32_t bits = __float_as_uint(x), size = bits & 0x7fffffff;
    const uint32_t rounded = (size + 0xfff + (size >> 13 & 1)) >> 13;
    const uint32_t half = rounded < HALF_BIAS + HALF_LEAST ? 0 : rounded - HALF_BIAS;
    return (bits >> 16 & 0x8000) | min(half, HALF_INFINITY);
}

inline float from_half(uint32_t half) {
    const uint32_t size = half & 0x7fff;
    const float x = size >= HALF_INFINITY ? INFINITY
                    : size                ? __uint_as_float((size + HALF_BIAS) << 13)
                                          : 0;
    return half & 0x8000 ? -x : x;
}

inline void unpack_halves(uint32_t pair, float *to) {
    to[0] = from_half(pair);
    to[1] = from_half(pair >> 16);
}

/* Sanitizers would make this most of the time of a search. */
__attribute__((no_sanitize("address", "undefined"))) inline float dot16(const float *a,
                                                                        const float *b) {
    float sum = 0;
    for (int k = 0; k < 16; k++)
        sum += a[k] * b[k];
    return sum;
}

} // namespace standin

inline uint32_t pack_halves(float low, float high) {
    return standin::to_half(low) | standin::to_half(high) << 16;
}

inline void multiply_tiles(const uint32_t a[4], const uint32_t b[4][2], float c[4][4]) {
    struct factors {
        float rows[16][16], columns[4][8][16];
    } own;
    /* Lanes share one address space, so they gather in the first one's. */
    auto *all = standin::bits_as<factors *>(__shfl_sync(~0U, standin::bits_as<uint64_t>(&own), 0));
    const size_t g = standin::lane() / 4, t = standin::lane() % 4;
    for (size_t k = 0; k < 2; k++) {
        for (size_t h = 0; h < 2; h++)
            standin::unpack_halves(a[2 * k + h], &all->rows[8 * h + g][8 * k + 2 * t]);
        for (size_t j = 0; j < 4; j++)
            standin::unpack_halves(b[j][k], &all->columns[j][g][8 * k + 2 * t]);
    }
    __syncwarp();
    for (size_t j = 0; j < 4; j++)
        for (size_t i = 0; i < 4; i++)
            c[j][i] = standin::dot16(all->rows[i / 2 * 8 + g], all->columns[j][2 * t + i % 2]);
    __syncwarp();
}

#endif
