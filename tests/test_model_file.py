import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, estimate, low_rank
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf

DATA = low_rank((60, 25), 2, 0.7, noise=0.2)[1]
FIXTURES = Path(__file__).with_name("fixtures")


def through_a_file(fit, folder):
    fit.save(folder / "m.rfm")
    return rf.load(folder / "m.rfm")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", [*METHODS[:1], *METHODS[2:], rf.SVT(noise=0.2), rf.ALS(1)])
def test_loading_gives_the_same_bits(tmp_path, method, dtype):
    fit = rf.complete(DATA.astype(dtype), method, bounds=(None, 3))
    copy, cells = through_a_file(fit, tmp_path), np.indices(DATA.shape)
    for ask in (
        estimate,
        lambda each: each.fill(),
        lambda each: each.interval(*cells),
        lambda each: each.transform(DATA[:3] + 1),
        lambda each: np.concatenate(each.recommend(np.arange(60))),
        lambda each: each.s,
    ):
        assert_array_equal(ask(copy), ask(fit), strict=True)
    assert (copy.history, copy.bounds, repr(copy)) == (fit.history, fit.bounds, repr(fit.scored()))


@pytest.mark.parametrize(
    "index",
    [
        [f"{k:03} 名\0" for k in range(60)],
        [10**20 + k for k in range(60)],
        pd.date_range("2020", periods=60),
        pd.MultiIndex.from_product([range(30), ["a", "b"]]),
    ],
)
def test_ids_of_every_kind(tmp_path, index):
    frame = pd.DataFrame(DATA, index, [1.5, *range(2, 25), "x"])
    fit, rows = rf.complete(frame, "als", lam=1), frame.index.to_numpy()
    assert_array_equal(through_a_file(fit, tmp_path).predict(rows, "x"), fit.predict(rows, "x"))


def test_features_and_new_rows_are_stored(tmp_path):
    features = pd.DataFrame({"age": np.arange(60.0)})
    fit = rf.complete(DATA, row_features=features)
    new = fit.fold_in(DATA[:2], features[:2])
    assert_array_equal(through_a_file(fit, tmp_path).transform(DATA[:2], features[:2]), new.fill())
    assert_array_equal(through_a_file(new, tmp_path).imputations(2), new.imputations(2))


@pytest.mark.parametrize("name", ["als", "bayes"])
def test_version_1_opens_whole(name):
    fit = rf.load(FIXTURES / f"{name}-v1.rfm")
    expected = json.loads((FIXTURES / "v1.json").read_text())[name]
    assert_allclose(fit.fill(), expected["fill"], rtol=1e-6)
    assert_allclose(fit.interval("u0", fit.col_ids), expected["interval"], rtol=1e-5)
    assert_allclose(fit.transform({"c0": 1, "c1": 2}), expected["transform"], rtol=1e-4)
    assert list(fit.recommend("u1")) == expected["recommend"]


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["model.json"])
    change(index)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.update(version=2), "format version 2.*Upgrade"),
        (lambda index: index.pop("rule"), "damaged"),
        (lambda index: index["predictor"].update(shape=[60, 3]), "damaged"),
        (lambda index: index["predictor"].update(right=index["predictor"]["left"]), "damaged"),
    ],
)
def test_a_changed_index_is_refused(tmp_path, change, message):
    rf.complete(DATA, "als").save(path := tmp_path / "m.rfm")
    rewritten(path, change)
    with pytest.raises(rf.InputError, match=message):
        rf.load(path)


def test_no_damaged_byte_changes_an_answer(tmp_path):
    fit, path, refused = rf.complete(DATA, "als"), tmp_path / "m.rfm", 0
    fit.save(path)
    whole = path.read_bytes()
    for place in range(0, len(whole), 89):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :],
        ):
            path.write_bytes(content)
            try:
                assert_array_equal(rf.load(path).fill(), fit.fill())
            except rf.InputError:
                refused += 1
    assert refused > 1.8 * len(whole) / 89


@pytest.mark.parametrize(
    ("data", "method"), [(np.where(np.isnan(DATA), np.nan, 5), "auto"), (DATA, rf.SoftImpute(1e9))]
)
def test_a_model_of_rank_zero_serves_and_saves(tmp_path, data, method):
    fit = through_a_file(rf.complete(data, method), tmp_path)
    low, high = fit.interval(0, 0)
    assert fit.rank == 0
    assert low <= fit.predict(0, 0) <= high
    assert_allclose(fit.transform(data[:2]), fit.fill()[:2])
    assert "rank 0" in fit._repr_html_()
