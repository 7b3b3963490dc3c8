"""Repeat the experiments of *Machine Learning in Action*, chapter 6, on the book's own files."""

import argparse
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np

from widemargin import SVC
from widemargin.textbook import load_dataset, smo_platt, smo_simple

FILES = ("testSet.txt", "testSetRBF.txt", "testSetRBF2.txt", "digits.zip")
C, TOL = 200, 1e-4
ROW = "{:<12}{:<11}{:<11}{:>16}{:>17}{:>13}"


def load_digits(archive, folder):
    """Ones (+1) and nines (-1). Each is 32 lines of 32 zeros and ones, in a file named for its digit."""
    X, y = [], []
    with zipfile.ZipFile(archive) as files:
        for path in sorted(map(PurePosixPath, files.namelist())):
            if path.parent.name == folder and path.name.startswith(("1_", "9_")):
                X.append([int(pixel) for pixel in "".join(files.read(str(path)).decode().split())])
                y.append(1 if path.name.startswith("1_") else -1)
    return np.array(X, dtype=float), np.array(y)


def first_run(folder, seed):
    X, y = load_dataset(folder / "testSet.txt")
    simple = smo_simple(X, y, C=0.6, tol=0.001, max_passes=40, random_state=seed)
    platt = smo_platt(X, y, C=0.6, tol=0.001, random_state=seed)
    for name, result in [("smo_simple", simple), ("smo_platt", platt)]:
        b, alphas = result
        print(f"{name} on testSet.txt, C=0.6, tol=0.001")
        for row in result.support:
            print(f"  row {row:2}  point {X[row].tolist()}  label {y[row]:+.0f}  alpha {alphas[row]:.5f}")
        print(f"  w {result.w.round(4).tolist()}  b {b:.4f}")
        print(f"  objective {result.objective:.6f}  gap {result.gap:.2g}\n")


def experiment(name, train, test, sigma, seed):
    # The book writes its RBF kernel as exp(-|x - z|^2 / sigma^2).
    kernel = {"kernel": "rbf", "gamma": 1 / sigma**2} if sigma else {"kernel": "linear"}
    platt = smo_platt(*train, C, TOL, **kernel, random_state=seed)
    engine = SVC(C=C, tol=TOL, **kernel).fit(*train)
    for solver, model, support in [("smo_platt", platt, platt.support), ("SVC", engine, engine.support_)]:
        train_errors, test_errors = (np.count_nonzero(model.predict(X) != y) for X, y in (train, test))
        figures = len(support), train_errors, f"{test_errors} of {len(test[1])}"
        print(ROW.format(name, f"sigma {sigma}" if sigma else "linear", solver, *figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(FILES)}")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, seed = arguments.folder, arguments.seed
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        parser.error(f"{folder} lacks {', '.join(missing)}")

    first_run(folder, seed)
    rings = [load_dataset(folder / name) for name in ("testSetRBF.txt", "testSetRBF2.txt")]
    digits = [load_digits(folder / "digits.zip", part) for part in ("trainingDigits", "testDigits")]
    print(ROW.format("data", "kernel", "solver", "support vectors", "training errors", "test errors"))
    experiment("testSetRBF", *rings, 1.3, seed)
    experiment("testSetRBF", *rings, 0.1, seed)
    experiment("digits", *digits, 10, seed)
    experiment("digits", *digits, None, seed)


if __name__ == "__main__":
    main()
