/* What the calls of sheaf/answers.h share: the caller's arrays, and the totals. */
#ifndef SHEAF_ANSWERS_CALL_H
#define SHEAF_ANSWERS_CALL_H

#include "search/request.h"

/* One of the caller's arrays. */
typedef struct sheaf_answer {
    const char *name;
    void *callers; /* NULL if it is not wanted. */
    size_t bytes;
    void *data; /* Where steps write it: in place, or in scratch if it is in another memory. */
} sheaf_answer;

/* Checks that the arrays are in `memory`, aligned and apart, and sets their `data`. */
sheaf_status sheaf_answers_open(sheaf_context *ctx, sheaf_memory memory, size_t alignment,
                                sheaf_answer *answers, int count);

/* Copies out those that are in scratch. */
sheaf_status sheaf_answers_deliver(sheaf_context *ctx, sheaf_memory memory,
                                   const sheaf_answer *answers, int count);

/* The same for a call whose last work has not been waited for. */
sheaf_status sheaf_answers_finish(sheaf_context *ctx, sheaf_memory memory,
                                  const sheaf_answer *answers, int count);

/* Scratch in the device's memory. NULL means SHEAF_ERROR_MEMORY, with the message set. */
static inline void *sheaf_answer_room(sheaf_context *ctx, int64_t count, size_t size,
                                      const char *what) {
    return sheaf_scratch(ctx, sheaf_context_memory(ctx), (size_t)count * size, what);
}

/* The same, filled with zeros. `array` is the address of a pointer. */
sheaf_status sheaf_answer_zeros(sheaf_context *ctx, int64_t count, size_t size, const char *what,
                                void *array);

/* Replaces each number, in the device's memory, by the sum of those before it. */
sheaf_status sheaf_answer_scan(sheaf_context *ctx, int32_t *numbers, int64_t count);

/* Copies from the device's memory to the host, which waits for all the work so far. */
static inline sheaf_status sheaf_answer_read(sheaf_context *ctx, void *to, const void *from,
                                             size_t bytes) {
    return sheaf_copy(ctx, SHEAF_MEMORY_HOST, to, sheaf_context_memory(ctx), from, bytes);
}

/* Reads the totals that uses have added to, and adds the scratch in use. */
sheaf_status sheaf_answer_totals(sheaf_context *ctx, const sheaf_totals *from, sheaf_totals *to);

/* Opens a search, has `answer` run on it, and closes it. The caller's totals may be NULL. */
typedef sheaf_status sheaf_answerer(sheaf_context *ctx, sheaf_search *search, const void *request,
                                    sheaf_totals *totals);
sheaf_status sheaf_answer_question(sheaf_context *ctx, const sheaf_tree *tree,
                                   sheaf_radius_options options, sheaf_answerer *answer,
                                   const void *request, sheaf_totals *totals);

#endif
