"""Build the site's scripts and the playground's Python into build/static, for Sphinx to copy."""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
OUT = ROOT / "build/static"
PYODIDE = HERE / "node_modules/pyodide"


def add_folder(archive, folder, start):
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(start)
        is_needed = path.suffix != ".pyi" and not {"tests", "__pycache__"} & set(name.parts)
        if path.is_file() and is_needed:
            archive.write(path, name)


def pack_python():
    """One archive with the packages for Pyodide's Python, the working tree's, and the runner."""
    target = json.loads((PYODIDE / "pyodide-lock.json").read_text("utf-8"))["info"]
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(OUT / "playground/packages.zip", "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps"]
        pip += ["--only-binary", ":all:", "--python-version", target["python"]]
        pip += ["--platform", f"pyemscripten_{target['abi_version']}_{target['arch']}"]
        pip += ["--ignore-requires-python"]  # an old pip compares it with the Python that runs pip
        pip += ["--requirement", HERE / "playground/requirements.txt", "--target", folder]
        subprocess.run(pip, check=True)
        shutil.rmtree(Path(folder, "bin"))  # scripts that name this machine's Python
        add_folder(archive, Path(folder), folder)
        for package in ("autograd", "nn", "glassgrad"):
            add_folder(archive, ROOT / package, ROOT)
        archive.write(HERE / "playground/runner.py", "playground_runner.py")


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    subprocess.run(
        ["npm", "run", "--silent", "bundle", "--", f"--outdir={OUT}"], cwd=HERE, check=True
    )
    for name in ("pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"):
        shutil.copy(PYODIDE / name, OUT / "playground")
    pack_python()
