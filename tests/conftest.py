import sys

import pytest
from hypothesis import settings

from rankfill.cli.main import main

# The first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
