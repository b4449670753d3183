"""The adjoint of a whole function: the gradient of the sum of each result times its seed."""

from dataclasses import replace
from functools import partial

from sureloop.autodiff.activity import Carrier, active, not_differentiable
from sureloop.autodiff.extremes import share_extremes
from sureloop.autodiff.factoring import factored
from sureloop.autodiff.guards import lost_guards
from sureloop.autodiff.preparing import counted, in_small_steps, with_zeros
from sureloop.autodiff.propagation import Propagator
from sureloop.autodiff.reciprocals import with_reciprocals
from sureloop.autodiff.reversal import Reverser
from sureloop.autodiff.routines import isolated
from sureloop.autodiff.rows import by_rows
from sureloop.autodiff.seeds import with_zero_tests
from sureloop.autodiff.surrogates import without_surrogate
from sureloop.autodiff.tidying import tidied
from sureloop.autodiff.ties import with_tie_counts
from sureloop.autodiff.values import copying, for_cells, number, zeroing
from sureloop.autodiff.versioning import versioned
from sureloop.capture.derivatives import RESULT, Derivative, Names, derived_signature
from sureloop.fusion.blocks import Goal, checked_fusion
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import foreign_in, routine_of
from sureloop.ir.inline import calls_in, require_inlinable
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.sequential import sequential
from sureloop.language.annotations import Intent


def adjoint_of(primal: ir.Function, derivative: Derivative, is_last: bool = True) -> ir.Function:
    """Unless it `is_last`, it will be differentiated again, and keeps its surrogates."""
    if opaque := foreign_in(primal):
        fix = "write it as a kernel, or write its adjoint by hand"
        raise not_differentiable(f"{opaque.name} is foreign code", opaque.position, fix)
    if obstacle := obstacle_in(primal, lambda statement: bool(routine_of(statement))):
        raise not_differentiable(obstacle.reason, obstacle.position, obstacle.fix)
    require_inlinable(primal)
    signature, names = derived_signature(primal.signature, derivative)
    return _Adjoint(primal, names).function(replace(primal, signature=signature), is_last)


class _Adjoint:
    def __init__(self, primal: ir.Function, names: Names) -> None:
        self.primal, self.names = primal, names
        keys = [array.name for array in primal.signature.arrays] + [RESULT]
        self.arrays = dict(zip(keys, primal.arrays, strict=False))
        self.inputs = {
            key: array if array.intent is Intent.IN else replace(array, intent=Intent.IN)
            for key, array in self.arrays.items()
            if array.intent is not Intent.OUT
        }
        self.seeds = {
            key: replace(self.arrays[key], name=name, intent=Intent.IN)
            for key, name in names.seeds.items()
            if key != RESULT
        }
        self.scalars = primal.scalars
        if RESULT in names.seeds:
            self.scalars += (ir.Var(names.seeds[RESULT], primal.arrays[-1].type),)
        self.sinks: list[ir.Array] = []
        self.copied: set[ir.Array] = set()

    def function(self, shell: ir.Function, is_last: bool) -> ir.Function:
        primal = self.primal
        carriers: dict[str, Carrier] = {**self.inputs, **{var.name: var for var in primal.scalars}}
        gradients = {
            carriers[key]: replace(_gradient(carriers[key], name), position=primal.position)
            for key, name in self.names.gradients.items()
        }
        body = self._prepared()
        body = with_tie_counts(body, active(body, gradients, self.sinks, primal.position))
        live = active(body, gradients, self.sinks, primal.position)
        propagator = Propagator(dict(gradients), live, self.sinks, primal.fast)
        body = Reverser(propagator, live, primal.position).block(body)
        entry = sequential(primal.entry)
        if is_last:
            entry, body = (walk.rewrite_block(b, without_surrogate) for b in (entry, body))
        body = tidied(body, list(gradients.values()), set(propagator.adjoints.values()))
        guards = lost_guards(self._replayed(), body)
        if is_last:
            guards = with_zero_tests(walk.rewrite_block(guards, without_surrogate))
            body = with_zero_tests(with_reciprocals(versioned(factored(body))))
        as_inputs = {self.arrays[key]: array for key, array in self.inputs.items()}
        return replace(
            shell,
            name=primal.name + self.names.suffix,
            scalars=self.scalars,
            arrays=(*self.inputs.values(), *self.seeds.values(), *gradients.values()),
            entry=walk.replace_arrays(entry, as_inputs),
            body=guards + body,
        )

    def _replayed(self) -> Block:
        """The kernel as it was written, on copies of what it writes."""
        written = {key: a for key, a in self.arrays.items() if a.intent is not Intent.IN}
        own = {array: replace(array, intent=None) for array in written.values()}
        copies = (copying(own[a], self.inputs[k]) for k, a in written.items() if k in self.inputs)
        body = walk.replace_arrays(sequential(self.primal.body), own)
        return (ir.Local(tuple(own.values()), sum(copies, ()) + body),)

    def _prepared(self) -> Block:
        """What the kernel writes becomes temporaries, which end in the sinks."""
        written = {key: a for key, a in self.arrays.items() if a.intent is not Intent.IN}
        if partial_ := next((array for array in written.values() if array.domain), None):
            message = f"{partial_.name} is written, and has a domain"
            raise not_differentiable(message, self.primal.position, "give it plain axes")
        own = {array: replace(array, intent=None) for array in written.values()}
        # Blending would read unwritten cells, and let a masked-out NaN into the derivative.
        body = sequential(self.primal.body)
        body = isolated(body) if calls_in(body) else checked_fusion(body, Goal.ADJOINT)
        body = in_small_steps(walk.replace_arrays(body, own))
        body = with_zeros(counted(body, self.copied), self.copied)
        for key, array in written.items():
            body = by_rows(
                own[array], body, partial(self._enclosed, key, own[array] in self.copied)
            )
        return share_extremes(body, self.primal.fast)

    def _enclosed(
        self, key: str, is_copied: bool, row: ir.Array, first: tuple[Expr, ...], block: Block
    ) -> Block:
        def weighed(at: tuple[Expr, ...]) -> Block:
            self.sinks.append(ir.Array("sink", row.type))
            seed: Expr = number(1, row.type)
            if key in self.names.seeds:
                seed = self.scalars[-1] if key == RESULT else ir.Load(self.seeds[key], first + at)
            product = ir.Op("mul", (seed, ir.Load(row, at)), row.type)
            return (ir.Store(ir.Load(self.sinks[-1]), product),)

        start = zeroing(row) if is_copied else ()
        start = copying(row, self.inputs[key], first) if key in self.inputs else start
        is_result = key in self.names.seeds or (key == RESULT and row.type.is_float)
        return (ir.Local((row,), start + block + (for_cells(row, weighed) if is_result else ())),)


def _gradient(carrier: Carrier, name: str) -> ir.Array:
    if isinstance(carrier, ir.Var):
        return ir.Array(name, carrier.type.strong, (), Intent.OUT)
    return replace(carrier, name=name, intent=Intent.OUT)
