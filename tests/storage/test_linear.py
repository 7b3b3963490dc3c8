"""LinearSVC and LinearSVR in model files and pickles."""

import json
import pickle
import pickletools
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import X3, values, y, y3
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError

from widemargin import LinearSVC, LinearSVCCV, LinearSVR, from_sklearn, load, save
from widemargin.storage.archive import read_archive, write_archive

STORED = Path(__file__).parents[1] / "model_files" / "v3"
FRAME = pd.DataFrame(X3, columns=list("abc"))
MODELS = {
    "binary": lambda: LinearSVC(loss="hinge", class_weight={0: 2}, probability=True).fit(X3, y),
    "probabilities": lambda: LinearSVC(probability=True).fit(X3, np.array(list("xyz"))[y3]),
    "no intercept": lambda: LinearSVC(fit_intercept=False).fit(X3, y3),
    "sparsified": lambda: LinearSVC(penalty="l1", C=0.05).fit(X3, y3).sparsify(),
    "crammer_singer": lambda: LinearSVC(multi_class="crammer_singer", C=0.01).fit(X3, y3),
    "binary crammer_singer": lambda: LinearSVC(multi_class="crammer_singer", C=0.01).fit(X3, y),
    "frame": lambda: LinearSVC().fit(FRAME, pd.Series(y3).map(str)),
    "imported": lambda: from_sklearn(svm.LinearSVC().fit(X3, y3)),
    "regressor": lambda: LinearSVR(epsilon=0.1).fit(sparse.csr_array(X3), y3),
    "regressor without intercept": lambda: LinearSVR(fit_intercept=False).fit(FRAME, y3),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_round_trip(kind, tmp_path):
    save(model := MODELS[kind](), path := tmp_path / "model")
    assert json.loads(zipfile.ZipFile(path).read("model.json"))["version"] == 3
    rows = FRAME if hasattr(model, "feature_names_in_") else X3
    for twin in load(path), pickle.loads(pickle.dumps(model)):
        assert type(twin) is type(model)
        assert vars(twin).keys() == vars(model).keys()
        for name, value in vars(model).items():
            found = getattr(twin, name)
            assert type(found) is type(value)
            assert_array_equal(
                *(each.toarray() if sparse.issparse(each) else each for each in (found, value))
            )
        assert_array_equal(values(twin, rows), values(model, rows))
        if hasattr(model, "predict_proba"):
            assert_array_equal(twin.predict_proba(rows), model.predict_proba(rows))


def test_a_loaded_model_warm_starts_without_its_multipliers(tmp_path):
    save(model := LinearSVC(loss="hinge", warm_start=True).fit(X3, y3), tmp_path / "model")
    twin = load(tmp_path / "model")
    assert not hasattr(twin, "_multipliers")
    assert twin.fit(X3, y3).duality_gap_ <= twin.tol
    assert_allclose(twin.coef_, model.coef_, atol=0.03)


def test_coefficients_that_a_user_set(tmp_path):
    model, path = LinearSVC().fit(X3, y), tmp_path / "model"
    for model.coef_ in [[1, 0, 2]], sparse.coo_array(np.float32([[1, 0, 2]])):
        model.intercept_ = 1
        save(model, path)
        assert_allclose(load(path).decision_function(X3), X3 @ [1, 0, 2] + 1)
    model.coef_ = np.ones((2, 3))
    with pytest.raises(ValueError, match="coef has shape"):
        save(model, tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(NotFittedError):
        save(LinearSVR(), tmp_path / "model")
    with pytest.raises(TypeError, match="best_estimator_"):
        save(LinearSVCCV(Cs=[1], cv=2).fit(X3, y), tmp_path / "model")
    with pytest.raises(TypeError, match=r"this is a sklearn\."):
        save(svm.LinearSVC().fit(X3, y), tmp_path / "model")


def test_a_pickle_names_only_the_class():
    stored = pickle.dumps(LinearSVC(probability=True, warm_start=True).fit(X3, y3))
    names = {text for _, text, _ in pickletools.genops(stored) if str(text).startswith("widemargin")}
    assert names == {"widemargin.estimators.linear"}


@pytest.mark.parametrize("name", ["linearsvc", "linearsvr"])
@pytest.mark.parametrize("suffix", ["model", "pickle"])
def test_stored_models_still_open(name, suffix):
    path = STORED / f"{name}.{suffix}"
    model = load(path) if suffix == "model" else pickle.loads(path.read_bytes())
    expected = json.loads((STORED / "linear-expected.json").read_text())
    rows = pd.DataFrame(expected["X"], columns=list("abc"))
    for method, result in expected[name].items():
        found = getattr(model, method)(rows)
        if found.dtype.kind == "f":
            assert_allclose(found, result, atol=1e-10)
        else:
            assert found.tolist() == result


@pytest.mark.parametrize(
    ("kind", "place", "change"),
    [
        ("binary", "model coef", lambda coef: coef[:, :2]),
        ("binary", "model coef", lambda coef: coef.astype(np.float32)),
        ("binary", "model coef", lambda coef: coef * np.nan),
        ("binary", "model intercept", lambda _: np.zeros(2)),
        ("binary", "attributes classes_", lambda _: np.arange(3)),
        ("binary", "attributes classes_", lambda _: np.arange(1)),
        ("binary", "parameters loss", lambda _: "other"),
        ("binary", "class", lambda _: "SVC"),
        ("no intercept", "model intercept", lambda _: np.inf),
        ("probabilities", "model sigmoids", lambda sigmoids: sigmoids[:, :2]),
        ("sparsified", "model coef indices", lambda indices: indices + 3),
        ("sparsified", "model coef indptr", lambda indptr: indptr[:-1]),
        ("sparsified", "model coef indptr", lambda indptr: indptr[[0, 0, 0, -1]] * [1, 1, 1, 2]),
        ("frame", "attributes feature_names_in_", lambda names: names[:2]),
        ("regressor", "model coef", lambda coef: coef[None]),
        ("regressor", "model sigmoids", lambda _: np.ones((2, 1))),
        ("regressor", "attributes n_features_in_", lambda _: 4),
    ],
)
def test_a_record_that_does_not_fit_together(kind, place, change, tmp_path):
    save(MODELS[kind](), path := tmp_path / "model")
    holder = contents = read_archive(path)
    *outer, key = place.split()
    for name in outer:
        holder = holder[name]
    holder[key] = change(holder[key])
    write_archive(path, contents)
    with pytest.raises(ValueError, match="damaged"):
        load(path)
