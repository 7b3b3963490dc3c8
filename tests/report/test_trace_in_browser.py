import re

import numpy as np
import pytest
from playwright.sync_api import expect

from widemargin.kernels.functions import Kernel
from widemargin.report.trace import TraceOptions, sample, trace
from widemargin.textbook import smo_platt


@pytest.fixture
def show(browser, tmp_path):
    """Opens a trace. The test fails if the page logs anything, throws, or asks for another file."""
    page, path, trouble, requests = browser.new_page(offline=True), tmp_path / "smo.html", [], []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def show(X, y, title="data", **settings):
        path.write_text(trace(X, y, title, TraceOptions(**settings)).page, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert (trouble, requests) == ([], [path.as_uri()])


def test_the_controls(show):
    page = show(*sample(curved=False), max_passes=2)
    heading, slider = page.locator("#heading"), page.locator("#slider")
    expect(heading).to_have_text("How SMO works")
    page.click("#step")
    expect(heading).to_have_text("Pair 1, sweep 1 (all rows)")
    expect(page.locator("#marks .pair")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    expect(heading).to_contain_text("Pair 2,")
    slider.fill("30")
    page.click("#back")
    expect(heading).to_contain_text("Pair 29,")

    page.uncheck("#skips")
    for _ in range(4):
        page.click("#step")
        expect(page.locator("#verdict")).to_have_text("moved")

    page.select_option("#speed", label="Slow")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Pause")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")
    page.select_option("#speed", label="Fast")
    page.click("#play")
    expect(heading).to_contain_text("The end", timeout=60_000)
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#story")).to_contain_text("2 sweeps in a row changed nothing")


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian"])
def test_the_picture_is_of_the_model_that_python_found(show, kernel):
    X, y = sample(curved=kernel != "linear")
    page = show(X, y, solver="platt", kernel=kernel, gamma=0.4, coef0=1, degree=2)
    page.click("#end")
    result = smo_platt(X, y, 1, 1e-3, kernel=Kernel(kernel, 0.4, 1, 2), random_state=0)

    # Read everything back in pixels, and let the drawn points say what a pixel means.
    centres = """shapes => shapes.map(shape => shape.getBBox())
        .map(box => [box.x + box.width / 2, box.y + box.height / 2, 1])"""
    to_data = np.linalg.lstsq(page.locator("#points > *").evaluate_all(centres), X)[0]
    rings = page.locator("#marks .ring").evaluate_all(centres) @ to_data
    assert rings == pytest.approx(result.support_vectors, abs=1e-3)
    vertices = """paths => paths.flatMap(path => path.getAttribute("d").slice(1).split("L"))
        .map(point => [...point.split(",").map(Number), 1])"""
    for style, levels in [("boundary", {0}), ("optimum", {0}), ("margin", {-1, 1})]:
        f = result.decision_function(page.locator(f"#lines .{style}").evaluate_all(vertices) @ to_data)
        assert set(f.round()) == levels
        assert f == pytest.approx(f.round(), abs=0.03)
    expect(page.locator("#figures")).to_contain_text(f"W = {result.objective:.6g}")


@pytest.mark.parametrize("solver", ["simple", "platt"])
def test_every_frame_draws_and_each_skip_is_explained(show, solver):
    # Coinciding points, and a second column that never varies.
    X = np.column_stack([[0, 0, 0, 1, 1, 2, 3, 0, 2, 4], np.zeros(10)])
    page = show(X, np.array([-1, 1, -1, -1, 1, 1, 1, -1, -1, 1]), solver=solver, max_passes=5, seed=3)
    seen = page.evaluate(
        """() => frames.map((_, at) => (jump(at), [
            document.querySelector("#verdict").textContent, document.querySelector("main").innerHTML]))"""
    )
    explanations = {"moved": "W gains", "L==H": "leave the box", "eta>=0": "no peak on this line"}
    explanations["j not moving enough"] = "already is"
    assert {verdict for verdict, _ in seen[1:-1]} == set(explanations)
    assert all(explanations[verdict] in markup for verdict, markup in seen[1:-1])
    assert not any(word in markup for _, markup in seen for word in ("NaN", "undefined", "Infinity"))


def test_a_files_name_stays_text_and_the_page_fits_a_phone(show):
    name = "</script><!--<b id=bold>$style&amp;" + "é" * 80 + ".csv"
    page = show(*sample(curved=False), title=name, max_passes=1)
    expect(page.locator("h1")).to_have_text(f"Simplified SMO on {name}")
    expect(page.locator("#bold")).to_have_count(0)
    page.set_viewport_size({"width": 360, "height": 700})
    page.click("#step")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#plot .frame").bounding_box()["width"] < 360


def test_the_end_lists_the_solution(show):
    X, y = sample(curved=False)
    page = show(X, y, solver="platt")
    expect(page.locator("#solution")).to_be_hidden()
    page.click("#end")
    result = smo_platt(X, y, 1, 1e-3, random_state=0)
    rows = [
        row.replace("\N{MINUS SIGN}", "-").split() for row in page.locator("#vectors tr").all_inner_texts()
    ]
    assert [int(row[0]) for row in rows] == np.flatnonzero(result.alphas).tolist()
    assert [float(row[4]) for row in rows] == pytest.approx(result.alphas[result.alphas > 0], rel=1e-3)
    assert float(page.inner_text("#intercept").replace("\N{MINUS SIGN}", "-")) == pytest.approx(
        result.b, rel=1e-5
    )


def test_arrow_keys_pass_over_hidden_skips_wherever_the_focus_is(show):
    page = show(*sample(curved=False), max_passes=2)
    page.uncheck("#skips")
    for control in "#slider", "#skips":
        page.focus(control)
        for key in ["ArrowRight"] * 12 + ["ArrowLeft"] * 6:
            before = page.inner_text("#heading")
            page.keyboard.press(key)
            assert page.inner_text("#verdict") == "moved"
            assert page.inner_text("#heading") != before


@pytest.mark.parametrize("solver", ["simple", "platt"])
def test_rounding_is_shown_as_zero(show, solver):
    page = show(*sample(curved=False), solver=solver, max_passes=3)
    assert page.evaluate("frames.some(frame => frame.attempt?.errors.some(e => e && Math.abs(e) < 1e-14))")
    texts = page.evaluate("frames.map((_, at) => (jump(at), document.querySelector('main').textContent))")
    assert not any(re.search(r"e\W1[3-9]", text) for text in texts)
