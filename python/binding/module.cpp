/* sheaf._core: the C API, nearly as it is. This file has its contexts and errors. */
#include "arrays.hpp"

#include <unistd.h>

namespace {

PyObject *exception_for(sheaf_status status) {
    switch (status) {
    case SHEAF_ERROR_ARGUMENT:
    case SHEAF_ERROR_CAPACITY:
    case SHEAF_ERROR_LIMIT:
    case SHEAF_ERROR_FORMAT:
        return PyExc_ValueError;
    case SHEAF_ERROR_MEMORY:
        return PyExc_MemoryError;
    case SHEAF_ERROR_IO:
        return PyExc_OSError;
    default:
        return PyExc_RuntimeError;
    }
}

void make_context(Context *self, nb::handle stream_owner, nb::object allocator,
                  const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_context_options>();
    uintptr_t stream = 0;
    READ(device), READ(gpu), READ(threads), READ(host_spare), READ(device_spare);
    fields.read("stream", stream);
    fields.finish();
    options.stream = reinterpret_cast<void *>(stream); // NOLINT(performance-no-int-to-ptr)
    new (self) Context(options, std::move(allocator));
    self->stream_owner = nb::borrow(stream_owner);
}

int32_t count_gpus() {
    int32_t count = 0;
    (void)without_gil([&] { return sheaf_count_gpus(&count, nullptr); });
    return count;
}

/* What this thread's calls report their progress to, if anything. It holds a reference. */
thread_local PyObject *watcher = nullptr;

void report_to(nb::handle callback) {
    Py_XDECREF(std::exchange(watcher, callback.is_none() ? nullptr : callback.inc_ref().ptr()));
}

/* False if the callback raised an exception. */
bool report_progress(const sheaf_context *ctx) {
    const sheaf_progress pass = sheaf_context_progress(ctx);
    if (!watcher || !pass.steps)
        return true;
    return nb::steal(PyObject_CallFunction(watcher, "LL", static_cast<long long>(pass.begun),
                                           static_cast<long long>(pass.steps)))
        .is_valid();
}

} // namespace

void check(sheaf_status status, const char *message) {
    if (status == SHEAF_OK)
        return;
    PyErr_Format(exception_for(status), "%s", message);
    throw nb::python_error();
}

/* Python ends such a thread with pthread_exit, whose unwinding would abort the process or free
 * objects without the GIL. So the thread waits here for the process to end. */
void take_gil(PyThreadState *thread) noexcept {
    try {
        PyEval_RestoreThread(thread);
    } catch (...) {
        for (;;)
            pause();
    }
}

Context::Context(sheaf_context_options options, nb::object allocator)
    : allocate_in_python(std::move(allocator)) {
    if (!allocate_in_python.is_none())
        options.allocator = {allocate, free, this};
    options.should_stop = should_stop;
    options.stop_data = this;
    sheaf_error error;
    check(without_gil([&] { return sheaf_context_create(&options, &handle, &error); }),
          error.message);
}

Context::~Context() {
    sheaf_context_destroy(handle);
}

bool Context::should_stop(void *self) {
    Context &context = *static_cast<Context *>(self);
    const auto now = std::chrono::steady_clock::now();
    if (now < context.next_look)
        return context.cancelled;
    context.next_look = now + LOOK_EVERY;
    take_gil(context.caller);
    const bool raised =
        PyErr_Occurred() || PyErr_CheckSignals() || !report_progress(context.handle);
    PyEval_SaveThread();
    return raised;
}

/* Dropping one may run Python, which may free more. */
void Context::drop_freed() noexcept {
    while (!freed.empty()) {
        const nb::object last = std::move(freed.back());
        freed.pop_back();
    }
}

/* An exception is left for Context::call to raise, and fails every allocation until then. */
void *Context::allocate(void *self, size_t bytes, void **owner) noexcept {
    Context &context = *static_cast<Context *>(self);
    void *memory = nullptr;
    take_gil(context.caller);
    context.drop_freed();
    PyObject *made = PyErr_Occurred()
                         ? nullptr
                         : PyObject_CallFunction(context.allocate_in_python.ptr(), "K",
                                                 static_cast<unsigned long long>(bytes));
    if (made && made != Py_None) {
        *owner = Py_NewRef(PyTuple_GetItem(made, 0));
        memory = PyLong_AsVoidPtr(PyTuple_GetItem(made, 1));
    }
    Py_XDECREF(made);
    PyEval_SaveThread();
    return memory;
}

/* The context may have ended. A thread that is in no call has the GIL. */
void Context::free(void *, void *, size_t, void *owner) noexcept {
    nb::object dropped = nb::steal(static_cast<PyObject *>(owner));
    if (calling)
        calling->freed.push_back(std::move(dropped));
}

NB_MODULE(_core, module) {
    nb::set_leak_warnings(false); /* A daemon thread may hold a tree to the end. */
    module.attr("VERSION") = sheaf_version();
    nb::class_<Context>(module, "Context")
        .def("__init__", make_context, nb::arg().none(), nb::arg().none(), nb::arg())
        .def_prop_ro("on_gpu",
                     [](Context &c) { return sheaf_context_device(c.handle) == SHEAF_DEVICE_GPU; })
        .def_prop_ro("no_gpu",
                     [](Context &c) {
                         const char *why = sheaf_context_no_gpu(c.handle);
                         return why ? why : "";
                     })
        .def("wait", [](Context &c) { c.call(sheaf_context_wait); })
        .def_prop_rw(
            "cancelled", [](Context &c) { return c.cancelled.load(); },
            [](Context &c, bool cancelled) { c.cancelled = cancelled; });
    module.def("count_gpus", count_gpus);
    module.def("report_to", report_to, nb::arg().none());
    bind_files(module);
    bind_search(module);
    bind_collect(module);
    bind_containers(module);
    bind_command(module);
}
