/* What the parts of the runtime API share. */
#ifndef SHEAF_STANDIN_STREAM_H
#define SHEAF_STANDIN_STREAM_H

#include <cuda_runtime.h>

namespace standin {

/* Keeps an error for cudaGetLastError, and returns it. */
cudaError_t record(cudaError_t error);

/* Does the work now, or adds it to the graph that the stream is capturing. */
cudaError_t submit(cudaStream_t stream, const std::function<cudaError_t()> &work);

} // namespace standin
#endif
