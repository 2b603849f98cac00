import os
import sys

import numba
import pytest
import strict
from hypothesis import settings

from rankfill import DeviceError
from rankfill.api import devices
from rankfill.backends.cuda import layout, runtime
from rankfill.cli.main import main

# The first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _has_gpu():
    try:
        return bool(runtime.load_cupy())
    except DeviceError:
        os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
        numba.core.config.reload_config()
        return False


CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not _has_gpu(), reason="no GPU"))


@pytest.fixture(params=["cpu", CUDA], scope="session")
def device(request):
    """Each back end."""
    return devices.pick_device(request.param)


@pytest.fixture(params=["strict", CUDA])
def cupy(request, monkeypatch):
    """CuPy on a real GPU, and a stand-in that serves device="cuda" everywhere."""
    if request.param == "strict":
        monkeypatch.setitem(sys.modules, "cupy", strict)
        stand_in = devices.Device(strict, layout.Layout, strict.Matrix)
        monkeypatch.setattr(devices, "gpu", lambda: stand_in)
    return devices.gpu().xp


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in `tmp_path`. Returns the exit code, the output and the errors."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["rankfill", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run
