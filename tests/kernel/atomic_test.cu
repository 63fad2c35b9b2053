#include "harness.cuh"

TEST(one_thread_of_each_block_adds_its_index) {
    uint32_t *total = filled<uint32_t>(1, 0);
    launch({1024, 33}, [=] __device__() {
        if (sheaf_thread() == 0)
            sheaf_atomic_add(total, blockIdx.x);
    });
    CHECK(value_at(total) == 523776);
}

TEST(items_above_the_value_at_launch_raise_it_the_same_on_every_run) {
    const int *items = to_device<int>({3, 9, 7, 10});
    for (int run = 0; run < 50; run++) {
        int *shared = filled(1, 5);
        const int at_launch = value_at(shared);
        launch({2, 2}, [=] __device__() {
            if (items[grid_thread()] > at_launch)
                sheaf_atomic_max(shared, items[grid_thread()] + 1);
        });
        CHECK(value_at(shared) == 11);
    }
}

enum { TICKETS, SUM, LEAST, GREATEST, EXCHANGED, SWAPPED, UPDATED, CELLS };

template <class T>
static __device__ void use_every_atomic(T *cells, T value, T *ticket, T *previous, int how) {
    *ticket = sheaf_atomic_add(&cells[TICKETS], 1, how);
    sheaf_atomic_add(&cells[SUM], value, how);
    sheaf_atomic_min(&cells[LEAST], value, how);
    sheaf_atomic_max(&cells[GREATEST], value, how);
    *previous = sheaf_atomic_exchange(&cells[EXCHANGED], *ticket + 1, how);
    for (T seen = 0; !sheaf_atomic_compare_swap(&cells[SWAPPED], &seen, seen + 2, how);) {
    }
    const auto count_up_to = [](T old, T limit) { return old < limit ? old + 1 : old; };
    sheaf_atomic_update(&cells[UPDATED], count_up_to, 50, how);
}

template <class T>
static void check_every_atomic(shape size, bool in_shared, int how) {
    const size_t n = size.threads();
    const std::vector<T> values = random_numbers<T>(n);
    const T *in = to_device(values);
    T *cells = to_device<T>({0, 0, values[0], values[0], 0, 0, 0});
    T *tickets = filled<T>(n, 0), *previous = filled<T>(n, 0);
    launch(size, [=] __device__() {
        __shared__ T own[CELLS];
        const uint64_t i = grid_thread();
        if (in_shared && i < CELLS)
            own[i] = cells[i];
        __syncthreads();
        use_every_atomic(in_shared ? own : cells, in[i], &tickets[i], &previous[i], how);
        __syncthreads();
        if (in_shared && i < CELLS)
            cells[i] = own[i];
    });
    const std::vector<T> found = to_host(cells, CELLS);
    CHECK(sorted(to_host(tickets, n)) == sequence<T>(n));
    CHECK(found[SUM] == sum_of(values));
    CHECK(found[LEAST] == sorted(values).front() && found[GREATEST] == sorted(values).back());
    std::vector<T> exchanged = to_host(previous, n);
    exchanged.push_back(found[EXCHANGED]);
    CHECK(sorted(exchanged) == sequence<T>(n + 1));
    CHECK(found[SWAPPED] == T(2 * n) && found[UPDATED] == 50);
}

template <class T>
static void check_scopes_and_orders() {
    for (const int order : {0, SHEAF_ACQUIRE | SHEAF_RELEASE}) {
        check_every_atomic<T>({5, 33}, false, order);
        check_every_atomic<T>({1, 70}, false, order | SHEAF_IN_BLOCK);
        check_every_atomic<T>({1, 70}, true, order | SHEAF_IN_BLOCK);
    }
}

TEST(atomics_lose_no_update_for_any_type_memory_scope_or_order) {
    FOR_EACH_NUMBER(check_scopes_and_orders);
    check_every_atomic<long long>({2, 33}, false, 0);
}

/* {min, max} of `start` and the values. */
template <class T>
static std::vector<T> atomic_extremes(T start, const std::vector<T> &values) {
    T *cells = filled(2, start);
    const T *in = to_device(values);
    launch({(unsigned)values.size(), 1}, [=] __device__() {
        sheaf_atomic_min(&cells[0], in[blockIdx.x]);
        sheaf_atomic_max(&cells[1], in[blockIdx.x]);
    });
    return to_host(cells, 2);
}

template <class T>
static void check_real_extremes() {
    const T nan = std::numeric_limits<T>::quiet_NaN(), huge = std::numeric_limits<T>::infinity();
    CHECK(atomic_extremes<T>(-1, sequence<T>(512))[1] == 511);
    CHECK(atomic_extremes<T>(-1, {-0.0})[0] == -1 && atomic_extremes<T>(-0.0, {-1})[0] == -1);
    for (const T zero : {T(0.0), T(-0.0)}) {
        const std::vector<T> found = atomic_extremes<T>(zero, {-zero});
        CHECK(std::signbit(found[0]) && !std::signbit(found[1]));
    }
    for (const T start : {nan, -nan, T(0)})
        CHECK(atomic_extremes<T>(start, {nan, -3, -nan, huge, 2}) == std::vector<T>{-3, huge});
    CHECK(std::isnan(atomic_extremes<T>(nan, {nan})[0]) &&
          std::isnan(atomic_extremes<T>(nan, {-nan})[1]));
}

TEST(float_min_and_max_order_signs_and_zeros_and_pass_over_nan) {
    check_real_extremes<float>();
    check_real_extremes<double>();
}

TEST(an_update_that_meets_nan_ends) {
    float *cells = filled(2, NAN);
    launch({4, 33}, [=] __device__() {
        const auto add = [](float old, float amount) { return old + amount; };
        const auto restart = [](float old, float amount) { return old == old ? old + amount : 0; };
        sheaf_atomic_update(&cells[0], add, 1);
        sheaf_atomic_update(&cells[1], restart, 1);
    });
    CHECK(std::isnan(value_at(&cells[0])) && value_at(&cells[1]) == 4 * 33 - 1);
}

/* Each taker waits for its turn, reads what the one before it wrote, and writes its own. Turns go
 * by ticket, so it waits only for threads that have started. */
static __device__ void relay(uint32_t *next_ticket, uint32_t *turn, uint64_t *notes, int scope,
                             bool by_fences) {
    const uint32_t ticket = sheaf_atomic_add(next_ticket, 1, scope);
    while (sheaf_atomic_load(turn, by_fences ? scope : scope | SHEAF_ACQUIRE) != ticket) {
    }
    if (by_fences)
        sheaf_fence(scope);
    notes[ticket + 1] = notes[ticket] + 1;
    if (by_fences)
        sheaf_fence(scope);
    sheaf_atomic_store(turn, ticket + 1, by_fences ? scope : scope | SHEAF_RELEASE);
}

static void check_relay(shape size, int scope) {
    const size_t takers = size.threads() / SHEAF_WARP_SIZE;
    for (const bool by_fences : {false, true}) {
        uint32_t *counters = filled<uint32_t>(2, 0);
        uint64_t *notes = filled<uint64_t>(takers + 1, 0);
        launch(size, [=] __device__() {
            if (sheaf_lane() == 0)
                relay(&counters[0], &counters[1], notes, scope, by_fences);
        });
        CHECK(to_host(notes, takers + 1) == sequence<uint64_t>(takers + 1));
    }
}

TEST(release_and_acquire_publish_data_within_a_block) {
    check_relay({1, 1024}, SHEAF_IN_BLOCK);
}

TEST(release_and_acquire_publish_data_across_blocks) {
    check_relay({300, 64}, 0);
}
