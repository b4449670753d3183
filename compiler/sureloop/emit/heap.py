"""The statements of C++ that use the heap. runtime_cc's heap.h is their other half."""

from collections.abc import Callable
from pathlib import Path

from sureloop.emit.spelling import string, type_name
from sureloop.errors import Position
from sureloop.ir import heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr

HEAP, STACK = "sl_heap", "sl_stack_limit"
_DECLARED = {HEAP: f"sl::heap::Heap* {HEAP}", STACK: f"uintptr_t {STACK}"}


def threads_state(block: Block, is_recursive: bool = False) -> list[str]:
    """What a function takes besides its inputs. Each thread has its own."""
    recurses = is_recursive or heap.recurses(block)
    uses_heap = recurses or bool(heap.operations_in(block) - heap.EFFECTS)
    return [HEAP] * uses_heap + [STACK] * recurses


def declared(state: list[str]) -> list[str]:
    return [f"[[maybe_unused]] {_DECLARED[name]}" for name in state]


def starting(state: list[str], parent: str = "nullptr") -> list[str]:
    """For the first function that a thread runs."""
    lines = [f"sl::heap::Heap sl_own_heap({parent});", f"{_DECLARED[HEAP]} = &sl_own_heap;"]
    limit = f"const {_DECLARED[STACK]} = ctx->services->stack_limit();"
    return lines * (HEAP in state) + [limit] * (STACK in state)


def region_pointers(block: Block, name: Callable[[ir.Array], str]) -> list[str]:
    types = {region: type_name(region.type) for region in heap.regions_in(block)}
    return [
        f"[[maybe_unused]] {type}* const {name(region)} = sl::heap::origin<{type}>();"
        for region, type in types.items()
    ]


def site(status: str, at: Position, message: str, *more: str) -> str:
    fields = [status, string(Path(at.file).name), str(at.line), string(message), *more]
    return f"static constexpr sl::Site site{{{', '.join(fields)}}};"


def failing(test: str, where: str) -> list[str]:
    return [f"if ({test}) [[unlikely]] {{", f"  {where}", "  return sl::fail(ctx, site);", "}"]


def heap_operation(operation: ir.HeapOp, text: Callable[[Expr], str]) -> list[str]:
    """`text` gives an expression with its own type."""
    name, at, values = operation.name, operation.position, list(map(text, operation.operands))
    result = text(operation.result) if operation.result else ""
    constants = ", ".join(map(str, operation.constants))
    full = site("SL_MEMORY_ERROR", at, f"there is no memory left for {at.text}")
    index = f"sl::heap::Index({values[0]})" if values else ""
    match name:
        case "draw":
            return []
        case "object" | "container" | "cells":
            extents = f", {{{', '.join(values)}}}" * (name == "cells")
            return failing(f"!({result} = {HEAP}->{name}({constants}{extents}))", full)
        case "reserve" | "reserve_front":
            return failing(f"!{HEAP}->{name}({', '.join(values)})", full)
        case "find" | "add" | "erase":
            stride, *places = operation.constants
            words = ", ".join(f"{{{p}, {v}}}" for p, v in zip(places, values[1:], strict=True))
            key = f"std::initializer_list<sl::heap::KeyWord>{{{words}}}"
            call = f"{result} = {index}.{name}({HEAP if name == 'add' else stride}, {key})"
            return failing(f"({call}) < 0", full) if name == "add" else [f"{call};"]
        case "clear":
            return [f"{index}.clear();"]
        case "compact":
            return failing(f"!{index}.compact()", full)
        case "adopt":
            return [f"{HEAP} = reinterpret_cast<sl::heap::Heap*>({values[0]});"]
        case "collect":
            return [f"if ({HEAP}->is_due()) [[unlikely]] {HEAP}->collect({{{', '.join(values)}}});"]
        case "never_collect":
            return [f"{HEAP}->never_collect();"]
    message, recipe = operation.texts
    call = f"ctx->services->print(ctx, site, {{{', '.join(values)}}})"
    where = site("SL_OK", at, message, "{}", '""', string(recipe))
    return ["{", f"  {where}", f"  if (sl_status sl_printed = {call}) return sl_printed;", "}"]


def frame_bytes(block: Block, size_of: Callable[[ir.Array], int]) -> int:
    """More than the stack that it takes, with the callees that do not test for room themselves."""
    total = 1024 + sum(64 + size_of(array) for array in walk.declared_arrays(block))
    for statement in walk.statements(block):
        total += 64 * isinstance(statement, ir.Let | ir.For)
        if isinstance(statement, ir.Call) and not statement.callee.recursion:
            total += frame_bytes(statement.callee.body, size_of)
    return total
