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

/* Hands the library's arrays to Python. `owner` frees them, after the last is dropped. */
struct Lender {
    nb::object owner;
    sheaf_memory memory;
    int32_t gpu;

    nb::object lend(const void *data, nb::dlpack::dtype type,
                    std::initializer_list<int64_t> shape) const;

    /* None for NULL. */
    template <typename T>
    nb::object operator()(const T *data, std::initializer_list<int64_t> shape) const {
        return data ? lend(data, nb::dtype<T>(), shape) : nb::none();
    }
};

/* A result that lasts as long as `owner`, or whatever holds that. */
template <typename T, void (*release)(T *)>
struct Owned {
    T *result = new T{};
    nb::capsule owner{result, [](void *data) noexcept {
                          const std::unique_ptr<T> dropped(static_cast<T *>(data));
                          release(dropped.get());
                      }};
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
    explicit Fields(nb::kwargs given) : left(std::move(given)) {}

    template <typename T>
    void read(const char *name, T &field) {
        const nb::object value = take(name);
        if (!value.is_none() && !convert(value, field))
            refuse(name, value);
    }

    /* Raises if an argument has not been read. */
    void finish() const;

  private:
    nb::kwargs left;
    std::vector<Borrowed> held;

    nb::object take(const char *name);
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
