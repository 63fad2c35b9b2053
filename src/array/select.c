/* Selecting and expanding, which are producers for the engine. */
#include "array/loops.h"
#include "core/options.h"

/* A request, with what it points to. */
typedef struct operation {
    sheaf_request request;
    sheaf_producer producer;
    sheaf_selection selection;
    sheaf_expansion expansion;
} operation;

/* Values are moved as unsigned integers of their size, whatever their own type. */
static sheaf_form_ form_for(sheaf_type records) {
    uint32_t size = (uint32_t)sheaf_type_size(records);
    return (sheaf_form_){.layout = SHEAF_LAYOUT, .record_bytes = size, .record_align = size};
}

/* `read` is the array that every item reads. These producers are cheap, so a result with no room
 * yet is sized by the same one pass. */
static sheaf_status make_request(sheaf_context *ctx, operation *op, const sheaf_array *read,
                                 const sheaf_array *other, sheaf_collect_options options) {
    options.items = read->count;
    options.input = read->data;
    options.input_stride = sheaf_type_size(read->type);
    options.strategy = options.any_order ? SHEAF_STRATEGY_RESERVE : SHEAF_STRATEGY_SINGLE_PASS;
    options.memory = options.memory ? options.memory : read->memory;
    op->request = (sheaf_request){.producer = &op->producer,
                                  .options = options,
                                  .runs_in = read->memory,
                                  .inputs = {sheaf_array_span(read), sheaf_array_span(other)},
                                  .is_cheap = true,
                                  .is_filter = options.data == &op->selection};
    return sheaf_memory_check(ctx, &op->request.options.memory, NULL, "the result");
}

sheaf_status sheaf_selection_read(sheaf_context *ctx, sheaf_array *values,
                                  const sheaf_select_options *options, sheaf_select_options *given,
                                  sheaf_array *tested, sheaf_keying *keying) {
    sheaf_error *error = &ctx->error;
    SHEAF_TRY(sheaf_options_read(given, sizeof *given, options, "sheaf_select_options", error));
    SHEAF_TRY(sheaf_array_check(ctx, values, "values"));
    SHEAF_TRY(sheaf_array_check_beside(ctx, &given->mask, "mask", values));
    SHEAF_TRY(sheaf_number_check(ctx, given->than, "than"));
    if ((unsigned)given->keep > SHEAF_GREATER_EQUAL)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "keep %d is not a sheaf_comparison",
                          (int)given->keep);
    *tested = *values;
    if (sheaf_array_is_given(&given->mask)) {
        if (sheaf_type_size(given->mask.type) != 1)
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "mask: its type must be int8 or uint8");
        tested->data = given->mask.data;
        tested->type = given->mask.type;
    }
    *keying = sheaf_keying_compare(tested->type, given->keep, given->than);
    return SHEAF_OK;
}

static sheaf_status plan_selection(sheaf_context *ctx, sheaf_array values,
                                   const sheaf_select_options *options, operation *op) {
    sheaf_select_options given;
    sheaf_array tested;
    SHEAF_TRY(sheaf_selection_read(ctx, &values, options, &given, &tested, &op->selection.keying));
    op->selection.tested = tested.data;
    op->selection.values = values.data;
    op->selection.selected = given.indices                       ? SHEAF_INDICES
                             : sheaf_array_is_given(&given.mask) ? SHEAF_MASKED
                                                                 : SHEAF_TESTED;
    op->selection.size_place = sheaf_size_place(given.indices ? tested.type : values.type);
    op->producer = (sheaf_producer){.form = form_for(given.indices ? SHEAF_INT64 : values.type),
                                    .on_cpu = sheaf_array_loops_for(ctx)->select};
    if (SHEAF_ON_GPU(values.memory == SHEAF_MEMORY_DEVICE))
        sheaf_selection_on_gpu(&op->selection, &op->producer);
    return make_request(ctx, op, &tested, &values,
                        SHEAF_COLLECT(.device_items = values.device_count, .data = &op->selection,
                                      .any_order = given.any_order, .memory = given.memory));
}

static sheaf_status plan_expansion(sheaf_context *ctx, sheaf_array counts,
                                   const sheaf_expand_options *options, operation *op) {
    sheaf_expand_options given;
    SHEAF_TRY(
        sheaf_options_read(&given, sizeof given, options, "sheaf_expand_options", &ctx->error));
    SHEAF_TRY(sheaf_array_check(ctx, &counts, "counts"));
    SHEAF_TRY(sheaf_array_check_beside(ctx, &given.values, "values", &counts));
    if (sheaf_type_is_real(counts.type))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "counts: their type must be an integer");
    bool has_values = sheaf_array_is_given(&given.values);
    op->expansion =
        (sheaf_expansion){counts.data, given.values.data, counts.type,
                          has_values ? sheaf_size_place(given.values.type) : SHEAF_INDICES_PLACE};
    op->producer = (sheaf_producer){.form = form_for(has_values ? given.values.type : SHEAF_INT64),
                                    .on_cpu = sheaf_array_loops_for(ctx)->expand};
    if (SHEAF_ON_GPU(counts.memory == SHEAF_MEMORY_DEVICE))
        sheaf_expansion_on_gpu(&op->expansion, &op->producer);
    return make_request(ctx, op, &counts, &given.values,
                        SHEAF_COLLECT(.device_items = counts.device_count, .data = &op->expansion,
                                      .rows = given.rows, .memory = given.memory));
}

sheaf_status sheaf_array_select(sheaf_context *ctx, sheaf_array values,
                                const sheaf_select_options *options, sheaf_records *result) {
    SHEAF_TRY(sheaf_enter_for_records(ctx, result));
    operation op;
    sheaf_status status = plan_selection(ctx, values, options, &op);
    return sheaf_context_leave(ctx,
                               status ? status : sheaf_request_owned(ctx, &op.request, result));
}

sheaf_status sheaf_array_select_into(sheaf_context *ctx, sheaf_array values,
                                     const sheaf_select_options *options,
                                     const sheaf_output *output, sheaf_totals *totals) {
    SHEAF_TRY(sheaf_enter_for_totals(ctx, totals));
    operation op;
    sheaf_status status = plan_selection(ctx, values, options, &op);
    return sheaf_context_leave(ctx, status ? status
                                           : sheaf_request_into(ctx, &op.request, output, totals));
}

sheaf_status sheaf_array_expand(sheaf_context *ctx, sheaf_array counts,
                                const sheaf_expand_options *options, sheaf_records *result) {
    SHEAF_TRY(sheaf_enter_for_records(ctx, result));
    operation op;
    sheaf_status status = plan_expansion(ctx, counts, options, &op);
    return sheaf_context_leave(ctx,
                               status ? status : sheaf_request_owned(ctx, &op.request, result));
}

sheaf_status sheaf_array_expand_into(sheaf_context *ctx, sheaf_array counts,
                                     const sheaf_expand_options *options,
                                     const sheaf_output *output, sheaf_totals *totals) {
    SHEAF_TRY(sheaf_enter_for_totals(ctx, totals));
    operation op;
    sheaf_status status = plan_expansion(ctx, counts, options, &op);
    return sheaf_context_leave(ctx, status ? status
                                           : sheaf_request_into(ctx, &op.request, output, totals));
}
