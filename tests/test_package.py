"""Installed outside the checkout, the package is whole, and leaves PyPI's `autograd` alone."""

import importlib
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import autograd
import glassgrad
import nn

ROOT = Path(__file__).parents[1]
NOT_BOTH = "cannot have both"
OURS = """
x = autograd.Value(3.0)
(x * x).backward()
assert x.grad == 6 and isinstance(nn.Linear(2, 1).weight, autograd.Tensor)
"""
THEIRS = """
import autograd.numpy as anp
from autograd import elementwise_grad
assert elementwise_grad(anp.square)(anp.array([3.0])) == 6
"""


def test_there_is_one_version():
    assert glassgrad.__version__ == autograd.__version__ == nn.__version__
    assert f"## {autograd.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["autograd", "nn", "autograd.core.tensor", "nn.optim"])
def test_a_module_under_glassgrad_is_no_second_copy(name):
    assert importlib.import_module(f"glassgrad.{name}") is importlib.import_module(name)
    assert sys.modules[name].__spec__.name == name


def test_a_module_under_glassgrad_does_not_replace_the_function_of_its_name():
    with pytest.raises(ImportError, match=r"import network from glassgrad\.nn\.plot"):
        importlib.import_module("glassgrad.nn.plot.network")
    assert callable(nn.plot.network)


def test_a_users_module_with_our_name_is_named(tmp_path):
    (tmp_path / "nn.py").touch()
    command = [sys.executable, "-c", "from glassgrad import nn"]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "nn.py" in done.stderr and NOT_BOTH in done.stderr


class Environment:
    """A virtual environment with what glassgrad needs, and programs that run outside the clone."""

    def __init__(self, folder):
        venv.create(folder)
        self.folder = folder
        self.python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self.pip = [sys.executable, "-m", "pip", "--python", str(self.python), "--quiet"]
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        self.install("numpy", "graphviz", "tqdm", "safetensors", "llvmlite")
        self.site = Path(self.output("import sysconfig; print(sysconfig.get_path('purelib'))"))

    def install(self, *arguments):
        command = [*self.pip, "install", "--no-deps", "--no-compile", *arguments]
        subprocess.run(command, env=self.variables, check=True)

    def uninstall(self, *names):
        subprocess.run([*self.pip, "uninstall", "--yes", *names], env=self.variables, check=True)

    def run(self, *arguments, **variables):
        options = {"env": self.variables | variables, "capture_output": True, "text": True}
        return subprocess.run([self.python, *arguments], cwd=self.folder, **options)

    def output(self, program, **variables):
        done = self.run("-c", program, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def error(self, program):
        return self.run("-c", program).stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def shared_environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("environment"))


@pytest.fixture
def environment(shared_environment):
    yield shared_environment
    shared_environment.uninstall("glassgrad", "autograd")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Made from the sdist, so that has to be whole too."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(tmp_path):
    """Of a new repository with the working tree, so that uncommitted changes are tested too."""
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    git = ["git", "--git-dir", tmp_path / ".git", "--work-tree", ROOT, *settings]
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "test"], cwd=ROOT, check=True)
    return f"git+{tmp_path.as_uri()}"


def files(folder, *packages):
    paths = [path for package in packages for path in (folder / package).rglob("*.*")]
    return {path.relative_to(folder) for path in paths if path.suffix != ".pyc"}


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installation_has_every_file_and_runs_the_demo(source, environment, request, tmp_path):
    environment.install(request.getfixturevalue(source))
    packages = environment.site / "glassgrad/_packages"
    assert files(packages, "autograd", "nn") == files(ROOT, "autograd", "nn")
    assert files(environment.site, "glassgrad") >= files(ROOT, "glassgrad")

    demo = environment.run("-m", "nn.demo", tmp_path / "out")
    assert "(native code)" in demo.stdout, demo.stderr
    assert (tmp_path / "out/mlp.svg").exists()
    environment.output("import autograd; autograd.explore(autograd.Value(1.0) * 2, 'graph.html')")
    assert "class Explorer" in (environment.folder / "graph.html").read_text("utf-8")


@pytest.mark.full
@pytest.mark.parametrize(
    "steps",
    ["+ours +theirs -ours +ours -theirs -ours", "+theirs +ours -theirs +theirs -ours -theirs"],
)
def test_ours_and_pypis_autograd_come_and_go_in_any_order(steps, environment, wheel):
    installed = set()
    for step in steps.split():
        is_ours = step[1:] == "ours"
        if step[0] == "+":
            environment.install(wheel if is_ours else "autograd")
        else:
            environment.uninstall("glassgrad" if is_ours else "autograd")
        installed ^= {step[1:]}

        if "theirs" in installed:
            environment.output(THEIRS)
        if "ours" in installed:
            environment.output(f"from glassgrad import autograd, nn{OURS}")
        if installed == {"ours"}:
            environment.output(f"import autograd, nn{OURS}")
    for name in ("autograd", "nn", "glassgrad"):
        assert environment.error(f"import {name}").startswith("ModuleNotFoundError")


@pytest.mark.full
@pytest.mark.parametrize("editable", [False, True])
def test_beside_pypis_autograd_each_order_of_imports_works_or_says_why_not(
    editable, environment, wheel
):
    environment.install("autograd", *(["--editable", ROOT] if editable else [wheel]))
    (environment.folder / "survival.py").write_text("from autograd import grad")
    (environment.folder / "survival-1.dist-info").mkdir(exist_ok=True)
    metadata = "Name: survival\nVersion: 1\nRequires-Dist: autograd>=1.5\n"
    (environment.folder / "survival-1.dist-info/METADATA").write_text(metadata)

    environment.output(f"import survival{THEIRS}")
    for start in ("import glassgrad, autograd, nn", "import nn, autograd"):
        environment.output(start + OURS)
    for program in (
        "import autograd, nn",
        "import survival; from glassgrad import autograd",
        "import survival; from glassgrad import torch",
        "from glassgrad import autograd; import survival",
        "from glassgrad import autograd; from autograd import elementwise_grad",
        "from glassgrad import autograd; import autograd.misc",
    ):
        assert NOT_BOTH in environment.error(program), program

    in_a_worker = """
from glassgrad import autograd
import multiprocessing, operator
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply_async(operator.neg, [autograd.Tensor([2.0])]).get(60).item())
"""
    assert environment.output(in_a_worker) == "-2.0"


@pytest.mark.full
def test_ours_earlier_on_the_path_does_not_hide_pypis_autograd(environment, wheel, tmp_path):
    environment.install("autograd")
    environment.install("--target", tmp_path, wheel)
    environment.output(THEIRS, PYTHONPATH=str(tmp_path))
    environment.output(f"from glassgrad import autograd, nn{OURS}", PYTHONPATH=str(tmp_path))


@pytest.mark.full
def test_it_imports_in_a_process_that_has_just_installed_it(environment, wheel):
    command = [*environment.pip, "install", "--no-compile", str(wheel)]
    install = f"import subprocess; subprocess.run({command!r}, check=True)"
    environment.output(f"{install}\nimport autograd, nn{OURS}")


@pytest.mark.full
def test_editors_and_type_checkers_find_the_installed_packages(environment, wheel, tmp_path):
    import jedi

    environment.install(wheel)
    interpreter = jedi.create_environment(environment.folder, env_vars=environment.variables)
    project = jedi.Project(tmp_path)
    programs = {
        "plain.py": "import autograd, nn\nfrom nn.optim import Adam",
        "qualified.py": "from glassgrad import autograd, nn\nfrom glassgrad.nn import Linear",
    }
    for file, start in programs.items():
        for name in ("autograd.Tensor", "nn.Linear", "nn.optim.Adam"):
            script = jedi.Script(f"{start}\n{name}", project=project, environment=interpreter)
            (found,) = script.infer()
            assert found.module_path.is_relative_to(environment.site) and found.docstring()
        reveal = "reveal_type(nn.Linear(2, 1))\nreveal_type(autograd.Value(1.0))"
        (tmp_path / file).write_text(f"{start}\n{reveal}\n")

    command = [sys.executable, "-m", "mypy", "--python-executable", environment.python, *programs]
    options = {"env": environment.variables, "capture_output": True, "text": True}
    done = subprocess.run(command, cwd=tmp_path, **options)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count('.Value"') == done.stdout.count('.Linear"') == 2
