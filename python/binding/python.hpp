/* Calling Python, raising its exceptions, and letting go of the GIL. */
#ifndef SHEAF_BINDING_PYTHON_HPP
#define SHEAF_BINDING_PYTHON_HPP

#include <nanobind/nanobind.h>
#include <sheaf/sheaf.h>

#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace nb = nanobind;

/* Raises an exception of this kind, with a message in the form of PyErr_Format. */
template <typename... Arguments>
[[noreturn]] void refuse(PyObject *kind, const char *format, Arguments... arguments) {
    PyErr_Format(kind, format, arguments...);
    throw nb::python_error();
}

/* Owns what a function of Python's returned, or throws its error. */
inline nb::object made(PyObject *object) {
    if (!object)
        throw nb::python_error();
    return nb::steal(object);
}

/* An object that is made at first use and kept for good. A static initialiser would hold a lock
 * while Python runs, which could deadlock with the GIL. */
#define ONCE(...)                                                                                  \
    ([]() -> nb::handle {                                                                          \
        static PyObject *once;                                                                     \
        return once ? once : once = nb::object(__VA_ARGS__).release().ptr();                       \
    }())
#define NAME(text) ONCE(made(PyUnicode_InternFromString(text)))
#define IMPORTED(module, name) ONCE(nb::module_::import_(module).attr(name))

[[noreturn]] void wait_for_exit();

/* Python ends a daemon thread that outlives it with pthread_exit, whose unwinding would abort the
 * process or free objects without the GIL. So such a thread waits here for the process to end. */
template <typename Work>
auto never_unwound(Work work) noexcept {
    try {
        return work();
    } catch (...) {
        wait_for_exit();
    }
}

template <typename... Objects>
nb::object call(nb::handle function, const Objects &...arguments) {
    return made(never_unwound(
        [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); }));
}

template <typename... Objects>
nb::object call_method(nb::handle self, nb::handle name, const Objects &...arguments) {
    return made(never_unwound([&] {
        return PyObject_CallMethodObjArgs(self.ptr(), name.ptr(), arguments.ptr()..., nullptr);
    }));
}

inline void take_gil(PyThreadState *thread) noexcept {
    never_unwound([&] { PyEval_RestoreThread(thread); });
}

template <typename Work>
auto without_gil(Work work) {
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState *)> released(PyEval_SaveThread(),
                                                                             take_gil);
    return work();
}

/* The library's failure, which reaches Python as the exception that stands for its status. */
struct Failure : std::runtime_error {
    Failure(sheaf_status given, const char *message) : runtime_error(message), status(given) {}
    sheaf_status status;

    /* Whether a GPU is too full for the work, or cannot do that kind. */
    bool needs_cpu() const;
};

inline void check(sheaf_status status, const char *message) {
    if (status != SHEAF_OK)
        throw Failure(status, message);
}

/* An instance of a frozen dataclass, whose own constructor would take microseconds. */
class Record {
  public:
    explicit Record(nb::handle type);
    Record &set(nb::handle name, nb::handle value);
    nb::object object;
};

/* Adds a function to the module. Its arguments go by position, and may be None. */
template <typename Result, typename... Arguments>
void define(nb::module_ &module, const char *name, Result (*function)(Arguments...)) {
    module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

void bind_arrays(nb::module_ &module);
void bind_collect(nb::module_ &module);
void bind_containers(nb::module_ &module);
void bind_contexts(nb::module_ &module);
void bind_trees(nb::module_ &module);
void bind_rows(nb::module_ &module);
void bind_answers(nb::module_ &module);
void bind_operations(nb::module_ &module);
void bind_files(nb::module_ &module);
void bind_command(nb::module_ &module);

#endif
