"""The public Bazel rules of sureloop."""

load("//tools/rules:cc.bzl", _sureloop_cc_library = "sureloop_cc_library", _sureloop_checked_in_library = "sureloop_checked_in_library", _sureloop_py_extension = "sureloop_py_extension", _sureloop_test = "sureloop_test")
load(
    "//tools/rules:cuda.bzl",
    _cuda_library = "cuda_library",
    _sureloop_cuda_library = "sureloop_cuda_library",
)
load(
    "//tools/rules:lean.bzl",
    _lean_library = "lean_library",
    _sureloop_proof_test = "sureloop_proof_test",
)
load("//tools/rules:toolchain.bzl", _sureloop_toolchain = "sureloop_toolchain")

sureloop_cc_library = _sureloop_cc_library
sureloop_checked_in_library = _sureloop_checked_in_library
sureloop_test = _sureloop_test
sureloop_py_extension = _sureloop_py_extension
sureloop_cuda_library = _sureloop_cuda_library
sureloop_proof_test = _sureloop_proof_test
cuda_library = _cuda_library
lean_library = _lean_library
sureloop_toolchain = _sureloop_toolchain
