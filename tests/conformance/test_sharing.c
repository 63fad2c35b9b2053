/* Threads, and what may be shared between contexts or outlive them. */
#include "search.h"

#include <fenv.h>

enum { SEARCHERS = 3 };

static void any_thread_count(const target *model, problem *p) {
    static const int counts[] = {1, 3, 8, 37};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        sheaf_context_options options = model->options;
        options.threads = counts[i];
        target on = target_with(model, options);
        trial t;
        if (trial_open(&t, &on, p, HOST_INPUT) &&
            EXPECT_EQUAL(sheaf_context_threads(on.ctx), counts[i]))
            trial_check(&t, i % 2 ? NEAREST_FIRST : LIST);
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
    }
}

static void thread_counts(void) {
    if (targets[0].gpu) {
        test_skip("a test of the CPU");
        return;
    }
    problem p = problem_of_shape(NESTED, run.scale == SMALL ? 36000 : 140000, 3, SHEAF_FLOAT32, 4);
    FOR_EACH_TARGET (on)
        if (!on->gpu && on->options.simd == targets[0].options.simd)
            any_thread_count(on, &p);
    problem_free(&p);
}

/* Searches a tree from a new context on the same device, with a stream of its own. */
static void search_from_new_context(const trial *built, int request_at) {
    sheaf_context_options options = built->target->options;
    options.stream = built->target->gpu ? stream_create() : NULL;
    options.threads = 2;
    options.simd = request_at % 2 ? SHEAF_SIMD_PORTABLE : SHEAF_SIMD_AUTO;
    target on = target_with(built->target, options);
    trial t = {
        .target = &on, .problem = built->problem, .input = built->input, .tree = built->tree};
    trial_check(&t, request_number(request_at));
    trial_check(&t, LIST);
    sheaf_rows_free(&t.rows);
    sheaf_context_destroy(on.ctx);
    stream_destroy(options.stream);
}

static void searcher(void *built, int64_t begin, int64_t end) {
    search_from_new_context(built, (int)(4 * begin + end));
}

static void one_tree_many_contexts(const target *on, problem *p) {
    trial t;
    if (trial_open(&t, on, p, NATIVE_INPUT))
        parallel_for(SEARCHERS, SEARCHERS, 1, searcher, &t);
    trial_close(&t);
}

/* The context builds more trees while other threads free its earlier ones. */
static void close_or_open(void *data, int64_t begin, int64_t end) {
    trial *trials = data;
    if (end < SEARCHERS)
        trial_close(&trials[begin]);
    else if (trial_open(&trials[begin], trials[0].target, trials[0].problem, NATIVE_INPUT))
        trial_check(&trials[begin], LIST);
}

static void freed_from_other_threads(const target *on, problem *p) {
    trial trials[SEARCHERS];
    for (int i = 0; i < SEARCHERS - 1; i++)
        if (trial_open(&trials[i], on, p, NATIVE_INPUT))
            trial_check(&trials[i], LIST);
    parallel_for(SEARCHERS, SEARCHERS, 1, close_or_open, trials);
    trial_close(&trials[SEARCHERS - 1]);
}

static void outlive_the_context(const target *model, problem *p) {
    sheaf_context_options options = model->options;
    options.stream = model->gpu ? stream_create() : NULL;
    target on = target_with(model, options);
    trial t;
    bool searched =
        trial_open(&t, &on, p, NATIVE_INPUT) && expect_ok(on.ctx, trial_search(&t, NEAREST_FIRST));
    sheaf_context_destroy(on.ctx);
    stream_destroy(options.stream);
    t.target = model;
    if (searched && trial_judge(&t, NEAREST_FIRST))
        trial_check(&t, LIST); /* Reuses the orphaned tree and result. */
    trial_close(&t);
}

static void default_stream(const target *model, problem *p) {
    sheaf_context_options options = model->options;
    options.stream = NULL;
    target on = target_with(model, options);
    trial t;
    if (trial_open(&t, &on, p, NATIVE_INPUT) && trial_check(&t, NEAREST_FIRST))
        expect_ok(on.ctx, sheaf_context_wait(on.ctx));
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
}

static void on_each_target(void (*test)(const target *, problem *)) {
    problem p = problem_of_shape(CLUSTERED, run.scale == SMALL ? 400 : 5000, 3, SHEAF_FLOAT32, 15);
    FOR_EACH_TARGET (on)
        test(on, &p);
    problem_free(&p);
}

/* The oracle works in the default mode, so only the search is made in another. */
static void search_in_mode(problem p, void (*set_mode)(void)) {
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT)) {
            sheaf_radius_options options = trial_options(&t, NEAREST_FIRST);
            set_mode();
            int rounding = fegetround();
            sheaf_status status = sheaf_search_radius(on->ctx, t.tree, &options, &t.rows);
            bool restored = fegetround() == rounding;
            fesetenv(FE_DFL_ENV);
            EXPECT(restored, "the caller's rounding was not restored");
            if (expect_ok(on->ctx, status))
                trial_judge(&t, NEAREST_FIRST);
        }
        trial_close(&t);
    }
    problem_free(&p);
}

static void round_down(void) {
    fesetround(FE_DOWNWARD);
}

/* As linking with -ffast-math does. */
static void flush_to_zero(void) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

static problem steps_of(double step, double radius) {
    cloud points = cloud_of_zeros(200, 1, SHEAF_FLOAT64);
    for (int i = 0; i < points.count; i++)
        points.at[i][0] = step * i;
    return problem_of(points, radius);
}

void test_sharing(void) {
    if (test_begin(SMALL, "contexts: the caller's floating-point mode changes nothing")) {
        search_in_mode(steps_of(0.1, 0.3), round_down);
        search_in_mode(steps_of(1e-155, 1e-156), flush_to_zero);
    }
    if (test_begin(SMALL, "threads: any number gives the same rows"))
        thread_counts();
    if (test_begin(SMALL, "threads: several contexts search one tree at once"))
        on_each_target(one_tree_many_contexts);
    if (test_begin(SMALL, "threads: any may free trees and rows while their context works"))
        on_each_target(freed_from_other_threads);
    if (test_begin(SMALL, "contexts: trees and rows outlive theirs, and its stream"))
        on_each_target(outlive_the_context);
    if (test_begin(SMALL, "contexts: the default stream serves"))
        on_each_target(default_stream);
}
