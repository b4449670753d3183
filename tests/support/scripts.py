"""Runs Python scripts in processes of their own, in the current folder."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

IMPORTS = "import os, sys\nimport numpy as np\nimport sureloop as sl\n"


def started(source, name="main.py", **variables):
    """A variable that is None is left out of its environment."""
    Path(name).write_text(IMPORTS + textwrap.dedent(source))
    environment = {key: text for key, text in (os.environ | variables).items() if text is not None}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, name], env=environment, text=True, **pipes)


def printed(source, name="main.py", **variables):
    with started(source, name, **variables) as process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output.strip()
