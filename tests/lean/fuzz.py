"""Has Lean certify random kernels under random schedules, and prints those that it does not.

python -m tests.lean.fuzz COUNT SEED
"""

import sys
import time
from collections import Counter
from random import Random

from sureloop.api.kernel import Kernel
from tests.fuzz.kernels import Writer
from tests.fuzz.schedules import random_schedule, small_tiles
from tests.lean.certificates import complaints
from tests.support import kernel_from


def random_kernel(seed):
    """Its source, the kernel with a schedule, and an instruction set."""
    random = Random(seed)
    while (sample := Writer(random).kernel()).planted:
        pass
    instruction_set = random.choice(["sse2", "avx2", "avx512"])
    kernel = Kernel(kernel_from(sample.source)._definition, instruction_set)
    how = random.choice(["automatic", "automatic", "small tiles", "by hand", "on a GPU"])
    if how == "small tiles":
        kernel = small_tiles(kernel, random)
    elif how == "by hand":
        kernel, _ = random_schedule(kernel, sample.source, random)
    return sample.source, kernel, "sm_90" if how == "on a GPU" else instruction_set


def fuzz(count, first_seed):
    counts = Counter()
    for seed in range(first_seed, first_seed + count):
        source, kernel, instruction_set = random_kernel(seed)
        start = time.monotonic()
        reasons, faults = complaints(kernel, instruction_set)
        counts.update(reasons)
        counts["rejected" if faults else "in part" if reasons else "certified"] += 1
        print(seed, instruction_set, f"{time.monotonic() - start:.0f} s", *reasons, flush=True)
        if faults:
            print(repr(kernel), source, *faults, sep="\n", flush=True)
    return counts


if __name__ == "__main__":
    print(fuzz(*map(int, sys.argv[1:])))
