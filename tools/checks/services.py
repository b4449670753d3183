"""Servers that a check starts on loopback, and stops."""

import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tools.bootstrap import debian
from tools.bootstrap.process import SetupError

_START_SECONDS = 60
_NGINX = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
  access_log off; log_not_found off;
  client_body_temp_path tmp; proxy_temp_path tmp;
  fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {{
    listen 127.0.0.1:{port};
    root data; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
  }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def running(command: Sequence[str | Path], folder: Path, port: int | None) -> Iterator[None]:
    """Once it listens on the port, if it has one."""
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while port and not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SetupError(f"{command[0]} did not start to listen on port {port}.")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def webdav_cache(folder: Path) -> Iterator[str]:
    """Gives the URL for --remote_cache. conda-forge's nginx lacks WebDAV, so it is not used."""
    port, nginx = free_port(), debian.program("nginx", "sbin/nginx")
    (folder / "data").mkdir(parents=True)
    (folder / "nginx.conf").write_text(_NGINX.format(port=port))
    command = [nginx, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    with running(list(map(str, command)), folder, port):
        yield f"http://127.0.0.1:{port}"
