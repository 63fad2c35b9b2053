/* The arrays of NumPy, PyTorch and CuPy: reading the caller's, and making results. */
#ifndef SHEAF_BINDING_ARRAYS_HPP
#define SHEAF_BINDING_ARRAYS_HPP

#include "python.hpp"

#include <type_traits>

/* A sheaf_type, or one more for booleans. */
enum class Type { BOOL = SHEAF_UINT64 + 1 };

template <typename T>
constexpr Type type_of() {
    constexpr int log_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    if (std::is_same_v<T, bool>)
        return Type::BOOL;
    if (std::is_floating_point_v<T>)
        return Type{sizeof(T) == 4 ? SHEAF_FLOAT32 : SHEAF_FLOAT64};
    return Type{SHEAF_INT8 + 2 * log_size + std::is_unsigned_v<T>};
}

/* As NumPy spells it. */
nb::handle name_of(Type type);

using Shape = std::initializer_list<int64_t>;

/* A writable NumPy array over packed memory, which `owner` keeps alive. */
nb::object numpy_view(const void *data, Type type, Shape shape, nb::handle owner);

/* A library and a device: one of the objects of _backends.py. It lasts for good. */
struct Backend {
    nb::handle object;
    int gpu = -1; /* On the host. */

    static const Backend &numpy();
    static const Backend &of(nb::handle object);

    bool on_gpu() const { return gpu >= 0; }
    sheaf_memory memory() const { return on_gpu() ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST; }

    /* Refuses host arrays that would not fit in what is free. Linux would grant them, and then
     * kill the process that fills them. */
    void expect_room(int64_t bytes_each, Shape shape) const;

    /* A new array, and its address. */
    nb::object empty(Type type, Shape shape, void **data) const;

    template <typename T>
    nb::object empty(T *&data, Shape shape) const {
        void *address = nullptr;
        nb::object array = empty(type_of<T>(), shape, &address);
        data = static_cast<T *>(address);
        return array;
    }

    /* An array over host memory, which it keeps until it calls `release` with `owner`. */
    nb::object adopt(const void *data, Type type, Shape shape, void *owner,
                     void (*release)(void *)) const;
};

/* The caller's array, or a copy in a form that the library reads. It keeps the memory alive. */
struct Array {
    nb::object object;
    const Backend *backend = nullptr;
    void *data = nullptr;
    Type kind{};
    int axes = 0;
    int64_t size = 0;
    int64_t shape[3] = {}, strides[3] = {}; /* Of the first axes. Strides are in bytes. */
    bool packed = false;                    /* In C order. */

    /* Booleans count as bytes. */
    sheaf_type type() const { return kind == Type::BOOL ? SHEAF_UINT8 : sheaf_type(kind); }
    bool is_real() const { return type() == SHEAF_FLOAT32 || type() == SHEAF_FLOAT64; }
    int64_t bytes() const;
    nb::object full_shape() const; /* For messages. */

    sheaf_array numbers() const;
    sheaf_points points() const;

    /* These are for packed arrays, and copy only if need be. */
    Array as(Type wanted) const;
    Array on_host() const;
};

/* Packed numbers of any shape. */
Array as_numbers(nb::handle value, const char *name = "the array");

/* Floats with two axes. One axis is points on a line, or a single point where there are to be more
 * `dims`. */
Array as_points(nb::handle value, const char *name, int64_t dims = 0);

/* Makes arrays of a result's. Each takes its memory out of `storage`, and so has a life of its own.
 * With no storage they are copies, on the host. */
struct Exporter {
    const Backend &backend;
    sheaf_storage *storage = nullptr;

    nb::object operator()(const void *data, Type type, Shape shape) const;

    /* None for NULL. */
    template <typename T>
    nb::object operator()(const T *data, Shape shape) const {
        return data ? (*this)(data, type_of<T>(), shape) : nb::none();
    }
};

/* A result that is freed at the end of its scope, but for the arrays that were handed over. */
template <typename T, void (*release)(T *)>
struct Scoped : T {
    Scoped() : T{} {}
    Scoped(const Scoped &) = delete;
    Scoped &operator=(const Scoped &) = delete;
    ~Scoped() { release(this); }
};

/* A sheaf.Totals. */
nb::object totals_of(const sheaf_totals &totals);

#endif
