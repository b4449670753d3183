"""Rules for kernels on the CPU, which //:defs.bzl publishes."""

load("//tools/rules/private:sureloop_cc_library.bzl", _sureloop_cc_library = "sureloop_cc_library")
load("//tools/rules/private:sureloop_checked_in_library.bzl", _sureloop_checked_in_library = "sureloop_checked_in_library")
load("//tools/rules/private:sureloop_py_extension.bzl", _sureloop_py_extension = "sureloop_py_extension")
load("//tools/rules/private:sureloop_test.bzl", _sureloop_test = "sureloop_test")

sureloop_cc_library = _sureloop_cc_library
sureloop_checked_in_library = _sureloop_checked_in_library
sureloop_py_extension = _sureloop_py_extension
sureloop_test = _sureloop_test
