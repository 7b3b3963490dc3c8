"""Find and read the public data files."""

import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

Data = tuple[Any, np.ndarray]
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def read_libsvm(path: Path) -> Data:
    return load_svmlight_file(path)


def read_magic(path: Path) -> Data:
    table = np.loadtxt(path, delimiter=",", converters={10: lambda label: label == "g"})
    return table[:, :10], table[:, 10]


def read_abalone(path: Path) -> Data:
    table = np.loadtxt(path, delimiter=",", converters={0: lambda sex: "MFI".index(sex) + 1})
    return table[:, :8], table[:, 8]


def read_housing(path: Path) -> Data:
    table = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=range(9))
    table = table[~np.isnan(table).any(axis=1)]
    return table[:, :8], table[:, 8]


def read_arrays(path: Path) -> Data:
    with np.load(path) as arrays:
        return arrays["X"] if "X" in arrays else sparse.load_npz(path), arrays["y"]


def read_idx(path: Path, header_bytes: int) -> np.ndarray:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return np.frombuffer(file.read(), np.uint8, offset=header_bytes)


def read_fashion(path: Path) -> Data:
    labels = path.with_name(path.name.replace("images-idx3", "labels-idx1"))
    return read_idx(path, 16).reshape(-1, 28 * 28), read_idx(labels, 8)


@dataclass(frozen=True)
class Dataset:
    """A data set, as LIBSVM text called `name` or as one of the files in which it was published."""

    name: str
    n_rows: int
    originals: dict[str, Callable[[Path], Data]] = field(default_factory=dict)

    @property
    def readers(self) -> dict[str, Callable[[Path], Data]]:
        return self.originals | {self.name: read_libsvm}

    def find(self) -> tuple[Path, Callable[[Path], Data]]:
        root = Path(os.environ.get("WIDEMARGIN_DATA") or "data").expanduser()
        for folder in (root, root / "libsvm", root / "arrays", DEBIAN_FASHION):
            for name, reader in self.readers.items():
                for suffix in ("", ".gz", ".bz2"):
                    if (path := folder / (name + suffix)).is_file():
                        return path, reader
        raise FileNotFoundError(
            f"no {' or '.join(self.readers)} in {root} (set WIDEMARGIN_DATA; see docs/benchmarks.md)"
        )

    def read(self) -> Data:
        path, reader = self.find()
        X, y = reader(path)
        # Different data sets share names: the LIBSVM page's "housing" is Boston, not California.
        if len(y) != self.n_rows:
            raise ValueError(f"{path} has {len(y)} rows, not {self.n_rows}; see docs/benchmarks.md")
        return X, y


HEART = Dataset("heart_scale", 270)
SVMGUIDE1 = Dataset("svmguide1", 3089)
A9A = Dataset("a9a", 32561)
W8A = Dataset("w8a", 49749)
IJCNN1 = Dataset("ijcnn1", 49990)
COD_RNA = Dataset("cod-rna", 59535)
LETTER = Dataset("letter.scale", 15000)
SECTOR = Dataset("sector.scale", 6412)
ABALONE = Dataset("abalone", 4177, {"abalone.data": read_abalone})
REUTERS = Dataset("reuters_moneyfx", 7770, {"reuters.trn": read_libsvm})
MAGIC = Dataset("magic04", 19020, {"magic04.data": read_magic})
HOUSING = Dataset("housing", 20433, {"housing.csv": read_housing})
MAMMOGRAPHY = Dataset("mammography", 11183, {"23_mammography.npz": read_arrays})
COVTYPE = Dataset("covtype.libsvm.binary", 581012, {"covtype.npz": read_arrays})
NEWS20 = Dataset("news20-bydate", 18846, {"news20.npz": read_arrays})
MINILM = Dataset("news20-minilm", 11314, {"news20-minilm.npz": read_arrays})
FASHION = Dataset("fashion-mnist", 60000, {"train-images-idx3-ubyte": read_fashion})
