/* __shared__ is thread_local, which gathers all such variables, in templates too, in the part of
 * the program's thread-local segment that starts as zeros. (GCC before 14 ignores a section
 * attribute in a template.) That part is swapped whenever another block runs. The host's own
 * thread-local variables are put aside with it for the length of a launch, so the stand-in must be
 * linked into the same program or library as the kernels, and libc and sanitizers must not be.
 *
 * A launch uses little of it, so its pages are protected, and join the swap at their first fault.
 * In a debugger, pass those faults on: `handle SIGSEGV nostop noprint`. */
#include "shared_memory.h"

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

/* Not all zeros, which keeps it out of that part: only the bytes in use are swapped. */
alignas(128) thread_local unsigned char dynamic_shared[standin::MAX_DYNAMIC_SHARED] = {1};

namespace standin {
namespace {

struct span {
    unsigned char *start;
    size_t bytes;
};

size_t page_bytes;
span guarded;
struct sigaction hosts_action;

/* A copy holds these in order. Both have room reserved, because a fault's handler adds to them. */
std::vector<span> swapped;
shared_copy hosts_variables;

int find_segment(dl_phdr_info *module, size_t, void *found) {
    auto *const start = static_cast<unsigned char *>(module->dlpi_tls_data);
    const unsigned char *const inside = dynamic_shared;
    for (int i = 0; start && i < module->dlpi_phnum; i++) {
        const auto &segment = module->dlpi_phdr[i];
        if (segment.p_type == PT_TLS && inside >= start && inside < start + segment.p_memsz) {
            *static_cast<span *>(found) = {start + segment.p_filesz,
                                           segment.p_memsz - segment.p_filesz};
            return 1;
        }
    }
    return 0;
}

void append(shared_copy &copy, span part) {
    copy.insert(copy.end(), part.start, part.start + part.bytes);
}

void join_swap(span part) {
    swapped.push_back(part);
    append(hosts_variables, part);
    std::memset(part.start, GARBAGE, part.bytes);
}

void on_fault(int, siginfo_t *fault, void *) {
    const size_t offset = uintptr_t(fault->si_addr) - uintptr_t(guarded.start);
    if (offset >= guarded.bytes) { /* A real one: it happens again, for the host's handler. */
        sigaction(SIGSEGV, &hosts_action, nullptr);
        return;
    }
    const span page = {guarded.start + offset / page_bytes * page_bytes, page_bytes};
    mprotect(page.start, page.bytes, PROT_READ | PROT_WRITE);
    join_swap(page);
}

} // namespace

void open_shared_memory(size_t dynamic_bytes) {
    span all = {};
    dl_iterate_phdr(find_segment, &all);
    page_bytes = size_t(getpagesize());
    const size_t head = std::min(all.bytes, -uintptr_t(all.start) % page_bytes);
    const size_t tail = (all.bytes - head) % page_bytes;
    guarded = {all.start + head, all.bytes - head - tail};

    const span always[] = {
        {dynamic_shared, dynamic_bytes}, {all.start, head}, {guarded.start + guarded.bytes, tail}};
    swapped.clear();
    swapped.reserve(std::size(always) + guarded.bytes / page_bytes);
    hosts_variables.clear();
    hosts_variables.reserve(dynamic_bytes + all.bytes);
    for (const span part : always)
        join_swap(part);

    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &hosts_action);
    mprotect(guarded.start, guarded.bytes, PROT_NONE);
}

void close_shared_memory() {
    mprotect(guarded.start, guarded.bytes, PROT_READ | PROT_WRITE);
    sigaction(SIGSEGV, &hosts_action, nullptr);
    load_shared_memory(hosts_variables);
}

void save_shared_memory(shared_copy &copy) {
    copy.clear();
    for (const span part : swapped)
        append(copy, part);
}

size_t load_shared_memory(const shared_copy &copy) {
    size_t at = 0;
    for (const span part : swapped) {
        if (at < copy.size())
            std::memcpy(part.start, &copy[at], part.bytes);
        else
            std::memset(part.start, GARBAGE, part.bytes);
        at += part.bytes;
    }
    return at;
}

} // namespace standin
