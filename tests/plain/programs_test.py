import os

from tests.plain.programs import fuzz


def test_random_programs_do_what_numpy_does():
    count = 200 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 18
    outcomes = fuzz(count, 0)
    assert outcomes["alike"] >= count and outcomes["both raise"]


def test_a_product_of_sizes_is_assumed_only_once():
    assert fuzz(1, 145)["alike"]
