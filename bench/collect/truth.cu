/* The passes that make inputs and true answers, and check results, with no help from the library.
 * Each is one step for an index, run by CPU threads or a GPU. With no CUDA toolkit this file is
 * compiled as C. */
#include "trial.h"

#include "support/random.h"

typedef struct sweep {
    const trial *t;
    uint64_t sum;
} sweep;

#ifdef __CUDACC__
#include "common/gpu.cuh"

static __device__ unsigned long long grand_total;

template <uint64_t step(const trial *, int64_t)>
static __global__ void sweep_kernel(trial t, int64_t n) {
    unsigned long long sum = 0;
    for (int64_t i = thread_number(); i < n; i += (int64_t)gridDim.x * BLOCK)
        sum += step(&t, i);
    if (sum)
        atomicAdd(&grand_total, sum);
}

static uint64_t sweep_gpu(void (*kernel)(trial, int64_t), const trial *t, int64_t n) {
    constexpr unsigned BLOCKS = 1024;
    unsigned long long sum = 0;
    CUDA(cudaMemcpyToSymbol(grand_total, &sum, sizeof sum));
    kernel<<<BLOCKS, BLOCK>>>(*t, n);
    CUDA(cudaGetLastError());
    CUDA(cudaMemcpyFromSymbol(&sum, grand_total, sizeof sum));
    return sum;
}
#define SWEEP_GPU(step, t, n) sweep_gpu(sweep_kernel<step>, t, n)
#else
#define SWEEP_GPU(step, t, n) 0
#endif

static uint64_t sweep_cpu(range_task *range, const trial *t, int64_t n) {
    enum { RANGES = 256, MIN_GRAIN = 256 };
    sweep s = {t, 0};
    parallel_for(0, n, n / RANGES + MIN_GRAIN, range, &s);
    return s.sum;
}

/* Defines a pass. The body that follows is its step for index i of trial t. */
#define PASS(name)                                                                                 \
    ANYWHERE uint64_t name##_step(const trial *t, int64_t i);                                      \
    static void name##_range(void *data, int64_t begin, int64_t end) {                             \
        const trial t = *((sweep *)data)->t;                                                       \
        uint64_t sum = 0;                                                                          \
        for (int64_t i = begin; i < end; i++)                                                      \
            sum += name##_step(&t, i);                                                             \
        __atomic_fetch_add(&((sweep *)data)->sum, sum, __ATOMIC_RELAXED);                          \
    }                                                                                              \
    uint64_t name(const trial *t, int64_t n) {                                                     \
        return t->gpu ? SWEEP_GPU(name##_step, t, n) : sweep_cpu(name##_range, t, n);              \
    }                                                                                              \
    ANYWHERE uint64_t name##_step(const trial *t, int64_t i)

/* Inputs. */

PASS(write_values) {
    t->values[i] = t->shape == LONG ? long_value(i, t->items) : hash((uint32_t)i);
    return 0;
}

/* A least value of zero would let a minimum that does nothing pass. */
PASS(write_nonzero_values) {
    t->values[i] = hash((uint32_t)i + 1);
    return 0;
}

PASS(write_constant) {
    t->values[i] = 0xc0ffee00u;
    return 0;
}

/* The lengths as floats, so that the offsets are their exact sums. */
PASS(write_floats) {
    ((float *)t->values)[i] = (float)t->lengths[i];
    return 0;
}

/* True rows. */

ANYWHERE uint32_t length_of(const trial *t, uint32_t value) {
    switch (t->shape) {
    case SKEWED:
        return skewed_length(value);
    case COSTLY:
        return costly_length(value);
    case DENSE:
        return dense_length(value);
    case RARE:
        return rare_length(value);
    case LONG:
        return long_length(value);
    case BELOW:
        return value < t->limit;
    default:
        return value >> 24;
    }
}

PASS(write_lengths) {
    return t->lengths[i] = length_of(t, t->values[i]);
}

/* Between these two, the host turns each group's sum in `counts` into its start. */
PASS(sum_groups) {
    int64_t sum = 0;
    for (int64_t item = i * GROUP; item < (i + 1) * GROUP && item < t->items; item++)
        sum += t->lengths[item];
    t->counts[i] = sum;
    return 0;
}

PASS(write_offsets) {
    int64_t sum = t->counts[i];
    if (i == 0)
        t->offsets[0] = 0;
    for (int64_t item = i * GROUP; item < (i + 1) * GROUP && item < t->items; item++) {
        sum += t->lengths[item];
        t->offsets[item + 1] = sum;
    }
    return 0;
}

/* One GPU thread would take seconds over a long row, so its records find their owner themselves. */
#define SHORT_ROW 1024u
#define SPOILT UINT32_MAX

PASS(spoil_owners) {
    t->owners[i] = SPOILT;
    return 0;
}

PASS(own_short_rows) {
    if (t->lengths[i] <= SHORT_ROW)
        for (int64_t k = t->offsets[i]; k < t->offsets[i + 1]; k++)
            t->owners[k] = (uint32_t)i;
    return 0;
}

PASS(own_the_rest) {
    if (t->owners[i] != SPOILT)
        return 0;
    int64_t low = 0, high = t->items; /* offsets[low] <= i < offsets[high] */
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        if (t->offsets[middle] <= i)
            low = middle;
        else
            high = middle;
    }
    t->owners[i] = (uint32_t)low;
    return 0;
}

ANYWHERE uint32_t true_record(const trial *t, int64_t k) {
    uint32_t item = t->owners[k];
    return t->repeats ? t->values[item] : item + (uint32_t)(k - t->offsets[item]);
}

PASS(hash_truth) {
    return pair_hash(0, (int32_t)true_record(t, i));
}

/* Results. */

PASS(spoil_records) {
    t->records[i] = SPOILT;
    return 0;
}

PASS(spoil_rows) {
    t->places[i] = -1;
    if (t->any_order)
        t->counts[i] = -1;
    return 0;
}

PASS(hash_records) {
    return pair_hash(0, (int32_t)t->records[i]);
}

PASS(wrong_rows) {
    if (!t->any_order)
        return t->places[i] != t->offsets[i];
    int64_t length = t->lengths[i], start = t->places[i];
    return t->counts[i] != length || (length && (start < 0 || start > t->total - length));
}

/* In any order, this needs rows that have passed wrong_rows. */
PASS(wrong_records) {
    int64_t at = t->any_order ? t->places[t->owners[i]] + i - t->offsets[t->owners[i]] : i;
    return t->records[at] != true_record(t, i);
}

PASS(wrong_sums) {
    if (t->type == SHEAF_FLOAT32) {
        /* CUB adds in float32, and the errors of tens of thousands of tiles mount up. */
        double exact = (double)t->offsets[i], slack = exact * (t->peer ? 1e-2 : 1e-6);
        double error = ((const float *)t->records)[i] - exact;
        return !(-slack <= error && error <= slack);
    }
    if (t->type == SHEAF_INT64) {
        const uint64_t *values = (const uint64_t *)t->values, *sums = (const uint64_t *)t->records;
        return sums[i] != (i ? sums[i - 1] + values[i - 1] : 0);
    }
    return t->records[i] != (i ? t->records[i - 1] + t->values[i - 1] : 0);
}

PASS(sum_values) {
    return t->values[i];
}

/* These two compare the values with `limit`. */
PASS(count_better) {
    return t->by == SHEAF_MIN ? t->values[i] < t->limit : t->values[i] > t->limit;
}

PASS(count_equal) {
    return t->values[i] == t->limit;
}

PASS(hash_bins) {
    return pair_hash(0, (int32_t)((uint64_t)t->values[i] * (uint64_t)t->bins >> 32));
}
