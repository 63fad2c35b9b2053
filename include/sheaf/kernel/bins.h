/* Which of `count` even bins over [low, high) a value falls in. A value outside gets `count`, which
 * a histogram ignores. */
#ifndef SHEAF_KERNEL_BINS_H
#define SHEAF_KERNEL_BINS_H

#include "base.h"

/* Made by sheaf_bins_over, best on the host; the fields are private. */
typedef struct sheaf_bins {
    uint64_t low, width;
    uint64_t fraction; /* count / width is whole + fraction / 2^64, rounded up. */
    uint32_t whole, count;
} sheaf_bins;

/* If high <= low, every value is outside. */
SHEAF_ANYWHERE_ sheaf_bins sheaf_bins_over(int64_t low, int64_t high, uint32_t count) {
    sheaf_bins bins = {(uint64_t)low, 0, 0, 0, count};
    if (high <= low)
        return bins;
    bins.width = (uint64_t)high - (uint64_t)low;
    bins.whole = (uint32_t)(count / bins.width);
    /* Long division, because NVRTC has no 128-bit integers by default. */
    uint64_t rest = count % bins.width;
    for (int bit = 0; bit < 64; bit++) {
        const bool carries = rest >= bins.width - rest;
        bins.fraction = bins.fraction << 1 | (uint64_t)carries;
        rest += carries ? rest - bins.width : rest;
    }
    bins.fraction += rest != 0;
    return bins;
}

SHEAF_INLINE uint64_t sheaf_high_product_(uint64_t a, uint64_t b) {
#ifdef __CUDACC__
    return __umul64hi(a, b);
#else
    return (uint64_t)(__extension__((unsigned __int128)a * b >> 64));
#endif
}

/* Exactly floor((value - low) * count / (high - low)), with no division and no overflow. */
SHEAF_INLINE uint32_t sheaf_bin(sheaf_bins bins, int64_t value) {
    const uint64_t offset = (uint64_t)value - bins.low;
    if (offset >= bins.width)
        return bins.count;
    /* Rounding the fraction up adds less than offset / 2^64, and the quotient is at least 1 / width
     * below the next integer. So only a width over 2^32 can give a bin too many. */
    if (bins.width <= (uint64_t)1 << 32)
        return (uint32_t)offset * bins.whole +
               (uint32_t)sheaf_high_product_((uint32_t)offset, bins.fraction);
    const uint64_t bin = sheaf_high_product_(offset, bins.fraction);
    const uint64_t edge = sheaf_high_product_(bin, bins.width);
    const uint64_t place = sheaf_high_product_(offset, bins.count);
    const bool too_far = edge > place || (edge == place && bin * bins.width > offset * bins.count);
    return (uint32_t)bin - (uint32_t)too_far;
}

/* The same formula in double, between finite bounds. NaN is outside, and rounding never takes a
 * value below `high` out of the last bin. */
SHEAF_INLINE uint32_t sheaf_bin_real(double value, double low, double high, uint32_t count) {
    if (!(value >= low && value < high) || count == 0)
        return count;
    /* Scaling by a power of two changes no bin, and keeps huge ranges finite. */
    const double scale = high - low < 1e290 ? 1.0 : 1.0 / (double)((uint64_t)1 << 40);
    const double bin = (value * scale - low * scale) * count / (high * scale - low * scale);
    return bin < count ? (uint32_t)bin : count - 1;
}

#endif
