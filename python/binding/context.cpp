#include "context.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace {

/* Dropping a large result should free it, and small ones are quicker in memory that is reused. */
constexpr size_t HOST_SPARE = size_t{256} << 20, MOST_IDLE = 16;
/* For host arrays on a GPU, where there is no allocator of the caller's to leave the memory with.
 */
constexpr size_t DEVICE_SPARE = size_t{192} << 20, MOST_IDLE_WITH_SPARE = 2;

/* The latest is last. The GIL guards it, so there is no lock for a fork to copy. Ending a context
 * may run Python, so it leaves the list first. */
auto &idle() {
    static auto &contexts = *new std::vector<std::unique_ptr<Context>>;
    return contexts;
}

std::unique_ptr<Context> take_out(size_t place) {
    std::unique_ptr<Context> context = std::move(idle()[place]);
    idle().erase(idle().begin() + static_cast<ptrdiff_t>(place));
    return context;
}

std::unique_ptr<Context> take_idle(const Context::Key &key) {
    for (size_t place = idle().size(); place--;)
        if (idle()[place]->key == key)
            return take_out(place);
    return nullptr;
}

/* Ends the contexts that have been idle longest, until at most so many pass the test. */
template <typename Test>
void keep_at_most(size_t most, Test test) {
    while (idle().size() > most && size_t(std::count_if(idle().begin(), idle().end(), test)) > most)
        take_out(std::find_if(idle().begin(), idle().end(), test) - idle().begin());
}

void release_memory() {
    keep_at_most(0, [](const auto &) { return true; });
}

void end_loops() {
    keep_at_most(0, [](const auto &each) { return each->key.in_loop; });
}

int32_t count_gpus() {
    int32_t count = 0;
    (void)without_gil([&] { return sheaf_count_gpus(&count, nullptr); });
    return count;
}

void check_reach(Device device, const Backend &backend) {
    if (backend.on_gpu() && device.kind == SHEAF_DEVICE_CPU)
        refuse(PyExc_ValueError, "the array is on GPU %d, but the work is on the CPU", backend.gpu);
    if (backend.on_gpu() && device.gpu != backend.gpu)
        refuse(PyExc_ValueError, "the array is on GPU %d, but the work is on GPU %d", backend.gpu,
               device.gpu);
}

/* "gpu" or "cuda", and then perhaps a colon and a number. */
bool read_gpu(std::string_view name, int32_t &gpu) {
    const size_t colon = name.find(':');
    if (name.substr(0, colon) != "gpu" && name.substr(0, colon) != "cuda")
        return false;
    if (colon == name.npos)
        return true;
    const std::string_view digits = name.substr(colon + 1);
    if (digits.empty() || digits.size() > 9 || digits.find_first_not_of("0123456789") != name.npos)
        return false;
    gpu = 0;
    for (const char digit : digits)
        gpu = 10 * gpu + (digit - '0');
    return true;
}

/* What this thread's calls report their progress to, if anything. It holds a reference. */
thread_local PyObject *watcher = nullptr;

void report_to(nb::handle callback) {
    Py_XDECREF(std::exchange(watcher, callback.is_none() ? nullptr : callback.inc_ref().ptr()));
}

/* False if the callback raised an exception. */
bool report_progress(const sheaf_context *ctx) {
    const sheaf_progress pass = sheaf_context_progress(ctx);
    if (!watcher || !pass.steps)
        return true;
    return nb::steal(PyObject_CallFunction(watcher, "LL", static_cast<long long>(pass.begun),
                                           static_cast<long long>(pass.steps)))
        .is_valid();
}

void warn_if_gpu_unused(const Context &context) {
    if (const char *why = sheaf_context_no_gpu(context.handle))
        call(IMPORTED("sheaf._warnings", "warn_caller"),
             nb::str("device=\"auto\" takes the CPU: {}").format(why));
}

void run_chunks(Chunks &chunks, nb::handle consumer) {
    chunks.consumer = consumer;
    std::exchange(chunks.work, nullptr)(chunks);
}

} // namespace

Device Device::choose(Any device, Any threads, const Backend &backend) {
    Device chosen{backend.on_gpu() ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU, std::max(backend.gpu, 0),
                  positive<int32_t>("threads", threads)};
    if (device.is_none())
        return chosen;
    const nb::str lower(call_method(nb::str(device), NAME("lower")));
    const std::string_view name = lower.c_str();
    if (name == "cpu")
        chosen.kind = SHEAF_DEVICE_CPU;
    else if (name == "auto")
        chosen.kind = backend.on_gpu() ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_AUTO;
    else if (read_gpu(name, chosen.gpu))
        chosen.kind = SHEAF_DEVICE_GPU;
    else
        refuse(PyExc_ValueError, "device is %R, but must be 'cpu', 'gpu', 'gpu:N' or 'auto'",
               device.ptr());
    check_reach(chosen, backend);
    return chosen;
}

bool Context::Key::operator==(const Key &other) const {
    return device.kind == other.device.kind && device.gpu == other.device.gpu &&
           device.threads == other.device.threads && stream == other.stream &&
           allocator == other.allocator && in_loop == other.in_loop;
}

Context::Context(const Key &serves, nb::object owner_of_stream)
    : key(serves), stream_owner(std::move(owner_of_stream)) {
    auto options = with_defaults<sheaf_context_options>();
    options.device = key.device.kind;
    options.gpu = key.device.gpu;
    options.threads = key.device.threads;
    options.stream = reinterpret_cast<void *>(key.stream); // NOLINT(performance-no-int-to-ptr)
    options.host_spare = key.in_loop ? SIZE_MAX : HOST_SPARE;
    options.device_spare = DEVICE_SPARE;
    options.should_stop = should_stop;
    options.stop_data = this;
    if (key.allocator) {
        allocate_in_python = key.allocator->object.attr("allocate");
        options.allocator = {allocate, free, this};
    }
    sheaf_error error;
    check(without_gil([&] { return sheaf_context_create(&options, &handle, &error); }),
          error.message);
    /* A context for which "auto" chose the GPU is like any other there. */
    if (on_gpu())
        key.device.kind = SHEAF_DEVICE_GPU;
}

Context::~Context() {
    sheaf_context_destroy(handle);
}

bool Context::should_stop(void *self) {
    Context &context = *static_cast<Context *>(self);
    const auto now = coarse_time();
    if (now < context.next_look)
        return context.cancelled && *context.cancelled;
    context.next_look = now + LOOK_EVERY;
    take_gil(context.caller);
    const bool raised =
        PyErr_Occurred() || PyErr_CheckSignals() || !report_progress(context.handle);
    PyEval_SaveThread();
    return raised;
}

/* Dropping one may run Python, which may free more. */
void Context::drop_freed() noexcept {
    while (!freed.empty()) {
        const nb::object last = std::move(freed.back());
        freed.pop_back();
    }
}

/* An exception is left for Context::call to raise, and fails every allocation until then. */
void *Context::allocate(void *self, size_t bytes, void **owner) noexcept {
    Context &context = *static_cast<Context *>(self);
    void *memory = nullptr;
    take_gil(context.caller);
    context.drop_freed();
    PyObject *pair = PyErr_Occurred() ? nullptr : never_unwound([&] {
        return PyObject_CallFunction(context.allocate_in_python.ptr(), "K",
                                     static_cast<unsigned long long>(bytes));
    });
    if (pair && pair != Py_None) {
        *owner = Py_NewRef(PyTuple_GetItem(pair, 0));
        memory = PyLong_AsVoidPtr(PyTuple_GetItem(pair, 1));
    }
    Py_XDECREF(pair);
    PyEval_SaveThread();
    return memory;
}

/* The context may have ended. A thread that is in no call has the GIL. */
void Context::free(void *, void *, size_t, void *owner) noexcept {
    nb::object dropped = nb::steal(static_cast<PyObject *>(owner));
    if (calling)
        calling->freed.push_back(std::move(dropped));
}

Lease::Lease(Device device, const Backend &backend, bool in_loop) {
    check_reach(device, backend);
    Context::Key key{device};
    key.in_loop = in_loop && device.kind == SHEAF_DEVICE_CPU;
    nb::object stream_owner;
    if (backend.on_gpu()) {
        stream_owner = call_method(backend.object, NAME("stream"));
        key.stream = nb::cast<uintptr_t>(nb::handle(PyTuple_GetItem(stream_owner.ptr(), 0)));
        key.allocator = &backend;
    }
    if (device.kind == SHEAF_DEVICE_AUTO)
        context = take_idle({{SHEAF_DEVICE_GPU, device.gpu, device.threads}});
    if (!context)
        context = take_idle(key);
    if (!context)
        context = std::make_unique<Context>(key, std::move(stream_owner));
    if (context->key.device.kind == SHEAF_DEVICE_AUTO)
        warn_if_gpu_unused(*context);
}

Lease::~Lease() {
    const int32_t gpu = context->key.device.gpu;
    context->cancelled = nullptr;
    idle().push_back(std::move(context));
    keep_at_most(MOST_IDLE, [](const auto &) { return true; });
    keep_at_most(MOST_IDLE_WITH_SPARE, [&](const auto &each) {
        const Context::Key &key = each->key;
        return key.device.kind == SHEAF_DEVICE_GPU && key.device.gpu == gpu && !key.allocator;
    });
}

bool Chunks::hand_over(const std::function<nb::object(const Exporter &)> &make_chunk) noexcept {
    const nb::gil_scoped_acquire held;
    begun = true;
    try {
        const Backend &host = Backend::of(call_method(backend->object, NAME("on_host")));
        /* The consumer takes the chunk out of its list, so that none is held here while it waits.
         */
        nb::list chunk;
        chunk.append(make_chunk({host}));
        return nb::cast<bool>(::call(consumer, chunk));
    } catch (nb::python_error &error) {
        error.restore();
    } catch (const std::exception &error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return false;
}

void bind_contexts(nb::module_ &module) {
    nb::class_<Context>(module, "Context")
        .def("__init__", [](Context *self) { new (self) Context({}, {}); })
        .def_prop_ro("on_gpu", &Context::on_gpu);
    nb::class_<Chunks>(module, "Chunks")
        .def_prop_ro("backend", [](Chunks &chunks) { return nb::borrow(chunks.backend->object); })
        .def("run", run_chunks)
        .def("cancel", [](Chunks &chunks) { chunks.cancelled = true; });
    module.def("end_loops", end_loops).def("host_memory_available", sheaf_host_memory_available);
    define(module, "report_to", report_to);
    module.def("count_gpus", count_gpus,
               "The GPUs that CUDA lists. Asking for `device=\"gpu\"` says why, if there is none.");
    module.def("release_memory", release_memory,
               "Gives back the memory that is kept for later calls, outside PyTorch's and CuPy's "
               "caches.");
}
