/* Reductions and scans over warps and blocks. */
#include "harness.cuh"

template <class T>
struct answers {
    T sum, least, greatest, before, total;
};

/* `members` are the threads of one warp or block that took part, in order. */
template <class T>
static void check_group(const std::vector<size_t> &members, const std::vector<T> &values,
                        const std::vector<answers<T>> &found) {
    std::vector<T> own;
    own.reserve(members.size());
    for (const size_t i : members)
        own.push_back(values[i]);
    const T sum = sum_of(own), least = sorted(own).front(), greatest = sorted(own).back();
    T before = 0;
    for (const size_t i : members) {
        CHECK(found[i].sum == sum && found[i].total == sum && found[i].before == before);
        CHECK(found[i].least == least && found[i].greatest == greatest);
        before = plus(before, values[i]);
    }
}

template <class T>
static void check_warps() {
    std::vector<unsigned> masks = {SHEAF_ALL_LANES, 1, 1U << 31, 0xaaaaaaaa, 0x7fffffff, ~1U};
    while (masks.size() < 24)
        masks.push_back((unsigned)random_bits() | 1U << masks.size());
    const size_t n = masks.size() * 32;
    const std::vector<T> values = random_numbers<T>(n);
    const T *in = to_device(values);
    const unsigned *lanes_of = to_device(masks);
    answers<T> *out = filled(n, answers<T>{});
    launch({1, (unsigned)n}, [=] __device__() {
        const unsigned i = threadIdx.x, lanes = lanes_of[i / 32];
        if (lanes >> sheaf_lane() & 1) {
            out[i].sum = sheaf_warp_sum(in[i], lanes);
            out[i].least = sheaf_warp_min(in[i], lanes);
            out[i].greatest = sheaf_warp_max(in[i], lanes);
            out[i].before = sheaf_warp_scan(in[i], &out[i].total, lanes);
        }
    });
    const std::vector<answers<T>> found = to_host(out, n);
    for (size_t warp = 0; warp < masks.size(); warp++) {
        std::vector<size_t> members;
        for (unsigned lane = 0; lane < 32; lane++)
            if (masks[warp] >> lane & 1)
                members.push_back(warp * 32 + lane);
        check_group(members, values, found);
    }
}

TEST(warp_operations_are_right_for_any_set_of_lanes) {
    FOR_EACH_NUMBER(check_warps);
}

template <class T>
static void check_blocks() {
    for (const shape size : awkward_shapes()) {
        const std::vector<T> values = random_numbers<T>(size.threads());
        const T *in = to_device(values);
        answers<T> *out = filled(size.threads(), answers<T>{});
        launch(size, [=] __device__() {
            const T value = in[grid_thread()];
            answers<T> mine;
            sheaf_block_scan(T(1), &mine.total);
            mine.before = sheaf_block_scan(value, &mine.total);
            mine.sum = sheaf_block_sum(value);
            mine.least = sheaf_block_min(value);
            mine.greatest = sheaf_block_max(value);
            out[grid_thread()] = mine;
        });
        const std::vector<answers<T>> found = to_host(out, size.threads());
        for (size_t block = 0; block < size.blocks(); block++)
            check_group(sequence(size.block_threads(), block * size.block_threads()), values,
                        found);
    }
}

TEST(block_operations_are_right_back_to_back_in_any_shape) {
    FOR_EACH_NUMBER(check_blocks);
}

template <class T>
struct extremes {
    T least, greatest;
    sheaf_indexed<T> first_least, first_greatest;
};

/* Threads from `offered` on offer no index. */
template <class T>
static extremes<T> block_extremes(const std::vector<T> &values, size_t offered = ~size_t{0}) {
    const T *in = to_device(values);
    extremes<T> *out = filled(1, extremes<T>{});
    launch({1, (unsigned)values.size()}, [=] __device__() {
        const T value = in[threadIdx.x];
        /* Indices fall as threads rise, and differ in both halves of their 64 bits. */
        const uint64_t index =
            threadIdx.x < offered ? (2000 - threadIdx.x) * 0xfffffff1ULL : SHEAF_NO_INDEX;
        const extremes<T> found = {sheaf_block_min(value), sheaf_block_max(value),
                                   sheaf_block_argmin(value, index),
                                   sheaf_block_argmax(value, index)};
        if (threadIdx.x == blockDim.x - 1)
            *out = found;
    });
    return value_at(out);
}

static uint64_t index_of_thread(size_t thread) {
    return (2000 - thread) * 0xfffffff1ULL;
}

template <class T>
static void check_arg_extremes() {
    for (const size_t threads : {1, 33, 200}) {
        const std::vector<T> few = random_numbers<T>(5);
        std::vector<T> values(threads);
        for (T &value : values)
            value = few[random_bits() % few.size()];
        const size_t offered = threads - threads / 4;
        size_t least = 0, greatest = 0;
        for (size_t i = 0; i < offered; i++) {
            least = values[i] <= values[least] ? i : least;
            greatest = values[i] >= values[greatest] ? i : greatest;
        }
        const extremes<T> found = block_extremes(values, offered);
        CHECK(found.first_least.index == index_of_thread(least));
        CHECK(found.first_greatest.index == index_of_thread(greatest));
        CHECK(found.first_least.value == values[least]);
        CHECK(found.first_greatest.value == values[greatest]);
        CHECK(block_extremes(values, 0).first_least.index == SHEAF_NO_INDEX);
    }
    const std::vector<T> worst(40, std::numeric_limits<T>::max());
    CHECK(block_extremes(worst, 3).first_least.index == index_of_thread(2));
}

TEST(arg_min_and_arg_max_give_the_lowest_index_among_equals) {
    FOR_EACH_NUMBER(check_arg_extremes);
}

TEST(some_lanes_find_the_places_of_their_least_and_greatest) {
    uint64_t *places = filled<uint64_t>(2, 0);
    launch({1, 32}, [=] __device__() {
        const unsigned lane = sheaf_lane(), odd_lanes = 0xaaaaaaaa;
        if (lane % 2 == 0)
            return;
        const uint64_t least = sheaf_warp_argmin(lane % 5, lane, odd_lanes).index;
        const uint64_t greatest = sheaf_warp_argmax(lane % 5, lane, odd_lanes).index;
        if (lane == 31) {
            places[0] = least;
            places[1] = greatest;
        }
    });
    CHECK(to_host(places, 2) == std::vector<uint64_t>{5, 9});
}

template <class T>
static void check_special_values() {
    const T nan = std::numeric_limits<T>::quiet_NaN();
    std::vector<T> values(70, nan);
    values[0] = values[40] = -nan;
    extremes<T> found = block_extremes(values);
    CHECK(std::isnan(found.least) && std::isnan(found.greatest));
    CHECK(std::isnan(found.first_least.value) && found.first_least.index == index_of_thread(69));

    values[7] = 0.0;
    values[66] = -0.0;
    found = block_extremes(values);
    CHECK(found.least == 0 && std::signbit(found.least));
    CHECK(found.greatest == 0 && !std::signbit(found.greatest));
    CHECK(found.first_least.index == index_of_thread(66));
    CHECK(found.first_greatest.index == index_of_thread(7));
}

TEST(block_min_and_max_pass_over_nan_and_put_minus_zero_below_zero) {
    check_special_values<float>();
    check_special_values<double>();
}

TEST(an_infinity_does_not_spoil_the_scan_before_it) {
    float *out = filled(40, -1.0F);
    launch({1, 40}, [=] __device__() {
        float total;
        out[threadIdx.x] = sheaf_block_scan(threadIdx.x == 2 ? INFINITY : 1.0F, &total);
    });
    std::vector<float> expected = {0, 1, 2};
    expected.resize(40, INFINITY);
    CHECK(to_host(out, 40) == expected);
}

struct range {
    short low, high, count;
};

struct join_ranges {
    __device__ range operator()(range a, range b) const {
        return {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                (short)(a.count + b.count)};
    }
};

TEST(a_block_reduces_the_users_own_type_with_the_users_own_operation) {
    range *out = filled(1, range{});
    launch({1, 77}, [=] __device__() {
        const short value = (short)((int)threadIdx.x - 7);
        const range all = sheaf_block_reduce(range{value, value, 1}, join_ranges());
        if (threadIdx.x == 76)
            *out = all;
    });
    CHECK(value_at(out).low == -7 && value_at(out).high == 69 && value_at(out).count == 77);
}
