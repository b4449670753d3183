"""The pinned Python interpreter, the hash-locked wheels that run on it, Lean, and the compilers."""

_RUN_MODULE = Label("//tools/bootstrap:run_module")
_SCRIPTS = [
    Label("//tools/bootstrap:{}.py".format(name))
    for name in ["compilers", "conda", "process", "pypi", "repositories", "store"]
]

def _fetch(repository_ctx):
    for label in _SCRIPTS + repository_ctx.attr.locks:
        repository_ctx.watch(label)
    command = [_RUN_MODULE, "tools.bootstrap.repositories", repository_ctx.attr.kind]
    if repository_ctx.attr.interpreter:
        command.append(repository_ctx.attr.interpreter)
    repository_ctx.report_progress("Installing locked packages")
    result = repository_ctx.execute(command, timeout = 3600)
    if result.return_code != 0:
        fail(result.stdout + result.stderr)
    repository_ctx.template("BUILD.bazel", repository_ctx.attr.build_file, executable = False)

_locked_repository = repository_rule(
    implementation = _fetch,
    doc = "A repository that tools/bootstrap/repositories.py fills from lock files.",
    attrs = {
        "build_file": attr.label(doc = "The repository's BUILD file.", mandatory = True),
        "interpreter": attr.label(doc = "The Python that wheels are installed for."),
        "kind": attr.string(doc = "What to install."),
        "locks": attr.label_list(doc = "The lock files whose change means a new fetch."),
    },
)

def _pinned_python(_module_ctx):
    python_locks = [
        Label("//tools/locks:python.linux-64.jsonl"),
        Label("//tools/locks:python.linux-aarch64.jsonl"),
    ]
    _locked_repository(
        name = "sureloop_python",
        kind = "python",
        build_file = Label(":python.BUILD.bazel"),
        locks = python_locks,
    )
    _locked_repository(
        name = "sureloop_pypi",
        kind = "pypi",
        build_file = Label(":pypi.BUILD.bazel"),
        interpreter = "@sureloop_python//:prefix/bin/python3.12",
        locks = python_locks + [Label("//tools/locks:pypi.txt")],
    )

pinned_python = module_extension(
    implementation = _pinned_python,
    doc = "Declares @sureloop_python and @sureloop_pypi.",
)

def _pinned_lean(_module_ctx):
    _locked_repository(
        name = "sureloop_lean",
        kind = "lean",
        build_file = Label(":lean.BUILD.bazel"),
        locks = [Label("//tools/locks:lean.linux-64.jsonl")],
    )

pinned_lean = module_extension(
    implementation = _pinned_lean,
    doc = "Declares @sureloop_lean. It is large, so only proof targets may refer to it.",
)

def _pinned_compilers(_module_ctx):
    for name, kind, build_file in [
        ("gcc_aarch64", "gcc_aarch64", "gcc"),
        ("gcc_x86_64", "gcc", "gcc"),
        ("mpi", "mpi", "mpi"),
        ("pinned_cuda", "cuda", "pinned_cuda"),
        ("qemu", "qemu", "qemu"),
    ]:
        _locked_repository(
            name = "sureloop_" + name,
            kind = kind,
            build_file = Label(":{}.BUILD.bazel".format(build_file)),
            locks = [Label("//tools/locks:{}.linux-64.jsonl".format(kind))],
        )

pinned_compilers = module_extension(
    implementation = _pinned_compilers,
    doc = "Declares the repositories behind //toolchains.",
)
