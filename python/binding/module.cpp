/* sheaf._core: the C API, nearly as it is. This file has its contexts, errors and file readers. */
#include "arrays.hpp"

#include <sheaf/io.h>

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

/* Gives the points, the vectors of the file's cell, and its periodic axes. */
nb::tuple read_cloud(const nb::bytes &path, const nb::bytes &columns, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_cloud_options>();
    READ(threads), READ(stride), READ(skip), READ(separator), READ(decimal);
    READ(empty_rows), READ(no_header), READ(degrees), READ(classes), READ(class_count);
    fields.finish();
    options.columns = columns.size() ? columns.c_str() : nullptr;
    const char *name = path.c_str();
    sheaf_cloud *cloud = nullptr;
    sheaf_error error;
    check(without_gil([&] { return sheaf_cloud_read(name, &options, &cloud, &error); }),
          error.message);
    const nb::capsule owner(
        cloud, [](void *data) noexcept { sheaf_cloud_destroy(static_cast<sheaf_cloud *>(data)); });
    const sheaf_points points = sheaf_cloud_points(cloud);
    const sheaf_cloud_details details = sheaf_cloud_describe(cloud);
    nb::list cell;
    for (const auto &vector : details.cell)
        cell.append(nb::make_tuple(vector[0], vector[1], vector[2]));
    const auto type = points.type == SHEAF_FLOAT32 ? nb::dtype<float>() : nb::dtype<double>();
    return nb::make_tuple(host_array(points.data, type, {points.count, points.dims}, owner), cell,
                          details.periodic);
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
    const bool signalled = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return signalled;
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
        *owner = Py_NewRef(PyTuple_GET_ITEM(made, 0));
        memory = PyLong_AsVoidPtr(PyTuple_GET_ITEM(made, 1));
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
        .def("wait", [](Context &c) { c.call(sheaf_context_wait); })
        .def_prop_rw(
            "cancelled", [](Context &c) { return c.cancelled.load(); },
            [](Context &c, bool cancelled) { c.cancelled = cancelled; });
    module.def("count_gpus", count_gpus);
    module.def("read_cloud", read_cloud);
    bind_search(module);
    bind_collect(module);
    bind_containers(module);
}
