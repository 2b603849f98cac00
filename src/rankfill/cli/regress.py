"""`rankfill regress`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from rankfill.cli import common
from rankfill.core.errors import InputError

_FOLDS = 5


def _number_or_cv(option: str, text: str | None, kind: type) -> Any:
    try:
        return text if text in (None, "cv") else kind(text)
    except ValueError:
        raise InputError(f"{option} takes a number or 'cv', not {text!r}.") from None


def regress(
    source: common.Source,
    target: Annotated[
        list[str], Option("--target", "-y", help="A column to predict, by name or number from 1.")
    ],
    output: common.Folder = None,
    components: Annotated[
        str | None, Option("--components", "-k", help="Use this many principal components, or cv.")
    ] = None,
    alpha: Annotated[str, Option(help="The ridge penalty, or cv.")] = "0",
    intercept: Annotated[bool, Option(help="Whether to fit a constant.")] = True,
    scale: common.Scale = False,
    header: common.Header = None,
    seed: common.Seed = 0,
) -> None:
    """Regress columns of a grid on all its other numeric columns.

    Example: rankfill regress houses.csv --target price --alpha cv --scale -o model/
    """
    import numpy as np

    from rankfill.estimators import SVDRegressor
    from rankfill.files.numeric import read_matrix, write_named

    matrix = read_matrix(source, "grid", header).without_holes()
    names, numbers = matrix.col_names, matrix.document.structure.value_columns + 1
    places = {str(number): k for k, number in enumerate(numbers)} | {
        n: k for k, n in enumerate(names)
    }
    for name in target:
        if name not in places or names.count(name) > 1:
            raise InputError(
                f"No single numeric column is named {name!r}: {', '.join(names[:30])}."
            )
    chosen = [places[name] for name in target]
    others = [k for k in range(len(names)) if k not in chosen]
    data, targets = matrix.values[:, others], matrix.values[:, chosen]
    if not others or len(data) < (_FOLDS if "cv" in (components, alpha) else 2):
        raise InputError(f"{source} has too few rows, or no column besides the target.")
    model = SVDRegressor(
        _number_or_cv("--components", components, int),
        alpha=_number_or_cv("--alpha", alpha, float),
        fit_intercept=intercept,
        scale=scale,
        cv=_FOLDS,
        random_state=seed,
    )
    with common.plain_warnings():
        fitted = model.fit(data, targets).predict(data)
    terms, headings = ["(intercept)", *(names[k] for k in others)], [names[k] for k in chosen]
    table = np.vstack([model.intercept_, model.coef_.T])
    print(matrix.describe())
    print(
        f"{model.n_components_} components of {len(others)} columns, alpha {model.alpha_:.4g}, "
        f"R² {model.score(data, targets):.4f} on the fitted rows"
    )
    if hasattr(model, "cv_errors_"):
        print(f"cross-validated RMSE {model.cv_errors_.min() ** 0.5:.4g}")
    common.print_table(["", *headings], terms, *table.T)
    writers = {
        "coefficients.csv": partial(write_named, "term", terms, headings, table),
        "fitted.csv": partial(write_named, "row", matrix.row_names, headings, fitted),
    }
    common.write_results(output, source, writers)
