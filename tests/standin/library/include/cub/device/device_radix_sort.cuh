/* The one CUB call that the library makes, as a stable sort on the host. */
#ifndef SHEAF_STANDIN_DEVICE_RADIX_SORT_CUH
#define SHEAF_STANDIN_DEVICE_RADIX_SORT_CUH

#include "../../../../stream.h"

#include <algorithm>

namespace cub {

template <class T>
struct DoubleBuffer {
    T *current, *alternate;
    DoubleBuffer(T *first, T *second) : current(first), alternate(second) {}
    T *Current() { return current; }
    T *Alternate() { return alternate; }
};

struct DeviceRadixSort {
    static cudaError_t SortKeys(void *work, size_t &work_bytes, DoubleBuffer<uint64_t> &keys,
                                uint32_t count, int first_bit, int end_bit, cudaStream_t stream) {
        if (!work) {
            work_bytes = 1;
            return cudaSuccess;
        }
        const auto key = [=](uint64_t word) {
            return word << (64 - end_bit) >> (64 - end_bit + first_bit);
        };
        std::swap(keys.current, keys.alternate);
        return standin::submit(stream, [=] {
            std::copy_n(keys.alternate, count, keys.current);
            std::stable_sort(keys.current, keys.current + count,
                             [=](uint64_t a, uint64_t b) { return key(a) < key(b); });
            return cudaSuccess;
        });
    }
};

} // namespace cub

#endif
