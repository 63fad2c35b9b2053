#include "arrays.hpp"

#include <algorithm>

namespace {

/* In the order of sheaf_type. */
constexpr nb::dlpack::dtype TYPES[] = {
    nb::dtype<float>(),   nb::dtype<double>(),   nb::dtype<int8_t>(),  nb::dtype<uint8_t>(),
    nb::dtype<int16_t>(), nb::dtype<uint16_t>(), nb::dtype<int32_t>(), nb::dtype<uint32_t>(),
    nb::dtype<int64_t>(), nb::dtype<uint64_t>()};
constexpr const char *TYPE_NAMES[] = {"float32", "float64", "int8",   "uint8", "int16",
                                      "uint16",  "int32",   "uint32", "int64", "uint64"};

ptrdiff_t index_of(nb::dlpack::dtype type) {
    const auto *found = std::find(std::begin(TYPES), std::end(TYPES), type);
    if (found == std::end(TYPES))
        throw nb::type_error("the array must hold integers, float32 or float64");
    return found - TYPES;
}

sheaf_type type_of(const Borrowed &array) {
    return static_cast<sheaf_type>(SHEAF_FLOAT32 + index_of(array.dtype()));
}

} // namespace

sheaf_memory memory_of(const Borrowed &array) {
    switch (array.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
        return SHEAF_MEMORY_HOST;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
        return SHEAF_MEMORY_DEVICE;
    default:
        throw nb::type_error("the array must be in host memory or on a CUDA device");
    }
}

sheaf_points points_of(const Borrowed &array) {
    sheaf_points points{};
    points.data = array.data();
    points.count = static_cast<int64_t>(array.shape(0));
    points.stride = array.stride(0) * static_cast<int64_t>(array.itemsize());
    points.axis_stride = array.stride(1) * static_cast<int64_t>(array.itemsize());
    points.dims = static_cast<int32_t>(std::min<size_t>(array.shape(1), INT32_MAX));
    points.type = type_of(array);
    points.memory = memory_of(array);
    return points;
}

sheaf_array numbers_of(const Borrowed &array) {
    sheaf_array numbers =
        sheaf_host_array(array.data(), static_cast<int64_t>(array.size()), type_of(array));
    numbers.memory = memory_of(array);
    return numbers;
}

nb::object host_array(const void *data, nb::dlpack::dtype type, Shape shape, nb::handle owner) {
    const std::vector<size_t> extents(shape.begin(), shape.end());
    return nb::ndarray<nb::array_api>(const_cast<void *>(data), extents.size(), extents.data(),
                                      owner, nullptr, type, nb::device::cpu::value)
        .cast(nb::rv_policy::reference);
}

nb::object Exporter::hand_over(const void *data, nb::dlpack::dtype type, Shape shape) const {
    if (!storage)
        return host_array(data, type, shape, {});
    sheaf_detached *array = sheaf_storage_detach(storage, data);
    if (!array)
        throw std::bad_alloc();
    const nb::capsule owner(array, [](void *each) noexcept {
        sheaf_detached_free(static_cast<sheaf_detached *>(each));
    });
    const nb::handle allocated = static_cast<PyObject *>(sheaf_detached_handle(array));
    if (!allocated)
        return host_array(data, type, shape, owner);
    nb::list extents;
    for (const int64_t extent : shape)
        extents.append(extent);
    return nb::make_tuple(allocated, TYPE_NAMES[index_of(type)], nb::tuple(extents));
}

nb::dict dict_of(const sheaf_totals &totals) {
    nb::dict made;
    made["needed"] = totals.needed;
    made["max_row"] = totals.max_row;
    made["nonfinite_points"] = totals.nonfinite_points;
    made["nonfinite_queries"] = totals.nonfinite_queries;
    made["tests"] = totals.tests;
    made["strategy"] = sheaf_strategy_name(static_cast<sheaf_strategy>(totals.strategy));
    return made;
}

Fields::Fields(const nb::kwargs &given) {
    left.reserve(given.size());
    for (const auto [name, value] : given)
        left.emplace_back(nb::cast<const char *>(name), value);
}

void Fields::finish() const {
    if (!left.empty()) {
        PyErr_Format(PyExc_TypeError, "unexpected keyword argument '%s'", left.front().first);
        throw nb::python_error();
    }
}

nb::handle Fields::take(const char *name) {
    const auto found = std::find_if(left.begin(), left.end(),
                                    [&](const auto &each) { return !strcmp(each.first, name); });
    if (found == left.end())
        return Py_None;
    const nb::handle value = found->second;
    left.erase(found);
    return value;
}

void Fields::refuse(const char *name, nb::handle value) {
    PyErr_Format(PyLong_Check(value.ptr()) ? PyExc_ValueError : PyExc_TypeError, "%s cannot be %R",
                 name, value.ptr());
    throw nb::python_error();
}

const Borrowed &Fields::hold(nb::handle value) {
    return held.emplace_back(nb::cast<Borrowed>(value));
}

bool Fields::convert(nb::handle value, bool &field) {
    field = static_cast<bool>(nb::bool_(value));
    return true;
}

bool Fields::convert(nb::handle value, sheaf_points &field) {
    field = points_of(hold(value));
    return true;
}

bool Fields::convert(nb::handle value, sheaf_array &field) {
    field = numbers_of(hold(value));
    return true;
}

bool Fields::convert(nb::handle value, sheaf_number &field) {
    field.type = SHEAF_INT64;
    if (nb::try_cast(value, field.i, false))
        return true;
    field.type = SHEAF_UINT64;
    if (nb::try_cast(value, field.u, false))
        return true;
    field.type = SHEAF_FLOAT64;
    return nb::try_cast(value, field.f, false);
}

ProducerData::ProducerData(Context &context, const nb::list &arrays, const nb::bytes &numbers) {
    for (const nb::handle given : arrays) {
        const Borrowed &array = held.emplace_back(nb::cast<Borrowed>(given));
        words.push_back(array.data());
        if (memory_of(array) == sheaf_context_memory(context.handle))
            continue;
        if (memory_of(array) == SHEAF_MEMORY_DEVICE)
            throw nb::value_error("CPU threads cannot read data that is on a GPU");
        void *copy = nullptr;
        context.call(sheaf_memory_allocate, array.nbytes(), array.data(), &copy);
        copies.emplace_back(copy, Freeing{context.handle});
        words.back() = copy;
    }
    words.resize(held.size() + numbers.size() / sizeof(void *) + 1);
    memcpy(&words[held.size()], numbers.data(), numbers.size());
}
