"""The SVD engines that a completion method can run on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rankfill.core import threads
from rankfill.core.arrays import beside, is_on_device, on_host
from rankfill.core.dense import inner, product
from rankfill.core.errors import check_choice, check_count
from rankfill.core.factors import Triplets
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.lanczos_svd import lanczos_svd
from rankfill.linalg.operators import as_scipy
from rankfill.linalg.subspace import step_from_image, subspace_step, subspace_steps

ENGINE_NAMES = ("auto", "subspace", "lanczos", "randomized", "arpack", "gesvd", "gesdd")


@dataclass(frozen=True)
class Randomized:
    """Settings of the randomized SVD (Halko, Martinsson and Tropp, 2011), for `svd=`."""

    oversampling: int = 10
    power_steps: int = 4

    def __post_init__(self) -> None:
        check_count("oversampling", self.oversampling, least=0)
        check_count("power_steps", self.power_steps, least=0)


def check_engine(choice: str | Randomized, name: str = "svd") -> None:
    if not isinstance(choice, Randomized):
        check_choice(name, choice, ENGINE_NAMES)


class Engine(ABC):
    """Serves one run, so it may remember its last answer."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    @abstractmethod
    def top(self, operator: Operator, count: int) -> Triplets:
        """At least `count` leading triplets."""

    def with_spares(self, left: Array) -> Array:
        """The last left vectors, and any others whose product `top_given` can use."""
        return left

    def top_given(self, operator: Operator, count: int, back: Array) -> Triplets:
        """`top`, for a caller that already has Aᴴ times what `with_spares` returned."""
        return self.top(operator, count)

    def above(
        self,
        operator: Operator,
        threshold: float,
        count: int,
        increment: int,
        is_overdue: Callable[[], bool],
    ) -> Triplets:
        """The triplets above `threshold`: ask for `count`, then `increment` more at a time."""
        most = min(operator.shape)
        while True:
            triplets = self.top(operator, min(count, most))
            if len(triplets.s) == most or triplets.s[-1] <= threshold or is_overdue():
                return triplets.above(threshold)
            count = len(triplets.s) + increment


class Lapack(Engine):
    def __init__(self, rng: np.random.Generator, driver: str) -> None:
        super().__init__(rng)
        self.driver = driver

    def top(self, operator: Operator, count: int) -> Triplets:
        remedy = f"The engine {self.driver!r} needs it; the default engine does not."
        check_fits(operator.shape, 4 * operator.dtype.itemsize, remedy)
        dense = operator.to_dense()
        decompose: Callable[..., Any] = np.linalg.svd  # gesdd, or cuSOLVER's one driver
        if self.driver != "gesdd" and not is_on_device(dense):
            import scipy.linalg

            decompose = partial(scipy.linalg.svd, check_finite=False, lapack_driver=self.driver)
        with threads.using(), threads.lent_to_blas(4 * dense.size * min(dense.shape)):
            u, s, vh = decompose(dense, full_matrices=False)
        return Triplets(u, on_host(s), vh.conj().T)


class Arpack(Engine):
    def top(self, operator: Operator, count: int) -> Triplets:
        from scipy.sparse.linalg import ArpackError, svds

        if count >= min(operator.shape) - 1:  # beyond ARPACK, and no cheaper than a full SVD
            return Lapack(self.rng, "gesdd").top(operator, count)
        try:
            with threads.using():
                u, s, vh = svds(as_scipy(operator), count, rng=self.rng)
        except ArpackError:  # it cannot start on a zero matrix, and can stall on repeated values
            return Lanczos(self.rng).top(operator, count)
        order = np.argsort(-s)
        return Triplets(u[:, order], s[order], vh[order].conj().T)


class Sketch(Engine):
    def __init__(self, rng: np.random.Generator, settings: Randomized) -> None:
        super().__init__(rng)
        self.settings = settings

    def top(self, operator: Operator, count: int) -> Triplets:
        width = min(count + self.settings.oversampling, *operator.shape)
        start = operator.random(self.rng, operator.shape[1], width)
        return subspace_steps(operator, start, self.settings.power_steps + 1).first(count)


class Lanczos(Engine):
    def top(self, operator: Operator, count: int) -> Triplets:
        tol = float(np.finfo(operator.dtype).eps) ** 0.5
        return lanczos_svd(operator, count, tol, self.rng).triplets


class Subspace(Engine):
    """As a rule one subspace step a call, from the last call's vectors and a few spare ones."""

    SPARE = 4
    # Columns are kept for the values that will cross a threshold within this many calls.
    AHEAD = 8
    MOST_STEPS = 6
    # From this share of the shorter side, an exact SVD costs no more than a step.
    # A threshold may cut through a cluster, where steps lag, so then it pays sooner.
    WIDE, WIDE_WITH_THRESHOLD = 0.7, 0.45
    # The change of a singular value, over σ₁, that ends the steps.
    CALM = 0.01

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.last: Triplets | None = None
        self.count, self.growth, self.wide = 1, 0.0, self.WIDE

    def _width(self, operator: Operator, count: int) -> int:
        # Kernels take columns eight at a time, so the rest of the eight come free.
        return min(-(-(count + self.SPARE) // 8) * 8, *operator.shape)

    def _is_calm(self, before: Triplets, after: Triplets, count: int) -> bool:
        return bool(np.abs(before.s[:count] - after.s[:count]).max() <= self.CALM * after.s[0])

    def with_spares(self, left: Array) -> Array:
        if self.last is None or len(self.last.s) >= self.wide * min(map(len, self.last[::2])):
            return left
        return np.hstack([left, self.last.u[:, left.shape[1] :]])

    def top_given(self, operator: Operator, count: int, back: Array) -> Triplets:
        """That product is the first half of a step from the left."""
        if (before := self.last) and back.shape[1] == self._width(operator, count):
            self.last = step_from_image(operator.adjoint(), back, operator.matmul(back)).swap()
            if self._is_calm(before, self.last, count):
                return self.last
        return self.top(operator, count)

    def top(self, operator: Operator, count: int) -> Triplets:
        width = self._width(operator, count)
        if width >= self.wide * min(operator.shape):
            self.last = _by_gram(operator, count, width + width // 4)
            return self.last or Lapack(self.rng, "gesdd").top(operator, count)
        start = (self.last or Triplets.none(operator)).v[:, :width]
        fresh = width - start.shape[1]
        if fresh:
            start = np.hstack([start, operator.random(self.rng, len(start), fresh)])
        # A matrix that has changed much, or new columns, need more than the one step.
        for step in range(self.MOST_STEPS):
            before, self.last = self.last, subspace_step(operator, start)
            start = self.last.v
            if before and step >= bool(fresh) and self._is_calm(before, self.last, count):
                break
        assert self.last is not None
        return self.last

    def above(
        self,
        operator: Operator,
        threshold: float,
        count: int,
        increment: int,
        is_overdue: Callable[[], bool],
    ) -> Triplets:
        # While values keep crossing the threshold, follow those that will cross it next.
        # A leap is a cluster that has crossed whole, and says nothing of what follows.
        rise = count - self.count if 0 < count - self.count < 10 else 0
        self.growth = 0.7 * self.growth + 0.3 * rise
        # A value that wavers about the threshold counts only once.
        self.count = self.count if count == self.count - 1 else count
        ahead, self.wide = int(self.AHEAD * self.growth), self.WIDE_WITH_THRESHOLD
        return super().above(
            operator, threshold, count + ahead, max(increment, count // 4), is_overdue
        )


def _by_gram(operator: Operator, count: int, width: int) -> Triplets | None:
    """From the eigenvectors of AᴴA, or None if that would blur the first `count` values."""
    wide, dense = operator.shape[0] < operator.shape[1], operator.to_dense()
    dense = dense.conj().T if wide else dense
    gram = inner(dense, dense)
    with threads.lent_to_blas(len(gram) ** 3):
        squares, vectors = np.linalg.eigh(gram)
    squares, v = squares[::-1][:width], vectors[:, ::-1][:, :width].astype(dense.dtype)
    floor = float(np.finfo(dense.dtype).eps) ** 0.7 * squares[0]
    # The last of them may only be there to show that it is small.
    if not squares[max(count - 2, 0)] > floor:
        return None
    s = np.sqrt(np.maximum(squares, floor)).astype(np.finfo(dense.dtype).dtype)
    found = Triplets(product(dense, v / s), s, beside(dense, v))
    return found.swap() if wide else found


def make_engine(choice: str | Randomized, rng: np.random.Generator) -> Engine:
    if isinstance(choice, Randomized):
        return Sketch(rng, choice)
    makers: dict[str, Callable[[np.random.Generator], Engine]] = {
        "auto": Subspace,
        "subspace": Subspace,
        "lanczos": Lanczos,
        "randomized": partial(Sketch, settings=Randomized()),
        "arpack": Arpack,
        "gesvd": partial(Lapack, driver="gesvd"),
        "gesdd": partial(Lapack, driver="gesdd"),
    }
    return makers[choice](rng)


def spectral_norm(operator: Operator, rng: np.random.Generator, tol: float = 1e-3) -> float:
    """σ₁. Its error is about the square of `tol`, unless σ₂ lies very near."""
    return float(lanczos_svd(operator, 1, tol, rng).triplets.s[0])
