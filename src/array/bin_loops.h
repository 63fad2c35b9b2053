/* A histogram on a CPU: vectors find the bins of a batch of values, which are then counted. */
#ifndef SHEAF_ARRAY_BIN_LOOPS_H
#define SHEAF_ARRAY_BIN_LOOPS_H

#include "array/loops.h"
#include "core/simd.h"
#include "sheaf/kernel.h"

#include <math.h>

/* An integer's bin is the floor of ((value - low) * bins + 1/2) / width, which is at least
 * 1 / (2 width) from a whole number. Within these limits float64 errs by less than that. */
SHEAF_STEP bool is_exact_in_float64(const sheaf_histogram_job *job) {
    return fabs(job->low) < 0x1p52 && fabs(job->high) < 0x1p52 &&
           (job->high - job->low) * job->bins < 0x1p50;
}

SHEAF_STEP int32_t inside_or_past(double bin, double count) {
    const double capped = bin < count ? bin : count;
    return (int32_t)(bin >= 0 ? capped : count);
}

/* sheaf_bin_real with no branch, for a range that needs no scaling. */
SHEAF_STEP int32_t real_bin(double value, double low, double high, double count) {
    const double bin = (value - low) * count / (high - low);
    const double capped = bin < count - 1 ? bin : count - 1;
    const bool inside = (value >= low) & (value < high);
    return (int32_t)(inside ? capped : count);
}

SHEAF_STEP void bin_batch(const sheaf_histogram_job *job, int64_t first, int32_t *bins) {
    const double low = job->low, high = job->high, count = job->bins, width = high - low;
    const double scale = count / width, half = 0.5 / width;
#define BIN_BATCH(name, T, member)                                                                 \
    if (job->values.type == (name)) {                                                              \
        sheaf_prefetch_batch(job->values.data, first, sizeof(T));                                  \
        for (int k = 0; k < SHEAF_ARRAY_BATCH; k++) {                                              \
            const double value = (double)((const T *)job->values.data)[first + k];                 \
            bins[k] = sheaf_type_is_real(name)                                                     \
                          ? real_bin(value, low, high, count)                                      \
                          : inside_or_past((value - low) * scale + half, count);                   \
        }                                                                                          \
    }
    SHEAF_EACH_TYPE(BIN_BATCH)
#undef BIN_BATCH
}

SHEAF_STEP uint32_t bin_one(const sheaf_histogram_job *job, int64_t i) {
    const sheaf_number value = sheaf_value_at(job->values.data, job->values.type, i);
    return sheaf_type_is_real(job->values.type)
               ? sheaf_bin_real(value.f, job->low, job->high, job->bins)
               : sheaf_bin(job->whole, (int64_t)(value.u ^ job->flip));
}

/* Each increment of one counter would wait for the last, so a batch in one bin is added at once. */
SHEAF_STEP void count_batch(const int32_t *bins, uint32_t *table) {
    sheaf_words differ = {0};
    for (int k = 0; k < SHEAF_ARRAY_BATCH; k += SHEAF_FLOATS)
        differ |= sheaf_words_load(bins + k) ^ bins[0];
    if (!sheaf_mask_of(differ != 0)) {
        table[bins[0]] += SHEAF_ARRAY_BATCH;
        return;
    }
    /* Volatile, or the compiler takes the vectors apart in registers, which is slower. */
    const volatile int32_t *stored = bins;
    SHEAF_UNROLL
    for (int k = 0; k < SHEAF_ARRAY_BATCH; k++)
        table[stored[k]]++;
}

SHEAF_LOOP void bin_values(const sheaf_histogram_job *given, int64_t begin, int64_t end,
                           uint32_t *table, uint32_t slots) {
    const sheaf_histogram_job job = *given;
    const bool by_vectors = sheaf_type_is_real(job.values.type) ? job.high - job.low < 1e290
                                                                : is_exact_in_float64(&job);
    sheaf_histogram beyond = sheaf_histogram_begin(NULL, 0, job.counts, job.bins);
    for (int64_t first = begin; first < end; first += SHEAF_ARRAY_BATCH) {
        const int count = (int)sheaf_least(end - first, SHEAF_ARRAY_BATCH);
        int32_t bins[SHEAF_ARRAY_BATCH];
        if (by_vectors && count == SHEAF_ARRAY_BATCH)
            bin_batch(&job, first, bins);
        else
            for (int k = 0; k < count; k++)
                bins[k] = (int32_t)bin_one(&job, first + k);

        if (slots == job.bins && count == SHEAF_ARRAY_BATCH) {
            count_batch(bins, table);
            continue;
        }
        for (int k = 0; k < count; k++) {
            if ((uint32_t)bins[k] < slots)
                table[bins[k]]++;
            else
                sheaf_histogram_add(&beyond, (uint32_t)bins[k]);
        }
    }
    sheaf_histogram_merge(&beyond);
}

#endif
