#include "harness.cuh"

enum form { PER_THREAD, PER_WARP, PER_BLOCK, STAGED };

constexpr uint32_t UNWRITTEN = 0xdeadbeef;
constexpr size_t GUARD = 64;

static __device__ bool reserve(form way, sheaf_append append, uint64_t count, uint64_t *start) {
    if (way == PER_THREAD)
        return sheaf_reserve(append, count, start);
    if (way == PER_WARP)
        return sheaf_reserve_warp(append, count, start);
    return sheaf_reserve_block(append, count, start);
}

/* An append buffer with guard records on both sides. */
struct target {
    sheaf_append append;
    uint32_t *records;

    explicit target(uint64_t capacity)
        : append{filled(1, sheaf_tally{}), capacity},
          records(filled(capacity + 2 * GUARD, UNWRITTEN) + GUARD) {}

    uint64_t needed() const { return value_at(append.tally).needed; }

    /* Checks that exactly the slots counted as stored were written. */
    std::vector<uint32_t> stored() const {
        const uint64_t count = sheaf_stored(value_at(append.tally), append.capacity);
        const std::vector<uint32_t> all = to_host(records - GUARD, append.capacity + 2 * GUARD);
        CHECK(count <= append.capacity);
        for (size_t i = 0; i < all.size(); i++)
            CHECK((all[i] != UNWRITTEN) == (i >= GUARD && i < GUARD + count));
        return {all.begin() + GUARD, all.begin() + GUARD + count};
    }
};

/* Thread i appends counts[i] records. All records are numbered from 0, in thread order. */
static void append_counts(form way, shape size, target out, const std::vector<uint32_t> &counts) {
    std::vector<uint32_t> firsts(counts.size() + 1);
    std::partial_sum(counts.begin(), counts.end(), firsts.begin() + 1);
    const uint32_t *first_of = to_device(firsts);
    launch(size, [=] __device__() {
        const uint32_t first = first_of[grid_thread()], count = first_of[grid_thread() + 1] - first;
        uint64_t start;
        if (way == STAGED) {
            __shared__ SHEAF_STAGE(uint32_t, 100) stage;
            sheaf_stage_begin(&stage, out.append, out.records);
            for (uint32_t half = 0; half < 2; half++) {
                for (uint32_t k = half; k < count; k += 2)
                    sheaf_stage_push(&stage, first + k);
                sheaf_stage_flush(&stage);
            }
        } else if (reserve(way, out.append, count, &start)) {
            for (uint32_t k = 0; k < count; k++)
                out.records[start + k] = first + k;
        }
    });
}

static bool are_distinct(std::vector<uint32_t> values) {
    values = sorted(values);
    return std::adjacent_find(values.begin(), values.end()) == values.end();
}

TEST(a_hundred_appends_into_ten_slots_store_ten_and_need_a_hundred) {
    for (const form way : {PER_THREAD, PER_WARP, PER_BLOCK, STAGED}) {
        const target out(10);
        append_counts(way, {4, 25}, out, std::vector<uint32_t>(100, 1));
        CHECK(out.stored().size() == 10 && are_distinct(out.stored()) && out.needed() == 100);
    }
}

TEST(a_request_that_runs_over_the_end_stores_nothing) {
    for (const form way : {PER_THREAD, PER_WARP, PER_BLOCK}) {
        const target out(4);
        append_counts(way, {1, 1}, out, {2});
        append_counts(way, {1, 1}, out, {3});
        CHECK(out.stored().size() == 2 && out.needed() == 5);
        append_counts(way, {1, 1}, out, {1});
        append_counts(STAGED, {1, 1}, out, {1});
        CHECK(out.stored().size() == 2 && out.needed() == 7);
    }
}

TEST(three_reservations_of_two_to_the_31_do_not_wrap) {
    const uint64_t huge = uint64_t{1} << 31;
    for (const form way : {PER_THREAD, PER_WARP, PER_BLOCK}) {
        const target out(8);
        uint64_t *starts = filled<uint64_t>(3, 1);
        launch({1, 3}, [=] __device__() {
            if (reserve(way, out.append, huge, &starts[threadIdx.x]))
                out.records[0] = 0;
        });
        CHECK(out.needed() == 6442450944 && out.stored().empty());
        CHECK(sorted(to_host(starts, 3)) == std::vector<uint64_t>{0, huge, 2 * huge});
    }
}

TEST(lanes_append_inside_a_branch_and_in_loops_of_different_lengths) {
    for (int run = 0; run < 20; run++) {
        const target odd(32), looped(600);
        launch({1, 32}, [=] __device__() {
            const unsigned lane = sheaf_lane();
            uint64_t slot;
            if (lane % 2 && sheaf_reserve_warp(odd.append, 1, &slot))
                odd.records[slot] = lane / 2;
            for (unsigned k = 0; k < lane; k++)
                if (sheaf_reserve_warp(looped.append, 1, &slot))
                    looped.records[slot] = lane * (lane - 1) / 2 + k;
        });
        CHECK(sorted(odd.stored()) == sequence<uint32_t>(16));
        CHECK(sorted(looped.stored()) == sequence<uint32_t>(496));
    }
}

TEST(lanes_of_one_warp_append_to_different_buffers_in_one_call) {
    const target even(100), odd(100);
    launch({2, 50}, [=] __device__() {
        const target out = threadIdx.x % 2 ? odd : even;
        uint64_t slot;
        if (sheaf_reserve_warp(out.append, 1, &slot))
            out.records[slot] = (uint32_t)grid_thread() / 2;
    });
    CHECK(sorted(even.stored()) == sequence<uint32_t>(50));
    CHECK(sorted(odd.stored()) == sequence<uint32_t>(50));
}

TEST(skewed_requests_are_exact_in_any_shape_and_capacity) {
    for (const shape size : awkward_shapes()) {
        std::vector<uint32_t> counts(size.threads());
        for (uint32_t &count : counts)
            count = random_bits() % 3;
        counts[random_bits() % counts.size()] = 1000;
        const uint32_t total = sum_of(counts);
        for (const form way : {PER_THREAD, PER_WARP, PER_BLOCK, STAGED}) {
            for (const uint32_t capacity : {0U, total / 2, total}) {
                const target out(capacity);
                append_counts(way, size, out, counts);
                const std::vector<uint32_t> found = out.stored();
                CHECK(out.needed() == total && are_distinct(found));
                CHECK(found.size() + (way == STAGED ? 1 : 1000) > capacity);
                CHECK(capacity < total || sorted(found) == sequence<uint32_t>(total));
            }
        }
    }
}

TEST(a_block_gets_one_stretch_in_thread_order) {
    const size_t each = 2 * 70;
    const target out(6 * each);
    append_counts(PER_BLOCK, {6, 70}, out, std::vector<uint32_t>(6 * 70, 2));
    const std::vector<uint32_t> found = out.stored();
    CHECK(found.size() == 6 * each);
    for (size_t i = 0; i < found.size(); i++)
        CHECK(found[i] % each == i % each && found[i] / each == found[i - i % each] / each);
}

template <class Part, size_t Count>
struct record {
    Part parts[Count];
};

/* Stages records numbered 0 to 199 into an array that starts off a cache line. */
template <class Part, size_t Count>
static void check_staged_records() {
    using T = record<Part, Count>;
    const sheaf_append append = {filled(1, sheaf_tally{}), 200};
    T *records = filled(201, T{}) + 1;
    launch({4, 50}, [=] __device__() {
        __shared__ SHEAF_STAGE(T, 48) stage;
        T mine;
        for (size_t k = 0; k < Count; k++)
            mine.parts[k] = Part(grid_thread() + k);
        sheaf_stage_begin(&stage, append, records);
        sheaf_stage_push(&stage, mine);
        sheaf_stage_flush(&stage);
    });
    std::vector<Part> numbers;
    for (const T &found : to_host(records, 200)) {
        numbers.push_back(found.parts[0]);
        CHECK(std::vector<Part>(found.parts, found.parts + Count) ==
              sequence(Count, found.parts[0]));
    }
    CHECK(sorted(numbers) == sequence<Part>(200) && value_at(records - 1).parts[Count - 1] == 0);
}

TEST(a_stage_takes_records_of_any_size) {
    check_staged_records<unsigned char, 3>();
    check_staged_records<float, 3>();
    check_staged_records<double, 5>();
}

TEST(a_staged_select_keeps_what_a_plain_loop_keeps) {
    const std::vector<uint32_t> values = random_numbers<uint32_t>(9001);
    const uint32_t *in = to_device(values);
    const size_t n = values.size();
    for (const uint32_t limit : {0U, 1U << 26, 1U << 31, ~0U}) {
        std::vector<uint32_t> expected;
        for (uint32_t i = 0; i < n; i++)
            if (values[i] < limit)
                expected.push_back(i);
        const target out(n);
        launch({3, 64}, [=] __device__() {
            __shared__ SHEAF_STAGE(uint32_t, sheaf_tile_items<uint32_t>(64)) stage;
            const auto keep = [&](uint32_t value, uint64_t i) {
                if (value < limit)
                    sheaf_stage_push(&stage, (uint32_t)i);
            };
            sheaf_stage_begin(&stage, out.append, out.records);
            sheaf_for_each(in, n, keep, [&] { sheaf_stage_flush(&stage); });
        });
        CHECK(sorted(out.stored()) == expected);
    }
}

TEST(append_each_stores_what_is_emitted_in_any_launch) {
    const std::vector<uint32_t> values = random_numbers<uint32_t>(9001);
    const uint32_t *in = to_device(values);
    const size_t n = values.size();
    std::vector<uint32_t> expected; /* More than the stage holds: up to three for each item. */
    for (uint32_t i = 0; i < n; i++)
        expected.insert(expected.end(), values[i] % 4, i);
    for (const unsigned threads : {50U, 256U, 400U}) {
        const target out(expected.size());
        launch({2, threads}, [=] __device__() {
            sheaf_append_each(out.append, out.records, in, n,
                              [](uint32_t value, uint64_t i, auto emit) {
                                  for (uint32_t k = 0; k < value % 4; k++)
                                      emit((uint32_t)i);
                              });
        });
        CHECK(sorted(out.stored()) == expected);
    }
}

TEST(totals_past_two_to_the_32_are_exact) {
    const uint64_t each = 50000021;
    for (const form way : {PER_THREAD, PER_WARP, PER_BLOCK}) {
        const sheaf_append append = {filled(1, sheaf_tally{}), 100 * each + 5};
        uint64_t *granted = filled<uint64_t>(1, 0);
        launch({3, 50}, [=] __device__() {
            uint64_t start;
            sheaf_grid_sum(granted, reserve(way, append, each, &start) ? each : 0);
        });
        CHECK(value_at(append.tally).needed == 150 * each && value_at(granted) == 100 * each);
        CHECK(sheaf_stored(value_at(append.tally), append.capacity) == 100 * each);
    }
}

LARGE_TEST(more_than_two_to_the_31_items_are_all_kept) {
    const uint64_t n = (uint64_t{1} << 31) + 1000 * 256;
    const sheaf_append append = {filled(1, sheaf_tally{}), n};
    auto *records = static_cast<unsigned char *>(test_memory(n));
    uint64_t *bins = filled<uint64_t>(256, 0);
    CHECK(!cudaMemset(records, 0, n));
    launch({(unsigned)(n / 4096 + 1), 256}, [=] __device__() {
        __shared__ SHEAF_STAGE(unsigned char, 4096) stage;
        sheaf_stage_begin(&stage, append, records);
        for (uint64_t i = grid_thread() * 16; i < grid_thread() * 16 + 16 && i < n; i++)
            sheaf_stage_push(&stage, (unsigned char)i);
        sheaf_stage_flush(&stage);
    });
    launch({500, 256}, [=] __device__() {
        __shared__ uint32_t slots[256];
        sheaf_histogram h = sheaf_histogram_begin(slots, 256, bins, 256);
        sheaf_for_each(records, n,
                       [&](unsigned char bin, uint64_t) { sheaf_histogram_add(&h, bin); });
        sheaf_histogram_merge(&h);
    });
    CHECK(value_at(append.tally).needed == n && sheaf_stored(value_at(append.tally), n) == n);
    CHECK(to_host(bins, 256) == std::vector<uint64_t>(256, n / 256));
}
