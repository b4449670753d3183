"""A py_test that runs its sources with pytest."""

load("@rules_python//python:py_test.bzl", "py_test")

_MAIN = Label(":pytest_main.py")
_CONFIG = Label("//:pyproject.toml")
_CXX = Label("@sureloop_gcc_x86_64//:g++")
_NVCC = Label("@sureloop_pinned_cuda//:nvcc")
_LEAN = Label("@sureloop_lean//:lean")
_MPIEXEC = Label("@sureloop_mpi//:prefix/bin/mpiexec")

def pytest_test(
        name,
        srcs,
        deps = [],
        data = [],
        args = [],
        env = {},
        env_inherit = [],
        cuda = False,
        lean = False,
        mpi = False,
        **kwargs):
    """Runs pytest on `srcs`. It honours `shard_count`, and `--test_filter` as pytest's `-k`.

    Args:
      name: The test's name.
      srcs: The test files. A conftest.py goes in a library in `deps`.
      deps: Python libraries; pytest itself is added.
      data: Files that the tests read, by their path from the repository's root.
      args: More arguments for pytest.
      env: More environment variables.
      env_inherit: Variables to take from the caller, besides SURELOOP_TEST_FULL.
      cuda: Whether CUDACXX is the pinned nvcc. Otherwise there is none.
      lean: Whether the pinned `lean` is first on PATH. If `data` also has //proofs, then
        SURELOOP_LEAN_PATH names those built modules.
      mpi: Whether it gets mpi4py, with the pinned MPICH and its `mpiexec`.
      **kwargs: Other attributes of py_test, such as `size` and `tags`.
    """

    # Kernels are compiled at run time too.
    data = data + [_CXX, Label("@sureloop_gcc_x86_64//:files")]
    env = {"CUDACXX": "absent", "SURELOOP_TEST_CXX": "$(rootpath {})".format(_CXX)} | env
    if cuda:
        data += [_NVCC, Label("@sureloop_pinned_cuda//:files")]
        env["SURELOOP_TEST_NVCC"] = "$(rootpath {})".format(_NVCC)
    if lean:
        data = data + [_LEAN, Label("@sureloop_lean//:files")]
        env = env | {"SURELOOP_TEST_LEAN": "$(rootpath {})".format(_LEAN)}
    if mpi:
        data = data + [_MPIEXEC, Label("@sureloop_mpi//:files")]
        deps = deps + [Label("@sureloop_pypi//:mpi4py")]
        env = env | {"SURELOOP_TEST_MPIEXEC": "$(rootpath {})".format(_MPIEXEC)}
    py_test(
        name = name,
        srcs = srcs + [_MAIN],
        main = _MAIN,
        args = ["--config-file=$(rootpath {})".format(_CONFIG)] +
               ["$(rootpath {})".format(source) for source in srcs] + args,
        data = data + [_CONFIG],
        env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONNOUSERSITE": "1"} | env,
        env_inherit = ["SURELOOP_TEST_FULL"] + env_inherit,
        legacy_create_init = False,
        deps = depset(
            [native.package_relative_label(dep) for dep in deps] + [Label("@sureloop_pypi//:pytest")],
        ).to_list(),
        **kwargs
    )
