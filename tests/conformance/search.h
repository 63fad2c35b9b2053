/* Putting a problem to the library, and judging its answer. */
#ifndef CONFORMANCE_SEARCH_H
#define CONFORMANCE_SEARCH_H

#include "oracle.h"

#define LIST ((request){0})
#define COUNTS ((request){.count_only = true})
#define EVERYTHING ((request){.distances = true, .shifts = true, .vectors = true})
#define NEAREST_FIRST ((request){.distances = true, .sort = SHEAF_SORT_DISTANCE})

static inline bool has_counts(request ask) {
    return ask.count_only || ask.cap;
}

static inline bool is_narrow(request ask) {
    return ask.dtype == SHEAF_FLOAT32;
}

/* Every valid mix of counts, distances and sorts. Those from REQUESTS_WITH_SELF on exclude self. */
enum { REQUESTS_WITH_SELF = 7, REQUESTS = 2 * REQUESTS_WITH_SELF };
request request_number(int number);

/* How the caller holds its coordinates. The flags mean nothing to a CPU target. */
typedef struct input {
    layout layout;
    bool device_points, device_queries;
    bool device_batch; /* Offsets, numbers and cells. A search by box takes none of these. */
    bool numbered;     /* A batch is given by the cloud of each point. */
    bool lazy;         /* With no choice of builder. */
    bool uncounted;    /* A lazy tree of numbered points and queries is not told how many clouds. */
} input;

#define HOST_INPUT ((input){.layout = PACKED})
#define NATIVE_INPUT ((input){.layout = PACKED, .device_points = true, .device_queries = true})

/* A batch's offsets, or else its numbers. */
typedef struct placed_batch {
    sheaf_array offsets, numbers;
} placed_batch;

/* A problem's tree on one target, with a result that its searches reuse. */
typedef struct trial {
    const target *target;
    problem *problem;
    input input;
    placed points; /* Kept only for a lazy tree. */
    placed queries, upper, radii;
    sheaf_array types, cells, periodic_axes;
    placed_batch batch, query_batch;
    sheaf_tree *tree;
    sheaf_rows rows;
} trial;

/* Builds the tree and returns the status. Call trial_close whatever it is. */
sheaf_status trial_build(trial *t, const target *on, problem *p, input in);
void trial_close(trial *t);

/* The same, where anything but success fails the test. */
bool trial_open(trial *t, const target *on, problem *p, input in);

/* Completes a request, and makes it the situation that failures report. */
sheaf_radius_options trial_options(const trial *t, request ask);

/* The same for a problem of the other two kinds. */
sheaf_nearest_options trial_nearest_options(const trial *t, request ask);
sheaf_box_options trial_box_options(const trial *t, request ask);

/* The problem's kind of search, into t->rows or into buffers. */
sheaf_status trial_search(trial *t, request ask);
sheaf_status trial_search_into(const trial *t, request ask, const sheaf_buffers *buffers,
                               sheaf_totals *totals);

/* Compares t->rows with the oracle. */
bool trial_judge(const trial *t, request ask);

/* Searches, then judges. */
bool trial_check(trial *t, request ask);

/* Checks each request on every target. */
void check_requests(problem *p, input in, const request *asks, int count);

/* Checks a list, the counts, and `extra` other requests drawn at random, on every target. */
void check_problem(problem *p, int extra);

/* Searches into buffers that are too small, of a size and form drawn at random. */
void check_short_buffers(const trial *t, request ask);

/* Searches in chunks, of a budget drawn at random, which must be the rows of the owned result. */
void check_streamed(trial *t, request ask);

/* A copy of a result's arrays in host memory, to be freed with answer_free. The first leaves out
 * the shifts and the vectors, whose size it cannot know. */
sheaf_rows answer_fetch(const sheaf_rows *rows, void *stream);
sheaf_rows trial_fetch(const trial *t);
void answer_free(sheaf_rows *answer);

/* Compares host arrays with the oracle. Only the leading rows that fit in `capacity` are stored.
 * Give INT64_MAX for a result that the library sized. */
bool answer_judge(problem *p, request ask, const sheaf_rows *answer, int64_t capacity);

/* Compares an edge list, whose second line starts at `line`, with the stored rows. */
bool edges_judge(const sheaf_rows *rows, sheaf_edges order, const int64_t *edges, int64_t line);

#endif
