/* The searches that give rows: whole, in chunks, as a matrix, or into the caller's arrays. */
#include "buffers.hpp"

#include <cstring>

namespace {

sheaf_sort read_sort(Fields &fields) {
    return sheaf_sort(choose("sort", fields.take("sort"), {nullptr, "index", "distance"}));
}

sheaf_type read_dtype(Fields &fields) {
    const Any dtype = fields.take("dtype");
    if (dtype.is_none())
        return SHEAF_TYPE_NONE;
    const nb::object name = call(IMPORTED("sheaf._backends", "name_of"), dtype);
    return sheaf_type(SHEAF_FLOAT32 + choose("dtype", name, {"float32", "float64"}));
}

sheaf_edges read_edges(Fields &fields) {
    const Any edges = fields.take("edges");
    if (edges.type().is(IMPORTED("sheaf._inputs", "EdgeOrder")))
        return sheaf_edges(PyLong_AsLong(edges.ptr()));
    return number<bool>("edges", edges) ? SHEAF_EDGES_QUERY_FIRST : SHEAF_EDGES_NONE;
}

void read_table(sheaf_radius_options &options, const Array &table, Any types, Inputs &inputs) {
    if (types.is_none())
        refuse(PyExc_ValueError, "r must have one axis, unless it is a table, which needs types");
    if (table.axes != 2 || table.shape[0] != table.shape[1] || !table.size)
        refuse(PyExc_ValueError,
               "a table of radii must be square, with a row and a column for each of the types, "
               "but r has the shape %R",
               table.full_shape().ptr());
    options.types = inputs.integers("types", types);
    options.type_count = static_cast<int32_t>(table.shape[0]);
    options.table = static_cast<double *>(inputs.hold(table.on_host().as(type_of<double>())).data);
}

void read_radius(sheaf_radius_options &options, Any r, Any types, Inputs &inputs) {
    if (types.is_none() && (PyFloat_Check(r.ptr()) || PyLong_Check(r.ptr()))) {
        options.radius = number<double>("r", r);
        return;
    }
    const Array given = as_numbers(r, "r");
    if (given.axes == 2 || !types.is_none())
        read_table(options, given, types, inputs);
    else if (given.axes)
        options.radii = inputs.reals("r", given.object);
    else
        options.radius = number<double>("r", given.object);
}

/* What a search for the nearest takes, whatever the form of its result. */
sheaf_nearest_options dense_options(Search &search, Any k, Any queries, Any max_distance) {
    Fields &fields = search.fields;
    auto options = with_defaults<sheaf_nearest_options>();
    options.queries = search.read_queries(queries);
    search.read_query_clouds(options);
    options.k = number<int64_t>("k", k);
    options.max_distance = limit("max_distance", max_distance);
    READ(exclude_self), READ(nearest_image);
    options.norm = norm(fields.take("p"));
    options.dtype = read_dtype(fields);
    options.memory = search.backend().memory();
    search.for_nearest = true;
    return options;
}

sheaf_nearest_options nearest_options(Search &search, Any k, Any queries) {
    Fields &fields = search.fields;
    auto options = dense_options(search, k, queries, fields.take("max_distance"));
    READ(distances), READ(shifts), READ(vectors);
    options.sort = read_sort(fields);
    options.edges = read_edges(fields);
    return options;
}

sheaf_box_options box_options(Search &search, Any lower, Any upper) {
    auto options = with_defaults<sheaf_box_options>();
    options.lower = search.read_queries(lower, "lower");
    options.upper = search.inputs.hold(as_points(upper, "upper", search.dims())).points();
    options.query_offsets = search.read_query_offsets();
    options.strategy = search.fields.strategy();
    options.sort = read_sort(search.fields);
    options.edges = read_edges(search.fields);
    options.memory = search.backend().memory();
    return options;
}

nb::object edges_of(const sheaf_rows &rows, const Exporter &array, int64_t entries) {
    return array(rows.edges, {2, entries});
}

/* A chunk's two lines lie apart. */
nb::object edges_of(const sheaf_row_chunk &chunk, const Exporter &array, int64_t entries) {
    if (!chunk.edges[0])
        return nb::none();
    int64_t *lines = nullptr;
    nb::object edges = array.backend.empty(lines, {2, entries});
    std::copy_n(chunk.edges[0], entries, lines);
    std::copy_n(chunk.edges[1], entries, lines + entries);
    return edges;
}

enum Column { OFFSETS, INDICES, COUNTS, DISTANCES, SHIFTS, VECTORS, EDGES, TOTALS };
const std::initializer_list<const char *> COLUMN_NAMES = {
    "offsets", "indices", "counts", "distances", "shifts", "vectors", "edges", "totals"};

int column_of(nb::handle name) {
    return choose("a column", name, COLUMN_NAMES);
}

/* A sheaf_rows or a sheaf_row_chunk, on its way to Python. */
template <typename Rows>
struct Result {
    const Rows &from;
    const Exporter &array;
    const sheaf_totals &totals;
    int64_t rows, entries, dims;

    nb::object operator[](int column) const {
        switch (column) {
        case OFFSETS:
            return array(from.offsets, {rows + 1});
        case INDICES:
            return array(from.indices, {entries});
        case DISTANCES:
            return from.distances ? array(from.distances, {entries})
                                  : array(from.distances_f32, {entries});
        case SHIFTS:
            return array(from.shifts, {entries, dims});
        case VECTORS:
            return from.vectors ? array(from.vectors, {entries, dims})
                                : array(from.vectors_f32, {entries, dims});
        case COUNTS:
            return array(from.counts, {rows});
        case EDGES:
            return edges_of(from, array, entries);
        default:
            return totals_of(totals);
        }
    }
};

/* The same of a result that is in a Room of _reuse.py. */
struct InRoom {
    Any room;
    const sheaf_totals &totals;

    nb::object operator[](int column) const {
        if (column == TOTALS)
            return totals_of(totals);
        return call_method(room, NAME("leading"), nb::str(COLUMN_NAMES.begin()[column]),
                           nb::int_(totals.stored));
    }
};

/* A sheaf.Rows. */
template <typename Columns>
nb::object as_rows(const Columns &result, const Tree &tree, int64_t first_row = 0) {
    return Record(IMPORTED("sheaf._results", "Rows"))
        .set(NAME("offsets"), result[OFFSETS])
        .set(NAME("indices"), result[INDICES])
        .set(NAME("distances"), result[DISTANCES])
        .set(NAME("shifts"), result[SHIFTS])
        .set(NAME("vectors"), result[VECTORS])
        .set(NAME("counts"), result[COUNTS])
        .set(NAME("points"), nb::int_(tree.placement->size))
        .set(NAME("totals"), result[TOTALS])
        .set(NAME("first_row"), nb::int_(first_row))
        .set(NAME("edges"), result[EDGES])
        .set(NAME("_threads"), tree.threads ? nb::object(nb::int_(tree.threads)) : nb::none())
        .set(NAME("_may_repeat"), nb::bool_(tree.placement->has_images))
        .object;
}

/* Rows, or if `names` has some of their fields, a list of those alone. */
template <typename Columns>
nb::object answer(const Columns &result, const Tree &tree, Any names) {
    if (names.is_none())
        return as_rows(result, tree);
    nb::list columns;
    for (const nb::handle name : names)
        columns.append(result[column_of(name)]);
    return columns;
}

bool needs_rows(Any columns) {
    if (columns.is_none())
        return true;
    for (const nb::handle name : columns)
        if (column_of(name) <= COUNTS)
            return true;
    return false;
}

/* A result that cannot go in the room of `out` is made as if there were none, by the library, which
 * checks it against the free memory. */
template <auto read_options, auto function, auto function_into>
nb::object whole(Any source, Any first, Any second, const nb::dict &given, Any columns) {
    Search search(source, given);
    auto options = read_options(search, first, second);
    search.lazy = true;
    if (const Any room = search.fields.take("out"); !room.is_none())
        if (const auto totals = fill_room(search, function_into, options, given, room))
            return answer(InRoom{room, *totals}, search.tree, columns);
    if constexpr (!std::is_same_v<decltype(options), sheaf_box_options>)
        options.edges_only = options.edges && !needs_rows(columns);
    Scoped<sheaf_rows, sheaf_rows_free> rows;
    search.call(function, &options, &rows);
    const Exporter array{search.backend(), rows.storage};
    const Result<sheaf_rows> result{
        rows, array, rows.totals, rows.count, rows.totals.stored, search.dims()};
    return answer(result, search.tree, columns);
}

template <auto read_options, auto function>
nb::object counts(Any source, Any first, Any second, const nb::dict &given) {
    Search search(source, given);
    auto options = read_options(search, first, second);
    options.count_only = true;
    Scoped<sheaf_rows, sheaf_rows_free> rows;
    search.lazy = true;
    search.call(function, &options, &rows);
    return Exporter{search.backend(), rows.storage}(rows.counts, {rows.count});
}

nb::tuple nearest(Any source, Any k, Any queries, Any max_distance, const nb::dict &given) {
    Search search(source, given);
    auto options = dense_options(search, k, queries, max_distance);
    options.distances = true;
    const Backend &backend = search.backend();
    const int64_t width = std::max<int64_t>(options.k, 0);
    const int64_t real = options.dtype == SHEAF_FLOAT32 ? sizeof(float) : sizeof(double);
    backend.expect_room(real + int64_t{sizeof(int32_t)}, {search.rows, width});
    auto buffers = with_defaults<sheaf_buffers>();
    const nb::object distances = options.dtype == SHEAF_FLOAT32
                                     ? backend.empty(buffers.distances_f32, {search.rows, width})
                                     : backend.empty(buffers.distances, {search.rows, width});
    const nb::object indices = backend.empty(buffers.indices, {search.rows, width});
    buffers.capacity = search.rows * width;
    buffers.memory = options.memory;
    sheaf_totals totals; /* With none, a GPU would order the queries by the slower builder. */
    search.lazy = true;
    search.call(sheaf_search_nearest_dense, &options, &buffers, &totals);
    return nb::make_tuple(distances, indices);
}

/* With `device_totals` among the arrays it gives None, and otherwise the totals. */
nb::object radius_into(Any source, Any r, Any queries, const nb::dict &given,
                       const nb::dict &arrays) {
    Search search(source, given);
    const sheaf_radius_options options = radius_options(search, r, queries);
    Buffers buffers(search, arrays);
    search.lazy = true;
    const sheaf_totals totals = buffers.fill(sheaf_search_radius_into, options);
    return buffers.to.device_totals ? nb::none() : totals_of(totals);
}

struct Consumer {
    Chunks &chunks;
    const Tree &tree;
};

bool consume(void *data, const sheaf_row_chunk *chunk) {
    const Consumer &to = *static_cast<Consumer *>(data);
    return to.chunks.hand_over([&](const Exporter &array) {
        const Result<sheaf_row_chunk> result{*chunk,      array,        *chunk->totals,
                                             chunk->rows, chunk->count, to.tree.placement->dims};
        return as_rows(result, to.tree, chunk->first_row);
    });
}

template <auto read_options, auto function>
Chunks *in_chunks(Any source, Any first, Any second, const nb::dict &given, Any budget) {
    const auto search = std::make_shared<Search>(source, given, true);
    auto options = read_options(*search, first, second);
    options.memory = SHEAF_MEMORY_DEFAULT;
    const auto bytes = positive<size_t>("budget", budget);
    search->fields.finish();
    const auto work = [search, options, bytes](Chunks &chunks) {
        Consumer consumer{chunks, search->tree};
        auto stream = with_defaults<sheaf_row_stream>();
        stream.consume = consume;
        stream.data = &consumer;
        stream.budget = bytes;
        const auto run = [&](Context &context, const sheaf_tree *tree) {
            context.call(function, tree, &options, &stream, nullptr);
        };
        search->run(run, &chunks);
    };
    return new Chunks(work, search->backend());
}

/* Rows that Python holds, as the library takes them back. */
struct Returned {
    Inputs inputs;
    sheaf_rows rows{};
    Device device;

    Returned(Any offsets, Any indices, Any threads) {
        const Array entries = as_numbers(indices).as(type_of<int32_t>());
        const Array starts = as_numbers(offsets).as(type_of<int64_t>());
        if (starts.backend->gpu != entries.backend->gpu)
            refuse(PyExc_ValueError, "the offsets and the indices must be on one device");
        inputs.backend = entries.backend;
        rows.count = starts.size - 1;
        rows.offsets = static_cast<int64_t *>(inputs.hold(starts).data);
        rows.indices = static_cast<int32_t *>(inputs.hold(entries).data);
        rows.totals.stored = entries.size;
        rows.memory = entries.backend->memory();
        device = Device::choose(nb::none(), threads, *inputs.backend);
    }
};

nb::object rows_edges(Any offsets, Any indices, Any threads, int64_t first_row) {
    const Returned given(offsets, indices, threads);
    int64_t *lines = nullptr;
    nb::object edges = given.inputs.backend->empty(lines, {2, given.rows.totals.stored});
    Lease(given.device, *given.inputs.backend)
        ->call(sheaf_rows_edges, &given.rows, first_row, SHEAF_EDGES_QUERY_FIRST, lines);
    return edges;
}

nb::object rows_pad(Any offsets, Any indices, Any threads, Any given_width, Any given_fill) {
    const Returned given(offsets, indices, threads);
    const auto width = number<int64_t>("width", given_width);
    const auto fill = number<int32_t>("fill", given_fill);
    int32_t *numbers = nullptr;
    nb::object matrix =
        given.inputs.backend->empty(numbers, {given.rows.count, std::max<int64_t>(width, 0)});
    Lease(given.device, *given.inputs.backend)
        ->call(sheaf_rows_pad, &given.rows, width, fill, numbers);
    return matrix;
}

} // namespace

sheaf_radius_options radius_options(Search &search, Any r, Any queries) {
    Fields &fields = search.fields;
    auto options = with_defaults<sheaf_radius_options>();
    options.queries = search.read_queries(queries);
    search.read_query_clouds(options);
    read_radius(options, r, fields.take("types"), search.inputs);
    READ(exclude_self), READ(half), READ(strict), READ(nearest_image), READ(symmetric);
    READ(sum_radii), READ(distances), READ(shifts), READ(vectors);
    options.cap = positive<int64_t>("cap", fields.take("cap"));
    options.norm = norm(fields.take("p"));
    options.strategy = fields.strategy();
    options.sort = read_sort(fields);
    options.dtype = read_dtype(fields);
    options.edges = read_edges(fields);
    options.memory = search.backend().memory();
    return options;
}

void bind_rows(nb::module_ &module) {
    define(module, "radius", whole<radius_options, sheaf_search_radius, sheaf_search_radius_into>);
    define(module, "knn", whole<nearest_options, sheaf_search_nearest, sheaf_search_nearest_into>);
    define(module, "box", whole<box_options, sheaf_search_box, sheaf_search_box_into>);
    define(module, "radius_counts", counts<radius_options, sheaf_search_radius>);
    define(module, "box_counts", counts<box_options, sheaf_search_box>);
    define(module, "radius_chunks", in_chunks<radius_options, sheaf_search_radius_chunks>);
    define(module, "knn_chunks", in_chunks<nearest_options, sheaf_search_nearest_chunks>);
    define(module, "box_chunks", in_chunks<box_options, sheaf_search_box_chunks>);
    define(module, "nearest", nearest);
    define(module, "radius_into", radius_into);
    /* To read `device_totals` as an array of int64. */
    const auto word = [](size_t bytes) { return bytes / sizeof(int64_t); };
    module.attr("TOTALS_WORDS") = word(sizeof(sheaf_totals));
    module.attr("TOTALS_PLACES") = nb::make_tuple(
        word(offsetof(sheaf_totals, stored)), word(offsetof(sheaf_totals, needed)),
        word(offsetof(sheaf_totals, nonfinite_points)), word(offsetof(sheaf_totals, fault)));
    define(module, "rows_edges", rows_edges);
    define(module, "rows_pad", rows_pad);
}
