"""Fetches packages of a Debian suite from the machine's own mirror."""

import platform
import shutil
from pathlib import Path

from tools.bootstrap.process import SetupError, run
from tools.bootstrap.store import install_once

SUITE = "forky"

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def is_debian() -> bool:
    return shutil.which("apt-get") is not None and _os_release().get("ID") == "debian"


def apt_get(folder: Path, *words: str) -> None:
    """Runs apt on state of its own, so it needs no root and leaves the machine's alone."""
    if not is_debian():
        raise SetupError("Debian's packages are fetched with apt, on Debian only.")
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "archives" / "partial").mkdir(parents=True)
    (folder / "no-sources").mkdir()
    (folder / "installed").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} {SUITE} main\n")
    apt = [
        "apt-get",
        f"-oDir::Etc::SourceList={folder / 'sources.list'}",
        f"-oDir::Etc::SourceParts={folder / 'no-sources'}",
        f"-oDir::State::Lists={folder / 'lists'}",
        f"-oDir::Cache={folder}",
        f"-oDir::State::status={folder / 'installed'}",
        "-oAcquire::Languages=none",
        "-oAcquire::Retries=3",
    ]
    run(*apt, "-oAPT::Update::Error-Mode=any", "update")
    run(*apt, *words, cwd=folder)


def programs(package: str, *paths: str) -> Path:
    """A folder that starts these programs of /usr, with the suite's own C library."""

    def fill(folder: Path) -> None:
        options = "--download-only", "--no-install-recommends", "--yes"
        apt_get(folder / "apt", "install", *options, package)
        for archive in (folder / "apt" / "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", archive, folder / "root")
        shutil.rmtree(folder / "apt")
        libraries = folder / "root/usr/lib/x86_64-linux-gnu"
        loader = f'"{libraries}/ld-linux-x86-64.so.2" --library-path "{libraries}"'
        if not (libraries / "ld-linux-x86-64.so.2").exists():  # they are linked statically
            loader = ""
        for path in paths:
            starter = folder / Path(path).name
            starter.write_text(f'#!/bin/sh\nexec {loader} "{folder}/root/usr/{path}" "$@"\n')
            starter.chmod(0o755)

    return install_once(package, f"{SUITE} {paths}", fill)


def program(package: str, path: str) -> Path:
    """Debian's build, or on another system the one that is installed."""
    name = Path(path).name
    if is_debian():
        return programs(package, path) / name
    if found := shutil.which(name) or shutil.which(f"/usr/{path}"):
        return Path(found)
    raise SetupError(f"this check needs {name}. Install it (Ubuntu: {package}).")


def _mirror() -> str:
    """Returns the mirror from which this machine gets Debian itself."""
    suites = {_os_release().get("VERSION_CODENAME"), "stable", "testing", "unstable", "sid"}
    sources = run("apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)")
    mirrors = [line.split(" ", 1) for line in sources.splitlines()]
    # Other vendors name their suites alike, so prefer a mirror with Debian's usual path.
    mirrors.sort(key=lambda source: not source[1].endswith("/debian/"))
    for suite, mirror in mirrors:
        if suite in suites:
            return mirror
    raise SetupError("apt's sources name no Debian mirror.")


def _os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}
