import re
import subprocess
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/guides/cmake.md"


def run(*words, **options):
    """What it printed. It must succeed."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_the_guides_files():
    for text, name in re.findall(
        r"^```\w+\n((?:#|//) (\S+)\n.*?)^```", GUIDE.read_text(), re.M | re.S
    ):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
