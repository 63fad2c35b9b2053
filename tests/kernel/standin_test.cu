/* Shows that the host stand-in catches broken kernels, and passes their mended twins. */
#include "harness.cuh"

#include <set>
#include <standin/control.h>
#include <thread>

constexpr int SEEDS = 20;

/* The number of seeds under which `is_right` returns false. */
template <class Run>
static int failures(Run is_right) {
    int count = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        standin::set_seed(seed);
        count += !is_right();
    }
    return count;
}

static bool counts_all(shape size, bool atomically) {
    unsigned *count = filled(1, 0U);
    launch(size, [=] {
        if (atomically)
            atomicAdd(count, 1);
        else
            (*count)++;
    });
    return value_at(count) == size.threads();
}

TEST(a_plain_increment_loses_counts_within_a_block_and_between_blocks) {
    for (const shape size : {shape{1, 64}, shape{200, 1}}) {
        CHECK(failures([=] { return counts_all(size, false); }) == SEEDS);
        CHECK(failures([=] { return counts_all(size, true); }) == 0);
    }
}

/* Reverses a block's numbers through shared memory twice, with barrier `omitted` left out. */
static bool reverses_twice(int omitted) {
    unsigned *out = filled(64, 0U);
    launch({1, 64}, [=] {
        __shared__ unsigned tile[64];
        unsigned value = threadIdx.x;
        for (int round = 0; round < 2; round++) {
            tile[threadIdx.x] = value;
            if (omitted != 1)
                __syncthreads();
            value = tile[63 - threadIdx.x];
            if (omitted != 2)
                __syncthreads();
        }
        out[threadIdx.x] = value;
    });
    return to_host(out, 64) == sequence<unsigned>(64);
}

TEST(a_missing_barrier_before_or_after_a_read_gives_wrong_results) {
    CHECK(failures([] { return reverses_twice(1); }) == SEEDS);
    CHECK(failures([] { return reverses_twice(2); }) == SEEDS);
    CHECK(failures([] { return reverses_twice(0); }) == 0);
}

TEST(shared_memory_starts_as_garbage_and_belongs_to_one_block) {
    unsigned *at_start = filled(12, 0U), *at_end = filled(12, 0U);
    launch({12, 1}, [=] {
        __shared__ unsigned own;
        at_start[blockIdx.x] = own;
        own = blockIdx.x;
        for (int turn = 0; turn < 10; turn++)
            __threadfence();
        at_end[blockIdx.x] = own;
    });
    CHECK(sorted(to_host(at_start, 12)).front() > 12);
    CHECK(to_host(at_end, 12) == sequence<unsigned>(12));
}

template <class Body>
static bool is_reported(const char *words, shape size, Body body) {
    return try_launch(size, body) == cudaErrorLaunchFailure &&
           cudaGetLastError() == cudaErrorLaunchFailure &&
           standin::last_failure().find(words) != std::string::npos && counts_all({2, 40}, true);
}

static void barrier_in_each_branch() {
    if (threadIdx.x < 32) // NOLINT(bugprone-branch-clone)
        __syncthreads();
    else
        __syncthreads();
}

TEST(hangs_and_wrong_masks_are_reported_and_the_next_launch_works) {
    CHECK(is_reported("divergent barrier", {1, 64}, barrier_in_each_branch));
    CHECK(is_reported("deadlock", {2, 32}, [] {
        if (threadIdx.x % 2)
            __ballot_sync(SHEAF_ALL_LANES, 1);
        __syncthreads();
    }));
    CHECK(is_reported("wrong mask", {1, 32}, [] { __syncwarp(1); }));

    /* A barrier across more blocks than can be alive at once. */
    unsigned *arrived = filled(1, 0U);
    CHECK(is_reported("livelock", {50, 1}, [=] {
        sheaf_atomic_add(arrived, 1);
        while (sheaf_atomic_load(arrived) < gridDim.x) {
        }
    }));
}

static std::vector<unsigned> order_of_arrival(uint64_t seed) {
    unsigned *next = filled(1, 0U), *tickets = filled(60, 0U);
    standin::set_seed(seed);
    launch({6, 10}, [=] { tickets[grid_thread()] = atomicAdd(next, 1); });
    return to_host(tickets, 60);
}

TEST(a_seed_repeats_its_schedule_and_another_changes_it) {
    CHECK(order_of_arrival(1) == order_of_arrival(1) && order_of_arrival(1) != order_of_arrival(2));
}

TEST(the_active_mask_takes_many_sizes_and_its_lanes_agree_on_it) {
    unsigned *masks = filled(64 * 32, 0U);
    launch({64, 32}, [=] { masks[grid_thread()] = __activemask(); });
    const std::vector<unsigned> found = to_host(masks, 64 * 32);
    std::set<int> sizes;
    for (size_t i = 0; i < found.size(); i++) {
        sizes.insert(__popc(found[i]));
        for (size_t lane = 0; lane < 32; lane++)
            CHECK((found[i - i % 32 + lane] == found[i]) == (found[i] >> lane & 1));
    }
    CHECK(sizes.size() >= 10);
}

TEST(several_host_threads_may_launch_at_once) {
    unsigned *totals = filled(4, 0U);
    std::vector<std::thread> hosts;
    hosts.reserve(4);
    for (int host = 0; host < 4; host++)
        hosts.emplace_back([=] {
            for (int run = 0; run < 10; run++)
                try_launch({5, 40}, [=] { sheaf_grid_sum(&totals[host], 1); });
        });
    for (std::thread &host : hosts)
        host.join();
    CHECK(to_host(totals, 4) == std::vector<unsigned>(4, 2000));
}
