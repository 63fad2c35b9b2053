/* What the examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <sheaf/producer.h>
#include <sheaf/sheaf.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check(const sheaf_context *ctx, sheaf_status status) {
    if (status) {
        fprintf(stderr, "%s\n", sheaf_last_error(ctx));
        exit(1);
    }
}

/* NULL options take the GPU if there is one. */
static inline sheaf_context *start(const sheaf_context_options *options) {
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(options, &ctx, &error)) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    return ctx;
}

#ifndef __cplusplus
/* Starts on the GPU, and replaces *producer with `name` compiled from `text`. Where there is no GPU
 * or no NVRTC, it starts on CPU threads and leaves *producer alone. */
static inline sheaf_context *start_compiled(const char *text, const char *name,
                                            const sheaf_producer **producer) {
    sheaf_context *ctx = start(NULL);
    const sheaf_producer *compiled;
    sheaf_status status = sheaf_producer_compile(ctx, text, name, NULL, &compiled);
    if (status != SHEAF_ERROR_UNAVAILABLE) {
        check(ctx, status);
        *producer = compiled;
        return ctx;
    }
    if (sheaf_context_device(ctx) == SHEAF_DEVICE_GPU)
        printf("Not using the GPU: %s\n", sheaf_last_error(ctx));
    sheaf_context_destroy(ctx);
    return start(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
}
#endif

/* A copy in the memory of the context's device. It lasts as long as the context. */
static inline void *upload(sheaf_context *ctx, const void *from, size_t bytes) {
    void *copy;
    check(ctx, sheaf_memory_allocate(ctx, bytes, from, &copy));
    return copy;
}

/* Made-up input, the same on every run. */
static inline int32_t random_below(int32_t bound) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)((state >> 32) * (uint64_t)bound >> 32);
}

/* Prints the verdict, ends the context and returns the exit status. */
static inline int finish(sheaf_context *ctx, bool right) {
    printf("Ran on the %s (%s). A plain loop %s.\n",
           sheaf_context_device(ctx) == SHEAF_DEVICE_GPU ? "GPU" : "CPU", sheaf_context_name(ctx),
           right ? "agrees" : "DISAGREES");
    sheaf_context_destroy(ctx);
    return right ? 0 : 1;
}

#endif
