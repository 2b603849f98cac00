import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import estimate, low_rank, ratings
from numpy.testing import assert_array_equal

import rankfill as rf
from rankfill.completion import tape
from rankfill.files import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::rankfill.RankfillWarning")
EXACT, NOISY = low_rank((40, 30))[1], low_rank((40, 30), noise=0.3)[1]
# How many of its steps each fit is resumed from.
RESUMES = int(os.environ.get("RANKFILL_RESUMES", "4"))


def fit_keeping_each(data, method, path, **keywords):
    copies = []

    def keep(_):
        gc.collect(1)  # or garbage would be saved, and hide a need for it
        copies.append(shutil.copy(path, f"{path}{len(copies)}"))

    return rf.complete(
        data, method, checkpoint=path, checkpoint_every=0, callback=keep, **keywords
    ), copies


@pytest.mark.parametrize(
    ("data", "method", "keywords"),
    [
        (low_rank((70, 66))[1], "auto", {}),
        (NOISY, "auto", {}),
        (low_rank((40, 12), noise=1e-3)[1], "auto", {}),
        (ratings((80, 50))[0], "auto", {"max_iter": 16}),
        (NOISY, "als", {"max_iter": 20, "weights": np.abs(NOISY)}),
        (NOISY, rf.ALS(0.1), {"max_iter": 20, "validation": 0.1}),
        (NOISY, "soft-impute", {"max_iter": 30, "debias": True}),
        (NOISY, rf.SoftImpute(tau=50), {"max_iter": 50}),
        (NOISY, rf.SoftImpute(2, svd="subspace"), {"max_iter": 30}),
        (EXACT, "svt", {"max_iter": 40}),
        (NOISY, "niht", {"step": "conjugate", "max_iter": 20}),
        (low_rank((40, 30), share=0.3)[1], "gauss-newton", {}),
    ],
)
def test_a_resumed_fit_is_the_same_to_the_bit(tmp_path, data, method, keywords):
    plain = rf.complete(data, method, **keywords)
    whole, copies = fit_keeping_each(data, method, tmp_path / "c", **keywords)
    assert_array_equal(estimate(whole), estimate(plain))
    for k in np.unique(np.linspace(0, len(copies) - 1, RESUMES).astype(int)):
        resumed = rf.complete(data, method, checkpoint=copies[k], **keywords)
        assert_array_equal(estimate(resumed), estimate(plain))
        assert (resumed.status, resumed.heldout_rmse) == (plain.status, plain.heldout_rmse)
        assert [s.residual for s in resumed.history] == [s.residual for s in plain.history]


def test_a_resumed_fit_does_no_sweep_twice_and_can_be_resumed_again(tmp_path, monkeypatch):
    from rankfill.backends.cpu.sparse import SparseMatrix

    def fit(stop_at=None):
        steps = iter(range(1, 99))
        keywords = {"checkpoint": tmp_path / "c", "checkpoint_every": 0, "max_iter": 12, "tol": 0}
        return rf.complete(NOISY, rf.ALS(1), callback=lambda _: next(steps) == stop_at, **keywords)

    plain, calls, improve = (
        rf.complete(NOISY, rf.ALS(1), max_iter=12, tol=0),
        [],
        SparseMatrix.improve_rows,
    )
    monkeypatch.setattr(
        SparseMatrix, "improve_rows", lambda *a, **k: (calls.append(1), improve(*a, **k))[1]
    )
    fit(stop_at=3), fit(stop_at=8)
    assert_array_equal(estimate(fit()), estimate(plain))
    assert len(calls) == 2 * 12


def test_a_killed_command_goes_on(tmp_path, run):
    np.save(tmp_path / "in.npy", NOISY)
    arguments = ["complete", "in.npy", "--method", "bayes", "-o", "out.npy"]
    arguments += ["--checkpoint", "c", "--checkpoint-every", "0"]
    script = (
        "import os, signal; from rankfill.cli.main import main; from rankfill.completion "
        "import gibbs\n"
        "draw = gibbs.Chain._draw\n"
        "gibbs.Chain._draw = lambda c, *a: os.kill(os.getpid(), 9) if c.sweeps == 27 else "
        "draw(c, *a)\n"
        "main()"
    )
    killed = subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path)
    assert (killed.returncode, (tmp_path / "c").exists()) == (-signal.SIGKILL, True)
    assert run(*arguments)[0] == 0
    assert_array_equal(np.load(tmp_path / "out.npy"), rf.complete(NOISY, "bayes").fill())
    assert not (tmp_path / "c").exists()


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    write, count, path = checkpoint.write_archive, iter(range(99)), tmp_path / "c"

    def filling(file, contents):
        write(file, contents)
        if next(count) == 3:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(checkpoint, "write_archive", filling)
    with pytest.raises(rf.InputError, match="No space left"):
        rf.complete(NOISY, rf.ALS(1), checkpoint=path, checkpoint_every=0)
    assert list(tmp_path.iterdir()) == [path]
    assert_array_equal(
        rf.complete(NOISY, rf.ALS(1), checkpoint=path).fill(), rf.complete(NOISY, rf.ALS(1)).fill()
    )


def test_another_fits_checkpoint_or_another_file_is_refused_and_kept(tmp_path):
    rf.complete(NOISY, rf.ALS(1), checkpoint=(path := tmp_path / "c"), checkpoint_every=0)
    changed = NOISY.copy()
    changed[tuple(np.argwhere(~np.isnan(NOISY))[5])] += 1e-9
    for data, method in ((changed, rf.ALS(1)), (NOISY, rf.ALS(2))):
        with pytest.raises(rf.InputError, match="other data or settings"):
            rf.complete(data, method, checkpoint=path)
    path.write_text("my notes")
    with pytest.raises(rf.InputError, match="is no checkpoint"):
        rf.complete(NOISY, checkpoint=path)
    assert path.read_text() == "my notes"


@pytest.mark.parametrize("named", [print, rf.InputError, tape.step])
def test_a_checkpoint_can_name_nothing_but_a_solvers_classes(named):
    with pytest.raises(pickle.UnpicklingError, match="it names"):
        tape._unpickled(pickle.dumps(named), None)
