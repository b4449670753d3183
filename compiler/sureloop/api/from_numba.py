"""Lets a function under `numba.njit` call a kernel. The call goes through Python's object mode."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.extending import overload
from numba.np.numpy_support import as_dtype, from_dtype

from sureloop.capture import binding as recipes
from sureloop.capture import schemas
from sureloop.capture.class_names import class_named
from sureloop.capture.signature import Parameter
from sureloop.errors import CompileError, ContractError
from sureloop.language.annotations import Intent

_LENGTHS = 8, 3, 2, 4, 6, 1  # of the made-up arguments whose version tells the result's type


@cache
def numba_type(kernel: Any) -> Any:
    def stand_in(*arguments: Any) -> None:
        raise NotImplementedError

    @overload(stand_in)  # type: ignore[untyped-decorator]
    def typed(*arguments: Any) -> Callable[..., Any]:
        result = _result_type(kernel, arguments)

        def run(given: tuple[Any, ...]) -> Any:
            return _coerced(kernel(*given), result)

        def call(*arguments: Any) -> Any:
            with numba.objmode(value=result):
                value = run(arguments)
            return value

        return call

    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(stand_in)


def _made_up(type: Any, length: int) -> Any:
    type = types.unliteral(type)
    if isinstance(type, types.Array):
        return np.zeros((length,) * type.ndim, as_dtype(type.dtype))
    if isinstance(type, types.BaseTuple):
        items = [_made_up(own, length) for own in type]
        return type.instance_class(*items) if hasattr(type, "instance_class") else tuple(items)
    if isinstance(type, types.List | types.ListType):
        return [_made_up(type.dtype, length)] * 40
    if isinstance(type, types.Number | types.Boolean):
        return as_dtype(type).type(1).item()  # as Numba gives it to Python
    if isinstance(type, types.NoneType):
        return None
    raise TypingError(f"a function of Numba's cannot pass {type} to a kernel")


def _result_type(kernel: Any, given: tuple[Any, ...]) -> Any:
    if signature := kernel._snapshot.signature:
        made = [p for p in signature.parameters[len(given) :] if p.intent is Intent.OUT]
        found = [from_dtype(signature.result.dtype)] if signature.result else []
        found += (_array(p.type, len(p.axes), "C") for p in made)
        return types.Tuple(found) if found[1:] else found[0] if found else types.none
    problems: list[Exception] = []
    for length in _LENGTHS:
        try:
            named = kernel._plain(kernel._in_order(*(_made_up(type, length) for type in given)))
            return _of_version(kernel._version_for(named)._snapshot.binding)
        except (ContractError, CompileError) as error:
            problems.append(error)
    raise TypingError(f"{kernel.__name__} takes no such arguments: {problems[0]}")


def _array(type: Any, rank: int, layout: str) -> Any:
    return types.Array(from_dtype(type.dtype), rank, layout)


def _of_version(binding: recipes.Binding) -> Any:
    returns = binding.assumed.returns
    if returns.scalar:
        return from_dtype(returns.scalar.dtype)
    arrays = {each.name: each for each in binding.signature.parameters}
    found = cpu_target.typing_context.unify_types(
        *(_of_recipe(each, arrays) for each in returns.exits)
    )
    if found is None:
        raise TypingError("the kernel returns values that have no one type in Numba")
    return found


def _of_recipe(recipe: recipes.Recipe, arrays: Mapping[str, Parameter]) -> Any:
    match recipe:
        case recipes.Constant(None):
            return types.none
        case recipes.Number(_, type):
            return from_dtype(type.dtype)
        case recipes.Whole(name) | recipes.Trimmed(name):
            return _array(
                arrays[name].type,
                len(arrays[name].axes),
                "C" if name.startswith("result.") else "A",
            )
        case recipes.Window(source, _, rank) | recipes.Reshaped(source, _, rank):
            return _of_recipe(source, arrays).copy(ndim=rank, layout="A")
        case recipes.Decoded(schemas.Cells(_, type, rank)):
            return _array(type, rank, "A")
        case recipes.Several(items, kind) if issubclass(class_named(kind), tuple):
            return types.BaseTuple.from_types(
                [_of_recipe(item, arrays) for item in items], class_named(kind)
            )
    raise TypingError("a function of Numba's can get only numbers, arrays and tuples from a kernel")


def _coerced(value: Any, type: Any) -> Any:
    """Another version may give another type, whose bits Numba would take for this one's."""
    if isinstance(type, types.BaseTuple):
        items = (_coerced(*pair) for pair in zip(value, type, strict=True))
        return tuple.__new__(value.__class__, items)
    type = type.type if isinstance(type, types.Optional) and value is not None else type
    if isinstance(type, types.Array) and (value.dtype, value.ndim) == (
        as_dtype(type.dtype),
        type.ndim,
    ):
        return np.asarray(value, order="C" if type.layout == "C" else "K")
    if isinstance(type, types.Number | types.Boolean) and np.array_equal(
        as_dtype(type).type(value), value, equal_nan=True
    ):
        return value
    if value is None and isinstance(type, types.NoneType | types.Optional):
        return value
    raise TypeError(f"the kernel gave a {value.__class__.__name__}, where Numba was told of {type}")
