"""What each launch of a kernel takes of a GPU: registers, shared memory and its banks."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sureloop.analysis.banks import SharedAccess, shared_accesses
from sureloop.build.toolchain import ToolchainError, find_nvcc, nvcc_path
from sureloop.emit.cuda import CudaStatements
from sureloop.emit.files import loadable_source
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.language.cooperative import WARP
from sureloop.passes import Lowered

# Of one multiprocessor. Each of its quarters has its own registers.
_SHARED_BYTES = {80: 164 << 10, 90: 228 << 10}
_WARPS, _BLOCKS, _QUARTERS, _QUARTER_REGISTERS = 64, 32, 4, 16384
_RESERVED_BYTES, _BYTES_UNIT, _REGISTERS_UNIT = 1024, 128, 256


@dataclass(frozen=True)
class LaunchNote:
    """Without nvcc there are no `registers`, and `occupancy` is only an upper bound.

    Where the sizes decide a block's threads, `threads` is the most that it can have.
    """

    name: str
    threads: int
    threads_vary: bool
    shared_bytes: int
    registers: int | None
    spilled_bytes: int | None
    resident_blocks: int
    occupancy: float
    limited_by: str
    shared_accesses: list[SharedAccess]


class _Usage(NamedTuple):
    registers: int | None = None
    spilled_bytes: int | None = None
    static_bytes: int = 0


def launch_notes(lowered: Lowered, capability: int) -> list[LaunchNote]:
    launches = [s for s in walk.statements(lowered.function.body) if isinstance(s, ir.Launch)]
    source = loadable_source(lowered)
    names = re.findall(r"^__global__ void __launch_bounds__\([^)]*\) (\w+)", source, re.M)
    printed = _compiler_report(source, capability) if launches else ""
    notes = []
    for name, launch in zip(names, launches, strict=True):
        printer, usage = CudaStatements(), _usage(printed, name)
        printer.launch(launch)
        shared = printer.shared_bytes + usage.static_bytes
        blocks, limit = resident_blocks(capability, launch.limit, shared, usage.registers)
        notes.append(
            LaunchNote(
                name=name,
                threads=launch.limit,
                threads_vary=None in map(build.constant_of, launch.threads),
                shared_bytes=shared,
                registers=usage.registers,
                spilled_bytes=usage.spilled_bytes,
                resident_blocks=blocks,
                occupancy=blocks * _rounded_up(launch.limit, WARP) / WARP / _WARPS,
                limited_by=limit,
                shared_accesses=shared_accesses(launch),
            )
        )
    return notes


def resident_blocks(
    capability: int, threads: int, shared_bytes: int, registers: int | None
) -> tuple[int, str]:
    """How many fit on a multiprocessor at once, and what there is no more of."""
    warps, room = _rounded_up(threads, WARP) // WARP, _SHARED_BYTES[capability]
    limits = {
        "threads": _WARPS // warps,
        "blocks": _BLOCKS,
        "shared memory": room // _rounded_up(shared_bytes + _RESERVED_BYTES, _BYTES_UNIT),
    }
    if registers:
        each = _QUARTER_REGISTERS // _rounded_up(registers * WARP, _REGISTERS_UNIT)
        limits["registers"] = _QUARTERS * each // warps
    least = min(limits, key=limits.__getitem__)
    return limits[least], least


def _rounded_up(count: int, unit: int) -> int:
    return count + -count % unit


def _compiler_report(source: str, capability: int) -> str:
    try:
        nvcc_path()
    except ToolchainError:
        return ""
    nvcc = find_nvcc(capability)
    nvcc = nvcc._replace(command=(*nvcc.command, "-Xptxas=-v"), link_flags=("-cubin",))
    with tempfile.TemporaryDirectory() as folder:
        return nvcc.compile(source, Path(folder, "kernel.cubin"))


def _usage(printed: str, name: str) -> _Usage:
    mangled = rf"Function properties for \S*?{len(name)}{name}E"
    found = re.search(rf"{mangled}.*\n.* (\d+) bytes spill stores.*\n.*Used (\d+) reg(.*)", printed)
    if not found:
        return _Usage()
    static = re.search(r"(\d+) bytes smem", found[3])
    return _Usage(int(found[2]), int(found[1]), int(static[1]) if static else 0)
