/* A context as Python holds it: calls on it release the GIL, heed signals and raise exceptions. */
#ifndef SHEAF_BINDING_CONTEXT_HPP
#define SHEAF_BINDING_CONTEXT_HPP

#include <nanobind/nanobind.h>
#include <sheaf/sheaf.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

namespace nb = nanobind;

/* Throws the exception that stands for a status, unless that is SHEAF_OK. */
void check(sheaf_status status, const char *message);

/* In a daemon thread that has outlived the interpreter, this never returns. */
void take_gil(PyThreadState *thread) noexcept;

template <typename Work>
auto without_gil(Work work) {
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState *)> released(PyEval_SaveThread(),
                                                                             take_gil);
    return work();
}

class Context {
  public:
    /* Unless `allocator` is None, device memory is its: given a number of bytes, it returns an
     * object that owns them and their address, or None. */
    Context(sheaf_context_options options, nb::object allocator);
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;
    ~Context();

    /* Calls a function of the library that takes the context first. */
    template <typename Function, typename... Arguments>
    void call(Function function, Arguments... arguments) {
        caller = PyThreadState_Get();
        next_look = std::chrono::steady_clock::now() + LOOK_EVERY;
        Context *const outer = std::exchange(calling, this);
        const sheaf_status status = without_gil([&] { return function(handle, arguments...); });
        calling = outer;
        drop_freed();
        if (PyErr_Occurred()) /* In a signal handler, a consumer or the allocator. */
            throw nb::python_error();
        check(status, sheaf_last_error(handle));
    }

    sheaf_context *handle = nullptr;
    nb::object stream_owner;
    std::atomic<bool> cancelled{false}; /* Any thread may set it, to stop a call. */

  private:
    /* Taking the GIL can cost 5 ms while another thread runs Python. */
    static constexpr std::chrono::milliseconds LOOK_EVERY{100};
    std::chrono::steady_clock::time_point next_look;
    PyThreadState *caller = nullptr;

    nb::object allocate_in_python;
    /* The owners of memory that the call has freed. They wait here until it next has the GIL. */
    std::vector<nb::object> freed;
    static inline thread_local Context *calling = nullptr; /* The call that this thread is in. */

    void drop_freed() noexcept;
    static bool should_stop(void *self);
    static void *allocate(void *self, size_t bytes, void **owner) noexcept;
    static void free(void *self, void *memory, size_t bytes, void *owner) noexcept;
};

void bind_files(nb::module_ &module);
void bind_search(nb::module_ &module);
void bind_collect(nb::module_ &module);
void bind_containers(nb::module_ &module);
void bind_command(nb::module_ &module);

#endif
