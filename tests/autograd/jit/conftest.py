import pytest

from autograd.jit.native import executable, kernels
from autograd.jit.native.host import HOST


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    return request.param


@pytest.fixture(params=[(16, 32, 1), (32, 16, 3), (64, 32, 2)], ids=["neon", "avx2", "avx512"])
def any_host(request, monkeypatch):
    """Kernels shaped for another processor, which LLVM makes run on this one, and threaded."""
    for name, value in zip(("vector_bytes", "registers", "threads"), request.param, strict=True):
        monkeypatch.setattr(HOST, name, value)
    monkeypatch.setattr(kernels, "_built", {})
    monkeypatch.setattr(executable, "_WORTH_THREADS", 50)
    return request.param[0]
