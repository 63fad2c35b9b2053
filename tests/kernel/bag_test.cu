/* The host's helpers for append buffers. */
#include "harness.cuh"

/* Each of 300 threads appends its own number. */
static cudaError_t append_numbers(const sheaf_bag &bag, cudaStream_t stream, unsigned block = 100) {
    const sheaf_append append = bag.append;
    auto *records = static_cast<uint32_t *>(bag.records);
    const auto body = [=] __device__() {
        uint64_t slot;
        if (sheaf_reserve_warp(append, 1, &slot) && records)
            records[slot] = (uint32_t)grid_thread();
    };
    return try_launch({3, block}, body, stream);
}

static bool holds_all_numbers(const sheaf_bag &bag) {
    return bag.status == SHEAF_OK && !bag.cause && bag.stored == 300 && bag.needed == 300 &&
           sorted(to_host((uint32_t *)bag.records, 300)) == sequence<uint32_t>(300);
}

TEST(a_kernel_runs_again_only_if_it_overflowed) {
    for (const uint64_t guess : {0, 299, 300, 1000}) {
        sheaf_bag bag;
        int runs = 0;
        CHECK(!sheaf_bag_create(&bag, sizeof(uint32_t), guess, nullptr));
        do {
            CHECK(!append_numbers(bag, nullptr) && ++runs <= 2);
        } while (sheaf_bag_retry(&bag, nullptr));
        CHECK(holds_all_numbers(bag) && runs == (guess < 300 ? 2 : 1));
        CHECK(bag.append.capacity == std::max<uint64_t>(guess, 300));
        sheaf_bag_destroy(&bag);
    }
}

TEST(a_bag_with_no_records_keeps_only_the_tally) {
    sheaf_bag bag;
    CHECK(!sheaf_bag_create(&bag, 0, 10, nullptr) && !append_numbers(bag, nullptr));
    CHECK(sheaf_bag_read(&bag, nullptr) == SHEAF_ERROR_CAPACITY && bag.cause);
    CHECK(bag.stored == 10 && bag.needed == 300 && !bag.records);
    sheaf_bag_destroy(&bag);
}

/* These two make CUDA calls fail on purpose, which compute-sanitizer reports unless told not to. */
TEST(a_bag_that_cannot_grow_keeps_its_records) {
    sheaf_bag bag;
    CHECK(!sheaf_bag_create(&bag, sizeof(uint32_t), 300, nullptr) && !append_numbers(bag, nullptr));
    for (const uint64_t capacity : {uint64_t{1} << 50, uint64_t{1} << 62}) {
        CHECK(sheaf_bag_grow(&bag, capacity, nullptr) == SHEAF_ERROR_MEMORY && bag.cause);
        CHECK(!sheaf_bag_read(&bag, nullptr) && holds_all_numbers(bag));
    }
    sheaf_bag_destroy(&bag);

    CHECK(sheaf_bag_create(&bag, 8, uint64_t{1} << 50, nullptr) == SHEAF_ERROR_MEMORY);
    CHECK(sheaf_bag_reset(&bag, nullptr) == SHEAF_ERROR_ARGUMENT);
    CHECK(!sheaf_bag_retry(&bag, nullptr) && bag.status == SHEAF_ERROR_ARGUMENT);
    sheaf_bag_destroy(&bag);
}

TEST(a_failed_launch_is_not_read_as_an_empty_result) {
    sheaf_bag bag;
    CHECK(!sheaf_bag_create(&bag, sizeof(uint32_t), 300, nullptr));
    CHECK(append_numbers(bag, nullptr, 2000) != cudaSuccess);
    CHECK(!sheaf_bag_retry(&bag, nullptr) && bag.status == SHEAF_ERROR_DEVICE && bag.cause);
    sheaf_bag_destroy(&bag);
}

TEST(a_graph_on_a_non_blocking_stream_counts_the_same_on_each_replay) {
    cudaStream_t stream;
    sheaf_bag bag;
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(!sheaf_bag_create(&bag, sizeof(uint32_t), 300, stream));
    CHECK(!cudaMemsetAsync(bag.append.tally, 0x77, sizeof(sheaf_tally), stream));
    uint64_t *dirty_parts = filled<uint64_t>(7, 12345), *arrivals = filled<uint64_t>(1, 0);
    uint64_t *count = filled<uint64_t>(1, 0);
    CHECK(!cudaDeviceSynchronize());

    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(!sheaf_bag_reset(&bag, stream) && !append_numbers(bag, stream));
    const auto count_threads = [=] __device__() {
        sheaf_grid_reduce(count, 1, sheaf_sum_op(), dirty_parts, arrivals);
    };
    launch({7, 33}, count_threads, stream);
    CHECK(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&ready, graph, 0));

    for (int replay = 0; replay < 2; replay++) {
        CHECK(!cudaMemsetAsync(count, 0x77, sizeof *count, stream));
        CHECK(!cudaGraphLaunch(ready, stream) && !sheaf_bag_read(&bag, stream));
        CHECK(holds_all_numbers(bag) && value_at(count) == 7 * 33);
    }
    sheaf_bag_destroy(&bag);
    CHECK(!cudaGraphExecDestroy(ready) && !cudaGraphDestroy(graph) && !cudaStreamDestroy(stream));
}
