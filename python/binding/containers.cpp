/* Rows as the lists, sets, dicts and arrays that SciPy and scikit-learn return. Making these takes
 * longer than the search, so entries share their integers, and the garbage collector waits until
 * the end. */
#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <cmath>

namespace {

template <typename T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/* Python's integers for the indices of some rows. */
class Integers {
  public:
    /* A table pays only if most indices come more than once. */
    Integers(size_t points, size_t entries) : table(entries > 2 * points ? points : 0) {
        for (size_t i = 0; i < table.size(); i++)
            table[i] = made(PyLong_FromSize_t(i));
    }

    nb::object operator()(int64_t index) const {
        return size_t(index) < table.size() ? table[index] : made(PyLong_FromLongLong(index));
    }

  private:
    std::vector<nb::object> table;
};

/* Holds off the collector, which would go through the growing result again and again. */
struct Uncollected {
    bool was_on = PyGC_Disable();
    ~Uncollected() {
        if (was_on)
            PyGC_Enable();
    }
};

/* Calls `use` with each row's number, and where its entries begin and end. */
template <typename Use>
void each_row(const Column<int64_t> &offsets, size_t entries, Use use) {
    const Uncollected uncollected;
    for (size_t row = 0; row + 1 < offsets.size(); row++) {
        const int64_t begin = offsets(row), end = offsets(row + 1);
        if (begin < 0 || end < begin || size_t(end) > entries)
            throw nb::value_error("the offsets do not fit the entries");
        if (PyErr_CheckSignals())
            throw nb::python_error();
        use(int64_t(row), begin, end);
    }
}

nb::list row_lists(const Column<int64_t> &offsets, const Column<int32_t> &indices, size_t points) {
    const Integers integer(points, indices.size());
    nb::list lists;
    each_row(offsets, indices.size(), [&](int64_t, int64_t begin, int64_t end) {
        const nb::object list = made(PyList_New(end - begin));
        for (int64_t k = begin; k < end; k++)
            PyList_SetItem(list.ptr(), k - begin, integer(indices(k)).release().ptr());
        lists.append(list);
    });
    return lists;
}

/* Each is a view of `given`, which must be a writable NumPy array. */
nb::list row_arrays(const Column<int64_t> &offsets, nb::handle given) {
    const Array entries = as_numbers(given);
    nb::list arrays;
    each_row(offsets, entries.size, [&](int64_t, int64_t begin, int64_t end) {
        arrays.append(numpy_view(static_cast<char *>(entries.data) + begin * entries.strides[0],
                                 entries.kind, {end - begin}, entries.object));
    });
    return arrays;
}

/* Calls `use` with each entry's place, and its row and index as a tuple. */
template <typename Use>
void each_pair(const Column<int64_t> &offsets, const Column<int32_t> &indices, size_t points,
               Use use) {
    const Integers integer(points, indices.size());
    each_row(offsets, indices.size(), [&](int64_t row, int64_t begin, int64_t end) {
        const nb::object first = begin < end ? integer(row) : nb::object();
        for (int64_t k = begin; k < end; k++) {
            const nb::object pair = made(PyTuple_Pack(2, first.ptr(), integer(indices(k)).ptr()));
            PyObject_GC_UnTrack(pair.ptr()); /* Integers can be in no cycle. */
            if (use(k, pair.ptr()) < 0)
                throw nb::python_error();
        }
    });
}

nb::set pair_set(const Column<int64_t> &offsets, const Column<int32_t> &indices, size_t points) {
    nb::set pairs;
    each_pair(offsets, indices, points,
              [&](int64_t, PyObject *pair) { return PySet_Add(pairs.ptr(), pair); });
    return pairs;
}

nb::dict pair_dict(const Column<int64_t> &offsets, const Column<int32_t> &indices, size_t points,
                   const Column<double> &values) {
    if (values.size() != indices.size())
        throw nb::value_error("there must be a value for each entry");
    nb::dict pairs;
    each_pair(offsets, indices, points, [&](int64_t k, PyObject *pair) {
        return PyDict_SetItem(pairs.ptr(), pair, made(PyFloat_FromDouble(values(k))).ptr());
    });
    return pairs;
}

/* The greatest absolute value of packed float64, or infinity if one is NaN. */
double magnitude(nb::handle values) {
    const Array array = as_numbers(values).as(type_of<double>());
    const auto *numbers = static_cast<const double *>(array.data);
    double greatest = 0;
    for (int64_t i = 0; i < array.size; i++)
        if (!(std::fabs(numbers[i]) <= greatest))
            greatest = std::isnan(numbers[i]) ? INFINITY : std::fabs(numbers[i]);
    return greatest;
}

} // namespace

void bind_containers(nb::module_ &module) {
    module.def("row_lists", row_lists).def("pair_set", pair_set).def("pair_dict", pair_dict);
    module.def("row_arrays", row_arrays).def("magnitude", magnitude);
}
