"""Whole programs in the styles of public tutorials print the same on both libraries, unedited."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(p for p in FOLDER.glob("[a-z]*.py") if p.name != "conftest.py")
NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]\d+)?")


def python(*arguments, cwd, fails=False):
    paths = [str(FOLDER.parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")
    python(FOLDER / "_on_pytorch.py", *PROGRAMS, cwd=folder)
    return {p: (folder / f"{p.stem}.txt").read_text() for p in PROGRAMS}


@pytest.mark.full
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_prints_what_it_does_on_pytorch(program, expected, tmp_path):
    done = python("-m", "glassgrad.torch", program, cwd=tmp_path)
    ours, theirs = done.stdout, expected[program]
    assert NUMBER.sub("#", ours) == NUMBER.sub("#", theirs) and not done.stderr
    numbers = [[float(x) for x in NUMBER.findall(text)] for text in (ours, theirs)]
    assert numbers[0] == pytest.approx(numbers[1], rel=2e-4, abs=2e-5)


def test_a_script_gets_our_torch_its_arguments_and_its_neighbours(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/model.py").write_text("from torch.nn.modules.linear import Linear")
    (tmp_path / "code/train.py").write_text(
        "import sys, torch.nn.functional as F, torch.utils.data.dataloader, model, glassgrad\n"
        "print(__name__, sys.argv[1:], torch is glassgrad.torch, model.Linear is torch.nn.Linear)\n"
        "from torch.nn.utils.weight_norm import weight_norm\n"
        "assert torch.nn.utils.weight_norm is weight_norm\n"
        "import torch.fx"
    )
    done = python("-m", "glassgrad.torch", "code/train.py", "-h", cwd=tmp_path, fails=True)
    assert done.stdout.strip() == "__main__ ['-h'] True True"
    assert "'torch.fx': glassgrad.torch has only a part of PyTorch" in done.stderr


@pytest.mark.full
def test_the_extension_redirects_only_when_asked_and_never_beside_pytorch(tmp_path):
    program = """
import sys, types, importlib.util
from IPython.core.interactiveshell import InteractiveShell
from glassgrad import torch as ours
assert "torch" not in sys.modules and importlib.util.find_spec("torch").submodule_search_locations
sys.modules["torch"] = types.ModuleType("torch")
shell = InteractiveShell.instance()
assert "Restart the kernel" in str(shell.run_cell("%load_ext glassgrad.torch").error_in_exec)
del sys.modules["torch"]
shell.run_cell("%load_ext glassgrad.torch\\nimport torch.optim as optim").raise_error()
assert shell.user_ns["optim"] is ours.optim
shell.run_cell("%unload_ext glassgrad.torch")
assert "torch" not in sys.modules
"""
    python("-c", program, cwd=tmp_path)
