"""The C headers of the interpreter that the user's Python toolchain names."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

_PYTHON = Label("@rules_python//python:toolchain_type")

# Debian's pyconfig.h only includes the real one, from a folder that is named for the processor.
_COPY = """
import os, shutil, sys, sysconfig
folder = sysconfig.get_path("include")
if sys.version_info < (3, 11) or not os.path.exists(folder + "/Python.h"):
    sys.exit(f"sureloop: {sys.executable} is older than 3.11, or has no Python.h in {folder}. "
             "Install its headers, or name a cc_library of them with --@sureloop//:python_headers")
parent, name = os.path.split(folder)
for each in (folder, f"{parent}/{sysconfig.get_config_var('MULTIARCH')}/{name}"):
    if os.path.isdir(each):
        shutil.copytree(each, sys.argv[1], dirs_exist_ok=True, copy_function=shutil.copyfile)
"""

def _python_headers(ctx):
    runtime = ctx.toolchains[_PYTHON].py3_runtime
    files = runtime.files or depset()
    own = [file for file in files.to_list() if file.basename == "Python.h"]
    if own:
        folder = own[0].dirname
        headers = [file for file in files.to_list() if file.path.startswith(folder + "/")]
    else:
        copy = ctx.actions.declare_directory(ctx.label.name)
        ctx.actions.run(
            executable = runtime.interpreter or runtime.interpreter_path,
            arguments = ["-c", _COPY, copy.path],
            inputs = files,
            outputs = [copy],
            # The interpreter is this machine's, so no cache key describes it.
            execution_requirements = {"no-cache": "", "no-remote": ""},
            mnemonic = "PythonHeaders",
            use_default_shell_env = True,
        )
        folder, headers = copy.path, [copy]
    context = cc_common.create_compilation_context(headers = depset(headers), system_includes = depset([folder]))
    return [CcInfo(compilation_context = context)]

python_headers = rule(
    implementation = _python_headers,
    doc = "Takes them from the toolchain's files, or else asks its interpreter where they are.",
    toolchains = [_PYTHON],
)
