/* The workloads as producers. With no CUDA toolkit this file is compiled as C. */
#include "shapes.h"

#include <sheaf/producer.h>

typedef struct source {
    const uint32_t *values;
} source;
typedef SHEAF_EMITTER(uint32_t) words;

#define PLAIN(name)                                                                                \
    SHEAF_PURE void emit_##name(int64_t i, const source *in, words *out) {                         \
        uint32_t length = name##_length(in->values[i]);                                            \
        for (uint32_t j = 0; j < length; j++)                                                      \
            sheaf_emit(out, (uint32_t)i + j);                                                      \
    }                                                                                              \
    SHEAF_PRODUCER(name##_plain, emit_##name, source, words)

#define SIZED(name)                                                                                \
    SHEAF_PURE int64_t count_##name(int64_t i, const source *in) {                                 \
        return name##_length(in->values[i]);                                                       \
    }                                                                                              \
    SHEAF_SIZED_PRODUCER(name##_sized, count_##name, make_record, source, uint32_t)

SHEAF_PURE uint32_t make_record(int64_t i, int64_t j, const source *in) {
    (void)in;
    return (uint32_t)(i + j);
}

PLAIN(skewed);
SIZED(skewed);
PLAIN(costly);
PLAIN(dense);
SIZED(dense);
PLAIN(long);
SIZED(long);

SHEAF_PURE void emit_rare(int64_t i, const source *in, words *out) {
    sheaf_emit_if(out, rare_length(in->values[i]), (uint32_t)i);
}
SHEAF_PRODUCER(rare_plain, emit_rare, source, words);
