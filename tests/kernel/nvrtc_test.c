/* Compiles sheaf/kernel.h with NVRTC, which needs no GPU, and reads the PTX. With --run, this plain
 * C program also launches one of the kernels, and exits with 77 if there is no GPU. Run it from
 * the root of the source tree. */
#define SHEAF_BAG_CUDA
#include <sheaf/kernel.h>

#include <nvrtc.h>
#include <stdio.h>

enum { SKIPPED = 77, BLOCKS = 5, THREADS = 100 };

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static void require(bool holds, const char *text, int line) {
    if (!holds) {
        printf("FAILED  line %d: %s\n", line, text);
        exit(1);
    }
}

static const char EVERYTHING[] =
    "template <class T> __device__ void use(T *p, uint64_t *u, sheaf_append out) {\n"
    "    T v = sheaf_atomic_load(p, SHEAF_ACQUIRE), total;\n"
    "    sheaf_atomic_store(p, sheaf_atomic_exchange(p + 1, v), SHEAF_RELEASE | SHEAF_IN_BLOCK);\n"
    "    sheaf_grid_min(p, sheaf_warp_max(v, 7) + sheaf_block_scan(v, &total));\n"
    "    sheaf_grid_argmax(u, p, sheaf_block_argmin(v, sheaf_lane()).index);\n"
    "    sheaf_grid_reduce(p, v, sheaf_sum_op(), p + 1, u);\n"
    "    __shared__ T slots[64];\n"
    "    __shared__ SHEAF_STAGE(T, 64) stage;\n"
    "    sheaf_histogram h = sheaf_histogram_begin(slots, 64, p, u[1]);\n"
    "    sheaf_stage_begin(&stage, out, p);\n"
    "    sheaf_for_each(p, u[2], [&](T item, uint64_t) { sheaf_stage_push(&stage, item); });\n"
    "    sheaf_histogram_add(&h, sheaf_bin(sheaf_bins_over(0, u[3], 9), v));\n"
    "    sheaf_histogram_weigh(&h, sheaf_bin_real(v, 0, 1, 9), v);\n"
    "    sheaf_stage_flush(&stage);\n"
    "    sheaf_histogram_merge(&h);\n"
    "    sheaf_reserve_block(out, sheaf_reserve(out, 1, u), u);\n"
    "}\n"
    "__global__ void kernel(int32_t *i, double *d, uint64_t *u, sheaf_append out) {\n"
    "    use(i, u, out);\n"
    "    use(d, u, out);\n"
    "}\n";

static const char TWO_KERNELS[] =
    "__global__ void first(float *parts) { sheaf_grid_part(parts, 1, sheaf_sum_op()); }\n"
    "__global__ void second(float *parts, int n) {\n"
    "    parts[n] = sheaf_grid_finish(parts, n, sheaf_sum_op());\n"
    "}\n";

static const char WHOLE_WARP[] =
    "__global__ void kernel(float *p) { p[threadIdx.x] = sheaf_warp_min(p[threadIdx.x]); }\n";

static const char APPEND_THREADS[] =
    "extern \"C\" __global__ void kernel(sheaf_append out, uint32_t *records) {\n"
    "    uint64_t slot;\n"
    "    if (sheaf_reserve_warp(out, 1, &slot))\n"
    "        records[slot] = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "}\n";

/* Returns PTX that lasts until the next call. Any warning is a failure. */
static const char *compile(const char *source, const char *architecture) {
    static char *text;
    const char *options[] = {"-Iinclude", "--pre-include=sheaf/kernel.h", architecture};
    nvrtcProgram program;
    size_t bytes = 0;
    REQUIRE(!nvrtcCreateProgram(&program, source, "user.cu", 0, NULL, NULL));
    const nvrtcResult result = nvrtcCompileProgram(program, 3, options);
    REQUIRE(!nvrtcGetProgramLogSize(program, &bytes));
    const bool is_clean = !result && bytes <= 1;
    REQUIRE(!is_clean || !nvrtcGetPTXSize(program, &bytes));
    free(text);
    text = malloc(bytes);
    REQUIRE(text && !(is_clean ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text));
    nvrtcDestroyProgram(&program);
    require(is_clean, text, __LINE__);
    return text;
}

static int occurrences(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

#define OLDEST "-arch=compute_75"
#define HOPPER "-arch=compute_90"

static void the_header_compiles_for_old_and_new_gpus(void) {
    REQUIRE(occurrences(compile(EVERYTHING, OLDEST), "atom.") > 0);
    REQUIRE(occurrences(compile(EVERYTHING, HOPPER), "redux.sync") > 0);
}

static void the_two_kernel_reduction_has_no_atomic(void) {
    const char *ptx = compile(TWO_KERNELS, HOPPER);
    REQUIRE(occurrences(ptx, ".entry") == 2);
    REQUIRE(occurrences(ptx, "atom.") == 0 && occurrences(ptx, "\tred.") == 0);
}

static void a_whole_warp_reduces_in_the_fewest_steps(void) {
    REQUIRE(occurrences(compile(WHOLE_WARP, OLDEST), "shfl.sync") == 5);
    const char *ptx = compile(WHOLE_WARP, HOPPER);
    REQUIRE(occurrences(ptx, "redux.sync") == 1 && occurrences(ptx, "shfl.sync") == 0);
}

#if CUDART_VERSION >= 12080
static int a_c_program_fills_a_bag_on_the_gpu(void) {
    sheaf_bag bag;
    if (sheaf_bag_create(&bag, sizeof(uint32_t), 10, NULL) == SHEAF_ERROR_UNAVAILABLE) {
        printf("Skipped: there is no GPU (%s)\n", bag.cause);
        return SKIPPED;
    }
    cudaLibrary_t library;
    cudaKernel_t kernel;
    const char *ptx = compile(APPEND_THREADS, OLDEST);
    REQUIRE(!bag.status);
    REQUIRE(!cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(!cudaLibraryGetKernel(&kernel, library, "kernel"));
    void *arguments[] = {&bag.append, &bag.records};
    do
        cudaLaunchKernel(kernel, (dim3){BLOCKS, 1, 1}, (dim3){THREADS, 1, 1}, arguments, 0, NULL);
    while (sheaf_bag_retry(&bag, NULL));

    uint32_t records[BLOCKS * THREADS];
    bool seen[BLOCKS * THREADS] = {false};
    REQUIRE(!bag.status && bag.stored == BLOCKS * THREADS);
    REQUIRE(!cudaMemcpy(records, bag.records, sizeof records, cudaMemcpyDeviceToHost));
    for (int i = 0; i < BLOCKS * THREADS; i++) {
        REQUIRE(records[i] < BLOCKS * THREADS && !seen[records[i]]);
        seen[records[i]] = true;
    }
    sheaf_bag_destroy(&bag);
    puts("ok");
    return 0;
}
#else
static int a_c_program_fills_a_bag_on_the_gpu(void) {
    compile(APPEND_THREADS, OLDEST);
    puts("Skipped: before 12.8 the CUDA runtime cannot load PTX");
    return SKIPPED;
}
#endif

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "--run") == 0)
        return a_c_program_fills_a_bag_on_the_gpu();
    the_header_compiles_for_old_and_new_gpus();
    the_two_kernel_reduction_has_no_atomic();
    a_whole_warp_reduces_in_the_fewest_steps();
    puts("ok");
    return 0;
}
