import numpy as np
import pandas as pd
import pytest
from helpers import error, low_rank
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rankfill.estimators import LowRankImputer


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
@parametrize_with_checks([LowRankImputer(), LowRankImputer("als", add_indicator=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fills_columns_that_were_whole_in_training():
    truth, data = low_rank((200, 12), 2, 0.7, noise=0.05)
    imputer = LowRankImputer().fit(
        truth[:150] + np.random.default_rng(1).normal(0, 0.05, (150, 12))
    )
    assert error(imputer.transform(data[150:]), truth[150:]) < 0.1


def test_test_rows_leak_into_nothing():
    data = low_rank((200, 12), 2, 0.7, noise=0.3)[1]
    imputer = LowRankImputer().fit(data[:150])
    alone = imputer.transform(data[150:151])
    assert_allclose(
        imputer.transform(np.vstack([data[150:151], data[151:] * 50]))[:1], alone, atol=1e-5
    )


def test_frames_and_the_indicator():
    frame = pd.DataFrame(low_rank((80, 4), 1, 1.0, noise=0.1)[1], np.arange(80) + 7, list("abcd"))
    frame.loc[[9, 12], "c"] = np.nan
    filled = LowRankImputer(add_indicator=True).set_output(transform="pandas").fit_transform(frame)
    assert list(filled.columns) == [*"abcd", "missingindicator_c"]
    assert_array_equal(filled["missingindicator_c"], frame["c"].isna())
    assert_array_equal(filled.drop([9, 12])[list("abcd")], frame.dropna())
    assert filled.notna().all(axis=None)


def test_beats_column_means_in_a_cross_validated_pipeline():
    data, target = load_diabetes(return_X_y=True)
    data[np.random.default_rng(0).random(data.shape) < 0.3] = np.nan
    ours, theirs = (
        cross_val_score(make_pipeline(imputer, Ridge(0.1)), data, target).mean()
        for imputer in (LowRankImputer(), SimpleImputer())
    )
    assert ours > theirs
