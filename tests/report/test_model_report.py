import base64
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics import confusion_matrix

import widemargin
from widemargin.tables.selection.splitter import Splitter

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
        """With options of None, the model is already there."""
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


def cells(page, part):
    return page.eval_on_selector_all(
        f"#{part} tbody tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def matrix(page):
    return [list(map(int, row[1:])) for row in cells(page, "matrix")]


def svg_of(image):
    return ElementTree.fromstring(base64.b64decode(image.get_attribute("src").partition(",")[2]))


def noisy(n, seed):
    """A narrow kernel learns these rows by heart, and gets about three new ones in four."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)).round(3), columns=["signal", "noise", "hum"])
    return frame.assign(y=np.where(frame["signal"] + 0.6 * random.normal(size=n) > 0, "high", "low"))


BY_HEART = "-C 100 --gamma 3"


def test_a_training_file_shows_the_errors_of_held_out_rows(show):
    page = show(frame := noisy(300, 0), BY_HEART)
    assert sections(page) == "outlook confusion importance columns technical"
    model, y = widemargin.load("model"), (frame["y"] == "low").to_numpy(int)
    assert np.mean(model.predict(frame) == frame["y"]) > 0.98
    X, predicted = model.encode(frame), np.empty(300, int)
    for train, test in Splitter(y, 0).folds():
        predicted[test] = svm.SVC(C=100, gamma=3).fit(X[train], y[train]).predict(X[test])
    assert matrix(page) == confusion_matrix(y, predicted).tolist()
    assert f"expect about {np.mean(predicted == y):.0%} of predictions" in page.inner_text(".headline")
    (first, loss, _), *others = cells(page, "importance")
    assert first == "signal"
    assert float(loss[:-1]) > 15
    assert all(loss == "none" or float(loss[:-1]) < 5 for _, loss, _ in others)
    lines = Path("data.csv").read_text().splitlines()
    for text in page.locator("#support li").all_inner_texts():
        line, _, *numbers = map(float, re.findall(r"-?\d[\d.]*\d|\d", text))
        assert numbers == list(map(float, lines[int(line) - 1].split(",")[:-1]))


def test_training_rows_are_known_by_their_contents(show):
    old, new = noisy(300, 0), noisy(100, 1)
    of_folds = matrix(show(old, BY_HEART))
    of_new = confusion_matrix(new["y"], widemargin.load("model").predict(new)).tolist()
    for frame, expected, words in [
        (old[:-1], of_folds, "trained on all the rows"),
        (old[::-7][["y", "hum", "noise", "signal"]], of_folds, "trained on all the rows"),
        (pd.concat([old, new[:5]]), of_folds, "5 new rows, too few"),
        (pd.concat([old, new]), of_new, "The other 300 were in the training file"),
        (new, of_new, "100 rows of this file that the model was not trained on"),
    ]:
        page = show(frame, None)
        assert matrix(page) == expected
        assert words in page.inner_text("#outlook")


def test_a_model_with_no_record_of_its_folds_is_not_flattered(show):
    show(old := noisy(300, 0), BY_HEART)
    model = widemargin.load("model")
    keys = "task target rows features metric cv_score baseline_score folds kernel support_vectors kkt_gap converged"
    summary = {key: model.summary[key] for key in [*keys.split(), "columns"]}
    widemargin.save(replace(model, held_out={}, summary=summary), "model")
    page = show(old[:-1], None)
    assert sections(page) == "outlook columns technical"
    assert f"{summary['cv_score']:.0%} right" in page.inner_text(".headline")
    assert sum(map(sum, matrix(show(noisy(100, 1), None)))) == 100


def test_a_version_1_file_gives_a_report(show):
    Path("model").write_bytes((Path(__file__).parent.parent / "model_files" / "v1-table.model").read_bytes())
    rows = {"size": [1.5, 9.5], "colour": ["red", "blue"], "day": "2024-01-02", "note": ["dry", "wet"]}
    target = widemargin.load("model").target.name
    assert matrix(show(pd.DataFrame(rows | {target: ["small", "large"]}), None)) == [[1, 0], [0, 1]]


def test_the_lead_tells_of_a_rare_class_and_of_doubts(show):
    frame = noisy(400, 2)
    frame["y"] = np.where(frame["signal"] > 1.4, "fraud", "ok")
    headline = show(frame, "--kernel linear").inner_text(".headline")
    pattern = r"between (\d+)% and (\d+)% of those that are 'fraud': it found (\d+) of (\d+)"
    low, high, found, rows = map(int, re.search(pattern, headline).groups())
    assert found > 0.9 * rows == 0.9 * (frame["y"] == "fraud").sum()
    # Wilson's bounds are the shares from which the count lies 1.96 standard errors.
    bounds = np.roots([rows + 1.96**2, -2 * found - 1.96**2, found**2 / rows])
    assert [low, high] == pytest.approx(100 * np.sort(bounds), abs=0.51)
    assert "'signal' seems to give the answer away" in headline
    page = show(frame.drop(columns="signal"), "--kernel linear")
    assert page.inner_text(".headline").startswith("This model is no better than guessing.")


def test_the_lead_tells_of_drift_and_of_a_missed_class_in_plain_words(show):
    frame = noisy(400, 2)
    years = np.tile(np.arange(2018, 2023), 80)
    level = 2 * years + np.random.default_rng(0).normal(0, 0.5, 400)
    lead = show(frame.assign(year=years, y=level), "--kernel linear --target y").inner_text("#outlook")
    assert "follows the general level" in lead
    assert "R\N{SUPERSCRIPT TWO}" not in lead
    frame.loc[::40, "y"] = "odd"
    for rows, options in (
        (frame, "--kernel linear --class-weight none"),
        (frame.assign(hum=frame["hum"] + 1), None),
    ):
        assert show(rows, options).inner_text("#outlook").count("never finds 'odd'") == 1


def test_a_file_with_little_to_show_does_not_condemn_the_model(show):
    frame = noisy(2000, 3)
    frame["y"] = np.where((frame["y"] == "high") & (frame["signal"] + frame["hum"] / 2 > 1.6), "fraud", "ok")
    of_folds, new = matrix(show(frame[:1000], "--kernel linear")), frame[1000:]
    for few in new[new["y"] == "ok"], new[:40]:
        page = show(few, None)
        assert matrix(page) == of_folds
        assert "no better" not in page.inner_text("#outlook")
    assert "no better" in show(new.assign(y=new["y"].to_numpy()[::-1]), None).inner_text(".headline")


def test_regression(show):
    page = show(FRAME.assign(y=(FRAME["signal"] ** 2).round().astype(str) + " kg"), "--kernel rbf")
    assert sections(page) == "outlook residuals importance boundary columns technical"
    assert re.fullmatch(
        r"On new rows, expect predictions to be off by [\d.]+ kg on average.*", page.inner_text(".headline")
    )
    assert "true y (kg)" in set(svg_of(page.locator("#residuals img").first).itertext())
    assert not re.search(
        "kernel|gamma|support vector|KKT|fold|R\N{SUPERSCRIPT TWO}", page.inner_text("#outlook")
    )


def test_outliers(show):
    page = show(FRAME, "--task outliers --nu 0.2")
    assert sections(page) == "outlook decisions importance boundary columns technical"
    flagged = np.sum(widemargin.load("model").predict(FRAME) == "outlier")
    assert f"flags {flagged} of this file's {N} rows" in page.inner_text(".headline")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_telling_words_of_each_class(show, kernel):
    topics = {"food": "lunch", "spam": "prize", "work": "meeting"}
    y = rng.choice(list(topics), N)
    texts = [f"{topics[label]} at the usual place {n}" for n, label in enumerate(y)]
    page = show(pd.DataFrame({"message": texts, "y": y}), f"--kernel {kernel} -C 10")
    assert all(f"point to {label}: {word}" in page.inner_text("#words") for label, word in topics.items())


def test_an_estimator_saved_from_python(show):
    y = np.arange(N) % 40
    widemargin.save(widemargin.SVC().fit(sparse.csr_matrix(FRAME), y), "model")
    assert sections(show(FRAME.assign(y=y), None)) == "outlook boundary technical"
    assert sections(show((FRAME + 0.001).assign(y=y), None)).startswith("outlook confusion")


def test_users_text_stays_text(show):
    name, labels = "<b>cost</b> in $ or $", ["<i>R&D</i>", "_{{ 1 + 1 }} 猫"]
    page = show(FRAME.rename(columns={"signal": name}).assign(y=np.where(IS_HIGH, *labels)), "-C 1 --gamma 1")
    assert [
        row[0][-len(label) :] for row, label in zip(cells(page, "classes"), labels, strict=True)
    ] == labels
    assert cells(page, "importance")[0][0] == name
    assert page.locator("main i, script, th b, span b").count() == 0
    assert name in set(svg_of(page.locator("#boundary img")).itertext())


@pytest.mark.parametrize(
    "labels",
    [
        ["非常满意并且愿意再次购" + last for last in "买卖租借"],
        [letter * 40 for letter in "mnop"],
        [f"kind {letter}" for letter in "abcdefghijkl"],
        [f"k{number:02}" for number in range(25)],
    ],
    ids=["Chinese", "long", "twelve", "many"],
)
def test_it_is_whole_and_legible_on_a_phone_and_in_print(show, labels):
    codes = np.arange(300) % len(labels)
    points = (
        np.column_stack([np.cos(codes), np.sin(codes) * 1e6]) * (1 + codes[:, None])
        + rng.normal(size=(300, 2)) / 9
    )
    frame = pd.DataFrame(points, columns=["a_name_" * 9, "up"]).assign(y=np.array(labels)[codes])
    page = show(frame, "--kernel rbf --no-probabilities")
    for part in "#legend", "#classes":
        assert all(label in page.inner_text(part) for label in labels)
    colours = page.locator("#legend span").evaluate_all("all => all.map(each => each.style.background)")
    assert len(set(colours)) == len(labels)
    # The second is A4 less its margins.
    for media, width in ("screen", 390), ("print", 700):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        faults = page.locator("main *").evaluate_all(
            """all => all.filter(each => each.getBoundingClientRect().right > innerWidth - (innerWidth < 400) * 8
                || each.scrollWidth > each.clientWidth + 1 && each.clientWidth
                || parseFloat(getComputedStyle(each).fontSize) < 12).map(each => each.outerHTML.slice(0, 80))"""
        )
        assert faults == []
        for image in page.locator("img").all():
            svg = svg_of(image)
            _, _, across, down = map(float, svg.get("viewBox").split())
            for text in svg.iter("{http://www.w3.org/2000/svg}text"):
                size = float(re.search(r"([\d.]+)px", text.get("style"))[1])
                assert size * image.bounding_box()["width"] / across >= 11
                assert 0 <= float(text.get("x", 0)) <= across
                assert 0 <= float(text.get("y", 0)) <= down


def test_one_column_that_becomes_two_features(show):
    levels = FRAME["signal"].astype(str).mask(FRAME["signal"] < 92, "ND")
    page = show(pd.DataFrame({"level": levels, "answer": np.where(IS_HIGH, "high", "low")}))
    assert widemargin.load("model").encoding.width == 2
    assert "What to expect" in page.inner_text("body")
