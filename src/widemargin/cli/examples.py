"""Small data files to try the commands on, from the sets that come with scikit-learn."""

import csv
import io
from pathlib import Path
from typing import Any

from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from widemargin.files import write_atomically


def write_examples(folder: Path) -> list[str]:
    """The files' names. A file that is there already with other contents is never replaced."""
    contents = {**_wine_tables(), **_cancer_in_libsvm_text()}
    for name, content in contents.items():
        if (path := folder / name).exists() and path.read_bytes() != content:
            raise ValueError(f"{path} exists, and would be overwritten. Give --files another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        with write_atomically(folder / name) as file:
            file.write(content)
    return list(contents)


def _divided(X: Any, y: Any) -> list[tuple[Any, Any]]:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    return [(X_train, y_train), (X_test, y_test)]


def _wine_tables() -> dict[str, bytes]:
    wine, files = load_wine(), {}
    for name, (X, y) in zip(["wine.csv", "new-wine.csv"], _divided(wine.data, wine.target), strict=True):
        text = io.StringIO()
        rows = [[*row, "ABC"[label]] for row, label in zip(X.tolist(), y, strict=True)]
        csv.writer(text, lineterminator="\n").writerows([[*wine.feature_names, "cultivar"], *rows])
        files[name] = text.getvalue().encode()
    return files


def _cancer_in_libsvm_text() -> dict[str, bytes]:
    (X, y), files = load_breast_cancer(return_X_y=True), {}
    for name, part in zip(["train.txt", "test.txt"], _divided(minmax_scale(X).round(4), y), strict=True):
        dump_svmlight_file(*part, text := io.BytesIO(), zero_based=False)
        files[name] = text.getvalue()
    return files
