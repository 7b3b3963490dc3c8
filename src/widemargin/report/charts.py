"""The report's charts, each as an image that a page can hold within itself."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from widemargin.arrays import Array, Rows, Vector
from widemargin.report.importance import dense
from widemargin.report.search_plot import plot_search
from widemargin.tables.cells import spell
from widemargin.tables.features import Date
from widemargin.tables.model import TableModel
from widemargin.tables.scores import as_labels

MAX_POINTS = 2000
_BLUE, _ORANGE, _INK = "#2171b5", "#d9660b", "#1c2430"
_STYLE: Any = {
    # Users' text is not mathematics, and the browser has fonts for more scripts than Matplotlib does.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "widemargin",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextlib.contextmanager
def _axes(width: float = 5.4, height: float = 3.9) -> Iterator[Any]:
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure((width, height), layout="constrained").subplots()


def _image(ax: Any) -> str:
    svg = io.BytesIO()
    ax.figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _short(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "\N{HORIZONTAL ELLIPSIS}"


def _some(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MAX_POINTS]


def tuning_surface(trials: list[dict[str, Any]]) -> str:
    """`trials` are those of one kernel."""
    scores = np.array([trial["score"] for trial in trials])
    results = {"params": [trial["params"] for trial in trials], "mean_test_score": scores}
    search = SimpleNamespace(
        cv_results_=results, best_index_=np.nanargmax(scores), best_score_=np.nanmax(scores)
    )
    with _axes() as ax:
        return _image(plot_search(search, ax))


def predicted_against_true(predictions: Vector, truth: Vector) -> str:
    rows = _some(len(truth))
    with _axes() as ax:
        ax.scatter(
            truth[rows], predictions[rows], s=10, alpha=0.5, color=_BLUE, linewidths=0, rasterized=True
        )
        ax.axline((truth[0], truth[0]), slope=1, color=_INK, linewidth=1)
        ax.set(xlabel="true", ylabel="predicted")
        return _image(ax)


def residuals(predictions: Vector, truth: Vector) -> str:
    rows = _some(len(truth))
    with _axes() as ax:
        errors = (truth - predictions)[rows]
        ax.scatter(predictions[rows], errors, s=10, alpha=0.5, color=_BLUE, linewidths=0, rasterized=True)
        ax.axhline(0, color=_INK, linewidth=1)
        ax.set(xlabel="predicted", ylabel="true less predicted")
        return _image(ax)


def decision_histogram(values: Vector) -> str:
    with _axes() as ax:
        step = max(np.ptp(values), np.abs(values).max(), 1e-9) / 40
        edges = step * np.arange(np.floor(values.min() / step), np.floor(values.max() / step) + 2)
        parts = [values[values >= 0], values[values < 0]]
        ax.hist(parts, edges, stacked=True, color=[_BLUE, _ORANGE], label=["inlier", "outlier"])
        ax.set(xlabel="decision value", ylabel="rows")
        ax.legend(frameon=False)
        return _image(ax)


def confusion_image(matrix: list[list[int]]) -> str:
    counts = np.array(matrix)
    with _axes() as ax:
        image = ax.imshow(
            counts / counts.sum(axis=1, keepdims=True).clip(1), cmap="Blues", interpolation="none"
        )
        ax.figure.colorbar(image, label="share of the true class")
        ax.set(xlabel="predicted class, in order", ylabel="true class, in order")
        return _image(ax)


def boundary(model: TableModel, X: Rows, truth: Array | None) -> str:
    """For a model of two numbers: its predictions over the plane, the file's rows, and the support vectors."""
    features: Any = model.encoding.features
    rows = _some(X.shape[0])
    points, vectors = dense(X[rows]), dense(model.estimator.support_vectors_)
    both = np.vstack([points, vectors])
    margin = np.where(np.ptp(both, axis=0) > 0, 0.06 * np.ptp(both, axis=0), 1)
    mesh = np.stack(
        np.meshgrid(*np.linspace(both.min(axis=0) - margin, both.max(axis=0) + margin, 220).T), -1
    )
    grid, shape = mesh.reshape(-1, 2), mesh.shape[:2]

    def placed(encoded: Array) -> list[Array]:
        return [encoded[..., at] * feature.scale + feature.centre for at, feature in enumerate(features)]

    with _axes(7.5, 5) as ax:
        marks = {"s": 20, "edgecolors": "white", "linewidths": 0.5, "zorder": 3}
        predictions = model.predict_encoded(grid)
        if truth is not None and model.task == "regression":
            colours = {"vmin": truth.min(), "vmax": truth.max(), "cmap": "viridis"}
            ax.pcolormesh(*placed(mesh), predictions.reshape(shape), rasterized=True, **colours)
            dots = ax.scatter(*placed(points), c=truth[rows], **marks, **colours)
            ax.figure.colorbar(dots, label=_short(model.target.name or "target"))
            handles, names = [], []
        else:
            names = ["inlier", "outlier"] if truth is None else list(map(spell, model.classes_.tolist()))
            labels = model.predict_encoded(points) if truth is None else truth[rows]
            palette = [matplotlib.colormaps["tab10"](at % 10) for at in range(len(names))]
            position = {name: at for at, name in enumerate(names)}
            regions = np.reshape([position[label] for label in as_labels(predictions)], shape)
            pale = ListedColormap(0.82 + 0.18 * np.array(palette))
            ax.pcolormesh(
                *placed(mesh), regions, cmap=pale, vmin=-0.5, vmax=len(names) - 0.5, rasterized=True
            )
            handles = [
                ax.scatter(*placed(points[labels == name]), color=colour, **marks)
                for name, colour in zip(names, palette, strict=True)
            ]
            if len(names) == 2:
                values = model.estimator.decision_function(grid).reshape(shape)
                for level in [0] if truth is None else [-1, 0, 1]:
                    style = {"linestyles": "dashed", "linewidths": 0.7} if level else {"linewidths": 1.5}
                    ax.contour(*placed(mesh), values, [level], colors=_INK, **style)
        rings = placed(vectors[_some(len(vectors))[: MAX_POINTS // 4]])
        ringed = ax.scatter(*rings, s=64, facecolors="none", edgecolors=_INK, linewidths=0.6, zorder=2.5)
        legend = [*map(_short, names[:10]), "support vector"]
        ax.figure.legend([*handles[:10], ringed], legend, loc="outside upper center", ncols=4, frameon=False)
        for axis, feature in zip((ax.xaxis, ax.yaxis), features, strict=True):
            axis.set_label_text(_short(feature.name))
            if isinstance(feature, Date):
                axis.axis_date()
        return _image(ax)
