/* Trees, their searches and their answers. */
#include "arrays.hpp"

namespace {

struct Tree {
    std::unique_ptr<sheaf_tree, void (*)(sheaf_tree *)> handle{nullptr, sheaf_tree_destroy};
    int64_t dims = 0;
    int users = 0; /* The calls in progress, or -1 during a refit. The GIL guards it. */
};

/* Keeps a refit and any other call apart, which the C API leaves to its caller. */
class Use {
  public:
    explicit Use(Tree &used, bool alone = false) : tree(used), step(alone ? -1 : 1) {
        if (tree.users < 0 || (alone && tree.users))
            throw std::runtime_error("a tree cannot be refitted while it is being searched");
        tree.users += step;
    }
    Use(const Use &) = delete;
    Use &operator=(const Use &) = delete;
    ~Use() { tree.users -= step; }

  private:
    Tree &tree;
    int step;
};

template <typename Function, typename... Arguments>
void search(Context &context, Tree &tree, const Fields &fields, Function function,
            Arguments... arguments) {
    fields.finish();
    const Use use(tree);
    context.call(function, tree.handle.get(), arguments...);
}

void build(Tree *self, Context &context, const Borrowed &points, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_tree_options>();
    READ(builder), READ(periodic), READ(cell), READ(offsets), READ(clouds), READ(boxsize);
    READ(for_nearest);
    fields.finish();
    const sheaf_points view = points_of(points);
    Tree made;
    made.dims = view.dims;
    /* The tree is owned at once, since the call may raise after it has been built. */
    context.call([&](sheaf_context *ctx) {
        sheaf_tree *tree = nullptr;
        const sheaf_status status = sheaf_tree_build(ctx, view, &options, &tree);
        made.handle.reset(tree);
        return status;
    });
    new (self) Tree(std::move(made));
}

void refit(Context &context, Tree &tree, const Borrowed &points) {
    const Use use(tree, true);
    context.call(sheaf_tree_refit, tree.handle.get(), points_of(points));
}

void order(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    int32_t *indices = nullptr;
    sheaf_memory memory{};
    fields.read("order", indices), fields.read("memory", memory);
    search(context, tree, fields, sheaf_tree_order, indices, memory);
}

sheaf_radius_options radius_options(Fields &fields) {
    auto options = with_defaults<sheaf_radius_options>();
    READ(radius), READ(radii), READ(queries), READ(query_offsets), READ(memory), READ(strategy);
    READ(exclude_self), READ(symmetric), READ(half), READ(nearest_image), READ(cap);
    READ(count_only), READ(distances), READ(shifts), READ(vectors), READ(sort), READ(norm);
    READ(sum_radii), READ(table), READ(type_count), READ(types), READ(strict);
    READ(dtype), READ(edges);
    return options;
}

sheaf_nearest_options nearest_options(Fields &fields) {
    auto options = with_defaults<sheaf_nearest_options>();
    READ(k), READ(max_distance), READ(queries), READ(query_offsets), READ(memory);
    READ(exclude_self), READ(nearest_image), READ(distances), READ(shifts), READ(vectors);
    READ(sort), READ(norm), READ(dtype), READ(edges);
    return options;
}

sheaf_box_options box_options(Fields &fields) {
    auto options = with_defaults<sheaf_box_options>();
    READ(lower), READ(upper), READ(query_offsets), READ(memory), READ(strategy);
    READ(count_only), READ(sort), READ(edges);
    return options;
}

nb::object edges_of(const sheaf_rows &rows, const Exporter &array) {
    return array(rows.edges, {2, rows.totals.stored});
}

/* A chunk's two lines lie apart. */
nb::object edges_of(const sheaf_row_chunk &chunk, const Exporter &array) {
    if (!chunk.edges[0])
        return nb::none();
    return nb::make_tuple(array(chunk.edges[0], {chunk.count}),
                          array(chunk.edges[1], {chunk.count}));
}

/* Of a sheaf_rows or a sheaf_row_chunk. */
template <typename Rows>
nb::dict columns_of(const Rows &from, const Exporter &array, int64_t rows, int64_t entries,
                    int64_t dims) {
    nb::dict columns;
    columns["offsets"] = array(from.offsets, {rows + 1});
    columns["indices"] = array(from.indices, {entries});
    columns["distances"] =
        from.distances ? array(from.distances, {entries}) : array(from.distances_f32, {entries});
    columns["shifts"] = array(from.shifts, {entries, dims});
    columns["vectors"] = from.vectors ? array(from.vectors, {entries, dims})
                                      : array(from.vectors_f32, {entries, dims});
    columns["counts"] = array(from.counts, {rows});
    columns["edges"] = edges_of(from, array);
    return columns;
}

template <auto read_options, auto function>
nb::tuple whole(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    const auto options = read_options(fields);
    Scoped<sheaf_rows, sheaf_rows_free> rows;
    search(context, tree, fields, function, &options, &rows);
    return nb::make_tuple(
        columns_of(rows, {rows.storage}, rows.count, rows.totals.stored, tree.dims),
        dict_of(rows.totals));
}

void nearest_dense(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto buffers = with_defaults<sheaf_buffers>();
    void *distances = nullptr;
    fields.read("capacity", buffers.capacity), fields.read("indices", buffers.indices);
    fields.read("distances", distances);
    buffers.distances = static_cast<double *>(distances); /* The dtype says which is used. */
    buffers.distances_f32 = static_cast<float *>(distances);
    auto options = nearest_options(fields);
    options.distances = true;
    buffers.memory = options.memory;
    sheaf_totals totals; /* With none, a GPU would order the queries by the slower builder. */
    search(context, tree, fields, sheaf_search_nearest_dense, &options, &buffers, &totals);
}

struct Consumer {
    const nb::callable &function;
    int64_t dims;
};

/* The function must copy what it keeps. */
bool consume(void *data, const sheaf_row_chunk *chunk) {
    const Consumer &consumer = *static_cast<Consumer *>(data);
    return consume_with_gil([&] {
        return consumer.function(columns_of(*chunk, {}, chunk->rows, chunk->count, consumer.dims),
                                 dict_of(*chunk->totals), chunk->first_row);
    });
}

template <auto read_options, auto function>
void in_chunks(Context &context, Tree &tree, const nb::callable &to, const nb::kwargs &given) {
    Fields fields(given);
    const auto options = read_options(fields);
    Consumer consumer{to, tree.dims};
    auto stream = with_defaults<sheaf_row_stream>();
    stream.consume = consume;
    stream.data = &consumer;
    fields.read("budget", stream.budget);
    search(context, tree, fields, function, &options, &stream, nullptr);
}

/* The arrays are packed, and of the types that a search gives them. */
sheaf_rows borrow_rows(const Borrowed &offsets, const Borrowed &indices) {
    if (memory_of(offsets) != memory_of(indices))
        throw nb::value_error("the offsets and the indices must be on one device");
    sheaf_rows rows{};
    rows.count = static_cast<int64_t>(offsets.size()) - 1;
    rows.offsets = static_cast<int64_t *>(const_cast<void *>(offsets.data()));
    rows.indices = static_cast<int32_t *>(const_cast<void *>(indices.data()));
    rows.totals.stored = static_cast<int64_t>(indices.size());
    rows.memory = memory_of(offsets);
    return rows;
}

void rows_edges(Context &context, const Borrowed &offsets, const Borrowed &indices,
                const nb::kwargs &given) {
    Fields fields(given);
    int64_t first_row = 0, *edges = nullptr;
    fields.read("first_row", first_row), fields.read("out", edges);
    fields.finish();
    const sheaf_rows rows = borrow_rows(offsets, indices);
    context.call(sheaf_rows_edges, &rows, first_row, SHEAF_EDGES_QUERY_FIRST, edges);
}

void rows_pad(Context &context, const Borrowed &offsets, const Borrowed &indices,
              const nb::kwargs &given) {
    Fields fields(given);
    int64_t width = 0;
    int32_t fill = 0, *matrix = nullptr;
    fields.read("width", width), fields.read("fill", fill), fields.read("out", matrix);
    fields.finish();
    const sheaf_rows rows = borrow_rows(offsets, indices);
    context.call(sheaf_rows_pad, &rows, width, fill, matrix);
}

int64_t clusters(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_cluster_options>();
    int32_t *labels = nullptr;
    sheaf_totals totals;
    READ(radius), READ(min_points), READ(memory), READ(norm), READ(weights), READ(min_size);
    READ(max_size), READ(core);
    fields.read("labels", labels);
    search(context, tree, fields, sheaf_search_clusters, &options, labels, &totals);
    return totals.needed;
}

void measure_clusters(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_cluster_measures>();
    const int32_t *labels = nullptr;
    int64_t count = 0;
    READ(memory), READ(sizes), READ(centres);
    fields.read("labels", labels), fields.read("clusters", count);
    search(context, tree, fields, sheaf_measure_clusters, labels, count, &options);
}

sheaf_moments moment_arrays(Fields &fields) {
    auto options = with_defaults<sheaf_moments>();
    READ(memory), READ(counts), READ(centroids), READ(covariances), READ(eigenvalues);
    READ(normals);
    return options;
}

sheaf_moment_options moment_options(Fields &fields) {
    auto options = with_defaults<sheaf_moment_options>();
    READ(radius), READ(queries), READ(query_offsets), READ(viewpoint), READ(exclude_self);
    READ(nearest_image), READ(k);
    return options;
}

void moments(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    const sheaf_moment_options options = moment_options(fields);
    const sheaf_moments arrays = moment_arrays(fields);
    search(context, tree, fields, sheaf_search_moments, &options, &arrays, nullptr);
}

void features(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    const sheaf_moment_options options = moment_options(fields);
    sheaf_features *found = nullptr;
    sheaf_memory memory{};
    fields.read("features", found), fields.read("memory", memory);
    search(context, tree, fields, sheaf_search_features, &options, found, memory, nullptr);
}

void outliers(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_outlier_options>();
    bool *found = nullptr;
    READ(k), READ(std), READ(radius), READ(min_points), READ(memory);
    fields.read("outliers", found);
    search(context, tree, fields, sheaf_search_outliers, &options, found, nullptr);
}

void distance(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_distance_options>();
    double *distances = nullptr;
    int32_t *nearest = nullptr;
    sheaf_distance_summary *summaries = nullptr;
    READ(queries), READ(query_offsets), READ(memory);
    fields.read("distances", distances), fields.read("nearest", nearest);
    fields.read("summaries", summaries);
    search(context, tree, fields, sheaf_search_distance, &options, distances, nearest, summaries);
}

sheaf_voxels voxel_arrays(Fields &fields) {
    auto options = with_defaults<sheaf_voxels>();
    READ(indices), READ(counts), READ(centroids), READ(cells);
    return options;
}

/* Gives how many points are kept. With `cells` among the arrays, it describes voxels. */
int64_t thin(Context &context, const Borrowed &points, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_thin_options>();
    READ(voxel), READ(spacing), READ(count), READ(start), READ(offsets), READ(clouds), READ(memory);
    const sheaf_voxels arrays = voxel_arrays(fields);
    fields.finish();
    int64_t kept = 0;
    if (arrays.cells)
        context.call(sheaf_points_voxels, points_of(points), &options, &arrays, &kept);
    else
        context.call(sheaf_points_thin, points_of(points), &options, arrays.indices, &kept);
    return kept;
}

void pairs(Context &context, Tree &tree, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_pair_options>();
    int64_t *counts = nullptr;
    double *sums = nullptr;
    READ(edges), READ(bins), READ(queries), READ(query_offsets), READ(weights), READ(query_weights);
    READ(exclude_self), READ(half), READ(nearest_image), READ(memory), READ(norm), READ(strict);
    fields.read("counts", counts), fields.read("sums", sums);
    search(context, tree, fields, sheaf_search_pairs, &options, counts, sums, nullptr);
}

void visit(Context &context, Tree &tree, const nb::capsule &visitor, const nb::list &arrays,
           const nb::bytes &numbers, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_visit_options>();
    READ(start), READ(accumulators), READ(budget), READ(memory);
    const sheaf_radius_options hits = radius_options(fields);
    const ProducerData data(context, arrays, numbers);
    options.data = data.bytes();
    search(context, tree, fields, sheaf_search_visit, &hits,
           static_cast<const sheaf_producer *>(visitor.data()), &options, nullptr);
}

} // namespace

void bind_search(nb::module_ &module) {
    nb::class_<Tree>(module, "Tree").def("__init__", build);
    module.def("refit", refit).def("order", order);
    module.def("radius", whole<radius_options, sheaf_search_radius>);
    module.def("nearest", whole<nearest_options, sheaf_search_nearest>);
    module.def("nearest_dense", nearest_dense);
    module.def("box", whole<box_options, sheaf_search_box>);
    module.def("radius_chunks", in_chunks<radius_options, sheaf_search_radius_chunks>);
    module.def("nearest_chunks", in_chunks<nearest_options, sheaf_search_nearest_chunks>);
    module.def("box_chunks", in_chunks<box_options, sheaf_search_box_chunks>);
    module.def("rows_edges", rows_edges).def("rows_pad", rows_pad);
    module.def("clusters", clusters).def("moments", moments).def("pairs", pairs);
    module.def("measure_clusters", measure_clusters).def("visit", visit);
    module.def("features", features).def("outliers", outliers).def("distance", distance);
    module.def("thin", thin);
}
