"""A picture of a search: the score over C and gamma."""

from typing import Any

import numpy as np


def plot_search(search: Any, ax: Any = None) -> Any:
    """Draw a search's cross-validated score over C and gamma.

    Each setting that was tried is a coloured square, at its best epsilon, and the chosen one has a star.
    For a linear search, or a kernel without a gamma, the picture is a curve over C.

    Parameters
    ----------
    search : SVCCV, SVRCV, LinearSVCCV or LinearSVRCV
        A fitted search. Of several metrics, the deciding one is drawn.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    See Also
    --------
    SVCCV : The search for classification.
    SVRCV : The search for regression.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVCCV, plot_search
    >>> search = SVCCV(Cs=[0.1, 1, 10], gammas=[0.01, 0.1, 1]).fit(*load_iris(return_X_y=True))
    >>> ax = plot_search(search, Figure().subplots())
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('C', 'gamma')
    >>> ax.figure.savefig("search.png")
    """
    if not hasattr(search, "cv_results_"):
        raise ValueError(f"This {type(search).__name__} is not fitted yet. Call 'fit' before plotting it.")
    if ax is None:
        # Importing pyplot is slow, and chooses a screen to draw on.
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    results = search.cv_results_
    metric = next(key for key in results if key.startswith("mean_test_"))
    label = "cross-validated " + metric.removeprefix("mean_test_")
    points = [(point["C"], point.get("gamma")) for point in results["params"]]
    Cs, gammas = (
        sorted(set(values), key=lambda value: (isinstance(value, str), value))
        for values in zip(*points, strict=True)
    )
    scores = np.full((len(gammas), len(Cs)), np.nan)
    for (C, gamma), score in zip(points, results[metric], strict=True):
        place = gammas.index(gamma), Cs.index(C)
        scores[place] = np.fmax(scores[place], score)

    best_C, best_gamma = points[search.best_index_]
    if best_gamma is None:
        ax.plot(scores[0], marker="o")
        ax.set_ylabel(label)
        height = search.best_score_
    else:
        # The poorest settings are far below the rest, and would leave the good ones a single colour.
        floor = np.nanquantile(scores, 0.25)
        image = ax.imshow(scores, origin="lower", aspect="auto", vmin=floor)
        ax.figure.colorbar(image, ax=ax, label=label, extend="min")
        ax.set_yticks(
            range(len(gammas)), [gamma if isinstance(gamma, str) else f"{gamma:.3g}" for gamma in gammas]
        )
        ax.set_ylabel("gamma")
        height = gammas.index(best_gamma)
    ax.plot(Cs.index(best_C), height, "*", color="crimson", markeredgecolor="white", markersize=16)
    ax.set_xticks(range(len(Cs)), [f"{C:.5g}" for C in Cs], rotation=45, ha="right")
    ax.set(xlabel="C", title=f"Best score {search.best_score_:.4g}")
    return ax
