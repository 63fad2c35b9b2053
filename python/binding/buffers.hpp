/* Searching into arrays that Python has made: those of `out`, or of a padded list. */
#ifndef SHEAF_BINDING_BUFFERS_HPP
#define SHEAF_BINDING_BUFFERS_HPP

#include "tree.hpp"

/* A sheaf_buffers from a dict of its fields, which Python has made of the right types and sizes. */
class Buffers {
  public:
    Buffers(Search &of, nb::object given) : search(of), arrays(std::move(given)), fields(arrays) {
        held.backend = &search.backend();
        to.memory = search.backend().memory();
        fields.read("capacity", to.capacity);
        lend("offsets", to.offsets), lend("indices", to.indices), lend("counts", to.counts);
        lend("shifts", to.shifts), lend("edges", to.edges);
        lend("device_totals", to.device_totals);
        lend_reals("distances", to.distances, to.distances_f32);
        lend_reals("vectors", to.vectors, to.vectors_f32);
        fields.finish();
    }

    /* Gives the totals whether or not the entries fit. With `device_totals` it does not wait. */
    template <typename Function, typename Options>
    sheaf_totals fill(Function function, const Options &options) {
        sheaf_totals totals{};
        search.call([&](sheaf_context *ctx, const sheaf_tree *tree) {
            const sheaf_status status =
                function(ctx, tree, &options, &to, to.device_totals ? nullptr : &totals);
            return status == SHEAF_ERROR_CAPACITY ? SHEAF_OK : status;
        });
        return totals;
    }

    sheaf_buffers to = with_defaults<sheaf_buffers>();
    bool hold_input = false; /* The search would overwrite what it reads. */

  private:
    Search &search;
    nb::object arrays;
    Fields fields;
    Inputs held;

    template <typename T>
    Type lend(const char *name, T *&field) {
        const Any value = fields.take(name);
        if (value.is_none())
            return {};
        const Array array = as_numbers(value);
        hold_input |= search.reads(array);
        field = static_cast<T *>(held.hold(array).data);
        return array.kind;
    }

    void lend_reals(const char *name, double *&wide, float *&narrow) {
        if (lend(name, wide) == type_of<float>())
            narrow = reinterpret_cast<float *>(std::exchange(wide, nullptr));
    }
};

/* The totals, if the result is then in this Room of _reuse.py. */
template <typename Function, typename Options>
std::optional<sheaf_totals> fill_room(Search &search, Function function, const Options &options,
                                      const nb::dict &given, Any room) {
    search.fields.finish();
    nb::object arrays = call_method(room, NAME("buffers"), search.backend().object,
                                    nb::int_(search.rows), nb::int_(search.dims()), given);
    if (arrays.is_none())
        return std::nullopt;
    Buffers buffers(search, std::move(arrays));
    if (buffers.hold_input)
        return std::nullopt;
    search.in_loop = nb::cast<bool>(room.attr(NAME("keeps_scratch")));
    const sheaf_totals totals = buffers.fill(function, options);
    search.in_loop = false;
    if (totals.stored == totals.needed)
        return totals;
    call_method(room, NAME("release"));
    return std::nullopt;
}

#endif
