#include "answers/call.h"

#include "collect/scan.h"

#include <string.h>

static bool overlap(const sheaf_answer *a, const sheaf_answer *b) {
    uintptr_t from_a = (uintptr_t)a->callers, from_b = (uintptr_t)b->callers;
    return from_a && from_b && from_a < from_b + b->bytes && from_b < from_a + a->bytes;
}

sheaf_status sheaf_answers_open(sheaf_context *ctx, sheaf_memory memory, size_t alignment,
                                sheaf_answer *answers, int count) {
    for (sheaf_answer *a = answers; a < answers + count; a++) {
        if (!a->callers || !a->bytes)
            continue;
        SHEAF_TRY(sheaf_pointer_check(ctx, memory, a->callers, alignment, a->name));
        for (const sheaf_answer *earlier = answers; earlier < a; earlier++)
            if (overlap(earlier, a))
                return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s and %s overlap",
                                  earlier->name, a->name);
        a->data = memory == sheaf_context_memory(ctx)
                      ? a->callers
                      : sheaf_answer_room(ctx, 1, a->bytes, a->name);
        if (!a->data)
            return SHEAF_ERROR_MEMORY;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_answers_deliver(sheaf_context *ctx, sheaf_memory memory,
                                   const sheaf_answer *answers, int count) {
    for (const sheaf_answer *a = answers; a < answers + count; a++)
        if (a->data && a->data != a->callers)
            SHEAF_TRY(
                sheaf_copy(ctx, memory, a->callers, sheaf_context_memory(ctx), a->data, a->bytes));
    return SHEAF_OK;
}

sheaf_status sheaf_answers_finish(sheaf_context *ctx, sheaf_memory memory,
                                  const sheaf_answer *answers, int count) {
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_gpu_wait(ctx->gpu, &ctx->error));
    return sheaf_answers_deliver(ctx, memory, answers, count);
}

sheaf_status sheaf_answer_zeros(sheaf_context *ctx, int64_t count, size_t size, const char *what,
                                void *array) {
    void *data = sheaf_answer_room(ctx, count, size, what);
    if (!data)
        return SHEAF_ERROR_MEMORY;
    memcpy(array, (const void *)&data, sizeof data);
    return sheaf_zero(ctx, sheaf_context_memory(ctx), data, (size_t)count * size);
}

sheaf_status sheaf_answer_scan(sheaf_context *ctx, int32_t *numbers, int64_t count) {
    sheaf_scan_job scan = {.values = sheaf_host_array(numbers, count, SHEAF_INT32),
                           .sums = numbers};
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_scan_gpu(ctx, &scan);
    sheaf_scan_cpu(ctx, &scan);
    return SHEAF_OK;
}

sheaf_status sheaf_answer_totals(sheaf_context *ctx, const sheaf_totals *from, sheaf_totals *to) {
    SHEAF_TRY(sheaf_answer_read(ctx, to, from, sizeof *to));
    to->working_bytes = (int64_t)sheaf_scratch_bytes(ctx);
    return SHEAF_OK;
}

sheaf_status sheaf_answer_question(sheaf_context *ctx, const sheaf_tree *tree,
                                   sheaf_radius_options options, sheaf_answerer *answer,
                                   const void *request, sheaf_totals *totals) {
    sheaf_search search = {0};
    sheaf_totals found = {0};
    SHEAF_TRY(sheaf_memory_check(ctx, &options.memory, NULL, "the result"));
    sheaf_status status =
        sheaf_search_open(ctx, tree, &(sheaf_question){.options = options}, &search);
    if (status == SHEAF_OK)
        status = sheaf_flat_check(ctx, tree, "clusters and pair counts");
    if (status == SHEAF_OK)
        status = answer(ctx, &search, request, &found);
    sheaf_search_close(&search);
    if (status == SHEAF_OK && totals)
        *totals = found;
    return status;
}
