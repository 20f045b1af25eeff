"""Execute the notebooks, and store their outputs in them.

python tools/notebooks.py          all of them
python tools/notebooks.py 03 gan   those with one of these words in their file names
"""

import argparse
import os
import tempfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parents[1]
WIDGET = "application/vnd.jupyter.widget-view+json"
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def execute(notebook: NotebookNode) -> None:
    """Run the cells in a new kernel of this interpreter, with the packages of this checkout.

    Cells with the tag "exercise" are for the reader to complete, and are not run.
    """
    # With no folder to search, the only kernel is ipykernel's own, which runs sys.executable.
    kernels = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels)
    client = NotebookClient(
        notebook,
        manager,
        timeout=600,
        skip_cells_with_tag="exercise",
        record_timing=False,
        coalesce_streams=True,
    )
    # Otherwise the client plays a slider's front end, and messages the kernel while a cell runs.
    client.widget_registry = {}
    with tempfile.TemporaryDirectory() as folder:
        if os.name == "posix":  # sockets in a private folder, where TCP ports could collide
            manager.transport, manager.ip = "ipc", os.path.join(folder, "kernel")
        environment = os.environ | {
            "PYTHONPATH": str(ROOT),
            "IPYTHONDIR": folder,  # no personal profile or start-up files
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "TQDM_DISABLE": "1",  # whether a progress bar appears depends on the clock
        }
        client.execute(cwd=folder, env=environment, cleanup_kc=True)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", ())):
            # A widget dies with its kernel. Its still picture stays, and a slider has none.
            if output.get("data", {}).pop(WIDGET, None) and "text/html" not in output.data:
                cell.outputs.remove(output)
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}  # without this interpreter's version


def main() -> None:
    parser = argparse.ArgumentParser(description="Execute notebooks and store their outputs.")
    parser.add_argument("names", nargs="*", help="a path, or a part of a file name; default: all")
    names = [Path(name).name for name in parser.parse_args().names]
    for name in names:
        if not any(name in path.name for path in NOTEBOOKS):
            parser.error(f"no notebook has {name!r} in its name")
    for path in NOTEBOOKS:
        if not names or any(name in path.name for name in names):
            print(path.name, flush=True)
            notebook = nbformat.read(path, as_version=4)
            execute(notebook)
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
