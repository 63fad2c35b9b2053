/* Host forms of the inline PTX in sheaf/kernel/ptx.h. */
#ifndef SHEAF_STANDIN_PTX_H
#define SHEAF_STANDIN_PTX_H

#include <cuda_runtime.h>

#if SHEAF_STANDIN >= 800
#define SHEAF_HAS_REDUX_
#endif

namespace sheaf_detail {

inline unsigned lane_id() {
    return standin::lane();
}

inline unsigned lower_lanes() {
    return (1U << lane_id()) - 1;
}

inline void fence_device() {
    __threadfence();
}

inline void fence_block() {
    __threadfence_block();
}

template <class Word>
Word load_relaxed(const Word *word) {
    standin::poll();
    return *word;
}

template <class Word>
void store_relaxed(Word *word, Word value) {
    atomicExch(word, value);
}

inline void prefetch(const void *, unsigned) {}

} // namespace sheaf_detail
#endif
