/* Writing a producer for sheaf/collect.h: one function that is given an item's number and your
 * data, and emits any number of records.
 *
 *     typedef struct range { const int *values; int limit; } range;
 *     typedef SHEAF_EMITTER(int) ints;
 *
 *     SHEAF_PURE void count_up(int64_t i, const range *in, ints *out) {
 *         for (int k = in->values[i]; k < in->limit; k++)
 *             sheaf_emit(out, k);
 *     }
 *     SHEAF_PRODUCER(counter, count_up, range, ints);
 *
 * Compiled as C11 or C++, `counter` runs on CPU threads. Compiled by nvcc it runs there and on a
 * GPU. The same text given to sheaf_producer_compile runs on a GPU. Each way, the function is
 * inlined into the loops that collect.
 *
 * It may run several times for an item, on any thread, so it must emit the same each time and write
 * nowhere else. A second run that emits another number gives SHEAF_ERROR_ARGUMENT, and writes
 * nothing outside its row. One item has from 0 to 2^31 - 1 records; any other count gives
 * SHEAF_ERROR_LIMIT. Records can be assigned. They and the data are plain structs or numbers of at
 * most 2,048 bytes, aligned to at most 64. */
#ifndef SHEAF_PRODUCER_H
#define SHEAF_PRODUCER_H

/* The blocks of 256 threads that one GPU processor should hold. Six, as many as the largest shared
 * memories allow, leave a thread 40 registers; define it lower for a producer that needs more. */
#ifndef SHEAF_PRODUCER_BLOCKS
#if defined(__CUDA_ARCH__) &&                                                                      \
    (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ / 100 == 9 || __CUDA_ARCH__ / 100 == 10)
#define SHEAF_PRODUCER_BLOCKS 6
#else
#define SHEAF_PRODUCER_BLOCKS 3
#endif
#endif

#include "producer/define.h"

/* Marks a producer's functions, and those that they call. */
#define SHEAF_PURE SHEAF_ANYWHERE_

/* The type that a producer emits records of type T through. Give it a name with typedef. */
#define SHEAF_EMITTER(T) SHEAF_EMITTER_(T)

/* Emits a record: a value, or an initialiser such as {(int)i, j}. Prefer that to a compound
 * literal, which NVRTC does not have. `out` is evaluated more than once. */
#define sheaf_emit(out, ...) SHEAF_EMIT_(out, true, __VA_ARGS__)

/* The same if `wanted`, with no branch for a CPU to mispredict. The record is evaluated even
 * when it is not wanted. */
#define sheaf_emit_if(out, wanted, ...) SHEAF_EMIT_(out, wanted, __VA_ARGS__)

/* Defines `const sheaf_producer name`, with C linkage, from
 *
 *     void produce(int64_t item, const Data *data, Emitter *out) */
#define SHEAF_PRODUCER(name, produce, Data, Emitter) SHEAF_PLAIN_(name, produce, Data, Emitter)

/* The same for a producer that knows its count up front. Many GPU threads share a long row.
 *
 *     int64_t count(int64_t item, const Data *data)
 *     Record make(int64_t item, int64_t j, const Data *data)    for j from 0 to count - 1 */
#define SHEAF_SIZED_PRODUCER(name, count, make, Data, Record)                                      \
    SHEAF_SIZED_(name, count, make, Data, Record)

/* For a C program that wants one producer on both devices: compiles the code, and also defines
 * `static const char text[]` as its source for sheaf_producer_compile. The text has one line, and
 * the code may hold no preprocessor directive. */
#define SHEAF_SOURCE(text, ...) __VA_ARGS__ static const char text[] = #__VA_ARGS__

#endif
