"""sureloop cache: show where compiled kernels are kept and how much they take, or remove them."""

import argparse

from sureloop.build import cache_size
from sureloop.build.cache_folders import cache_folder, writable_folder
from sureloop.cli.status import Status, UsageError


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove every entry")


def execute(arguments: argparse.Namespace) -> Status:
    limit = cache_size.limit() // cache_size.MEGABYTE
    for folder in dict.fromkeys((writable_folder(), cache_folder())):
        try:
            if arguments.clear and cache_size.entries(folder):
                cache_size.clear(folder)
            entries = cache_size.entries(folder)
        except OSError as error:
            verb = "clear" if arguments.clear else "read"
            raise UsageError(f"cannot {verb} {folder}: {error.strerror}") from None
        used = sum(entry.size for entry in entries) / cache_size.MEGABYTE
        if entries or folder == writable_folder():
            print(f"{folder}: {len(entries)} entries, {used:.1f} MB of {limit} MB")
    return Status.HOLDS
