"""A call of a kernel: the callee is checked by itself, and the caller must meet its contract."""

import ast
from dataclasses import dataclass, replace
from itertools import combinations
from math import gcd

from sureloop.capture.signature import Parameter, Signature
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.errors import Position, Refusal
from sureloop.frontend.building.conversions import within
from sureloop.frontend.building.values import NONE, SCALARS, Value, describe
from sureloop.frontend.finishing import storage
from sureloop.frontend.frame import Frame, Names
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.frontend.python import flat_arguments, structs
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.inline import instantiate
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.printer import show
from sureloop.ir.views import has_strides
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT, Extent, degree, size_names
from sureloop.language.types import BOOL, I32, I64


def call_kernel(
    frame: Frame,
    callee: Snapshot,
    arguments: dict[str, Value],
    given_sizes: dict[str, Value],
    node: ast.AST,
) -> Value:
    signature, options = callee.signature, callee.options
    assert signature
    assert options
    builder, calculus = frame.builder, frame.arithmetic(node)
    contract = _Contract(frame, callee.name, node, {})
    views: dict[str, ir.View] = {}
    handed_on: dict[Parameter, ir.Array] = {}
    scalars = []
    for parameter in signature.parameters:
        value = arguments.get(parameter.name, NONE)
        if parameter.intent is None:
            number = calculus.convert(contract.scalar_for(parameter, value), parameter.type)
            scalars += [builder.pin(e, parameter.name) for e in storage.arguments_for(number)]
        elif own := flat_arguments.handed_on(parameter, value):
            handed_on[parameter] = own
            views[parameter.name] = contract.array_for(parameter, flat_arguments.as_stored(own))
        elif parameter.domain and parameter.is_flat and not parameter.domain.dividers:
            raise contract.mismatch(f"{parameter.name} takes only all of a packed parameter")
        elif value != NONE or parameter.intent is not Intent.OUT:
            views[parameter.name] = contract.array_for(parameter, elementwise.in_memory(value))
    for name, value in given_sizes.items():
        contract.sizes[name] = builder.pin(arrays.as_int(frame, value, node), name)
    contract.bind_sizes(signature, views)

    results: Names = {}
    for parameter in signature.arrays:
        if parameter.name in views:
            contract.check_array(parameter, views[parameter.name])
        else:
            views[parameter.name] = contract.allocate(parameter)
            results[parameter.name] = views[parameter.name]
    for parameter, own in handed_on.items():
        views[parameter.name] = contract.with_same_domain(parameter, own, views)
    for first, second in combinations(signature.arrays, 2):
        if (first.intent, second.intent) != (Intent.IN, Intent.IN):
            contract.check_apart(first, second, views)
    for parameter in signature.arrays:
        if parameter.is_flat and parameter not in handed_on:
            flat = views[parameter.name]
            views[parameter.name] = flat_arguments.as_indexed(
                flat, parameter, contract.sizes, views
            )
    passed = [views[parameter.name] for parameter in signature.arrays]
    if options.foreign and not all(map(has_strides, passed)):
        message = f"{callee.name} is foreign, and takes only whole arrays and their slices"
        raise frame.refuse("bad-call", message, node, "pass a copy")
    widths = tuple(views[p.name].cell.type for p in signature.arrays if p.bound is not None)
    if signature.result:
        result = ir.Load(ir.Array(callee.name, signature.result), (), frame.at(node))
        if signature.result.stored != signature.result:
            result = replace(result, array=replace(result.array, position=frame.at(node)))
            builder.declare(result.array)
        passed.append(ir.View(result, (), ()))
        results = {"": result} | results

    # Fast numerics are a permission, which an exact caller does not give.
    options = replace(options, fast=options.fast and frame.unit.options.fast)
    values = (*(contract.sizes[name] for name in signature.sizes), *scalars)
    call = ir.Call(
        frame.unit.kernel(callee, options, widths),
        values,
        tuple(map(frame.unit.storage.view, passed)),
    )
    builder.emit([*preconditions(call, frame.at(node)), call])
    given = structs.results_of(frame, signature, results, node)
    return tuple(given) if len(given) > 1 else given[0] if given else NONE


def require_indices(
    frame: Frame, view: ir.View, bound: Expr, are_offsets: bool, claim: str, node: ast.AST
) -> None:
    """That plain integers are what `Index` or `Offsets` says of an array."""
    at, holds = frame.at(node), ir.Load(ir.Array("valid", BOOL, is_artificial=True))
    frame.builder.emit(ir.Store(holds, build.TRUE))
    with elementwise.loops(frame, view.shape, node, operation=ir.Operation.REDUCE) as cell:
        own = build.as_int(arrays.cell_at(view, cell, at))
        tests = [
            build.compare("ge", own, 0),
            build.compare("le" if are_offsets else "lt", own, bound),
        ]
        if are_offsets:
            before = build.as_int(
                arrays.cell_at(view, (build.op("max", build.subtract(cell[0], 1), 0),), at)
            )
            tests += (
                build.compare("le", before, own),
                build.any_of([build.compare("gt", cell[0], 0), build.compare("eq", own, 0)]),
            )
        frame.builder.emit(ir.Store(holds, ir.Op("and", (holds, build.all_of(tests)), BOOL)))
    frame.builder.emit(
        ir.Check(holds, ir.Guard("range", claim, at, fault=f"it can be false that {claim}"))
    )


def as_size(frame: Frame, size: Expr, callee: str, name: str, node: ast.AST) -> Expr:
    if size not in frame.unit.sizes.values():
        what, contract = f"{callee}'s {name}", _Contract(frame, callee, node, {})
        contract.require(
            "ge", size, build.ZERO, f"{what} is not negative", f"{what} can be negative"
        )
        frame.builder.emit(below_limit(size, "overflow", what, frame.at(node)))
    return size


def preconditions(call: ir.Call, at: Position) -> Block:
    def oblige(statement: ir.Stmt) -> Block:
        if isinstance(statement, ir.Check) and statement.guard.kind == "precondition":
            whose, old = f"{call.callee.name}'s precondition", statement.guard
            kind = "overflow" if old.at_call else "assert"
            guard = ir.Guard(kind, f"{whose} {old.claim}", at, True, f"{whose} {old.fault}")
            return (replace(statement, guard=guard),)
        return (statement,)

    return walk.rewrite_statements(instantiate(call.callee.entry, call), oblige)


def below_limit(size: Expr, kind: str, what: str, at: Position) -> ir.Check:
    guard = ir.Guard(kind, f"{what} is below 2**48", at, True, f"{what} reaches 2**48")
    return ir.Check(build.compare("lt", size, SIZE_LIMIT), guard)


def axis_limits(parameters: list[ir.Array], at: Position) -> Block:
    """Preconditions which prove that an axis such as `n + 1` can serve as a callee's size."""
    axes = dict.fromkeys(axis for array in parameters for axis in array.shape)
    return tuple(below_limit(a, "precondition", show(a), at) for a in axes if isinstance(a, ir.Op))


def _span(view: ir.View, index: Expr) -> tuple[Expr, Expr, int]:
    """The first and last values of one index of a view, and a number that divides its steps."""
    last = {axis: build.subtract(n, 1) for axis, n in zip(view.axes, view.shape, strict=True)}
    ends = [
        build.tidy(walk.substitute(index, at)) for at in (dict.fromkeys(last, build.ZERO), last)
    ]
    terms = build.linear_terms(index).items()
    step = gcd(*(factor for term, factor in terms if last.keys() & set(walk.variables(term))))
    return ends[0], ends[1], step


def _is_monotone(view: ir.View, index: Expr) -> bool:
    """After a reshape, an index's extremes need not be its first and last values."""
    moving = [
        term for term in build.linear_terms(index) if set(walk.variables(term)) & {*view.axes}
    ]
    signs = {build.linear_terms(index)[term] > 0 for term in moving}
    if len(signs) == 1 and all(term in view.axes for term in moving):
        return True
    parts = walk.subexpressions(*moving)
    wraps = any(isinstance(part, ir.Op) and part.name in ("mod", "floordiv") for part in parts)
    return len({*walk.variables(*moving)} & {*view.axes}) <= 1 and not wraps


def _apart(one: tuple[Expr, Expr, int], other: tuple[Expr, Expr, int]) -> list[Expr]:
    ends = [(a, b) for a in dict.fromkeys(one[:2]) for b in dict.fromkeys(other[:2])]
    found = [build.all_of(build.compare(order, a, b) for a, b in ends) for order in ("lt", "gt")]
    if (step := gcd(one[2], other[2])) > 1:
        found.append(
            build.compare("ne", build.op("mod", build.subtract(one[0], other[0]), step), 0)
        )
    return found


@dataclass
class _Contract:
    frame: Frame
    callee: str
    node: ast.AST
    sizes: dict[str, Expr]

    def mismatch(self, problem: str) -> Refusal:
        message = f"wrong arguments for {self.callee}: {problem}"
        return self.frame.refuse("bad-call", message, self.node, "match the kernel's signature")

    def guard(self, kind: str, claim: str, fault: str) -> ir.Guard:
        return ir.Guard(kind, claim, self.frame.at(self.node), at_call=True, fault=fault)

    def require(self, relation: str, left: Expr, right: Expr, claim: str, fault: str) -> None:
        if build.subtract(left, right) == build.ZERO:
            return
        guard = self.guard("assert", claim, fault)
        shown = tuple((show(e), e) for e in (left, right) if not isinstance(e, ir.Const))
        self.frame.builder.emit(ir.Check(build.compare(relation, left, right), guard, shown))

    def evaluate(self, extent: Extent) -> Expr:
        strict = Arithmetic(self.frame.builder, Options(), self.frame.at(self.node))
        return self.frame.builder.pin(formula(extent, self.sizes, strict.binary), "length")

    def scalar_for(self, parameter: Parameter, value: Value) -> Expr:
        if not isinstance(value, SCALARS) or not parameter.type.takes_kind(value.type.kind):
            raise self.wrong_kind(parameter, describe(value))
        return self.narrowed_to_bool(value) if parameter.type.is_bool else value

    def narrowed_to_bool(self, value: Expr) -> Expr:
        if value.type.is_bool:
            return value
        what = f"the integer for a bool of {self.callee}"
        return within(
            value, 0, 1, self.guard("conversion", f"{what} is 0 or 1", f"{what} is not 0 or 1")
        )

    def wrong_kind(self, parameter: Parameter, given: str) -> Refusal:
        return self.mismatch(f"{parameter.name} is {parameter.declared}, and was given {given}")

    def array_for(self, parameter: Parameter, value: Value) -> ir.View:
        if not isinstance(value, ir.View):
            raise self.wrong_kind(parameter, describe(value))
        array = value.cell.array
        types = (I32, I64) if parameter.bound is not None else (parameter.type,)
        if array.type not in types or len(value.shape) != len(parameter.axes):
            raise self.wrong_kind(parameter, f"{array.type} in {len(value.shape)} axes")
        if parameter.intent is not Intent.IN:
            arrays.require_writable(self.frame, array, self.node)
        # What an array's type does not promise is checked before the call.
        keeps_invariant = parameter.intent is Intent.IN or array.bound is None
        keeps_invariant |= parameter.bound is not None and not array.offsets
        if not keeps_invariant:
            raise self.wrong_kind(parameter, f"{array.name}, which has other elements")
        return replace(value, cell=replace(value.cell, position=self.frame.at(self.node)))

    def bind_sizes(self, signature: Signature, views: dict[str, ir.View]) -> None:
        axes = [
            pair
            for parameter in signature.arrays
            if parameter.name in views
            for pair in zip(parameter.axes, views[parameter.name].shape, strict=True)
        ]
        for axis, length in axes * len(signature.sizes):
            unknown = [name for name in dict.fromkeys(size_names(axis)) if name not in self.sizes]
            if len(unknown) == 1 and degree(axis, unknown[0]) == 1:
                at_zero, at_one = (
                    formula(axis, {**self.sizes, unknown[0]: v}) for v in (build.ZERO, build.ONE)
                )
                if slope := build.constant_of(build.subtract(at_one, at_zero)):
                    rise = build.subtract(length, at_zero)
                    self.sizes[unknown[0]] = (
                        rise if slope == 1 else build.op("floordiv", rise, slope)
                    )
        for name in signature.sizes:
            if name not in self.sizes:
                raise self.mismatch(
                    f"no argument determines its size {name}, so pass it by keyword"
                )
            as_size(self.frame, self.sizes[name], self.callee, name, self.node)

    def check_array(self, parameter: Parameter, view: ir.View) -> None:
        array = view.cell.array
        wanted = f"{self.callee}'s {parameter.name}: {parameter.declared}"
        texts = f"{array.name} fits {wanted}", f"{array.name} does not always fit {wanted}"
        for axis, length in zip(parameter.axes, view.shape, strict=True):
            if build.subtract(formula(axis, self.sizes), length) != build.ZERO:
                self.require("eq", length, self.evaluate(axis), *texts)
        if parameter.bound is None:
            return
        bound = self.evaluate(parameter.bound)
        is_promised = (
            array.offsets and view.cell.indices == view.axes
            if parameter.offsets
            else not array.offsets
        )
        if parameter.intent is not Intent.OUT and not (array.bound is not None and is_promised):
            require_indices(
                self.frame, view, bound, parameter.offsets, f"{array.name} fits {wanted}", self.node
            )
        if array.bound is not None and (is_promised or parameter.is_written):
            bound = build.add(bound, int(parameter.offsets and parameter.is_written))
            relation = {Intent.IN: "le", Intent.OUT: "ge"}.get(parameter.intent or Intent.IN, "eq")
            self.require(relation, array.bound, bound, *texts)

    def with_same_domain(
        self, parameter: Parameter, array: ir.Array, views: dict[str, ir.View]
    ) -> ir.View:
        if not flat_arguments.has_domain(array, parameter, self.sizes, views):
            raise self.wrong_kind(parameter, f"{array.name}, which has other rows")
        shape = tuple(formula(axis, self.sizes) for axis in parameter.shape)
        return replace(views[parameter.name], shape=shape)

    def check_apart(self, first: Parameter, second: Parameter, views: dict[str, ir.View]) -> None:
        """Two views of one array must keep apart in one of its indices, or one must be empty."""
        one, other = (self.frame.unit.storage.view(views[p.name]) for p in (first, second))
        if one.cell.array is not other.cell.array:
            return
        apart = [
            condition
            for a, b in zip(one.cell.indices, other.cell.indices, strict=True)
            if _is_monotone(one, a) and _is_monotone(other, b)
            for condition in _apart(_span(one, a), _span(other, b))
        ]
        empty = [build.compare("eq", length, 0) for length in one.shape + other.shape]
        pair = f"{self.callee}'s {first.name} and {second.name}"
        guard = self.guard("alias", f"{pair} do not overlap", f"{pair} can overlap")
        self.frame.builder.emit(ir.Check(build.any_of(apart + empty), guard))

    def allocate(self, parameter: Parameter) -> ir.View:
        shape = [self.evaluate(axis) for axis in parameter.axes]
        bound = None if parameter.bound is None else self.evaluate(parameter.bound)
        bound = bound and build.add(bound, int(parameter.offsets))
        view = arrays.temporary(self.frame, shape, parameter.type, self.node, parameter.name, bound)
        if parameter.domain:
            elementwise.assign(self.frame, view, build.ZERO, self.node)
        return view
