"""What the library shows in a notebook's cells. `make test-colab` runs this under IPython 7.34."""

import json
import subprocess
import sys

import pytest

SHELL = """
import json, sys
from IPython import InteractiveShell
from IPython.utils.capture import capture_output

shell, shown = InteractiveShell.instance(), {}
for name, cell in json.load(sys.stdin).items():
    with capture_output() as captured:
        result = shell.run_cell(cell, store_history=True)
    bundle = shell.display_formatter.format(result.result)[0] if result.result is not None else {}
    bundle = [bundle, *(output.data for output in captured.outputs)]
    error = result.error_in_exec
    shown[name] = f"{captured.stderr} {error and type(error).__name__}: {error} {bundle}"
print(json.dumps(shown))
"""
START = """
import numpy as np, nn
from autograd import *
from IPython import get_ipython
get_ipython().display_formatter.active_types = get_ipython().display_formatter.format_types
gain = Value(3.0)
loss = (gain * 2).tanh()
loss.backward()
"""
# Each cell, and what it must show.
CELLS = {
    "gradcheck": (
        "cube = Op('cube', lambda x: x**3, lambda g, out, x: 2 * g * x**2)\n"
        "gradcheck(lambda x: cube(x).sum(), np.ones(2))",
        ["GradcheckError", "gradcheck(lambda x: cube(x).sum()"],
    ),
    "anomaly": (
        "with detect_anomaly():\n    y = Tensor([-1.0]).log()",
        ["FloatingPointError", "y = Tensor([-1.0]).log()"],
    ),
    "fallback": (
        "@compile\ndef step(x):\n    return x if x.sum() > 0 else -x\nstep(np.ones(2))",
        ["CompileWarning", "return x if x.sum() > 0 else -x"],
    ),
    "draw": ("draw(loss, names=locals())", ["image/svg+xml", ">gain<"]),
    "explain": ("explain(loss, gain, names=locals())", ["text/latex", "∂loss/∂gain"]),
    "animate": ("animate(loss, names=locals())", ["text/html", "gain"]),
    "explore": ("explore(loss)", ["application/vnd.jupyter.widget-view+json", "image/svg+xml"]),
    "fit": (
        "nn.fit(nn.Linear(2, 2), np.eye(2), loss=nn.MSELoss(), epochs=2, progress=True).epochs",
        ["None: None", "'text/plain': '2'"],
    ),
}


@pytest.fixture(scope="module")
def shown(pytestconfig):
    cells = {"start": START, **{name: cell for name, (cell, _) in CELLS.items()}}
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", SHELL],  # as a kernel's output is
        input=json.dumps(cells),
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_cells_show_pictures_and_name_the_users_lines(shown):
    for name, (_, expected) in CELLS.items():
        assert all(text in shown[name] for text in expected), shown[name][:2000]
