"""The language server."""

import asyncio
import io
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from sureloop.check.facts import Fact
from sureloop.cli.servers.checking import Reports, check_file
from sureloop.cli.servers.children import Children, JobFailed
from sureloop.cli.servers.fixes import Fix, fixes_for

_IMPORTS_US = re.compile(r"^\s*(from|import)\s+sureloop\b", re.MULTILINE)


@dataclass
class _File:
    """`text` is what the reports are of. It is empty if the last check failed."""

    text: str = ""
    reports: Reports = field(default_factory=dict)
    fixes: dict[str, list[Fix]] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def facts(self) -> list[Fact]:
        facts = (fact for report in self.reports.values() for fact in report.facts)
        return list({(f.position, f.statement, f.status): f for f in facts}.values())


def serve(seconds: float) -> None:
    # pygls would misplace an incremental change below a form feed; see `_lines`.
    whole_text = types.TextDocumentSyncKind.Full
    server = LanguageServer("sureloop", "1", text_document_sync_kind=whole_text)
    editor = _Editor(Children(seconds))

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def saved(params: types.DidSaveTextDocumentParams) -> None:
        document = server.workspace.get_text_document(params.text_document.uri)
        found, summary = await editor.check(document)
        server.window_log_message(types.LogMessageParams(types.MessageType.Log, summary))
        if document.uri in editor.files:
            server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, found)
            )

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        editor.files.pop(uri := params.text_document.uri, None)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        document = server.workspace.get_text_document(params.text_document.uri)
        line = params.position.line + 1
        facts = editor.facts_on(document, range(line, line + 1))
        text = "\n".join(f"{fact.status} by {fact.by}: {fact.statement}" for fact in facts)
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        document = server.workspace.get_text_document(params.text_document.uri)
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        refusals = [f for f in editor.facts_on(document, lines) if f.fails and f.kind != "call"]
        return [action for fact in refusals for action in await editor.actions(document, fact)]

    server.start_io()


class _Editor:
    def __init__(self, children: Children) -> None:
        self.children, self.files = children, dict[str, _File]()

    async def check(self, document: TextDocument) -> tuple[list[types.Diagnostic], str]:
        """Checking a file runs it, so one that does not import sureloop is left alone."""
        file, text = self.files.setdefault(document.uri, _File()), _text(document)
        async with file.turn:
            file.text, file.fixes = "", {}
            if not _IMPORTS_US.search(text):
                return [], f"{document.filename} does not import sureloop"
            job = partial(check_file, Path(document.path), text, file.reports)
            try:
                file.reports = await asyncio.to_thread(self.children.run, job)
            except JobFailed as error:
                top, message = types.Position(0, 0), f"The file was not checked: {error}"
                severity = types.DiagnosticSeverity.Warning
                return [
                    types.Diagnostic(types.Range(top, top), message, severity, source="sureloop")
                ], message
            file.text = text
            refusals = [fact for fact in file.facts() if fact.fails and fact.kind != "call"]
            checked = [report.name for report in file.reports.values() if not report.is_reused]
            found = [_diagnostic(document, file, fact) for fact in refusals]
            return found, f"checked: {', '.join(checked) or 'nothing had changed'}"

    def facts_on(self, document: TextDocument, lines: range) -> list[Fact]:
        """After an edit there are none until the next save, since they may no longer hold."""
        file = self.files.get(document.uri, _File())
        facts = file.facts() if file.text == _text(document) else []
        return [
            fact for fact in facts if fact.position.file == document.path and fact.line in lines
        ]

    async def actions(self, document: TextDocument, fact: Fact) -> list[types.CodeAction]:
        file, refusal = self.files[document.uri], fact.diagnostic()
        text, fixes = file.text, file.fixes
        if str(refusal) not in fixes:
            job = partial(fixes_for, Path(document.path), text, refusal, file.reports)
            try:
                fixes[str(refusal)] = await asyncio.to_thread(self.children.run, job)
            except JobFailed:
                fixes[str(refusal)] = []
        if text != _text(document):
            return []
        kind, about = types.CodeActionKind.QuickFix, [_diagnostic(document, file, fact)]
        by_hand = types.CodeActionDisabled("sureloop has no edit for this")
        return [
            types.CodeAction(fix.title, kind, about, edit=_edit(document, fix))
            for fix in fixes[str(refusal)]
        ] or [types.CodeAction(refusal.fix, kind, about, disabled=by_hand)]


def _text(document: TextDocument) -> str:
    return document.source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _lines(document: TextDocument) -> list[str]:
    """As Python and the protocol count them. pygls also breaks at a form feed or U+2028."""
    return io.StringIO(document.source, newline="").readlines()


def _range(document: TextDocument, line: int, start: int, stop: int) -> types.Range:
    text = "".join(_lines(document)[line - 1 : line]).rstrip("\r\n")
    units = document.position_codec.client_num_units
    return types.Range(
        *(types.Position(line - 1, units(text[:column])) for column in (start, stop))
    )


def _edit(document: TextDocument, fix: Fix) -> types.WorkspaceEdit:
    old = _lines(document)[fix.line - 1]
    length = len(old.rstrip("\r\n"))
    new = fix.new.replace("\n", old[length:] or "\n")
    whole_line = _range(document, fix.line, 0, length)
    return types.WorkspaceEdit({document.uri: [types.TextEdit(whole_line, new)]})


def _diagnostic(document: TextDocument, file: _File, fact: Fact) -> types.Diagnostic:
    """A refusal in another file is shown on the kernel that reaches it."""
    refusal, at = fact.diagnostic(), fact.position
    lines, place = [refusal.message, *refusal.details], (at.line, at.column, at.column + at.width)
    if at.file != document.path:
        spans = next(report.spans for report in file.reports.values() if fact in report.facts)
        first = next((span.start for name, span in spans if name == document.path), 1)
        lines[0], place = f"{at.shown_file}:{at.line}: {lines[0]}", (first, 0, 1 << 20)
    levels = types.DiagnosticSeverity
    severity = levels.Information if refusal.code == "no-signature" else levels.Error
    return types.Diagnostic(
        _range(document, *place), "\n".join(lines), severity, refusal.code, source="sureloop"
    )
