/* Atomics on numbers in shared or global memory. `how` is SHEAF_ACQUIRE, SHEAF_RELEASE and
 * SHEAF_IN_BLOCK, or-ed together; as a constant it costs nothing at run time. */
#ifndef SHEAF_KERNEL_ATOMIC_H
#define SHEAF_KERNEL_ATOMIC_H

#include "number.h"
#include "ptx.h"

/* Both an acquire and a release fence: write, fence, then set a flag with a relaxed atomic; or see
 * the flag, fence, then read. Only SHEAF_IN_BLOCK matters in `how`. */
SHEAF_INLINE void sheaf_fence(int how = 0) {
    if (how & SHEAF_IN_BLOCK)
        sheaf_detail::fence_block();
    else
        sheaf_detail::fence_device();
}

namespace sheaf_detail {

/* Runs a relaxed access between the fences that `how` asks for. */
template <class Access>
SHEAF_INLINE auto ordered(int how, Access access) {
    if (how & SHEAF_RELEASE)
        sheaf_fence(how);
    const auto result = access((how & SHEAF_IN_BLOCK) != 0);
    if (how & SHEAF_ACQUIRE)
        sheaf_fence(how);
    return result;
}

template <class T>
SHEAF_INLINE word<T> *as_word(T *place) {
    return reinterpret_cast<word<T> *>(place);
}

template <class Native>
SHEAF_INLINE Native atomic_add(Native *place, Native value, int how) {
    return ordered(how, [=](bool in_block) {
        return in_block ? atomicAdd_block(place, value) : atomicAdd(place, value);
    });
}

} // namespace sheaf_detail

template <class T>
SHEAF_INLINE T sheaf_atomic_load(const T *place, int how = 0) {
    using namespace sheaf_detail;
    const auto *bits = reinterpret_cast<const word<T> *>(place);
    return bit_cast<T>(ordered(how & ~SHEAF_RELEASE, [=](bool) { return load_relaxed(bits); }));
}

template <class T>
SHEAF_INLINE void sheaf_atomic_store(T *place, sheaf_detail::same<T> value, int how = 0) {
    using namespace sheaf_detail;
    if (how & SHEAF_RELEASE)
        sheaf_fence(how);
    store_relaxed(as_word(place), bit_cast<word<T>>(value));
}

/* Returns the old value, as do add, min, max and update. */
template <class T>
SHEAF_INLINE T sheaf_atomic_exchange(T *place, sheaf_detail::same<T> value, int how = 0) {
    using namespace sheaf_detail;
    const word<T> bits = bit_cast<word<T>>(value);
    return bit_cast<T>(ordered(how, [=](bool in_block) {
        return in_block ? atomicExch_block(as_word(place), bits) : atomicExch(as_word(place), bits);
    }));
}

/* Stores `value` and returns true if *place has the bits of *expected. Otherwise copies *place to
 * *expected. Comparing bits lets a retry loop end even when it meets a NaN. */
template <class T>
SHEAF_INLINE bool sheaf_atomic_compare_swap(T *place, T *expected, sheaf_detail::same<T> value,
                                            int how = 0) {
    using namespace sheaf_detail;
    const word<T> from = bit_cast<word<T>>(*expected), to = bit_cast<word<T>>(value);
    const word<T> seen = ordered(how, [=](bool in_block) {
        return in_block ? atomicCAS_block(as_word(place), from, to)
                        : atomicCAS(as_word(place), from, to);
    });
    *expected = bit_cast<T>(seen);
    return seen == from;
}

/* Replaces *place with change(*place, argument), as one step. `change` may run several times, and
 * declines by returning its first argument. */
template <class T, class Change>
SHEAF_INLINE T sheaf_atomic_update(T *place, Change change, sheaf_detail::same<T> argument,
                                   int how = 0) {
    using namespace sheaf_detail;
    T old = sheaf_atomic_load(place, how);
    for (;;) {
        const T changed = change(old, argument);
        /* A release has to write, even the same bits, or it would publish nothing. */
        if (bit_cast<word<T>>(changed) == bit_cast<word<T>>(old) && !(how & SHEAF_RELEASE))
            return old;
        if (sheaf_atomic_compare_swap(place, &old, changed, how))
            return old;
    }
}

/* Integers wrap. Floats round in order of arrival, so their sum varies from run to run; in global
 * memory the hardware also takes a subnormal float as zero. */
template <class T>
SHEAF_INLINE T sheaf_atomic_add(T *place, sheaf_detail::same<T> value, int how = 0) {
    using namespace sheaf_detail;
    if constexpr (number<T>::real)
        return atomic_add(place, value, how);
    else
        return T(atomic_add(as_word(place), word<T>(value), how));
}

namespace sheaf_detail {

template <bool Max, class T>
SHEAF_INLINE T atomic_extreme(T *place, T value, int how) {
    if constexpr (number<T>::real) {
        return sheaf_atomic_update(place, extreme_op<Max>(), value, how);
    } else {
        using native = typename number<T>::native;
        native *to = reinterpret_cast<native *>(place);
        const native bound = value;
        return ordered(how, [=](bool in_block) {
            if (in_block)
                return Max ? atomicMax_block(to, bound) : atomicMin_block(to, bound);
            return Max ? atomicMax(to, bound) : atomicMin(to, bound);
        });
    }
}

} // namespace sheaf_detail

/* NaN loses to every number, whether it is offered or already stored. -0 is below +0. */
template <class T>
SHEAF_INLINE T sheaf_atomic_min(T *place, sheaf_detail::same<T> value, int how = 0) {
    return sheaf_detail::atomic_extreme<false>(place, value, how);
}

template <class T>
SHEAF_INLINE T sheaf_atomic_max(T *place, sheaf_detail::same<T> value, int how = 0) {
    return sheaf_detail::atomic_extreme<true>(place, value, how);
}

#endif
