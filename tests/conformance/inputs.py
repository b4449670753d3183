"""What to pass for each parameter. A generator takes a `Draw`, and gives the argument.

A parameter's name picks its generator from `_COMMON`, unless `_SPECIFIC` has one for that function.
A generator for `*args` gives a tuple. Most arguments are valid, and some are not.
"""

import math
from dataclasses import replace

import numpy as np

from tests.conformance.operands import ANY, MILD, SPECIAL, Operand, Text

_REAL, _WHOLE, _CELLS = "biuffff", "iiu", ANY * 2 + "m"


def _array(ranks=(0, 1, 1, 1, 2, 2, 2, 3), kinds=ANY, **traits):
    return lambda d: d.array(d.lengths(ranks), kinds, **traits)


def _scalar(kinds=_REAL, **traits):
    return lambda d: d.array((), kinds, **traits)


def _alike(kinds=ANY, **traits):
    return lambda d: d.array(d.nearly(d.shape), kinds, **traits)


def _one_of(*options):
    return lambda d: d.constant(*options)


def _either(*generators):
    return lambda d: d.pick(*generators)(d)


def _between(low, high):
    return lambda d: d.integer(low, high)


def _none(d):
    return None


def _axis(d):
    return d.some_axis()


def _shape(d):
    lengths = tuple(d.constant(n, n, n, n, n, n, n, n, n, n, n, -1) for n in d.lengths())
    return d.pick(lengths, lengths, list(lengths), *lengths[:1])


def _along(d):
    """The length of the axis that was drawn, or of the flat array."""
    return d.shape[d.axis % d.rank] if d.axis is not None and d.rank else math.prod(d.shape)


def _indices(d, length, shape=None):
    def shaping(cells):
        return np.fmod(cells.astype(np.int64), max(length, 1) + is_wild)

    is_wild = d.chance(0.1)
    shape = d.lengths((0, 1, 1, 2)) if shape is None else shape
    return d.array(shape, _WHOLE, shaping=shaping, hardest=SPECIAL)


def _several(ranks, varies):
    """Arrays whose lengths differ only along the axis that `varies` picks."""

    def generate(d):
        shape = d.lengths(ranks)
        free = d.notes["axis"] = varies(d, len(shape))
        shapes = [
            d.nearly([d.length() if k == free else n for k, n in enumerate(shape)])
            for _ in range(d.pick(1, 2, 2, 3))
        ]
        if d.chance(0.1):
            return d.array((2, *shape))
        return d.pick(tuple, list)(d.array(each) for each in shapes)

    return generate


def _fitting(d):
    """The right side of a product."""
    depth, rest = d.shape[-1:], d.lengths((0, 1, 1))
    batch = d.pick((), d.shape[:-2], (1,), (2,)) if rest else ()
    return d.array(d.nearly(batch + depth + rest))


def _reshaped(d):
    lengths, left = [], math.prod(d.shape)
    for _ in range(d.pick(0, 1, 1, 2)):
        lengths.append(d.pick(*[k for k in range(1, 6) if left % k == 0]))
        left //= lengths[-1]
    lengths.append(d.pick(left, left, left, -1, -1, -1, left + 1, -2))
    d.random.shuffle(lengths)
    return tuple(map(d.constant, lengths))


def _first_of(generate):
    """A method takes either a tuple, or its items: then the others go to `more`."""

    def first(d):
        items = generate(d)
        is_spread = items and ("more" in d.notes["given"] or len(items) == 1)
        d.notes["more"] = items[1:]
        return items[0] if is_spread else items

    return first


def _subscripts(d):
    text = d.pick(
        *["ij,jk->ik", "ij,jk", "ii", "ii->i", "ij->", "ij->ji", "i,i", "i,j->ij", "ij,ij->i"],
        *["...j,jk", "b...,b->...", "ij,jk,k->i", "ji", ",i", "i->i", "i,i,i->i", "iij->j", "i->j"],
        *["...i->i", "", "Ba,aA"],
    )
    d.notes["terms"] = text.partition("->")[0].split(",")
    return text


def _einsum_operands(d):
    lengths = {label: d.length() for label in "ijkbaAB."}
    terms = (term.replace("...", d.pick("", ".")) for term in d.notes["terms"])
    return tuple(d.array(d.nearly([lengths[label] for label in term])) for term in terms)


def _contracted(d):
    count = d.notes["count"] = min(d.pick(0, 1, 2) if "axes" in d.notes["given"] else 2, d.rank)
    return d.array(d.nearly(d.shape[d.rank - count :] + d.lengths((0, 1))))


def _contraction_axes(d):
    count = d.notes["count"]
    return d.pick(count, count, (list(range(-count, 0)), list(range(count))), (-1, 0), -1)


def _matrix(shaping):
    """Well conditioned and finite: on other matrices, LAPACK's own builds differ."""

    def generate(d):
        shape = d.nearly([d.length()] * 2)
        return d.array((*d.lengths((0, 0, 0, 1)), *shape), "iufffc", shaping=shaping, hardest=MILD)

    return generate


def _dominant(cells):
    return np.roll(_heavy(cells), 1, -2) if cells.ndim > 1 else cells


def _definite(cells):
    is_square = cells.ndim > 1 and cells.shape[-2] == cells.shape[-1]
    return cells + cells.mT.conj() + 70 * np.eye(cells.shape[-1]) if is_square else cells


def _sorted(cells):
    return np.sort(cells) if cells.ndim else cells


def _distinct(cells):
    """NumPy leaves the order of ties open."""
    return cells.ravel().argsort(kind="stable").reshape(cells.shape)


def _stacked(shaping, is_square=True):
    def generate(d):
        rows = d.length()
        shape = (*d.lengths((0, 0, 1)), rows, rows if is_square else d.length())
        return d.array(shape, "iufffc", shaping=shaping, hardest=MILD)

    return generate


def _right_side(d):
    return d.array(d.nearly(d.shape[-2:-1] + d.lengths((0, 1))), hardest=MILD)


def _factors(second):
    return lambda d: (d.array([d.length()] * 2, "ffc", shaping=_heavy, hardest=MILD), second(d))


def _heavy(cells):
    return cells + 40 * np.eye(*cells.shape[-2:]) if cells.ndim > 1 else cells


def _conditions(d):
    shape = d.lengths()
    return [d.array(shape, "b") for _ in range(d.notes.setdefault("count", d.pick(1, 2)))]


def _grid(d):
    rows, columns = (d.length(), d.length()), (d.length(), d.length())
    return d.pick([[d.array((m, n)) for n in columns] for m in rows], [_scalar()(d), _vector(d)])


def _pairs(item):
    def generate(d):
        pair = item(d), item(d)
        each = tuple((item(d), item(d)) for _ in d.shape)
        return d.pick(item(d), item(d), pair, pair[:1], [pair], each, each, (*pair, item(d)))

    return generate


def _window(d):
    count = d.notes["count"] = d.pick(1, 2) if "axis" in d.notes["given"] else d.rank
    widths = tuple(d.integer(0, 3) for _ in range(count))
    return d.pick(widths, *widths[: count == 1])


def _slices(d):
    spelt = [d.pick(":3", "1:4", "2:2", "5:1", "4:-3:-2", "0:5:2") for _ in range(d.pick(1, 2, 3))]
    return Text(", ".join(spelt))


def _updated(d):
    d.notes["place"] = shape = d.lengths((0, 1, 1, 2))
    count = d.notes["count"] = d.random.randint(1, d.rank)
    each = tuple(_indices(d, length, shape) for length in d.shape[:count])
    return each[0] if count == 1 else each


def _updates(d):
    shape = d.notes["place"] + d.shape[d.notes["count"] :]
    # NumPy reads past the end of a vector that it should broadcast along a matrix of indices.
    is_unsafe = d.rank == 1 and len(shape) > 1
    return d.array(d.pick(shape, ())) if is_unsafe else d.beside(shape=shape)


def _bins(d):
    edges = d.array((d.pick(1, 2, 3, 4),), _REAL, shaping=_sorted, hardest=MILD)
    return d.pick(d.integer(0, 5), edges)


def _numbers(*counts):
    return lambda d: tuple(d.array((), _REAL) for _ in range(d.pick(*counts)))


def _true_scalars(d):
    """Python's `min` would give an array with no axes back, where a kernel gives its number."""
    return tuple(replace(number, shape=None) for number in _numbers(2, 3)(d))


def _small(d):
    return d.pick(d.integer(-3, 6), d.array((), _WHOLE, hardest=SPECIAL))


def _bound(d):
    return d.pick(_small(d), _small(d), d.array((), "f", hardest=SPECIAL))


def _step(d):
    return d.pick(d.constant(1, 2, -1, -2, 0, 0.3, 0.5, -0.7), d.array((), _WHOLE, hardest=SPECIAL))


def _line(d):
    return d.pick(d.array(d.lengths((1,))), d.array(d.lengths((1,))), _numbers(0, 1, 3)(d))


_flag = _one_of(True, True, False, 1, 0)
_axes = _either(_axis, _axis, _axis, _none, lambda d: d.axes())
_beside = _either(*[lambda d: d.beside()] * 5, _none)
_dtype = _either(*[lambda d: d.dtype()] * 7, _none)
_typed = _either(lambda d: d.dtype(), _array(), _scalar(ANY))
_vector, _matrices = _array((0, 1, 1, 1, 1, 1, 1, 1, 2)), _array((1, 2, 2, 2, 2, 3))
_tolerance = _one_of(0, 0.5, 1e-3, 2)

_COMMON = {
    **dict.fromkeys(["a", "x", "m", "A", "array", "arr", "ary", "val", "v"], _array()),
    **dict.fromkeys(["object", "a1", "condition", "element", "value"], _array()),
    **dict.fromkeys(["keepdims", "copy", "equal_nan", "endpoint", "retstep", "sparse"], _flag),
    **dict.fromkeys(["rowvar", "bias", "density", "optimize", "right"], _flag),
    **dict.fromkeys(["k", "offset", "decimals"], _between(-3, 3)),
    **dict.fromkeys(["N", "M", "n", "num", "ddof", "minlength"], _one_of(0, 1, 1, 2, 2, 3, 5, -1)),
    **dict.fromkeys(["a_min", "a_max", "min", "max"], _beside),
    "x1": _array((0, 0, 0, 1, 1, 1, 2), _CELLS),
    "x2": lambda d: d.beside(_CELLS),
    "b": lambda d: d.beside(),
    "axis": _axes,
    "dtype": _dtype,
    "shape": _shape,
    "order": _one_of(*"CCCFKA"),
    "more": lambda d: d.notes.get("more", ()),
    "items": _line,
    "slices": _slices,
}

_SPECIFIC = {
    "argmin argmax cumsum cumprod repeat take append roll": {"axis": _either(_axis, _axis, _none)},
    "*.accumulate diff trapezoid split array_split": {"axis": _axis},
    "matmul, x @ y, x @= y": {"x1": _array((1, 2, 2, 3)), "x2": _fitting},
    "dot": {"b": _either(_fitting, _fitting, _scalar(ANY))},
    "inner": {"b": lambda d: d.array(d.nearly(d.pick((), d.shape[-1:], (2, *d.shape[-1:]))))},
    "vdot array_equal": {"b": _alike(), "a2": _alike()},
    "outer kron *.outer": {"a": _array((0, 1, 1, 2)), "b": _array((0, 1, 1, 2))},
    "tensordot": {"b": _contracted, "axes": _contraction_axes},
    "einsum": {"subscripts": _subscripts, "operands": _einsum_operands},
    "power, float_power, pow, x ** y, x **= y": {
        "x2": _either(
            lambda d: d.beside(), lambda d: d.pick(2, 3, -1, -2, 0, 1, 0.5, 2.0, -1.0, 1.5)
        )
    },
    "*.at": {
        "a": lambda d: d.target(d.lengths((1, 1, 2))),
        "indices": _updated,
        "b": _updates,
    },
    "where": {"x": lambda d: d.beside(), "y": lambda d: d.beside()},
    "take": {"indices": lambda d: _indices(d, min(d.shape, default=1))},
    "isclose allclose": {"rtol": _tolerance, "atol": _tolerance},
    "nan_to_num": dict.fromkeys(["nan", "posinf", "neginf"], _scalar()),
    "linalg.norm": {"ord": _one_of(None, 0, 1, 2, 3, -1, 0.5, 2.0, math.inf, -math.inf, "fro")},
    "average": {"weights": _either(_alike(), lambda d: d.array(d.shape[-1:]), _none)},
    "bincount": {
        "x": _array((1,), "iiubf", hardest=SPECIAL),
        "weights": _either(_alike(), _alike(), _none),
    },
    "histogram": {
        "bins": _bins,
        "range": _either(_none, _one_of((0, 4), (-1.5, 2.5), (2, 2), (3, 1), (0.1, 0.7))),
        "weights": _alike(),
    },
    "searchsorted": {
        "a": _either(_array((1,), shaping=_sorted), _array((1,))),
        "side": _one_of("left", "right"),
    },
    "digitize": {"bins": _array((1,), _REAL, shaping=_sorted)},
    "interp": {
        "xp": lambda d: d.array(
            [d.notes.setdefault("n", d.pick(d.length(), d.length(), 12))],
            _REAL,
            shaping=d.pick(_sorted, _sorted, None),
            hardest=MILD,
        ),
        "fp": lambda d: d.array(d.nearly([d.notes["n"]])),
        **dict.fromkeys(["left", "right"], _scalar()),
    },
    "polyval": {"p": _vector},
    "cross": {
        "a": lambda d: d.array(d.nearly((*d.lengths((0, 1)), 3))),
        "b": lambda d: d.array(d.nearly(d.pick(d.shape, (3,)))),
    },
    "gradient": {
        "f": _array((1, 1, 2)),
        "varargs": lambda d: _numbers(1, 1, d.rank)(d),
    },
    "trapezoid": {"y": _array((1, 1, 2)), "x": _either(_alike(), _vector), "dx": _scalar()},
    "convolve correlate": {"a": _vector, "v": _vector, "mode": _one_of("full", "same", "valid")},
    "cov corrcoef": dict.fromkeys("mx", _array((1, 2, 2, 2, 2, 3))),
    "trace diagonal triu tril fliplr": dict.fromkeys("am", _matrices),
    "linalg.* scipy.linalg.*": {
        "b": _right_side,
        **dict.fromkeys(["upper", "lower", "unit_diagonal", "check_finite"], _flag),
        **dict.fromkeys(["full_matrices", "compute_uv"], _flag),
        **dict.fromkeys(["rcond", "tol"], _one_of(None, 1e-3, 2.0)),
        "UPLO": _one_of("L", "U"),
        "trans": _one_of(0, 1, 2, "T"),
        "mode": _one_of("reduced", "complete", "r"),
        "n": _between(-2, 3),
        "c_and_lower": _factors(_one_of(True, False)),
        "lu_and_piv": _factors(lambda d: d.array(d.shape[:1], "i", shaping=_distinct)),
    },
    "linalg.det linalg.slogdet linalg.inv linalg.solve scipy.linalg.lu_factor": {
        "a": _matrix(_dominant)
    },
    "linalg.eig linalg.eigvals linalg.matrix_power scipy.linalg.solve_triangular": {
        "a": _matrix(_heavy)
    },
    "linalg.cholesky linalg.eigh linalg.eigvalsh scipy.linalg.cho_factor": {
        "a": _matrix(_definite)
    },
    "linalg.qr linalg.svd linalg.svdvals linalg.pinv linalg.lstsq linalg.cond linalg.matrix_rank": (
        dict.fromkeys("aAx", _stacked(_heavy, is_square=False))
    ),
    "scipy.linalg.expm": {"A": _stacked(lambda cells: cells / 9)},
    "fft.*": {
        "a": _array((1, 1, 2, 2, 2, 3), hardest=MILD),
        "axis": _axis,
        "axes": lambda d: d.axes(d.notes.setdefault("count", d.pick(1, 2))),
        "s": lambda d: tuple(d.integer(1, 4) for _ in range(d.notes.setdefault("count", 2))),
        "norm": _one_of(None, "ortho", "forward", "backward"),
        "d": _one_of(0.1, 2),
    },
    "sort argsort partition argpartition take_along_axis compress delete insert unique": {
        "axis": _either(_axis, _axis, _none),
        "kind": _one_of("stable", "quicksort", None),
        "stable": _one_of(True, None),
        "kth": _either(_between(-2, 2), _one_of((0, 1), [-1])),
    },
    "nancumsum nancumprod nanargmin nanargmax": {"axis": _either(_axis, _axis, _none)},
    "argsort argpartition": {"a": _array(kinds="iufc", shaping=_distinct)},
    "partition": {"a": lambda d: d.array((*d.lengths((0, 1)), 2)[-1:])},
    "lexsort": {"keys": _several((1, 1, 2), lambda d, rank: None), "axis": _axis},
    "quantile percentile nanquantile nanpercentile": {
        "q": _either(_one_of(0.0, 0.5, 0.3, 1.0, 75, 0.9), _one_of([0.25, 1.0], (0.6,))),
        "method": _one_of("linear", "linear", "lower", "higher", "midpoint", "nearest"),
    },
    "unique isin union1d intersect1d setdiff1d setxor1d": {
        **dict.fromkeys(["ar", "ar1", "ar2", "test_elements"], _array()),
        **dict.fromkeys(["return_index", "return_inverse", "return_counts", "invert"], _flag),
        "assume_unique": _one_of(False),
    },
    "take_along_axis": {
        "indices": lambda d: _indices(d, min(d.shape, default=1), d.nearly(d.shape))
    },
    "compress": {"condition": _array((1,), "bbi")},
    "select": {
        "condlist": _conditions,
        "choicelist": lambda d: [d.beside() for _ in range(d.notes["count"])],
        "default": _scalar(),
    },
    "delete": {"obj": _either(_small, lambda d: _indices(d, min(d.shape, default=1)))},
    "insert": {"obj": _between(-2, 2), "values": _array((0, 0, 1))},
    "ix_": {"args": lambda d: tuple(d.array(d.lengths((1,)), "iub") for _ in range(d.pick(1, 2)))},
    "tril_indices triu_indices": {"m": _between(0, 4)},
    "unravel_index": {"indices": lambda d: d.array(d.lengths(), "iu", shaping=_distinct)},
    "unwrap": {
        "p": _array((1, 2), "iff"),
        "axis": _axis,
        **dict.fromkeys(["discont", "period"], _one_of(2.0, 3.5)),
    },
    "scipy.special.*": dict.fromkeys("bpxy", lambda d: d.beside() if d.first else _array()(d)),
    "frexp ldexp nextafter": dict.fromkeys(["x", "x1"], _array(kinds="fffi")),
    "ldexp": {"x2": _either(_between(-1100, 1100), lambda d: d.beside("i"))},
    "broadcast_shapes": {"args": lambda d: (_shape(d), d.pick((1,), (2, 1, 1), 3))},
    "roots": {"p": _array((1,), "iff", hardest=MILD)},
    "logspace geomspace": dict.fromkeys(["start", "stop", "base"], _scalar(hardest=MILD)),
    "vander": {"x": _vector, "increasing": _flag},
    "gcd lcm": {"x1": _array(kinds="iiu"), "x2": lambda d: d.beside("iiu")},
    "dsplit": {"ary": _array((3,)), "indices_or_sections": _either(_between(0, 2), _one_of([1]))},
    "rot90 tril_indices_from triu_indices_from": dict.fromkeys(["m", "arr"], _matrices),
    "resize": {"new_shape": _shape},
    "trim_zeros": {"filt": _array((1,)), "trim": _one_of("f", "b", "fb")},
    "block": {"arrays": _grid},
    "astype": {"dtype": lambda d: d.dtype(_CELLS)},
    "array": {
        "object": _either(_array(), _several((0, 0, 1), lambda d, rank: None)),
        "copy": _either(_flag, _none),
    },
    "full": {"fill_value": _array((0, 0, 0, 1))},
    "full_like": {"fill_value": lambda d: d.beside()},
    "copyto": {"dst": lambda d: d.target(), "src": lambda d: d.beside()},
    "fill": {"a": lambda d: d.target(), "value": _scalar(ANY)},
    "fill_diagonal": {"a": lambda d: d.target(d.lengths((2, 2, 2, 3)))},
    "item": {"a": lambda d: d.array(d.nearly([1] * d.pick(0, 1, 2)))},
    "concatenate": {
        "values": _several(
            (0, 1, 1, 2, 2, 3), lambda d, rank: d.pick(0, d.random.randrange(rank or 1))
        ),
        "axis": lambda d: d.constant(d.notes["axis"], d.notes["axis"] - d.rank, None),
    },
    "stack": {
        "arrays": _several((0, 1, 2), lambda d, rank: None),
        "axis": lambda d: d.some_axis(d.rank + 1),
    },
    "vstack": {"tup": _several((0, 1, 2, 3), lambda d, rank: 0 if rank > 1 else None)},
    "hstack": {"tup": _several((0, 1, 2, 3), lambda d, rank: int(rank > 1))},
    "column_stack": {"tup": _several((0, 1, 2), lambda d, rank: 1)},
    "dstack": {"tup": _several((0, 1, 2, 3), lambda d, rank: 2)},
    "append": {"values": _either(_alike(), _array())},
    "split array_split hsplit vsplit": {
        "indices_or_sections": _either(_between(0, 3), _one_of([1], [1, 3], (4, -1), []))
    },
    "pad": {
        "pad_width": _pairs(_one_of(*range(5), *range(3), *range(3), -1)),
        "mode": _one_of(*["constant"] * 3, "edge", "wrap", "reflect", "symmetric"),
        "constant_values": _pairs(_scalar()),
    },
    "repeat": {"repeats": _either(_small, _array((1,), _WHOLE, hardest=SPECIAL))},
    "tile": {"reps": _shape},
    "roll": {"shift": _either(_small, _one_of(70, (1, -2), (2,)), _scalar(_WHOLE))},
    "reshape": {"shape": _first_of(_reshaped)},
    "reshape ravel flatten": {"order": _one_of(*"CCCF")},
    "transpose": {"axes": _first_of(lambda d: d.axes(d.pick(d.rank, d.rank, d.rank, 1)))},
    "swapaxes": {"axis1": _axis, "axis2": _axis},
    "moveaxis": dict.fromkeys(
        ["source", "destination"], _either(_axis, _axis, lambda d: d.axes(2))
    ),
    "expand_dims": {
        "axis": _either(lambda d: d.some_axis(d.rank + 1), lambda d: d.axes(2, d.rank + 2))
    },
    "broadcast_to": {
        "shape": lambda d: d.nearly(d.lengths((0, 1)) + tuple(3 if n == 1 else n for n in d.shape))
    },
    "lib.stride_tricks.sliding_window_view": {
        "window_shape": _window,
        "axis": lambda d: d.pick(d.axes(d.notes["count"]), d.some_axis()),
    },
    "arange": {"start": _bound, "stop": _bound, "step": _step},
    "linspace": dict.fromkeys(["start", "stop"], _scalar(ANY)),
    "meshgrid": {
        "xi": lambda d: tuple(_vector(d) for _ in range(d.pick(1, 2, 2, 3))),
        "indexing": _one_of("xy", "ij"),
    },
    "indices": {"dimensions": _shape},
    "result_type": {"first": _typed, "others": lambda d: (_typed(d), _typed(d))[: d.pick(1, 2)]},
    "dtype": {"dtype": lambda d: d.dtype()},
    "promote_types": dict.fromkeys(("type1", "type2"), lambda d: d.dtype()),
    "finfo": {"dtype": lambda d: d.dtype("fffci")},
    "iinfo": {"dtype": lambda d: d.dtype("iuiuf")},
    "issubdtype": {
        "arg1": lambda d: d.dtype(),
        "arg2": lambda d: Text(
            d.pick("np.integer", "np.floating", "np.number", "float", "np.int8")
        ),
    },
}

# Python's own functions, by their whole names.
_OF_PYTHON = {
    "math.* cmath.* round int float bool": dict.fromkeys(["x1", "x2"], _scalar(ANY)),
    "math.gamma math.lgamma math.frexp math.ldexp math.nextafter": {
        **dict.fromkeys("xy", _scalar()),
        "i": _between(-1100, 1100),
    },
    "math.gcd": dict.fromkeys("ab", _scalar("iu")),
    "math.log": {"x": _scalar(), "base": _scalar()},
    "math.hypot": {"first": _scalar(), "others": _numbers(1, 2)},
    "range slice": {"first": _small, "stop": _small, "step": _small},
    "enumerate": {"iterable": _line, "start": _small},
    "zip": {"first": _line, "others": lambda d: (_line(d),), "strict": _one_of(False, False, True)},
    "len": {"items": _either(_array(), _line)},
    "tuple list": {"iterable": _numbers(0, 1, 2)},
    "divmod": {"left": _scalar(), "right": _scalar()},
    "complex": {"real": _scalar(ANY), "imag": _scalar(ANY)},
    "min max": {"args": _true_scalars},
    "min(items) max(items)": {"items": _either(_array((1,)), _true_scalars)},
    "sum(items) math.prod(items)": {"start": _scalar(ANY)},
    "isinstance": {
        "classes": lambda d: Text(
            d.pick(
                "int", "float", "(bool, complex)", "np.ndarray", "np.generic", "np.integer", "list"
            )
        )
    },
}


def matches(names, name):
    """Whether a list such as "sum *.reduce" has the name. Commas part names that have spaces."""
    for pattern in names.split(", " if ", " in names else None):
        start, star, end = (
            pattern.partition("*")
            if pattern.startswith("*.") or pattern.endswith(".*")
            else (pattern, "", "")
        )
        if (name.startswith(start) and name.endswith(end)) if star else name == pattern:
            return True
    return False


def generator_for(entry, parameter):
    """None if the parameter has no inputs. The last group that has it wins."""
    found = _COMMON.get(parameter)
    for table, name in ((_SPECIFIC, entry.short), (_OF_PYTHON, entry.name)):
        for names, generators in table.items():
            found = generators.get(parameter, found) if matches(names, name) else found
    return found


def out_for(d, result, operands):
    """Mostly of the result's type and shape, and now and then one of the operands."""
    shape, own = np.shape(result), np.asarray(result).dtype.type
    twins = [o for o in operands if (o.shape, o.type, o.spelling) == (shape, own, "{}")]
    if twins and twins[0].layout != "broadcast" and d.chance(0.4):
        return twins[0]
    other = d.target(d.pick(shape, shape, shape, d.nearly(shape), (2, *shape)))
    return d.pick(other, Operand(own, other.shape))
