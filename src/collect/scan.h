/* Prefix sums, for the public call and for the library's own offsets. */
#ifndef SHEAF_COLLECT_SCAN_H
#define SHEAF_COLLECT_SCAN_H

#include "collect/values.h"
#include "core/context.h"

SHEAF_C_BEGIN

typedef struct sheaf_scan_job {
    sheaf_array values;
    void *sums;
    bool wide, inclusive;
    bool with_total; /* An exclusive scan writes one more sum. */
} sheaf_scan_job;

void sheaf_scan_cpu(sheaf_context *ctx, const sheaf_scan_job *job);
sheaf_status sheaf_scan_gpu(sheaf_context *ctx, const sheaf_scan_job *job);

/* From `count` lengths to one more offsets. */
static inline sheaf_scan_job sheaf_offsets_scan(const uint32_t *lengths, int64_t count,
                                                int64_t *offsets) {
    sheaf_scan_job job = {sheaf_host_array(lengths, count, SHEAF_UINT32), offsets, true, false,
                          true};
    return job;
}

SHEAF_C_END
#endif
