import ctypes
import math
import shlex
import sys

import pytest

from sureloop._native import host_instruction_set
from sureloop.build.toolchain import ToolchainError, find_toolchain

SOURCE = """
#include "sureloop/kernel.h"
#define EXPORT extern "C" __attribute__((visibility("default")))
EXPORT double unfused(double a, double b) { return a * a - b; }
EXPORT double is_nan(double a, double) { return a != a; }
EXPORT double from_libm(double a, double b) { return __builtin_atan2(a, b); }
EXPORT double from_libgcc(double a, double b) { return __int128(a) / __int128(b); }
"""


def toolchain():
    return find_toolchain(host_instruction_set())


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


def test_a_library_keeps_ieee_arithmetic_whatever_cxx_asks_for(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", shlex.join([*toolchain().command, "-ffast-math"]))
    path = tmp_path / "a folder, é" / "k.so"
    path.parent.mkdir()
    toolchain().compile(SOURCE, path)
    assert path.with_suffix(".cc").read_text() == SOURCE
    library = ctypes.CDLL(str(path))

    def call(name, a, b):
        return ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)((name, library))(a, b)

    assert call("unfused", 0.1, 0.1 * 0.1) == 0
    assert call("is_nan", math.nan, 0) == 1
    assert call("unfused", 1e-160, 0) > 0, "loading it made subnormal numbers flush to zero"
    assert call("from_libm", 1, 1) == pytest.approx(math.pi / 4)
    assert call("from_libgcc", 2.0**100, 2.0**70) == 2**30


def test_a_library_does_not_depend_on_its_folder(tmp_path):
    paths = [tmp_path / name / "k.so" for name in ("here", "elsewhere")]
    for path in paths:
        path.parent.mkdir()
        toolchain().compile(SOURCE, path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_compilers_errors_are_shown_in_part(tmp_path):
    with pytest.raises(ToolchainError, match="failed with status 1") as raised:
        toolchain().compile("".join(f"#error number {i}.\n" for i in range(99)), tmp_path / "k.so")
    assert "number 0." in str(raised.value)
    assert "number 98." not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [("exit 0", "wrote nothing"), (r"printf 'bad \377'; exit 3", "status 3.*\nbad \ufffd")],
)
def test_a_compiler_that_misbehaves(tmp_path, monkeypatch, text, message):
    monkeypatch.setenv("CXX", script(tmp_path / "my c++", text))
    with pytest.raises(ToolchainError, match=message):
        toolchain().compile("", tmp_path / "k.so")


def test_a_compiler_that_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", script(tmp_path / "c++", ""))
    (tmp_path / "c++").write_bytes(b"\0")
    with pytest.raises(ToolchainError, match="cannot run the C.. compiler .*: Exec format error"):
        toolchain().compile("", tmp_path / "k.so")


@pytest.mark.parametrize(
    ("setting", "message"),
    [("", "compiler 'c..'; install g"), ("absent -O1", "'absent'"), ("'c++", "cannot read CXX")],
)
def test_a_missing_compiler_is_explained(tmp_path, monkeypatch, setting, message):
    monkeypatch.setenv("CXX", setting)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(ToolchainError, match=message):
        toolchain()


def test_the_identity_follows_all_that_changes_the_output(tmp_path, monkeypatch):
    def identity(setting, instruction_set="sse2"):
        monkeypatch.setenv("CXX", setting)
        return find_toolchain(instruction_set).identity

    trace = tmp_path / "ran"
    compiler = script(tmp_path / "c++", f"touch {shlex.quote(str(trace))}")
    wrapped = f"{script(tmp_path / 'wrapper', '')} {compiler}"
    assert identity(compiler) == identity(compiler)
    seen = [identity(compiler), identity(compiler, "avx2"), identity(f"{compiler} -g")]
    seen.append(identity(wrapped))
    assert not trace.exists()
    script(tmp_path / "c++", "# upgraded")
    seen += [identity(compiler), identity(wrapped)]
    assert len(set(seen)) == len(seen)


def test_an_unknown_instruction_set():
    with pytest.raises(ValueError, match="unknown instruction set 'mmx'; choose from sse2"):
        find_toolchain("mmx")
