/* Gives the functions of cuda_runtime_api.h their C linkage. */
#include <cuda_runtime.h>
#include <standin/control.h>

namespace c_api {
extern "C" {

const char *cudaGetErrorString(cudaError_t error) {
    return ::cudaGetErrorString(error);
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    return ::cudaMalloc(memory, bytes);
}

cudaError_t cudaFree(void *memory) {
    return ::cudaFree(memory);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return ::cudaMemcpyAsync(to, from, bytes, kind, stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return ::cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return ::cudaStreamDestroy(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return ::cudaStreamSynchronize(stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, void (*function)(void *), void *data) {
    function(data);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    return ::cudaMemsetAsync(to, byte, bytes, stream);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return ::cudaStreamBeginCapture(stream, mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    return ::cudaStreamEndCapture(stream, graph);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph,
                                 unsigned long long flags) {
    return ::cudaGraphInstantiate(ready, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    return ::cudaGraphLaunch(ready, stream);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return ::cudaGraphDestroy(graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
    return ::cudaGraphExecDestroy(ready);
}

void standin_reverse_blocks(bool reverse) {
    standin::set_block_order(reverse ? standin::block_order::reverse : standin::block_order::any);
}
}
} // namespace c_api
