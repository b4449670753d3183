"""Runs a job in a child process, which starts with the compiler already imported."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from sureloop.cli.status import UsageError
from sureloop.errors import CompileError

Result = TypeVar("Result")


class JobFailed(Exception):
    """Its message is for the user."""


class Children:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.context = seconds, multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(["sureloop.cli.main", "sureloop.api.equivalence"])

    def run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        ours, theirs = self.context.Pipe(duplex=False)
        child = self.context.Process(target=_work, args=(theirs, job, arguments))
        with ours:
            with theirs:
                child.start()
            assert child.pid
            try:
                if not ours.poll(self.seconds):
                    raise JobFailed(
                        f"it was stopped after {self.seconds:g} s; --seconds sets that limit"
                    )
                outcome: Result | JobFailed = ours.recv()
            except EOFError:
                raise JobFailed("the process that imported the file ended early") from None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.kill()
                child.join()
        if isinstance(outcome, JobFailed):
            raise outcome
        return outcome


def _work(pipe: Connection, job: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    os.setsid()  # so that what it starts is stopped with it
    # Standard input and output carry the protocol.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        outcome = job(*arguments)
    except (JobFailed, UsageError, CompileError) as error:
        outcome = JobFailed(str(error))
    except Exception:
        outcome = JobFailed(f"this is a fault in sureloop\n{traceback.format_exc()}")
    pipe.send(outcome)
