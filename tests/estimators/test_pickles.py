"""What a pickle holds, and the pickles that widemargin 0.1.0 made.

Those stand for users' own: add to them, but never write them again. One whose name ends in "used" was pickled
after it had predicted.
"""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import ESTIMATORS, X3, values, y3
from scipy import sparse
from sklearn.base import clone

from widemargin import SVC, SVCCV, SVRCV, load, save
from widemargin.estimators import base

pytestmark = [
    # A search with a transformer holds two of scikit-learn's own objects, which note the version that made them.
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:.*'pink'"),
]

FOLDER = Path(__file__).parents[1] / "model_files" / "v1-pickles"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
FORMS = {
    "array": np.array,
    "sparse": sparse.csr_matrix,
    "frame": lambda rows: pd.DataFrame(rows, columns=["a", "b", "c"]),
    "columns": dict,
}


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_as_recorded(model, name):
    expected = EXPECTED[name]
    rows = FORMS[expected["form"]](expected["rows"])
    found = {method: getattr(model, method)(rows) for method in expected["outputs"]}
    found |= {attribute: getattr(model, attribute) for attribute in expected["attributes"]}
    assert type(model).__name__ == expected["class"]
    for key, recorded in (expected["outputs"] | expected["attributes"]).items():
        if np.asarray(recorded).dtype.kind == "f":
            np.testing.assert_allclose(found[key], recorded, rtol=0, atol=1e-9, err_msg=key)
        else:
            assert np.asarray(found[key]).tolist() == recorded, key


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_opens_and_predicts_as_recorded(name):
    model = unpickled(name)
    assert_as_recorded(model, name)
    assert_as_recorded(pickle.loads(pickle.dumps(model)), name)


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.startswith("table")])
def test_an_unpickled_estimator_has_every_parameter_of_today(name):
    model = unpickled(name)
    assert repr(clone(model)) == repr(model)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "cv" not in name])
def test_an_unpickled_model_can_be_saved(name, tmp_path):
    save(unpickled(name), tmp_path / "model")
    assert_as_recorded(load(tmp_path / "model"), name)


GRID = {"Cs": [1, 3], "gammas": [0.3], "cv": 2}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "estimator",
    [
        *(Estimator() for Estimator in ESTIMATORS),
        SVC(kernel="linear", probability=True, warm_start=True),
        SVCCV(**GRID),
        SVCCV(**GRID, scoring=["accuracy", "f1_macro"], refit="f1_macro", class_weight="balanced"),
        SVRCV(cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_pickle_names_no_class_of_ours_but_the_estimators(estimator, container):
    model, named = clone(estimator).fit(container(X3), y3), set()
    expected = values(model, X3)

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.update([name] if module.startswith("widemargin") else [])
            return super().find_class(module, name)

    twin = Recorder(io.BytesIO(pickle.dumps(model))).load()
    assert named == {type(one).__name__ for one in (model, getattr(model, "best_estimator_", model))}
    np.testing.assert_array_equal(values(twin, X3), expected)


def test_a_pickle_from_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "version_of", lambda record: base.RECORD_VERSION + 1)
        later = pickle.dumps(SVC().fit(X3, y3))
    with pytest.raises(ValueError, match="newer widemargin"):
        pickle.loads(later)
