/* What the parts of the runtime API share. */
#ifndef SHEAF_STANDIN_STREAM_H
#define SHEAF_STANDIN_STREAM_H

#include <cuda_runtime.h>

namespace standin {

/* Keeps an error for cudaGetLastError, and returns it. */
cudaError_t record(cudaError_t error);

cudaError_t check_device(int device);
size_t device_capacity();

/* The thread's device, which this starts if need be. */
int use_device();

/* Ends the queued readers of a stream. */
void finish_readers(cudaStream_t stream);

/* Does the work now, or adds it to the graph that the stream is capturing. */
cudaError_t submit(cudaStream_t stream, const std::function<cudaError_t()> &work);

} // namespace standin
#endif
