"""The command line as a persistent worker of Bazel's, which keeps its cache between actions.

Bazel does not put a worker in a sandbox. So each request runs in a child process, in a folder that
has links to its declared inputs and nothing else, and a helper that `deps` lacks is not found.
"""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Command = Callable[[Sequence[str]], int]

# `bazel clean` removes it.
_STATE = Path("bazel-out", "_sureloop")


def run(word: str, command: Command) -> int:
    """Serves requests. Where Bazel uses no worker, the word is `@` and a file of arguments."""
    if word != "--persistent_worker":
        words = Path(word.removeprefix("@")).read_text("utf-8").splitlines()
        with tempfile.TemporaryDirectory(prefix="sureloop-") as cache:
            os.environ["SURELOOP_CACHE"] = cache
            return command(words)
    import sureloop.api.libraries  # noqa: F401  (once, and not in each child)

    for line in sys.stdin.buffer:
        request = json.loads(line)
        status, output = _answer(request, command)
        answer = {"exitCode": status, "output": output, "requestId": request.get("requestId", 0)}
        print(json.dumps(answer), flush=True)
    return 0


def _answer(request: dict[str, Any], command: Command) -> tuple[int, str]:
    words = request["arguments"]
    # Ledgers in the cache hold paths, so an action always gets the same folder.
    root = _STATE / hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    for path in (each["path"] for each in request.get("inputs", ())):
        if ".runfiles/" not in path:  # The compiler has found its own files.
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).symlink_to(Path(path).absolute())
    try:
        status, output = _in_child(root, words, command)
        for file in list((root / "bazel-out").rglob("*")) if status == 0 else ():
            if file.is_file() and not file.is_symlink():
                file.relative_to(root).parent.mkdir(parents=True, exist_ok=True)
                file.replace(file.relative_to(root))
        return status, output
    finally:
        shutil.rmtree(root)


def _in_child(root: Path, words: Sequence[str], command: Command) -> tuple[int, str]:
    """Whatever the user's files do to the process ends with it."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            log.seek(0)
            return status, log.read()
        status = 1
        try:
            # The worker's own streams carry the protocol.
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            os.environ["SURELOOP_CACHE"] = str((_STATE / "cache").absolute())
            os.chdir(root)
            status = command([*words, "--incremental"])
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
