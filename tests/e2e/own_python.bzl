"""A toolchain for the interpreter that DOWNSTREAM_PYTHON names. It needs NumPy 2."""

_BUILD = """
load("@rules_python//python:defs.bzl", "py_runtime", "py_runtime_pair")

py_runtime(name = "runtime", interpreter_path = {}, python_version = "PY3")
py_runtime_pair(name = "pair", py3_runtime = ":runtime")
toolchain(name = "toolchain", toolchain = ":pair", toolchain_type = "@rules_python//python:toolchain_type")
"""

def _own_python(repository_ctx):
    python = repository_ctx.getenv("DOWNSTREAM_PYTHON") or repository_ctx.which("python3")
    repository_ctx.file("BUILD.bazel", _BUILD.format(repr(str(python))))

own_python = repository_rule(implementation = _own_python)
