/* Checking a producer and the options that it is run with. */
#include "collect/engine.h"
#include "core/options.h"

#include <inttypes.h>

sheaf_status sheaf_producer_check(sheaf_context *ctx, const sheaf_producer *producer, bool visits) {
    sheaf_error *error = &ctx->error;
    if (!producer)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s is NULL",
                          visits ? "visitor" : "producer");
    const sheaf_form_ *form = &producer->form;
    SHEAF_TRY(sheaf_headers_check(form->layout, "producer", error));
    if (visits != form->is_visitor)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "the producer is %s",
                          visits ? "not a visitor: define it with SHEAF_VISITOR"
                                 : "a visitor, which only sheaf_search_visit can run");
    if (form->record_bytes > SHEAF_MOST_BYTES_ || form->data_bytes > SHEAF_MOST_BYTES_ ||
        form->record_align > SHEAF_MOST_ALIGN_)
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT,
                          "a producer's record and data take at most %d bytes each, aligned to at "
                          "most %d",
                          SHEAF_MOST_BYTES_, SHEAF_MOST_ALIGN_);
    if (ctx->gpu && !producer->on_gpu)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the producer has no GPU form: compile it with nvcc or "
                          "sheaf_producer_compile, or use a CPU context");
    if (!ctx->gpu && !producer->on_cpu)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the producer has no CPU form: compile it as C, or use a GPU context");
    return SHEAF_OK;
}

sheaf_status sheaf_items_check(sheaf_context *ctx, int64_t items, const int64_t *device_items,
                               const char *name) {
    if (items < 0)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s is negative (%" PRId64 ")", name,
                          items);
    if (items > SHEAF_MAX_ITEMS)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "%s is %" PRId64 ", and the limit is %" PRId64, name, items,
                          SHEAF_MAX_ITEMS);
    return device_items ? sheaf_pointer_check(ctx, SHEAF_MEMORY_DEVICE, device_items,
                                              sizeof *device_items, "device_items or device_count")
                        : SHEAF_OK;
}

sheaf_status sheaf_request_of(sheaf_context *ctx, const sheaf_producer *producer,
                              const sheaf_collect_options *options, sheaf_request *request) {
    static const _Alignas(SHEAF_MOST_ALIGN_) char no_data[SHEAF_MOST_BYTES_];
    sheaf_error *error = &ctx->error;
    *request = (sheaf_request){.producer = producer, .runs_in = sheaf_context_memory(ctx)};
    sheaf_collect_options *given = &request->options;
    SHEAF_TRY(sheaf_producer_check(ctx, producer, false));
    SHEAF_TRY(sheaf_options_read(given, sizeof *given, options, "sheaf_collect_options", error));
    SHEAF_TRY(sheaf_items_check(ctx, given->items, given->device_items, "items"));
    SHEAF_TRY(sheaf_strategy_check(given->strategy, error));
    if (given->count_only && given->rows)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "count_only returns only totals, so it cannot go with rows");
    if (given->input_stride < (given->input ? 1 : 0) ||
        given->input_stride > INT64_MAX / (given->items + 1))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "input_stride is %" PRId64 ": it must be the bytes between items",
                          given->input_stride);
    sheaf_memory host = SHEAF_MEMORY_HOST;
    SHEAF_TRY(sheaf_memory_check(ctx, &host, given->data, "data"));
    SHEAF_TRY(sheaf_memory_check(ctx, &request->runs_in, given->input, "input"));
    given->data = given->data ? given->data : no_data;
    /* An item may read only the start of its stride. */
    if (given->input && given->items)
        request->inputs[0] =
            (sheaf_span){given->input, (size_t)((given->items - 1) * given->input_stride + 1)};
    return sheaf_memory_check(ctx, &given->memory, NULL, "the result");
}
