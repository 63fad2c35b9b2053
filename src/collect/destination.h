/* Where a producer's result goes, whoever owns it. */
#ifndef SHEAF_COLLECT_DESTINATION_H
#define SHEAF_COLLECT_DESTINATION_H

#include "collect/engine.h"

/* If this is not where the producer runs, the result passes through scratch. */
typedef struct sheaf_destination {
    sheaf_context *ctx;
    const sheaf_request *request;
    sheaf_memory memory;
    void *records;
    int64_t capacity;
    int64_t *starts, *counts;
} sheaf_destination;

static inline bool sheaf_is_staged(const sheaf_destination *to) {
    return to->memory != to->request->runs_in;
}

static inline size_t sheaf_record_bytes(const sheaf_request *request, int64_t count) {
    return (size_t)count * request->producer->form.record_bytes;
}

/* Of the offsets, or of each of the starts and the counts. */
static inline size_t sheaf_head_bytes(const sheaf_request *request, int64_t items) {
    if (!request->options.rows)
        return 0;
    return (size_t)(items + !sheaf_request_is_unordered(request)) * sizeof(int64_t);
}

/* Refuses an array that overlaps the request's inputs. */
sheaf_status sheaf_check_apart(sheaf_context *ctx, const sheaf_request *request, const void *data,
                               size_t bytes);

/* Makes the job that fills the destination, or changes only its records. */
sheaf_status sheaf_aim(const sheaf_destination *to, sheaf_job_ *job);
sheaf_status sheaf_aim_records(const sheaf_destination *to, sheaf_job_ *job);

/* Copies a finished job's arrays out of scratch, if they are there. */
sheaf_status sheaf_deliver(const sheaf_destination *to, const sheaf_job_ *job,
                           const sheaf_outcome *outcome);

#endif
