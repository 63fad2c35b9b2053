/* The devices' properties, errors, streams, events, graphs and launches. */
#include "scheduler.h"
#include "shared_memory.h"
#include "stream.h"

#include <utility>

struct CUgraph_st {
    std::vector<std::function<cudaError_t()>> steps;
};

struct CUstream_st {
    cudaGraph_t capture = nullptr;
};

struct CUevent_st {
    bool captured = false;
};

namespace standin {
namespace {

constexpr int MULTIPROCESSORS = 2, DEFAULT_SHARED_BYTES = 48 * 1024, CACHE_BYTES = 1 << 20;
constexpr unsigned MAX_BLOCK_Z = 64, MAX_GRID_X = 0x7fffffff, MAX_GRID_YZ = 65535;

thread_local cudaError_t last_error;

/* Handles below this are the default streams, which CUDA names by small numbers. */
constexpr uintptr_t FIRST_STREAM_ADDRESS = 3;

cudaGraph_t capture_of(cudaStream_t stream) {
    return (uintptr_t)stream < FIRST_STREAM_ADDRESS ? nullptr : stream->capture;
}

bool is_valid(const cudaLaunchConfig_t &config) {
    const dim3 grid = config.gridDim, size = config.blockDim;
    const uint64_t threads = (uint64_t)size.x * size.y * size.z;
    return threads >= 1 && threads <= MAX_THREADS && size.z <= MAX_BLOCK_Z && grid.x && grid.y &&
           grid.z && grid.x <= MAX_GRID_X && grid.y <= MAX_GRID_YZ && grid.z <= MAX_GRID_YZ &&
           config.dynamicSmemBytes <= MAX_DYNAMIC_SHARED;
}

} // namespace

cudaError_t record(cudaError_t error) {
    if (error)
        last_error = error;
    return error;
}

cudaError_t submit(cudaStream_t stream, const std::function<cudaError_t()> &work) {
    use_device();
    cudaGraph_t graph = capture_of(stream);
    if (!graph)
        return record(work());
    graph->steps.push_back(work);
    return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t &config, const std::function<void()> &thread) {
    if (!is_valid(config))
        return record(cudaErrorInvalidConfiguration);
    return submit(config.stream, [=] { return run_grid(config, thread); });
}

} // namespace standin

using namespace standin;

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidConfiguration:
        return "invalid configuration argument";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    case cudaErrorLaunchFailure:
        return "unspecified launch failure";
    case cudaErrorStreamCaptureUnsupported:
        return "operation not permitted when stream is capturing";
    default:
        return "unknown error";
    }
}

cudaError_t cudaGetLastError() {
    return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
    *properties = {"host stand-in",   0, MULTIPROCESSORS, SHEAF_STANDIN / 100, 0, CACHE_BYTES,
                   MAX_DYNAMIC_SHARED};
    properties->totalGlobalMem = device_capacity();
    return check_device(device);
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    const std::pair<cudaDeviceAttr, int> known[] = {
        {cudaDevAttrMaxThreadsPerBlock, MAX_THREADS},
        {cudaDevAttrMaxSharedMemoryPerBlock, DEFAULT_SHARED_BYTES},
        {cudaDevAttrMultiProcessorCount, MULTIPROCESSORS},
        {cudaDevAttrComputeCapabilityMajor, SHEAF_STANDIN / 100},
        {cudaDevAttrComputeCapabilityMinor, 0},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, MAX_DYNAMIC_SHARED},
        {cudaDevAttrMemoryPoolsSupported, 1}};
    for (const auto &[name, answer] : known) {
        if (name == attribute) {
            *value = answer;
            return check_device(device);
        }
    }
    return record(cudaErrorInvalidValue);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    use_device();
    *stream = new CUstream_st;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    return cudaStreamCreate(stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    use_device();
    finish_readers(stream);
    return record(capture_of(stream) ? cudaErrorStreamCaptureUnsupported : cudaSuccess);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) {
    return record(event ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    use_device();
    *event = new CUevent_st;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    return cudaEventCreate(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (event)
        event->captured = capture_of(stream);
    return record(event ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    if (!event)
        return record(cudaErrorInvalidValue);
    return record(event->captured ? cudaErrorStreamCaptureUnsupported : cudaSuccess);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    use_device();
    delete event;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    if ((uintptr_t)stream < FIRST_STREAM_ADDRESS || stream->capture)
        return record(cudaErrorStreamCaptureUnsupported);
    stream->capture = new CUgraph_st;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
    use_device();
    *status = capture_of(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    if (!capture_of(stream))
        return record(cudaErrorInvalidValue);
    *graph = std::exchange(stream->capture, nullptr);
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long) {
    *ready = new CUgraph_st(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
    for (const auto &step : ready->steps)
        if (const cudaError_t error = submit(stream, step))
            return error;
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
    return cudaGraphDestroy(ready);
}
