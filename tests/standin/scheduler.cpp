/* Runs a grid: keeps a few blocks alive and picks, at random, which ready thread goes next. */
#include "scheduler.h"
#include "shared_memory.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <numeric>
#include <pthread.h>
#include <standin/control.h>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace standin {

thread *running;

namespace {

/* Changing block copies shared memory, so it is frequent only at the start of a launch. */
constexpr unsigned EAGER_BLOCK_CHANGES = 256, EAGER_ODDS = 2, LATER_ODDS = 512;
/* A kernel with much shared memory changes less. */
constexpr size_t EAGER_BYTES = size_t{4} << 20;
/* This many polls, with no other atomic and no thread ending, count as waiting for ever. */
constexpr uint64_t MAX_POLLS = 20'000'000;

std::mutex lock;
std::atomic<pthread_t> lock_holder;
uint64_t seed, random_state;
bool seeded;
block_order chosen_order = block_order::any;
std::string failure;
fiber host;
block *blocks; /* LIVE_BLOCKS of them. They and their stacks serve every launch. */

struct grid {
    const std::function<void()> *body;
    uint64_t count, started;
    uint64_t next, stride; /* Blocks start in steps of `stride`, modulo `count`. */
    block *resident;       /* The block whose shared memory is in place. */
    unsigned block_changes;
    size_t bytes_swapped;
    uint64_t polls;
} grid;

uint3 unflatten(uint64_t flat, dim3 size) {
    return {unsigned(flat % size.x), unsigned(flat / size.x % size.y),
            unsigned(flat / size.x / size.y)};
}

/* The first set bit at or after a random place, going round. */
unsigned random_bit(unsigned mask) {
    const unsigned from = random_below(LANES);
    return (from + __builtin_ctzll(((uint64_t)mask << LANES | mask) >> from)) % LANES;
}

void choose_block_order() {
    block_order order = chosen_order;
    if (order == block_order::any)
        order = block_order(1 + random_below(3));
    grid.next = order == block_order::forward ? 0 : grid.count - 1;
    grid.stride = order == block_order::reverse ? grid.count - 1 : 1;
    if (order == block_order::scattered) {
        grid.stride = 1 + random_below(~0U) % grid.count;
        while (std::gcd(grid.stride, grid.count) != 1)
            grid.stride++;
    }
}

void thread_main();

void start_block(block &slot) {
    slot.index = unflatten(grid.next, gridDim);
    grid.next = (grid.next + grid.stride) % grid.count;
    grid.started++;
    slot.alive = blockDim.x * blockDim.y * blockDim.z;
    slot.fresh = true;
    for (unsigned i = 0; i < slot.alive; i++) {
        warp &lanes = slot.warps[i / LANES];
        thread &one = lanes.threads[i % LANES];
        if (!one.in_block)
            one.context.restart(thread_main);
        one.index = unflatten(i, blockDim);
        one.lane = i % LANES;
        one.in_warp = &lanes;
        one.in_block = &slot;
        lanes.alive |= 1U << one.lane;
        wake(slot, lanes, 1U << one.lane);
    }
}

void make_resident(block &next) {
    if (grid.resident != &next && grid.resident && grid.resident->alive && !grid.resident->fresh)
        save_shared_memory(grid.resident->shared);
    if (next.fresh)
        next.shared.clear();
    grid.bytes_swapped += load_shared_memory(next.shared);
    next.fresh = false;
    grid.resident = &next;
    grid.block_changes++;
    blockIdx = next.index;
}

void run(thread &next) {
    if (grid.resident != next.in_block || next.in_block->fresh)
        make_resident(*next.in_block);
    fiber &from = running ? running->context : host;
    running = &next;
    threadIdx = next.index;
    if (&from != &next.context)
        switch_fiber(from, next.context);
}

void run_lane_of(warp &lanes) {
    run(lanes.threads[random_bit(lanes.ready)]);
}

void leave_grid() {
    fiber &from = running->context;
    running = nullptr;
    switch_fiber(from, host);
}

template <class Visit>
void for_each_warp(Visit visit) {
    for (unsigned b = 0; b < LIVE_BLOCKS; b++)
        for (unsigned w = 0; w < MAX_THREADS / LANES; w++)
            visit(blocks[b], blocks[b].warps[w], w);
}

/* One line for each group of a warp's lanes that wait at the same place, up to a screenful. */
std::string describe_waiters() {
    constexpr size_t ENOUGH = 2000;
    std::string text;
    for_each_warp([&](block &owner, warp &lanes, unsigned number) {
        for (unsigned left = lanes.alive; left && text.size() < ENOUGH;) {
            const std::string place = describe(lanes.threads[__builtin_ctz(left)].waits_at);
            unsigned group = 0;
            for (const thread &one : lanes.threads)
                if (one.in_block && left >> one.lane & 1 && describe(one.waits_at) == place)
                    group |= 1U << one.lane;
            char who[96];
            (void)std::snprintf(who, sizeof who, "\n  block (%u,%u,%u) warp %u lanes %08x at ",
                                owner.index.x, owner.index.y, owner.index.z, number, group);
            text += who + place;
            left &= ~group;
        }
    });
    return text;
}

block *pick_block() {
    const bool eager = grid.block_changes < EAGER_BLOCK_CHANGES && grid.bytes_swapped < EAGER_BYTES;
    const unsigned odds = eager ? EAGER_ODDS : LATER_ODDS;
    if (grid.resident && grid.resident->ready_warps && random_below(odds))
        return grid.resident;
    unsigned ready = 0;
    for (unsigned b = 0; b < LIVE_BLOCKS; b++)
        ready |= (blocks[b].ready_warps != 0) << b;
    if (!ready)
        return nullptr;
    for (;;)
        if (const unsigned b = random_below(LIVE_BLOCKS); ready >> b & 1)
            return &blocks[b];
}

void run_any() {
    if (block *next = pick_block())
        return run_lane_of(next->warps[random_bit(next->ready_warps)]);
    for (unsigned b = 0; b < LIVE_BLOCKS; b++)
        if (blocks[b].alive)
            fail([] { return "deadlock: every thread is waiting" + describe_waiters(); });
    leave_grid();
}

void suspend(thread &self) {
    self.in_warp->ready &= ~(1U << self.lane);
    if (!self.in_warp->ready)
        self.in_block->ready_warps &= ~(1U << (self.in_warp - self.in_block->warps));
}

/* A fiber serves the same place in one block after another. */
void thread_main() {
    for (thread &self = *running;;) {
        (*grid.body)();
        grid.polls = 0;
        suspend(self);
        self.in_warp->alive &= ~(1U << self.lane);
        self.in_block->alive--;
        release_waiters(self);
        if (!self.in_block->alive && grid.started < grid.count)
            start_block(*self.in_block);
        run_any();
    }
}

/* After a failure threads are stuck in the middle of the kernel: they start afresh next time. */
void abandon_threads() {
    for_each_warp([](block &owner, warp &lanes, unsigned) {
        owner.alive = owner.ready_warps = 0;
        owner.arrived = owner.yes = 0;
        lanes.alive = lanes.ready = lanes.meeting = lanes.gathering = 0;
        for (thread &one : lanes.threads)
            one.in_block = nullptr;
    });
}

void prepare() {
    if (!blocks)
        blocks = new block[LIVE_BLOCKS];
    if (!seeded) {
        const char *text = std::getenv("SHEAF_STANDIN_SEED");
        random_state = seed = text ? std::strtoull(text, nullptr, 0) : 1;
        seeded = true;
    }
    failure.clear();
}

} // namespace

unsigned random_below(unsigned bound) {
    /* Knuth's 64-bit linear congruential generator; only its high bits are used. */
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return unsigned((random_state >> 32) * bound >> 32);
}

bool in_kernel() {
    return pthread_equal(lock_holder.load(std::memory_order_relaxed), pthread_self()) && running;
}

unsigned lane() {
    return running->lane;
}

void wake(block &owner, warp &lanes_of, unsigned lanes) {
    lanes_of.ready |= lanes;
    if (lanes)
        owner.ready_warps |= 1U << (&lanes_of - owner.warps);
}

void wait(site where, bool nearby) {
    running->waits_at = where;
    suspend(*running);
    if (nearby && running->in_warp->ready)
        run_lane_of(*running->in_warp);
    else
        run_any();
}

void yield_in_warp() {
    run_lane_of(*running->in_warp);
}

void yield() {
    grid.polls = 0;
    run_any();
}

void poll() {
    if (++grid.polls > MAX_POLLS)
        fail([] { return "livelock: threads keep polling memory that nothing writes"; });
    run_any();
}

std::string describe(site where) {
    return std::string(where.file) + ":" + std::to_string(where.line);
}

void fail(const std::function<std::string()> &why) {
    /* The linker may have taken the string functions from a PREEMPT source. */
    lock_holder = pthread_t();
    failure = why();
    leave_grid();
    std::abort();
}

cudaError_t run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &body) {
    const std::lock_guard<std::mutex> guard(lock);
    prepare();
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    grid = {};
    grid.body = &body;
    grid.count = (uint64_t)gridDim.x * gridDim.y * gridDim.z;
    choose_block_order();
    for (unsigned b = 0; b < LIVE_BLOCKS && b < grid.count; b++)
        start_block(blocks[b]);

    open_shared_memory(config.dynamicSmemBytes);
    lock_holder = pthread_self();
    run_any();
    lock_holder = pthread_t();
    close_shared_memory();

    if (failure.empty())
        return cudaSuccess;
    (void)std::fprintf(stderr, "stand-in (seed %llu): %s\n", (unsigned long long)seed,
                       failure.c_str());
    abandon_threads();
    return cudaErrorLaunchFailure;
}

void set_seed(uint64_t value) {
    const std::lock_guard<std::mutex> guard(lock);
    random_state = seed = value;
    seeded = true;
}

void set_block_order(block_order order) {
    const std::lock_guard<std::mutex> guard(lock);
    chosen_order = order;
}

std::string last_failure() {
    const std::lock_guard<std::mutex> guard(lock);
    return failure;
}

} // namespace standin
