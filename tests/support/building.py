"""Builds what `sureloop emit --runtime` wrote to the current folder."""

import ctypes
import subprocess
from pathlib import Path

from sureloop.build.toolchain import find_toolchain

FLAGS = ["-std=c++20", "-O2", "-fno-math-errno", "-fPIC", "-Isureloop_runtime/include"]


def compiler(*words):
    command = [find_toolchain("sse2").command[0], *FLAGS, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


def freestanding_library(*sources):
    """It links with no C library, and so with no allocator."""
    bare = ["-includesureloop/freestanding.h", "-fno-exceptions", "-fno-stack-protector"]
    bare += ["-U_FORTIFY_SOURCE", "-nostdlib", "-shared", "-Wl,--no-undefined"]
    built = compiler(*bare, *sources, *Path("sureloop_runtime/src").glob("*.cc"), "-o", "k.so")
    assert built.returncode == 0, built.stderr
    return ctypes.CDLL(str(Path("k.so").absolute()))


def sanitized_program(sanitizers, *flags):
    """Builds ./main from every source in the folder."""
    static = ["-static-libasan", "-static-libtsan", "-static-libubsan", "-static-libstdc++"]
    checks = ["-O0", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", *static, *flags]
    built = compiler(*checks, *Path().rglob("*.cc"), "-pthread", "-ldl", "-o", "main")
    assert built.returncode == 0, built.stderr


class Array(ctypes.Structure):
    _fields_ = [
        *[("size", ctypes.c_size_t), ("data", ctypes.c_void_p)],
        *[("dtype", ctypes.c_int32), ("rank", ctypes.c_int32)],
        *[("shape", ctypes.c_void_p), ("strides", ctypes.c_void_p)],
    ]


def as_array(cells):
    shape = ctypes.cast(cells.ctypes.shape, ctypes.c_void_p)
    return ctypes.byref(Array(ctypes.sizeof(Array), cells.ctypes.data, 15, cells.ndim, shape))
