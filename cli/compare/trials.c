#include "compare/trials.h"

#include "progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The first run warms the context up, and counts only if it leaves no time for another. */
enum { MOST_RUNS = 6 };
static const double ENOUGH_SECONDS = 2;

/* An array in host memory, and where the device has it. */
typedef struct mirror {
    const void *host;
    void *device;
    size_t bytes;
} mirror;

enum { POINTS_IN, BOXES_IN, INPUTS };

typedef struct trial {
    job *job;
    const way *way;
    sheaf_points points;
    sheaf_context *ctx;
    mirror inputs[INPUTS];
    sheaf_tree *tree;
    sheaf_rows rows;
    sheaf_rows fetched; /* A GPU's offsets and indices, in memory lent by the job's context. */
} trial;

static bool on_gpu(const trial *t) {
    return t->way->device == SHEAF_DEVICE_GPU;
}

static outcome check(const trial *t, sheaf_status status) {
    if (!status)
        return DONE;
    return FAIL("%s: %s: %s", flags[CLOUD].given, t->way->name,
                search_error(t->job, t->ctx).message);
}

static outcome open_trial(trial *t) {
    const inputs *in = &t->job->in;
    sheaf_error error;
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = t->way->device, .threads = t->way->threads),
                             &t->ctx, &error))
        return FAIL("%s: %s", t->way->name, error.message);
    t->inputs[POINTS_IN] =
        (mirror){t->points.data, NULL, (size_t)(t->points.count * t->points.stride)};
    if (given(BOXES))
        t->inputs[BOXES_IN] = (mirror){sheaf_table_values(in->tables[BOXES]), NULL,
                                       (size_t)(in->rows * 2 * in->dims) * sizeof(double)};
    for (mirror *m = t->inputs; on_gpu(t) && m < t->inputs + INPUTS; m++)
        TRY(check(t, sheaf_memory_allocate(t->ctx, m->bytes, NULL, &m->device)));
    return DONE;
}

static void close_trial(trial *t) {
    progress_stage(t->way->name, NULL);
    sheaf_memory_free(t->job->ctx, t->fetched.offsets);
    sheaf_memory_free(t->job->ctx, t->fetched.indices);
    sheaf_rows_free(&t->rows);
    sheaf_tree_destroy(t->tree);
    sheaf_context_destroy(t->ctx);
}

static const void *on_device(const trial *t, int input) {
    return on_gpu(t) ? t->inputs[input].device : t->inputs[input].host;
}

static sheaf_status send(trial *t) {
    sheaf_status status = SHEAF_OK;
    for (const mirror *m = t->inputs; !status && m < t->inputs + INPUTS; m++)
        status = sheaf_memory_copy(t->ctx, m->device, m->host, m->bytes);
    return status;
}

static sheaf_status build(trial *t) {
    sheaf_points points = t->points;
    points.data = on_device(t, POINTS_IN);
    points.memory = sheaf_context_memory(t->ctx);
    sheaf_tree_options options = t->job->tree_options;
    options.builder = t->way->builder;
    return sheaf_tree_build(t->ctx, points, &options, &t->tree);
}

static sheaf_status search(trial *t) {
    if (!given(BOXES)) {
        sheaf_radius_options options =
            SHEAF_RADIUS(.radius = t->job->request->radius, .strategy = t->way->strategy);
        return sheaf_search_radius(t->ctx, t->tree, &options, &t->rows);
    }
    sheaf_box_options options = box_options(&t->job->in, on_device(t, BOXES_IN));
    options.lower.memory = options.upper.memory = sheaf_context_memory(t->ctx);
    options.strategy = t->way->strategy;
    return sheaf_search_box(t->ctx, t->tree, &options, &t->rows);
}

static size_t offset_bytes(const sheaf_rows *rows) {
    return (size_t)(rows->count + 1) * sizeof *rows->offsets;
}

static size_t index_bytes(const sheaf_rows *rows) {
    return (size_t)rows->totals.stored * sizeof *rows->indices;
}

static outcome make_room_to_fetch(trial *t) {
    void *offsets, *indices;
    TRY(check_search(t->job,
                     sheaf_memory_allocate(t->job->ctx, offset_bytes(&t->rows), NULL, &offsets)));
    t->fetched = (sheaf_rows){.count = t->rows.count, .offsets = offsets, .totals = t->rows.totals};
    TRY(check_search(t->job,
                     sheaf_memory_allocate(t->job->ctx, index_bytes(&t->rows), NULL, &indices)));
    t->fetched.indices = indices;
    return DONE;
}

static sheaf_status fetch(trial *t) {
    const sheaf_rows *to = &t->fetched;
    sheaf_status status = sheaf_memory_copy(t->ctx, to->offsets, t->rows.offsets, offset_bytes(to));
    return status ? status
                  : sheaf_memory_copy(t->ctx, to->indices, t->rows.indices, index_bytes(to));
}

static outcome time_step(trial *t, sheaf_status (*step)(trial *), double *seconds) {
    double start = now();
    TRY(check(t, step(t)));
    TRY(check(t, sheaf_context_wait(t->ctx)));
    *seconds += now() - start;
    return DONE;
}

static outcome differs(const trial *t, int64_t row) {
    return FAIL("%s: %s gives another row %" PRId64 " than the first way did, which is a fault in "
                "sheaf or the hardware",
                flags[CLOUD].given, t->way->name, row);
}

static outcome run_once(trial *t, timing *run) {
    *run = (timing){0};
    sheaf_tree_destroy(t->tree);
    t->tree = NULL;
    if (on_gpu(t))
        TRY(time_step(t, send, &run->seconds[TRANSFER]));
    TRY(time_step(t, build, &run->seconds[BUILD]));
    TRY(time_step(t, search, &run->seconds[SEARCH]));
    if (on_gpu(t) && !t->fetched.offsets)
        TRY(make_room_to_fetch(t));
    if (on_gpu(t))
        TRY(time_step(t, fetch, &run->seconds[TRANSFER]));
    run->totals = t->rows.totals;
    run->peak_bytes = sheaf_context_usage(t->ctx, sheaf_context_memory(t->ctx)).peak;
    return DONE;
}

static int by_total(const void *a, const void *b) {
    return (total_seconds(a) > total_seconds(b)) - (total_seconds(a) < total_seconds(b));
}

static outcome measure(trial *t, timing *median) {
    TRY(open_trial(t));
    progress_stage(t->way->name, t->ctx);
    timing runs[MOST_RUNS];
    int count = 0;
    double start = now();
    do
        TRY(run_once(t, &runs[count++]));
    while (count < MOST_RUNS && now() - start < ENOUGH_SECONDS);
    qsort(runs + 1, (size_t)count - 1, sizeof *runs, by_total);
    *median = runs[count / 2];
    return DONE;
}

/* Rows are compared in any order. `marks` has a zero for each point, to count its images, and is
 * left so if they agree. */
static outcome check_rows(const trial *t, const sheaf_rows *right, int64_t *marks) {
    const sheaf_rows *rows = on_gpu(t) ? &t->fetched : &t->rows;
    if (rows->count != right->count || rows->totals.stored != right->totals.stored ||
        rows->offsets[0] != 0)
        return differs(t, 0);
    for (int64_t row = 0; row < right->count; row++) {
        int64_t first = right->offsets[row], end = right->offsets[row + 1];
        if (rows->offsets[row + 1] != end)
            return differs(t, row);
        for (int64_t k = first; k < end; k++)
            marks[right->indices[k]]++;
        for (int64_t k = first; k < end; k++) {
            int32_t index = rows->indices[k];
            if (index < 0 || index >= t->points.count || !marks[index])
                return differs(t, row);
            marks[index]--;
        }
    }
    return DONE;
}

outcome run_trials(job *j, sheaf_points points, const way *ways, int count, timing *timings) {
    int64_t *marks = calloc((size_t)points.count + 1, sizeof *marks);
    if (!marks)
        return FAIL("out of memory for comparing the rows of %" PRId64 " points", points.count);
    sheaf_rows right = {0};
    outcome done = DONE;
    for (int i = 0; i < count && done == DONE; i++) {
        trial t = {.job = j, .way = &ways[i], .points = points};
        done = measure(&t, &timings[i]);
        if (i == 0) {
            right = t.rows;
            t.rows = (sheaf_rows){0};
        } else if (done == DONE) {
            done = check_rows(&t, &right, marks);
        }
        close_trial(&t);
    }
    sheaf_rows_free(&right);
    free(marks);
    return done;
}
