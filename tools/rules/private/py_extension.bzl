"""A Python extension module, for the pinned interpreter."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_python//python:py_library.bzl", "py_library")

_BINDINGS = {
    "nanobind": Label("@sureloop_wheels//:nanobind_cc"),
    "pybind11": Label("@sureloop_pypi//:pybind11_cc"),
}
_MODE = "//command_line_option:compilation_mode"

def _optimise_fastbuild(settings, _attr):
    return {_MODE: "dbg" if str(settings[_MODE]) == "dbg" else "opt"}

# A transition, because copts would not reach the module's dependencies.
_optimised = transition(implementation = _optimise_fastbuild, inputs = [_MODE], outputs = [_MODE])

def _optimised_module(ctx):
    ctx.actions.symlink(output = ctx.outputs.out, target_file = ctx.file.library)

_module_file = rule(
    implementation = _optimised_module,
    attrs = {
        "library": attr.label(doc = "The shared library.", allow_single_file = True, cfg = _optimised),
        "out": attr.output(doc = "The name under which Python imports it."),
    },
)

def py_extension(
        name,
        srcs,
        binding = "nanobind",
        deps = [],
        copts = [],
        linkopts = [],
        imports = [],
        tags = [],
        testonly = None,
        visibility = None):
    """Builds NAME.so, optimised unless the build is `-c dbg`, and a py_library NAME that holds it.

    Args:
      name: The module's name, as in `NB_MODULE` or `PYBIND11_MODULE`.
      srcs: C++ sources and private headers.
      binding: "nanobind" or "pybind11".
      deps: C++ libraries, which are linked in statically.
      copts: More compiler options for `srcs`.
      linkopts: More linker options.
      imports: Folders to add to Python's path, as in py_library.
      tags: Tags of the py_library and of NAME.so.
      testonly: Whether only tests may depend on it.
      visibility: Who may depend on the py_library and on NAME.so.
    """
    if binding not in _BINDINGS:
        fail("binding is {}; it must be one of {}".format(repr(binding), _BINDINGS.keys()))
    common = {"tags": tags, "testonly": testonly, "visibility": visibility}
    cc_binary(
        name = name + "_shared",
        srcs = srcs,
        copts = ["-std=c++20", "-fvisibility=hidden"] + copts,
        linkopts = linkopts,
        linkshared = True,
        # Keeps `//...` from building it a second time, unoptimised.
        tags = ["manual"],
        testonly = testonly,
        visibility = ["//visibility:private"],
        deps = deps + [_BINDINGS[binding]],
    )
    _module_file(name = name + "_file", library = name + "_shared", out = name + ".so", **common)
    py_library(name = name, data = [name + ".so"], imports = imports, **common)
