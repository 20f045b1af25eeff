"""Pictures for slides and exams: the structure alone, blanks, and a file for each step."""

import re
from xml.etree import ElementTree

import pytest

from autograd import Tensor, Value, animate, draw


@pytest.fixture
def neuron():
    x, w = Value(3.0, label="x"), Value(7.0, label="w")
    (z := w * x).label = "z"
    (out := z * z + x).backward()
    return x, w, z, out


def test_the_structure_alone_has_no_numbers(read, neuron):
    picture = read(draw(neuron[-1], numbers=False))
    assert [box.lines for box in picture.boxes] == [[title] for title in picture.titles]
    assert "z = w × x" in picture.titles and not re.search("[0-9∇]", picture.text)


def test_a_blank_number_is_nowhere_in_the_file(read, neuron):
    _, w, z, out = neuron
    picture = read(draw(out, blank={z: "value", w: "gradient"}))
    assert picture["z"].lines[1:] == ["∇ 42"] and picture["w"].lines[1:] == ["7", "∇"]
    assert not {"21", "126"} & set(picture.text.split())  # z is also the factor of z × z
    assert picture["x"].lines[1:] == ["3", "∇ 295"]
    assert {arrow.outline.get("stroke-width") for arrow in picture.arrows} == {None}
    assert not re.search(r"∇ \d|× \d", read(draw(out, blank="gradients")).text)
    assert re.findall(r"\d+", read(draw(out, blank="values")).text) == ["7", "3"]


def test_a_tensor_can_be_blank_and_keep_its_gradient(read):
    t = Tensor([5.0, 6.0], requires_grad=True, label="t")
    (out := (t * 4).sum()).backward()
    assert read(draw(out, blank={t: "value"}))["t"].numbers(1) == [4, 4]


def test_bad_blanks_are_named(neuron):
    for blank in ["all", [Value(1.0)], {neuron[0]: "slope"}]:
        with pytest.raises(ValueError, match="blank"):
            draw(neuron[-1], blank=blank)


def visible(path):
    texts = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return [x.text for x in texts if x.get("fill") not in ("none", "transparent")]


def test_each_step_is_a_file_of_the_same_size(tmp_path):
    x = Value(3.0, label="x[0]")
    animation = animate(x * x, tmp_path / "step.svg")
    files = sorted(tmp_path.iterdir())
    assert [path.name for path in files] == [f"step-{i}.svg" for i in range(1, 6)]
    assert len({ElementTree.parse(path).getroot().get("viewBox") for path in files}) == 1
    assert ["9" in visible(path) for path in files] == [False, True, True, True, True]
    gradients = [sorted(x for x in visible(path) if x.startswith("∇")) for path in files]
    assert gradients == [[], [], ["∇ 1"], ["∇ 1", "∇ 3"], ["∇ 1", "∇ 6"]]
    pytest.importorskip("PIL")
    animation.save(tmp_path / "steps.pdf")
    assert b"/Count 5" in (tmp_path / "steps.pdf").read_bytes()
