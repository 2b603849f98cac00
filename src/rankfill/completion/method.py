"""A method is frozen settings and a generator of iterates. The driver does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from rankfill.completion.problem import Problem
from rankfill.core.errors import check_count, check_positive
from rankfill.core.factors import Model


@dataclass(frozen=True)
class Iterate:
    model: Model
    # ‖P(X − M)‖ / ‖P(M)‖, on the standardised values.
    residual: float
    converged: bool = False
    # The objective and the settings are in the user's units.
    objective: float | None = None
    settings: Mapping[str, float] = field(default_factory=dict)
    gap: float | None = None
    heldout_rmse: float | None = None
    # True while the method is still choosing its settings on held-out entries.
    searching: bool = False
    # True if other models of this rank would fit the entries as well.
    loose: bool = False
    # The model that earned `heldout_rmse`, where that is another than `model`.
    trial: Model | None = None
    # The ridge on a row's offset, if that is fitted along with the factors.
    offset_penalty: float | None = None
    # Anything that the method's `finish` needs, or leaves for the fit.
    state: object = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    rank: int | None = None
    tol: float | None = None
    max_iter: int | None = None

    name: ClassVar[str]
    takes_weights: ClassVar[bool] = False
    takes_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_count("rank", self.rank)
        check_positive("tol", self.tol, or_zero=True)
        check_count("max_iter", self.max_iter)


@dataclass(frozen=True, kw_only=True)
class Method(Settings, ABC):
    default_max_iter: ClassVar[int]
    fits_offsets: ClassVar[bool] = False
    # Whether a penalty or a prior would drown columns that are far smaller than others.
    needs_one_unit: ClassVar[bool] = False

    def tolerance(self, default: float) -> float:
        return default if self.tol is None else self.tol

    @abstractmethod
    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        """Ever better models. The driver stops at the first converged one, or sooner.

        Only a method that gives up may run out of them.
        """

    def searches(self) -> bool:
        """Whether it chooses settings on `problem.training` before it fits all entries."""
        return False

    def held_out_share(self, count: int) -> float | None:
        """How much of `count` entries its search holds out, if not the usual share."""
        return None

    def watches_heldout(self) -> bool:
        """Whether `has_peaked` needs held-out entries."""
        return False

    def has_peaked(self, heldout_rmses: Sequence[float]) -> bool:
        """Whether to stop, and keep the iterate with the lowest held-out error."""
        return False

    def finish(self, problem: Problem, iterate: Iterate) -> Iterate:
        """A last touch to the iterate that the run ends with."""
        return iterate
