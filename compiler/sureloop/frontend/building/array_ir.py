"""The array IR: a typed graph of the operations in one expression over whole arrays.

    Node = Read | Fill | Generate | Rearrange | Map | Reduce | Contraction

    np.exp(a.T @ b).sum(0)  ->  Reduce(Map(exp, Contraction(Rearrange(Read a), Read b)))

Structure is data, and the work on one number is a function that emits scalar IR. `cell` lowers a
node for one index. It lowers the operands in place, so a producer is fused into its consumer unless
it was stored first. The loops that result say which operation they are; see `ir.Operation`.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from sureloop.ir.nodes import Expr
from sureloop.language.types import Type

Shape: TypeAlias = tuple[Expr, ...]
Item: TypeAlias = Callable[[tuple[Expr, ...]], Expr]
Labels: TypeAlias = tuple[Hashable, ...]
Fold: TypeAlias = Callable[[Shape, Item], Expr]  # emits the loops over a shape, given their term


@dataclass(frozen=True, eq=False)
class _Node:
    shape: Shape
    type: Type

    @cached_property
    def has_loop(self) -> bool:
        """Whether the work for each cell does, so that no cell must be computed twice."""
        return isinstance(self, Reduce | Contraction) or any(n.has_loop for n in self._inlined)

    @cached_property
    def has_product(self) -> bool:
        """Whether it has a product of matrices, whose loops want tiles of their own."""
        is_own = isinstance(self, Contraction) and len(self.shape) > 1
        return is_own or any(node.has_product for node in self._inlined)

    @cached_property
    def is_heavy(self) -> bool:
        """Whether each cell takes a slow operation, which had better not be repeated."""
        is_own = isinstance(self, Generate | Map) and self.is_slow
        return is_own or any(node.is_heavy for node in self._inlined)

    @property
    def _inlined(self) -> tuple["Node", ...]:
        match self:
            case Generate(sources=operands) | Map(operands=operands):
                return operands
            case Rearrange(source=source):
                return (source,)
        return ()


@dataclass(frozen=True, eq=False)
class Read(_Node):
    """The cells of a view."""

    load: Item


@dataclass(frozen=True, eq=False)
class Fill(_Node):
    value: Expr


@dataclass(frozen=True, eq=False)
class Generate(_Node):
    """Any function of the index, such as a range or a gather. It may read `sources`."""

    item: Item
    sources: tuple["Node", ...] = ()
    is_slow: bool = False


@dataclass(frozen=True, eq=False)
class Rearrange(_Node):
    """A transpose, a broadcast or the like. `place` gives the source's index."""

    source: "Node"
    place: Callable[[Shape], Shape]


@dataclass(frozen=True, eq=False)
class Map(_Node):
    """The operands have its shape."""

    compute: Callable[..., Expr]
    operands: tuple["Node", ...]
    is_slow: bool = False


@dataclass(frozen=True, eq=False)
class Reduce(_Node):
    """`kept` and `folded` list the source's axes. One that is in both has length 1 here."""

    source: "Node"
    kept: tuple[int, ...]
    folded: tuple[int, ...]
    fold: Fold


@dataclass(frozen=True, eq=False)
class Contraction(_Node):
    """A sum of products, with labels for axes as in `einsum`.

    If it is a product of matrices, `chain` has them all, through any that it was made of.
    """

    operands: tuple[tuple["Node", Labels], ...]
    result: Labels
    summed: Mapping[Hashable, Expr]  # each with its length
    multiply: Callable[[list[Expr]], Expr]
    fold: Fold
    chain: tuple["Node", ...] = ()


Node: TypeAlias = Read | Fill | Generate | Rearrange | Map | Reduce | Contraction


def cell(node: Node, at: Shape) -> Expr:
    """Emits the work for one cell, and returns its value."""
    match node:
        case Read(load=item) | Generate(item=item):
            return item(at)
        case Fill(value=value):
            return value
        case Rearrange(source=source, place=place):
            return cell(source, place(at))
        case Map(compute=compute, operands=operands):
            return compute(*[cell(operand, at) for operand in operands])
        case Reduce(source=source, kept=kept, folded=folded):

            def term(along: Shape) -> Expr:
                index = dict(zip(kept + folded, at + along, strict=True))
                return cell(source, tuple(index[axis] for axis in range(len(source.shape))))

            return node.fold(tuple(source.shape[axis] for axis in folded), term)

    def product(along: Shape) -> Expr:
        index = dict(zip((*node.result, *node.summed), at + along, strict=True))
        return node.multiply(
            [cell(o, tuple(map(index.__getitem__, own))) for o, own in node.operands]
        )

    return node.fold(tuple(node.summed.values()), product)
