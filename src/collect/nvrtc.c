/* Compiling a producer with NVRTC, which is over 100 MB and so is opened only when it is needed. */
#include "collect/compile.h"

#ifdef SHEAF_NVRTC_LIBRARY

#include "sheaf/visitor/job.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

/* HEADER_NAMES and HEADER_TEXTS, from cmake/embed.cmake. */
#include "nvrtc_headers.inc"

enum { OLDEST_ARCHITECTURE = 75, LONGEST_NAME = 200, MOST_FLAGS = 250 };

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(CreateProgram)                                                                               \
    X(DestroyProgram)                                                                              \
    X(CompileProgram)                                                                              \
    X(GetProgramLogSize) X(GetProgramLog) X(GetCUBINSize) X(GetCUBIN) X(GetErrorString) X(Version)

static struct {
    void *library;
#define DECLARE(name) __typeof__(nvrtc##name) *(name);
    NVRTC_FUNCTIONS(DECLARE)
} nvrtc;

static void *open_in(const char *root, const char *folder) {
    char path[PATH_MAX];
    if (!root || !*root ||
        snprintf(path, sizeof path, "%s%s/" SHEAF_NVRTC_LIBRARY, root, folder) >= PATH_MAX)
        return NULL;
    return dlopen(path, RTLD_NOW);
}

/* The loader's choice, which is the process's own copy if it has one, and then the toolkits. */
static void *find_nvrtc(void) {
    const char *const roots[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
                                 secure_getenv("CONDA_PREFIX"), "/usr/local/cuda"};
    void *library = dlopen(SHEAF_NVRTC_LIBRARY, RTLD_NOW);
    for (size_t i = 0; !library && i < sizeof roots / sizeof *roots; i++) {
        library = open_in(roots[i], "/lib64");
        library = library ? library : open_in(roots[i], "/lib");
    }
    return library ? library : open_in(SHEAF_TOOLKIT_LIBRARIES, "");
}

/* NVRTC opens its other half by name alone, which fails off the loader's path unless it is open. */
static void open_builtins(void) {
    char folder[PATH_MAX], path[PATH_MAX + 64];
    int major, minor;
    if (nvrtc.Version(&major, &minor) || dlinfo(nvrtc.library, RTLD_DI_ORIGIN, folder))
        return;
    (void)snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    (void)dlopen(path, RTLD_NOW);
}

static sheaf_status open_nvrtc(sheaf_error *error) {
    if (nvrtc.library)
        return SHEAF_OK;
    nvrtc.library = find_nvrtc();
    if (!nvrtc.library)
        return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                          "compiling a producer needs " SHEAF_NVRTC_LIBRARY " on the library path "
                          "or in the toolkit that CUDA_HOME names; for Python, pip install %s",
                          CUDART_VERSION < 13000 ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc");
#define FIND(name) *(void **)&nvrtc.name = dlsym(nvrtc.library, "nvrtc" #name);
    NVRTC_FUNCTIONS(FIND)
    open_builtins();
    return SHEAF_OK;
}

/* Joins the log's errors into one line. An error inside a macro or template is followed by lines
 * that say where it was used, and those in the user's file are kept too. */
static sheaf_status refuse_source(nvrtcProgram program, const char *file, nvrtcResult code,
                                  sheaf_error *error) {
    size_t bytes = 1;
    (void)nvrtc.GetProgramLogSize(program, &bytes);
    char *log = calloc(1, bytes + 1), *rest = log;
    if (log)
        (void)nvrtc.GetProgramLog(program, log);
    sheaf_error_set(error, "the producer did not compile (%s)", nvrtc.GetErrorString(code));
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t used = strlen(error->message);
        if (strstr(line, "error:") || strstr(line, "error #") || strstr(line, "fatal") ||
            (strstr(line, "at line") && strstr(line, file)))
            (void)snprintf(error->message + used, sizeof error->message - used, "; %s",
                           line + strspn(line, " "));
    }
    free(log);
    return SHEAF_ERROR_ARGUMENT;
}

static int launch(const sheaf_producer *self, int kernel, const sheaf_job_ *job, const void *data,
                  unsigned blocks, void *stream) {
    void *arguments[] = {(void *)job, (void *)data};
    unsigned threads = SHEAF_TILE_THREADS_;
    if (self->form.is_visitor) {
        const sheaf_fold_call_ *call = data;
        arguments[0] = (void *)call->job;
        arguments[1] = (void *)call->data;
        threads = SHEAF_VISITOR_THREADS_;
    }
    return (int)cudaLaunchKernel(((const sheaf_compiled *)self)->kernels[kernel],
                                 (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, arguments, 0, stream);
}

static sheaf_status find_parts(sheaf_context *ctx, cudaLibrary_t library, const char *name,
                               sheaf_compiled *compiled) {
    static const char *const suffixes[][SHEAF_KERNELS_] = {
        {[SHEAF_ONE_PASS_] = "one_pass",
         [SHEAF_COUNT_] = "count",
         [SHEAF_FILL_] = "fill",
         [SHEAF_SEGMENTS_] = "segments"},
        {[SHEAF_FOLD_ROWS_] = "fold_rows", [SHEAF_FOLD_WALK_] = "fold_walk"}};
    sheaf_form_ *form = &compiled->producer.form;
    char symbol[LONGEST_NAME + 32];
    void *found;
    (void)snprintf(symbol, sizeof symbol, "%s_sheaf_form", name);
    SHEAF_TRY(sheaf_gpu_status(cudaLibraryGetGlobal(&found, NULL, library, symbol), &ctx->error));
    SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, form, found, sizeof *form, &ctx->error));
    const bool visits = form->is_visitor;
    for (int k = 0; k < (visits ? SHEAF_VISITOR_KERNELS_ : SHEAF_KERNELS_); k++) {
        cudaKernel_t kernel;
        (void)snprintf(symbol, sizeof symbol, "%s_sheaf_%s", name, suffixes[visits][k]);
        SHEAF_TRY(sheaf_gpu_status(cudaLibraryGetKernel(&kernel, library, symbol), &ctx->error));
        compiled->kernels[k] = kernel;
    }
    compiled->producer.on_gpu = launch;
    return SHEAF_OK;
}

static sheaf_status load(sheaf_context *ctx, nvrtcProgram program, const char *name,
                         sheaf_compiled *compiled) {
    size_t bytes = 0;
    (void)nvrtc.GetCUBINSize(program, &bytes);
    if (!bytes)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "with these flags NVRTC makes no machine code");
    char *code = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the producer's code");
    if (!code)
        return SHEAF_ERROR_MEMORY;
    (void)nvrtc.GetCUBIN(program, code);
    /* The code holds the names of its symbols, and looking there needs no GPU. */
    char symbol[LONGEST_NAME + 32] = "";
    int length = snprintf(symbol + 1, sizeof symbol - 1, "%s_sheaf_form", name);
    if (!memmem(code, bytes, symbol, (size_t)length + 2))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "the source defines no producer named %s", name);
    if (!ctx->gpu)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_UNAVAILABLE,
                          "the source compiles, but only a GPU context can run it");
    cudaLibrary_t library;
    SHEAF_TRY(sheaf_gpu_status(cudaLibraryLoadData(&library, code, NULL, NULL, 0, NULL, NULL, 0),
                               &ctx->error));
    sheaf_status status = find_parts(ctx, library, name, compiled);
    if (status != SHEAF_OK)
        (void)cudaLibraryUnload(library);
    return status;
}

sheaf_status sheaf_nvrtc_compile(sheaf_context *ctx, const sheaf_source *source,
                                 sheaf_compiled *compiled) {
    sheaf_error *error = &ctx->error;
    if (strlen(source->name) > LONGEST_NAME || source->flag_count > MOST_FLAGS)
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT,
                          "a producer has at most %d letters in its name, and %d flags",
                          LONGEST_NAME, MOST_FLAGS);
    SHEAF_TRY(open_nvrtc(error));
    char architecture[32];
    (void)snprintf(architecture, sizeof architecture, "-arch=sm_%d",
                   ctx->gpu ? ctx->gpu->architecture : OLDEST_ARCHITECTURE);
    /* C++20 has C's designated initialisers. Products are rounded, as a C11 compiler's are. */
    enum { OWN_FLAGS = 6 };
    const char *flags[OWN_FLAGS + MOST_FLAGS] = {architecture,        "-std=c++20",
                                                 "-default-device",   "-fmad=false",
                                                 "-include=stdint.h", "-include=sheaf/visitor.h"};
    for (int i = 0; i < source->flag_count; i++)
        flags[OWN_FLAGS + i] = source->flags[i];

    nvrtcProgram program;
    nvrtcResult code =
        nvrtc.CreateProgram(&program, source->text, source->file,
                            sizeof HEADER_NAMES / sizeof *HEADER_NAMES, HEADER_TEXTS, HEADER_NAMES);
    if (code != NVRTC_SUCCESS)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "NVRTC could not start: %s",
                          nvrtc.GetErrorString(code));
    code = nvrtc.CompileProgram(program, OWN_FLAGS + source->flag_count, flags);
    sheaf_status status = code == NVRTC_SUCCESS ? load(ctx, program, source->name, compiled)
                                                : refuse_source(program, source->file, code, error);
    (void)nvrtc.DestroyProgram(&program);
    return status;
}

#else

sheaf_status sheaf_nvrtc_compile(sheaf_context *ctx, const sheaf_source *source,
                                 sheaf_compiled *compiled) {
    (void)source, (void)compiled;
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_UNAVAILABLE,
                      "this sheaf was built without CUDA, so it cannot compile a producer");
}

#endif
