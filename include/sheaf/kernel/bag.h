/* A bag is the host's side of an append: it owns the records and their tally.
 *
 *     do find<<<blocks, threads, 0, stream>>>(input, hits.append, (hit *)hits.records);
 *     while (sheaf_bag_retry(&hits, stream));
 *     if (hits.status) ...
 *
 * Under nvcc the memory is on the current device. In plain C or C++ it is the host's and `stream`
 * is ignored, unless SHEAF_BAG_CUDA is defined first, for programs that link the CUDA runtime
 * and launch kernels compiled elsewhere. Reset a bag before using it again. One host thread at a
 * time may use it. */
#ifndef SHEAF_KERNEL_BAG_H
#define SHEAF_KERNEL_BAG_H

#include "../status.h"
#include "append.h"

#include <stdlib.h>

typedef struct sheaf_bag {
    sheaf_append append;     /* For the kernel. */
    void *records;           /* append.capacity of them. Growing moves them. */
    size_t record_bytes;     /* 0 if the caller keeps the arrays and wants only the tally. */
    uint64_t stored, needed; /* As of the last read. */
    sheaf_status status;     /* Of the last call. */
    const char *cause;       /* Why it failed, in static storage; NULL if it did not. */
} sheaf_bag;

static inline sheaf_status sheaf_bag_report_(sheaf_bag *bag, sheaf_status status,
                                             const char *cause) {
    bag->cause = status ? cause : NULL;
    return bag->status = status;
}

#if defined(__CUDACC__) || defined(SHEAF_BAG_CUDA)
#include <cuda_runtime.h>

typedef cudaStream_t sheaf_bag_stream;

static inline sheaf_status sheaf_bag_check_(sheaf_bag *bag, cudaError_t error) {
    if (error == cudaSuccess)
        return sheaf_bag_report_(bag, SHEAF_OK, NULL);
    (void)cudaGetLastError(); /* Or the next read would take it for a failed launch. */
    sheaf_status status = SHEAF_ERROR_DEVICE;
    if (error == cudaErrorMemoryAllocation)
        status = SHEAF_ERROR_MEMORY;
    else if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver)
        status = SHEAF_ERROR_UNAVAILABLE;
    return sheaf_bag_report_(bag, status, cudaGetErrorString(error));
}

static inline sheaf_status sheaf_bag_allocate_(sheaf_bag *bag, void **memory, size_t bytes) {
    return sheaf_bag_check_(bag, cudaMalloc(memory, bytes));
}

static inline void sheaf_bag_release_(void *memory) {
    if (memory)
        (void)cudaFree(memory);
}

static inline sheaf_status sheaf_bag_clear_(sheaf_bag *bag, cudaStream_t stream) {
    return sheaf_bag_check_(bag,
                            cudaMemsetAsync(bag->append.tally, 0, sizeof(sheaf_tally), stream));
}

static inline sheaf_status sheaf_bag_fetch_(sheaf_bag *bag, sheaf_tally *tally,
                                            cudaStream_t stream) {
    /* A kernel that failed to launch must not pass for one that found nothing. */
    cudaError_t error = cudaGetLastError();
    if (!error)
        error = cudaMemcpyAsync(tally, bag->append.tally, sizeof *tally, cudaMemcpyDeviceToHost,
                                stream);
    return sheaf_bag_check_(bag, error ? error : cudaStreamSynchronize(stream));
}

#else

typedef void *sheaf_bag_stream;

static inline sheaf_status sheaf_bag_allocate_(sheaf_bag *bag, void **memory, size_t bytes) {
    *memory = malloc(bytes);
    return sheaf_bag_report_(bag, *memory ? SHEAF_OK : SHEAF_ERROR_MEMORY, "out of memory");
}

static inline void sheaf_bag_release_(void *memory) {
    free(memory);
}

static inline sheaf_status sheaf_bag_clear_(sheaf_bag *bag, void *stream) {
    (void)stream;
    memset(bag->append.tally, 0, sizeof(sheaf_tally));
    return sheaf_bag_report_(bag, SHEAF_OK, NULL);
}

static inline sheaf_status sheaf_bag_fetch_(sheaf_bag *bag, sheaf_tally *tally, void *stream) {
    (void)stream;
    *tally = *bag->append.tally;
    return sheaf_bag_report_(bag, SHEAF_OK, NULL);
}

#endif

static inline sheaf_status sheaf_bag_unmade_(sheaf_bag *bag) {
    return sheaf_bag_report_(bag, SHEAF_ERROR_ARGUMENT, "the bag has not been created");
}

/* Empties the bag in the order of `stream`. It does not wait, and may be captured in a graph. */
static inline sheaf_status sheaf_bag_reset(sheaf_bag *bag, sheaf_bag_stream stream) {
    if (!bag->append.tally)
        return sheaf_bag_unmade_(bag);
    bag->stored = bag->needed = 0;
    return sheaf_bag_clear_(bag, stream);
}

/* Empties the bag and gives it room for at least `capacity` records. If there is no memory for
 * them, it keeps the records and totals that it had. */
static inline sheaf_status sheaf_bag_grow(sheaf_bag *bag, uint64_t capacity,
                                          sheaf_bag_stream stream) {
    if (bag->append.tally && capacity > bag->append.capacity) {
        void *records = NULL;
        if (bag->record_bytes) {
            if (capacity > PTRDIFF_MAX / bag->record_bytes)
                return sheaf_bag_report_(bag, SHEAF_ERROR_MEMORY,
                                         "the records would not fit the address space");
            if (sheaf_bag_allocate_(bag, &records, capacity * bag->record_bytes))
                return bag->status;
        }
        sheaf_bag_release_(bag->records);
        bag->records = records;
        bag->append.capacity = capacity;
    }
    return sheaf_bag_reset(bag, stream);
}

/* Frees the memory. Harmless after a failed create, or a second time. */
static inline void sheaf_bag_destroy(sheaf_bag *bag) {
    sheaf_bag_release_(bag->records);
    sheaf_bag_release_(bag->append.tally);
    bag->records = NULL;
    bag->append.tally = NULL;
    bag->append.capacity = bag->stored = bag->needed = 0;
}

/* Makes an empty bag for work on `stream`. With a capacity of 0, a first run only counts. */
static inline sheaf_status sheaf_bag_create(sheaf_bag *bag, size_t record_bytes, uint64_t capacity,
                                            sheaf_bag_stream stream) {
    void *tally = NULL;
    memset(bag, 0, sizeof *bag);
    bag->record_bytes = record_bytes;
    if (sheaf_bag_allocate_(bag, &tally, sizeof(sheaf_tally)))
        return bag->status;
    bag->append.tally = (sheaf_tally *)tally;
    if (sheaf_bag_grow(bag, capacity, stream))
        sheaf_bag_destroy(bag);
    return bag->status;
}

/* Waits for `stream`, then sets `stored` and `needed`. Returns SHEAF_ERROR_CAPACITY if they differ.
 * It also takes and reports CUDA's last error, such as that of a failed launch. */
static inline sheaf_status sheaf_bag_read(sheaf_bag *bag, sheaf_bag_stream stream) {
    sheaf_tally tally = {0, 0};
    if (!bag->append.tally)
        return sheaf_bag_unmade_(bag);
    if (sheaf_bag_fetch_(bag, &tally, stream))
        return bag->status;
    bag->stored = sheaf_stored(tally, bag->append.capacity);
    bag->needed = tally.needed;
    return sheaf_bag_report_(bag, bag->stored < tally.needed ? SHEAF_ERROR_CAPACITY : SHEAF_OK,
                             "more records were needed than the bag holds");
}

/* Reads the bag. If it overflowed, grows it to `needed` and returns true: run the kernel again.
 * False means that all is stored, or that `status` says what went wrong. A caller that keeps its
 * own arrays must first grow them to append.capacity. */
static inline bool sheaf_bag_retry(sheaf_bag *bag, sheaf_bag_stream stream) {
    return sheaf_bag_read(bag, stream) == SHEAF_ERROR_CAPACITY &&
           sheaf_bag_grow(bag, bag->needed, stream) == SHEAF_OK;
}

#endif
