import base64
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix

import widemargin

rng = np.random.default_rng(0)
N = 80
FRAME = pd.DataFrame({"signal": rng.normal(100, 10, N).round(2), "noise": rng.normal(size=N).round(2)})
IS_HIGH = FRAME["signal"] + 3 * rng.normal(size=N) > 100


@pytest.fixture
def show(browser, run):
    """Trains on a frame, and opens its report. The test fails if the page logs anything or asks for another file."""
    page, trouble = browser.new_page(offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))

    def show(frame, options=""):
        frame.to_csv("data.csv", index=False)
        if options is not None:
            run(f"train data.csv -o model {options}")
        run("report model data.csv -o report.html")
        page.goto(Path("report.html").resolve().as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield show
    page.close()
    assert trouble == []


def sections(page):
    return " ".join(page.eval_on_selector_all("section", "all => all.map(section => section.id)"))


def cells(page, section):
    return page.eval_on_selector_all(
        f"#{section} tbody tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def test_classification(show):
    page = show(frame := FRAME.assign(y=np.where(IS_HIGH, "high", "low")))
    assert sections(page) == "scores training confusion boundary tuning importance support columns"
    expected = confusion_matrix(frame["y"], widemargin.load("model").predict(frame))
    assert [list(map(int, row[1:3])) for row in cells(page, "confusion")] == expected.tolist()
    (first, loss, _), (_, lesser_loss, _) = cells(page, "importance")
    assert first == "signal"
    assert float(loss) > 0.2 > float(lesser_loss)
    lines = Path("data.csv").read_text().splitlines()
    for line, label, _, *numbers in cells(page, "support"):
        *stored, stored_label = lines[int(line) - 1].split(",")
        assert (list(map(float, numbers)), label) == (list(map(float, stored)), stored_label)
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_regression(show):
    page = show(FRAME.assign(y=FRAME["signal"] ** 2), "--kernel rbf")
    assert sections(page) == "scores training residuals boundary tuning importance support columns"


def test_outliers(show):
    assert (
        sections(show(FRAME, "--task outliers"))
        == "scores training decisions boundary importance support columns"
    )


def test_text(show):
    texts = [f"{'prize' if high else 'lunch'} at the usual place {n}" for n, high in enumerate(IS_HIGH)]
    page = show(pd.DataFrame({"message": texts, "y": np.where(IS_HIGH, "spam", "ham")}), "--kernel linear")
    assert "point to spam: prize" in page.inner_text("#importance")


def test_an_estimator_saved_from_python(show):
    y = np.arange(N) % 40
    widemargin.save(widemargin.SVC().fit(sparse.csr_matrix(FRAME), y), "model")
    assert sections(show(FRAME.assign(y=y), None)) == "scores training confusion boundary importance support"


def test_users_text_stays_text(show):
    name, labels = "<b>cost</b> in $ or $", ["<i>R&D</i>", "_{{ 1 + 1 }} 猫"]
    page = show(FRAME.rename(columns={"signal": name}).assign(y=np.where(IS_HIGH, *labels)), "-C 1 --gamma 1")
    assert [row[0] for row in cells(page, "confusion")] == labels
    assert cells(page, "importance")[0][0] == name
    assert page.locator("main b, main i, script").count() == 0
    chart = ElementTree.fromstring(
        base64.b64decode(page.get_attribute("#boundary img", "src").partition(",")[2])
    )
    assert {name, *labels} <= set(chart.itertext())
