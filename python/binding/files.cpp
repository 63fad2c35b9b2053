/* Reading and writing point clouds. */
#include "arguments.hpp"

#include <sheaf/io.h>

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace {

sheaf_cloud_options reading_options(const nb::bytes &columns, Fields &fields, Inputs &inputs) {
    auto options = with_defaults<sheaf_cloud_options>();
    READ(threads), READ(stride), READ(skip), READ(separator), READ(decimal);
    READ(no_header), READ(degrees), READ(frames);
    options.empty_rows = decltype(options.empty_rows)(
        choose("empty_rows", fields.take("empty_rows"), {nullptr, "keep", "skip"}));
    int64_t classes = 0;
    options.classes = inputs.on_host<uint8_t>("classes", fields.take("classes"), classes);
    options.class_count = static_cast<decltype(options.class_count)>(classes);
    fields.finish();
    options.columns = columns.size() ? columns.c_str() : nullptr;
    return options;
}

template <typename T>
nb::object copy_of(const T *values, int64_t count) {
    T *copy = nullptr;
    nb::object array = Backend::numpy().empty(copy, {count});
    std::copy_n(values, count, copy);
    return array;
}

/* Gives the points, and the flat arrays of sheaf_frames, which are empty for a file with none. */
nb::tuple read_cloud(const nb::bytes &path, const nb::bytes &columns, const nb::kwargs &given) {
    Fields fields(given);
    Inputs inputs;
    const sheaf_cloud_options options = reading_options(columns, fields, inputs);
    const char *name = path.c_str();
    sheaf_cloud *cloud = nullptr;
    sheaf_error error;
    check(without_gil([&] { return sheaf_cloud_read(name, &options, &cloud, &error); }),
          error.message);
    const sheaf_points points = sheaf_cloud_points(cloud);
    const sheaf_frames frames = sheaf_cloud_frames(cloud);
    const nb::object array = Backend::numpy().adopt(
        points.data, Type(points.type), {points.count, points.dims}, cloud,
        [](void *data) { sheaf_cloud_destroy(static_cast<sheaf_cloud *>(data)); });
    return nb::make_tuple(array, copy_of(frames.offsets, frames.count ? frames.count + 1 : 0),
                          copy_of(frames.cells, frames.count * 9),
                          copy_of(frames.periodic_axes, frames.count * 3));
}

[[noreturn]] void raise_errno(int error) {
    errno = error;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
}

/* To the empty file that `descriptor` has open. `source` is empty, or the file that the points were
 * read from with these `columns` and options. `values` has a packed array for each name. */
void write_cloud(int descriptor, int format, Any points, const nb::dict &values,
                 const nb::bytes &source, const nb::bytes &columns, const nb::kwargs &given) {
    Fields fields(given);
    Inputs inputs;
    auto options = with_defaults<sheaf_write_options>();
    options.keep = static_cast<decltype(options.keep)>(inputs.numbers(fields.take("keep")).data);
    const sheaf_cloud_options reading = reading_options(columns, fields, inputs);
    std::vector<sheaf_write_field> added;
    for (const auto [name, array] : values) {
        const sheaf_array numbers = inputs.numbers(array);
        added.push_back({nb::borrow<nb::bytes>(name).c_str(), numbers.type, numbers.data, 0, true});
    }
    const char *const source_name = source.c_str();
    options.format = static_cast<sheaf_file_format>(format);
    options.points = inputs.hold(as_points(points, "cloud")).points();
    options.sources = &source_name;
    options.source_count = source.size() ? 1 : 0;
    options.reading = &reading;
    options.fields = added.data();
    options.field_count = static_cast<int32_t>(added.size());

    FILE *const file = fdopen(dup(descriptor), "w");
    if (!file)
        raise_errno(errno);
    sheaf_error error;
    int stream_error = 0;
    const sheaf_status status = without_gil([&] {
        const sheaf_status written = sheaf_cloud_write(file, &options, &error);
        stream_error = ferror(file) ? errno : 0;
        if (fclose(file) && !written)
            stream_error = errno;
        return written;
    });
    if (stream_error)
        raise_errno(stream_error);
    check(status, error.message);
}

/* The library borrows the text for good. */
void set_laszip(nb::bytes path) {
    sheaf_set_laszip(path.c_str());
    path.release();
}

} // namespace

void bind_files(nb::module_ &module) {
    module.def("read_cloud", read_cloud);
    module.def("write_cloud", write_cloud);
    module.def("set_laszip", set_laszip);
}
