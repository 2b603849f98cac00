"""A fit as a web page, or as the part of one that a notebook shows."""

from typing import Any, BinaryIO

import numpy as np

from rankfill.api.fit import Fit
from rankfill.api.labels import Labels, id_text
from rankfill.api.summary import summary_lines
from rankfill.core.protocols import Array
from rankfill.report import fit_plots
from rankfill.report.html import template, write_html

_LISTED = 8


def _emptiest(labels: Labels, counts: Array, length: int) -> list[tuple[str, int]]:
    chosen = [k for k in np.argsort(counts, kind="stable")[:_LISTED] if counts[k] < length]
    names = (str(k + 1) if labels.ids is None else id_text(labels.ids[k]) for k in chosen)
    return [(name[:200], int(counts[k])) for name, k in zip(names, chosen, strict=True)]


def _contents(fit: Fit) -> dict[str, Any]:
    entries, (rows, cols) = fit.source.entries, fit.shape
    layout, error, baseline = entries.matrix.layout, fit.heldout_rmse, fit.baseline_rmse
    return {
        "fit": fit,
        "lines": summary_lines(fit),
        "gain": 1 - error / baseline if error is not None and baseline else None,
        "figures": fit_plots.figures(fit),
        "emptiest": [
            ("Rows", cols, _emptiest(entries.row_labels, layout.row_counts, cols)),
            ("Columns", rows, _emptiest(entries.col_labels, layout.col_counts, rows)),
        ],
    }


def fragment(fit: Fit) -> str:
    return template("fit.html").render(_contents(fit))


def write_page(fit: Fit, title: str, file: BinaryIO) -> None:
    write_html(file, "fit.html", title, _contents(fit))
