"""What a kernel returns, other than one declared scalar. Arrays go out through parameters."""

import ast
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from sureloop.capture import binding as recipes
from sureloop.capture import schemas
from sureloop.capture.binding import NUMBERS, OBJECTS, SCALAR, Recipe, Returns, Retyped
from sureloop.capture.groups import (
    Constants,
    Drawing,
    Structured,
    Text,
    Timed,
    like,
    origin_of,
)
from sureloop.capture.object_calls import HeapPlan
from sureloop.capture.signature import Parameter
from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.draft import Draft, parts_of
from sureloop.frontend.building.tags import (
    Bound,
    Closure,
    DictView,
    Generator,
    Maybe,
    Words,
    is_a,
    opaques_in,
    tag_of,
)
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    SCALARS,
    Elementwise,
    Static,
    Union,
    Value,
    describe,
    views_in,
)
from sureloop.frontend.flow import splitting
from sureloop.frontend.flow.by_value import stand_ins
from sureloop.frontend.flow.contexts import first_of
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, orders
from sureloop.frontend.inference.heap_typing import Finding, Origins
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import escapes, texts, words
from sureloop.frontend.python import structs
from sureloop.ir import build, views, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import extent_of, formula
from sureloop.ir.nodes import Block, Expr
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Extent, Size
from sureloop.language.types import I64, Type


@dataclass(eq=False)
class _Output:
    """`fillings` has, for each return that uses it, the temporary that is copied, and the copy."""

    array: ir.Array
    axes: tuple[Extent, ...] = ()
    fillings: list[tuple[ir.Array | None, Draft]] = field(default_factory=list)
    leaders: set[recipes.Leaders] = field(default_factory=set)  # of each filling


@dataclass(frozen=True)
class _OtherType:
    """Where `test` holds, a returned union has this type. `slot` may get the store of a flag."""

    name: str
    type: Type
    test: Expr
    in_sizes: list[tuple[recipes.Condition, ...]] | None
    slot: Draft


class Results:
    """Gathers the return statements of one reading."""

    def __init__(self, frame: Frame, declared: list[ir.Array]) -> None:
        self.frame, self.is_inferred = frame, frame.snapshot.binding is not None
        self.outputs = list(map(_Output, declared))
        self.exits: list[tuple[Recipe, Draft]] = []
        self.numbers, self.count = ir.Array(NUMBERS, I64, (build.ZERO,), Intent.INOUT), 1
        self.rooms: dict[ir.Var, int] = {}
        self.stand_ins: dict[ir.Array, ir.Array] = {}
        self.other_types: list[_OtherType] = []
        self.blanks: dict[ir.Array, Draft] = {}  # the zeros that only a copy to an output needs
        on_heap = frame.snapshot.binding.on_heap if frame.snapshot.binding else []
        count = 1 + sum(len(schemas.columns(form.schema)) for form in on_heap)
        self.objects = ir.Array(OBJECTS, I64, (build.integer(count),), Intent.IN)
        self.records: dict[str, Value] = {}  # the arguments that are arrays of records, by path

    def give(self, value: Value, node: ast.AST) -> None:
        if self.is_inferred and (
            optional := next((v for v in opaques_in(value) if is_a(v, Maybe)), None)
        ):
            branches = []
            for test, own in ((optional[0], optional[1]), (build.TRUE, NONE)):
                with self.frame.builder.inner() as draft:
                    self.give(_with_view(value, optional, own), node)
                branches.append((test, draft))
            self.frame.builder.emit(first_of(branches))
        elif self.is_inferred and self.inexact_unions(value, node):
            self.give_unions(value, node)
        elif self.is_inferred and not self.frame.builder.derivative_order:
            unit = self.frame.unit
            unit.aliasing.results.append([unit.owner(v.cell.array) for v in views_in(value)])
            self.give_originals(value, views_in(value), node)
        else:
            self.give_plain(value, node)

    def give_originals(self, value: Value, views: list[ir.View], node: ast.AST) -> None:
        """Where a name holds a copy of an argument, Python returns that argument itself."""
        if not views:
            self.give_plain(value, node)
            return
        branches = []
        for test, view in [*stand_ins(self.frame, views[0]), (build.TRUE, views[0])]:
            with self.frame.builder.inner() as draft:
                self.give_originals(_with_view(value, views[0], view), views[1:], node)
            branches.append((test, draft))
        self.frame.builder.emit(first_of(branches))

    def give_plain(self, value: Value, node: ast.AST) -> None:
        if self.is_inferred:
            binding, is_final = self.frame.snapshot.binding, not self.frame.unit.specialiser.inquiry
            # A gradient asks for one type, where the returned number's depends on the data.
            type = binding.assumed.returns.scalar if is_final and binding else None
            if type and not (isinstance(value, Union) and value.merged.type == type):
                number = self.frame.any_number(value, node)
                value = unions.converted(number, type, self.frame.at(node))
            recipe = _Exit(self, value, node).recipe(value)
        else:
            recipe = recipes.Constant(None)
            self.give_declared(value, node)
        slot: Draft = []
        self.exits.append((recipe, slot))
        self.frame.builder.emit(slot)

    def give_declared(self, value: Value, node: ast.AST) -> None:
        frame, named = self.frame, {output.array.name: output for output in self.outputs}
        grouping = frame.snapshot.signature.grouping if frame.snapshot.signature else None
        lengths = dict(grouping.lengths if grouping else ())
        items = structs.returned_items(frame, grouping, value, node)
        if len(items) != (count := len(named) - len(lengths)):
            message = f"this returns {describe(value)}, for {count} declared results"
            raise frame.refuse("bad-signature", message, node, "correct the annotation")
        for (name, output), item in zip(named.items(), items, strict=False):
            if name in lengths:
                structs.fill_start(frame, output.array, named[lengths[name]].array, item, node)
            else:
                self.fill(output, item, node)

    def inexact_unions(self, value: Value, node: ast.AST) -> list[Union]:
        """Those whose values no one output can hold."""
        found, at = dict.fromkeys(splitting.unions_in(value)), self.frame.at(node)
        return [union for union in found if not union.cases or not unions.is_exact(union, at)]

    def give_unions(self, value: Value, node: ast.AST) -> None:
        """Each combination of their types is a return of its own."""
        frame = self.frame
        found = self.inexact_unions(value := frame.hold(value), node)
        options = [
            (test, dict(zip(found, map(unions.value_in, found, cases), strict=True)))
            for test, cases in splitting.combinations(frame, found, node)
        ]
        sure = next((option for option in options if found and frame.decide(option[0], node)), None)
        branches = []
        for test, values in [sure] if sure else options:
            with frame.builder.inner() as draft:
                self.give(splitting.substituted(value, values), node)
            branches.append((test, draft))
        frame.builder.emit(first_of(branches))

    def note_types(self, name: str, value: Union) -> None:
        """The output holds the merged value, which Python converts back after the call."""
        frame, binding = self.frame, self.frame.snapshot.binding
        specialiser = frame.unit.specialiser
        if not specialiser.inquiry and not (binding and binding.assumed.returns.retyped):
            return  # a gradient takes the merged value
        for case in (case for case in value.cases if case.type != value.merged.type):
            plain = frame.builder.facts.plain(case.test)
            in_sizes = conditions.in_sizes(plain) if specialiser.is_of_inputs(plain) else None
            self.other_types.append(other := _OtherType(name, case.type, case.test, in_sizes, []))
            frame.builder.emit(other.slot)

    def retyped(self, kept: set[int]) -> Iterator[Retyped]:
        """The sizes cannot tell which of several exits was taken, and so those need flags."""
        for other in (other for other in self.other_types if id(other.slot) in kept):
            if other.in_sizes is not None and len(self.exits) == 1:
                yield from (Retyped(other.name, other.type, when) for when in other.in_sizes)
                continue
            flag = ir.Load(self.numbers, (build.integer(self.count),))
            other.slot.append(ir.Store(flag, convert(other.test, I64, build.WRAPS.position)))
            yield Retyped(other.name, other.type, self.count)
            self.count += 1

    def allow_blanks(self, value: Value, node: ast.AST) -> None:
        """Numba's code often returns an `np.empty` with cells that it has not written."""
        frame = self.frame
        if not (frame.snapshot.numba and isinstance(value, ir.View) and arrays.is_whole(value)):
            return
        if (zeros := frame.unit.blanks.get(value.cell.array)) == []:
            elementwise.fill_blank(frame, value.cell.array, node)
            self.blanks[value.cell.array] = zeros

    def fill(self, output: _Output, value: Value, node: ast.AST) -> None:
        frame, array = self.frame, output.array
        value = splitting.converted(value, array.type, frame.at(node))
        self.allow_blanks(value, node)
        with frame.builder.inner() as copy:
            elementwise.assign(frame, build.whole(array), value, node)
        frame.builder.emit(copy)
        source = value.cell.array if isinstance(value, ir.View) and arrays.is_whole(value) else None
        if source and (
            source.intent
            or source.type != array.type
            or source in frame.unit.storage.stored
            or source in frame.unit.loans
            or source is not frame.unit.storage.original(source)
            or len(source.shape) != len(array.shape)
            or not all(map(frame.builder.facts.equal, source.shape, array.shape))
        ):
            source = None
        output.fillings.append((source, copy))
        if isinstance(value, Elementwise):
            output.leaders.add(orders.leaders_of(frame, value.node))
        else:
            output.leaders.add(frame.unit.leaders.get(source, ()) if source else ())

    def put(self, values: list[Expr]) -> int:
        """Hands integers to Python, and returns the place of the first."""
        first, self.count = self.count, self.count + len(values)
        for place, value in enumerate(values, first):
            self.frame.builder.emit(ir.Store(ir.Load(self.numbers, (build.integer(place),)), value))
        return first

    def settle(self, body: Draft) -> tuple[Returns, list[ir.Array]]:
        """Once the body is read. A temporary that alone fills an output becomes that output."""
        kept = set(map(id, parts_of(body)))  # a loop may have been read several times
        self.exits = [(recipe, slot) for recipe, slot in self.exits if id(slot) in kept]
        for output in self.outputs:
            output.fillings = [(s, copy) for s, copy in output.fillings if id(copy) in kept]
        if self.is_inferred:
            self.outputs = [
                o for o in self.outputs if o.fillings or self.rooms.keys() & o.array.shape
            ]
        distinct = list(dict.fromkeys(recipe for recipe, _ in self.exits))
        uses = Counter(s for output in self.outputs for s in {s for s, _ in output.fillings})
        uses.update(self.frame.unit.moved)
        for output in self.outputs:
            array, sources = output.array, {source for source, _ in output.fillings}
            is_roomy = not self.rooms.keys().isdisjoint(array.shape)
            if self.is_inferred and (is_roomy or len(output.fillings) < len(self.exits)):
                self.stand_ins[array] = output.array = replace(array, intent=Intent.INOUT)
            elif len(sources) == 1 and (source := sources.pop()) and uses[source] == 1:
                if source in self.blanks:
                    self.blanks.pop(source).clear()
                    output.array = self.stand_ins[array] = replace(array, may_stay_blank=True)
                self.stand_ins[source] = output.array
                for _, copy in output.fillings:
                    copy.clear()
        arrays = [output.array for output in self.outputs]
        if not self.is_inferred:
            return Returns(), []
        retyped, scalar = tuple(self.retyped(kept)), None
        outputs = [
            Parameter(o.array.name, o.array.type, o.array.intent, o.axes) for o in self.outputs
        ]
        if len(distinct) == 1 and isinstance(only := distinct[0], recipes.Number):
            self.stand_ins[arrays[0]] = result = replace(arrays[0], name=SCALAR, type=only.type)
            retyped = tuple(replace(case, name=SCALAR) for case in retyped)
            scalar, distinct, outputs, arrays = only.type, [], [], [result]
        for recipe, slot in self.exits if distinct[1:] else ():
            which = build.integer(distinct.index(recipe))
            slot.append(ir.Store(ir.Load(self.numbers, (build.ZERO,)), which))
        if self.count > 1 or distinct[1:]:
            numbers = replace(self.numbers, shape=(build.integer(self.count),))
            arrays.insert(len(outputs), numbers)
            outputs.append(Parameter(NUMBERS, I64, Intent.INOUT, (self.count,)))
            self.stand_ins[self.numbers] = numbers
        if plan := self.heap_plan(distinct):
            arrays.insert(len(outputs), self.objects)
            outputs.append(
                Parameter(OBJECTS, I64, Intent.IN, (extent_of(self.objects.shape[0]) or 0,))
            )
        rooms = tuple((room.name, place) for room, place in self.rooms.items())
        agreed = ((o.array.name, min(o.leaders)) for o in self.outputs if len(o.leaders) == 1)
        leaders = tuple(pair for pair in agreed if pair[1])
        return Returns((*distinct,), (*outputs,), rooms, scalar, retyped, plan, leaders), arrays

    def heap_plan(self, exits: list[Recipe]) -> HeapPlan | None:
        """If Python is to fill or read the heap."""
        frame, binding, typing = self.frame, self.frame.snapshot.binding, self.frame.unit.typing
        assert binding
        pending = list(exits)
        for recipe in pending:
            pending += (
                *getattr(recipe, "items", ()),
                *(getattr(recipe, name) for name in ("base", "source") if hasattr(recipe, name)),
            )
        decoded = [recipe.schema for recipe in pending if isinstance(recipe, recipes.Decoded)]
        if not (binding.on_heap or decoded or typing.is_shown):
            return None
        given = tuple((form.path, typing.classes.resolved(form.schema)) for form in binding.on_heap)
        roots = [schema for _, schema in given]
        changed = set(map(typing.classes.root, typing.changed)).intersection(
            typing.classes.reached(roots)
        )
        layout = texts.layout_for(frame, roots + decoded, frame.snapshot.source.definition)
        return HeapPlan(layout, given, tuple(sorted(changed)))

    def applied(self, block: Block) -> Block:
        if not self.stand_ins:
            return block
        block = walk.replace_arrays(block, self.frame.unit.storage.aliases)
        return walk.replace_arrays(walk.without_locals(block, self.stand_ins), self.stand_ins)


def _with_view(value: Value, old: Value, new: Value) -> Value:
    if isinstance(value, tuple) and value is not old:
        return like(value, (_with_view(item, old, new) for item in value))
    return new if value is old else value


class _Exit:
    """One return statement. What shares memory in Python must do so in the results."""

    def __init__(self, results: Results, value: Value, node: ast.AST) -> None:
        self.results, self.frame, self.node = results, results.frame, node
        self.original = self.frame.unit.storage.original
        self.uses = Counter(self.original(view.cell.array) for view in views_in(value))
        self.arrays = {view.cell.array for view in views_in(value)}
        self.bases: dict[ir.Array, recipes.Whole | recipes.Trimmed | recipes.Decoded] = {}
        self.taken: list[_Output] = []
        self.places: set[Hashable] = set()  # where the lists and the objects in it were made

    def recipe(self, value: Value) -> Recipe:
        if isinstance(value, ir.View) and value.cell.array.is_window:
            value = words.storable(self.frame, value, self.node)
        if tag_of(value, Words):
            return self.decoded(value)
        if isinstance(value, tuple) and not is_a(
            value, Closure, Generator, Bound, DictView, Constants, Drawing
        ):
            return self.group(value)
        if isinstance(value, Static) and isinstance(value.value, str | None):
            return recipes.Constant(value.value)
        if isinstance(value, Union):
            name = self.static(value.merged, value.merged.type, ()).name
            self.results.note_types(name, value)
            return recipes.Number(name, value.merged.type)
        if isinstance(value, SCALARS):
            return recipes.Number(self.static(value, value.type, ()).name, value.type)
        if isinstance(value, ARRAYS):
            self.require_unshared(value)
        if isinstance(value, ir.View):
            return self.view(value)
        if isinstance(value, Elementwise):
            return self.copied(value)
        message = f"a kernel cannot return {describe(value)}"
        raise self.frame.refuse(
            "unsupported", message, self.node, "return arrays, numbers, containers or objects"
        )

    def require_unshared(self, value: ir.View | Elementwise) -> None:
        """A view with another dtype is a copy, which the caller could tell if it has the source."""
        key = value.keep if isinstance(value, Elementwise) else self.original(value.cell.array)
        if (source := self.frame.unit.bit_views.get(key)) and (source.intent or self.uses[source]):
            message = f"this returns a view of {source.name} with another dtype"
            raise self.frame.refuse("unsupported", message, self.node, "return a .copy() of it")

    def decoded(self, value: Value) -> recipes.Decoded:
        frame = self.frame
        texts.layout_for(frame, [schema := words.schema_of(frame, value)], self.node)
        return recipes.Decoded(
            schema, self.results.put(words.words_of(frame, schema, value, self.node))
        )

    def group(self, value: tuple[Value, ...]) -> Recipe:
        if isinstance(origin := origin_of(value), Origins):
            paths = [place for place in origin.places if isinstance(place, str)]
            if paths and len(origin.places) == 1:
                return recipes.Given(paths[0])
            if paths or (origin.places & self.places and not self.frame.builder.derivative_order):
                words.demand_heap(self.frame, value, self.node)  # it may be one with another
            self.places |= origin.places
        if path := next((path for path, own in self.results.records.items() if own == value), None):
            return recipes.Given(path)
        if is_a(value, Structured) and any(
            self.original(v.cell.array).intent for v in views_in(value)
        ):
            message = "this returns part of an argument's records, which would be a view"
            raise self.frame.refuse("unsupported", message, self.node, "return a .copy() of it")
        items = tuple(map(self.recipe, value))
        if is_a(value, Text, Structured, Timed):
            return recipes.Composed(items, value.tag)
        schema = words.grouped(value, ())
        assert isinstance(schema, schemas.Group)
        return recipes.Several(items, schema.kind, schema.fields)

    def view(self, view: ir.View) -> Recipe:
        array = self.original(view.cell.array)
        is_argument = array.intent is not None and array.contents is None
        if not is_argument and self.uses[array] == 1:
            return self.copied(view)
        # An argument is reshaped by NumPy itself, but a new array's order in NumPy is not known.
        others = (a for a in self.arrays - {view.cell.array} if self.original(a) is array)
        if not is_argument and view.cell.array in self.frame.unit.storage.doubtful and any(others):
            message = (
                f"these results would show whether a reshape of {array.name} is a view or a copy"
            )
            raise self.frame.refuse("unsupported", message, self.node, "return a .copy() of one")
        if source := self.frame.unit.reshapes.get(view):
            inner, first = self.view(source), self.results.put([*view.shape])
            return recipes.Reshaped(inner, first, len(view.axes), view in self.frame.unit.ravels)
        if array not in self.bases:
            whole = build.whole(array)
            self.bases[array] = recipes.Whole(array.name) if is_argument else self.copied(whole)
        if array is view.cell.array and arrays.is_whole(view):
            return self.bases[array]
        rows = [row for i in view.cell.indices if (row := views.steps_of(view, i)) is not None]
        steps = [step for column in zip(*rows, strict=True) for step in column]
        start = [views.start_of(view, index) for index in view.cell.indices]
        if array is not view.cell.array or len(rows) < len(start):
            message = f"this returns a view of {array.name} that has no strides of its own"
            raise self.frame.refuse("unsupported", message, self.node, "return a .copy() of it")
        first = self.results.put([*start, *view.shape, *steps])
        return recipes.Window(self.bases[array], first, len(view.axes))

    def copied(
        self, value: ir.View | Elementwise
    ) -> recipes.Whole | recipes.Trimmed | recipes.Decoded:
        frame, results, type = self.frame, self.results, elementwise.type_of(value)
        axes = [self.extent(length) for length in value.shape]
        known = tuple(axis for axis in axes if axis is not None)
        if len(known) == len(axes):
            return self.static(value, type, known)
        binding = frame.snapshot.binding
        results.allow_blanks(value, self.node)
        if isinstance(value, ir.View):
            results.blanks.pop(value.cell.array, None)  # it is copied here
        if (binding and binding.on_heap) or frame.unit.typing.knows(Finding.HAS_EFFECTS):
            # A run that lacks room is repeated, and that would show.
            return self.decoded(escapes.copied(frame, value, self.node))
        name, first = f"result.{len(results.outputs)}", results.put([*value.shape])
        rooms = {k: ir.Var(f"{name}.room{k}") for k, axis in enumerate(axes) if axis is None}
        results.rooms.update({room: first + k for k, room in rooms.items()})
        sizes = {**frame.unit.sizes, **{room.name: room for room in rooms.values()}}
        extents = tuple(Size(rooms[k].name) if a is None else a for k, a in enumerate(axes))
        shape = tuple(formula(extent, sizes) for extent in extents)
        output = self.new(type, extents, shape)
        with frame.builder.inner() as copy:
            start = replace(build.whole(output.array), shape=value.shape)
            elementwise.assign(frame, start, value, self.node)
        fits = build.all_of(build.compare("le", value.shape[k], room) for k, room in rooms.items())
        frame.builder.nest(partial(ir.If, fits), copy)
        return recipes.Trimmed(name, first)

    def static(self, value: Value, type: Type, axes: tuple[Extent, ...]) -> recipes.Whole:
        free = (output for output in self.results.outputs if output not in self.taken)
        output = next((o for o in free if (o.array.type, o.axes) == (type.strong, axes)), None)
        shape = tuple(formula(axis, self.frame.unit.sizes) for axis in axes)
        output = output or self.new(type, axes, shape)
        self.taken.append(output)
        if isinstance(value, ARRAYS):
            for pair in zip(shape, value.shape, strict=True):
                elementwise.require_equal(self.frame, *pair, self.node, or_one=False)
        self.results.fill(output, value, self.node)
        return recipes.Whole(output.array.name)

    def new(self, type: Type, axes: tuple[Extent, ...], shape: tuple[Expr, ...]) -> _Output:
        name, at = f"result.{len(self.results.outputs)}", self.frame.at(self.node)
        output = _Output(ir.Array(name, type.strong, shape, Intent.OUT, position=at), axes)
        self.results.outputs.append(output)
        return output

    def extent(self, length: Expr) -> "Extent | None":
        """The length as a formula in the sizes, which Python can allocate before the call."""
        specialiser, facts, at = (
            self.frame.unit.specialiser,
            self.frame.builder.facts,
            self.frame.at(self.node),
        )

        def resolve(part: Expr) -> Expr:
            if isinstance(part, ir.Op) and part.name == "select":
                holds = self.frame.decide(part.args[0], self.node)
                return part if holds is None else part.args[2 - holds]
            if not isinstance(part, ir.Op) or part.name not in ("min", "max"):
                return part
            low, high = part.args[:: 1 if part.name == "min" else -1]
            holds = self.frame.decide(build.compare("le", low, high), self.node)
            return part if holds is None else part.args[1 - holds]

        if not specialiser.is_of_inputs(length):
            return None
        length = walk.rewrite(facts.plain(length), resolve)
        if not facts.is_natural(length):
            specialiser.speculate(build.compare("ge", length, 0), at)
            return None
        is_of_sizes = set(walk.variables(length)) <= set(self.frame.unit.sizes.values())
        return extent_of(length) if is_of_sizes else None
