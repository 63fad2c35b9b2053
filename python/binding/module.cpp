/* sheaf._core: one function for each of the package's calls, with its checks and conversions. */
#include "python.hpp"

#include <cstring>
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

void raise_failure(const std::exception_ptr &thrown, void *) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Failure &failure) {
        PyErr_Format(exception_for(failure.status), "%s", failure.what());
    }
}

} // namespace

void wait_for_exit() {
    for (;;)
        pause();
}

bool Failure::needs_cpu() const {
    if (status == SHEAF_ERROR_MEMORY)
        return strstr(what(), "out of device memory") == what();
    return strstr(what(), ": use the CPU");
}

Record::Record(nb::handle type)
    : object(made(PyType_GenericAlloc(reinterpret_cast<PyTypeObject *>(type.ptr()), 0))) {}

Record &Record::set(nb::handle name, nb::handle value) {
    if (PyObject_GenericSetAttr(object.ptr(), name.ptr(), value.ptr()))
        throw nb::python_error();
    return *this;
}

NB_MODULE(_core, module) {
    nb::set_leak_warnings(false); /* A daemon thread may hold a tree to the end. */
    nb::register_exception_translator(raise_failure);
    module.attr("VERSION") = sheaf_version();
    bind_arrays(module);
    bind_contexts(module);
    bind_trees(module);
    bind_rows(module);
    bind_answers(module);
    bind_collect(module);
    bind_operations(module);
    bind_containers(module);
    bind_files(module);
    bind_command(module);
}
