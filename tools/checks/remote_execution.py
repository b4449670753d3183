"""Runs `bazel test` by remote execution, on a BuildGrid that it starts on loopback.

python -m tools.checks.remote_execution [TARGET...]
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.bootstrap import conda, debian
from tools.bootstrap.process import exit_on_setup_error, run
from tools.bootstrap.pypi import install_wheels
from tools.bootstrap.store import LOCKS, ROOT, install_once
from tools.checks.services import free_port, running

_TARGETS = ["//tests/library:awkward_test"]
_BUILDBOX_PROGRAMS = "buildbox-casd", "buildbox-run-hosttools", "buildbox-worker"
_MIGRATE = """
import sys
from alembic import command, config
settings = config.Config()
settings.set_main_option("script_location", "buildgrid:server/sql/alembic")
settings.set_main_option("sqlalchemy.url", sys.argv[1])
command.upgrade(settings, "head")
"""
_SERVER = """
server: [!channel {{address: "127.0.0.1:{port}", insecure-mode: true}}]
authorization: {{method: none}}
monitoring: {{enabled: false}}
thread-pool-size: 300
connections: [!sql-connection &database {{connection-string: "{database}"}}]
storages: [!disk-storage &blobs {{path: "{folder}/blobs"}}]
caches: [!lru-action-cache &results {{storage: *blobs, max-cached-refs: 10000}}]
schedulers: [!sql-scheduler &queue {{sql: *database, action-cache: *results, storage: *blobs}}]
instances:
  - name: ""
    services:
      - !action-cache {{cache: *results}}
      - !execution {{scheduler: *queue}}
      - !cas {{storage: *blobs}}
      - !bytestream {{storage: *blobs}}
"""


def _buildgrid() -> Path:
    lock = LOCKS / "buildgrid.txt"

    def fill(prefix: Path) -> None:
        conda.install("python", prefix)
        install_wheels(prefix / "bin" / "python", lock, "--ignore-installed")

    return install_once("buildgrid", conda.read_lock("python") + lock.read_text(), fill) / "bin"


@contextmanager
def _database(folder: Path) -> Iterator[str]:
    """PostgreSQL refuses to run as root, so there it runs as nobody, from a folder open to them."""
    port, programs, data = free_port(), folder / "prefix" / "bin", folder / "data"
    conda.install("postgresql", programs.parent)
    data.mkdir()
    user = []
    if os.geteuid() == 0:
        user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        folder.parent.chmod(0o711)
        run("chown", "nobody", data)
    run(*user, programs / "initdb", "--auth=trust", "--username=grid", data, cwd=data)
    options = "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"
    with running([*user, programs / "postgres", "-D", data, *options], data, port):
        yield f"postgresql://grid@127.0.0.1:{port}/postgres"


@contextmanager
def grid(folder: Path) -> Iterator[str]:
    """Gives the address for --remote_executor."""
    server, port, local_port = _buildgrid(), free_port(), free_port()
    workers = debian.programs("buildbox", *(f"bin/{name}" for name in _BUILDBOX_PROGRAMS))
    remote, local = f"http://127.0.0.1:{port}", f"127.0.0.1:{local_port}"
    with ExitStack() as stack:
        database = stack.enter_context(_database(folder / "database"))
        run(server / "python", "-c", _MIGRATE, database)
        (folder / "server.yml").write_text(
            _SERVER.format(port=port, database=database, folder=folder)
        )
        stack.enter_context(
            running([server / "bgd", "server", "start", "server.yml"], folder, port)
        )
        # Actions are staged under the store, and are lost if its path is relative.
        store = [
            f"--cas-remote={remote}",
            f"--bind={local}",
            "--log-level=error",
            f"{folder}/store",
        ]
        stack.enter_context(running([workers / "buildbox-casd", *store], folder, local_port))
        worker: list[str | Path] = [workers / "buildbox-worker", "--log-level=error"]
        worker += [f"--bots-remote={remote}", f"--cas-remote=http://{local}"]
        worker += [f"--buildbox-run={workers / 'buildbox-run-hosttools'}"]
        worker += [f"--concurrent-jobs={len(os.sched_getaffinity(0))}", "worker"]
        stack.enter_context(running(worker, folder, None))
        yield f"grpc://127.0.0.1:{port}"


def main() -> int:
    with TemporaryDirectory(prefix="sureloop-grid-") as name, grid(Path(name)) as executor:
        bazel = [str(ROOT / "tools" / "bazelw"), f"--output_base={name}/output"]
        # With no other strategy, an action that cannot run remotely fails the build.
        options = [f"--remote_executor={executor}", "--spawn_strategy=remote", "--symlink_prefix=/"]
        # A connection carries 100 calls, and the server refuses more than it has threads for.
        options += "--remote_max_connections=1", "--verbose_failures"
        try:
            return subprocess.call(
                [*bazel, "test", *options, *(sys.argv[1:] or _TARGETS)], cwd=ROOT
            )
        finally:
            subprocess.call([*bazel, "clean", "--expunge", "--symlink_prefix=/"], cwd=ROOT)


if __name__ == "__main__":
    with exit_on_setup_error():
        sys.exit(main())
