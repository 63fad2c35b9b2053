/* Histograms that each block keeps in shared memory and adds to the global bins once.
 *
 *     __shared__ uint32_t slots[256];
 *     sheaf_histogram h = sheaf_histogram_begin(slots, 256, bins, bin_count);    all threads
 *     sheaf_histogram_add(&h, bin);            any thread, any number of times
 *     sheaf_histogram_weigh(&h, bin, weight);  likewise
 *     sheaf_histogram_merge(&h);               all threads, once
 *
 * The caller clears `bins`. A bin from bin_count up is ignored. Slots and bins are numbers of one
 * type, or uint32_t slots serve 64-bit integer bins, and then cannot overflow. */
#ifndef SHEAF_KERNEL_HISTOGRAM_H
#define SHEAF_KERNEL_HISTOGRAM_H

#include "append.h"

#ifdef __CUDACC__

/* Each thread has its own; the fields are private. With fewer slots than bins, the slots become a
 * cache: a bin claims the entry that it hashes to, which busy bins tend to do first, and bins that
 * find theirs taken go straight to global memory. */
template <class Slot, class Bin>
struct sheaf_histogram {
    static constexpr bool narrow = sizeof(Slot) < sizeof(Bin);

    Slot *slots;
    uint32_t entries;
    uint32_t direct;  /* Bins below this have the slot of their own number: all bins, or none. */
    uint32_t *owners; /* Otherwise, the bin of each entry. */
    Bin *bins;
    uint32_t bin_count;
    uint32_t allowance; /* What this thread may still add to narrow slots with none overflowing. */
    uint32_t run_bin;   /* Successive samples of one bin are summed here, in registers. */
    Bin run_weight;
};

namespace sheaf_detail {

constexpr uint32_t NO_BIN = ~0U;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

/* Null if the bin has no place in shared memory. */
template <class Slot, class Bin>
SHEAF_INLINE Slot *find_slot(const sheaf_histogram<Slot, Bin> &h, uint32_t bin) {
    if (h.direct)
        return &h.slots[bin];
    if (h.entries == 0)
        return nullptr;
    constexpr uint32_t GOLDEN_RATIO = 0x9e3779b1U; /* Spreads bins of any stride evenly. */
    const uint32_t entry = __umulhi(bin * GOLDEN_RATIO, h.entries);
    uint32_t owner = NO_BIN;
    const bool claimed = sheaf_atomic_compare_swap(&h.owners[entry], &owner, bin, SHEAF_IN_BLOCK);
    return claimed || owner == bin ? &h.slots[entry] : nullptr;
}

template <class Slot, class Bin>
SHEAF_INLINE bool spend_allowance(sheaf_histogram<Slot, Bin> &h, [[maybe_unused]] Bin weight) {
    if constexpr (sheaf_histogram<Slot, Bin>::narrow) {
        if ((uint64_t)weight > h.allowance)
            return false;
        h.allowance -= (uint32_t)weight;
    }
    return true;
}

template <class Slot, class Bin>
SHEAF_INLINE void end_run(sheaf_histogram<Slot, Bin> &h) {
    if (h.run_bin == NO_BIN)
        return;
    Slot *slot = find_slot(h, h.run_bin);
    if (slot && spend_allowance(h, h.run_weight))
        sheaf_atomic_add(slot, (Slot)h.run_weight, SHEAF_IN_BLOCK);
    else
        sheaf_atomic_add(&h.bins[h.run_bin], h.run_weight);
}

} // namespace sheaf_detail

/* `slots` is shared memory of any size, which need not be cleared; it may be null if that is 0. */
template <class Slot, class Bin>
SHEAF_INLINE sheaf_histogram<Slot, Bin> sheaf_histogram_begin(Slot *slots, uint32_t slot_count,
                                                              Bin *bins, uint32_t bin_count) {
    using namespace sheaf_detail;
    static_assert(is_same<Slot, Bin> ||
                      (is_same<Slot, uint32_t> && sizeof(Bin) == 8 && !number<Bin>::real),
                  "slots must have the type of the bins, or be uint32_t for 64-bit integer bins");
    sheaf_histogram<Slot, Bin> h = {};
    h.slots = slots;
    h.bins = bins;
    h.bin_count = bin_count;
    h.allowance = ~0U / sheaf_thread_count();
    h.run_bin = NO_BIN;
    if (bin_count <= slot_count) {
        h.entries = h.direct = bin_count;
    } else {
        h.entries = slot_count * sizeof(Slot) / (sizeof(Slot) + sizeof(uint32_t));
        h.owners = reinterpret_cast<uint32_t *>(slots + h.entries);
    }
    for (uint32_t i = sheaf_thread(); i < h.entries; i += sheaf_thread_count()) {
        slots[i] = 0;
        if (!h.direct)
            h.owners[i] = NO_BIN;
    }
    __syncthreads();
    return h;
}

template <class Slot, class Bin>
SHEAF_INLINE void sheaf_histogram_weigh(sheaf_histogram<Slot, Bin> *h, uint64_t bin,
                                        sheaf_detail::same<Bin> weight) {
    if (bin >= h->bin_count)
        return;
    if (bin != h->run_bin) {
        sheaf_detail::end_run(*h);
        h->run_bin = (uint32_t)bin;
        h->run_weight = 0;
    }
    h->run_weight = sheaf_sum_op()(h->run_weight, weight);
}

template <class Slot, class Bin>
SHEAF_INLINE void sheaf_histogram_add(sheaf_histogram<Slot, Bin> *h, uint64_t bin) {
    using namespace sheaf_detail;
#ifdef SHEAF_HAS_REDUX_
    /* From sm_80, shared memory counts a warp's increments of one 32-bit word in a single step. */
    if constexpr (sizeof(Slot) == 4 && !number<Slot>::real) {
        if (bin < h->direct && spend_allowance(*h, Bin(1))) {
            sheaf_atomic_add(&h->slots[bin], 1, SHEAF_IN_BLOCK);
            return;
        }
    }
#endif
    sheaf_histogram_weigh(h, bin, 1);
}

/* Afterwards the slots are free for other use. */
template <class Slot, class Bin>
SHEAF_INLINE void sheaf_histogram_merge(sheaf_histogram<Slot, Bin> *h) {
    sheaf_detail::end_run(*h);
    __syncthreads();
    for (uint32_t i = sheaf_thread(); i < h->entries; i += sheaf_thread_count())
        if (h->slots[i] != 0)
            sheaf_atomic_add(&h->bins[h->direct ? i : h->owners[i]], h->slots[i]);
    __syncthreads();
}

#else /* On CPU threads the slots are a local array of uint32_t, and the bins are uint64_t. */

typedef struct sheaf_histogram {
    uint32_t *slots; /* For the first `entries` bins. */
    uint32_t entries;
    uint64_t *bins;
    uint32_t bin_count;
    uint32_t run_bin; /* Successive samples of one other bin are summed here. */
    uint64_t run_weight;
} sheaf_histogram;

SHEAF_INLINE sheaf_histogram sheaf_histogram_begin(uint32_t *slots, uint32_t slot_count,
                                                   uint64_t *bins, uint32_t bin_count) {
    const sheaf_histogram h = {
        slots, slot_count < bin_count ? slot_count : bin_count, bins, bin_count, 0, 0};
    for (uint32_t i = 0; i < h.entries; i++)
        slots[i] = 0;
    return h;
}

SHEAF_INLINE void sheaf_histogram_end_run_(sheaf_histogram *h) {
    if (h->run_weight)
        sheaf_atomic_add(&h->bins[h->run_bin], h->run_weight);
    h->run_weight = 0;
}

SHEAF_INLINE void sheaf_histogram_weigh(sheaf_histogram *h, uint64_t bin, uint64_t weight) {
    if (bin < h->entries && weight <= UINT32_MAX - h->slots[bin]) {
        h->slots[bin] += (uint32_t)weight;
    } else if (bin < h->bin_count) {
        if (bin != h->run_bin)
            sheaf_histogram_end_run_(h);
        h->run_bin = (uint32_t)bin;
        h->run_weight += weight;
    }
}

SHEAF_INLINE void sheaf_histogram_add(sheaf_histogram *h, uint64_t bin) {
    sheaf_histogram_weigh(h, bin, 1);
}

SHEAF_INLINE void sheaf_histogram_merge(sheaf_histogram *h) {
    sheaf_histogram_end_run_(h);
    for (uint32_t i = 0; i < h->entries; i++)
        if (h->slots[i])
            sheaf_atomic_add(&h->bins[i], h->slots[i]);
}

#endif
#endif
