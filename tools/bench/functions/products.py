"""Products of matrices in plain NumPy: square, tall and in chains."""

from typing import Any

import numpy as np

from tools.bench.functions.inputs import complexes, floats, on


@on(lambda: tuple(floats(2, 1024, 1024, type=np.float32)))
def square_f32(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (floats(20_000, 96, type=np.float32), floats(96, 96, type=np.float32)))
def tall_f32(a: Any, b: Any) -> Any:
    return a @ b


@on(
    lambda: (
        floats(500, 600, type=np.float32),
        floats(600, 450, type=np.float32),
        floats(450, 700, type=np.float32),
    )
)
def chain_f32(a: Any, b: Any, c: Any) -> Any:
    return a @ b @ c


@on(lambda: tuple(floats(2, 1024, 1024)))
def square_f64(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (floats(20_000, 96), floats(96, 96)))
def tall_f64(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (floats(500, 600), floats(600, 450), floats(450, 700)))
def chain_f64(a: Any, b: Any, c: Any) -> Any:
    return a @ b @ c


@on(lambda: tuple(complexes(2, 512, 512)))
def square_complex(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (complexes(20_000, 96), complexes(96, 96)))
def tall_complex(a: Any, b: Any) -> Any:
    return a @ b


@on(lambda: (complexes(500, 600), complexes(600, 450), complexes(450, 700)))
def chain_complex(a: Any, b: Any, c: Any) -> Any:
    return a @ b @ c
