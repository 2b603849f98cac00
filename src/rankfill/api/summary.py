"""A fit in a few lines that a person can read."""

from typing import TYPE_CHECKING

from rankfill.completion.scaling import SIDES

if TYPE_CHECKING:
    from rankfill.api.fit import Fit

_SIDES = {"mean": "the mean", "rows": "rows", "columns": "columns", "both": "rows and columns"}


def heldout_line(rmse: float, baseline: float, scale: str | bool) -> str:
    units = " standard deviations" if scale else ""
    rival = "column means" if SIDES[scale].cols else "row and column offsets"
    return f"RMSE {rmse:.4g}{units}, against {baseline:.4g} for {rival} alone"


def summary_lines(fit: Fit) -> list[tuple[str, str]]:
    (rows, cols), count = fit.shape, len(fit.source.entries)
    settings = "".join(f", {name} {value:.4g}" for name, value in fit.settings.items())
    treatment = [
        f"{verb} {_SIDES[str(sides)]}"
        for verb, sides in (("centred on", fit.center), ("scaled by", fit.scale))
        if sides
    ]
    if fit.bounds:
        treatment.append("kept within {:g} to {:g}".format(*fit.bounds))
    outcome = str(fit.status) if fit.converged else f"NOT converged ({fit.status})"
    gap = "" if fit.gap is None else f", duality gap {fit.gap:.1e}"
    lines = [
        ("data", f"{rows:,} x {cols:,}, {count:,} observed ({100 * count / (rows * cols):.3g}%)"),
        ("method", f"{fit.method}, rank {fit.rank}{settings}"),
        ("values", ", ".join(treatment) or "fitted as given"),
        ("chosen as", fit.reason),
        (
            "run",
            f"{outcome} after {fit.n_iter:,} iteration{'s' * (fit.n_iter != 1)}, "
            f"{fit.seconds:.2f} s",
        ),
        ("residual", f"{fit.residual:.3g}{gap}"),
        ("untouched", ", ".join(map(str, fit.source.other_columns))),
    ]
    if fit.heldout_rmse is not None and fit.baseline_rmse is not None:
        lines.append(("held out", heldout_line(fit.heldout_rmse, fit.baseline_rmse, fit.scale)))
    return [(name, text) for name, text in lines if text]


def summarise(fit: Fit) -> str:
    lines = [*summary_lines(fit), *(("warning", warning) for warning in fit.warnings)]
    return "\n".join(f"{name:<10} {text}" for name, text in lines)
