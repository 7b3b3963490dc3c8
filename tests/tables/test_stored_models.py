"""Table models in files and pickles.

Those in model_files/v2-tables were made by the release that introduced format version 2, from made-up data. They
stand for users' own: add to them, but never write them again.
"""

import copy
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin
from widemargin.tables.model import FORMAT_VERSION, TableModel
from widemargin.tables.table import Reading

FOLDER = Path(__file__).parent.parent / "model_files" / "v2-tables"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def assert_as_recorded(model, name):
    expected = dict(EXPECTED[name])
    rows = model.read(FOLDER / expected.pop("file"), Reading())
    for method, recorded in expected.items():
        assert getattr(model, method)(rows) == pytest.approx(np.array(recorded), abs=1e-9), method


def saved(model, path):
    widemargin.save(model, path)
    return path.read_bytes()


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("suffix", [".model", ".pickle"])
def test_a_released_model_opens_whole_and_survives_copying(name, suffix, tmp_path):
    path = FOLDER / f"{name}{suffix}"
    model = pickle.loads(path.read_bytes()) if suffix == ".pickle" else widemargin.load(path)
    contents = saved(widemargin.load(path.with_suffix(".model")), tmp_path / "model")
    for each in model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model):
        assert_as_recorded(each, name)
        assert saved(each, tmp_path / "model") == contents


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_names_no_other_class_of_the_tables_package(name):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(widemargin.load(FOLDER / f"{name}.model")))).load()
    assert {each for each in named if "tables" in each} == {"widemargin.tables.model.TableModel"}


def test_a_pickle_and_a_file_have_the_same_version(tmp_path):
    model = widemargin.load(FOLDER / "classes.model")
    document = json.loads(np.load(io.BytesIO(saved(model, tmp_path / "model")))["model.json"])
    assert model.__getstate__()["version"] == document["version"]


def test_a_pickle_of_a_newer_version_asks_for_an_upgrade(monkeypatch):
    model = widemargin.load(FOLDER / "classes.model")
    with monkeypatch.context() as patch:
        patch.setattr("widemargin.tables.model.FORMAT_VERSION", FORMAT_VERSION + 1)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=rf"newer widemargin .*version {FORMAT_VERSION + 1}\).*upgrade"):
        pickle.loads(stored)


def test_a_deep_copy_shares_nothing():
    model = widemargin.load(FOLDER / "classes.model")
    other = copy.deepcopy(model)
    other.summary.clear()
    other.encoding.features[-1].idf[:] = 1
    other.estimator.set_params(C=1234)
    assert model.summary["C"] == model.estimator.C
    assert_as_recorded(model, "classes")


@pytest.mark.parametrize("form", [np.array, lambda rows: pd.DataFrame(rows, columns=["a", "b"])])
def test_a_model_around_an_estimator_pickles(form):
    X = form([[0, 1], [1, 1], [4, 0], [5, 0]])
    model = TableModel.around(widemargin.SVC().fit(X, list("ppqq")))
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == list("ppqq")
