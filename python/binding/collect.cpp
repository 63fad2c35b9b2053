/* Collect and the array operations. Records come back as rows of bytes, which Python gives a type.
 */
#include "arrays.hpp"

namespace {

template <typename Function, typename... Arguments>
nb::dict gather(Context &context, Fields &fields, Function function, Arguments... arguments) {
    int64_t record_bytes = 0;
    fields.read("record_bytes", record_bytes);
    fields.finish();
    Scoped<sheaf_records, sheaf_records_free> result;
    context.call(function, arguments..., &result);
    const Exporter array{result.storage};
    nb::dict made;
    made["records"] =
        array(static_cast<uint8_t *>(result.records), {result.totals.stored, record_bytes});
    made["offsets"] = array(result.offsets, {result.items + 1});
    made["starts"] = array(result.starts, {result.items});
    made["counts"] = array(result.counts, {result.items});
    made["totals"] = dict_of(result.totals);
    return made;
}

nb::capsule compile_producer(Context &context, const char *source, const char *name) {
    const sheaf_producer *producer = nullptr;
    context.call(sheaf_producer_compile, source, name, nullptr, &producer);
    return nb::capsule(producer);
}

nb::capsule producer_at(uintptr_t address) {
    return nb::capsule(reinterpret_cast<void *>(address)); // NOLINT(performance-no-int-to-ptr)
}

sheaf_collect_options collect_options(Fields &fields, const ProducerData &data) {
    auto options = with_defaults<sheaf_collect_options>();
    READ(items), READ(strategy), READ(any_order), READ(rows), READ(count_only), READ(memory);
    options.data = data.bytes();
    return options;
}

nb::dict collect(Context &context, const nb::capsule &producer, const nb::list &arrays,
                 const nb::bytes &numbers, const nb::kwargs &given) {
    Fields fields(given);
    const ProducerData data(context, arrays, numbers);
    const sheaf_collect_options options = collect_options(fields, data);
    return gather(context, fields, sheaf_collect,
                  static_cast<const sheaf_producer *>(producer.data()), &options);
}

struct Consumer {
    const nb::callable &function;
    int64_t record_bytes;
};

/* The function must copy what it keeps. */
bool consume(void *data, const sheaf_chunk *chunk) {
    const Consumer &consumer = *static_cast<Consumer *>(data);
    return consume_with_gil([&] {
        return consumer.function(Exporter{}(static_cast<const uint8_t *>(chunk->records),
                                            {chunk->count, consumer.record_bytes}));
    });
}

void collect_chunks(Context &context, const nb::capsule &producer, const nb::list &arrays,
                    const nb::bytes &numbers, const nb::callable &to, const nb::kwargs &given) {
    Fields fields(given);
    const ProducerData data(context, arrays, numbers);
    const sheaf_collect_options options = collect_options(fields, data);
    Consumer consumer{to, 0};
    size_t budget = 0;
    fields.read("record_bytes", consumer.record_bytes), fields.read("budget", budget);
    fields.finish();
    context.call(sheaf_collect_chunks, static_cast<const sheaf_producer *>(producer.data()),
                 &options, budget, consume, &consumer, nullptr);
}

sheaf_select_options select_options(Fields &fields) {
    auto options = with_defaults<sheaf_select_options>();
    READ(than), READ(mask), READ(keep), READ(indices), READ(any_order);
    return options;
}

int64_t count(Context &context, const Borrowed &values, const nb::kwargs &given) {
    Fields fields(given);
    const sheaf_select_options options = select_options(fields);
    fields.finish();
    int64_t kept = 0;
    context.call(sheaf_array_count, numbers_of(values), &options, &kept);
    return kept;
}

nb::dict select_values(Context &context, const Borrowed &values, const nb::kwargs &given) {
    Fields fields(given);
    const sheaf_select_options options = select_options(fields);
    return gather(context, fields, sheaf_array_select, numbers_of(values), &options);
}

nb::dict expand(Context &context, const Borrowed &counts, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_expand_options>();
    READ(values);
    return gather(context, fields, sheaf_array_expand, numbers_of(counts), &options);
}

void scan(Context &context, const Borrowed &values, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_scan_options>();
    void *sums = nullptr;
    READ(inclusive), READ(wide);
    fields.read("sums", sums);
    fields.finish();
    context.call(sheaf_array_scan, numbers_of(values), &options, sums);
}

nb::object reduce(Context &context, const Borrowed &values, int by) {
    auto options = with_defaults<sheaf_reduce_options>();
    options.by = static_cast<sheaf_reducer>(by);
    sheaf_reduction result;
    context.call(sheaf_array_reduce, numbers_of(values), &options, &result);
    if (result.value.type == SHEAF_TYPE_NONE)
        throw nb::value_error("there is no extreme of no values");
    if (result.index >= 0)
        return nb::int_(result.index);
    if (result.value.type == SHEAF_FLOAT64)
        return nb::float_(result.value.f);
    return result.value.type == SHEAF_INT64 ? nb::int_(result.value.i) : nb::int_(result.value.u);
}

void histogram(Context &context, const Borrowed &values, const nb::kwargs &given) {
    Fields fields(given);
    auto options = with_defaults<sheaf_histogram_options>();
    int64_t *counts = nullptr;
    READ(bins), READ(low), READ(high);
    fields.read("counts", counts);
    fields.finish();
    context.call(sheaf_array_histogram, numbers_of(values), &options, counts);
}

} // namespace

void bind_collect(nb::module_ &module) {
    module.def("compile_producer", compile_producer).def("producer_at", producer_at);
    module.def("collect", collect).def("collect_chunks", collect_chunks);
    module.def("count", count).def("select", select_values).def("expand", expand);
    module.def("scan", scan).def("reduce", reduce).def("histogram", histogram);
}
