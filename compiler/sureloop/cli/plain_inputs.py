"""Turns words into the arguments of a kernel that has no signature. Arrays keep their dtypes."""

import ast
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sureloop.api.inferring import Inferring
from sureloop.cli.data_files import read_data
from sureloop.cli.inputs import member_of, number_in, split_member, split_name
from sureloop.cli.status import UsageError


@dataclass
class PlainInputs:
    kernel: Inferring
    values: dict[str, Any] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    def call(self) -> tuple[list[Any], dict[str, Any]]:
        parameters, keywords = self.kernel._parameters.values(), dict(self.values)
        first = [keywords.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return first, keywords


def read_plain_inputs(kernel: Inferring, words: Sequence[str]) -> PlainInputs:
    """Named words are taken first. The others fill, in order, the parameters that are left."""
    found, parameters = PlainInputs(kernel), kernel._parameters
    reminder = f"\n  {kernel.__wrapped__.__name__}({', '.join(parameters)})"
    for name, word in sorted(map(split_name, words), key=lambda pair: pair[0] is None):
        left = [other for other in parameters if other not in found.values]
        if name not in (None, *left) or not left:
            raise UsageError(f"{name or word} is no parameter, or is one input too many{reminder}")
        path, member = split_member(word)
        if (number := number_in(word)) is not None:
            found.values[name or left[0]] = number
        elif not os.path.exists(path) and (word == "None" or word[:1] in "([\"'"):
            found.values[name or left[0]] = _literal(word)
        else:
            found.files.append(path)
            data = read_data(path)
            if isinstance(data, dict) and not (name or member) and data.keys() & left:
                found.values |= {key: _argument(data[key]) for key in left if key in data}
                continue
            if isinstance(data, dict):
                data = member_of(data, member, name or left[0], path)
            found.values[name or left[0]] = _argument(data)
    missing = [n for n, p in parameters.items() if n not in found.values and p.default is p.empty]
    if missing:
        raise UsageError(f"nothing is given for {', '.join(missing)}{reminder}")
    return found


def _literal(word: str) -> Any:
    try:
        return ast.literal_eval(word)
    except (SyntaxError, ValueError):
        raise UsageError(f"{word!r} is neither a file nor a Python literal") from None


def _argument(data: Any) -> Any:
    cells = data if isinstance(data, np.ndarray) else data.toarray()
    return cells if cells.ndim else cells[()]
