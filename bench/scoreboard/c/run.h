/* A run is one job of the scoreboard, done in C: named arguments go in, and named arrays come out.
 * It keeps its context, tree and result from one repeat to the next, as a program would. */
#ifndef BENCH_SCOREBOARD_RUN_H
#define BENCH_SCOREBOARD_RUN_H

#include "sheaf/sheaf.h"
#include "support/host.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MOST_VALUES = 16 };

/* An argument or an output. A number is a float64 array of one, and text is an array of bytes.
 * native.py has the same struct. */
typedef struct value {
    const char *name;
    const void *data;
    int64_t count, width;
    sheaf_type type;
} value;

typedef struct run {
    sheaf_context *ctx;
    sheaf_memory memory; /* That of the context's device. */
    sheaf_tree *tree;
    bool for_nearest; /* Of its tree. An argument `k` says so too. */
    sheaf_rows rows;
    void *state; /* A call's own, which `release` frees. */
    void (*release)(void *state);

    value arguments[MOST_VALUES], outputs[MOST_VALUES];
    void *copies[MOST_VALUES]; /* Of the arguments, on the device. */
    bool read[MOST_VALUES];
    int argument_count, output_count;
    sheaf_error error; /* For a failure that is not the context's. */
} run;

/* Reading arguments. One that the job lacks is zero or NULL, as in sheaf's options. One that no
 * call reads is an error. Points and arrays are copied to the device when they are first read. */
double number(run *r, const char *name);
bool flag(run *r, const char *name);
int choice(run *r, const char *name, const char *const *words, int count);
value on_host(run *r, const char *name);
sheaf_points points(run *r, const char *name);
sheaf_array array(run *r, const char *name);

/* Names an output, unless `data` is NULL. It has `count` items of `width` numbers. */
void give(run *r, const char *name, const void *data, int64_t count, int width, sheaf_type type);

/* An output in the device's memory, which is allocated when it is first asked for. */
void *output(run *r, const char *name, int64_t count, int width, sheaf_type type);

/* A call does the whole job once. GPU work is on stream 0, and need not have finished. */
typedef sheaf_status call(run *r);
call graph_radius, cell_list_radius, plain_thin, nanoflann_radius, nanoflann_knn;

/* NULL if this build has none of that name. */
call *find_call(const char *name);

#ifdef __cplusplus
}
#endif
#endif
