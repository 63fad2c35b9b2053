/* A tree as Python holds it, and a search of one. */
#ifndef SHEAF_BINDING_TREE_HPP
#define SHEAF_BINDING_TREE_HPP

#include "context.hpp"

#include <optional>

/* The points and the options of a tree, read and checked. */
struct Recipe {
    Recipe(Any given, Fields &fields);

    Inputs inputs;
    sheaf_points points{};
    sheaf_tree_options options = with_defaults<sheaf_tree_options>();
    Device device;
    Any periodic;
    bool has_images = false;
};

/* It is replaced whole, so that no thread pairs one tree with another's device. */
struct Built {
    std::unique_ptr<sheaf_tree, void (*)(sheaf_tree *)> handle{nullptr, sheaf_tree_destroy};
    Device device;
    uintptr_t stream = 0;
    const Backend *backend = nullptr; /* Of the points. */
    int users = 0; /* The calls in progress, or -1 during a refit. The GIL guards it. */
    /* If "auto" took a GPU, what it takes to build the tree again on the CPU. */
    nb::object points, options;
};

/* Keeps a refit and any other call apart, which the C API leaves to its caller. */
class Use {
  public:
    explicit Use(Built &used, bool alone = false) : tree(used), step(alone ? -1 : 1) {
        if (tree.users < 0 || (alone && tree.users))
            throw std::runtime_error("a tree cannot be refitted while it is being searched");
        tree.users += step;
    }
    Use(const Use &) = delete;
    Use &operator=(const Use &) = delete;
    ~Use() { tree.users -= step; }

  private:
    Built &tree;
    int step;
};

/* What the trees from `on_threads` share. */
struct Placement {
    std::shared_ptr<Built> built;
    int64_t size = 0, dims = 0, clouds = 0;
    bool has_images = false;
    nb::object periodic = nb::none(); /* As it was last given. */

    explicit Placement(const Recipe &recipe);

    /* `points` and `options` are those of the recipe. They are copied if the tree is `lasting`. */
    void build(const Recipe &recipe, Any points, nb::handle options, bool lasting);

    /* Does the work with the tree, and again with one on the CPU if that may and must take over. */
    void use(const std::function<void(Built &)> &work, const std::function<bool()> &may_move);
};

struct Tree {
    std::shared_ptr<Placement> placement;
    int32_t threads = 0;
};

/* One call on a Tree, or on points with the options of a tree that lasts as long as the call. */
class Search {
  public:
    /* With `lasting`, the points may change as soon as this returns. */
    Search(Any source, nb::handle options, bool lasting = false);

    Fields fields;
    Inputs inputs; /* Its backend is that of the answer. */
    Tree tree;
    int64_t rows = 0; /* Of the answer: the queries, or else the points. */
    /* Hints for a tree that the call builds. */
    bool for_nearest = false, lazy = false;
    bool in_loop = false; /* As in Context::Key. */

    const Backend &backend() const { return *inputs.backend; }
    int64_t dims() const { return tree.placement->dims; }

    /* Whether the call reads memory of this packed array's. */
    bool reads(const Array &array) const {
        return inputs.share_memory_with(array) ||
               (recipe && recipe->inputs.share_memory_with(array));
    }

    /* This comes before any other array, since the queries may decide the backend. */
    sheaf_points read_queries(Any queries, const char *name = "queries");

    /* Zero if it is not a batch. Only a build can count those of a batch vector. */
    int64_t clouds();

    /* They go to the host, unless `memory` is there to say where they are. */
    const int64_t *read_query_offsets(sheaf_memory *memory = nullptr);

    /* For the options that also take a batch vector. */
    template <typename Options>
    void read_query_clouds(Options &options) {
        options.query_offsets = read_query_offsets(&options.query_offsets_memory);
        options.query_batch = inputs.integers("query_batch", fields.take("query_batch"));
    }

    void run(const std::function<void(Context &, const sheaf_tree *)> &work,
             Chunks *chunks = nullptr);

    /* Calls a function of the library that takes the context and the tree first. */
    template <typename Function, typename... Arguments>
    void call(Function function, Arguments... arguments) {
        run([&](Context &context, const sheaf_tree *of) {
            context.call(function, of, arguments...);
        });
    }

  private:
    std::optional<Recipe> recipe; /* Of a tree that the call builds. */
    nb::handle given_points, given_options;

    void build();
};

sheaf_radius_options radius_options(Search &search, Any r, Any queries);

#endif
