"""What the native back end needs of its surroundings, and that it frees its machine code."""

import gc

import llvmlite
import numpy as np
import pytest

import autograd
from autograd import CompileWarning
from autograd.jit.native import kernels, layout, threads


def test_an_old_llvmlite_means_numpy_or_an_error_with_its_version(monkeypatch):
    monkeypatch.setattr(llvmlite, "__version__", "0.43.0")
    assert "numpy back end" in autograd.compile(abs).report()
    with pytest.raises(ImportError, match=r"llvmlite 0\.44 or later, but 0\.43\.0 is installed"):
        autograd.compile(abs, "native")


def test_an_unknown_memory_layout_means_numpy_and_a_warning(monkeypatch):
    monkeypatch.setattr(layout, "ARRAY_DATA", layout.ARRAY_DATA + 8)
    with pytest.warns(CompileWarning, match="lays out its arrays"):
        assert "numpy back end" in autograd.compile(abs, "native").report()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "max 100000"}, []),
        ({"cpu.max": "150000 100000"}, [2]),
        ({"a/cpu.max": "100000 100000", "a/b/cpu.max": "300000 100000"}, [1, 3]),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [2]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_a_containers_quota(tmp_path, files, expected):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (paths | {"proc/self/cgroup": "0::/a/b\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(threads.quotas(tmp_path)) == expected


def test_the_code_of_dropped_functions_is_freed(monkeypatch):
    def compiled(n):
        step = autograd.compile(lambda x: x + 1, "native")
        assert [step(np.zeros(n)).sum().item() for _ in range(3)] == [n] * 3
        return step

    monkeypatch.setattr(kernels, "_built", {})
    kept, dropped = compiled(1), compiled(2)
    engines = [library._engine for library in kernels._built]
    kernels._built.clear()
    del dropped
    gc.collect()
    compiled(3)
    assert [engine.closed for engine in engines] == [False, True]
    assert kept(np.ones(1)).item() == 2
