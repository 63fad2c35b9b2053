/* A call borrows a context, which serves one thread at a time and keeps its memory for reuse.
 * Calls on it release the GIL, heed signals and raise exceptions. */
#ifndef SHEAF_BINDING_CONTEXT_HPP
#define SHEAF_BINDING_CONTEXT_HPP

#include "arguments.hpp"

#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>

struct Device {
    sheaf_device kind = SHEAF_DEVICE_CPU;
    int32_t gpu = 0;
    int32_t threads = 0;

    /* From the arguments `device` and `threads`, for arrays of this backend. */
    static Device choose(Any device, Any threads, const Backend &backend);

    Device on_cpu() const { return {SHEAF_DEVICE_CPU, 0, threads}; }
};

/* Does the work on the device, and again on the CPU if "auto" took a GPU that cannot, unless it
 * is `too_late` by then. */
template <typename Work>
auto or_cpu(Device device, Work work, const bool *too_late = nullptr) {
    try {
        return work(device);
    } catch (const Failure &failure) {
        if (device.kind != SHEAF_DEVICE_AUTO || !failure.needs_cpu() || (too_late && *too_late))
            throw;
    }
    return work(device.on_cpu());
}

/* Good to a few milliseconds. A search asks once for each group of queries, and the precise clock
 * would take a tenth of a quick one's time. */
inline std::chrono::nanoseconds coarse_time() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

class Context {
  public:
    /* The calls that a context can serve. */
    struct Key {
        Device device;
        uintptr_t stream = 0;
        const Backend *allocator = nullptr; /* Of device memory. */
        bool in_loop = false;               /* It keeps all its host memory, until `end_loops`. */
        bool operator==(const Key &other) const;
    };

    Context(const Key &serves, nb::object owner_of_stream);
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;
    ~Context();

    /* Calls a function of the library that takes the context first. */
    template <typename Function, typename... Arguments>
    void call(Function function, Arguments... arguments) {
        caller = PyThreadState_Get();
        next_look = coarse_time() + LOOK_EVERY;
        Context *const outer = std::exchange(calling, this);
        const sheaf_status status = without_gil([&] { return function(handle, arguments...); });
        calling = outer;
        drop_freed();
        if (PyErr_Occurred()) /* In a signal handler, a consumer or the allocator. */
            throw nb::python_error();
        check(status, sheaf_last_error(handle));
    }

    bool on_gpu() const { return sheaf_context_device(handle) == SHEAF_DEVICE_GPU; }

    sheaf_context *handle = nullptr;
    Key key;
    const std::atomic<bool> *cancelled = nullptr; /* Any thread may set it, to stop a call. */

  private:
    /* Taking the GIL can cost 5 ms while another thread runs Python. */
    static constexpr std::chrono::milliseconds LOOK_EVERY{100};
    std::chrono::nanoseconds next_look{};
    PyThreadState *caller = nullptr;

    nb::object stream_owner, allocate_in_python;
    /* The owners of memory that the call has freed. They wait here until it next has the GIL. */
    std::vector<nb::object> freed;
    static inline thread_local Context *calling = nullptr; /* The call that this thread is in. */

    void drop_freed() noexcept;
    static bool should_stop(void *self);
    static void *allocate(void *self, size_t bytes, void **owner) noexcept;
    static void free(void *self, void *memory, size_t bytes, void *owner) noexcept;
};

/* A context on a backend's current stream, with its allocator on a GPU. */
class Lease {
  public:
    Lease(Device device, const Backend &backend, bool in_loop = false);
    Lease(const Lease &) = delete;
    Lease &operator=(const Lease &) = delete;
    ~Lease();

    Context &operator*() const { return *context; }
    Context *operator->() const { return context.get(); }

  private:
    std::unique_ptr<Context> context;
};

/* A call that hands its result over in chunks, ready for _chunks.py to run in a thread. */
struct Chunks {
    std::function<void(Chunks &)> work;
    const Backend *backend;
    nb::handle consumer;
    std::atomic<bool> cancelled{false};
    bool begun = false; /* Once a chunk is handed over, the CPU cannot start again. */

    Chunks(std::function<void(Chunks &)> given, const Backend &of)
        : work(std::move(given)), backend(&of) {}

    /* For the library's consumer, which has no GIL. An exception is left for Context::call. */
    bool hand_over(const std::function<nb::object(const Exporter &)> &make_chunk) noexcept;
};

#endif
