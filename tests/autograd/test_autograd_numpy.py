"""`import autograd.numpy as np`, also beside PyPI's package of that name."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import autograd.numpy.random as npr
import numpy
import pytest
from autograd.numpy.linalg import solve

import autograd.numpy as np
from autograd import Tensor, grad, jacobian


def test_on_plain_data_it_is_numpy():
    assert (np.zeros, np.pi, npr.randn) == (numpy.zeros, numpy.pi, numpy.random.randn)
    assert solve([[2.0]], [1.0]) == 0.5
    assert np.add.outer([1], [2]) == pickle.loads(pickle.dumps(np.add))(1, 2) == 3
    assert set(numpy.__all__) <= set(dir(np))
    for x in (np.array([1, 2]), np.asarray([1, 2]), np.full(2, 1), np.cumsum([1, 1]), np.r_[1, 2]):
        assert type(x) is numpy.ndarray


@pytest.mark.parametrize(
    "f",
    [
        lambda m, a, b: m.array([[a, 1.0], [a * b, b]], ndmin=3),
        lambda m, a, b: m.asarray((a, b), float),
        lambda m, a, b: m.array(a * b),
        lambda m, a, b: m.full((2, 2), [a, b * b]),
        lambda m, a, b: m.sum([a * b, b, 2.0]),
        lambda m, a, b: m.mean([m.ones(2) * a, m.arange(2) * b], axis=0),
        lambda m, a, b: m.dot(m.eye(2) + 1, [a, b]),
        lambda m, a, b: m.sin([a, b]),
        lambda m, a, b: m.linalg.norm([a, b]),
        lambda m, a, b: m.linalg.solve([[a, 1.0], [0.0, b]], [1.0, a]),
        lambda m, a, b: m.r_[a, 0:2, [b, 1.0]],
        lambda m, a, b: m.c_[[a, b], m.ones(2)],
    ],
)
def test_lists_of_nodes_keep_their_gradient(f):
    ours = jacobian(lambda a, b: f(np, a, b), (0, 1))(0.5, 2.0)
    for slope, (da, db) in zip(ours, numpy.eye(2) * 1e-6, strict=True):
        expected = (f(numpy, 0.5 + da, 2.0 + db) - f(numpy, 0.5 - da, 2.0 - db)) / 2e-6
        numpy.testing.assert_allclose(slope, expected, atol=1e-7)


def test_array_copies_and_asarray_does_not():
    t = Tensor([1.0, 2.0])
    np.array(t)[0] = 5
    np.asarray(t)[1] = 7
    assert t.tolist() == [1, 7]
    assert grad(lambda x: np.array(x) ** 2)(3.0) == 6


@pytest.mark.full
@pytest.mark.parametrize(
    ("requirement", "program", "is_refused"),
    [
        ("autograd>=1.5", "import autograd.numpy", False),
        ("autograd>=1.5", "import glassgrad.autograd.numpy.random", False),
        ("autograd>=1.5", "import fitting", True),
        ("autograd>=1.5", "import autograd.numpy, fitting", True),
        ("autograd; extra == 'slopes'", "import fitting", True),
        ("glassgrad", "import fitting", False),
    ],
)
def test_a_package_that_needs_pypis_autograd_does_not_get_ours(
    requirement, program, is_refused, tmp_path
):
    files = {
        "autograd/__init__.py": "",
        "fitting.py": "import autograd.numpy",
        "curve_tools-1.dist-info/METADATA": f"Name: curve-tools\nRequires-Dist: {requirement}\n",
        "curve_tools-1.dist-info/top_level.txt": "fitting\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-c", f"import glassgrad; {program}"]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert ("fitting needs PyPI's" in done.stderr) if is_refused else not done.stderr
