/* Memory and launches for the examples, on the GPU. */
#ifndef ITEMS
#define ITEMS (1 << 26)
#endif
#define DEVICE_NAME "the GPU"
#define EXAMPLE_ENTRY example_on_gpu

enum { BLOCK_THREADS = 256 };

static bool has_device(void) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

static void check_cuda(cudaError_t error) {
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void *allocate(size_t bytes) {
    void *memory;
    check_cuda(cudaMalloc(&memory, bytes));
    return memory;
}

static void release(void *memory) {
    check_cuda(cudaFree(memory));
}

static void copy(void *to, const void *from, size_t bytes) {
    check_cuda(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    check_cuda(cudaDeviceSynchronize());
}

/* kernel<<<BLOCKS, BLOCK_THREADS>>>(j), then a wait. */
static void launch(void (*kernel)(job), job j) {
    cudaLaunchConfig_t config = {};
    config.gridDim = BLOCKS;
    config.blockDim = BLOCK_THREADS;
    check_cuda(cudaLaunchKernelEx(&config, kernel, j));
    check_cuda(cudaDeviceSynchronize());
}
