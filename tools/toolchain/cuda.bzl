"""The machine's CUDA toolkit, if it has one."""

_WITHOUT_TOOLKIT = """\
# No nvcc was found. `//...` skips whatever depends on these.
[
    filegroup(
        name = name,
        target_compatible_with = ["@platforms//:incompatible"],
        visibility = ["//visibility:public"],
    )
    for name in ("files", "nvcc", "runtime")
]
"""

def _find_nvcc(repository_ctx):
    chosen = repository_ctx.getenv("CUDACXX")
    home = repository_ctx.getenv("CUDA_HOME") or "/usr/local/cuda"
    for name in [chosen] if chosen else ["nvcc", home + "/bin/nvcc"]:
        found = repository_ctx.path(name) if "/" in name else repository_ctx.which(name)
        if found:
            repository_ctx.watch(found)  # So that installing or replacing it is noticed.
            if found.exists:
                return found
    return None

def _output_of(repository_ctx, command):
    result = repository_ctx.execute(command)
    if result.return_code != 0:
        fail("{} failed:\n{}{}".format(command[0], result.stdout, result.stderr))
    return result.stdout + result.stderr

def _folder_with(repository_ctx, plan, flag, name):
    for word in plan.split('"'):
        if word.startswith(flag) and repository_ctx.path(word[2:]).get_child(name).exists:
            return repository_ctx.path(word[2:])
    return None

def _toolkit(repository_ctx):
    repository_ctx.getenv("PATH")
    nvcc = _find_nvcc(repository_ctx)
    if not nvcc:
        repository_ctx.file("BUILD.bazel", _WITHOUT_TOOLKIT, executable = False)
        return

    # The script is an input of every compilation, so another version builds them again.
    version = _output_of(repository_ctx, [nvcc, "--version"]).splitlines()[-1]
    quoted = str(nvcc).replace("'", "'\\''")
    repository_ctx.file("nvcc.sh", "#!/bin/sh\n# {}\nexec '{}' \"$@\"\n".format(version, quoted))

    # nvcc may be a wrapper, so ask it where its toolkit is. Debian's is on the compiler's own paths.
    plan = _output_of(repository_ctx, [nvcc, "--dryrun", "-x", "cu", "-c", "/dev/null"])
    for link, flag, name in [("include", "-I", "cuda_runtime.h"), ("lib", "-L", "libcudart_static.a")]:
        folder = _folder_with(repository_ctx, plan, flag, name)
        if folder:
            repository_ctx.symlink(folder, link)
    repository_ctx.template("BUILD.bazel", Label(":cuda.BUILD.bazel"), executable = False)

_cuda_toolkit = repository_rule(
    implementation = _toolkit,
    doc = "Holds :nvcc and :runtime. They are incompatible with every platform if there is no nvcc.",
    configure = True,
)

def _local_cuda(_module_ctx):
    _cuda_toolkit(name = "sureloop_cuda")

local_cuda = module_extension(implementation = _local_cuda, doc = "Declares @sureloop_cuda.")
