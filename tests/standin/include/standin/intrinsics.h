/* CUDA's functions that involve no other thread. */
#ifndef SHEAF_STANDIN_INTRINSICS_H
#define SHEAF_STANDIN_INTRINSICS_H

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace standin {

/* Copies the bytes that both types have, and zeroes the rest. */
template <class To, class From>
To bits_as(From from) {
    To to{};
    std::memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* As on a GPU, NaN loses to a number and -0 is below +0. */
template <class T>
T extreme(T a, T b, bool greatest) {
    if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(a) || std::isnan(b))
            return std::isnan(a) ? b : a;
        if (a == b)
            return std::signbit(a) == greatest ? b : a;
    }
    return (a < b) == greatest ? b : a;
}

} // namespace standin

template <class A, class B, class T = decltype(A() + B())>
T min(A a, B b) {
    return standin::extreme<T>(a, b, false);
}

template <class A, class B, class T = decltype(A() + B())>
T max(A a, B b) {
    return standin::extreme<T>(a, b, true);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define STANDIN_FUNCTION(Result, name, parameters, result)                                         \
    inline Result name parameters {                                                                \
        return result;                                                                             \
    }

STANDIN_FUNCTION(int, __popc, (unsigned x), __builtin_popcount(x))
STANDIN_FUNCTION(int, __popcll, (unsigned long long x), __builtin_popcountll(x))
STANDIN_FUNCTION(int, __ffs, (int x), __builtin_ffs(x))
STANDIN_FUNCTION(int, __ffsll, (long long x), __builtin_ffsll(x))
STANDIN_FUNCTION(int, __clz, (int x), x ? __builtin_clz(x) : 32)
STANDIN_FUNCTION(int, __clzll, (long long x), x ? __builtin_clzll(x) : 64)
STANDIN_FUNCTION(unsigned, __umulhi, (unsigned a, unsigned b), ((uint64_t)a * b) >> 32)
STANDIN_FUNCTION(unsigned long long, __umul64hi, (unsigned long long a, unsigned long long b),
                 ((unsigned __int128)a * b) >> 64)
STANDIN_FUNCTION(unsigned, __funnelshift_l, (unsigned low, unsigned high, unsigned shift),
                 ((uint64_t)high << 32 | low) << (shift & 31) >> 32)
STANDIN_FUNCTION(unsigned, __funnelshift_r, (unsigned low, unsigned high, unsigned shift),
                 ((uint64_t)high << 32 | low) >> (shift & 31))
STANDIN_FUNCTION(float, __fdividef, (float a, float b), a / b)
STANDIN_FUNCTION(float, __saturatef, (float x), x > 1 ? 1 : x > 0 ? x : 0)
STANDIN_FUNCTION(int, __float_as_int, (float x), standin::bits_as<int>(x))
STANDIN_FUNCTION(unsigned, __float_as_uint, (float x), standin::bits_as<unsigned>(x))
STANDIN_FUNCTION(float, __int_as_float, (int x), standin::bits_as<float>(x))
STANDIN_FUNCTION(float, __uint_as_float, (unsigned x), standin::bits_as<float>(x))
STANDIN_FUNCTION(long long, __double_as_longlong, (double x), standin::bits_as<long long>(x))
STANDIN_FUNCTION(double, __longlong_as_double, (long long x), standin::bits_as<double>(x))

inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
    return sum;
}

inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
    unsigned chosen = 0;
    for (int byte = 0; byte < 4; byte++)
        chosen |= (uint8_t)(((uint64_t)high << 32 | low) >> 8 * (choices >> 4 * byte & 7)) * 1U
                  << 8 * byte;
    return chosen;
}

template <class T>
T __ldg(const T *place) {
    return *place;
}

template <class T>
T __ldca(const T *from) {
    return *from;
}

template <class T>
T __ldcs(const T *place) {
    return *place;
}

template <class T>
void __stcs(T *place, std::common_type_t<T> value) {
    *place = value;
}
// NOLINTEND(bugprone-macro-parentheses)

#endif
