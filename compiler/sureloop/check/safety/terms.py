"""What the checker knows of a value, and of the path to a statement.

A term is an IR expression over symbols, with no load and no guard, whose integers are unbounded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import Interval
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, INT, Type

HUGE = 1 << 256


class Origin(Enum):
    INPUT = "a size or an integer argument"
    INDEX = "a loop's index"
    CELL = "the contents of an array"
    UNKNOWN = "a value that the checker does not follow"


@dataclass(frozen=True, eq=False)
class Symbol(ir.Var):
    origin: Origin = Origin.UNKNOWN
    range: Interval = (-HUGE, HUGE)
    cell: ir.Load | None = None  # with terms for indices


@dataclass(frozen=True, eq=False)
class Lemma(Symbol):
    """A fact that stands for all of its parts, which isl ignores and Z3 unfolds."""

    parts: list[Expr] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Guess(Symbol):
    """Stands for the claim that one condition is an invariant of its loop."""


def symbol(name: str, type: Type, origin: Origin, range: Interval | None = None) -> Symbol:
    return Symbol(name, BOOL if type.is_bool else INT, origin, range or intervals.range_of(type))


def symbols(*terms: Expr) -> list[Symbol]:
    return [var for var in walk.variables(*terms) if isinstance(var, Symbol)]


def interval(term: Expr) -> Interval:
    if isinstance(term, Symbol):
        return term.range
    if isinstance(term, ir.Const):
        return int(term.value), int(term.value)
    assert isinstance(term, ir.Op)
    if term.type.is_bool:
        return _truth(term)
    return intervals.combine(term.name, list(map(interval, term.args))) or (-HUGE, HUGE)


def _truth(term: ir.Op) -> Interval:
    operands = list(map(interval, term.args))
    (a, b), (c, d) = operands[0], operands[-1]
    match term.name:
        case "not":
            return 1 - b, 1 - a
        case "both":
            return min(a, c), min(b, d)
        case "either":
            return max(a, c), max(b, d)
        case "le":
            return int(b <= c), int(a <= d)
        case "lt":
            return int(b < c), int(a < d)
        case "ne":
            return int(b < c or d < a), 1
    return 0, 1


def inside(term: Expr, low: Expr | int, high: Expr | int) -> Expr:
    return build.all_of([build.compare("le", low, term), build.compare("le", term, high)])


def implies(condition: Expr, consequence: Expr) -> Expr:
    return build.any_of([build.negate(condition), consequence])


@dataclass(frozen=True)
class Known:
    """A value, with the facts that hold wherever it is used.

    What a guard has checked is a fact of the value that passed it, and of no other. So whatever
    rests on a guard depends on it, and no schedule can run it first.
    """

    term: Expr
    facts: tuple[Expr, ...] = ()


def facts_of(*values: Known) -> tuple[Expr, ...]:
    return tuple({id(fact): fact for value in values for fact in value.facts}.values())


@dataclass(frozen=True)
class Ticket:
    """What an atomic sum returned, with terms for its cell and its step."""

    cell: ir.Load
    old: Expr
    step: Expr


@dataclass(frozen=True, eq=False)
class Path:
    """Conditions that hold at a statement. If `exact`, it is reached whenever they hold."""

    parent: "Path | None" = None
    conditions: tuple[Expr, ...] = ()
    exact: bool = True
    shown: tuple[tuple[str, Expr], ...] = field(default=())  # the names that a witness gives
    ticket: Ticket | None = None  # drawn at this point
    is_assert: bool = False  # its own conditions come from one, other than a precondition

    def given(self, condition: Known, shown: tuple[tuple[str, Expr], ...] = ()) -> "Path":
        return Path(self, (*condition.facts, condition.term), self.exact, self.shown + shown)

    def perhaps(self) -> "Path":
        return Path(self, (), False, self.shown) if self.exact else self

    def hypotheses(self, since: "Path | None" = None) -> Iterator[Expr]:
        """The latest come first."""
        path: Path | None = self
        while path and path is not since:
            yield from path.conditions
            path = path.parent


@dataclass(frozen=True, eq=False)
class Obligation:
    """`subject` is a value to report with a witness."""

    guard: ir.Guard
    path: Path
    goal: Known
    subject: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Touch:
    """An access, with terms for its indices."""

    cell: ir.Load
    writes: bool
    path: Path
    atomic: ir.Atomic | None = None
    grows: bool = False  # the atomic adds what is not negative, and cannot wrap


@dataclass(eq=False)
class Claim:
    """An `sl.parallel` loop. `own` has the symbols that each iteration has for itself."""

    loop: ir.For
    index: Symbol
    shown: Expr
    own: list[Symbol] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)


Scalars = dict[ir.Array, Known]


@dataclass(frozen=True)
class Moment:
    """The scalars at one point of a loop, and how far its index has come."""

    scalars: Scalars
    index: Known | None
    path: Path


@dataclass(eq=False)
class Cycle:
    """A loop that changes integer variables. Its invariants go into the lemmas of `assumed`.

    They must hold at each of `owed`: on the way in, and on the way round.
    """

    loop: ir.For | ir.Forever
    changed: list[ir.Array]
    values: dict[ir.Var, Known]
    lengths: list[Expr]
    is_outermost: bool
    owed: list[Moment] = field(default_factory=list)
    assumed: list[tuple[Moment, Lemma]] = field(default_factory=list)
    wanted: Sequence[Expr] = ()  # guesses that its text would not suggest
