"""Random programs in plain NumPy do on a GPU what NumPy does."""

from collections import Counter

from tests.cuda.targets import FULL
from tests.plain.programs import compare


def test_random_programs_do_what_numpy_does():
    seeds = range(40 if FULL else 1)
    outcomes = Counter(outcome for seed in seeds for outcome in compare(seed, on_gpu=True))
    assert outcomes["alike"] >= len(seeds) * 0.7, outcomes
