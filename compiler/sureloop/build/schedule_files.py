"""A schedule as a JSON file. It holds only steps, so it means the same to every later release."""

import hashlib
import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sureloop.capture.snapshot import Snapshot
from sureloop.language.steps import Step

SCHEMA = "sureloop.schedule/1"


def _fingerprint(kernel: Snapshot) -> str:
    return hashlib.sha256("".join(kernel.source.text.split()).encode()).hexdigest()


def write(path: Path, kernel: Snapshot, steps: Sequence[Step]) -> None:
    """By one rename, so that a failure leaves the old file whole."""
    document = {
        "schema": SCHEMA,
        "kernel": kernel.name,
        "source_sha256": _fingerprint(kernel),
        "steps": [{"step": step.name, **step.arguments} for step in steps],
    }
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", "utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _document(path: Path) -> Any:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    match document:
        case {"schema": str(schema)} if schema != SCHEMA:
            raise ValueError(f"{path} is in the format {schema}, and this release reads {SCHEMA}")
        case {"schema": _, "kernel": str(), "steps": list(steps)} if all(map(_is_step, steps)):
            return document
    raise ValueError(f"{path} is not a schedule: it needs a schema, a kernel and a list of steps")


def kernel_named(path: Path) -> str:
    return str(_document(path)["kernel"])


def read(path: Path, kernel: Snapshot) -> list[Step]:
    document = _document(path)
    if (name := document["kernel"]) != kernel.name:
        raise ValueError(f"{path} is a schedule for {name}, not for {kernel.name}")
    if document.get("source_sha256") != _fingerprint(kernel):
        note = f"{name} has changed since {path} was saved, so its speed may have too"
        warnings.warn(note, stacklevel=3)
    return [Step(step.pop("step"), step) for step in document["steps"]]


def _is_step(step: object) -> bool:
    return isinstance(step, dict) and isinstance(step.get("step"), str)
