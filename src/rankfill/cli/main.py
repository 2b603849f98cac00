"""The `rankfill` command. Commands import the numerics only when they run."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from rankfill import __version__
from rankfill.cli.common import as_command
from rankfill.cli.compare import compare
from rankfill.cli.complete import complete
from rankfill.cli.compress import compress, decompress
from rankfill.cli.eigs import eigs
from rankfill.cli.evaluate import evaluate
from rankfill.cli.inpaint import inpaint
from rankfill.cli.pca import pca
from rankfill.cli.predict import predict
from rankfill.cli.recommend import recommend
from rankfill.cli.regress import regress
from rankfill.cli.svd import svd
from rankfill.core.errors import InputError

BAD_INPUT = 2
_COLLECT_EVERY = 1_000_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    complete,
    predict,
    recommend,
    evaluate,
    compare,
    svd,
    eigs,
    pca,
    regress,
    compress,
    decompress,
    inpaint,
):
    app.command(no_args_is_help=True)(as_command(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rankfill {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fill in missing matrix entries, and compute truncated SVDs."""


class _WithoutPandas:
    """Arrow imports pandas if it can, at a sixth of a small job. Only Dask needs it."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    # Imports make many objects and no garbage. Searching them would take a fifth of a small job.
    gc.set_threshold(_COLLECT_EVERY)
    atexit.register(gc.freeze)
    if "pandas" not in sys.modules and not any(word.startswith("--scheduler") for word in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a label's script
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except MemoryError:
        print(
            "error: out of memory. Lower the rank, or use a smaller part of the data.",
            file=sys.stderr,
        )
        sys.exit(1)
