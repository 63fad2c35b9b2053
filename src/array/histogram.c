/* Even histograms: the public call, and how CPU threads share one. Each counts in a table of its
 * own, and the tables are then added up. */
#include "array/loops.h"
#include "core/options.h"
#include "core/parts.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_SLOTS = 1 << 18, /* For each thread: about a second-level cache. */
    LEAST_TASK = 1 << 14,
    TASKS_PER_THREAD = 32,
    TABLE_ALIGN = 32 /* Keeps tables two cache lines apart, since lines are fetched in pairs. */
};

/* So that no table's counter overflows. */
static const int64_t MOST_VALUES = UINT32_MAX;

typedef struct binning {
    const sheaf_histogram_job *job;
    const sheaf_array_loops *loops;
    int64_t begin, end, per_task;
    uint32_t *tables;
    uint32_t slots;
    int64_t stride;
    int threads;
    bool used[SHEAF_MAX_THREADS];
} binning;

static void bin_task(void *data, int64_t task, int thread) {
    binning *b = data;
    uint32_t *table = b->tables + thread * b->stride;
    if (!b->used[thread]) {
        memset(table, 0, (size_t)b->stride * sizeof *table);
        b->used[thread] = true;
    }
    int64_t begin = b->begin + task * b->per_task;
    b->loops->bin(b->job, begin, sheaf_least(begin + b->per_task, b->end), table, b->slots);
}

static void add_tables(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const binning *b = data;
    uint64_t *counts = b->job->counts;
    for (int thread = 0; thread < b->threads; thread++) {
        const uint32_t *table = b->tables + thread * b->stride;
        if (b->used[thread])
            for (int64_t bin = begin; bin < end; bin++)
                counts[bin] += table[bin];
    }
}

static sheaf_status bin_on_cpu(sheaf_context *ctx, const sheaf_histogram_job *job) {
    const int64_t count = job->values.count;
    const int64_t slots = sheaf_least(sheaf_least(job->bins, MOST_SLOTS), count);
    binning b;
    b.job = job;
    b.loops = sheaf_array_loops_for(ctx);
    b.slots = (uint32_t)slots;
    b.stride = sheaf_round_up(slots + 1, TABLE_ALIGN);
    b.threads = ctx->threads;
    /* A thread's first task must repay clearing and adding its table. */
    b.per_task = sheaf_round_up(
        sheaf_greatest(count / ((int64_t)ctx->threads * TASKS_PER_THREAD), LEAST_TASK + 2 * slots),
        SHEAF_ARRAY_BATCH);
    b.tables =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)(ctx->threads * b.stride) * sizeof *b.tables,
                      "the threads' bins");
    if (!b.tables)
        return SHEAF_ERROR_MEMORY;
    for (b.begin = 0; b.begin < count; b.begin = b.end) {
        b.end = sheaf_least(b.begin + MOST_VALUES, count);
        memset(b.used, 0, (size_t)b.threads * sizeof *b.used);
        sheaf_team_run(ctx->team, sheaf_ceil_div(b.end - b.begin, b.per_task), count / 2, bin_task,
                       &b);
        sheaf_parts parts = sheaf_parts_of(ctx, 0, slots);
        sheaf_parts_run(&parts, add_tables, &b);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_histogram_run(sheaf_context *ctx, const sheaf_histogram_job *job) {
    SHEAF_TRY(sheaf_zero(ctx, job->values.memory, job->counts, job->bins * sizeof *job->counts));
    if (SHEAF_ON_GPU(job->values.memory == SHEAF_MEMORY_DEVICE))
        return sheaf_histogram_gpu(ctx, job);
    return bin_on_cpu(ctx, job);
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
    return sheaf_histogram_run(ctx, &job);
}

sheaf_status sheaf_array_histogram(sheaf_context *ctx, sheaf_array values,
                                   const sheaf_histogram_options *options, int64_t *counts) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, histogram(ctx, values, options, counts));
}
