"""Fills the Bazel repositories of the pinned compilers, qemu and MPI, in the working directory."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from tools.bootstrap import conda

_NVCC_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/targets/x86_64-linux/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/targets/x86_64-linux/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/targets/x86_64-linux/lib"
"""


def install_only(lock: str, patterns: Iterable[str]) -> None:
    """Leaves the files that match in prefix/, with what any link points at in its place."""
    whole = Path("whole").absolute()
    conda.install(lock, whole, written_prefix="/opt/sureloop")
    for file in {file for pattern in patterns for file in whole.glob(pattern) if file.is_file()}:
        kept = "prefix" / file.relative_to(whole)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.hardlink_to(file.resolve())
    shutil.rmtree(whole)


def _script(name: str, program: str, *options: str) -> None:
    """A path that is not resolved stays inside Bazel's sandbox, and out of its outputs."""
    Path(name).write_text(f'#!/bin/sh\nexec "${{0%/*}}/{program}" {" ".join(options)} "$@"\n')
    Path(name).chmod(0o755)


def fill_gcc_repository(lock: str, processor: str) -> None:
    triple = f"{processor}-conda-linux-gnu"
    own, root = f"lib/gcc/{triple}/*", f"{triple}/sysroot"
    patterns = [f"bin/{triple}-{tool}" for tool in ("ar", "g++", "gcc", "nm", "objcopy", "strip")]
    patterns += [f"libexec/gcc/*/*/{name}" for name in ("cc1", "cc1plus", "collect2", "*lto*")]
    patterns += [f"{triple}/bin/as", f"{triple}/bin/ld", "lib/libz.so.1", "lib/libzstd.so.1"]
    patterns += [f"{own}/{name}" for name in ("*.a", "*.o", "*.spec", "libgcc_s.*", "include/**/*")]
    patterns += [f"{own}/lib{name}san.so" for name in ("a", "t", "ub")]
    patterns += [f"{root}/usr/include/**/*", f"{root}/lib64/*", f"{root}/usr/lib64/*"]
    install_only(lock, patterns)
    # conda has lib as a link to lib64. Both processors' compilers look in lib.
    for folder in list(Path("prefix", root).glob("**/lib64")):
        for script in [file for file in folder.glob("lib*") if file.stat().st_size < 1024]:
            # The linker adds the sysroot by itself only if the script's real path is inside it.
            script.write_bytes(re.sub(rb" (/usr)?/lib(64)?/", rb" =\1/lib/", script.read_bytes()))
        folder.rename(folder.with_name("lib"))
    # The static ubsan comes after every library on the command line, and needs the C++ one.
    (spec,) = Path("prefix").glob(f"{own}/libsanitizer.spec")
    spec.write_bytes(spec.read_bytes().replace(b"link_libubsan:", b"link_libubsan: -l:libsupc++.a"))
    relative = "-no-canonical-prefixes", "-fno-canonical-system-headers"
    _script("gcc", f"prefix/bin/{triple}-gcc", *relative)
    # For tests that compile at run time.
    private_library = "-static-libstdc++", "-Wl,--exclude-libs,libstdc++.a"
    _script("g++", f"prefix/bin/{triple}-g++", *relative, *private_library)


def fill_cuda_repository() -> None:
    target = "targets/x86_64-linux"
    patterns = ["bin/*", "bin/crt/*", "nvvm/bin/*", "nvvm/libdevice/*", f"{target}/include/**/*"]
    patterns += [f"{target}/lib/lib{name}.a" for name in ("cudadevrt", "cudart_static")]
    install_only("cuda", [*patterns, "lib/libgcc_s.so.1", "lib/libstdc++.so.6"])
    Path("prefix/bin/nvcc.profile").write_text(_NVCC_PROFILE)


def fill_mpi_repository() -> None:
    programs = ["bin/mpiexec", "bin/hydra_pmi_proxy"]
    install_only("mpi", [*programs, "lib/*.so.?", "lib/*.so.??", "lib/*.so.???"])


def fill_qemu_repository() -> None:
    root = "aarch64-conda-linux-gnu/sysroot"
    patterns = ["bin/qemu-execve-aarch64", "lib/*.so.?", f"{root}/lib64/*.so.*", f"{root}/lib/ld-*"]
    install_only("qemu", patterns)
