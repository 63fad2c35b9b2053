/* The caller's arguments as the fields of the C structs. Each refusal names its argument, and None
 * leaves a field at its default. */
#ifndef SHEAF_BINDING_ARGUMENTS_HPP
#define SHEAF_BINDING_ARGUMENTS_HPP

#include "arrays.hpp"

/* An argument that may be None. */
using Any = nb::handle;

[[noreturn]] void refuse_number(const char *name, Any value, bool integer);

template <typename T>
T number(const char *name, Any value) {
    T field{};
    if constexpr (std::is_same_v<T, bool>)
        field = static_cast<bool>(nb::bool_(value));
    else if (!nb::try_cast(value, field))
        refuse_number(name, value, std::is_integral_v<T>);
    return field;
}

/* These three are for fields whose zero would mean the default. */
template <typename T>
T positive(const char *name, Any value) {
    if (value.is_none())
        return 0;
    if (const auto given = number<int64_t>(name, value); given < 1)
        refuse(PyExc_ValueError, "%s is %S, but must be at least 1, or None", name, value.ptr());
    return number<T>(name, value);
}
double positive_size(const char *name, Any value);
double norm(Any p);

/* A limit of zero becomes the least float, whose square is zero too. */
double limit(const char *name, Any distance);

/* The place of a word among the names of an enumeration's values. NULL stands for None. */
int choose(const char *name, Any word, std::initializer_list<const char *> words);

/* With no rounding, from a number of any library's. */
sheaf_number exactly(const char *name, Any value);

template <typename Options>
Options with_defaults() {
    Options options{};
    options.size = sizeof options;
    return options;
}

/* A dict of keyword arguments, which must outlast this. */
class Fields {
  public:
    explicit Fields(nb::handle given);

    /* None if it was not given. */
    Any take(const char *name);

    template <typename T>
    void read(const char *name, T &field) {
        if (const Any value = take(name); !value.is_none())
            field = number<T>(name, value);
    }

    sheaf_strategy strategy();

    /* Raises if an argument has not been taken. */
    void finish() const;

  private:
    std::vector<std::pair<const char *, nb::handle>> left;
};

/* Where there are `fields` and `options`. */
#define READ(name) fields.read(#name, options.name)

/* The arrays that a call's structs point to. */
class Inputs {
  public:
    /* The work is on its stream, so arrays on a GPU must be its own. */
    const Backend *backend = &Backend::numpy();

    const Array &hold(Array array);

    /* The same, but an array on a GPU that is not the backend's goes to the host. */
    const Array &hold_anywhere(const Array &array);

    /* Whether any of them starts inside this packed array. */
    bool share_memory_with(const Array &array) const;

    /* These three give an empty field for None. */
    sheaf_array numbers(Any value);
    sheaf_array reals(const char *name, Any value);    /* With one axis. */
    sheaf_array integers(const char *name, Any value); /* Likewise. */

    /* A short vector that the library reads on the host. */
    template <typename T>
    const T *on_host(const char *name, Any value, int64_t &length) {
        return static_cast<const T *>(host_vector(name, value, type_of<T>(), length));
    }

  private:
    std::vector<Array> held;

    /* A `length` that is not zero is demanded, and one that is zero is set. */
    const void *host_vector(const char *name, Any value, Type type, int64_t &length);
};

/* Refuses another shape than (length,), or with a length of zero, more or fewer axes than one. */
void check_vector(const char *name, const Array &array, int64_t length);
void check_integers(const char *name, const Array &array);

#endif
