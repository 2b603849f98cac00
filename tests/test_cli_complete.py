import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, low_rank, ratings
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
import rankfill.files.filled

TRUTH, DATA = low_rank((40, 12), 2, 0.8)


@pytest.fixture
def grid(tmp_path):
    frame = pd.DataFrame(DATA, [f"row, {k}" for k in range(40)], [f"c{k}" for k in range(12)])
    frame.insert(2, "note", "text")
    frame.to_csv(tmp_path / "grid.csv", float_format="%.6f")
    return tmp_path / "grid.csv"


@pytest.mark.parametrize("method", METHODS)
def test_a_grid_keeps_its_labels_and_observed_text(run, grid, method):
    out, mask = grid.with_name("out.csv"), grid.with_name("mask.csv")
    code, printed, _ = run("complete", grid, "-o", out, "--mask", mask, "--method", method)
    assert code == 0
    assert "held out   RMSE" in printed
    assert "not used: 'note'" in printed
    before, after, flags = (pd.read_csv(path, index_col=0, dtype=str) for path in (grid, out, mask))
    pd.testing.assert_frame_equal(after.where(before.notna()), before)
    assert_array_equal(flags == "1", before.isna())
    assert (
        np.median(np.abs(after.drop(columns="note").astype(float) - TRUTH).values[np.isnan(DATA)])
        < 0.01
    )


def test_a_long_table_lists_every_cell_and_flags_the_filled(run, tmp_path):
    data, source, out = ratings((60, 40))[0], tmp_path / "in.csv", tmp_path / "out.csv"
    rows, cols = np.nonzero(~np.isnan(data))
    given = pd.DataFrame(
        {"user": [f"{k:03}" for k in rows], "film": cols.astype(str), "stars": data[rows, cols]}
    )
    given.to_csv(source, index=False)
    assert run("complete", source, "-o", out, "--quiet")[:2] == (0, "")
    written = pd.read_csv(out, dtype={"user": str, "film": str})
    assert len(written) == len(set(rows)) * len(set(cols))
    assert (
        len(written.query("filled == 0").merge(given)) == len(given) == (written.filled == 0).sum()
    )
    filled = written.query("filled == 1")
    assert_allclose(filled.stars, rf.complete(rf.read(source)).predict(filled.user, filled.film))


def test_semicolons_and_decimal_commas_are_written_back(run, tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("a;b\n1,50;3\n2,5;5\n;7\n")
    run("complete", source, "-o", out, "--method", "niht", "--rank", 1)
    lines = out.read_text().splitlines()
    assert lines[:3] == ["a;b", "1,50;3", "2,5;5"]
    assert lines[3].startswith(("3,49", "3,50"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "magic"], "'soft-impute'"),
        (["--rank", 99], "rank 12 at the most"),
        (["-o", "grid.csv"], "would replace"),
        (["-o", "missing/out.csv"], "missing or read-only"),
        (["-o", "out.xls"], "Name it .csv"),
        (["--intervals", "i.csv", "--level", 90], "between 0 and 1"),
    ],
)
def test_bad_arguments_leave_the_folder_as_it_was(run, grid, arguments, message):
    before = grid.read_bytes()
    code, _, errors = run("complete", grid, *arguments)
    assert (code, list(grid.parent.iterdir()), grid.read_bytes()) == (2, [grid], before)
    assert message in errors


def test_a_failed_write_keeps_the_old_output(run, grid, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    out = grid.with_name("out.csv")
    out.write_text("old")
    monkeypatch.setattr(rankfill.files.filled, "write_table", fill_the_disk)
    code, _, errors = run("complete", grid, "-o", out)
    assert (code, out.read_text(), len(list(grid.parent.iterdir()))) == (2, "old", 2)
    assert "No space left" in errors


def test_an_unconverged_run_says_so(run, grid):
    _, printed, errors = run("complete", grid, "--method", "svt", "--max-iter", 2)
    assert "NOT converged" in printed
    assert "did not converge" in errors
