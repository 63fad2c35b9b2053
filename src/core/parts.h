/* A range of items cut into consecutive parts, one task each, for work that keeps a result per
 * part: a count, a box, a histogram. */
#ifndef SHEAF_CORE_PARTS_H
#define SHEAF_CORE_PARTS_H

#include "core/context.h"

enum {
    SHEAF_MAX_PARTS = 256,
    SHEAF_LEAST_PART = 1 << 13, /* Fewer items do not pay for waking a thread. */
    SHEAF_PARTS_PER_THREAD = 4, /* Lets the others make up for a thread that is held up. */
    SHEAF_PART_ALIGN = 16       /* Parts begin whole vectors into the range. */
};

typedef struct sheaf_parts {
    int64_t begin, end;
    int count;
    sheaf_team *team; /* Unused when there is one part. */
} sheaf_parts;

typedef void sheaf_part_task(void *data, int part, int64_t begin, int64_t end);

/* The range as one part, which a task may run. */
static inline sheaf_parts sheaf_parts_whole(int64_t begin, int64_t end) {
    return (sheaf_parts){begin, end, 1, NULL};
}

static inline sheaf_parts sheaf_parts_of(const sheaf_context *ctx, int64_t begin, int64_t end) {
    int64_t most = sheaf_least((int64_t)ctx->threads * SHEAF_PARTS_PER_THREAD, SHEAF_MAX_PARTS);
    int64_t count = sheaf_greatest(sheaf_least((end - begin) / SHEAF_LEAST_PART, most), 1);
    return (sheaf_parts){begin, end, (int)count, ctx->team};
}

/* Parts that do not depend on the number of threads, so that a float sum over them does not. */
static inline sheaf_parts sheaf_parts_fixed(const sheaf_context *ctx, int64_t items) {
    int64_t count = sheaf_greatest(sheaf_least(items / SHEAF_LEAST_PART, SHEAF_MAX_PARTS), 1);
    return (sheaf_parts){0, items, (int)count, ctx->team};
}

/* Where a part begins. Part `count` begins at the end. */
static inline int64_t sheaf_part_begin(const sheaf_parts *parts, int64_t part) {
    int64_t share = (parts->end - parts->begin) * part / parts->count;
    return sheaf_least(parts->begin + sheaf_round_up(share, SHEAF_PART_ALIGN), parts->end);
}

void sheaf_parts_run(const sheaf_parts *parts, sheaf_part_task *task, void *data);

#endif
