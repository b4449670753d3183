"""Libraries for other machines, built with the extra's Clang."""

import os
import sys
from pathlib import Path

import numpy as np

from examples import kalman_filter
from tests.shipping.commands import run
from tests.support import module_from
from tests.support.sources import PRELUDE

ZIG = sys.executable, "-m", "ziglang", "c++"
FLAGS = "-std=c++20", "-O2", "-ffp-contract=off", "-fno-math-errno", "-Isureloop_runtime/include"
WARNINGS = "-Wall", "-Wextra", "-Werror"

CONTROLLER = """
@sl.kernel
def step(state: InOut[f64, 4], seen: In[f64, n], filtered: InOut[f32, n], big: int) -> f64:
    assert len(seen) > 0
    near = seen[np.abs(seen) < 3.0]
    error = (state[0] + 1e7 * seen[0] + np.pi) % (2 * np.pi) - np.pi
    for value in near:
        error += value * state[1]
    state[2] = min(max(state[2] + 0.01 * error, -1.0), 1.0)
    state[1] = np.sqrt(abs(error)) + np.floor(error * 5) / 7 + big / (len(near) + 3)
    state[1] %= 1.5
    state[0] += state[1] // 0.3
    filtered[:] = 0.9 * filtered + f32(0.1) * seen.astype(f32)
    state[3] = np.sin(1e22 * error)
    return 2.5 * error + state[2]
"""
# Linux's calls stand in for a board's start-up code and its serial port.
PROGRAM = """
#include "control.h"

static void ask_linux(int call, int a, const void* b, int c) {
  register int r0 __asm__("r0") = a, r2 __asm__("r2") = c;
  register const void* r1 __asm__("r1") = b;
  __asm__ volatile("push {r7}; mov r7, %3; svc 0; pop {r7}"
                   : "+r"(r0) : "r"(r1), "r"(r2), "r"(call) : "memory");
}

extern "C" void _start() {
  static char scratch[4096];
  static sl_context context = {sizeof context, nullptr, nullptr, scratch, 0, 0, {}};
  static double state[4], seen[7], command;
  static float filtered[7];
  static const int64_t four = 4, seven = 7;
  const sl_array a = sl_make_array(state, SL_F64, 1, &four, nullptr);
  const sl_array b = sl_make_array(seen, SL_F64, 1, &seven, nullptr);
  const sl_array c = sl_make_array(filtered, SL_F32, 1, &seven, nullptr);
  context.scratch_size = control_step_scratch_size(7);
  for (int tick = 0; tick < 200; ++tick) {
    for (int i = 0; i < 7; ++i) seen[i] = ((tick * 7 + i) * 37 % 101 - 50) / 9.0;
    const int64_t big = (int64_t{1} << 60) + tick * 12345;
    if (control_step(&context, &a, &b, &c, big, &command)) ask_linux(1, 1, nullptr, 0);
    ask_linux(4, 1, state, sizeof state), ask_linux(4, 1, &command, 8);
  }
  ask_linux(4, 1, filtered, sizeof filtered), ask_linux(1, 0, nullptr, 0);
}
"""


def runtime():
    return sorted(Path("sureloop_runtime/src").glob("*.cc"))


def test_a_controller_gives_pythons_bits_on_a_cortex_m7():
    Path("control.py").write_text(PRELUDE + CONTROLLER)
    Path("program.cc").write_text(PROGRAM)
    profile = "--freestanding", "--instruction-set", "cortex-m7"
    run("sureloop", "emit", "control.py", "--out", ".", "--runtime", *profile)
    target = "-target", "thumb-linux-musleabihf", "-mcpu=cortex_m7+fp_armv8d16"
    bare = "-includesureloop/freestanding.h", "-fno-exceptions", "-fno-stack-protector"
    for source in ("control.cc", "program.cc", *runtime()):
        run(*ZIG, *target, *FLAGS, *WARNINGS, *bare, "-c", source, "-o", f"{Path(source).stem}.o")
    board = "-target", "thumb-freestanding-eabihf", "-mcpu", "cortex_m7+fp_armv8d16"
    run(*ZIG[:-1], "build-exe", *board, "-OReleaseSmall", *Path().glob("*.o"), "--name", "program")
    run("sh", "-c", f'"{os.environ["QEMU_ARM"]}" -cpu cortex-m7 program > bits')

    step, rows = module_from(CONTROLLER).step.__wrapped__, []
    state, filtered = np.zeros(4), np.zeros(7, np.float32)
    for tick in range(200):
        seen = ((tick * 7 + np.arange(7)) * 37 % 101 - 50) / 9
        command = step(state, seen, filtered, 2**60 + tick * 12345)
        rows.append([*state, command])
    bits = Path("bits").read_bytes()
    found, exact = np.frombuffer(bits[:-28]).reshape(-1, 5), [0, 1, 2, 4]
    assert found[:, exact].tobytes() == np.array(rows)[:, exact].tobytes()
    assert bits[-28:] == filtered.tobytes()
    np.testing.assert_array_max_ulp(found[:, 3], np.array(rows)[:, 3], 2)


def test_a_library_and_the_runtime_compile_cleanly_for_macos():
    words = "--out", ".", "--runtime", "--instruction-set", "neon"
    run("sureloop", "emit", kalman_filter.__file__, *words)
    for source in ("kalman_filter.cc", *runtime()):
        run(*ZIG, "-target", "aarch64-macos.13.3", *FLAGS, *WARNINGS, "-c", source, "-o", "part.o")
        assert Path("part.o").read_bytes().startswith(b"\xcf\xfa\xed\xfe")
