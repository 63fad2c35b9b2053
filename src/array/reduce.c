/* Counts, sums and extremes: the public calls, and the CPU's loops. */
#include "array/loops.h"
#include "core/options.h"
#include "core/parts.h"

typedef struct finding {
    sheaf_number sum;
    uint64_t rank;
    int64_t index;
} finding;

typedef struct reducing {
    const sheaf_reduce_job *job;
    const sheaf_array_loops *loops;
    finding found[SHEAF_MAX_PARTS];
} reducing;

/* `size` is a constant. */
static inline finding search_bits(const sheaf_reduce_job *job, int64_t begin, int64_t end,
                                  size_t size) {
    const sheaf_keying keying = job->keying;
    const char *data = job->values.data;
    finding found = {.rank = UINT64_MAX, .index = begin};
    for (int64_t i = begin; i < end; i++) {
        uint64_t rank = sheaf_rank_of(&keying, sheaf_bits_at(data, i, size), size);
        if (__builtin_expect(rank < found.rank, 0))
            found = (finding){.rank = rank, .index = i};
    }
    return found;
}

__attribute__((flatten)) static void reduce_part(void *data, int part, int64_t begin, int64_t end) {
    reducing *r = data;
    const sheaf_reduce_job *job = r->job;
    int64_t size = sheaf_type_size(job->values.type);
    const sheaf_selection selection = {.tested = job->values.data,
                                       .keying = job->keying,
                                       .size_place = sheaf_size_place(job->values.type)};
    if (job->count) /* A part has at most 2^30 values. */
        r->found[part] =
            (finding){.sum.u = r->loops->count(
                          &selection, &(sheaf_item_range_){.first = begin, .items = end - begin})};
    else if (job->by == SHEAF_SUM)
        r->found[part] =
            (finding){.sum = sheaf_values_sum(job->values.data, job->values.type, begin, end)};
    else
        r->found[part] = size == 1   ? search_bits(job, begin, end, 1)
                         : size == 2 ? search_bits(job, begin, end, 2)
                         : size == 4 ? search_bits(job, begin, end, 4)
                                     : search_bits(job, begin, end, 8);
}

static void reduce_on_cpu(sheaf_context *ctx, const sheaf_reduce_job *job) {
    sheaf_parts parts = sheaf_parts_fixed(ctx, job->values.count);
    reducing r;
    r.job = job;
    r.loops = sheaf_array_loops_for(ctx);
    sheaf_parts_run(&parts, reduce_part, &r);
    sheaf_number sum = {0};
    const finding *best = r.found;
    for (const finding *found = r.found; found < r.found + parts.count; found++) {
        sum = sheaf_number_add(sum, found->sum);
        best = found->rank < best->rank ? found : best;
    }
    sheaf_reduce_conclude(job, sum.u, best->index);
}

/* Runs the job, with its count or result ending at `to`. */
static sheaf_status reduce_to(sheaf_context *ctx, sheaf_reduce_job job, bool counting,
                              sheaf_memory memory, void *to) {
    const char *name = counting ? "count" : "result";
    size_t bytes = counting ? sizeof *job.count : sizeof *job.result;
    SHEAF_TRY(sheaf_memory_check(ctx, &memory, NULL, name));
    SHEAF_TRY(sheaf_pointer_check(ctx, memory, to, sizeof(int64_t), name));
    void *made = memory == job.values.memory
                     ? to
                     : sheaf_scratch(ctx, job.values.memory, bytes, "the result");
    if (!made)
        return SHEAF_ERROR_MEMORY;
    job.count = counting ? made : NULL;
    job.result = counting ? NULL : made;
    if (SHEAF_ON_GPU(job.values.memory == SHEAF_MEMORY_DEVICE))
        SHEAF_TRY(sheaf_reduce_gpu(ctx, &job));
    else
        reduce_on_cpu(ctx, &job);
    return made == to ? SHEAF_OK : sheaf_copy(ctx, memory, to, job.values.memory, made, bytes);
}

sheaf_status sheaf_array_count(sheaf_context *ctx, sheaf_array values,
                               const sheaf_select_options *options, int64_t *count) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_select_options given;
    sheaf_reduce_job job = {.by = SHEAF_SUM};
    sheaf_status status =
        sheaf_selection_read(ctx, &values, options, &given, &job.values, &job.keying);
    return sheaf_context_leave(ctx,
                               status ? status : reduce_to(ctx, job, true, given.memory, count));
}

static sheaf_status reduce(sheaf_context *ctx, sheaf_array values,
                           const sheaf_reduce_options *options, sheaf_reduction *result) {
    sheaf_reduce_options given;
    SHEAF_TRY(
        sheaf_options_read(&given, sizeof given, options, "sheaf_reduce_options", &ctx->error));
    SHEAF_TRY(sheaf_array_check(ctx, &values, "values"));
    if ((unsigned)given.by > SHEAF_ARGMAX)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "by %d is not a sheaf_reducer",
                          (int)given.by);
    bool greatest = given.by == SHEAF_MAX || given.by == SHEAF_ARGMAX;
    sheaf_reduce_job job = {
        .values = values, .by = given.by, .keying = sheaf_keying_order(values.type, greatest)};
    return reduce_to(ctx, job, false, given.memory, result);
}

sheaf_status sheaf_array_reduce(sheaf_context *ctx, sheaf_array values,
                                const sheaf_reduce_options *options, sheaf_reduction *result) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, reduce(ctx, values, options, result));
}
