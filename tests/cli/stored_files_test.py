"""Each format still opens, or is still written, as a release stored it in `stored/`."""

import json
import runpy
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from tests.support import assert_same, draw

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def kernels(folder):
    shutil.copy(STORED / "kernels.py", folder)
    return folder / "kernels.py"


@pytest.mark.parametrize("name", ["product", "relax", "two_passes"])
def test_a_schedule_loads_runs_and_is_saved_as_it_was(kernels, name):
    kernel, path = runpy.run_path(str(kernels))[name], STORED / f"{name}.schedule.json"
    with warnings.catch_warnings(action="error"):
        schedule = sl.Schedule.load(kernel, path)
    ours = draw(kernel, **dict.fromkeys(kernel._snapshot.signature.sizes, 21))
    ours = [3 if isinstance(value, int) else value for value in ours]
    theirs = [np.copy(value) if np.ndim(value) else value for value in ours]
    assert_same((schedule(*ours), ours), (kernel.reference(*theirs), theirs))
    schedule.save("again.json")
    assert Path("again.json").read_text() == path.read_text()


def test_a_graph_has_the_same_text(kernels):
    assert (
        runpy.run_path(str(kernels))["meter"].canonical()
        == (STORED / "meter.graph.txt").read_text()
    )


def fields(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields(item, f"{path}[]") for item in value))
    return {f"{path}: {type(value).__name__}"}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("ledger", "check kernels.py --json"),
        ("equiv", "equiv kernels.py relax relax --json"),
        ("explain", "explain kernels.py relax --size n=100 --size steps=4 --json"),
        ("receipt", "emit kernels.py --out made --receipt receipt.json"),
    ],
)
def test_a_report_has_every_field_that_it_had(kernels, sureloop, name, command):
    result, old = sureloop(*command.split()), json.loads((STORED / f"{name}.json").read_text())
    new = json.loads(Path("receipt.json").read_text() if name == "receipt" else result.out)
    assert new["schema"] == old["schema"]
    assert fields(old) - fields(new) == set()
