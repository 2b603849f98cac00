"""The pictures of a fit's report. They hold no labels of the user's, which a font might lack."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rankfill.api.fit import Fit
from rankfill.report.html import Plot

_BINS = 240
_MOST_SAMPLED = 5_000_000


def _axes(**labels: Any) -> Any:
    axes = Figure((4.6, 3.3), layout="constrained").add_subplot(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _picture(axes: Any, title: str, caption: str) -> Plot:
    return Plot.of(axes.figure, title, caption)


def _pattern(fit: Fit) -> Plot:
    layout, (rows, cols) = fit.source.entries.matrix.layout, fit.shape
    bins, step = (min(rows, _BINS), min(cols, _BINS)), layout.count // _MOST_SAMPLED + 1
    entries = np.arange(0, layout.count, step)
    down = (np.searchsorted(layout.starts, entries, "right") - 1) * bins[0] // rows
    across = layout.columns[entries].astype(np.int64) * bins[1] // cols
    counts = np.bincount(down * bins[1] + across, minlength=bins[0] * bins[1]).reshape(bins)
    # Bin b holds the lines from ⌈b · size / bins⌉ on.
    sizes = (
        np.diff(-(-np.arange(b + 1) * size // b)) for b, size in zip(bins, fit.shape, strict=True)
    )
    shares, axes = (
        np.minimum(step * counts / np.outer(*sizes), 1),
        _axes(xlabel="column", ylabel="row"),
    )
    top = float(np.quantile(shares[shares > 0], 0.99)) if shares.any() else 1.0
    extent = 0.5, cols + 0.5, rows + 0.5, 0.5
    image = axes.imshow(
        shares, "Blues", aspect="auto", interpolation="nearest", extent=extent, vmin=0, vmax=top
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.figure.colorbar(image, format=PercentFormatter(1), label="observed")
    return _picture(
        axes,
        "Missing cells",
        "White is missing. Blocks and stripes are harder to fill than scattered cells.",
    )


def _held_out(fit: Fit) -> Plot:
    assert fit.errors is not None
    units, actual = " (standard deviations)" * bool(fit.scale), fit.errors.actual
    predicted = fit.errors.predicted
    predicted = predicted.clip(*fit.bounds) if fit.bounds and not fit.scale else predicted
    axes, levels = _axes(xlabel=f"actual{units}", ylabel="predicted"), np.unique(actual)
    spread = 1 < len(levels) <= 25 < len(actual) / 2
    if spread:
        width = 0.3 * np.diff(levels).min()
        actual = actual + np.random.default_rng(0).uniform(-width, width, len(actual))
    axes.scatter(actual, predicted, s=9, alpha=min(max(150 / len(actual), 0.2), 0.9), linewidths=0)
    ends = actual.min(), actual.max()
    axes.plot(ends, ends, color="0.3", linewidth=1)
    caption = (
        f"{len(actual):,} entries that the fit had not seen. Perfect predictions lie on the line."
    )
    return _picture(
        axes, "Predicted against actual", caption + " Points are spread sideways." * spread
    )


def _error(fit: Fit) -> Plot:
    axes = _axes(ylabel="held-out RMSE" + " (standard deviations)" * bool(fit.scale))
    bars = axes.bar(
        [fit.method, "baseline"], [fit.heldout_rmse, fit.baseline_rmse], 0.55, color=["C0", "0.7"]
    )
    axes.bar_label(bars, fmt="{:.4g}", padding=2)
    axes.margins(y=0.12)
    return _picture(
        axes, "Error", "The baseline predicts from row and column averages alone. Lower is better."
    )


def _curve(values: Any, style: str, **labels: str) -> Any:
    """Against 1, 2, ...: from zero, or on a log scale if the values span a wide range."""
    axes, values = _axes(**labels), np.array(values, float)
    axes.plot(np.arange(len(values)) + 1, values, style if len(values) < 100 else "-", markersize=4)
    if 0 < 30 * values.min() < values.max():
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.15 * values.max() or 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes


def _convergence(fit: Fit) -> Plot:
    axes = _curve(
        [step.residual for step in fit.history], "o-", xlabel="iteration", ylabel="residual"
    )
    return _picture(
        axes, "Convergence", f"The misfit on the observed entries, in the final fit: {fit.status}."
    )


def _search(fit: Fit) -> Plot:
    errors = [step.heldout_rmse for step in fit.search]
    axes = _curve(errors, "o-", xlabel="round", ylabel="held-out RMSE")
    return _picture(
        axes,
        "Convergence on held-out entries",
        "The error while settings were chosen. A fit on all entries followed.",
    )


def _spectrum(fit: Fit) -> Plot:
    axes = _curve(fit.s.tolist(), "o", xlabel="component", ylabel="singular value")
    return _picture(
        axes, "Spectrum", "The strength of each pattern that the model uses, beside the averages."
    )


def figures(fit: Fit) -> list[Plot]:
    wanted = (
        (_error, fit.heldout_rmse is not None and fit.baseline_rmse is not None),
        (_held_out, fit.errors is not None and fit.heldout_rmse is not None),
        (_pattern, True),
        (_spectrum, fit.rank),
        (_search, len(fit.search) > 1),
        # The residual of a chain's draws does not fall.
        (_convergence, fit.history and fit.posterior is None),
    )
    return [draw(fit) for draw, shown in wanted if shown]
