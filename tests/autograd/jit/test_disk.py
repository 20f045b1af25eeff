"""The cache of machine code on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest

import autograd
from autograd.jit.native import disk, host, kernels, llvm
from autograd.jit.native.runtime import runtime


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """A function that compiles a step as a new process would, and counts LLVM's runs so far."""
    runtime()
    sources, translated = [], llvm._object_file
    monkeypatch.setattr(llvm, "_object_file", lambda *x: sources.append(x) or translated(*x))
    monkeypatch.setenv("GLASSGRAD_CACHE", str(tmp_path))

    def count(factor=2):
        monkeypatch.setattr(kernels, "_built", {})
        f = autograd.compile(lambda x: x * factor, "native", strict=True)
        assert [f(np.arange(2.0)).tolist() for _ in range(3)] == [[0, factor]] * 3
        return len(sources)

    return count


def test_code_is_built_once(builds):
    assert [builds(), builds(), builds(3), builds()] == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + bytes([x[99] ^ 1]) + x[100:]]
)
def test_a_damaged_file_is_replaced(builds, tmp_path, damage):
    builds()
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [builds(), builds()] == [2, 2]


def test_a_sound_file_under_another_name_is_not_used(builds, tmp_path):
    builds(), builds(3)
    first, second = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert [builds(), builds(3)][-1] == 3


def test_another_version_or_processor_builds_anew(builds, monkeypatch):
    builds()
    monkeypatch.setattr(llvm.llvmlite, "__version__", "9.0")
    assert builds() == 2
    monkeypatch.setattr(host.HOST, "features", host.HOST.features.partition(",")[2])
    assert builds() == 3


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(builds, tmp_path):
    builds()
    tmp_path.chmod(0o777)
    assert builds() == 2


def test_it_can_be_off_or_impossible(builds, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for name in ("", str(tmp_path / "file" / "folder")):
        monkeypatch.setenv("GLASSGRAD_CACHE", name)
        assert builds() + 1 == builds()


def test_the_oldest_files_make_room(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSGRAD_CACHE", str(tmp_path))
    monkeypatch.setattr(disk, "MAX_BYTES", 3500)
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    for i in range(6):
        disk.cached(str(i), lambda: bytes(1000))
        for file in tmp_path.iterdir():
            os.utime(file, (0, file.stat().st_mtime - 10))
    assert len(list(tmp_path.iterdir())) == 4 and (tmp_path / "notes.txt").exists()
    assert [len(disk.cached(name, lambda: b"")) for name in "50"] == [1000, 0]


@pytest.mark.full
def test_several_processes_share_a_folder(tmp_path):
    program = (
        "import autograd, numpy as np\n"
        "f = autograd.compile(lambda x: (x @ x + 0 * autograd.rand(1)).sum(), 'native')\n"
        "print([f(np.ones((3, 3))).item() for _ in range(4)][-1])"
    )
    how = {"env": os.environ | {"GLASSGRAD_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE}
    for count in (3, 1):
        runs = [subprocess.Popen([sys.executable, "-c", program], **how) for _ in range(count)]
        assert [float(run.communicate()[0]) for run in runs] == [27] * count
        assert len(list(tmp_path.iterdir())) == 2  # the driver and the kernels
