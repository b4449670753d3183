"""Tests an adjoint against central differences of its kernel, both in the IR's interpreter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sureloop.check.ledger import Fact
from sureloop.driver.agreement import STEPS_PER_SAMPLE, is_large, small_sizes
from sureloop.ir import nodes as ir
from sureloop.ir.interpreter import Fault, OutOfSteps, interpret
from sureloop.language.derivatives import RESULT, Names, derived_signature
from sureloop.language.samples import NoSample, draw_arguments
from sureloop.language.snapshot import Snapshot

_STEPS = {32: 1e-3, 64: 1e-6}
_TOLERANCE = 0.02


def slope_fact(primal: ir.Function, adjoint: ir.Function, kernel: Snapshot) -> Fact:
    """A difference proves nothing, since the step may cross a kink."""
    assert kernel.options
    _, names = derived_signature(primal.signature, kernel.options.derivatives[-1])
    claim = "the adjoint agrees with finite differences"
    for seed, sizes in enumerate(small_sizes(kernel)):
        try:
            if not is_large(adjoint.signature, sizes) and _agrees(
                primal, adjoint, names, sizes, seed
            ):
                return Fact("agreement", "tested", "run", f"{claim} on an input", primal.position)
        except OutOfSteps:
            break
        except (NoSample, Fault):
            continue
    return Fact(
        "agreement", "assumed", "run", f"{claim}; no small input showed it", primal.position
    )


def _agrees(
    primal: ir.Function, adjoint: ir.Function, names: Names, sizes: Mapping[str, int], seed: int
) -> bool:
    generator = np.random.default_rng(seed)
    given = draw_arguments(primal.signature, sizes, generator)
    given |= draw_arguments(adjoint.signature, sizes, generator)
    directions = {name: np.copy(given[gradient]) for name, gradient in names.gradients.items()}
    for gradient in names.gradients.values():
        given[gradient][...] = 0
    step = _STEPS[min(given[d].real.itemsize * 8 for d in names.gradients.values())]

    def total(sign: int) -> float:
        moved = {name: np.copy(value) for name, value in given.items()}
        for name, direction in directions.items():
            moved[name] += sign * step * direction
        moved[RESULT] = interpret(primal, sizes, moved, STEPS_PER_SAMPLE)
        if not names.seeds:
            return float(moved[RESULT])
        return sum(_dot(given[seed], moved[name]) for name, seed in names.seeds.items())

    with np.errstate(all="ignore"):
        expected = (total(1) - total(-1)) / (2 * step)
        interpret(adjoint, sizes, given, 10 * STEPS_PER_SAMPLE)
        found = sum(_dot(directions[name], given[d]) for name, d in names.gradients.items())
    return expected != 0 and abs(found - expected) <= _TOLERANCE * abs(expected)


def _dot(first: Any, second: Any) -> float:
    return float(np.vdot(np.asarray(first, complex), np.asarray(second, complex)).real)
