"""What the commands of both servers share."""

import argparse
from contextlib import suppress
from importlib.util import find_spec

from sureloop.cli.status import UsageError


def declare_time_limit(parser: argparse.ArgumentParser, default: int) -> None:
    def seconds(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) <= 86400:
                return float(text)
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0, and at most 86400")

    meaning = f"the time limit of each request (default: {default})"
    parser.add_argument("--seconds", type=seconds, default=default, metavar="S", help=meaning)


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f'this command needs {module}; run pip install "sureloop[{extra}]"')
