"""The scree plot and the score plot of a PCA."""

import warnings
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rankfill.core.protocols import Array

_MOST_LABELS = 60


def _save(figure: Figure, file: BinaryIO) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a label in a script that the font lacks
        figure.savefig(file, format="png", dpi=130)


def scree_plot(shares: Array, file: BinaryIO) -> None:
    figure, numbers = Figure((6.4, 4.2), layout="constrained"), np.arange(1, len(shares) + 1)
    axes = figure.add_subplot(xlabel="component", ylabel="share of the variance", ylim=(0, 1.03))
    axes.bar(numbers, shares, label="each")
    axes.plot(numbers, np.cumsum(shares), ".-", color="C1", label="together")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    _save(figure, file)


def score_plot(scores: Array, shares: Array, labels: Sequence[str], file: BinaryIO) -> None:
    """The first two components, or the only one against the row number."""
    names = [f"PC{k + 1} ({share:.1%} of the variance)" for k, share in enumerate(shares[:2])]
    x, y = scores[:, 0], scores[:, 1] if len(names) > 1 else np.arange(1, len(scores) + 1)
    figure, crowding = Figure((6.4, 5.2), layout="constrained"), max(len(scores) / 300, 1) ** -0.5
    axes = figure.add_subplot(xlabel=names[0], ylabel=(*names, "row")[1])
    axes.scatter(x, y, s=max(18 * crowding, 1), alpha=max(crowding, 0.2), linewidths=0)
    if len(labels) <= _MOST_LABELS:
        for label, across, up in zip(labels, x, y, strict=True):
            axes.annotate(
                label[:24],
                (float(across), float(up)),
                (3, 3),
                textcoords="offset points",
                size=7,
                parse_math=False,
            )
    _save(figure, file)
