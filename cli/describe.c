/* The parts of the report that commands share. */
#include "cells.h"
#include "commands/commands.h"
#include "report.h"

#include <inttypes.h>

static void describe_points(const char *label, int64_t all, int64_t nonfinite, int32_t dims) {
    summary("%-9s%" PRId64 " in %" PRId32 "-D", label, all, dims);
    if (nonfinite)
        summary(" (%" PRId64 " not finite, with no neighbours)", nonfinite);
    summary("\n");
}

static void describe_columns(const char *key, const sheaf_cloud_details *file, int32_t dims) {
    if (!file->columns[0])
        return;
    json_open(key, '[');
    for (int axis = 0; axis < dims; axis++) {
        json_whole(NULL, file->columns[axis]);
        summary("%s%" PRId32, axis ? ", " : "columns  ", file->columns[axis]);
        if (*file->names[axis]) {
            summary(" (");
            summary_name(file->names[axis]);
            summary(")");
        }
    }
    json_close(']');
    summary("\n");
}

/* The flag may be why there are few points, or none. */
static void describe_classes(flag_id id, int64_t points) {
    const flag *classes = &reading_flags[id][CLASSES];
    if (classes->given)
        summary("         %s %s %s\n", points ? "only those of" : "no point is of", classes->name,
                classes->given);
}

static void describe_batch(const inputs *in) {
    if (in->frames[CLOUD]) {
        json_whole("frames", in->frames[CLOUD]);
        summary("frames   %" PRId64 "%s\n", in->frames[CLOUD],
                is_batch_of_frames(in) ? ", each a cloud of its own" : "");
    }
    if (in->batches)
        json_whole("batches", in->batches);
    if (given(BATCHES))
        summary("batches  %" PRId64 "\n", in->batches);
}

static void describe_cells(const inputs *in) {
    char axes[MAX_DIMS + 1] = {0};
    for (int axis = 0, count = 0; axis < MAX_DIMS; axis++)
        if (in->periodic >> axis & 1)
            axes[count++] = (char)('x' + axis);
    json_text("periodic", *axes ? axes : "none");
    summary("periodic %s", *axes ? axes : "none");
    if (in->periodic_axes && (given(CELLS) ? in->batches : in->frames[CLOUD])) {
        int64_t repeating = 0;
        for (const uint8_t *a = in->periodic_axes; a < in->periodic_axes + in->batches * MAX_DIMS;
             a += MAX_DIMS)
            repeating += a[0] || a[1] || a[2];
        json_whole("periodic_clouds", repeating);
        summary(" at most, in %" PRId64 " of them, each in its own cell", repeating);
    } else if (*axes && has_own_cells(in)) {
        summary(", in the file's Lattice");
    }
    summary("\n");
}

static void describe_inputs(const job *j) {
    const inputs *in = &j->in;
    bool separate = given(QUERIES) || given(BOXES);
    int64_t lost = j->totals.nonfinite_points;
    int64_t lost_rows = separate ? j->totals.nonfinite_queries : lost;
    describe_points("points", in->points, lost, in->dims);
    describe_classes(CLOUD, in->points);
    describe_columns("columns", &in->details[CLOUD], in->dims);
    if (separate)
        describe_points(given(BOXES) ? "boxes" : "queries", in->rows, lost_rows, in->dims);
    if (given(QUERIES))
        describe_classes(QUERIES, in->rows);
    describe_columns("query_columns", &in->details[QUERIES], in->dims);
    json_whole("points", in->points);
    json_whole("finite", in->points - lost);
    json_whole("queries", in->rows);
    json_whole("finite_queries", in->rows - lost_rows);
    json_whole("dims", in->dims);
    describe_batch(in);
    if (given(CELL) || given(CELLS) || has_own_cells(in))
        describe_cells(in);
    if (given(RADIUS))
        json_real("radius", j->request->radius);
    if (given(K))
        json_whole("k", j->request->k);
}

static void describe_run(const command *c, const job *j) {
    const char *tree = choice_word(TREES, j->builder);
    const char *device = choice_word(DEVICES, sheaf_context_device(j->ctx));
    double seconds = j->build_seconds + j->search_seconds + j->sharing_seconds, ms = 1000;
    if (!c->treeless)
        json_text("tree", tree);
    json_text("device", device);
    json_text("device_name", sheaf_context_name(j->ctx));
    json_whole("threads", sheaf_context_threads(j->ctx));
    json_seconds("seconds", seconds);
    json_seconds("read_seconds", j->read_seconds);
    json_seconds("build_seconds", j->build_seconds);
    json_seconds("search_seconds", j->search_seconds);
    json_seconds("write_seconds", j->write_seconds);

    if (j->left_gpu)
        json_text("no_gpu", "it ran out of memory");
    summary("device   %s (%s)%s\n", device, sheaf_context_name(j->ctx),
            j->left_gpu ? ", since the GPU ran out of memory" : "");
    const char *no_gpu = sheaf_context_no_gpu(j->ctx);
    if (no_gpu) {
        json_text("no_gpu", no_gpu);
        summary("         %s\n", no_gpu);
    }
    summary("time     %.1f ms", seconds * ms);
    if (!c->treeless)
        summary(" (%s build %.1f, search %.1f)", tree, j->build_seconds * ms,
                j->search_seconds * ms);
    summary(", after %.1f ms to read\n", j->read_seconds * ms);
    if (!c->arrays)
        return;
    summary("output   ");
    summary_name(j->format ? flags[OUTPUT].given : "none; -o PATH saves the result");
    if (j->format)
        summary(", written in %.1f ms", j->write_seconds * ms);
    summary("\n");
    if (j->format && j->result.source && j->in.details[query_input()].has_cell) {
        json_truth("cells_saved", false);
        summary("         without the Lattice and pbc, for which a %s file has no place\n",
                j->format->extension);
    }
}

outcome describe_job(const command *c, const job *j) {
    TRY(report_begin(given(JSON)));
    if (takes_cloud(c))
        describe_inputs(j);
    c->describe(j);
    if (!c->own_trees)
        describe_run(c, j);
    if (given(PLOT)) {
        summary("plot     ");
        summary_name(flags[PLOT].given);
        summary("\n");
    }
    return report_end();
}
