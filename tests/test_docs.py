import inspect
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from sklearn.datasets import load_sample_image

import rankfill as rf
from rankfill import estimators, image
from rankfill.cli.main import app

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


def _manual():
    return "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("module", [rf, estimators, image])
def test_every_public_signature_can_be_shown(module):
    """`inspect` evaluates annotations, so none may name what only a type checker imports."""
    public = [getattr(module, name) for name in module.__all__]
    members = [each for kind in public if inspect.isclass(kind) for each in vars(kind).values()]
    functions = list(filter(inspect.isfunction, public + members))
    assert functions
    assert all(map(inspect.signature, functions))


def test_the_references_have_every_public_name_and_option():
    reference, manual = (ROOT / "docs/python.md").read_text(), _manual()
    for module in (rf, estimators, image):
        assert not [name for name in module.__all__ if f"`{name}" not in reference]
    for command in typer.main.get_command(app).commands.values():
        for names in (each.opts + each.secondary_opts for each in command.params):
            assert any(name in manual for name in names) or not names[0].startswith("-")


def _write_the_files_that_the_manual_names(folder):
    rng = np.random.default_rng(0)
    full = pd.DataFrame(rng.normal(size=(30, 2)) @ rng.normal(size=(2, 12))).add_prefix("x")
    full = (full + rng.normal(0, 0.1, full.shape)).rename(columns={"x0": "price"})
    for name in ("counts", "houses", "lab"):
        full.to_csv(folder / f"{name}.csv", index=False)
    full.mask(rng.random(full.shape) < 0.1).to_excel(folder / "lab.xlsx", index=False)
    (full.T @ full).to_csv(folder / "edges.csv", index=False)
    stars = (3 + full).round().clip(1, 5).rename(columns={"x1": "Alien", "x2": "Brazil"})
    stars.index = ["ann", "bo", *(f"u{k}" for k in range(28))]
    long = stars.stack().rename_axis(["user", "film"]).rename("stars").reset_index()
    for name, part in (("ratings", long[long.index % 7 > 0]), ("test", long[::7]), ("pairs", long)):
        part.to_csv(folder / f"{name}.csv", index=False)
    rf.complete(rf.read(folder / "ratings.csv")).save(folder / "m.rfm")
    for name in ("old", "photo"):
        Image.fromarray(load_sample_image("china.jpg")[100:164, 150:230]).save(
            folder / f"{name}.png"
        )
    Image.fromarray(np.eye(64, 80, dtype=bool)).save(folder / "scratches.png")


def test_the_commands_of_the_manual_run(run, tmp_path):
    _write_the_files_that_the_manual_names(tmp_path)
    lines = re.findall(r"(?m)(?:^|^\| `)rankfill ([a-z]+ [^`\n]*(?:\.\w+|--)[^`\n]*)", _manual())
    # These need a GPU, a cluster, Netflix's files or a minute.
    lines = [each for each in lines if not re.search(r"cuda|tcp:|\*|--generate|One call", each)]
    assert len(lines) >= 17
    for line in lines:
        assert run(*line.split())[0] == 0, line
