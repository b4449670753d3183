"""The keywords `where=` and `initial=`."""

from typing import Any

import numpy as np


def _kept(a: Any, where: Any, other: Any) -> Any:
    if where is None:
        return a
    assert np.asarray(where).dtype.kind == "b", "where has bools"
    return np.where(np.broadcast_to(where, a.shape), a, a.dtype.type(other))


def _masked_reduction(
    name: Any,
    a: Any,
    axis: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    a = np.asarray(a)
    if name == "any":
        return np.any(_kept(a, where, 0), axis, keepdims=keepdims)
    if name == "all":
        return np.all(_kept(a, where, 1), axis, keepdims=keepdims)
    if name == "mean":
        type = np.mean(a, keepdims=True).dtype
        total = np.sum(_kept(a, where, 0).astype(type), axis, keepdims=keepdims)
        return (total / np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)).astype(
            type
        )
    if name == "sum":
        total = np.sum(_kept(a, where, 0), axis, keepdims=keepdims)
        return total if initial is None else total + total.dtype.type(initial)
    if name == "prod":
        total = np.prod(_kept(a, where, 1), axis, keepdims=keepdims)
        return total if initial is None else total.dtype.type(initial) * total
    assert initial is not None, "an extreme with where= has initial= too"
    made = np.full(np.shape(np.any(a, axis, keepdims=keepdims)), a.dtype.type(initial))
    if a.size and name == "max":
        made[...] = np.maximum(made, np.max(_kept(a, where, initial), axis, keepdims=keepdims))
    elif a.size:
        made[...] = np.minimum(made, np.min(_kept(a, where, initial), axis, keepdims=keepdims))
    return made[()]


def _masked_store(out: Any, value: Any, where: Any) -> Any:
    assert np.asarray(where).dtype.kind == "b", "where has bools"
    out[...] = np.where(where, np.asarray(value).astype(out.dtype), out)
    return out
