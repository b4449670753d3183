"""Prints a certificate as a Lean file: the kernel, the hints, and the theorems."""

from collections.abc import Iterable, Iterator, Mapping

from sureloop.certify.assumptions import sample_element
from sureloop.certify.certificate import Certificate, combining_operations
from sureloop.certify.lean_programs import Printer, comment, listed
from sureloop.certify.links import Link, Move
from sureloop.certify.program import Stmt
from sureloop.certify.relocation import Offer, Relocation
from sureloop.certify.rounding_claims import Bounds
from sureloop.certify.stages import Stage

_NO_STORE = 1_000_000


def as_lean(
    certificate: Certificate, bounds: Bounds | None = None, theorems: Iterable[str] = ()
) -> str:
    """It needs the header, and a namespace within `Sureloop`. Several may share a file."""
    printer = Printer(list(certificate.sizes), certificate.tables)
    kernel, hints = list(_kernel(certificate, printer)), list(_hints(certificate, printer))
    legend = [
        *(f"size {n} is {size.name}" for n, size in enumerate(certificate.sizes)),
        *(f"table {n} is {table.name}" for n, table in enumerate(certificate.tables)),
        *(f"operation {n} is {name}" for name, n in printer.operations.items()),
    ]
    proof = "Kernel.correct kernel hints (by refute_all) (by refute_all)"
    sections = [
        [*map(comment, legend)],
        printer.declarations(),
        kernel,
        [comment("What follows only guides the proof, and need not be read."), *hints],
        [f"theorem correct : kernel.Correct :=\n  {proof}"],
        [*bounds.theorems(printer)] if bounds else [],
        *([theorem] for theorem in theorems),
    ]
    return "".join("\n" + "\n".join(section) + "\n" for section in sections if section)


def _program(name: str, program: Stmt, printer: Printer) -> Iterator[str]:
    yield f"def {name} : Stmt :="
    yield from (f"  {line}" for line in printer.lines(program))
    yield ""


def _rows(items: Iterable[str]) -> str:
    return "[" + ",".join(f"\n    {item}" for item in items) + "]"


def _kernel(certificate: Certificate, printer: Printer) -> Iterator[str]:
    yield from _program("source", certificate.source, printer)
    yield from _program("scheduled", certificate.scheduled, printer)
    yield "def kernel : Kernel where"
    compared = *certificate.arguments, *certificate.in_place
    yield f"  arguments := {listed(buffer.id for buffer in compared)}"
    yield f"  assumes := {_rows(printer.index(a.test, a.variables) for a in certificate.assumes)}"
    yield f"  reorders := {listed(map(printer.operation, certificate.reorders))}"
    yield "  source := source"
    yield "  scheduled := scheduled"


def _hints(certificate: Certificate, printer: Printer) -> Iterator[str]:
    if certificate.regrouped:
        yield from _program("regrouped", certificate.regrouped[0], printer)
        yield from _relocation("order", certificate.regrouped[1], printer)
    yield from _relocation("relocation", certificate.relocation, printer)
    yield "def hints : Hints where"
    elements = map(sample_element, certificate.tables)
    yield f"  sample := ⟨{listed(certificate.sizes.values())}, {listed(elements)}⟩"
    combines = map(printer.operation, combining_operations(certificate.source))
    yield f"  combines := {listed(combines)}"
    yield f"  stages := {_rows(_stage(stage, printer) for stage in certificate.stages)}"
    yield f"  regrouped := {'some (regrouped, order)' if certificate.regrouped else 'none'}"
    yield "  relocation := relocation"


def _stage(stage: Stage, printer: Printer) -> str:
    position = (*stage.buffer.loops, *stage.slot)
    home = f"⟨{stage.home.buffer.id}, {printer.indices(stage.home.position, position)}⟩"
    copies = (
        listed(printer.indices(c, position) for c in own) for own in (stage.fills, stage.drains)
    )
    path = listed(str(turn).lower() for turn in stage.path)
    return f"⟨⟨{stage.buffer.id}, {home}⟩, {path}, {', '.join(copies)}⟩"


def _relocation(name: str, relocation: Relocation, printer: Printer) -> Iterator[str]:
    def offered(offer: Offer) -> str:
        return listed(
            f"⟨{w.store}, {printer.indices(w.loops, offer.variables)}⟩" for w in offer.witnesses
        )

    origins = {link.leaf.store.id: _origin(link, printer) for link in relocation.links}
    supplies = (
        f"⟨{store}, {load}, {'none' if writer is None else f'some {writer}'}, {offered(offer)}⟩"
        for (store, load, writer), offer in relocation.supplies.items()
    )
    yield f"def {name} : Relocation where"
    yield f"  origins := {_by_id(origins)}"
    yield f"  covers := {_by_id({id: offered(offer) for id, offer in relocation.covers.items()})}"
    yield f"  supplies := {_rows(supplies)}"
    yield f"  turns := {listed(f'({b.id}, .{turn})' for b, turn in relocation.turns.items())}"
    yield ""


def _origin(link: Link | Move, printer: Printer) -> str:
    loops, moves = link.leaf.indices, "none"
    if isinstance(link, Move):
        moves = f"some ⟨{link.holds.buffer.id}, {printer.indices(link.holds.position, loops)}⟩"
    source = link.source.store.id if link.source else _NO_STORE
    return f"⟨⟨{source}, {printer.indices(link.indices, loops)}⟩, {moves}⟩"


def _by_id(items: Mapping[int, str]) -> str:
    return _rows(f"({id}, {item})" for id, item in items.items())
