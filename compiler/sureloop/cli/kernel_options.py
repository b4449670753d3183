"""The options that say which kernels a library has: files, where they import from, schedules."""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sureloop.api.schedule import Schedule
from sureloop.build import schedule_files
from sureloop.build.cache import CacheError
from sureloop.cli.kernel_files import Imports, Kernels, load_kernels
from sureloop.cli.status import UsageError


class Loaded(NamedTuple):
    """`files` also has the helpers that were imported, and the schedules."""

    kernels: Kernels
    files: list[Path]


def declare_kernel_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="a Python file")
    repeated = partial(parser.add_argument, action="append", default=[], type=Path)
    repeated("--import-path", metavar="DIR", help="another folder that the files may import from")
    repeated("--schedule", metavar="JSON", help="a saved schedule, for the kernel that it names")


def read_kernel_files(arguments: argparse.Namespace) -> Loaded:
    imports = Imports(arguments.import_path)
    kernels = _with_schedules(load_kernels(arguments.files, imports), arguments.schedule)
    return Loaded(kernels, [*arguments.files, *imports.helpers, *arguments.schedule])


def _with_schedules(kernels: Kernels, files: list[Path]) -> Kernels:
    kernels, taken = list(kernels), dict[str, Path]()
    for file in dict.fromkeys(files):
        try:
            name = schedule_files.kernel_named(file)
            places = [n for n, (_, k) in enumerate(kernels) if k.__wrapped__.__name__ == name]
            if not places:
                raise ValueError(f"{file} is a schedule for {name}, and there is no such kernel")
            if taken.setdefault(name, file) != file:
                raise ValueError(f"{taken[name]} and {file} are both schedules for {name}")
            for place in places:
                own, kernel = kernels[place]
                kernels[place] = own, Schedule.load(getattr(kernel, "_kernel", kernel), file)
        except CacheError:
            raise
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}") from None
        except ValueError as error:
            raise UsageError(str(error)) from None
    return kernels
