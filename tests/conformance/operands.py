"""Random operands. Each has one type and shape, and many values, so that a kernel is reused."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    "b": [np.bool],
    "i": [np.int8, np.int16, np.int32, np.int64],
    "u": [np.uint8, np.uint16, np.uint32, np.uint64],
    "f": [np.float16, np.float32, np.float64, np.float64],
    "c": [np.complex64, np.complex128],
    "m": [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2],
}
PYTHON = {"b": bool, "i": int, "u": int, "f": float, "m": float, "c": complex}
ANY = "biiuuffffc"  # kinds, each as often as it is to be drawn

# How hard values are: ordinary, then also zeros, infinities and NaN, then also the types' limits.
MILD, SPECIAL, EXTREME = range(3)


@dataclass(frozen=True)
class Text:
    """An argument as it is spelt in the source."""

    text: str


@dataclass(frozen=True)
class Passed:
    """A constant that the kernel gets as an argument."""

    value: object


@dataclass(frozen=True, eq=False)
class Operand:
    """With no shape it is a scalar. `shaping` makes its cells fit the function's needs."""

    type: type
    shape: tuple[int, ...] | None
    layout: str = "dense"
    spelling: str = "{}"  # or "literal", to be written into the source
    shaping: object = None
    hardest: int = EXTREME

    def make(self, random, level):
        level, dtype = min(level, self.hardest), np.dtype(self.type)
        cells = [_number(random, dtype, level) for _ in range(math.prod(self.shape or ()))]
        with np.errstate(all="ignore"):
            array = np.array(cells, dtype).reshape(self.shape or ())
            array = np.asarray(self.shaping(array)).astype(dtype) if self.shaping else array
        return self.type(array[()]) if self.shape is None else array

    def laid_out(self, value):
        """A fresh copy of a value of this operand, with its strides."""
        if not self.shape:
            return value if self.shape is None else value.copy()
        if self.layout == "broadcast" and len(value):
            return np.broadcast_to(value[:1].copy(), value.shape)
        if self.layout == "strided":
            return np.repeat(value, 2, -1)[..., ::2]
        if self.layout == "reversed":
            return value[::-1].copy()[::-1]
        return value.copy("F" if self.layout == "fortran" else "C")


def _number(random, dtype, level):
    if random.random() < 0.4:
        level = random.randint(MILD, level)
    if dtype.kind == "b":
        return random.random() < 0.5
    if dtype.kind == "c":
        part = np.dtype(f"f{dtype.itemsize // 2}")
        return complex(_number(random, part, level), _number(random, part, level))
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pools = range(1, 7), range(-4, 5), [low, low + 1, high, high - 1, high // 2 + 2, -1, 0]
        edges = [64, 200, 300, -200, 2**24 + 1, 2**53 + 1] * (level == EXTREME)
        return random.choice([n for n in [*pools[level], *edges] if low <= n <= high])
    if level == MILD:
        return random.choice(
            [random.randint(-16, 24) / 4, random.uniform(-1, 1), random.uniform(0, 5)]
        )
    if level == SPECIAL:
        return random.choice([0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 2.0, -2.5])
    limits = ml_dtypes.finfo(dtype)
    most = float(limits.max)
    edges = [most, most / 1.5, math.sqrt(most) * 2, math.log(most) + 0.3, 1 + float(limits.eps)]
    edges += [float(limits.smallest_subnormal), float(limits.tiny), float(limits.eps) / 8, 300.5]
    return random.choice(edges) * random.choice([1, -1])


class Draw:
    """The choices for one call. Later arguments fit the first array, whose shape is `shape`."""

    def __init__(self, random):
        self.random, self.pick = random, lambda *options: random.choice(options)
        self.first, self.axis, self.has_complex = None, None, False
        self.notes = {}  # what one argument's generator leaves for another's

    def chance(self, probability):
        return self.random.random() < probability

    @property
    def shape(self):
        return self.first.shape or () if self.first else ()

    @property
    def rank(self):
        return len(self.shape)

    def length(self):
        return self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 5)

    def lengths(self, ranks=(0, 1, 1, 1, 2, 2, 2, 3)):
        return tuple(self.length() for _ in range(self.pick(*ranks)))

    def kind_and_dtype(self, kinds):
        kind = self.pick(*kinds)
        self.has_complex |= kind == "c"
        return kind, self.pick(*DTYPES[kind])

    def array(self, shape=None, kinds=ANY, **traits):
        """Where it has no axes, it may be a scalar of NumPy's or of Python's."""
        shape = self.lengths() if shape is None else tuple(shape)
        kind, dtype = self.kind_and_dtype(kinds)
        if self.first and np.dtype(self.first.type).kind in kinds and self.chance(0.35):
            kind, dtype = np.dtype(self.first.type).kind, np.dtype(self.first.type).type
        if not shape and self.chance(0.75):
            dtype = self.pick(dtype, PYTHON[kind], PYTHON[kind])
            is_written = dtype in PYTHON.values() and self.chance(0.35)
            made = Operand(dtype, None, spelling="literal" if is_written else "{}", **traits)
        else:
            layout = self.pick("dense", "dense", "strided", "reversed", "fortran", "broadcast")
            layout = "dense" if layout == "broadcast" and traits.get("shaping") else layout
            # A copy stands for any expression that has not been stored yet.
            spelling = self.pick(*["{}"] * 12, "{}.copy()", "{}.copy()", "literal")
            is_listable = shape and 0 < math.prod(shape) < 7 and kind != "m"
            spelling = "{}" if spelling == "literal" and not is_listable else spelling
            made = Operand(dtype, shape, layout, spelling, **traits)
        self.first = self.first or made
        return made

    def target(self, shape=None, kinds=ANY):
        """An array that is written."""
        shape = self.lengths() if shape is None else tuple(shape)
        made = Operand(
            self.kind_and_dtype(kinds)[1], shape, self.pick("dense", "strided", "fortran")
        )
        self.first = self.first or made
        return made

    def beside(self, kinds=ANY, shape=None, **traits):
        """It mostly broadcasts with the first."""
        shape = self.shape if shape is None else shape
        ones = tuple(self.pick(n, 1) for n in shape)
        return self.array(
            self.pick(shape, shape, shape, (), (), shape[1:], ones, self.lengths()), kinds, **traits
        )

    def nearly(self, shape):
        """The shape, or now and then one that does not fit it."""
        if self.chance(0.9):
            return tuple(shape)
        return self.pick(self.lengths(), tuple(self.pick(n, 1, n + 1) for n in shape))

    def constant(self, *options):
        value = self.pick(*options)
        return Passed(value) if self.chance(0.3) else value

    def integer(self, low, high):
        return self.constant(self.random.randint(low, high))

    def some_axis(self, rank=None):
        rank = self.rank if rank is None else rank
        is_valid = rank and self.chance(0.93)
        self.axis = self.random.randrange(-rank, rank) if is_valid else self.pick(rank, -1, 0)
        return self.constant(self.axis)

    def axes(self, count=None, rank=None):
        rank = self.rank if rank is None else rank
        count = self.random.randint(0, rank) if count is None else min(count, rank)
        return tuple(axis - self.pick(0, rank) for axis in self.random.sample(range(rank), count))

    def dtype(self, kinds=ANY):
        kind, dtype = self.kind_and_dtype(kinds)
        name = np.dtype(dtype).name
        spellings = [f"np.{name}"] * 3 + [PYTHON[kind].__name__, repr(name)]
        return Text(f"ml_dtypes.{name}" if kind == "m" else self.pick(*spellings))
