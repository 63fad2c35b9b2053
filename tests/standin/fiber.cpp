/* setcontext makes a system call, so it only enters a new stack. Later switches use the compiler's
 * own setjmp and longjmp, which save three words. */
#include "fiber.h"

#include <cstdio>
#include <cstdlib>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* These are null unless the program has AddressSanitizer. */
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __asan_unpoison_memory_region

namespace standin {
namespace {

constexpr size_t STACK_BYTES = size_t{256} * 1024;
/* Stacks end at different offsets in a page, or their tops would all share a few cache sets. */
constexpr size_t STAGGER_BYTES = 320, STAGGERS = 64;

fiber *leaving, *entering;

void finish_switch(void *fake_stack) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_bytes);
}

void begin() {
    finish_switch(nullptr);
    void (*const function)() = entering->entry;
    entering->entry = nullptr;
    function();
}

__attribute__((noinline)) void enter(fiber &to) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = const_cast<void *>(to.stack);
    context.uc_stack.ss_size = to.stack_bytes;
    makecontext(&context, begin, 0);
    setcontext(&context);
}

/* The built-in longjmp may not be in the same function as its setjmp. */
__attribute__((noinline)) void resume(fiber &to) {
    __builtin_longjmp(to.registers, 1);
}

} // namespace

void fiber::restart(void (*function)()) {
    if (!stack) {
        static size_t made;
        const size_t guard = getpagesize();
        void *memory = mmap(nullptr, guard + STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED || mprotect(memory, guard, PROT_NONE)) {
            std::perror("stand-in: no memory for a thread's stack");
            std::abort();
        }
        stack = (char *)memory + guard;
        stack_bytes = STACK_BYTES - made++ % STAGGERS * STAGGER_BYTES;
    } else if (__asan_unpoison_memory_region) {
        __asan_unpoison_memory_region(stack, stack_bytes);
    }
    entry = function;
}

void switch_fiber(fiber &from, fiber &to) {
    void *fake_stack = nullptr;
    leaving = &from;
    entering = &to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
    if (__builtin_setjmp(from.registers) == 0) {
        if (to.entry)
            enter(to);
        resume(to);
    }
    finish_switch(fake_stack);
}

} // namespace standin
