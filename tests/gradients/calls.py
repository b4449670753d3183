"""The benchmark's workloads in f64, each with small arguments."""

import inspect

import numpy as np

import sureloop as sl
from examples import workloads
from sureloop.language.annotations import Intent
from sureloop.testing.samples import draw_arguments
from tests.support import module_from

WIDE = module_from(inspect.getsource(workloads).replace("f32", "f64"))
NAMES = [name for name, value in vars(WIDE).items() if isinstance(value, sl.Kernel)]


def arguments_of(name):
    signature = getattr(WIDE, name)._snapshot.signature
    sizes = dict(zip(signature.sizes, [4, 5, 3, 2, 3], strict=False))
    drawn = draw_arguments(signature, sizes, np.random.default_rng(0))
    given = {p.name: drawn[p.name] for p in signature.parameters if p.intent is not Intent.OUT}
    if name == "cholesky":
        given["a"] = given["a"] @ given["a"].T + np.eye(4)
    return given | ({"steps": 2} if "steps" in given else {})
