"""A subclass is taken for its base only if that computes the same."""

import collections
import enum
import typing

import numpy as np
import pytest

import sureloop as sl
from tests.arguments.callers import KERNELS, READERS, WRITERS, cells

readers = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
writers = pytest.mark.parametrize("fill", WRITERS.values(), ids=WRITERS)


def overriding(base, member):
    """The member comes from a parent, and not from the class itself."""
    parent = type("Parent", (base,), {member: lambda *_, **__: 0})
    return type("Child", (parent,), {})


class Labelled(np.ndarray):
    def __array_finalize__(self, source):
        self.label = getattr(source, "label", None)

    def __repr__(self):
        return "labelled"

    def relabel(self, label):
        self.label = label


@readers
@pytest.mark.parametrize("member", ["__array_ufunc__", "__mul__", "__getitem__", "sum"])
def test_an_array_with_its_own_arithmetic_is_refused(read, member):
    with pytest.raises(sl.ContractError, match=f"is a Child, whose own {member} a kernel would"):
        read(cells().view(overriding(np.ndarray, member)))


@readers
def test_a_masked_array_is_refused_with_advice_that_keeps_its_mask(read):
    with pytest.raises(sl.ContractError, match="masked array.*getmaskarray") as refusal:
        read(np.ma.array(cells(), mask=[True, False]))
    assert not any(word in str(refusal.value) for word in ("asarray", ".data", "filled"))


@readers
@pytest.mark.parametrize("kind", [Labelled, np.memmap, np.recarray])
def test_an_array_that_only_carries_more_is_taken(read, kind):
    assert read(cells().view(kind)) == 9


@writers
def test_a_class_is_judged_again_once_it_changes(fill):
    parent = type("Parent", (np.ndarray,), {})
    x = cells().view(type("Child", (parent,), {}))
    fill(x, 1.0, 0)
    parent.__setitem__ = lambda *_: None
    with pytest.raises(sl.ContractError, match="whose own __setitem__"):
        fill(x, 2.0, 0)
    assert x.tolist() == [1, 1]


class Colour(enum.IntEnum):
    RED = 1


class Permission(enum.IntFlag):
    READ = 1


class Metres(float):
    def __repr__(self):
        return f"{float(self)} m"


@writers
def test_a_number_that_only_has_a_name_is_taken(fill):
    fill(x := cells(), Metres(2), Colour.RED)
    assert x.tolist() == [2, 2]


@writers
@pytest.mark.parametrize(
    ("by", "count"),
    [
        (overriding(float, "__mul__")(2), 0),
        (overriding(float, "__array_ufunc__")(2), 0),
        (overriding(np.float64, "__lt__")(2), 0),
        (overriding(np.float32, "__float__")(2), 0),
        (2.0, overriding(int, "__add__")(2)),
        (2.0, overriding(int, "__index__")(2)),
        (2.0, Permission.READ),  # Its `~` is not an int's.
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_number_with_its_own_arithmetic_is_refused(fill, by, count):
    with pytest.raises(sl.ContractError, match="(by|count) is a .*, whose own"):
        fill(x := cells(), by, count)
    assert x.tolist() == [3, 4]


def test_a_size_is_a_number_like_any_other():
    for read in READERS["declared"], READERS["reference"]:
        with pytest.raises(sl.ContractError, match="n is a Child, whose own __sub__"):
            read(cells(), n=overriding(int, "__sub__")(2))


class Pair(typing.NamedTuple):
    count: int
    index: np.ndarray

    def described(self):
        return "a pair"


class Doubled(collections.namedtuple("Doubled", "first second")):
    @property
    def second(self):
        return 2 * self[1]


def test_a_named_tuple_may_have_any_fields_and_methods():
    assert KERNELS.in_tuple(Pair(0, cells())) == 9


@pytest.mark.parametrize(
    ("make", "member"),
    [
        (overriding(tuple, "__add__"), "__add__"),
        (overriding(tuple, "__rsub__"), "__rsub__"),
        (overriding(list, "__getitem__"), "__getitem__"),
    ],
)
def test_a_sequence_with_its_own_arithmetic_is_refused(make, member):
    with pytest.raises(sl.ContractError, match=f"whose own {member}"):
        KERNELS.in_tuple(make([0, cells()]))


def test_a_named_tuples_own_members_count():
    assert sl.kernel(lambda pair: pair.second + pair[1])(Doubled(0, 2)) == 6


def test_a_graph_looks_inside_a_list_and_at_what_only_converts_to_an_array():
    step = READERS["graph input"]
    assert step([3, np.float32(4)]) == step(range(3, 5)) == 9
    with pytest.raises(sl.ContractError, match="x is a masked array"):
        step([np.ma.masked, 4.0])
    quantity = type("Quantity", (), {"__array__": lambda *_, **__: cells(), "__array_ufunc__": 0})
    with pytest.raises(sl.ContractError, match="x is a Quantity, with its own arithmetic"):
        step(quantity())


def test_advice_to_copy_a_written_array_says_to_copy_it_back():
    with pytest.raises(sl.ContractError, match="byte-swapped.*copy it back"):
        WRITERS["declared"](cells().astype(np.dtype(float).newbyteorder()), 1.0, 0)
