"""`python -m nn.demo`, as a newcomer runs it."""

import importlib.util
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import nn
from nn import demo

GOALS = {
    "Perceptron": 0.90,
    "LogisticRegression": 0.95,
    "SoftmaxRegression": 0.95,
    "MLPClassifier": 0.95,
}


def check(output):
    for name, goal in GOALS.items():
        assert float(re.search(rf"{name} +(\S+)", output)[1]) >= goal
    assert "gradcheck: pass" in output
    assert re.search(r"eager +[\d.]+ [µu]s\n +compiled +[\d.]+ [µu]s", output)


def test_the_demo_trains_checks_draws_and_times(tmp_path, capsys):
    demo.main([str(tmp_path / "new" / "folder")])
    check(output := capsys.readouterr().out)
    assert "(native code)" in output or not importlib.util.find_spec("llvmlite")
    picture = ElementTree.parse(tmp_path / "new" / "folder" / "mlp.svg").getroot()
    assert "cross_entropy" in "".join(picture.itertext())


@pytest.mark.full
def test_the_demo_runs_with_only_the_required_dependencies(tmp_path):
    # A module that cannot be imported shadows pygraphviz in the process that would render, too.
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('not installed')")
    script = (
        "import runpy, sys; absent = 'llvmlite matplotlib sklearn scipy pandas'.split();"
        "sys.modules.update(dict.fromkeys(absent));"
        "runpy.run_module('nn.demo', run_name='__main__')"
    )
    paths = os.pathsep.join([str(tmp_path), os.path.dirname(nn.__path__[0])])
    environment = os.environ | {"PATH": str(tmp_path), "PYTHONPATH": paths}
    environment["PYTHONIOENCODING"] = "ascii"
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    check(output := done.stdout.decode())
    assert "on NumPy" in output and "llvmlite" in output
    assert "The DOT text is in" in output
    assert (tmp_path / "demo-output" / "mlp.dot").read_text("utf-8").startswith("digraph")


def test_a_file_in_place_of_the_folder_is_refused_before_any_work(tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(SystemExit):
        demo.main([str(tmp_path / "taken")])
    assert "cannot make the folder" in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"
