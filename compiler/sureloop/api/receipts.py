"""A receipt: what went into a library, and what it may do. docs/guides/bazel.md has the format."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sureloop.build import cache
from sureloop.build.toolchain import CUDA_INCLUDE_FOLDER, INCLUDE_FOLDER, RUNTIME_SOURCE_FOLDER
from sureloop.check.ledger import Entry, Ledger

SCHEMA = "sureloop.receipt/1"

_TRUSTED = (
    "the frontend, which reads Python",
    "the proofs of initialisation and races, the validator of schedules, isl and Z3",
    "lowering, the emitter and the runtime",
    "the compiler of the generated code, and the hardware",
    "that each array's memory exists, and that no other thread changes it during a call",
)


def receipt(
    library: Mapping[str, Any],
    symbols: Sequence[str],
    ledger: Ledger,
    sources: Iterable[Path],
    generated: Mapping[str, bytes],
) -> str:
    """The ledger starts with the kernels that have these symbols. Their callees follow."""
    runtime = [INCLUDE_FOLDER, RUNTIME_SOURCE_FOLDER]
    runtime += [CUDA_INCLUDE_FOLDER] * (library["target"] == "cuda")
    read = {_shown(path): _digest(path.read_bytes()) for path in sources}
    own: list[str | None] = [*symbols, *[None] * (len(ledger.kernels) - len(symbols))]
    document = {
        "schema": SCHEMA,
        **library,
        "sources": dict(sorted(read.items())),
        "compiler": cache.digest_of_files([Path(__file__).parent.parent], (".py",)),
        "runtime": cache.digest_of_files(runtime, (".h", ".cc")),
        "generated": {name: _digest(content) for name, content in sorted(generated.items())},
        "kernels": list(map(_kernel, ledger.kernels, own)),
        "trusted": _TRUSTED,
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def certificate_in(file: Path) -> str:
    """Of the library that has this receipt, if each generated file is beside it and unchanged.

    Otherwise it raises ValueError.
    """
    try:
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or document.get("schema") != SCHEMA:
            raise ValueError(f"{file} is no receipt")
        found: dict[str, bytes] = {
            name: (file.parent / name).read_bytes() for name in document["generated"]
        }
    except OSError as error:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError):
        raise ValueError(f"{file} is no receipt") from None
    for name, content in found.items():
        if _digest(content) != document["generated"][name]:
            raise ValueError(f"{name} is not the file that {file} records")
    if not (certificate := next((name for name in found if name.endswith(".lean")), None)):
        raise ValueError(f"{file} records no certificate; make the library with --certificate")
    return found[certificate].decode()


def _kernel(entry: Entry, symbol: str | None) -> dict[str, Any]:
    (whole,) = Ledger((entry,)).to_dict()["kernels"]

    def facts(status: str) -> list[dict[str, Any]]:
        found = (fact for fact in whole["facts"] if fact["status"] == status)
        return [{key: fact[key] for key in ("kind", "file", "line", "statement")} for fact in found]

    return {
        "name": entry.name,
        "symbol": symbol,
        "effects": whole["effects"],
        "guards": facts("guarded"),
        "assumed": facts("assumed"),
    }


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
