"""`rankfill regress`."""

from typing import Annotated, Any

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import Folder
from rankfill.core.errors import InputError, check_count

_FOLDS = 5


def _number_or_cv(option: str, text: str | None, kind: type) -> Any:
    try:
        return text if text in (None, "cv") else kind(text)
    except ValueError:
        raise InputError(f"{option} takes a number or 'cv', not {text!r}.") from None


def regress(
    sources: common.Sources,
    *,
    target: Annotated[
        list[str], Option("--target", "-y", help="A column to predict, by name or number from 1.")
    ],
    folder: Folder,
    components: Annotated[
        str | None, Option("--components", "-k", help="Use this many principal components, or cv.")
    ] = None,
    alpha: Annotated[str, Option(help="The ridge penalty, or cv.")] = "0",
    intercept: Annotated[bool, Option(help="Whether to fit a constant.")] = True,
    scale: common.Scale = False,
    seed: common.Seed = 0,
    reading: common.Reading,
    console: Console,
) -> None:
    """Regress columns of a grid on all its other numeric columns.

    Example: rankfill regress houses.csv --target price --alpha cv --scale -o model/
    """
    import numpy as np

    from rankfill.estimators.regression import Regression
    from rankfill.files.numeric import read_matrix

    check_count("--seed", seed, least=0)
    matrix = read_matrix(sources, reading.options(layout="grid"), "refused").real()
    names, grid = matrix.col_names, matrix.grid
    if matrix.is_long:
        raise InputError(f"{sources[0]} is a sparse matrix. Use SVDRegressor in Python.")
    numbers = grid.numbers[grid.value_columns] if grid else np.arange(len(names)) + 1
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
    data, targets = (np.asarray(matrix.values[:, own], np.float64) for own in (others, chosen))
    if not others or len(data) < (_FOLDS if "cv" in (components, alpha) else 2):
        raise InputError(f"{sources[0]} has too few rows, or no column besides the target.")
    for row, col in np.argwhere(~np.isfinite(matrix.values))[:1]:
        where = f"{sources[0]}, row {row + 1}, column {col + 1}"
        raise InputError(f"{where} is not a finite number. Correct it, or fill it with complete.")
    model = Regression(
        _number_or_cv("--components", components, int),
        alpha=_number_or_cv("--alpha", alpha, float),
        fit_intercept=intercept,
        scale=scale,
        cv=_FOLDS,
    )
    with console.busy("computing"):
        model.find_coefficients(data, targets, seed)
        fitted = model.predictions(data)
    terms, headings = ["(intercept)", *(names[k] for k in others)], [names[k] for k in chosen]
    table = np.vstack([model.intercept_, model.coef_.T])
    console.say(f"read {matrix.describe()}", read=matrix.describe())
    left, spread = ((targets - fitted) ** 2).mean(axis=0), targets.var(axis=0)
    # A constant target counts as explained only if it is met exactly, as in scikit-learn.
    explained = 1 - np.divide(left, spread, out=np.sign(left), where=spread > 0).mean()
    console.say(
        f"{model.n_components_} components of {len(others)} columns, alpha {model.alpha_:.4g}, "
        f"R² {explained:.4f} on the fitted rows",
        components=model.n_components_,
        alpha=model.alpha_,
        r2=explained,
    )
    if hasattr(model, "cv_errors_"):
        error = model.cv_errors_.min() ** 0.5
        console.say(f"cross-validated RMSE {error:.4g}", cv_rmse=error)
    console.say(None, targets=headings, terms=terms, coefficients=table.T)
    console.table(["", *headings], terms, *table.T)
    tables = {
        "coefficients": ("term", terms, headings, table),
        "fitted": ("row", matrix.row_names, headings, fitted),
    }
    folder.write(console, sources, tables)
