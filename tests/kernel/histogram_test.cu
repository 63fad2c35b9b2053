#include "harness.cuh"

constexpr uint32_t MAX_SLOTS = 256;

/* With no weights, counts. One bin more than asked for comes back, which must be untouched. */
template <class Slot, class Bin>
static std::vector<Bin> histogram(shape size, uint32_t slot_count, uint32_t bin_count,
                                  const std::vector<int64_t> &samples,
                                  const std::vector<Bin> &weights = {}) {
    const size_t n = samples.size();
    const int64_t *in = to_device(samples);
    const Bin *weight_of = weights.empty() ? nullptr : to_device(weights);
    Bin *bins = filled<Bin>(bin_count + 1, 0);
    launch(size, [=] __device__() {
        __shared__ Slot slots[MAX_SLOTS];
        Slot *last_slots = slot_count ? slots + MAX_SLOTS - slot_count : nullptr;
        sheaf_histogram h = sheaf_histogram_begin(last_slots, slot_count, bins, bin_count);
        for (uint64_t i = grid_thread(); i < n; i += sheaf_block_count() * sheaf_thread_count()) {
            if (weight_of)
                sheaf_histogram_weigh(&h, in[i], weight_of[i]);
            else
                sheaf_histogram_add(&h, in[i]);
        }
        sheaf_histogram_merge(&h);
    });
    std::vector<Bin> found = to_host(bins, bin_count + 1);
    CHECK(found.back() == 0);
    found.pop_back();
    return found;
}

template <class Slot, class Bin = Slot>
static void check_against_a_loop(shape size = {3, 33}) {
    const int64_t bin_count = 200;
    std::vector<int64_t> uniform(1500), constant(1500, 177);
    for (int64_t &sample : uniform)
        sample = (int64_t)(random_bits() % (bin_count + 20)) - 10;
    uniform[0] = (int64_t{1} << 32) + 5;
    std::vector<Bin> weights = random_numbers<Bin>(uniform.size());
    for (size_t i = 0; i < weights.size(); i += 2)
        weights[i] = Bin(i % 5);

    for (const std::vector<int64_t> &samples : {uniform, constant}) {
        std::vector<Bin> counts(bin_count), sums(bin_count);
        for (size_t i = 0; i < samples.size(); i++) {
            if (samples[i] >= 0 && samples[i] < bin_count) {
                counts[samples[i]]++;
                sums[samples[i]] = plus(sums[samples[i]], weights[i]);
            }
        }
        for (const uint32_t slots : {0, 1, 7, 199, 200}) {
            CHECK(histogram<Slot, Bin>(size, slots, bin_count, samples) == counts);
            CHECK(histogram<Slot, Bin>(size, slots, bin_count, samples, weights) == sums);
        }
    }
}

TEST(counts_and_weights_match_a_loop_with_any_number_of_slots) {
    FOR_EACH_NUMBER(check_against_a_loop);
    check_against_a_loop<uint32_t, int64_t>();
}

TEST(histograms_work_in_any_launch_shape) {
    for (const shape size : awkward_shapes())
        check_against_a_loop<uint32_t, uint64_t>(size);
}

TEST(narrow_slots_do_not_overflow) {
    std::vector<int64_t> samples(6000);
    for (size_t i = 0; i < samples.size(); i++)
        samples[i] = (int64_t)(i % 2);
    const std::vector<uint64_t> weights(samples.size(), 10000019);
    CHECK(histogram<uint32_t>({1, 33}, 2, 2, samples, weights) ==
          std::vector<uint64_t>(2, uint64_t{3000} * 10000019));
}

TEST(windows_of_bins_are_filled_one_after_another_from_the_same_slots) {
    constexpr uint32_t BINS = 100, WINDOW = 32;
    std::vector<uint32_t> samples(3000), expected(BINS + 1);
    for (uint32_t &sample : samples) {
        sample = random_bits() % (BINS + 10);
        if (sample < BINS)
            expected[sample]++;
    }
    const uint32_t *in = to_device(samples);
    const size_t n = samples.size();
    uint32_t *bins = filled<uint32_t>(BINS + 1, 0);
    launch({2, 70}, [=] __device__() {
        __shared__ uint32_t slots[WINDOW];
        for (uint32_t first = 0; first < BINS; first += WINDOW) {
            sheaf_histogram h =
                sheaf_histogram_begin(slots, WINDOW, bins + first, min(WINDOW, BINS - first));
            sheaf_for_each(in, n,
                           [&](uint32_t bin, uint64_t) { sheaf_histogram_add(&h, bin - first); });
            sheaf_histogram_merge(&h);
        }
    });
    CHECK(to_host(bins, BINS + 1) == expected);
}

TEST(fifteen_million_bins_sum_to_the_samples) {
    const uint32_t bin_count = 15000000;
    std::vector<int64_t> samples(20000, bin_count - 1);
    std::vector<uint32_t> expected(bin_count);
    for (int64_t &sample : samples) {
        if (random_bits() % 4)
            sample = (int64_t)(random_bits() % bin_count);
        expected[sample]++;
    }
    const auto found = histogram<uint32_t, uint32_t>({4, 128}, MAX_SLOTS, bin_count, samples);
    CHECK(sum_of(found) == samples.size() && found == expected);
}

static std::vector<int64_t> bins_of(const std::vector<int64_t> &values, int64_t low, int64_t high,
                                    uint32_t count) {
    int64_t *in_out = to_device(values);
    const sheaf_bins edges = sheaf_bins_over(low, high, count);
    launch({1, (unsigned)values.size()},
           [=] __device__() { in_out[threadIdx.x] = sheaf_bin(edges, in_out[threadIdx.x]); });
    return to_host(in_out, values.size());
}

static std::vector<int64_t> real_bins_of(const std::vector<double> &values, double low, double high,
                                         uint32_t count) {
    const double *in = to_device(values);
    int64_t *out = filled<int64_t>(values.size(), -1);
    launch({1, (unsigned)values.size()}, [=] __device__() {
        out[threadIdx.x] = sheaf_bin_real(in[threadIdx.x], low, high, count);
    });
    return to_host(out, values.size());
}

TEST(seven_even_bins_over_twelve_values) {
    const std::vector<int64_t> values = {2, 6, 7, 2, 3, 0, 2, 2, 6, 999};
    for (const auto &bins :
         {bins_of(values, 0, 12, 7), real_bins_of({values.begin(), values.end()}, 0, 12, 7)})
        CHECK(histogram<int, int>({2, 3}, 7, 7, bins) == std::vector<int>{1, 5, 0, 2, 1, 0, 0});
}

TEST(a_hundred_bins_span_the_range_of_int16) {
    CHECK(bins_of({-32768, 0, 32766, 32767}, -32768, 32767, 100) ==
          std::vector<int64_t>{0, 50, 99, 100});
}

TEST(integer_bins_are_exact_on_both_sides_of_every_edge) {
    using wide = __int128;
    for (int trial = 0; trial < 300; trial++) {
        const uint32_t count = std::max<uint32_t>(1, (uint32_t)random_bits() >> random_bits() % 32);
        uint64_t width = std::max<uint64_t>(1, random_bits() >> random_bits() % 64);
        if (trial < 30)
            width = trial % 3 ? (uint64_t{1} << 32) + trial % 2 : ~uint64_t{0};
        const auto low = (int64_t)(INT64_MIN + (wide)(random_bits() % (0 - width)));
        const auto high = (int64_t)((wide)low + width);
        std::vector<int64_t> values = {low, high - 1, high, INT64_MIN, INT64_MAX}, expected;
        while (values.size() < 31) {
            const wide edge = ((wide)(1 + random_bits() % count) * width + count - 1) / count;
            values.insert(values.end(), {(int64_t)(low + edge), (int64_t)(low + edge - 1)});
        }
        expected.reserve(values.size());
        for (const wide value : values)
            expected.push_back(
                value < low || value >= high ? count : (int64_t)((value - low) * count / width));
        CHECK(bins_of(values, low, high, count) == expected);
    }
    CHECK(bins_of({4, 5, 6}, 5, 5, 3) == std::vector<int64_t>{3, 3, 3});
    CHECK(bins_of({4, 5, 6}, 6, 4, 3) == std::vector<int64_t>{3, 3, 3});
}

TEST(real_bins_leave_out_nan_and_keep_the_last_value_inside) {
    const double huge = std::numeric_limits<double>::max();
    CHECK(real_bins_of({NAN, -INFINITY, INFINITY, 1, std::nextafter(1.0, 0.0), -1e9}, -1e9, 1,
                       10) == std::vector<int64_t>{10, 10, 10, 10, 9, 0});
    CHECK(real_bins_of({-huge, -huge / 4, huge / 4, huge * 0.9}, -huge, huge, 4) ==
          std::vector<int64_t>{0, 1, 2, 3});
}
