"""The names of one function being read, and what happens to them where paths meet."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from sureloop.capture import schemas
from sureloop.capture.binding import Binding, Leaders
from sureloop.capture.class_names import class_named
from sureloop.capture.classes import UserClass
from sureloop.capture.groups import like
from sureloop.capture.numba import NumbaHelper
from sureloop.capture.snapshot import Options, Snapshot, assigned_names
from sureloop.capture.unification import numba_unifies
from sureloop.errors import Diagnostic, Position, Refusal, refusal
from sureloop.frontend.building import tags
from sureloop.frontend.building.desugaring import desugared
from sureloop.frontend.building.draft import Builder, Draft, is_static
from sureloop.frontend.building.values import (
    NONE,
    NUMBERS,
    SCALARS,
    Broken,
    Choice,
    Elementwise,
    Number,
    Ragged,
    Sequence,
    Union,
    Unreached,
    Value,
    bounds_in,
    describe,
)
from sureloop.frontend.finishing.storage import Storage
from sureloop.frontend.inference import effects
from sureloop.frontend.inference.aliasing import Aliasing
from sureloop.frontend.inference.assumptions import Specialiser
from sureloop.frontend.inference.heap_typing import Fallback, Finding, HeapTyping
from sureloop.frontend.inference.liveness import Liveness, is_read_once
from sureloop.frontend.limits import Fuel, Outlined
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.frontend.numbers.variables import Form
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.guard_errors import errors_of
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type, promote

Names: TypeAlias = dict[str, Value]


_ITERATOR = Broken("holds an iterator, which a loop uses up", "call it in the for statement itself")

RETURNED = "result@"  # the name under which a helper has its result
IMPLICIT = "@part"  # ends the name of a variable whose assignment is only part of a statement


@dataclass(frozen=True)
class Edge:
    """The end of a path: its names, and a place for more statements."""

    names: Names
    slot: Draft
    test: Expr | None = None  # tells it from the others that end at the same place


@dataclass
class Target:
    """Where `break`, `continue` or `return` goes."""

    label: ir.Label
    edges: list[Edge] = field(default_factory=list)


@dataclass(frozen=True)
class Dialect:
    """The rules that some code is read by. A closure or a generator takes its own along."""

    site: Position | None
    numba: NumbaHelper | None
    is_numpys: bool
    wraps: bool | None
    generators: tuple[Position, ...] = ()  # those that it is inside of

    def __deepcopy__(self, _: object) -> "Dialect":
        return self


@dataclass
class Handler:
    """An `except` clause. A path that reaches it has the number of its failure under `name`."""

    frame: "Frame"
    classes: tuple[type, ...]
    name: str
    target: Target = field(default_factory=lambda: Target(ir.Label("caught")))
    failures: list[ir.Check] = field(default_factory=list)
    reached: dict[int, ir.Check] = field(default_factory=dict)  # those of the readings that count


@dataclass(frozen=True)
class Attempt:
    """One reading of a statement. See speculation.py."""

    older: frozenset[object] = frozenset()  # what was in scope before it
    stores: int = 0  # how many had been read before it
    retry: ir.Label | None = None
    guesses: Mapping[object, int] = field(default_factory=dict)
    counts: dict[object, int] = field(default_factory=dict)  # of the guesses that each place has


@dataclass(frozen=True)
class Recursive:
    """What the body of a recursive function tells its callers. See python/recursion.py."""

    root: Hashable  # the call that starts the recursion
    written: set[str]  # the arrays that it stores to
    outside: list[object]  # the sizes and the hidden globals that it uses
    given: dict[int, Value]  # each of those, by its id, as a parameter


@dataclass(frozen=True)
class Unit:
    """What a kernel's frame shares with those of the plain functions that it calls."""

    builder: Builder
    options: Options
    sizes: Mapping[str, ir.Var]
    kernel: Callable[[Snapshot, Options, tuple[Type, ...]], ir.Function]
    specialiser: Specialiser
    binding: Binding | None
    aliasing: Aliasing
    typing: HeapTyping
    classes: Mapping[str, UserClass]
    recursive: Recursive | None = None  # if the function that is being read calls itself
    handlers: list[Handler] = field(default_factory=list)  # the innermost is last
    places: dict[ir.Array, Hashable] = field(default_factory=dict)  # where each was made
    windows: dict[Value, ir.Array] = field(default_factory=dict)  # by descriptor
    any_order: set[Position] = field(default_factory=set)  # what may be a set; see set_order.py
    set_loops: list[Position] = field(default_factory=list)
    promotions: list[Position] = field(default_factory=list)  # see `ir.Function`
    tables: dict[int, ir.Array] = field(default_factory=dict)
    fuel: Fuel = field(default_factory=Fuel)
    unrolled: set[ir.Var] = field(default_factory=set)  # indices that something needs constant
    over_tuples: set[ir.Var] = field(default_factory=set)  # indices of loops over them
    ceilings: dict[Expr, Expr] = field(default_factory=dict)  # of lengths that the run decides
    frames: list["Frame"] = field(default_factory=list)  # those being read
    looped_over: set[ir.Array] = field(default_factory=set)
    row_major: set[ir.Array] = field(default_factory=set)  # in NumPy too, see reshaping.py
    strided: set[ir.Array] = field(default_factory=set)  # copies that stand for views with gaps
    reshaped: set[ir.Array] = field(default_factory=set)
    reshapes: dict[ir.View, ir.View] = field(default_factory=dict)  # each with its source
    ravels: set[ir.View] = field(default_factory=set)  # the reshapes that copy unless contiguous
    selections: dict[object, Any] = field(default_factory=dict)  # this statement's; see masks.py
    read_only: set[ir.Array] = field(default_factory=set)  # copies that stand for inputs
    reinterpreted: dict[ir.Array, Position] = field(default_factory=dict)  # see layouts.py
    bit_views: dict[object, ir.Array] = field(default_factory=dict)  # each with what it stands for
    from_data: set[Expr] = field(default_factory=set)  # those of parallel loops with such a start
    fresh: set[Expr] = field(default_factory=set)  # the references that allocations give
    through: dict[int, Expr] = field(
        default_factory=dict
    )  # for `written`, each that is one of those
    written: list[ir.Array] = field(default_factory=list)  # by each store that has been read
    slots: dict[ir.Array, ir.Load] = field(default_factory=dict)  # by template; see flow/slots.py
    loans: dict[ir.Array, ir.Array] = field(default_factory=dict)  # each with its template
    moved: set[ir.Array] = field(default_factory=set)  # into slots
    leaders: dict[ir.Array, Leaders] = field(default_factory=dict)  # see indexing/orders.py
    own_orders: set[object] = field(default_factory=set)  # the array IR's nodes that follow none
    blanks: dict[ir.Array, Draft] = field(default_factory=dict)  # where `np.empty` could be filled
    selectors: list[Expr] = field(default_factory=list)  # those that the data decide
    outlined: Outlined = Outlined()
    callees: dict[object, object] = field(default_factory=dict)  # see python/outlining.py
    constants: dict[Snapshot, list[object]] = field(default_factory=dict)  # passed to those
    claimed: set[ir.Var] = field(default_factory=set)  # the indices of `sl.parallel` loops
    storage: Storage = field(default_factory=Storage)
    refused: list[Diagnostic] = field(default_factory=list)  # also in drafts that were dropped

    @property
    def may_move(self) -> bool:
        """Whether slots cost nothing that it could have had: a gradient, a GPU or no heap."""
        return bool(self.binding) and not self.builder.derivative_order

    def written_since(self, count: int, scope: Container[object]) -> list[ir.Array]:
        """Without the stores to objects that were made outside the scope."""
        later = enumerate(self.written[count:], count)
        return [array for k, array in later if k not in self.through or self.through[k] in scope]

    def owner(self, array: ir.Array) -> ir.Array:
        """The same for all arrays that share cells."""
        base = self.storage.original(array)
        return self.loans.get(base, base)


class Frame(ABC):
    def __init__(self, unit: Unit, snapshot: Snapshot) -> None:
        snapshot = desugared(snapshot)
        self.unit, self.builder, self.snapshot = unit, unit.builder, snapshot
        self.names: Names = {}
        self.reachable = True
        self.borrowed = set(unit.builder.scope)  # what its caller may have names for
        self.local_names = set(assigned_names(snapshot.source.definition.body))
        self.loops: list[tuple[Target, Target]] = []
        self.returns = Target(ir.Label("return"))
        self.result: ir.Array | None = None
        self.give: Callable[[Value, ast.AST], None] | None = None  # see results.py
        self.depth = 0  # how many of its branches and loops are open
        self.liveness = Liveness()
        self.liveness.add(snapshot.source.definition.body, ())
        self.statement: ast.stmt = snapshot.source.definition  # the innermost that is being read
        self.site: Position | None = None  # where the user called it, if it is part of the prelude
        self.numba: NumbaHelper | None = None  # if it computes with Numba's types
        self.loop_forms: dict[ast.AST, dict[str, Form]] = {}
        self.loop_axes: dict[ast.AST, dict[str, frozenset[int]]] = {}  # see flow/rebinding.py
        self.varying: set[tuple[ast.AST, str]] = set()  # names whose constants a loop changes
        self.carried: list[set[ir.Array]] = []  # by each open loop, with a value from its entry
        self.stores: list[ir.Array] = []  # the variable of each that a union or a join has made
        self.guesses_unbound = True  # that a loop will give a type to a name that has none yet
        self.has_guessed = False
        self.accumulators: set[str] = set()  # names that started as a Python int
        self.accumulating: dict[ast.AST, bool] = {}  # steps, and whether they may not wrap
        self.attempt = Attempt()
        self.desugared: dict[Hashable, list[ast.stmt]] = {}
        self.in_order: set[ast.AST] = set()  # loops that make no claim to be parallel
        self.variables: dict[tuple[str, Type], ir.Array] = {}
        self.path: tuple[Hashable, ...] = ()  # the calls that lead to it
        self.blocks: dict[str, Target] = {}  # by label
        self.unsure: set[str] = set()  # names that some path leaves with no value
        self.handling: list[Handler] = []  # whose clauses are being read
        self.is_numpys = False  # it is one of NumPy's functions, from the prelude
        self.wraps: bool | None = None  # if its own source does not tell `wraps_indices`
        self.generators: tuple[Position, ...] = ()
        self.error_model = ""  # Numba's, of the nearest function that names one
        self.reduced: set[str] = set()  # names that a `prange` adds to in any order
        self.task_loops: set[ast.AST] = set()

    @abstractmethod
    def value(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def options(self, node: ast.expr) -> Value:
        """Like `value`, but it may be a choice."""

    @abstractmethod
    def condition(self, node: ast.expr) -> Expr: ...

    @abstractmethod
    def bind(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def call_prelude(self, name: str, arguments: Iterable[Value], node: ast.expr) -> Value: ...

    @abstractmethod
    def run(self, block: list[ast.stmt]) -> None: ...

    @abstractmethod
    def call(
        self,
        function: Value,
        arguments: Iterable[Value],
        node: ast.AST,
        keywords: Names | None = None,
    ) -> Value: ...

    @abstractmethod
    def operate(self, name: str, left: Value, right: Value, node: ast.AST) -> Value:
        """A binary operator or a comparison."""

    @abstractmethod
    def resolved(self, value: Value, node: ast.AST) -> Value:
        """One option of a choice, for the rest of the statement."""

    @abstractmethod
    def truth(self, value: Value, node: ast.AST) -> Expr: ...

    @abstractmethod
    def thaw(self, frozen: object, name: str) -> Value: ...

    @abstractmethod
    def plain(self, value: Value, node: ast.AST) -> Value:
        """As NumPy sees it: with an array for each list on the heap, and no other object."""

    @abstractmethod
    def sequence(self, value: Value, node: ast.AST) -> Sequence: ...

    @abstractmethod
    def closed(self, view: ir.View) -> Value:
        """A descriptor for a view of an array on the heap."""

    def place(self, node: ast.AST) -> tuple[Hashable, ...]:
        """It tells the node from all others, and from itself in another call."""
        return *self.path, tuple(getattr(node, key, 0) for key in (*ast.expr._attributes, "copy"))

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.site, self.numba, self.is_numpys, self.wraps_indices, self.generators)

    @dialect.setter
    def dialect(self, own: Dialect) -> None:
        self.site, self.numba, self.is_numpys, self.wraps, self.generators = vars(own).values()

    @property
    def types_as_numba(self) -> bool:
        """The prelude's containers are those of its caller."""
        users = (f for f in self.unit.frames[::-1] if not f.site)
        return bool(next(users, self).numba)

    @property
    def is_for_a_cpu(self) -> bool:
        """A declared kernel may be wanted for a GPU or a certificate, and keeps plainer loops."""
        binding, is_plain = (
            self.unit.binding,
            self.builder.derivative_order or self.unit.options.on_gpu,
        )
        return binding is not None and not binding.avoids_heap and not is_plain

    def at(self, node: ast.AST) -> Position:
        return self.site or self.snapshot.source.position(node)

    def refuse(self, code: str, message: str, node: ast.AST, fix: str) -> Refusal:
        return refusal(code, message, self.at(node), fix)

    def arithmetic(self, node: ast.AST) -> Arithmetic:
        return Arithmetic(self.builder, self.unit.options, self.at(node))

    @property
    def unify(self) -> unions.Unify | None:
        """How types meet, in code where a name has one type. The prelude and Numba's is such."""
        return promote if self.is_numpys else numba_unifies if self.numba else None

    @property
    def wraps_indices(self) -> bool:
        """Whether a computed index that is negative counts from the end."""
        if self.wraps is not None:
            return self.wraps
        snapshot = self.snapshot
        is_declared = snapshot.signature and not snapshot.binding
        is_hinted = snapshot.function.__annotations__ and not (
            self.unit.binding or snapshot.options
        )
        return bool(self.numba) or not (is_declared or is_hinted or self.site)

    def needs_constant(self, expr: Expr) -> None:
        """Asks that the loops it depends on be unrolled, and the arguments fixed."""
        self.unit.unrolled.update(walk.variables(self.builder.facts.plain(expr)))
        if walk.reads_memory(expr):
            self.unit.unrolled.update(self.unit.over_tuples.intersection(self.builder.scope))
        self.unit.specialiser.constant(expr)

    def decide(self, condition: Expr, node: ast.AST) -> bool | None:
        """Its truth, if the preconditions settle it. Otherwise inference is asked for more."""
        specialiser, at = self.unit.specialiser, self.at(node)
        if not self.unit.binding or not specialiser.is_of_inputs(condition):
            return None
        holds = self.builder.facts.truth(condition)
        if holds is not None:
            guard = ir.Guard("assert", f"the preconditions settle {at.text}", at)
            self.builder.emit(ir.Check(condition if holds else build.negate(condition), guard))
        elif (value := specialiser.sampled(condition)) is not None:
            specialiser.speculate(condition if value else build.negate(condition), at)
        return holds

    def number(self, value: Value, node: ast.AST) -> Expr:
        value = self.present(value, node)
        if isinstance(value, ir.View) and not value.shape:
            return value.cell
        if isinstance(value, Elementwise) and not value.shape:
            return value.item(())
        if isinstance(value, Union):
            message = f"{self.at(node).text} needs one type, and has {describe(value)}"
            raise self.refuse("wrong-type", message, node, "convert it, with float() or the like")
        if not isinstance(value, SCALARS):
            message = f"{self.at(node).text} needs a number, and has {describe(value)}"
            raise self.refuse("wrong-type", message, node, "take one element at a time")
        return value

    def any_number(self, value: Value, node: ast.AST) -> Number:
        value = self.present(value, node)
        return value if isinstance(value, Union) else self.number(value, node)

    def present(self, value: Value, node: ast.AST) -> Value:
        """For an operation that takes no None. An integer of an enum becomes its number."""
        if value == NONE and self.unit.typing.falls_back(Fallback.NONE_FAILS):
            self.require(build.FALSE, self.has_no_none(node))
            raise Unreached
        return self.plain(value, node) if tags.is_a(value, tags.Maybe, schemas.Symbols) else value

    def has_no_none(self, node: ast.AST) -> ir.Guard:
        error = "AttributeError" if isinstance(node, ast.Attribute) else "TypeError"
        return self.raising(error, f"{self.at(node).text} meets no None", node)

    def values(self, nodes: list[ast.expr]) -> list[Value]:
        """Evaluate from left to right, although a call's statements come out before the rest."""
        found = []
        for number, node in enumerate(nodes):
            value = self.value(node)
            found.append(self.hold(value) if self.may_store(nodes[number + 1 :]) else value)
        return found

    def may_store(self, nodes: Iterable[ast.AST]) -> bool:
        if self.unit.typing.knows(Finding.STORES_UNSEEN):
            return any(not isinstance(node, ast.Name | ast.Constant) for node in nodes)
        return effects.may_store(self.snapshot, nodes)

    def hold(self, value: Value) -> Value:
        if tags.is_a(value, schemas.Pointer, schemas.Cells):
            return like(value, (self.builder.pin(word, "word") for word in value))
        if isinstance(value, tuple):
            return like(value, map(self.hold, value))
        if isinstance(value, Elementwise):
            return value.keep("temporary")
        if isinstance(value, Union):
            return self._stored(
                value, lambda _, type: ir.Array("t", type, is_artificial=True), None
            )
        return self.builder.hold(value) if isinstance(value, SCALARS) else value

    def _stored(self, value: Union, supply: variables.Supply, at: Position | None) -> Number:
        place, stores = variables.stored(value, supply, at)
        self.builder.draft += stores
        self.stores += (store.target.array for store in stores)
        return place

    def assign(self, name: str, value: Value, at: Position | None = None) -> None:
        held = self.hold(value) if isinstance(value, tuple) else value
        self.unit.selections.clear()  # a mask that is spelt alike may now be another
        self.names[name] = self._settle(name, held, at)

    def _settle(self, name: str, value: Value, at: Position | None) -> Value:
        if isinstance(value, ir.View) and value.cell.array.is_window and not self.is_numpys:
            return self.hold(self.closed(value))
        if tags.is_a(value, tags.Generator) and not self._is_read_once(name):
            return _ITERATOR
        if isinstance(value, tuple):
            if any(isinstance(item, Choice) for item in value):
                return variables.VARIES
            named = ((tags.part_name(name, value, n), item) for n, item in enumerate(value))
            return like(value, (self._settle(*pair, at) for pair in named))
        if isinstance(value, Elementwise):
            return self._settle(name, value.keep(name), at)
        if isinstance(value, Sequence) and value.is_iterator and not self._is_read_once(name):
            return _ITERATOR
        if isinstance(value, Union):
            return self._stored(value, partial(self._array, name), at)
        if not isinstance(value, SCALARS) or is_static(value):
            return value
        array = self._array(name, "", value.type)
        self.builder.emit(ir.Store(ir.Load(array, (), at), value))
        return ir.Load(array)

    def _is_read_once(self, name: str) -> bool:
        """Then it does not matter that reading an iterator uses it up."""
        definition, stem = self.snapshot.source.definition, name.partition(".")[0]
        return "@" in stem or self.site is not None or is_read_once(definition, stem)

    def variable(self, name: str, form: Form) -> Value:
        if isinstance(form, tuple):
            named = ((tags.part_name(name, form, n), item) for n, item in enumerate(form))
            return like(form, (self.variable(*pair) for pair in named))
        if isinstance(form, Broken):
            return form
        return variables.place_for(variables.unified(form, self.unify), partial(self._array, name))

    def _array(self, name: str, ending: str, type: Type) -> ir.Array:
        array = ir.Array(shown_name(name) + ending, type, is_artificial=name.endswith(IMPLICIT))
        return self.variables.setdefault((name + ending, type), array)

    @contextmanager
    def trying(self) -> Iterator[Draft]:
        """A draft that is only looked at, and then thrown away."""
        unit = self.unit
        names, selections, count = self.names, dict(unit.selections), len(unit.written)
        try:
            with self.builder.inner() as draft:
                yield draft
        finally:
            self.names = names
            unit.selections.clear()
            unit.selections.update(selections)
            for number in range(count, len(unit.written)):
                unit.through.pop(number, None)
            del unit.written[count:]

    @contextmanager
    def nested(self, *declared: ir.Var) -> Iterator[Draft]:
        """A branch, or a loop's body."""
        self.depth += 1
        try:
            with self.builder.inner(*declared) as draft:
                yield draft
        finally:
            self.depth -= 1

    def fail(self, claim: str, fault: str, node: ast.AST) -> Unreached:
        self.builder.emit(
            ir.Check(build.FALSE, ir.Guard("assert", claim, self.at(node), fault=fault))
        )
        return Unreached()

    def handler_of(self, error: str) -> Handler | None:
        handlers = reversed(self.unit.handlers)
        return next((h for h in handlers if issubclass(class_named(error), h.classes)), None)

    def catch(self, check: ir.Check) -> bool:
        """Where Python raises if the condition fails: whether an `except` clause takes that."""
        errors = errors_of(check.guard)
        if not errors or not (handler := self.handler_of(errors[0])):
            return False
        with self.builder.inner() as leave:
            shown = tuple((name, self.builder.hold(value)) for name, value in check.shown)
            names = {**handler.frame.names, handler.name: build.integer(len(handler.failures))}
            handler.failures.append(ir.Check(build.FALSE, check.guard, shown))
            slot: Draft = []
            handler.target.edges.append(Edge(names, slot))
            self.builder.draft += slot, ir.Exit(handler.target.label)
        if check.condition == build.FALSE:
            self.builder.emit(leave)
        else:
            self.builder.nest(partial(ir.If, build.negate(check.condition)), leave)
        return True

    def require(self, condition: Expr, guard: ir.Guard, *shown: tuple[str, Expr]) -> None:
        """Python raises the guard's error if the condition fails."""
        if not self.catch(check := ir.Check(condition, guard, shown)):
            self.builder.emit(check)

    def raising(self, error: str, claim: str, node: ast.AST, kind: str = "assert") -> ir.Guard:
        """A guard for what Python itself raises, and which is therefore no reason for a refusal."""
        fault = f"it can be false that {claim}"
        return ir.Guard(kind, claim, self.at(node), fault=fault, errors=(error,), is_raise=True)

    def edge(self, test: Expr | None = None) -> list[Edge]:
        """End the current path here. An unreachable one has no edge."""
        if not self.reachable:
            return []
        slot: Draft = []
        self.builder.emit(slot)
        return [Edge(dict(self.names), slot, test if test and is_static(test) else None)]

    def jump(self, target: Target) -> None:
        target.edges += self.edge()
        self.builder.emit(ir.Exit(target.label))
        self.reachable = False

    def carry(self, edges: list[Edge], name: str, variable: Value, node: ast.AST) -> None:
        """Make each path leave its value of a name in the variable."""

        def copy(slot: Draft, value: Value, to: Value) -> None:
            value = variables.as_held_by(value, to)
            if isinstance(to, tuple) and isinstance(value, tuple):
                for pair in zip(value, to, strict=True):
                    copy(slot, *pair)
            elif isinstance(to, NUMBERS) and isinstance(value, NUMBERS) and value != to:
                about = replace(self.at(node), text=shown_name(name))
                read = variables.read_at(value, about)
                assert isinstance(read, NUMBERS)
                slot += (stores := variables.copies(read, to, about, written))
                self.stores += (store.target.array for store in stores)

        written = set[ir.Array]().union(*self.carried)
        for edge in edges:
            if name in edge.names:
                copy(edge.slot, edge.names[name], variable)
            else:
                self.unsure.add(name)

    def is_in_scope(self, value: Value) -> bool:
        if isinstance(value, tuple):
            return all(map(self.is_in_scope, value))
        if isinstance(value, Choice):
            return self.is_in_scope((value.selector, *value.options))
        if bounds := bounds_in(value):
            return self.is_in_scope(tuple(bounds))
        if isinstance(value, Ragged):
            return self.is_in_scope(value.indices)
        scope = self.builder.scope
        if isinstance(value, ir.View):
            array = self.unit.storage.original(value.cell.array)
            used = [v for v in walk.variables(value.cell, *value.shape) if v not in value.axes]
            if window := self.unit.storage.windows.get(
                self.unit.storage.unaliased(value.cell.array)
            ):
                return all(
                    v in scope for v in (*used, *walk.variables(window.first, *window.strides))
                )
            return (array in scope or array.contents is not None) and all(v in scope for v in used)
        if isinstance(value, NUMBERS):
            return all(var in scope for var in walk.variables(*unions.parts(value)))
        return not isinstance(value, Sequence | Elementwise)


def shown_name(name: str) -> str:
    """Names that the frontend makes up end in `@` and a number, to keep them apart."""
    return name.partition("@")[0]
