#include "device.h"

#include "host.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef SHEAF_WITH_CUDA
#include <cuda_runtime_api.h>

static void require(cudaError_t status, const char *call) {
    if (status != cudaSuccess)
        die("%s: %s", call, cudaGetErrorString(status));
}
#define CUDA(call) require(call, #call)

static void wait_at_gate(void *data) {
    enum { PATIENCE_MS = 3000 };
    gate *until = data;
    for (int ms = 0; ms < PATIENCE_MS && !until->open; ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    until->forced = !until->open;
}
#else
typedef void *cudaStream_t, *cudaGraph_t, *cudaGraphExec_t;
#define CUDA(call) die("built without CUDA: %s", #call)
#endif

void *space_allocate(space where, size_t bytes) {
    if (!where.device)
        return allocate((int64_t)bytes, 1);
    void *data = NULL;
    CUDA(cudaMalloc(&data, bytes ? bytes : 1));
    return data;
}

void space_free(space where, void *data) {
    if (where.device && data)
        CUDA(cudaFree(data));
    else
        free(data);
}

void space_write(space where, void *to, const void *from, size_t bytes) {
    if (where.device && bytes) {
        CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, where.stream));
        stream_wait(where.stream);
    } else if (bytes) {
        memcpy(to, from, bytes);
    }
}

void space_read(space where, void *to, const void *from, size_t bytes) {
    if (where.device && bytes) {
        CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, where.stream));
        stream_wait(where.stream);
    } else if (bytes) {
        memcpy(to, from, bytes);
    }
}

void space_fill(space where, void *to, int byte, size_t bytes) {
    if (where.device)
        CUDA(cudaMemsetAsync(to, byte, bytes, where.stream));
    else
        memset(to, byte, bytes);
}

void *space_clone(space where, const void *from, size_t bytes) {
    void *copy = space_allocate(where, bytes);
    space_write(where, copy, from, bytes);
    return copy;
}

void *space_fetch(space where, const void *from, size_t bytes) {
    if (!from)
        return NULL;
    void *copy = allocate((int64_t)bytes, 1);
    space_read(where, copy, from, bytes);
    return copy;
}

void *stream_create(void) {
    cudaStream_t stream = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void stream_destroy(void *stream) {
    if (stream)
        CUDA(cudaStreamDestroy(stream));
}

/* With no CUDA these do not look at their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
void stream_wait(void *stream) {
    CUDA(cudaStreamSynchronize(stream));
}

void stream_copy(void *stream, void *to, const void *from, size_t bytes) {
    CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream));
}

void stream_hold(void *stream, gate *until) {
    CUDA(cudaLaunchHostFunc(stream, wait_at_gate, until));
}

void graph_start(void *stream) {
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

void *graph_end(void *stream) {
    __attribute__((unused)) cudaGraph_t recorded = NULL;
    cudaGraphExec_t graph = NULL;
    CUDA(cudaStreamEndCapture(stream, &recorded));
    CUDA(cudaGraphInstantiate(&graph, recorded, 0));
    CUDA(cudaGraphDestroy(recorded));
    return graph;
}

void graph_launch(void *graph, void *stream) {
    CUDA(cudaGraphLaunch(graph, stream));
}

void graph_destroy(void *graph) {
    CUDA(cudaGraphExecDestroy(graph));
}

#ifdef ON_STANDIN
bool device_is_standin(void) {
    return true;
}

void device_reverse_blocks(bool reverse) {
    standin_reverse_blocks(reverse);
}
#else
bool device_is_standin(void) {
    return false;
}

void device_reverse_blocks(bool reverse) {
    die("only the stand-in can choose the order of blocks");
}
#endif
// NOLINTEND(misc-unused-parameters)
