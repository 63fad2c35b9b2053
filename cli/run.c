/* The flow of every command on one machine: check the flags, take the output, read, build, search,
 * write, publish and report. */
#include "break_even.h"
#include "job.h"
#include "output/output.h"
#include "progress.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static outcome read_tiles(job *j) {
    tile_run run = {.list = &j->tiles, .count = j->tiles.count};
    outcome read = tile_run_read(&run, &j->request->reading[CLOUD]);
    if (read == DONE)
        read = tile_run_join(&run, &j->in);
    j->in.points = j->in.rows = run.points;
    tile_run_free(&run);
    return read;
}

/* A file of points takes their attributes from the files that they came from. */
static void name_sources(job *j) {
    flag_id id = query_input();
    bool tiled = id == CLOUD && given(TILES);
    j->result.sources = tiled ? (const char *const *)j->tiles.paths : &flags[id].given;
    j->result.source_count = tiled ? j->tiles.count : 1;
    j->result.reading = &j->request->reading[id];
}

static outcome read_inputs(job *j) {
    bool typed = isatty(STDIN_FILENO) && piped_input();
    progress_stage(typed ? "" : "reading", NULL);
    if (given(TILES))
        TRY(read_tiles(j));
    TRY(inputs_read(j->request, &j->in));
    name_sources(j);
    return fit_job(j);
}

/* The job starts with a context on the CPU. */
static outcome choose_device(const command *c, job *j) {
    const request *r = j->request;
    if (r->device == SHEAF_DEVICE_CPU ||
        (r->device == SHEAF_DEVICE_AUTO &&
         (c->treeless || (given(NORM) && r->norm != 2) ||
          !gpu_pays(r, &j->in, sheaf_context_threads(j->ctx), has(&j->result, INDICES)))))
        return DONE;
    progress_stage("starting the GPU", NULL);
    return start_device(j, r->device, 0);
}

sheaf_error search_error(const job *j, const sheaf_context *ctx) {
    const char *message = sheaf_last_error(ctx), *word = strstr(message, "cloud ");
    const char *number = word ? word + strlen("cloud ") : "";
    int digits = (int)strspn(number, "0123456789");
    sheaf_error error;
    if (digits && is_batch_of_frames(&j->in))
        snprintf(error.message, sizeof error.message, "%.*sframe %.*s (counting from 0)%s",
                 (int)(word - message), message, digits, number, number + digits);
    else
        snprintf(error.message, sizeof error.message, "%s", message);
    return error;
}

outcome check_search(job *j, sheaf_status status) {
    j->status = status;
    return status ? FAIL("%s: %s", flags[CLOUD].given, search_error(j, j->ctx).message) : DONE;
}

static outcome build(job *j) {
    sheaf_points points = input_points(&j->in, CLOUD);
    TRY(check_search(j, sheaf_tree_build(j->ctx, points, &j->tree_options, &j->tree)));
    j->builder = sheaf_tree_builder(j->tree);
    /* Waiting keeps a GPU's build out of the time of the search. */
    return check_search(j, sheaf_context_wait(j->ctx));
}

static outcome finish_writing(job *j) {
    const result *r = &j->result;
    progress_stage("writing", NULL);
    if (!has(r, OFFSETS))
        TRY(write_whole_table(j->format, r));
    else if (j->format->end_rows)
        TRY(j->format->end_rows(r, j->totals.needed));
    return output_finish();
}

static bool may_leave_gpu(const job *j) {
    return j->request->device == SHEAF_DEVICE_AUTO &&
           sheaf_context_device(j->ctx) == SHEAF_DEVICE_GPU;
}

static outcome prepare_tree(const command *c, job *j) {
    progress_stage("building the tree", NULL);
    TRY(timed(build, j, &j->build_seconds));
    /* The tree has its own copy, and the result can use the room. */
    if (!c->keeps_cloud && !may_leave_gpu(j) &&
        (given(QUERIES) || !(j->result.source || given(PLOT)))) {
        sheaf_cloud_destroy(j->in.clouds[CLOUD]);
        j->in.clouds[CLOUD] = NULL;
    }
    return DONE;
}

static outcome build_and_search(const command *c, job *j) {
    if (!c->own_trees && !c->treeless)
        TRY(prepare_tree(c, j));
    progress_stage("searching", j->ctx);
    return c->search ? timed(c->search, j, &j->search_seconds) : DONE;
}

/* With --device auto, a GPU that runs out of memory hands the whole job to the CPU. */
static outcome search_on_gpu_or_cpu(const command *c, job *j) {
    char *complaint = NULL;
    hold_complaint(&complaint);
    outcome done = build_and_search(c, j);
    hold_complaint(NULL);
    j->left_gpu = done != DONE && j->status == SHEAF_ERROR_MEMORY;
    if (done != DONE && !j->left_gpu)
        complain("%s", complaint ? complaint : "out of memory");
    free(complaint);
    if (!j->left_gpu)
        return done;
    progress_stage("leaving the GPU", NULL);
    release_search(j);
    if (j->format)
        TRY(output_restart());
    TRY(start_device(j, SHEAF_DEVICE_CPU, 0));
    return build_and_search(c, j);
}

static outcome compute(const command *c, job *j) {
    if (takes_cloud(c))
        TRY(timed(read_inputs, j, &j->read_seconds));
    j->tree_options.for_nearest = c->nearest && (given(K) || !given(RADIUS));
    TRY(start_device(j, SHEAF_DEVICE_CPU, 0));
    if (!c->own_trees)
        TRY(choose_device(c, j));
    TRY(may_leave_gpu(j) ? search_on_gpu_or_cpu(c, j) : build_and_search(c, j));
    j->search_seconds -= j->write_seconds; /* Rows are written as they are found. */
    if (j->format)
        TRY(timed(finish_writing, j, &j->write_seconds));
    if (given(PLOT))
        TRY(draw_plot(c, j));
    return describe_job(c, j);
}

static outcome run(const command *c, job *j) {
    if (given(TILES))
        TRY(tile_list_read(flags[CLOUD].given, &j->tiles));
    TRY(open_output(c, j));
    progress_start();
    outcome computed = compute(c, j);
    progress_stop();
    release_job(j); /* Publishing forks, which is quick only for a small process. */
    TRY(computed);
    return publish_job(j);
}

outcome run_command(const command *c, char **arguments) {
    request r = {0};
    job j = {0};
    TRY(begin_job(c, arguments, &r, &j));
    return end_job(&j, run(c, &j));
}
