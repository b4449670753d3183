"""The options that choose a processor or a GPU."""

import argparse

from sureloop.build.toolchain import ARCHITECTURES, CUDA_INSTRUCTION_SETS, X86_SETS
from sureloop.cli.status import UsageError

_EVERY_X86 = "x86-64"
MICROCONTROLLER = "cortex-m7"  # a library may be built for it, and nothing can run it here


def declare_instruction_set(
    parser: argparse.ArgumentParser, defaults: str, several: bool = False
) -> None:
    parser.add_argument(
        "--instruction-set",
        "--architecture",
        choices=[*ARCHITECTURES, *[_EVERY_X86, MICROCONTROLLER] * several, *CUDA_INSTRUCTION_SETS],
        help=f"the vectors or the GPU to schedule for (default: {defaults})",
    )


def read_instruction_set(arguments: argparse.Namespace, for_cpu: str, for_cuda: str) -> str:
    is_cuda = arguments.target == "cuda"
    if arguments.target == "lean":
        is_cuda = arguments.instruction_set in CUDA_INSTRUCTION_SETS
    chosen: str = arguments.instruction_set or (for_cuda if is_cuda else for_cpu)
    if (chosen in CUDA_INSTRUCTION_SETS) != is_cuda:
        known = ", ".join(CUDA_INSTRUCTION_SETS if is_cuda else ARCHITECTURES)
        raise UsageError(f"--target {arguments.target} has no {chosen}; choose from {known}")
    return chosen


def read_instruction_sets(arguments: argparse.Namespace, for_cpu: str, for_cuda: str) -> list[str]:
    chosen = read_instruction_set(arguments, for_cpu, for_cuda)
    return list(X86_SETS) if chosen == _EVERY_X86 else [chosen]
