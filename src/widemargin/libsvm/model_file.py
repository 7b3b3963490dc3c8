"""LIBSVM's model format: a header of named lines, the line `SV`, and a support vector a line."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.files import FilePath, naming, read_text, write_atomically
from widemargin.kernels.functions import USES_GAMMA, Kernel
from widemargin.libsvm.data import MAX_INDEX, parse_libsvm
from widemargin.libsvm.fields import parse_number, quoted, require_ending
from widemargin.libsvm.machine import (
    CLASSIFIERS,
    KERNELS,
    N_MARKS,
    REGRESSORS,
    SVM_TYPES,
    Machine,
    is_label,
)
from widemargin.libsvm.rows import batches, format_rows
from widemargin.model import Model

_KERNEL_TYPES = tuple("polynomial" if name == "poly" else name for name in KERNELS)
_USES_COEF0 = ("poly", "sigmoid")
_KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv"),
    *("rho", "label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


def write_model(machine: Machine, path: FilePath) -> None:
    with write_atomically(path) as file:
        file.writelines(part.encode() for part in _format_model(machine))


def read_model(path: FilePath) -> Machine:
    text = read_text(path)
    with naming(path):
        return _parse_model(text.split("\n"))


def _spell(values: Iterable[Any]) -> list[str]:
    # Adding 0 turns -0 into 0.
    return [value if isinstance(value, str) else f"{value + 0:.17g}" for value in values]


def _format_model(machine: Machine) -> Iterator[str]:
    model, kernel, sign = machine.model, machine.model.kernel, machine.model.scheme.first_sign
    slopes, offsets = (machine.error_scale, None) if model.sigmoids is None else model.sigmoids
    header = (
        machine.svm_type,
        _KERNEL_TYPES[KERNELS.index(str(kernel.function))],
        kernel.degree if kernel.function == "poly" else None,
        kernel.gamma if kernel.function in USES_GAMMA else None,
        kernel.coef0 if kernel.function in _USES_COEF0 else None,
        2 if machine.labels is None else len(machine.labels),
        len(model.support),
        -sign * model.intercept,
        machine.labels,
        slopes,
        offsets,
        machine.marks,
        None if machine.labels is None else model.class_sizes,
    )
    for keyword, values in zip(_KEYWORDS, header, strict=True):
        if values is not None:
            yield " ".join([keyword, *_spell(np.ravel(values).tolist())]) + "\n"
    yield "SV\n"

    count = len(model.support)
    if kernel.is_precomputed:
        vectors = sparse.csr_matrix(model.support[:, None] + 1)
    else:
        vectors = sparse.csr_matrix(model.support_vectors)
    for rows in batches(count, len(model.coef) + vectors.nnz / max(count, 1)):
        heads = [" ".join(_spell(coef)) for coef in (sign * model.coef[:, rows].T).tolist()]
        # The shortest digits that read back exactly, which are LIBSVM's own wherever its eight are enough.
        yield format_rows(heads, vectors[rows], "%r").replace(".0 ", " ")


class _Header:
    def __init__(self, lines: list[str]) -> None:
        self._entries: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(lines, 1):
            keyword, *words = line.split() or [""]
            if keyword == "SV":
                self.length = number
                return
            if keyword and keyword not in _KEYWORDS:
                raise ValueError(f"line {number}: {quoted(keyword)} has no place in a LIBSVM model file.")
            self._entries[keyword] = number, words
        raise ValueError("there is no line 'SV', so this is not a whole LIBSVM model file.")

    def __contains__(self, keyword: str) -> bool:
        return keyword in self._entries

    def require(self, holds: Any, keyword: str, what: str) -> None:
        if not holds:
            raise ValueError(f"line {self._entries[keyword][0]}: {keyword} must be {what}.")

    def _words(self, keyword: str, count: int) -> list[str]:
        if keyword not in self:
            raise ValueError(f"the model has no {keyword} line.")
        words = self._entries[keyword][1]
        self.require(len(words) == count, keyword, f"followed by {count} value(s), not {len(words)}")
        return words

    def choice(self, keyword: str, names: tuple[str, ...]) -> int:
        [word] = self._words(keyword, 1)
        self.require(word in names, keyword, f"one of {', '.join(names)}")
        return names.index(word)

    def numbers(self, keyword: str, count: int) -> Vector:
        words = self._words(keyword, count)
        role = f"line {self._entries[keyword][0]}: {keyword}"
        return np.array([parse_number(word, role) for word in words])

    def counts(self, keyword: str, count: int) -> Indices:
        numbers = self.numbers(keyword, count)
        self.require((is_label(numbers) & (numbers >= 0)).all(), keyword, "whole and not negative")
        return numbers.astype(np.intp)


def _parse_kernel(header: _Header) -> Kernel:
    function = KERNELS[header.choice("kernel_type", _KERNEL_TYPES)]
    gamma = header.numbers("gamma", 1).item() if function in USES_GAMMA else 0.0
    header.require(gamma >= 0, "gamma", "0 or more")
    coef0 = header.numbers("coef0", 1).item() if function in _USES_COEF0 else 0.0
    return Kernel(function, gamma, coef0, header.counts("degree", 1).item() if function == "poly" else 3)


def _parse_model(lines: list[str]) -> Machine:
    header = _Header(lines)
    require_ending(lines)
    svm_type, kernel = SVM_TYPES[header.choice("svm_type", SVM_TYPES)], _parse_kernel(header)
    n_classes, total = header.counts("nr_class", 1).item(), header.counts("total_sv", 1).item()
    labels, sizes, sigmoids, error_scale, marks = None, np.array([total]), None, None, None
    if svm_type in CLASSIFIERS:
        header.require(n_classes > 0, "nr_class", "1 or more")
        labels, sizes = header.numbers("label", n_classes), header.counts("nr_sv", n_classes)
        header.require(
            is_label(labels).all() and len(set(labels)) == n_classes, "label", "distinct whole numbers"
        )
        header.require(sizes.sum() == total, "nr_sv", f"counts that add up to total_sv, {total}")
        labels = labels.astype(np.int64)
        if "probA" in header:
            sigmoids = np.array(
                [header.numbers(name, math.comb(n_classes, 2)) for name in ("probA", "probB")]
            )
    else:
        header.require(n_classes == 2, "nr_class", f"2 for {svm_type}")
        if svm_type in REGRESSORS and "probA" in header:
            error_scale = header.numbers("probA", 1).item()
        elif svm_type == "one_class" and "prob_density_marks" in header:
            marks = header.numbers("prob_density_marks", N_MARKS)
    rho = header.numbers("rho", math.comb(n_classes, 2))

    coef, vectors = _parse_vectors(lines, header.length, n_classes - 1)
    if vectors.shape[0] != total:
        raise ValueError(f"total_sv is {total}, but {vectors.shape[0]} support vectors follow.")
    support: Array = np.arange(total)
    if kernel.is_precomputed:
        serials, vectors = vectors[:, 0].toarray().ravel(), np.empty((0, 0))
        if not (is_label(serials) & (serials >= 1) & (serials <= MAX_INDEX)).all():
            raise ValueError("with a precomputed kernel, each support vector must be 0:serial_number.")
        support = serials.astype(np.intp) - 1
    model = Model(kernel, vectors, support, coef, -rho, sizes, sigmoids=sigmoids)
    model = dataclasses.replace(
        model, coef=model.scheme.first_sign * coef, intercept=model.scheme.first_sign * -rho
    )
    return Machine(svm_type, model, labels, error_scale, marks)


def _parse_vectors(lines: list[str], start: int, n_coef: int) -> tuple[Vector, Rows]:
    """What follows each line's coefficients goes to the data reader, on a line of the same number."""
    coef, data = [], [""] * len(lines)
    for place in range(start, len(lines)):
        if words := lines[place].split(None, n_coef):
            words += [""] * (n_coef + 1 - len(words))
            data[place] = "0 " + words.pop()
            role = f"line {place + 1}: a coefficient"
            coef.append([0.0 if word == "0" else parse_number(word, role) for word in words])
    vectors = parse_libsvm("\n".join(data), first_index=0).X
    return np.array(coef).reshape(len(coef), n_coef).T.copy(), vectors
