"""Every format that is read, against the same table."""

import gzip
import io
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import rankfill as rf
from rankfill.files import parquet, text
from rankfill.files.coding import coded_columns

GRID = pd.DataFrame(
    {"a": [1.5, np.nan, 0.0], "b": [0.1 + 0.2, 4.0, np.nan], "c": [7.0, 8.0, 9.0]},
    pd.Index(["007", "7", "NA x"], name="sample"),
)
LONG = pd.DataFrame(
    {"user": ["007", "7", "7", "1e3"], "item": ["x", "x", "Å", "Å"], "rating": [5, 3.5, 0, 1]}
)
MARKET = "%%MatrixMarket matrix coordinate "


def cells(entries):
    rows = entries.rows if entries.row_ids is None else entries.row_ids[entries.rows]
    cols = entries.cols if entries.col_ids is None else entries.col_ids[entries.cols]
    return dict(zip(zip(rows.tolist(), cols.tolist(), strict=True), entries.values, strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def write(frame, path, index):
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=index)
    elif path.suffix == ".parquet":
        frame.to_parquet(path, index=index)
    else:
        frame.to_csv(path, sep="\t" if ".tsv" in path.name else ",", index=index)
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.tsv.bz2", "t.xlsx", "t.parquet"])
def test_tables(tmp_path, name):
    expected = GRID.stack().dropna().to_dict()
    assert cells(rf.read(write(GRID, tmp_path / name, True))) == pytest.approx(expected, rel=1e-15)
    expected = LONG.set_index(["user", "item"]).rating.to_dict()
    assert cells(rf.read(write(LONG, tmp_path / name, False))) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("u.data", "1\t10\t5\t881250949\n1\t20\t3\t881250950\n2\t10\t4\t881250951\n"),
        ("ratings.dat", "1::10::5::978300760\n1::20::3::978302109\n2::10::4::978301968\n"),
        ("ratings.csv", "userId,movieId,rating,timestamp\n1,10,5.0,9\n1,20,3.0,8\n2,10,4.0,7\n"),
        ("mv.txt", "10:\n1,5,2005-09-06\n2,4,2005-05-13\n\n \n15:\n20:\r\n1,3,2005-09-05\n"),
        ("commas.txt", "1 10 5,0\n1 20 3,0\n2 10 4,0\n"),
        ("aligned.txt", "# made by hand\n  1   10  5\n  1   20  3.0\n  2   10  4\n"),
    ],
)
def test_ratings_dumps(saved, name, content):
    assert cells(rf.read(saved(name, content))) == {("1", "10"): 5, ("1", "20"): 3, ("2", "10"): 4}


def test_several_files(saved):
    films = [saved(f"{k}.txt", f"{k}:\n7,{k},2005-01-01\n") for k in (4, 2)]
    assert cells(rf.read(films)) == {("7", "4"): 4, ("7", "2"): 2}
    parts = [saved("a.csv", "id,x,y\np,1,\nq,2,3\n"), saved("b.csv", "id;x;y\nr;;4,5\n")]
    assert cells(rf.read(parts)) == {("p", "x"): 1, ("q", "x"): 2, ("q", "y"): 3, ("r", "y"): 4.5}
    with pytest.raises(rf.InputError, match="other columns than"):
        rf.read([parts[0], saved("c.csv", "id,y,x\nr,1,\n")])


def test_standard_input(monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO(LONG.to_csv(index=False).encode("utf-16")))
    monkeypatch.setattr(sys, "stdin", piped)
    assert len(rf.read("-")) == 4


@pytest.fixture
def large(monkeypatch):
    """A table that is past the head by which its layout is told, and fills several blocks."""
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 2**12)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 2**11)
    monkeypatch.setattr(parquet, "_HEAD_ROWS", 50)
    users, items = np.divmod(np.random.default_rng(0).permutation(3000), 50)
    frame = pd.DataFrame({"user": [f"{k:03}" for k in users], "item": items.astype(str), "r": 4.0})
    frame.loc[2999] = "Åsa", "7", 3.5
    return frame


@pytest.mark.parametrize(
    "change",
    [
        str.encode,
        lambda text: text.encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace(",", "    ").encode(),
        lambda text: ("My ratings\n\n" + text.replace(",", " ; ").replace(".", ",")).encode(),
        lambda text: (text.replace("\n", "\r\n\r\n") + ",,\r\n").encode(),
    ],
)
def test_a_large_long_file(saved, large, change):
    entries = rf.read(saved("t.csv", change(large.to_csv(index=False))))
    assert cells(entries) == large.set_index(["user", "item"]).r.to_dict()


def test_a_large_parquet_file_and_a_large_grid(tmp_path, large):
    expected = large.set_index(["user", "item"]).r.to_dict()
    assert cells(rf.read(write(large, tmp_path / "t.parquet", False))) == expected
    grid = large.pivot(index="user", columns="item", values="r").add_prefix("i")
    assert len(rf.read(write(grid, tmp_path / "t.csv", True))) == 3000


@pytest.mark.parametrize(
    ("line", "message"),
    [("5,5,oops", "row 3002, column 3: 'oops'"), ("5,5", "row 3002: 2 cells"), (",5,3", "blank")],
)
def test_a_late_fault_in_a_large_file(saved, large, line, message):
    with pytest.raises(rf.InputError, match=message):
        rf.read(saved("t.csv", large.to_csv(index=False) + line + "\n"))


def test_columns_by_name_markers_and_the_filter(saved):
    path = saved("t.csv", "Title\nrating,when,item,user\n5,x,a,u\n-999.0,y,b,u\n3,z,b,v\n2,z,a,v\n")
    chosen = {"row": "user", "col": "item", "value": "rating", "missing": -999}
    assert cells(rf.read(path, **chosen)) == {("u", "a"): 5, ("v", "b"): 3, ("v", "a"): 2}
    assert cells(rf.read(path, top_rows=1, **chosen)) == {("v", "b"): 3, ("v", "a"): 2}
    assert cells(rf.read(path, top_cols=1, **chosen)) == {("u", "a"): 5, ("v", "a"): 2}
    grid = saved("g.csv", "id,x,y,z\np,1,ND,3\nq,4,5,6\n")
    assert cells(rf.read(grid, columns=["y", "4"], missing="nd")) == {
        ("p", "z"): 3,
        ("q", "y"): 5,
        ("q", "z"): 6,
    }
    with pytest.raises(rf.InputError, match=r"no column 'w'\. It has id, x, y, z"):
        rf.read(grid, columns=["x", "w"])
    with pytest.raises(rf.InputError, match="--value"):
        rf.read(saved("v.csv", "rating,user,item\n5,1,1\n5,1,2\n3,2,1\n"))


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="Read me", index=False)
        GRID.to_excel(book, sheet_name="Lab", startrow=2, startcol=1)
        LONG.to_excel(book, sheet_name="Votes", index=False)
    assert (len(rf.read(path)), len(rf.read(path, sheet="Votes"))) == (7, 4)
    with pytest.raises(rf.InputError, match="It has Read me, Lab, Votes"):
        rf.read(path, sheet="lab results")


def test_arrays(tmp_path):
    np.save(tmp_path / "t.npy", GRID.to_numpy(np.float32))
    np.savez_compressed(tmp_path / "t.npz", one=GRID.to_numpy(), two=np.eye(2))
    sp.save_npz(tmp_path / "s.npz", sp.csc_array(([0.0, 2.0], ([0, 2], [1, 1])), (4, 2)))
    assert rf.read(tmp_path / "t.npy").values.dtype == np.float32
    assert len(rf.read(tmp_path / "t.npz", sheet="one", missing=[0])) == 6
    assert cells(rf.read(tmp_path / "s.npz")) == {(0, 1): 0, (2, 1): 2}
    with pytest.raises(rf.InputError, match="holds one, two"):
        rf.read(tmp_path / "t.npz")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("integer general\n% a comment\n2 2 1\n1 2 3.5\n", {(0, 1): 3.5}),
        ("real general\n2 2 2\n1 1 1.5D+03\n2 1 0\n", {(0, 0): 1500, (1, 0): 0}),
        ("real symmetric\n2 2 2\n2 1 4\n1 2 4\n", {(0, 1): 4, (1, 0): 4}),
        ("real skew-symmetric\n2 2 1\n2 1 4\n", {(0, 1): -4, (1, 0): 4}),
        ("pattern general\r\n2 2 1\r\n2 2\r\n", {(1, 1): 1}),
    ],
)
def test_matrix_market(saved, content, expected):
    assert cells(rf.read(saved("t.mtx", MARKET + content))) == expected


@pytest.mark.parametrize("sign", [0, 1, -1])
def test_dense_matrix_market(tmp_path, sign):
    matrix = np.arange(9.0).reshape(3, 3) ** 2
    scipy.io.mmwrite(tmp_path / "t.mtx", matrix := matrix + sign * matrix.T)
    assert_array_equal(rf.read(tmp_path / "t.mtx").values, matrix.ravel())


def _npy_header(shape):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.mtx", MARKET + "real general\n2 2 2\n1 1 5\n", "declares 2 real entries"),
        ("t.mtx", MARKET + "real general\n2 2 1\n0 1 5\n", "count from 1"),
        ("t.mtx", MARKET + "real symmetric\n2 2 2\n2 1 4\n1 2 5\n", "twice"),
        ("t.mtx", MARKET + "real general\n9999999999 2 1\n1 1 5\n", "past the limit"),
        ("t.npy", _npy_header((10**6, 10**6)), "predict or recommend"),
        ("t.npy", _npy_header((5, 5)), "Cannot read"),
        ("t.xlsx", "a,b\n1,2\n", "whole spreadsheet"),
        ("t.parquet", "a,b\n1,2\n", "whole Parquet"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 999)[:-20], "Cannot read"),
        ("t.txt", "1:\n5,3,2005-01-01\nwhat\n6,3,2005-01-01\n", "after movie 1: 'what' is neither"),
    ],
)
def test_faults_are_named(saved, name, content, message):
    with pytest.raises(rf.InputError, match=message):
        rf.read(saved(name, content))


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path := tmp_path / "t.xlsx")
    assert zipfile.is_zipfile(path)
    with pytest.raises(rf.InputError, match="far cells"):
        rf.read(path)


@given(st.lists(st.lists(st.text("ab\0é", max_size=19), max_size=60), max_size=4))
def test_texts_are_numbered_in_the_order_of_their_first_use(batches):
    schema, texts = pa.schema([("id", pa.string())]), [text for batch in batches for text in batch]
    stream = (pa.record_batch([pa.array(["x", *batch])[1:]], schema) for batch in batches)
    codes, distinct = coded_columns(pa.RecordBatchReader.from_batches(schema, stream))[0]
    assert distinct.to_pylist() == list(dict.fromkeys(texts))
    assert distinct.take(codes).to_pylist() == texts


@pytest.mark.parametrize("corner", ["", "user"])
def test_a_header_of_numeric_ids_in_any_order(saved, corner):
    entries = rf.read(saved("t.csv", f"{corner},101,57,333\nann,5,,3\nbo,,2,4\n"))
    assert (list(entries.row_ids), list(entries.col_ids)) == (["ann", "bo"], ["101", "57", "333"])


def test_row_numbers_are_no_ids_and_a_column_of_na_is(saved):
    indexed = saved("t.csv", LONG.to_csv())
    assert cells(rf.read(indexed, value="rating")) == cells(rf.read(indexed))
    regions = rf.read(
        saved("r.csv", "region,product,sales,year\nNA,a,1,2020\nNA,b,2,2020\n"), layout="long"
    )
    assert cells(regions) == {("NA", "a"): 1, ("NA", "b"): 2}


@pytest.mark.parametrize(
    ("last", "message"), [("a,y,oops", "row 5, column 3"), ("a,y", "row 5: 2")]
)
def test_a_fault_is_placed_on_its_line(saved, last, message):
    with pytest.raises(rf.InputError, match=message):
        rf.read(saved("t.csv", f"u,i,r\n\na,x,1\n\n{last}\nb,x,2\nb,y,2\n"))


def test_margins_of_a_sheet_and_a_range_index(tmp_path):
    GRID.to_excel(tmp_path / "t.xlsx", header=False, index=False, startrow=4, startcol=2)
    assert rf.read(tmp_path / "t.xlsx").shape == (3, 3)
    GRID.set_axis(pd.RangeIndex(7, 10, name="id")).to_parquet(tmp_path / "t.parquet")
    assert list(rf.read(tmp_path / "t.parquet").row_ids) == ["7", "8", "9"]


def test_a_parquet_folder_less_its_drafts_and_logs(tmp_path):
    for name, part in (("a.PARQUET", LONG[:2]), ("b.pq", LONG[2:]), ("_temporary/0/c.pq", LONG)):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        part.assign(rating=part.rating + 9 * ("/" in name)).to_parquet(path, index=False)
    assert sorted(rf.read(tmp_path, layout="long").values) == sorted(LONG.rating)


def test_a_workbook_of_numbers_stored_as_text_is_read_from_its_first_used_sheet(tmp_path):
    book = openpyxl.Workbook()
    for title, rows in (("data", [["a", "b"], ["1.5", "2"], ["", "4"]]), ("notes", [["x", "y"]])):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert rf.read(tmp_path / "t.xlsx").values.tolist() == [1.5, 2, 4]
