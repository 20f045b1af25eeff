"""What is installed from a distribution is whole."""

import subprocess
import sys
import zipfile

import pytest


@pytest.mark.full
def test_a_wheel_made_from_the_sdist_holds_every_file_and_runs_the_demo(tmp_path, pytestconfig):
    root, site = pytestconfig.rootpath, tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, root], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def files(folder):
        paths = [path for package in ("autograd", "nn") for path in (folder / package).rglob("*.*")]
        return {path.relative_to(folder) for path in paths if path.suffix != ".pyc"}

    assert files(site) == files(root)
    subprocess.run([sys.executable, "-m", "nn.demo", tmp_path / "out"], cwd=site, check=True)
    assert any((tmp_path / "out").glob("*.svg"))
    explore = "import autograd as a; print(a.__file__); a.explore(a.Value(1.0) * 2, 'graph.html')"
    assert str(site) in subprocess.check_output(
        [sys.executable, "-c", explore], cwd=site, text=True
    )
    assert "class Explorer" in (site / "graph.html").read_text(encoding="utf-8")
