/* Reading an array with the whole grid, and reducing across blocks. */
#include "harness.cuh"

#ifdef SHEAF_STANDIN
#include <standin/control.h>
#endif

template <class T>
struct totals {
    T sum, least, greatest;
    uint64_t at_least, at_greatest;
};

template <class T>
static void check_one_atomic_a_block() {
    for (const shape size : {shape{9, 1}, shape{6, 33}, shape{{2, 1, 3}, {5, 3, 7}}}) {
        std::vector<T> values = random_numbers<T>(size.threads());
        std::copy_n(values.begin(), values.size() / 2, values.rbegin()); /* Ties. */
        const T *in = to_device(values);
        totals<T> *out =
            filled(1, totals<T>{0, values[1], values[1], SHEAF_NO_INDEX, SHEAF_NO_INDEX});
        launch(size, [=] __device__() {
            const uint64_t i = grid_thread();
            sheaf_grid_sum(&out->sum, in[i]);
            sheaf_grid_min(&out->least, in[i]);
            sheaf_grid_max(&out->greatest, in[i]);
            sheaf_grid_argmin(&out->at_least, in, i);
            sheaf_grid_argmax(&out->at_greatest, in, sheaf_block() ? i : SHEAF_NO_INDEX);
        });
        const totals<T> found = value_at(out);
        const auto start = values.begin();
        CHECK(found.sum == sum_of(values));
        CHECK(found.least == sorted(values).front() && found.greatest == sorted(values).back());
        CHECK(start + found.at_least == std::min_element(start, values.end()));
        CHECK(start + found.at_greatest ==
              std::max_element(start + size.block_threads(), values.end()));
    }
}

TEST(one_atomic_a_block_gives_the_sum_min_max_and_their_places) {
    FOR_EACH_NUMBER(check_one_atomic_a_block);
}

/* The result of the two-kernel form, then of the one-launch form. */
template <class T, class Op>
static std::vector<T> reduce_both_ways(shape size, const std::vector<T> &values, Op op) {
    const T *in = to_device(values);
    const size_t blocks = size.blocks();
    T *parts = filled(2 * blocks, values[0]), *results = filled(2, T{});
    uint64_t *counters = filled<uint64_t>(2, 0);
    launch(size, [=] __device__() { sheaf_grid_part(parts, in[grid_thread()], op); });
    launch({1, size.block}, [=] __device__() {
        const T result = sheaf_grid_finish(parts, blocks, op);
        if (sheaf_thread() == sheaf_thread_count() - 1)
            results[0] = result;
    });
    launch(size, [=] __device__() {
        if (sheaf_grid_reduce(&results[1], in[grid_thread()], op, parts + blocks, &counters[0]))
            sheaf_atomic_add(&counters[1], 1);
    });
    CHECK(to_host(counters, 2) == std::vector<uint64_t>{0, size.block_threads()});
    return to_host(results, 2);
}

TEST(parts_combine_in_a_second_kernel_or_in_the_last_block) {
    std::vector<shape> shapes = awkward_shapes();
    shapes.push_back({100, 33});
    for (const shape size : shapes) {
        const std::vector<int64_t> values = random_numbers<int64_t>(size.threads());
        for (const int64_t sum : reduce_both_ways(size, values, sheaf_sum_op()))
            CHECK(sum == sum_of(values));

        std::vector<sheaf_indexed<float>> entries;
        size_t greatest = 0;
        for (const float value : random_numbers<float>(size.threads())) {
            entries.push_back({value - 2000, entries.size()});
            greatest =
                entries.back().value > entries[greatest].value ? entries.size() - 1 : greatest;
        }
        for (const sheaf_indexed<float> best : reduce_both_ways(size, entries, sheaf_max_op()))
            CHECK(best.index == greatest && best.value == entries[greatest].value);
    }
}

static std::vector<float> inexact_numbers(size_t count) {
    std::vector<float> values(count);
    for (float &value : values)
        value = std::ldexp((float)(random_bits() % 1000003), (int)(random_bits() % 20) - 30);
    return values;
}

TEST(a_float_sum_or_scan_has_the_same_bits_ten_times) {
    const shape size = {20, 70};
    const std::vector<float> values = inexact_numbers(size.threads());
    const float *in = to_device(values);
    float *out = filled(size.threads(), 0.0F);
    std::vector<float> first;
    for (int run = 0; run < 10; run++) {
        launch(size, [=] __device__() {
            float total;
            out[grid_thread()] = sheaf_block_scan(in[grid_thread()], &total);
        });
        std::vector<float> found = to_host(out, size.threads());
        const std::vector<float> sums = reduce_both_ways(size, values, sheaf_sum_op());
        const double exact = std::accumulate(values.begin(), values.end(), 0.0);
        CHECK(sums[0] == sums[1] && std::abs(sums[0] - exact) < 1e-5 * exact);
        found.push_back(sums[0]);
        if (run == 0)
            first = found;
        CHECK(found == first);
    }
}

#ifdef SHEAF_STANDIN
TEST(the_last_block_finishes_when_blocks_start_in_reverse) {
    standin::set_block_order(standin::block_order::reverse);
    const std::vector<int> sums = reduce_both_ways({40, 2}, sequence<int>(80), sheaf_sum_op());
    standin::set_block_order(standin::block_order::any);
    CHECK(sums == std::vector<int>{3160, 3160});
}
#endif

/* Stale parts from the run before would show as a wrong sum, since every run's values differ. */
LARGE_TEST(the_last_block_sees_every_part_in_thousands_of_launches) {
    const shape size = {2000, 64};
    const uint64_t runs = 3000;
    uint64_t *parts = filled<uint64_t>(size.blocks(), 0), *arrivals = filled<uint64_t>(1, 0);
    uint64_t *results = filled<uint64_t>(runs, 0);
    for (uint64_t run = 0; run < runs; run++)
        launch(size, [=] __device__() {
            sheaf_grid_reduce(&results[run], run, sheaf_sum_op(), parts, arrivals);
        });
    const std::vector<uint64_t> found = to_host(results, runs);
    for (uint64_t run = 0; run < runs; run++)
        CHECK(found[run] == run * size.threads());
}

/* The array ends where its allocation does, so that sanitizers see a read past it. */
template <class T>
static void check_visits(shape size, size_t n, size_t offset) {
    std::vector<unsigned char> bytes(offset + n * sizeof(T));
    for (unsigned char &byte : bytes)
        byte = (unsigned char)random_bits();
    const T *items = reinterpret_cast<const T *>(to_device(bytes) + offset);
    uint32_t *visits = filled<uint32_t>(n + 1, 0); /* The last counts faults. */
    launch(size, [=] __device__() {
        uint64_t next = 0;
        sheaf_for_each(items, n, [&](T item, uint64_t i) {
            bool is_right = i < n && i >= next;
            for (size_t k = 0; is_right && k < sizeof(T); k++)
                is_right = ((const char *)&item)[k] == ((const char *)&items[i])[k];
            atomicAdd(&visits[is_right ? i : n], 1U);
            next = i + 1;
        });
    });
    std::vector<uint32_t> expected(n, 1);
    expected.push_back(0);
    CHECK(to_host(visits, n + 1) == expected);
}

TEST(for_each_visits_every_item_once_and_none_past_the_end) {
    for (const shape size : awkward_shapes()) {
        const size_t tile = sheaf_tile_items<uint32_t>(size.block_threads());
        for (const size_t n : {size_t{0}, size_t{1}, size_t{33}, tile, tile + 1})
            check_visits<uint32_t>(size, n, 0);
    }
}

struct two_words {
    uint32_t a, b;
};

TEST(for_each_takes_items_of_any_size_and_alignment) {
    const shape size = {2, 33};
    for (const size_t skip : {0, 1, 3}) {
        check_visits<unsigned char>(size, 11000, skip);
        check_visits<uint32_t>(size, 528 * 5, 4 * skip);
        check_visits<double>(size, 1400, 8 * skip);
        check_visits<two_words>(size, 1400, 4 * skip);
        check_visits<uint3>(size, 900, 4 * skip);
        check_visits<uint4>(size, 700, 16 * skip);
    }
}
