"""sureloop lsp: serve refusals, facts and fixes to an editor, over standard input and output."""

import argparse

from sureloop.cli.servers.options import declare_time_limit, require_extra
from sureloop.cli.status import Status


def declare(parser: argparse.ArgumentParser) -> None:
    declare_time_limit(parser, 30)
    # VS Code's client adds it.
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)


def execute(arguments: argparse.Namespace) -> Status:
    require_extra("lsp", "pygls")
    from sureloop.cli.servers.editor import serve

    serve(arguments.seconds)
    return Status.HOLDS
