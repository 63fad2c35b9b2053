/* The number types, their bits, and the three ways to combine them. */
#ifndef SHEAF_KERNEL_NUMBER_H
#define SHEAF_KERNEL_NUMBER_H

#include "base.h"

namespace sheaf_detail {

/* `native` is the type under which CUDA's functions know T, which they do not for long. `word` is
 * the unsigned type of its size. */
template <class Native, class Word, bool Real>
struct number_is {
    using native = Native;
    using word = Word;
    static constexpr bool real = Real;
    static constexpr bool is_signed = Native(-1) < Native(1);
    static constexpr Word top_bit = Word(1) << (8 * sizeof(Word) - 1);
};

template <class T>
struct number; /* Left undefined: T must be a 32- or 64-bit integer, a float or a double. */
template <>
struct number<int> : number_is<int, unsigned, false> {};
template <>
struct number<unsigned> : number_is<unsigned, unsigned, false> {};
template <>
struct number<long long> : number_is<long long, unsigned long long, false> {};
template <>
struct number<unsigned long long> : number_is<unsigned long long, unsigned long long, false> {};
template <>
struct number<long> : number<long long> {};
template <>
struct number<unsigned long> : number<unsigned long long> {};
template <>
struct number<float> : number_is<float, unsigned, true> {};
template <>
struct number<double> : number_is<double, unsigned long long, true> {};
static_assert(sizeof(long) == sizeof(long long), "sheaf/kernel.h needs a 64-bit long");

template <class T>
using word = typename number<T>::word;

/* A parameter of type same<T> takes no part in deducing T, so its argument converts. */
template <class T>
struct identity {
    using type = T;
};
template <class T>
using same = typename identity<T>::type;

template <class To, class From>
SHEAF_INLINE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "sizes differ");
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
SHEAF_INLINE bool is_nan(T value) {
    if constexpr (number<T>::real)
        return value != value;
    else
        return false;
}

/* An unsigned key that sorts as the number does, with -0 below +0. */
template <class T>
SHEAF_INLINE word<T> to_key(T value) {
    constexpr word<T> top = number<T>::top_bit;
    const word<T> bits = bit_cast<word<T>>(value);
    if constexpr (number<T>::real)
        return bits ^ (bits & top ? ~word<T>(0) : top);
    else
        return number<T>::is_signed ? bits ^ top : bits;
}

template <class T>
SHEAF_INLINE T from_key(word<T> key) {
    constexpr word<T> top = number<T>::top_bit;
    if constexpr (number<T>::real)
        return bit_cast<T>(key ^ (key & top ? top : ~word<T>(0)));
    else
        return bit_cast<T>(number<T>::is_signed ? key ^ top : key);
}

/* A key that is least for the value that wins a min, or a max if Max. NaN loses to every number,
 * and its rank turns back into a NaN. */
template <bool Max, class T>
SHEAF_INLINE word<T> to_rank(T value) {
    if (is_nan(value))
        return ~word<T>(0);
    return Max ? ~to_key(value) : to_key(value);
}

template <bool Max, class T>
SHEAF_INLINE T from_rank(word<T> rank) {
    return from_key<T>(Max ? ~rank : rank);
}

} // namespace sheaf_detail

/* A value and where it was found. With the index SHEAF_NO_INDEX it stands for nothing. */
template <class T>
struct sheaf_indexed {
    T value;
    uint64_t index;
};

/* Integer sums wrap. */
struct sheaf_sum_op {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        using namespace sheaf_detail;
        if constexpr (number<T>::real)
            return a + b;
        else
            return T(word<T>(a) + word<T>(b));
    }
};

namespace sheaf_detail {

template <bool Max>
struct extreme_op {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        const typename number<T>::native x = a, y = b;
        return Max ? max(x, y) : min(x, y);
    }

    template <class T>
    __device__ __forceinline__ sheaf_indexed<T> operator()(sheaf_indexed<T> a,
                                                           sheaf_indexed<T> b) const {
        if (a.index == SHEAF_NO_INDEX || b.index == SHEAF_NO_INDEX)
            return a.index == SHEAF_NO_INDEX ? b : a;
        const word<T> x = to_rank<Max>(a.value), y = to_rank<Max>(b.value);
        return x < y || (x == y && a.index < b.index) ? a : b;
    }
};

} // namespace sheaf_detail

/* NaN loses to every number, and -0 is below +0, so the result does not depend on the order. Over
 * sheaf_indexed values these are arg-min and arg-max, and the lowest index wins a tie. */
using sheaf_min_op = sheaf_detail::extreme_op<false>;
using sheaf_max_op = sheaf_detail::extreme_op<true>;

#endif
