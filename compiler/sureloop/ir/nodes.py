"""The whole IR.

    Expr = Const | Var | Load | Op
    Stmt = Store | Atomic | Check | If | For | Forever | Labelled | Exit | Let | Local | Call
         | Move | Borrow | HeapOp | Intrinsic | Prefetch | Launch

Only lowering makes the last two.

A `Var` never changes. Whatever does is an `Array`, and a scalar variable is one of rank 0.
Vars, arrays and labels are told apart by identity; their names are only for people.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from sureloop.capture.foreign import Foreign, ForeignFile
from sureloop.capture.signature import Signature
from sureloop.errors import Position
from sureloop.language.annotations import Intent
from sureloop.language.types import INT, Type

SPECULATIVE = "speculative"  # the kind of a guard that only asks inference for a precondition


@dataclass(frozen=True, eq=False)
class Guard:
    """A run-time check. Every operation that can go wrong has one, until a proof removes it."""

    kind: str
    claim: str
    position: Position
    at_call: bool = False  # it stands for part of a callee's contract
    fault: str = ""  # the headline of a refusal, if the claim is refuted
    of_domain: bool = False  # its `within` tests a whole cell, and has no bounds worth showing
    errors: tuple[str, ...] = ()  # the classes of its exception, if they are not its kind's
    recipe: str = ""  # for the exception's arguments, from the values shown; see capture/reports.py
    is_raise: bool = False  # the source means to fail here, so that is no reason to refuse it
    is_status: bool = False  # a routine reports it, as a singular matrix, which strict mode allows

    @property
    def raises(self) -> bool:
        """A guard of kind `wrap` only says that a signed result may have wrapped."""
        return self.kind != "wrap"


@dataclass(frozen=True, eq=False)
class Domain:
    """Which cells exist, of the box that is a parameter's first axes. See `domains.py`.

    They are those of the rows that `offsets` mark, or else of the disjoint `pieces`, each of which
    lists sums that are not negative. With a `length` they are stored in order along one axis.
    """

    axes: tuple[Var, ...]
    pieces: tuple[tuple[Expr, ...], ...]
    offsets: tuple[Array, ...]
    length: Expr | None


@dataclass(frozen=True)
class Shared:
    """A block's array. Rows are `pad` cells apart, or mix their runs of `swizzle` cells."""

    pad: int = 0
    swizzle: int = 0


@dataclass(frozen=True)
class Registers:
    """The first index is the thread that owns the cell."""


@dataclass(frozen=True)
class Fragments:
    """A grid of warps holds the matrix as tensor cores do. As a role, a loop over such cells."""

    warps: tuple[int, int]


@dataclass(frozen=True)
class Copy:
    """The role of an asynchronous copy's loops. A block's threads take `lanes` cells in turn."""

    lanes: int


class Role(Enum):
    BLOCKS = "blocks"
    THREADS = "threads"
    SHUFFLE = "shuffle"
    PRODUCT = "product"


@dataclass(frozen=True)
class Field:
    """A region's cell `[reference, i]` is `offset + stride * i` cells past the reference.

    With no stride, every object that a reference of its class can name has the cell, and a value.
    """

    offset: int
    stride: int


@dataclass(frozen=True, eq=False)
class Array:
    """An array without an intent is local. One with `contents` is a constant table.

    A hidden table's cells come with each call, and its `contents` are empty.
    """

    name: str
    type: Type
    shape: tuple[Expr, ...] = ()
    intent: Intent | None = None
    bound: Expr | None = None  # of its Index or Offsets elements
    offsets: bool = False
    contents: bytes | None = None
    position: Position | None = None
    interleaved: bool = False  # its last axis is the two parts of a complex element
    domain: Domain | None = None
    shared: bool = False  # a GPU block's threads have one between them; its shape is constant
    is_pairwise: bool = (
        False  # a sum that NumPy would add in pairs; see lower/cpu/compensated_sums.py
    )
    layout: Layout | None = None  # in a cooperative region; see `cooperative.py`
    is_artificial: bool = False  # it holds part of a statement's work, and the user never named it
    is_hidden: bool = False
    is_slot: bool = False  # a variable that only `Move` and `Borrow` touch; see `slots.py`
    field: Field | None = None  # it is a region of the heap; see `heap.py`
    is_window: bool = False  # it is borrowed from a region
    holds_references: bool = False  # of a region or a callee's result
    may_stay_blank: bool = False  # an output that is the user's own `np.empty`, under Numba
    # Where a pass has moved or dropped axes: the number that each had at first, as a hint.
    former_axes: tuple[int, ...] = ()

    @property
    def axes(self) -> tuple[int, ...]:
        rank = len(self.shape)
        return self.former_axes if len(self.former_axes) == rank else tuple(range(rank))


@dataclass(frozen=True)
class Const:
    value: bool | int | float = field(compare=False)
    type: Type
    spelling: str = field(init=False)  # tells 0.0 from -0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "spelling", repr(self.value))

    def __hash__(self) -> int:
        return hash(self.spelling)


@dataclass(frozen=True, eq=False)
class Var:
    name: str
    type: Type = INT
    is_reference: bool = field(default=False, kw_only=True)  # of a callee's parameter


@dataclass(frozen=True)
class Load:
    array: Array
    indices: tuple[Expr, ...] = ()
    position: Position | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.array, self.indices))

    @property
    def type(self) -> Type:
        lanes = self.indices[0].type.lanes if self.indices else 1
        return self.array.type if lanes == 1 else replace(self.array.type, lanes=lanes)


@dataclass(frozen=True)
class Op:
    """`operations.py` lists the names. A loose operation may be fused and reassociated."""

    name: str
    args: tuple[Expr, ...]
    type: Type
    guard: Guard | None = None
    loose: bool = False
    position: Position | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, since sums are held as dicts of their terms."""
        return hash((self.name, self.args, self.guard))


@dataclass(frozen=True)
class Origin:
    """Which iteration of which source statement this is. It is a hint to validators and Lean.

    `equations` tie the variables in `indices` to those of the loops that schedules have made.
    A store that `moves` only carries what that iteration would read at `cell` of that array, or
    with no `indices` the cell's first value.
    """

    number: int
    indices: tuple[Expr, ...]
    equations: tuple[tuple[Expr, Expr], ...] = ()
    moves: Array | None = None
    cell: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Store:
    """A join's store only carries a variable to where paths meet, and is dropped if unread."""

    target: Load
    value: Expr
    join: bool = False
    origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Atomic:
    """Updates a cell in one indivisible step, and puts what it held in `old`. See `atomics.py`.

    `name` is add, minimum, maximum, and, or, xor, exchange or compare_exchange. A sum wraps unless
    it has a guard. A loose atomic may make a result depend on timing.
    """

    name: str
    cell: Load
    operands: tuple[Expr, ...]
    old: Load | None = None
    guard: Guard | None = None
    loose: bool = False
    narrow: Type | None = None  # the float whose bits the cell and the operands hold
    origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Check:
    condition: Expr
    guard: Guard
    shown: tuple[tuple[str, Expr], ...] = ()
    origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = ()
    _: KW_ONLY
    origin: Origin | None = field(default=None, compare=False)
    is_eager: bool = False  # both sides may be computed; see `if_conversion.py`


class Operation(Enum):
    """What a loop of the array IR does. Its meaning is still that of the loop, in order."""

    MAP = "map"  # each iteration has cells of its own
    REDUCE = "reduce"  # it folds its terms into totals, as the inner loops of a contraction do
    SCAN = "scan"  # an iteration goes on from the one before
    SCATTER = "scatter"  # it stores at indices from data, which may repeat


class Mode(Enum):
    SERIAL = "serial"
    CLAIMED = "claimed"  # the source says sl.parallel
    THREADS = "threads"
    VECTOR = "vector"
    JAM = "jam"
    GRID = "grid"  # each iteration gets a thread of a GPU
    BLOCKS = "blocks"  # each gets a team of threads: a block, or part of a warp
    TEAM = "team"  # the threads of a team share the iterations
    UNROLLED = (
        "unrolled"  # in order, as is the next; lowering tells a GPU's compiler which it wants
    )
    ROLLED = "rolled"


class Claim(Enum):
    """Why a loop is said to be parallel."""

    REQUIRED = "required"
    PREFERRED = "preferred"  # if that is neither proved nor refuted, it runs in order
    TASKS = "tasks"  # its iterations are few and long


ON_GPU = (Mode.GRID, Mode.BLOCKS, Mode.TEAM)


@dataclass(frozen=True)
class Tag:
    """How a loop runs. A vector or jammed loop does `lanes * copies` iterations in lock step.

    On a GPU, one thread or team does that many, and `lanes` of them in one wide access.
    """

    mode: Mode = Mode.SERIAL
    lanes: int = 1
    copies: int = 1
    masked: bool = False  # the last iterations fill part of a vector, and do not run one by one
    dealt: bool = False  # each thread of a team runs the body once, and finds its own iterations


@dataclass(frozen=True)
class Prefetch:
    """Only after lowering. It has no effect, even if the cell does not exist."""

    cell: Load


@dataclass(frozen=True)
class For:
    """Counts up from `start`. The user's variable is `shown`, where their range has a step."""

    index: Var
    start: Expr
    stop: Expr
    body: Block
    tag: Tag = Tag()
    reductions: tuple[tuple[Array, str], ...] = ()
    step: int = 1  # above 1 only after lowering
    shown: Expr | None = None
    position: Position | None = field(default=None, compare=False)
    work: Expr | None = None  # an estimate for a threaded loop, after lowering
    role: Role | Fragments | Copy | None = None  # in a cooperative region
    operation: Operation | None = None  # on whole arrays, where the user wrote no loop
    claim: Claim = Claim.REQUIRED
    is_disjoint: bool = False  # it reads no cell that it stores; only lowering says so

    @property
    def identity(self) -> object:
        return self.index


@dataclass(frozen=True)
class Forever:
    body: Block
    identity: object = field(default_factory=object, compare=False)  # outlives rewrites of the body
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class Label:
    name: str
    catches: bool = False  # a GPU thread whose check fails goes on from here, with its flag set


@dataclass(frozen=True)
class Labelled:
    label: Label
    body: Block
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class Exit:
    """Jumps to the end of the `Labelled` around it: `break`, `continue` and `return` alike."""

    label: Label
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class Let:
    var: Var
    value: Expr
    body: Block
    origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Local:
    """Fresh arrays with no cell written."""

    arrays: tuple[Array, ...]
    body: Block


@dataclass(frozen=True)
class Move:
    """The slot frees its cells, and takes those of a local array or another slot, or none.

    `source` is the first of them. Its array must be written in full, and is not used again.
    """

    slot: Load
    source: Load | None
    position: Position = field(compare=False)
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class Borrow:
    """In the body, the array is the slot's cells. It has the shape of what was moved there.

    A window's slot is instead its first cell in a region, from which it has `strides`.
    """

    array: Array
    slot: Load
    body: Block
    strides: tuple[Expr, ...] = ()
    writes: bool = False  # to the region
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class HeapOp:
    """A call of the heap's runtime, or a print. `heap.py` lists the names and their operands."""

    name: str
    operands: tuple[Expr, ...]
    position: Position = field(compare=False)
    result: Load | None = None
    constants: tuple[int, ...] = ()
    reads: tuple[Load, ...] = ()
    writes: tuple[Load, ...] = ()
    texts: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class Launch:
    """Every thread of a GPU's grid runs the body. No block has more than `limit` threads.

    Its place is in the operations `cuda_block` and `cuda_thread`, which take an axis.
    """

    name: str
    blocks: tuple[Expr, Expr, Expr]
    threads: tuple[Expr, Expr]
    limit: int
    body: Block


@dataclass(frozen=True)
class Intrinsic:
    """A call of the CUDA runtime. It may write cells of the arrays in `writes`.

    A cell among `args` is passed by reference, or through the operation `address`.
    """

    name: str
    args: tuple[Expr, ...] = ()
    writes: tuple[Load, ...] = ()
    position: Position | None = field(default=None, compare=False)
    foreign: Function | None = None  # what it calls instead; see `foreign.py`
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class View:
    """The cells `cell`, as each of `axes` runs over its length in `shape`."""

    cell: Load
    axes: tuple[Var, ...]
    shape: tuple[Expr, ...]


@dataclass(frozen=True)
class Call:
    """The caller has already checked the callee's contract, in statements of its own."""

    callee: Function
    values: tuple[Expr, ...]  # for the callee's sizes, its scalars and then any `strides`
    views: tuple[View, ...]  # for its arrays, then its result; with strides, only the first cells
    stores: tuple[Array, ...] = ()  # the regions that it may write
    roots: tuple[Expr, ...] = ()  # after lowering, the references that the caller still holds
    position: Position | None = field(default=None, compare=False)
    origin: Origin | None = field(default=None, compare=False, kw_only=True)


@dataclass(eq=False)
class Recursion:
    """Ties the knot. A function that is not yet made is called through a declaration of it."""

    definition: Function | None = None


@dataclass(frozen=True, eq=False)
class Function:
    """`entry` checks the preconditions. `arrays` ends with the result, if there is one."""

    name: str
    signature: Signature
    sizes: tuple[Var, ...]
    scalars: tuple[Var, ...]
    arrays: tuple[Array, ...]
    entry: Block
    body: Block
    position: Position
    strict: bool = False  # a guard that stays is a refusal
    fast: bool = False  # its numerics
    is_lenient: bool = False  # a guard that only some other call would fail is no refusal
    foreign: Foreign | None = None  # what runs in the place of its body
    # It is a helper, whose output arrays start as zeros. On a CPU a call of it stays a call.
    is_outlined: bool = False
    # The arguments that come on the heap, each with whether it may change them.
    objects: tuple[tuple[str, bool], ...] = ()
    recursion: Recursion | None = None  # if it may call itself
    is_declaration: bool = False  # it has no body, and stands for its recursion's definition
    promotions: tuple[Position, ...] = ()  # where the user's arithmetic takes an f32 to f64
    proofs: ForeignFile | None = None  # the user's own, in Lean
    # Once every cell has one index: the vars that a call supplies, with their arrays and axes.
    strides: Mapping[Var, tuple[str, int]] | None = None


Layout: TypeAlias = Shared | Registers | Fragments
Expr: TypeAlias = Const | Var | Load | Op
Stmt: TypeAlias = (
    Store
    | Atomic
    | Check
    | If
    | For
    | Forever
    | Labelled
    | Exit
    | Let
    | Local
    | Call
    | Move
    | Borrow
    | HeapOp
    | Prefetch
    | Launch
    | Intrinsic
)
_Control: TypeAlias = If | Let | Forever | Labelled | Exit | Check
Traceable: TypeAlias = _Control | Store | Atomic | Call | Move | Borrow | HeapOp | Intrinsic
Block: TypeAlias = tuple[Stmt, ...]
