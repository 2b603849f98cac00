"""Bayesian factorisation by Gibbs sampling: the settings, the burn-in and the stop."""

import math
from collections.abc import Generator, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar

from rankfill.completion.averaging import WINDOW, Average, compressed
from rankfill.completion.gibbs import Chain
from rankfill.completion.method import Iterate, Method
from rankfill.completion.problem import Problem
from rankfill.completion.scaling import unscaled
from rankfill.completion.tape import step
from rankfill.core.errors import InputError, check_count
from rankfill.core.factors import Model, Triplets
from rankfill.core.protocols import Observed

# With an offset and the targets, these ranks fill whole vector registers.
_RANKS = (30, 62, 94)
_TOL = 3e-3
_LONGEST_BLOCK = 256
# A higher rank must lower the held-out error by this factor.
_RANK_GAIN = 0.99


@dataclass(frozen=True)
class Bayes(Method):
    """Average the draws of offsets + U Vᵀ, with the priors and noise levels learned from the data.

    Blocks of draws double in length until that lowers the held-out error by less than `tol` (3e-3)
    of itself. One more block, on all entries, is the answer.

    rank: the columns of U and V. By default 30, or more if the data fills those.
    pattern: how many singular vectors of the observed pattern inform each side's prior mean.
    keep: how many draws to keep for intervals, imputations and new rows.
    """

    pattern: int = 48
    keep: int = 16

    name: ClassVar[str] = "bayes"
    default_max_iter: ClassVar[int] = 2000
    needs_one_unit: ClassVar[bool] = True
    fits_offsets: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True
    takes_features: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("pattern", self.pattern, least=0)
        check_count("keep", self.keep, least=2)

    def searches(self) -> bool:
        return True

    def iterate(self, problem: Problem) -> Iterator[Iterate]:
        if problem.init is not None:
            raise InputError("Bayes starts afresh, to score entries unseen: leave out `init`.")
        training = problem.training
        ranks = [self.rank] if self.rank else _ranks_for(training.data)
        chain = Chain(training, ranks[0], self.pattern)
        trial = yield from self._burn_in(chain, training)
        for rank in ranks[1:]:
            if training.search_is_overdue() or not _is_full(chain, trial):
                break
            chain.widen(rank)
            before, trial = trial, (yield from self._burn_in(chain, training))
            if (trial.heldout_rmse or 0) > _RANK_GAIN * (before.heldout_rmse or 0):
                break

        assert isinstance(trial.state, Average)
        length = max(trial.state.count, self.keep) if self.tolerance(_TOL) else math.inf
        chain.take(problem)
        chain.sweep()  # in which the noise levels and the held-out entries settle
        average = Average(chain, problem, self.keep)
        latest = replace(trial, searching=False, trial=trial.model, state=average)
        while True:
            chain.sweep()
            if (window := average.add()) is not None and average.mean is not None:
                residual, enough = _residual(problem, window), average.count >= length
                latest = replace(latest, model=average.mean, residual=residual, converged=enough)
            yield latest

    def _burn_in(self, chain: Chain, training: Problem) -> Generator[Iterate, None, Iterate]:
        """Yield the running mean of each block, and return the last block's."""
        tol, settings = self.tolerance(_TOL), {"factors": chain.form.rank}
        longest, done, before = min(self.max_iter or math.inf, _LONGEST_BLOCK), 0, math.inf
        while True:
            average, length = Average(chain, training, WINDOW), max(done, WINDOW)
            while average.count < length:
                chain.sweep()
                window, overdue = average.add(), training.search_is_overdue()
                if overdue:
                    window = average.close_window() or window
                if window is None or average.mean is None:
                    continue
                error, residual = training.score(average.mean), _residual(training, window)
                latest = Iterate(average.mean, residual, settings=settings, heldout_rmse=error)
                yield (latest := replace(latest, searching=True, state=average))
                if overdue:
                    return latest
            done += length
            # A short run can look flat by chance, the more easily the smaller the gain at stake.
            if length >= longest or (error >= (1 - tol) * before and done * tol**0.5 >= 2):
                return latest
            before = error

    def finish(self, problem: Problem, iterate: Iterate) -> Iterate:
        if not isinstance(iterate.state, Average) or not iterate.state.draws:
            return iterate
        average = copy(iterate.state)
        average.close_window()
        error = (iterate.heldout_rmse or 0) / problem.setting_unit
        most_rank = self.rank or min(problem.data.shape)
        model = compressed(average.mean or iterate.model, most_rank, 1e-4 * error**2)
        left, right = (factor.astype(problem.data.dtype) for factor in (model.left, model.right))
        model = replace(model, left=left, right=right)
        return replace(
            iterate, model=model, residual=_residual(problem, model), state=average.posterior()
        )


def _ranks_for(data: Observed) -> list[int]:
    """The first, and then those that the entries could support."""
    first, most = min(_RANKS[0], *data.shape), min(data.count // sum(data.shape), *data.shape)
    return sorted({first, *(max(min(rank, most), first) for rank in _RANKS[1:])})


@step
def _is_full(chain: Chain, trial: Iterate) -> bool:
    """Whether even the weakest factor survives averaging, as one that the data determines does."""
    rank, (rows, cols) = chain.form.rank, chain.draws
    drawn = Triplets.of_product_quickly(rows[:, :rank], cols[:, :rank]).s * abs(chain.spread)
    averaged = Triplets.of_product_quickly(trial.model.left, trial.model.right).s
    return min(len(drawn), len(averaged)) >= rank and averaged[rank - 1] > 0.8 * drawn[-1]


@step
def _residual(problem: Problem, model: Model) -> float:
    return unscaled(problem.data.residual(*model.folded()), problem.scaling).norm() / (
        problem.norm or 1.0
    )
