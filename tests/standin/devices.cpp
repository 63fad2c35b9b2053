/* Which device a thread is on, and which devices have started a context. */
#include "stream.h"

#include <atomic>
#include <map>
#include <standin/control.h>

namespace standin {
namespace {

constexpr int DEVICES = 2, DEEPEST = 16;

/* A context is the address of its device's flag. */
std::atomic<bool> started[DEVICES];

/* The driver's stack of contexts. It has no destructor, since a thread may free memory as it ends.
 */
thread_local int stack[DEEPEST], depth;

cudaError_t device_of(int *device, int number) {
    *device = number;
    return check_device(number);
}

cudaError_t retain_primary(void **context, int device) {
    started[device] = true;
    *context = &started[device];
    return cudaSuccess;
}

cudaError_t current_device(int *device) {
    if (!depth)
        return cudaErrorDeviceUninitialized;
    *device = stack[depth - 1];
    return cudaSuccess;
}

cudaError_t push(void *context) {
    if (depth == DEEPEST)
        return cudaErrorInvalidValue;
    stack[depth++] = static_cast<int>(static_cast<std::atomic<bool> *>(context) - started);
    return cudaSuccess;
}

cudaError_t current_context(void **context) {
    *context = depth ? &started[stack[depth - 1]] : nullptr;
    return cudaSuccess;
}

cudaError_t pop(void **context) {
    if (!depth)
        return cudaErrorDeviceUninitialized;
    *context = &started[stack[--depth]];
    return cudaSuccess;
}

} // namespace

cudaError_t check_device(int device) {
    return record(device >= 0 && device < DEVICES ? cudaSuccess : cudaErrorInvalidDevice);
}

int use_device() {
    if (!depth)
        cudaSetDevice(0);
    return stack[depth - 1];
}

bool device_has_started(int device) {
    return started[device];
}

} // namespace standin

using namespace standin;

/* The variable stands for an older driver, or with 0 for none. */
cudaError_t cudaDriverGetVersion(int *version) {
    const char *text = std::getenv("SHEAF_STANDIN_DRIVER");
    *version = text ? static_cast<int>(std::strtol(text, nullptr, 10)) : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    int driver;
    cudaDriverGetVersion(&driver);
    if (driver < CUDART_VERSION)
        return cudaErrorInsufficientDriver;
    *count = DEVICES;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = depth ? stack[depth - 1] : 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    if (const cudaError_t error = check_device(device))
        return error;
    started[device] = true;
    depth += !depth;
    stack[depth - 1] = device;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                             unsigned long long, void *) {
    std::map<std::string, void *> functions = {
        {"cuDeviceGet", reinterpret_cast<void *>(device_of)},
        {"cuDevicePrimaryCtxRetain", reinterpret_cast<void *>(retain_primary)},
        {"cuCtxGetCurrent", reinterpret_cast<void *>(current_context)},
        {"cuCtxGetDevice", reinterpret_cast<void *>(current_device)},
        {"cuCtxPushCurrent", reinterpret_cast<void *>(push)},
        {"cuCtxPopCurrent", reinterpret_cast<void *>(pop)}};
    *function = functions[name];
    return cudaSuccess;
}
