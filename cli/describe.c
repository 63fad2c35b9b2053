/* The parts of the report that commands share. */
#include "commands/commands.h"
#include "report.h"

#include <inttypes.h>

static void describe_points(const char *label, int64_t all, int64_t nonfinite, int32_t dims) {
    summary("%-9s%" PRId64 " in %" PRId32 "-D", label, all, dims);
    if (nonfinite)
        summary(" (%" PRId64 " not finite, with no neighbours)", nonfinite);
    summary("\n");
}

static void describe_inputs(const job *j) {
    const inputs *in = &j->in;
    bool separate = given(QUERIES) || given(BOXES);
    int64_t lost = j->totals.nonfinite_points;
    int64_t lost_rows = separate ? j->totals.nonfinite_queries : lost;
    describe_points("points", in->points, lost, in->dims);
    if (separate)
        describe_points(given(BOXES) ? "boxes" : "queries", in->rows, lost_rows, in->dims);
    json_whole("points", in->points);
    json_whole("finite", in->points - lost);
    json_whole("queries", in->rows);
    json_whole("finite_queries", in->rows - lost_rows);
    json_whole("dims", in->dims);
    if (given(BATCHES)) {
        json_whole("batches", in->batches);
        summary("batches  %" PRId64 "\n", in->batches);
    }
    if (given(CELL)) {
        char axes[MAX_DIMS + 1] = {0};
        for (int axis = 0, count = 0; axis < MAX_DIMS; axis++)
            if (j->tree_options.periodic >> axis & 1)
                axes[count++] = (char)('x' + axis);
        json_text("periodic", *axes ? axes : "none");
        summary("periodic %s\n", *axes ? axes : "none");
    }
    if (given(RADIUS))
        json_real("radius", j->request->radius);
}

static void describe_run(const command *c, const job *j) {
    const char *tree = choice_word(TREES, j->builder);
    const char *device = choice_word(DEVICES, sheaf_context_device(j->ctx));
    double seconds = j->build_seconds + j->search_seconds + j->sharing_seconds, ms = 1000;
    json_text("tree", tree);
    json_text("device", device);
    json_text("device_name", sheaf_context_name(j->ctx));
    json_whole("threads", sheaf_context_threads(j->ctx));
    json_seconds("seconds", seconds);
    json_seconds("read_seconds", j->read_seconds);
    json_seconds("build_seconds", j->build_seconds);
    json_seconds("search_seconds", j->search_seconds);
    json_seconds("write_seconds", j->write_seconds);

    summary("device   %s (%s)\n", device, sheaf_context_name(j->ctx));
    summary("time     %.1f ms (%s build %.1f, search %.1f), after %.1f ms to read\n", seconds * ms,
            tree, j->build_seconds * ms, j->search_seconds * ms, j->read_seconds * ms);
    if (!c->arrays)
        return;
    summary("output   ");
    summary_name(j->format ? flags[OUTPUT].given : "none; -o PATH saves the result");
    if (j->format)
        summary(", written in %.1f ms", j->write_seconds * ms);
    summary("\n");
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
