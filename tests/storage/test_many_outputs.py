"""Format version 3, which only models with a function for each class, label or output need."""

import json
import pickle
import zipfile
from pathlib import Path

import pytest
from many_outputs import KINDS, ours, problem, values
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from widemargin import SVC, SVCCV, load, save
from widemargin.storage.archive import read_archive, write_archive

STORED = Path(__file__).parents[1] / "model_files"


def fitted(kind):
    X, y = problem(kind, rows=30, features=3, outputs=3)
    model = ours(kind, **({"probability": True} if kind in KINDS[:2] else {}))
    return X, model.fit(X, sparse.csr_array(y) if kind == "multilabel" else y)


def document(model, path):
    save(model, path)
    return json.loads(zipfile.ZipFile(path).read("model.json"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_round_trip(kind, tmp_path):
    X, model = fitted(kind)
    assert document(model, tmp_path / "model")["version"] == model.__getstate__()["model_"][0] == 3
    for twin in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert twin.get_params() == model.get_params()
        assert_array_equal(values(twin, X), values(model, X))
        assert not (twin.predict(X) != model.predict(X)).sum()
        if kind in KINDS[:2]:
            assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_other_models_stay_in_version_1(tmp_path):
    X, y = problem("ovr", outputs=2)
    stored = document(model := SVC().fit(X, y), tmp_path / "model")
    assert stored["version"] == model.__getstate__()["model_"][0] == 1
    assert "multi_class" not in stored["parameters"]
    assert "scheme" not in stored["model"]
    # An older release would not know the parameter.
    assert document(ours("ovr").fit(X, y), tmp_path / "model")["version"] == 3


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("suffix", ["model", "pickle"])
def test_stored_models_still_open(kind, suffix):
    path = STORED / "v3" / f"{kind}.{suffix}"
    model = load(path) if suffix == "model" else pickle.loads(path.read_bytes())
    expected = json.loads((STORED / "v3" / "expected.json").read_text())
    for method, result in expected[kind].items():
        found = getattr(model, method)(expected["X"])
        if method == "predict" and kind != "svr":
            assert (found.toarray() if kind == "multilabel" else found).tolist() == result
        else:
            assert_allclose(found, result, atol=1e-10)


@pytest.mark.parametrize("name", ["svc-binary", "svccv-frame"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_older_pickles_refit(name):
    model = pickle.loads((STORED / "v1-pickles" / f"{name}.pickle").read_bytes())
    assert isinstance(model, SVC | SVCCV)
    assert model.get_params()["multi_class"] == "ovo"
    assert model.fit(*problem("ovr")).intercept_.shape == (6,)


@pytest.mark.parametrize(
    ("kind", "key", "change"),
    [
        ("ovr", "scheme", lambda _: "other"),
        ("ovr", "scheme", lambda _: "multilabel"),
        ("ovr", "coef", lambda coef: coef[:2]),
        ("multilabel", "scheme", lambda _: "outputs"),
        ("multilabel", "sigmoids", lambda sigmoids: sigmoids[:, :2]),
        ("svr", "scheme", lambda _: "multilabel"),
        ("svr", "intercept", lambda intercept: intercept[:2]),
    ],
)
def test_a_record_that_does_not_fit_together(kind, key, change, tmp_path):
    save(fitted(kind)[1], path := tmp_path / "model")
    contents = read_archive(path)
    contents["model"][key] = change(contents["model"][key])
    write_archive(path, contents)
    with pytest.raises(ValueError, match="damaged"):
        load(path)
