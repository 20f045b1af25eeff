"""Run the examples of the manual, and refresh their outputs: python tools/examples.py PAGE...

Each `python` block is a program of its own, unless the paragraph before it has the word
"continues" or "continuing", which adds it to the program above. A `text` block directly after it
is what it prints, and `...` there stands for any text. A `py` block is not run.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^```python\n(?P<code>(?:.*\n)*?)```\n(?:\n*```text\n(?P<output>(?:.*\n)*?)```$)?", re.M
)
CONTINUES = re.compile(r"\bcontinu(es|ing)\b", re.I)
BETWEEN = "-- the next block --\n"

Program = list[re.Match[str]]


def programs(text: str) -> list[Program]:
    """The `python` blocks of a page, in groups that run together."""
    found: list[Program] = []
    for block in BLOCK.finditer(text):
        paragraph = text[: block.start()].rstrip().rpartition("\n\n")[2]
        if not CONTINUES.search(paragraph):
            found.append([])
        found[-1].append(block)
    return found


def run(program: Program, folder: Path) -> list[str]:
    """What each block prints, in a new process that works in `folder`."""
    source = f"print(end={BETWEEN!r})\n".join(block["code"] for block in program)
    (folder / "example.py").write_text(source, "utf-8")
    path = os.pathsep.join([str(ROOT), *sys.path[1:]])
    warnings = "error::UserWarning:__main__"  # the library's warnings point at the example
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-W", warnings, "example.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path, "MPLBACKEND": "Agg"},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"the example at line {line(program[0])} failed:\n{done.stderr}")
    printed = done.stdout.replace(f"{folder.resolve()}{os.sep}", "")
    return re.sub(r" +$", "", printed, flags=re.M).split(BETWEEN)


def line(block: re.Match[str]) -> int:
    return block.string.count("\n", 0, block.start()) + 1


def stale(program: Program, folder: Path) -> list[tuple[re.Match[str], str]]:
    """The blocks whose output on the page is not what they print, each with what it prints."""
    flags = doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1
    return [
        (block, printed)
        for block, printed in zip(program, run(program, folder), strict=True)
        if block["output"] is not None
        and not doctest.OutputChecker().check_output(block["output"], printed, flags)
    ]


def refresh(page: Path) -> None:
    """Replace each stale output. One that still matches keeps its `...`."""
    changes = []
    text = page.read_text("utf-8")
    for program in programs(text):
        with tempfile.TemporaryDirectory() as folder:
            changes += stale(program, Path(folder))
    for block, printed in reversed(changes):
        text = text[: block.start("output")] + printed + text[block.end("output") :]
    page.write_text(text, "utf-8", newline="\n")
    print(f"{page}: {len(changes)} outputs changed")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name))
