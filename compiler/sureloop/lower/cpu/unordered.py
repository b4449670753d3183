"""Folds a test for NaN into the comparison beside it, which a NaN fails anyway.

x > best or (x != x and best == best)  ->  not (x <= best) and best == best
"""

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr

_OPPOSITES = {"gt": "le", "lt": "ge"}


def fold_nan_tests(block: Block) -> Block:
    return walk.rewrite_block(block, _folded)


def _folded(test: Expr) -> Expr:
    match test:
        case ir.Op("either", (ir.Op(name, (x, best)) as wins, ir.Op("both", parts))):
            found = [(part.name, part.args) for part in parts if isinstance(part, ir.Op)]
            if name in _OPPOSITES and found == [("ne", (x, x)), ("eq", (best, best))]:
                loses = ir.Op(_OPPOSITES[name], (x, best), wins.type)
                return build.all_of([build.negate(loses), parts[1]])
    return test
