"""Whose GPU memory a result is, when it may be reused, and what stays held."""

import contextlib
import gc
import importlib
import itertools

import pytest
from brute import listed, run_python, within

import sheaf

pytestmark = pytest.mark.gpu

MEBIBYTE = 1 << 20
COLUMNS = ("offsets", "indices", "distances", "vectors")


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture
def clouds(torch, rng):
    return [torch.tensor(rng.random((50_000, 3), "f4"), device="cuda") for _ in range(2)]


@pytest.mark.torch
def test_record_stream_protects_a_result(torch, clouds):
    indices = sheaf.radius(clouds[0], 0.05).indices
    right, side, backwards = indices.cpu(), torch.cuda.Stream(), clouds[0].flip(0)
    torch.cuda.synchronize()  # From here on no kernel is new: loading one would wait for `side`.
    with torch.cuda.stream(side):
        read = torch.empty_like(indices)
        torch.cuda._sleep(500_000_000)
        read.copy_(indices)
    indices.record_stream(side)
    del indices
    sheaf.radius(backwards, 0.05)
    side.synchronize()
    assert torch.equal(read.cpu(), right)


@pytest.mark.torch
def test_queued_work_outlasts_a_dropped_result_tree_and_context(torch, clouds):
    tree = sheaf.Tree(clouds[0])
    indices = tree.radius(0.05).indices
    right, read = indices.clone(), torch.empty_like(indices)
    sheaf.release_memory()
    with torch.cuda.stream(torch.cuda.Stream()):
        sheaf.radius_counts(clouds[1], 0.05)
    torch.cuda._sleep(500_000_000)
    read.copy_(indices)
    del indices, tree
    with torch.cuda.stream(torch.cuda.Stream()):
        sheaf.radius(clouds[1], 0.05)
    assert torch.equal(read, right)


@pytest.mark.torch
def test_a_result_goes_to_another_process(tmp_path):
    (tmp_path / "worker.py").write_text(
        "def add(given, sums):\n    sums.put(int(given.get().sum()))\n"
    )
    code = f"""
        import sys, torch
        sys.path.append({str(tmp_path)!r})
        import worker
        spawn = torch.multiprocessing.get_context("spawn")
        given, sums = spawn.SimpleQueue(), spawn.SimpleQueue()
        tensor = TENSOR
        given.put(tensor)
        child = spawn.Process(target=worker.add, args=(given, sums))
        child.start()
        child.join()
        print(child.exitcode or sums.get())
        del tensor
        torch.cuda.ipc_collect()
    """
    try:
        run_python(code.replace("TENSOR", "torch.arange(4, device='cuda')"))
    except AssertionError as error:
        pytest.skip(f"PyTorch cannot share a tensor of its own here: {error}")
    result = "sheaf.radius(torch.arange(4.0, device='cuda'), 1).indices"
    assert run_python(code.replace("TENSOR", result)) == "15\n"


@pytest.mark.torch
def test_each_array_is_an_ordinary_tensor_of_its_own(torch, clouds, tmp_path):
    gc.collect()
    before = torch.cuda.memory_allocated()
    rows = sheaf.radius(clouds[0], 0.05, distances=True, vectors=True)
    arrays = {name: getattr(rows, name) for name in COLUMNS}
    del rows
    torch.save(arrays, tmp_path / "rows.pt")
    assert torch.equal(torch.load(tmp_path / "rows.pt")["vectors"], arrays["vectors"])
    for name in COLUMNS:
        held = torch.cuda.memory_allocated()
        array = arrays.pop(name)
        size = array.nbytes
        assert array._base is None and size <= array.untyped_storage().nbytes() < size + 8
        array.resize_(array.numel() + 9)
        del array
        assert held - torch.cuda.memory_allocated() >= size
    assert torch.cuda.memory_allocated() == before


@pytest.mark.cupy
def test_trees_and_results_are_in_cupys_pool(rng):
    cupy = importlib.import_module("cupy")
    points, pool = cupy.asarray(rng.random((50_000, 3))), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        tree = sheaf.Tree(points)
        with_tree = pool.used_bytes()
        rows = tree.radius(0.05, distances=True, vectors=True)
    assert with_tree >= points.nbytes
    arrays = [getattr(rows, name) for name in COLUMNS]
    assert all(array.base is None for array in arrays)
    assert 0 <= pool.used_bytes() - with_tree - sum(array.nbytes for array in arrays) < 4 * 512
    del rows, arrays, tree
    assert pool.used_bytes() == 0


LIBRARIES = {
    "torch": ("torch.from_numpy(x).cuda()", "torch.cuda.empty_cache()", "None"),
    "cupy": ("cupy.asarray(x)", "cupy.get_default_memory_pool().free_all_blocks()", "None"),
    "numpy": ("x", "", "'gpu'"),
}


@pytest.mark.cupy
@pytest.mark.parametrize("name", [pytest.param("torch", marks=pytest.mark.torch), "cupy", "numpy"])
def test_little_stays_held_after_a_large_search(name):
    put, empty_cache, device = LIBRARIES[name]
    code = f"""
        import cupy, {name}
        from concurrent.futures import ThreadPoolExecutor
        def search(count):
            x = np.random.default_rng(0).random((count, 3), "f4")
            sheaf.radius({put}, (2 / count) ** (1 / 3), distances=True, device={device})
        search(1000)
        before = cupy.cuda.runtime.memGetInfo()[0]
        search(5_000_000)
        list(ThreadPoolExecutor(6).map(search, [500_000] * 12))
        {empty_cache}
        print(before - cupy.cuda.runtime.memGetInfo()[0])
    """
    assert int(run_python(code)) < 500_000_000


@pytest.mark.cupy
def test_the_allocators_failures_reach_the_caller(rng):
    cupy = importlib.import_module("cupy")
    points, pool = rng.random((3000, 3)), cupy.cuda.MemoryPool()
    on_gpu = cupy.asarray(points)

    def interrupted(size):
        if next(calls) == failing:
            raise KeyboardInterrupt
        return pool.malloc(size)

    for builder in "auto", "curve":  # With no tree, and with one.
        for failing in itertools.count():
            calls = itertools.count()
            with cupy.cuda.using_allocator(interrupted), contextlib.suppress(KeyboardInterrupt):
                sheaf.radius(on_gpu, 0.1, builder=builder)
                break
        assert 3 <= next(calls) <= failing  # Only a search that was not interrupted has ended.
    pool.set_limit(4 * MEBIBYTE)
    with cupy.cuda.using_allocator(pool.malloc):
        with pytest.raises(MemoryError, match="9000000 entries"):
            sheaf.radius(on_gpu, 2)
        assert listed(sheaf.radius(on_gpu, 0.1, sort="index"), cupy.asnumpy) == within(points, 0.1)
    gc.collect()
    assert pool.used_bytes() == 0


@pytest.mark.torch
def test_memory_that_pytorch_has_cached_serves_a_search(torch, clouds):
    sheaf.radius(clouds[0], 0.05)
    torch.cuda.empty_cache()
    torch.empty(torch.cuda.mem_get_info()[0] - 64 * MEBIBYTE, dtype=torch.uint8, device="cuda")
    try:
        assert len(sheaf.radius(clouds[0], 0.3).indices) * 4 > 500 * MEBIBYTE
    finally:
        torch.cuda.empty_cache()


@pytest.mark.cupy
def test_auto_moves_to_the_cpu_when_the_gpu_is_full():
    code = """
        import cupy, warnings
        recording = warnings.catch_warnings(record=True)
        caught = recording.__enter__()
        EVERY = "SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) {"
        EVERY += "sheaf_emit(out, i); }"
        def fill(leaving):
            return cupy.empty(cupy.cuda.runtime.memGetInfo()[0] - (leaving << 20), "u1")
        x = np.zeros(10_000)
        trees = [sheaf.Tree(x, device="auto") for _ in range(2)]
        insistent, alias = sheaf.Tree(x, device="gpu"), trees[0].on_threads(2)
        sheaf.collect(EVERY, 1, "i8", device="auto")
        x[:] = np.arange(len(x))  # A tree is of the points as they were.
        print(trees[0].device)
        taken = fill(leaving=200)
        try:
            insistent.radius(1)
        except MemoryError:
            print("refused")
        print(len(trees[0].radius(1).indices), trees[0].device, alias.device)
        print(len(sheaf.radius(x, 1e9, device="auto").indices))
        print(sum(len(rows.indices) for rows in trees[1].radius_chunks(1, budget=1 << 30)))
        print(len(sheaf.collect(EVERY, 10**8, "i8", device="auto").records))
        print(sheaf.Tree(np.zeros(30_000_000), device="auto").device)
        sheaf.release_memory()
        more = fill(leaving=40)
        print(sheaf.Tree([0], device="auto").device)
        print(*{each.filename for each in caught if "memory is full" in str(each.message)})
    """
    many = str(10**8)
    assert run_python(code).split() == [
        *["gpu:0", "refused", many, "cpu", "cpu"],
        *[many, many, many, "cpu", "cpu", "<string>"],
    ]


@pytest.mark.torch
def test_an_iterator_allocates_for_the_stream_that_it_works_on(torch, clouds):
    torch.cuda.synchronize()
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        chunks = sheaf.radius_chunks(clouds[0], 0.05, budget=MEBIBYTE)

    def active():
        segments = torch.cuda.memory_snapshot()
        return {(s["stream"], s["address"]): s["active_size"] for s in segments}

    before = active()
    next(chunks)
    grown = {key[0] for key, size in active().items() if size > before.get(key, 0)}
    assert grown == {side.cuda_stream}


def test_a_call_leaves_its_thread_with_no_cuda_context():
    """That is what keeps work on another GPU from starting one on GPU 0."""
    code = """
        import ctypes
        def has_context():
            context = ctypes.c_void_p()
            assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
            return bool(context)
        tree = sheaf.Tree(np.arange(5), device="gpu")
        print(len(tree.radius(1).indices), has_context())
        sheaf.release_memory()
        del tree
        print(has_context())
    """
    assert run_python(code) == "13 False\nFalse\n"
