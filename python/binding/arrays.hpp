/* Arrays cross by DLPack, and keyword arguments become the fields of the C structs. */
#ifndef SHEAF_BINDING_ARRAYS_HPP
#define SHEAF_BINDING_ARRAYS_HPP

#include "context.hpp"

#include <nanobind/ndarray.h>

#include <cstring>
#include <memory>
#include <vector>

using Borrowed = nb::ndarray<nb::ro>;

sheaf_memory memory_of(const Borrowed &array);
sheaf_points points_of(const Borrowed &array);
sheaf_array numbers_of(const Borrowed &array);

using Shape = std::initializer_list<int64_t>;

/* A view of host memory, which keeps `owner` alive. */
nb::object host_array(const void *data, nb::dlpack::dtype type, Shape shape, nb::handle owner);

/* Hands a result's arrays to Python, each with a life of its own: one on the host as host_array
 * makes it, and one on a GPU as the allocator's object, the name of a type, and a shape. With no
 * `storage` they are a chunk's, and are only lent. */
struct Exporter {
    sheaf_storage *storage = nullptr;

    nb::object hand_over(const void *data, nb::dlpack::dtype type, Shape shape) const;

    /* None for NULL. */
    template <typename T>
    nb::object operator()(const T *data, Shape shape) const {
        return data ? hand_over(data, nb::dtype<T>(), shape) : nb::none();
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

nb::dict dict_of(const sheaf_totals &totals);

/* Runs a consumer's body under the GIL. An exception is left for Context::call to raise. */
template <typename Body>
bool consume_with_gil(Body body) noexcept {
    const nb::gil_scoped_acquire held;
    try {
        return nb::cast<bool>(body());
    } catch (nb::python_error &error) {
        error.restore();
    } catch (const std::exception &error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return false;
}

/* Keyword arguments, each named as a field. None leaves the field at its default. The arrays that
 * fields point to last as long as this does. */
class Fields {
  public:
    explicit Fields(const nb::kwargs &given);

    template <typename T>
    void read(const char *name, T &field) {
        const nb::handle value = take(name);
        if (!value.is_none() && !convert(value, field))
            refuse(name, value);
    }

    /* Raises if an argument has not been read. */
    void finish() const;

  private:
    std::vector<std::pair<const char *, nb::handle>> left; /* The caller's dict holds them. */
    std::vector<Borrowed> held;

    nb::handle take(const char *name);
    [[noreturn]] static void refuse(const char *name, nb::handle value);
    const Borrowed &hold(nb::handle value);

    bool convert(nb::handle value, bool &field);
    bool convert(nb::handle value, sheaf_points &field);
    bool convert(nb::handle value, sheaf_array &field);
    bool convert(nb::handle value, sheaf_number &field);

    template <typename T>
    bool convert(nb::handle value, T &field) {
        if constexpr (std::is_pointer_v<T>) {
            field = static_cast<T>(const_cast<void *>(hold(value).data()));
            return true;
        } else if constexpr (std::is_array_v<T>) {
            const Borrowed &numbers = hold(value);
            return numbers.nbytes() == sizeof field && memcpy(field, numbers.data(), sizeof field);
        } else if constexpr (std::is_enum_v<T>) {
            field = static_cast<T>(nb::cast<int>(value));
            return true;
        } else {
            return nb::try_cast(value, field);
        }
    }
};

/* Where there are `fields` and `options`. */
#define READ(name) fields.read(#name, options.name)

template <typename Options>
Options with_defaults() {
    Options options{};
    options.size = sizeof options;
    return options;
}

/* A producer's struct: the addresses of `arrays` on the context's device, and then `numbers`. */
class ProducerData {
  public:
    ProducerData(Context &context, const nb::list &arrays, const nb::bytes &numbers);
    const void *bytes() const { return words.data(); }

  private:
    struct Freeing {
        sheaf_context *context;
        void operator()(void *copy) const { (void)sheaf_memory_free(context, copy); }
    };
    std::vector<Borrowed> held;
    std::vector<std::unique_ptr<void, Freeing>> copies;
    std::vector<const void *> words;
};

#endif
