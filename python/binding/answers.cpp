/* The answers that make no list of neighbours, and the filters. */
#include "producers.hpp"
#include "tree.hpp"

#include <algorithm>

namespace {

sheaf_cluster_options cluster_options(Search &search, Any r, Any min_points) {
    Fields &fields = search.fields;
    auto options = with_defaults<sheaf_cluster_options>();
    options.radius = number<double>("r", r);
    options.min_points = number<int64_t>("min_points", min_points);
    READ(min_size);
    options.max_size = positive<int64_t>("max_size", fields.take("max_size"));
    options.norm = norm(fields.take("p"));
    options.weights = search.inputs.reals("weights", fields.take("weights"));
    options.memory = search.backend().memory();
    return options;
}

nb::object cluster(Any source, Any r, Any min_points, const nb::dict &given) {
    Search search(source, given);
    const sheaf_cluster_options options = cluster_options(search, r, min_points);
    int32_t *labels = nullptr;
    nb::object array = search.backend().empty(labels, {search.rows});
    sheaf_totals totals;
    search.call(sheaf_search_clusters, &options, labels, &totals);
    return array;
}

nb::object clusters(Any source, Any r, Any min_points, const nb::dict &given) {
    Search search(source, given);
    sheaf_cluster_options options = cluster_options(search, r, min_points);
    const Backend &backend = search.backend();
    Record result(IMPORTED("sheaf._results", "Clusters"));
    int32_t *labels = nullptr;
    result.set(NAME("labels"), backend.empty(labels, {search.rows}));
    result.set(NAME("core"), backend.empty(options.core, {search.rows}));
    sheaf_totals totals{};
    search.call(sheaf_search_clusters, &options, labels, &totals);

    auto measures = with_defaults<sheaf_cluster_measures>();
    measures.memory = options.memory;
    result.set(NAME("sizes"), backend.empty(measures.sizes, {totals.needed}));
    result.set(NAME("centres"), backend.empty(measures.centres, {totals.needed, search.dims()}));
    search.call(sheaf_measure_clusters, labels, totals.needed, &measures);
    return result.object;
}

sheaf_moment_options moment_options(Search &search, Any r, Any queries, Any k, Any viewpoint) {
    if (r.is_none() && k.is_none())
        refuse(PyExc_TypeError, "the neighbours need a radius r, a number k, or both");
    Fields &fields = search.fields;
    auto options = with_defaults<sheaf_moment_options>();
    options.queries = search.read_queries(queries);
    options.query_offsets = search.read_query_offsets();
    options.k = positive<int64_t>("k", k);
    options.radius = options.k ? limit("r", r) : number<double>("r", r);
    int64_t dims = search.dims();
    options.viewpoint = search.inputs.on_host<double>("viewpoint", viewpoint, dims);
    READ(exclude_self), READ(nearest_image);
    search.for_nearest = options.k;
    return options;
}

nb::object moments(Any source, Any r, Any queries, Any k, Any viewpoint, const nb::dict &given) {
    Search search(source, given);
    const sheaf_moment_options options = moment_options(search, r, queries, k, viewpoint);
    const Backend &backend = search.backend();
    const int64_t rows = search.rows, dims = search.dims();
    auto to = with_defaults<sheaf_moments>();
    to.memory = backend.memory();
    Record result(IMPORTED("sheaf._results", "Moments"));
    result.set(NAME("counts"), backend.empty(to.counts, {rows}))
        .set(NAME("centroids"), backend.empty(to.centroids, {rows, dims}))
        .set(NAME("covariances"), backend.empty(to.covariances, {rows, dims, dims}))
        .set(NAME("eigenvalues"), backend.empty(to.eigenvalues, {rows, dims}))
        .set(NAME("normals"), backend.empty(to.normals, {rows, dims}));
    search.call(sheaf_search_moments, &options, &to, nullptr);
    return result.object;
}

nb::object normals(Any source, Any r, Any queries, Any k, Any viewpoint, const nb::dict &given) {
    Search search(source, given);
    const sheaf_moment_options options = moment_options(search, r, queries, k, viewpoint);
    auto to = with_defaults<sheaf_moments>();
    to.memory = search.backend().memory();
    nb::object array = search.backend().empty(to.normals, {search.rows, search.dims()});
    search.call(sheaf_search_moments, &options, &to, nullptr);
    return array;
}

/* A matrix with a column for each feature. */
nb::object features(Any source, Any r, Any queries, Any k, const nb::dict &given) {
    Search search(source, given);
    const sheaf_moment_options options = moment_options(search, r, queries, k, nb::none());
    double *found = nullptr;
    nb::object matrix = search.backend().empty(found, {search.rows, 4});
    search.call(sheaf_search_features, &options, reinterpret_cast<sheaf_features *>(found),
                search.backend().memory(), nullptr);
    return matrix;
}

nb::object outliers(Any source, Any k, Any std, Any r, Any min_points, const nb::dict &given) {
    if (r.is_none() != min_points.is_none())
        refuse(PyExc_TypeError, "r and min_points go together");
    Search search(source, given);
    auto options = with_defaults<sheaf_outlier_options>();
    options.k = positive<int64_t>("k", k);
    options.std = positive_size("std", std);
    options.radius = positive_size("r", r);
    options.min_points = positive<int64_t>("min_points", min_points);
    options.memory = search.backend().memory();
    search.for_nearest = r.is_none();
    bool *found = nullptr;
    nb::object array = search.backend().empty(found, {search.rows});
    search.call(sheaf_search_outliers, &options, found, nullptr);
    return array;
}

nb::object distance(Any source, Any queries, const nb::dict &given) {
    Search search(source, given);
    auto options = with_defaults<sheaf_distance_options>();
    options.queries = search.read_queries(queries);
    options.query_offsets = search.read_query_offsets();
    options.memory = search.backend().memory();
    search.for_nearest = true;
    const int64_t clouds = search.clouds();
    std::vector<sheaf_distance_summary> summaries(std::max<int64_t>(clouds, 1));
    double *distances = nullptr;
    int32_t *nearest = nullptr;
    Record result(IMPORTED("sheaf._results", "Distances"));
    result.set(NAME("distances"), search.backend().empty(distances, {search.rows}))
        .set(NAME("nearest"), search.backend().empty(nearest, {search.rows}));
    search.call(sheaf_search_distance, &options, distances, nearest, summaries.data());

    const auto by_cloud = [&](double sheaf_distance_summary::*figure) -> nb::object {
        if (!clouds)
            return nb::float_(summaries[0].*figure);
        double *figures = nullptr;
        nb::object array = Backend::numpy().empty(figures, {clouds});
        for (const sheaf_distance_summary &summary : summaries)
            *figures++ = summary.*figure;
        return array;
    };
    return result.set(NAME("mean"), by_cloud(&sheaf_distance_summary::mean))
        .set(NAME("rms"), by_cloud(&sheaf_distance_summary::rms))
        .set(NAME("greatest"), by_cloud(&sheaf_distance_summary::greatest))
        .object;
}

nb::object pair_counts(Any source, Any edges, Any queries, const nb::dict &given) {
    Search search(source, given);
    Fields &fields = search.fields;
    auto options = with_defaults<sheaf_pair_options>();
    options.queries = search.read_queries(queries);
    options.query_offsets = search.read_query_offsets();
    options.edges = search.inputs.on_host<double>("edges", edges, options.bins);
    options.weights = search.inputs.reals("weights", fields.take("weights"));
    options.query_weights = search.inputs.reals("query_weights", fields.take("query_weights"));
    READ(exclude_self), READ(half), READ(nearest_image), READ(strict);
    options.norm = norm(fields.take("p"));
    options.memory = search.backend().memory();
    int64_t *counts = nullptr;
    double *sums = nullptr;
    nb::object array = options.weights.type || options.query_weights.type
                           ? search.backend().empty(sums, {options.bins})
                           : search.backend().empty(counts, {options.bins});
    search.call(sheaf_search_pairs, &options, counts, sums, nullptr);
    return array;
}

/* Gives the backend, and a row of bytes for each query. `backend` is that of the visitor's arrays,
 * and `start` has the bytes of one record. */
nb::tuple visit(Any source, Any r, Any queries, const nb::dict &given, Any prepare, Any backend,
                const nb::bytes &start, Any budget) {
    Search search(source, given);
    sheaf_radius_options hits = radius_options(search, r, queries);
    const Backend &of_data = Backend::of(backend);
    if (!search.backend().on_gpu() && &of_data != &Backend::numpy())
        search.inputs.backend = &of_data;
    auto options = with_defaults<sheaf_visit_options>();
    options.start = start.data();
    options.budget = positive<size_t>("budget", budget);
    options.memory = search.backend().memory();
    hits.memory = SHEAF_MEMORY_DEFAULT;
    const nb::object records = search.backend().empty(
        type_of<uint8_t>(), {search.rows, static_cast<int64_t>(start.size())},
        &options.accumulators);
    search.run([&](Context &context, const sheaf_tree *tree) {
        const Producer visitor(context, prepare, search.backend());
        options.data = visitor.data();
        context.call(sheaf_search_visit, tree, &hits, visitor.handle, &options, nullptr);
    });
    return nb::make_tuple(search.backend().object, records);
}

/* Thinning takes no tree, since voxels need none. */
struct Thinning {
    Inputs inputs;
    sheaf_points points{};
    sheaf_thin_options options = with_defaults<sheaf_thin_options>();
    Device device;
    int64_t kept = 0;

    Thinning(Any given_points, const nb::dict &given) {
        const Array array = as_points(given_points, "points");
        inputs.backend = array.backend;
        points = inputs.hold(array).points();
        Fields fields(given);
        int64_t length = 0;
        const Any offsets = fields.take("offsets");
        options.offsets = inputs.on_host<int64_t>("offsets", offsets, length);
        if (!offsets.is_none() && length < 2)
            refuse(PyExc_ValueError, "offsets must have the start of each cloud, and then the end");
        options.clouds = options.offsets ? length - 1 : 0;
        options.memory = array.backend->memory();
        device = Device::choose(fields.take("device"), fields.take("threads"), *array.backend);
        fields.finish();
    }

    template <typename Function, typename Output>
    void call(Function function, Output output) {
        or_cpu(device, [&](Device on) {
            Lease(on, *inputs.backend)->call(function, points, &options, output, &kept);
        });
    }

    /* NULL unless the value is an array, which then has a number for each cloud. */
    const int64_t *by_cloud(const char *name, Any value) {
        if (value.is_none() || PyLong_Check(value.ptr()) || !as_numbers(value).axes)
            return nullptr;
        int64_t clouds = std::max<int64_t>(options.clouds, 1);
        return inputs.on_host<int64_t>(name, value, clouds);
    }

    /* Gives the most points that can be kept. */
    int64_t read_counts(Any count, Any start) {
        options.counts = by_cloud("count", count);
        options.starts = by_cloud("start", start);
        options.count = options.counts ? 0 : positive<int64_t>("count", count);
        options.start = options.starts ? 0 : number<int64_t>("start", start);
        if (count.is_none())
            return points.count;
        int64_t room = 0;
        for (int64_t c = 0; c < std::max<int64_t>(options.clouds, 1); c++)
            room += std::clamp<int64_t>(options.counts ? options.counts[c] : options.count, 0,
                                        points.count - room);
        return room;
    }

    /* A slice would keep the room for every point. */
    nb::object trimmed(const nb::object &array) const {
        return call_method(inputs.backend->object, NAME("first_rows"), array, nb::int_(kept));
    }
};

nb::object thin(Any points, Any voxel, Any spacing, Any count, Any start, const nb::dict &given) {
    if (!voxel.is_none() + !spacing.is_none() + !count.is_none() != 1)
        refuse(PyExc_TypeError, "thin takes exactly one of voxel, spacing and count");
    Thinning thinning(points, given);
    sheaf_thin_options &options = thinning.options;
    options.voxel = positive_size("voxel", voxel);
    options.spacing = positive_size("spacing", spacing);
    const int64_t room = thinning.read_counts(count, start);
    int32_t *indices = nullptr;
    const nb::object array = thinning.inputs.backend->empty(indices, {room});
    thinning.call(sheaf_points_thin, indices);
    return thinning.trimmed(array);
}

nb::object voxels(Any points, Any voxel, const nb::dict &given) {
    Thinning thinning(points, given);
    thinning.options.voxel = positive_size("voxel", voxel);
    const Backend &backend = *thinning.inputs.backend;
    const int64_t size = thinning.points.count;
    auto to = with_defaults<sheaf_voxels>();
    const nb::object indices = backend.empty(to.indices, {size});
    const nb::object counts = backend.empty(to.counts, {size});
    const nb::object centroids = backend.empty(to.centroids, {size, thinning.points.dims});
    const nb::object cells = backend.empty(to.cells, {size});
    thinning.call(sheaf_points_voxels, &to);
    return Record(IMPORTED("sheaf._results", "Voxels"))
        .set(NAME("indices"), thinning.trimmed(indices))
        .set(NAME("counts"), thinning.trimmed(counts))
        .set(NAME("centroids"), thinning.trimmed(centroids))
        .set(NAME("cells"), cells)
        .object;
}

} // namespace

void bind_answers(nb::module_ &module) {
    define(module, "cluster", cluster);
    define(module, "clusters", clusters);
    define(module, "moments", moments);
    define(module, "normals", normals);
    define(module, "features", features);
    define(module, "outliers", outliers);
    define(module, "distance", distance);
    define(module, "pair_counts", pair_counts);
    define(module, "visit", visit);
    define(module, "thin", thin);
    define(module, "voxels", voxels);
}
