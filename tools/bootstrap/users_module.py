"""What the module in the working directory asks of Bazel, which bazelw must not replace unasked."""

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def workspace_root(start: Path) -> Path | None:
    return next((p for p in (start, *start.parents) if (p / "MODULE.bazel").is_file()), None)


def other_bazel(root: Path, pinned: str) -> str | None:
    """The version that `.bazelversion` names, unless the pinned one is that, as it is for `7.x`."""
    file = root / ".bazelversion"
    words = file.read_text("utf-8-sig", "replace").split() if file.is_file() else []
    return words[0] if words and words[0] not in (pinned, *_wildcards(pinned)) else None


def unmet_requests(root: Path, available: Mapping[str, str]) -> list[str]:
    """What only a registry can give, if the modules on disk have these versions."""
    try:
        calls = list(_calls(root, "MODULE.bazel"))
        overrides = {
            given["module_name"]: (function, given)
            for function, given in calls
            if function.endswith("_override")
        }
        unmet = [
            f"a {kind} of {name}" for name, (kind, _) in overrides.items() if name in available
        ]
        for name, (function, given) in overrides.items():
            if name in ("sureloop", *available):
                continue
            if function == "local_path_override":
                own = _calls(root / given["path"], "MODULE.bazel")
                calls += (call for call in own if not call[1].get("dev_dependency"))
            else:
                unmet.append(f"the dependencies of {name}")
        for given in (given for function, given in calls if function == "bazel_dep"):
            name, version = given["name"], given.get("version", "")
            is_there = name in available and version in ("", available[name])
            if name not in overrides and not is_there:
                unmet.append(f"{name} {version}".strip())
    except (OSError, SyntaxError, ValueError, KeyError):
        return ["modules that only Bazel can work out"]
    return list(dict.fromkeys(unmet))


def _wildcards(version: str) -> list[str]:
    return [re.sub(r"\..*", ending, version) for ending in (".x", ".*")]


def _calls(root: Path, file: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those that ask for modules, with their keyword arguments. Starlark parses as Python."""
    for node in ast.walk(ast.parse((root / file).read_bytes())):
        match node:
            case ast.Call(ast.Name("include"), [label]):
                yield from _calls(root, ast.literal_eval(label).replace(":", "/").lstrip("/"))
            case ast.Call(ast.Name(name)) if name == "bazel_dep" or name.endswith("_override"):
                wanted = "name", "version", "module_name", "dev_dependency", "path"
                given = (each for each in node.keywords if each.arg in wanted)
                yield name, {str(each.arg): ast.literal_eval(each.value) for each in given}
