#include "core/launch.cuh"

#include <stdlib.h>
#include <string.h>

/* Never launched: if the driver can load this kernel, it can load the others. */
static __global__ void probe() {}

sheaf_status sheaf_gpu_status(int code, sheaf_error *error) {
    if (code == cudaSuccess)
        return SHEAF_OK;
    /* This clears the error, so that it does not surface in a later call. One that a kernel's fault
     * caused comes back from every call for as long as the process lives. */
    (void)cudaGetLastError();
    if (code == cudaErrorMemoryAllocation) /* For an event, a stream or a kernel's code. */
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY,
                          "out of device memory: CUDA needs more for its own use");
    bool lost = code >= cudaErrorIllegalAddress && code <= cudaErrorLaunchFailure &&
                cudaDeviceSynchronize() == code;
    return SHEAF_FAIL(error, SHEAF_ERROR_DEVICE, "%s: %s",
                      lost ? "a kernel faulted, and the device is lost until the process ends"
                           : "the GPU failed",
                      cudaGetErrorString((cudaError_t)code));
}

/* The runtime cannot leave a thread with no device: going back to device 0 with cudaSetDevice would
 * start a context there, of about 500 MB. The driver's stack of contexts can. Its functions return
 * the runtime's error codes, and are looked up so that the library loads without a driver. */
struct driver_calls {
    cudaError_t found;
    cudaError_t (*device_of)(int *device, int number);
    cudaError_t (*retain_primary)(void **context, int device);
    cudaError_t (*current_context)(void **context);
    cudaError_t (*current_device)(int *device);
    cudaError_t (*push)(void *context);
    cudaError_t (*pop)(void **context);
};

static driver_calls find_driver_calls() {
    enum { AS_IN_CUDA_12 = 12000 };
    driver_calls calls = {};
    const struct {
        const char *name;
        void **address;
    } wanted[] = {{"cuDeviceGet", (void **)&calls.device_of},
                  {"cuDevicePrimaryCtxRetain", (void **)&calls.retain_primary},
                  {"cuCtxGetCurrent", (void **)&calls.current_context},
                  {"cuCtxGetDevice", (void **)&calls.current_device},
                  {"cuCtxPushCurrent", (void **)&calls.push},
                  {"cuCtxPopCurrent", (void **)&calls.pop}};
    for (const auto &call : wanted)
        if (cudaGetDriverEntryPointByVersion(call.name, call.address, AS_IN_CUDA_12,
                                             cudaEnableDefault, NULL) ||
            !*call.address)
            calls.found = cudaErrorInsufficientDriver;
    return calls;
}

static const driver_calls &driver() {
    static const driver_calls calls = find_driver_calls();
    return calls;
}

/* A context that the caller has made current on the same device serves as it is. */
static cudaError_t make_current(const sheaf_gpu *gpu, bool *switched) {
    void *context = NULL;
    int current;
    *switched = false;
    /* Asking for the device of no context is an error, which compute-sanitizer would report. */
    if (driver().current_context(&context) == cudaSuccess && context &&
        driver().current_device(&current) == cudaSuccess && current == gpu->device)
        return cudaSuccess;
    cudaError_t code = driver().push(gpu->primary);
    *switched = code == cudaSuccess;
    return code;
}

/* The CUDA version that the driver supports, as 1000 * major + 10 * minor, or 0 with no driver. */
static int driver_version() {
    int version = 0;
    (void)cudaDriverGetVersion(&version);
    return version;
}

static sheaf_status refuse_driver(sheaf_error *error) {
    /* The first driver for each major version of CUDA also runs its later minor versions. */
    const int major = CUDART_VERSION / 1000, has = driver_version();
    const char *first = major == 12   ? "driver 525 or later"
                        : major == 13 ? "driver 580 or later"
                                      : "a driver for that version";
    char found[64] = "there is no NVIDIA driver";
    if (has)
        (void)snprintf(found, sizeof found, "the NVIDIA driver supports only CUDA %d.%d",
                       has / 1000, has % 1000 / 10);
    return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                      "no usable GPU: %s, and this sheaf, built with CUDA %d, needs %s", found,
                      major, first);
}

static sheaf_status refuse_architecture(int number, sheaf_error *error) {
    enum { OLDEST = 75 };
    cudaDeviceProp gpu = {};
    (void)cudaGetDeviceProperties(&gpu, number);
    const int architecture = 10 * gpu.major + gpu.minor;
    if (architecture < OLDEST)
        return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                          "no usable GPU: the %s is sm_%d, and sheaf needs sm_%d or later",
                          gpu.name, architecture, OLDEST);
    return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                      "no usable GPU: this sheaf has no code that the driver can load for the %s; "
                      "build it again with CUDAARCHS=%d",
                      gpu.name, architecture);
}

static sheaf_status unavailable(cudaError_t code, int number, sheaf_error *error) {
    (void)cudaGetLastError();
    if (code == cudaErrorInsufficientDriver)
        return refuse_driver(error);
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorInvalidDeviceFunction ||
        code == cudaErrorUnsupportedPtxVersion)
        return refuse_architecture(number, error);
    return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE, "no usable GPU: %s",
                      cudaGetErrorString(code));
}

static cudaError_t start(sheaf_gpu *gpu) {
    cudaFuncAttributes attributes;
    cudaDeviceProp properties;
    cudaError_t code = cudaFuncGetAttributes(&attributes, probe);
    if (code == cudaSuccess)
        code = cudaGetDeviceProperties(&properties, gpu->number);
    if (code != cudaSuccess)
        return code;
    gpu->processors = properties.multiProcessorCount;
    gpu->architecture = 10 * properties.major + properties.minor;
    gpu->cache_bytes = properties.l2CacheSize;
    gpu->most_shared_bytes = (int)properties.sharedMemPerBlockOptin;
    gpu->starts_early = attributes.ptxVersion >= 90; /* Older code would not wait. */
    gpu->total_memory = properties.totalGlobalMem;
    (void)snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
    int has_pools = 0;
    code = cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, gpu->number);
    return code == cudaSuccess && !has_pools ? cudaErrorNotSupported : code;
}

sheaf_status sheaf_gpu_count(int32_t *count, sheaf_error *error) {
    cudaError_t code = cudaGetDeviceCount(count);
    return code == cudaSuccess ? SHEAF_OK : unavailable(code, 0, error);
}

bool sheaf_gpu_is_present(void) {
    int count;
    const cudaError_t code = cudaGetDeviceCount(&count);
    if (code != cudaSuccess)
        (void)cudaGetLastError();
    return driver_version() && code != cudaErrorNoDevice && code != cudaErrorStubLibrary;
}

sheaf_status sheaf_gpu_open(int number, void *stream, sheaf_gpu **gpu, sheaf_error *error) {
    int32_t count = 0;
    SHEAF_TRY(sheaf_gpu_count(&count, error));
    if (number >= count)
        return SHEAF_FAIL(error, SHEAF_ERROR_UNAVAILABLE,
                          "no usable GPU: gpu is %d, but this machine has %d, numbered from 0",
                          number, count);
    sheaf_gpu *made = (sheaf_gpu *)calloc(1, sizeof *made);
    if (!made)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY,
                          "out of host memory: a context needs %zu bytes", sizeof *made);
    made->number = number;
    made->stream = stream;
    bool switched = false;
    cudaError_t code = driver().found;
    if (code == cudaSuccess)
        code = driver().device_of(&made->device, number);
    if (code == cudaSuccess)
        code = driver().retain_primary(&made->primary, made->device);
    if (code == cudaSuccess)
        code = make_current(made, &switched);
    if (code == cudaSuccess)
        code = start(made);
    sheaf_gpu_leave(switched);
    if (code != cudaSuccess) {
        free(made);
        return unavailable(code, number, error);
    }
    *gpu = made;
    return SHEAF_OK;
}

sheaf_status sheaf_gpu_enter(const sheaf_gpu *gpu, bool *switched, sheaf_error *error) {
    return sheaf_gpu_status(make_current(gpu, switched), error);
}

void sheaf_gpu_leave(bool switched) {
    void *popped;
    if (switched)
        (void)driver().pop(&popped);
}

size_t sheaf_gpu_free_memory(void) {
    size_t available = 0, total;
    (void)cudaMemGetInfo(&available, &total);
    return available;
}

sheaf_status sheaf_gpu_wait(sheaf_gpu *gpu, sheaf_error *error) {
    return sheaf_gpu_status(cudaStreamSynchronize(sheaf_stream(gpu)), error);
}

sheaf_status sheaf_gpu_queue_copy(sheaf_gpu *gpu, void *to, const void *from, size_t bytes,
                                  sheaf_error *error) {
    if (!bytes)
        return SHEAF_OK;
    return sheaf_gpu_status(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, sheaf_stream(gpu)),
                            error);
}

sheaf_status sheaf_gpu_copy(sheaf_gpu *gpu, void *to, const void *from, size_t bytes,
                            sheaf_error *error) {
    SHEAF_TRY(sheaf_gpu_queue_copy(gpu, to, from, bytes, error));
    return sheaf_gpu_wait(gpu, error);
}

sheaf_status sheaf_gpu_open_mailbox(sheaf_gpu *gpu, void **mailbox, sheaf_error *error) {
    void *memory;
    cudaEvent_t event;
    if (!gpu->mailbox) {
        SHEAF_TRY(sheaf_gpu_status(cudaMallocHost(&memory, SHEAF_MAILBOX_BYTES), error));
        gpu->mailbox = memory;
    }
    if (!gpu->posted) {
        SHEAF_TRY(
            sheaf_gpu_status(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), error));
        gpu->posted = event;
    }
    *mailbox = memset(gpu->mailbox, 0, SHEAF_MAILBOX_BYTES);
    return SHEAF_OK;
}

sheaf_status sheaf_gpu_post(sheaf_gpu *gpu, sheaf_error *error) {
    return sheaf_gpu_status(cudaEventRecord((cudaEvent_t)gpu->posted, sheaf_stream(gpu)), error);
}

sheaf_status sheaf_gpu_receive(sheaf_gpu *gpu, void *to, size_t bytes, sheaf_error *error) {
    SHEAF_TRY(sheaf_gpu_status(cudaEventSynchronize((cudaEvent_t)gpu->posted), error));
    memcpy(to, gpu->mailbox, bytes);
    return SHEAF_OK;
}

void sheaf_gpu_free_mailbox(sheaf_gpu *gpu) {
    bool switched;
    if (!gpu->mailbox || make_current(gpu, &switched))
        return;
    sheaf_gpu_free_pinned(gpu->mailbox);
    if (gpu->posted)
        sheaf_gpu_unmark(gpu->posted);
    sheaf_gpu_leave(switched);
}

sheaf_status sheaf_gpu_zero(sheaf_gpu *gpu, void *data, size_t bytes, sheaf_error *error) {
    return sheaf_gpu_status(cudaMemsetAsync(data, 0, bytes, sheaf_stream(gpu)), error);
}

bool sheaf_gpu_reaches(const sheaf_gpu *gpu, sheaf_memory memory, const void *data) {
    cudaPointerAttributes attributes;
    if (cudaPointerGetAttributes(&attributes, data) != cudaSuccess) {
        (void)cudaGetLastError();
        return true; /* The device has failed, and the next call says how. */
    }
    if (memory == SHEAF_MEMORY_HOST)
        return attributes.type != cudaMemoryTypeDevice;
    if (attributes.type == cudaMemoryTypeDevice)
        return attributes.device == gpu->number;
    return attributes.type == cudaMemoryTypeManaged ||
           (attributes.type == cudaMemoryTypeHost && attributes.devicePointer == data);
}

sheaf_status sheaf_gpu_allocate(sheaf_gpu *gpu, size_t bytes, void **data, size_t *available,
                                sheaf_error *error) {
    cudaError_t code = cudaMallocAsync(data, bytes, sheaf_stream(gpu));
    if (code != cudaErrorMemoryAllocation)
        return sheaf_gpu_status(code, error);
    /* CUDA hands freed memory back to the device at a wait. */
    (void)cudaStreamSynchronize(sheaf_stream(gpu));
    *available = sheaf_gpu_free_memory();
    (void)cudaGetLastError();
    return SHEAF_ERROR_MEMORY;
}

void sheaf_gpu_free(sheaf_gpu *gpu, void *data) {
    (void)cudaFreeAsync(data, sheaf_stream(gpu));
}

/* Unlike with other memory, cudaFree would not wait for the work that uses this. */
void sheaf_gpu_free_after_all_work(void *data) {
    (void)cudaDeviceSynchronize();
    (void)cudaFreeAsync(data, NULL);
    (void)cudaStreamSynchronize(NULL);
}

sheaf_status sheaf_gpu_allocate_pinned(size_t bytes, void **data) {
    if (cudaMallocHost(data, bytes) == cudaSuccess)
        return SHEAF_OK;
    (void)cudaGetLastError();
    return SHEAF_ERROR_MEMORY;
}

void sheaf_gpu_free_pinned(void *data) {
    (void)cudaFreeHost(data);
}

sheaf_status sheaf_gpu_open_side(const sheaf_gpu *gpu, sheaf_gpu *side, sheaf_error *error) {
    cudaStream_t stream;
    SHEAF_TRY(sheaf_gpu_status(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), error));
    *side = *gpu;
    side->stream = stream;
    /* The stream belongs to the current context, which may be the caller's own. */
    (void)driver().current_context(&side->primary);
    return SHEAF_OK;
}

void sheaf_gpu_close_side(sheaf_gpu *side) {
    (void)cudaStreamSynchronize(sheaf_stream(side));
    (void)cudaStreamDestroy(sheaf_stream(side));
}

bool sheaf_gpu_is_capturing(const sheaf_gpu *gpu) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    (void)cudaStreamIsCapturing(sheaf_stream(gpu), &capture);
    return capture != cudaStreamCaptureStatusNone;
}

sheaf_status sheaf_gpu_mark(sheaf_gpu *gpu, void **event, sheaf_error *error) {
    cudaEvent_t made;
    SHEAF_TRY(sheaf_gpu_status(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), error));
    *event = made;
    return sheaf_gpu_status(cudaEventRecord(made, sheaf_stream(gpu)), error);
}

sheaf_status sheaf_gpu_follow(sheaf_gpu *gpu, void *event, sheaf_error *error) {
    unsigned flags = sheaf_gpu_is_capturing(gpu) ? cudaEventWaitExternal : 0;
    return sheaf_gpu_status(cudaStreamWaitEvent(sheaf_stream(gpu), (cudaEvent_t)event, flags),
                            error);
}

void sheaf_gpu_unmark(void *event) {
    (void)cudaEventDestroy((cudaEvent_t)event);
}
