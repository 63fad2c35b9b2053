/* CUDA's atomics and fences, for the types that CUDA has them for. Only one fiber runs at a time,
 * so each is a chance to switch and then a plain access. */
#ifndef SHEAF_STANDIN_ATOMICS_H
#define SHEAF_STANDIN_ATOMICS_H

#include <standin/intrinsics.h>

namespace standin {

/* Lets any other thread run. */
void yield();

/* The same, from a thread that may be waiting for memory to change. Endless waiting is reported. */
void poll();

/* Not instrumented, so that PREEMPT cannot split it. */
template <class T>
__attribute__((no_sanitize_thread, noinline)) void write_at_once(T *place, T value) {
    *place = value;
}

template <class T, class Change>
T modify(T *place, Change change) {
    yield();
    const T old = *place;
    write_at_once<T>(place, change(old));
    return old;
}

} // namespace standin

// NOLINTBEGIN(bugprone-macro-parentheses)
#define STANDIN_ATOMIC(name, T, result)                                                            \
    inline T name(T *place, T value) {                                                             \
        return standin::modify(place, [=]([[maybe_unused]] T old) { return result; });             \
    }                                                                                              \
    inline T name##_block(T *place, T value) {                                                     \
        return name(place, value);                                                                 \
    }

#define STANDIN_INTEGER_ATOMICS(T)                                                                 \
    STANDIN_ATOMIC(atomicAdd, T, (T)((unsigned long long)old + value))                             \
    STANDIN_ATOMIC(atomicExch, T, value)                                                           \
    STANDIN_ATOMIC(atomicMin, T, min(old, value))                                                  \
    STANDIN_ATOMIC(atomicMax, T, max(old, value))                                                  \
    STANDIN_ATOMIC(atomicAnd, T, (old & value))                                                    \
    STANDIN_ATOMIC(atomicOr, T, (old | value))                                                     \
    STANDIN_ATOMIC(atomicXor, T, (old ^ value))                                                    \
    inline T atomicCAS(T *place, T from, T to) {                                                   \
        return standin::modify(place, [=](T old) { return old == from ? to : old; });              \
    }                                                                                              \
    inline T atomicCAS_block(T *place, T from, T to) {                                             \
        return atomicCAS(place, from, to);                                                         \
    }

STANDIN_INTEGER_ATOMICS(int)
STANDIN_INTEGER_ATOMICS(unsigned)
STANDIN_INTEGER_ATOMICS(unsigned long long)
STANDIN_ATOMIC(atomicMin, long long, min(old, value))
STANDIN_ATOMIC(atomicMax, long long, max(old, value))
STANDIN_ATOMIC(atomicSub, int, int((unsigned)old - value))
STANDIN_ATOMIC(atomicSub, unsigned, old - value)
STANDIN_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
STANDIN_ATOMIC(atomicExch, float, value)
STANDIN_ATOMIC(atomicAdd, float, old + value)
STANDIN_ATOMIC(atomicAdd, double, old + value)

inline void __threadfence() {
    standin::yield();
}

inline void __threadfence_block() {
    standin::yield();
}

inline void __nanosleep(unsigned) {
    standin::poll();
}
// NOLINTEND(bugprone-macro-parentheses)

#endif
