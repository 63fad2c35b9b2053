/* The threads of the running launch. Everything here is guarded by the lock in run_grid. */
#ifndef SHEAF_STANDIN_SCHEDULER_H
#define SHEAF_STANDIN_SCHEDULER_H

#include "fiber.h"

#include <cuda_runtime.h>
#include <vector>

namespace standin {

constexpr unsigned LANES = 32, MAX_THREADS = 1024, LIVE_BLOCKS = 4;

struct warp;
struct block;

struct thread {
    fiber context;
    uint3 index{};
    unsigned lane = 0;
    warp *in_warp = nullptr;
    block *in_block = nullptr;
    site waits_at;
};

/* A lane's part in a warp operation. */
struct request {
    warp_op op;
    unsigned mask, source;
    uint64_t value, result;
};

/* The masks have a bit for each lane. */
struct warp {
    unsigned alive = 0, ready = 0;
    unsigned meeting = 0;   /* Waiting in a warp operation. */
    unsigned gathering = 0; /* Inside __activemask, and not yet given a group. */
    request requests[LANES] = {};
    thread threads[LANES];
};

struct block {
    uint3 index{};
    unsigned alive = 0;       /* A number of threads. */
    unsigned ready_warps = 0; /* A bit for each warp with a ready lane. */
    int arrived = 0, yes = 0; /* At the barrier that is filling. */
    site barrier;
    votes outcome{};                   /* Of the last barrier. */
    bool fresh = false;                /* It has not run yet. */
    std::vector<unsigned char> shared; /* While another block runs. */
    warp warps[MAX_THREADS / LANES];
};

/* Null outside kernels. Only the host thread that holds the lock may look. */
extern thread *running;

/* Whether the caller is the running thread of a kernel. Any host thread may ask. */
bool in_kernel();

cudaError_t run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &body);

unsigned random_below(unsigned bound);

void wake(block &owner, warp &lanes_of, unsigned lanes);

/* Stops the running thread until it is woken. `nearby` prefers a lane of the same warp next. */
void wait(site where, bool nearby);

/* Lets another lane of this warp run, if one is ready. */
void yield_in_warp();

/* Ends the launch with an error. `why` puts it in words. */
[[noreturn]] void fail(const std::function<std::string()> &why);

std::string describe(site where);

/* In sync.cpp: completes whatever waited only for a thread that has just ended. */
void release_waiters(thread &ended);

} // namespace standin
#endif
