"""Central differences of a kernel's Python body, in f64."""

import numpy as np

import sureloop as sl
from sureloop.language.annotations import Intent

STEP = 1e-6


def assert_matches_differences(kernel, arguments, compile_with=lambda adjoint: adjoint):
    """`arguments` has each input by name."""
    signature, generator = kernel._snapshot.signature, np.random.default_rng(1)
    floats = [p.name for p in signature.parameters if p.name in arguments and p.type.kind in "fc"]

    def like(value):
        parts = generator.normal(size=(2, *np.shape(value)))
        return parts[0] + 1j * parts[1] if np.iscomplexobj(value) else parts[0]

    def results(moves):
        given = {n: np.copy(v) if np.ndim(v) else v for n, v in arguments.items()}
        given |= {name: given[name] + move for name, move in moves.items()}
        returned = kernel.reference(**given)
        returned = list(returned) if isinstance(returned, tuple) else [returned]
        value = [returned.pop(0)] if signature.result else []
        written = [p for p in signature.parameters if p.is_written]
        arrays = [returned.pop(0) if p.intent is Intent.OUT else given[p.name] for p in written]
        return [part for part in arrays + value if np.asarray(part).dtype.kind in "fc"]

    seeds = list(map(like, results({})))
    before = [np.copy(value) for value in arguments.values()]
    gradients = compile_with(sl.vjp(kernel))(*arguments.values(), *seeds)
    assert all(map(np.array_equal, before, arguments.values()))
    for name, gradient in zip(floats, gradients, strict=True):
        direction = like(arguments[name])
        ends = (results({name: sign * STEP * direction}) for sign in (1, -1))
        slope = sum(np.vdot(s, a - b).real for s, a, b in zip(seeds, *ends, strict=True)) / 2 / STEP
        assert np.isclose(np.vdot(direction, gradient).real, slope, 1e-5, 1e-7), name
