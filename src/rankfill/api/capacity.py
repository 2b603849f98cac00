"""Refuse, before it starts, a fit that the machine or the cluster cannot carry."""

from numbers import Real
from typing import Any

from rankfill.api.devices import Device
from rankfill.api.entries import Entries
from rankfill.completion.method import Settings
from rankfill.core.errors import ClusterError
from rankfill.core.limits import check_job


def check_memory(entries: Entries, method: Settings) -> None:
    """By the least that any method takes: four sets of values, two of columns, four of factors."""
    matrix: Any = entries.matrix
    size, what = matrix.dtype.itemsize, f"A fit of {matrix.count:,} entries"
    # Most methods take their rank for a cap, and may stay far below it.
    rank = method.rank if method.rank and method.name in ("niht", "bayes") else 8
    for_entries, for_factors = matrix.count * (4 * size + 8), 4 * sum(matrix.shape) * rank * size
    if not entries.is_on_cluster:
        check_job(for_entries + for_factors, what, "Use float32, a lower rank, or a cluster.")
        return
    from rankfill.backends.cluster.runtime import capacity

    check_job(for_entries, what, "Add workers.", capacity(matrix.partition.client)[1])
    check_job(for_factors, "The driver", "Lower the rank.")


def check_cluster_device(device: Device) -> None:
    if device.is_gpu:
        raise ClusterError("A cluster works on its CPUs. Leave out `device`.")


def check_cluster_job(
    method: Settings, weights: Any, validation: Any, device: Device, checkpoints: bool
) -> None:
    check_cluster_device(device)
    if weights is not None or not isinstance(validation, Real | None):
        raise ClusterError("On a cluster, leave out `weights`, and give `validation` as a share.")
    # The others carry values for every entry from step to step, which stay on the workers.
    lean = (
        method.name in ("als", "bayes", "soft-impute") and getattr(method, "svd", "auto") == "auto"
    )
    if checkpoints and not lean:
        raise ClusterError(
            "On a cluster, checkpoints need the method 'als', 'bayes' or 'soft-impute'."
        )
