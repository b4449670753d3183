"""Which stores are steps of a reduction, and which of those may run in another order.

The lists here are fixed, and apart from `ir/updates.py`, on which the scheduler and the validator
rely. A certificate takes what it may rearrange from the source by these lists, so a wrong
schedule cannot choose its own hypothesis.
"""

from sureloop.certify import program as model
from sureloop.certify.program import Apply, Choose, Stmt, Store, Value
from sureloop.ir import nodes as ir

LOOSE = "~"  # ends the name of a float operation that the source allows to be reordered

_PYTHON_EXTREMES = ("min", "max")
_NUMPY_EXTREMES = ("minimum", "maximum")
_ROUNDED = ("add", "mul")
_FOLDS = (*_ROUNDED, *_PYTHON_EXTREMES, *_NUMPY_EXTREMES, "and", "or", "xor")


def is_loose(name: str, op: ir.Op) -> bool:
    """Only zeros of both signs can tie and differ, and an absolute value is never negative."""
    term = op.args[-1]
    has_no_ties = name in _PYTHON_EXTREMES and isinstance(term, ir.Op) and term.name == "abs"
    is_listed = op.type.is_float and name in (*_ROUNDED, *_PYTHON_EXTREMES)
    return is_listed and (op.loose or has_no_ties)


def combining(store: Store) -> str | None:
    """The operation, if the store only folds terms into its target."""
    names = (n for n in _outermost(store.value) if n.split()[0].removesuffix(LOOSE) in _FOLDS)
    return next((name for name in names if _folds(store, name, 2)), None)


def reorderable(store: Store) -> str | None:
    """The same, if its steps may also run in any order."""
    if not (name := combining(store)):
        return None
    operation, type, _ = name.split()
    if not type.startswith("f") or operation in _NUMPY_EXTREMES:
        return name
    # Python's max(x, top) forgets all that came before a NaN, so there the order matters.
    sides = 1 if operation.removesuffix(LOOSE) in _PYTHON_EXTREMES else 2
    return name if operation.endswith(LOOSE) and _folds(store, name, sides) else None


def reorderable_operations(source: Stmt) -> list[str]:
    names = (reorderable(leaf.store) for leaf in model.leaves(source))
    return list(dict.fromkeys(filter(None, names)))


def _folds(store: Store, name: str, sides: int) -> bool:
    """Whether the target is reached through that operation alone, by its first `sides` operands."""

    def reaches(value: Value) -> bool:
        match value:
            case Apply(own, (_, _) as operands) if own == name:
                return any(map(reaches, operands[:sides]))
            case Choose((_, chosen, other)):
                return reaches(chosen) and reaches(other)
        return value == store.target

    return reaches(store.value)


def _outermost(value: Value) -> list[str]:
    if isinstance(value, Choose):
        return [name for side in value.operands[1:] for name in _outermost(side)]
    return [value.name] if isinstance(value, Apply) else []
