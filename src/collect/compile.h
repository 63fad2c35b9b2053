/* A producer compiled at run time. */
#ifndef SHEAF_COLLECT_COMPILE_H
#define SHEAF_COLLECT_COMPILE_H

#include "collect/engine.h"

typedef struct sheaf_source {
    const char *text, *name, *file;
    const char *const *flags;
    int flag_count;
} sheaf_source;

typedef struct sheaf_compiled {
    sheaf_producer producer;
    void *kernels[SHEAF_KERNELS_]; /* cudaKernel_t */
} sheaf_compiled;

/* Compiles and loads. One thread at a time may call it. */
sheaf_status sheaf_nvrtc_compile(sheaf_context *ctx, const sheaf_source *source,
                                 sheaf_compiled *compiled);

#endif
