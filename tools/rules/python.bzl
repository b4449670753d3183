"""Python rules for this repository's own BUILD files."""

load("//tools/rules/private:py_extension.bzl", _py_extension = "py_extension")
load("//tools/rules/private:py_files.bzl", _py_files = "py_files")
load("//tools/rules/private:py_tool.bzl", _py_tool = "py_tool")
load("//tools/rules/private:pytest_test.bzl", _pytest_test = "pytest_test")

py_extension = _py_extension
py_files = _py_files
py_tool = _py_tool
pytest_test = _pytest_test
