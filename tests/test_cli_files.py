"""From a user's file to tables, a model, recommendations and a report."""

import datetime
import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from helpers import low_rank, ratings
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.completion.gibbs import Chain

DATA = low_rank((30, 6), 1, 0.8, noise=0.1)[1]
DATA[0, 0], HOLES = 0.0, np.isnan(DATA) & (np.arange(180).reshape(30, 6) > 0)
NAMES = ["=1+1", "<b>x</b>", "鉄", "d", "e", "f"]


@pytest.fixture
def frame():
    frame = pd.DataFrame(DATA, pd.Index([f"{k:03}" for k in range(30)], name="id"), NAMES)
    frame.insert(2, "note", ["=SUM(A1)", *"x" * 29])
    return frame.assign(day=datetime.date(2024, 5, 17))


@pytest.fixture
def films(run, tmp_path):
    data = ratings((80, 40))[0]
    rows, cols = np.nonzero(~np.isnan(data))
    ids = {"user": [f"{k:03}" for k in rows], "film": [f"f, {k}" for k in cols]}
    pd.DataFrame(ids | {"stars": data[rows, cols]}).to_csv(tmp_path / "r.csv", index=False)
    assert run("complete", "r.csv", "--model", "m.rfm")[0] == 0
    return rf.load(tmp_path / "m.rfm")


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"row": str})


@pytest.mark.parametrize("source", ["in.parquet", "in.csv"])
def test_a_sheet_keeps_everything_and_shades_what_was_filled(run, tmp_path, frame, source):
    frame.to_parquet(tmp_path / "in.parquet")
    frame.to_csv(tmp_path / "in.csv")
    assert run("complete", source, "-o", "out.xlsx")[0] == 0
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [cell.value for cell in header] == ["id", *frame.columns]
    assert {cell.data_type for cell in (*header, rows[0][0], rows[0][3])} == {"s"}
    assert (rows[7][0].value, rows[0][3].value) == ("007", "=SUM(A1)")
    assert str(rows[0][-1].value).startswith("2024-05-17")
    numbers = [[*row[1:3], *row[4:-1]] for row in rows]
    assert_array_equal([[cell.fill.fill_type == "solid" for cell in row] for row in numbers], HOLES)
    assert_array_equal(
        np.array([[cell.value for cell in row] for row in numbers])[~HOLES], DATA[~HOLES]
    )


def test_every_output_format_holds_the_same_numbers(run, tmp_path, frame):
    frame.to_parquet(tmp_path / "in.parquet")
    expected = rf.complete(DATA).fill()
    for name, read in {
        "o.parquet": lambda path: pd.read_parquet(path)[NAMES],
        "o.tsv": lambda path: pd.read_csv(path, sep="\t")[NAMES],
        "o.csv.gz": lambda path: pd.read_csv(path)[NAMES],
        "o.npy": np.load,
        "o.npz": lambda path: np.load(path)["values"],
        "o.mtx": scipy.io.mmread,
        "o.mtx.gz": lambda path: scipy.io.mmread(io.BytesIO(gzip.decompress(path.read_bytes()))),
    }.items():
        assert run("complete", "in.parquet", "-o", name)[0] == 0
        assert_array_equal(read(tmp_path / name), expected)
    assert_array_equal(pd.read_parquet(tmp_path / "o.parquet").day, frame.day)


def test_intervals_and_a_table_on_standard_output(run, tmp_path, frame):
    frame.to_csv(tmp_path / "in.csv")
    code, printed, errors = run("complete", "in.csv", "-o", "-", "--intervals", "i.csv")
    assert (code, len(table(printed)), "held out" in errors) == (0, 30, True)
    listed = table((tmp_path / "i.csv").read_text())
    assert len(listed) == HOLES.sum()
    assert ((listed.low < listed.value) & (listed.value < listed.high)).all()


def test_predict(run, tmp_path, films):
    (tmp_path / "p.csv").write_text(',user,film\n0,007,"f, 3"\n1,7,"f, 3"\n2,001,"f, 1"\n')
    code, printed, errors = run("predict", "m.rfm", "p.csv", "--level", 0.8)
    found = table(printed)
    assert (code, list(found.row), "1 of 3 pairs" in errors) == (0, ["007", "7", "001"], True)
    assert found.prediction[0] == films.predict("007", "f, 3")
    assert found.high[2] == films.interval("001", "f, 1", 0.8)[1]
    (tmp_path / "p.csv").write_text("007\tf, 3\n")
    assert json.loads(run("predict", "m.rfm", "p.csv", "--json")[1])["predictions"] == [
        {"row": "007", "column": "f, 3", "prediction": found.prediction[0]}
    ]


def test_recommend(run, tmp_path, films):
    everyone = table(run("recommend", "m.rfm", "-n", 3)[1])
    assert list(everyone.query("row == '007'").column) == list(films.recommend("007", 3))
    assert list(table(run("recommend", "m.rfm", "007", "-n", 3)[1])["rank"]) == [1, 2, 3]
    expected = list(films.fold_in({"f, 3": 5, "f, 1": 1}).recommend(0))
    typed = run("recommend", "m.rfm", "--rate", "f, 3=5", "--rate", "f, 1=1")[1]
    (tmp_path / "n.csv").write_text("user;film;stars\nann;f, 3;5\nann;f, 1;1\n")
    assert list(table(typed).column) == expected
    assert list(table(run("recommend", "m.rfm", "--new", "n.csv")[1]).column) == expected


def test_evaluate(run, tmp_path, films):
    scores = json.loads(run("evaluate", "r.csv", "--method", "als", "--folds", 3, "--json")[1])
    assert scores["rmse"] == rf.cross_validate(rf.read(tmp_path / "r.csv"), "als", folds=3).rmse
    film = films.recommend("007", 1)[0]
    (tmp_path / "t.csv").write_text(f"user;film;stars\n007;{film};1\n")
    scores = json.loads(run("evaluate", "t.csv", "--model", "m.rfm", "--json")[1])
    assert scores["mae"] == pytest.approx(films.predict("007", film) - 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", "m.rfm", "nobody"], "no row 'nobody'"),
        (["complete", "r.csv", "-o", "-", "--mask", "-"], "Only one output"),
        (["recommend", "m.rfm", "--rate", "Alien"], "COLUMN=VALUE"),
        (["recommend", "m.rfm", "-o", "m.rfm"], "would replace"),
        (["recommend", "r.csv"], "no rankfill model"),
        (["predict", "m.rfm", "r.csv", "--row", "film", "--col", "user"], "swapped"),
        (["evaluate", "r.csv", "--model", "m.rfm"], "fitted on all"),
    ],
)
def test_bad_input(run, films, arguments, message):
    code, printed, errors = run(*arguments)
    assert (code, printed, message in errors) == (2, "", True)


def test_a_matrix_without_ids_is_numbered_from_one(run, tmp_path):
    np.save(tmp_path / "in.npy", DATA)
    run("complete", "in.npy", "--model", "m.rfm")
    (tmp_path / "p.csv").write_text("30,6\n1,1\n")
    expected = rf.load(tmp_path / "m.rfm").predict([29, 0], [5, 0])
    assert_array_equal(table(run("predict", "m.rfm", "p.csv")[1]).prediction, expected)
    (tmp_path / "p.csv").write_text("0,1\n1,1\n")
    assert "numbered 1 to 30" in run("predict", "m.rfm", "p.csv")[2]
    fit, (row, col) = rf.load(tmp_path / "m.rfm"), np.argwhere(HOLES)[-1]
    (tmp_path / "t.csv").write_text(f"{row + 1},{col + 1},9\n")
    scores = json.loads(
        run("evaluate", "t.csv", "--model", "m.rfm", "--layout", "long", "--json")[1]
    )
    assert scores["mae"] == pytest.approx((9 - fit.predict(row, col)) / fit.col_scale[col])
    found = table(run("recommend", "m.rfm", "--new", "t.csv", "--layout", "long")[1])
    assert list(found.column - 1) == list(fit.fold_in({col: 9}).recommend(0))


def test_a_huge_result_is_refused_before_the_fit(run, tmp_path):
    (tmp_path / "in.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n99999 99999 1\n1 1 5\n"
    )
    code, _, errors = run("complete", "in.mtx", "-o", "out.csv")
    assert (code, "rankfill predict or rankfill recommend" in errors) == (2, True)


def test_ctrl_c_keeps_the_best_model_so_far(run, tmp_path, films, monkeypatch):
    sweep = Chain.sweep

    def interrupted(chain):
        if chain.sweeps == 20:
            raise KeyboardInterrupt
        sweep(chain)

    monkeypatch.setattr(Chain, "sweep", interrupted)
    assert run("complete", "r.csv", "--model", "cut.rfm", "--report", "r.html")[0] == 130
    cut = rf.load(tmp_path / "cut.rfm")
    assert cut.status == "interrupted"
    assert np.abs(cut.fill() - films.fill()).mean() < 0.3


@pytest.mark.parametrize("command", ["complete", "evaluate", "svd", "eigs", "pca", "regress"])
def test_json_and_quiet(run, tmp_path, command):
    np.savetxt(tmp_path / "in.txt", np.random.default_rng(0).normal(size=(8, 8)))
    arguments = [command, "in.txt", *["-y", 1] * (command == "regress")]
    assert "grid" in json.loads(run(*arguments, "--json")[1])["read"]
    assert run(*arguments, "--quiet")[:2] == (0, "")


@pytest.mark.parametrize(
    "command", ["complete", "predict", "recommend", "evaluate", "svd", "eigs", "pca", "regress"]
)
def test_help_has_an_example(run, command):
    assert f"Example: rankfill {command}" in run(command, "--help")[1]


def test_svd_reads_and_writes_other_formats(run, tmp_path):
    scipy.io.mmwrite(
        tmp_path / "in.mtx", matrix := scipy.sparse.random_array((30, 20), density=0.3, rng=0)
    )
    assert run("svd", "in.mtx", "-k", 2, "-o", "out", "--format", "parquet")[0] == 0
    values = pd.read_parquet(tmp_path / "out/values.parquet").value
    assert_allclose(values, np.linalg.svd(matrix.toarray())[1][:2])


def test_the_report_is_one_page_in_which_text_stays_text(run, tmp_path, frame):
    frame.assign(**{"<script>": np.nan}).to_csv(tmp_path / "in.csv")
    assert run("complete", "in.csv", "--method", "als", "--lam", 1, "--report", "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<script" not in page
    assert "Nothing is observed in column" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 5


def test_a_notebook_shows_the_same_view(tmp_path):
    fit = rf.complete(DATA)
    fit.report(tmp_path / "r.html")
    assert fit._repr_html_() in (tmp_path / "r.html").read_text()
