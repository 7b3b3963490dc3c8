import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, load, save
from widemargin.storage.archive import read_archive, write_archive

RELEASED_FILES = Path(__file__).parents[1] / "model_files"

rng = np.random.default_rng(0)
y = np.arange(30) % 3
X = (rng.normal(size=(30, 3)) + 2 * np.eye(3)[y]) * (rng.random((30, 3)) < 0.8)
words = np.array(["ant", "bée", "cat"])[y]
CSR, frame = sparse.csr_matrix(X), pd.DataFrame(X, columns=["a", "b c", "$array"])

CASES = {
    "binary": (SVC(), X, y > 0),
    "sparse matrix": (SVC(class_weight={0: 2, np.int64(1): np.float32(0.5)}), CSR, y),
    "sparse linear": (SVC(kernel="linear", max_time=np.inf), CSR, y * 1.0),
    "text labels": (SVC(class_weight={"ant": 2.0}, decision_function_shape="ovo"), X, words),
    "data frame": (
        SVC(class_weight={"bée": 3}, C=np.float64(2), n_jobs=np.int8(1)),
        frame,
        words.astype(object),
    ),
    "hard margin": (SVC(C=np.inf, gamma=5), X + np.arange(30)[:, None], y),
    "precomputed": (SVC(kernel="precomputed"), X @ X.T, y),
    "NuSVC": (NuSVC(kernel="poly", degree=2, coef0=1), X, y),
    "SVR": (SVR(), X, y),
    "no support vectors": (SVR(epsilon=10), CSR, y),
    "NuSVR": (NuSVR(kernel="sigmoid", gamma=0.01), X, y),
    "OneClassSVM": (OneClassSVM(), CSR, None),
    "SVDD": (SVDD(kernel="linear"), X, None),
}


def scores(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if sparse.issparse(expected):
        found, expected = found.toarray(), expected.toarray()
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def saved(path):
    save(SVC().fit(CSR, y), path)
    return path


@pytest.mark.parametrize("case", CASES)
def test_an_estimator_comes_back_the_same(path, case):
    estimator, rows, targets = CASES[case]
    save(estimator.fit(rows, targets), path)
    loaded = load(path)
    assert type(loaded) is type(estimator)
    assert repr(loaded.get_params()) == repr(estimator.get_params())
    assert vars(loaded).keys() == vars(estimator).keys()
    views = {"support_", "support_vectors_", "dual_coef_", "intercept_", "n_support_", "gamma_"}
    for name in views | vars(estimator).keys() - {"model_"}:
        assert_same(getattr(loaded, name), getattr(estimator, name))
    assert_same(scores(loaded, rows), scores(estimator, rows))
    assert_same(loaded.predict(rows), estimator.predict(rows))


def test_a_random_state_keeps_its_place(path):
    generator = np.random.RandomState(1)
    generator.normal()
    save(SVC(random_state=generator).fit(X, y), path)
    assert load(path).random_state.normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    save(load(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_json_and_numpy_alone_can_predict_from_the_file(path):
    estimator = SVC().fit(X, y > 0)
    save(estimator, path)
    with np.load(path, allow_pickle=False) as members:
        model = json.loads(members["model.json"])["model"]
        vectors, coef, bias = (
            members[model[key]["$array"]] for key in ["support_vectors", "coef", "intercept"]
        )
    kernel = np.exp(-model["kernel"]["gamma"] * ((X[:, None] - vectors) ** 2).sum(axis=2))
    np.testing.assert_allclose(kernel @ coef[0] + bias, estimator.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("name", ["svc-frame", "nusvc-sparse", "svr", "svdd"])
def test_files_of_version_1_still_open(name):
    """These files stand for users' saved models: add to them, but never write them again."""
    expected = json.loads((RELEASED_FILES / "v1-expected.json").read_text(encoding="utf-8"))[name]
    estimator = load(RELEASED_FILES / f"v1-{name}.model")
    rows = (
        pd.DataFrame(expected["rows"], columns=expected["columns"])
        if expected["columns"]
        else expected["rows"]
    )
    assert type(estimator).__name__ == expected["class"]
    np.testing.assert_allclose(scores(estimator, rows), expected["scores"], atol=1e-9)
    assert estimator.predict(rows).tolist() == pytest.approx(expected["predictions"], abs=1e-9)


class Custom(SVC):
    pass


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: SVC(kernel=lambda a, b: a @ b.T).fit(X, y), ValueError, "kernel that is a Python function"),
        (lambda: SVC(class_weight={object(): 1, 0: 1, 1: 1, 2: 1}).fit(X, y), ValueError, "class_weight"),
        (SVC, NotFittedError, "not fitted"),
        (lambda: svm.SVC().fit(X, y), TypeError, "this is a sklearn"),
        (lambda: Custom().fit(X, y), TypeError, "Custom"),
    ],
)
def test_what_cannot_be_held_is_refused_and_nothing_is_written(path, make, error, message):
    estimator = make()
    with pytest.raises(error, match=message):
        save(estimator, path)
    assert not list(path.parent.iterdir())


def test_any_cut_or_changed_byte_is_refused_or_harmless(saved):
    intact, expected = saved.read_bytes(), load(saved).decision_function(X)
    refusals = []
    for at in range(0, len(intact), 23):
        for damaged in intact[:at], intact[:at] + bytes([intact[at] ^ 0x41]) + intact[at + 1 :]:
            saved.write_bytes(damaged)
            try:
                assert_same(load(saved).decision_function(X), expected)
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > len(intact) / 23
    assert all("not a widemargin model file" in refusal for refusal in refusals)


def replace_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def test_a_newer_version_asks_for_an_upgrade(saved):
    replace_member(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 4}))
    with pytest.raises(ValueError, match=r"newer widemargin .*version 4.*upgrade"):
        load(saved)


def test_pickles_are_never_opened(saved):
    objects = io.BytesIO()
    np.save(objects, np.array([0, 1, 2], object))
    replace_member(saved, "0.npy", lambda _: objects.getvalue())
    with pytest.raises(ValueError, match=r"damaged.*pickle"):
        load(saved)
    saved.write_bytes(pickle.dumps(SVC()))
    with pytest.raises(ValueError, match="not a widemargin model file"):
        load(saved)


@pytest.mark.parametrize(
    ("place", "change", "fault"),
    [
        ("class", lambda _: "Popen", "'Popen' is unknown"),
        ("parameters/n_jobs", lambda _: "two", "n_jobs"),
        ("attributes", lambda old: old | {"predict": 1}, "attribute's name"),
        ("attributes", lambda _: {}, "'n_features_in_' is missing"),
        ("attributes/n_features_in_", lambda _: 2, "indices do not fit"),
        ("attributes/classes_", lambda old: old[:2], "classes_"),
        ("model/kernel/function", lambda _: "spline", "'spline' is unknown"),
        ("model/kernel/gamma", lambda _: np.nan, "out of range"),
        ("model/coef", lambda old: old[:, 1:], "coef has shape"),
        ("model/coef", lambda old: old.astype(np.float32), "float64"),
        ("model/intercept", lambda old: old + np.inf, "not finite"),
        ("model/class_sizes", lambda old: old + 1, "class_sizes"),
        ("model/sphere", lambda _: True, "sphere"),
        ("model/support_vectors", lambda _: np.zeros((2, 3)), "support_vectors has shape"),
        ("model/support_vectors/indices", lambda old: old + 1, "indices do not fit"),
        ("model/support_vectors/indices", lambda old: old - 1, "0 or more"),
        ("model/support_vectors/indices", lambda old: old * 0, "repeated"),
        ("model/support_vectors/indptr", lambda old: np.r_[0, 10**9, old[2:]], "indptr"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(saved, place, change, fault):
    parent = contents = read_archive(saved)
    *keys, last = place.split("/")
    for key in keys:
        parent = parent[key]
    parent[last] = change(parent[last])
    write_archive(saved, contents)
    with pytest.raises(ValueError, match=f"damaged.*{fault}"):
        load(saved)
