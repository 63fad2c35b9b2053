/* The user's C, compiled for a context's device, and the struct that it reads. */
#ifndef SHEAF_BINDING_PRODUCERS_HPP
#define SHEAF_BINDING_PRODUCERS_HPP

#include "tree.hpp"

#include <list>

class Producer {
  public:
    /* Given the context, `prepare` returns what Data.arguments does in _producers.py. */
    Producer(Context &context, nb::handle prepare, const Backend &backend);

    const sheaf_producer *handle;
    /* The views of the trees, the addresses of the arrays on the context's device, and then the
     * numbers. */
    const void *data() const { return words.data(); }

  private:
    struct Freeing {
        sheaf_context *context;
        void operator()(void *copy) const { (void)sheaf_memory_free(context, copy); }
    };
    void add_view(Context &context, const Tree &tree);

    std::vector<std::shared_ptr<Built>> trees;
    std::list<Use> uses;
    Inputs inputs;
    std::vector<std::unique_ptr<void, Freeing>> copies;
    std::vector<const void *> words;
};

#endif
