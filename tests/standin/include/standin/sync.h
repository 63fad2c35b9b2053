/* CUDA's barriers and warp operations. */
#ifndef SHEAF_STANDIN_SYNC_H
#define SHEAF_STANDIN_SYNC_H

#include <standin/intrinsics.h>
#include <standin/types.h>

namespace standin {

/* As a default argument, this is where the call was made. */
struct site {
    const char *file;
    int line;
    explicit site(const char *in = __builtin_FILE(), int at = __builtin_LINE())
        : file(in), line(at) {}
};

struct votes {
    int yes, all;
};

enum class warp_op { sync, shuffle, ballot, match, add, min, max, bit_and, bit_or, bit_xor };

unsigned lane();
votes block_barrier(bool vote, site where);
uint64_t warp_meet(warp_op op, unsigned mask, uint64_t value, unsigned source, site where);
unsigned active_lanes();

/* `offset` counts from the start of this lane's group of `width`. Outside it, a lane reads itself.
 */
template <class T>
auto shuffle(unsigned mask, T value, int offset, int width, site where) {
    static_assert(std::is_arithmetic_v<T>, "CUDA shuffles only numbers");
    const unsigned source = offset >= 0 && offset < width ? (lane() & -width) + offset : lane();
    const uint64_t bits = bits_as<uint64_t>(+value);
    return bits_as<decltype(+value)>(warp_meet(warp_op::shuffle, mask, bits, source, where));
}

inline int place_in(int width) {
    return (int)lane() & (width - 1);
}

} // namespace standin

#define STANDIN_HERE standin::site where = standin::site()

inline void __syncthreads(STANDIN_HERE) {
    standin::block_barrier(false, where);
}

inline int __syncthreads_count(int vote, STANDIN_HERE) {
    return standin::block_barrier(vote, where).yes;
}

inline int __syncthreads_or(int vote, STANDIN_HERE) {
    return __syncthreads_count(vote, where) != 0;
}

inline int __syncthreads_and(int vote, STANDIN_HERE) {
    const standin::votes votes = standin::block_barrier(vote, where);
    return votes.yes == votes.all;
}

inline void __syncwarp(unsigned mask = ~0U, STANDIN_HERE) {
    standin::warp_meet(standin::warp_op::sync, mask, 0, 0, where);
}

/* A random subset of the lanes that reach the same call. */
#define __activemask standin::active_lanes

inline unsigned __ballot_sync(unsigned mask, int vote, STANDIN_HERE) {
    return (unsigned)standin::warp_meet(standin::warp_op::ballot, mask, vote != 0, 0, where);
}

inline int __any_sync(unsigned mask, int vote, STANDIN_HERE) {
    return __ballot_sync(mask, vote, where) != 0;
}

inline int __all_sync(unsigned mask, int vote, STANDIN_HERE) {
    return __ballot_sync(mask, !vote, where) == 0;
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value, STANDIN_HERE) {
    const auto bits = standin::bits_as<uint64_t>(value);
    return (unsigned)standin::warp_meet(standin::warp_op::match, mask, bits, 0, where);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int *same, STANDIN_HERE) {
    const unsigned present = __ballot_sync(mask, 1, where);
    *same = __match_any_sync(mask, value, where) == present;
    return *same ? mask : 0;
}

template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize, STANDIN_HERE) {
    return standin::shuffle(mask, value, source & (width - 1), width, where);
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize, STANDIN_HERE) {
    return standin::shuffle(mask, value, standin::place_in(width) - (int)by, width, where);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize, STANDIN_HERE) {
    return standin::shuffle(mask, value, standin::place_in(width) + (int)by, width, where);
}

/* A lane may read an earlier group, but not a later one. */
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize, STANDIN_HERE) {
    const int self = (int)standin::lane(), other = self ^ flip;
    return standin::shuffle(mask, value, other > (self | (width - 1)) ? self : other, warpSize,
                            where);
}

/* Widening to 64 bits keeps the order of both signed and unsigned values. */
#define STANDIN_REDUCE(name, op, T)                                                                \
    inline T name(unsigned mask, T value, STANDIN_HERE) {                                          \
        return (T)standin::warp_meet(standin::warp_op::op, mask, (int64_t)value, 0, where);        \
    }

#if SHEAF_STANDIN >= 800
STANDIN_REDUCE(__reduce_add_sync, add, int)
STANDIN_REDUCE(__reduce_add_sync, add, unsigned)
STANDIN_REDUCE(__reduce_min_sync, min, int)
STANDIN_REDUCE(__reduce_min_sync, min, unsigned)
STANDIN_REDUCE(__reduce_max_sync, max, int)
STANDIN_REDUCE(__reduce_max_sync, max, unsigned)
STANDIN_REDUCE(__reduce_and_sync, bit_and, unsigned)
STANDIN_REDUCE(__reduce_or_sync, bit_or, unsigned)
STANDIN_REDUCE(__reduce_xor_sync, bit_xor, unsigned)
#endif

#endif
