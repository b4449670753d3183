"""Python's side of one version of a kernel with no signature. It is written out, to be quick."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sureloop.capture import binding as recipes
from sureloop.capture.binding import NUMBERS, OBJECTS, SCALAR, Binding, Recipe
from sureloop.capture.composing import composed, field_of
from sureloop.capture.decoding import grouped
from sureloop.capture.encoding import Mismatch, attribute_of
from sureloop.capture.forms import ArrayForm, Fixed, Form, GroupForm, HeapForm, ScalarForm, Unread
from sureloop.capture.gpu_arrays import GpuArray, replacing
from sureloop.capture.groups import Drawing, OfClass, Structured, Timed
from sureloop.capture.object_calls import ObjectCall
from sureloop.capture.signature import Parameter
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.watch import Hidden
from sureloop.errors import ContractError
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT, Extent, renamed, size_names
from sureloop.language.streams import address_of

MISS = object()
# In a call with this many cells, a short axis is a constant, so that it is unrolled. So is the last
# axis of a narrow matrix, which then fills a known number of vectors.
LARGE_CALL, SHORT_AXIS, SHORT_ROW = 10_000, 5, 64

Cells = np.ndarray[Any, Any]


def attempt_for(
    binding: Binding,
    run: Callable[..., Any] | None,
    empty: Callable[..., Any] = np.empty,
    watched: Sequence[Hidden] = (),
    passed: int = 0,
    name: str = "",
    on_gpu: bool = False,
) -> Callable[..., Any]:
    """A function of the arguments, in order, that gives MISS unless the version takes them.

    With nothing to run, it only tells that. `empty` makes the outputs. The binding's watch gives
    the values of `watched`, and `run` gets the first of those after its other arguments.
    """
    writer = (_GpuWriter if on_gpu else _Writer)(binding, passed, allocates=empty is np.empty)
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
    writer.fill_heap(name, is_running=bool(run))
    if run:
        writer.call()
    writer.lines.append("return None")
    scope = {"run": run, "MISS": MISS, "np": np, "window": _window, "trimmed": _trimmed}
    scope |= {"ObjectCall": ObjectCall, "Mismatch": Mismatch, "attribute_of": attribute_of}
    scope |= {"grouped": grouped, "composed": composed, "field_of": field_of}
    scope |= {"empty": empty, "zeros": np.zeros} | writer.constants
    exec("\n    ".join([head, *writer.lines]), scope)
    return scope["attempt"]  # type: ignore[return-value]


def constant_limits(binding: Binding, longest: int) -> dict[str, int]:
    """For each axis, the longest that a large call makes a constant."""
    return {
        axis: min(SHORT_ROW if 0 < number == len(array.axes) - 1 else SHORT_AXIS, longest)
        for array in (binding.arrays if longest else ())
        for number, axis in enumerate(array.axes)
    }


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

    array_class: type = np.ndarray

    def __init__(self, binding: Binding, passed: int, allocates: bool) -> None:
        self.allocates = allocates
        self.binding, self.returns, self.passed = binding, binding.assumed.returns, passed
        self.lines: list[str] = []
        self.constants: dict[str, object] = {}
        self.names: dict[str, str] = {}
        self.functions: list[str] = []
        self.given: dict[str, str] = {}  # each group and each argument on the heap, by its path
        self.afterwards: list[str] = []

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
                is_array = f"type({text}) is {self.constant(self.array_class)}"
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
            case Unread(kind=kind):
                self.require(f"type({text}) is {self.constant(kind)}")
            case HeapForm(path):
                self.given[path] = text
            case GroupForm(items, kind):
                self.given[form.path] = text
                self.require(f"type({text}) is {self.constant(kind)}")
                for part, item in zip(self.parts(text, form), items, strict=True):
                    self.match(part, item)

    def parts(self, text: str, group: GroupForm) -> list[str]:
        tag, keys = group.tag, list(map(self.constant, group.fields))
        if isinstance(tag, Drawing):
            return [f"np.uint64({self.constant(address_of)}({text}))"]
        if not isinstance(tag, OfClass | Structured | Timed):
            self.require(f"len({text}) == {len(group.items)}")
            return [f"{text}[{number}]" for number in range(len(group.items))]
        if isinstance(tag, OfClass):
            if group.absent and "__dict__" in dir(group.kind):
                self.require(f"{self.constant(set(group.absent))}.isdisjoint({text}.__dict__)")
            parts = [f"attribute_of({text}, {key})" for key in keys]
        else:
            self.require(f"{text}.dtype == {self.constant(tag.dtype)}")
            parts = [f"field_of({text}, {key})" for key in keys] or [f"{text}.view(np.int64)"]
        names = [self.local(f"{group.path} part {number}") for number in range(len(parts))]
        self.lines += (f"{name} = {part}" for name, part in zip(names, parts, strict=True))
        for name, key, item in zip(names, keys, group.items, strict=False):
            is_written = isinstance(item, ArrayForm) and item.name in self.binding.assumed.intents
            if is_written and isinstance(tag, Structured):
                self.afterwards.append(
                    f"if {name}.base is None: np.asarray({text})[{key}] = {name}"
                )
        return names

    def fill_heap(self, name: str, is_running: bool) -> None:
        if not (plan := self.returns.heap):
            return
        values = _listed(self.given[path] for path, _ in plan.arguments)
        call = f"ObjectCall({self.constant(name)}, {self.constant(plan)}, ({values}))"
        self.lines += [f"try: objects = {call}", "except Mismatch: return MISS"]
        if plan.arguments and is_running:
            read = [self.names[array.name] for array in self.binding.arrays]
            read += (text for path, text in self.given.items() if path not in dict(plan.arguments))
            read.append(f"*{self.constant(self.binding.mutables)}")
            written = _listed(self.names[array] for array in self.binding.assumed.intents)
            self.lines.append(f"objects.require_apart(({_listed(read)}), ({written}))")

    def test_preconditions(self) -> None:
        assumed, arrays = self.binding.assumed, self.binding.arrays
        for name, value in assumed.values.items():
            self.require(f"{self.names[name]} == {self.spelt(value)}")
        for condition in assumed.conditions:
            self.require(condition.spelt(self.names))
        for name in assumed.contiguous:
            self.require(f"{self.names[name]}.flags.c_contiguous")
        limits = constant_limits(self.binding, assumed.longest_constant)
        if free := [axis for axis in limits if axis not in assumed.values]:
            short = " or ".join(f"0 < {self.names[axis]} <= {limits[axis]}" for axis in free)
            cells = " + ".join(f"{self.names[array.name]}.size" for array in arrays)
            self.require(f"not ({short}) or {cells} < {LARGE_CALL}")

    def test_outside(self) -> None:
        if watch := self.binding.watch:
            may_overlap = self.binding.assumed.intents if self.array_class is np.ndarray else ()
            given = _listed([*self.functions, *map(self.local, may_overlap)])
            self.lines.append(f"hidden = {self.constant(watch)}({given})")
            self.lines.append("if hidden is None: return MISS")

    def call(self) -> None:
        signature, rooms = self.binding.signature, self.returns.rooms
        if rooms:
            self.guess_rooms()
        work = []
        for output in self.returns.outputs:
            if output.name == OBJECTS:
                work.append(f"{self.local(OBJECTS)} = objects.words")
                continue
            is_sparse = self.binding.gives_zeros and output.name in self.returns.sparse
            make = "zeros" if output.name == NUMBERS or is_sparse else "empty"
            shape, dtype = _listed(map(self.spelt, output.axes)), self.constant(output.type.dtype)
            work.append(
                f"{self.local(output.name)} = {make}(({shape}), {dtype}{self.order(output.name)})"
            )
        given = _listed(map(self.argument, signature.parameters))
        counts = [name for name in self.binding.counts if name in signature.sizes]
        keywords = _listed(f"{self.constant(name)}: {self.names[name]}" for name in counts)
        given += _listed(f"hidden[{number}]" for number in range(self.passed))
        run = f"result = run({given}{f'**{{{keywords}}}' * bool(counts)})"
        work.append("with objects: " * bool(self.returns.heap) + run)
        work += self.fetches()
        self.lines += (self.until_it_fits(work) if rooms else work) + self.afterwards
        self.lines += ["objects.write_back()"] * bool(self.returns.heap)
        if self.returns.scalar:
            self.lines.append(f"return {self.retyped(SCALAR, 'result')}")
            return
        for number, recipe in enumerate(self.returns.exits[1:], 1):
            self.lines.append(
                f"if {self.names[NUMBERS]}.item(0) == {number}: return {self.returned(recipe)}"
            )
        self.lines += [f"return {self.returned(recipe)}" for recipe in self.returns.exits[:1]]

    def argument(self, parameter: Parameter) -> str:
        return self.names[parameter.name]

    def fetches(self) -> list[str]:
        """What brings the numbers that a run has left in its outputs."""
        return []

    def returned(self, recipe: Recipe) -> str:
        return self.made(recipe)

    def cell(self, name: str) -> str:
        return self.names[name]

    def order(self, output: str) -> str:
        if not self.allocates or not (leaders := dict(self.returns.leaders).get(output)):
            return ""
        tests = (
            f"{self.names[name]}{'.T' * is_transposed}.flags.fnc" for name, is_transposed in leaders
        )
        return f", 'F' if {' and '.join(tests)} else 'C'"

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
                cell = self.cell(name) + (".item()" if type.weak else "[()]")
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
            case recipes.Given(path):
                return self.given[path]
            case recipes.Decoded(schema, first):
                return f"objects.decoder.value({self.constant(schema)}, {numbers}[{first}:])"
        items = _listed(map(self.made, recipe.items))
        if isinstance(recipe, recipes.Composed):
            return f"composed({self.constant(recipe.how)}, ({items}))"
        if recipe.kind in ("tuple", "list"):
            return f"[{items}]" if recipe.kind == "list" else f"({items})"
        return f"grouped(*{self.constant((recipe.kind, recipe.fields))}, [({items})])[0]"


class _GpuWriter(_Writer):
    """The first array's library makes the outputs. Numbers come back to the host."""

    array_class = GpuArray

    def call(self) -> None:
        self.constants["trimmed"] = GpuArray.trimmed
        self.constants["composed"] = lambda how, items: composed(
            how, replacing(items, GpuArray.on_host)
        )
        if self.returns.outputs and not self.binding.arrays:
            raise ContractError("no array on a GPU shows where to make the result")
        if self.returns.outputs and self.allocates:
            self.lines.append(f"empty = {self.names[self.binding.arrays[0].name]}.new")
            self.lines.append("zeros = lambda shape, dtype: empty(shape, dtype, True)")
        super().call()

    def order(self, output: str) -> str:
        return ""

    def is_output(self, name: str) -> bool:
        return any(output.name == name for output in self.returns.outputs)

    def argument(self, parameter: Parameter) -> str:
        is_array = parameter.intent and (self.allocates or not self.is_output(parameter.name))
        return self.names[parameter.name] + ".passed" * bool(is_array)

    def fetches(self) -> list[str]:
        if not self.allocates or NUMBERS not in self.names:
            return []
        return [f"{self.names[NUMBERS]} = {self.names[NUMBERS]}.on_host()"]

    def returned(self, recipe: Recipe) -> str:
        unwrap, self.owners = self.constant(attrgetter("owner")), _owners(recipe)
        return f"{self.constant(replacing)}({self.made(recipe)}, {unwrap})"

    def cell(self, name: str) -> str:
        return f"{self.names[name]}.on_host()"

    def made(self, recipe: Recipe) -> str:
        if not isinstance(recipe, recipes.Window):
            return super().made(recipe)
        is_shared = any(not self.is_output(n) or self.owners.count(n) > 1 for n in _owners(recipe))
        numbers = f"{self.names[NUMBERS]}[{recipe.first}:]"
        return f"{self.made(recipe.base)}.window({numbers}, {recipe.rank}, {is_shared})"


def _owners(recipe: Recipe) -> list[str]:
    """For each array of a result, the argument or the output that has its cells."""
    match recipe:
        case recipes.Whole(name) | recipes.Trimmed(name):
            return [name]
        case recipes.Window(inner) | recipes.Reshaped(inner):
            return _owners(inner)
        case recipes.Several(items):
            return [name for item in items for name in _owners(item)]
    return []
