/* Every device, instruction set and builder that this machine can run. */
#include "harness.h"

#include <stdio.h>

target targets[MAX_TARGETS];
int target_count;

target target_with(const target *model, sheaf_context_options options) {
    target made = *model;
    sheaf_error error;
    made.options = options;
    if (sheaf_context_create(&options, &made.ctx, &error))
        die("%s: %s", made.name, error.message);
    return made;
}

target target_on_threads(const target *model, int threads) {
    sheaf_context_options options = model->options;
    options.threads = threads;
    return target_with(model, options);
}

int64_t target_allocations(const target *t) {
    return sheaf_context_usage(t->ctx, SHEAF_MEMORY_HOST).allocations +
           sheaf_context_usage(t->ctx, SHEAF_MEMORY_DEVICE).allocations;
}

space target_space(const target *t, bool native) {
    return (space){native && t->gpu, t->options.stream};
}

static void add_builders(const char *name, sheaf_context_options options) {
    sheaf_context *probe;
    sheaf_error error;
    sheaf_status status = sheaf_context_create(&options, &probe, &error);
    if (status == SHEAF_ERROR_UNAVAILABLE) {
        report_skipped(name, error.message);
        return;
    }
    if (status)
        die("%s: %s", name, error.message);
    printf("%s: %s\n", name, sheaf_context_name(probe));
    sheaf_context_destroy(probe);

    target model = {.gpu = options.device == SHEAF_DEVICE_GPU};
    for (model.builder = SHEAF_BUILDER_KD; model.builder <= SHEAF_BUILDER_CURVE; model.builder++) {
        snprintf(model.name, sizeof model.name, "%s %s", name,
                 model.builder == SHEAF_BUILDER_KD ? "kd" : "curve");
        options.stream = model.gpu ? stream_create() : NULL;
        targets[target_count++] = target_with(&model, options);
    }
}

void targets_open(sheaf_device device) {
    int first = target_count;
    if (device == SHEAF_DEVICE_GPU) {
        add_builders("gpu", SHEAF_CONTEXT(.device = device));
    } else {
        add_builders("cpu avx512", SHEAF_CONTEXT(.device = device, .simd = SHEAF_SIMD_AVX512));
        add_builders("cpu avx2", SHEAF_CONTEXT(.device = device, .simd = SHEAF_SIMD_AVX2));
        add_builders("cpu portable", SHEAF_CONTEXT(.device = device, .simd = SHEAF_SIMD_PORTABLE));
    }
    if (target_count > first)
        targets[first].primary = true;
}

void targets_close(void) {
    FOR_EACH_TARGET (t) {
        sheaf_context_destroy(t->ctx);
        stream_destroy(t->options.stream);
    }
}

void test_devices(scale least, const char *name, void (*test)(const target *)) {
    if (test_begin(least, "%s", name))
        FOR_EACH_TARGET (on)
            if (on->primary)
                test(on);
}

void test_gpu(scale least, const char *name, void (*test)(const target *)) {
    if (!test_begin(least, "%s", name))
        return;
    FOR_EACH_TARGET (on)
        if (on->primary && on->gpu) {
            test(on);
            return;
        }
    test_skip("no GPU");
}

void test_types(const char *name, void (*test)(sheaf_type)) {
    if (!test_begin(SMALL, "%s", name))
        return;
    const sheaf_type only = draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
    FOR_EACH_TYPE (type)
        if (run.scale > SMALL || type == only)
            test(type);
}
