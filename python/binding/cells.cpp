#include "cells.hpp"

#include <algorithm>

namespace {

uint32_t named_axes(Any letters, int dims) {
    uint32_t axes = 0;
    for (const nb::handle letter : call_method(letters, NAME("lower"))) {
        const int axis = choose("an axis of periodic", letter, {"x", "y", "z"});
        if (axis >= dims)
            refuse(PyExc_ValueError, "an axis of periodic is %R, but the points have only %d",
                   letter.ptr(), dims);
        axes |= 1U << axis;
    }
    return axes;
}

/* The library takes three numbers for each axis of an item, whatever the points' dimensions. */
template <typename T>
Array widened(const Array &given, int dims) {
    if (dims == 3)
        return given;
    const Array narrow = given.on_host().as(type_of<T>());
    const int64_t items = narrow.shape[0], rows = narrow.axes == 3 ? dims : 1;
    const int64_t room = narrow.axes == 3 ? 9 : 3;
    const auto *from = static_cast<const T *>(narrow.data);
    T *to = nullptr;
    const nb::object wide = Backend::numpy().empty(to, {items, room});
    std::fill_n(to, items * room, T{});
    for (int64_t row = 0; row < items * rows; row++)
        std::copy_n(from + row * dims, dims, to + row / rows * room + row % rows * 3);
    return as_numbers(wide);
}

void read_axes(sheaf_tree_options &options, Any periodic, int dims, Inputs &inputs) {
    const uint32_t all = (1U << dims) - 1;
    if (periodic.is_none() || PyBool_Check(periodic.ptr())) {
        options.periodic = periodic.is(Py_False) ? 0 : all;
        return;
    }
    if (PyUnicode_Check(periodic.ptr())) {
        options.periodic = named_axes(periodic, dims);
        return;
    }
    const Array flags = as_numbers(periodic, "periodic").as(Type::BOOL);
    if (flags.axes > 2 || (flags.axes && flags.shape[flags.axes - 1] != dims) || !flags.size)
        refuse(PyExc_ValueError, "periodic must have the shape (%d,) or (clouds, %d), not %R", dims,
               dims, flags.full_shape().ptr());
    if (flags.axes == 2 || (flags.size == 3 && flags.backend->on_gpu())) {
        options.periodic_axes = inputs.hold_anywhere(widened<bool>(flags, dims)).numbers();
        return;
    }
    const Array on_host = flags.on_host();
    for (int axis = 0; axis < dims; axis++)
        if (static_cast<const uint8_t *>(on_host.data)[flags.axes ? axis : 0])
            options.periodic |= 1U << axis;
}

void read_vectors(sheaf_tree_options &options, const Array &given, int dims, Inputs &inputs) {
    const auto fits = [&](int64_t extent) { return extent == dims; };
    if (dims > 3 || given.axes > 3 || !given.size ||
        !std::all_of(given.shape + (given.axes == 3), given.shape + given.axes, fits))
        refuse(PyExc_ValueError,
               "a cell is a length, or a length or a vector for each of 1 to 3 dimensions, or a "
               "stack of such matrices, but it has the shape %R and the points have %d",
               given.full_shape().ptr(), dims);
    if (given.axes == 3 || (given.size == 9 && given.backend->on_gpu())) {
        const Array reals = given.is_real() ? given : given.as(type_of<double>());
        options.cells = inputs.hold_anywhere(widened<double>(reals, dims)).numbers();
        return;
    }
    const Array on_host = given.on_host().as(type_of<double>());
    const auto *numbers = static_cast<const double *>(on_host.data);
    for (int a = 0; a < dims; a++) {
        if (given.axes == 2)
            std::copy_n(numbers + ptrdiff_t{a} * dims, dims, options.cell[a]);
        else
            options.cell[a][a] = numbers[given.axes ? a : 0];
    }
}

bool any_set(Any periodic) {
    if (PyUnicode_Check(periodic.ptr()) || PyBool_Check(periodic.ptr()))
        return number<bool>("periodic", periodic);
    const Array flags = as_numbers(periodic, "periodic").on_host().as(Type::BOOL);
    const auto *bytes = static_cast<const uint8_t *>(flags.data);
    return std::any_of(bytes, bytes + flags.size, [](uint8_t flag) { return flag; });
}

} // namespace

bool read_cells(sheaf_tree_options &options, Any cell, Any periodic, int dims, Inputs &inputs) {
    if (cell.is_none()) {
        if (!periodic.is_none() && any_set(periodic))
            refuse(PyExc_ValueError, "periodic needs a cell");
        return false;
    }
    read_vectors(options, as_numbers(cell, "cell"), dims, inputs);
    read_axes(options, periodic, dims, inputs);
    return options.periodic || options.periodic_axes.data;
}

const double *read_boxsize(Any boxsize, int dims, Inputs &inputs) {
    if (boxsize.is_none())
        return nullptr;
    int64_t length = dims;
    const Array given = as_numbers(boxsize, "boxsize");
    if (given.axes)
        return inputs.on_host<double>("boxsize", boxsize, length);
    double *lengths = nullptr;
    inputs.hold(as_numbers(Backend::numpy().empty(lengths, {length})));
    const Array one = given.on_host().as(type_of<double>());
    std::fill_n(lengths, dims, *static_cast<const double *>(one.data));
    return lengths;
}
