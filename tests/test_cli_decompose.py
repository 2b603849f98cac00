"""The commands svd, eigs, pca and regress."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets, linear_model

WINE = datasets.load_wine(as_frame=True).data


def table(path):
    return pd.read_csv(path, index_col=0)


def test_svd(run, tmp_path):
    WINE.to_csv(tmp_path / "in.csv")
    assert run("svd", "in.csv", "-k", 13, "-o", "out")[0] == 0
    u, s, v = (table(tmp_path / "out" / f"{name}.csv") for name in ("u", "values", "v"))
    assert_allclose(u.values * s.value.values @ v.values.T, WINE, atol=1e-8)
    assert list(v.index) == list(WINE.columns)


def test_eigs_of_a_list_of_edges(run, tmp_path):
    (tmp_path / "in.csv").write_text("from,to,weight\na,b,1\nb,a,1\nb,c,1\nc,b,1\n")
    assert run("eigs", "in.csv", "-k", 1, "--which", "LA", "-o", "out")[0] == 0
    assert_allclose(table(tmp_path / "out/values.csv").value, 2**0.5)
    assert_allclose(table(tmp_path / "out/vectors.csv").x1[["a", "b", "c"]], [0.5, 0.5**0.5, 0.5])


def test_numbered_edges_cannot_be_a_square_grid(run, tmp_path):
    ring = [f"{i},{(i + step) % 9},1" for i in range(9) for step in (-1, 1)]
    (tmp_path / "in.csv").write_text("\n".join(["i,j,weight", *ring]))
    assert run("svd", "in.csv")[0] == 2
    assert run("eigs", "in.csv", "-k", 1, "--which", "LA", "-o", "out")[0] == 0
    assert_allclose(table(tmp_path / "out/values.csv").value, 2)


def test_complex_eigenvalues(run, tmp_path):
    (tmp_path / "in.csv").write_text("0,-2\n2,0\n")
    assert "0+2j" in run("eigs", "in.csv")[1]


def test_pca_with_a_hole(run, tmp_path):
    frame = WINE.copy()
    frame.iloc[3, 4] = np.nan
    frame.to_csv(tmp_path / "in.csv", index=False)
    code, printed, _ = run("pca", "in.csv", "--scale", "--variance", 0.7, "-o", "out")
    assert (code, "filled 1 empty" in printed) == (0, True)
    exact = np.linalg.eigvalsh(WINE.corr())[:-5:-1]
    assert_allclose(table(tmp_path / "out/variance.csv").variance, exact, rtol=0.01)
    assert_allclose(table(tmp_path / "out/scores.csv").var(), exact, rtol=0.01)
    assert table(tmp_path / "out/loadings.csv").shape == (13, 4)
    for name in ("scree", "scores"):
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_regress_keeps_a_first_column_that_counts_up(run, tmp_path):
    frame = WINE.iloc[:, :3].rename_axis("year").reset_index()
    frame.to_csv(tmp_path / "in.csv", index=False)
    assert run("regress", "in.csv", "--target", "ash", "-o", "out")[0] == 0
    expected = linear_model.LinearRegression().fit(frame.iloc[:, :3], frame.ash)
    assert_allclose(
        table(tmp_path / "out/coefficients.csv").ash, [expected.intercept_, *expected.coef_]
    )
    assert "cross-validated" in run("regress", "in.csv", "-y", 4, "--alpha", "cv", "-k", "cv")[1]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("a,b\n1.5,2\n3,\n", ["svd"], "row 3, column 2: '' is a hole"),
        ("1,1,5\n1,2,4\n2,1,3\n", ["svd"], "--layout"),
        ("a,b\n1.5,2\n3,4\n", ["svd", "-k", 3], "has 2 singular values"),
        ("a,b\n1.5,2\n3,4\n", ["svd", "-o", "in.csv"], "names a folder"),
        ("a,b\n1.5,2\n3,4\n", ["eigs", "--which", "LA"], "not symmetric"),
        ("a,b\n1.5,2\n3,4\n", ["pca", "-k", 3], "fewer"),
        ("a,b\n1.5,2\n3,4\n", ["regress", "-y", "c"], "a, b"),
        ("a,b\n1.5,2\n3,4\n", ["regress", "-y", "a", "--alpha", "big"], "number or 'cv'"),
    ],
)
def test_bad_input(run, tmp_path, content, arguments, message):
    (tmp_path / "in.csv").write_text(content)
    code, _, errors = run(arguments[0], "in.csv", *arguments[1:])
    assert code == 2
    assert message in errors


@pytest.mark.parametrize(("cell", "message"), [(np.nan, "row 3, column 2 is not"), (1j, "complex")])
def test_regress_refuses_a_bad_cell_of_a_mapped_file(run, tmp_path, monkeypatch, cell, message):
    monkeypatch.setattr("rankfill.files.arrays._MAPPED_BYTES", 0)
    matrix = WINE.to_numpy().astype(type(cell))
    matrix[2, 1] = cell
    np.save(tmp_path / "in.npy", matrix)
    code, _, error = run("regress", "in.npy", "-y", 2)
    assert (code, message in error) == (2, True)


def test_svd_of_a_mapped_complex_file(run, tmp_path, monkeypatch):
    monkeypatch.setattr("rankfill.files.arrays._MAPPED_BYTES", 0)
    np.save(tmp_path / "in.npy", np.diag([3 + 4j, 1]))
    assert json.loads(run("svd", "in.npy", "--json")[1])["values"] == pytest.approx([5, 1])
    assert run("pca", "in.npy")[0] == 2


@pytest.mark.parametrize(("seed", "code"), [(-1, 2), (10**11, 0)])
def test_the_seed_of_regress(run, tmp_path, seed, code):
    WINE.to_csv(tmp_path / "in.csv", index=False)
    assert run("regress", "in.csv", "-y", 1, "-k", "cv", "--seed", seed)[0] == code


def test_the_r2_of_regress_is_scikit_learns(run, tmp_path):
    WINE.to_csv(tmp_path / "in.csv", index=False)
    data, targets = WINE.iloc[:, 2:], WINE.iloc[:, :2]
    expected = linear_model.LinearRegression().fit(data, targets).score(data, targets)
    printed = run("regress", "in.csv", "-y", 1, "-y", 2, "--json")[1]
    assert json.loads(printed)["r2"] == pytest.approx(expected)
