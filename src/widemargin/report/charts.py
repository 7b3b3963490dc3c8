"""The report's charts, each as an image that a page can hold within itself."""

import base64
import contextlib
import io
import textwrap
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap, hsv_to_rgb, to_hex, to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter, MaxNLocator
from rich.cells import cell_len

from widemargin.arrays import Array, Rows, Vector
from widemargin.report.search_plot import plot_search
from widemargin.report.wording import SHARES, metric_name
from widemargin.tables.encoding.blocks import dense
from widemargin.tables.evaluation.held_out import MAX_POINTS
from widemargin.tables.evaluation.scores import as_labels, class_names
from widemargin.tables.features import Date
from widemargin.tables.model import TableModel

_NUMBERED_CLASSES = 40
_BLUE, _ORANGE, _INK = "#2171b5", "#d9660b", "#1c2430"
_STYLE: Any = {
    # A $ in users' text must not start mathtext, and the browser has fonts for more scripts than Matplotlib does.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "widemargin",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextlib.contextmanager
def _axes(height: float = 3.1) -> Iterator[Any]:
    """As wide as a phone's screen, so that the text is not shrunk there."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield Figure((3.7, height), layout="constrained").subplots()


def _image(ax: Any) -> str:
    svg = io.BytesIO()
    ax.figure.savefig(svg, format="svg", dpi=220, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _wrapped(text: str) -> str:
    """In lines that fit along an axis, where a Chinese character takes the room of two letters."""
    lines = textwrap.wrap(
        text,
        30 * len(text) // max(cell_len(text), 1) or 1,
        max_lines=3,
        placeholder="\N{HORIZONTAL ELLIPSIS}",
    )
    return "\n".join(lines)


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def target_label(model: TableModel) -> str:
    return with_unit(model.target.name or "target", model.target.unit)


def _some(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MAX_POINTS]


def tuning_surface(trials: list[dict[str, Any]], metric: str) -> str:
    """`trials` are those of one kernel."""
    scores, label = np.array([trial["score"] for trial in trials]), metric_name(metric)
    if metric in SHARES:
        scores, label = 100 * scores, f"{label}, %"
    elif metric != "r2":
        label = f"negative {label}, scaled"
    results = {"params": [trial["params"] for trial in trials], f"mean_test_\n{label}": scores}
    search = SimpleNamespace(
        cv_results_=results, best_index_=np.nanargmax(scores), best_score_=np.nanmax(scores)
    )
    with _axes() as ax:
        plot_search(search, ax)
        # On a phone there is room for about seven labels.
        ticks, step = ax.get_xticklabels(), 1 + len(ax.get_xticks()) // 8
        ax.set_xticks(ax.get_xticks()[::step], [tick.get_text() for tick in ticks[::step]])
        return _image(ax)


def _dots(ax: Any, across: Vector, up: Vector) -> None:
    ax.scatter(across, up, s=9, alpha=0.5, color=_BLUE, linewidths=0, rasterized=True)
    _plain_numbers(ax.xaxis, ax.yaxis)


def _plain_numbers(*axes: Any) -> None:
    """Few ticks, which read as 200k or 3M where they are large: 1e6 in a corner is easily missed."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        low, high = axis.get_view_interval()
        if 1e4 < (size := max(abs(low), abs(high))) < 1e9 and high - low > size / 100:
            axis.set_major_formatter(EngFormatter(sep=""))


def predicted_against_true(predictions: Vector, truth: Vector, name: str) -> str:
    with _axes() as ax:
        _dots(ax, truth, predictions)
        ax.axline((truth[0], truth[0]), slope=1, color=_INK, linewidth=1)
        ax.set(xlabel=_wrapped(f"true {name}"), ylabel=_wrapped(f"predicted {name}"))
        return _image(ax)


def residuals(predictions: Vector, truth: Vector, name: str) -> str:
    with _axes() as ax:
        _dots(ax, predictions, predictions - truth)
        ax.axhline(0, color=_INK, linewidth=1)
        ax.set(xlabel=_wrapped(f"predicted {name}"), ylabel=_wrapped(f"error in {name}"))
        return _image(ax)


def decision_histogram(values: Vector) -> str:
    with _axes() as ax:
        step = max(np.ptp(values), np.abs(values).max(), 1e-9) / 40
        edges = step * np.arange(np.floor(values.min() / step), np.floor(values.max() / step) + 2)
        parts = [values[values >= 0], values[values < 0]]
        ax.hist(parts, edges, stacked=True, color=[_BLUE, _ORANGE], label=["inlier", "outlier"])
        ax.set(xlabel="how usual (decision value)", ylabel="rows")
        _plain_numbers(ax.xaxis, ax.yaxis)
        ax.legend(frameon=False)
        return _image(ax)


def confusion_image(counts: Array) -> str:
    """The classes go by their numbers, from 1."""
    shares, end = counts / counts.sum(axis=1, keepdims=True).clip(1), len(counts) + 0.5
    with _axes() as ax:
        image = ax.imshow(shares, cmap="Blues", vmin=0, interpolation="none", extent=(0.5, end, end, 0.5))
        ax.figure.colorbar(image, label="share of the true class", format="{x:.0%}")
        ax.locator_params(integer=True)
        ax.set(xlabel="predicted class, by number", ylabel="true class, by number")
        return _image(ax)


def class_colours(count: int) -> list[str]:
    """A different one for each class."""
    if count <= 10:
        return [to_hex(matplotlib.colormaps["tab10"](at)) for at in range(count)]
    return [to_hex(tuple(hsv_to_rgb((at / count, 0.85, (0.9, 0.55)[at % 2])))) for at in range(count)]


def legend(model: TableModel) -> list[tuple[str, str]]:
    """The boundary's classes and their colours. The page lists them, as text that can wrap."""
    names = {"outliers": ["inlier", "outlier"], "regression": []}.get(model.task)
    names = class_names(model) if names is None else names
    return list(zip(names, class_colours(len(names)), strict=True))


def boundary(model: TableModel, X: Rows, truth: Array | None) -> str:
    """For a model of two numbers: its predictions over the plane, the file's rows, and the support vectors."""
    features: Any = model.encoding.features
    rows = _some(X.shape[0])
    points, vectors = dense(X[rows]), dense(getattr(model.estimator, "support_vectors_", np.empty((0, 2))))
    both = np.vstack([points, vectors])
    margin = np.where(np.ptp(both, axis=0) > 0, 0.06 * np.ptp(both, axis=0), 1)
    mesh = np.stack(
        np.meshgrid(*np.linspace(both.min(axis=0) - margin, both.max(axis=0) + margin, 220).T), -1
    )
    grid, shape = mesh.reshape(-1, 2), mesh.shape[:2]

    def placed(encoded: Array) -> list[Array]:
        return [encoded[..., at] * feature.scale + feature.centre for at, feature in enumerate(features)]

    with _axes(3.5) as ax:
        marks = {"s": 12, "edgecolors": "white", "linewidths": 0.3, "zorder": 3}
        predictions = model.predict_encoded(grid)
        if truth is not None and model.task == "regression":
            colours = {"vmin": truth.min(), "vmax": truth.max(), "cmap": "viridis"}
            ax.pcolormesh(*placed(mesh), predictions.reshape(shape), rasterized=True, **colours)
            dots = ax.scatter(*placed(points), c=truth[rows], **marks, **colours)
            _plain_numbers(ax.figure.colorbar(dots, label=_wrapped(target_label(model))).ax.yaxis)
        else:
            names, palette = zip(*legend(model), strict=True)
            labels = model.predict_encoded(points) if truth is None else truth[rows]
            position = {name: at for at, name in enumerate(names)}
            regions = np.reshape([position[label] for label in as_labels(predictions)], shape)
            pale = ListedColormap(0.82 + 0.18 * np.array(list(map(to_rgb, palette))))
            ax.pcolormesh(
                *placed(mesh), regions, cmap=pale, vmin=-0.5, vmax=len(names) - 0.5, rasterized=True
            )
            for number, (name, colour) in enumerate(zip(names, palette, strict=True), start=1):
                ax.scatter(*placed(own := points[labels == name]), color=colour, **marks)
                # Colours alone do not tell many classes apart, nor any on a printer without them.
                if len(own) and 2 < len(names) <= _NUMBERED_CLASSES:
                    x, y = placed(np.median(own, axis=0))
                    halo = [withStroke(linewidth=3, foreground="white")]
                    ax.text(
                        x,
                        y,
                        str(number),
                        ha="center",
                        va="center",
                        weight="bold",
                        path_effects=halo,
                        zorder=4,
                    )
            if len(names) == 2:
                values = model.estimator.decision_function(grid).reshape(shape)
                ax.contour(*placed(mesh), values, [0], colors=_INK, linewidths=1.2)
        rings = placed(vectors[_some(len(vectors))[: MAX_POINTS // 10]])
        ax.scatter(*rings, s=32, facecolors="none", edgecolors=_INK, linewidths=0.4, zorder=2.5)
        _plain_numbers(ax.xaxis, ax.yaxis)
        for axis, feature in zip((ax.xaxis, ax.yaxis), features, strict=True):
            axis.set_label_text(_wrapped(with_unit(feature.name, feature.unit)))
            if isinstance(feature, Date):
                axis.set_major_locator(days := AutoDateLocator(minticks=2, maxticks=5))
                axis.set_major_formatter(ConciseDateFormatter(days))
        return _image(ax)
