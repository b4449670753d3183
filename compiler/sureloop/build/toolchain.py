"""Finds the C++ compiler or nvcc, and builds one generated source into a shared object."""

import importlib.util
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from sureloop.errors import CompileError

# Not resolved: in a tree of symbolic links the headers lie beside the link, not its target.
INCLUDE_FOLDER = Path(__file__).absolute().parent.parent / "include"
CUDA_INCLUDE_FOLDER = INCLUDE_FOLDER.with_name("cuda_include")
RUNTIME_SOURCE_FOLDER = INCLUDE_FOLDER.with_name("src")

_COMPILE_FLAGS = (
    "-std=c++20",
    "-O2",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-exceptions",
    "-fPIC",
    "-fvisibility=hidden",
    "-mtune=generic",
    "-pipe",
)
# Kernels need neither start-up files nor the C++ library, and reading that is most of a link.
_LINK_FLAGS = ("-shared", "-nostdlib", "-Wl,-Bsymbolic,--as-needed", "-lm", "-lc", "-lgcc")
ARCHITECTURES = {"sse2": "x86-64", "avx2": "x86-64-v3", "avx512": "x86-64-v4", "neon": "armv8-a"}
X86_SETS = ("sse2", "avx2", "avx512")
# Keep a recurrence's last value in a register, and integers out of the vector unit.
_GCC_FLAGS = ("-fpredictive-commoning", "-mno-stv")
_GCC_NAME = re.compile(r"(^|-)g(\+\+|cc)($|-)")
_LINES_OF_OUTPUT_SHOWN = 20

CUDA_INSTRUCTION_SETS = ("sm_80", "sm_90")
_NVCC_FLAGS = (
    *("-std=c++20", "-O2", "-fmad=false", "-prec-div=true", "-prec-sqrt=true", "-ftz=false"),
    "-Xcompiler=-fno-fast-math,-ffp-contract=off,-fno-math-errno,-fPIC,-fvisibility=hidden",
    "-Xptxas=-warn-spills",
)
# Queued work and captured graphs outlive a call, so the code is never unloaded.
_NVCC_LINK_FLAGS = ("-shared", "-Xlinker=-Bsymbolic,-z,nodelete")
_NVCC_SETTINGS = ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_EMULATOR_FLAGS = ("-x", "c++", "-DSURELOOP_EMULATE")
_FULL_LINK_FLAGS = ("-shared", "-pthread", "-Wl,-Bsymbolic,--as-needed")


class ToolchainError(CompileError):
    """The compiler is missing or failed, or there is no GPU to compile for."""


class MissingCompiler(ToolchainError):
    """None is installed."""


class Toolchain(NamedTuple):
    command: tuple[str, ...]
    """The compiler's path, the arguments that $CXX holds, and then our flags, which so prevail."""

    identity: str
    """For cache keys: it changes when the compiler or its flags do."""

    link_flags: tuple[str, ...] = _LINK_FLAGS
    suffix: str = ".cc"
    title: str = "the C++ compiler"
    linker: tuple[str, ...] = ()  # for what needs no library but those of the process

    def compile(self, source: str, library: Path) -> str:
        """Builds `library`, leaves the source beside it, and returns what the compiler printed."""
        source_file = library.with_suffix(self.suffix)
        source_file.write_text(source, encoding="utf-8")
        folders = [INCLUDE_FOLDER] + [CUDA_INCLUDE_FOLDER] * (self.suffix == ".cu")
        command = [*self.command, *(f"-I{folder}" for folder in folders), str(source_file)]
        linking = self.link_flags
        if linking == _LINK_FLAGS and "sl::foreign::" in source:
            linking = _FULL_LINK_FLAGS
        # A routine's arrays are spelt as foreign code's, but it needs no C++ library.
        if self.linker and not re.search(r"^namespace foreign", source, re.M):
            import tempfile

            with tempfile.TemporaryDirectory() as own:
                caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), own)
                shown = self._run([*command, "-c"], part := Path(own, "kernel.o"), caches)
                return shown + self._run([*self.linker, str(part)], library)
        shown = self._run([*command, *linking], library)
        if (roomier := _with_more_registers(source, shown)) == source:
            return shown
        source_file.write_text(roomier, encoding="utf-8")
        return self._run([*command, *linking], library)

    def _run(self, command: list[str], made: Path, variables: dict[str, str] | None = None) -> str:
        import subprocess  # Slow to import, and not needed when the cache is warm.

        try:
            run = subprocess.run(
                [*command, "-o", str(made)],
                env=os.environ | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise ToolchainError(
                f"cannot run {self.title} {self.command[0]}: {error.strerror}"
            ) from error
        if run.returncode != 0 or not made.is_file():
            outcome = f"failed with status {run.returncode}" if run.returncode else "wrote nothing"
            summary = f"{self.title} {outcome}: {shlex.join(self.command)}"
            output = run.stdout.splitlines()[:_LINES_OF_OUTPUT_SHOWN]
            raise ToolchainError("\n".join([summary, *output]))
        return run.stdout


def _with_more_registers(source: str, shown: str) -> str:
    """nvcc spills a few registers to fit one more block, unless it is told that one is enough."""
    spilling = re.findall(r"Registers are spilled to local memory in function '(\w+)'", shown)

    def roomier(head: re.Match[str]) -> str:
        spills = any(f"{len(head[2])}{head[2]}E" in mangled for mangled in spilling)
        return f"{head[1]}, 1) {head[2]}" if spills else head[0]

    heads = r"^(__global__ void __launch_bounds__\(\d+)\) (\w+)"
    return re.sub(heads, roomier, source, flags=re.M) if spilling else source


def find_toolchain(instruction_set: str) -> Toolchain:
    """The compiler that $CXX names, or else c++, or else Zig's. It starts no process."""
    if instruction_set not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise ValueError(f"unknown instruction set {instruction_set!r}; choose from {known}")
    name, *arguments = _compiler_words()
    program = shutil.which(name)
    if program is None and not os.environ.get("CXX") and (zig := _find_zig(instruction_set)):
        return zig
    if program is None:
        raise MissingCompiler(
            f"cannot find the C++ compiler {name!r}; "
            "install g++, clang++ or sureloop's extra `compiler`, "
            "or set CXX to a compiler that supports C++20"
        )
    flags = (*arguments, *_COMPILE_FLAGS, f"-march={ARCHITECTURES[instruction_set]}")
    # In CXX="ccache g++", the compiler is among the arguments.
    wrapped = [shutil.which(word) for word in arguments if not word.startswith("-")]
    stamps = [_stamp(path) for path in (program, *wrapped) if path]
    if _GCC_NAME.search(os.path.basename(stamps[-1][1])) and instruction_set != "neon":
        flags += _GCC_FLAGS
    return Toolchain((os.path.abspath(program), *flags), repr((stamps, flags, _LINK_FLAGS)))


def _find_zig(instruction_set: str) -> Toolchain | None:
    """Its own link would first spend many seconds on building its runtime."""
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin:
        return None
    program = str(Path(package.origin).with_name("zig"))
    cpu = "baseline" if instruction_set == "neon" else ARCHITECTURES[instruction_set]
    flags = [flag for flag in _COMPILE_FLAGS if not flag.startswith("-mtune")]
    flags += f"-mcpu={cpu.replace('-', '_')}", "-g0", "-DSL_WITHOUT_LIBGCC"
    linker = program, "ld.lld", "-shared", "-Bsymbolic"
    return Toolchain((program, "c++", *flags), repr((_stamp(program), flags)), linker=linker)


def find_emulator(host_instruction_set: str) -> Toolchain:
    """The C++ compiler, set to build CUDA text for the emulator."""
    host = find_toolchain(host_instruction_set)
    identity = repr((host.identity, _EMULATOR_FLAGS, _FULL_LINK_FLAGS))
    return Toolchain((*host.command, *_EMULATOR_FLAGS), identity, _FULL_LINK_FLAGS, ".cu")


def find_nvcc(capability: int) -> Toolchain:
    """For devices of one compute capability, such as 86 for 8.6. It starts no process."""
    program = nvcc_path()
    # Hopper's own instructions exist only in code that no later device runs.
    machine = "90a" if capability == 90 else str(capability)
    flags = (*_NVCC_FLAGS, f"-gencode=arch=compute_{machine},code=sm_{machine}")
    settings = [os.environ.get(name) for name in _NVCC_SETTINGS]
    stamps = [_stamp(path) for path in (program, shutil.which(settings[0] or "gcc")) if path]
    identity = repr((stamps, settings, flags, _NVCC_LINK_FLAGS))
    return Toolchain((program, *flags), identity, _NVCC_LINK_FLAGS, ".cu", "the CUDA compiler")


def nvcc_path() -> str:
    """What $CUDACXX names, or else nvcc on the PATH, in $CUDA_HOME or in /usr/local/cuda."""
    chosen, home = os.environ.get("CUDACXX"), os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    for name in [chosen] if chosen else ["nvcc", os.path.join(home, "bin", "nvcc")]:
        if program := shutil.which(name):
            return os.path.abspath(program)
    raise MissingCompiler(
        f"cannot find the CUDA compiler {chosen or 'nvcc'!r}; "
        "install the CUDA toolkit, or set CUDACXX to the path of its nvcc"
    )


def _compiler_words() -> list[str]:
    setting = os.environ.get("CXX", "")
    try:
        return shlex.split(setting) or ["c++"]
    except ValueError as error:
        raise ToolchainError(f"cannot read CXX={setting!r}: {error}") from error


def _stamp(program: str) -> tuple[str, str, int, int]:
    # One file may act as several compilers, according to the name that it is called by.
    status = os.stat(program)
    return os.path.basename(program), os.path.realpath(program), status.st_size, status.st_mtime_ns
