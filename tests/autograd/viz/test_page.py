"""The page that `explore` writes, in a real browser that may load nothing else."""

import numpy as np
import pytest

import nn
from autograd import Op, Tensor, Value, explore, gradcheck, scope
from benchmarks.explore import box

pytestmark = pytest.mark.full


@pytest.fixture
def show(page, tmp_path):
    def show(node, **options):
        explore(node, tmp_path / "graph.html", **options)
        page.goto((tmp_path / "graph.html").as_uri())
        page.wait_for_selector(".gx-box")

    return show


def breadcrumbs(page):
    return page.locator(".gx-breadcrumbs button").all_inner_texts()


def deep():
    model = nn.Sequential(*(nn.MLP([4, 4, 4], "sigmoid") for _ in range(8)))
    (loss := model(np.ones((2, 4))).sum()).backward()
    return loss


def test_keys_open_search_and_close(page, show):
    show(deep())
    page.keyboard.press("ArrowDown")
    assert "MLP × 8" in page.inner_text(":focus")
    page.keyboard.press("Enter")
    assert breadcrumbs(page) == ["overview", "MLP × 8"]
    page.keyboard.type("/5.2.bias\n")
    assert page.inner_text(".gx-panel h2") == "5.2.bias"
    assert "bias" in page.inner_text(".gx-selected") and len(breadcrumbs(page)) == 4
    for _ in range(4):
        page.keyboard.press("Backspace")
    assert breadcrumbs(page) == ["overview"] and "MLP × 8" in page.inner_text(":focus")


def test_zoom_pan_and_fit(page, show):
    show(deep())
    first = box(page, "MLP × 8")
    before = first.bounding_box()
    page.keyboard.type("+++++")
    zoomed = first.bounding_box()
    assert zoomed["width"] == pytest.approx(before["width"] * 1.25**5, rel=0.01)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(400, 270, steps=3)
    page.mouse.up()
    assert first.bounding_box()["y"] == pytest.approx(zoomed["y"] - 30, abs=1)
    assert breadcrumbs(page) == ["overview"]  # a drag is no click
    page.click("text=Fit")
    assert first.bounding_box() == before


def test_colours_tell_a_small_gradient_from_a_large_one(page, show):
    x = Value(1.0, label="x")
    show((x * 1e-9).sin() + Value(1.0, label="y"))
    page.click("text=Colour by gradient")
    small, large = (
        box(page, name).evaluate("x => getComputedStyle(x).backgroundImage") for name in "xy"
    )
    assert "gradient" in small and "gradient" in large and small != large
    assert "1e−9" in page.inner_text(".gx-legend")


def test_one_click_leads_to_the_first_nan(page, show):
    t = Tensor([4.0, -1.0], requires_grad=True, label="t")
    with scope("outer"), scope("inner", folded=True), np.errstate(invalid="ignore"):
        out = (t * 2).sqrt().exp()
    show(out.sum())
    page.click(".gx-jump:has-text('first NaN')")
    assert "sqrt" in page.inner_text(".gx-panel h2") and breadcrumbs(page)[-1] == "inner"


def test_one_click_leads_to_the_op_that_gradcheck_blamed(page, show):
    cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 2 * x**2)
    point = np.array([0.3, 0.7])
    show(gradcheck(lambda x: np.tanh(cube(x)).sum(), point, raise_on_failure=False))
    page.click(".gx-jump")
    assert "cube" in page.inner_text(".gx-panel h2")


def test_one_button_leads_to_each_call_of_a_faulty_op_in_turn(page, show):
    cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 2 * x**2)

    def blocks(x):
        for i in range(8):
            with scope(f"block {i}"):
                x = (cube(x) + 0.5).sin()
        return x.sum()

    show(gradcheck(blocks, np.array([0.3, 0.7]), raise_on_failure=False))
    for i in range(8):
        page.click(".gx-jump")
        page.wait_for_selector(f".gx-panel > p:text-is('in block {i}')")


def test_labels_stay_text(page, show):
    label = "</script><img src=x> $a \\N \"'&lt;"
    x = Value(3.0, label=label)
    with scope(label, folded=True):
        out = (x * x).sin()
    show(out, marked={x: label})
    page.click(".gx-jump")
    assert page.inner_text(".gx-panel h2") == label == breadcrumbs(page)[-1]
    page.fill("input", "<img")
    assert label in page.inner_text("[role=option]")
    assert page.locator("img").count() == 0


def test_no_box_covers_the_factor_on_an_arrow(page, show):
    xs = [Value(i + 0.5) for i in range(6)]
    show([x * Value(-0.123) for x in xs])
    boxes, labels = (
        [x.bounding_box() for x in page.locator(kind).all()] for kind in (".gx-box", ".gx-slope")
    )
    assert len(labels) == 12
    for a in labels:
        for b in [*boxes, *(x for x in labels if x is not a)]:
            assert any(
                a[at] + a[size] <= b[at] + 2 or b[at] + b[size] <= a[at] + 2
                for at, size in (("x", "width"), ("y", "height"))
            )


def readout(page):
    return page.inner_text(".gx-readout").replace("−", "-").split("\n")


def test_the_viewer_reads_entries_by_keyboard_and_by_hover(page, show):
    data = np.arange(4 * 2 * 16 * 16.0).reshape(4, 2, 16, 16)
    (t := Tensor(data, requires_grad=True) * 1).label = "t"
    show((t**2).sum())
    page.keyboard.type("/t\n")
    page.get_by_label("axis 0", exact=True).fill("3")
    page.focus(".gx-maps")
    for key in ("PageDown", "ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert readout(page) == [f"[3, 1, 1, 2] = {data[3, 1, 1, 2]:g}", f"∇ {2 * data[3, 1, 1, 2]:g}"]
    page.get_by_label("Layout of axis 1").select_option("tiles")
    tile = page.locator(".gx-tile canvas").first
    narrow = tile.bounding_box()["width"]
    page.click("text=Enlarge")
    side = tile.bounding_box()["width"]
    assert side > 2 * narrow
    tile.hover(position={"x": side * 9.5 / 16, "y": side * 5.5 / 16})
    assert readout(page)[0] == f"[3, 0, 5, 9] = {data[3, 0, 5, 9]:g}"


def test_the_ends_of_a_narrow_heat_maps_range_stay_apart(page, show):
    w = Tensor(np.linspace(-2.33e-5, 2.33e-5, 80).reshape(40, 2), requires_grad=True, label="w")
    show((w * w).sum())
    page.keyboard.type("/w\n")
    ends = page.locator(".gx-maps .gx-ends").first
    low, high = (ends.locator(end).bounding_box() for end in (".gx-minus", ".gx-plus"))
    assert high["x"] >= low["x"] + low["width"] + 8 or high["y"] >= low["y"] + low["height"]
    assert high["x"] + high["width"] <= ends.evaluate("x => x.getBoundingClientRect().right") + 1


def test_an_image_is_shown_in_its_colours(page, show):
    images = np.zeros((2, 3, 8, 8))
    images[1, 2, 0, 0] = 1
    show((Tensor(images, label="images") * Value(2.0)).sum(), inputs=True)
    box(page, "images").click()
    pixel = "x => [...x.getContext('2d').getImageData(0, 0, 1, 1).data]"
    assert page.locator(".gx-tile canvas").nth(1).evaluate(pixel) == [0, 0, 255, 255]


def test_every_search_hit_can_be_reached_and_back_and_reload_keep_the_place(page, show):
    show(deep())
    page.keyboard.type("/bias")
    page.wait_for_selector("[role=option]")
    for _ in range(15):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.inner_text(".gx-panel h2") == "7.2.bias"
    place = breadcrumbs(page)
    page.reload()
    assert page.inner_text(".gx-panel h2") == "7.2.bias" and breadcrumbs(page) == place
    page.go_back()
    page.wait_for_selector("[aria-current]:text-is('overview')")
