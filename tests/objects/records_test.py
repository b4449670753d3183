"""Named tuples, dataclasses, plain classes, enums, structured dtypes and `match`."""

import pytest

from tests.objects.comparing import assert_as_python
from tests.support import cases

PROGRAMS = """
class Hiding(namedtuple("Plain", "a b c")):
    a = 7
    @property
    def b(self):
        return 2 * self[1]
    def c(self):
        return -self[2]
def members_hide_fields(given):
    made = Hiding(4, 5, 6)
    return given.a, given.b, given.c(), made.a + made.b + made.c(), given[0]
calls = [(Hiding(1, 2, 3),)]

Root = namedtuple("Root", "value steps")
def root(a):
    best = Root(a, 0)
    while abs(best.value * best.value - a) > 1e-12:
        best = best._replace(value=(best.value + a / best.value) / 2, steps=best.steps + 1)
    return best, [Root(steps=1, value=v) for v in range(best.steps)]
calls = [(2.0,)]

class Vector(NamedTuple):
    x: float
    y: float = 1.0
    def dot(self, other):
        return self.x * other.x + self.y * other.y
    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)
def with_methods(v):
    return (v + Vector(2.0)).dot(v)
calls = [(Vector(1.5, 2.0),)]

@dataclass
class Particle:
    x: float
    v: float
    hits: int = 0
    trail: list = field(default_factory=list)
    def step(self, dt):
        self.x += self.v * dt
        if self.x > 1:
            self.v, self.hits = -self.v, self.hits + 1
            self.trail.append(self.x)
    @property
    def energy(self):
        return self.v**2 / 2
def stepped(particles, dt):
    particles.append(Particle(0.5, v=3.0))
    for _ in range(5):
        for p in particles:
            p.step(dt)
    return sum(p.energy for p in particles), particles[0], particles[0] == particles[1]
calls = [([Particle(float(v), 1.0) for v in x],  0.1), ([Particle(0.0, 1.0)], 0.5)]

@dataclass
class Gains:
    kp: float
    table: np.ndarray
def only_read(gains, e):
    gains.table[0] = 2
    return gains.kp * e + gains.table, gains, Gains(1.0, e * 2)
calls = [(Gains(2.0, x.copy()), x)]

class Filter:
    scale = 2.0
    def __init__(self, n):
        self.state = np.zeros(n)
        self.count = 0
        self.reset()
    def reset(self):
        self.last = None
    def __call__(self, v):
        self.state[self.count % len(self)] = v * self.scale
        self.count += 1
        change = 0.0 if self.last is None else v - self.last
        self.last = v
        return change
    def __len__(self):
        return len(self.state)
    @staticmethod
    def twice(v):
        return 2 * v
    @classmethod
    def small(cls):
        return cls(3)
def filtered(given, x):
    own = Filter.small()
    return [given(v) + own(Filter.twice(v)) for v in x], own
calls = [(Filter(4), x)]

class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None
def insert(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    else:
        node.right = insert(node.right, key)
    return node
def height(node):
    return 0 if node is None else 1 + max(height(node.left), height(node.right))
def tree(x):
    top = None
    for v in x:
        top = insert(top, v)
    least = top
    while least.left:
        least = least.left
    return height(top), least.key, top
calls = [(x,), (x[:0],)]

class Shape:
    def __init__(self, size):
        self.size = size
    def describe(self):
        return self.area() + 1
class Square(Shape):
    def area(self):
        return self.size**2
class Disc(Shape):
    def __init__(self, size):
        super().__init__(size / 2)
    def area(self):
        return math.pi * self.size**2
def polymorphic(x):
    shapes = []
    for v in x:
        shapes.append(Square(v) if v > 0.5 else Disc(v))
    total = 0.0
    for shape in shapes:
        total += shape.describe()
    return total, sum(isinstance(s, Disc) for s in shapes)
calls = [(x,)]

@dataclass(frozen=True, order=True)
class Job:
    rank: int
    cost: float
def frozen(ints, x):
    jobs = sorted(Job(k, v) for k, v in zip(ints, x))
    return jobs[:3], {job: 1 for job in jobs}[jobs[0]]
calls = [(ints, x)]

class Mode(enum.Enum):
    IDLE = 1
    RUN = 2
    STOP = 5
class Level(enum.IntEnum):
    LOW = 0
    HIGH = 3
def machine(x, mode):
    log = []
    for v in x:
        match mode:
            case Mode.IDLE if v > 0.5:
                mode = Mode.RUN
            case Mode.RUN | Mode.STOP:
                mode = Mode(5) if v < 0.2 else Mode.IDLE
        log.append(mode)
    return log, mode.value + Level.HIGH, mode.name, mode is Mode.IDLE, x[Level.HIGH]
calls = [(x, Mode.IDLE), (x[:9], Mode.STOP)]

Point = namedtuple("Point", "x y")
def kind(value):
    match value:
        case None:
            return -1
        case Point(0, y):
            return y
        case Point(x=a):
            return 10 * a
        case (a, *rest) if a > 5:
            return len(rest)
        case int() | [_, _]:
            return 7
    return 0
def matched(a, b):
    return kind(None), kind(Point(a, b)), kind((a, b, 3)), kind(a), kind((a, b)), kind(2.0)
calls = [(0, 4), (6, 1)]

def best_of(x, least):
    best = None
    for v in x:
        if v > least and (best is None or v < best):
            best = v
    return best + 1
calls = [(x, 0.5), (x, 2.0)]

TRADE = np.dtype([("day", "i4"), ("price", "f8"), ("at", "f4", 2)])
def made(prices):
    trades = np.zeros(len(prices), TRADE)
    for i in range(len(prices)):
        trades[i]["day"] = i
        trades["price"][i] = prices[i]
        trades[i]["at"][1] += 2
    trades[0] = trades[3]
    return trades[trades["price"] > 0.3], trades.shape
calls = [(x,)]

def given(points):
    for p in points:
        p["x"] += p["ring"]
    points[1] = (1.0, 2)
    return points["x"].max(), points
calls = [(np.ones(5, np.dtype([("x", "f4"), ("ring", "u2")], align=a)),) for a in (True, False)]

def spans(times, step):
    out = np.empty(len(times) - 1, "m8[s]")
    for i in range(len(out)):
        out[i] = times[i + 1] - times[i] + step
    minutes = out / np.timedelta64(1, "m")
    return out, times[0] < times[1], minutes, times.view(np.int64)[0], times[-1]
days = np.array(["2020-01-01", "NaT", "2020-03-01", "2021-01-01"], "M8[D]")
calls = [(days, np.timedelta64(3, "h"))]

POS = slice(1, 4)
def small_things(a, width):
    total = 0.0
    for at in np.ndindex(a.shape):
        total += a[at] * at[0]
    for v in a.T.flat:
        total = total / 2 + v
    a.flat[3] = type(width)(1) / width
    bits = a.view(np.uint64) >> np.uint64(52)
    wide = np.zeros(2, np.promote_types(a.dtype, np.int8))
    layout = a.strides, a[:, ::2].strides, a.nbytes
    return total, a[0, POS], bits, layout, wide, bits.view(np.float64).copy()
calls = [(x.reshape(5, 8).copy(), 4.0)]
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
def test_computes_what_python_does(source):
    assert_as_python(source)
