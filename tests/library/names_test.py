"""Libraries that share a name, and those that are given a namespace."""

import ctypes
import os
from pathlib import Path

import pytest

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def times(factor, name="step"):
    return f"@sl.kernel\ndef {name}(x: f64) -> f64:\n    return {factor} * x\n"


def program(*lines, prints):
    calls = "".join(f'std::printf("%g\\n", double({value}));' for value in prints)
    Path("main.cc").write_text("\n".join(["#include <cstdio>", *lines, f"int main() {{{calls}}}"]))
    return "main.cc"


def two_libraries(emit, *options, call="k::step(1).value"):
    for folder, factor in (("arm", 2), ("base", 3)):
        assert emit(times(factor), folder, *options) == 0
        use = f'#include "k.hpp"\ndouble {folder}() {{ return {call}; }}'
        Path(folder, "use.cc").write_text(use)
    return program("double arm(), base();", prints=["arm()", "base()"])


@pytest.mark.parametrize("options", [[], ["--instruction-set=x86-64"]][: 1 + FULL])
def test_two_shared_objects_with_one_name_stay_apart(build, emit, options):
    main, linked = two_libraries(emit, *options), []
    for folder in ("arm", "base"):
        linked.append(Path(folder, "k.so").absolute())
        build.succeed(*Path(folder).glob("k*.cc"), "-shared", "-fPIC", "-o", linked[-1])
    assert build.run(main, "arm/use.cc", "base/use.cc", *linked) == ["2", "3"]


@pytest.mark.parametrize("flags", ["-O0", "-O2 -flto"][: 1 + FULL])
def test_two_objects_with_one_name_stay_apart(build, emit, flags):
    main = two_libraries(emit)
    assert build.run(main, *sorted(Path().glob("*/*.cc")), *flags.split()) == ["2", "3"]


@pytest.mark.parametrize(
    ("first", "second"),
    [(("k", "step"), ("k", "step")), (("a", "b_step"), ("a_b", "step"))],
)
def test_one_file_cannot_see_two_functions_of_one_name(build, emit, first, second):
    assert emit(times(2, first[1]), "arm", "--name", first[0]) == 0
    assert emit(times(3, second[1]), "base", "--name", second[0]) == 0
    main = program(f'#include "arm/{first[0]}.h"', f'#include "base/{second[0]}.h"', prints=[])
    clash = f"two sureloop libraries declare {'_'.join(first)}; give one of them another namespace"
    assert clash in build.compile(main, "-fsyntax-only").stderr


def test_namespaces_part_one_name_and_may_be_shared(build, emit):
    assert emit(times(2), "arm", "--namespace=robot::arm") == 0
    assert emit(times(3), "base", "--namespace=grid") == 0
    assert emit(times(5, "turn"), "wrist", "--namespace=robot::arm") == 0
    headers = [f'#include "{folder}/k.hpp"' for folder in ("arm", "base", "wrist", "arm")]
    calls = [f"{name}(1).value" for name in ("robot::arm::step", "grid::step", "robot::arm::turn")]
    main = program(*headers, "double y;", prints=[*calls, "(robot_arm_step(nullptr, 4, &y), y)"])
    assert build.run(main, *Path().glob("*/k.cc"), "-Wall", "-Werror") == ["2", "3", "5", "8"]


def test_a_caller_with_no_header_finds_the_plain_name(build, emit):
    assert emit(times(2), ".", "--namespace=robot::arm") == 0
    build.succeed("k.cc", build.runtime, "-shared", "-fPIC", "-o", "k.so")
    step, result = ctypes.CDLL(str(Path("k.so").absolute())).robot_arm_step, ctypes.c_double()
    assert step(None, ctypes.c_double(4), ctypes.byref(result)) == 0 and result.value == 8


def test_a_header_from_before_an_edit_does_not_link(build, emit):
    assert emit(times(2)) == 0
    build.succeed(program('#include "k.hpp"', prints=["k::step(1).value"]), "-c")
    assert emit(times(2).replace("f64", "f32")) == 0
    assert "k_step_" in build.compile("main.o", "k.cc", build.runtime).stderr


@pytest.mark.parametrize(
    ("namespace", "why"),
    [
        *((bad, "write ASCII names") for bad in ("", "a::", "::a", "a:b", "a.b", "2d", "é", "a\n")),
        *((bad, "write ASCII names") for bad in ("_a", "a__b", "a {} int x; namespace b")),
        *((f"a::{word}", f"reserves the name {word}") for word in ("class", "int64_t", "errno")),
        *((word, f"reserves the name {word}") for word in ("std", "sl", "sureloop", "main")),
    ],
)
def test_a_bad_namespace_is_refused(emit, capsys, namespace, why):
    assert emit(times(2), ".", f"--namespace={namespace}") == 2
    assert why in capsys.readouterr().err and os.listdir() == ["k.py"]
