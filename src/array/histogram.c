/* Even histograms: the public call, and the CPU's loop. */
#include "array/array.h"

#include "core/options.h"
#include "core/parts.h"
#include "sheaf/kernel.h"

#include <inttypes.h>

enum { MOST_SLOTS = 1 << 18 }; /* For each thread: about a second-level cache. */

typedef struct binning {
    const sheaf_histogram_job *job;
    uint32_t *slots;
    uint32_t slot_count;
} binning;

static void bin_part(void *data, int part, int64_t begin, int64_t end) {
    const binning *b = data;
    const sheaf_histogram_job job = *b->job;
    sheaf_histogram h = sheaf_histogram_begin(b->slots + (size_t)part * b->slot_count,
                                              b->slot_count, job.counts, job.bins);
    sheaf_values batch;
    for (int64_t first = begin; first < end; first += SHEAF_VALUES) {
        int count = sheaf_values_read(job.values.data, job.values.type, first, end, &batch);
        for (int k = 0; k < count; k++)
            sheaf_histogram_add(&h, sheaf_type_is_real(job.values.type)
                                        ? sheaf_bin_real(batch.f[k], job.low, job.high, job.bins)
                                        : sheaf_bin(job.whole, (int64_t)(batch.u[k] ^ job.flip)));
    }
    sheaf_histogram_merge(&h);
}

static sheaf_status bin_on_cpu(sheaf_context *ctx, const sheaf_histogram_job *job) {
    sheaf_parts parts = sheaf_parts_of(ctx, 0, job->values.count);
    parts.count = (int)sheaf_least(parts.count, ctx->threads);
    int64_t slots =
        sheaf_least(sheaf_least(job->bins, MOST_SLOTS), job->values.count / parts.count);
    binning b = {job, NULL, (uint32_t)sheaf_round_up(slots, SHEAF_PART_ALIGN)};
    b.slots =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)parts.count * b.slot_count * sizeof *b.slots,
                      "the threads' bins");
    if (!b.slots)
        return SHEAF_ERROR_MEMORY;
    sheaf_parts_run(&parts, bin_part, &b);
    return SHEAF_OK;
}

/* Moves a bound for integers into the order of int64, or fails if it has no place there. */
static bool whole_bound(sheaf_number bound, bool is_uint64, int64_t *moved) {
    long double value = sheaf_number_exactly(bound) - (is_uint64 ? 0x1p63L : 0);
    if (!(value >= -0x1p63L && value < 0x1p63L) ||
        (bound.type == SHEAF_FLOAT64 && bound.f != floor(bound.f)))
        return false;
    *moved = (int64_t)value;
    return true;
}

static sheaf_status set_range(sheaf_error *error, const sheaf_histogram_options *given,
                              sheaf_histogram_job *job) {
    job->low = (double)sheaf_number_exactly(given->low);
    job->high = (double)sheaf_number_exactly(given->high);
    bool ordered = isfinite(job->low) && isfinite(job->high) && job->low < job->high;
    if (!sheaf_type_is_real(job->values.type)) {
        bool is_uint64 = job->values.type == SHEAF_UINT64;
        int64_t low, high;
        if (!whole_bound(given->low, is_uint64, &low) ||
            !whole_bound(given->high, is_uint64, &high))
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "low is %.17g and high is %.17g, but for these values they must be "
                              "whole numbers that %s holds",
                              job->low, job->high, is_uint64 ? "uint64" : "int64");
        ordered = low < high;
        job->whole = sheaf_bins_over(low, high, job->bins);
        job->flip = (uint64_t)is_uint64 << 63;
    }
    return ordered
               ? SHEAF_OK
               : SHEAF_FAIL(
                     error, SHEAF_ERROR_ARGUMENT,
                     "low is %.17g and high is %.17g, but they must be finite, with low below high",
                     job->low, job->high);
}

static sheaf_status histogram(sheaf_context *ctx, sheaf_array values,
                              const sheaf_histogram_options *options, int64_t *counts) {
    sheaf_error *error = &ctx->error;
    sheaf_histogram_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_histogram_options", error));
    SHEAF_TRY(sheaf_array_check(ctx, &values, "values"));
    if (given.bins < 1 || given.bins > INT32_MAX)
        return SHEAF_FAIL(error, given.bins < 1 ? SHEAF_ERROR_ARGUMENT : SHEAF_ERROR_LIMIT,
                          "bins is %" PRId64 ": it must be from 1 to %d", given.bins, INT32_MAX);
    SHEAF_TRY(sheaf_number_check(ctx, given.low, "low"));
    SHEAF_TRY(sheaf_number_check(ctx, given.high, "high"));
    SHEAF_TRY(sheaf_pointer_check(ctx, values.memory, counts, sizeof *counts, "counts"));
    size_t bytes = (size_t)given.bins * sizeof *counts;
    if (sheaf_spans_overlap(sheaf_array_span(&values), (sheaf_span){counts, bytes}))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "the counts overlap the values");
    sheaf_histogram_job job = {
        .values = values, .bins = (uint32_t)given.bins, .counts = (uint64_t *)counts};
    SHEAF_TRY(set_range(error, &given, &job));
    SHEAF_TRY(sheaf_zero(ctx, values.memory, counts, bytes));
    if (SHEAF_ON_GPU(values.memory == SHEAF_MEMORY_DEVICE))
        return sheaf_histogram_gpu(ctx, &job);
    return bin_on_cpu(ctx, &job);
}

sheaf_status sheaf_array_histogram(sheaf_context *ctx, sheaf_array values,
                                   const sheaf_histogram_options *options, int64_t *counts) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, histogram(ctx, values, options, counts));
}
