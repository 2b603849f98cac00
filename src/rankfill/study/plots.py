"""The pictures of a study. Matplotlib is loaded when one is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rankfill.core.protocols import Array
from rankfill.study.runs import Run

_NAMES = {
    "rmse": "held-out RMSE",
    "all_rmse": "all-cell RMSE",
    "residual": "residual",
    "rank": "rank",
    "seconds": "seconds",
}


def _panels(rows: int, cols: int, height: float, **sharing: Any) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure((11, height), layout="constrained")
    panels = figure.subplots(rows, cols, squeeze=False, **sharing).ravel()
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _plot(figure: Any, title: str, caption: str) -> Any:
    from rankfill.report.html import Plot

    return Plot.of(figure, title, caption, dpi=110)


def _scale_for(values: Array) -> str:
    values = values[np.isfinite(values)]
    return "log" if len(values) and 0 < 30 * values.min() < values.max() else "linear"


def curves(runs: Sequence[Run], out_of: int) -> Any:
    figure, panels = _panels(1, 4, 3.1 + 0.22 * -(-len(runs) // 3), sharex=True)
    for axes, name in zip(panels, ("rmse", "all_rmse", "residual", "rank"), strict=True):
        lines = [
            np.array([(p.seconds, getattr(p, name)) for p in run.curve], float).T for run in runs
        ]
        for run, (seconds, values) in zip(runs, lines, strict=True):
            axes.plot(
                seconds, values, marker="o", markevery=[-1], markersize=4, label=run.label[:60]
            )
        axes.set(title=_NAMES[name], xlabel="seconds", xscale="log")
        axes.set_yscale("linear" if name == "rank" else _scale_for(np.hstack(lines)[1]))
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    chosen = " Only the best settings of each method and engine are drawn." * (len(runs) < out_of)
    return _plot(
        figure,
        "Curves",
        f"The middle repeat of each case. A dot marks the model that it returned.{chosen}",
    )


def boxes(cases: Sequence[Sequence[Run]], out_of: int) -> Any:
    figure, panels = _panels(1, 3, 0.9 + 0.24 * len(cases), sharey=True)
    for axes, name in zip(panels, ("rmse", "rank", "seconds"), strict=True):
        values = [[getattr(run, name) for run in repeats] for repeats in cases]
        axes.boxplot(
            values,
            orientation="horizontal",
            widths=0.6,
            manage_ticks=False,
            medianprops={"linewidth": 2.5},
        )
        axes.set(
            xlabel=_NAMES[name],
            xscale="linear" if name == "rank" else _scale_for(np.concatenate(values)),
        )
        axes.grid(axis="y", color="0.92")
    panels[0].set_yticks(range(1, len(cases) + 1), [repeats[0].label[:60] for repeats in cases])
    panels[0].set_ylim(len(cases) + 0.6, 0.4)
    chosen = f" The best {len(cases)} of {out_of} cases are drawn." * (len(cases) < out_of)
    return _plot(figure, "Box plots", f"Each case over its repeats.{chosen}")


def phases(
    grids: Mapping[str, Array], shares: Sequence[float], ranks: Sequence[int], size: int
) -> Any:
    """Each grid has a row for each rank, and holds the share of runs that recovered."""
    rows = -(-len(grids) // 4)
    figure, panels = _panels(rows, 4, 2.8 * rows)
    every = np.linspace(0, size, 400)
    for axes, (name, grid) in zip(panels, grids.items(), strict=False):
        cells = axes.pcolormesh(
            shares, ranks, grid, cmap="Blues", vmin=0, vmax=1, shading="nearest"
        )
        limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
        axes.plot(every * (2 * size - every) / size**2, every, "C3")
        axes.set(**limits, title=name, xlabel="share observed", ylabel="rank")
    for axes in panels[len(grids) :]:
        axes.remove()
    figure.colorbar(cells, ax=figure.axes, label="share of runs recovered", shrink=0.6)
    return _plot(
        figure,
        "Phase diagrams",
        "Above the red line there are more degrees of freedom than entries.",
    )


def timings(panels_of: Mapping[str, Mapping[str, Array]]) -> Any:
    """Each line is a row of k and a row of seconds."""
    rows = -(-len(panels_of) // 3)
    figure, panels = _panels(rows, 3, 2.6 * rows + 0.4)
    for axes, (title, lines) in zip(panels, panels_of.items(), strict=False):
        for name, line in lines.items():
            axes.plot(*line, "o-", label=name)
        axes.set(title=title, xlabel="k", ylabel="seconds", yscale="log")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return _plot(figure, "Timings", "The median time of each engine.")
