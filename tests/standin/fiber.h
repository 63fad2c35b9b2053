/* Stacks that take turns on one host thread. */
#ifndef SHEAF_STANDIN_FIBER_H
#define SHEAF_STANDIN_FIBER_H

#include <cstddef>

namespace standin {

/* A default fiber stands for the host thread's own stack. */
struct fiber {
    void *registers[5] = {};
    void (*entry)() = nullptr; /* Set until the fiber first runs. */
    const void *stack = nullptr;
    size_t stack_bytes = 0;

    /* Makes the next switch to this fiber call `function`, which must never return. */
    void restart(void (*function)());

    bool holds(const void *address) const {
        return (size_t)((const char *)address - (const char *)stack) < stack_bytes;
    }
};

void switch_fiber(fiber &from, fiber &to);

} // namespace standin
#endif
