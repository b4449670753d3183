"""Random kernels give Python's bits, and fail a guard exactly when the interpreter does."""

import itertools
import os
from collections import Counter
from functools import partial
from random import Random

import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from tests.cuda.targets import FULL, on_cuda
from tests.fuzz.kernels import Writer
from tests.fuzz.run import check_sound
from tests.fuzz.sanitized import outcome
from tests.support import kernel_from

COUNT = int(os.environ.get("SURELOOP_TEST_KERNELS") or (32 if FULL else 20))


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(COUNT))
def test_random_kernel(seed):
    random = Random(seed)
    samples = (Writer(random).kernel() for _ in itertools.count())
    source = next(sample.source for sample in samples if not sample.planted)
    print(source)
    kernel = kernel_from(source)
    ledger = compilation.checked(kernel._snapshot, contiguous_variant(kernel._snapshot)).ledger
    check_sound(kernel, partial(outcome, on_cuda(kernel)), ledger, random, Counter())
