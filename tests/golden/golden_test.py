"""A change to generated code shows in review, and a refactor shows that it made none."""

import os

import pytest

from tests.golden.examples import EXAMPLES, FOLDER, outputs

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
ADVICE = "if this is meant, run: tools/bazelw run //tests/golden:examples -- --update"


@pytest.mark.parametrize("name", list(EXAMPLES)[:: 1 if FULL else 8])
def test_an_example_compiles_as_before(name):
    for file, text in outputs(name).items():
        assert text.splitlines() == (FOLDER / file).read_text("utf-8").splitlines(), ADVICE


def test_each_example_has_files_and_each_file_an_example():
    assert {path.name.rsplit(".", 2)[0] for path in FOLDER.iterdir()} == set(EXAMPLES)
