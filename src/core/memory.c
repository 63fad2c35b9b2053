/* The caller's memory: checking it, copying it, and lending it to programs with no CUDA. */
#include "core/staging.h"

#include <stdlib.h>
#include <string.h>

typedef struct sheaf_loan {
    sheaf_allocation block;
    struct sheaf_loan *next;
} sheaf_loan;

sheaf_status sheaf_memory_check(sheaf_context *ctx, sheaf_memory *memory, const void *data,
                                const char *name) {
    if ((unsigned)*memory > SHEAF_MEMORY_DEVICE)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: memory %d is not a sheaf_memory",
                          name, (int)*memory);
    if (*memory == SHEAF_MEMORY_DEFAULT)
        *memory = SHEAF_MEMORY_HOST;
    bool on_device = *memory == SHEAF_MEMORY_DEVICE;
    if (on_device && !ctx->gpu)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                          "%s: device memory needs a GPU context, and this one is on the CPU",
                          name);
    if (SHEAF_ON_GPU(ctx->gpu) && data && !sheaf_gpu_reaches(ctx->gpu, *memory, data))
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s: marked as %s", name,
                          on_device ? "device memory, but not on the context's GPU"
                                    : "host memory, but in device memory");
    return SHEAF_OK;
}

sheaf_status sheaf_pointer_check(sheaf_context *ctx, sheaf_memory memory, const void *data,
                                 size_t alignment, const char *name) {
    if (!data)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s is NULL", name);
    if ((uintptr_t)data % alignment)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s is not aligned to %zu bytes", name,
                          alignment);
    return sheaf_memory_check(ctx, &memory, data, name);
}

sheaf_status sheaf_copy(sheaf_context *ctx, sheaf_memory to_memory, void *to,
                        sheaf_memory from_memory, const void *from, size_t bytes) {
    if (SHEAF_ON_GPU(to_memory == SHEAF_MEMORY_DEVICE || from_memory == SHEAF_MEMORY_DEVICE))
        return sheaf_staged_copy(ctx, to, from, bytes);
    if (bytes)
        memcpy(to, from, bytes);
    return SHEAF_OK;
}

sheaf_status sheaf_zero(sheaf_context *ctx, sheaf_memory memory, void *data, size_t bytes) {
    if (SHEAF_ON_GPU(memory == SHEAF_MEMORY_DEVICE))
        return sheaf_gpu_zero(ctx->gpu, data, bytes, &ctx->error);
    memset(data, 0, bytes);
    return SHEAF_OK;
}

static void end_loan(sheaf_loan **link) {
    sheaf_loan *loan = *link;
    *link = loan->next;
    sheaf_pool_return(&loan->block);
    free(loan);
}

void sheaf_loans_recall(sheaf_context *ctx) {
    while (ctx->loans)
        end_loan(&ctx->loans);
}

static sheaf_status lend(sheaf_context *ctx, size_t bytes, const void *from, void **data) {
    if (!data)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "data is NULL");
    sheaf_loan *loan = calloc(1, sizeof *loan);
    if (!loan)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_MEMORY,
                          "out of host memory: an allocation needs %zu bytes", sizeof *loan);
    loan->next = ctx->loans;
    ctx->loans = loan;
    sheaf_memory memory = sheaf_context_memory(ctx);
    sheaf_status status = sheaf_pool_take(ctx->pool, memory, SHEAF_USE_RESULT, bytes,
                                          "the allocation", &loan->block, &ctx->error);
    if (status == SHEAF_OK && from)
        status = sheaf_copy(ctx, memory, loan->block.data, SHEAF_MEMORY_HOST, from, bytes);
    if (status == SHEAF_OK)
        *data = loan->block.data;
    else
        end_loan(&ctx->loans);
    return status;
}

sheaf_status sheaf_memory_allocate(sheaf_context *ctx, size_t bytes, const void *from,
                                   void **data) {
    if (data)
        *data = NULL;
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, lend(ctx, bytes, from, data));
}

sheaf_status sheaf_memory_free(sheaf_context *ctx, void *data) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_loan **link = &ctx->loans;
    while (*link && (*link)->block.data != data)
        link = &(*link)->next;
    sheaf_status status = SHEAF_OK;
    if (*link)
        end_loan(link);
    else if (data)
        status = SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                            "data is not from this context's sheaf_memory_allocate, or was freed");
    return sheaf_context_leave(ctx, status);
}

sheaf_status sheaf_memory_copy(sheaf_context *ctx, void *to, const void *from, size_t bytes) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_memory memory = sheaf_context_memory(ctx);
    return sheaf_context_leave(
        ctx, bytes && !(to && from)
                 ? SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s is NULL", to ? "from" : "to")
                 : sheaf_copy(ctx, memory, to, memory, from, bytes));
}
