"""Prepares loop fission, by naming the costly term of a sum that must keep its order.

    for i: s = s + exp(x[i])  ->  for i:
                                    term = exp(x[i])
                                    s = s + term

The scheduler may then compute the terms with vectors, in a loop of their own.
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Stmt
from sureloop.ir.triggers import triggers

_COSTLY, _GUARDED = 10, 3


def has_costly_steps(loop: Stmt) -> bool:
    """A search is left out, since it gains more from `vectorised_search.py`."""
    inner = (s for s in walk.statements((loop,)) if isinstance(s, ir.For))
    straight = (
        s.body for s in inner if not (walk.contains_loop(s.body) or triggers(s.body, s.index))
    )
    return any(_cost(body) >= _COSTLY for body in straight)


def _cost(body: Block) -> float:
    """A sum of integers gains more from `guarded_sums.py`."""
    parts = list(walk.all_expressions(body))
    is_cheap = all(e.type.is_integer and operation_cost(e) <= _GUARDED for e in parts)
    is_a_sum = all(not array.shape for array in walk.written_arrays(body))
    return 0 if is_cheap and is_a_sum else sum(map(operation_cost, parts))


def name_terms(block: Block) -> Block:
    return walk.rewrite_statements(block, name_term)


def name_term(store: Stmt) -> Block:
    """If the store is traced, its term gets the complement of its number."""
    match store:
        case ir.Store(target, ir.Op(_, (first, ir.Op() as term)) as step) if first == target:
            if step.name not in ("both", "either") and not walk.has_guard(*target.indices):
                cell = ir.Load(ir.Array("term", term.type))
                update = replace(store, value=replace(step, args=(first, cell)))
                origin = store.origin and replace(store.origin, number=~store.origin.number)
                return (ir.Local((cell.array,), (ir.Store(cell, term, origin=origin), update)),)
    return (store,)
