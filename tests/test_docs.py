import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/completion.md",
        "docs/fits.md",
        "docs/svd.md",
        "docs/images.md",
        "docs/choosing.md",
    ],
)
def test_the_examples_run_without_a_warning(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("recommendations", r"a new user:(\n  film \d+){10}\n$"),
        ("pipeline", r"LowRankImputer\(\): accuracy 0\.9"),
        ("sparse_regression", r"other rows: 0\.9"),
        ("few_entries", r"hidden cell: \d\.\de-(09|1\d)"),
        ("scratched_photograph", r"filled +4,\d{3} pixels"),
    ],
)
def test_the_example_programs(name, printed, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert re.search(printed, capfd.readouterr().out)
