"""What compiled code prints and raises. The native call path calls `show` and `fail`.

A recipe is the repr of a schema and a layout, by which the values at a site become Python's.
"""

from functools import cache, lru_cache
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

import numpy as np

from sureloop.capture import schemas
from sureloop.capture.class_names import class_named
from sureloop.capture.decoding import Decoder
from sureloop.capture.object_calls import current_call
from sureloop.capture.source import source_at
from sureloop.language.types import Type


def recipe_of(schema: schemas.Schema, layout: schemas.Layout) -> str:
    return ascii((schema, layout))


@lru_cache(maxsize=256)
def _parsed(recipe: str) -> tuple[schemas.Schema, schemas.Layout]:
    return eval(recipe, {**vars(schemas), "Type": Type})  # type: ignore[no-any-return]


def has_values(recipe: str) -> bool:
    return bool(recipe and schemas.columns(_parsed(recipe)[0]))


def _decoded(recipe: str, words: bytes) -> Any:
    schema, layout = _parsed(recipe)
    decoder = call.new_decoder(layout) if (call := current_call.get()) else Decoder(layout)
    return decoder.value(schema, np.frombuffer(words, np.int64))


def show(recipe: str, words: bytes) -> None:
    print(_decoded(recipe, words), end="")


def fail(
    base: type[Exception], text: str, errors: str, recipe: str, words: bytes, file: str, line: int
) -> NoReturn:
    """Raises an instance of the base and of the named classes, from the kernel's own line."""
    kinds = [*map(class_named, errors.split())]
    error = _made((*kinds, base), _decoded(recipe, words) if recipe else (text,))
    if recipe:
        error.add_note(text)
    source = source_at(Path(file).name, line)
    file, name = (source.file, source.definition.name) if source else (file, "<kernel>")
    exec(_raising(file, name, line), {"error": error})
    raise error


def _raising(file: str, name: str, line: int) -> CodeType:
    code = compile("raise error", file, "exec")
    # Each entry gives up to eight code units the first line, and no columns.
    units = len(code.co_code) // 2
    table = b"".join(bytes([0xE8 | min(units - k, 8) - 1, 0]) for k in range(0, units, 8))
    return code.replace(co_name=name, co_qualname=name, co_firstlineno=line, co_linetable=table)


def _made(kinds: tuple[type[Exception], ...], arguments: tuple[Any, ...]) -> Exception:
    return _combined(kinds)(*arguments)  # type: ignore[arg-type]


@cache
def _combined(kinds: tuple[type[Exception], ...]) -> type[Exception]:
    """It has the name of the first, as Python's exception would."""
    kinds = tuple(dict.fromkeys(kinds))
    bases = tuple(k for k in kinds if not any(o is not k and issubclass(o, k) for o in kinds))
    if len(bases) == 1:
        return bases[0]

    def reduce(self: Exception) -> Any:
        return _made, (kinds, self.args), vars(self)

    named = bases[0]
    members = {"__module__": named.__module__, "__reduce__": reduce}
    return type(named.__name__, bases, members | {"__qualname__": named.__qualname__})
