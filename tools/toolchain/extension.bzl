"""The pinned Python interpreter, the hash-locked wheels that run on it, Lean, and the compilers."""

_RUN_MODULE = Label("//tools/bootstrap:run_module")
_SCRIPTS = [
    Label("//tools/bootstrap:{}.py".format(name))
    for name in ["compilers", "conda", "downloads", "process", "pypi", "repositories", "store"]
]

# As in tools/bootstrap/store.py.
_DOWNLOADS = "sureloop-downloads/"

def _run(repository_ctx, module, *words):
    result = repository_ctx.execute([_RUN_MODULE, "tools.bootstrap." + module] + list(words), timeout = 3600)
    if result.return_code != 0:
        fail(result.stdout + result.stderr)
    return result.stdout.strip()

def _download(repository_ctx, file, url, block = True):
    return repository_ctx.download(url, _DOWNLOADS + file["name"], file["sha256"], allow_fail = True, block = block)

def _download_wheel(repository_ctx, file):
    # With no URL, Bazel looks only in its repository cache.
    if _download(repository_ctx, file, []).success:
        return True
    page = _DOWNLOADS + "page"
    if not repository_ctx.download(file["page"], page, allow_fail = True).success:
        return False
    url = _run(repository_ctx, "downloads", "link", file["name"], page, file["page"])
    return url != "" and _download(repository_ctx, file, url).success

def _download_all(repository_ctx, files):
    """If Bazel cannot get the first, it is not asked for the rest. The installer then gets them."""
    if files and "page" in files[0]:
        for file in files:
            if not _download_wheel(repository_ctx, file):
                break
    elif files and _download(repository_ctx, files[0], files[0]["url"]).success:
        for pending in [_download(repository_ctx, file, file["url"], False) for file in files[1:]]:
            pending.wait()

def _fetch(repository_ctx):
    for label in _SCRIPTS + repository_ctx.attr.locks:
        repository_ctx.watch(label)
    words = [repository_ctx.attr.kind] + ([repository_ctx.attr.interpreter] if repository_ctx.attr.interpreter else [])
    if repository_ctx.attr.kind != "pypi":
        _download_all(repository_ctx, json.decode(_run(repository_ctx, "downloads", "list", *words)))
    repository_ctx.report_progress("Installing locked packages")
    _run(repository_ctx, "repositories", *words)
    repository_ctx.delete(_DOWNLOADS)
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

def _host_locks(name):
    return [Label("//tools/locks:{}.linux-{}.jsonl".format(name, each)) for each in ("64", "aarch64")]

def _pinned_python(_module_ctx):
    _locked_repository(
        name = "sureloop_python",
        kind = "python",
        build_file = Label(":python.BUILD.bazel"),
        locks = _host_locks("python"),
    )
    for kind, more in [("pypi", []), ("wheels", _host_locks("wheels"))]:
        _locked_repository(
            name = "sureloop_" + kind,
            kind = kind,
            build_file = Label(":{}.BUILD.bazel".format(kind)),
            interpreter = "@sureloop_python//:prefix/bin/python3.12",
            locks = _host_locks("python") + [Label("//tools/locks:{}.txt".format(kind))] + more,
        )

pinned_python = module_extension(
    implementation = _pinned_python,
    doc = "Declares @sureloop_python, the compiler's @sureloop_wheels, and @sureloop_pypi for tests.",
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
