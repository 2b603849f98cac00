"""What every page is made with."""

import base64
import io
from functools import cache
from typing import Any, BinaryIO, NamedTuple, Self

from jinja2 import Environment, PackageLoader

from rankfill import __version__


class Plot(NamedTuple):
    title: str
    caption: str
    png: str  # in base 64

    @classmethod
    def of(cls, figure: Any, title: str, caption: str, dpi: int = 150) -> Self:
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi)
        return cls(title, caption, base64.b64encode(buffer.getvalue()).decode())


@cache
def template(name: str) -> Any:
    return Environment(loader=PackageLoader("rankfill.report"), autoescape=True).get_template(name)


def write_html(file: BinaryIO, body: str, title: str, contents: dict[str, Any]) -> None:
    page = template("page.html").render(contents, body=body, title=title, version=__version__)
    file.write(page.encode(errors="replace"))
