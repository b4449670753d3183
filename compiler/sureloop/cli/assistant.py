"""sureloop mcp: serve checks, schedules and proved rewrites to an assistant, over standard I/O."""

import argparse

from sureloop.cli.servers.options import declare_time_limit, require_extra
from sureloop.cli.status import Status


def declare(parser: argparse.ArgumentParser) -> None:
    declare_time_limit(parser, 120)


def execute(arguments: argparse.Namespace) -> Status:
    require_extra("mcp", "mcp")
    from sureloop.cli.servers.tools import serve

    serve(arguments.seconds)
    return Status.HOLDS
