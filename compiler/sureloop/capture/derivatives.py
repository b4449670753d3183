"""The signature of a kernel's derivative."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from sureloop.capture.signature import Parameter, Signature
from sureloop.language.annotations import Intent
from sureloop.language.types import Type

RESULT = "return"  # no parameter has this name


@dataclass(frozen=True)
class Derivative:
    """With no `wrt`, it is by every float input. Unless it `is_seeded`, it is of the result."""

    wrt: tuple[str, ...] | None
    is_seeded: bool
    reference: Callable[..., Any] = field(compare=False, repr=False)

    @property
    def suffix(self) -> str:
        return "_vjp" if self.is_seeded else "_grad"


@dataclass(frozen=True)
class Names:
    """The new parameters, by the names of the old ones that they stand for."""

    seeds: dict[str, str]
    gradients: dict[str, str]
    suffix: str


def is_differentiable(type: Type) -> bool:
    return type.kind in "fc" and not type.is_narrow


def derived_signature(primal: Signature, derivative: Derivative) -> tuple[Signature, Names]:
    """The inputs, which are only read, then any seeds, and then the gradients."""
    inputs = {p.name: p for p in primal.parameters if p.intent is not Intent.OUT}
    choices = [
        name
        for name, p in inputs.items()
        if is_differentiable(p.type) and (p.intent or not p.type.is_complex)
    ]
    wrt = choices if derivative.wrt is None else derivative.wrt
    if not wrt or len(set(wrt)) < len(wrt) or not set(wrt) <= set(choices):
        has = f"choose among {', '.join(choices)}" if choices else "it has none"
        raise ValueError(f"wrt names different inputs of f32, f64 or complex arrays; {has}")
    taken = {*(p.name for p in primal.parameters), *primal.sizes}

    def fresh(stem: str) -> str:
        taken.add(name := next(n for k in count() if (n := stem + "_" * k) not in taken))
        return name

    result = primal.result if primal.result and primal.result.kind == "f" else None
    seeded = [p for p in primal.parameters if p.is_written and is_differentiable(p.type)]
    if primal.result and (primal.result.is_complex or primal.result.is_narrow):
        raise ValueError(f"the kernel returns {primal.result}; return an f32 or an f64")
    if not derivative.is_seeded and not result:
        raise ValueError("sl.grad takes a kernel that returns one float; for arrays use sl.vjp")
    if not result and not seeded:
        raise ValueError("the kernel has no result of f32, f64 or complex numbers")
    seeds = {p.name: replace(p, name=fresh(f"seed_{p.name}"), intent=Intent.IN) for p in seeded}
    seeds |= {RESULT: Parameter(fresh("seed"), result)} if result else {}
    seeds = seeds if derivative.is_seeded else {}
    gradients = {
        name: replace(
            p, name=fresh(f"d_{name}"), type=p.type.strong, intent=Intent.OUT, default=None
        )
        for name in wrt
        for p in [inputs[name]]
    }
    read = [replace(p, intent=p.intent and Intent.IN) for p in inputs.values()]
    signature = Signature((*read, *seeds.values(), *gradients.values()), None, primal.sizes)
    named = ({key: p.name for key, p in made.items()} for made in (seeds, gradients))
    return signature, Names(next(named), next(named), derivative.suffix)
