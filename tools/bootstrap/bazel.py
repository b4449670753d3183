"""Installs Bazel and its rule modules if need be, then becomes Bazel."""

import os
import shlex
import shutil
import sys
import time
from pathlib import Path

from tools.bootstrap import conda, debian, debian_rules, users_module
from tools.bootstrap.process import SetupError, exit_on_setup_error, note
from tools.bootstrap.store import ROOT, install_once, store_folder

_YEAR = 365 * 24 * 3600
# The machine's certificate authorities, which the pinned JDK would not otherwise trust.
_TRUST_STORES = Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts")


def compiler_environment() -> dict[str, str]:
    """Returns the variables that point Bazel and the tests at this machine's C++ compiler."""
    if chosen := os.environ.get("CXX"):
        if not shutil.which(shlex.split(chosen)[0]):
            raise SetupError(f"CXX is {chosen!r}, and there is no such program.")
    elif not (chosen := next(filter(shutil.which, ("c++", "g++", "clang++")), None)):
        raise SetupError(
            "the build needs a C++20 compiler, and PATH has none. Install g++ or clang."
        )
    variables = {} if chosen == "c++" else {"CXX": chosen}
    # Bazel looks only for $CC or gcc.
    if "CC" not in os.environ and not shutil.which("gcc"):
        variables["CC"] = "clang" if shutil.which("clang") else "cc"
    return variables


def require_pinned_version(workspace: Path | None) -> None:
    pinned = (ROOT / ".bazelversion").read_text().strip()
    if workspace and (other := users_module.other_bazel(workspace, pinned)):
        raise SetupError(
            f"{workspace / '.bazelversion'} asks for Bazel {other}, and bazelw is Bazel {pinned}. "
            "Run your own bazel or bazelisk; the rules need no other set-up."
        )


def module_options(workspace: Path | None) -> list[str]:
    """Returns the options that say where rule modules come from; none means the registry."""
    source = os.environ.get("SURELOOP_RULES") or "auto"
    if source not in ("auto", "debian", "registry"):
        raise SetupError(f"SURELOOP_RULES is {source!r}; it must be auto, debian or registry.")
    if source == "registry" or (source == "auto" and not debian.is_debian()):
        return []
    versions = {name: module.version for name, module in debian_rules.MODULES.items()}
    if unmet := users_module.unmet_requests(workspace, versions) if workspace else []:
        lack = f"MODULE.bazel needs {', '.join(unmet)}, which Debian's modules do not have."
        if source == "debian":
            raise SetupError(f"{lack} Set SURELOOP_RULES=registry.")
        note(
            f"{lack} Using the Bazel registry. If this machine cannot reach it, put "
            "`common --registry=URL` for a mirror in .bazelrc. SURELOOP_RULES=registry hides this."
        )
        return []
    try:
        return debian_rules.bazel_options()
    except SetupError as error:
        if source == "debian":
            raise
        note(f"{error}\nUsing the Bazel registry; SURELOOP_RULES=registry skips this attempt.")
        return []


def keep_dated_ahead(install_base: Path) -> None:
    """Bazel calls its installation corrupt unless every file is dated nine years ahead."""
    now = time.time()
    if install_base.stat().st_mtime < now + 9.5 * _YEAR:
        # The folder goes last, so an interrupted pass is repeated.
        for path in (*install_base.rglob("*"), install_base):
            os.utime(path, (now, now + 10 * _YEAR))


def bazel_command() -> list[str]:
    workspace = users_module.workspace_root(Path.cwd())
    require_pinned_version(workspace)
    options = module_options(workspace)
    prefix = conda.environment("bazel")
    (install_base,) = filter(Path.is_dir, (prefix / "share" / "bazel" / "install").iterdir())
    keep_dated_ahead(install_base)
    # A startup option cannot carry these, and not every command accepts them; `common` does both.
    rc = "".join(f"common {shlex.quote(option)}\n" for option in options)
    rc_folder = install_once("bazelrc", rc, lambda folder: (folder / "bazelrc").write_text(rc))
    return [
        # conda's `bazel` is a wrapper that splits arguments at spaces.
        str(prefix / "bin" / "bazel-real"),
        f"--server_javabase={prefix / 'lib' / 'jvm'}",
        *(f"--host_jvm_args=-Djavax.net.ssl.trustStore={p}" for p in _TRUST_STORES if p.is_file()),
        f"--install_base={install_base}",
        f"--output_user_root={store_folder() / 'output'}",
        f"--bazelrc={rc_folder / 'bazelrc'}",
    ]


def main() -> None:
    environment = os.environ | compiler_environment()
    program, *startup_options = bazel_command()
    # Bazel takes --version only as its sole argument.
    if sys.argv[1:] == ["--version"]:
        startup_options = []
    os.execve(program, [program, *startup_options, *sys.argv[1:]], environment)


if __name__ == "__main__":
    with exit_on_setup_error():
        main()
