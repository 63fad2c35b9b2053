/* Memory and launches for the examples, on CPU threads. Each block is one thread, so that its
 * shared memory is its local variables and its barriers do nothing. */
#include <pthread.h>

#ifndef ITEMS
#define ITEMS (1 << 22)
#endif
#define DEVICE_NAME "4 CPU threads"
#define EXAMPLE_ENTRY example_on_cpu

enum { CPU_THREADS = 4 };

typedef struct coordinate {
    unsigned x;
} coordinate;

static _Thread_local coordinate blockIdx;
static const coordinate threadIdx = {0}, blockDim = {1};

#define __global__
#define __shared__
#define __syncthreads() ((void)0)
#define atomicAdd sheaf_atomic_add
#define atomicMax sheaf_atomic_max

static bool has_device(void) {
    return true;
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    require(memory, "out of memory");
    return memory;
}

static void release(void *memory) {
    free(memory);
}

static void copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

typedef struct grid {
    void (*kernel)(job);
    job argument;
    unsigned next_block;
} grid;

static void *run_blocks(void *shared) {
    grid *work = shared;
    while ((blockIdx.x = sheaf_atomic_add(&work->next_block, 1)) < BLOCKS)
        work->kernel(work->argument);
    return NULL;
}

static void launch(void (*kernel)(job), job j) {
    grid work = {kernel, j, 0};
    pthread_t threads[CPU_THREADS];
    for (int t = 0; t < CPU_THREADS; t++)
        require(!pthread_create(&threads[t], NULL, run_blocks, &work), "cannot start a thread");
    for (int t = 0; t < CPU_THREADS; t++)
        pthread_join(threads[t], NULL);
}
