"""A random program and a mutant of it are proved equal only if no run tells them apart."""

import os
import random
import re

import pytest

from sureloop.api import compilation
from sureloop.api.depth import deeper
from sureloop.equiv.counterexamples import Search, Side
from sureloop.equiv.proof import prove
from tests.support import kernel_from
from tests.support.float_programs import HEAD, Writer

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
SWAPS = {
    "+=": "=",
    "*=": "+=",
    "break": "continue",
    "< 3": "< 2",
    "n, -1, -1": "n + 1",
    "n + 1):": "n):",
}
SWAPS |= {" a[": " t[", "(t[": "(a[", "[0]": "[n]", "[n]": "[at[n]]", " u": " v", " > ": " <= "}


def quickly_proved(*kernels):
    functions = (compilation.checked(kernel._snapshot, ()).function for kernel in kernels)
    with deeper():
        return next(prove(*functions, over_reals=False)).holds


@pytest.mark.parametrize("seed", range(80 if FULL else 8))
def test_a_mutant(seed):
    body = "\n".join(Writer(seed).block([], 2, False))
    places = [(m.start(), old) for old in SWAPS for m in re.finditer(re.escape(old), body)]
    start, old = random.Random(seed).choice(places)
    mutant = body[:start] + SWAPS[old] + body[start + len(old) :]
    a, b = (
        kernel_from(f"{HEAD}\n    u, v, t = s, x[0], x * a\n{text}\n    return u")
        for text in (body, mutant)
    )
    sides = [Side("a", a._snapshot, a), Side("b", b._snapshot, b)]
    assert not (quickly_proved(a, b) and Search(sides, False).further(1)), mutant


def test_programs_are_proved_equal_to_themselves():
    sources = [
        "\n".join(
            [
                HEAD,
                "    u, v, t = s, x[0], x * a",
                *Writer(seed).block([], 2, False),
                "    return u",
            ]
        )
        for seed in range(30 if FULL else 5)
    ]
    assert [
        source for source in sources if not quickly_proved(kernel_from(source), kernel_from(source))
    ] == []
