#include "host.h"

#include "random.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(const char *format, ...) {
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(2);
}

void *allocate(int64_t count, size_t size) {
    void *memory = count > 0 ? calloc((size_t)count, size) : calloc(1, 1);
    if (!memory)
        die("out of memory for %" PRId64 " items of %zu bytes", count, size);
    return memory;
}

int choose(const char *flag, const char *word, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    fprintf(stderr, "%s takes", flag);
    for (int i = 0; i < count; i++)
        fprintf(stderr, " %s,", words[i]);
    die(" not '%s'", word);
}

int64_t whole_number(const char *flag, const char *text, int64_t least, int64_t most) {
    char *end;
    double value = strtod(text, &end); /* So that 1e7 is a number. */
    if (end == text || *end || !(value >= (double)least && value <= (double)most) ||
        value != (double)(int64_t)value)
        die("%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", flag, least, most,
            text);
    return (int64_t)value;
}

int processor_count(void) {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

typedef struct loop {
    _Atomic int64_t next;
    int64_t count, grain;
    range_task *task;
    void *data;
} loop;

static void *take_ranges(void *data) {
    loop *l = data;
    for (int64_t begin; (begin = atomic_fetch_add(&l->next, l->grain)) < l->count;)
        l->task(l->data, begin, l->count - begin < l->grain ? l->count : begin + l->grain);
    return NULL;
}

void parallel_for(int threads, int64_t count, int64_t grain, range_task *task, void *data) {
    loop l = {0, count, grain, task, data};
    if (threads == 0)
        threads = processor_count();
    pthread_t *others = allocate(threads, sizeof *others);
    int started = 0;
    for (; started + 1 < threads && (started + 1) * grain < count; started++)
        if (pthread_create(&others[started], NULL, take_ranges, &l))
            die("cannot start a thread");
    take_ranges(&l);
    while (started > 0)
        pthread_join(others[--started], NULL);
    free(others);
}

typedef struct checksum_job {
    const int64_t *offsets;
    const int32_t *indices;
    _Atomic uint64_t sum;
} checksum_job;

static void sum_rows(void *data, int64_t begin, int64_t end) {
    checksum_job *job = data;
    uint64_t sum = 0;
    for (int64_t row = begin; row < end; row++)
        for (int64_t k = job->offsets[row]; k < job->offsets[row + 1]; k++)
            sum += pair_hash(row, job->indices[k]);
    atomic_fetch_add(&job->sum, sum);
}

uint64_t rows_checksum(int64_t rows, const int64_t *offsets, const int32_t *indices) {
    checksum_job job = {offsets, indices, 0};
    parallel_for(0, rows, 1 << 14, sum_rows, &job);
    return job.sum;
}
