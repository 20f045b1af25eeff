"""Installed outside the checkout, from a wheel or from a git URL, the package is whole."""

import os
import subprocess
import sys

import pytest

DEMO_AND_EXPLORE = """
import runpy, autograd
runpy.run_module("nn.demo", run_name="__main__")
autograd.explore(autograd.Value(1.0) * 2, "graph.html")
print(autograd.__file__)
"""


def wheel(root, folder):
    """Made from the sdist, so that has to be whole too."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, root], check=True)
    return next(folder.glob("*.whl"))


def git_url(root, folder):
    """Of a new repository with the working tree, so that uncommitted changes are tested too."""
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    git = ["git", "--git-dir", folder / ".git", "--work-tree", root, *settings]
    subprocess.run([*git, "add", "--all"], cwd=root, check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "test"], cwd=root, check=True)
    return f"git+{folder.as_uri()}"


def files(folder):
    paths = [path for package in ("autograd", "nn") for path in (folder / package).rglob("*.*")]
    return {path.relative_to(folder) for path in paths if path.suffix != ".pyc"}


@pytest.mark.full
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installation_has_every_file_and_runs_the_demo_and_explore(
    source, tmp_path, pytestconfig
):
    root, site = pytestconfig.rootpath, tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", site, source(root, tmp_path / "source")], check=True)
    assert files(site) == files(root)

    program = [sys.executable, "-c", DEMO_AND_EXPLORE, "out"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert str(site) in subprocess.check_output(program, cwd=tmp_path, env=environment, text=True)
    assert any((tmp_path / "out").glob("*.svg"))
    assert "class Explorer" in (tmp_path / "graph.html").read_text(encoding="utf-8")
