#include "arguments.hpp"

#include <algorithm>
#include <cfloat>
#include <cstring>

namespace {

Array with_one_axis(const char *name, Any value) {
    Array array = as_numbers(value, name);
    if (array.axes != 1)
        refuse(PyExc_ValueError, "%s must have one axis, not %d", name, array.axes);
    return array;
}

} // namespace

void refuse_number(const char *name, Any value, bool integer) {
    if (PyLong_Check(value.ptr()))
        refuse(PyExc_ValueError, "%s cannot be %R", name, value.ptr());
    refuse(PyExc_TypeError, "%s cannot be %R: it must be %s", name, value.ptr(),
           integer ? "an integer" : "a number");
}

double positive_size(const char *name, Any value) {
    if (value.is_none())
        return 0;
    const auto size = number<double>(name, value);
    if (!(size > 0))
        refuse(PyExc_ValueError, "%s is %S, but must be positive", name, value.ptr());
    return size;
}

double norm(Any p) {
    if (p.is_none())
        return 0;
    const auto power = number<double>("p", p);
    if (!(power >= 1))
        refuse(PyExc_ValueError, "p is %S, but only p-norms with 1<=p<=infinity are permitted",
               p.ptr());
    return power;
}

double limit(const char *name, Any distance) {
    if (distance.is_none())
        return 0;
    const auto given = number<double>(name, distance);
    return given == 0 ? DBL_TRUE_MIN : given;
}

int choose(const char *name, Any word, std::initializer_list<const char *> words) {
    if (word.is_none())
        return 0;
    int place = 0;
    for (const char *each : words) {
        if (each && PyUnicode_Check(word.ptr()) &&
            !PyUnicode_CompareWithASCIIString(word.ptr(), each))
            return place;
        place++;
    }
    nb::list listed;
    for (const char *each : words)
        listed.append(each ? nb::object(nb::str(each)) : nb::none());
    refuse(PyExc_ValueError, "%s is %R, but must be one of %R", name, word.ptr(), listed.ptr());
}

sheaf_number exactly(const char *name, Any value) {
    const bool plain = PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
    nb::object given = nb::borrow(value);
    if (!plain && nb::hasattr(value, "item"))
        given = call_method(value, NAME("item"));
    if (!PyLong_Check(given.ptr()))
        return sheaf_real(number<double>(name, given));
    int64_t signed_value = 0;
    return nb::try_cast(given, signed_value) ? sheaf_int(signed_value)
                                             : sheaf_uint(number<uint64_t>(name, given));
}

Fields::Fields(nb::handle given) {
    PyObject *name = nullptr, *value = nullptr;
    left.reserve(PyDict_Size(given.ptr()));
    for (Py_ssize_t place = 0; PyDict_Next(given.ptr(), &place, &name, &value);)
        left.emplace_back(nb::cast<const char *>(nb::handle(name)), value);
}

Any Fields::take(const char *name) {
    const auto found = std::find_if(left.begin(), left.end(), [&](const auto &each) {
        return *each.first == *name && !strcmp(each.first, name);
    });
    if (found == left.end())
        return Py_None;
    const Any value = found->second;
    left.erase(found);
    return value;
}

sheaf_strategy Fields::strategy() {
    return sheaf_strategy(
        choose("strategy", take("strategy"),
               {"auto", "append", "reserve", "two-pass", "speculative", "single-pass"}));
}

void Fields::finish() const {
    if (!left.empty())
        refuse(PyExc_TypeError, "unexpected keyword argument '%s'", left.front().first);
}

void check_vector(const char *name, const Array &array, int64_t length) {
    if (length && (array.axes != 1 || array.size != length))
        refuse(PyExc_ValueError, "%s must have the shape (%ld,), not %R", name, length,
               array.full_shape().ptr());
    if (array.axes != 1)
        refuse(PyExc_ValueError, "%s must have the shape (n,), not %R", name,
               array.full_shape().ptr());
}

void check_integers(const char *name, const Array &array) {
    if (array.is_real() && array.size)
        refuse(PyExc_TypeError, "%s must be integers, not %S", name, name_of(array.kind).ptr());
}

const Array &Inputs::hold(Array array) {
    if (array.backend->on_gpu() && array.backend != backend)
        refuse(PyExc_TypeError,
               "the arrays of one call that are on a GPU must share it and their library");
    return held.emplace_back(std::move(array));
}

const Array &Inputs::hold_anywhere(const Array &array) {
    return hold(array.backend == backend ? array : array.on_host());
}

bool Inputs::share_memory_with(const Array &array) const {
    return std::any_of(held.begin(), held.end(), [&](const Array &each) {
        return uintptr_t(each.data) - uintptr_t(array.data) < uintptr_t(array.bytes());
    });
}

sheaf_array Inputs::numbers(Any value) {
    return value.is_none() ? sheaf_array{} : hold(as_numbers(value)).numbers();
}

sheaf_array Inputs::reals(const char *name, Any value) {
    if (value.is_none())
        return {};
    const Array array = with_one_axis(name, value);
    return hold(array.is_real() ? array : array.as(type_of<double>())).numbers();
}

sheaf_array Inputs::integers(const char *name, Any value) {
    if (value.is_none())
        return {};
    const Array array = with_one_axis(name, value);
    check_integers(name, array);
    return hold_anywhere(array.is_real() ? array.as(type_of<int64_t>()) : array).numbers();
}

const void *Inputs::host_vector(const char *name, Any value, Type type, int64_t &length) {
    if (value.is_none())
        return nullptr;
    const Array array = as_numbers(value, name);
    check_vector(name, array, length);
    if (type == type_of<int64_t>())
        check_integers(name, array);
    length = array.size;
    return hold(array.on_host().as(type)).data;
}
