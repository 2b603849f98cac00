import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rankfill as rf

GRID = "name,a,b,c\nÅsa,1.5,2,\nBo,,-4,6.25\nCy,3,1e2,0\n"
VALUES = [1.5, 2, -4, 6.25, 3, 100, 0]


@pytest.fixture
def read(tmp_path):
    def read(content, **keywords):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rf.read(path, **keywords)

    return read


@pytest.mark.parametrize(
    "content",
    [
        GRID,
        GRID.replace(",", ";").replace(".", ","),
        GRID.replace(",", "\t"),
        GRID.replace(",", " , "),
        GRID.replace("\n", "\r\n"),
        GRID.replace("\n", "\r"),
        GRID.replace("\n", ",\n"),
        GRID.replace("\n", "\n\n"),
        GRID.replace(",,", ",n/A,").replace(",\n", ",NaN\n"),
        GRID.replace("-", "−"),
        GRID + ",,,\n  \n",
        GRID + "Total,4.5,98,6.25\n",
        "Lab results\n\n" + GRID,
        "Lab results,,,\n,,,\n" + GRID,
        *(GRID.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_a_grid_as_people_save_it(read, content):
    entries = read(content)
    assert (list(entries.row_ids), list(entries.col_ids)) == (["Åsa", "Bo", "Cy"], ["a", "b", "c"])
    assert list(entries.values) == VALUES


@pytest.mark.parametrize(
    ("content", "shape"),
    [
        ("1,2,3\n2,,6\n3,6,\n", (3, 3)),
        (",2,3\n2.5,,6\n3,6,\n", (3, 3)),
        ("1,,\n2,4,6\n,,\n3,6,\n", (4, 3)),
        ("a,1,2\nb,,6\nc,6,7\n", (3, 2)),
        (",0,1,2\n0,1,,3\n1,4,5,6\n", (2, 3)),
        ("0,1,2\n0.5,,1.5\n2.5,3.5,\n", (2, 3)),
        ("land,2019,2020,2021\nSE,1,,3\nNO,4,5,6\n", (2, 3)),
        ("Country,Code,1961,1960\nSweden,SE,1,\nNorway,NO,4,5\n", (2, 2)),
        ("user,1,2,3,4\nann,5,,3,1\nbo,,2,2,4\n", (2, 4)),
        ("0,1,2,3\n5,,3,1\n,2,2,4\n", (2, 4)),
        ("userId,Alien,Brazil\n101,5,\n205,,3\n", (2, 2)),
        (",,\n1,2,3\n4,,6\n", (3, 3)),
        ("a,b,c\n1,2,3\n,,\n4,,6\n", (3, 3)),
        (",user,item,rating\n0,1,10,4\n1,1,20,3\n2,2,10,5\n", (2, 2)),
        ("user,note,item,rating\n-,-,-,-\n1,,10,4\n1,,20,3\n2,,10,5\n", (2, 2)),
        ("1.0,31.0,2.5\n1.0,32.0,3\n2.0,31.0,4\n", (2, 2)),
        ("sample_id,x,y\n17,1.5,\n4,2,3\n", (2, 2)),
        ("x,kind,y,z,w\n1.5,a,,1,1\n2,b,3,1,1\n", (2, 4)),
    ],
)
def test_headers_and_labels_are_told_from_data(read, content, shape):
    assert read(content).shape == shape


@pytest.mark.parametrize("header", ["", "user,item,rating,time\n"])
def test_long_ids_stay_text_and_no_row_is_lost(read, header):
    ids = ["007", "7", "1e3", "1000", "NA", "12345678901234567890"]
    entries = read(header + "".join(f"{row},{k % 2},{k},999\n" for k, row in enumerate(ids)))
    assert list(entries.row_ids) == ids
    assert_array_equal(entries.values, np.arange(6))


def test_a_late_fraction_among_whole_ratings(read):
    lines = [f"{k // 300},{k % 300},4\n" for k in range(60_000)]
    assert read("".join(lines) + "999,0,3.5\n").values[-1] == 3.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"PK\x03\x04\x00\x00\x81\x00", "not a text file"),
        ("just some\n", "no column of numbers"),
        (GRID.replace("-4", "oops"), "row 3, column 3: 'oops' is not a number"),
        (GRID.replace("-4", "inf"), "row 3, column 3: 'inf' is infinite"),
        ("id,a,b\np,1,ND\nq,2,ND\nr,,ND\ns,4,0.5\nt,5,0.7\n", "row 2, column 3: 'ND'"),
        (GRID + "Di,1\n", "row 5: 2 cells where other rows have 4"),
        ('a,b\n"1,234",\n5,6\n', "thousands or a decimal"),
        ("a;b\n1,5;\n2.5;6\n", "comma where other numbers have a point"),
        ("u,i,r\n1,1,5\n1,2,\n2,1,3\n", "--layout"),
        ("u,i,r\n1,1,5\n1,1,4\n2,1,3\n", "twice"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(rf.InputError, match=message):
        read(content)


def test_layout_and_header_can_be_given(read):
    content = "u,i,r\n1,1,5\n1,2,\n2,1,3\n"
    assert (read(content, layout="long").shape, read(content, layout="grid").shape) == (
        (2, 2),
        (3, 3),
    )
    assert list(read("1,2,3\n2,,6\n3,6,\n", header=True).col_ids) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "numbers", ["1,065.5;0.5", "1.065,5;0,5", "1\u00a0065,5;0,5", "1'065.5;0.5"]
)
def test_thousands_marks(read, numbers):
    assert list(read(f"a;b\n{numbers}\n").values) == [1065.5, 0.5]
