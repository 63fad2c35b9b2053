/* One block's copy of the __shared__ variables. */
#ifndef SHEAF_STANDIN_SHARED_MEMORY_H
#define SHEAF_STANDIN_SHARED_MEMORY_H

#include <cstddef>
#include <vector>

namespace standin {

constexpr size_t MAX_DYNAMIC_SHARED = size_t{64} * 1024;

/* What unwritten memory holds: a large negative number in any signed type, and no valid index. */
constexpr unsigned char GARBAGE = 0xdb;

using shared_copy = std::vector<unsigned char>;

/* The host thread that launches calls these before and after, and the others in between. */
void open_shared_memory(size_t dynamic_bytes);
void close_shared_memory();

void save_shared_memory(shared_copy &copy);

/* What the copy does not hold becomes garbage. Gives the bytes written. */
size_t load_shared_memory(const shared_copy &copy);

} // namespace standin
#endif
