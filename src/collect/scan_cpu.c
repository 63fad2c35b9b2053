/* A prefix sum in two passes: the sum of each part, then the sums within it. */
#include "collect/scan.h"

#include "core/parts.h"

/* Fewer integers than this are scanned sooner by one thread, which reads them only once. */
enum { FEWEST_TO_SHARE = 1 << 18 };

typedef struct scan {
    const sheaf_scan_job *job;
    sheaf_number sum[SHEAF_MAX_PARTS]; /* Of each part, and then of all the parts before it. */
} scan;

static void sum_part(void *data, int part, int64_t begin, int64_t end) {
    scan *s = data;
    s->sum[part] = sheaf_values_sum(s->job->values.data, s->job->values.type, begin, end);
}

/* Integers keep their low bits. */
static inline void set_sum(void *sums, sheaf_type type, int64_t i, sheaf_number sum) {
#define WRITE(name, T, member)                                                                     \
    if (type == (name))                                                                            \
        ((T *)sums)[i] = (T)sum.member;
    SHEAF_EACH_TYPE(WRITE)
#undef WRITE
}

/* Where the types are constants, this is a plain loop. */
static inline __attribute__((always_inline)) void write_as(sheaf_type type, sheaf_type sums_type,
                                                           const sheaf_scan_job job,
                                                           sheaf_number sum, int64_t begin,
                                                           int64_t end) {
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; i++) {
        const sheaf_number through =
            sheaf_number_add(sum, sheaf_value_at(job.values.data, type, i));
        set_sum(job.sums, sums_type, i, job.inclusive ? through : sum);
        sum = through;
    }
    if (job.with_total && end == job.values.count)
        set_sum(job.sums, sums_type, end, sum);
}

static void write_part(void *data, int part, int64_t begin, int64_t end) {
    const scan *s = data;
#define WRITE(name, T, member)                                                                     \
    if (s->job->values.type == (name))                                                             \
        s->job->wide ? write_as(name, sheaf_type_widened(name), *s->job, s->sum[part], begin, end) \
                     : write_as(name, name, *s->job, s->sum[part], begin, end);
    SHEAF_EACH_TYPE(WRITE)
#undef WRITE
}

void sheaf_scan_cpu(sheaf_context *ctx, const sheaf_scan_job *job) {
    const int64_t count = job->values.count;
    const bool alone =
        !sheaf_type_is_real(job->values.type) && (ctx->threads == 1 || count < FEWEST_TO_SHARE);
    sheaf_parts parts = alone ? sheaf_parts_whole(0, count) : sheaf_parts_fixed(ctx, count);
    scan s = {.job = job};
    if (parts.count > 1)
        sheaf_parts_run(&parts, sum_part, &s);
    sheaf_number total = {0};
    for (int part = 0; part < parts.count; part++) {
        sheaf_number through = sheaf_number_add(total, s.sum[part]);
        s.sum[part] = total;
        total = through;
    }
    sheaf_parts_run(&parts, write_part, &s);
}
