"""Installs hash-locked conda-forge packages with py-rattler."""

import asyncio
import json
import os
import platform
import sys
from pathlib import Path
from typing import TypedDict

from tools.bootstrap.process import SetupError
from tools.bootstrap.pypi import host_packages
from tools.bootstrap.store import DOWNLOADS, LOCKS, install_once, store_folder

CHANNEL = os.environ.get("SURELOOP_CONDA_CHANNEL") or "conda-forge"
SUBDIRS = {("Linux", "x86_64"): "linux-64", ("Linux", "aarch64"): "linux-aarch64"}


class LockedPackage(TypedDict):
    path: str  # below the channel: SUBDIR/NAME-VERSION-BUILD.conda
    sha256: str
    noarch_python: bool


def lock_path(name: str, subdir: str) -> Path:
    return LOCKS / f"{name}.{subdir}.jsonl"


def read_lock(name: str) -> str:
    host = (platform.system(), platform.machine())
    lock = lock_path(name, SUBDIRS.get(host, "unknown"))
    if not lock.exists():
        raise SetupError(
            f"there is no pinned {name} for {' '.join(host)}; see docs/guides/bazel.md#build-hosts."
        )
    return lock.read_text()


def make_rattler_importable() -> None:
    sys.path.insert(1, str(host_packages("rattler")))


def channel_url() -> str:
    make_rattler_importable()
    import rattler

    return str(rattler.Channel(CHANNEL).base_url)


def install(name: str, prefix: Path, written_prefix: str | None = None) -> None:
    """Installs a lock in `prefix`. Files that name their prefix get `written_prefix`, if given."""
    packages: list[LockedPackage] = [json.loads(line) for line in read_lock(name).splitlines()]
    channel = channel_url()
    import rattler
    from rattler.exceptions import InstallerError

    def record(package: LockedPackage) -> rattler.RepoDataRecord:
        subdir, file = package["path"].split("/")
        stem = file.removesuffix(".conda").removesuffix(".tar.bz2")
        package_name, version, build = stem.rsplit("-", 2)
        described = rattler.PackageRecord(
            package_name,
            version,
            rattler.BuildString(build),
            build_number=0,
            subdir=subdir,
            noarch="python" if package["noarch_python"] else None,
            sha256=bytes.fromhex(package["sha256"]),
        )
        own = (DOWNLOADS / file).absolute()
        url = own.as_uri() if own.exists() else channel + package["path"]
        return rattler.RepoDataRecord(described, file, url, channel)

    try:
        asyncio.run(
            rattler.install(
                [record(package) for package in packages],
                prefix,
                cache_dir=store_folder() / "conda-packages",
                show_progress=False,
                alternative_target_prefix=written_prefix,
                # A new link changes a file's ctime, and Bazel 9 then fetches its repository again.
                config=rattler.Config.from_toml("allow-hard-links = false"),
            )
        )
    except InstallerError as error:
        raise SetupError(f"could not install {name} from {CHANNEL}: {error}") from error


def environment(name: str) -> Path:
    """Returns a prefix in the store that holds the packages of a lock."""
    return install_once(name, read_lock(name), lambda prefix: install(name, prefix))
