/* Device memory: blocks of the heap, of the exact size so that AddressSanitizer guards them. */
#include "shared_memory.h"
#include "stream.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <standin/control.h>

namespace standin {
namespace {

constexpr size_t ALIGNMENT = 256;

std::mutex lock;
struct allocation {
    size_t bytes;
    int device;
};
std::map<uintptr_t, allocation> allocations;
std::multimap<cudaStream_t, const void *> readers;
int early_frees;
/* The variable is for a program that cannot call set_device_memory. */
size_t first_capacity() noexcept {
    const char *text = std::getenv("SHEAF_STANDIN_MEMORY");
    return text ? std::strtoull(text, nullptr, 0) : size_t{4} << 30;
}

size_t capacity = first_capacity(), in_use;

/* The bytes from `pointer` to the end of its allocation, or 0 if it is not in device memory. */
size_t device_bytes_at(const void *pointer, int *device = nullptr) {
    const std::lock_guard<std::mutex> guard(lock);
    auto after = allocations.upper_bound((uintptr_t)pointer);
    if (after == allocations.begin())
        return 0;
    const uintptr_t start = (--after)->first;
    const size_t bytes = after->second.bytes;
    if (device)
        *device = after->second.device;
    return (uintptr_t)pointer - start < bytes ? start + bytes - (uintptr_t)pointer : 0;
}

bool is_valid_range(const void *pointer, size_t bytes, bool must_be_device) {
    const size_t room = device_bytes_at(pointer);
    return room ? bytes <= room : pointer && !must_be_device;
}

} // namespace

void set_device_memory(size_t bytes) {
    const std::lock_guard<std::mutex> guard(lock);
    capacity = bytes;
}

size_t device_memory_in_use() {
    const std::lock_guard<std::mutex> guard(lock);
    return in_use;
}

size_t device_capacity() {
    const std::lock_guard<std::mutex> guard(lock);
    return capacity;
}

void queue_reader(void *stream, const void *memory) {
    const std::lock_guard<std::mutex> guard(lock);
    readers.emplace(static_cast<cudaStream_t>(stream), memory);
}

void finish_readers(cudaStream_t stream) {
    const std::lock_guard<std::mutex> guard(lock);
    readers.erase(stream);
}

int freed_while_read() {
    const std::lock_guard<std::mutex> guard(lock);
    return early_frees;
}

} // namespace standin

using namespace standin;

cudaError_t cudaDeviceSynchronize() {
    use_device();
    const std::lock_guard<std::mutex> guard(lock);
    readers.clear();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    const int device = use_device();
    const std::lock_guard<std::mutex> guard(lock);
    *memory = nullptr;
    if (bytes == 0)
        return cudaSuccess;
    if (bytes > capacity - min(in_use, capacity) || posix_memalign(memory, ALIGNMENT, bytes))
        return record(cudaErrorMemoryAllocation);
    std::memset(*memory, GARBAGE, bytes);
    allocations[(uintptr_t)*memory] = {bytes, device};
    in_use += bytes;
    return cudaSuccess;
}

/* It waits for nothing, as with CUDA's memory from cudaMallocAsync. */
cudaError_t cudaFree(void *memory) {
    use_device();
    if (!memory)
        return cudaSuccess;
    const std::lock_guard<std::mutex> guard(lock);
    const auto found = allocations.find((uintptr_t)memory);
    if (found == allocations.end())
        return record(cudaErrorInvalidValue);
    for (const auto &reader : readers)
        early_frees += reader.second == memory;
    in_use -= found->second.bytes;
    allocations.erase(found);
    std::free(memory);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    use_device();
    return record(posix_memalign(memory, ALIGNMENT, bytes) ? cudaErrorMemoryAllocation
                                                           : cudaSuccess);
}

cudaError_t cudaFreeHost(void *memory) {
    use_device();
    std::free(memory);
    return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **memory, size_t bytes, cudaStream_t) {
    return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    cudaStreamCaptureStatus capture;
    cudaStreamIsCapturing(stream, &capture);
    if (capture == cudaStreamCaptureStatusNone) {
        finish_readers(stream);
        return cudaFree(memory);
    }
    /* The memory lasts as long as the graph, which holds the step. */
    const std::shared_ptr<void> owned(memory, cudaFree);
    return submit(stream, [owned] { return cudaSuccess; });
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    use_device();
    const std::lock_guard<std::mutex> guard(lock);
    *available = capacity - min(in_use, capacity);
    *total = capacity;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    void *const address = const_cast<void *>(pointer);
    int device;
    if (device_bytes_at(pointer, &device))
        *attributes = {cudaMemoryTypeDevice, device, address, nullptr};
    else
        *attributes = {cudaMemoryTypeUnregistered, -2, nullptr, address};
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (bytes == 0)
        return cudaSuccess;
    const bool within = kind == cudaMemcpyDeviceToDevice;
    if (!is_valid_range(to, bytes, within || kind == cudaMemcpyHostToDevice) ||
        !is_valid_range(from, bytes, within || kind == cudaMemcpyDeviceToHost))
        return record(cudaErrorInvalidValue);
    return submit(stream, [=] {
        std::memcpy(to, from, bytes);
        return cudaSuccess;
    });
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return cudaMemcpyAsync(to, from, bytes, kind);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    if (bytes == 0)
        return cudaSuccess;
    if (!is_valid_range(to, bytes, true))
        return record(cudaErrorInvalidValue);
    return submit(stream, [=] {
        std::memset(to, byte, bytes);
        return cudaSuccess;
    });
}

cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
    return cudaMemsetAsync(to, byte, bytes);
}
