"""Generated ratings in the layout, size and skew of the Netflix Prize, whose data cannot be had."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.special import ndtr

from benchmarks.peers import PEERS

USERS, MOVIES, RATINGS = 480_189, 17_770, 100_480_507
RANK, NOISE, HELD_OUT = 24, 0.75, 0.005


class Netflix(NamedTuple):
    paths: list
    # Held-out ratings, which are in no file.
    users: np.ndarray
    movies: np.ndarray
    stars: np.ndarray
    # The RMSE on them of the true expectation, which no method can beat.
    floor: float

    def rmse(self, predictions):
        return float(np.sqrt(np.mean((np.clip(predictions, 1, 5) - self.stars) ** 2)))

    def score(self, fit):
        return self.rmse(fit.predict(self.users, self.movies))


def _audiences(users, rng):
    """Each movie's users. At full size the median user has about 100 ratings, and movie 600."""
    activity = rng.lognormal(0, 1.3, users)
    activity /= activity.sum()
    popularity, wanted = rng.lognormal(0, 2.3, MOVIES), RATINGS * users / USERS / (1 - HELD_OUT)
    counts = popularity
    for _ in range(50):  # no movie is seen by more than half of the users
        counts = np.minimum(counts * wanted / counts.sum(), users / 2)
    tried = np.geomspace(0.01, 5 * users, 80)
    distinct = [-np.expm1(-draws * activity).sum() for draws in tried]
    ends = np.cumsum(activity)
    for draws in np.exp(np.interp(np.log(counts), np.log(distinct), np.log(tried))):
        drawn = np.searchsorted(ends[:-1], np.sort(rng.random(max(round(draws), 3))))
        yield drawn[np.append(True, drawn[1:] != drawn[:-1])]


def _write(folder, users):
    rng, held = np.random.default_rng(2006), []
    strengths = 1 / np.sqrt(np.arange(1, RANK + 1))
    tastes = rng.standard_normal((users, RANK)) * strengths * 0.6 / np.linalg.norm(strengths)
    kindness, ids = rng.normal(0, 0.4, users), 1 + rng.choice(2_649_429, users, replace=False)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    for movie, seen in enumerate(_audiences(users, rng)):
        means = 3.5 + rng.normal(0, 0.4) + kindness[seen] + tastes[seen] @ rng.standard_normal(RANK)
        stars = np.clip(np.round(rng.normal(means, NOISE)), 1, 5).astype(np.int8)
        hidden = rng.random(len(seen)) < HELD_OUT
        held.append(
            [ids[seen[hidden]], np.full(hidden.sum(), movie + 1), stars[hidden], means[hidden]]
        )
        kept = rng.permutation(np.flatnonzero(~hidden))
        table = pa.table(
            [ids[seen[kept]], stars[kept], pa.repeat("2005-09-06", len(kept))], list("usd")
        )
        with (folder / f"combined_data_{1 + 4 * movie // MOVIES}.txt").open("ab") as file:
            file.write(f"{movie + 1}:\n".encode())
            pyarrow.csv.write_csv(table, file, options)
    np.save(folder / "held_out.npy", np.hstack(held))


def netflix(share=1.0):
    """That share of the users, with all the movies. The files are written on first use."""
    folder = PEERS / f"netflix-{share:g}"
    if not (folder / "held_out.npy").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.iterdir():
            stale.unlink()
        _write(folder, round(share * USERS))
    users, movies, stars, means = np.load(folder / "held_out.npy")
    expected = 1 + sum(ndtr((means - edge) / NOISE) for edge in (1.5, 2.5, 3.5, 4.5))
    floor = float(np.sqrt(np.mean((expected - stars) ** 2)))
    return Netflix(
        sorted(folder.glob("*.txt")), users.astype(int), movies.astype(int), stars, floor
    )
