/* Producers given as text. Each compilation takes about a second, so there are few. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char producers_text[];

static const char misspelt[] = "#include <sheaf/producer.h>\n"
                               "typedef SHEAF_EMITTER(int) ints;\n"
                               "\n"
                               "SHEAF_PURE void once(int64_t i, const int *data, ints *out) {\n"
                               "    sheaf_emit(out, *data + not_declared);\n"
                               "}\n"
                               "SHEAF_PRODUCER(wrong, once, int, ints);\n";

/* What a C file brings along, and a pointer as the record. Its one fault is that it defines no
 * producer, which spares compiling kernels. */
static const char everyday[] =
    "#include <sheaf/sheaf.h>\n#include <sheaf/collect.h>\n#include <sheaf/producer.h>\n"
    "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stddef.h>\n"
    "#include <stdint.h>\n#include <stdlib.h>\n"
    "typedef struct table { int64_t count; const int *values; } table;\n"
    "_Static_assert(offsetof(table, values) == 8 && CHAR_BIT == 8, \"layout\");\n"
    "_Static_assert(SIZE_MAX == (size_t)-1 && UINT32_C(0) - 1 == UINT_MAX, \"unsigned\");\n"
    "_Static_assert(INT_MAX == 2147483647 && INT_MIN == ~INT_MAX, \"int\");\n"
    "_Static_assert(FLT_MAX == 3.40282347e38f && DBL_MAX == 1.7976931348623157e308, \"most\");\n"
    "_Static_assert(FLT_MIN == 1.17549435e-38f && DBL_MIN == 2.2250738585072014e-308, \"least\");\n"
    "_Static_assert(FLT_EPSILON * (1 << 23) == 1 && DBL_EPSILON * (1LL << 52) == 1, \"step\");\n"
    "typedef SHEAF_EMITTER(const int *) pointers;\n"
    "SHEAF_PURE void point(int64_t i, const table *in, pointers *out) {\n"
    "    sheaf_emit_if(out, abs(in->values[i]) < HUGE_VAL, in->values + i);\n"
    "}\n";

static sheaf_status compile(const target *on, const char *text, const char *name,
                            const sheaf_compile_options *options, const sheaf_producer **made) {
    situation("%s: compiling %s", on->name, name ? name : "with no name");
    *made = producer_of(WORDS, false);
    sheaf_status status = sheaf_producer_compile(on->ctx, text, name, options, made);
    EXPECT(!status == !!*made, "status %d does not go with the producer", status);
    return status;
}

/* Text and flags are in new memory each time, so only their contents can match an earlier call. */
static sheaf_status compile_kind(const target *on, kind what, const sheaf_producer **made) {
    char *text = strdup(producers_text), name[32], wanted[32];
    snprintf(name, sizeof name, "c_%s", kind_names[what]);
    snprintf(wanted, sizeof wanted, "-DPRODUCERS=%d", 1 << what);
    const char *flags[] = {wanted, NULL};
    sheaf_status status = compile(on, text, name, &SHEAF_COMPILE(.flags = flags), made);
    free(text);
    return status;
}

/* For a status from a context that should have been able to compile. */
static bool skipped_without_nvrtc(sheaf_status status, const target *on) {
    bool missing = status == SHEAF_ERROR_UNAVAILABLE;
    if (missing)
        test_skip(sheaf_last_error(on->ctx));
    return missing;
}

static void expect_message(const target *on, sheaf_status status, sheaf_status expected,
                           const char *text) {
    const char *message = sheaf_last_error(on->ctx);
    EXPECT(status == expected && strstr(message, text), "wanted status %d and '%s', got %d: %s",
           expected, text, status, status ? message : "");
}

static void errors_in_source(const target *on) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    const sheaf_producer *made;
    sheaf_status status = compile(on, misspelt, "wrong", &SHEAF_COMPILE(.file = "mine.c"), &made);
    if (skipped_without_nvrtc(status, on))
        return;
    expect_message(on, status, wrong, "mine.c(5)");
    expect_message(on, status, wrong, "not_declared");
    if (on->gpu) /* The rest does not depend on the device. */
        return;
    expect_message(on, compile(on, "\n#error stop\n", "wrong", NULL, &made), wrong,
                   "producer.c(2)");
    expect_message(on, compile(on, everyday, "absent", NULL, &made), wrong,
                   "defines no producer named absent");
    const char *flags[] = {"--no-such-flag", NULL};
    expect_message(on, compile(on, "", "any", &SHEAF_COMPILE(.flags = flags), &made), wrong,
                   flags[0]);
    for (kind what = BLOBS; what < KINDS; what += SIZED_TRIPLES - BLOBS)
        expect_message(on, compile_kind(on, what, &made), SHEAF_ERROR_UNAVAILABLE, "GPU context");
}

static void bad_arguments(const target *on) {
    const sheaf_producer *made;
    expect_refused(on, compile(on, NULL, "name", NULL, &made), "source");
    expect_refused(on, compile(on, "", NULL, NULL, &made), "name");
    expect_refused(on, compile(on, "", "name", &(sheaf_compile_options){0}, &made), "size");
    expect_refused(on, sheaf_producer_compile(on->ctx, "", "name", NULL, NULL), "producer");
    EXPECT_EQUAL(sheaf_producer_compile(NULL, "", "name", NULL, &made), SHEAF_ERROR_ARGUMENT);
}

static void run_compiled(const target *on, kind what, const sheaf_producer *made) {
    sheaf_records result = {0};
    for (profile rows = SKEWED; rows < PROFILES; rows++) {
        job j = job_create(on, what, rows, 1 + draw(9000));
        j.producer = made;
        FOR_EACH_STRATEGY (strategy)
            check_at_random(&j, strategy, &result);
        check_chunks(&j, (order){.rows = true}, 1 << 17, 0);
        job_free(&j);
    }
    sheaf_records_free(&result);
}

/* The producer outlives the context that compiled it. */
static void same_records(const target *on) {
    for (kind what = BLOBS; what < KINDS; what += SIZED_TRIPLES - BLOBS) {
        target brief = target_on_threads(on, 1);
        const sheaf_producer *made, *again;
        sheaf_status status = compile_kind(&brief, what, &made);
        bool usable = !skipped_without_nvrtc(status, &brief) && expect_ok(brief.ctx, status);
        sheaf_context_destroy(brief.ctx);
        if (!usable)
            return;
        expect_ok(on->ctx, compile_kind(on, what, &again));
        EXPECT(again == made, "the same arguments gave another producer");
        run_compiled(on, what, made);

        target cpu = target_with(on, SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 1));
        sheaf_records result = {0};
        expect_refused(&cpu,
                       sheaf_collect(cpu.ctx, made, &SHEAF_COLLECT(.data = &(recipe){0}), &result),
                       "CPU");
        sheaf_records_free(&result);
        sheaf_context_destroy(cpu.ctx);
    }
}

void test_compile(void) {
    test_devices(SMALL, "compile: bad arguments are refused with their cause", bad_arguments);
    test_devices(NORMAL, "compile: errors point at the user's own line", errors_in_source);
    test_gpu(NORMAL, "compile: text gives the same records, and is compiled once", same_records);
}
