/* A prefix sum in two passes: the sum of each part, then the sums within it. */
#include "collect/scan.h"

#include "core/parts.h"

typedef struct scan {
    const sheaf_scan_job *job;
    sheaf_type sums_type;
    sheaf_number sum[SHEAF_MAX_PARTS]; /* Of each part, and then of all the parts before it. */
} scan;

static void sum_part(void *data, int part, int64_t begin, int64_t end) {
    scan *s = data;
    s->sum[part] = sheaf_values_sum(s->job->values.data, s->job->values.type, begin, end);
}

static void scan_reals(double *values, int count, bool inclusive, double *running) {
    double sum = *running;
    for (int k = 0; k < count; k++) {
        double through = sum + values[k];
        values[k] = inclusive ? through : sum;
        sum = through;
    }
    *running = sum;
}

static void scan_integers(uint64_t *values, int count, bool inclusive, uint64_t *running) {
    uint64_t sum = *running;
    for (int k = 0; k < count; k++) {
        uint64_t through = sum + values[k];
        values[k] = inclusive ? through : sum;
        sum = through;
    }
    *running = sum;
}

static void write_part(void *data, int part, int64_t begin, int64_t end) {
    const scan *s = data;
    const sheaf_scan_job *job = s->job;
    sheaf_number sum = s->sum[part];
    sheaf_values batch;
    for (int64_t first = begin; first < end; first += SHEAF_VALUES) {
        int count = sheaf_values_read(job->values.data, job->values.type, first, end, &batch);
        if (sheaf_type_is_real(s->sums_type))
            scan_reals(batch.f, count, job->inclusive, &sum.f);
        else
            scan_integers(batch.u, count, job->inclusive, &sum.u);
        sheaf_values_write(job->sums, s->sums_type, first, count, &batch);
    }
}

void sheaf_scan_cpu(sheaf_context *ctx, const sheaf_scan_job *job) {
    sheaf_parts parts = sheaf_parts_fixed(ctx, job->values.count);
    scan s = {.job = job,
              .sums_type = job->wide ? sheaf_type_widened(job->values.type) : job->values.type};
    sheaf_parts_run(&parts, sum_part, &s);
    sheaf_number total = {0};
    for (int part = 0; part < parts.count; part++) {
        sheaf_number through = sheaf_number_add(total, s.sum[part]);
        s.sum[part] = total;
        total = through;
    }
    sheaf_parts_run(&parts, write_part, &s);
    if (job->with_total)
        sheaf_values_write(job->sums, s.sums_type, job->values.count, 1,
                           &(sheaf_values){.u = {total.u}});
}
