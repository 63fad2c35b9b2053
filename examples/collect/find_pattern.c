/* Every position of a pattern in a text, in order, streamed through a small buffer.
 * Plain C: for a GPU, the producer is compiled when the program runs. */
#include "example.h"

#include <string.h>

// clang-format off
SHEAF_SOURCE(source,
    typedef struct search {
        const char *text;
        char pattern[32];
        int length;
    } search;
    typedef SHEAF_EMITTER(int64_t) positions;

    SHEAF_PURE void match_at(int64_t i, const search *in, positions *out) {
        for (int k = 0; k < in->length; k++)
            if (in->text[i + k] != in->pattern[k])
                return;
        sheaf_emit(out, i);
    }
    SHEAF_PRODUCER(matcher, match_at, search, positions);
);
// clang-format on

#define PATTERN "GATTA"
enum { TEXT_LENGTH = 1 << 20, BUDGET = 1 << 14 };
static char text[TEXT_LENGTH + 1];

typedef struct progress {
    const char *expected; /* The next match by strstr, or NULL after the last. */
    int chunks;
} progress;

/* Returning false stops the search. */
static bool compare_chunk(void *data, const sheaf_chunk *chunk) {
    progress *seen = data;
    const int64_t *found = chunk->records;
    for (int64_t k = 0; k < chunk->count; k++) {
        if (!seen->expected || found[k] != seen->expected - text)
            return false;
        seen->expected = strstr(seen->expected + 1, PATTERN);
    }
    seen->chunks++;
    return true;
}

int main(void) {
    for (int i = 0; i < TEXT_LENGTH; i++)
        text[i] = "ACGT"[random_below(4)];

    const sheaf_producer *producer = &matcher;
    sheaf_context *ctx = start_compiled(source, "matcher", &producer);
    search in = {upload(ctx, text, TEXT_LENGTH), PATTERN, (int)strlen(PATTERN)};

    sheaf_collect_options options =
        SHEAF_COLLECT(.items = TEXT_LENGTH - in.length + 1, .data = &in);
    progress seen = {strstr(text, PATTERN), 0};
    sheaf_totals totals;
    check(ctx,
          sheaf_collect_chunks(ctx, producer, &options, BUDGET, compare_chunk, &seen, &totals));

    printf("%s is at %lld places in %d letters. They came in %d chunks.\n", PATTERN,
           (long long)totals.stored, TEXT_LENGTH, seen.chunks);
    return finish(ctx, !totals.cut_short && !seen.expected);
}
