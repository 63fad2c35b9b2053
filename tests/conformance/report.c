/* Choosing tests, and counting and printing what became of them. */
#include "harness.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FAILURES_SHOWN = 3, EXIT_SKIPPED = 77 };

const char *const scale_names[] = {"small", "normal", "full"};
settings run = {.scale = NORMAL, .filter = ""};
rng test_random;

static int passed, failed, skipped;
static char test_name[160];
static bool running;
static atomic_int failures;
static struct timespec started;
static _Thread_local char doing[600];

static void test_end(void) {
    if (running && failures) {
        failed++;
        printf("  failed checks: %d; rerun with --scale %s --seed %" PRIu64 " --filter \"%s\"\n",
               failures, scale_names[run.scale], run.seed, test_name);
    } else if (running) {
        passed++;
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (run.verbose)
            printf("ok %6.2f s  %s\n",
                   (double)(now.tv_sec - started.tv_sec) +
                       1e-9 * (double)(now.tv_nsec - started.tv_nsec),
                   test_name);
    }
    running = false;
    failures = 0;
    doing[0] = 0;
}

bool test_begin(scale least, const char *format, ...) {
    test_end();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(test_name, sizeof test_name, format, arguments);
    va_end(arguments);
    if (!strstr(test_name, run.filter))
        return false;
    if (run.scale < least) {
        report_skipped(test_name, least == FULL ? "--scale full" : "--scale normal");
        return false;
    }
    test_random = rng_stream(run.seed, 0);
    for (const char *c = test_name; *c; c++)
        test_random = rng_stream(test_random.state, (unsigned char)*c);
    clock_gettime(CLOCK_MONOTONIC, &started);
    running = true;
    return true;
}

void report_skipped(const char *what, const char *reason) {
    skipped++;
    printf("skipped: %s (%s)\n", what, reason);
}

void test_skip(const char *reason) {
    if (running && !failures) {
        report_skipped(test_name, reason);
        running = false;
    }
}

int report_totals(void) {
    test_end();
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed ? 1 : passed ? 0 : EXIT_SKIPPED;
}

static void name_the_test(int number) {
    const char *parts[] = {"stopped in: ", test_name, "\n  ", doing, "\n"};
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (write(STDERR_FILENO, parts[i], strnlen(parts[i], sizeof doing)) < 0)
            break;
    raise(number);
}

void report_signals(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM, SIGINT};
    struct sigaction action = {.sa_handler = name_the_test, .sa_flags = SA_RESETHAND}, before;
    for (int i = 0; i < COUNT_OF(fatal); i++) /* A sanitizer's handler says more: leave it. */
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}

void situation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(doing, sizeof doing, format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    int earlier = failures++;
    if (earlier >= FAILURES_SHOWN)
        return;
    char message[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!earlier)
        printf("FAILED: %s\n", test_name);
    printf("  %s\n    %s\n", doing, message);
}

bool expect_equal(const char *what, int64_t actual, int64_t expected) {
    return EXPECT(actual == expected, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

bool expect_at_most(const char *what, int64_t actual, int64_t most) {
    return EXPECT(actual <= most, "%s is %" PRId64 ", more than %" PRId64, what, actual, most);
}

bool expect_ok(const sheaf_context *ctx, sheaf_status status) {
    return EXPECT(status == SHEAF_OK, "status %d: %s", status, sheaf_last_error(ctx));
}

bool expect_refusal(sheaf_status status, const char *message, sheaf_status expected,
                    const char *cause) {
    return EXPECT(status == expected && strcasestr(message, cause) && !strchr(message, '\n'),
                  "wanted status %d and one line about '%s', got %d: %s", expected, cause, status,
                  status ? message : "");
}

bool expect_refused(const target *on, sheaf_status status, const char *cause) {
    return expect_refusal(status, sheaf_last_error(on->ctx), SHEAF_ERROR_ARGUMENT, cause);
}
