/* NumPy's arrays are read through its C interface, and the others by DLPack. Whatever cannot be
 * read in place goes through a conversion of _inputs.py first. */
#include "arrays.hpp"

#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_24_API_VERSION /* As in pyproject.toml. */
#include <numpy/ndarrayobject.h>

#include <algorithm>
#include <cstring>
#include <deque>

namespace {

struct Description {
    const char *name;
    int64_t bytes;
    int in_numpy;
    nb::dlpack::dtype in_dlpack;
};

/* By Type. */
constexpr Description TYPES[] = {
    {"", 0, NPY_NOTYPE, {}},
    {"float32", 4, NPY_FLOAT32, nb::dtype<float>()},
    {"float64", 8, NPY_FLOAT64, nb::dtype<double>()},
    {"int8", 1, NPY_INT8, nb::dtype<int8_t>()},
    {"uint8", 1, NPY_UINT8, nb::dtype<uint8_t>()},
    {"int16", 2, NPY_INT16, nb::dtype<int16_t>()},
    {"uint16", 2, NPY_UINT16, nb::dtype<uint16_t>()},
    {"int32", 4, NPY_INT32, nb::dtype<int32_t>()},
    {"uint32", 4, NPY_UINT32, nb::dtype<uint32_t>()},
    {"int64", 8, NPY_INT64, nb::dtype<int64_t>()},
    {"uint64", 8, NPY_UINT64, nb::dtype<uint64_t>()},
    {"bool", 1, NPY_BOOL, nb::dtype<bool>()},
};

int64_t size_of(Type type) {
    return TYPES[static_cast<int>(type)].bytes;
}

template <typename Test>
Type find_type(Test test) {
    const Description *found = std::find_if(TYPES + 1, std::end(TYPES), test);
    return Type(found == std::end(TYPES) ? 0 : found - TYPES);
}

/* `strides` count in `unit` bytes, and NULL means C order. False if the type is not known. */
bool lay_out(Array &array, int axes, const int64_t *shape, const int64_t *strides, int64_t unit) {
    const int64_t item = size_of(array.kind);
    array.axes = axes;
    array.size = 1;
    array.packed = true;
    for (int a = axes - 1; a >= 0; a--) {
        const int64_t stride = strides && shape[a] > 1 ? strides[a] * unit : array.size * item;
        array.packed &= stride == array.size * item;
        array.size *= shape[a];
        if (a < 3) {
            array.shape[a] = shape[a];
            array.strides[a] = stride;
        }
    }
    array.packed |= !array.size;
    return item;
}

/* At first use, since the command needs no NumPy. */
void import_numpy() {
    static bool imported;
    if (!imported && _import_array() < 0)
        throw nb::python_error();
    imported = true;
}

/* Other types than NumPy's own numbers, such as bfloat16, are not known. */
bool read_numpy(Array &array) {
    auto *given = reinterpret_cast<PyArrayObject *>(array.object.ptr());
    const int number = PyArray_TYPE(given);
    /* C has two types of 64 bits. */
    const int usual = number == NPY_LONGLONG    ? NPY_INT64
                      : number == NPY_ULONGLONG ? NPY_UINT64
                                                : number;
    array.backend = &Backend::numpy();
    array.data = PyArray_DATA(given);
    array.kind = find_type([&](const Description &each) { return each.in_numpy == usual; });
    return PyArray_ISBEHAVED_RO(given) &&
           lay_out(array, PyArray_NDIM(given), PyArray_DIMS(given), PyArray_STRIDES(given), 1);
}

/* Over `data`, or with NULL over new memory. */
nb::object make_numpy(const void *data, Type type, Shape shape) {
    import_numpy();
    return made(PyArray_New(&PyArray_Type, static_cast<int>(shape.size()), shape.begin(),
                            TYPES[static_cast<int>(type)].in_numpy, nullptr,
                            const_cast<void *>(data), 0, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

/* A class of PyTorch's or CuPy's arrays that has been met. */
struct Library {
    nb::object type, to_dlpack;
    std::vector<const Backend *> backends; /* The host's, and then each GPU's, once met. */
};

const Backend &backend_of(nb::handle value) {
    return Backend::of(call(IMPORTED("sheaf._backends", "backend_of"), value));
}

Library *library_of(nb::handle value) {
    static auto &libraries = *new std::deque<Library>;
    for (Library &library : libraries)
        if (library.type.is(value.type()))
            return &library;
    const Backend &backend = backend_of(value);
    if (&backend == &Backend::numpy())
        return nullptr;
    Library met{nb::borrow(value.type()), backend.object.attr("export"), {}};
    return &libraries.emplace_back(std::move(met));
}

const Backend &backend_on(Library &library, nb::dlpack::device device, nb::handle value) {
    const bool on_gpu = device.device_type == nb::device::cuda::value;
    if (!on_gpu && device.device_type != nb::device::cpu::value)
        return backend_of(value);
    const size_t place = on_gpu ? 1 + device.device_id : 0;
    if (place >= library.backends.size())
        library.backends.resize(place + 1);
    if (!library.backends[place]) {
        const Backend &backend = backend_of(value);
        library.backends[place] = &backend;
    }
    return *library.backends[place];
}

bool read_dlpack(Array &array, Library &library) {
    const nb::object capsule = nb::steal(never_unwound([&] {
        return PyObject_CallFunctionObjArgs(library.to_dlpack.ptr(), array.object.ptr(), nullptr);
    }));
    if (!capsule.is_valid()) {
        nb::python_error error;
        (void)backend_of(array.object); /* It may give a plainer reason. */
        throw nb::python_error(std::move(error));
    }
    if (capsule.is_none())
        return false;
    const auto *tensor =
        static_cast<const nb::dlpack::dltensor *>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (!tensor)
        throw nb::python_error();
    array.backend = &backend_on(library, tensor->device, array.object);
    array.data = static_cast<char *>(tensor->data) + tensor->byte_offset;
    array.kind =
        find_type([&](const Description &each) { return each.in_dlpack == tensor->dtype; });
    return lay_out(array, tensor->ndim, tensor->shape, tensor->strides, size_of(array.kind));
}

bool read_in_place(Array &array, nb::handle value) {
    array.object = nb::borrow(value);
    import_numpy();
    if (PyArray_CheckExact(value.ptr()))
        return read_numpy(array);
    Library *library = library_of(value);
    return library && read_dlpack(array, *library);
}

/* Of an array that a backend or a conversion has just made. */
Array read_new(nb::handle value) {
    Array array;
    if (!read_in_place(array, value))
        refuse(PyExc_TypeError, "the array must hold integers, float32 or float64");
    return array;
}

/* The C API takes a stride of zero for the default. */
bool repeats(const Array &array) {
    return array.size && (!array.strides[0] || (array.axes > 1 && !array.strides[1]));
}

nb::object tuple_of(Shape shape) {
    nb::object tuple = made(PyTuple_New(static_cast<Py_ssize_t>(shape.size())));
    Py_ssize_t place = 0;
    for (const int64_t extent : shape)
        PyTuple_SetItem(tuple.ptr(), place++, nb::int_(extent).release().ptr());
    return tuple;
}

int64_t bytes_of(Type type, Shape shape) {
    int64_t bytes = size_of(type);
    for (const int64_t extent : shape)
        bytes *= extent;
    return bytes;
}

/* The host memory behind a result's array. NumPy asks for a buffer to learn that it is writable. */
struct Block {
    void *data;
    int64_t bytes;
    std::unique_ptr<void, void (*)(void *)> owner;
};

int lend_block(PyObject *self, Py_buffer *view, int flags) {
    const Block &block = *nb::inst_ptr<Block>(self);
    return PyBuffer_FillInfo(view, self, block.data, block.bytes, 0, flags);
}

void free_detached(void *block) {
    sheaf_detached_free(static_cast<sheaf_detached *>(block));
}

} // namespace

nb::handle name_of(Type type) {
    static PyObject *names[std::size(TYPES)];
    PyObject *&name = names[static_cast<int>(type)];
    if (!name)
        name = made(PyUnicode_InternFromString(TYPES[static_cast<int>(type)].name)).release().ptr();
    return name;
}

nb::object numpy_view(const void *data, Type type, Shape shape, nb::handle owner) {
    nb::object array = make_numpy(data, type, shape);
    if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                              owner.inc_ref().ptr()))
        throw nb::python_error();
    return array;
}

const Backend &Backend::numpy() {
    static Backend backend;
    backend.object = IMPORTED("sheaf._backends", "NUMPY");
    return backend;
}

const Backend &Backend::of(nb::handle object) {
    static auto &known = *new std::deque<Backend>;
    if (object.is(numpy().object))
        return numpy();
    for (const Backend &backend : known)
        if (backend.object.is(object))
            return backend;
    const nb::object gpu = object.attr("gpu");
    return known.emplace_back(Backend{object.inc_ref(), gpu.is_none() ? -1 : nb::cast<int>(gpu)});
}

void Backend::expect_room(int64_t bytes_each, Shape shape) const {
    constexpr double WORTH_CHECKING = 1 << 24;
    auto bytes = static_cast<double>(bytes_each);
    for (const int64_t extent : shape)
        bytes *= static_cast<double>(extent);
    if (on_gpu() || bytes < WORTH_CHECKING)
        return;
    if (const size_t free = sheaf_host_memory_available(); bytes > static_cast<double>(free))
        refuse(PyExc_MemoryError, "out of host memory: the result needs %S bytes, and %zu are free",
               made(PyLong_FromDouble(bytes)).ptr(), free);
}

nb::object Backend::empty(Type type, Shape shape, void **data) const {
    expect_room(size_of(type), shape);
    Array array = read_new(
        this == &numpy() ? make_numpy(nullptr, type, shape)
                         : call_method(object, NAME("empty"), tuple_of(shape), name_of(type)));
    *data = array.data;
    return std::move(array.object);
}

nb::object Backend::adopt(const void *data, Type type, Shape shape, void *owner,
                          void (*release)(void *)) const {
    Block block{const_cast<void *>(data), bytes_of(type, shape), {owner, release}};
    nb::object array = numpy_view(data, type, shape, nb::cast(std::move(block)));
    return this == &numpy() ? array : call_method(object, NAME("from_numpy"), array);
}

int64_t Array::bytes() const {
    return size * size_of(kind);
}

nb::object Array::full_shape() const {
    return nb::tuple(object.attr("shape"));
}

sheaf_array Array::numbers() const {
    return {data, size, type(), backend->memory(), nullptr};
}

sheaf_points Array::points() const {
    const auto dims = static_cast<int32_t>(std::min<int64_t>(shape[1], INT32_MAX));
    return {data, shape[0], strides[0], strides[1], dims, type(), backend->memory()};
}

Array Array::as(Type wanted) const {
    if (kind == wanted)
        return *this;
    return read_new(call_method(backend->object, NAME("packed"), object, name_of(wanted)));
}

Array Array::on_host() const {
    if (!backend->on_gpu())
        return *this;
    return as_numbers(call_method(backend->object, NAME("to_numpy"), object));
}

Array as_numbers(nb::handle value, const char *name) {
    Array array;
    if (read_in_place(array, value) && array.packed)
        return array;
    return read_new(call(IMPORTED("sheaf._inputs", "as_numbers"), value, nb::str(name)));
}

Array as_points(nb::handle value, const char *name, int64_t dims) {
    Array array;
    if (!read_in_place(array, value) || !array.is_real() || (array.axes && repeats(array)))
        array = read_new(call(IMPORTED("sheaf._inputs", "as_floats"), value, nb::str(name)));
    if (array.axes == 1) {
        const int64_t length = array.size, width = dims && (!length || length == dims) ? dims : 1;
        array.shape[0] = length / width;
        array.shape[1] = width;
        array.strides[1] = array.strides[0];
        array.strides[0] *= width;
    } else if (array.axes != 2) {
        refuse(PyExc_ValueError, "%s must have the shape (points, dimensions), not %R", name,
               array.full_shape().ptr());
    }
    return array;
}

nb::object Exporter::operator()(const void *data, Type type, Shape shape) const {
    if (!storage) {
        void *to = nullptr;
        nb::object copy = backend.empty(type, shape, &to);
        if (const int64_t bytes = bytes_of(type, shape))
            without_gil([&] { memcpy(to, data, bytes); });
        return copy;
    }
    std::unique_ptr<sheaf_detached, void (*)(void *)> block(sheaf_storage_detach(storage, data),
                                                            free_detached);
    if (!block)
        throw std::bad_alloc();
    const nb::handle allocated = static_cast<PyObject *>(sheaf_detached_handle(block.get()));
    if (!allocated)
        return backend.adopt(data, type, shape, block.release(), free_detached);
    return call_method(backend.object, NAME("wrap"), tuple_of(shape), name_of(type), allocated);
}

nb::object totals_of(const sheaf_totals &totals) {
    const char *strategy = sheaf_strategy_name(static_cast<sheaf_strategy>(totals.strategy));
    return Record(IMPORTED("sheaf._records", "Totals"))
        .set(NAME("needed"), nb::int_(totals.needed))
        .set(NAME("max_row"), nb::int_(totals.max_row))
        .set(NAME("nonfinite_points"), nb::int_(totals.nonfinite_points))
        .set(NAME("nonfinite_queries"), nb::int_(totals.nonfinite_queries))
        .set(NAME("tests"), nb::int_(totals.tests))
        .set(NAME("strategy"), nb::str(strategy))
        .object;
}

void bind_arrays(nb::module_ &module) {
    static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void *>(lend_block)}, {}};
    nb::class_<Block>(module, "Block", nb::type_slots(slots));
}
