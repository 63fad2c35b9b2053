/* The program links a copy of the library whose calls to allocate are renamed to these. */
#ifndef STRESS_FAILING_H
#define STRESS_FAILING_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Counts an allocation, and says whether it is to fail. */
bool allocation_fails(void);

void *failing_malloc(size_t bytes);
void *failing_calloc(size_t count, size_t size);
int failing_posix_memalign(void **block, size_t alignment, size_t bytes);
void failing_free(void *block);
int failing_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*work)(void *), void *data);

#ifdef __cplusplus
}
#endif
#endif
