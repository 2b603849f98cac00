import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import error, low_rank
from numpy.testing import assert_allclose
from sklearn import datasets, decomposition, linear_model
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from statsmodels.datasets import longley

from rankfill.estimators import PCA, LowRankImputer, SVDRegressor, TruncatedSVD

WINE = datasets.load_wine().data
X, Y = datasets.load_diabetes(return_X_y=True, scaled=False)
forms = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        TruncatedSVD(),
        PCA(),
        PCA(2, scale=True, whiten=True),
        SVDRegressor(),
        SVDRegressor("cv", alpha="cv", scale=True, cv=3),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@forms
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("components", [7, 0.9])
def test_pca_equals_scikit_learns_full_svd(form, whiten, components):
    data = datasets.load_digits().data
    ours, theirs = (
        PCA(components, whiten=whiten),
        decomposition.PCA(components, whiten=whiten, svd_solver="full"),
    )
    scores = ours.fit_transform(form(data))
    assert_allclose(scores, theirs.fit_transform(data), atol=1e-6)
    assert_allclose(ours.transform(form(data[:9])), scores[:9], atol=1e-8)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-6)
    for name in ("explained_variance_", "explained_variance_ratio_", "noise_variance_", "mean_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


@forms
def test_scaled_pca_is_that_of_the_correlation_matrix(form):
    data = np.column_stack([WINE, np.full(len(WINE), 0.3)])
    model = PCA(13, scale=True).fit(form(data))
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.corrcoef(WINE.T))[::-1])
    assert_allclose(model.inverse_transform(model.transform(form(data))), data, atol=1e-8)


@forms
@pytest.mark.parametrize("method", ["auto", "lanczos"])
def test_float32_with_a_large_mean(form, method):
    data = (np.random.default_rng(0).normal(size=(50_000, 3)) * [3, 2, 1] + 1e4).astype(np.float32)
    model = PCA(3, method=method).fit(form(data))
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(np.cov(data.T))[::-1], rtol=1e-4)
    assert_allclose(model.transform(form(data)).var(axis=0), [9, 4, 1], rtol=0.03)


def test_sparse_pca_of_a_matrix_that_could_not_be_dense():
    matrix = sp.random_array((300_000, 200_000), density=2e-6, rng=0, format="csr")
    matrix = matrix + sp.csr_array(([90.0, 60.0], ([0, 1], [0, 1])), matrix.shape)
    assert_allclose(PCA(2).fit(matrix).singular_values_, [90, 60], rtol=1e-3)


def test_pca_with_holes_nears_that_of_the_whole():
    truth, data = low_rank((300, 30), 3, 0.7, noise=0.1)
    whole, model = PCA(3).fit(truth + 5), PCA(3)
    scores = model.fit_transform(data + 5)
    assert_allclose(model.explained_variance_, whole.explained_variance_, rtol=0.02)
    assert error(model.inverse_transform(scores) - 5, truth) < 0.04


@forms
def test_truncated_svd_equals_scikit_learns(form):
    ours, theirs = TruncatedSVD(4), decomposition.TruncatedSVD(4, algorithm="arpack")
    assert_allclose(ours.fit_transform(form(WINE)), theirs.fit_transform(WINE), atol=1e-6)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert error(ours.inverse_transform(ours.transform(form(WINE))), WINE) < 0.01


@pytest.mark.parametrize(("estimator", "stem"), [(PCA, "pca"), (TruncatedSVD, "truncatedsvd")])
def test_frames_out(estimator, stem):
    frame = pd.DataFrame(WINE, index=np.arange(len(WINE)) + 5).add_prefix("x")
    model = estimator(2).set_output(transform="pandas")
    scores = model.fit_transform(frame)
    assert list(scores.columns) == [f"{stem}0", f"{stem}1"]
    assert scores.index.equals(frame.index)
    assert list(model.feature_names_in_) == list(frame.columns)


def test_grid_search_in_two_processes():
    grid = {"pca__n_components": [1, 10]}
    search = GridSearchCV(make_pipeline(PCA(scale=True), SVDRegressor()), grid, cv=2, n_jobs=2)
    assert search.fit(X, Y).best_params_ == {"pca__n_components": 10}


def test_longley():
    """The certified values of NIST's Statistical Reference Datasets."""
    data = longley.load()
    model = SVDRegressor().fit(data.exog, data.endog)
    certified = [
        15.0618722713733,
        -0.358191792925910e-01,
        -2.02022980381683,
        -1.03322686717359,
        -0.511041056535807e-01,
        1829.15146461355,
    ]
    assert_allclose(model.coef_, certified, rtol=1e-11)
    assert model.intercept_ == pytest.approx(-3482258.63459582, rel=1e-12)


@forms
@pytest.mark.parametrize("rows", [8, 442])
@pytest.mark.parametrize("intercept", [False, True])
def test_rank_deficient_least_squares_has_the_least_norm(form, rows, intercept):
    data = np.column_stack([X, 3 * X[:, 0] - X[:, 2], np.full(442, 0.1)])[:rows]
    targets = np.column_stack([Y, np.log(Y)])[:rows]
    model = SVDRegressor(fit_intercept=intercept).fit(form(data), targets)
    expected = np.linalg.pinv(data - intercept * data.mean(axis=0), 1e-10) @ (
        targets - intercept * targets.mean(axis=0)
    )
    assert_allclose(model.coef_, expected.T, atol=1e-7)


def test_columns_in_very_different_units():
    units = 10.0 ** np.linspace(-9, 9, 10)
    dependent = np.column_stack([X * units, np.ones(len(X)), X[:, 4]])
    assert_allclose(
        SVDRegressor().fit(dependent, Y).predict(dependent), SVDRegressor().fit(X, Y).predict(X)
    )
    assert_allclose(SVDRegressor().fit(X * units, Y).coef_ * units, SVDRegressor().fit(X, Y).coef_)


@forms
def test_ridge_and_principal_component_regression(form):
    ridge, theirs = SVDRegressor(alpha=300).fit(form(X), Y), linear_model.Ridge(300).fit(X, Y)
    assert_allclose([*ridge.coef_, ridge.intercept_], [*theirs.coef_, theirs.intercept_])
    standard = X / X.std(axis=0, ddof=1)
    pipeline = make_pipeline(decomposition.PCA(4), linear_model.LinearRegression()).fit(standard, Y)
    assert_allclose(
        SVDRegressor(4, scale=True).fit(form(X), Y).predict(X), pipeline.predict(standard)
    )


def test_the_path_equals_separate_fits():
    grid, folds = {"alpha": [0, 1e2, 1e5], "n_components": [2, 6, 10]}, KFold(4)
    model = SVDRegressor(grid["n_components"], alpha=grid["alpha"], cv=folds).fit(X, Y)
    search = GridSearchCV(SVDRegressor(), grid, cv=folds, scoring="neg_mean_squared_error").fit(
        X, Y
    )
    assert_allclose(model.cv_errors_.T.ravel(), -search.cv_results_["mean_test_score"])
    assert {"alpha": model.alpha_, "n_components": model.n_components_} == search.best_params_
    assert_allclose(model.coef_path_[1, 2], SVDRegressor(6, alpha=1e5).fit(X, Y).coef_)


@pytest.mark.parametrize("condition", [1, 300, 3e3, 1e7])
@pytest.mark.parametrize("alpha", [0, 1e-4])
def test_regression_keeps_its_digits_on_either_side_of_the_gram_route(condition, alpha):
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.normal(size=(side, 12)))[0] for side in (200, 12))
    s, y = np.geomspace(1, 1 / condition, 12), rng.normal(size=200)
    model = SVDRegressor(alpha=alpha, fit_intercept=False).fit(u * s @ v.T, y)
    exact = v @ (u.T @ y * s / (s**2 + alpha))
    assert np.abs(model.coef_ - exact).max() < max(1e-11, 1e-14 * condition) * np.abs(exact).max()


@pytest.mark.parametrize("estimator", [PCA(2), TruncatedSVD(2), LowRankImputer()])
def test_a_frame_of_floats_is_checked_like_any_other(estimator):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=list("abcd"))
    found = estimator.fit(frame).transform(frame)
    assert_allclose(found, estimator.transform(frame.astype("Float64")), atol=1e-12)
    with pytest.raises(ValueError, match="same order"):
        estimator.transform(frame[list("bacd")])
    with pytest.raises(ValueError, match="infinity"):
        estimator.transform(frame.assign(b=np.inf))
    with pytest.raises(ValueError, match="0 sample"):
        estimator.transform(frame[:0])
