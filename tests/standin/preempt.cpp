/* Switches threads at plain writes, so that `count++` loses updates as it does on a GPU.
 *
 * PREEMPT sources are compiled with -fsanitize=thread, which puts a call before every memory
 * access, but are linked with these functions in place of that sanitizer. In `count++` the call
 * for the write comes after the old value has been read. */
#include "scheduler.h"

namespace {

constexpr unsigned SWITCH_ODDS = 4;

void before_write(const void *address) {
    using namespace standin;
    if (in_kernel() && !running->context.holds(address) && random_below(SWITCH_ODDS) == 0)
        yield();
}

} // namespace

#define ACCESS_HOOKS(bytes)                                                                        \
    void __tsan_read##bytes(void *) {}                                                             \
    void __tsan_write##bytes(void *address) {                                                      \
        before_write(address);                                                                     \
    }

extern "C" {
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void __tsan_read_range(void *, size_t) {}

void __tsan_write_range(void *address, size_t) {
    before_write(address);
}

void __tsan_vptr_update(void *, void *) {}

void __tsan_init() {}

/* Host code in the same source guards its static variables with this. */
unsigned char __tsan_atomic8_load(const unsigned char *guard, int) {
    return __atomic_load_n(guard, __ATOMIC_SEQ_CST);
}
}
