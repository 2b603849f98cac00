"""A study of every combination of methods, engines and settings, on one problem."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from rankfill import generate
from rankfill.api.entries import Entries
from rankfill.api.inputs import read_source
from rankfill.api.options import METHODS, resolve_method
from rankfill.completion.method import Settings
from rankfill.completion.scaling import resolve_sides
from rankfill.completion.survey import Survey
from rankfill.core.errors import InputError, check_rank
from rankfill.generate import Sample
from rankfill.linalg.engines import Randomized, check_engine
from rankfill.study import summary
from rankfill.study.runs import Case, Source, Study

DEFAULT_METHODS = ("auto", "svt", "niht", "soft-impute", "als")
_KEYWORDS = ("center", "scale")
_MOST_RUNS = 100_000


def listed(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def digest_of(*matrices: Entries) -> str:
    return str([entries.matrix.checksum() for entries in matrices])


def _maker(data: Any, hide: float) -> tuple[Callable[[int], Sample], str]:
    if isinstance(data, Sample):
        return lambda _: data, "the given sample"
    if data is None:
        return lambda seed: generate.low_rank(
            (300, 200), 8, noise=0.1, seed=seed
        ), "generated matrices of rank 8 with noise"
    if callable(data):
        return lambda seed: data(seed=seed), "generated matrices"
    entries = read_source(data).entries
    return lambda seed: generate.hide(entries, hide, seed=seed), "your data"


def _settings_of(method: Settings) -> list[str]:
    return [*(each.name for each in fields(method) if each.name != "svd"), *_KEYWORDS]


def _own_parameters(
    methods: Sequence[Settings], parameters: Mapping[str, Any]
) -> list[dict[str, list[Any]]]:
    """For each method, the values to try. "svt.tau" is for one, and "rank" for all that have it."""
    own: list[dict[str, list[Any]]] = [{} for _ in methods]
    for given, values in parameters.items():
        owner, _, name = given.replace("-", "_").rpartition(".")
        named = [
            k for k, method in enumerate(methods) if owner in ("", method.name.replace("-", "_"))
        ]
        takers = [k for k in named if name in _settings_of(methods[k])]
        if not takers:
            choices = "; ".join(
                f"{each.name} has {', '.join(_settings_of(each))}" for each in methods
            )
            raise InputError(f"No method that is compared has the parameter {given!r}: {choices}.")
        if not (values := listed(values)):
            raise InputError(f"The parameter {given!r} has no values. Give one or more.")
        for k in takers:
            own[k][name] = values
    return own


def _words(given: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in given.items()
    )


def _variants(
    method: Settings, grid: Mapping[str, list[Any]], engines: Sequence[str]
) -> Iterable[tuple[Settings, str, dict[str, Any]]]:
    usual = METHODS[method.name]()
    changed = {name: value for name, value in vars(method).items() if value != getattr(usual, name)}
    for values in itertools.product(*grid.values()):
        given = dict(zip(grid, values, strict=True))
        words = _words({name: value for name, value in (changed | given).items() if name != "svd"})
        keywords = {name: given.pop(name) for name in _KEYWORDS if name in given}
        resolve_sides(keywords.get("center"), keywords.get("scale"))
        for engine in engines if engines and hasattr(method, "svd") else [None]:
            task = resolve_method(method, given | {"svd": engine})
            sketch = getattr(task, "svd", None)
            more = _words(vars(sketch)) if isinstance(sketch, Randomized) else ""
            yield task, f"{words} {more}".strip(), keywords


def plan(
    data: Any,
    methods: Any,
    svd: Any,
    parameters: Mapping[str, Any],
    repeats: int,
    hide: float,
    seed: int,
) -> Study:
    chosen = [resolve_method(method, {}) for method in listed(methods or DEFAULT_METHODS)]
    engines, grids = listed(svd or ()), _own_parameters(chosen, parameters)
    for engine in engines:
        check_engine(engine)
    if engines and not any(hasattr(method, "svd") for method in chosen):
        raise InputError(
            "Only svt, niht and soft-impute run on an SVD engine. Add one, or leave out svd."
        )
    count = (
        sum(math.prod(map(len, grid.values())) for grid in grids) * max(len(engines), 1) * repeats
    )
    if count > _MOST_RUNS:
        raise InputError(
            f"That is about {count:,} runs, past the limit of {_MOST_RUNS:,}. Try fewer values."
        )
    variants = [
        each for pair in zip(chosen, grids, strict=True) for each in _variants(*pair, engines)
    ]

    make, noun = _maker(data, hide)
    first = make(seed)
    if not isinstance(first, Sample):
        raise InputError(
            "A function as the data must return a Sample, as those of rankfill.generate do."
        )
    (rows, cols), rank = first.observed.shape, max(task.rank or 0 for task, _, _ in variants)
    check_rank(rank, (rows, cols))
    source = Source(f"{rows:,} x {cols:,}", make, digest_of(first.observed, first.held_out))
    cases = [
        Case("", source, task, words, repeat, keywords)
        for repeat in range(repeats)
        for task, words, keywords in variants
    ]
    mixed = first.factors is None and Survey.of(first.observed.matrix).is_mixed
    introduction = (
        f"{len(cases):,} runs on {noun}, each fitted to about {len(first.observed):,} entries "
        "and scored on "
        f"{len(first.held_out):,} others{', in standard deviations of their columns' * mixed}. "
        f"Figures are medians of {repeats} repeat{'s' * (repeats > 1)}."
    )
    sections = partial(summary.section, f"{source.name}, ranked by held-out error", [])
    return Study("Methods compared", introduction, cases, lambda runs: [sections(runs)])
