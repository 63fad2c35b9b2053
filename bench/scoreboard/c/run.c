#include "run.h"

#include "common/clouds.h"
#include "common/measure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int find(const value *values, int count, const char *name) {
    int at = 0;
    while (at < count && strcmp(values[at].name, name) != 0)
        at++;
    return at;
}

static void *device_block(run *r, value v) {
    bool wide = v.type == SHEAF_FLOAT64 || v.type == SHEAF_INT64;
    void *block;
    if (sheaf_memory_allocate(r->ctx, (size_t)(v.count * v.width) * (wide ? 8 : 4), v.data, &block))
        die("%s: %s", v.name, sheaf_last_error(r->ctx));
    return block;
}

value on_host(run *r, const char *name) {
    int at = find(r->arguments, r->argument_count, name);
    if (at == r->argument_count)
        return (value){0};
    r->read[at] = true;
    return r->arguments[at];
}

static value on_device(run *r, const char *name) {
    value v = on_host(r, name);
    if (v.data) {
        void **copy = &r->copies[find(r->arguments, r->argument_count, name)];
        v.data = *copy = *copy ? *copy : device_block(r, v);
    }
    return v;
}

double number(run *r, const char *name) {
    const double *given = on_host(r, name).data;
    return given ? *given : 0;
}

bool flag(run *r, const char *name) {
    return number(r, name) != 0;
}

int choice(run *r, const char *name, const char *const *words, int count) {
    const char *word = on_host(r, name).data;
    return word ? choose(name, word, words, count) : 0;
}

sheaf_points points(run *r, const char *name) {
    value v = on_device(r, name);
    return (sheaf_points){.data = v.data,
                          .count = v.count,
                          .dims = (int32_t)v.width,
                          .type = v.type,
                          .memory = v.data ? r->memory : SHEAF_MEMORY_DEFAULT};
}

sheaf_array array(run *r, const char *name) {
    sheaf_points p = points(r, name);
    return (sheaf_array){
        .data = p.data, .count = p.count * p.dims, .type = p.type, .memory = p.memory};
}

void give(run *r, const char *name, const void *data, int64_t count, int width, sheaf_type type) {
    if (!data)
        return;
    int at = find(r->outputs, r->output_count, name);
    r->output_count += at == r->output_count;
    r->outputs[at] = (value){name, data, count, width, type};
}

void *output(run *r, const char *name, int64_t count, int width, sheaf_type type) {
    int at = find(r->outputs, r->output_count, name);
    if (at == r->output_count)
        give(r, name, device_block(r, (value){name, NULL, count, width, type}), count, width, type);
    return (void *)r->outputs[at].data;
}

/* The rest is what native.py calls. */
double scoreboard_cloud(const char *kind, int64_t count, uint64_t seed, const float *tile,
                        int64_t tile_count, float *xyz);
bool scoreboard_has(const char *name);
run *scoreboard_open(bool gpu, const value *arguments, int count, sheaf_error *error);
sheaf_status scoreboard_time(run *r, const char *name, double *ms, sheaf_error *error);
const value *scoreboard_output(const run *r, int at);
sheaf_status scoreboard_copy(run *r, void *to, const void *from, size_t bytes);
size_t scoreboard_peak(const run *r);
void scoreboard_close(run *r);

/* Returns the cloud's radius. */
double scoreboard_cloud(const char *kind, int64_t count, uint64_t seed, const float *tile,
                        int64_t tile_count, float *xyz) {
    cloud c = {choose("cloud", kind, cloud_names, CLOUDS), count, seed, tile, tile_count};
    cloud_fill(&c, 0, count, xyz);
    return cloud_radius(&c);
}

bool scoreboard_has(const char *name) {
    return find_call(name) != NULL;
}

/* The arguments' names and data are borrowed until the run is closed. */
run *scoreboard_open(bool gpu, const value *arguments, int count, sheaf_error *error) {
    static const char *const SIMDS[] = {"auto", "portable", "avx2", "avx512"};
    if (count > MOST_VALUES)
        die("a job has at most %d arguments", MOST_VALUES);
    run *r = allocate(1, sizeof *r);
    r->argument_count = count;
    memcpy(r->arguments, arguments, (size_t)count * sizeof *arguments);
    if (sheaf_context_create(&SHEAF_CONTEXT(.device = gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU,
                                            .simd = choice(r, "simd", SIMDS, COUNT_OF(SIMDS))),
                             &r->ctx, error)) {
        free(r);
        return NULL;
    }
    r->memory = sheaf_context_memory(r->ctx);
    return r;
}

/* Does the job once. The time ends when the device is idle. */
sheaf_status scoreboard_time(run *r, const char *name, double *ms, sheaf_error *error) {
    call *work = find_call(name);
    double start = idle_at(false);
    sheaf_status status = work(r);
    if (status == SHEAF_OK)
        status = sheaf_context_wait(r->ctx);
    *ms = idle_at(false) - start;

    snprintf(error->message, sizeof error->message, "%s",
             *r->error.message ? r->error.message : sheaf_last_error(r->ctx));
    for (int at = 0; at < r->argument_count; at++)
        if (!r->read[at] && (status == SHEAF_OK || status == SHEAF_ERROR_ARGUMENT)) {
            snprintf(error->message, sizeof error->message, "%s in calls.c has no option %s", name,
                     r->arguments[at].name);
            return SHEAF_ERROR_UNAVAILABLE;
        }
    return status;
}

const value *scoreboard_output(const run *r, int at) {
    return at < r->output_count ? &r->outputs[at] : NULL;
}

sheaf_status scoreboard_copy(run *r, void *to, const void *from, size_t bytes) {
    return sheaf_memory_copy(r->ctx, to, from, bytes);
}

size_t scoreboard_peak(const run *r) {
    return sheaf_context_usage(r->ctx, r->memory).peak;
}

void scoreboard_close(run *r) {
    if (r->state)
        r->release(r->state);
    sheaf_rows_free(&r->rows);
    sheaf_tree_destroy(r->tree);
    sheaf_context_destroy(r->ctx);
    free(r);
}
