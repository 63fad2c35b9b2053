/* What a test can ask of the stand-in beyond CUDA. */
#ifndef SHEAF_STANDIN_CONTROL_H
#define SHEAF_STANDIN_CONTROL_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace standin {

/* Restarts the random choices. The same seed and launches give the same schedule. */
void set_seed(uint64_t value);

/* The order in which blocks start. `any`, the default, picks one of the others for each launch. */
enum class block_order { any, forward, reverse, scattered };
void set_block_order(block_order order);

/* Why the latest launch failed, or empty if it did not. */
std::string last_failure();

/* Allocations that would take the total past this fail. */
void set_device_memory(size_t bytes);
size_t device_memory_in_use();

/* Whether a device has a context. As in CUDA, a thread that has chosen no device starts one on
 * device 0 with its first call that needs one. */
bool device_has_started(int device);

/* Work is done at once here, so this stands for work that is still queued on a stream and reads an
 * allocation. It lasts until a wait for the stream or the device. `freed_while_read` counts the
 * frees that did not follow such work. */
void queue_reader(void *stream, const void *memory);
int freed_while_read();

} // namespace standin
#endif
