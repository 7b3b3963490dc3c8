"""Pickles that widemargin 0.1.0 made. They stand for users' own: add to them, but never write them again.

One whose name ends in "used" was pickled after it had predicted.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from widemargin import load, save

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
