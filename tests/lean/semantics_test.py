"""Running the model's programs in Lean gives what Python gives, on random integer kernels."""

import ast
import subprocess
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from sureloop.build.lean import PROOFS_FOLDER
from sureloop.capture.arguments import bind_arguments
from sureloop.certify.lean_programs import Printer, listed
from sureloop.ir.interpreter import Fault
from tests.fuzz.kernels import Writer
from tests.fuzz.sanitized import outcome
from tests.fuzz.schedules import small_tiles
from tests.lean.certificates import FULL, outcomes, traced_schedule
from tests.support import draw, kernel_from, run_interpreter
from tests.support.lean import lean_or_skip

IN_INTEGERS = {
    **{"(0.5)": "(2)", "(0.25)": "(3)", "* 0.125": "// 8", "np.sqrt": "", " / ": " // "},
    **{"f64": "i64", "f32": "i32"},
}


def integer_kernels(count):
    """Those that need no prophecy, each with its certificate and some arguments."""
    random = Random(0)
    while count:
        sample = Writer(random).kernel()
        source = sample.source
        for old, new in IN_INTEGERS.items():
            source = source.replace(old, new)
        if sample.planted or not (kernel := kernel_from(source)).check().ok:
            continue
        certificates, reasons = outcomes(traced_schedule(small_tiles(kernel, random), "sse2"))
        if not reasons and not certificates[0].has_prophecies and not has_floats(certificates[0]):
            arguments = draw(kernel, count, n=random.randint(1, 5), m=random.randint(1, 7))
            arguments[0] = random.randrange(3)
            numbers = np.random.default_rng(count)
            for array in arguments[1:7]:
                # Large numbers overflow, and small ones may be divisors that are zero.
                limit = np.iinfo(array.dtype).max if count % 5 == 0 else 9
                array[...] = numbers.integers(-limit, limit, array.shape)
            yield source, kernel, *certificates, arguments
            count -= 1


def has_floats(certificate):
    """`Integers.lean` gives them no meaning."""
    printer = Printer(list(certificate.sizes), certificate.tables)
    list(printer.lines(certificate.source))
    return any({"f32", "f64"} & set(spelling.split()) for spelling in printer.operations)


def operation(spelling):
    if spelling == "error":
        return '⟨"", true, 0, 0⟩'
    name, *operand, result = spelling.split()
    if not operand:
        return f'⟨"", false, {int(ast.literal_eval(name))}, 0⟩'
    ends = (0, 1) if "bool" in result else range_of(result)
    return f'⟨"{name.rstrip("!")}", {str("!" in name).lower()}, {ends[0]}, {ends[1]}⟩'


def range_of(type):
    limits = np.iinfo(f"{type[0]}{int(type[1:]) // 8}")
    return limits.min, limits.max


def runs_in_lean(kernel, certificate, arguments):
    """Lean text that prints two lines: for the source, and for the scheduled loops."""
    call = bind_arguments(kernel._snapshot, arguments, {})
    values = {**call.sizes, **call.arguments}
    printer = Printer(list(certificate.sizes), certificate.tables)
    programs = ["\n  ".join(printer.lines(p)) for p in (certificate.source, certificate.scheduled)]
    cells = [
        f"(({buffer.id}, {list(place)}), {value})"
        for buffer in certificate.arguments
        for place, value in np.ndenumerate(values.get(buffer.name, 0))
    ]
    sizes = listed(values[size.name] for size in certificate.sizes)
    tables = listed(values[table.name].tolist() for table in certificate.tables)
    # One list of hundreds of elements is slow to read.
    memory = listed(listed(cells[at : at + 16]) for at in range(0, len(cells), 16))
    operations = listed(map(operation, printer.operations))
    start = f"#{operations} {sizes} {tables} (List.flatten {memory})"
    lines = [*printer.declarations(), f"def start := Integers.report {start}"]
    return "\n".join([*lines, *(f"#eval start\n  {program}" for program in programs)])


def in_python(kernel, certificate, arguments):
    try:
        outcome(partial(run_interpreter, kernel), arguments)
    except Fault:
        return "failed"
    copies = [np.copy(each) if isinstance(each, np.ndarray) else each for each in arguments]
    result = kernel.reference(*copies)
    values = bind_arguments(kernel._snapshot, copies, {}).arguments
    arrays = (np.ravel(values.get(buffer.name, result)) for buffer in certificate.arguments)
    return " ".join(str(value) for array in arrays for value in array)


def test_lean_and_python_agree(tmp_path):
    lean, cases = lean_or_skip(), list(integer_kernels(150 if FULL else 12))
    files = PROOFS_FOLDER / "Sureloop/Semantics.lean", Path(__file__).with_name("Integers.lean")
    text = "".join(file.read_text("utf-8") for file in files).replace("import ", "-- ")
    for number, (_, *case) in enumerate(cases):
        space = f"Sureloop.Case{number}"
        text += f"\nnamespace {space}\n{runs_in_lean(*case)}\nend {space}\n"
    (tmp_path / "Runs.lean").write_text(text, "utf-8")
    command = [lean.program, "-DmaxRecDepth=100000", "--tstack=1048576", "Runs.lean"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    lines = run.stdout.splitlines()
    expected = [in_python(*case) for _, *case in cases]
    for (source, *_), wanted, *found in zip(cases, expected, lines[::2], lines[1::2], strict=True):
        assert found == [wanted, wanted], source
    assert 0 < expected.count("failed") < len(cases) / 2
