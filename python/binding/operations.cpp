/* The array operations. Each runs where its array is. */
#include "context.hpp"

namespace {

struct Operation {
    Inputs inputs;
    sheaf_array values{};
    Device device;

    Operation(Any given, Any threads) {
        const Array array = as_numbers(given);
        inputs.backend = array.backend;
        values = inputs.hold(array).numbers();
        device = Device::choose(nb::none(), threads, *array.backend);
    }

    template <typename Function, typename... Arguments>
    void call(Function function, Arguments... arguments) {
        Lease(device, *inputs.backend)->call(function, values, arguments...);
    }

    /* For an operation that makes records of this type. */
    template <typename Function, typename Options>
    nb::object gather(Function function, const Options &options, sheaf_type type) {
        Scoped<sheaf_records, sheaf_records_free> result;
        call(function, &options, &result);
        const Exporter array{*inputs.backend, result.records ? result.storage : nullptr};
        return array(result.records, Type(type), {result.totals.stored});
    }

    sheaf_select_options test(Any keep, Any than, Any mask) {
        auto options = with_defaults<sheaf_select_options>();
        options.keep = sheaf_comparison(choose("keep", keep, {"!=", "==", "<", "<=", ">", ">="}));
        options.than = exactly("than", than);
        options.mask = inputs.numbers(mask);
        return options;
    }
};

int64_t count(Any values, Any keep, Any than, Any mask, Any threads) {
    Operation operation(values, threads);
    const sheaf_select_options options = operation.test(keep, than, mask);
    int64_t kept = 0;
    operation.call(sheaf_array_count, &options, &kept);
    return kept;
}

nb::object select_values(Any values, Any keep, Any than, Any mask, Any indices, Any any_order,
                         Any threads) {
    Operation operation(values, threads);
    sheaf_select_options options = operation.test(keep, than, mask);
    options.indices = number<bool>("indices", indices);
    options.any_order = number<bool>("any_order", any_order);
    return operation.gather(sheaf_array_select, options,
                            options.indices ? SHEAF_INT64 : operation.values.type);
}

nb::object expand(Any counts, Any values, Any threads) {
    Operation operation(counts, threads);
    auto options = with_defaults<sheaf_expand_options>();
    options.values = operation.inputs.numbers(values);
    return operation.gather(sheaf_array_expand, options,
                            values.is_none() ? SHEAF_INT64 : options.values.type);
}

sheaf_type widened(sheaf_type type) {
    if (type == SHEAF_FLOAT32 || type == SHEAF_FLOAT64)
        return SHEAF_FLOAT64;
    return (type - SHEAF_INT8) % 2 ? SHEAF_UINT64 : SHEAF_INT64;
}

nb::object scan(Any values, Any inclusive, Any wide, Any threads) {
    Operation operation(values, threads);
    auto options = with_defaults<sheaf_scan_options>();
    options.inclusive = number<bool>("inclusive", inclusive);
    options.wide = number<bool>("wide", wide);
    const sheaf_type type = options.wide ? widened(operation.values.type) : operation.values.type;
    void *sums = nullptr;
    nb::object array = operation.inputs.backend->empty(Type(type), {operation.values.count}, &sums);
    operation.call(sheaf_array_scan, &options, sums);
    return array;
}

nb::object reduce(Any values, Any by, Any threads) {
    Operation operation(values, threads);
    auto options = with_defaults<sheaf_reduce_options>();
    options.by = sheaf_reducer(choose("by", by, {"sum", "min", "max", "argmin", "argmax"}));
    sheaf_reduction result{};
    operation.call(sheaf_array_reduce, &options, &result);
    if (result.value.type == SHEAF_TYPE_NONE)
        refuse(PyExc_ValueError, "there is no extreme of no values");
    if (result.index >= 0)
        return nb::int_(result.index);
    if (result.value.type == SHEAF_FLOAT64)
        return nb::float_(result.value.f);
    return result.value.type == SHEAF_INT64 ? nb::int_(result.value.i) : nb::int_(result.value.u);
}

nb::object histogram(Any values, Any bins, Any low, Any high, Any threads) {
    Operation operation(values, threads);
    auto options = with_defaults<sheaf_histogram_options>();
    options.bins = number<int64_t>("bins", bins);
    if (options.bins < 1 || options.bins > INT32_MAX)
        refuse(PyExc_ValueError, "bins is %S, but must be from 1 to 2^31 - 1", bins.ptr());
    options.low = exactly("low", low);
    options.high = exactly("high", high);
    int64_t *counts = nullptr;
    nb::object array = operation.inputs.backend->empty(counts, {options.bins});
    operation.call(sheaf_array_histogram, &options, counts);
    return array;
}

} // namespace

void bind_operations(nb::module_ &module) {
    define(module, "count", count);
    define(module, "select", select_values);
    define(module, "expand", expand);
    define(module, "scan", scan);
    define(module, "reduce", reduce);
    define(module, "histogram", histogram);
}
