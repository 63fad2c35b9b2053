/* What these examples share. Any failure ends the program. */
#ifndef SEARCH_EXAMPLE_H
#define SEARCH_EXAMPLE_H

#include "../collect/example.h"

#include <string.h>

static inline void expect(const char *what, bool right) {
    printf("%s: %s\n", what, right ? "right" : "WRONG");
    if (!right)
        exit(1);
}

/* Whether an array starts with these values. */
#define HOLDS(array, type, ...)                                                                    \
    (memcmp(array, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})) == 0)

/* `expected` has each row's indices as digits, and then a space. */
static inline void expect_rows(const char *what, const sheaf_rows *rows, const char *expected) {
    bool right = (int64_t)strlen(expected) == rows->totals.stored + rows->count;
    for (int64_t i = 0; i < rows->count && right; i++) {
        for (int64_t k = rows->offsets[i]; k < rows->offsets[i + 1]; k++)
            right &= *expected++ == '0' + rows->indices[k];
        right &= *expected++ == ' ';
    }
    expect(what, right);
}

#endif
