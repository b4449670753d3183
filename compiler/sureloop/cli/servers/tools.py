"""The MCP server. Each tool's docstring is what an assistant reads."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from sureloop.cli.servers import jobs, rewriting
from sureloop.cli.servers.children import Children, JobFailed
from sureloop.cli.status import UsageError

_INSTRUCTIONS = """sureloop compiles Python loops over NumPy arrays, and proves that they are safe.
Every tool imports the file that it is given, and so runs its code."""


def serve(seconds: float) -> None:
    server = MCPServer("sureloop", instructions=_INSTRUCTIONS, log_level="WARNING")
    children, saving = Children(seconds), threading.Lock()

    def run(job: Callable[..., Any], file: str, *arguments: Any) -> Any:
        try:
            return children.run(job, Path(file).absolute(), *arguments)
        except JobFailed as error:
            raise ToolError(str(error)) from None

    @server.tool()
    def check(file: str) -> dict[str, Any]:
        """The ledger of each kernel in a Python file, and each refusal with its witness and fix."""
        return dict(run(jobs.check, file))

    @server.tool()
    def explain(
        file: str, kernel: str, sizes: dict[str, int] | None = None, target: str = "cpu"
    ) -> dict[str, Any]:
        """A kernel's schedule on "cpu" or "cuda", its reasons, and its costs at these sizes."""
        return dict(run(jobs.explain, file, kernel, sizes or {}, target))

    @server.tool()
    def try_schedule(file: str, kernel: str, steps: str) -> dict[str, Any]:
        """The loops under steps of sl.Schedule, or why those are illegal. It saves nothing.

        Write the steps as in Python: tile("i", "j", 8, 8).parallel("i_outer")
        """
        return dict(run(jobs.try_schedule, file, kernel, steps))

    @server.tool()
    def equiv(file: str, first: str, second: str, reals: bool = False) -> dict[str, Any]:
        """Whether two kernels are the same function: proved, different or undecided.

        With `reals` it ignores rounding.
        """
        return dict(run(jobs.equiv, file, first, second, reals))

    @server.tool()
    def read_kernel(file: str, kernel: str) -> dict[str, Any]:
        """A kernel's source, and the file's revision, which rewrite_kernel needs."""
        return dict(run(rewriting.read_kernel, file, kernel))

    @server.tool()
    def rewrite_kernel(file: str, kernel: str, source: str, revision: str) -> dict[str, Any]:
        """Replaces a kernel's def by `source`, which has the same signature and decorators.

        The file is written only if it still checks, the two are proved to agree bit for bit, and
        it is still at the revision that read_kernel gave.
        """
        rewritten, verdict = run(rewriting.proved_rewrite, file, kernel, source, revision)
        try:
            with saving:
                rewriting.save(rewritten, revision)
        except UsageError as error:
            raise ToolError(str(error)) from None
        return {"verdict": verdict, "revision": rewritten.revision}

    server.run()
