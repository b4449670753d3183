"""Between a declared kernel's structs, as Python has them, and the parts that its signature has."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sureloop.capture.arguments import bind_given, shape_of
from sureloop.capture.class_names import class_named, shown_class
from sureloop.capture.composing import composed
from sureloop.capture.decoding import grouped
from sureloop.capture.groups import Structured
from sureloop.capture.signature import Returned, Signature, Struct
from sureloop.errors import ContractError
from sureloop.language.annotations import Intent


def own_names(signature: Signature) -> list[str]:
    """Of the parameters that the user wrote."""
    owners = {part: struct.name for struct in signature.structs for part in struct.parts}
    given = (p.name for p in signature.parameters if p.name not in signature.returned)
    return list(dict.fromkeys(owners.get(name, name) for name in given))


def call_in_parts(
    name: str,
    signature: Signature,
    run: Callable[..., Any],
    positional: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """`run` takes the parts by keyword."""
    names = own_names(signature)
    if len(positional) > len(names) or keywords.keys() & names[: len(positional)]:
        raise TypeError(f"{name}() takes {len(names)} arguments, and each only once")
    given, left_off = {**dict(zip(names, positional, strict=False)), **keywords}, list[Struct]()
    intents, made = {p.name: p.intent for p in signature.parameters}, dict[str, Any]()
    for struct in signature.structs:
        if (value := given.pop(struct.name, None)) is not None:
            given |= _parts(name, struct, value)
        elif intents[struct.parts[0]] is Intent.OUT:
            left_off.append(struct)
        else:
            raise TypeError(f"{name}() missing required argument {struct.name!r}")
    for struct in left_off:
        first = next(p for p in signature.parameters if p.name == struct.parts[0])
        shape = shape_of(first, bind_given(signature, given, {})[0])
        made[struct.name] = np.zeros(shape[: len(shape) - struct.dtype[0].ndim], struct.dtype)
        given |= _parts(name, struct, made[struct.name])
    keys = [""] * bool(signature.result)
    keys += (
        p.name for p in signature.parameters if p.intent is Intent.OUT and given.get(p.name) is None
    )
    result = run(**given)
    made |= zip(keys, result if keys[1:] else [result], strict=False)
    results = [made[key] for key in ("", *names) if key in made]
    if grouping := signature.grouping:
        results = grouping.beside(_joined(grouping, made), results)
    else:
        results += map(made.get, signature.returned)
    return tuple(results) if results[1:] else results[0] if results else None


def _parts(kernel: str, struct: Struct, value: Any) -> dict[str, Any]:
    pairs = zip(struct.parts, struct.fields, strict=True)
    if struct.dtype and isinstance(value, np.ndarray) and value.dtype == struct.dtype:
        return {part: np.asarray(value)[field] for part, field in pairs}
    if not struct.dtype and type(value) is class_named(struct.kind):
        return {part: getattr(value, field) for part, field in pairs}
    wanted = f"an array of {struct.dtype}" if struct.dtype else f"a {shown_class(struct.kind)}"
    raise ContractError(
        f"{kernel}: {struct.name} must be {wanted}, "
        f"not {getattr(value, 'dtype', type(value).__name__)}"
    )


def _joined(grouping: Returned, outputs: Mapping[str, Any]) -> Any:
    values = {name: outputs[name] for name in grouping.items}
    values |= {name: type.constructor(outputs[name][()]) for name, type in grouping.numbers}
    values |= {name: outputs[name][: outputs[length].item()] for name, length in grouping.lengths}
    return (
        grouped(grouping.kind, grouping.fields, [values.values()])[0]
        if grouping.kind
        else values[grouping.items[0]]
    )


def call_with_structs(
    signature: Signature, function: Callable[..., Any], named: dict[str, Any]
) -> Any:
    """The other way round, for the body as plain Python. `named` has the parts, and the outputs."""
    outputs, copies = {name: named.pop(name) for name in signature.returned}, []
    written = {p.name for p in signature.parameters if p.is_written}
    for struct in signature.structs:
        parts = [named.pop(part) for part in struct.parts]
        if struct.dtype:
            named[struct.name] = composed(Structured(struct.dtype), parts)
            copies += [
                (cells, named[struct.name][field])
                for cells, field in zip(parts, struct.fields, strict=True)
            ] * (struct.parts[0] in written)
        else:
            named[struct.name] = grouped(struct.kind, struct.fields, [parts])[0]
    returned, grouping = function(**named), signature.grouping
    values = returned if isinstance(returned, tuple) else (returned,)
    if grouping and grouping.fields:
        values = tuple(getattr(returned, field) for field in grouping.fields)
    lengths = dict(grouping.lengths if grouping else ())
    for name, value in zip(grouping.items if grouping else outputs, values, strict=bool(outputs)):
        if name in lengths:
            outputs[name][...], outputs[lengths[name]][...] = 0, len(value)
        copies.append((outputs[name][: len(value)] if name in lengths else outputs[name], value))
    for target, value in copies:
        target[...] = value
    return returned
