"""What `help()`, an editor and a notebook show for each public name."""

import ast
import dataclasses
import doctest
import inspect
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate
from sklearn.base import BaseEstimator, estimator_html_repr
from sklearn.datasets import load_iris

import widemargin
from widemargin import textbook
from widemargin.kernels.functions import Kernel
from widemargin.tables import read_examples
from widemargin.tables.model import TableModel

ROOT = Path(__file__).parents[1]


def is_ours(value):
    return callable(value) and (getattr(value, "__module__", None) or "").startswith("widemargin.")


def path_of(value):
    return f"{value.__module__}.{value.__qualname__}"


def each(values):
    return pytest.mark.parametrize("value", values, ids=lambda value: value.__qualname__)


def section(value, title):
    return {entry.name: entry for entry in NumpyDocString(inspect.getdoc(value))[title]}


# Every check below follows from this list.
PUBLIC = [
    *filter(is_ours, (getattr(widemargin, name) for name in widemargin.__all__)),
    *filter(is_ours, (getattr(textbook, name) for name in textbook.__all__)),
    TableModel,
    read_examples,
]
CLASSES = list(filter(inspect.isclass, PUBLIC))
ESTIMATORS = [cls for cls in CLASSES if issubclass(cls, BaseEstimator)]
METHODS = sorted(
    {
        inspect.unwrap(method)
        for cls in CLASSES
        for name, method in inspect.getmembers(cls, is_ours)
        if not name.startswith("_") and not inspect.isclass(method)
    },
    key=path_of,
)
# Users build a kernel, but its methods are the engine's.
PUBLIC.append(Kernel)


@each(PUBLIC)
def test_the_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(value.__doc__, {}, value.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


@each(PUBLIC + METHODS)
def test_numpydoc_finds_no_fault(value):
    # An extended summary is optional, and so are a method's See Also and example.
    allowed = {"ES01", "SA01", "EX01"} if value in METHODS else {"ES01"}
    if dataclasses.is_dataclass(value) and not section(value, "Parameters"):
        # A record that users read and never build lists its fields as attributes.
        assert {field.name for field in dataclasses.fields(value)} <= section(value, "Attributes").keys()
        allowed.add("PR01")
    assert [error for error in validate(path_of(value))["errors"] if error[0] not in allowed] == []


@each(PUBLIC + METHODS)
def test_the_defaults_are_the_signatures(value):
    parameters = inspect.signature(value).parameters
    for name, entry in section(value, "Parameters").items():
        default = parameters[name].default
        if dataclasses.is_dataclass(value) and callable(
            make := value.__dataclass_fields__[name].default_factory
        ):
            default = make()
        stated = [ast.literal_eval(text) for text in entry.type.split(", default=")[1:]]
        assert stated == ([] if default is inspect.Parameter.empty else [default]), name


@each(ESTIMATORS)
def test_the_attributes_are_those_of_a_fitted_estimator(value):
    X, y = load_iris(return_X_y=True)
    # The linear kernel has `coef_`, and a data frame gives `feature_names_in_`.
    has_kernel = hasattr(value(), "kernel")
    fitted = (value(kernel="linear") if has_kernel else value()).fit(pd.DataFrame(X, columns=list("abcd")), y)
    # A search also answers for its best model.
    model = getattr(fitted, "best_estimator_", fitted)
    names = {name for name in dir(fitted) + dir(model) if re.fullmatch("[a-z].*_", name)}
    attributes = section(value, "Attributes")
    assert attributes.keys() == {name for name in names if hasattr(fitted, name)}

    sizes = {"n_features": 4, "n_features_in_": 4, "n_classes": 3, "n_pairs": 3}
    sizes |= {"n_functions": 3, "n_outputs": 1, "n_SV": len(model.support_) if has_kernel else None}
    for name, entry in attributes.items():
        if entry.type.startswith("int or "):
            assert isinstance(getattr(fitted, name), int), name
        elif (shape := entry.type.partition(" of shape ")[2]) and getattr(fitted, name).size:
            # The usual shape comes first, except that a linear classifier's starts with that for two classes.
            shapes = shape.split(" or ")[: 1 if has_kernel else 2]
            assert getattr(fitted, name).shape in [eval(one, sizes) for one in shapes], name


@each(ESTIMATORS)
def test_a_notebook_shows_our_text_and_links_only_to_the_guide(value):
    page = estimator_html_repr(value())
    assert "The number of threads that fit and predict" in page
    links = set(re.findall('href="([^"#]*)', page))
    assert links == {"https://scikit-learn.org/stable/modules/svm.html"}


def test_the_estimators_load_without_docstrings():
    code = "import widemargin; widemargin.SVCCV(); print(widemargin.SVC.__doc__)"
    done = subprocess.run([sys.executable, "-OO", "-c", code], capture_output=True, text=True)
    assert done.stdout == "None\n", done.stderr


def test_a_wheel_holds_the_whole_docstrings_and_the_same_code(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        for value in PUBLIC + METHODS:
            file = Path(inspect.getfile(inspect.unwrap(value)))
            name = file.relative_to(Path(widemargin.__file__).parents[1]).as_posix()
            node = module = ast.parse(archive.read(name))
            for part in value.__qualname__.split("."):
                node = next(child for child in node.body if getattr(child, "name", None) == part)
            assert ast.get_docstring(node) == inspect.getdoc(value)
            assert code_of(module) == code_of(ast.parse(file.read_bytes()))


def code_of(module):
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "documented":
            node.args = []
    return ast.dump(module)
