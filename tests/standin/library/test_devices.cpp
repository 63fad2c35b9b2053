/* What only the stand-in can show: a second GPU, a full one, and a free that comes too early. */
#include <sheaf/sheaf.h>

#include <csetjmp>
#include <cstdarg>
#include <cuda_runtime.h>
#include <standin/control.h>
#include <thread>

extern "C" {
#include <cmocka.h>
}

namespace {

constexpr float LINE[] = {0, 1, 2, 3, 4};

sheaf_context *context_on(sheaf_device device, int gpu, cudaStream_t stream = nullptr) {
    sheaf_context_options options = {};
    options.size = sizeof options;
    options.device = device;
    options.gpu = gpu;
    options.stream = stream;
    sheaf_context *ctx = nullptr;
    assert_int_equal(sheaf_context_create(&options, &ctx, nullptr), SHEAF_OK);
    return ctx;
}

struct Search {
    sheaf_tree *tree = nullptr;
    sheaf_rows rows = {};

    /* It also streams the rows, which takes pinned memory. */
    explicit Search(sheaf_context *ctx) {
        sheaf_radius_options options = {};
        options.size = sizeof options;
        options.radius = 1;
        sheaf_row_stream stream = {};
        stream.size = sizeof stream;
        stream.consume = [](void *, const sheaf_row_chunk *) { return true; };
        assert_int_equal(sheaf_tree_build(ctx, sheaf_points_f32(LINE, 5, 1), nullptr, &tree), 0);
        assert_int_equal(sheaf_search_radius_chunks(ctx, tree, &options, &stream, nullptr), 0);
        options.memory = sheaf_context_memory(ctx);
        assert_int_equal(sheaf_search_radius(ctx, tree, &options, &rows), SHEAF_OK);
        assert_int_equal(rows.totals.stored, 13);
    }

    void free() {
        sheaf_rows_free(&rows);
        sheaf_tree_destroy(tree);
    }
};

int current_device() {
    int device = -1;
    cudaGetDevice(&device);
    return device;
}

/* It must run first, while GPU 0 has not started. */
void work_on_gpu_1_starts_nothing_on_gpu_0(void **) {
    sheaf_context *ctx = context_on(SHEAF_DEVICE_GPU, 1);
    Search before(ctx), after(ctx);
    std::thread([&] { before.free(); }).join();
    assert_int_equal(sheaf_context_trim(ctx), SHEAF_OK);
    sheaf_context_destroy(ctx);
    std::thread([&] { after.free(); }).join();
    assert_true(standin::device_has_started(1));
    assert_false(standin::device_has_started(0));
    assert_int_equal(current_device(), 0);
    assert_int_equal(standin::device_memory_in_use(), 0);
}

void a_call_runs_on_its_own_gpu_and_restores_the_callers(void **) {
    for (const int gpu : {0, 1}) {
        cudaSetDevice(1 - gpu);
        sheaf_context *ctx = context_on(SHEAF_DEVICE_GPU, gpu);
        Search search(ctx);
        cudaPointerAttributes attributes;
        cudaPointerGetAttributes(&attributes, search.rows.indices);
        assert_int_equal(attributes.device, gpu);
        search.free();
        sheaf_context_destroy(ctx);
        assert_int_equal(current_device(), 1 - gpu);
    }
}

void a_free_follows_the_streams_work_after_the_context_has_ended(void **) {
    for (const bool stream_ends : {false, true}) {
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        sheaf_context *ctx = context_on(SHEAF_DEVICE_GPU, 0, stream);
        Search search(ctx);
        sheaf_context_destroy(ctx);
        standin::queue_reader(stream, search.rows.indices);
        if (stream_ends)
            cudaStreamDestroy(stream);
        search.free();
        assert_int_equal(standin::freed_while_read(), 0);
        assert_int_equal(standin::device_memory_in_use(), 0);
        if (!stream_ends)
            cudaStreamDestroy(stream);
    }
}

void auto_takes_the_cpu_when_the_gpu_is_full(void **) {
    for (const size_t room : {size_t{100}, size_t{1} << 30}) {
        standin::set_device_memory(room);
        sheaf_context *ctx = context_on(SHEAF_DEVICE_AUTO, 0);
        assert_int_equal(sheaf_context_device(ctx),
                         room == 100 ? SHEAF_DEVICE_CPU : SHEAF_DEVICE_GPU);
        Search(ctx).free();
        sheaf_context_destroy(ctx);
    }
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(work_on_gpu_1_starts_nothing_on_gpu_0),
        cmocka_unit_test(a_call_runs_on_its_own_gpu_and_restores_the_callers),
        cmocka_unit_test(a_free_follows_the_streams_work_after_the_context_has_ended),
        cmocka_unit_test(auto_takes_the_cpu_when_the_gpu_is_full),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr) != 0;
}
