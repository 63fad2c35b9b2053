#include "tree.hpp"

#include "cells.hpp"
#include "sheaf/query.h"

namespace {

/* Two or three points in more dimensions than this are far rarer than a transposed cloud. */
constexpr int64_t MOST_UNCONFIRMED_DIMS = 16;

void check_dims(const Array &points, int64_t dims) {
    const int64_t rows = points.shape[0], columns = points.shape[1];
    if (!dims && (rows == 2 || rows == 3) && columns > MOST_UNCONFIRMED_DIMS)
        refuse(PyExc_ValueError,
               "points have the shape (%ld, %ld), which looks transposed: give a row for each "
               "point, or dims=%ld if these are %ld points",
               rows, columns, columns, rows);
    if (dims && dims != columns)
        refuse(PyExc_ValueError, "dims is %ld, but the points have the shape (%ld, %ld)", dims,
               rows, columns);
}

/* Offsets on the work's GPU stay there. */
const int64_t *read_offsets(const char *name, Any given, int64_t &length, sheaf_memory &memory,
                            Inputs &inputs) {
    if (given.is_none())
        return nullptr;
    const Array array = as_numbers(given, name);
    check_vector(name, array, length);
    check_integers(name, array);
    if (array.size < 2)
        refuse(PyExc_ValueError, "%s must have the start of each cloud, and then the end", name);
    const Array &held = inputs.hold_anywhere(array.as(type_of<int64_t>()));
    length = held.size;
    memory = held.backend->memory();
    return static_cast<const int64_t *>(held.data);
}

void read_clouds(sheaf_tree_options &options, Fields &fields, Inputs &inputs) {
    options.clouds = positive<int32_t>("clouds", fields.take("clouds"));
    int64_t length = options.clouds ? options.clouds + 1 : 0;
    options.offsets =
        read_offsets("offsets", fields.take("offsets"), length, options.offsets_memory, inputs);
    if (options.offsets)
        options.clouds = length - 1;
    options.batch = inputs.integers("batch", fields.take("batch"));
    if (options.clouds && !options.offsets && !options.batch.type)
        refuse(PyExc_ValueError, "clouds needs batch or offsets");
}

/* The library checks this too, but speaks of its own flat arrays. */
void check_stacks(const sheaf_tree_options &options, int64_t clouds) {
    for (const auto &[name, items] : {std::pair{"cell", options.cells.count / 9},
                                      std::pair{"periodic", options.periodic_axes.count / 3}})
        if (items > 1 && items != clouds)
            refuse(PyExc_ValueError, "%s is a stack of %ld, but the number of clouds is %ld", name,
                   items, clouds);
}

/* Past three dimensions a GPU tests every pair, which a CPU's tree beats on a large cloud. */
bool suits_cpu(const sheaf_points &points, int64_t clouds) {
    return points.dims > 3 && points.dims < 20 &&
           points.count > std::max<int64_t>(clouds, 1) << (points.dims + 11);
}

std::shared_ptr<Built> build_on(Device device, const Recipe &recipe) {
    auto built = std::make_shared<Built>();
    const Lease lease(device, *recipe.inputs.backend);
    /* The tree is owned at once, since the call may raise after it has been built. */
    lease->call([&](sheaf_context *ctx) {
        sheaf_tree *tree = nullptr;
        const sheaf_status status = sheaf_tree_build(ctx, recipe.points, &recipe.options, &tree);
        built->handle.reset(tree);
        return status;
    });
    built->device = lease->on_gpu() ? lease->key.device : device.on_cpu();
    built->stream = lease->key.stream;
    built->backend = recipe.inputs.backend;
    return built;
}

nb::object copy_of(nb::handle arrays) {
    return call(IMPORTED("sheaf._inputs", "copy_to_host"), arrays);
}

/* The tree's memory is freed in the order of its own stream alone, so work on another must end. */
template <typename Work>
void finishing_on_other_streams(Context &context, const Built &built, Work work) {
    const bool other = context.key.stream != built.stream;
    try {
        work();
    } catch (const std::exception &) {
        if (other)
            context.call(sheaf_context_wait);
        throw;
    }
    if (other)
        context.call(sheaf_context_wait);
}

void make_tree(Tree *self, Any points, const nb::dict &options) {
    Search search(points, options, true);
    search.fields.finish();
    new (self) Tree(search.tree);
}

/* With a cell and no `periodic`, the axes that repeat stay as they were. */
void refit(Tree &tree, Any given, Any cell, Any given_periodic) {
    Placement &placement = *tree.placement;
    const Array points = as_points(given, "points", placement.dims);
    const Backend &backend = *points.backend;
    const bool new_cells = !cell.is_none() || !given_periodic.is_none();
    const nb::object periodic =
        given_periodic.is_none() ? placement.periodic : copy_of(given_periodic);
    Inputs inputs;
    inputs.backend = &backend;
    auto cells = with_defaults<sheaf_tree_options>();
    const bool has_images =
        new_cells ? read_cells(cells, cell, periodic, static_cast<int>(placement.dims), inputs)
                  : placement.has_images;

    check_stacks(cells, std::max<int64_t>(placement.clouds, 1));

    const auto work = [&](Built &built) {
        nb::object kept_points, kept_options;
        if (built.points.is_valid() && !backend.on_gpu()) {
            kept_points = copy_of(points.object);
            kept_options = made(PyDict_Copy(built.options.ptr()));
            if (new_cells) {
                kept_options["cell"] = copy_of(cell);
                kept_options["periodic"] = periodic;
            }
        }
        const Use use(built, true);
        const Lease lease({built.device.kind, built.device.gpu, tree.threads}, backend);
        if (new_cells)
            lease->call(sheaf_tree_refit_cells, built.handle.get(), points.points(), &cells);
        else
            lease->call(sheaf_tree_refit, built.handle.get(), points.points());
        built.stream = lease->key.stream;
        built.backend = &backend;
        built.points = kept_points;
        built.options = kept_options;
    };
    placement.use(work, [&] { return !backend.on_gpu(); });
    placement.periodic = periodic;
    placement.has_images = has_images;
}

nb::object order(Any tree) {
    const nb::dict no_options;
    Search search(tree, no_options);
    int32_t *indices = nullptr;
    nb::object array = search.backend().empty(indices, {search.rows});
    search.call(sheaf_tree_order, indices, search.backend().memory());
    return array;
}

/* It waits, so that a kernel on any stream may use the view. */
nb::bytes view_of(Any tree) {
    const nb::dict no_options;
    Search search(tree, no_options);
    sheaf_view view{};
    search.run([&](Context &context, const sheaf_tree *of) {
        context.call(sheaf_tree_view, of, &view);
        context.call(sheaf_context_wait);
    });
    return nb::bytes(&view, sizeof view);
}

nb::str device_of(const Tree &tree) {
    const Device device = tree.placement->built->device;
    return device.kind == SHEAF_DEVICE_CPU ? nb::str("cpu") : nb::str("gpu:{}").format(device.gpu);
}

} // namespace

Recipe::Recipe(Any given, Fields &fields) {
    const auto dims = positive<int64_t>("dims", fields.take("dims"));
    const Array array = as_points(given, "points", dims);
    check_dims(array, dims);
    inputs.backend = array.backend;
    points = inputs.hold(array).points();
    read_clouds(options, fields, inputs);
    periodic = fields.take("periodic");
    has_images = read_cells(options, fields.take("cell"), periodic, points.dims, inputs);
    if (options.clouds || !options.batch.type)
        check_stacks(options, std::max<int64_t>(options.clouds, 1));
    options.boxsize = read_boxsize(fields.take("boxsize"), points.dims, inputs);
    options.builder =
        sheaf_builder(choose("builder", fields.take("builder"), {"auto", "kd", "curve"}));
    device = Device::choose(fields.take("device"), fields.take("threads"), *array.backend);
    if (device.kind == SHEAF_DEVICE_AUTO && suits_cpu(points, options.clouds))
        device = device.on_cpu();
}

Placement::Placement(const Recipe &recipe)
    : size(recipe.points.count), dims(recipe.points.dims), clouds(recipe.options.clouds),
      has_images(recipe.has_images) {}

void Placement::build(const Recipe &recipe, Any points, nb::handle options, bool lasting) {
    built = or_cpu(recipe.device, [&](Device device) { return build_on(device, recipe); });
    clouds = sheaf_tree_clouds(built->handle.get());
    if (lasting)
        periodic = copy_of(recipe.periodic);
    if (recipe.device.kind == SHEAF_DEVICE_AUTO && built->device.kind == SHEAF_DEVICE_GPU) {
        built->points =
            lasting ? copy_of(as_points(points, "points", dims).object) : nb::borrow(points);
        built->options = lasting ? copy_of(options) : nb::borrow(options);
    }
}

void Placement::use(const std::function<void(Built &)> &work,
                    const std::function<bool()> &may_move) {
    std::shared_ptr<Built> used = built;
    try {
        return work(*used);
    } catch (const Failure &failure) {
        if (!used->points.is_valid() || !may_move() || !failure.needs_cpu())
            throw;
    }
    if (used == built) { /* Or another thread has moved it. */
        Fields fields(used->options);
        Recipe recipe(used->points, fields);
        recipe.options.for_nearest = true;
        const std::shared_ptr<Built> moved = build_on(used->device.on_cpu(), recipe);
        moved->backend = used->backend;
        if (used == built)
            built = moved;
    }
    used = built;
    work(*used);
}

Search::Search(Any source, nb::handle options, bool lasting)
    : fields(options), given_points(source), given_options(options) {
    if (source.type().is(nb::type<Tree>())) {
        tree = nb::cast<Tree &>(source);
        inputs.backend = tree.placement->built->backend;
    } else {
        recipe.emplace(source, fields);
        tree = {std::make_shared<Placement>(*recipe), recipe->device.threads};
        inputs.backend = recipe->inputs.backend;
    }
    rows = tree.placement->size;
    if (recipe && lasting) {
        /* It may be, and many searches of any kind repay the same builder. */
        recipe->options.for_nearest = true;
        tree.placement->build(*recipe, source, options, true);
        recipe.reset();
    }
}

sheaf_points Search::read_queries(Any queries, const char *name) {
    if (queries.is_none())
        return {};
    const Array array = as_points(queries, name, dims());
    if (array.backend != &Backend::numpy())
        inputs.backend = array.backend;
    rows = array.shape[0];
    return inputs.hold(array).points();
}

int64_t Search::clouds() {
    if (recipe && recipe->options.batch.type && !tree.placement->clouds)
        build();
    return tree.placement->clouds;
}

const int64_t *Search::read_query_offsets(sheaf_memory *memory) {
    const Any offsets = fields.take("query_offsets");
    if (offsets.is_none())
        return nullptr;
    int64_t length = clouds() ? clouds() + 1 : 0;
    return memory ? read_offsets("query_offsets", offsets, length, *memory, inputs)
                  : inputs.on_host<int64_t>("query_offsets", offsets, length);
}

void Search::build() {
    recipe->options.for_nearest = for_nearest;
    /* A lazy tree is built by the search, whose stream must then be that of the points. */
    recipe->options.lazy = lazy && inputs.backend == recipe->inputs.backend;
    tree.placement->build(*recipe, given_points, given_options, false);
}

void Search::run(const std::function<void(Context &, const sheaf_tree *)> &work, Chunks *chunks) {
    fields.finish();
    if (!tree.placement->built)
        build();
    const auto search = [&](Built &built) {
        const Use use(built);
        const Lease lease({built.device.kind, built.device.gpu, tree.threads}, backend(), in_loop);
        lease->cancelled = chunks ? &chunks->cancelled : nullptr;
        finishing_on_other_streams(*lease, built, [&] { work(*lease, built.handle.get()); });
    };
    tree.placement->use(search, [&] { return !backend().on_gpu() && !(chunks && chunks->begun); });
}

void bind_trees(nb::module_ &module) {
    nb::class_<Tree>(module, "Tree")
        .def("__init__", make_tree, nb::arg().none(), nb::arg())
        .def("__len__", [](const Tree &tree) { return tree.placement->size; })
        .def_prop_ro("dims", [](const Tree &tree) { return tree.placement->dims; })
        .def_prop_ro("device", device_of)
        .def("refit", refit, nb::arg().none(), nb::arg().none(), nb::arg().none())
        .def_prop_ro("backend",
                     [](const Tree &tree) { return tree.placement->built->backend->object; })
        .def("order", order)
        .def("view", view_of)
        .def(
            "on_threads",
            [](const Tree &tree, Any threads) {
                return Tree{tree.placement, positive<int32_t>("threads", threads)};
            },
            nb::arg().none());
}
