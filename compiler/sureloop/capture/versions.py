"""Python's side of one version of a kernel with no signature. It is written out, to be quick."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sureloop.capture import binding as recipes
from sureloop.capture.binding import NUMBERS, SCALAR, Binding, Recipe
from sureloop.capture.forms import ArrayForm, Fixed, Form, GroupForm, ScalarForm
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.watch import Hidden
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT, Extent, renamed, size_names

MISS = object()
# In a call with this many cells, an axis up to this long is a constant, so that it is unrolled.
LARGE_CALL, SHORT_AXIS = 10_000, 5

Cells = np.ndarray[Any, Any]


def attempt_for(
    binding: Binding,
    run: Callable[..., Any] | None,
    empty: Callable[..., Any] = np.empty,
    watched: Sequence[Hidden] = (),
    passed: int = 0,
) -> Callable[..., Any]:
    """A function of the arguments, in order, that gives MISS unless the version takes them.

    With nothing to run, it only tells that. `empty` makes the outputs. The binding's watch gives
    the values of `watched`, and `run` gets the first of those after its other arguments.
    """
    writer = _Writer(binding, passed)
    integers = {each.key: k for k, each in enumerate(watched) if each.key in binding.forms}
    given = [form for key, form in binding.forms.items() if key not in integers]
    head = f"def attempt({', '.join(f'a{k}' for k in range(len(given)))}):"
    for number, form in enumerate(given):
        writer.match(f"a{number}", form)
    if integers:
        writer.test_outside()
    for key, number in integers.items():
        writer.match(f"hidden[{number}]", binding.forms[key])
    writer.test_preconditions()
    if not integers:  # last, since it costs the most
        writer.test_outside()
    if run:
        writer.call()
    writer.lines.append("return None")
    scope = {"run": run, "MISS": MISS, "np": np, "window": _window, "trimmed": _trimmed}
    scope |= writer.constants | {"empty": empty}
    exec("\n    ".join([head, *writer.lines]), scope)
    return scope["attempt"]  # type: ignore[return-value]


def _window(base: Cells, numbers: Cells, rank: int) -> Cells:
    start, shape, steps = np.split(numbers, [base.ndim, base.ndim + rank])
    strides = steps[: rank * base.ndim].reshape(rank, base.ndim) @ np.array(base.strides, np.int64)
    onward: Any = (*(slice(index, None) for index in start), ...)
    corner = base[onward] if shape.all() else base
    return as_strided(corner, shape.tolist(), strides.tolist())


def _trimmed(output: Cells, numbers: Cells) -> Cells:
    """The copy frees the spare room."""
    shape = tuple(numbers[: output.ndim].tolist())
    return output if output.shape == shape else output[tuple(map(slice, shape))].copy()


def _listed(texts: Iterable[str]) -> str:
    return "".join(f"{text}, " for text in texts)


class _Writer:
    """No name of the user's goes into the text."""

    def __init__(self, binding: Binding, passed: int) -> None:
        self.binding, self.returns, self.passed = binding, binding.assumed.returns, passed
        self.lines: list[str] = []
        self.constants: dict[str, object] = {}
        self.names: dict[str, str] = {}
        self.functions: list[str] = []

    def constant(self, value: object) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def local(self, name: str) -> str:
        return self.names.setdefault(name, f"v{len(self.names)}")

    def spelt(self, extent: Extent) -> str:
        return str(renamed(extent, self.names))

    def require(self, test: str) -> None:
        self.lines.append(f"if not ({test}): return MISS")

    def match(self, text: str, form: Form) -> None:
        match form:
            case ArrayForm(name, type, axes):
                dtype, self.names[name] = self.constant(type.dtype), text
                is_array = f"type({text}) is {self.constant(np.ndarray)}"
                self.require(
                    f"{is_array} and {text}.dtype == {dtype} and {text}.ndim == {len(axes)}"
                )
                self.lines.append(f"({_listed(map(self.local, axes))}) = {text}.shape")
            case ScalarForm(name, type, is_size):
                in_range = f" and 0 <= {text} < {SIZE_LIMIT}" * is_size
                self.require(f"type({text}) is {self.constant(type.constructor)}{in_range}")
                is_narrow = type.is_integer and not type.weak
                self.lines.append(f"{self.local(name)} = {'int' * is_narrow}({text})")
            case Fixed(frozen=Snapshot()) if self.binding.watch:
                self.functions.append(text)
            case Fixed(given=given):
                same_kind = f"type({text}) is {self.constant(given.__class__)}"
                self.require(f"{same_kind} and {text} == {self.constant(given)}")
            case GroupForm(items, kind):
                self.require(
                    f"type({text}) is {self.constant(kind)} and len({text}) == {len(items)}"
                )
                for number, item in enumerate(items):
                    self.match(f"{text}[{number}]", item)

    def test_preconditions(self) -> None:
        assumed, arrays = self.binding.assumed, self.binding.arrays
        for name, value in assumed.values.items():
            self.require(f"{self.names[name]} == {self.spelt(value)}")
        for condition in assumed.conditions:
            self.require(condition.spelt(self.names))
        for name in assumed.contiguous:
            self.require(f"{self.names[name]}.flags.c_contiguous")
        free = [axis for array in arrays for axis in array.axes if axis not in assumed.values]
        if free and not assumed.takes_short_axes:
            short = " or ".join(f"0 < {self.names[axis]} <= {SHORT_AXIS}" for axis in free)
            cells = " + ".join(f"{self.names[array.name]}.size" for array in arrays)
            self.require(f"not ({short}) or {cells} < {LARGE_CALL}")

    def test_outside(self) -> None:
        if watch := self.binding.watch:
            given = _listed([*self.functions, *map(self.local, self.binding.assumed.intents)])
            self.lines.append(f"hidden = {self.constant(watch)}({given})")
            self.lines.append("if hidden is None: return MISS")

    def call(self) -> None:
        signature, rooms = self.binding.signature, self.returns.rooms
        if rooms:
            self.guess_rooms()
        work = []
        for output in self.returns.outputs:
            make = "np.zeros" if output.name == NUMBERS else "empty"
            shape, dtype = _listed(map(self.spelt, output.axes)), self.constant(output.type.dtype)
            work.append(f"{self.local(output.name)} = {make}(({shape}), {dtype})")
        given = _listed(self.names[parameter.name] for parameter in signature.parameters)
        counts = [name for name in self.binding.counts if name in signature.sizes]
        keywords = _listed(f"{self.constant(name)}: {self.names[name]}" for name in counts)
        given += _listed(f"hidden[{number}]" for number in range(self.passed))
        work.append(f"result = run({given}{f'**{{{keywords}}}' * bool(counts)})")
        self.lines += self.until_it_fits(work) if rooms else work
        if self.returns.scalar:
            self.lines.append(f"return {self.retyped(SCALAR, 'result')}")
            return
        for number, recipe in enumerate(self.returns.exits[1:], 1):
            self.lines.append(
                f"if {self.names[NUMBERS]}.item(0) == {number}: return {self.made(recipe)}"
            )
        self.lines += [f"return {self.made(recipe)}" for recipe in self.returns.exits[:1]]

    def guess_rooms(self) -> None:
        """Pages that nothing touches cost nothing, so an output starts as large as any input."""
        largest = f"max(0, 0, {_listed(f'{self.names[a.name]}.size' for a in self.binding.arrays)})"
        rooms = list(dict(self.returns.rooms))
        self.constants["needed"] = [0] * len(rooms)
        for output in self.returns.outputs:
            own = [name for axis in output.axes for name in size_names(axis) if name in rooms]
            for room in own:
                others = [axis for axis in output.axes if room not in size_names(axis)]
                guess = "0"
                if len(own) == 1:
                    guess = largest + "".join(f" // max({self.spelt(a)}, 1)" for a in others)
                self.lines.append(f"{self.local(room)} = max({guess}, needed[{rooms.index(room)}])")

    def until_it_fits(self, work: list[str]) -> list[str]:
        """A run that lacks room says how much it needs, and is repeated on the same inputs."""
        intents = self.binding.assumed.intents
        changed = _listed(self.names[name] for name in intents if intents[name] is Intent.INOUT)
        rooms = _listed(self.names[room] for room, _ in self.returns.rooms)
        places = [place for _, place in self.returns.rooms]
        again = [
            f"asked = needed[:] = {self.names[NUMBERS]}[{places}].tolist()",
            f"if all(map(int.__le__, asked, ({rooms}))): break",
            f"{rooms} = map(max, asked, ({rooms}))",
            "for array, old in saved: array[...] = old",
        ]
        start = f"saved = [(array, array.copy()) for array in ({changed})]"
        return [start, "while True:", *(f"    {line}" for line in work + again)]

    def retyped(self, name: str, cell: str) -> str:
        text = cell
        for case in (case for case in self.returns.retyped if case.name == name):
            if isinstance(case.when, int):
                test = f"{self.names[NUMBERS]}.item({case.when})"
            else:
                test = " and ".join(condition.spelt(self.names) for condition in case.when)
            part = cell + ".real" * (not case.type.is_complex)
            text = f"({self.constant(case.type.constructor)}({part}) if {test or True} else {text})"
        return text

    def made(self, recipe: Recipe) -> str:
        numbers = self.names.get(NUMBERS)
        match recipe:
            case recipes.Constant(value):
                return self.constant(value)
            case recipes.Whole(name):
                return self.names[name]
            case recipes.Number(name, type):
                cell = self.names[name] + (".item()" if type.weak else "[()]")
                return self.retyped(name, cell)
            case recipes.Window(base, first, rank):
                return f"window({self.made(base)}, {numbers}[{first}:], {rank})"
            case recipes.Trimmed(name, first):
                array = self.names[name]
                return f"({array} := trimmed({array}, {numbers}[{first}:]))"
            case recipes.Reshaped(source, is_ravel=True):
                return f"{self.made(source)}.ravel()"
            case recipes.Reshaped(source, first, rank):
                return f"{self.made(source)}.reshape({numbers}[{first} : {first + rank}])"
        items = _listed(map(self.made, recipe.items))
        return f"[{items}]" if recipe.is_list else f"({items})"
