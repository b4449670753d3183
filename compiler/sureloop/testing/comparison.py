"""Runs compiled code and a kernel's Python body on inputs drawn from its types, and compares."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sureloop.capture.signature import Signature
from sureloop.capture.snapshot import Snapshot
from sureloop.check.ledger import Ledger
from sureloop.errors import GuardError
from sureloop.frontend.translate import translate
from sureloop.language.sizes import evaluate
from sureloop.testing.agreement import few_lines, is_approximate
from sureloop.testing.reference import run_reference
from sureloop.testing.samples import draw_arguments

# Empty, uneven, and long enough for whole vectors and their remainders.
_LENGTHS = (0,), (1,), (3, 2), (2, 5), (4,), (9, 19), (16,), (37, 5), (3, 70), (67,), (1030, 2)
_CELL_LIMIT, _LINES_AT_GIVEN_SIZES = 1_000_000, 200_000_000
_TOLERANCES = {8: 1e-9, 4: 1e-3, 2: 5e-2, 1: 0.3}


@dataclass
class Comparison:
    compared: int = 0
    differences: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Sample:
    signature: Signature
    sizes: Mapping[str, int]  # and any integer arguments that were given
    seed: int

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} = {value}" for name, value in self.sizes.items())
        return f"{sizes or 'no sizes'}{', strided' * self.is_strided}"

    @property
    def is_strided(self) -> bool:
        return self.seed % 3 == 2

    def outcome(self, run: Callable[..., Any]) -> dict[str, Any]:
        signature, width = self.signature, (np.int64, np.int32)[self.seed % 2]
        named = draw_arguments(signature, self.sizes, np.random.default_rng(self.seed), width)
        named |= {name: value for name, value in self.sizes.items() if name in named}
        for array in signature.arrays if self.is_strided else ():
            named[array.name] = np.stack([named[array.name]] * 2, axis=-1)[..., 0]
        result = run(*named.values(), **{name: self.sizes[name] for name in signature.free_sizes})
        returned = {"the result": result} if signature.result else {}
        return {array.name: named[array.name] for array in signature.arrays} | returned


def compare(
    snapshot: Snapshot,
    ledger: Ledger,
    compiled: Mapping[str, Callable[..., Any]],
    sizes: Mapping[str, int],
    tolerance: float | None,
) -> Comparison:
    """`sizes` fixes some. Exact kernels must match bit for bit, whatever the tolerance."""
    found = Comparison()
    signature, effects = snapshot.signature, ledger.kernels[0].effects
    assert signature and effects
    if not any(f.kind == "numerics" for f in ledger.facts) and not is_approximate(
        translate(snapshot)
    ):
        tolerance = 0
    elif tolerance is None:
        tolerance = rounding_tolerance(signature)

    def in_python(*arguments: Any, **keywords: Any) -> Any:
        first = len(arguments) - len(snapshot.source.definition.args.kwonlyargs)
        keywords |= {
            p.name: a for p, a in list(zip(signature.parameters, arguments, strict=True))[first:]
        }
        is_fixed = bool(sizes) and sizes.keys() >= {*signature.sizes}
        with warnings.catch_warnings(action="ignore"), few_lines(_LINES_AT_GIVEN_SIZES * is_fixed):
            return run_reference(snapshot, *arguments[:first], **keywords)

    for sample in _samples(signature, sizes):
        try:
            expected = sample.outcome(in_python)
        except Exception:
            continue  # It breaks a precondition, takes too long, or makes Python raise.
        for version, run in compiled.items():
            try:
                faults = list(differences(sample.outcome(run), expected, tolerance))
            except GuardError as error:
                # Python goes on past an overflow or a negative index, where a guard stops.
                if "GuardError" in effects.may_fail:
                    continue
                faults = [str(error)]
            found.compared += 1
            found.differences += (f"{version}, at {sample}: {fault}" for fault in faults)
    return found


def rounding_tolerance(signature: Signature) -> float:
    types = [*(p.type for p in signature.parameters), signature.result]
    floats = [t.stored if t.is_complex else t for t in types if t and t.kind in "fc"]
    return _TOLERANCES[min((type.bytes for type in floats), default=8)]


def sizes_to_try(signature: Signature, fixed: Mapping[str, int]) -> Iterator[dict[str, int]]:
    choices = [dict(zip(signature.sizes, itertools.cycle(each))) | dict(fixed) for each in _LENGTHS]
    distinct = list({str(sizes): sizes for sizes in choices}.values())
    for sizes in distinct:
        shapes = ([evaluate(axis, sizes) for axis in array.axes] for array in signature.arrays)
        if len(distinct) == 1 or sum(map(math.prod, shapes)) <= _CELL_LIMIT:
            yield sizes


def _samples(signature: Signature, fixed: Mapping[str, int]) -> Iterator[_Sample]:
    thrice = (sizes for sizes in sizes_to_try(signature, fixed) for _ in range(3))
    return (_Sample(signature, sizes, seed) for seed, sizes in enumerate(thrice))


def differences(found: dict[str, Any], expected: dict[str, Any], tolerance: float) -> Iterator[str]:
    for name, value in expected.items():
        ours, theirs = np.asarray(found[name]), np.asarray(value)
        if not (agrees := agree(ours, theirs, tolerance)).all():
            place = tuple(int(index) for index in np.argwhere(~agrees)[0])
            cell = f"{name}{list(place) if place else ''}"
            yield f"{cell} is {ours[place]}, and Python gives {theirs[place]}"


def agree(ours: Any, theirs: Any, tolerance: float) -> Any:
    """The tolerance is relative to the array's largest finite value. All NaNs count as one."""
    if ours.dtype.kind in "biu":
        return np.asarray(ours == theirs)
    with np.errstate(all="ignore"):
        a, b = (np.stack([x.real, x.imag]) for x in (ours.astype(complex), theirs.astype(complex)))
        same = (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)
        if tolerance:
            same |= abs(a - b) <= tolerance * abs(b).max(initial=1, where=np.isfinite(b))
    return np.asarray(same.all(axis=0))
