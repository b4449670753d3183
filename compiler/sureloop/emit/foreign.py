"""A foreign function's text, and the `call` that hands it dense arrays."""

import re
from itertools import islice

from sureloop.emit.spelling import string, type_name
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent

SYSTEM_HEADER = re.compile(r"[ \t]*#[ \t]*include[ \t]*(<[^>]+>)")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
# Our kernel calls it, and so can stop when an earlier launch has failed.
_ENTRY_MARKS = re.compile(r"\b(__global__)\b|\b__launch_bounds__\s*\([^()]*\)")


def foreign_namespace(name: str, function: ir.Function, on_gpu: bool) -> list[str]:
    """The file's frame moves its system headers out of every namespace."""
    assert function.foreign
    file = function.foreign.cuda if on_gpu else function.foreign.cpp
    assert file
    text = _ENTRY_MARKS.sub(lambda mark: "__device__" * bool(mark[1]), file.text)
    macros = [f"#undef {macro}" for macro in dict.fromkeys(_MACRO.findall(text))]
    glue = _Glue(function, on_gpu)
    return [
        *(f"namespace {name} {{", "namespace own {", f"#line 1 {string(file.name)}"),
        *(*text.split("\n"), "", '#line 1 "sureloop\'s call"', *macros, "}  // namespace own"),
        *(glue.launch() if on_gpu else glue.call()),
        f"}}  // namespace {name}",
    ]


class _Glue:
    """`passed` has what the function takes, in its order."""

    def __init__(self, function: ir.Function, on_gpu: bool) -> None:
        assert function.foreign
        self.function, self.symbol = function, function.foreign.symbol
        things: list[ir.Var | ir.Array] = [*function.scalars, *function.arrays, *function.sizes]
        self.names = {thing: f"given{number}" for number, thing in enumerate(things)}
        scalars, arrays = iter(function.scalars), iter(function.arrays)
        self.passed: list[ir.Var | ir.Array] = []
        for parameter in function.signature.parameters:
            if parameter.intent:
                self.passed.append(next(arrays))
            else:
                self.passed += islice(scalars, 1 + parameter.type.is_complex)
        self.result = None if on_gpu else next(arrays, None)
        self.passed += [*arrays, *function.sizes]

    def call(self) -> list[str]:
        lines, values = [self._head("sl::Context* ctx", "...")], dict(self.names)
        for array in self._arrays():
            name, is_read = self.names[array], str(array.intent is not Intent.OUT).lower()
            kind, own = f"sl::foreign::Dense<{_element(array)}, decltype({name})>", f"dense_{name}"
            lines.append(f"  const {kind} {own}(ctx, {string(array.name)}, {name}, {is_read});")
            lines.append(f"  if ({own}.status()) return {own}.status();")
            values[array] = f"{own}.data()"
        keep = f"*{self.names[self.result]}.first = " if self.result else ""
        run = f"  {keep}function({', '.join(values[thing] for thing in self.passed)});"
        return [*lines, self._pointer(), run, "  return SL_OK;", "}"]

    def launch(self) -> list[str]:
        names = [self.names[thing] for thing in self.passed]
        declared = "".join(f", {_type(thing)} {self.names[thing]}" for thing in self.passed)
        lines = [f"__global__ void entry(sl::cuda::Grid grid{declared}) {{", self._pointer()]
        lines += [f"  if (!grid.stopped()) function({', '.join(names)});", "}"]
        lines.append(self._head("sl::cuda::Queue& queue", "auto... shape"))
        values = dict(self.names)
        for array in self._arrays():
            name, label = self.names[array], string(f"{array.name} of {self.function.name}")
            test = f"sl::foreign::require_dense<{_element(array)}>"
            lines.append(f"  {test}(queue, {label}, {name});")
            values[array] = f"({_type(array)}){name}.first"
        passed = "".join(f", {values[thing]}" for thing in self.passed)
        return [*lines, f"  return sl::foreign::launch(queue, entry, {{shape...}}{passed});", "}"]

    def _arrays(self) -> list[ir.Array]:
        return [thing for thing in self.passed if isinstance(thing, ir.Array)]

    def _head(self, first: str, last: str) -> str:
        kinds = (
            (("auto" if isinstance(t, ir.Array) else _type(t)), n) for t, n in self.names.items()
        )
        return f"sl_status call({', '.join([first, *map(' '.join, kinds), last])}) {{"

    def _pointer(self) -> str:
        """A function of any other type does not compile."""
        result = type_name(self.result.type) if self.result else "void"
        types = ", ".join(map(_type, self.passed))
        return f"  {result} (*const function)({types}) = own::{self.symbol};"


def _element(array: ir.Array) -> str:
    plain = "int64_t" if array.bound is not None else type_name(array.type)
    return "const " * (array.intent is Intent.IN) + ("uint8_t" if array.type.is_bool else plain)


def _type(thing: ir.Var | ir.Array) -> str:
    return f"{_element(thing)}*" if isinstance(thing, ir.Array) else type_name(thing.type)
