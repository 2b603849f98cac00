"""Every kind of input, and what comes back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import estimate, low_rank
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf

TRUTH, DATA = low_rank((30, 20), 2, 0.7)
DATA[0, 0] = 0.0
SEEN = ~np.isnan(DATA)
ROWS, COLS = np.nonzero(SEEN)
NAMES = [f"c{k}" for k in range(20)]


def solve(data, **keywords):
    return rf.complete(data, "als", lam=0.5, rank=2, **keywords)


def stored(kind):
    return sp.coo_array((DATA[SEEN], (ROWS, COLS)), DATA.shape).asformat(kind)


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (DATA, np.ndarray),
        (np.asfortranarray(DATA), np.ndarray),
        (DATA.astype(">f8"), np.ndarray),
        (np.where(SEEN, DATA, None).tolist(), np.ndarray),
        (np.ma.MaskedArray(np.where(SEEN, DATA, np.inf), ~SEEN), np.ma.MaskedArray),
        *((stored(kind), np.ndarray) for kind in ("coo", "csr", "csc", "lil", "dok")),
        (sp.csr_matrix(stored("csr")), np.ndarray),
        (rf.Entries(ROWS[::-1], COLS[::-1], DATA[SEEN][::-1]), np.ndarray),
        (pd.DataFrame(DATA), pd.DataFrame),
        (pd.DataFrame(DATA).astype("Float64"), pd.DataFrame),
        (pl.DataFrame(DATA, NAMES, nan_to_null=True), pl.DataFrame),
    ],
)
def test_same_answer_in_the_inputs_own_type(data, kind):
    filled = solve(data).fill()
    assert type(filled) is kind
    assert_array_equal(np.asarray(filled, float), solve(DATA).fill())
    assert_array_equal(np.asarray(filled, float)[SEEN], DATA[SEEN])


def test_float32_stays_float32():
    fit = solve(DATA.astype(np.float32))
    assert fit.fill().dtype == fit.u.dtype == fit.s.dtype == fit.predict(0, 1).dtype == np.float32
    assert_allclose(fit.fill(), solve(DATA).fill(), atol=5e-3)


def test_pandas_keeps_labels_and_other_columns():
    frame = pd.DataFrame(DATA, [f"r{k}" for k in range(30)], NAMES)
    frame.insert(3, "note", ["x", None] * 15)
    frame["count"], frame["when"] = np.arange(30) + 2**60, pd.Timestamp("2020-01-01")
    before, fit = frame.copy(), solve(frame, scale=True)
    filled = fit.fill()
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(filled.where(frame.notna()), before)
    row, col = np.argwhere(~SEEN)[0]
    assert fit.predict(f"r{row}", f"c{col}") == pytest.approx(filled.loc[f"r{row}", f"c{col}"])
    assert "note, when" in repr(fit)


def test_polars_integers_with_holes_become_floats():
    frame = pl.DataFrame({"a": [1, 2, None, 4], "b": [2, 4, 6, 8], "name": list("wxyz")})
    filled = rf.complete(frame, "niht", rank=1).fill()
    assert filled.dtypes == [pl.Float64, pl.Int64, pl.String]
    assert filled["a"].to_list() == pytest.approx([1, 2, 3, 4], abs=1e-3)


@pytest.mark.parametrize("library", [pd, pl])
def test_long_frames_by_position_or_name(library):
    columns = {"user": ROWS + 100, "item": [NAMES[k] for k in COLS], "stars": DATA[SEEN]}
    first = rf.Entries.from_frame(library.DataFrame(columns))
    turned = library.DataFrame(dict(reversed(columns.items())))
    for entries in (first, rf.Entries.from_frame(turned, row="user", col="item", value="stars")):
        fit = solve(entries, tol=1e-12)
        expected = solve(DATA, tol=1e-12).predict([7, 9], [2, 5])
        assert_allclose(fit.predict([107, 109], ["c2", "c5"]), expected, atol=1e-4)
        assert_array_equal(fit.predict(["107"], ["c2"]), fit.predict([107.0], ["c2"]))


def test_ids_that_look_alike_stay_distinct():
    ids = ["007", "7", "1e3", "1000", "NA", "12345678901234567890"]
    entries = rf.Entries.from_ids(ids, ["a"] * 6, np.arange(6.0))
    assert list(entries.row_ids) == ids
    assert rf.complete(entries, "niht", rank=1).predict([7, 1000], "a") == pytest.approx([1, 3])


def test_unseen_ids_get_the_baseline_and_are_counted():
    fit = solve(rf.Entries.from_ids(ROWS, COLS, DATA[SEEN] + 10))
    with pytest.warns(rf.DataWarning, match="2 of 3 pairs"):
        predictions = fit.predict([0, 99, 99], [0, 1, 99])
    assert predictions[1:] == pytest.approx(10, abs=0.5)
    with pytest.raises(rf.InputError, match="No row id matches"):
        fit.predict(["ann"], [0])


def test_a_pair_given_twice():
    rows, cols = ["a", "a", "b", "b"], ["x", "x", "x", "x"]
    with pytest.raises(rf.InputError, match=r"row 'a', column 'x'.*4.*5.*'mean' or 'last'"):
        rf.Entries.from_ids(rows, cols, [4, 5, 1, 1])
    for choice, expected in (("mean", [4.5, 1]), ("last", [5, 1])):
        assert (
            list(rf.Entries.from_ids(rows, cols, [4, 5, 1, 1], duplicates=choice).values)
            == expected
        )
    assert list(rf.Entries.from_ids(rows, cols, [4, 4, 1, 1]).values) == [4, 1]
    for matrix in (
        sp.coo_array(([4, 5], ([0, 0], [0, 0]))),
        sp.csr_array(([4, 5], [0, 0], [0, 2])),
    ):
        with pytest.raises(rf.InputError, match="twice"):
            rf.complete(matrix)
        assert rf.complete(matrix, duplicates="mean").fill() == 4.5


@pytest.mark.filterwarnings("ignore::rankfill.ConvergenceWarning")
@pytest.mark.parametrize("method", ["svt", "niht", "als", "soft-impute"])
def test_the_callers_data_is_neither_changed_nor_watched(method):
    data, matrix = DATA.copy(), stored("csr")
    data.flags.writeable = False
    fits = [rf.complete(each, method, center=True, max_iter=5) for each in (data, matrix)]
    assert_array_equal(data, DATA)
    assert_array_equal(matrix.data, DATA[SEEN])
    matrix.data[:], matrix.indices[:] = 9, 0
    assert_array_equal(fits[0].fill(), fits[1].fill())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.full((3, 3), np.nan), "Nothing is observed"),
        (sp.csr_array((4, 4)), "Nothing is observed"),
        (np.empty((0, 3)), "Nothing is observed"),
        (np.ones(4), "two dimensions"),
        ([[1, 2], [3]], "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
        ([["a", "b"]], "real numbers"),
        ([[1, 2], [3, np.inf]], "row 1, column 1 is infinite"),
        (pd.DataFrame({"a": ["x"]}), "no numeric column"),
        ("ratings.csv", "rankfill.read"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(rf.InputError, match=message):
        rf.complete(data)


@pytest.mark.parametrize("rows", [[-1], [30], [2**32], [0.5], ["a"], [0, 1, 2]])
def test_positions_are_checked_before_any_kernel(rows):
    with pytest.raises(rf.InputError):
        solve(DATA).predict(rows, [0, 1] if len(rows) > 1 else [0])
    with pytest.raises(rf.InputError):
        rf.Entries(rows, [0], [1.0], (30, 20))


def test_corrupt_sparse_indices_are_refused():
    matrix = stored("csr")
    matrix.indices[-1] = 10**6
    with pytest.raises(rf.InputError, match="indices"):
        solve(matrix)


def test_factors_and_offsets_give_the_predictions():
    fit = solve(DATA * 1000 + 50)
    assert_allclose(fit.u.T @ fit.u, np.eye(2), atol=1e-12)
    assert_allclose(fit.vt @ fit.vt.T, np.eye(2), atol=1e-12)
    offsets = np.add.outer(fit.row_offset, fit.col_offset)
    assert_allclose(offsets + (fit.u * fit.s) @ fit.vt, estimate(fit))
    assert_array_equal(fit.filled_mask(), ~SEEN)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates_as_row_ids(zone):
    frame = pd.DataFrame(DATA, pd.date_range("2024", periods=30, tz=zone), NAMES)
    assert_allclose(solve(frame).predict(frame.index[:2], "c1"), solve(DATA).predict([0, 1], 1))
