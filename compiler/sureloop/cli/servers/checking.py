"""Checks a file, but not the kernels that are as they were. One that only moved keeps its facts."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sureloop.api.kernel import Kernel
from sureloop.capture.snapshot import Snapshot, spell
from sureloop.check.facts import Fact
from sureloop.check.ledger import Ledger
from sureloop.cli.kernel_files import RefusedOnImport, kernels_in
from sureloop.cli.ledgers import joint_ledger
from sureloop.errors import CompileError

Span = tuple[str, range]  # a function's file and lines


@dataclass(frozen=True)
class Report:
    """`spans` has the kernel's function, and each that it calls."""

    name: str
    facts: tuple[Fact, ...]
    spans: tuple[Span, ...] = ()
    is_reused: bool = False

    def moved(self, spans: tuple[Span, ...]) -> "Report":
        def move(fact: Fact) -> Fact:
            at = fact.position
            for (file, old), (_, new) in zip(self.spans, spans, strict=True):
                if at.file == file and at.line in old:
                    return replace(fact, position=replace(at, line=new[old.index(at.line)]))
            return fact

        return Report(self.name, tuple(map(move, self.facts)), spans, is_reused=True)


Reports = Mapping[str, Report]  # by all that a kernel means, but for where it stands


def check_file(file: Path, text: str, earlier: Reports) -> Reports:
    try:
        kernels = kernels_in(file, text)
    except RefusedOnImport as stopped:
        kernels = stopped.kernels
        if joint_ledger(kernels).ok:
            raise
    reports = {}
    for name, kernel in kernels:
        key, spans = _identity(name, kernel)
        old = earlier.get(key) if spans else None
        # A refusal's message may give the number of another line.
        if old and (old.spans == spans or not any(fact.fails for fact in old.facts)):
            reports[key] = old.moved(spans)
        else:
            ledger: Ledger = joint_ledger([(name, kernel)])
            reports[key] = Report(name, ledger.facts, spans)
    return reports


def _identity(name: str, kernel: Kernel) -> tuple[str, tuple[Span, ...]]:
    met: list[Snapshot] = []

    def essence(value: object) -> object:
        if isinstance(value, tuple):
            return type(value).__name__, getattr(value, "fields", ()), *map(essence, value)
        if not isinstance(value, Snapshot):
            return spell(value)
        if value in met:
            return met.index(value)
        met.append(value)
        names = [
            (name, essence(v))
            for name, v in (
                *value.outside.items(),
                *value.defaults.items(),
                *value.fast_paths,
                ("spec", value.spec),
            )
        ]
        return (
            value.source.file,
            value.source.text,
            value.signature,
            value.options,
            value.binding,
            value.numba,
            value.unread,
            names,
        )

    with suppress(CompileError):
        meaning = name, essence(kernel._version()._snapshot), kernel._steps
        nodes = [(each.source.file, each.source.definition) for each in met]
        spans = tuple((file, range(n.lineno, (n.end_lineno or 0) + 1)) for file, n in nodes)
        return hashlib.sha256(repr(meaning).encode()).hexdigest(), spans
    return name, ()
