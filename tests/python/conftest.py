"""The `library` fixture runs a test with each kind of array, on each device and stream."""

import contextlib
import importlib

import numpy as np
import pytest

import sheaf


class NumPy:
    def __init__(self, **options):
        self.options = options
        self.scope = contextlib.nullcontext()

    def put(self, x):
        return np.asarray(x)

    def get(self, x):
        """Also checks that a result is this library's, on its device."""
        assert type(x) is np.ndarray
        return x


class Torch(NumPy):
    def __init__(self, device, side=False):
        super().__init__()
        self.torch, self.device, self.side = importlib.import_module("torch"), device, side
        if device == "cuda" and not self.torch.cuda.is_available():
            pytest.skip("needs a PyTorch with CUDA")
        if side:
            self.scope = self.torch.cuda.stream(self.torch.cuda.Stream())

    def put(self, x):
        ready = self.torch.tensor(np.asarray(x), device=self.device)
        if not self.side:
            return ready
        # The numbers arrive late, so work on any other stream would see zeros.
        late = self.torch.zeros_like(ready)
        self.torch.cuda._sleep(20_000_000)
        return late.copy_(ready)

    def get(self, x):
        assert isinstance(x, self.torch.Tensor) and x.device.type == self.device
        return x.cpu().numpy()


class CuPy(NumPy):
    def __init__(self, side=False):
        super().__init__()
        self.cupy, self.side = importlib.import_module("cupy"), side
        if side:
            self.scope = self.cupy.cuda.Stream(non_blocking=True)

    def put(self, x):
        ready = self.cupy.asarray(x)
        if not self.side:
            return ready
        late = self.cupy.zeros_like(ready)
        code = """extern "C" __global__ void stall() {
            for (long long start = clock64(); clock64() - start < 20000000;) {}
        }"""
        self.cupy.RawKernel(code, "stall")((1,), (1,), ())
        late[...] = ready
        return late

    def get(self, x):
        assert isinstance(x, self.cupy.ndarray)
        return x.get()


mark = pytest.mark
LIBRARIES = [
    pytest.param(NumPy, id="numpy"),
    pytest.param(lambda: NumPy(device="gpu"), id="numpy-gpu", marks=mark.gpu),
    pytest.param(lambda: Torch("cpu"), id="torch", marks=mark.torch),
    pytest.param(lambda: Torch("cuda"), id="torch-gpu", marks=[mark.torch, mark.gpu]),
    pytest.param(lambda: Torch("cuda", True), id="torch-side", marks=[mark.torch, mark.gpu]),
    pytest.param(CuPy, id="cupy", marks=[mark.cupy, mark.gpu]),
    pytest.param(lambda: CuPy(True), id="cupy-side", marks=[mark.cupy, mark.gpu]),
]


@pytest.fixture(params=LIBRARIES)
def library(request):
    made = request.param()
    with made.scope:
        yield made


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=mark.gpu)])
def tensor(request):
    """Makes tensors on each device."""
    torch = importlib.import_module("torch")
    return lambda x, **options: torch.tensor(x, device=request.param, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not sheaf.count_gpus():
        pytest.skip("needs a GPU")
    for name in "torch", "cupy":
        if item.get_closest_marker(name):
            pytest.importorskip(name)


def pytest_sessionfinish(session):
    """CTest lists a run in which nothing passed as skipped."""
    reports = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if session.exitstatus == 0 and "skipped" in reports and "passed" not in reports:
        session.exitstatus = 77
