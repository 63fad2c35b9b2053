#include "core/parts.h"

typedef struct job {
    const sheaf_parts *parts;
    sheaf_part_task *task;
    void *data;
} job;

static void run_part(void *data, int64_t part, int thread) {
    (void)thread;
    const job *j = data;
    j->task(j->data, (int)part, sheaf_part_begin(j->parts, part),
            sheaf_part_begin(j->parts, part + 1));
}

void sheaf_parts_run(const sheaf_parts *parts, sheaf_part_task *task, void *data) {
    if (parts->count == 1)
        task(data, 0, parts->begin, parts->end);
    else /* An item takes about a nanosecond at least. */
        sheaf_team_run(parts->team, parts->count, parts->end - parts->begin, run_part,
                       &(job){parts, task, data});
}
