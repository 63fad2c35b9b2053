/* Arrays in host or device memory, and streams. A failure ends the program, as does any use of a
 * device unless SHEAF_WITH_CUDA is defined. */
#ifndef SUPPORT_DEVICE_H
#define SUPPORT_DEVICE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Where arrays are, and the stream that orders work on them. */
typedef struct space {
    bool device;
    void *stream;
} space;

void *space_allocate(space where, size_t bytes);
void space_free(space where, void *data);

/* Copies from and to the host. They follow the stream's earlier work and return when done. */
void space_write(space where, void *to, const void *from, size_t bytes);
void space_read(space where, void *to, const void *from, size_t bytes);

/* Sets bytes, in the order of the stream. */
void space_fill(space where, void *to, int byte, size_t bytes);

/* A copy of host memory with no byte to spare, for space_free. */
void *space_clone(space where, const void *from, size_t bytes);

/* A host copy, which the caller frees. NULL gives NULL. */
void *space_fetch(space where, const void *from, size_t bytes);

/* The stream does not synchronise with stream 0, so work queued on the wrong one is a race. */
void *stream_create(void);
void stream_destroy(void *stream);
void stream_wait(void *stream);

/* Queues a copy within the device, and does not wait. */
void stream_copy(void *stream, void *to, const void *from, size_t bytes);

/* Holds back a stream's later work until `open` is set. So that a call that wrongly waits for the
 * stream ends, the gate gives way after a few seconds and sets `forced`. */
typedef struct gate {
    atomic_bool open, forced;
} gate;
void stream_hold(void *stream, gate *until);

/* Between these, the stream's work is recorded and not run. Ending returns a graph for
 * graph_destroy. */
void graph_start(void *stream);
void *graph_end(void *stream);
void graph_launch(void *graph, void *stream);
void graph_destroy(void *graph);

/* The host stand-in for CUDA has no NVRTC, and can make blocks start last first. */
bool device_is_standin(void);
void device_reverse_blocks(bool reverse);

#endif
