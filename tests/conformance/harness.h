/* Tests, the targets that each runs on, and the reporting of failures. */
#ifndef CONFORMANCE_HARNESS_H
#define CONFORMANCE_HARNESS_H

#include "../support/device.h"
#include "../support/host.h"
#include "../support/random.h"
#include "sheaf/sheaf.h"

#include <inttypes.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* A device, instruction set and builder, with a context for them. */
typedef struct target {
    char name[32];
    bool gpu;
    bool primary; /* One target of each device is: costly tests of shared code run only there. */
    sheaf_builder builder;
    sheaf_context_options options;
    sheaf_context *ctx;
} target;

#define FOR_EACH_TARGET(t) for (const target *(t) = targets; (t) < targets + target_count; (t)++)
#define FOR_EACH_TYPE(type)                                                                        \
    for (sheaf_type(type) = SHEAF_FLOAT32; (type) <= SHEAF_FLOAT64; (type)++)
#define FOR_EACH_STRATEGY(s) for (sheaf_strategy(s) = 0; (s) <= SHEAF_STRATEGY_SINGLE_PASS; (s)++)

enum { MAX_TARGETS = 8 };
extern target targets[MAX_TARGETS];
extern int target_count;

/* Adds every target of a device, and reports those that this machine lacks as skipped. */
void targets_open(sheaf_device device);
void targets_close(void);

/* A target like `model`, with a context of its own made from `options`, on `options.stream`. */
target target_with(const target *model, sheaf_context_options options);
target target_on_threads(const target *model, int threads);

/* How often the target's context has taken memory, on the host and the device together. */
int64_t target_allocations(const target *t);

/* The memory that the target's device works in, or its host's. */
space target_space(const target *t, bool native);

typedef enum scale { SMALL, NORMAL, FULL } scale;
extern const char *const scale_names[FULL + 1];

typedef struct settings {
    scale scale;
    const char *filter;
    uint64_t seed;
    bool verbose;
} settings;
extern settings run;

/* Ends the current test and returns whether the named one is to run. It starts `test_random` from
 * the name and the seed, so a test sees the same numbers whichever others run. */
PRINTF_LIKE(2) bool test_begin(scale least, const char *format, ...);
extern rng test_random;

static inline int64_t draw(int64_t bound) {
    return rng_below(&test_random, bound);
}

/* A whole test: on the primary target of each device, or on that of the GPU alone. */
void test_devices(scale least, const char *name, void (*test)(const target *));
void test_gpu(scale least, const char *name, void (*test)(const target *));

/* A whole test, with each type of coordinate. At the small scale it has one, drawn at random. */
void test_types(const char *name, void (*test)(sheaf_type));

/* Counts the current test as skipped, unless it has failed. */
void test_skip(const char *reason);

/* Counts as skipped something that is not a test. */
void report_skipped(const char *what, const char *reason);

/* Ends the last test, prints the totals and returns the exit status. */
int report_totals(void);

/* Names the test and situation on stderr if the program crashes or is stopped. */
void report_signals(void);

/* What this thread is doing, to be printed with a failure. */
PRINTF_LIKE(1) void situation(const char *format, ...);

/* Fails the current test, from any thread. */
PRINTF_LIKE(1) void fail(const char *format, ...);

/* These yield whether the check held. */
#define EXPECT(condition, ...) ((condition) || (fail(__VA_ARGS__), false))
#define EXPECT_EQUAL(actual, expected) expect_equal(#actual, (int64_t)(actual), (int64_t)(expected))
#define EXPECT_AT_MOST(actual, most) expect_at_most(#actual, (int64_t)(actual), (int64_t)(most))
bool expect_equal(const char *what, int64_t actual, int64_t expected);
bool expect_at_most(const char *what, int64_t actual, int64_t most);
bool expect_ok(const sheaf_context *ctx, sheaf_status status);

/* A refusal has its status, and a message of one line in which `cause` stands. */
bool expect_refusal(sheaf_status status, const char *message, sheaf_status expected,
                    const char *cause);

/* The same for SHEAF_ERROR_ARGUMENT from the target's context. */
bool expect_refused(const target *on, sheaf_status status, const char *cause);

/* The suites, one to a file. */
void test_known_answers(void);
void test_random_clouds(void);
void test_combinations(void);
void test_small(void);
void test_boundary(void);
void test_shapes(void);
void test_row_lengths(void);
void test_row_forms(void);
void test_ties(void);
void test_extremes(void);
void test_measures(void);
void test_measure_limits(void);
void test_dimensions(void);
void test_buffers(void);
void test_sharing(void);
void test_stopping(void);
void test_memory(void);
void test_allocator(void);
void test_work(void);
void test_tree(void);
void test_tree_order(void);
void test_batches(void);
void test_search_work(void);
void test_nearest(void);
void test_arguments(void);
void test_search_arguments(void);
void test_centres(void);
void test_clusters(void);
void test_moments(void);
void test_pairs(void);
void test_answer_faults(void);
void test_thin(void);
void test_filters(void);
void test_strategy(void);
void test_row_streams(void);
void test_visitors(void);
void test_query(void);
void test_collect(void);
void test_collect_faults(void);
void test_collect_memory(void);
void test_collect_stream(void);
void test_cpu_producers(void);
void test_chunks(void);
void test_compile(void);
void test_array_select(void);
void test_array_sums(void);
void test_array_histogram(void);
void test_array_arguments(void);
void test_large(void);

/* Leaves the process with no use of the GPU, so it comes after the targets are closed. */
void test_lost_device(void);

#endif
