"""The option `--size NAME=NUMBER`."""

import argparse
from collections.abc import Sequence

from sureloop.capture.signature import Signature
from sureloop.cli.inputs import split_name
from sureloop.cli.status import UsageError
from sureloop.language.sizes import SIZE_LIMIT


def declare_sizes(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--size", action="extend", nargs="+", default=[], metavar="NAME=NUMBER", help=purpose
    )


def size_names(signature: Signature) -> list[str]:
    counts = [p.name for p in signature.parameters if not p.intent and p.type.is_integer]
    return [*signature.sizes, *counts]


def read_sizes(words: Sequence[str], signature: Signature) -> dict[str, int]:
    known, sizes = size_names(signature), {}
    for word in words:
        name, value = split_name(word)
        if name not in known:
            raise UsageError(f"--size {word} should be NAME=NUMBER, for one of: {', '.join(known)}")
        if not value.isdecimal() or len(value) > 20 or int(value) >= SIZE_LIMIT:
            raise UsageError(f"--size {word} needs a whole number below 2**48")
        sizes[name] = int(value)
    return sizes
