/* Memory and threads for the conformance program and the benchmark. They share no code with the
 * library that they judge, and end the program when they fail. */
#ifndef SUPPORT_HOST_H
#define SUPPORT_HOST_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* Zeroed, and never NULL. */
__attribute__((returns_nonnull, malloc)) void *allocate(int64_t count, size_t size);

/* The position of `word` among `count` words, for the value of `flag`. */
int choose(const char *flag, const char *word, const char *const *words, int count);
int64_t whole_number(const char *flag, const char *text, int64_t least, int64_t most);

int processor_count(void);

/* Covers [0, count) with ranges of at most `grain`. Zero threads means one for each processor. */
typedef void range_task(void *data, int64_t begin, int64_t end);
void parallel_for(int threads, int64_t count, int64_t grain, range_task *task, void *data);

/* The sum of pair_hash over CSR rows. */
uint64_t rows_checksum(int64_t rows, const int64_t *offsets, const int32_t *indices);

#ifdef __cplusplus
}
#endif
#endif
