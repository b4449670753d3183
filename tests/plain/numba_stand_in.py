"""Numba, or where it is not installed, objects with what a kernel reads of Numba's."""

import importlib.util
import re
from types import SimpleNamespace

import numpy as np

IS_REAL = bool(importlib.util.find_spec("numba"))


def _numbas(kind, **attributes):
    thing = type(kind, (), {"__module__": "numba.core"})()
    vars(thing).update(attributes)
    return thing


def _type(text):
    name, _, axes = text.partition("[")
    if axes:
        return _numbas("Array", name=text, dtype=_type(name), ndim=axes.count(":"))
    return _numbas("Number", name="none" if name == "void" else np.dtype(name).name)


def _dispatcher(function, signatures, locals, **options):
    overloads = {}
    for text in [signatures] if isinstance(signatures, str) else signatures:
        result, *parameters = map(_type, re.findall(r"\w+(?:\[[:, ]*\])?", text))
        signature = SimpleNamespace(args=parameters, return_type=result)
        overloads[text] = SimpleNamespace(signature=signature)
    known = {"overloads": overloads, "_can_compile": not overloads, "targetoptions": options}
    return _numbas("Dispatcher", py_func=function, locals=locals or {}, **known)


def _njit(signatures=(), locals=None, **options):
    if callable(signatures):
        return _dispatcher(signatures, (), None)
    return lambda function: _dispatcher(function, signatures, locals, **options)


def _vectorize(signatures=()):
    return lambda function: _numbas(
        "DUFunc", _dispatcher=_dispatcher(function, signatures, None), _frozen=bool(signatures)
    )


def _guvectorize(signatures, layout):
    inputs, outputs = (
        [tuple(re.findall(r"\w+", axes)) for axes in re.findall(r"\((.*?)\)", side)]
        for side in layout.split("->")
    )
    return lambda function: _numbas(
        "GUFunc",
        _dispatcher=_dispatcher(function, signatures, None),
        _is_dynamic=False,
        gufunc_builder=SimpleNamespace(sin=inputs, sout=outputs),
    )


def _stand_in():
    return SimpleNamespace(
        njit=_njit,
        vectorize=_vectorize,
        guvectorize=_guvectorize,
        prange=type("prange", (), {"__module__": "numba.misc"}),
        extending=SimpleNamespace(intrinsic=lambda function: _numbas("_Intrinsic")),
        **{name: _type(name) for name in ("float32", "float64", "uint8", "uint32")},
    )


numba = importlib.import_module("numba") if IS_REAL else _stand_in()
