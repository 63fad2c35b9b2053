#include "cells.hpp"

#include <algorithm>

namespace {

uint32_t read_axes(Any periodic, int dims, Inputs &inputs) {
    const uint32_t all = (1U << dims) - 1;
    if (periodic.is_none() || PyBool_Check(periodic.ptr()))
        return periodic.is(Py_False) ? 0 : all;
    uint32_t axes = 0;
    if (PyUnicode_Check(periodic.ptr())) {
        for (const nb::handle letter : call_method(periodic, NAME("lower"))) {
            const int axis = choose("an axis of periodic", letter, {"x", "y", "z"});
            if (axis >= dims)
                refuse(PyExc_ValueError, "an axis of periodic is %R, but the points have only %d",
                       letter.ptr(), dims);
            axes |= 1U << axis;
        }
        return axes;
    }
    const Array flags = as_numbers(periodic).on_host().as(Type::BOOL);
    if (!flags.axes)
        return *static_cast<const bool *>(flags.data) ? all : 0;
    check_vector("periodic", flags, dims);
    for (int axis = 0; axis < dims; axis++)
        axes |= uint32_t{static_cast<const bool *>(flags.data)[axis]} << axis;
    (void)inputs;
    return axes;
}

} // namespace

void read_cell(sheaf_tree_options &options, Any cell, Any periodic, int dims, Inputs &inputs) {
    if (cell.is_none()) {
        if (!periodic.is_none() && read_axes(periodic, std::min(dims, 3), inputs))
            refuse(PyExc_ValueError, "periodic needs a cell");
        return;
    }
    const Array given = as_numbers(cell).on_host().as(type_of<double>());
    const auto fits = [&](int64_t extent) { return extent == dims; };
    if (dims > 3 || given.axes > 2 || !std::all_of(given.shape, given.shape + given.axes, fits))
        refuse(PyExc_ValueError,
               "a cell is a length, or a length or a vector for each of 1 to 3 dimensions, but it "
               "has the shape %R and the points have %d",
               given.full_shape().ptr(), dims);
    const auto *numbers = static_cast<const double *>(given.data);
    for (int a = 0; a < dims; a++) {
        if (given.axes == 2)
            std::copy_n(numbers + ptrdiff_t{a} * dims, dims, options.cell[a]);
        else
            options.cell[a][a] = numbers[given.axes ? a : 0];
    }
    options.periodic = read_axes(periodic, dims, inputs);
}

const double *read_boxsize(Any boxsize, int dims, Inputs &inputs) {
    if (boxsize.is_none())
        return nullptr;
    int64_t length = dims;
    if (as_numbers(boxsize).axes)
        return inputs.on_host<double>("boxsize", boxsize, length);
    double *lengths = nullptr;
    inputs.hold(as_numbers(Backend::numpy().empty(lengths, {length})));
    std::fill_n(lengths, dims, number<double>("boxsize", boxsize));
    return lengths;
}
