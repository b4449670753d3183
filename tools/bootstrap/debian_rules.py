"""Bazel's rule modules as Debian ships them, for builds that do not use the Bazel registry."""

import shutil
from pathlib import Path
from typing import NamedTuple

from tools.bootstrap.debian import SUITE, apt_get
from tools.bootstrap.process import SetupError, run
from tools.bootstrap.store import install_once


class RuleModule(NamedTuple):
    package: str
    version: str


MODULES = {
    "bazel_features": RuleModule("bazel-features", "1.11.0"),
    "bazel_skylib": RuleModule("bazel-skylib", "1.9.1"),
    "platforms": RuleModule("bazel-platforms", "0.0.10"),
    "rules_cc": RuleModule("bazel-rules-cc", "0.0.11"),
    "rules_java": RuleModule("bazel-rules-java", "7.6.5"),
    "rules_license": RuleModule("bazel-rules-license", "0.0.7"),
    "rules_proto": RuleModule("bazel-rules-proto", "6.0.0"),
    "rules_python": RuleModule("bazel-rules-python", "0.22.1"),
}
# Bazel's built-in module depends on these, but no C++ or Python target uses them.
_UNUSED_MODULES = ("apple_support", "buildozer", "protobuf", "zlib")
_COVERAGE_REPOSITORY = "bazel_tools~remote_coverage_tools_extension~remote_coverage_tools"
_PLACEHOLDER_FILES = {
    **{f"{name}/MODULE.bazel": f'module(name = "{name}")\n' for name in _UNUSED_MODULES},
    # `bazel mod` evaluates this extension.
    "buildozer/BUILD.bazel": "",
    "buildozer/buildozer_binary.bzl": (
        'nothing = repository_rule(lambda repository: repository.file("BUILD.bazel"))\n'
        'buildozer_binary = module_extension(lambda _: nothing(name = "buildozer_binary"))\n'
    ),
    # `bazel query` follows every test's edges to the coverage tools.
    "coverage/REPO.bazel": "",
    "coverage/BUILD.bazel": (
        'package(default_visibility = ["//visibility:public"])\n'
        'filegroup(name = "coverage_report_generator")\n'
        'filegroup(name = "lcov_merger")\n'
    ),
}


def bazel_options() -> list[str]:
    """Returns the options with which Bazel resolves every module from disk."""
    folder = install_once("rules", repr((SUITE, MODULES, _PLACEHOLDER_FILES)), _fill)
    return [
        f"--registry={(folder / 'empty-registry').as_uri()}",
        "--lockfile_mode=off",
        # The default WORKSPACE would download rules of its own.
        "--noenable_workspace",
        f"--override_repository={_COVERAGE_REPOSITORY}={folder / 'coverage'}",
        *(f"--override_module={name}={folder / name}" for name in (*MODULES, *_UNUSED_MODULES)),
    ]


def check_version(module: RuleModule, debian_version: str) -> None:
    """Bazel ignores the version of an overridden module, so it is checked here."""
    upstream = debian_version.split(":")[-1].rsplit("-", 1)[0].split("+")[0]
    if upstream != module.version:
        raise SetupError(
            f"Debian {SUITE} has {module.package} {upstream}, but this build is pinned to "
            f"{module.version} in tools/bootstrap/debian_rules.py."
        )


def _fill(folder: Path) -> None:
    downloads = folder / "downloads"
    apt_get(downloads, "download", *(module.package for module in MODULES.values()))
    for name, module in MODULES.items():
        (archive,) = downloads.glob(f"{module.package}_*.deb")
        check_version(module, run("dpkg-deb", "--field", archive, "Version").strip())
        run("dpkg-deb", "--extract", archive, downloads / name)
        (module_file,) = (downloads / name).glob("usr/share/bazel/*/*/MODULE.bazel")
        module_file.parent.rename(folder / name)
    shutil.rmtree(downloads)
    (folder / "empty-registry").mkdir()
    for path, text in _PLACEHOLDER_FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
