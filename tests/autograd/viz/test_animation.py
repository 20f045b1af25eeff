"""`animate`: its steps as text, and the widget in a real browser."""

import re

import numpy as np
import pytest

from autograd import Tensor, Value, animate, draw


def fan_out(label="x"):
    x = Value(3.0, label=label)
    return (x * 2) * x


def test_the_steps_go_forward_then_backward_and_add_up_at_a_fan_out():
    out = fan_out()
    assert str(animate(out)).splitlines() == [
        "forward: The inputs are given.",
        "forward: v₁ = x × 2 = 3 × 2 = 6",
        "forward: out = v₁ × x = 6 × 3 = 18",
        "backward: ∂out/∂out = 1; The backward pass starts from 1.",
        "backward: v₁ receives ∂out/∂out × ∂out/∂v₁; upstream × local = 1 × 3 = 3",
        "backward: x receives ∂out/∂out × ∂out/∂x; upstream × local = 1 × 6 = 6; "
        "∂out/∂x = 6 so far, with 1 more to add",
        "backward: x receives ∂out/∂v₁ × ∂v₁/∂x; upstream × local = 3 × 2 = 6; "
        "sum: ∂out/∂x = 6 + 6 = 12",
    ]
    assert out.inputs[1].grad == 0


@pytest.mark.parametrize("seed", range(20))
def test_no_node_hands_on_its_gradient_before_it_has_all_of_it(tangle, no_renderer, seed):
    steps = str(animate(tangle(seed, 30 + 5 * seed)[0]))
    done = set()
    for receiver, giver in re.findall(r"(\S+) receives ∂out/∂(\S+) ×", steps):
        assert receiver not in done
        done.add(giver)
    assert done


def test_the_page_needs_nothing_else(renderer, tmp_path):
    animate(fan_out(), tmp_path / "steps.html")
    page = (tmp_path / "steps.html").read_text(encoding="utf-8")
    assert "<svg" in page and not re.search(
        r"https?:|\s(href|id)=|src=.(?!data:)|url\(|@import", page
    )


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"\.html"):
        animate(fan_out(), "steps.gif")
    with pytest.raises(ValueError, match=r"\.sum\(\)"):
        animate(Tensor([1.0, 2.0], requires_grad=True) * 2)


def opened(page, path, node):
    animate(node, path / "steps.html")
    page.goto((path / "steps.html").as_uri())


def visible(page, key):
    """The numbers that can be seen in a box."""
    texts = page.locator(f"[data-key={key}] [data-part] text").all()
    return [text.text_content() for text in texts if text.is_visible()]


@pytest.mark.full
def test_clicking_through(renderer, page, tmp_path):
    opened(page, tmp_path, fan_out())
    boxes = []
    for line in str(animate(fan_out())).splitlines():
        phase, _, caption = line.partition(": ")
        assert page.inner_text(".gg-caption").splitlines() == caption.split("; ")
        assert page.inner_text(".gg-counter") == f"{phase} · {len(boxes) + 1} / 7"
        boxes.append([" ".join(visible(page, key)) for key in ("n0", "n1", "n2")])
        page.click("text=Next")
    assert boxes == [
        ["3", "", ""],
        ["3", "6", ""],
        ["3", "6", "18"],
        ["3", "6", "18 ∇ 1"],
        ["3", "6 ∇ 3", "18 ∇ 1"],
        ["3 ∇ 6", "6 ∇ 3", "18 ∇ 1"],
        ["3 ∇ 12", "6 ∇ 3", "18 ∇ 1"],
    ]
    page.click("button:has-text('Back')")
    assert visible(page, "n0") == ["3", "∇ 6"]
    page.click("text=Reset")
    assert visible(page, "n0") == ["3"]


@pytest.mark.full
def test_keys_and_play(page, tmp_path):
    page.clock.install()
    opened(page, tmp_path, fan_out())
    for key, step in [
        ("ArrowLeft", 0),
        ("ArrowRight", 1),
        ("End", 6),
        ("ArrowLeft", 5),
        ("Home", 0),
    ]:
        page.keyboard.press(key)
        assert page.input_value("input") == str(step)
    page.click("[data-action=play]")
    assert page.inner_text("[data-action=play]") == "Pause"
    page.clock.run_for(20_000)
    assert (page.input_value("input"), page.inner_text("[data-action=play]")) == ("6", "Play")


@pytest.mark.full
def test_it_scrolls_to_the_current_step(page, tmp_path):
    h = Tensor(np.ones((3, 2)), requires_grad=True)
    for _ in range(12):
        h = h.tanh()
    opened(page, tmp_path, h.sum())
    view = page.locator(".gg-view").bounding_box()
    assert page.locator("svg").bounding_box()["height"] > 2 * view["height"]
    for _ in range(28):
        box = page.locator(".node.gg-current").bounding_box()
        view = page.locator(".gg-view").bounding_box()
        assert view["y"] <= box["y"] + box["height"] / 2 <= view["y"] + view["height"]
        page.keyboard.press("ArrowRight")
    assert "∇" in visible(page, "n0")


@pytest.mark.full
def test_two_widgets_on_a_page_are_independent_and_text_stays_text(page):
    label = "</script><img src=x> $a w\\ \"'&lt;"
    widget = animate(fan_out(label))._repr_html_()
    page.set_content(f"<div>{widget}</div><div>{widget}</div>")
    first, second = page.locator(".glassgrad-steps").all()
    second.get_by_text("Next").click()
    page.keyboard.press("ArrowRight")
    assert [w.locator("input").input_value() for w in (first, second)] == ["0", "2"]
    assert second.locator(".gg-caption").inner_text().startswith(f"out = v₁ × ({label}) =")
    assert first.locator("[data-key=n0] text").first.text_content() == label
    assert page.locator("img").count() == 0


@pytest.mark.full
def test_without_scripts_a_still_picture_stands_in(browser, tmp_path):
    page = browser.new_page(java_script_enabled=False)
    opened(page, tmp_path, fan_out())
    assert page.is_visible("img") and not page.is_visible("[data-action=next]")
    assert page.locator("img").bounding_box()["width"] > 300
    page.close()


@pytest.mark.full
def test_on_a_narrow_page_no_text_is_under_10_px(page, tmp_path):
    animate(fan_out()).save(tmp_path / "steps.html")
    page.set_viewport_size({"width": 240, "height": 600})
    page.goto((tmp_path / "steps.html").as_uri())
    size = "x => parseFloat(getComputedStyle(x).fontSize) * x.getScreenCTM().a"
    assert 10 <= min(text.evaluate(size) for text in page.locator("svg text").all()) < 11


@pytest.mark.full
def test_a_drawing_shrinks_to_the_width_of_the_page(page):
    shown = draw(fan_out())._repr_mimebundle_()["text/html"]
    page.set_content(f'<div style="width:200px">{shown}</div>')
    size = page.locator("img").evaluate("i => [i.naturalWidth, i.width, i.naturalHeight, i.height]")
    assert size[0] > size[1] == 200 and size[3] == pytest.approx(size[2] * 200 / size[0], abs=1)
