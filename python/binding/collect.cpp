/* Collect. Records come back as rows of bytes, which Python gives a type. */
#include "producers.hpp"

#include "sheaf/query.h"

#include <cstring>

namespace {

nb::capsule compile_producer(Context &context, const char *source, const char *name) {
    const sheaf_producer *producer = nullptr;
    context.call(sheaf_producer_compile, source, name, nullptr, &producer);
    return nb::capsule(producer);
}

nb::capsule producer_at(uintptr_t address) {
    return nb::capsule(reinterpret_cast<void *>(address)); // NOLINT(performance-no-int-to-ptr)
}

struct Request {
    nb::object prepare;
    const Backend &backend;
    int64_t record_bytes;
    Device device;
    sheaf_collect_options options = with_defaults<sheaf_collect_options>();

    Request(Any given_prepare, Any given_backend, int64_t bytes, const nb::dict &given)
        : prepare(nb::borrow(given_prepare)), backend(Backend::of(given_backend)),
          record_bytes(bytes) {
        Fields fields(given);
        READ(items), READ(any_order), READ(rows);
        options.strategy = fields.strategy();
        device = Device::choose(fields.take("device"), fields.take("threads"), backend);
        fields.finish();
    }
};

/* Gives the fields of a sheaf.Records. */
nb::tuple collect(Any prepare, Any backend, int64_t record_bytes, const nb::dict &given) {
    Request request(prepare, backend, record_bytes, given);
    request.options.memory = request.backend.memory();
    Scoped<sheaf_records, sheaf_records_free> result;
    or_cpu(request.device, [&](Device device) {
        const Lease lease(device, request.backend);
        const Producer producer(*lease, prepare, request.backend);
        request.options.data = producer.data();
        lease->call(sheaf_collect, producer.handle, &request.options, &result);
    });
    const Exporter array{request.backend, result.storage};
    return nb::make_tuple(
        array(static_cast<uint8_t *>(result.records), {result.totals.stored, record_bytes}),
        array(result.offsets, {result.items + 1}), array(result.starts, {result.items}),
        array(result.counts, {result.items}), totals_of(result.totals));
}

struct Consumer {
    Chunks &chunks;
    int64_t record_bytes;
};

bool consume(void *data, const sheaf_chunk *chunk) {
    const Consumer &to = *static_cast<Consumer *>(data);
    return to.chunks.hand_over([&](const Exporter &array) {
        return array(chunk->records, type_of<uint8_t>(), {chunk->count, to.record_bytes});
    });
}

void run_chunks(Request request, size_t budget, Chunks &chunks) {
    Consumer consumer{chunks, request.record_bytes};
    const auto work = [&](Device device) {
        const Lease lease(device, request.backend);
        const Producer producer(*lease, request.prepare, request.backend);
        request.options.data = producer.data();
        lease->cancelled = &chunks.cancelled;
        lease->call(sheaf_collect_chunks, producer.handle, &request.options, budget, consume,
                    &consumer, nullptr);
    };
    or_cpu(request.device, work, &chunks.begun);
}

Chunks *collect_chunks(Any prepare, Any backend, int64_t record_bytes, const nb::dict &given,
                       Any budget) {
    const Request request(prepare, backend, record_bytes, given);
    const auto bytes = positive<size_t>("budget", budget);
    return new Chunks([request, bytes](Chunks &chunks) { run_chunks(request, bytes, chunks); },
                      request.backend);
}

} // namespace

void Producer::add_view(Context &context, const Tree &tree) {
    Built &built = *trees.emplace_back(tree.placement->built);
    uses.emplace_back(built);
    sheaf_view view{};
    context.call(sheaf_tree_view, built.handle.get(), &view);
    const size_t at = words.size();
    words.resize(at + sizeof view / sizeof(void *));
    memcpy(static_cast<void *>(&words[at]), &view, sizeof view);
}

Producer::Producer(Context &context, nb::handle prepare, const Backend &backend) {
    const nb::object parts = call(prepare, nb::cast(&context, nb::rv_policy::reference));
    handle = static_cast<const sheaf_producer *>(nb::cast<nb::capsule>(parts[0]).data());
    inputs.backend = &backend;
    for (const nb::handle given : nb::object(parts[3]))
        add_view(context, nb::cast<const Tree &>(given));
    for (const nb::handle given : nb::object(parts[1])) {
        const Array &array = inputs.hold(as_numbers(given));
        words.push_back(array.data);
        if (array.backend->on_gpu() == context.on_gpu())
            continue;
        void *copy = nullptr;
        context.call(sheaf_memory_allocate, array.bytes(), array.data, &copy);
        copies.emplace_back(copy, Freeing{context.handle});
        words.back() = copy;
    }
    const auto numbers = nb::cast<nb::bytes>(parts[2]);
    const size_t arrays = words.size();
    words.resize(arrays + numbers.size() / sizeof(void *) + 1);
    memcpy(static_cast<void *>(&words[arrays]), numbers.data(), numbers.size());
}

void bind_collect(nb::module_ &module) {
    module.def("compile_producer", compile_producer).def("producer_at", producer_at);
    define(module, "collect", collect);
    define(module, "collect_chunks", collect_chunks);
}
