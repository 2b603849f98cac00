"""One step of subspace iteration, with the singular triplets that it yields."""

import numpy as np

from rankfill.core.arrays import on_host
from rankfill.core.dense import inner, product
from rankfill.core.factors import Triplets
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.orthogonal import whitener


def subspace_step(operator: Operator, right: Array) -> Triplets:
    """The SVD of Q Qᴴ A, where Q is an orthonormal basis of A · right."""
    return step_from_image(operator, *operator.round_trip(right))


def step_from_image(operator: Operator, image: Array, back: Array) -> Triplets:
    """The same, given A · right, and Aᴴ times that."""
    whiten = whitener(inner(image, image), float(np.finfo(operator.dtype).eps) ** 0.2)
    if whiten is not None:
        # Q = image · whiten, so Qᴴ A Aᴴ Q needs only small matrices.
        squares, rotation = np.linalg.eigh(whiten.conj().T @ inner(back, back) @ whiten)
        if squares[0] > 1e-13 * squares[-1]:
            s, mix = np.sqrt(squares[::-1]), whiten @ rotation[:, ::-1]
            real = np.finfo(operator.dtype).dtype
            return Triplets(product(image, mix), s.astype(real), product(back, mix / s))
    basis = np.linalg.qr(image)[0]
    v, s, uh = np.linalg.svd(operator.rmatmul(basis), full_matrices=False)
    return Triplets(product(basis, uh.conj().T), on_host(s), v)


def subspace_steps(operator: Operator, right: Array, steps: int) -> Triplets:
    triplets = subspace_step(operator, right)
    for _ in range(steps - 1):
        triplets = subspace_step(operator, triplets.v)
    return triplets
