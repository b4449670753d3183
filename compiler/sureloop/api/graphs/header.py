"""The C structs of a graph, and the step function that calls its tick."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sureloop.api.graphs.signals import nested
from sureloop.api.graphs.tick import Slot, Tick, pool_name
from sureloop.emit.kernels import dtype_name
from sureloop.emit.spelling import Names, type_name
from sureloop.emit.statements import braces, indent


def step_function(symbol: str, tick: Tick) -> list[str]:
    """`symbol` is the tick's own function. The text is C99 and C++ alike."""
    pools = [f"{type_name(t)} {pool_name(t)}[{max(n, 1)}];" for t, n in tick.pools.items()]
    lines = [f"/* Call {symbol}_step at {tick.hz} Hz. Its state starts as all zeros. */"]
    lines += _struct(f"{symbol}_state", pools)
    parameters, copies = ["sl_context* context", f"{symbol}_state* state"], {}
    for side, slots in (("inputs", tick.inputs), ("outputs", tick.outputs)):
        places: dict[str, Slot] = {}
        if fields := list(_fields(nested(slots), f"{side}->", places)):
            lines += _struct(f"{symbol}_{side}", fields)
            parameters.append(f"{'const ' * (side == 'inputs')}{symbol}_{side}* {side}")
        copies[side] = [_copy(place, slot, side == "inputs") for place, slot in places.items()]
    arrays = []
    for at, (type, length) in enumerate(tick.pools.items()):
        made = f"sl_make_array(state->{pool_name(type)}, {dtype_name(type)}, 1, &length{at}, NULL)"
        arrays += [f"const int64_t length{at} = {length};", f"const sl_array cells{at} = {made};"]
    passed = "".join(f", &cells{at}" for at in range(len(tick.pools)))
    body = [*arrays, *copies["inputs"], f"const sl_status status = {symbol}(context{passed});"]
    body += ["if (status != SL_OK) return status;", *copies["outputs"], "return SL_OK;"]
    head = f"static inline sl_status {symbol}_step({', '.join(parameters)})"
    return [*lines, *braces(head, body), ""]


def _struct(name: str, fields: Sequence[str]) -> list[str]:
    """C++ links templates by the tag, so two graphs of one name must not share it."""
    digest = hashlib.sha256("".join(fields).encode()).hexdigest()[:16]
    return braces(f"typedef struct {name}_{digest}", fields, f" {name};")


def _fields(record: Mapping[str, Any], path: str, places: dict[str, Slot]) -> Iterator[str]:
    names = Names()
    for key in record:  # before the lengths, whose names may have to give way
        names.of(key, key)
    for key, slot in record.items():
        name = names.of(key, key)
        if not isinstance(slot, Slot):
            yield from ("struct {", *indent(list(_fields(slot, f"{path}{name}.", places))))
            yield f"}} {name};"
            continue
        places[path + name] = slot
        axes = "".join(f"[{max(length, 1)}]" for length in slot.port.shape)
        yield f"{type_name(slot.port._type)} {name}{axes};"
        if slot.length:
            places[path + (own := names.of(slot.length, f"{key}_length"))] = slot.length
            yield f"int64_t {own};"


def _copy(place: str, slot: Slot, is_inward: bool) -> str:
    axes = [f"i{axis}" for axis in range(len(slot.port.shape))]
    loops, offset = "", "0"
    for axis, length in zip(axes, slot.port.shape, strict=True):
        loops += f"for (int {axis} = 0; {axis} < {length}; {axis}++) "
        offset = axis if offset == "0" else f"({offset}) * {length} + {axis}"
    ends = f"state->{slot.pool}[{slot.start} + {offset}]", place + "".join(f"[{a}]" for a in axes)
    return f"{loops}{' = '.join(ends if is_inward else ends[::-1])};"
