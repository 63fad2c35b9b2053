/* What the benchmarks share: clocks, the bandwidth that sets a floor, and a device's description.
 * GPU work is on stream 0. */
#ifndef BENCH_COMMON_MEASURE_H
#define BENCH_COMMON_MEASURE_H

#include "sheaf/sheaf.h"
#include "support/host.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The wall clock in milliseconds, once the device has finished its work. */
double idle_at(bool gpu);

/* Milliseconds for one call of `run`: between CUDA events on a GPU, by the wall clock otherwise. */
double time_once(bool gpu, void (*run)(void *data), void *data);

/* Sorts `times`. */
double median(double *times, int count);

/* Prints a line about the context's device. Returns the bytes that a large copy there reads plus
 * writes in a millisecond. */
double survey_device(const sheaf_context *ctx);

/* A bit for each of the `words` in a comma-separated list, which may also be "all". */
unsigned choose_some(const char *flag, char *list, const char *const *words, int count);

#ifdef __cplusplus
}
#endif
#endif
