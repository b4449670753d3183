"""Reads the command line, runs one command, and turns its errors into an exit status."""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from sureloop.build.cache import CacheError
from sureloop.build.toolchain import ToolchainError
from sureloop.cli import (
    assistant,
    cache,
    check,
    emit,
    equiv,
    explain,
    lsp,
    prove,
    run,
    signature,
    test,
    tune,
)
from sureloop.cli.status import Status, UsageError
from sureloop.errors import CompileError, ContractError, GuardError, Refusal

_COMMANDS = {
    "check": check,
    "emit": emit,
    "prove": prove,
    "equiv": equiv,
    "test": test,
    "run": run,
    "signature": signature,
    "explain": explain,
    "tune": tune,
    "cache": cache,
    "lsp": lsp,
    "mcp": assistant,
}
_STATUSES = "Exit status: 0 it holds, 1 refuted or refused, 2 bad usage, 3 undecided."


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else list(words)
    if len(words) == 2 and words[0] == "bazel":
        from sureloop.cli import bazel_worker

        return bazel_worker.run(words[1], main)
    arguments = _parse(words)
    try:
        status: Status = arguments.execute(arguments)
        sys.stdout.flush()
        return status
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return Status.REFUSED
    except BrokenPipeError:
        # Otherwise Python complains when it flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UsageError, ToolchainError, CacheError) as error:
        return _fail(str(error), Status.BAD_USAGE)
    except (CompileError, ContractError, GuardError, MemoryError) as error:
        return _fail(str(error) or "out of memory", Status.REFUSED)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:
        # Python's own status would be 1, which says that the kernel is wrong.
        traceback.print_exc()
        return _fail("this is a fault in sureloop, and nothing was decided", Status.UNDECIDED)


def _fail(message: str, status: Status) -> Status:
    print(f"sureloop: error: {message}", file=sys.stderr)
    return status


def _parse(words: list[str]) -> argparse.Namespace:
    summary = "Checks Python loops over NumPy arrays, and compiles them into C++."
    parser = argparse.ArgumentParser("sureloop", description=summary, epilog=_STATUSES)
    folder = str(Path(__file__).absolute().parents[1] / "cmake")
    if words == ["--cmake-dir"]:  # argparse's own action for printing would wrap a long path
        print(folder)
        parser.exit()
    parser.add_argument("--cmake-dir", action="store_true", help="print the CMake package's folder")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        job = (module.__doc__ or "").partition(": ")[2]
        command = commands.add_parser(name, help=job, description=module.__doc__, epilog=_STATUSES)
        command.set_defaults(execute=module.execute)
        module.declare(command)
        if words[:1] == [name]:
            # Options may stand among the files, which a parser with subcommands does not allow.
            return command.parse_intermixed_args(words[1:])
    return parser.parse_args(words)
