"""`jitclass`."""

import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any

from sureloop.capture.numba import declared
from sureloop.numba.functions import njit
from sureloop.numba.types import Type, from_dtype


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    """Compiles each method. An attribute that has a number's type is converted to that."""
    if not isinstance(cls_or_spec, type):
        return lambda kind: jitclass(kind, cls_or_spec or spec)
    hints = typing.get_type_hints(cls_or_spec).items()
    given = {name: from_dtype(hint) for name, hint in hints if hint in (bool, int, float, complex)}
    kind: Any = cls_or_spec
    kind._declared = {name: declared(own) for name, own in (given | dict(spec or ())).items()}
    kind.class_type = type("ClassType", (), {"instance_type": Type(kind.__name__)})
    for name, member in list(vars(kind).items()):
        if (compiled := _compiled(member)) is not member:
            setattr(kind, name, compiled)
    return kind


def _compiled(member: Any) -> Any:
    if isinstance(member, property):
        parts: list[Callable[..., Any] | None] = [member.fget, member.fset]
        return property(*(part and njit(part) for part in parts))
    if isinstance(member, staticmethod):
        return staticmethod(njit(member.__func__))
    return njit(member) if isinstance(member, FunctionType) else member
