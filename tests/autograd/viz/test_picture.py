"""Files, notebooks and the renderers."""

import base64
import gc
from pathlib import Path

import graphviz
import numpy as np
import pytest

from autograd import Value, animate, draw


@pytest.fixture
def out():
    x = Value(3.0, label="θ")
    return x * x


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_each_format_is_written_and_nothing_else(out, renderer, tmp_path, capsys, suffix, start):
    path = tmp_path / "new folder" / f"graph.{suffix}"
    draw(out, path)
    assert path.read_bytes().startswith(start)
    assert list(path.parent.iterdir()) == [path]
    assert not capsys.readouterr().err


def test_it_is_a_digraph_that_can_be_added_to(out, read, tmp_path):
    picture = draw(out)
    assert isinstance(picture, graphviz.Digraph) and gc.isenabled()
    picture.node("extra", "my note")
    assert "my note" in read(picture.copy()).titles
    written = picture.render("g", tmp_path, cleanup=True)
    assert [Path(written)] == [tmp_path / "g.svg"] == list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="must end in"):
        picture.save(tmp_path / "g.jpg")


def test_a_notebook_gets_the_same_picture_as_svg_and_as_an_html_image(out):
    bundle = draw(out)._repr_mimebundle_()
    image = base64.b64decode(bundle["text/html"].partition("base64,")[2].removesuffix('">'))
    assert "θ" in image.decode() and image.decode() == bundle["image/svg+xml"]


def test_it_brings_its_own_background(out, renderer, tmp_path):
    from matplotlib.image import imread

    draw(out, tmp_path / "g.png")
    pixels = imread(tmp_path / "g.png")
    assert np.all(pixels[[2, -3]][:, 2:-2] == 1) and np.all(pixels[2:-2, [2, -3]] == 1)


def test_layout_is_stopped_at_the_time_limit(renderer, tangle):
    picture = draw(tangle(0, 400, scopes=False)[0], max_nodes=None, timeout=0.05)
    with pytest.raises(TimeoutError, match=r"0\.05 s.*depth="):
        picture.pipe()
    assert "max_nodes=" in picture._repr_mimebundle_()["text/plain"]


def test_without_a_renderer_there_is_the_dot_text_and_the_command(out, no_renderer, tmp_path):
    picture = draw(out)
    shown = picture._repr_mimebundle_()["text/plain"]
    assert "pip install" in shown and picture.source in shown
    (tmp_path / "graph.dot").write_text("mine")
    for write in (picture.save, lambda path: draw(out, path), lambda p: picture.render(outfile=p)):
        with pytest.raises(RuntimeError, match="pip install"):
            write(tmp_path / "graph.png")
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("graph.dot", "mine")]
    draw(out, tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text(encoding="utf-8") == picture.source
    animation = animate(out)
    assert "pip install" in repr(animation) and "3 × 3 = 9" in repr(animation)
    with pytest.raises(RuntimeError, match="pip install"):
        animation.save(tmp_path / "steps.html")


def test_a_pygraphviz_that_does_not_load_says_what_it_lacks(out, monkeypatch, tmp_path):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libX11.so.6: not found')")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    shown = draw(out)._repr_mimebundle_()["text/plain"]
    assert "libX11.so.6" in shown and "apt install graphviz" in shown and "digraph" in shown
