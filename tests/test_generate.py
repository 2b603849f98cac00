import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rankfill as rf
from rankfill import generate


def dense(entries):
    array = np.full(entries.shape, np.nan)
    array[entries.rows, entries.cols] = entries.values
    return array


@given(
    st.integers(2, 30),
    st.integers(2, 30),
    st.floats(0.01, 0.99),
    st.sampled_from(["uniform", "blocks"]),
)
def test_observed_and_held_out_cells_make_up_the_matrix(rows, cols, share, holes):
    sample = generate.low_rank((rows, cols), 2, observed=share, holes=holes, seed=rows)
    seen, hidden = dense(sample.observed), dense(sample.held_out)
    assert (np.isnan(seen) != np.isnan(hidden)).all()
    assert_allclose(np.fmax(seen, hidden), sample.factors[0] @ sample.factors[1].T, atol=1e-12)
    assert abs(len(sample.observed) - share * rows * cols) <= 1 + rows * cols / 100


def test_condition_noise_and_blocks():
    sample = generate.low_rank(
        (200, 150), 3, condition=100, noise=0.2, holes="blocks", observed=0.7
    )
    truth, seen = sample.factors[0] @ sample.factors[1].T, dense(sample.observed)
    values = np.linalg.svdvals(truth)
    assert_allclose(values[:4] / values[0], [1, 0.1, 0.01, 0], atol=1e-12)
    assert np.nanstd(seen - truth) == pytest.approx(0.2 * truth[~np.isnan(seen)].std(), rel=0.03)
    assert (np.isnan(seen[1:]) == np.isnan(seen[:-1])).mean() > 0.9


def test_the_thesis_matrix_has_half_rank_and_most_of_a_unit_variance():
    left, right = generate.thesis(60).factors
    assert np.linalg.matrix_rank(left @ right.T) == 30
    assert 0.85 < np.mean((left @ right.T) ** 2) < 0.93


def test_ratings_are_skewed_stars():
    sample = generate.ratings((500, 400))
    counts = np.bincount(sample.observed.cols)
    assert (len(sample.observed), set(sample.observed.values)) == (10_000, {1, 2, 3, 4, 5})
    assert counts.max() > 10 * np.median(counts)


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
def test_hiding_leaves_a_method_its_own_held_out_entries():
    sample = generate.hide(generate.ratings((200, 150), observed=0.2).observed, 0.5)
    assert len(sample.held_out) == 3000
    assert rf.complete(sample.observed, "als").errors.count > 200


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"observed": 50}, "between 0 and 1"),
        ({"holes": "x"}, "'blocks'"),
        ({"shape": (10**7,) * 2}, "GB"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(rf.InputError, match=message):
        generate.low_rank(**{"shape": (9, 9), "rank": 2} | keywords)
