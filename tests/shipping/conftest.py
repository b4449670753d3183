"""These tests need sureloop as pip installs it, with its extra `compiler`.

tools/checks/pip_install.py runs them, in a venv.
"""

import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    (folder := tmp_path / "my project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
